"""Finds out by trying whether a package's tests need a step, such as a build, before them."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from kourai_tui.proof.runners.runs import Runner, TestRun
from kourai_tui.sandbox.workspace import Workspace


@dataclass
class Remedies:
    """What is known of that for one package.

    Attributes:
        runner: The runner with such steps, once they were seen to help.
        in_vain: The trees on which one was seen not to.
    """

    runner: Runner | None = None
    in_vain: set[str] = field(default_factory=set)

    async def run(
        self,
        tree: str,
        runner: Runner,
        execute: Callable[[Runner], Awaitable[TestRun]],
        workspace: Workspace,
        timeout: float,
    ) -> TestRun:
        """Run the tests, and again with each remedy for their failures. The best run counts."""
        run = await execute(runner)
        if tree in self.in_vain:
            return run
        latest = run
        while remedy := await asyncio.to_thread(runner.remedy, latest, workspace):
            runner = remedy
            latest = await execute(runner)
            if set(latest.having("passed")) - set(run.having("passed")):
                self.runner = runner
                run = latest
            elif latest.seconds >= timeout:  # the failures may be for want of that step alone
                return latest
            else:
                self.in_vain.add(tree)
        return run
