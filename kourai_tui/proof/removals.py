"""Finds the deleted code that no test ran. It cannot be traced in the new code, only in the old."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from kourai_tui.proof import reach
from kourai_tui.proof.coverage import Tracer
from kourai_tui.proof.experiments import Experiments, plan_for
from kourai_tui.proof.languages.language import text
from kourai_tui.proof.languages.source import ParsedFile, Statement, parse, words_of
from kourai_tui.proof.parts import Removal
from kourai_tui.proof.runners.runs import OUTSIDE_TESTS, Plan, TestRun
from kourai_tui.proof.shape import Shape
from kourai_tui.proof.witness import Witnesses

_EXITS = ("return", "raise", "throw", "panic")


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
        removals = [each for each in shape.removals if not _is_for_one_version(each.statement)]
        if not removals:
            return ()
        statements = [removal.statement for removal in removals]
        sources = {path: each.old for path, each in shape.comparisons.items()}
        tree = experiments.baseline.tree
        old = await self._watching(tree, statements, experiments.before)
        traced = await Tracer(experiments, tree, sources).trace(
            statements, old, self._plan, ignoring=old.having("failed")
        )
        not_run = [removal for removal in removals if not traced.ran(removal.statement)]

        # A definition that no test entered and that nothing names any more was dead code.
        entered = {removal.owner for removal in set(removals).difference(not_run)}
        never_entered = {removal.owner for removal in not_run if removal.owner} - entered
        variants = experiments.variants
        named = await asyncio.to_thread(
            reach.still_named, variants.store, variants.tip, never_entered
        )
        dead = never_entered - named
        return tuple(removal for removal in not_run if removal.owner not in dead)

    async def beside_a_fix(self, witnesses: Witnesses) -> tuple[Removal, ...]:
        """The guards that went, and that no test met: neither an old one nor a witness."""
        experiments = self.experiments
        guards = dropped_guards(experiments.shape)
        failed_there = witnesses.on_old_code.having("failed")
        if not (guards and witnesses.sound and set(witnesses.sound) <= set(failed_there)):
            return ()
        variants = experiments.variants
        tree = await asyncio.to_thread(variants.old_code_with_new_tests)
        twins = await asyncio.to_thread(
            lambda: {guard: self._twin_in(tree, guard.statement) for guard in guards}
        )
        statements = list(twins.values())
        sources = {each.path: each.source for each in statements}
        run = await self._watching(tree, statements, TestRun(""))
        traced = await Tracer(experiments, tree, sources).trace(statements, run, self._plan)
        return tuple(guard for guard in guards if twins[guard] in traced.missed)

    @property
    def _plan(self) -> Plan:
        if self.related.whole:
            return Plan()
        reaching = self.experiments.after.hits or ()
        return plan_for({*(self.related.ids or ()), *reaching} - {OUTSIDE_TESTS})

    async def _watching(
        self, tree: str, statements: Sequence[Statement], otherwise: TestRun
    ) -> TestRun:
        """A run that traces the statements, unless they all take probes."""
        if all(each.source.language.probe(each, 0) for each in statements):
            return otherwise
        watch = frozenset(place for statement in statements for place in statement.places)
        plan = self._plan.watching(watch)
        if tree == self.experiments.baseline.tree:
            return await self.experiments.trial.run(tree, plan)
        return await self.experiments.run(tree, plan)  # a witness may hang there

    def _twin_in(self, tree: str, statement: Statement) -> Statement:
        """The same statement in a tree where its file may hold other tests. It blocks."""
        old = statement.source
        data = self.experiments.variants.store.show(tree, old.path)
        mixed = parse(old.language, old.path, data)
        return _traceable(mixed)[_traceable(old).index(statement)]


def dropped_guards(shape: Shape) -> list[Removal]:
    """The early exits that edited functions lost, with a name that the change took up nowhere."""
    found = []
    taken_up = {text(leaf) for part in shape.parts for leaf in part.fresh}
    edited = {(part.path, part.name): part.function for part in shape.edited}
    for removal in shape.removals:
        statement = removal.statement
        guard = _guard_around(statement)
        now = edited.get((statement.path, statement.function.name)) if statement.function else None
        if guard and now and not _is_for_one_version(statement):
            names = words_of(statement.source.tokens(guard.node))
            if names - words_of(now.code) - taken_up:
                found.append(removal)
    return found


def _guard_around(statement: Statement) -> Statement | None:
    """The `if` whose branch this statement is, if the statement leaves its function."""
    ifs = _ifs_around(statement)
    return ifs[-1] if ifs and text(statement.node).startswith(_EXITS) else None


def _is_for_one_version(statement: Statement) -> bool:
    """Whether the runtime's version decides if it runs, so that one run cannot cover each case."""
    pattern = statement.source.language.asks_for_its_version
    return any(pattern.search(each.own_text) for each in _ifs_around(statement))


def _ifs_around(statement: Statement) -> list[Statement]:
    """Outermost first."""
    return [
        each
        for each in statement.source.statements
        if each.start < statement.start < each.end and text(each.node).startswith(("if ", "if("))
    ]


def _traceable(source: ParsedFile) -> list[Statement]:
    return [each for each in source.statements if each.traceable]
