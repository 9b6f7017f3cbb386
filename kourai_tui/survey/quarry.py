"""Samples the faults of a module, and tries each against the tests."""

import asyncio
import contextlib
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from kourai_tui.proof.experiments import Experiments, plan_for
from kourai_tui.proof.faults.kinds import Fault, Site, sites_around
from kourai_tui.proof.faults.planting import noticing
from kourai_tui.proof.languages import roles
from kourai_tui.proof.languages.language import Splice
from kourai_tui.proof.languages.source import Function, ParsedFile, Statement
from kourai_tui.proof.runners.runs import OUTSIDE_TESTS, Plan, file_of, function_of
from kourai_tui.state.surveys import Monster
from kourai_tui.survey.modules import key_of, statements_of
from kourai_tui.survey.tracing import TracedPackage

# A module gets one fault for this many statements that its tests run, within limits that are
# multiples of its language's `fault_count`.
_STATEMENTS_FOR_A_FAULT = 6
_MOST_TIMES_THE_COUNT = 5
# A project of a few modules would soon run out of monsters, so it gets up to this many times more.
_GREATEST_DEPTH = 5
# Most faults fall to the first few tests, which spares running the rest.
_FIRST_TESTS = 12
# A run of at most this share of the tests should not take this share of the suite's time.
_SMALL_SHARE_OF_TESTS = 0.25
_LARGE_SHARE_OF_TIME = 0.5
_LEAST_SECONDS_WAITED = 2
_TESTS_KEPT = 10
_TYPES = ("type", "type_annotation")
_CAST = re.compile(rb"\bcast\(\s*$")
_LINES_TO_SPOT_IN = range(2, 24)
_CAUGHT_FOR_A_KNOWN_BUG = 10


@dataclass(frozen=True)
class SampledFault:
    """A fault to try, and the tests that run its line."""

    monster: Monster
    site: Site
    tests: tuple[str, ...]


def in_turn(source: ParsedFile, traced: TracedPackage) -> list[SampledFault]:
    """Every fault in the statements that the tests run, of which a sample is the first. It blocks.

    They go by id, so an edit elsewhere in the file does not draw new ones.
    """
    statements = [each for each in statements_of(source) if each in traced.run]
    faults = _faults(source, statements_of(source))
    found = []
    for statement in statements:
        tests = _tests_running(statement, traced)
        for monster, site in faults[statement]:
            found.append(SampledFault(replace(monster, tests=tests[:_TESTS_KEPT]), site, tests))
    return sorted(found, key=lambda each: each.monster.id)


