"""Dokimasia: runs the tests, and writes or repairs until the change is witnessed and covered."""

import asyncio
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from kourai_tui.agents import blind
from kourai_tui.agents.brief import Brief
from kourai_tui.agents.context import OrderContext
from kourai_tui.agents.reports import TestOutcome
from kourai_tui.core.plaintext import clip, paragraphs
from kourai_tui.proof import causes, lines, unchecked_code
from kourai_tui.proof.evidence import Evidence
from kourai_tui.proof.faults.judging import judged, survivor_marks
from kourai_tui.proof.faults.planting import Tried
from kourai_tui.proof.preflight import lacks
from kourai_tui.proof.runners.runs import TestRun
from kourai_tui.proof.verdict import Check

ROUNDS = 10
SAME_DEMAND = 3
_FAILURES_SHOWN = 5
_UNCOVERED_SHOWN = 40
_FAULTS = "faults"


@dataclass(frozen=True)
class _Demand:
    """What is still wanted of her. Rounds with the same `gist` have made no progress."""

    text: str
    gist: Hashable


async def run(brief: Brief, context: OrderContext) -> TestOutcome:
    """Run the tests if that is the order. Otherwise test the work, and mend what is lacking."""
    order = brief.order
    said = ""
    if brief.request:
        pass  # the work has come back to her, and the measurements say why
    elif order.intent == "run_tests":
        return await _plain_run(context)
    elif order.lead == "dokimasia":
        said = (await context.conversations.take_turn("dokimasia", brief)).text
    elif order.suits_blind_tests and context.settings.proof.blind_tests and context.has_model:
        tip = await context.ready_to_test()
        if not await asyncio.to_thread(context.trial.missing, tip):
            said = await blind.examine(brief, context)
    return await _mend_in_rounds(brief, context, said)


async def _mend_in_rounds(brief: Brief, context: OrderContext, said: str) -> TestOutcome:
    """Measure, and give her model what is lacking, until nothing is or she gets no further."""
    check = await context.check()
    made = Counter[Hashable]()
    for _ in range(ROUNDS if context.has_model else 0):
        demand = _demand(check, context)
        if not demand and not made[_FAULTS]:
            demand = await _demand_for_faults(check, context)
        if not demand:
            break
        made[demand.gist] += 1
        if made[demand.gist] > SAME_DEMAND:
            return _report(check, said, stopped=f"{SAME_DEMAND} rounds made no progress")
        work = await context.conversations.take_turn("dokimasia", brief, demand.text)
        said = work.text or said
        tip_before = check.tip
        check = await context.check()
        if work.stopped or check.tip == tip_before:
            return _report(check, said, work.stopped)
    return _report(check, said)


def _demand(check: Check, context: OrderContext) -> _Demand | None:
    """The most urgent thing that the measurements find lacking."""
    found = check.evidence
    if not found or not check.shape.diffs or found.not_installed:
        return None
    if found.broke_the_run and not found.newly_failing:
        text = f"The tests ran before this change and now cannot.\n{found.after.output}"
        return _Demand(text, gist="run")
    failing = (*found.newly_failing, *found.uncompared)
    if check.kind == "fix":
        failing += found.suspects
    if failing:
        text = "These tests fail, and the change is the cause or has not cured them:"
        return _Demand(f"{text}\n\n{_failures(found.after, failing, context)}", gist=failing)
    if found.after.problem or (found.after.outcomes and lines.why_unchecked(found)):
        return None  # the set-up is at fault, and no edit to the code will mend that
    if not set(found.blocked.tests).isdisjoint(found.new_tests):
        return None  # a further test would be blocked like the last
    return _demand_for_tests(check, found, context)


