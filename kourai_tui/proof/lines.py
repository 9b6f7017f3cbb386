"""Turns each kind of measurement into its line of the proof."""

from collections.abc import Sequence
from dataclasses import dataclass

from kourai_tui.core.plaintext import count
from kourai_tui.events import Kind, Mark, Objection, ProofLine
from kourai_tui.proof.causes import objection, sentence
from kourai_tui.proof.evidence import Evidence
from kourai_tui.proof.languages import pycode
from kourai_tui.proof.linters.findings import LintReport
from kourai_tui.proof.preflight import lacks
from kourai_tui.proof.preflight.blame import WHOLE_RUN, Blocked
from kourai_tui.proof.runners.runs import TestRun, name_of
from kourai_tui.proof.shape import Shape
from kourai_tui.proof.statements import Removal, Statement

_MOST_DETAILS = 20
_MOST_NAMES = 2
BLIND = "Blind"


@dataclass(frozen=True)
class Judged:
    """One line of the proof, with the places in the diff that it points to."""

    line: ProofLine
    marks: tuple[Mark, ...] = ()


def unmeasured(name: str, why: str, *objections: Objection) -> Judged:
    """The line for something that was not measured."""
    return Judged(ProofLine(name, "unmeasured", why, objections=objections))


def located(mark: Mark) -> str:
    """`path:line: note`."""
    return f"{mark.path}:{mark.line}: {mark.note}"


def tally(run: TestRun) -> str:
    """`12 passed, 1 failed`."""
    counts = {status: len(run.having(status)) for status in ("passed", "failed", "skipped")}
    parts = [f"{number:,} {status}" for status, number in counts.items() if number]
    return ", ".join(parts) or "no tests"


def names(tests: Sequence[str]) -> str:
    """`test_a, test_b and 3 more`."""
    unique = list(dict.fromkeys(map(name_of, tests)))
    shown = ", ".join(unique[:_MOST_NAMES])
    if len(unique) > _MOST_NAMES:
        return f"{shown} and {len(unique) - _MOST_NAMES} more"
    return shown


def share_covered(shape: Shape, missed: Sequence[Statement] | None) -> float | None:
    """The share of the changed statements that ran; None where there is nothing to say."""
    if missed is None or not shape.statements:
        return None
    return 1 - len(missed) / len(shape.statements)


def why_unchecked(found: Evidence) -> Objection | None:
    """Why the test run says nothing about the change, where that is so."""
    after = found.after
    if found.not_installed:
        packages = ", ".join(each.packages for each in found.not_installed)
        return objection("not_installed", packages=packages)
    if found.blocked and not (after.having("passed") or found.newly_failing):
        return _blocked(found.blocked)
    if after.problem:
        code = "broke_the_run" if found.broke_the_run else "cannot_run"
        return objection(code, problem=after.problem)
    if after.having("passed") or found.newly_failing:
        return None
    if found.still_failing:
        failure = after.details.get(found.still_failing[0], "")
        return objection("nothing_passes", error=_last_error(failure))
    return objection("all_skipped" if after.outcomes else "none_found")


def tests(kind: Kind, found: Evidence) -> Judged:
    """The Tests line: the suite before and after the change."""
    after = found.after
    unchecked = why_unchecked(found)
    objections = tuple(_objections_to_tests(kind, found, unchecked))
    details = (
        f"{after.command}, {after.seconds:.1f} s",
        *_listed(found.newly_failing, "newly fails: "),
        *_listed(found.still_failing, "failed before too: "),
        *_listed(found.flaky, "flaky: "),
        *_listed(found.blocked.tests, "cannot run in the copy: "),
        *lacks.advice(found.blocked.lacks),
        *(line for each in found.not_installed for line in each.why.splitlines()),
    )
    if unchecked and found.broke_the_run:
        summary = sentence(unchecked)
    elif unchecked:
        summary = f"not checked: {sentence(unchecked)}"
    elif found.before_is_whole:
        summary = f"{tally(after)} (before: {tally(found.before)})"
    else:
        summary = tally(after)
    if found.newly_failing or found.broke_the_run:
        return Judged(ProofLine("Tests", "fail", summary, details, objections))
    if unchecked:
        return Judged(ProofLine("Tests", "unmeasured", summary, details, objections))
    return Judged(ProofLine("Tests", "warn" if objections else "ok", summary, details, objections))


