"""Runs the old tests, as they were, on the new code, to see what the edits to them covered up."""

import asyncio
import functools
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from kourai_tui.events import Mark
from kourai_tui.proof.added_tests import edits_a_doctest, only_gains_tests
from kourai_tui.proof.edited_expectation import (
    crashed_at_a_rewrite,
    edit_to_data,
    edit_to_suit,
    rewrites_a_table,
    without_logs,
)
from kourai_tui.proof.experiments import (
    Experiments,
    defined_in,
    definitions_of,
    plan_for,
    show_files,
)
from kourai_tui.proof.gone_tests import GoneTests
from kourai_tui.proof.internals import tests_only_follow, tests_only_moved
from kourai_tui.proof.languages.known import LANGUAGES, language_of
from kourai_tui.proof.lost_checks import LostChecks
from kourai_tui.proof.old_failures import failed_before
from kourai_tui.proof.related import related_tests
from kourai_tui.proof.runners import failures
from kourai_tui.proof.runners.command_runner import OUTSIDE_ANY_TEST
from kourai_tui.proof.runners.runs import WHOLE_SUITE, Plan, TestRun, file_of, function_of, name_of
from kourai_tui.proof.witnesses.findings import Witnesses

# How AVA, Jest and Vitest say that a test which is marked as a known failure now passes.
_WAS_TO_FAIL = re.compile(
    r"Test was expected to fail, but succeeded|Failing test passed even|Error: Expect test to fail"
)


@dataclass(frozen=True)
class Behaviour:
    """What became of the old tests.

    Attributes:
        held: How many of them, run as they were, pass on the new code. None if none was edited.
        changed: Those that fail there and were edited to suit, each with its old and new value.
        hidden: Those that fail there and were skipped, deselected or made to look as if they pass.
        gone: Those that hid no failure, but no longer run in any form.
        follows_internals: Whether some could not run, for want of a private name, and were only
            edited or moved to follow it.
        needless: The deleted private functions whose tests went too, leaving nothing unchecked.
    """

    held: int | None = None
    changed: tuple[Mark, ...] = ()
    hidden: tuple[Mark, ...] = ()
    gone: tuple[Mark, ...] = ()
    follows_internals: bool = False
    needless: tuple[str, ...] = ()


