"""Sets several changes against each other, with the tests of each on the code of the others."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from kourai_tui.events import Proof
from kourai_tui.proof.environments.lacking import says_a_module_is_missing
from kourai_tui.proof.examples.compare import compare
from kourai_tui.proof.examples.targets import targets_in
from kourai_tui.proof.experiments import defined_in, plan_for
from kourai_tui.proof.languages.known import LANGUAGES
from kourai_tui.proof.measurements import Measurements
from kourai_tui.proof.runners import failures
from kourai_tui.proof.runners.runs import Plan, TestRun, name_of
from kourai_tui.proof.shape import Shape, shape_of
from kourai_tui.proof.trial import Trial
from kourai_tui.proof.variants import Variants

_MOST_TESTS_RECORDED = 12
# A test may import a package that only its own change declares, which is no fault of another's.


@dataclass(frozen=True)
class CrossCheck:
    """How one change's code did on the other changes' tests.

    Attributes:
        failures: For each that it fails, the test's name and the assertion.
    """

    passed: int = 0
    failures: tuple[str, ...] = ()


@dataclass(frozen=True)
class _OwnTests:
    """The tests that a change added or edited in one package, and their run on its own code."""

    trial: Trial
    tests: tuple[str, ...]
    run: TestRun


@dataclass(frozen=True)
class Rival:
    """A proved change. Its tests run by way of `measurements`, which have its base and runner."""

    proof: Proof
    measurements: Measurements

    async def shape_from(self, tree: str) -> Shape:
        """How its files differ from a tree."""
        project = self.measurements.trial.project
        return await asyncio.to_thread(lambda: shape_of(project.diff(tree, self.proof.tip)))

    async def new_dependencies(self) -> set[str]:
        """A key for each environment that it needs and that the user's files do not."""
        environments = self.measurements.trial.copy.environments
        return await asyncio.to_thread(environments.changed_keys, self.proof.tip)


async def cross_check(rivals: Sequence[Rival]) -> list[CrossCheck]:
    """Run each change's new tests on every other's code. There is a result for each rival.

    A test counts only if it passes on its own code. One that every other change fails for want
    of a name is about its own private parts, and does not count either.
    """
    passed = [0] * len(rivals)
    failed: list[list[str]] = [[] for _ in rivals]
    for author in rivals:
        others = {number: each for number, each in enumerate(rivals) if each is not author}
        shape = await author.shape_from(author.proof.base)
        has_new_dependencies = bool(await author.new_dependencies())
        for own in await _own_tests(author, shape):
            runs = {n: await _run_on(other, author, shape, own) for n, other in others.items()}
            for test in own.tests:
                if all(_lacks_a_name(run, test, shape) for run in runs.values()):
                    continue
                for number, run in runs.items():
                    if run.status(test) == "passed":
                        passed[number] += 1
                    elif not (has_new_dependencies and says_a_module_is_missing(_said(run, test))):
                        failed[number].append(_failure(run, test))
    return [CrossCheck(count, tuple(rows)) for count, rows in zip(passed, failed, strict=True)]


async def differing_calls(one: Rival, other: Rival) -> tuple[str, ...]:
    """Calls that end one way on the `other` change's code and another way on the first's."""
    between = await one.shape_from(other.proof.tip)
    targets = targets_in(between, between.parts)
    if not targets:
        return ()
    for own in await _own_tests(one, await one.shape_from(one.proof.base)):
        plan = plan_for(own.tests[:_MOST_TESTS_RECORDED]).capped(own.run)
        found = await compare(own.trial, other.proof.tip, one.proof.tip, targets, plan, request="")
        if found.refuting:
            return found.refuting
    return ()


async def _own_tests(rival: Rival, shape: Shape) -> list[_OwnTests]:
    proof = rival.proof
    written = shape.edited_tests
    found = []
    for trial in await rival.measurements.tested_by(proof.tip) if shape.tests else ():
        known = [*proof.new_tests, *proof.witnesses]
        is_enough = known and len(defined_in(known, written)) >= len(written)
        run = await trial.run(proof.tip, plan_for(known) if is_enough else Plan())
        passing = run.having("passed")
        own = {*known, *defined_in(passing, written)}
        if tests := tuple(test for test in passing if test in own):
            found.append(_OwnTests(trial, tests, run))
    return found


async def _run_on(other: Rival, author: Rival, shape: Shape, own: _OwnTests) -> TestRun:
    variants = Variants(own.trial.project.store, author.proof.base, author.proof.tip, shape)
    tree = await asyncio.to_thread(variants.new_tests_on, other.proof.tip)
    return await own.trial.run(tree, plan_for(own.tests).capped(own.run))


def _said(run: TestRun, test: str) -> str:
    return run.details.get(run.holder(test) or "") or run.problem or run.output


def _lacks_a_name(run: TestRun, test: str, shape: Shape) -> bool:
    if run.status(test) == "passed":
        return False
    said = _said(run, test)
    missing = (found for language in LANGUAGES for found in language.missing_name.finditer(said))
    did_not_build = any(language.build_error.search(said) for language in LANGUAGES)
    return did_not_build or any(not shape.new_names.isdisjoint(each.groups()) for each in missing)


def _failure(run: TestRun, test: str) -> str:
    said = _said(run, test)
    return f"{name_of(test)}: {failures.old_and_new(said) or failures.last_error(said)}"
