"""Divides a change among the suites that tested it, so that each part is judged by one."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from kourai_tui.proof.evidence import Evidence
from kourai_tui.proof.runners.runs import TestRun
from kourai_tui.proof.suite import Suite
from kourai_tui.proof.verdict import Check

Tested = tuple[Suite, Check]


def divided(each: Sequence[Tested]) -> list[Tested]:
    """The suites that answer for a part of the change, and at least one of each ecosystem."""
    rivals = defaultdict(list)
    for suite, check in sorted(each, key=_shortfall):
        rivals[suite.trial.package.language].append((suite, check))
    return [tested for group in rivals.values() for tested in _with_their_shares(group)]


def _with_their_shares(rivals: Sequence[Tested]) -> Iterator[Tested]:
    """Each suite has read the change for itself, so a part is known by its number."""
    numbers = range(len(rivals[0][1].shape.parts))
    owners = [_owner_of(number, rivals) for number in numbers]
    witnessed = {suite for suite, check in rivals if _evidence_of(check).witnesses.tests}
    for suite, check in rivals:
        share = tuple(check.shape.parts[number] for number in numbers if owners[number] is suite)
        if share or (not owners and suite is rivals[0][0]):
            yield (
                suite,
                dataclasses.replace(
                    check, share=share, is_witnessed_elsewhere=bool(witnessed - {suite})
                ),
            )


def _owner_of(number: int, rivals: Sequence[Tested]) -> Suite:
    """The suite that runs the part, then that has a witness, then whose folder holds it."""

    def claim(tested: Tested) -> tuple[bool, ...]:
        suite, check = tested
        found = _evidence_of(check)
        part = check.shape.parts[number]
        return (
            any(map(found.coverage.ran, part.statements)),
            bool(found.witnesses.tests),
            PurePosixPath(part.path).is_relative_to(suite.trial.tested_folder),
        )

    return max(rivals, key=claim)[0]


def _shortfall(tested: Tested) -> tuple[bool, int, bool]:
    found = _evidence_of(tested[1])
    not_run = len(found.coverage.missed) + len(found.coverage.unknown)
    return not found.witnesses.tests, not_run, not found.new_tests


def _evidence_of(check: Check) -> Evidence:
    return check.evidence or Evidence(TestRun(""), TestRun(""))
