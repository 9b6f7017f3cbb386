"""Finds the new assertions that could not fail their test: they never run, or nobody hears."""

import asyncio
import functools
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from kourai_tui.proof import check_places
from kourai_tui.proof.coverage import Tracer
from kourai_tui.proof.experiments import Experiments, defined_in, plan_for
from kourai_tui.proof.languages.language import Splice, spliced
from kourai_tui.proof.languages.source import Statement, TestDefinition
from kourai_tui.proof.runners.runs import Plan, TestRun


@dataclass(frozen=True)
class HollowCheck:
    """A place in a new test, and the code of the objection to it."""

    code: str
    statement: Statement


async def find(
    experiments: Experiments, new_tests: Sequence[str], likely: Plan
) -> tuple[HollowCheck, ...]:
    """Make each experiment that the text of the new tests gives a reason for.

    `likely` are the tests that most likely run the new assertions.
    """
    shape = experiments.shape
    found = [
        ("check_never_runs", shape.checks_passed_over(experiments.after)),
        ("check_never_runs", await _idle_in_loops(experiments, likely)),
        ("check_is_caught", await asyncio.to_thread(check_places.caught_checks, shape)),
        ("check_is_caught", await _caught_failures(experiments, new_tests)),
        ("check_is_caught", await _panicking_by_themselves(experiments)),
        ("check_is_vacuous", await _true_of_nothing(experiments)),
        ("check_is_unheard", await _unheard_in_callbacks(experiments)),
        ("error_is_a_slip", await _met_by_a_slip(experiments)),
        ("test_leaves_early", await _failing_beyond_an_exit(experiments, new_tests)),
    ]
    return tuple(HollowCheck(code, each) for code, statements in found for each in statements)


async def _idle_in_loops(experiments: Experiments, likely: Plan) -> tuple[Statement, ...]:
    """The new assertions that never ran although their loop did. Python's are traced anyway."""
    loops = await asyncio.to_thread(check_places.checks_in_loops, experiments.shape)
    if not loops:
        return ()
    sources = {check.path: check.source for check in loops}
    statements = list(dict.fromkeys((*loops.values(), *loops)))
    tracer = Tracer(experiments, experiments.variants.tip, sources)
    traced = await tracer.trace(statements, experiments.after, likely)
    return tuple(each for each in traced.missed if each in loops and traced.ran(loops[each]))


async def _caught_failures(
    experiments: Experiments, new_tests: Sequence[str]
) -> tuple[Statement, ...]:
    """The new statements such as `assert.fail()` that run while the new tests pass."""
    statements = await asyncio.to_thread(check_places.forced_failures, experiments.shape)
    after = experiments.after
    if not (statements and new_tests) or after.failed_unlike(experiments.before):
        return ()
    tip = experiments.variants.tip
    places = frozenset(place for statement in statements for place in statement.places)
    plan = plan_for(new_tests)
    run = await experiments.run(tip, plan.watching(places))
    tracer = Tracer(experiments, tip, {each.path: each.source for each in statements})
    traced = await tracer.trace(statements, run, plan)
    return tuple(filter(traced.ran, statements))


async def _panicking_by_themselves(experiments: Experiments) -> tuple[Statement, ...]:
    """The assertions whose failure is the panic that their test expects."""
    checks = await asyncio.to_thread(check_places.checks_that_should_panic, experiments.shape)
    return await _ending_so(experiments, checks, check_places.without_its_panic, "failed")


async def _unheard_in_callbacks(experiments: Experiments) -> tuple[Statement, ...]:
    """The assertions in a new test's callbacks, if it still passes once all of them fail."""
    checks = await asyncio.to_thread(check_places.checks_in_callbacks, experiments.shape)
    return await _ending_so(experiments, checks, _as_a_failure, "passed")


def _as_a_failure(check: Statement) -> Splice:
    return Splice(check.start, check.end, check.source.language.failing.encode())


async def _true_of_nothing(experiments: Experiments) -> tuple[Statement, ...]:
    """The new assertions about all of some items that fail when asked to hold for any one."""
    checks = await asyncio.to_thread(check_places.checks_of_every_item, experiments.shape)
    return await _ending_so(experiments, checks, check_places.for_some_item, "failed")


async def _met_by_a_slip(experiments: Experiments) -> tuple[Statement, ...]:
    """The new checks for any error that still pass when they expect that of a misspelt name."""
    checks = await asyncio.to_thread(check_places.checks_of_any_error, experiments.shape)
    return await _ending_so(experiments, checks, check_places.for_a_slip, "passed")


async def _failing_beyond_an_exit(
    experiments: Experiments, new_tests: Sequence[str]
) -> tuple[Statement, ...]:
    """The new statements that leave a test or a case early, if a new test fails without them."""
    exits = await asyncio.to_thread(check_places.opt_outs, experiments.shape)
    passed = [test for test in new_tests if experiments.after.status(test) == "passed"]
    if not (exits and passed):
        return ()
    splices = {
        each: Splice(each.start, each.end, each.source.language.no_statement.encode())
        for each in exits
    }
    run = await _run_edited(experiments, splices, passed)
    has_failed = any(run.outcomes.get(test) == "failed" for test in passed)
    return tuple(exits) if has_failed else ()


async def _run_edited(
    experiments: Experiments, splices: Mapping[Statement, Splice], tests: Sequence[str]
) -> TestRun:
    """Run the tests with each statement's edit made."""
    by_file = defaultdict(list)
    for statement, splice in splices.items():
        by_file[statement.source].append(splice)
    files = {source.path: spliced(source.data, own) for source, own in by_file.items()}
    attempt = functools.partial(experiments.run_with, files)
    plan = plan_for(tests)
    run = await attempt(plan)
    if not experiments.trial.runner.selects:
        return run
    # An earlier test may leave what one needs, or the items that it checks.
    failed = run.failed_unlike(experiments.after)
    retry = await experiments.baseline.neighbours.retry(attempt, plan, failed)
    return run.with_passed(retry.passing)


async def _ending_so(
    experiments: Experiments,
    checks: Mapping[TestDefinition, list[Statement]],
    edit: Callable[[Statement], Splice],
    status: str,
) -> tuple[Statement, ...]:
    """The first check of each test whose every case ends in this way once the checks are edited."""
    passed = experiments.after.having("passed")
    tests = {definition: defined_in(passed, [definition]) for definition in checks}
    wanted = [test for own in tests.values() for test in own]
    if not wanted:
        return ()
    splices = {check: edit(check) for own in checks.values() for check in own}
    run = await _run_edited(experiments, splices, wanted)
    # A failure that comes after its test has ended is put down to the file.
    if run.problem or not set(run.failed_unlike(experiments.after)) <= set(wanted):
        return ()
    return tuple(
        checks[definition][0]
        for definition, own in tests.items()
        if own and all(run.outcomes.get(test) == status for test in own)
    )
