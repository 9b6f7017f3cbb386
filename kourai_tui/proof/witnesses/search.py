"""Finds the tests that pass now and fail on the old code, for the behaviour that changed."""

import asyncio
import functools
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from kourai_tui.events import Kind
from kourai_tui.proof.environments.lacking import lacked_old_packages
from kourai_tui.proof.experiments import Experiments, plan_for
from kourai_tui.proof.languages import roles
from kourai_tui.proof.runners.runs import WHOLE_SUITE, Plan, TestRun
from kourai_tui.proof.witnesses.candidates import Candidates
from kourai_tui.proof.witnesses.confirmation import SecondRuns
from kourai_tui.proof.witnesses.findings import Witnesses
from kourai_tui.proof.witnesses.new_names import NewNames
from kourai_tui.proof.witnesses.old_code import failures_in


@dataclass(frozen=True)
class WitnessSearch:
    """Tries the tests that pass on the new code against the old code.

    Attributes:
        kind: The kind of change that was asked for, if any.
        repeats: Whether each witness must fail and pass once more. Only a verdict needs that.
    """

    experiments: Experiments
    kind: Kind | None
    new_tests: Collection[str]
    repeats: bool

    async def run(self) -> Witnesses:
        """Search with what is known of the old code, and run more of it if that finds none."""
        experiments = self.experiments
        shape = experiments.shape
        if not shape.code and all(roles.role(diff.path) == "test" for diff in shape.diffs):
            return Witnesses()
        found = await self._search()
        if not found.tests and await self._a_later_step_shows_it():
            return replace(found, sound=(WHOLE_SUITE,), at_a_check=True)
        if found.tests or experiments.baseline.complete:
            return found
        # The test that was fixed may be in a file that did not look related.
        await experiments.baseline.covering(filter(experiments.after.ran, self._candidates.passed))
        return await self._search()

    @functools.cached_property
    def _candidates(self) -> Candidates:
        return Candidates(self.experiments, self.new_tests)

    async def _a_later_step_shows_it(self) -> bool:
        """Whether a change to no program, such as one to types, is tested after the tests."""
        experiments = self.experiments
        shape = experiments.shape
        if not experiments.after.has_later_steps:
            return False
        runs = (experiments.before, experiments.after)
        is_troubled = any(run.problem or run.failed_afterwards for run in runs)
        if shape.code or not shape.tests or is_troubled or self.kind not in ("fix", "feature"):
            return False
        tree = await asyncio.to_thread(experiments.variants.old_code_with_new_tests)
        for _ in range(2 if self.repeats else 1):
            if not (await experiments.trial.run(tree, Plan(), fresh=True)).failed_afterwards:
                return False
        return True

    async def _search(self) -> Witnesses:
        candidates = self._candidates
        tests = candidates.worth_trying()
        if not tests:
            return Witnesses()
        second_runs = SecondRuns(self.experiments)
        likely = list(filter(candidates.is_new_or_edited, tests)) if self.repeats else []
        repeated = await second_runs.while_built(likely)

        old = await self._on_old_code(tests)
        failures = failures_in(old, tests, candidates)
        failed = [*failures.messages, *failures.lacking_a_name]
        lacking = await asyncio.to_thread(self._lacked_packages, old, failed)
        relevant = await candidates.running_the_change([t for t in failed if t not in lacking])
        sound = tuple(test for test in failures.messages if test in relevant)
        by_name = [test for test in failures.lacking_a_name if test in relevant]
        if sound and self.repeats:
            sound = await second_runs.failing_again(sound, old)

        found = Witnesses(sound, at_a_check=not set(sound).isdisjoint(failures.at_a_check))
        if by_name and not sound:
            found = await NewNames(candidates, self.kind).judge(by_name)
        if found.tests and self.repeats:
            found = await second_runs.without_flaky(found, repeated)
        found = await self._holding_once_released(found)
        settled = {*found.tests, *found.flaky, *(by_name if found.sound else ())}
        hollow = tuple(test for test in failed if test not in settled)
        return replace(found, hollow=hollow, on_old_code=old)

    async def _on_old_code(self, tests: Sequence[str]) -> TestRun:
        """The tests, as they are now, on the old code."""
        experiments = self.experiments
        if not (experiments.shape.tests or experiments.shape.rebuilt):
            return experiments.before
        # Some runners take their tests' names on the command line, which has a limit.
        is_all = len(tests) == len(self._candidates.passed) and not experiments.trial.runner.selects
        plan = Plan() if is_all else plan_for(tests)
        return await experiments.run(experiments.variants.old_code_with_new_tests, plan)

    def _lacked_packages(self, old: TestRun, failed: Sequence[str]) -> set[str]:
        variants = self.experiments.variants
        environments = self.experiments.trial.copy.environments
        if not environments.built_for(variants.tip):  # a new test may import any new module
            failed = [test for test in failed if self.experiments.before.status(test) == "failed"]
        return lacked_old_packages(environments, variants.base, variants.tip, old, failed)

    async def _holding_once_released(self, found: Witnesses) -> Witnesses:
        """Drop the witnesses that need a new check which a release does not have."""
        files = {}
        for part in self.experiments.shape.parts if found.sound else ():
            as_released = part.source.language.as_released
            codes = [part.source.data[each.start : each.end] for each in part.statements]
            if any(as_released(code) != code for code in codes):
                files[part.path] = as_released(part.source.data)
        if not files:
            return found
        run = await self.experiments.run_with(files, plan_for(found.sound))
        holding = [test for test in found.sound if run.outcomes.get(test) != "failed"]
        return replace(found, sound=tuple(holding))