def _demand_for_tests(check: Check, found: Evidence, context: OrderContext) -> _Demand | None:
    """The demand for a missing witness, for coverage, or for both."""
    wants = []
    if check.kind in ("fix", "feature") and check.shape.code and not found.witnesses.tests:
        wants.append(
            "No test shows that this change works. Write one that calls the changed code, fails "
            "on the old code for the behaviour that the order describes, and passes now."
        )
    share = lines.share_covered(check.shape, found.coverage)
    has_idle_function = unchecked_code.new_functions_not_run(check.shape, found.coverage)
    if share is not None and (share < context.settings.proof.coverage_target or has_idle_function):
        uncovered = found.coverage.missed[:_UNCOVERED_SHOWN]
        places = [f"{context.relative(each.path)}:{each.lines[0]}" for each in uncovered]
        wants.append(f"No test runs these changed lines; cover them: {', '.join(places)}")
    return _Demand(paragraphs(*wants), gist=(len(wants), share)) if wants else None


async def _demand_for_faults(check: Check, context: OrderContext) -> _Demand | None:
    """The demand to catch the planted faults that got past the tests."""
    if check.kind not in ("fix", "feature"):
        return None
    report = await context.measurements.faults(check)
    survivors = survivor_marks(report, check)
    if not judged(report, check, ()).line.objections and not any(map(_is_telling, report.tried)):
        return None
    if not survivors:
        return None
    rows = "\n".join(f"- {context.relative(m.path)}:{m.line}: {m.note}" for m in survivors)
    text = (
        "Faults were planted in the changed lines, and these got past the tests. Add a test that "
        f"would catch each, unless it changes no behaviour that matters.\n{rows}"
    )
    return _Demand(text, gist=_FAULTS)


def _is_telling(tried: Tried) -> bool:
    """Whether a fault that got past the tests is worth a call, though it bars no verdict.

    A skipped step often changes nothing, and a fault outside any function met only the new tests.
    """
    is_in_function = bool(tried.part and tried.part.function)
    return not tried.caught_by and is_in_function and tried.fault.kind != "step"


def _failures(run: TestRun, tests: Sequence[str], context: OrderContext) -> str:
    """The first failures with their output, and the names of the rest."""
    parts = [
        f"{context.relative(test)}\n```\n{clip(run.details.get(test, '').strip(), 1500)}\n```"
        for test in tests[:_FAILURES_SHOWN]
    ]
    if rest := tests[_FAILURES_SHOWN:]:
        parts.append(f"Also: {clip(', '.join(map(context.relative, rest)), 1000)}")
    return paragraphs(*parts)


async def _plain_run(context: OrderContext) -> TestOutcome:
    """Run the whole suite because the user asked for that, and report on it."""
    tip = await context.snapshot()
    trials = await asyncio.to_thread(context.measurements.all_tested, tip)
    await context.installer.provide(tip, trials)
    plain = await context.measurements.run_all(tip)
    run = plain.run
    failed = run.having("failed")
    summary = lines.tally(run)
    if run.problem or not (failed or run.having("passed")):
        summary = f"Not checked: {run.problem or summary}"
    heading = f"{summary} (`{run.command}`, {run.seconds:.1f} s)"
    text = paragraphs(
        heading, "\n".join(lacks.advice(plain.blocked.lacks)), _failures(run, failed, context)
    )
    findings = 1 if run.problem and not failed else len(failed)
    return TestOutcome("dokimasia", summary, text, findings=findings, show=True)


def _report(check: Check, said: str, stopped: str = "") -> TestOutcome:
    found = check.evidence
    if not found:
        summary = "No test is needed" if check.shape.diffs else "Wrote no test"
        return TestOutcome("dokimasia", summary, said=said)
    unchecked = lines.why_unchecked(found)
    summary = (
        f"Not checked: {causes.sentence(unchecked)}" if unchecked else lines.tally(found.after)
    )
    if found.witnesses.tests:
        summary += f"; witnessed by {lines.names(found.witnesses.tests)}"
    if stopped:
        summary += f"; stopped because {stopped}"
    return TestOutcome(
        "dokimasia",
        summary,
        text=summary,
        outcome="stopped" if stopped else "done",
        new_tests=found.new_tests,
        failing=found.newly_failing,
        said=said,
    )
