"""Runs a file of blind tests on the new code, without putting it among anybody's files."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from kourai_tui.proof.blind.task import BlindTask
from kourai_tui.proof.experiments import definitions_of, show_files
from kourai_tui.proof.languages.language import Splice, spliced
from kourai_tui.proof.languages.source import TestDefinition, parse
from kourai_tui.proof.runners.runs import Caps, Plan, TestRun, file_of
from kourai_tui.proof.variants import Variants
from kourai_tui.proof.verdict import Check

# Unlike other experiments, these tests have no run on sound code by which to set their caps.
_OWN_SECONDS = 5


@dataclass(frozen=True)
class BlindRun:
    """How the blind tests fared, each by its name.

    Attributes:
        failures: What the runner said of each test that failed twice.
        problem: What it said in place of any result, as when the file does not build.
    """

    passed: tuple[str, ...] = ()
    failures: dict[str, str] = field(default_factory=dict)
    problem: str = ""

    def without(self, names: list[str]) -> "BlindRun":
        """The same results, less those failures."""
        kept = {name: said for name, said in self.failures.items() if name not in names}
        return replace(self, failures=kept)


def tests_in(task: BlindTask, source: bytes) -> list[TestDefinition]:
    """The tests that the file defines."""
    return parse(task.language, task.path, source).tests


def without_tests(task: BlindTask, source: bytes, names: list[str]) -> bytes:
    """The file less these tests and the blank lines above them."""
    splices = []
    for test in tests_in(task, source):
        if test.name in names:
            start, end = task.language.whole(test.node)
            end += source[end : end + 1] == b";"
            splices.append(Splice(len(source[:start].rstrip()), end, b""))
    return spliced(source, splices)


async def run_blind(task: BlindTask, source: bytes, check: Check) -> BlindRun:
    """Run the file in the first setting in which any of its tests has a result."""
    assert check.evidence
    trial = task.suite.trial
    variants = Variants(trial.project.store, check.base, check.tip, check.shape)
    after = check.evidence.after
    problems = []
    for tree, path in await asyncio.to_thread(lambda: list(_settings(task, check, variants))):
        tests = [replace(each, path=path) for each in tests_in(task, source)]
        plan = replace(_plan(task, path, tests), caps=Caps(after.seconds + _OWN_SECONDS))
        with_file = await asyncio.to_thread(variants.with_files, tree, {path: source})
        first = _read(await trial.run(with_file, plan, fresh=True), tests, after)
        if first.failures:
            second = _read(await trial.run(with_file, plan, fresh=True), tests, after)
            return first.without([name for name in first.failures if name not in second.failures])
        if first.passed:
            return first
        problems.append(first.problem)
    return BlindRun(problem=next(filter(None, reversed(problems)), ""))


def _settings(task: BlindTask, check: Check, variants: Variants) -> Iterator[tuple[str, str]]:
    """The trees to try, each with the path at which the file goes. It blocks.

    The old tests come first, so that no new fixture or mock can do the work for the code. Last, the
    file takes its neighbour's place, since a test script may name that one alone.
    """
    assert check.evidence
    may_use_old_tests = check.shape.tests and not check.evidence.behaviour.changed
    if may_use_old_tests:
        yield variants.new_code_with_old_tests(), task.path
    yield check.tip, task.path
    if task.neighbour and task.suite.trial.runner.takes_test_files:
        yield check.tip, task.neighbour


def _plan(task: BlindTask, path: str, tests: list[TestDefinition]) -> Plan:
    trial = task.suite.trial
    package = PurePosixPath(trial.package.folder.relative_to(trial.project.root))
    return task.language.plan_for_file(PurePosixPath(path), package, tests)


def _read(run: TestRun, tests: list[TestDefinition], others: TestRun) -> BlindRun:
    """The results of these tests. `others` holds the project's own, which may share a name."""
    passed = []
    failures: dict[str, str] = {}
    for test, status in run.outcomes.items():
        is_in_their_file = show_files([test]) and tests[0].path.endswith(file_of(test))
        if test in others.outcomes and not is_in_their_file:
            continue
        for definition in definitions_of(test, tests)[:1]:
            if status == "failed":
                failures.setdefault(definition.name, run.details.get(test, ""))
            elif status == "passed":
                passed.append(definition.name)
    if not passed and not failures:
        return BlindRun(problem=_what_went_wrong(run, others))
    names = [name for name in dict.fromkeys(passed) if name not in failures]
    return BlindRun(tuple(names), failures)


def _what_went_wrong(run: TestRun, others: TestRun) -> str:
    """The errors of a run in which no blind test ran; empty if it only passed them over."""
    said = "\n".join(run.details.get(each, "") for each in run.failed_unlike(others))
    return said.strip() or (run.output if run.problem else "")
