"""Finds a fix that went to a copy of a function, while the copy in use stays as it was."""

import asyncio
from collections.abc import Iterator

from kourai_tui.events import Mark
from kourai_tui.forge.store import Store
from kourai_tui.proof import reach
from kourai_tui.proof.experiments import Experiments
from kourai_tui.proof.faults.kinds import emptying
from kourai_tui.proof.languages import roles
from kourai_tui.proof.languages.language import replacement, spliced, text
from kourai_tui.proof.languages.source import Function
from kourai_tui.proof.runners.runs import Plan
from kourai_tui.proof.shape import Shape, source_of

_MOST_FILES = 20


async def left_unfixed(experiments: Experiments) -> list[Mark]:
    """The first unchanged copy that the old tests need, if they do not need the fixed one."""
    variants = experiments.variants
    pairs = _twins(variants.store, variants.tip, experiments.shape)
    pair = await asyncio.to_thread(next, pairs, None)
    if not pair:
        return []
    fixed, twin = pair
    if await _is_needed(experiments, fixed) or not await _is_needed(experiments, twin):
        return []
    if await _must_stay_as_it_is(experiments, fixed, twin):
        return []
    note = f"the old tests use this {twin.name}, and only its copy in {fixed.path} was fixed"
    return [Mark(twin.path, twin.lines[0], note)]


def _twins(store: Store, tip: str, shape: Shape) -> Iterator[tuple[Function, Function]]:
    """Each edited function as it was, with one in an unchanged file that has its name and code."""
    edited = {(part.path, part.name) for part in shape.edited if part.function}
    olds = [each for both in shape.comparisons.values() for each in both.old.functions]
    olds = [each for each in olds if (each.path, each.name) in edited]
    naming = reach.naming(store, tip, {each.short_name for each in olds})
    paths = [path for path in naming if path not in shape.comparisons and _is_program(path)]
    for path in sorted(paths)[:_MOST_FILES]:
        data = store.show(tip, path)
        # Most files only call the function, and need not be parsed.
        copied = [each for each in olds if (each.body.text or b"") in data]
        source = source_of(path, data) if copied else None
        for twin in source.functions if source else ():
            yield from ((old, twin) for old in copied if _are_alike(old, twin))


def _are_alike(one: Function, other: Function) -> bool:
    return (one.name, one.code) == (other.name, other.code)


def _is_program(path: str) -> bool:
    return roles.role(path) == "source" and not (roles.is_built(path) or roles.is_tooling(path))


async def _must_stay_as_it_is(experiments: Experiments, fixed: Function, twin: Function) -> bool:
    """Whether a test fails once the copy has the fix too, as that of a frozen version does."""
    now = experiments.shape.comparisons[fixed.path].new.functions
    body = next(each.body for each in now if each.name == fixed.name)
    data = spliced(twin.source.data, [replacement(twin.body, text(body))])
    run = await experiments.run_with({twin.path: data}, Plan())
    failed = run.failed_unlike(experiments.after)
    return bool(failed) and not experiments.did_not_build(run)


async def _is_needed(experiments: Experiments, function: Function) -> bool:
    """Whether the old tests notice, on the old code, that the function does nothing."""
    variants = experiments.variants
    files = {function.path: emptying(function.source, function).fault().data}
    run = await experiments.run(lambda: variants.with_files(variants.base, files), Plan())
    return bool(run.failed_unlike(experiments.before) or run.problem)
