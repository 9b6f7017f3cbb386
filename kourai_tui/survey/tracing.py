"""Runs a package's tests once, to see which statements of its modules they run."""

import asyncio
import os
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from kourai_tui.proof.baseline import Baseline
from kourai_tui.proof.coverage import Tracer
from kourai_tui.proof.experiments import Experiments, plan_for
from kourai_tui.proof.languages import roles
from kourai_tui.proof.languages.source import ParsedFile, Statement
from kourai_tui.proof.runners.failures import last_error
from kourai_tui.proof.runners.runs import Place, Plan, TestRun, file_of, function_of
from kourai_tui.proof.shape import shape_of
from kourai_tui.proof.trial import Trial
from kourai_tui.proof.variants import Variants
from kourai_tui.survey.modules import SurveyedTree, statements_of

_WORD = re.compile(rb"\w+")


@dataclass(frozen=True)
class TracedPackage:
    """What one run of a package's tests showed.

    Attributes:
        experiments: Runs more tests on the same files.
        run: The statements that a passing test ran.
        unknown: The modules that could not be traced.
        tests_at: The passing tests that run each line, where the runner tells them apart.
        test_files: For each module, the test files that reach it.
        flaky: The tests that failed, and passed when run again.
        problem: Why the run says nothing.
    """

    experiments: Experiments
    run: frozenset[Statement] = frozenset()
    unknown: frozenset[str] = frozenset()
    tests_at: Mapping[Place, list[str]] = field(default_factory=dict)
    test_files: Mapping[str, set[str]] = field(default_factory=dict)
    flaky: tuple[str, ...] = ()
    problem: str = ""

    @property
    def failing(self) -> list[str]:
        """The test functions that fail on the true code every time."""
        failed = (
            test for test in self.experiments.after.having("failed") if test not in self.flaky
        )
        return list(dict.fromkeys(map(function_of, failed)))


async def trace_package(
    trial: Trial, files: SurveyedTree, sources: Mapping[str, ParsedFile]
) -> TracedPackage:
    """Run the trial's suite, and trace these modules."""
    tree = files.tree
    statements = await asyncio.to_thread(_statements_in, sources)
    watch = frozenset(place for each in statements for place in each.places)
    after = await trial.run(tree, Plan().watching(watch))
    variants = Variants(files.store, tree, tree, shape_of(()))
    experiments = Experiments(Baseline(trial, tree), variants, after)
    if problem := _problem(after):
        return TracedPackage(experiments, unknown=frozenset(sources), problem=problem)
    if not after.having("passed"):
        return TracedPackage(experiments)

    failed = after.having("failed")
    flaky: tuple[str, ...] = ()
    if failed:
        again = await experiments.run(tree, plan_for(failed), fresh=True)
        flaky = tuple(test for test in failed if again.status(test) == "passed")
    traced = await Tracer(experiments, tree, sources).trace(statements, after, Plan(), failed)
    tests_at = await asyncio.to_thread(_tests_by_line, after)
    return TracedPackage(
        experiments,
        run=frozenset(statements).difference(traced.missed, traced.unknown),
        unknown=frozenset(each.path for each in traced.unknown),
        tests_at=tests_at,
        test_files=await asyncio.to_thread(_test_files, files, sources, tests_at),
        flaky=flaky,
    )


def _statements_in(sources: Mapping[str, ParsedFile]) -> list[Statement]:
    return [each for source in sources.values() for each in statements_of(source)]


def _problem(run: TestRun) -> str:
    failed = run.having("failed")
    if failed and not run.problem and not run.having("passed"):
        return f"no test passes ({last_error(run.details.get(failed[0], ''))})"
    return run.problem


def _tests_by_line(run: TestRun) -> dict[Place, list[str]]:
    found = defaultdict(list)
    for test in run.having("passed"):
        for place in run.ran(test):
            found[place].append(test)
    return found


def _test_files(
    files: SurveyedTree, sources: Mapping[str, ParsedFile], tests_at: Mapping[Place, list[str]]
) -> dict[str, set[str]]:
    """Those seen to reach each module; where that cannot be seen, those that are likely to."""
    found: dict[str, set[str]] = defaultdict(set)
    for (path, _), tests in tests_at.items():
        found[path].update(map(file_of, tests))
    unseen = {path: source for path, source in sources.items() if source.language.name != "Python"}
    programs = {path: each for path, each in files.tests.items() if roles.language(path)}
    for test, data in files.contents(programs if unseen else {}).items():
        words = {word.decode() for word in _WORD.findall(data)}
        for path, source in unseen.items():
            is_named = any(function.short_name in words for function in source.functions)
            if is_named or os.path.dirname(path) == os.path.dirname(test):
                found[path].add(test)
    return found