def witness(kind: Kind, shape: Shape, found: Evidence) -> Judged:
    """The Witness line: whether a test fails on the old code and passes on the new."""
    if found.witnesses:
        if len(found.witnesses) == 1:
            summary = "1 test fails on the old code and passes now"
        else:
            summary = f"{len(found.witnesses):,} tests fail on the old code and pass now"
        return Judged(ProofLine("Witness", "ok", summary, _listed(found.witnesses)))
    if kind == "tests":
        return _new_tests_check_something(found)
    if kind not in ("fix", "feature"):
        return unmeasured("Witness", "not needed for a refactor")
    if not shape.code:
        why = "no source code changed"
    elif found.hollow:
        why = f"{names(found.hollow)} fails on the old code, but not for the behaviour that changed"
    else:
        why = "no test fails on the old code and passes now"
    return Judged(ProofLine("Witness", "warn", why, objections=(objection("no_witness", why=why),)))


def tampering(marks: Sequence[Mark]) -> Judged:
    """The Tampering line: the edits that weaken the checks."""
    if not marks:
        return Judged(ProofLine("Tampering", "ok", "none found"))
    what = marks[0].note
    if len(marks) > 1:
        what += f" (and {len(marks) - 1} more)"
    summary = f"{count(len(marks), 'change')} for you to judge"
    details = _listed([located(mark) for mark in marks])
    line = ProofLine("Tampering", "fail", summary, details, (objection("tampering", what=what),))
    return Judged(line, tuple(marks))


def coverage(kind: Kind, shape: Shape, found: Evidence, target: float) -> Judged:
    """The Coverage line. A shortfall bars `proven` only for a refactor, which has no witness."""
    is_refactor = kind == "refactor"
    missed = found.unguarded if is_refactor else found.uncovered
    untraceable = ", ".join(shape.untraceable[:3])
    objections = []
    if is_refactor and untraceable:
        objections.append(objection("untraceable", files=untraceable))
    if missed is None and (shape.statements or shape.removals):
        if is_refactor:
            objections.append(objection("coverage_unmeasured"))
        return unmeasured("Coverage", "not measured with this test command", *objections)
    if not shape.statements and not found.unseen:
        why = f"not measured for {untraceable}" if untraceable else "no changed lines to run"
        return unmeasured("Coverage", why, *objections)

    missed = missed or ()
    share = share_covered(shape, missed)
    summaries = []
    if share is not None:
        total = len(shape.statements)
        ran = "run by the existing tests" if is_refactor else "run"
        lines_run = f"{total - len(missed)} of {count(total, 'changed line')}"
        summaries.append(f"{lines_run} {ran} ({int(share * 100)}%)")
    if is_refactor and missed:
        lines = count(len(missed), "changed line")
        objections.append(objection("changed_lines_not_run", lines=lines))
    if found.unseen:
        unseen = objection("removed_lines_not_run", lines=count(len(found.unseen), "removed line"))
        objections.append(unseen)
        summaries.append(sentence(unseen))
    details = (
        *_listed([_place(statement) for statement in missed], "not run: "),
        *_listed([_place(gone.statement) for gone in found.unseen], "not run in the old code: "),
    )
    falls_short = bool(objections) or (share is not None and share < target)
    summary = "; ".join(summaries)
    line = ProofLine("Coverage", "warn" if falls_short else "ok", summary, details, (*objections,))
    return Judged(line, _coverage_marks(missed, found.unseen, found.traced_in_part))


