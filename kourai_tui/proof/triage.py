"""Tells the failures that a change causes from those that are old, flaky or due to the copy."""

import asyncio
import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

from kourai_tui.proof.baseline import Baseline
from kourai_tui.proof.experiments import definitions_of, plan_for
from kourai_tui.proof.old_failures import failed_before
from kourai_tui.proof.preflight.blame import WHOLE_RUN, Blame, Blocked, not_passing
from kourai_tui.proof.preflight.signs import gist
from kourai_tui.proof.related import may_concern
from kourai_tui.proof.runners.runs import Plan, TestRun, file_of
from kourai_tui.proof.shape import Shape
from kourai_tui.proof.trial import Trial

# How often a new failure is run again on each side before a verdict blames the change for it.
_REPEATS = 2
_PASSING_FILES_FOR_EACH_BLOCKED = 3


@dataclass(frozen=True)
class Failures:
    """The tests that failed on the new code, by what they did on the old and when repeated.

    Attributes:
        disturbed: Those that fail only while they are traced, and so count as passing.
    """

    blocked: Blocked
    old: tuple[str, ...]
    uncompared: tuple[str, ...]
    new: tuple[str, ...] = ()
    flaky: tuple[str, ...] = ()
    disturbed: tuple[str, ...] = ()


@dataclass(frozen=True)
class Triage:
    """Sorts the failures of one run on `tip`.

    Attributes:
        is_final: Whether a verdict rests on it, which takes more repeats.
    """

    baseline: Baseline
    blame: Blame
    tip: str
    shape: Shape
    is_final: bool

    async def sort(self, after: TestRun) -> Failures:
        """Tell old failures from new ones, and repeat the new ones to find those that are flaky."""
        before = self.baseline.run
        blocked = await self._blocked_by_copy(before, after)
        failing = [test for test in after.having("failed") if test not in blocked.tests]
        old = tuple(test for test in failing if failed_before(test, before, after))
        like_all = _failing_like_all([test for test in failing if test not in old], before, after)
        uncompared = tuple(
            test for test in failing if self._was_never_tried(test, before) or test in like_all
        )
        others = [test for test in failing if test not in old and test not in uncompared]
        if not others:
            return Failures(blocked, old, uncompared)
        steady = await self._failing_only_now(others, before, after)
        unsteady = [test for test in others if test not in steady]
        disturbed = await self._disturbed_by_tracing(unsteady, after)
        flaky = tuple(test for test in unsteady if test not in disturbed)
        return Failures(blocked, old, uncompared, tuple(steady), flaky, tuple(disturbed))

    @property
    def _trial(self) -> Trial:
        return self.baseline.trial

    async def _failing_only_now(
        self, tests: list[str], before: TestRun, after: TestRun
    ) -> list[str]:
        """Those that fail every time on the new code, and never on the old."""
        # A quick suite is repeated as it ran, so that a failure that depends on order repeats too.
        plan = Plan()
        if not self.baseline.quick:
            plan = plan_for(tests).with_files_of(await self.baseline.needing_their_files(tests))
        steady = tests
        for _ in range(_REPEATS if self.is_final else 1):
            if steady:
                again = await self._trial.run(self.tip, plan, fresh=True)
                steady = [test for test in steady if again.status(test) != "passed"]
        for _ in range(_REPEATS if self.is_final else 0):
            passed_before = [test for test in steady if before.status(test) == "passed"]
            if passed_before:
                on_old_code = await self._trial.run(
                    self.baseline.tree, plan.capped(after), fresh=True
                )
                steady = [test for test in steady if on_old_code.outcomes.get(test) != "failed"]
        return steady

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
        blocked = await self.blame.blocked(self.tip, after, old, new)
        if not blocked:
            return blocked
        are_beside = await asyncio.to_thread(self._only_lack_optional_packages, blocked, after)
        return dataclasses.replace(blocked, are_beside_the_change=are_beside)

    def _only_lack_optional_packages(self, blocked: Blocked, after: TestRun) -> bool:
        """Whether a few test files lack packages, and have nothing to do with the change.

        They do not run in the user's terminal either. Many such files suggest the wrong Python.
        """
        files = set(map(file_of, blocked.tests))
        passing_files = set(map(file_of, after.having("passed"))) - files
        are_few = len(files) * _PASSING_FILES_FOR_EACH_BLOCKED <= len(passing_files)
        if not are_few or any(lack.kind != "package" for lack in blocked.lacks):
            return False
        failures = "\n".join(after.details.get(test, "") for test in blocked.tests)
        if any(diff.path in files or diff.path in failures for diff in self.shape.diffs):
            return False
        sources = [self._trial.project.store.show(self.tip, path) for path in files]
        return all(source and not may_concern(self.shape, source) for source in sources)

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
        """Whether it is as it was, and no test at all could run on the old code."""
        was_broken = before.problem or before.having("failed")
        if before.shows_a_test or not was_broken or "::" not in test:
            return False
        return not definitions_of(test, self.shape.edited_tests)


def _failing_like_all(tests: Sequence[str], before: TestRun, after: TestRun) -> set[str]:
    """Those of the tests that meet the error of an old one, where no test passes at all."""
    if before.having("passed") or after.having("passed"):
        return set()
    old_errors = set(map(gist, before.details.values()))
    return {test for test in tests if gist(after.details.get(test, "")) in old_errors}
