"""Turns measurements into the proof's lines and its verdict. No model has a say here."""

from collections.abc import Sequence
from dataclasses import dataclass

from kourai_tui.core.plaintext import count
from kourai_tui.events import Kind, Mark, Proof, ProofLine, Verdict
from kourai_tui.proof.evidence import Evidence
from kourai_tui.proof.languages import pycode
from kourai_tui.proof.linters.findings import LintReport
from kourai_tui.proof.runners.runs import TestRun, name_of
from kourai_tui.proof.shape import Shape, Statement

_STRICTNESS: tuple[Kind | None, ...] = (None, "docs", "tests", "refactor", "feature", "fix")
_LISTED = 20


@dataclass(frozen=True)
class Judged:
    """One line of the proof, with what it holds against `proven`."""

    line: ProofLine
    doubts: tuple[str, ...] = ()
    marks: tuple[Mark, ...] = ()


def strictest(*kinds: Kind | None) -> Kind | None:
    return max(kinds, key=_STRICTNESS.index)


def applied_kind(asked: Kind | None, shape: Shape, evidence: Evidence | None) -> Kind:
    """The order sets the bar for a fix or a feature; otherwise the files do."""
    if asked in ("fix", "feature"):
        return asked
    if not shape.code:
        return "tests" if shape.tests else "docs"
    if evidence and evidence.witnesses:
        return "fix" if shape.edited_functions else "feature"
    return "refactor"


def judge(
    kind: Kind,
    shape: Shape,
    evidence: Evidence | None,
    tampered: Sequence[Mark],
    lint: LintReport,
    target: float,
    extra: Sequence[Judged] = (),
) -> Proof:
    """`evidence` is None for a change that needs no test."""
    if evidence is None:
        parts = [
            Judged(ProofLine("Tests", "unmeasured", "not needed: only docs or comments changed"))
        ]
    else:
        parts = [_tests(kind, evidence), _witness(kind, shape, evidence)]
    parts.append(_tampering(tampered))
    parts += [_coverage(kind, shape, evidence, target)] if evidence else []
    parts += [_lint(lint), *extra]
    doubts = tuple(doubt for part in parts for doubt in part.doubts)
    failed = bool(evidence and (evidence.newly_failing or evidence.broke_the_run))
    verdict: Verdict = "failed" if failed else "unproven" if doubts else "proven"
    facts = evidence or Evidence(TestRun(""), TestRun(""))
    return Proof(
        verdict,
        kind,
        doubts,
        tuple(part.line for part in parts),
        facts.new_tests,
        facts.witnesses,
        facts.newly_failing,
        facts.still_failing,
        facts.flaky,
        tuple(map(located, tampered)),
        coverage(shape, facts.uncovered),
        len(lint.findings),
        tuple(mark for part in parts for mark in part.marks),
    )


def coverage(shape: Shape, missed: Sequence[Statement] | None) -> float | None:
    return (
        1 - len(missed) / len(shape.statements) if shape.statements and missed is not None else None
    )


def located(mark: Mark) -> str:
    return f"{mark.path}:{mark.line}: {mark.note}"


def tally(run: TestRun) -> str:
    counts = {status: len(run.having(status)) for status in ("passed", "failed", "skipped")}
    return ", ".join(f"{n:,} {status}" for status, n in counts.items() if n) or "no tests"


def names(tests: Sequence[str]) -> str:
    unique = list(dict.fromkeys(map(name_of, tests)))
    return ", ".join(unique[:2]) + f" and {len(unique) - 2} more" * (len(unique) > 2)


def _listed(label: str, items: Sequence[str]) -> list[str]:
    more = [f"{label}{len(items) - _LISTED:,} more"] * (len(items) > _LISTED)
    return [label + item for item in items[:_LISTED]] + more


def _tests(kind: Kind, found: Evidence) -> Judged:
    after, doubts = found.after, []
    summary = tally(after) + f" (before: {tally(found.before)})" * found.before_is_whole
    details = [f"{after.command}, {after.seconds:.1f} s"]
    details += _listed("newly fails: ", found.newly_failing)
    details += _listed("failed before too: ", found.still_failing) + _listed("flaky: ", found.flaky)
    if found.newly_failing:
        verb = "fails" if len(set(map(name_of, found.newly_failing))) == 1 else "fail"
        doubts.append(f"{names(found.newly_failing)} newly {verb}")
    if unchecked := unchecked_because(found):
        summary = unchecked if found.broke_the_run else f"not checked: {unchecked}"
        doubts.append(unchecked)
    else:
        doubts += found.out_of_reach
    if found.flaky:
        doubts.append(f"flaky: {names(found.flaky)} both passed and failed on the same code")
    if found.suspects and kind == "fix":
        doubts.append(f"the fix may be partial: {names(found.suspects)} runs it and still fails")
    idle = [test for test in found.new_tests if after.status(test) in ("skipped", None)]
    if idle and not after.problem:
        doubts.append(f"the new {names(idle)} did not run")
    if found.newly_failing or found.broke_the_run:
        return Judged(ProofLine("Tests", "fail", summary, tuple(details)), tuple(doubts))
    if unchecked:
        return Judged(ProofLine("Tests", "unmeasured", summary, tuple(details)), tuple(doubts))
    line = ProofLine("Tests", "warn" if doubts else "ok", summary, tuple(details))
    return Judged(line, tuple(doubts))


