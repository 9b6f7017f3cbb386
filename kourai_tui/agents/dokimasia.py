"""Dokimasia: runs the tests, and writes or repairs until the change is witnessed and covered."""

from collections import Counter
from collections.abc import Sequence

from kourai_tui.agents import blind, wording
from kourai_tui.agents.bench import Bench
from kourai_tui.agents.brief import Brief, Report
from kourai_tui.core.plaintext import clip
from kourai_tui.forge import diff
from kourai_tui.proof import verdict
from kourai_tui.proof.prover import Check
from kourai_tui.proof.runners.runs import TestRun

ROUNDS = 10
SAME_DEMAND = 3
_FAILURES_SHOWN = 5


async def run(brief: Brief, bench: Bench) -> Report:
    first = brief.leads("dokimasia") and not brief.request
    if first and (wording.job(brief.order) == "test" or not brief.order):
        return _plain_run(await bench.prover.run_suite(), bench)
    if first:
        await bench.work("dokimasia", brief, extra=await bench.repo_map("dokimasia", brief.order))
    elif _wants_blind_tests(brief, bench):
        await blind.examine(brief, bench)
    check, asked, stopped = await bench.prover.check(), Counter[object](), ""
    for _ in range(ROUNDS):
        gist, demand = _demand(check, bench)
        if not bench.has_model:
            break
        if not demand and not asked["faults"] and check.kind in ("fix", "feature"):
            gist, demand = "faults", await _survivors(check, bench)
        if not demand:
            break
        asked[gist] += 1
        if asked[gist] > SAME_DEMAND:
            stopped = f"{SAME_DEMAND} rounds made no progress"
            break
        change = f"# The change so far\n```diff\n{clip(diff.unified(check.shape.diffs), 8000)}\n```"
        work = await bench.work("dokimasia", brief, demand, extra=change)
        earlier, check = check, await bench.prover.check()
        if work.stopped or check.tip == earlier.tip:
            stopped = work.stopped
            break
    return _report(check, stopped)


def _wants_blind_tests(brief: Brief, bench: Bench) -> bool:
    wanted = bench.settings.proof.blind_tests and brief.kind == "feature" and bench.has_model
    return wanted and not brief.request


async def _survivors(check: Check, bench: Bench) -> str:
    marks = (await bench.prover.fire(check)).survivors
    rows = "\n".join(f"- {bench.relative(mark.path)}:{mark.line}: {mark.note}" for mark in marks)
    return rows and (
        "Faults were planted in the changed lines, and these got past the tests. Add a test that "
        f"would catch each, unless it changes no behaviour that matters.\n{rows}"
    )


def _demand(check: Check, bench: Bench) -> tuple[object, str]:
    """What is still wanted of her, and its gist, by which a lack of progress shows."""
    found = check.evidence
    if not found or not check.shape.diffs:
        return None, ""
    if found.broke_the_run and not found.newly_failing:
        return "run", f"The tests ran before this change and now cannot.\n{found.after.output}"
    if failing := (*found.newly_failing, *(found.suspects if check.kind == "fix" else ())):
        text = "These tests fail, and the change is the cause or has not cured them:"
        return failing, f"{text}\n\n{failures(found.after, failing, bench)}"
    if (found.after.outcomes and verdict.unchecked_because(found)) or found.after.problem:
        return None, ""  # the set-up is at fault, and no edit to the code will mend that
    wants = []
    if check.kind in ("fix", "feature") and check.shape.code and not found.witnesses:
        wants.append(
            "No test shows that this change works. Write one that calls the changed code, fails "
            "on the old code for the behaviour that the order describes, and passes now."
        )
    share = verdict.coverage(check.shape, found.uncovered)
    if share is not None and share < bench.settings.proof.coverage_target:
        places = [f"{bench.relative(s.path)}:{s.lines[0]}" for s in found.uncovered or ()]
        wants.append(f"No test runs these changed lines; cover them: {', '.join(places[:40])}")
    return (len(wants), share), "\n\n".join(wants)


def failures(run: TestRun, tests: Sequence[str], bench: Bench) -> str:
    shown = [
        f"{bench.relative(test)}\n```\n{clip(run.details.get(test, '').strip(), 1500)}\n```"
        for test in tests[:_FAILURES_SHOWN]
    ]
    rest = [bench.relative(test) for test in tests[_FAILURES_SHOWN:]]
    return "\n\n".join(shown + [f"Also: {clip(', '.join(rest), 1000)}"] * bool(rest))


def _plain_run(run: TestRun, bench: Bench) -> Report:
    failed = run.having("failed")
    ran = bool(failed or run.having("passed")) and not run.problem
    summary = verdict.tally(run) if ran else f"Not checked: {run.problem or verdict.tally(run)}"
    text = f"{summary} (`{run.command}`, {run.seconds:.1f} s)\n\n{failures(run, failed, bench)}"
    data = {"findings": len(failed) or int(bool(run.problem)), "show": True}
    return Report("dokimasia", summary, text.strip(), data=data)


def _report(check: Check, stopped: str) -> Report:
    found = check.evidence
    if not found:
        return Report("dokimasia", "No test is needed" if check.shape.diffs else "Wrote no test")
    unchecked = verdict.unchecked_because(found)
    parts = [f"Not checked: {unchecked}" if unchecked else verdict.tally(found.after)]
    parts += [f"witnessed by {verdict.names(found.witnesses)}"] * bool(found.witnesses)
    parts += [f"stopped because {stopped}"] * bool(stopped)
    data = {"new_tests": list(found.new_tests), "failing": list(found.newly_failing)}
    summary = "; ".join(parts)
    return Report("dokimasia", summary, summary, "stopped" if stopped else "done", data)
