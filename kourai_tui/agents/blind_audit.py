"""Blind tests for a change that Kourai did not make: `kourai prove --blind`."""

import asyncio
import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import NoReturn

from kourai_tui.agents.blind_writer import request_for, run_written, write_and_run
from kourai_tui.agents.brief import prompt
from kourai_tui.conversation.calls import Caller
from kourai_tui.core.errors import BudgetSpent
from kourai_tui.core.plaintext import clip
from kourai_tui.events import Activity, ProofLine
from kourai_tui.proof.bar import BLIND
from kourai_tui.proof.blind import line
from kourai_tui.proof.blind.task import BlindTask, Untestable, find_task
from kourai_tui.proof.causes import objection
from kourai_tui.proof.measurements import Measurements
from kourai_tui.proof.trial import Trial
from kourai_tui.proof.verdict import Check
from kourai_tui.providers.base import ProviderError
from kourai_tui.sandbox.confinement import Sandbox
from kourai_tui.state import paths
from kourai_tui.state.files import write_atomic
from kourai_tui.tools.permissions.gate import Gate

_ROOM = 12_000
_ORDER_CHARACTERS = 6000


@dataclass(frozen=True)
class BlindAudit:
    """Has tests written from what a change claims, and gives their line of the proof.

    Attributes:
        order: What the change is meant to do. If it is empty, the commits' messages say so.
    """

    caller: Caller
    order: str = ""

    async def __call__(self, messages: str, measurements: Measurements, check: Check) -> ProofLine:
        """The Blind line. `messages` are those of the commits that make up the change."""
        if check.kind not in ("fix", "feature"):
            return line.unmeasured("only a fix or a feature gets blind tests")
        if not (check.evidence and check.evidence.is_green):
            return line.unmeasured("the project's own tests must pass first")
        order = clip((self.order or messages).strip(), _ORDER_CHARACTERS)
        if not order:
            return _not_written("no commit says what the change is for; give --order")
        try:
            return await self._examine(order, measurements, check)
        except (ProviderError, BudgetSpent) as error:
            return _not_written(str(error).rstrip("."))

    async def _examine(self, order: str, measurements: Measurements, check: Check) -> ProofLine:
        may_read = await _readable(measurements.trial, check.tip)
        task = await asyncio.to_thread(find_task, measurements, check, may_read, _ROOM)
        if isinstance(task, Untestable):
            return line.unmeasured(task.why)
        file = self._file_for(order, task)
        if file.is_file():
            tests = await run_written(order, task, file.read_bytes(), check)
        else:
            measurements.emit(Activity("Dokimasia is writing blind tests"))
            written = await write_and_run(order, task, check, self.caller)
            if not written:
                return line.NOTHING_TO_TEST
            tests = written
            if tests.run.passed or tests.run.failures:
                write_atomic(file, tests.source)
        found = line.blind_line(tests.run)
        if found.status == "ok" or not file.is_file():
            return found
        return replace(found, details=(paths.with_tilde(file), *found.details))

    def _file_for(self, order: str, task: BlindTask) -> Path:
        """Where the tests for this very request are kept.

        So mended code meets the tests that it failed, and nobody pays for them twice.
        """
        asked = (self.caller.models.name("dokimasia"), prompt("blind"), request_for(order, task))
        key = hashlib.sha256(ascii(asked).encode()).hexdigest()[:12]
        folder = paths.project_dir(task.suite.trial.project.root) / "blind" / key
        return folder / PurePosixPath(task.path).name


async def _readable(trial: Trial, tip: str) -> Callable[[str], bool]:
    """A test for the paths that the user's rules let a model read."""
    async with trial.files_of(tip) as workspace:
        sandbox = Sandbox(workspace, trial.settings.sandbox)
        project_dir = paths.project_dir(trial.project.root)
        gate = Gate(workspace, trial.settings, sandbox, ask=_ask_nobody, project_dir=project_dir)
        allowed = gate.readable()
        return lambda path: allowed(workspace.root / path)


async def _ask_nobody(question: object) -> NoReturn:
    raise AssertionError("Reading the rules asks no question.")


def _not_written(problem: str) -> ProofLine:
    raised = objection("blind_not_written", problem=problem)
    return ProofLine(BLIND, "warn", f"not written: {problem}", objections=(raised,))
