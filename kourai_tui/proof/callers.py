"""Finds the callers that a change left behind, in languages where no compiler would."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kourai_tui.events import Mark
from kourai_tui.forge.store import Store
from kourai_tui.proof import reach
from kourai_tui.proof.coverage import Tracer
from kourai_tui.proof.experiments import Experiments
from kourai_tui.proof.languages import roles
from kourai_tui.proof.languages.conditions import decides_a_branch
from kourai_tui.proof.languages.language import descendants, replacement, spliced, text
from kourai_tui.proof.languages.source import Function, ParsedFile, Statement
from kourai_tui.proof.runners.runs import Plan
from kourai_tui.proof.shape import Shape, module_name, source_of

if TYPE_CHECKING:
    from tree_sitter import Node

_MOST_FILES = 40
_MOST_RUNS = 3
_NEEDS_MORE = "needs another argument"
_RETYPED = "returns another type"


@dataclass(frozen=True)
class _Altered:
    """A function that its old callers may no longer fit, and the words for why."""

    function: Function
    how: str


async def left_behind(experiments: Experiments, retyped: Collection[str]) -> list[Mark]:
    """The old calls that no test checks, of functions that now return or require something else.

    `retyped` has `path::name` of the functions that were seen to return another type.
    """
    tip = experiments.variants.tip
    shape = experiments.shape
    calls = await asyncio.to_thread(_old_calls, experiments.variants.store, tip, shape, retyped)
    if not calls:
        return []
    sources = {each.path: each.source for each in calls}
    run = experiments.after
    if run.hits is not None:  # pytest traces only the lines that it is told to watch
        places = frozenset(place for each in calls for place in each.places)
        run = await experiments.trial.run(tip, Plan().watching(places))
    traced = await Tracer(experiments, tip, sources).trace(list(calls), run, Plan())
    marks = [_mark(each, "runs", calls[each]) for each in traced.missed]
    if marks or experiments.trial.project.in_place:
        return marks
    questions = [each for each in calls if traced.ran(each) and _questions(each, calls[each])]
    for statement in questions[:_MOST_RUNS]:
        if await _passes_if_always_true(experiments, statement, calls[statement]):
            return [_mark(statement, "checks", calls[statement])]
    return []


def _mark(call: Statement, verb: str, callee: _Altered) -> Mark:
    note = f"no test {verb} this call of {callee.function.name}, which now {callee.how}"
    return Mark(call.path, call.lines[0], note)


def _questions(statement: Statement, callee: _Altered) -> list[Node]:
    """The statement's calls of a retyped function that only ask whether its result is true."""
    return [
        node
        for node in (descendants(statement.node) if callee.how == _RETYPED else ())
        if text(node.child_by_field_name("function")).rpartition(".")[2] == callee.function.name
        if node.start_point[0] + 1 in statement.lines and decides_a_branch(node)
    ]


async def _passes_if_always_true(
    experiments: Experiments, statement: Statement, callee: _Altered
) -> bool:
    """Whether no test notices that, as none would a pair in place of a boolean."""
    edits = [replacement(call, f"[{text(call)}]") for call in _questions(statement, callee)]
    data = spliced(statement.source.data, edits)
    run = await experiments.run_with({statement.path: data}, Plan())
    return not (run.problem or run.failed_unlike(experiments.after))


def _old_calls(
    store: Store, tip: str, shape: Shape, retyped: Collection[str]
) -> dict[Statement, _Altered]:
    """The unchanged statements that call such a function, each with it."""
    found = {}
    changed = {part.function for part in shape.parts if part.function}
    for altered in _altered(shape, retyped):
        function = altered.function
        paths = [path for path in reach.naming(store, tip, [function.name]) if _is_program(path)]
        for path in sorted(paths)[:_MOST_FILES]:
            source = source_of(path, store.show(tip, path))
            for call in _calls_in(source, function) if source else ():
                # What a script does with a result, as in `exit(main())`, no test is asked to show.
                is_asked = call.traceable or altered.how == _NEEDS_MORE
                is_old = call.function not in changed and not _was_edited(call, shape)
                if is_asked and is_old:
                    found[call] = altered
    return found


def _altered(shape: Shape, retyped: Collection[str]) -> Iterator[_Altered]:
    for part in shape.edited:
        function = part.function
        language = part.source.language
        if not function or language.is_compiled or not language.is_called_by_name(function):
            continue
        old = {each.name: each for each in shape.comparisons[part.path].old.functions}
        if f"{part.path}::{part.name}" in retyped:
            yield _Altered(function, _RETYPED)
        elif part.name in old and language.refuses_old_calls(old[part.name], function):
            yield _Altered(function, _NEEDS_MORE)


def _was_edited(call: Statement, shape: Shape) -> bool:
    diffs = (diff for diff in shape.code if diff.path == call.path)
    return any(not diff.touched.isdisjoint(call.lines) for diff in diffs)


def _is_program(path: str) -> bool:
    return roles.role(path) == "source" and not roles.is_tooling(path)


def _calls_in(source: ParsedFile, function: Function) -> list[Statement]:
    """The statements that call the function, by its bare name or through its module."""
    module = module_name(function.path)
    is_own_file = source.path == function.path
    has_namesake = any(each.name == function.name for each in source.functions)
    if source.language is not function.source.language or (has_namesake and not is_own_file):
        return []
    call = re.compile(rf"(?<![\w.])({re.escape(module)}\.)?{re.escape(function.name)}\(")
    naming = [each for each in source.statements if function.name in each.words]
    namesakes = {each.start for each in source.functions if each.short_name == function.name}
    return [each for each in naming if each.start not in namesakes and call.search(each.own_text)]
