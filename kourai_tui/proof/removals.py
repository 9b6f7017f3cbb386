"""Finds the deleted code that no test ran. It cannot be traced in the new code, only in the old."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kourai_tui.proof import reach
from kourai_tui.proof.coverage import Tracer
from kourai_tui.proof.experiments import Experiments, plan_for
from kourai_tui.proof.languages.language import text
from kourai_tui.proof.languages.source import Function, ParsedFile, Statement, parse, words_of
from kourai_tui.proof.parts import Removal
from kourai_tui.proof.runners.runs import OUTSIDE_TESTS, Plan, TestRun
from kourai_tui.proof.shape import Shape
from kourai_tui.proof.witnesses.findings import Witnesses

if TYPE_CHECKING:
    from tree_sitter import Node

_EXIT = re.compile(r"(return|raise|throw|panic)\b")
_IF = re.compile(r"if\b")


@dataclass(frozen=True)
class RemovalCheck:
    """Traces what one change removed.

    Attributes:
        related: The tests that the change most likely concerns.
    """

    experiments: Experiments
    related: Plan

    async def of_a_refactor(self) -> tuple[Removal, ...]:
        """The removed statements that no test ran, but for dead code and other runtimes' code."""
        experiments = self.experiments
        shape = experiments.shape
        removals = shape.removals
        statements = [removal.statement for removal in removals]
        sources = {path: each.old for path, each in shape.comparisons.items()}
        tree = experiments.baseline.tree
        old = experiments.before
        if not _take_probes(statements):
            old = await experiments.trial.run(tree, self._plan_watching(statements))
        traced = await Tracer(experiments, tree, sources).trace(
            statements, old, self._plan, ignoring=old.having("failed")
        )
        ran = list(filter(traced.ran, statements))
        not_run = [removal for removal in removals if removal.statement not in ran]

        # A definition that no test entered and that nothing names any more was dead code.
        entered = {removal.owner for removal in set(removals).difference(not_run)}
        never_entered = {removal.owner for removal in not_run if removal.owner} - entered
        variants = experiments.variants
        named = await asyncio.to_thread(
            reach.still_named, variants.store, variants.tip, never_entered
        )
        dead = never_entered - named
        unseen = [
            removal
            for removal in not_run
            if removal.owner not in dead
            if not _was_for_another_version(removal.statement, ran, shape)
        ]
        # Tests that come with the refactor vouch for the old code too, if they pass on it.
        if unseen and shape.tests:
            ran_now = await self._run_by_new_tests(unseen, counts_failures=False)
            return tuple(removal for removal in unseen if not ran_now.get(removal))
        return tuple(unseen)

    async def unmet_guards(self, witnesses: Witnesses) -> tuple[Removal, ...]:
        """The guards that a fix dropped, and that neither an old test nor a witness meets."""
        experiments = self.experiments
        guards = [each for each in experiments.shape.removals if _is_guard(each, experiments.shape)]
        if not (guards and witnesses.sound and self._loads_whole(witnesses.on_old_code)):
            return ()
        ran = await self._run_by_new_tests(guards, counts_failures=True)
        return tuple(guard for guard in ran if not ran[guard])

    async def _run_by_new_tests(
        self, removals: Sequence[Removal], counts_failures: bool
    ) -> dict[Removal, bool]:
        """Whether the tests, as they are now, run each on the old code, as far as that is known."""
        tree = await asyncio.to_thread(self.experiments.variants.old_code_with_new_tests)
        return await self.run_by_tests_in(tree, removals, counts_failures)

    async def run_by_tests_in(
        self, tree: str, removals: Sequence[Removal], counts_failures: bool
    ) -> dict[Removal, bool]:
        """Whether the tests run each in a tree with the old code, as far as that is known."""
        experiments = self.experiments
        twins = await asyncio.to_thread(self._twins_in, tree, removals)
        statements = list(twins.values())
        run = TestRun("")
        if not _take_probes(statements):
            run = await experiments.run(tree, self._plan_watching(statements))
        if not self._loads_whole(run):
            return {}
        sources = {each.path: each.source for each in statements}
        ignored = () if counts_failures else run.having("failed")
        tracer = Tracer(experiments, tree, sources)
        traced = await tracer.trace(statements, run, self._plan, ignoring=ignored)
        known = [removal for removal in removals if twins[removal] not in traced.unknown]
        return {removal: traced.ran(twins[removal]) for removal in known}

    def _loads_whole(self, run: TestRun) -> bool:
        """Whether all the files that load on the new code did so in this run."""
        failed = run.failed_unlike(self.experiments.after)
        return not run.problem and all("::" in test for test in failed)

    @property
    def _plan(self) -> Plan:
        if self.related.whole:
            return Plan()
        reaching = self.experiments.after.hits or ()
        return plan_for({*(self.related.ids or ()), *reaching} - {OUTSIDE_TESTS})

    def _plan_watching(self, statements: Iterable[Statement]) -> Plan:
        return self._plan.watching(frozenset().union(*(each.places for each in statements)))

    def _twins_in(self, tree: str, removals: Sequence[Removal]) -> dict[Removal, Statement]:
        """Their statements in a tree where only the tests within their files differ. It blocks."""
        store = self.experiments.variants.store
        twins: dict[Statement, Statement] = {}
        for old in {each.statement.path: each.statement.source for each in removals}.values():
            mixed = parse(old.language, old.path, store.show(tree, old.path))
            twins.update(zip(_traceable_in(old), _traceable_in(mixed), strict=False))
        return {removal: twins[removal.statement] for removal in removals}


