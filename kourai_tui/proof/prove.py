"""The one function that makes a proof, for an order, `kourai prove` and the servers alike."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from kourai_tui.events import Activity, Emit, Kind, LineMeasured, Mark, Proof, ProofLine
from kourai_tui.forge.project import Project
from kourai_tui.proof import example_line, lines, verdict
from kourai_tui.proof.bar import Bar
from kourai_tui.proof.dangling import dangling_uses
from kourai_tui.proof.evidence import Evidence
from kourai_tui.proof.examples.findings import Examples
from kourai_tui.proof.faults import judging
from kourai_tui.proof.generated import edited_by_hand
from kourai_tui.proof.idle_state import idle_state
from kourai_tui.proof.lines import Judged
from kourai_tui.proof.linters import report_line
from kourai_tui.proof.measurements import Measurements
from kourai_tui.proof.mocked_fields import invented_fields
from kourai_tui.proof.mocked_methods import invented_methods
from kourai_tui.proof.needs_tests import needing_the_tests
from kourai_tui.proof.overwritten import overwritten_tests
from kourai_tui.proof.own_copies import own_copies
from kourai_tui.proof.trial import Trial
from kourai_tui.proof.typecheck.check import types_lines
from kourai_tui.proof.unlisted import unlisted_functions

BlindExperiment = Callable[[Measurements, verdict.Check], Awaitable[ProofLine]]


async def prove(
    project: Project,
    base: str,
    tip: str,
    bar: Bar | None = None,
    *,
    extra_lines: Sequence[ProofLine] = (),
    blind: BlindExperiment | None = None,
    emit: Emit = lambda event: None,
    trial: Trial | None = None,
    measurements: Measurements | None = None,
) -> Proof:
    """Measure the change between two trees of the project's store, and judge it.

    The caller holds the project, and has taken a snapshot of it.

    Args:
        extra_lines: Lines that were measured elsewhere, such as the blind tests' outcome.
        blind: Measures the Blind line, last of all. It needs a model, which nothing here has.
        emit: Hears of the progress.
        trial: Where the tests run, if not in a new one.
        measurements: What is known against `base` already, so that no test runs twice. It has an
            `emit` and a `trial` of its own.
    """
    async with contextlib.AsyncExitStack() as stack:
        if measurements is None:
            trial = trial or await asyncio.to_thread(Trial, project)
            measurements = Measurements(trial, base, emit)
            stack.push_async_callback(measurements.close)
        assert measurements.base == base
        return await _measure(measurements, tip, bar or Bar(), extra_lines, blind)


async def _measure(
    measurements: Measurements,
    tip: str,
    bar: Bar,
    extra_lines: Sequence[ProofLine],
    blind: BlindExperiment | None,
) -> Proof:
    """Take the measurements, the cheapest first, and tell of each line once it is settled."""
    trial = measurements.trial
    base = measurements.base
    target = trial.settings.proof.coverage_target
    told = set()

    def tell(*judged: Judged) -> None:
        for part in judged:
            if part.line.name not in told:
                told.add(part.line.name)
                measurements.emit(LineMeasured(part.line))

    def on_tests(kind: Kind, so_far: Evidence) -> None:
        if not so_far.never_began:  # there may be another way to run them
            tell(lines.tests(kind, so_far))

    check = await measurements.check(tip, bar, whole=True, on_tests=on_tests)
    found = check.evidence
    if not (found and found.witnesses.by_name):  # such a witness stands or falls with the faults
        tell(*verdict.test_lines(check, found.witnesses.tests if found else (), target))

    measurements.emit(Activity("Checking lint"))
    lint = await (await measurements.linter(tip)).introduced(base, tip)
    static = [report_line.lint(lint), *await types_lines(trial, base, tip, measurements.emit)]
    tell(*static)

    report = await measurements.faults(check)
    examples = await measurements.examples(check)
    witnesses = judging.witnesses_that_count(report, check)
    judged = [*verdict.test_lines(check, witnesses, target), *static]
    if uses := await _broken_uses(measurements, check, examples):
        judged.append(lines.names_line(uses, check.shape))
    if outdated := await measurements.outdated_answers(check):
        judged.append(lines.caches(outdated))
    if found and not found.not_installed and check.kind != "docs":
        differing = await measurements.untested_differences(check, report, examples)
        judged.append(judging.judged(report, check, differing))
    judged += example_line.line(examples, check)
    judged += map(Judged, extra_lines)
    if blind:
        tell(*judged)
        judged.append(Judged(await blind(measurements, check)))
    if check.shape.unchecked:
        judged.append(lines.not_checked(check.shape.unchecked))
    tell(*judged)
    proof = verdict.judge(check, judged, witnesses, len(lint.findings))
    tried = len(report.tried)
    return replace(proof, faults_tried=tried, faults_caught=tried - len(report.survivors))


async def _broken_uses(
    measurements: Measurements, check: verdict.Check, examples: Examples | None
) -> list[Mark]:
    """The uses of names that the green tests say nothing for."""
    change = (measurements.trial.project.store, check.tip, check.shape)
    return [
        *await asyncio.to_thread(dangling_uses, *change),
        *await asyncio.to_thread(invented_methods, *change),
        *await asyncio.to_thread(invented_fields, *change),
        *await asyncio.to_thread(own_copies, check.shape),
        *await asyncio.to_thread(idle_state, *change),
        *await asyncio.to_thread(unlisted_functions, *change),
        *await asyncio.to_thread(needing_the_tests, *change, check.kind),
        *overwritten_tests(check.shape),
        *edited_by_hand(check.shape, check.kind),
        *await measurements.left_behind(check, examples),
    ]
