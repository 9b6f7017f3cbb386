"""Finds where a miss made the two versions differ inside, though they ended alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kourai_tui.core.plaintext import alike
from kourai_tui.state.surveys import Monster

_LONGEST_VALUE = 24
_LEAD_IN = 8
_RETURNED = "return"


@dataclass(frozen=True)
class Variable:
    """A local name, an attribute of `self`, or `return`. `shown` is empty once it has no value."""

    name: str
    shown: str


@dataclass(frozen=True)
class InnerStep:
    """The line that the monster's function runs next, or 0 as it returns, and what changed."""

    line: int
    changed: tuple[Variable, ...] = ()


@dataclass(frozen=True)
class _Moment:
    line: int
    values: dict[str, str]


def graze(
    monster: Monster,
    source: bytes,
    true: Sequence[InnerStep],
    again: Sequence[InnerStep],
    faulty: Sequence[InnerStep],
) -> str:
    """The first difference in words, which do not say whose is which; empty if none was seen.

    What differs between the true code's two runs is left out.
    """
    true_end = monster.line + source.count(b"\n", monster.start, monster.end)
    faulty_end = monster.line + monster.replacement.count("\n")
    runs = (
        _moments(true, range(monster.line, true_end + 1), shift=0),
        _moments(again, range(monster.line, true_end + 1), shift=0),
        _moments(faulty, range(monster.line, faulty_end + 1), shift=true_end - faulty_end),
    )
    for ours, repeated, theirs in zip(*runs, strict=False):
        if ours.line != repeated.line:
            break
        if ours.line != theirs.line:
            lines = sorted(each for each in (ours.line, theirs.line) if each)
            return f"only one of the two went on to line {lines[0]}"
        for name, value in ours.values.items():
            other = theirs.values.get(name)
            if value and other and value != other and value == repeated.values.get(name):
                subject = "a result was" if name == _RETURNED else f"`{name}` was"
                first, second = sorted((_excerpt(value, other), _excerpt(other, value)))
                return f"{subject} `{first}` in one and `{second}` in the other"
    return ""


def _moments(steps: Sequence[InnerStep], planted: range, shift: int) -> Iterator[_Moment]:
    """Each step outside the `planted` lines, by the true code's numbers, with all its values."""
    values: dict[str, str] = {}
    for step in steps:
        values = values | {each.name: each.shown for each in step.changed}
        if step.line >= planted.stop:
            yield _Moment(step.line + shift, values)
        elif step.line not in planted:
            yield _Moment(step.line, values)


def _excerpt(value: str, other: str) -> str:
    """A long value only around the place where it differs from the other."""
    value = value.replace("`", "'")
    if len(value) <= _LONGEST_VALUE:
        return value
    start = max(0, alike(value, other) - _LEAD_IN)
    end = start + _LONGEST_VALUE
    before = "…" if start else ""
    after = "…" if end < len(value) else ""
    return before + value[start:end] + after
