"""How the tests stood before the change, measured no further than the proof needs."""

import asyncio
import contextlib
import dataclasses
import functools
import time
from collections.abc import Collection, Iterable

from kourai_tui.proof.neighbours import Neighbours
from kourai_tui.proof.runners.runs import Plan, TestRun
from kourai_tui.proof.trial import Trial

# A suite this quick is always run whole; a slower one gives way when the proof needs the runner.
QUICK_SECONDS = 5.0


class Baseline:
    """The tests on the old code.

    Attributes:
        run: The results so far.
        complete: Whether those cover the whole suite.
    """

    def __init__(self, trial: Trial, tree: str) -> None:
        self.trial = trial
        self.tree = tree
        self.run = TestRun("")
        self.complete = False
        self._tried: set[str] = set()
        self._is_needy: dict[str, bool] = {}
        self._stop = asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        self._began = 0.0

    @property
    def quick(self) -> bool:
        """Whether the suite is so quick that picking tests from it would save nothing."""
        return self.complete and self.run.seconds < QUICK_SECONDS

    @property
    def neighbours(self) -> Neighbours:
        """What can be run around a test that fails by itself."""
        return Neighbours(self.trial.runner.selects, self.quick)

    def start(self) -> None:
        """Begin the whole suite in the background, while the model works."""
        if not self._task:
            self._began = time.monotonic()
            self._task = asyncio.create_task(self._run_whole_suite())
            self.trial.copy.end_background_run = self.settle

    async def settle(self) -> None:
        """Free the runner, keeping what the background run has measured."""
        if self.trial.runner.selects and not await self.ends_quickly():
            self._stop.set()
        await self.finish()

    async def ends_quickly(self) -> bool:
        """Wait for the background run while the suite could still count as quick."""
        self.start()
        assert self._task
        seconds_left = self._began + QUICK_SECONDS - time.monotonic()
        await asyncio.wait((self._task,), timeout=max(0, seconds_left))
        return self._task.done()

    async def finish(self) -> None:
        """Wait for the background run to end."""
        self.start()
        assert self._task
        await asyncio.shield(self._task)

    async def close(self) -> None:
        """Stop the background run, whose results nobody will ask for."""
        if self._task:
            self.trial.copy.end_background_run = None
            self._task.cancel()
            with contextlib.suppress(asyncio.CancelledError, Exception):
                await asyncio.shield(self._task)

    async def covering(self, tests: Iterable[str]) -> TestRun:
        """The baseline, with every test listed and at least these ones run."""
        await self.settle()
        if self.complete:
            return self.run
        if self.run.collected is None:
            await self._list_tests()
        wanted = Plan.only(list(tests))
        untried = set(self.run.collected or ()) - self._tried
        missing = [test for test in untried if wanted.takes(test) and not self.run.status(test)]
        if missing:
            self._tried.update(missing)
            more = await self.trial.run(self.tree, Plan.only(missing))
            self.run = dataclasses.replace(
                self.run,
                outcomes={**self.run.outcomes, **more.outcomes},
                details={**self.run.details, **more.details},
            )
        return self.run

    async def needing_their_files(self, tests: Collection[str]) -> list[str]:
        """Those of a slow suite's tests that fail when picked out, and pass within their files.

        From then on they count as passing.
        """
        if self.quick or not self.trial.runner.selects:
            return []
        old = [test for test in tests if "::" in test and test in self.run.outcomes]
        if unknown := [test for test in old if test not in self._is_needy]:
            failing = await self._failing_alone(unknown)
            on_old_code = functools.partial(self.trial.run, self.tree)
            retry = await self.neighbours.retry(on_old_code, Plan.only(failing), failing)
            self.run = self.run.with_passed(retry.passing)
            self._is_needy |= {test: test in retry.passing for test in unknown}
        return [test for test in old if self._is_needy[test]]

    async def _failing_alone(self, tests: Collection[str]) -> list[str]:
        """Those that fail when picked out, but for any that failed within the whole suite too."""
        picked = [test for test in tests if test in self._tried]
        failing = [test for test in picked if self.run.status(test) == "failed"]
        if passing := [test for test in tests if self.run.status(test) == "passed"]:
            alone = await self.trial.run(self.tree, Plan.only(passing), fresh=True)
            failing += alone.having("failed")
        return failing

    async def _list_tests(self) -> None:
        listed = await self.trial.run(self.tree, Plan(ids=frozenset()))
        self.run = dataclasses.replace(listed, outcomes={**listed.outcomes, **self.run.outcomes})
        self.complete = bool(listed.problem)  # a suite that cannot be listed has no more to tell

    async def _run_whole_suite(self) -> None:
        run = await self.trial.run_baseline(self.tree, self._stop)
        self.complete = not (self._stop.is_set() and run.problem)
        self.run = run if self.complete else dataclasses.replace(run, problem="")
