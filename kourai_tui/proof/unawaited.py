"""Finds asynchronous work that new code asks for, and that nothing waits for."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kourai_tui.events import Mark
from kourai_tui.forge.store import Store
from kourai_tui.proof import reach
from kourai_tui.proof.experiments import Experiments
from kourai_tui.proof.languages import roles
from kourai_tui.proof.languages.conditions import decides_a_branch
from kourai_tui.proof.languages.language import descendants, replacement, spliced, text
from kourai_tui.proof.languages.source import Function, Statement
from kourai_tui.proof.runners.runs import Plan
from kourai_tui.proof.shape import Shape, is_python, source_of

if TYPE_CHECKING:
    from tree_sitter import Node

_MOST_CALLS = 3
_MOST_FILES = 20
_SIGN = "kourai: not awaited"
# pytest's failure is no `Exception`, so the code's own handlers let it pass.
_REFUSING = "(lambda it: __import__('pytest').fail({sign!r}) if {is_wrong} else it)({call})"
_IS_A_COROUTINE = "__import__('inspect').iscoroutine(it)"
_IS_NO_MOCKS = "'Mock' not in it.__qualname__"
# A whole statement such as `load().forEach(async …)` or `await items.map(async …)`.
_HASTY_LOOP = re.compile(
    r"(([\w$]+(\([^()]*\))?\??\.)+(forEach|map)|await [\w$.]+\.map)\(\s*async\b"
)
_HANDLES_ERRORS = re.compile(r"\bcatch\b")


@dataclass(frozen=True)
class _Suspect:
    """A new Python call that has the name of an `async def`, and whose result is not used.

    Attributes:
        fits_its_class: Whether its object is named after that method's class. Only then does a
            mock's coroutine count, since an `AsyncMock` gives one for plain methods too.
    """

    call: Node
    statement: Statement
    fits_its_class: bool


async def not_waited_for(experiments: Experiments) -> list[Mark]:
    """The new calls that give a coroutine which never runs, and loops that outrun their steps."""
    variants = experiments.variants
    shape = experiments.shape
    marks = list(_hasty_loops(shape))
    suspects = await asyncio.to_thread(_suspects, variants.store, variants.tip, shape)
    for suspect in suspects[:_MOST_CALLS]:
        if await _gives_a_coroutine(experiments, suspect):
            note = f"nothing awaits this call of {_callee(suspect.call)}, so it never runs"
            marks.append(Mark(suspect.statement.path, suspect.statement.lines[0], note))
    return marks


def _hasty_loops(shape: Shape) -> Iterator[Mark]:
    """JavaScript's `forEach(async …)` in a function that is awaited, and so ends too soon.

    One that handles its own errors is meant to run on by itself.
    """
    for statement in shape.statements:
        function = statement.function
        code = text(statement.node)
        loop = _HASTY_LOOP.match(code)
        if not (loop and function and function.is_async):
            continue
        is_new = loop[0].encode() not in shape.comparisons[statement.path].old.data
        if is_new and "await " in code[loop.end() :] and not _HANDLES_ERRORS.search(code):
            note = "nothing waits for the steps of this loop, or hears of their errors"
            yield Mark(statement.path, statement.lines[0], note)


def _suspects(store: Store, tip: str, shape: Shape) -> list[_Suspect]:
    """The new calls that may give a coroutine and drop it. It blocks."""
    calls = {call: each for each in shape.statements for call in _calls_without_use(each)}
    definitions = _async_functions(store, tip, set(map(_callee, calls)))
    found = []
    for call, statement in calls.items():
        namesakes = [each for each in definitions if each.short_name == _callee(call)]
        if namesakes:
            # A wrapper is often named after what it wraps, and has its methods' names too.
            own_class = statement.function.owner if statement.function else ""
            classes = {each.owner for each in namesakes} - {own_class}
            fits = any(_is_named_after(call, each) for each in classes)
            found.append(_Suspect(call, statement, fits))
    return found


def _calls_without_use(statement: Statement) -> Iterator[Node]:
    """Its Python calls whose result is dropped, or only asked whether it is true."""
    for node in descendants(statement.node) if is_python(statement.path) else ():
        is_own_call = node.type == "call" and node.start_point[0] + 1 in statement.lines
        if is_own_call and _callee(node).isidentifier():
            is_dropped = node.parent and node.parent.type == "expression_statement"
            if is_dropped or decides_a_branch(node):
                yield node


def _async_functions(store: Store, tip: str, names: set[str]) -> list[Function]:
    """Those of the program's files that define one of the names so."""
    defining = reach.naming(store, tip, [f"async def {name}" for name in names])
    paths = sorted(path for path in defining if roles.role(path) == "source")
    sources = filter(None, (source_of(path, store.show(tip, path)) for path in paths[:_MOST_FILES]))
    return [each for source in sources for each in source.functions if each.is_async]


def _callee(call: Node) -> str:
    return text(call.child_by_field_name("function")).rpartition(".")[2]


def _is_named_after(call: Node, class_name: str) -> bool:
    """Whether the object's name is part of the class's, as `self.audit` is of `AuditLog`."""
    receiver = text(call.child_by_field_name("function")).rpartition(".")[0]
    word = receiver.rpartition(".")[2].replace("_", "")
    return word.lower() in class_name.lower()


async def _gives_a_coroutine(experiments: Experiments, suspect: _Suspect) -> bool:
    """Whether a test fails once a coroutine from the call is an error."""
    is_wrong = _IS_A_COROUTINE
    if not suspect.fits_its_class:
        is_wrong += f" and {_IS_NO_MOCKS}"
    refusing = _REFUSING.format(sign=_SIGN, is_wrong=is_wrong, call=text(suspect.call))
    source = suspect.statement.source
    data = spliced(source.data, [replacement(suspect.call, refusing)])
    run = await experiments.run_with({source.path: data}, Plan())
    return any(f"Failed: {_SIGN}" in detail for detail in run.details.values())
