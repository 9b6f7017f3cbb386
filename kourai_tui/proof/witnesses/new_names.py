"""Judges the tests that fail on the old code only for want of a new name."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from kourai_tui.events import Kind
from kourai_tui.proof.experiments import plan_for
from kourai_tui.proof.parts import Part
from kourai_tui.proof.runners.runs import TestRun
from kourai_tui.proof.suspicions import only_tests_call
from kourai_tui.proof.wiring import is_rewrite, offers_more, replaces_code, wiring
from kourai_tui.proof.witnesses.candidates import Candidates
from kourai_tui.proof.witnesses.findings import Witnesses
from kourai_tui.proof.witnesses.old_code import failures_in


@dataclass(frozen=True)
class NewNames:
    """Tries such tests on code that has the new names and the old behaviour.

    Attributes:
        kind: The kind of change that was asked for, if any.
    """

    candidates: Candidates
    kind: Kind | None

    async def judge(self, by_name: list[str]) -> Witnesses:
        """The witnesses among these tests."""
        experiments = self.candidates.experiments
        if sound := await self._failing_as_only_renamed(by_name):
            return Witnesses(sound=tuple(sound), at_a_check=True)
        edited = experiments.shape.edited
        if not edited:
            return await self._for_new_code_alone(by_name)
        run = await self._run_with_undone(edited, by_name)
        passing = [test for test in by_name if run.status(test) == "passed"]
        if len(passing) == len(by_name):
            return self._needing_no_edit(by_name)
        # The old code may not fit beside the new, and then its failures say nothing.
        if sound := failures_in(run, by_name, self.candidates).at_a_check:
            return Witnesses(sound=tuple(sound), at_a_check=True)
        return Witnesses(by_name=tuple(test for test in by_name if test not in passing))

    async def _failing_as_only_renamed(self, by_name: list[str]) -> Sequence[str]:
        """Those that fail at a check once the renamed functions have their old bodies too."""
        experiments = self.candidates.experiments
        renamed = await asyncio.to_thread(experiments.variants.following.renamed_functions)
        if not renamed:
            return []
        run = await self._run_with_undone([*experiments.shape.edited, *renamed], by_name)
        return failures_in(run, by_name, self.candidates).at_a_check

    async def _run_with_undone(self, parts: Sequence[Part], tests: list[str]) -> TestRun:
        experiments = self.candidates.experiments
        files = await asyncio.to_thread(experiments.variants.undone, parts)
        return await experiments.run_with(files, plan_for(tests))

    def _needing_no_edit(self, by_name: list[str]) -> Witnesses:
        """Judge tests that pass with every edit to the old code undone."""
        shape = self.candidates.experiments.shape
        connecting = wiring(shape)
        # Unless a feature was claimed, new code that only takes the old code's place is a refactor.
        replaces = any(replaces_code(part, shape) for part in connecting)
        only_replaces = replaces and not offers_more(shape)
        if self.kind in ("fix", "refactor") or (only_replaces and not self.kind):
            return Witnesses()
        # Faults and examples judge a rewrite, as they do any refactor beside a feature.
        unneeded = tuple(part for part in connecting if not is_rewrite(part, shape))
        return Witnesses(by_name=tuple(by_name), unneeded_wiring=unneeded)

    async def _for_new_code_alone(self, by_name: list[str]) -> Witnesses:
        """Judge tests that lack a name, where the change alters no code that was there."""
        shape = self.candidates.experiments.shape
        variants = self.candidates.experiments.variants
        removes = any(
            each.lost_statements or each.lost_functions for each in shape.comparisons.values()
        )
        if shape.untraceable or removes:
            return Witnesses(by_name=tuple(by_name))
        if self.kind == "fix":  # no old behaviour has changed
            return Witnesses()
        unused = await asyncio.to_thread(only_tests_call, variants.store, variants.tip, shape)
        if unused:
            return Witnesses(only_tests_call=tuple(part.name for part in unused))
        return Witnesses(by_name=tuple(by_name))
