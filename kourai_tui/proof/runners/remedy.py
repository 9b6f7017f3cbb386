"""Finds out by trying whether a package's tests need a step, such as a build, before them."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from kourai_tui.proof.runners.runs import Runner, TestRun


@dataclass
class Remedy:
    """What is known of that for one package.

    Attributes:
        runner: The runner with the step, once that was seen to help.
        was_in_vain: Whether it was seen not to.
    """

    runner: Runner | None = None
    was_in_vain: bool = False

    async def tried(
        self,
        run: TestRun,
        runner: Runner,
        execute: Callable[[Runner], Awaitable[TestRun]],
        timeout: float,
    ) -> TestRun:
        """The run that counts: one by this other runner if more tests pass there, or else `run`."""
        if self.was_in_vain:
            return run
        again = await execute(runner)
        if set(again.having("passed")) - set(run.having("passed")):
            self.runner = runner
            return again
        if again.seconds >= timeout:  # the failures may still be for want of that step alone
            return again
        self.was_in_vain = True
        return run