def _traceable_in(source: ParsedFile) -> list[Statement]:
    return [each for each in source.statements if each.traceable]


def _take_probes(statements: Iterable[Statement]) -> bool:
    return all(each.source.language.probe(each, 0) for each in statements)


def _is_guard(removal: Removal, shape: Shape) -> bool:
    """Whether it is an early exit for some argument, and no new code may do its work."""
    statement = removal.statement
    old = statement.function
    ifs = _ifs_around(statement)
    if not (old and ifs and _EXIT.match(text(statement.node))):
        return False
    edited = [part for part in shape.edited if (part.path, part.name) == (old.path, old.name)]
    new = edited[0].function if edited else None
    if not new or _calls_a_neighbour_anew(old, new):
        return False
    reads_an_argument = not ifs[-1].words.isdisjoint(words_of(new.signature))
    written_anew = {text(leaf) for part in shape.parts for leaf in part.fresh}
    its_names = words_of(statement.source.tokens(ifs[-1].node))
    return reads_an_argument and bool(its_names - words_of(new.code) - written_anew)


def _calls_a_neighbour_anew(old: Function, new: Function) -> bool:
    gained = words_of(new.code) - words_of(old.code)
    return any(each.short_name in gained for each in new.source.functions)


def _was_for_another_version(
    statement: Statement, ran: Collection[Statement], shape: Shape
) -> bool:
    """Whether it went with a question for the runtime's version, from an arm that never ran."""
    kept = {each.tokens for each in shape.comparisons[statement.path].new.statements}
    asks = statement.source.language.asks_for_its_version
    for question in _ifs_around(statement):
        if asks.search(question.own_text) and question.tokens not in kept:
            arm = next(each for each in question.node.children if _holds(each, statement))
            if not any(each.path == statement.path and _holds(arm, each) for each in ran):
                return True
    return False


def _ifs_around(statement: Statement) -> list[Statement]:
    """The `if` statements that it stands in, outermost first."""
    around = [each for each in statement.source.statements if _holds(each.node, statement)]
    return [each for each in around if each != statement and _IF.match(text(each.node))]


def _holds(node: Node, statement: Statement) -> bool:
    return node.start_byte <= statement.node.start_byte < node.end_byte
