"""Looks for a fault that a test caught before it was edited, and that no test catches now."""

import asyncio
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from kourai_tui.proof.added_tests import only_grew
from kourai_tui.proof.evidence import Evidence
from kourai_tui.proof.experiments import Experiments, defined_in, plan_for
from kourai_tui.proof.faults.kinds import Fault, Site, emptying, sites_around
from kourai_tui.proof.faults.new_tests import functions_called
from kourai_tui.proof.faults.planting import noticing
from kourai_tui.proof.gone_tests import checked_values
from kourai_tui.proof.languages.source import Function, TestDefinition, words_of
from kourai_tui.proof.runners.runs import Plan
from kourai_tui.proof.shape import Shape, source_of

_MOST_COMPARED = 3


async def once_caught(experiments: Experiments, found: Evidence) -> tuple[Fault, ...]:
    """The first such fault in the code that the edited tests call, changed or not."""
    shape = experiments.shape
    helpers = list(_edited_helpers(shape))
    cut_down = [each for each in shape.old_tests if _may_check_less(each, helpers, shape)]
    before = found.before
    sound = [test for test in before.known_tests if before.status(test) in ("passed", None)]
    tests = defined_in(sound, cut_down)
    behaviour = found.behaviour
    is_objected_to = behaviour.changed or behaviour.hidden or behaviour.gone
    if not tests or is_objected_to or behaviour.follows_internals:
        return ()
    called = await asyncio.to_thread(functions_called, experiments, cut_down, helpers)
    comparison = _Comparison(experiments, plan_for(tests), _tests_now(found, shape))
    sites = [site for _, function in called for site in _small_faults(function)]
    random.Random(experiments.variants.tip).shuffle(sites)
    for site in sites[:_MOST_COMPARED]:
        if await comparison.is_newly_missed(site.fault()):
            return (site.fault(),)
    # Small faults may all change nothing. If the tests catch none, a gross one decides.
    if called and not comparison.has_caught_one:
        gross = emptying(*called[0]).fault()
        if await comparison.is_newly_missed(gross):
            return (gross,)
    return ()


@dataclass
class _Comparison:
    """Tries faults against the tests as they are now, and as they were."""

    experiments: Experiments
    before: Plan
    now: Plan
    has_caught_one: bool = False

    async def is_newly_missed(self, fault: Fault) -> bool:
        """Whether the fault compiles, and only the tests as they were notice it."""
        catchers = await noticing(self.experiments, fault, self.now)
        if catchers is None:
            return False
        if catchers:
            self.has_caught_one = True
            return False
        variants = self.experiments.variants
        tree = await asyncio.to_thread(variants.new_code_with_old_tests)
        as_it_was = replace(fault, data=variants.with_old_tests(fault.path, fault.data))
        return bool(await noticing(self.experiments, as_it_was, self.before, tree))


def _tests_now(found: Evidence, shape: Shape) -> Plan:
    """The passing tests in the changed files."""
    passed = found.after.having("passed")
    # A test whose title is made from a template cannot be found by its definition.
    tests = {*defined_in(passed, shape.new_tests), *set(passed).intersection(found.new_tests)}
    return replace(plan_for(tests), ends_early=not found.after.having("failed"))


def _may_check_less(old: TestDefinition, helpers: Sequence[Function], shape: Shape) -> bool:
    """Whether the test lost something, or uses one of the edited helpers."""
    if not words_of(old.tokens).isdisjoint(helper.short_name for helper in helpers):
        return True
    return old.tokens not in shape.new_test_code and _has_lost_something(old, shape.new_tests)


def _has_lost_something(old: TestDefinition, now: Sequence[TestDefinition]) -> bool:
    """Whether the test is not its old self with more in it. If renamed, whether it lost a value."""
    if heirs := [each for each in now if (each.path, each.name) == (old.path, old.name)]:
        return not any(only_grew(old, heir) for heir in heirs)
    return not checked_values(old) <= {value for each in now for value in checked_values(each)}


def _edited_helpers(shape: Shape) -> Iterator[Function]:
    """The functions beside the tests that are not as they were, in their old form."""
    test_names = {each.name for each in shape.old_tests}
    for diff in shape.tests:
        old = source_of(diff.path, diff.old)
        new = source_of(diff.path, diff.new)
        if not (old and new):
            continue
        kept = {each.code for each in new.including_own_tests.functions}
        of_program = () if shape.is_for_tests(diff) else [each.name for each in old.functions]
        for function in old.including_own_tests.functions:
            is_helper = function.short_name not in test_names and function.name not in of_program
            if is_helper and function.code not in kept:
                yield function


def _small_faults(function: Function) -> list[Site]:
    return sites_around(function.source, [token.node for token in function.code if token.node])
