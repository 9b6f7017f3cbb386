"""Starts one test run in the sandbox, and waits for it or stops it."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kourai_tui.proof import probes
from kourai_tui.proof.preflight.supplies import Supplies
from kourai_tui.proof.runners.runs import Invocation, Plan
from kourai_tui.proof.runners.warm_pytest import Start, WarmPytest
from kourai_tui.sandbox import process
from kourai_tui.sandbox.confinement import Sandbox
from kourai_tui.sandbox.process import Finished
from kourai_tui.sandbox.workspace import Workspace

PORTS_LOG = "ports"
_LOW_PRIORITY = ("nice", "-n", "15")


@dataclass(frozen=True)
class TestLaunch:
    """One run of a runner's command.

    Attributes:
        reports: The folder that the run writes its results to.
        warm: A loaded pytest to fork the run from, where it is one of pytest.
        gives_way: Whether it runs at a low priority.
    """

    invocation: Invocation
    plan: Plan
    workspace: Workspace
    sandbox: Sandbox
    reports: Path
    supplies: Supplies
    timeout: float
    warm: WarmPytest | None
    gives_way: bool

    async def until(self, stop: asyncio.Event) -> Finished:
        """Run to the end. If `stop` is set first, the exit code is negative."""
        began = time.monotonic()
        running = asyncio.create_task(self._run())
        stopped = asyncio.create_task(stop.wait())
        try:
            await asyncio.wait((running, stopped), return_when=asyncio.FIRST_COMPLETED)
        finally:
            stopped.cancel()
            running.cancel()
            await asyncio.wait((running,))
        if running.cancelled():
            return Finished(-1, "", seconds=time.monotonic() - began)
        return running.result()

    async def _run(self) -> Finished:
        if finished := await self._run_warm():
            return finished
        invocation = self.invocation
        cwd = self.workspace.cwd
        caps = self.plan.caps
        capped = caps.around(invocation.argv, builds=invocation.builds) if caps else invocation.argv
        command = self.supplies.wrap(capped, self.reports / PORTS_LOG)
        argv = await self._confined(command)
        env = {**self.workspace.env, **self.supplies.env, **invocation.env}
        env |= probes.variables(self.plan, self.reports, env)
        return await process.run(
            argv,
            cwd=cwd,
            env=env,
            timeout=self.timeout,
            limit=invocation.limit,
            noise=invocation.noise,
            idle_seconds=self._idle_seconds,
        )

    async def _run_warm(self) -> Finished | None:
        python, *arguments = self.invocation.argv
        if not self.warm or self.supplies or arguments[:2] != ["-m", "pytest"]:
            return None
        workspace = self.workspace
        folder = workspace.scratch / "warm"
        command = (python, "-m", "kourai_warm", str(folder))
        argv = await self._confined(command)
        start = Start(tuple(argv), workspace.cwd, workspace.env, folder)
        caps = self.plan.caps
        limits = caps.limits if caps else {}
        env = self.invocation.env
        return await self.warm.run(
            start, arguments[2:], env, limits, self.timeout, self._idle_seconds
        )

    @property
    def _idle_seconds(self) -> float | None:
        """How long a run with a fault may sleep. Old code gets longer, as it may only be slow."""
        caps = self.plan.caps
        return caps.idle_seconds if caps and self.plan.is_brief else None

    async def _confined(self, command: Sequence[str]) -> Sequence[str]:
        if self.gives_way:
            command = (*_LOW_PRIORITY, *command)
        return await asyncio.to_thread(self.sandbox.wrap, command, cwd=self.workspace.cwd)
