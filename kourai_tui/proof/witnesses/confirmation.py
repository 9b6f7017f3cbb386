"""Runs the witnesses once more on each side, and drops those that do not hold."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from kourai_tui.proof.coverage import Tracer
from kourai_tui.proof.experiments import Experiments, plan_for
from kourai_tui.proof.runners.runs import TestRun
from kourai_tui.proof.witnesses.findings import Witnesses


@dataclass(frozen=True)
class SecondRuns:
    """The second runs, which only a verdict needs."""

    experiments: Experiments

    async def while_built(self, likely: Sequence[str]) -> TestRun:
        """The second run of the likely witnesses, made now if later it would need a build."""
        experiments = self.experiments
        if not (likely and any(each.is_compiled for each in experiments.shape.languages)):
            return TestRun("")
        plan = plan_for(likely).watching(experiments.shape.watch)  # as the code was built
        return await experiments.run(experiments.variants.tip, plan, fresh=True)

    async def failing_again(self, tests: Sequence[str], first: TestRun) -> tuple[str, ...]:
        """Those that fail on the old code once more, with the new code's text quoted in it."""
        variants = self.experiments.variants
        quoting = functools.partial(variants.old_code_with_new_tests, self._may_read_source)
        plan = plan_for(tests)
        again = await self.experiments.run(quoting, plan, fresh=True)
        if again.problem and not first.problem:  # a comment such as `@internal` can break a build
            again = await self.experiments.run(variants.old_code_with_new_tests, plan, fresh=True)
        return tuple(test for test in tests if again.status(test) not in ("passed", "skipped"))

    async def without_flaky(self, found: Witnesses, again: TestRun) -> Witnesses:
        """Run the witnesses on the new code once more, under the caps that the old code had.

        `again` is such a run that may hold them already.
        """
        experiments = self.experiments
        shape = experiments.shape
        tip = experiments.variants.tip
        plan = plan_for(found.tests)
        if not all(map(again.status, found.tests)):
            # Coverage needs this run anyway. A failure in it may come from the probes, though.
            again = await Tracer.of_change(experiments).run_as_traced(shape.statements, plan)
            if any(again.status(test) != "passed" for test in found.tests):
                again = await experiments.run(tip, plan, fresh=True)
        failing = [test for test in found.tests if again.status(test) == "failed"]
        in_order, shown_in_order = await self._tried_among_the_others(failing)
        if not (failing or again.shows_a_test):  # what stopped them here did so on the old code too
            return replace(found, sound=(), by_name=())
        dropped = set(failing) - shown_in_order
        flaky = [test for test in failing if test not in in_order]
        if len(dropped) < len(found.tests):
            flaky = [test for test in flaky if not self._is_unrelated_old_failure(test)]
        return replace(
            found,
            sound=tuple(test for test in found.sound if test not in dropped),
            by_name=tuple(test for test in found.by_name if test not in dropped),
            flaky=tuple(flaky),
        )

    @property
    def _may_read_source(self) -> bool:
        """Whether a test could see the code's text. If that is compiled, it must name a file."""
        tests = b"".join(diff.new for diff in self.experiments.shape.tests)
        languages = self.experiments.shape.languages
        suffixes = [suffix.encode() for each in languages for suffix in each.suffixes]
        names_a_file = any(suffix in tests for suffix in suffixes)
        return names_a_file or not all(each.is_compiled for each in languages)

    async def _tried_among_the_others(self, tests: Sequence[str]) -> tuple[set[str], set[str]]:
        """Of tests that fail alone: those that pass among others, and the witnesses of those."""
        experiments = self.experiments
        variants = experiments.variants
        on_new_code = functools.partial(experiments.run, variants.tip, fresh=True)
        retry = await experiments.baseline.neighbours.retry(on_new_code, plan_for(tests), tests)
        if not retry.passing:
            return set(), set()
        old = await experiments.run(variants.old_code_with_new_tests, retry.plan, fresh=True)
        return retry.passing, {test for test in retry.passing if old.status(test) == "failed"}

    def _is_unrelated_old_failure(self, test: str) -> bool:
        """Whether it failed before the change, and is not seen to run the changed code."""
        experiments = self.experiments
        runs_it = experiments.after.ran(test) & experiments.shape.functions
        return experiments.before.status(test) == "failed" and not runs_it
