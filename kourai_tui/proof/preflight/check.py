"""The preflight: a first look at the untouched project's tests, before a specialist is paid."""

import asyncio
from pathlib import Path

from kourai_tui.events import Activity
from kourai_tui.proof.measurements import Measurements, PlainRun
from kourai_tui.proof.preflight.blame import Blocked, not_passing
from kourai_tui.proof.revision import project_for_proving
from kourai_tui.proof.trial import Trial
from kourai_tui.state.settings import Settings


async def quick_look(measurements: Measurements) -> Blocked:
    """What the copy lacks, as far as the first seconds of the tests show.

    It does not wait at all where the project is known to run in the copy.
    """
    baseline = measurements.baseline
    memory = await measurements.main.blame.memory()
    if memory.ready and not baseline.complete:
        return Blocked()
    measurements.emit(Activity("Checking that the tests run in the copy"))
    if measurements.trial.runner.selects:
        await baseline.covering([])  # those that ran so far, and every file that does not load
    elif not await baseline.ends_quickly():
        return Blocked()  # it goes on in the background, and the proof will look at its failures
    return await _examine_baseline(measurements)


async def on_checkout(start: Path, settings: Settings) -> PlainRun:
    """Run all the tests on a copy of the user's files, and find out which the copy blocks."""
    project = project_for_proving(start, settings)
    async with project.holding():
        await asyncio.to_thread(project.prepare_store)
        tree = await asyncio.to_thread(project.snapshot)
        trial = await asyncio.to_thread(Trial, project)
        measurements = Measurements(trial, tree, emit=lambda event: None)
        return await measurements.run_all(tree)


async def _examine_baseline(measurements: Measurements) -> Blocked:
    run = measurements.baseline.run
    tests = not_passing(run, with_skipped=measurements.trial.runner.selects)
    blocked = await measurements.main.blame.blocked(measurements.base, run, tests)
    memory = await measurements.main.blame.memory()
    await asyncio.to_thread(memory.set_ready, not blocked)
    return blocked
