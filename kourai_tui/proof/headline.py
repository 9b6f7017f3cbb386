"""A proof's verdict with its evidence and its next step, and results that lead with those."""

import dataclasses
from collections.abc import Iterator

from kourai_tui.events import Kind, Proof, ProofLine, Result
from kourai_tui.proof.approval import awaits_approval
from kourai_tui.proof.bar import blind_lines
from kourai_tui.proof.causes import gone_stale
from kourai_tui.proof.next_steps import next_step

EVIDENCE_INDENT = "  "
_MOST_CHANGES = 8
_WITNESSED = "a test fails on the old code and passes now, and no test newly fails"
_PROVEN: dict[Kind, str] = {
    "fix": f"Proven as a fix: {_WITNESSED}.",
    "feature": f"Proven as a feature: {_WITNESSED}.",
    "refactor": ("Proven as a refactor: the tests run the changed lines, and none newly fails."),
    "tests": "Proven as new tests: the new tests pass, and no other newly fails.",
    "docs": "Proven as a docs change: no tested code changed, and no test newly fails.",
}


def summary(proof: Proof) -> str:
    """What was measured, in a sentence. It does not say that the order was understood."""
    if proof.verdict != "proven":
        return f"{proof.verdict.title()}: {'; '.join(proof.reasons)}."
    if proof.approved:
        return f"{_PROVEN[proof.kind]} You approved the change of behaviour."
    return _PROVEN[proof.kind]


def evidence(proof: Proof) -> list[str]:
    """The failing assertion, and the old and new values that wait for approval, in a few rows."""
    if proof.verdict == "proven":
        return []
    changed = list(proof.changed_behaviour) if awaits_approval(proof) else []
    if len(changed) > _MOST_CHANGES:
        changed[_MOST_CHANGES:] = [f"and {len(changed) - _MOST_CHANGES:,} more"]
    if changed and proof.causes == ("behaviour_changed",):  # the assertion would say the same
        return changed
    failing = [row for row in proof.evidence.splitlines() if row.strip()]
    if not failing and proof.causes[:1] == ("blind",):
        failing = [row for line in blind_lines(proof) for row in _first_disagreement(line)]
    return [*failing, *changed]


def _first_disagreement(line: ProofLine) -> Iterator[str]:
    """The Blind line's details, up to the failure of the test that its objection names."""
    named = tuple(raised.facts.get("test", "") for raised in line.objections)
    for row in line.details:
        yield row
        if row.startswith(named):
            return


def advice(proof: Proof) -> str:
    """The next step in a sentence; empty for a proof that needs none."""
    step = next_step(proof)
    return f"Next step: {step.sentence}" if step else ""


def headline(proof: Proof) -> str:
    """What a result leads with: the summary, the evidence indented, and the next step."""
    shown = evidence(proof)
    if shown == list(proof.changed_behaviour[:1]) and "".join(shown) in summary(proof):
        shown = []
    rows = [summary(proof), *(f"{EVIDENCE_INDENT}{row}" for row in shown), advice(proof)]
    return "\n".join(rows).rstrip()


def with_proof(result: Result, proof: Proof) -> Result:
    """The result with another proof, and the verdict, headline and exit code that go with it."""
    text = headline(proof)
    if result.proof and headline(result.proof) in result.text:
        text = result.text.replace(headline(result.proof), text, 1)
    exit_code = result.exit_code
    if result.status == "done" and "failed" in (result.verdict, proof.verdict):
        exit_code = 1 if proof.verdict == "failed" else 0
    return dataclasses.replace(
        result, verdict=proof.verdict, text=text, proof=proof, exit_code=exit_code
    )


def as_stale(result: Result) -> Result:
    """The result as it stands once the files that its proof is about have changed."""
    return with_proof(result, gone_stale(result.proof)) if result.proof else result
