"""Finds asynchronous work that new code starts, or only describes, and that nothing waits for."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from kourai_tui.events import Mark
from kourai_tui.forge.store import Store
from kourai_tui.proof import reach
from kourai_tui.proof.experiments import Experiments
from kourai_tui.proof.languages.language import descendants, replacement, spliced, text
from kourai_tui.proof.languages.source import Statement
from kourai_tui.proof.runners.runs import Plan
from kourai_tui.proof.shape import Shape, is_python

if TYPE_CHECKING:
    from tree_sitter import Node

_MOST_CALLS = 3
# There a result is dropped, or only asked whether it is true, which any coroutine is.
_IGNORES_A_COROUTINE = ("expression_statement", "if_statement", "elif_clause", "not_operator")
_NO_COROUTINE = "(lambda it: 1 / 0 if __import__('inspect').iscoroutine(it) else it)({})"
_FOR_EACH = re.compile(r"\.forEach\(\s*async\b")


async def not_waited_for(experiments: Experiments) -> list[Mark]:
    """The new calls that give a coroutine which never runs, and loops that outrun their steps."""
    variants = experiments.variants
    shape = experiments.shape
    marks = list(_hasty_loops(shape))
    calls = await asyncio.to_thread(_may_be_coroutines, variants.store, variants.tip, shape)
    for call, statement in list(calls.items())[:_MOST_CALLS]:
        if await _gives_a_coroutine(experiments, call, statement):
            note = f"nothing awaits this call of {_callee(call)}, so it never runs"
            marks.append(Mark(statement.path, statement.lines[0], note))
    return marks


def _hasty_loops(shape: Shape) -> Iterator[Mark]:
    """JavaScript's `forEach(async …)` in a function that is awaited, and so ends too soon."""
    for statement in shape.statements:
        function = statement.function
        if not (function and function.is_async and _FOR_EACH.search(statement.own_text)):
            continue
        is_new = not _FOR_EACH.search(text(shape.comparisons[statement.path].old.root))
        if is_new and "await " in text(statement.node):
            note = "forEach does not wait for its async function, and loses its errors"
            yield Mark(statement.path, statement.lines[0], note)


def _may_be_coroutines(store: Store, tip: str, shape: Shape) -> dict[Node, Statement]:
    """The new Python calls that stand so, and have the name of an `async def`. It blocks."""
    calls = {
        node: statement
        for statement in shape.statements
        if is_python(statement.path)
        for node in descendants(statement.node)
        if node.type == "call" and node.start_point[0] + 1 in statement.lines
        if node.parent and node.parent.type in _IGNORES_A_COROUTINE
    }
    defining = reach.naming(store, tip, {_definition(call) for call in calls})
    defined = set().union(*defining.values())
    return {call: statement for call, statement in calls.items() if _definition(call) in defined}


def _callee(call: Node) -> str:
    return text(call.child_by_field_name("function")).rpartition(".")[2]


def _definition(call: Node) -> str:
    name = _callee(call)
    return f"async def {name}" if name.isidentifier() else ""


async def _gives_a_coroutine(experiments: Experiments, call: Node, statement: Statement) -> bool:
    """Whether a test fails once a coroutine from the call is an error."""
    edit = replacement(call, _NO_COROUTINE.format(text(call)))
    run = await experiments.run_with(
        {statement.path: spliced(statement.source.data, [edit])}, Plan()
    )
    failed = run.failed_unlike(experiments.after)
    return any("ZeroDivisionError" in run.details.get(test, "") for test in failed)