def sample_size(source: ParsedFile, statements_run: int, modules: int) -> int:
    """How many faults to try at first in one of a project's so many modules."""
    least = source.language.fault_count
    most = least * _MOST_TIMES_THE_COUNT
    depth = min(max(most // max(modules, 1), 1), least, _GREATEST_DEPTH)
    wanted = depth * min(statements_run // _STATEMENTS_FOR_A_FAULT, most)
    return max(least, wanted)


def faults_in(source: ParsedFile, function: str) -> dict[str, Monster]:
    """Every fault that fits into the function as it is now, by id."""
    functions = [each for each in source.functions if each.name == function]
    statements = [statement for each in functions for statement in each.traceable]
    faults = _faults(source, statements).values()
    return {monster.id: monster for in_statement in faults for monster, _ in in_statement}


def _faults(
    source: ParsedFile, statements: Iterable[Statement]
) -> dict[Statement, list[tuple[Monster, Site]]]:
    found: dict[Statement, list[tuple[Monster, Site]]] = {}
    seen = Counter[str]()
    for statement in statements:
        found[statement] = []
        leaves = [token.node for token in statement.tokens if token.node]
        for site in sites_around(source, leaves):
            if site.mistake == "lost_answer" and site.splices[0].text == b"0":
                continue  # most callers only ask whether there is an answer, and 0 is none either
            if _is_in_a_type(site):
                continue
            assert statement.function
            monster = _monster(site, statement.function)
            seen[monster.id] += 1
            if seen[monster.id] > 1:  # the function has the same line twice
                monster = replace(monster, id=key_of((monster.id, str(seen[monster.id]))))
            found[statement].append((monster, site))
    return found


def _is_in_a_type(site: Site) -> bool:
    """Whether the fault is in an annotation, or the type of a `cast`, which no test could see."""
    splice = site.splices[0]
    node = site.source.root.descendant_for_byte_range(splice.start, splice.end)
    while node:
        is_cast = _CAST.search(site.source.data, max(0, node.start_byte - 40), node.start_byte)
        if node.type in _TYPES or (is_cast and node.parent and node.parent.type == "argument_list"):
            return True
        node = node.parent
    return False


async def catcher_of(fault: SampledFault, traced: TracedPackage) -> str | None:
    """A test function that notices the fault; empty if none does, None if it does not compile."""
    batches = (fault.tests[:_FIRST_TESTS], fault.tests[_FIRST_TESTS:])
    plans = [plan_for(batch) for batch in batches if batch]
    if not fault.tests or runs_on_import(fault, traced):
        plans.append(Plan())
    planted = fault.site.fault()
    sound = traced.experiments.after
    failing = sound.having("failed")
    for plan in plans:
        # A test that fails anyway would end the run before the others had their turn.
        ends_early = not any("::" not in each or plan.takes(each) for each in failing)
        failed = await _noticing(traced.experiments, planted, replace(plan, ends_early=ends_early))
        if failed is None:
            return None
        if catchers := failed.difference(traced.flaky):
            # After a crash, those that never ran are among them. The first is the one that did.
            first = next((test for test in sound.outcomes if test in catchers), min(catchers))
            return function_of(first)
    return ""


async def _noticing(experiments: Experiments, fault: Fault, plan: Plan) -> frozenset[str] | None:
    """The tests that notice the fault, without giving an endless loop a whole suite's time.

    A few tests that take strangely long are timed on the true code, and then capped by that.
    """
    suite = experiments.after
    share = sum(1 for test in suite.outcomes if plan.takes(test)) / max(len(suite.outcomes), 1)
    patience = suite.seconds * _LARGE_SHARE_OF_TIME
    is_selective = experiments.trial.runner.selects and share <= _SMALL_SHARE_OF_TESTS
    if is_selective and patience > _LEAST_SECONDS_WAITED:
        with contextlib.suppress(TimeoutError):
            return await asyncio.wait_for(noticing(experiments, fault, plan), patience)
        alone = await experiments.run(experiments.variants.tip, plan, fresh=True)
        experiments = replace(experiments, after=replace(suite, seconds=alone.seconds))
    return await noticing(experiments, fault, plan)


def fit_to_spot(caught: Sequence[Monster]) -> tuple[Monster, ...]:
    """A few of the faults for Spot the bug: small ones, each in another short function."""
    small = {
        each.function: each
        for each in caught
        if each.kind not in ("dropped_step", "wrong_text")
        if each.last_line - each.first_line in _LINES_TO_SPOT_IN
    }
    return tuple(small.values())[: 1 + len(caught) // _CAUGHT_FOR_A_KNOWN_BUG]


def runs_on_import(fault: SampledFault, traced: TracedPackage) -> bool:
    """Whether its line runs outside the tests too, so that any of them may depend on it."""
    place = (fault.monster.path, fault.monster.line)
    return place in traced.experiments.after.ran(OUTSIDE_TESTS)


def _tests_running(statement: Statement, traced: TracedPackage) -> tuple[str, ...]:
    """The test functions, with those first that are most likely about the statement's function.

    They are named after its module, its class or it, or their file has many that run the line.
    """
    tests = [test for place in sorted(statement.places) for test in traced.tests_at.get(place, ())]
    module = PurePosixPath(statement.path).stem.strip("_")
    names = statement.function.name.split(".") if statement.function else []
    in_file = Counter(map(file_of, tests))

    def lateness(test: str) -> tuple[bool, bool, list[bool], int]:
        path, _, own_name = test.partition("::")
        is_doctest = roles.role(path) != "test"
        is_elsewhere = PurePosixPath(path).stem not in (f"test_{module}", f"{module}_test")
        lacks = [name.strip("_") not in own_name for name in names]
        return is_doctest, is_elsewhere, lacks, -in_file[path]

    return tuple(sorted(dict.fromkeys(map(function_of, tests)), key=lateness))


def line_before_and_after(data: bytes, splice: Splice) -> tuple[str, str]:
    """The line of a file that an edit falls on, without the edit and with it."""
    line_start = data.rfind(b"\n", 0, splice.start) + 1
    rest_of_line = data[splice.end :].partition(b"\n")[0]
    before = _one_line(data[line_start : splice.end] + rest_of_line)
    after = _one_line(data[line_start : splice.start] + splice.text + rest_of_line)
    return before, after


def _monster(site: Site, function: Function) -> Monster:
    [splice] = site.splices
    before, after = line_before_and_after(site.source.data, splice)
    return Monster(
        id=key_of((function.path, function.name, before, after)),
        path=function.path,
        line=site.line,
        function=function.name,
        kind=site.mistake,
        what=site.what,
        before=before,
        after=after,
        first_line=function.lines[0],
        last_line=function.lines[-1],
        start=splice.start,
        end=splice.end,
        replacement=splice.text.decode(errors="replace"),
    )


def _one_line(code: bytes) -> str:
    return " ".join(line.strip() for line in code.decode(errors="replace").splitlines())
