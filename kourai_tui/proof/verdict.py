"""Puts the lines of a proof together and gives the verdict. No model has a say here."""

from collections.abc import Sequence
from dataclasses import dataclass

from kourai_tui.events import Kind, Mark, Proof, Verdict
from kourai_tui.proof import causes, lines
from kourai_tui.proof.evidence import Evidence
from kourai_tui.proof.lines import Judged
from kourai_tui.proof.linters.findings import LintReport
from kourai_tui.proof.runners.runs import TestRun
from kourai_tui.proof.shape import Shape

_STRICTNESS: tuple[Kind | None, ...] = (None, "docs", "tests", "refactor", "feature", "fix")
_NO_EVIDENCE = Evidence(TestRun(""), TestRun(""))


@dataclass(frozen=True)
class Check:
    """What the tests showed about the change from `base` to `tip`.

    Attributes:
        kind: The kind of change whose evidence it needs.
        evidence: None where no test is needed.
        tampered: The edits that weaken the checks.
    """

    base: str
    tip: str
    kind: Kind
    shape: Shape
    evidence: Evidence | None
    tampered: tuple[Mark, ...]


def strictest(*kinds: Kind | None) -> Kind | None:
    """The kind that needs the most evidence."""
    return max(kinds, key=_STRICTNESS.index)


def applied_kind(asked: Kind | None, shape: Shape, evidence: Evidence | None) -> Kind:
    """The kind that a change is held to: a fix or feature if so asked, else what its files are."""
    if asked in ("fix", "feature"):
        return asked
    if not shape.code:
        return "tests" if shape.tests else "docs"
    if evidence and evidence.witnesses:
        return "fix" if shape.edited_functions else "feature"
    return "refactor"


def judge(check: Check, lint: LintReport, coverage_target: float, extra: Sequence[Judged]) -> Proof:
    """The proof that these measurements give. `extra` holds further lines for its end."""
    judged = [*_test_lines(check, coverage_target), lines.lint(lint), *extra]
    objections = [raised for part in judged for raised in part.line.objections]
    found = check.evidence or _NO_EVIDENCE
    verdict: Verdict = "proven"
    if found.newly_failing or found.broke_the_run:
        verdict = "failed"
    elif objections:
        verdict = "unproven"
    return Proof(
        verdict,
        check.kind,
        reasons=tuple(map(causes.sentence, objections)),
        causes=causes.causes_of(objections),
        lines=tuple(part.line for part in judged),
        new_tests=found.new_tests,
        witnesses=found.witnesses,
        newly_failing=found.newly_failing,
        still_failing=found.still_failing,
        flaky=found.flaky,
        tampering=tuple(map(lines.located, check.tampered)),
        coverage=lines.share_covered(check.shape, found.uncovered),
        lint_introduced=len(lint.findings),
        marks=tuple(mark for part in judged for mark in part.marks),
        base=check.base,
        tip=check.tip,
    )


def _test_lines(check: Check, coverage_target: float) -> list[Judged]:
    found = check.evidence
    if found is None:
        return [
            lines.unmeasured("Tests", "not needed: only docs or comments changed"),
            lines.tampering(check.tampered),
        ]
    if found.not_installed:
        return [lines.tests(check.kind, found), lines.tampering(check.tampered)]
    return [
        lines.tests(check.kind, found),
        lines.witness(check.kind, check.shape, found),
        lines.tampering(check.tampered),
        lines.coverage(check.kind, check.shape, found, coverage_target),
    ]
