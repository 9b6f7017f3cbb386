"""Puts the lines of a proof together and gives the verdict. No model has a say here."""

from collections.abc import Sequence
from dataclasses import dataclass

from kourai_tui.events import Kind, Mark, Proof, Verdict
from kourai_tui.proof import causes, lines, suspicions
from kourai_tui.proof.bar import Bar
from kourai_tui.proof.evidence import Evidence
from kourai_tui.proof.languages.roles import role
from kourai_tui.proof.lines import Judged
from kourai_tui.proof.parts import Part
from kourai_tui.proof.runners.failures import assertion
from kourai_tui.proof.runners.runs import TestRun
from kourai_tui.proof.shape import Shape

_STRICTNESS: tuple[Kind | None, ...] = (None, "docs", "tests", "refactor", "feature", "fix")
_NO_EVIDENCE = Evidence(TestRun(""), TestRun(""))


@dataclass(frozen=True)
class Check:
    """What the tests showed about the change from `base` to `tip`.

    Attributes:
        kind: The kind of change whose evidence it needs.
        evidence: None where no file changed.
        bar: What was asked for.
        share: Where several suites divide the change, the parts that this one answers for.
        is_witnessed_elsewhere: Whether another of those has a witness.
    """

    base: str
    tip: str
    kind: Kind
    shape: Shape
    evidence: Evidence | None
    bar: Bar
    share: tuple[Part, ...] | None = None
    is_witnessed_elsewhere: bool = False

    @property
    def tampered(self) -> tuple[Mark, ...]:
        """Whatever hides a failure."""
        hidden = self.evidence.behaviour.hidden if self.evidence else ()
        return (*hidden, *suspicions.asking_if_tested(self.shape))

    @property
    def is_a_covered_refactor(self) -> bool:
        """Whether the tests run all that it changed, so that only what it removed is in doubt."""
        found = self.evidence
        if not (found and found.is_green and self.kind == "refactor"):
            return False
        if found.flaky or found.witnesses.tests or found.coverage.unknown:
            return False
        return self.shape.moved_statements.issuperset(found.coverage.missed)


def strictest(*kinds: Kind | None) -> Kind | None:
    """The kind that needs the most evidence."""
    return max(kinds, key=_STRICTNESS.index)


def applied_kind(asked: Kind | None, shape: Shape, evidence: Evidence | None) -> Kind:
    """The kind that a change is held to: a fix or feature if so asked, else what its files are."""
    if asked in ("fix", "feature"):
        return asked
    if evidence and evidence.witnesses.tests and asked != "refactor":
        is_fix = evidence.witnesses.sound and not shape.new_functions
        return "fix" if is_fix else "feature"
    if shape.code:
        return "refactor"
    has_new_tests = evidence and evidence.new_tests
    on_tests_side = any(role(diff.path) == "test" for diff in shape.tests)
    return "tests" if has_new_tests or on_tests_side or shape.new_tests else "docs"


def test_lines(check: Check, witnesses: Sequence[str], coverage_target: float) -> list[Judged]:
    """The lines that the tests' runs give. `witnesses` are those that count."""
    found = check.evidence
    if found is None:
        return [lines.unmeasured("Tests", "not needed: no file changed")]
    judged = [lines.tests(check.kind, found)]
    if not found.not_installed and (check.kind != "docs" or check.shape.tests):
        judged.append(lines.behaviour(check.bar.kind, check.shape, found))
    if not found.not_installed and check.kind != "docs":
        judged.append(lines.witness(check.kind, check.shape, found, witnesses))
    judged.append(lines.tampering(check.tampered))
    if not found.not_installed and check.kind != "docs":
        judged.append(lines.coverage(check.kind, check.shape, found, coverage_target))
    if check.shape.code and (turned_off := tuple(suspicions.checks_turned_off(check.shape))):
        judged.append(lines.settings(turned_off))
    if markers := suspicions.conflict_markers(check.shape):
        judged.append(lines.conflicts(markers))
    return judged


def judge(check: Check, judged: Sequence[Judged], witnesses: Sequence[str], lint: int) -> Proof:
    """The proof that these lines give. `lint` is how many findings the change introduced."""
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
        witnesses=tuple(witnesses),
        newly_failing=found.newly_failing,
        still_failing=(*found.still_failing, *found.uncompared),
        flaky=found.flaky,
        tampering=tuple(map(lines.located, check.tampered)),
        coverage=None if found.not_installed else lines.share_covered(check.shape, found.coverage),
        lint_introduced=lint,
        marks=tuple(mark for part in judged for mark in part.marks),
        base=check.base,
        tip=check.tip,
        evidence=_failing_assertion(found),
        changed_behaviour=tuple(mark.note for mark in found.behaviour.changed),
    )


def _failing_assertion(found: Evidence) -> str:
    if not found.newly_failing:
        return ""
    return assertion(found.after.details.get(found.newly_failing[0], ""))
