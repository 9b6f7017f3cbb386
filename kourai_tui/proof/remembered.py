"""Finds an answer that a function has come to remember, and keeps after its data has changed."""

import asyncio
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from kourai_tui.events import Mark
from kourai_tui.proof.experiments import Experiments, plan_for
from kourai_tui.proof.languages.language import spliced, text
from kourai_tui.proof.languages.source import Function, Statement, words_of
from kourai_tui.proof.runners.runs import Plan, name_of
from kourai_tui.proof.shape import Shape

_MOST_FUNCTIONS = 2
_CACHING_DECORATOR = re.compile(rb"(?i)@[\w.]*(cache|memo)")
_OWN_DECORATOR = re.compile(rb"@(?!\w+\.setter)")
_STORES_IN = r"{}((\[.*\])? = |\S*\.(set|insert|Store)\()"
_FILLS_IF_EMPTY = r"{}((\[.*\])? (\?\?|\|\|)= |\S*\.(setdefault|entry)\()"
_EXPIRES = re.compile(rb"(?i)\bttl|_ttl|expir|clock|monotonic|\b(time|now)\(")
# A constructor, or a method that the language itself calls, perhaps from one.
_IMPLICIT = re.compile(r"__\w+__|constructor|model_post_init")
_CALLED = re.compile(r"(?<![\w.])(?:\w+\.)?(\w+)\(|\b(?:self|this)\.(\w+)")


@dataclass(frozen=True)
class _Cached:
    """A function that has gained a cache.

    Attributes:
        handle: The name by which other code could look into the cache, or clear it.
    """

    old: Function
    new: Function
    handle: str


async def never_forgotten(experiments: Experiments) -> list[Mark]:
    """A mark for each such function that makes a test fail, only by having been called before."""
    found = await asyncio.to_thread(lambda: list(_newly_cached(experiments.shape)))
    marks = []
    for cached in found[:_MOST_FUNCTIONS]:
        if tests := await _failing_after_an_earlier_call(experiments, cached):
            function = cached.new
            note = (
                f"{function.name} keeps an outdated answer:"
                f" {name_of(tests[0])} fails after an earlier call of {function.short_name}"
            )
            marks.append(Mark(function.path, function.lines[0], note))
    return marks


async def _failing_after_an_earlier_call(experiments: Experiments, cached: _Cached) -> list[str]:
    """The tests that fail once its neighbours call it first, and pass so with the old file."""
    neighbours = _unaware_neighbours(cached)
    if not neighbours:
        return []
    run = await experiments.run_with(_with_earlier_calls(cached.new, neighbours), Plan())
    language = cached.new.source.language
    # A crash or a hang may come from the added call itself, as when it takes a lock twice.
    failed = run.failed_unlike(experiments.after)
    failed = [test for test in failed if not language.crashed(run.details.get(test, ""))]
    if not failed or experiments.did_not_build(run):
        return []
    old_file = _with_earlier_calls(cached.old, neighbours)
    control = await experiments.run_with(old_file, plan_for(failed))
    return [test for test in failed if control.outcomes.get(test) == "passed"]


def _newly_cached(shape: Shape) -> Iterator[_Cached]:
    """The edited public functions that gain a caching decorator, or a cache of their own.

    One that expires is meant to be out of date for a while.
    """
    for part in shape.edited:
        new = part.function
        if not (new and _is_public(new)) or _EXPIRES.search(new.data):
            continue
        old_file = shape.comparisons[part.path].old
        for old in (each for each in old_file.functions if each.name == new.name):
            if _has_caching_decorator(new) and not _has_caching_decorator(old):
                yield _Cached(old, new, new.short_name)
            elif name := _own_cache(new, words_of(new.code) - old_file.words):
                yield _Cached(old, new, name)


def _has_caching_decorator(function: Function) -> bool:
    return bool(_CACHING_DECORATOR.search(function.decorators))


def _own_cache(function: Function, new_names: Collection[str]) -> str:
    """The new field or variable that outlives a call, and holds its answer; empty if none."""
    elsewhere = [each for each in function.source.statements if each.function is not function]
    lasting = [name for name in sorted(new_names) if any(name in each.words for each in elsewhere)]
    for name in lasting:
        uses = [each for each in function.statements if name in each.words]
        is_read_back = len(uses) > 1
        for use in uses:
            is_plain_store = is_read_back and _says(use, _STORES_IN, name)
            stores = is_plain_store or _says(use, _FILLS_IF_EMPTY, name)
            # What builds on the stored value, as a counter does, is meant to differ each time.
            builds_on_it = [token.text for token in use.tokens].count(name) > 1
            if stores and not builds_on_it and _feeds_an_answer(use, function):
                return name
    return ""


def _says(statement: Statement, pattern: str, name: str) -> bool:
    return bool(re.search(pattern.format(re.escape(name)), statement.own_text))


def _feeds_an_answer(store: Statement, function: Function) -> bool:
    """Whether the function returns something that the statement names."""
    answers = [each for each in function.statements if text(each.node).startswith("return")]
    if function.source.language.name == "Rust":  # its last expression needs no `return`
        answers += [each for each in function.statements[-1:] if not text(each.node).endswith(";")]
    stored = store.words - {"self"}
    return any(not stored.isdisjoint(each.words) for each in answers)


def _unaware_neighbours(cached: _Cached) -> set[str]:
    """The public functions beside it that know nothing of the cache, and have its arguments.

    Those that it or a constructor calls are left out, since no user could call it before them.
    So are those with a decorator, which may clear the cache.
    """
    reader = cached.new
    beside = [each for each in reader.source.functions if each.owner == reader.owner]
    implicit = {each.short_name for each in beside if _IMPLICIT.fullmatch(each.short_name)}
    inner = _with_callees({reader.short_name, *implicit}, beside)
    beside = [each for each in beside if not _OWN_DECORATOR.search(each.decorators)]
    required = {each.name for each in reader.parameters if not each.is_optional}
    return {
        each.name
        for each in filter(_is_public, beside)
        if each.short_name not in inner and cached.handle not in words_of(each.code)
        if required <= {parameter.name for parameter in each.parameters}
    }


def _with_callees(names: set[str], functions: list[Function]) -> set[str]:
    """The names, and all that their functions call by a bare name or on their own object."""
    bodies = "\n".join(text(each.body) for each in functions if each.short_name in names)
    called = {called or used for called, used in _CALLED.findall(bodies)}
    return names if called <= names else _with_callees(names | called, functions)


def _with_earlier_calls(reader: Function, neighbours: Collection[str]) -> dict[str, bytes]:
    """Its file, in which each neighbour first calls it with its own arguments of those names."""
    source = reader.source
    required = [each for each in reader.parameters if not each.is_optional]
    edits = [
        edit
        for function in source.functions
        if function.name in neighbours
        for edit in source.language.calling_first(function, reader, required)
    ]
    return {source.path: spliced(source.data, edits)}


def _is_public(function: Function) -> bool:
    name = function.short_name
    return not function.is_anonymous and not function.source.language.is_internal(
        name, function.source
    )
