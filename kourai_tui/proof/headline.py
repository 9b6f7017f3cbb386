"""A proof's verdict in one sentence, and results that lead with it."""

import dataclasses

from kourai_tui.events import Kind, Proof, Result
from kourai_tui.proof.causes import gone_stale

_WITNESSED = "a test fails on the old code and passes now, and no test newly fails"
_PROVEN: dict[Kind, str] = {
    "fix": f"Proven as a fix: {_WITNESSED}.",
    "feature": f"Proven as a feature: {_WITNESSED}.",
    "refactor": (
        "Proven as a refactor: the existing tests run the changed lines, and none newly fails."
    ),
    "tests": "Proven as new tests: the new tests pass, and no other newly fails.",
    "docs": "Proven as a docs change: only docs, comments or layout changed.",
}


def headline(proof: Proof) -> str:
    """What was measured. It does not say that the order was understood."""
    if proof.verdict == "proven":
        return _PROVEN[proof.kind]
    return f"{proof.verdict.title()}: {'; '.join(proof.reasons)}."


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
