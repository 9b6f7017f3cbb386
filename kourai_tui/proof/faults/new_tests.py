"""Tries new tests against faults in the code that they call, changed or not."""

import asyncio
import re
from collections.abc import Sequence

from kourai_tui.proof import reach
from kourai_tui.proof.evidence import Evidence
from kourai_tui.proof.experiments import Experiments, defined_in, plan_for
from kourai_tui.proof.faults.kinds import Site, emptying, fixed_answers, given_back, sites_around
from kourai_tui.proof.faults.planting import FaultReport, Tried, noticing
from kourai_tui.proof.languages import roles
from kourai_tui.proof.languages.source import Function, ParsedFile, TestDefinition, words_of
from kourai_tui.proof.runners.runs import function_of
from kourai_tui.proof.shape import places_in, source_of

_MOST_FILES = 6
_MOST_EMPTIED = 4
_VENDORED = re.compile(r"(^|/)vendor/")
_GUARDING = re.compile(r"(if|elif|else|for|raise|throw)_")
_CONSTRUCTORS = ("__init__", "__new__", "__post_init__")


async def try_new_tests(experiments: Experiments, found: Evidence) -> FaultReport:
    """Break the functions that the new tests call, one at a time, until a new test notices."""
    shape = experiments.shape
    old_functions = set(map(function_of, found.before.known_tests))
    passed = found.after.having("passed")
    added = [test for test in passed if function_of(test) not in old_functions]
    definitions = [each for each in shape.tests_with_new_code if defined_in(added, [each])]
    tests = defined_in(added, definitions)
    if not tests:
        return FaultReport()
    called = await asyncio.to_thread(
        functions_called, experiments, definitions, with_operators=True
    )
    called = await _entered(experiments, called, tests)
    emptied = [emptying(*pair) for pair in called[:_MOST_EMPTIED]]
    # A test may rightly expect just what an emptied function gives: nothing found, or no error.
    others = [site for pair in called[:1] for site in _other_faults(*pair)]
    tried = []
    for site in (*emptied, *others):
        fault = site.fault()
        caught_by = await noticing(experiments, fault, plan_for(tests))
        if caught_by is not None:
            tried.append(Tried(fault, None, caught_by.intersection(tests)))
            if tried[-1].caught_by:
                break
    if len(called) > _MOST_EMPTIED and not any(each.caught_by for each in tried):
        return FaultReport(why_not="it is not clear which code the new tests are about")
    return FaultReport(tuple(tried), new_tests=tuple(tests))


def _other_faults(source: ParsedFile, function: Function) -> list[Site]:
    """Faults that give another answer. A refusal is one only for a function that does no more."""
    if fixed := fixed_answers(source, function):
        return fixed + given_back(source, function)  # a short answer is within any limit
    sites = sites_around(source, [token.node for token in function.code if token.node])
    guards = [site for site in sites if site.mistake in ("flipped_guard", "off_by_one")]
    only_refuses = all(_GUARDING.match(each.node.type) for each in function.traceable)
    has_answers = only_refuses or source.language.returns_a_value(function)
    return guards[:_MOST_EMPTIED] if has_answers else []


async def _entered(
    experiments: Experiments, called: list[tuple[ParsedFile, Function]], tests: Sequence[str]
) -> list[tuple[ParsedFile, Function]]:
    """Without those methods behind an operator that the tests are not seen to run."""
    unnamed = [function for _, function in called if _is_behind_an_operator(function)]
    if not unnamed:
        return called
    watched = frozenset().union(*map(places_in, unnamed))
    run = await experiments.run(experiments.variants.tip, plan_for(tests).watching(watched))
    ran = frozenset().union(*map(run.ran, tests))
    return [pair for pair in called if pair[1] not in unnamed or ran & places_in(pair[1])]


def _is_behind_an_operator(function: Function) -> bool:
    """Whether Python calls it for syntax such as `a[b]`. Making an object checks nothing."""
    name = function.short_name
    return name.startswith("__") and name.endswith("__") and name not in _CONSTRUCTORS


def functions_called(
    experiments: Experiments,
    tests: Sequence[TestDefinition],
    helpers: Sequence[Function] = (),
    *,
    with_operators: bool = False,
) -> list[tuple[ParsedFile, Function]]:
    """The source's functions that tests or their helpers name, the likeliest first. It blocks."""
    store = experiments.variants.store
    tip = experiments.variants.tip
    words = {word for test in tests for word in words_of(test.tokens)}
    words.update(*(words_of(helper.code) for helper in helpers))
    titles = " ".join(f"{test.path} {test.name}" for test in tests).lower()
    named = reach.naming(store, tip, words)
    programs = [
        path for path in named if roles.role(path) == "source" and not roles.is_tooling(path)
    ]
    programs = [path for path in programs if roles.language(path) == roles.language(tests[0].path)]
    programs = [path for path in programs if not (roles.is_built(path) or _VENDORED.search(path))]
    programs.sort(key=lambda path: (-len(named[path]), path))
    found = []
    for path in programs[:_MOST_FILES]:
        if source := source_of(path, store.show(tip, path)):
            called = [each for each in source.functions if each.short_name in words]
            if with_operators:
                called += [each for each in source.functions if _is_behind_an_operator(each)]
            found += [
                (source, function) for function in dict.fromkeys(called) if function.statements
            ]
    return sorted(found, key=lambda pair: pair[1].short_name.lower() not in titles)
