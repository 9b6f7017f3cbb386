"""Finds the simplest thing that a test could check to tell two returned values apart."""

import ast
import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass

from kourai_tui.core.plaintext import alike

# Stands in an outline where a text had an address, which is another in every run.
_ADDRESS = "\0"
_LONGEST_QUOTED_WHOLE = 80
_MARGINS = (12, 24, 48, 96)


@dataclass(frozen=True)
class Facet:
    """One thing that a test could check of a result.

    Attributes:
        view: Turns the call, in its last `{}`, into that thing.
        code: What it equals, and in `needs` the import for that.
    """

    view: str
    code: str
    needs: str = ""

    def of(self, call: str) -> str:
        """The view of this call."""
        before, _, after = self.view.rpartition("{}")
        return before + call + after


@dataclass(frozen=True)
class Difference:
    """A facet of the true result, and how each version looks there, in words."""

    facet: Facet
    true: str
    faulty: str


def are_equal(true: Sequence[Facet], faulty: Sequence[Facet]) -> bool:
    """Whether both results are plain values that `==` cannot tell apart, such as 8 and 8.0."""
    codes = [each.code for each in (*true, *faulty) if each.view == "{}"]
    with contextlib.suppress(ValueError, SyntaxError):
        first, second = map(ast.literal_eval, codes)
        return first == second and isinstance(first, bool) == isinstance(second, bool)
    return False


def first_difference(
    true: Sequence[Facet], faulty: Sequence[Facet], true_shown: str, faulty_shown: str
) -> Difference | None:
    """At the first of the true result's facets that the faulty one lacks."""
    facet = next((each for each in true if each not in faulty), None)
    if not facet:
        return None
    other = next((each.code for each in faulty if each.view == facet.view), "")
    if facet.view == "{}" or not other:
        return Difference(facet, true_shown, other or faulty_shown)
    return _worded(facet, other)


def difference_within(true: str, again: str, faulty: str) -> Difference | None:
    """At the shallowest part in which the outlines differ, and the true code's two runs agree."""
    if true == faulty:
        return None
    steady = _parts(again)
    others = _parts(faulty)
    for view, code in _parts(true).items():
        other = others.get(view, code)
        if other == code or steady.get(view) != code:
            continue
        with contextlib.suppress(ValueError, SyntaxError):  # `nan` is no literal
            if found := _between(view, ast.literal_eval(code), ast.literal_eval(other)):
                return found
    return None


def _parts(outline: str) -> dict[str, str]:
    return dict(row.split("\t", 1) for row in outline.split("\n") if row)


def _between(view: str, true: object, faulty: object) -> Difference | None:
    if true == faulty:
        return None
    if isinstance(true, str) and (len(true) > _LONGEST_QUOTED_WHOLE or _ADDRESS in true):
        return _in_text(view, true, faulty) if isinstance(faulty, str) else None
    if len(repr(true)) > 2 * _LONGEST_QUOTED_WHOLE:
        return None
    return _worded(Facet(view, repr(true)), repr(faulty))


def _in_text(view: str, true: str, faulty: str) -> Difference | None:
    """A passage that only one of two texts has. The whole would be too long, or never the same."""
    at = alike(true, faulty)
    for margin in _MARGINS:
        ours, theirs = (_passage(text, at, margin) for text in (true, faulty))
        if ours not in faulty:
            facet = Facet(f"({ours!r} in {view})", "True")
        elif theirs not in true:
            facet = Facet(f"({theirs!r} in {view})", "False")
        else:
            continue
        return Difference(facet, f"…{ours!r}…", f"…{theirs!r}…")
    return None


def _passage(text: str, at: int, margin: int) -> str:
    """The text around a place, in whole words where they are short, and without an address."""
    before = _start_of(text[:at][::-1], margin)[::-1]
    return before + _start_of(text[at:], margin)


def _start_of(text: str, length: int) -> str:
    found = re.match(rf"[^{_ADDRESS}]{{0,{length}}}\w{{0,{length}}}", text)
    assert found
    return found[0]


def _worded(facet: Facet, other: str) -> Difference:
    view = facet.of("it")
    return Difference(facet, f"{view} is {facet.code}", f"{view} is {other}")