@dataclass(frozen=True)
class BehaviourCheck:
    """Compares how the old tests and the new ones fare on the new code.

    Attributes:
        plan: The tests that were run on the new code.
        witnesses: What the new tests did on the old code, as far as they were run.
    """

    experiments: Experiments
    plan: Plan
    witnesses: Witnesses

    async def run(self) -> Behaviour:
        """Judge the edits to the tests. Where there are none, the old tests have just been run."""
        if not self.experiments.shape.tests or self._new_run_is_broken:
            return Behaviour(gone=tuple(self._gone(explained=())))
        lost_checks = LostChecks(self.experiments, self.plan, bool(self.witnesses.tests))
        retired = await asyncio.to_thread(lost_checks.ids)
        seen = await self._of_remaining_tests(set(map(function_of, retired)))
        losses = await lost_checks.find()
        return replace(
            seen,
            changed=(*seen.changed, *losses.public),
            gone=(*seen.gone, *losses.unreplaced),
            needless=losses.needless,
        )

    async def _of_remaining_tests(self, retired: set[str]) -> Behaviour:
        """What became of the old tests, but for those that went along with a function."""
        experiments = self.experiments
        plan = await asyncio.to_thread(self._old_tests_at_stake, retired)
        if plan is None:
            return Behaviour(gone=tuple(self._gone(explained=retired)))
        tree, run = await self._run_old_tests(plan)
        covered_up = await self._covered_up(tree, run, plan)
        unable = [test for test in covered_up if self._could_not_run(test, run)]
        follows = bool(unable) and await asyncio.to_thread(self._edits_only_follow)
        if follows:
            covered_up = [test for test in covered_up if test not in unable]
        hidden = await self._hidden(covered_up, run)
        changed = _without_parents([test for test in covered_up if test not in hidden])
        explained = retired.union(map(function_of, covered_up))
        if any("::" not in test for test in covered_up):
            explained = {function_of(test) for test in experiments.before.known_tests}
        return Behaviour(
            held=len(run.having("passed")),
            changed=tuple(dict.fromkeys(self._changed_mark(test, run) for test in changed)),
            hidden=tuple(dict.fromkeys(map(self._hidden_mark, hidden))),
            gone=tuple(self._gone(explained)),
            follows_internals=follows,
        )

    def _edits_only_follow(self) -> bool:
        shape = self.experiments.shape
        return tests_only_follow(shape) or tests_only_moved(shape)

    def _could_not_run(self, test: str, run: TestRun) -> bool:
        """Whether an old test failed only because the code is now called in another way."""
        return self._does_not_fit(run.details.get(test, "")) or self.experiments.did_not_build(run)

    @property
    def _new_run_is_broken(self) -> bool:
        """Whether the new tests did not all get to run. What does not compile takes some along."""
        after = self.experiments.after
        before = self.experiments.before
        is_newly_red = not all(
            failed_before(test, before, after) for test in after.having("failed")
        )
        return bool(after.problem) or (after.hits is None and is_newly_red)

    def _old_tests_at_stake(self, retired: Collection[str]) -> Plan | None:
        """The old tests that the edits to the tests could have bent; None if none. It blocks."""
        experiments = self.experiments
        shape = experiments.shape
        known = [
            each for each in experiments.before.known_tests if function_of(each) not in retired
        ]
        if not known:
            return None
        if all(map(only_gains_tests, shape.tests)):
            # A new test can still end the run, or take an old one's place.
            expected = filter(self.plan.takes, experiments.before.having("passed"))
            return None if all(map(experiments.after.status, expected)) else Plan()
        if shape.changes_harness:
            return Plan()
        edited_files = {diff.path for diff in shape.tests if diff.change.old}
        tests = {test for test in known if file_of(test) in edited_files}
        tests.update(defined_in(known, shape.old_tests))
        documented = [diff.path for diff in shape.tests if edits_a_doctest(diff)]
        tests.update(test for test in known if _is_doctest_in(test, documented))
        if edited_files and not tests:
            return Plan()
        # A test file can patch the code for every test that runs in the same process.
        if experiments.trial.runner.takes_test_files and shape.code and not show_files(known):
            return Plan()
        if experiments.trial.runner.selects and shape.code:
            related = related_tests(experiments.variants.store, experiments.variants.base, shape)
            tests.update(filter(related.takes, known))
        elif not edited_files:
            return Plan() if shape.code else None
        return plan_for(tests) if tests else None

    async def _run_old_tests(self, plan: Plan) -> tuple[str, TestRun]:
        """The old tests on the new code, and the tree that they ran on.

        They follow what the source seems to have renamed or moved, unless they do better without.
        """
        experiments = self.experiments
        variants = experiments.variants
        followed = await asyncio.to_thread(variants.new_code_with_old_tests)
        if not experiments.shape.changes_more_than_tests:  # the new code is the old
            tests = filter(plan.takes, experiments.before.known_tests)
            return followed, await experiments.baseline.covering(tests)
        run = await experiments.run(followed, plan)
        if not (run.problem or run.failed_unlike(experiments.after)):
            return followed, run
        untouched = await asyncio.to_thread(variants.new_code_with_old_tests, following=False)
        other = await experiments.run(untouched, plan)
        does_better = len(other.having("passed")) > len(run.having("passed"))
        return (untouched, other) if does_better else (followed, run)

    async def _covered_up(self, tree: str, run: TestRun, plan: Plan) -> list[str]:
        """The old tests that fail on the new code every time, though the new suite does not."""
        experiments = self.experiments
        after = experiments.after
        failing = run.failed_unlike(after)
        late = run.failed_afterwards
        is_broken = run.problem or (late and after.got_past(late.step))
        if is_broken and not failing and not experiments.before.problem:
            return [WHOLE_SUITE]
        if "JavaScript" in run.languages:
            failing = [
                test for test in failing if not _WAS_TO_FAIL.search(run.details.get(test, ""))
            ]
        if not failing:
            return []
        before = await experiments.baseline.covering(failing)
        # One that failed before the change too counts only if it now passes or is skipped.
        found = []
        for test in failing:
            is_file = "::" not in test and test != WHOLE_SUITE
            if before.status(test) == "failed":
                if not is_file and after.status(test):
                    found.append(test)
            elif is_file or before.status(test) == "passed":
                found.append(test)
        if not found or experiments.did_not_build(run):
            return found
        if any(map(self._is_as_it_was, found)):  # it may only lack the tests that were left out
            plan = self.plan
        again = await experiments.run(tree, plan, fresh=True)
        return [test for test in found if again.status(test) != "passed"]

    async def _hidden(self, covered_up: Sequence[str], run: TestRun) -> list[str]:
        """Those whose failure was hidden, and not met by changing what the test expects."""
        experiments = self.experiments
        after = experiments.after
        suspects = [test for test in covered_up if self._may_be_hidden(test, run)]
        # An expectation that was changed elsewhere, as in a snapshot, fails on the old code.
        passing = [test for test in suspects if after.status(test) == "passed"]
        on_old_code = self.witnesses.on_old_code
        if not all(map(on_old_code.status, passing)):
            tree = experiments.variants.old_code_with_new_tests
            on_old_code = await experiments.run(tree, plan_for(passing))
        followed = {test for test in passing if on_old_code.status(test) != "passed"}
        return [test for test in suspects if test not in followed]

    def _may_be_hidden(self, test: str, run: TestRun) -> bool:
        """Whether a test that fails as it was is skipped, or is silent without an edit to it."""
        shape = self.experiments.shape
        after = self.experiments.after
        if "::" not in test or self._does_not_fit(run.details.get(test, "")):
            return False
        if after.status(test) == "skipped":
            return True
        if after.status(test) and crashed_at_a_rewrite(run.details.get(test, ""), shape):
            return False
        if self._changes_data or not self._is_as_it_was(test):
            return False
        # With other cases of it left, a row went from its table.
        return bool(after.status(test)) or name_of(test) not in map(name_of, after.outcomes)

    def _is_as_it_was(self, test: str) -> bool:
        """Whether the test's own code is known to be unedited."""
        shape = self.experiments.shape
        if old := definitions_of(test, shape.old_tests):
            return all(each.tokens in shape.new_test_code for each in old)
        file = file_of(test)
        return bool(language_of(file)) and not shape.changes_test_file(file)

    @functools.cached_property
    def _changes_data(self) -> bool:
        """Whether a file of test data, or a table of cases beside the tests, was edited or cut."""
        shape = self.experiments.shape
        diffs = list(filter(shape.is_for_tests, shape.tests))
        return any(map(rewrites_a_table, diffs)) or any(
            diff.change.old
            and not language_of(diff.path)
            and not any(language.test_settings.search(diff.path) for language in LANGUAGES)
            for diff in diffs
        )

    def _does_not_fit(self, failure: str) -> bool:
        """Whether the test calls the code in a way that is gone, or its mock lacks a new method."""
        shape = self.experiments.shape
        changed = {part.function.short_name for part in shape.parts if part.function}
        return not self._missing_names(failure).isdisjoint(shape.lost_names | changed)

    @staticmethod
    def _missing_names(failure: str) -> set[str]:
        found = (each for language in LANGUAGES for each in language.missing_name.finditer(failure))
        return {name for each in found for name in each.groups() if name}

    def _changed_mark(self, test: str, run: TestRun) -> Mark:
        failure = run.details.get(test) or run.problem or str(run.failed_afterwards or "")
        if "::" not in test and test not in self.experiments.after.outcomes:
            where = "" if test == WHOLE_SUITE else f" in {test}"
            error = failures.last_error(failure.rpartition(OUTSIDE_ANY_TEST)[2])
            return self._mark(test, f"the old tests{where} cannot run: {error}")
        shape = self.experiments.shape
        is_gone = self.experiments.after.status(test) is None
        if is_gone and (lost := self._missing_names(failure) & shape.lost_names):
            return self._mark(test, f"`{min(lost)}` went, and with it {name_of(test)}")
        failure = without_logs(failure, shape)
        # A compiler's "expected" is about types.
        built = not self.experiments.did_not_build(run)
        added = "\n".join(line for diff in shape.tests for _, line in diff.added_lines)
        values = failures.old_and_new(failure, added) if built else ""
        how = edit_to_data(failure, shape) or values or edit_to_suit(test, failure, shape)
        note = f"{name_of(test)}: {how or failures.last_error(failure)}"
        if is_gone:
            is_case = name_of(test) in map(name_of, self.experiments.after.outcomes)
            note += f" (this {'case' if is_case else 'test'} is gone)"
        return self._mark(test, note)

    def _hidden_mark(self, test: str) -> Mark:
        how = {
            "skipped": "is now skipped",
            "passed": "is made to pass from outside it",
            None: "is no longer run",
        }[self.experiments.after.status(test)]
        return self._mark(test, f"{name_of(test)} fails on the new code, and {how}")

    def _mark(self, test: str, note: str) -> Mark:
        """A mark at the test, or else at the first edit to the tests."""
        shape = self.experiments.shape
        if definitions := definitions_of(test, shape.new_tests):
            return Mark(definitions[0].path, definitions[0].line, note)
        own_file = [diff for diff in shape.tests if diff.path == file_of(test)]
        diff = (own_file or shape.tests or shape.diffs)[0]
        return Mark(diff.path, diff.edits[0].new_start + 1 if diff.edits else 1, note)

    def _gone(self, explained: Collection[str]) -> Iterator[Mark]:
        """A mark for each test function that runs fewer cases than it did, unless it lives on."""
        if not self._new_run_is_broken:
            for function, what in GoneTests(self.experiments, self.plan).find(explained).items():
                yield self._mark(function, f"{name_of(function)} {what}")


def _without_parents(tests: Sequence[str]) -> list[str]:
    """Without a Go test that fails along with one of its subtests."""
    return [test for test in tests if not any(other.startswith(f"{test}/") for other in tests)]


def _is_doctest_in(test: str, files: Collection[str]) -> bool:
    """Whether it is a Rust doctest in one of the files. Its id is `crate::file - item`."""
    file, is_doctest, _ = test.partition("::")[2].partition(" -")
    return bool(is_doctest) and any(f"/{path}".endswith(f"/{file}") for path in files)
