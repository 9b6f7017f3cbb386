"""Finds out which statements the tests run, by whatever means their language has."""

import asyncio
import functools
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from kourai_tui.proof import probes
from kourai_tui.proof.examples.calls import Target
from kourai_tui.proof.examples.targets import targets_in
from kourai_tui.proof.experiments import Experiments
from kourai_tui.proof.languages.source import ParsedFile, Statement
from kourai_tui.proof.runners.runs import Plan, TestRun


@dataclass(frozen=True)
class Traced:
    """Of some statements, those that no test ran, and those of which that is not known.

    Attributes:
        calls: What the likely tests' run recorded for the examples; None if it was not asked to.
    """

    missed: tuple[Statement, ...] = ()
    unknown: tuple[Statement, ...] = ()
    calls: tuple[bytes, ...] | None = None

    def ran(self, statement: Statement) -> bool:
        """Whether one of the statements that were asked about was seen to run."""
        return statement not in self.missed and statement not in self.unknown

    def missed_all(self, statements: Collection[Statement]) -> bool:
        """Whether there are statements, and each is known not to have run."""
        return bool(statements) and set(statements).issubset(self.missed)


@dataclass(frozen=True)
class Tracer:
    """Traces statements of one tree.

    Attributes:
        sources: The tree's files that hold them, by path.
        targets: The functions whose calls are recorded too, if a run with probes is made.
    """

    experiments: Experiments
    tree: str
    sources: Mapping[str, ParsedFile]
    targets: Sequence[Target] = ()

    @staticmethod
    def of_change(experiments: Experiments) -> "Tracer":
        """The tracer of the changed statements in the new code."""
        shape = experiments.shape
        has_examples = experiments.trial.settings.proof.examples
        targets = targets_in(shape, shape.parts) if has_examples else []
        return Tracer(experiments, experiments.variants.tip, shape.new_sources, targets)

    async def trace(
        self,
        statements: Sequence[Statement],
        run: TestRun,
        likely_tests: Plan,
        ignoring: Collection[str] = (),
    ) -> Traced:
        """Read what ran from a run that watched the statements, and probe for the rest.

        Args:
            likely_tests: They are probed first. If they run it all, no other test is needed.
            ignoring: Tests whose lines do not count, where the runner tells them apart.
        """
        lines_run = _lines_run(run, ignoring)
        missed = []
        unknown = []
        for statement in statements:
            if not self._is_watched_by(run, statement.path):
                unknown.append(statement)
            elif lines_run.isdisjoint(statement.places):
                missed.append(statement)
        to_probe = [each for each in unknown if self._takes_probe(each)]
        if not to_probe:
            return Traced(tuple(missed), tuple(unknown))
        first, calls = await self._run_recording(to_probe, likely_tests)
        if (not_hit := await self._not_hit(to_probe, first, likely_tests)) is not None:
            missed += not_hit
            unknown = [each for each in unknown if not self._takes_probe(each)]
        return Traced(tuple(missed), tuple(unknown), calls)

    async def run_as_traced(self, statements: Sequence[Statement], plan: Plan) -> TestRun:
        """Make now the run with probes that `trace` would make; an empty one if it makes none."""
        if not (statements and all(map(self._takes_probe, statements))):
            return TestRun("")
        run, _ = await self._run_recording(statements, plan)
        return run

    def _is_watched_by(self, run: TestRun, path: str) -> bool:
        """Whether the run would have shown any line of the file that ran."""
        language = self.sources[path].language
        if path in run.lines_run:
            return True
        if language.name == "Python":
            return run.hits is not None or bool(run.lines_run)
        is_own_runner = not self.experiments.trial.settings.test_command
        has_crashed = any(language.crashed(run.details.get(t, "")) for t in run.having("failed"))
        has_run = language.name in run.languages and not (run.problem or has_crashed)
        return is_own_runner and has_run and language.is_reported_if_run(self.sources[path])

    async def _run_recording(
        self, statements: Sequence[Statement], plan: Plan
    ) -> tuple[TestRun, tuple[bytes, ...] | None]:
        """The run with probes, and the targets' calls in it unless recording disturbs a test."""
        files = probes.probed(self.sources, statements)
        reports = self.experiments.trial.copy.reports
        if recording := await asyncio.to_thread(probes.recording, files, self.targets, reports):
            run = await self._run_probed(recording, plan)
            if not (run.problem or run.failed_unlike(self.experiments.after)):
                return run, run.calls
        return await self._run_probed(files, plan), None

    async def _run_probed(self, files: Mapping[str, bytes], plan: Plan) -> TestRun:
        tree = functools.partial(self.experiments.variants.with_files, self.tree, files)
        languages = frozenset(self.sources[path].language.name for path in files)
        return await self.experiments.run(tree, replace(plan, probed=languages))

    def _takes_probe(self, statement: Statement) -> bool:
        language = self.sources[statement.path].language
        may_have_run = not self.experiments.after.languages.isdisjoint((language.name, ""))
        # In place, a probe would be written into the user's own files.
        in_place = self.experiments.trial.project.in_place
        return may_have_run and not in_place and bool(language.probe(statement, 0))

    async def _not_hit(
        self, statements: list[Statement], first: TestRun, its_plan: Plan
    ) -> list[Statement] | None:
        """The statements whose probes no test reached; None if the probes broke the tests."""
        if self._is_broken(first):
            return None
        hit = first.probes_hit
        ran_everything = len(first.outcomes) >= len(self.experiments.after.outcomes)
        if len(hit) < len(statements) and not (ran_everything or its_plan.whole):
            whole = await self._run_probed(probes.probed(self.sources, statements), Plan())
            if self._is_broken(whole):
                return None
            hit |= whole.probes_hit
        return [statement for number, statement in enumerate(statements) if number not in hit]

    def _is_broken(self, run: TestRun) -> bool:
        return self.experiments.did_not_build(run) or not (run.probes_hit or run.having("passed"))


def _lines_run(run: TestRun, ignoring: Iterable[str]) -> set[tuple[str, int]]:
    counted = set(run.hits or ()).difference(ignoring, run.having("skipped"))
    places = {place for test in counted for place in run.ran(test)}
    places.update((path, line) for path, lines in run.lines_run.items() for line in lines)
    return places
