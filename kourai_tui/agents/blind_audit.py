"""Blind tests for a change that Kourai did not make: `kourai prove --blind`."""

import asyncio
import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import NoReturn

from kourai_tui.agents.blind_writer import AskModel, asking, write_and_run
from kourai_tui.agents.brief import prompt
from kourai_tui.conversation.calls import Caller
from kourai_tui.core.errors import BudgetSpent
from kourai_tui.core.plaintext import clip
from kourai_tui.events import Activity, ProofLine
from kourai_tui.proof.bar import BLIND
from kourai_tui.proof.blind import line
from kourai_tui.proof.blind.task import Untestable, find_task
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
        measurements.emit(Activity("Dokimasia is writing blind tests"))
        folder = paths.project_dir(measurements.trial.project.root) / "blind"
        tests = await write_and_run(order, task, check, self._asking_once(folder))
        if not tests:
            return line.unmeasured("the order gave nothing to test blind")
        found = line.blind_line(tests.run)
        if not tests.run.failures:
            return found
        file = folder / _digest(tests.source.decode()) / PurePosixPath(task.path).name
        _write(file, tests.source.decode())
        return replace(found, details=(paths.with_tilde(file), *found.details))

    def _asking_once(self, folder: Path) -> AskModel:
        """What asks the model, unless it has had that very request before.

        So mended code meets the tests that it failed, and nobody pays for them twice.
        """
        model = self.caller.models.name("dokimasia")

        async def ask(request: str) -> str:
            file = folder / _digest(model, prompt("blind"), request) / "reply.md"
            if not file.is_file():
                _write(file, await asking(self.caller)(request))
            return file.read_text("utf-8")

        return ask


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


def _digest(*texts: str) -> str:
    return hashlib.sha256(ascii(texts).encode()).hexdigest()[:16]


def _write(file: Path, content: str) -> None:
    write_atomic(file, content.encode(errors="replace"))
