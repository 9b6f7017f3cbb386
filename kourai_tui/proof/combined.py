"""Puts what several packages' suites showed about one change together."""

import dataclasses
import itertools
from collections.abc import Iterable, Sequence
from typing import TypeVar

from kourai_tui.proof.evidence import Evidence
from kourai_tui.proof.preflight.blame import Blocked
from kourai_tui.proof.runners.runs import Place, Status, TestRun
from kourai_tui.proof.shape import Shape
from kourai_tui.proof.statements import Statement
from kourai_tui.proof.verdict import Check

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
        tampered=_joined(check.tampered for check in each),
    )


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
        output=troubled.output,
        languages=frozenset(name for run in each if run.outcomes for name in run.languages),
    )


def blocked(each: Iterable[Blocked]) -> Blocked:
    """The blocked tests of all, and all that they lack."""
    parts = list(each)
    return Blocked(_joined(part.tests for part in parts), _joined(part.lacks for part in parts))


def _evidence(each: Sequence[Evidence], shape: Shape) -> Evidence:
    unguarded = _missed_by_all([found.unguarded for found in each])
    unseen = _joined(found.unseen for found in each)
    if unguarded == () and not any(found.unguarded == () for found in each):
        # Each suite fell short alone, so none went on to trace what was removed.
        unseen = tuple(shape.removals)
    return Evidence(
        before=runs([found.before for found in each]),
        after=runs([found.after for found in each]),
        before_is_whole=all(found.before_is_whole for found in each),
        traced_in_part=any(found.traced_in_part for found in each),
        broke_the_run=any(found.broke_the_run for found in each),
        new_tests=_joined(found.new_tests for found in each),
        newly_failing=_joined(found.newly_failing for found in each),
        still_failing=_joined(found.still_failing for found in each),
        suspects=_joined(found.suspects for found in each),
        flaky=_joined(found.flaky for found in each),
        witnesses=_joined(found.witnesses for found in each),
        hollow=_joined(found.hollow for found in each),
        lost=_joined(found.lost for found in each),
        uncovered=_missed_by_all([found.uncovered for found in each]),
        unguarded=unguarded,
        unseen=unseen,
        bodies={test: body for found in each for test, body in found.bodies.items()},
        not_installed=_joined(found.not_installed for found in each),
        blocked=blocked(found.blocked for found in each),
    )


def _missed_by_all(each: Sequence[tuple[Statement, ...] | None]) -> tuple[Statement, ...] | None:
    """The statements that no suite ran, of those suites that can tell."""
    measured = [missed for missed in each if missed is not None]
    if not measured:
        return None
    return tuple(statement for statement in measured[0] if all(statement in m for m in measured))


def _joined(parts: Iterable[Iterable[T]]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(itertools.chain.from_iterable(parts)))
