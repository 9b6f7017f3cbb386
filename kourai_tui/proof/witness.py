"""Finds the tests that pass now and fail on the old code, for the behaviour that changed."""

import ast
import asyncio
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from kourai_tui.events import Kind
from kourai_tui.forge.store import Entry
from kourai_tui.proof.baseline import Baseline
from kourai_tui.proof.languages import pycode
from kourai_tui.proof.languages.roles import role, split_inline_tests
from kourai_tui.proof.runners.runs import Plan, TestRun, file_of
from kourai_tui.proof.shape import Shape

_MISSING = {"ImportError", "ModuleNotFoundError", "AttributeError", "NameError"}
_MISSING_IN_SCRIPT = re.compile(r"(\w+)\)? is not a (?:function|constructor)|export named '(\w+)'")


@dataclass(frozen=True)
class WitnessSearch:
    baseline: Baseline
    shape: Shape
    kind: Kind | None
    after: TestRun
    new_tests: Collection[str]
    bodies: Mapping[str, ast.AST]

    async def run(self) -> tuple[list[str], list[str]]:
        """The witnesses, and the tests that fail on the old code for some other reason."""
        if not self.shape.code:
            return [], []
        passed = self.after.having("passed")
        for wider in (False, True):
            if wider:  # the test that was fixed may be in a file that did not look related
                await self.baseline.covering(filter(self.after.ran, passed))
            old = await self._on_old_code(passed)
            failed = [test for test in passed if self._fails(test, old)]
            sound = [test for test in failed if self._bears(test, old)]
            if sound or self.baseline.complete:
                break
        return sound, [test for test in failed if test not in sound]

    async def _on_old_code(self, passed: list[str]) -> TestRun:
        """The old source with the new tests. An old test counts only if it fails there too."""
        before = self.baseline.run
        if not self.shape.tests:
            return before
        changed, quick = {diff.path for diff in self.shape.tests}, self.baseline.quick
        doubted = (test for test in passed if before.status(test) == "failed")
        # In a slow suite, only the tests of a changed file that ran the changed code can matter.
        edited = (t for t in passed if file_of(t) in changed and (quick or self.after.ran(t)))
        tree = await asyncio.to_thread(self._old_code_with_new_tests)
        return await self.baseline.trial.run(tree, Plan.only({*self.new_tests, *doubted, *edited}))

    def _old_code_with_new_tests(self) -> str:
        store = self.baseline.trial.project.store
        tests = {d.path: d.change.new for d in self.shape.diffs if role(d.path) == "test"}
        for diff in self.shape.tests:
            if not diff.path.endswith(".rs"):
                tests[diff.path] = diff.change.new
            elif diff.path not in tests and diff.change.old:
                code = split_inline_tests(diff.path, diff.old)[0]
                source = code + split_inline_tests(diff.path, diff.new)[1]
                tests[diff.path] = Entry(diff.change.old.mode, store.write(source))
        return store.tree_with(self.baseline.tree, tests)

    def _fails(self, test: str, old: TestRun) -> bool:
        if status := old.status(test):
            return status == "failed" and (test in old.outcomes or self._could_be(test))
        # Absent there: its file, or the whole suite, did not load.
        unloaded = old.problem or (old.hits is None and old.having("failed"))
        return bool(unloaded) and self._could_be(test)

    def _could_be(self, test: str) -> bool:
        """A test that passed before is no witness, even if its file now needs the new code."""
        return self.baseline.run.status(test) != "passed"

    def _bears(self, test: str, old: TestRun) -> bool:
        shape, before, body = self.shape, self.baseline.run, self.bodies.get(test)
        errors = re.findall(r"(?m)^E .*", old.details.get(test, ""))
        named = set(re.findall(r"\w+", " ".join(errors)))
        # Failing to import a new name says that the name is new, and no more.
        by_name = test not in old.outcomes or bool(named & _MISSING and named & shape.new_names)
        by_name |= self._lacks_new_script_name(old.details.get(test, ""))
        by_name &= before.status(test) != "failed" and not before.problem
        if by_name and body and not pycode.asserts(body):
            return False
        if self.after.hits is None:
            return not (by_name and self.kind == "fix")
        ran, functions = self.after.ran(test), shape.edited_functions | shape.new_functions
        if by_name and self.kind == "fix":
            return bool(ran & shape.edited_functions)
        elsewhere = shape.outside_functions or bool(self.after.ran("") & functions)
        return bool(ran & functions) or not functions or (elsewhere and not by_name)

    def _lacks_new_script_name(self, failure: str) -> bool:
        """Whether a JavaScript test failed only for calling something that the change adds."""
        named = {found for match in _MISSING_IN_SCRIPT.findall(failure) for found in match if found}

        def holds(name: str, sources: Iterable[bytes]) -> bool:
            return any(re.search(rf"\b{re.escape(name)}\b".encode(), text) for text in sources)

        code, tests = self.shape.code, self.shape.tests
        return any(
            holds(name, (diff.new for diff in code))
            and holds(name, (diff.new for diff in tests))
            and not holds(name, (diff.old for diff in code))
            for name in named
        )
