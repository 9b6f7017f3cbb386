"""Judges the old tests that went along with a function: did anything go unchecked with them?"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from kourai_tui.events import Mark
from kourai_tui.proof import reach
from kourai_tui.proof.experiments import Experiments, defined_in
from kourai_tui.proof.gone_tests import GoneTests
from kourai_tui.proof.languages.roles import language, role
from kourai_tui.proof.languages.source import Function
from kourai_tui.proof.parts import Removal
from kourai_tui.proof.removals import RemovalCheck
from kourai_tui.proof.retired_tests import RetiredTest
from kourai_tui.proof.runners.runs import Plan, function_of


@dataclass(frozen=True)
class Losses:
    """What the deleted functions took along.

    Attributes:
        public: A mark for each test of a function that another project could have called.
        unreplaced: One for each test of a private function that checked what no other test does.
        needless: The private functions whose tests did not.
    """

    public: tuple[Mark, ...] = ()
    unreplaced: tuple[Mark, ...] = ()
    needless: tuple[str, ...] = ()


@dataclass(frozen=True)
class LostChecks:
    """Looks at one suite's retired tests.

    Attributes:
        plan: The tests that were run on the new code.
        has_witness: Whether the change is more than a refactor. A result may then differ, so
            nothing shows that the work of a function which was in use is still done.
    """

    experiments: Experiments
    plan: Plan
    has_witness: bool

    def ids(self) -> list[str]:
        """Those of the retired tests, as far as the runner names them. It blocks."""
        definitions = [each.definition for each in self.experiments.variants.following.retired]
        return defined_in(self.experiments.before.known_tests, definitions)

    async def find(self) -> Losses:
        """Sort the retired tests, but for those of a private function that live on in new form."""
        ids = await asyncio.to_thread(self.ids)
        retired = list(filter(self._is_of_this_suite, self.experiments.variants.following.retired))
        if not retired:
            return Losses()
        lost = GoneTests(self.experiments, self.plan).find(explained=())
        living_on = [test for test in ids if function_of(test) not in lost]
        private = [each for each in retired if not each.public]
        private = [each for each in private if not defined_in(living_on, [each.definition])]
        needless = await self._needless(private)
        unreplaced = [each for each in private if each not in needless]
        return Losses(
            public=tuple(self._mark(each) for each in retired if each.public),
            unreplaced=tuple(self._mark(each, ", which no test replaces") for each in unreplaced),
            needless=tuple(sorted({f.short_name for each in needless for f in each.functions})),
        )

    def _is_of_this_suite(self, retired: RetiredTest) -> bool:
        path = retired.definition.path
        is_within = PurePosixPath(path).is_relative_to(self.experiments.trial.tested_folder)
        return is_within and not self.experiments.before.languages.isdisjoint((language(path), ""))

    async def _needless(self, retired: Sequence[RetiredTest]) -> list[RetiredTest]:
        """Those that call no remaining function, and whose deleted ones other tests run in full.

        The change is then as well checked as it would be had those functions never had a test.
        """
        variants = self.experiments.variants
        sources = variants.shape.new_sources.values()
        remaining = [function for each in sources for function in each.functions]
        candidates = [each for each in retired if not each.calls_any(remaining)]
        functions = list(dict.fromkeys(f for each in candidates for f in each.functions))
        in_use = await asyncio.to_thread(lambda: list(filter(self._was_in_use, functions)))
        unchecked = set(in_use) if self.has_witness else await self._not_run_in_full(in_use)
        return [each for each in candidates if unchecked.isdisjoint(each.functions)]

    async def _not_run_in_full(self, functions: Sequence[Function]) -> set[Function]:
        """Those of the old functions with a line that none of the other tests runs."""
        variants = self.experiments.variants
        unrun = [Removal(line, 1) for function in functions for line in function.traceable]
        check = RemovalCheck(self.experiments, Plan())
        for mixture in (variants.old_code_without_retired_tests, variants.old_code_with_new_tests):
            if unrun:
                tree = await asyncio.to_thread(mixture)
                ran = await check.run_by_tests_in(tree, unrun, counts_failures=False)
                unrun = [removal for removal in unrun if not ran.get(removal)]
        unchecked = {removal.statement.function for removal in unrun}
        return {function for function in functions if function in unchecked}

    def _was_in_use(self, function: Function) -> bool:
        """False for dead code: only tests called it, and nothing takes its place. It blocks."""
        variants = self.experiments.variants
        name = function.short_name
        users = reach.naming(variants.store, variants.base, [name]).keys() - {function.path}
        if variants.shape.new_functions or "source" in map(role, users):
            return True
        outside = [each for each in function.source.statements if each.function != function]
        return sum(name in each.words for each in outside) > 1  # its definition is one

    def _mark(self, retired: RetiredTest, remark: str = "") -> Mark:
        """A mark at the first edit to the test's file."""
        test = retired.definition
        diff = next(each for each in self.experiments.shape.tests if each.path == test.path)
        name = retired.public[0] if retired.public else retired.functions[0].short_name
        line = diff.edits[0].new_start + 1 if diff.edits else 1
        return Mark(test.path, line, f"`{name}` went, and with it {test.name}{remark}")
