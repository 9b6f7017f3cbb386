"""Runs the tests that a verdict needs, on the new code and on the old."""

import asyncio
import dataclasses
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from kourai_tui.events import Kind
from kourai_tui.proof import hollow_checks
from kourai_tui.proof.baseline import Baseline
from kourai_tui.proof.behaviour import BehaviourCheck
from kourai_tui.proof.coverage import Traced, Tracer
from kourai_tui.proof.evidence import Evidence
from kourai_tui.proof.experiments import Experiments, defined_in, plan_for
from kourai_tui.proof.languages.known import language_of
from kourai_tui.proof.languages.language import text
from kourai_tui.proof.old_failures import concerned_by, moved_from
from kourai_tui.proof.preflight.blame import Blame
from kourai_tui.proof.related import related_tests
from kourai_tui.proof.removals import RemovalCheck
from kourai_tui.proof.runners.later_steps import LateFailure
from kourai_tui.proof.runners.runs import Plan, TestRun, function_of
from kourai_tui.proof.shape import Shape
from kourai_tui.proof.triage import Failures, Triage
from kourai_tui.proof.trial import Trial
from kourai_tui.proof.variants import Variants
from kourai_tui.proof.witnesses.search import WitnessSearch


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
        after = self._with_what_followed(after)
        failures = await Triage(self.baseline, self.blame, self.tip, self.shape, whole).sort(after)
        after = after.with_passed(failures.disturbed)
        may_be_a_fix = self.kind not in ("feature", "refactor")
        if traced and may_be_a_fix and self._suspects(after, failures):
            # Whether that singles the old failure out depends on how many other tests run the code.
            in_full = await self._run_on_new_code(plan, traced=None)
            after = dataclasses.replace(after, hits=in_full.hits)
        traced_in_part = bool(traced) or not plan.whole
        found = self._compared(after, failures, known_flaky, traced_in_part)
        on_tests(found)

        experiments = Experiments(self.baseline, self.variants, after)
        witnesses = await WitnessSearch(experiments, self.kind, found.new_tests, whole).run()
        found = dataclasses.replace(
            found,
            witnesses=witnesses,
            flaky=tuple(dict.fromkeys((*found.flaky, *witnesses.flaky))),
            behaviour=await BehaviourCheck(experiments, plan, witnesses).run(),
        )
        return await self._with_coverage(found, experiments, related)

    def _with_what_followed(self, after: TestRun) -> TestRun:
        """The run, with a new failure of a step after its tests as its problem."""
        before = self.baseline.run
        late = after.failed_afterwards
        if late and not self._is_old(late, before):
            return dataclasses.replace(after, problem=str(late))
        if after.missed_coverage and not before.missed_coverage and not before.having("failed"):
            return dataclasses.replace(after, problem=after.missed_coverage)
        return after

    def _suspects(self, after: TestRun, failures: Failures) -> tuple[str, ...]:
        return concerned_by(self.shape, failures.old, self.baseline.run, after)

    def _compared(
        self, after: TestRun, failures: Failures, known_flaky: Sequence[str], traced_in_part: bool
    ) -> Evidence:
        """What the runs before and after show by themselves."""
        before = self.baseline.run
        late = after.failed_afterwards
        still_flaky = [test for test in known_flaky if test not in failures.new]
        hangs_as_before = any(_ended_the_run(after, test) for test in failures.old)
        could_run = bool(before.collected) and not before.problem and not hangs_as_before
        got_further = not late or before.got_past(late.step)
        new_tests = _new_tests(before, after, self.shape)
        own_tests = {*new_tests, *defined_in(after.retried, self.shape.tests_with_new_code)}
        passed_on_a_retry = sorted(own_tests.intersection(after.retried, after.having("passed")))
        return Evidence(
            before=before,
            after=after,
            before_is_whole=self.baseline.complete,
            traced_in_part=traced_in_part,
            broke_the_run=bool(after.problem) and could_run and got_further,
            new_tests=new_tests,
            known_failures=_known_failures(new_tests, self.shape),
            newly_failing=failures.new,
            still_failing=failures.old,
            uncompared=failures.uncompared,
            suspects=self._suspects(after, failures),
            flaky=tuple(dict.fromkeys((*failures.flaky, *still_flaky, *passed_on_a_retry))),
            blocked=failures.blocked,
        )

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

    async def _with_coverage(
        self, found: Evidence, experiments: Experiments, related: Plan
    ) -> Evidence:
        """Add which of the changed statements ran, and which checks and dropped guards did not."""
        shape = self.shape
        after = found.after
        only_fails = after.having("failed") and not after.having("passed")
        if found.never_began or only_fails or (not found.is_green and after.hits is None):
            return dataclasses.replace(found, coverage=Traced(unknown=shape.statements))
        witnesses = found.witnesses
        likely = plan_for(witnesses.tests) if witnesses.tests else Plan()
        coverage = await Tracer.of_change(experiments).trace(
            shape.statements, after, likely, ignoring=found.still_failing
        )
        hollow = await hollow_checks.find(experiments, found.new_tests, likely)
        found = dataclasses.replace(found, coverage=coverage, hollow=hollow)
        if found.flaky or not found.is_green:
            return found
        unmet_guards = await RemovalCheck(experiments, related).unmet_guards(witnesses)
        return dataclasses.replace(found, unmet_guards=unmet_guards)


def _new_tests(before: TestRun, after: TestRun, shape: Shape) -> tuple[str, ...]:
    # A test has a status without being listed where its file did not load.
    old = set(before.known_tests)
    unseen = {test for test in after.known_tests if test not in old and not before.status(test)}
    unseen -= {test for test in after.having("skipped") if _was_skipped(test, before, after)}
    if before.problem:  # the old run did not get to say which tests were skipped already
        skipped = after.having("skipped")
        unseen -= set(skipped).difference(defined_in(skipped, shape.edited_tests))
    return tuple(sorted(unseen))


def _known_failures(tests: Sequence[str], shape: Shape) -> tuple[str, ...]:
    marked = [
        each
        for each in shape.tests_with_new_code
        if (language := language_of(each.path)) and language.known_failure.match(text(each.node))
    ]
    return tuple(defined_in(tests, marked))


def _was_skipped(test: str, before: TestRun, after: TestRun) -> bool:
    return before.status(moved_from(test, before, after)) == "skipped"


def _ended_the_run(run: TestRun, test: str) -> bool:
    return run.details.get(test, "").startswith("The test run ")
