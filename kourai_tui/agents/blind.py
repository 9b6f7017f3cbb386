"""Blind tests within an order: Dokimasia judges those that fail, and keeps the needed ones."""

import asyncio
import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from kourai_tui.agents.blind_writer import write_and_run
from kourai_tui.agents.brief import Brief
from kourai_tui.agents.context import OrderContext
from kourai_tui.core.plaintext import clip, paragraphs
from kourai_tui.events import Activity, ProofLine
from kourai_tui.forge.diff import FileDiff
from kourai_tui.proof.bar import BLIND
from kourai_tui.proof.blind import line
from kourai_tui.proof.blind.running import BlindRun, code_of, only_passing, run_blind, tests_in
from kourai_tui.proof.blind.task import BlindTask, find_task
from kourai_tui.proof.experiments import defined_in
from kourai_tui.proof.verdict import Check

_JUDGE = """\
These tests in {path} were written from the order alone, without seeing the code, and they fail:

{failures}

If the code misreads the order, fix the code. If the test does, change nothing and say why. \
Do not edit that file: a disagreement that remains is shown to the user."""
# A spec's steps describe the code, so only its sections on behaviour are passed on.
_BEHAVIOUR_SECTION = re.compile(r"(?ims)^#+ *(?:acceptance|edge).*?(?=\s*^#+ |\Z)")
# What the writer is shown grows with the change, so that a small order stays cheap.
_LEAST_ROOM = 600
_ROOM_FOR_A_LINE = 15
_MOST_ROOM = 12_000
_QUOTED_ROWS = 15


async def examine(brief: Brief, context: OrderContext) -> str:
    """Add the blind tests' outcome to the proof, and to the change those that it needs.

    Returns what Dokimasia said of those that failed, if she was asked.
    """
    check = await context.check()
    task = await _task_for(check, brief, context)
    if not task:
        return ""
    context.emit(Activity("Dokimasia is writing blind tests"))
    tests = await write_and_run(_order_in(brief), task, check, context.caller)
    if not tests:
        context.extra_lines[BLIND] = line.NOTHING_TO_TEST
        return ""
    run = tests.run
    said = ""
    if run.failures:
        said = await _have_them_judged(task, tests.source, run, brief, context)
        check = await context.check()
        if check.evidence:  # the tests run as they were written, whoever has edited them since
            run = _among(run, await run_blind(task, tests.source, check))
    is_kept = await _keep_if_needed(task, tests.source, run, check, context)
    context.extra_lines[BLIND] = _line(task, tests.source, run, is_kept)
    return said


def _line(task: BlindTask, source: bytes, run: BlindRun, is_kept: bool) -> ProofLine:
    """The Blind line. It quotes the first test that disagrees, which is in no file to be read."""
    if not run.failures:
        note = "" if is_kept else "not in the diff, since the other tests catch as much"
        return line.blind_line(run, note)
    found = line.blind_line(run, "not in the diff")
    code = code_of(task, source, next(iter(run.failures))).expandtabs(4).splitlines()
    return replace(found, details=(*found.details, *code[:_QUOTED_ROWS]))


async def _task_for(check: Check, brief: Brief, context: OrderContext) -> BlindTask | None:
    """What to ask for; None where no test could run, no function changed, or faults say enough."""
    found = check.evidence
    if not found or found.not_installed or not any(part.function for part in check.shape.parts):
        return None
    size = _lines_in(check.shape.code)
    if brief.order.kind == "fix" and size <= 1 and found.witnesses.tests:
        return None
    room = min(_MOST_ROOM, _LEAST_ROOM + _ROOM_FOR_A_LINE * size)
    may_read = await asyncio.to_thread(context.readable)
    task = await asyncio.to_thread(find_task, context.measurements, check, may_read, room)
    return task if isinstance(task, BlindTask) else None


def _lines_in(code: Sequence[FileDiff]) -> int:
    return sum(max(diff.added, diff.removed) for diff in code)


def _order_in(brief: Brief) -> str:
    """The user's words, with what Metis wrote of the behaviour."""
    specs = [report.text for report in brief.reports if report.agent == "metis"]
    criteria = [section for spec in specs for section in _BEHAVIOUR_SECTION.findall(spec)]
    return paragraphs(brief.order.text, *criteria)


async def _have_them_judged(
    task: BlindTask, source: bytes, run: BlindRun, brief: Brief, context: OrderContext
) -> str:
    """Give Dokimasia the failures, with the file in the forge for her to read and run."""
    failures = [f"{test}\n{clip(output, 1200)}" for test, output in run.failures.items()]
    request = _JUDGE.format(path=context.relative(task.path), failures=paragraphs(*failures))
    _put(task, source, context)
    try:
        return (await context.conversations.take_turn("dokimasia", brief, request)).text
    finally:
        _remove(task, context)


def _among(first: BlindRun, second: BlindRun) -> BlindRun:
    """The later results of the tests that counted at first. A failure stands until it passes."""
    counted = [*first.passed, *first.failures]
    said = {**first.failures, **second.failures}
    failures = {name: said[name] for name in counted if name in said and name not in second.passed}
    passed = tuple(name for name in counted if name in second.passed)
    lost = [name for name in counted if name not in passed and name not in failures]
    return BlindRun(passed, failures, (*first.dropped, *lost))


async def _keep_if_needed(
    task: BlindTask, source: bytes, run: BlindRun, without_them: Check, context: OrderContext
) -> bool:
    """Add the passing tests to the change, if they catch what its own tests miss."""
    if not run.passed:
        return False
    source = only_passing(task, source, run)
    _put(task, source, context)
    is_needed = False
    try:
        is_needed = await _catch_what_others_miss(task, source, without_them, context)
    finally:
        if not is_needed:
            _remove(task, context)
    return is_needed


async def _catch_what_others_miss(
    task: BlindTask, source: bytes, without_them: Check, context: OrderContext
) -> bool:
    """Whether only this file's tests notice the change being undone, or one of its faults."""
    check = await context.check()
    if not (check.evidence and check.evidence.is_green and without_them.evidence):
        return False
    others = without_them.evidence.after.outcomes
    blind = set(defined_in(check.evidence.new_tests, tests_in(task, source))).difference(others)

    def are_all_blind(tests: Collection[str]) -> bool:
        return bool(tests) and blind.issuperset(tests)

    if are_all_blind(check.evidence.witnesses.tests):
        return True
    report = await context.measurements.faults(check, with_every_catcher=True)
    return any(are_all_blind(tried.caught_by) for tried in report.tried)


def _put(task: BlindTask, source: bytes, context: OrderContext) -> None:
    file = context.workspace.root / task.path
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(source)


def _remove(task: BlindTask, context: OrderContext) -> None:
    (context.workspace.root / task.path).unlink(missing_ok=True)
