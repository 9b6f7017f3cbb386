"""Finds out by trying whether a package's tests need a step, such as a build, before them."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from kourai_tui.proof.runners.runs import Runner, TestRun
from kourai_tui.sandbox.workspace import Workspace


@dataclass
class Remedy:
    """What is known of that for one package.

    Attributes:
        runner: The runner with such steps, once they were seen to help.
        was_in_vain: Whether the last that was tried did not.
    """

    runner: Runner | None = None
    was_in_vain: bool = False

    async def run(
        self,
        runner: Runner,
        execute: Callable[[Runner], Awaitable[TestRun]],
        workspace: Workspace,
        timeout: float,
    ) -> TestRun:
        """Run the tests, and again with each remedy for their failures. The best run counts."""
        run = await execute(runner)
        if self.was_in_vain:
            return run
        latest = run
        while remedy := await asyncio.to_thread(runner.remedy, latest, workspace):
            runner = remedy
            latest = await execute(runner)
            self.was_in_vain = set(latest.having("passed")) <= set(run.having("passed"))
            if not self.was_in_vain:
                self.runner = runner
                run = latest
            elif latest.seconds >= timeout:  # the failures may be for want of that step alone
                self.was_in_vain = False
                return latest
        return run
