"""Runs the tests that a verdict needs, on the new code and on the old."""

import ast
import asyncio
import dataclasses
import functools
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from kourai_tui.events import Kind, Mark, Objection
from kourai_tui.proof import reach
from kourai_tui.proof.baseline import Baseline
from kourai_tui.proof.languages import pycode
from kourai_tui.proof.preflight.blame import WHOLE_RUN, Blame, Blocked, not_passing
from kourai_tui.proof.related import related_tests
from kourai_tui.proof.rewrites import Rewrites
from kourai_tui.proof.runners.runs import (
    OUTSIDE_TESTS,
    Place,
    Plan,
    TestRun,
    file_of,
    function_of,
)
from kourai_tui.proof.shape import Shape
from kourai_tui.proof.statements import Removal, Statement
from kourai_tui.proof.trial import Trial
from kourai_tui.proof.witness import Witnesses, WitnessSearch


@dataclass(frozen=True)
class NotInstalled:
    """An environment that was not built: the names of its packages, and the reason."""

    packages: str
    why: str


@dataclass(frozen=True)
class Evidence:
    """All that running the tests showed about one change.

    Attributes:
        before: The tests on the old code, as far as they were run.
        after: The tests on the new code.
        before_is_whole: Whether `before` covers the whole suite.
        traced_in_part: Line hits come from the related tests alone.
        broke_the_run: The tests could run before the change and cannot now.
        new_tests: Tests that the old code does not have, under this or another name.
        newly_failing: Tests that failed twice on the new code, and not on the old.
        still_failing: Tests that fail on both.
        suspects: Old failures that run the changed code: the fix may be partial.
        flaky: Tests that both passed and failed on the new code.
        witnesses: Tests that pass now, fail on the old code, and run what changed.
        hollow: Tests that fail on the old code for some other reason than what changed.
        lost: Tests that no longer run, though the diff does not show them removed.
        uncovered: Changed statements that no test ran; None where that was not measured.
        unguarded: Those that no sound test from before the change ran.
        unseen: What a refactor removed although no test ran it on the old code.
        out_of_reach: Why some changed files were beyond the tests that ran.
        bodies: The syntax of the witnesses and the new tests, by id.
        blocked: Tests that do not pass because of the copy. They count as no other failure.
        not_installed: The dependencies for want of which the tests say nothing.
    """

    before: TestRun
    after: TestRun
    before_is_whole: bool = False
    traced_in_part: bool = False
    broke_the_run: bool = False
    new_tests: tuple[str, ...] = ()
    newly_failing: tuple[str, ...] = ()
    still_failing: tuple[str, ...] = ()
    suspects: tuple[str, ...] = ()
    flaky: tuple[str, ...] = ()
    witnesses: tuple[str, ...] = ()
    hollow: tuple[str, ...] = ()
    lost: tuple[Mark, ...] = ()
    uncovered: tuple[Statement, ...] | None = None
    unguarded: tuple[Statement, ...] | None = None
    unseen: tuple[Removal, ...] = ()
    out_of_reach: tuple[Objection, ...] = ()
    bodies: Mapping[str, ast.AST] = field(default_factory=dict)
    blocked: Blocked = field(default_factory=Blocked)
    not_installed: tuple[NotInstalled, ...] = ()


@dataclass(frozen=True)
class _Failures:
    """The tests that failed on the new code, by what they did on the old and when repeated."""

    old: tuple[str, ...]
    new: tuple[str, ...]
    flaky: tuple[str, ...]


