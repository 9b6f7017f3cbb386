"""The literals that bear on one target, before and after the change."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from kourai_tui.proof.examples.calls import Target
from kourai_tui.proof.examples.source import Literal, TargetFile
from kourai_tui.proof.examples.values import Plain


@dataclass(frozen=True)
class Literals:
    """Those in a target's text and at the top level of its file. The sets hold `normal` forms.

    Attributes:
        telling: Those worth trying as arguments, with the ones that the change touches first.
        added: Those that the change adds, there or in the other changed source files.
        added_keys: Those added to it or to a top level as keys or cases, or in a test for equality.
        old_keys: Such literals in the old text.
    """

    telling: tuple[Plain, ...]
    added: frozenset[Plain]
    added_keys: frozenset[Plain]
    old_keys: frozenset[Plain]


def literals_of(
    target: Target,
    old: TargetFile,
    new: TargetFile,
    elsewhere: Sequence[Literal],
    given_up: Sequence[Literal],
) -> Literals:
    """Gather a target's literals.

    Args:
        elsewhere: Those that other files gained.
        given_up: Those on the lines that the change took out. A new function may take them over.
    """
    old_lines = old.lines_of(target.name)
    before = [each for each in old.literals if each.is_top_level or each.line in old_lines]
    after = [each for each in new.literals if each.is_top_level or each.line in target.lines]
    added = gained(before, after)
    own = [each for each in (*after, *before) if not each.is_top_level]
    telling = [*added, *gained(after, before), *own, *after]
    # A table or a function that the target uses may hold the literal in its place.
    added += elsewhere
    anywhere = [*added, *gained(old.literals, new.literals)]
    if not old_lines:
        taken_over = {each.value for each in given_up}
        added = [each for each in added if each.value not in taken_over]
        anywhere = [each for each in anywhere if each.value not in taken_over]
    return Literals(
        telling=tuple(dict.fromkeys(each.value for each in telling)),
        added=frozenset(normal(each.value) for each in anywhere),
        added_keys=frozenset(normal(each.value) for each in added if each.is_matched),
        old_keys=frozenset(normal(each.value) for each in before if each.is_matched),
    )


def gained(before: Sequence[Literal], after: Sequence[Literal]) -> list[Literal]:
    """The literals whose value occurs more often in `after`."""
    surplus = Counter(each.value for each in after) - Counter(each.value for each in before)
    return [each for each in after if each.value in surplus]


def taken_out(old: TargetFile, new: TargetFile) -> list[Literal]:
    """The literals on the lines that the new version of a file lacks."""
    kept = {row.strip() for row in new.text.split(b"\n")}
    rows = old.text.split(b"\n")
    return [each for each in old.literals if rows[each.line - 1].strip() not in kept]


def normal(plain: Plain) -> Plain:
    """A text without its case and outer spaces, or a number without its sign."""
    return plain.strip().casefold() if isinstance(plain, str) else abs(plain)