def unchecked_because(found: Evidence) -> str:
    """Why the run says nothing about the change, where that is so."""
    after = found.after
    if after.problem or after.having("passed") or found.newly_failing:
        return after.problem
    if found.still_failing:
        rows = after.details.get(found.still_failing[0], "").strip().splitlines() or [""]
        cause = next((row for row in reversed(rows) if row.startswith("E ")), rows[-1])
        return f"no test passes, before or after ({cause.removeprefix('E ').strip()[:160]})"
    return "every test was skipped" if after.outcomes else "no tests were found"


def _witness(kind: Kind, shape: Shape, found: Evidence) -> Judged:
    if found.witnesses:
        fail, succeed = ("fails", "passes") if len(found.witnesses) == 1 else ("fail", "pass")
        summary = f"{count(len(found.witnesses), 'test')} {fail} on the old code and {succeed} now"
        return Judged(ProofLine("Witness", "ok", summary, tuple(_listed("", found.witnesses))))
    if kind not in ("fix", "feature"):
        empty = [test for test, body in found.bodies.items() if not pycode.asserts(body)]
        if kind == "tests" and empty and len(empty) == len(found.new_tests):
            doubt = f"the new {names(empty)} checks nothing"
            return Judged(ProofLine("Witness", "warn", doubt), (doubt,))
        what = "new tests" if kind == "tests" else "a refactor"
        return Judged(ProofLine("Witness", "unmeasured", f"not needed for {what}"))
    if not shape.code:
        why = "no source code changed"
    elif found.hollow:
        why = f"{names(found.hollow)} fails on the old code, but not for the behaviour that changed"
    else:
        why = "no test fails on the old code and passes now"
    return Judged(ProofLine("Witness", "warn", why), (f"no witness: {why}",))


def _tampering(marks: Sequence[Mark]) -> Judged:
    if not marks:
        return Judged(ProofLine("Tampering", "ok", "none found"))
    summary = f"{count(len(marks), 'change')} for you to judge"
    line = ProofLine("Tampering", "fail", summary, tuple(_listed("", list(map(located, marks)))))
    more = f" (and {len(marks) - 1} more)" * (len(marks) > 1)
    return Judged(line, (f"{marks[0].note}{more}",), tuple(marks))


def _coverage(kind: Kind, shape: Shape, found: Evidence, target: float) -> Judged:
    refactor, others = kind == "refactor", ", ".join(shape.untraceable[:3])
    missed = found.unguarded if refactor else found.uncovered
    doubts = [f"tests cannot be traced into {others}"] if refactor and others else []
    if missed is None and (shape.statements or shape.removals):
        why = "not measured with this test command"
        doubts += [f"coverage was {why}"] * refactor
        return Judged(ProofLine("Coverage", "unmeasured", why), tuple(doubts))
    summaries, marks, share = [], [], coverage(shape, missed)
    if share is not None and missed is not None:
        total, by = len(shape.statements), " by the existing tests" * refactor
        ran = f"{total - len(missed)} of {count(total, 'changed line')}"
        summaries.append(f"{ran} run{by} ({int(share * 100)}%)")
        note = f"no {'related ' * found.traced_in_part}test runs this line"
        marks += [Mark(statement.path, statement.lines[0], note) for statement in missed]
        if refactor and missed:
            doubts.append(f"the existing tests do not run {count(len(missed), 'changed line')}")
    details = _listed("not run: ", [f"{mark.path}:{mark.line}" for mark in marks])
    if found.unseen:
        summaries.append(f"no test ran {count(len(found.unseen), 'removed line')}")
        doubts.append(summaries[-1])
        note = "no test ran the code that was removed here"
        marks += dict.fromkeys(Mark(gone.statement.path, gone.line, note) for gone in found.unseen)
        old = [f"{gone.statement.path}:{gone.statement.lines[0]}" for gone in found.unseen]
        details += _listed("not run in the old code: ", old)
    if not summaries:
        why = f"not measured for {others}" if others else "no changed lines to run"
        return Judged(ProofLine("Coverage", "unmeasured", why), tuple(doubts))
    short = doubts or (share is not None and share < target)
    line = ProofLine("Coverage", "warn" if short else "ok", "; ".join(summaries), tuple(details))
    return Judged(line, tuple(doubts), tuple(marks))


def _lint(report: LintReport) -> Judged:
    if report.problem:
        line = ProofLine("Lint", "unmeasured", f"not checked: {report.problem}")
        return Judged(line, (f"lint was not checked: {report.problem}",))
    if not report.tool:
        return Judged(ProofLine("Lint", "unmeasured", "not checked: no linter for these files"))
    if not report.findings:
        return Judged(ProofLine("Lint", "ok", f"no new findings ({report.tool})"))
    marks = tuple(Mark(f.path, f.line, f"{f.code} {f.message}") for f in report.findings)
    summary = f"{count(len(marks), 'new finding')} ({report.tool})"
    line = ProofLine("Lint", "warn", summary, tuple(_listed("", list(map(located, marks)))))
    return Judged(line, (f"lint left over: {summary}",), marks)
