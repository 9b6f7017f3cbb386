"""Runs the tests that a verdict needs, on the new code and on the old."""

import asyncio
import dataclasses
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from kourai_tui.events import Kind, Objection
from kourai_tui.proof import hollow_checks
from kourai_tui.proof.baseline import Baseline
from kourai_tui.proof.behaviour import Behaviour, BehaviourCheck
from kourai_tui.proof.coverage import Traced, Tracer
from kourai_tui.proof.experiments import Experiments, defined_in, definitions_of, plan_for
from kourai_tui.proof.old_failures import concerned_by, failed_before, moved_from
from kourai_tui.proof.parts import Removal
from kourai_tui.proof.preflight.blame import WHOLE_RUN, Blame, Blocked, not_passing
from kourai_tui.proof.related import related_tests
from kourai_tui.proof.removals import RemovalCheck
from kourai_tui.proof.runners.later_steps import LateFailure
from kourai_tui.proof.runners.runs import Plan, TestRun, function_of
from kourai_tui.proof.shape import Shape
from kourai_tui.proof.trial import Trial
from kourai_tui.proof.variants import Variants
from kourai_tui.proof.witness import Witnesses, WitnessSearch

# How often a new failure is run again on each side before a verdict blames the change for it.
_REPEATS = 2


@dataclass(frozen=True)
class NotInstalled:
    """An environment that was not built: the names of its packages, and the reason."""

    packages: str
    why: str


@dataclass(frozen=True)
class Evidence:
    """All that running the tests showed about one change.

    Attributes:
        before: The tests on the old code, as far as they were run.
        after: The tests on the new code.
        before_is_whole: Whether `before` covers the whole suite.
        traced_in_part: Line hits come from the related tests alone.
        broke_the_run: The tests could run before the change and cannot now.
        new_tests: Tests that the old code does not have.
        newly_failing: Tests that fail every time on the new code, and never on the old.
        still_failing: Tests that fail on both.
        uncompared: Old tests that fail now, where the old code's tests could not run at all.
        suspects: Old failures that the change may be about: the fix may be partial.
        flaky: Tests that both passed and failed on the same code.
        coverage: The changed statements that no passing test ran.
        hollow: The new assertions that could not have failed their test.
        unseen: What a refactor removed although no test ran it on the old code.
        unmet_guards: The early exits that a fix or feature removed, and that no test meets.
        out_of_reach: Why some changed files were beyond the tests that ran.
        blocked: Tests that do not pass because of the copy. They count as no other failure.
        not_installed: The dependencies for want of which the tests say nothing.
        passed_over: The folders of unchanged packages whose tests cannot run here.
        not_built: Why the tests could not be run with the features that the change lies behind.
    """

    before: TestRun
    after: TestRun
    before_is_whole: bool = False
    traced_in_part: bool = False
    broke_the_run: bool = False
    new_tests: tuple[str, ...] = ()
    newly_failing: tuple[str, ...] = ()
    still_failing: tuple[str, ...] = ()
    uncompared: tuple[str, ...] = ()
    suspects: tuple[str, ...] = ()
    flaky: tuple[str, ...] = ()
    witnesses: Witnesses = field(default_factory=Witnesses)
    behaviour: Behaviour = field(default_factory=Behaviour)
    coverage: Traced = field(default_factory=Traced)
    hollow: tuple[hollow_checks.HollowCheck, ...] = ()
    unseen: tuple[Removal, ...] = ()
    unmet_guards: tuple[Removal, ...] = ()
    out_of_reach: tuple[Objection, ...] = ()
    blocked: Blocked = field(default_factory=Blocked)
    not_installed: tuple[NotInstalled, ...] = ()
    passed_over: tuple[str, ...] = ()
    not_built: tuple[str, ...] = ()

    @property
    def never_began(self) -> bool:
        """Whether the run on the new code broke before any test had a result."""
        return bool(self.after.problem) and not self.after.outcomes

    @property
    def is_green(self) -> bool:
        """Whether the tests ran well enough for further experiments to mean anything."""
        is_troubled = self.newly_failing or self.after.problem or self.not_installed
        return not is_troubled and bool(self.after.having("passed"))


@dataclass(frozen=True)
class _Failures:
    """The tests that failed on the new code, by what they did on the old and when repeated."""

    old: tuple[str, ...]
    new: tuple[str, ...] = ()
    flaky: tuple[str, ...] = ()
    uncompared: tuple[str, ...] = ()


