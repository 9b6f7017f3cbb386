"""Finds an answer that a function has come to remember, and keeps after its data has changed."""

import asyncio
import re
from collections.abc import Iterator

from kourai_tui.events import Mark
from kourai_tui.proof.experiments import Experiments, plan_for
from kourai_tui.proof.languages.language import Splice, spliced, text
from kourai_tui.proof.languages.source import Function, Statement, reached_by
from kourai_tui.proof.parts import Part
from kourai_tui.proof.runners.runs import Plan, name_of
from kourai_tui.proof.shape import Shape

_MOST_FUNCTIONS = 2
_CACHING_DECORATOR = re.compile(rb"(?i)@.*(cache|memo)")
_STORES_IN = r"\b{}\b((\[.*\])? (\?\?|\|\|)?= |\S*\.(set|insert|Store|setdefault|entry)\()"
_CONSTRUCTORS = ("__init__", "__post_init__", "constructor")


async def never_forgotten(experiments: Experiments) -> list[Mark]:
    """A mark for each such function that makes a test fail, only by having been called before."""
    parts = await asyncio.to_thread(_newly_remembering, experiments.shape)
    marks = []
    for part in parts[:_MOST_FUNCTIONS]:
        if tests := await _failing_after_an_earlier_call(experiments, part):
            note = (
                f"{part.name} keeps an outdated answer:"
                f" {name_of(tests[0])} fails if it was called earlier"
            )
            marks.append(Mark(part.path, part.line, note))
    return marks


async def _failing_after_an_earlier_call(experiments: Experiments, part: Part) -> list[str]:
    """The tests that fail once its neighbours call it first, and pass so with its edit undone."""
    assert part.function and part.undo
    earlier_calls = list(_earlier_calls(part.function))
    if not earlier_calls:
        return []
    data = part.source.data
    run = await experiments.run_with({part.path: spliced(data, earlier_calls)}, Plan())
    failed = run.failed_unlike(experiments.after)
    if not failed or experiments.did_not_build(run):
        return []
    undone = spliced(data, [*earlier_calls, part.undo])
    control = await experiments.run_with({part.path: undone}, plan_for(failed))
    return [test for test in failed if control.outcomes.get(test) == "passed"]


def _newly_remembering(shape: Shape) -> list[Part]:
    """The edited public functions that gain a caching decorator, or keep what they return."""
    found = []
    for part in shape.edited:
        function = part.function
        if function and part.undo and _is_public(function):
            old_words = shape.comparisons[part.path].old.words
            is_decorated = _is_cached(function.data) and not _is_cached(part.undo.text)
            if is_decorated or any(_keeps_its_answer(each, old_words) for each in part.statements):
                found.append(part)
    return found


def _is_cached(function: bytes) -> bool:
    return bool(_CACHING_DECORATOR.search(function))


def _keeps_its_answer(statement: Statement, old_words: frozenset[str]) -> bool:
    """Whether it stores a value in a new field or variable that outlives the call.

    One that builds on what was stored, as a counter does, is meant to differ from call to call.
    """
    function = statement.function
    assert function
    around = statement.source.data[: function.start] + statement.source.data[function.end :]
    written = [token.text for token in statement.tokens]
    answers = [each for each in function.statements if text(each.node).startswith("return")]
    answers += function.statements[-1:]  # Rust's needs no `return`
    return any(not statement.words.isdisjoint(each.words) for each in answers) and any(
        re.search(_STORES_IN.format(re.escape(name.lstrip("#"))), statement.own_text)
        for name in statement.words - old_words
        if written.count(name) == 1 and name.encode() in around
    )


def _earlier_calls(reader: Function) -> Iterator[Splice]:
    """The edits that make each neighbour call it first, as any user of both could have.

    A neighbour hands on its own arguments of the same names.
    """
    owner = _owner(reader)
    neighbours = [each for each in reader.source.functions if _owner(each) == owner]
    left_alone = reached_by([reader.short_name, *_CONSTRUCTORS], neighbours)
    required = [each for each in reader.parameters if not each.is_optional]
    for neighbour in filter(_is_public, neighbours):
        offered = {each.name for each in neighbour.parameters}
        if neighbour not in left_alone and all(each.name in offered for each in required):
            yield from reader.source.language.calling_first(neighbour, reader, required)


def _owner(function: Function) -> str:
    return function.name.rpartition(".")[0]


def _is_public(function: Function) -> bool:
    source = function.source
    return not source.language.is_internal(function.short_name, source)
