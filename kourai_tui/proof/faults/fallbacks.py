"""Finds the new attempts that have a fallback, and plants a fault where they succeed.

If the tests do not notice it, the attempt always fails, and they only ever check the fallback.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from kourai_tui.proof.faults.kinds import Fault
from kourai_tui.proof.languages.language import descendants, replacement, spliced, text
from kourai_tui.proof.languages.source import Statement
from kourai_tui.proof.parts import Part
from kourai_tui.proof.shape import Shape

if TYPE_CHECKING:
    from tree_sitter import Node

_HANDLERS = ("except_clause", "catch_clause")


def successes(part: Part, shape: Shape) -> Iterator[Fault]:
    """For each new `try` that returns in both ways, a fault that ends the tests if it succeeds."""
    old = shape.comparisons[part.path].old
    for attempt in part.function.statements if part.function else ():
        answer = _answer_of(attempt)
        # What the code did before it had a fallback needs no new test.
        if answer and text(answer).encode() not in old.data:
            ending = replacement(answer, part.source.language.ending_after.format(text(answer)))
            data = spliced(part.source.data, [ending])
            yield Fault(part.path, attempt.lines[0], "step", "an attempt succeeding", data)


def _answer_of(attempt: Statement) -> Node | None:
    """What a `try` returns at its end, if its handler returns something else in its place.

    One that imports is left out, since it depends on what is installed.
    """
    node = attempt.node
    body = node.child_by_field_name("body")
    handlers = [each for each in node.children if each.type in _HANDLERS]
    if not (body and handlers and _returns_in(handlers[-1])):
        return None
    returns = _returns_in(body)
    code = text(body)
    if len(returns) != 1 or "import" in code or "require(" in code:
        return None
    return returns[0].named_children[0]


def _returns_in(top: Node) -> list[Node]:
    """The statements within a node that give back a value."""
    returns = (node for node in descendants(top) if node.type == "return_statement")
    return [node for node in returns if node.named_child_count]