@dataclass(frozen=True)
class Examination:
    """Gathers the evidence about the change from the baseline's tree to `tip`.

    Attributes:
        kind: The kind of change that was asked for, if any.
    """

    baseline: Baseline
    blame: Blame
    tip: str
    shape: Shape
    kind: Kind | None

    @functools.cached_property
    def variants(self) -> Variants:
        """The mixtures of the old files and the new."""
        return Variants(self._trial.project.store, self.baseline.tree, self.tip, self.shape)

    async def related(self) -> Plan:
        """The tests that the change most likely concerns; all, unless fewer would save time."""
        await self.baseline.settle()
        if self.baseline.quick or not self._trial.runner.selects:
            return Plan()
        return await asyncio.to_thread(lambda: self._related)

    async def gather(
        self,
        whole: bool,
        traced: TestRun | None,
        known_flaky: Sequence[str],
        on_tests: Callable[[Evidence], None],
    ) -> Evidence:
        """Run the tests on the new code, and on the old as far as needed to compare them.

        Args:
            whole: Whether to run the whole suite, or only the related tests.
            traced: A run whose line hits suffice, so that the whole suite can go untraced.
            known_flaky: Tests that an earlier run of the related tests found flaky on this code.
            on_tests: Hears how the tests ended, before the experiments begin.
        """
        related = await self.related()
        plan = Plan() if whole else related
        after = await self._run_on_new_code(plan, traced)
        needy = await self._measure_old_code(after, related)
        if needy and not plan.whole:
            plan = plan.with_files_of(needy)
            after = await self._run_on_new_code(plan, traced)
            await self._measure_old_code(after, related)
        before = self.baseline.run
        if after.missed_coverage and not before.missed_coverage and not before.having("failed"):
            after = dataclasses.replace(after, problem=after.missed_coverage)
        late = after.failed_afterwards
        if late and not self._is_old(late, before):
            after = dataclasses.replace(after, problem=str(late))
        blocked = await self._blocked_by_copy(before, after)
        failures = await self._sort_failures(before, after, blocked, is_final=whole)
        if disturbed := await self._disturbed_by_tracing(failures.flaky, after):
            after = after.with_passed(disturbed)
            flaky = tuple(test for test in failures.flaky if test not in disturbed)
            failures = dataclasses.replace(failures, flaky=flaky)
        may_be_a_fix = self.kind not in ("feature", "refactor")
        if traced and may_be_a_fix and concerned_by(self.shape, failures.old, before, after):
            # Whether that singles the old failure out depends on how many other tests run the code.
            in_full = await self._run_on_new_code(plan, traced=None)
            after = dataclasses.replace(after, hits=in_full.hits)
        still_flaky = [test for test in known_flaky if test not in failures.new]
        hangs_as_before = any(_ended_the_run(after, test) for test in failures.old)
        could_run = bool(before.collected) and not before.problem and not hangs_as_before
        got_further = not late or before.got_past(late.step)
        found = Evidence(
            before=self.baseline.run,
            after=after,
            before_is_whole=self.baseline.complete,
            traced_in_part=bool(traced) or not plan.whole,
            broke_the_run=bool(after.problem) and could_run and got_further,
            new_tests=_new_tests(before, after, self.shape),
            newly_failing=failures.new,
            still_failing=failures.old,
            uncompared=failures.uncompared,
            suspects=concerned_by(self.shape, failures.old, before, after),
            flaky=tuple(dict.fromkeys((*failures.flaky, *still_flaky))),
            blocked=blocked,
        )
        on_tests(found)

        experiments = Experiments(self.baseline, self.variants, after)
        witnesses = await WitnessSearch(experiments, self.kind, found.new_tests, whole).run()
        found = dataclasses.replace(
            found,
            witnesses=witnesses,
            flaky=tuple(dict.fromkeys((*found.flaky, *witnesses.flaky))),
            behaviour=await BehaviourCheck(experiments, plan, witnesses.on_old_code).run(),
        )
        return await self._with_coverage(found, experiments, related)

    async def _measure_old_code(self, after: TestRun, related: Plan) -> list[str]:
        """Run there what `after` is compared with. Returns the failing tests that need others."""
        doubtful = [test for test, status in after.outcomes.items() if status != "passed"]
        listed = await self.baseline.covering(())
        moved = [former for test in doubtful if (former := moved_from(test, listed, after))]
        await self.baseline.covering(map(function_of, (*doubtful, *moved, *(related.ids or ()))))
        return await self.baseline.needing_their_files(after.having("failed"))

    def _is_old(self, late: LateFailure, before: TestRun) -> bool:
        """Whether a step after the tests fails as it did, and the change left it alone."""
        changed = [diff.path for diff in self.shape.diffs]
        return late.repeats(before.failed_afterwards) and not late.runs_one_of(changed)

    @property
    def _trial(self) -> Trial:
        return self.baseline.trial

    @functools.cached_property
    def _related(self) -> Plan:
        return related_tests(self._trial.project.store, self.tip, self.shape)

    async def _run_on_new_code(self, plan: Plan, traced: TestRun | None) -> TestRun:
        """Run the plan with the changed lines traced, or else take the line hits from `traced`."""
        if not traced:
            return await self._trial.run(self.tip, plan.watching(self.shape.watch))
        after = await self._trial.run(self.tip, plan)
        hits = dict(traced.hits or {})
        # Whether a failing test runs the changed code matters, so those are always traced.
        untraced = [test for test in after.having("failed") if test not in traced.outcomes]
        if untraced:
            more = await self._trial.run(self.tip, plan_for(untraced).watching(self.shape.watch))
            hits = {**(more.hits or {}), **hits}
        return dataclasses.replace(after, hits=hits)

    async def _blocked_by_copy(self, before: TestRun, after: TestRun) -> Blocked:
        """The tests that do not pass on the new code for want of something in the copy."""
        old = []
        new = []
        for test in not_passing(after, with_skipped=self._trial.runner.selects):
            if test == WHOLE_RUN:
                if before.problem:
                    old.append(test)
            elif before.status(test) == after.status(test) or failed_before(test, before, after):
                old.append(test)
            elif after.status(test) == "failed":
                new.append(test)
        return await self.blame.blocked(self.tip, after, old, new)

    async def _sort_failures(
        self, before: TestRun, after: TestRun, blocked: Blocked, is_final: bool
    ) -> _Failures:
        """Tell old failures from new ones, and repeat the new ones to find those that are flaky."""
        failing = [test for test in after.having("failed") if test not in blocked.tests]
        old = tuple(test for test in failing if failed_before(test, before, after))
        uncompared = tuple(test for test in failing if self._was_never_tried(test, before))
        others = [test for test in failing if test not in old and test not in uncompared]
        if not others:
            return _Failures(old, uncompared=uncompared)
        # A quick suite is repeated as it ran, so that a failure that depends on order repeats too.
        plan = Plan()
        if not self.baseline.quick:
            plan = plan_for(others).with_files_of(await self.baseline.needing_their_files(others))
        steady = others
        for _ in range(_REPEATS if is_final else 1):
            if steady:
                again = await self._trial.run(self.tip, plan, fresh=True)
                steady = [test for test in steady if again.status(test) != "passed"]
        for _ in range(_REPEATS if is_final else 0):
            passed_before = [test for test in steady if before.status(test) == "passed"]
            if passed_before:
                on_old_code = await self._trial.run(
                    self.baseline.tree, plan.capped(after), fresh=True
                )
                steady = [test for test in steady if on_old_code.outcomes.get(test) != "failed"]
        flaky = tuple(test for test in others if test not in steady)
        return _Failures(old, tuple(steady), flaky, uncompared)

    async def _disturbed_by_tracing(self, tests: Sequence[str], after: TestRun) -> list[str]:
        """Those that always fail while traced and never otherwise, as a count of frames may."""
        if after.hits is None or not self.shape.watch:
            return []
        found = list(tests)
        for watch, expected in ((self.shape.watch, "failed"), (frozenset(), "passed")):
            for _ in range(_REPEATS):
                if found:
                    plan = plan_for(found).watching(watch)
                    again = await self._trial.run(self.tip, plan, fresh=True)
                    found = [test for test in found if again.status(test) == expected]
        return found

    def _was_never_tried(self, test: str, before: TestRun) -> bool:
        """Whether its file is as it was, and no test at all could run on the old code."""
        if not before.problem or before.outcomes or "::" not in test:
            return False
        return not definitions_of(test, self.shape.new_tests)

    async def _with_coverage(
        self, found: Evidence, experiments: Experiments, related: Plan
    ) -> Evidence:
        """Add which of the changed statements ran, and which of the removed ones had."""
        shape = self.shape
        if found.never_began or (not found.is_green and found.after.hits is None):
            return dataclasses.replace(found, coverage=Traced(unknown=shape.statements))
        witnesses = found.witnesses
        likely = plan_for(witnesses.tests) if witnesses.tests else Plan()
        coverage = await Tracer.of_change(experiments).trace(
            shape.statements, found.after, likely, ignoring=found.still_failing
        )
        hollow = await hollow_checks.find(experiments, found.new_tests, likely)
        found = dataclasses.replace(found, coverage=coverage, hollow=hollow)
        if found.flaky or not found.is_green:
            return found
        removed = RemovalCheck(experiments, related)
        if self.kind in ("fix", "feature") or witnesses.tests:
            return dataclasses.replace(found, unmet_guards=await removed.unmet_guards(witnesses))
        # A refactor that already falls short is not worth another run.
        if coverage.unknown or set(coverage.missed) - shape.moved_statements:
            return found
        return dataclasses.replace(found, unseen=await removed.of_a_refactor())


def _new_tests(before: TestRun, after: TestRun, shape: Shape) -> tuple[str, ...]:
    # A test has a status without being listed where its file did not load.
    old = set(before.known_tests)
    unseen = {test for test in after.known_tests if test not in old and not before.status(test)}
    unseen -= {test for test in after.having("skipped") if _was_skipped(test, before, after)}
    if before.problem:  # the old run did not get to say which tests were skipped already
        skipped = after.having("skipped")
        unseen -= set(skipped).difference(defined_in(skipped, shape.edited_tests))
    return tuple(sorted(unseen))


def _was_skipped(test: str, before: TestRun, after: TestRun) -> bool:
    return before.status(moved_from(test, before, after)) == "skipped"


def _ended_the_run(run: TestRun, test: str) -> bool:
    return run.details.get(test, "").startswith("The test run ")
