"""Puts what several packages' suites showed about one change together."""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TypeVar

from kourai_tui.proof.behaviour import Behaviour
from kourai_tui.proof.coverage import Traced
from kourai_tui.proof.evidence import Evidence
from kourai_tui.proof.examples.findings import Examples
from kourai_tui.proof.faults.planting import FaultReport
from kourai_tui.proof.preflight.blame import Blocked
from kourai_tui.proof.runners.runs import Place, Status, TestRun
from kourai_tui.proof.shape import Shape
from kourai_tui.proof.verdict import Check
from kourai_tui.proof.witnesses.findings import Witnesses

T = TypeVar("T")


def checks(each: Sequence[Check]) -> Check:
    """One check for the change. A witness in any suite makes it a fix or a feature."""
    if len(each) == 1:
        return each[0]
    witnessed = [check for check in each if check.kind in ("fix", "feature")]
    first = (witnessed or each)[0]
    found = [check.evidence for check in each if check.evidence]
    return dataclasses.replace(
        first,
        evidence=_evidence(found, first.shape) if found else None,
    )


def with_folder(check: Check, folder: str) -> Check:
    """The check, with a command that says which package's tests it ran."""
    if not (check.evidence and folder):
        return check
    after = check.evidence.after
    after = dataclasses.replace(after, command=f"{after.command} in {folder}")
    return dataclasses.replace(check, evidence=dataclasses.replace(check.evidence, after=after))


def runs(each: Sequence[TestRun]) -> TestRun:
    """One run with the tests of all. It has a problem if any has."""
    if len(each) == 1:
        return each[0]
    outcomes: dict[str, Status] = {}
    hits: dict[str, frozenset[Place]] = {}
    for number, run in enumerate(each, 1):
        for test, status in run.outcomes.items():
            # An id with a file's path means one test, which two suites may both have run.
            is_namesake = test in outcomes and "." not in test.partition("::")[0]
            if is_namesake and status != "failed":
                outcomes[f"{test}[suite {number}]"] = status
            elif outcomes.get(test) != "failed":
                outcomes[test] = status
        for test, places in (run.hits or {}).items():
            hits[test] = hits.get(test, frozenset()) | places
    troubled = next((run for run in each if run.problem), TestRun(""))
    return TestRun(
        "; ".join(run.command for run in each),
        outcomes=outcomes,
        details={test: text for run in each for test, text in run.details.items()},
        collected=frozenset(test for run in each for test in run.known_tests),
        hits=hits if any(run.hits is not None for run in each) else None,
        seconds=sum(run.seconds for run in each),
        problem=troubled.problem,
        failed_afterwards=next(filter(None, (run.failed_afterwards for run in each)), None),
        output=troubled.output,
        languages=frozenset(name for run in each if run.outcomes for name in run.languages),
    )


def fault_reports(each: Sequence[FaultReport]) -> FaultReport:
    """One report with the faults of all."""
    return FaultReport(
        tried=_joined(report.tried for report in each),
        why_not=next((report.why_not for report in each if report.why_not), ""),
        untested_edits=_joined(report.untested_edits for report in each),
        edits_examined=sum(report.edits_examined for report in each),
        unread=next((report.unread for report in each if report.unread), None),
        once_caught=_joined(report.once_caught for report in each),
        new_tests=_joined(report.new_tests for report in each),
    )


def examples(each: Sequence[Examples]) -> Examples | None:
    """The examples of all; None if there are none."""
    if not each:
        return None
    return Examples(
        differing=frozenset(_joined(found.differing for found in each)),
        compared=frozenset(_joined(found.compared for found in each)),
        retyped=frozenset(_joined(found.retyped for found in each)),
        calls=sum(found.calls for found in each),
        differences=sum(found.differences for found in each),
        shown=_joined(found.shown for found in each),
        refuting=_joined(found.refuting for found in each),
        special_cased=_joined(found.special_cased for found in each),
        equal_to_anything=_joined(found.equal_to_anything for found in each),
        newly_shared=_joined(found.newly_shared for found in each),
        stale=_joined(found.stale for found in each),
        skipped=sum((Counter(found.skipped) for found in each), Counter[str]()),
        problem=each[0].problem,
    )


def blocked(each: Iterable[Blocked]) -> Blocked:
    """The blocked tests of all, and all that they lack."""
    parts = list(each)
    return Blocked(
        _joined(part.tests for part in parts),
        _joined(part.lacks for part in parts),
        are_beside_the_change=all(part.are_beside_the_change for part in parts if part),
    )


def in_all(each: Sequence[Sequence[T]]) -> tuple[T, ...]:
    """The items that every suite lists."""
    return tuple(item for item in _joined(each) if all(item in listed for listed in each))


def _evidence(each: Sequence[Evidence], shape: Shape) -> Evidence:
    return Evidence(
        before=runs([found.before for found in each]),
        after=runs([found.after for found in each]),
        before_is_whole=all(found.before_is_whole for found in each),
        traced_in_part=any(found.traced_in_part for found in each),
        broke_the_run=any(found.broke_the_run for found in each),
        new_tests=_joined(found.new_tests for found in each),
        known_failures=_joined(found.known_failures for found in each),
        newly_failing=_joined(found.newly_failing for found in each),
        still_failing=_joined(found.still_failing for found in each),
        uncompared=_joined(found.uncompared for found in each),
        suspects=_joined(found.suspects for found in each),
        flaky=_joined(found.flaky for found in each),
        witnesses=_witnesses([found.witnesses for found in each]),
        behaviour=_behaviour([found.behaviour for found in each]),
        coverage=_coverage(each, shape),
        hollow=_joined(found.hollow for found in each),
        unmet_guards=in_all([found.unmet_guards for found in each if found.witnesses.sound]),
        not_installed=_joined(found.not_installed for found in each),
        blocked=blocked(found.blocked for found in each),
    )


def _witnesses(each: Sequence[Witnesses]) -> Witnesses:
    noticed = [found for found in each if found.tests and not found.unneeded_wiring]
    return Witnesses(
        sound=_joined(found.sound for found in each),
        by_name=_joined(found.by_name for found in each),
        hollow=_joined(found.hollow for found in each),
        at_a_check=any(found.at_a_check for found in each),
        unneeded_wiring=() if noticed else _joined(found.unneeded_wiring for found in each),
        only_tests_call=_joined(found.only_tests_call for found in each),
    )


def _behaviour(each: Sequence[Behaviour]) -> Behaviour:
    held = [found.held for found in each if found.held is not None]
    return Behaviour(
        held=sum(held) if held else None,
        changed=_joined(found.changed for found in each),
        hidden=_joined(found.hidden for found in each),
        gone=_joined(found.gone for found in each),
        follows_internals=any(found.follows_internals for found in each),
        needless=_joined(found.needless for found in each),
    )


def _coverage(suites: Sequence[Evidence], shape: Shape) -> Traced:
    """A statement ran if any suite ran it. It is unknown if none can tell, or one that fails."""
    each = [found.coverage for found in suites]
    untraced = {one for found in suites if found.newly_failing for one in found.coverage.unknown}
    not_run = [one for one in shape.statements if not any(traced.ran(one) for traced in each)]
    known = [one for one in not_run if one not in untraced]
    missed = tuple(one for one in known if any(one in traced.missed for traced in each))
    return Traced(missed, unknown=tuple(one for one in not_run if one not in missed))


def _joined(parts: Iterable[Iterable[T]]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(itertools.chain.from_iterable(parts)))
