"""Gives a test that fails when picked out the other tests that it may need."""

from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass

from kourai_tui.proof.runners.runs import Plan, TestRun


@dataclass(frozen=True)
class Retried:
    """The last plan that some tests were tried in, and those of them that passed there."""

    plan: Plan
    passing: set[str]


@dataclass(frozen=True)
class Neighbours:
    """How much of a suite can be run around a test.

    Attributes:
        takes_files: Whether the runner can be asked for a whole file.
        is_quick: Whether the whole suite costs little.
    """

    takes_files: bool
    is_quick: bool

    async def retry(
        self, attempt: Callable[[Plan], Awaitable[TestRun]], plan: Plan, tests: Collection[str]
    ) -> Retried:
        """Try tests that failed in `plan` within their files, and then within a quick suite."""
        wider = [plan.with_files_of(tests)] if self.takes_files else []
        wider += [Plan()] if self.is_quick else []
        retry = Retried(plan, set())
        for each in wider:
            if not retry.passing.issuperset(tests):
                run = await attempt(each)
                retry = Retried(each, {test for test in tests if run.status(test) == "passed"})
        return retry
