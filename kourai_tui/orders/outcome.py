"""Puts an order's end into words, and into the `Result` event."""

import dataclasses
from collections.abc import Sequence

from kourai_tui.agents import aletheia
from kourai_tui.agents.brief import Report
from kourai_tui.agents.claims.report import ClaimReport
from kourai_tui.core.errors import KouraiError, explain
from kourai_tui.events import CommitMessage, Doubt, Kind, Proof, Result, rebuild
from kourai_tui.forge.diff import FileDiff

_MEASURED: dict[Kind, str] = {
    "fix": "a test fails on the old code and passes now, and no test newly fails",
    "feature": "a test fails on the old code and passes now, and no test newly fails",
    "refactor": "the existing tests run the changed lines, and none newly fails",
    "tests": "the new tests pass, and no other newly fails",
    "docs": "only docs, comments or layout changed",
}
_AS = {"tests": "new tests", "docs": "a docs change"}


def headline(proof: Proof) -> str:
    """What was measured. It does not say that the order was understood."""
    if proof.verdict == "proven":
        return f"Proven as {_AS.get(proof.kind, f'a {proof.kind}')}: {_MEASURED[proof.kind]}."
    return f"{proof.verdict.title()}: {'; '.join(proof.reasons)}."


def with_doubts(result: Result, report: ClaimReport) -> Result:
    """Adds the claims that were not confirmed. The verdict and the exit code stay the proof's."""
    if report.verified:
        return result
    text = f"{result.text}\n\nAletheia: {report.summary}.\n{aletheia.listed(report.doubted)}"
    doubts = tuple(rebuild(Doubt, claim.to_json()) for claim in report.doubted)
    return dataclasses.replace(result, text=text, doubts=doubts)


def result_of(reports: Sequence[Report], diffs: Sequence[FileDiff], proof: Proof | None) -> Result:
    """`diffs` is the waiting work, or empty if this order has no verdict on it."""
    latest = {report.agent: report for report in reports}
    skipped = [report for report in latest.values() if report.outcome == "skipped"]
    drafted = latest["mneme"].data.get("commits", ()) if "mneme" in latest else ()
    lead = next((report for report in latest.values() if report.agent != "metis"), None)
    lead = lead or latest.get("metis")
    if proof:
        lines, code = [headline(proof)], int(proof.verdict == "failed")
    elif diffs:
        lines, code = ["Unproven: the work has not been checked."], 0
    else:
        said = lead.text or f"{lead.summary}." if lead and lead.outcome != "skipped" else ""
        lines = ["No file changed."] * bool(lead and lead.agent == "techne") + [said]
        code = 3 if lead and lead.outcome == "skipped" else 0
    if not code and lead and lead.data.get("findings"):
        code = 1
    lines += [f"{r.agent.title()} was skipped: {r.data.get('why', '')}" for r in skipped]
    lines += [f"{r.agent.title()}: {r.summary}." for r in latest.values() if r.outcome == "stopped"]
    return Result(
        proof.verdict if proof else "unproven" if diffs else "none",
        "\n".join(filter(None, lines)),
        tuple(diff.path for diff in diffs),
        exit_code=code,
        proof=proof,
        commits=tuple(rebuild(CommitMessage, message) for message in drafted),
        skipped=tuple(report.agent for report in skipped),
        added=sum(diff.added for diff in diffs),
        removed=sum(diff.removed for diff in diffs),
    )


def stopped_by(error: KouraiError | OSError) -> Result:
    """The result of an order that could not be carried out."""
    known = error if isinstance(error, KouraiError) else KouraiError(explain(error))
    return Result("none", str(known), status="error", exit_code=known.exit_code)
