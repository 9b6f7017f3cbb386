"""Finds the tests that pass now and fail on the old code, for the behaviour that changed."""

import ast
import asyncio
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from kourai_tui.events import Kind
from kourai_tui.forge.store import Entry
from kourai_tui.proof.baseline import Baseline
from kourai_tui.proof.environments.old_code import lacked_old_packages
from kourai_tui.proof.languages import pycode
from kourai_tui.proof.languages.roles import role, split_inline_tests
from kourai_tui.proof.runners.runs import OUTSIDE_TESTS, Plan, TestRun, file_of
from kourai_tui.proof.shape import Shape

_MISSING_NAME_ERRORS = {"ImportError", "ModuleNotFoundError", "AttributeError", "NameError"}
_MISSING_JAVASCRIPT_NAME = re.compile(
    r"(\w+)\)? is not a (?:function|constructor)|export named '(\w+)'"
)


@dataclass(frozen=True)
class Witnesses:
    """The tests that pass on the new code and fail on the old.

    Attributes:
        sound: Those that fail there for the behaviour that changed.
        hollow: Those that fail there for some other reason, and so prove nothing.
    """

    sound: tuple[str, ...] = ()
    hollow: tuple[str, ...] = ()


@dataclass(frozen=True)
class WitnessSearch:
    """Tries the tests that pass on the new code against the old code.

    Attributes:
        kind: The kind of change that was asked for, if any.
        after: The tests on the new code, with the changed lines traced.
        bodies: The syntax of the new tests, by id.
        tip: The tree of the new code.
    """

    baseline: Baseline
    shape: Shape
    kind: Kind | None
    after: TestRun
    new_tests: Collection[str]
    bodies: Mapping[str, ast.AST]
    tip: str

    async def run(self) -> Witnesses:
        """Search with what is known of the old code, and run more of it if that finds none."""
        if not self.shape.code:
            return Witnesses()
        passed = self.after.having("passed")
        found = await self._search(passed)
        if found.sound or self.baseline.complete:
            return found
        # The test that was fixed may be in a file that did not look related.
        await self.baseline.covering(test for test in passed if self.after.ran(test))
        return await self._search(passed)

    async def _search(self, passed: list[str]) -> Witnesses:
        old = await self._run_on_old_code(passed)
        failed = [test for test in passed if self._fails_on_old_code(test, old)]
        trial = self.baseline.trial
        lacking = await asyncio.to_thread(
            lacked_old_packages, trial.copy.environments, self.baseline.tree, self.tip, old, failed
        )
        others = [test for test in failed if test not in lacking]
        sound = tuple(test for test in others if self._fails_for_the_change(test, old))
        return Witnesses(sound, hollow=tuple(test for test in failed if test not in sound))

    async def _run_on_old_code(self, passed: list[str]) -> TestRun:
        """Run the candidates on the old source, with the test files as they are now.

        A test that failed before is run too: it counts only if the edits to the tests alone do
        not make it pass.
        """
        before = self.baseline.run
        if not self.shape.tests:
            return before
        changed_files = {diff.path for diff in self.shape.tests}
        failed_before = [test for test in passed if before.status(test) == "failed"]
        maybe_edited = [test for test in passed if file_of(test) in changed_files]
        if not self.baseline.quick:  # only those that ran the changed code can matter
            maybe_edited = [test for test in maybe_edited if self.after.ran(test)]
        tree = await asyncio.to_thread(self._old_code_with_new_tests)
        plan = Plan.only({*self.new_tests, *failed_before, *maybe_edited})
        return await self.baseline.trial.run(tree, plan)

    def _old_code_with_new_tests(self) -> str:
        """Store that tree. A Rust file gets its old code and its new inline tests. It blocks."""
        store = self.baseline.trial.project.store
        entries = {
            diff.path: diff.change.new for diff in self.shape.diffs if role(diff.path) == "test"
        }
        for diff in self.shape.tests:
            if not diff.path.endswith(".rs"):
                entries[diff.path] = diff.change.new
            elif diff.path not in entries and diff.change.old:
                old_code, _ = split_inline_tests(diff.path, diff.old)
                _, new_tests = split_inline_tests(diff.path, diff.new)
                entries[diff.path] = Entry(diff.change.old.mode, store.write(old_code + new_tests))
        return store.tree_with(self.baseline.tree, entries)

    def _fails_on_old_code(self, test: str, old: TestRun) -> bool:
        if test in old.outcomes:
            return old.outcomes[test] == "failed"
        # A test that passed before is no witness, even if its file now needs the new code.
        if self.baseline.run.status(test) == "passed":
            return False
        if status_of_its_file := old.status(test):
            return status_of_its_file == "failed"
        # The test is absent there, which counts if its file, or the whole suite, did not load.
        return bool(old.problem or (old.hits is None and old.having("failed")))

    def _fails_for_the_change(self, test: str, old: TestRun) -> bool:
        """Whether a failure on the old code says something about the behaviour that changed."""
        shape = self.shape
        only_lacks_a_name = self._only_lacks_a_new_name(test, old)
        body = self.bodies.get(test)
        if only_lacks_a_name and body and not pycode.asserts(body):
            return False
        is_traced = self.after.hits is not None
        ran = self.after.ran(test)
        if only_lacks_a_name and self.kind == "fix":
            # A fix changes what old code does, so the test must be seen to run some.
            return is_traced and bool(ran & shape.edited_functions)
        if not is_traced or not shape.functions or ran & shape.functions:
            return True
        # It ran no changed function, but may depend on a constant or on what ran on import.
        ran_on_import = self.after.ran(OUTSIDE_TESTS) & shape.functions
        return bool(shape.outside_functions or ran_on_import) and not only_lacks_a_name

    def _only_lacks_a_new_name(self, test: str, old: TestRun) -> bool:
        """Whether a test failed on the old code only for using something that the change adds.

        Such a failure says that the name is new, and no more.
        """
        before = self.baseline.run
        if before.status(test) == "failed" or before.problem:
            return False
        if test not in old.outcomes:  # its file did not load
            return True
        failure = old.details.get(test, "")
        return self._lacks_new_python_name(failure) or self._lacks_new_javascript_name(failure)

    def _lacks_new_python_name(self, failure: str) -> bool:
        error_lines = re.findall(r"(?m)^E .*", failure)
        words = set(re.findall(r"\w+", " ".join(error_lines)))
        return bool(words & _MISSING_NAME_ERRORS and words & self.shape.new_names)

    def _lacks_new_javascript_name(self, failure: str) -> bool:
        missing = {
            called or imported for called, imported in _MISSING_JAVASCRIPT_NAME.findall(failure)
        }
        return any(
            _mentions(name, (diff.new for diff in self.shape.code))
            and _mentions(name, (diff.new for diff in self.shape.tests))
            and not _mentions(name, (diff.old for diff in self.shape.code))
            for name in missing
        )


def _mentions(name: str, sources: Iterable[bytes]) -> bool:
    word = rf"\b{re.escape(name)}\b".encode()
    return any(re.search(word, source) for source in sources)
