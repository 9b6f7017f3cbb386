"""Runs a file of blind tests on the new code, without putting it among anybody's files."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from kourai_tui.proof.blind.task import BlindTask
from kourai_tui.proof.experiments import definitions_of, show_files
from kourai_tui.proof.languages.language import Splice, spliced, text
from kourai_tui.proof.languages.source import TestDefinition, parse
from kourai_tui.proof.namesakes import with_rivals
from kourai_tui.proof.runners.runs import Caps, Plan, TestRun, file_of, name_of
from kourai_tui.proof.variants import Variants
from kourai_tui.proof.verdict import Check

# Unlike other experiments, these tests have no run on sound code by which to set their caps.
_OWN_SECONDS = 5


@dataclass(frozen=True)
class BlindRun:
    """How the blind tests fared, each by its name.

    Attributes:
        failures: What the runner said of each test that failed twice.
        dropped: The tests that say nothing of the code: they never ran, or are themselves broken.
        problem: What the runner said in place of any result, as when the file does not build.
    """

    passed: tuple[str, ...] = ()
    failures: dict[str, str] = field(default_factory=dict)
    dropped: tuple[str, ...] = ()
    problem: str = ""

    def dropping(self, names: Sequence[str]) -> "BlindRun":
        """The same results, but that these failures do not count."""
        kept = {name: said for name, said in self.failures.items() if name not in names}
        return replace(self, failures=kept, dropped=(*self.dropped, *names))


def tests_in(task: BlindTask, source: bytes) -> list[TestDefinition]:
    """The tests that the file defines."""
    return with_rivals(parse(task.language, task.path, source).tests, ())


def code_of(task: BlindTask, source: bytes, name: str) -> str:
    """The text of the test that has this name in a run; empty if the run made the name up."""
    return next((text(each.node) for each in tests_in(task, source) if _label(each) == name), "")


def only_passing(task: BlindTask, source: bytes, run: BlindRun) -> bytes:
    """The file less the tests that did not pass, and the blank lines above those."""
    if not run.failures and not run.dropped:
        return source
    splices = []
    for test in tests_in(task, source):
        if _label(test) not in run.passed:
            start, end = task.language.whole(test.node)
            if source.startswith(b";", end):
                end += 1
            splices.append(Splice(len(source[:start].rstrip()), end, b""))
    return spliced(source, splices)


async def run_blind(task: BlindTask, source: bytes, check: Check) -> BlindRun:
    """Run the file in the first setting in which any of its tests has a result."""
    assert check.evidence
    defined = tests_in(task, source)
    if not defined:
        return BlindRun()
    trial = task.suite.trial
    variants = Variants(trial.project.store, check.base, check.tip, check.shape)
    after = check.evidence.after
    problems = []
    for tree, path in await asyncio.to_thread(lambda: list(_settings(task, check, variants))):
        tests = [replace(each, path=path) for each in defined]
        plan = replace(_plan(task, path, tests), caps=Caps(after.seconds + _OWN_SECONDS))
        with_file = await asyncio.to_thread(variants.with_files, tree, {path: source})
        first = _read(await trial.run(with_file, plan, fresh=True), path, tests, after)
        if first.failures:
            second = _read(await trial.run(with_file, plan, fresh=True), path, tests, after)
            return first.dropping([name for name in first.failures if name not in second.failures])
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


def _read(run: TestRun, path: str, tests: list[TestDefinition], others: TestRun) -> BlindRun:
    """The results of the file at `path`. `others` holds those of the project's own tests."""
    passed = []
    failures: dict[str, str] = {}
    for test, status in run.outcomes.items():
        labels = list(map(_label, definitions_of(test, tests)))
        if not _is_blind(test, path, bool(labels), run, others):
            continue
        label = labels[0] if labels else name_of(test)  # a title may be made as the test runs
        if status == "failed":
            failures.setdefault(label, run.details.get(test, ""))
        elif status == "passed":
            passed.append(label)
    if not passed and not failures:
        return BlindRun(problem=_what_went_wrong(run, others))
    whole_file = [test for test in run.having("failed") if _is_the_file(test, path)]
    if whole_file and not failures:  # as when a check fails after its test has ended
        failures[PurePosixPath(path).name] = run.details.get(whole_file[0], "")
    passed = [label for label in dict.fromkeys(passed) if label not in failures]
    with_a_result = {*passed, *failures}
    defined = dict.fromkeys(map(_label, tests))
    are_all_known = with_a_result.issubset(defined)
    never_ran = [label for label in defined if label not in with_a_result and are_all_known]
    return BlindRun(tuple(passed), failures, tuple(never_ran))


def _is_blind(test: str, path: str, is_defined: bool, run: TestRun, others: TestRun) -> bool:
    """Whether a result is that of a blind test, and not of the project's own or of a whole file."""
    if "::" not in test or _is_the_file(test, path):
        return False
    if show_files([test]):
        return path.endswith(file_of(test))
    is_new = test not in others.outcomes
    if run.outcomes[test] != "failed":
        return is_new and is_defined
    return is_new or (is_defined and others.outcomes[test] != "failed")


def _is_the_file(test: str, path: str) -> bool:
    return test.endswith(PurePosixPath(path).name)


def _label(test: TestDefinition) -> str:
    """Its name, with the class or suite around it where another test has that name too."""
    return " > ".join(test.full_name) if test.rival_groups else test.name


def _what_went_wrong(run: TestRun, others: TestRun) -> str:
    """The errors of a run in which no blind test ran; empty if it only passed them over."""
    said = "\n".join(run.details.get(each, "") for each in run.failed_unlike(others))
    return said.strip() or (run.output if run.problem else "")
