"""Finds the loops that newly pass over an item whose step fails, and plants faults there.

To drop such an item may be right. The tests must then notice if it is kept with a made-up value.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kourai_tui.proof.faults.kinds import Fault
from kourai_tui.proof.languages.language import descendants, spliced, text
from kourai_tui.proof.languages.source import Statement
from kourai_tui.proof.parts import Part

if TYPE_CHECKING:
    from tree_sitter import Node

_SUPPRESSES = re.compile(r"with (\w+\.)?suppress\(")
_DOES_NOTHING = ("comment", "pass_statement", "continue_statement", "empty_statement")
_COLLECTS = re.compile(r"[\w.]+(\[.*\] = |\.(append|add|push)\(\s*\));?")


@dataclass(frozen=True)
class DroppedItem:
    """Two faults in the step whose failure is passed over.

    Attributes:
        aborting: Ends the test where the step fails. If that goes unnoticed, it never does.
        made_up: Lets the step give a made-up value where it fails.
    """

    aborting: Fault
    made_up: Fault


def dropped_items(part: Part) -> Iterator[DroppedItem]:
    """The faults for each new guard in a loop of the part that silently passes over a failure."""
    fresh = {leaf.start_byte for leaf in part.fresh}
    for guard in part.function.statements if part.function else ():
        is_in_loop = any(each.startswith(("for_", "while_")) for each in guard.branches)
        is_new_guard = guard.start in fresh and _is_silent_guard(guard.node)
        if is_in_loop and is_new_guard and (call := _collected_call(guard.node)):
            yield DroppedItem(_fault(guard, call, aborts=True), _fault(guard, call, aborts=False))


def _is_silent_guard(node: Node) -> bool:
    handlers = [each for each in node.children if each.type in ("except_clause", "catch_clause")]
    if handlers:
        steps = [step for each in handlers for step in each.named_children[-1].named_children]
        return all(step.type in _DOES_NOTHING for step in steps)
    return bool(_SUPPRESSES.match(text(node)))


def _collected_call(guard: Node) -> Node | None:
    """The call whose result goes into a collection, if the guard holds no more than that.

    Any further step might drop the item after all, for its made-up value.
    """
    body = guard.child_by_field_name("body")
    if not body or body.named_child_count != 1:
        return None
    step = body.named_children[0]
    for node in descendants(step):
        around = text(step).replace(text(node), "", 1)
        if node.type in ("call", "call_expression") and _COLLECTS.fullmatch(around):
            return node
    return None


def _fault(guard: Statement, call: Node, *, aborts: bool) -> Fault:
    source = guard.source
    data = spliced(source.data, source.language.on_failure(source, call, aborts=aborts))
    return Fault(source.path, guard.lines[0], "step", "a failing step giving a value", data)
