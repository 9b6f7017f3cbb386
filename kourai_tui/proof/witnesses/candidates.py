"""Says which of the passing tests could be witnesses."""

import functools
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from kourai_tui.proof.experiments import Experiments, defined_in, definitions_of, plan_for
from kourai_tui.proof.languages.roles import is_declared_module
from kourai_tui.proof.languages.source import words_of
from kourai_tui.proof.runners.runs import OUTSIDE_TESTS, file_of, function_of


@dataclass(frozen=True)
class Candidates:
    """The tests that pass on the new code, and what the change has to do with each.

    Attributes:
        new_tests: Those that the old code does not have.
    """

    experiments: Experiments
    new_tests: Collection[str]

    @functools.cached_property
    def passed(self) -> list[str]:
        """All that pass."""
        return self.experiments.after.having("passed")

    @functools.cached_property
    def within_new_code(self) -> frozenset[str]:
        """The tests of new functions that stand in a module of the program, or their doctests."""
        shape = self.experiments.shape
        modules = {diff.path for diff in shape.code}
        modules.update(diff.path for diff in shape.tests if is_declared_module(diff.path))
        names = {part.function.short_name for part in shape.new_functions if part.function}
        definitions = [
            each
            for each in shape.edited_tests
            if each.path in modules and not names.isdisjoint(words_of(each.tokens))
        ]
        doctests = [test for test in self.new_tests if _documented_by(test) in names]
        return frozenset((*defined_in(self.new_tests, definitions), *doctests))

    def worth_trying(self) -> list[str]:
        """The passing tests that failed before, or that the change to the tests may bear on."""
        experiments = self.experiments
        shape = experiments.shape
        after = experiments.after
        found = {test for test in self.passed if experiments.before.status(test) == "failed"}
        if not shape.changes_more_than_tests:
            return [test for test in self.passed if test in found]
        found.update(self.new_tests)
        changed_files = {diff.path for diff in shape.tests}
        maybe_edited = {test for test in self.passed if file_of(test) in changed_files}
        maybe_edited.update(defined_in(self.passed, shape.new_tests))
        if shape.changes_harness or (shape.tests and not maybe_edited):
            maybe_edited = set(self.passed)
        if after.hits is not None and not shape.outside_functions:
            maybe_edited = set(filter(self._runs_the_change, maybe_edited))
            maybe_edited.update(defined_in(self.passed, shape.edited_tests))
        return [test for test in self.passed if test in found or test in maybe_edited]

    def is_new_or_edited(self, test: str) -> bool:
        """Whether the change made, mended or rewrote the test."""
        experiments = self.experiments
        following = experiments.variants.following
        status = experiments.before.status(test)
        if status != "passed":
            return bool(status) or not definitions_of(test, following.only_renamed_tests)
        if following.tests_only_follow_names:
            return False
        edited = experiments.shape.edited_tests
        is_only_result = len(experiments.after.outcomes) == 1
        # With no test edited, what changed is a table of cases or a helper.
        return (
            is_only_result or not (edited or self.new_tests) or bool(definitions_of(test, edited))
        )

    async def running_the_change(self, tests: Sequence[str]) -> set[str]:
        """Those of the tests that run changed code, or would if no earlier test filled a cache."""
        found = set(filter(self._runs_the_change, tests))
        if found or not tests:
            return found
        experiments = self.experiments
        plan = plan_for(tests).watching(experiments.shape.functions)
        alone = await experiments.run(experiments.variants.tip, plan, fresh=True)
        reaching = [test for test in alone.outcomes if alone.ran(test) & plan.watch]
        return {test for test in tests if function_of(test) in map(function_of, reaching)}

    def _runs_the_change(self, test: str) -> bool:
        """False where the test is seen to run none of the changed code."""
        after = self.experiments.after
        shape = self.experiments.shape
        is_traced = after.hits is not None and file_of(test).endswith(".py")
        if not is_traced or shape.outside_functions:
            return True
        return bool((after.ran(test) | after.ran(OUTSIDE_TESTS)) & shape.functions)


def _documented_by(test: str) -> str:
    """The function whose doctest it is, by `a.py::a.name` or `crate::a.rs - Type::name`."""
    found = re.search(r"(?:\.py::[\w.]+\.|\.rs - (?:.*::)?)(\w+)$", function_of(test))
    return found[1] if found else ""
