"""Runs the tests that a verdict needs, on the new code and on the old."""

import ast
import asyncio
import dataclasses
import functools
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from kourai_tui.events import Kind, Mark, Objection
from kourai_tui.proof import reach
from kourai_tui.proof.baseline import Baseline
from kourai_tui.proof.languages import pycode
from kourai_tui.proof.related import related_tests
from kourai_tui.proof.rewrites import Rewrites
from kourai_tui.proof.runners.runs import Place, Plan, TestRun, file_of
from kourai_tui.proof.shape import Removal, Shape, Statement
from kourai_tui.proof.witness import WitnessSearch


@dataclass(frozen=True)
class Evidence:
    """
    Attributes:
        traced_in_part: Line hits come from the related tests alone.
        broke_the_run: The tests could run before the change and cannot now.
        suspects: Old failures that run the changed code: the fix may be partial.
        witnesses: Tests that pass now, fail on the old code, and run what changed.
        hollow: Tests that fail on the old code for some other reason than what changed.
        lost: Tests that no longer run, though the diff does not show them removed.
        uncovered: Changed statements that no test ran; None where that was not measured.
        unguarded: Those that no sound test from before the change ran.
        unseen: What a refactor removed although no test ran it on the old code.
        out_of_reach: Why some changed files were beyond the tests that ran.
        bodies: The syntax of the witnesses and the new tests, by id.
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


@dataclass(frozen=True)
class Examination:
    """One change under test."""

    baseline: Baseline
    tip: str
    shape: Shape
    rewrites: Rewrites
    kind: Kind | None

    async def related(self) -> Plan:
        """The tests that it most likely concerns; all, unless running fewer is worth while."""
        await self.baseline.settle()
        if self.baseline.quick or not self.baseline.trial.runner.selects:
            return Plan()
        return await asyncio.to_thread(lambda: self._related)

    @functools.cached_property
    def _related(self) -> Plan:
        return related_tests(self.baseline.trial.project.store, self.tip, self.shape)

    async def gather(self, whole: bool, traced: TestRun | None = None) -> Evidence:
        """`traced` is a run whose line hits suffice, so that the whole suite can go untraced."""
        trial, shape, related = self.baseline.trial, self.shape, await self.related()
        plan = Plan() if whole else related
        after = await trial.run(self.tip, plan if traced else plan.watching(shape.watch))
        if traced:
            after = await self._with_hits(after, traced)
        doubtful = [test for test, status in after.outcomes.items() if status != "passed"]
        before = await self.baseline.covering([*doubtful, *(related.ids or ())])

        failing = after.having("failed")
        still = [test for test in failing if before.status(self._old_id(test)) == "failed"]
        fresh = [test for test in failing if test not in still]
        newly = await self._failing_again(fresh)
        flaky = [test for test in fresh if test not in newly]

        old_ids = {self._old_id(test) for test in before.collected or before.outcomes}
        new = [t for t in after.collected or after.outcomes if self._old_id(t) not in old_ids]
        new = sorted(test for test in new if not before.status(self._old_id(test)))
        bodies = await asyncio.to_thread(self._bodies, new)
        witnesses, hollow = (
            ([], [])
            if self.kind == "refactor"
            else await WitnessSearch(self.baseline, shape, self.kind, after, new, bodies).run()
        )
        if whole and trial.runner.selects:
            flaky += await self._not_passing_again(witnesses, after, traced)
        unguarded = self._missed(after, [*new, *still])
        as_refactor = self.kind not in ("fix", "feature") and not witnesses
        # A refactor that already falls short is not worth another run.
        open_case = as_refactor and unguarded == () and not (fresh or after.problem)
        changed = shape.edited_functions | shape.new_functions
        return Evidence(
            self.baseline.run,
            after,
            before_is_whole=self.baseline.complete,
            traced_in_part=bool(traced) or not plan.whole,
            broke_the_run=bool(after.problem and not before.problem and before.collected),
            new_tests=tuple(new),
            newly_failing=tuple(newly),
            still_failing=tuple(still),
            suspects=tuple(test for test in still if after.ran(test) & changed),
            flaky=tuple(flaky),
            witnesses=tuple(test for test in witnesses if test not in flaky),
            hollow=tuple(hollow),
            lost=tuple(self._lost(before, after, plan)),
            uncovered=self._missed(after, ()),
            unguarded=unguarded,
            unseen=await self._unseen(after, related) if open_case else (),
            out_of_reach=tuple(reach.gaps(shape, after, trial.tested_folder)),
            bodies={**bodies, **await asyncio.to_thread(self._bodies, witnesses)},
        )

    async def _with_hits(self, after: TestRun, traced: TestRun) -> TestRun:
        hits = dict(traced.hits or {})
        if failing := [test for test in after.having("failed") if test not in traced.outcomes]:
            plan = Plan.only(failing).watching(self.shape.watch)
            hits = {**((await self.baseline.trial.run(self.tip, plan)).hits or {}), **hits}
        return dataclasses.replace(after, hits=hits)

    async def _not_passing_again(
        self, witnesses: list[str], after: TestRun, traced: TestRun | None
    ) -> list[str]:
        if traced and traced.outcomes is not after.outcomes:  # that run was a repeat already
            witnesses = [test for test in witnesses if traced.status(test) != "passed"]
        if not witnesses:
            return []
        again = await self.baseline.trial.run(self.tip, Plan.only(witnesses), fresh=True)
        return [test for test in witnesses if again.status(test) != "passed"]

    async def _unseen(self, after: TestRun, related: Plan) -> tuple[Removal, ...]:
        """Deleted lines cannot be traced in the new code, so they are traced in the old."""
        trial, removals = self.baseline.trial, self.shape.removals
        if not removals:
            return ()
        tests = {*(related.ids or ()), *(test for test in after.hits or () if test)}
        plan = Plan() if related.whole else Plan.only([self._old_id(test) for test in tests])
        watch = frozenset[Place]().union(*(removal.statement.places for removal in removals))
        old = await trial.run(self.baseline.tree, plan.watching(watch))
        ran = old.ran("").union(*map(old.ran, old.having("passed")))
        unseen = [removal for removal in removals if ran.isdisjoint(removal.statement.places)]
        # A definition that no test entered and that nothing names any more was dead code.
        entered = {removal.owner for removal in set(removals).difference(unseen)}
        dead = {removal.owner for removal in unseen} - entered - {""}
        dead -= await asyncio.to_thread(reach.still_named, trial.project.store, self.tip, dead)
        return tuple(removal for removal in unseen if removal.owner not in dead)

    def _old_id(self, test: str) -> str:
        function, bracket, case = test.partition("[")
        origin = next(
            (old for old, new in self.rewrites.moved.items() if new == function), function
        )
        return origin + bracket + case

    def _new_id(self, test: str) -> str:
        function, bracket, case = test.partition("[")
        return self.rewrites.moved.get(function, function) + bracket + case

    async def _failing_again(self, tests: list[str]) -> list[str]:
        if not tests:
            return []
        # A quick suite is repeated as it ran, so that a failure that depends on order repeats too.
        plan = Plan() if self.baseline.quick else Plan.only(tests)
        again = await self.baseline.trial.run(self.tip, plan, fresh=True)
        return [test for test in tests if again.status(test) != "passed"]

    def _lost(self, before: TestRun, after: TestRun, plan: Plan) -> Iterable[Mark]:
        if after.problem or (after.hits is None and after.having("failed")):
            return  # a file that does not compile takes its tests with it
        had, has = Counter[str](), Counter[str]()
        for test in before.collected or before.outcomes:
            if plan.takes(self._new_id(test)) and before.status(test) != "skipped":
                function = test.partition("[")[0]
                had[function] += after.status(test) != "failed" or test in after.outcomes
        for test, status in after.outcomes.items():
            has[self._old_id(test).partition("[")[0]] += status != "skipped"
        for test in sorted((had - has).keys() - self.rewrites.removed):
            what = "has fewer cases" if has[test] else "no longer runs"
            yield Mark(file_of(test), 1, f"test {test.partition('::')[2] or test} {what}")

    def _missed(self, after: TestRun, without: Collection[str]) -> tuple[Statement, ...] | None:
        if after.hits is None:
            return None
        counted = set(after.hits).difference(without, after.having("skipped"))
        ran = frozenset[Place]().union(*(after.hits[test] for test in counted))
        return tuple(s for s in self.shape.statements if ran.isdisjoint(s.places))

    def _bodies(self, tests: Iterable[str]) -> dict[str, ast.AST]:
        store, found = self.baseline.trial.project.store, dict[str, ast.AST]()
        sources = {diff.path: diff.new for diff in self.shape.diffs}
        for test in tests:
            path, _, name = test.partition("[")[0].partition("::")
            if path.endswith(".py") and path not in sources:
                sources[path] = store.show(self.tip, path)
            if node := pycode.functions(pycode.parse(sources.get(path, b""))).get(name):
                found[test] = node
        return found
