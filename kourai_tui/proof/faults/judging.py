"""Says what the planted faults show about the tests."""

from collections.abc import Collection, Iterator
from typing import Literal

from kourai_tui.core.plaintext import count
from kourai_tui.events import Mark, Objection, ProofLine
from kourai_tui.proof import lines
from kourai_tui.proof.causes import objection
from kourai_tui.proof.faults.kinds import Fault
from kourai_tui.proof.faults.planting import FaultReport, Tried, most_survive
from kourai_tui.proof.lines import Judged
from kourai_tui.proof.parts import Part
from kourai_tui.proof.verdict import Check
from kourai_tui.proof.witnesses.findings import Witnesses


def witnesses_that_count(report: FaultReport, check: Check) -> tuple[str, ...]:
    """The witnesses. One that only lacked a new name must have caught a fault.

    It need not where there was no place for one, but for edits to undo that it has no part in.
    """
    found = _witnesses(check)
    if not any(each.caught_by or each.fault.kind != "undo" for each in report.tried):
        is_idle_field = not report.why_not and check.shape.adds_a_field
        return found.sound if is_idle_field else found.tests
    catchers = {test for tried in report.tried for test in tried.caught_by}
    return (*found.sound, *(test for test in found.by_name if test in catchers))


def survivor_marks(report: FaultReport, check: Check) -> tuple[Mark, ...]:
    """A mark for each fault that no test noticed."""
    marks = []
    for tried in report.survivors:
        missed = "no test notices" if tried.by_all else "no test of this change notices"
        marks.append(Mark(tried.fault.path, tried.fault.line, f"{missed} {tried.fault.what}"))
    for part in _witnesses(check).unneeded_wiring:
        note = f"no test of this change notices the change to `{part.name}` being undone"
        marks.append(Mark(part.path, part.line, note))
    return tuple(marks)


def judged(report: FaultReport, check: Check, differing: Collection[Part]) -> Judged:
    """The Faults line. `differing` holds the edits whose undoing changes an example's result."""
    objections = tuple(_objections(report, check, differing))[:1]
    marks = survivor_marks(report, check) if check.shape.code or objections else ()
    details = [lines.located(mark) for mark in marks]
    details += [f"{each.path}:{each.line}: once caught: {each.what}" for each in report.once_caught]
    if not report.tried and not objections:
        why = report.why_not or "nothing to plant a fault in"
        return lines.unmeasured("Faults", f"not measured: {why}")
    caught = len(report.tried) - len(report.survivors)
    tried = count(len(report.tried), "planted fault")
    summary = f"the tests caught {caught} of {tried}" if report.tried else "the tests miss a fault"
    status: Literal["warn", "ok"] = "warn" if details or objections else "ok"
    return Judged(ProofLine("Faults", status, summary, lines.listed(details), objections), marks)


def _objections(
    report: FaultReport, check: Check, differing: Collection[Part]
) -> Iterator[Objection]:
    for fault in report.once_caught:
        yield objection("once_caught", fault=_located(fault))
    if edits := _edits_that_no_test_needs(report, check, differing):
        not_run = [part for part in edits if _never_ran(part, check)]
        code = "edits_not_run" if not_run else "edits_unnoticed"
        named = lines.some_of(part.name for part in not_run or edits)
        yield objection(code, edits=f"the change to {named}")
    if report.unread and check.kind in ("fix", "feature"):
        yield report.unread
    misses_all = bool(report.tried) and len(report.survivors) == len(report.tried)
    if check.kind == "tests" and misses_all and not check.bar.catches_a_fault:
        yield objection("checks_nothing", tests=lines.names(report.new_tests))
    # A witness that fails at a check has caught the fault that matters most: the old code.
    if check.kind == "tests" or _witnesses(check).at_a_check:
        return
    if missed := _telling_miss(report, check):
        yield objection("catches_no_fault", fault=_located(missed.fault))
    elif most_survive(report.tried):
        share = f"{len(report.survivors)} of {len(report.tried)}"
        first = _located(report.survivors[0].fault)
        yield objection("misses_most_faults", share=share, fault=first)


def _located(fault: Fault) -> str:
    return f"{fault.what} at {fault.path}:{fault.line}"


def _edits_that_no_test_needs(
    report: FaultReport, check: Check, differing: Collection[Part]
) -> Collection[Part]:
    are_many = 2 * len(report.untested_edits) >= report.edits_examined
    untested = report.untested_edits if are_many else ()
    return _witnesses(check).unneeded_wiring or differing or untested


def _never_ran(part: Part, check: Check) -> bool:
    return check.evidence is not None and check.evidence.coverage.missed_all(part.statements)


def _telling_miss(report: FaultReport, check: Check) -> Tried | None:
    """A survivor that shows the tests to say next to nothing of what the new code does."""
    small = [each for each in report.tried if each.fault.kind in ("answer", "value", "step")]
    values = [each for each in small if each.fault.kind != "step"]
    if check.kind == "refactor":
        for each in report.survivors:
            has_examples = each.part and each.part.source.language.has_examples
            if each.fault.is_as_it_was and not has_examples:
                return each
        new_values = [each for each in values if not each.fault.is_in_old_code]
        suspects = new_values or list(report.tried)
        return suspects[0] if _none_caught(suspects) else None
    # The witness only shows that a name is new, or that a crash is gone. So the faults decide.
    for each in values:
        if each.fault.kind == "answer" and not each.caught_by:
            return each
    suspects = small or [each for each in report.tried if each.fault.kind == "empty"]
    return suspects[0] if _none_caught(suspects) else None


def _none_caught(tried: list[Tried]) -> bool:
    return bool(tried) and not any(each.caught_by for each in tried)


def _witnesses(check: Check) -> Witnesses:
    return check.evidence.witnesses if check.evidence else Witnesses()