@dataclass(frozen=True)
class Examination:
    """Gathers the evidence about the change from the baseline's tree to `tip`.

    Attributes:
        kind: The kind of change that was asked for, if any.
    """

    baseline: Baseline
    blame: Blame
    tip: str
    shape: Shape
    rewrites: Rewrites
    kind: Kind | None

    async def related(self) -> Plan:
        """The tests that the change most likely concerns; all, unless fewer would save time."""
        await self.baseline.settle()
        if self.baseline.quick or not self._trial.runner.selects:
            return Plan()
        return await asyncio.to_thread(lambda: self._related)

    async def gather(
        self, whole: bool, traced: TestRun | None = None, known_flaky: Sequence[str] = ()
    ) -> Evidence:
        """Run the tests on the new code, and on the old as far as needed to compare them.

        Args:
            whole: Whether to run the whole suite, or only the related tests.
            traced: A run whose line hits suffice, so that the whole suite can go untraced.
            known_flaky: Tests that an earlier run of the related tests found flaky on this code.
        """
        related = await self.related()
        plan = Plan() if whole else related
        after = await self._run_on_new_code(plan, traced)
        doubtful = [test for test, status in after.outcomes.items() if status != "passed"]
        before = await self.baseline.covering([*doubtful, *(related.ids or ())])
        blocked = await self._blocked_by_copy(before, after)
        failures = await self._sort_failures(before, after, blocked)

        new_tests = self._new_tests(before, after)
        bodies = await asyncio.to_thread(self._bodies, new_tests)
        witnesses = await self._find_witnesses(after, new_tests, bodies)
        flaky = (*failures.flaky, *(test for test in known_flaky if test not in failures.new))
        if whole and self._trial.runner.selects:
            flaky += await self._flaky_witnesses(witnesses.sound, after, traced)

        unguarded = self._statements_not_run(after, ignoring=[*new_tests, *failures.old])
        held_as_refactor = self.kind not in ("fix", "feature") and not witnesses.sound
        falls_short = unguarded != () or failures.new or failures.flaky or after.problem
        unseen: tuple[Removal, ...] = ()
        # A refactor that already falls short is not worth another run.
        if held_as_refactor and not falls_short:
            unseen = await self._removals_not_run(after, related)

        return Evidence(
            before=self.baseline.run,
            after=after,
            before_is_whole=self.baseline.complete,
            traced_in_part=bool(traced) or not plan.whole,
            broke_the_run=bool(after.problem and not before.problem and before.collected),
            new_tests=new_tests,
            newly_failing=failures.new,
            still_failing=failures.old,
            suspects=tuple(test for test in failures.old if after.ran(test) & self.shape.functions),
            flaky=tuple(dict.fromkeys(flaky)),
            witnesses=tuple(test for test in witnesses.sound if test not in flaky),
            hollow=witnesses.hollow,
            lost=tuple(self._lost_tests(before, after, plan)),
            uncovered=self._statements_not_run(after),
            unguarded=unguarded,
            unseen=unseen,
            bodies={**bodies, **await asyncio.to_thread(self._bodies, witnesses.sound)},
            blocked=blocked,
        )

    @property
    def _trial(self) -> Trial:
        return self.baseline.trial

    @functools.cached_property
    def _related(self) -> Plan:
        return related_tests(self._trial.project.store, self.tip, self.shape)

    async def _run_on_new_code(self, plan: Plan, traced: TestRun | None) -> TestRun:
        """Run the plan with the changed lines traced, or else take the line hits from `traced`."""
        if not traced:
            return await self._trial.run(self.tip, plan.watching(self.shape.watch))
        after = await self._trial.run(self.tip, plan)
        hits = dict(traced.hits or {})
        # Whether a failing test runs the changed code matters, so those are always traced.
        untraced = [test for test in after.having("failed") if test not in traced.outcomes]
        if untraced:
            more = await self._trial.run(self.tip, Plan.only(untraced).watching(self.shape.watch))
            hits = {**(more.hits or {}), **hits}
        return dataclasses.replace(after, hits=hits)

    async def _blocked_by_copy(self, before: TestRun, after: TestRun) -> Blocked:
        """The tests that do not pass on the new code for want of something in the copy."""
        old = []
        new = []
        for test in not_passing(after, with_skipped=self._trial.runner.selects):
            if test == WHOLE_RUN:
                if before.problem:
                    old.append(test)
            elif before.status(self._old_id(test)) == after.status(test):
                old.append(test)
            elif after.status(test) == "failed":
                new.append(test)
        return await self.blame.blocked(self.tip, after, old, new)

    async def _sort_failures(self, before: TestRun, after: TestRun, blocked: Blocked) -> _Failures:
        """Tell old failures from new ones, and repeat the new ones to find those that are flaky."""
        failing = [test for test in after.having("failed") if test not in blocked.tests]
        old = tuple(test for test in failing if before.status(self._old_id(test)) == "failed")
        others = [test for test in failing if test not in old]
        if not others:
            return _Failures(old, new=(), flaky=())
        # A quick suite is repeated as it ran, so that a failure that depends on order repeats too.
        plan = Plan() if self.baseline.quick else Plan.only(others)
        again = await self._trial.run(self.tip, plan, fresh=True)
        return _Failures(
            old,
            new=tuple(test for test in others if again.status(test) != "passed"),
            flaky=tuple(test for test in others if again.status(test) == "passed"),
        )

    def _new_tests(self, before: TestRun, after: TestRun) -> tuple[str, ...]:
        old_ids = {self._old_id(test) for test in before.known_tests}
        new_tests = []
        for test in after.known_tests:
            old_id = self._old_id(test)
            # A test has a status without being listed where its file did not load.
            if old_id not in old_ids and not before.status(old_id):
                new_tests.append(test)
        return tuple(sorted(new_tests))

    async def _find_witnesses(
        self, after: TestRun, new_tests: Sequence[str], bodies: Mapping[str, ast.AST]
    ) -> Witnesses:
        if self.kind == "refactor":
            return Witnesses()
        search = WitnessSearch(
            self.baseline, self.shape, self.kind, after, new_tests, bodies, self.tip
        )
        return await search.run()

    async def _flaky_witnesses(
        self, witnesses: Sequence[str], after: TestRun, traced: TestRun | None
    ) -> tuple[str, ...]:
        """The witnesses that do not pass a second time on the new code."""
        if traced and traced.outcomes is not after.outcomes:  # that run was a repeat already
            witnesses = [test for test in witnesses if traced.status(test) != "passed"]
        if not witnesses:
            return ()
        again = await self._trial.run(self.tip, Plan.only(witnesses), fresh=True)
        return tuple(test for test in witnesses if again.status(test) != "passed")

    def _statements_not_run(
        self, after: TestRun, ignoring: Collection[str] = ()
    ) -> tuple[Statement, ...] | None:
        """The changed statements that no test ran, some tests aside; None if none was traced."""
        if after.hits is None:
            return None
        counted = set(after.hits).difference(ignoring, after.having("skipped"))
        ran = _union(after.hits[test] for test in counted)
        statements = self.shape.statements
        return tuple(statement for statement in statements if ran.isdisjoint(statement.places))

    async def _removals_not_run(self, after: TestRun, related: Plan) -> tuple[Removal, ...]:
        """The removed statements that no test ran, dead code aside.

        Deleted lines cannot be traced in the new code, so they are traced in the old.
        """
        removals = self.shape.removals
        if not removals:
            return ()
        plan = Plan()
        if not related.whole:
            tests = {*(related.ids or ()), *(after.hits or ())} - {OUTSIDE_TESTS}
            plan = Plan.only([self._old_id(test) for test in tests])
        watch = _union(removal.statement.places for removal in removals)
        old = await self._trial.run(self.baseline.tree, plan.watching(watch))
        ran = _union(old.ran(test) for test in (OUTSIDE_TESTS, *old.having("passed")))
        not_run = [removal for removal in removals if ran.isdisjoint(removal.statement.places)]

        # A definition that no test entered and that nothing names any more was dead code.
        entered = {removal.owner for removal in set(removals).difference(not_run)}
        never_entered = {removal.owner for removal in not_run if removal.owner} - entered
        store = self._trial.project.store
        named = await asyncio.to_thread(reach.still_named, store, self.tip, never_entered)
        dead = never_entered - named
        return tuple(removal for removal in not_run if removal.owner not in dead)

    def _lost_tests(self, before: TestRun, after: TestRun, plan: Plan) -> Iterator[Mark]:
        """A mark for each test function that runs fewer cases than it did, or none."""
        if after.problem or (after.hits is None and after.having("failed")):
            return  # a file that does not compile takes its tests with it
        cases_before = Counter[str]()
        files_run = {file_of(test) for test in after.outcomes if "::" in test}
        for test in before.known_tests:
            expected = plan.takes(self._new_id(test)) and before.status(test) != "skipped"
            file_did_not_load = after.status(test) == "failed" and test not in after.outcomes
            file_loads_now = before.status(test) == "failed" and test in files_run
            if expected and not file_did_not_load and not file_loads_now:
                cases_before[function_of(test)] += 1
        cases_now = Counter(
            function_of(self._old_id(test))
            for test, status in after.outcomes.items()
            if status != "skipped"
        )
        for function in sorted((cases_before - cases_now).keys() - self.rewrites.removed):
            name = function.partition("::")[2] or function
            what = "has fewer cases" if cases_now[function] else "no longer runs"
            yield Mark(file_of(function), 1, f"test {name} {what}")

    def _old_id(self, test: str) -> str:
        """The id that a test had before the change, which may have renamed or moved it."""
        function = function_of(test)
        for old, new in self.rewrites.moved.items():
            if new == function:
                return old + test.removeprefix(function)
        return test

    def _new_id(self, test: str) -> str:
        """The id that an old test has after the change."""
        function = function_of(test)
        return self.rewrites.moved.get(function, function) + test.removeprefix(function)

    def _bodies(self, tests: Iterable[str]) -> dict[str, ast.AST]:
        """The syntax of each of these tests that is a Python function. It blocks."""
        sources = {diff.path: diff.new for diff in self.shape.diffs}
        bodies: dict[str, ast.AST] = {}
        for test in tests:
            path, _, name = function_of(test).partition("::")
            if path.endswith(".py") and path not in sources:
                sources[path] = self._trial.project.store.show(self.tip, path)
            functions = pycode.functions(pycode.parse(sources.get(path, b"")))
            if name in functions:
                bodies[test] = functions[name]
        return bodies


def _union(places: Iterable[frozenset[Place]]) -> frozenset[Place]:
    return frozenset[Place]().union(*places)