def lint(report: LintReport) -> Judged:
    """The Lint line: the findings that the change introduced."""
    if report.problem:
        cannot_run = objection("lint_cannot_run", problem=report.problem)
        return unmeasured("Lint", f"not checked: {report.problem}", cannot_run)
    if not report.tool:
        return unmeasured("Lint", "not checked: no linter for these files")
    if not report.findings:
        return Judged(ProofLine("Lint", "ok", f"no new findings ({report.tool})"))
    marks = tuple(
        Mark(finding.path, finding.line, f"{finding.code} {finding.message}")
        for finding in report.findings
    )
    summary = f"{count(len(marks), 'new finding')} ({report.tool})"
    details = _listed([located(mark) for mark in marks])
    left = objection("lint_left", findings=summary)
    return Judged(ProofLine("Lint", "warn", summary, details, (left,)), marks)


def _objections_to_tests(
    kind: Kind, found: Evidence, unchecked: Objection | None
) -> list[Objection]:
    objections = []
    if found.newly_failing:
        several = len(set(map(name_of, found.newly_failing))) > 1
        code = "several_newly_fail" if several else "one_newly_fails"
        objections.append(objection(code, tests=names(found.newly_failing)))
    if unchecked:
        objections.append(unchecked)
    else:
        objections += found.out_of_reach
    if found.blocked and _blocked(found.blocked) not in objections:
        objections.append(_blocked(found.blocked))
    if found.flaky:
        objections.append(objection("flaky", tests=names(found.flaky)))
    if found.suspects and kind == "fix":
        objections.append(objection("partial_fix", tests=names(found.suspects)))
    not_run = [test for test in found.new_tests if found.after.status(test) in ("skipped", None)]
    if not_run and not found.after.problem:
        objections.append(objection("new_test_not_run", tests=names(not_run)))
    return objections


def _blocked(blocked: Blocked) -> Objection:
    tests = "the tests" if WHOLE_RUN in blocked.tests else names(blocked.tests)
    return objection("blocked", tests=tests, needs=", ".join(lack.name for lack in blocked.lacks))


def _new_tests_check_something(found: Evidence) -> Judged:
    """The Witness line of a change that only adds tests."""
    empty = [test for test, body in found.bodies.items() if not pycode.asserts(body)]
    if not empty or len(empty) != len(found.new_tests):
        return unmeasured("Witness", "not needed for new tests")
    checks_nothing = objection("checks_nothing", tests=names(empty))
    return Judged(
        ProofLine("Witness", "warn", sentence(checks_nothing), objections=(checks_nothing,))
    )


def _coverage_marks(
    missed: Sequence[Statement], unseen: Sequence[Removal], traced_in_part: bool
) -> tuple[Mark, ...]:
    note = "no related test runs this line" if traced_in_part else "no test runs this line"
    changed = [Mark(statement.path, statement.lines[0], note) for statement in missed]
    note = "no test ran the code that was removed here"
    removed = dict.fromkeys(Mark(gone.statement.path, gone.line, note) for gone in unseen)
    return (*changed, *removed)


def _place(statement: Statement) -> str:
    return f"{statement.path}:{statement.lines[0]}"


def _last_error(failure: str) -> str:
    """The last line that pytest marks as the error, or else the failure's last line."""
    rows = failure.strip().splitlines() or [""]
    errors = [row for row in rows if row.startswith("E ")]
    return (errors or rows)[-1].removeprefix("E ").strip()[:160]


def _listed(items: Sequence[str], label: str = "") -> tuple[str, ...]:
    """The first items as a line's details, and how many more there are."""
    rows = [label + item for item in items[:_MOST_DETAILS]]
    if len(items) > _MOST_DETAILS:
        rows.append(f"{label}{len(items) - _MOST_DETAILS:,} more")
    return tuple(rows)
