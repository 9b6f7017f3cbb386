"""Plants faults in a change, one at a time, and finds out which of them the tests notice."""

import asyncio
import functools
import itertools
import random
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from kourai_tui.events import Objection
from kourai_tui.proof.causes import objection
from kourai_tui.proof.evidence import Evidence
from kourai_tui.proof.experiments import Experiments, defined_in, plan_for
from kourai_tui.proof.faults.fallbacks import successes
from kourai_tui.proof.faults.kinds import (
    MADE_UP_KEY,
    Fault,
    Site,
    emptying,
    only_rewords,
    sites_around,
)
from kourai_tui.proof.faults.switchboard import Switchboard
from kourai_tui.proof.faults.unread_results import UnreadResults
from kourai_tui.proof.languages.source import ParsedFile
from kourai_tui.proof.parts import Part
from kourai_tui.proof.platforms import has_a_version_that_ran
from kourai_tui.proof.runners.runs import Plan, TestRun, function_of
from kourai_tui.proof.shape import places_in
from kourai_tui.proof.wiring import taken_over

# Without a witness that fails at a check, tests are weak if they miss this many faults and share.
_MANY_MISSES = 3
_MOST = 0.75
# How many of a change's edits are undone one at a time.
_LEADING_BYTES = 8
_MOST_UNDONE = 3
# How many more faults a part gets once the tests have missed its undoing.
_SECOND_CHANCES = 3
# A fault that does not compile counts for nothing, and this many more may be tried in its place.
_SPARE_RUNS = 2
_MOST_TESTS = 60
_COMPARISON = re.compile(rb"([^<>]+)([<>]=?)([^<>]+)")
# `a < b` and `a >= b` part the same values.
_BOUNDARIES = ((b"<", b">="), (b">", b"<="))
_ORDER = ("answer", "value", "step")


@dataclass(frozen=True)
class Tried:
    """A fault, the part of the change that it was planted in, and the tests that noticed.

    Attributes:
        by_all: Whether every test that could notice it was run, and not only the change's own.
    """

    fault: Fault
    part: Part | None
    caught_by: frozenset[str]
    by_all: bool = False


@dataclass(frozen=True)
class FaultReport:
    """How the tests did against the planted faults.

    Attributes:
        why_not: Why none was planted.
        untested_edits: Edits that can be undone, and broken in other ways, with no test noticing.
        edits_examined: Of how many edits that was asked.
        unread: The objection to a result that the change's tests do not check.
        once_caught: Faults that a test caught before it was edited, and no longer does.
        new_tests: Where only tests changed, those that the faults were tried on.
    """

    tried: tuple[Tried, ...] = ()
    why_not: str = ""
    untested_edits: tuple[Part, ...] = ()
    edits_examined: int = 0
    unread: Objection | None = None
    once_caught: tuple[Fault, ...] = ()
    new_tests: tuple[str, ...] = ()

    @property
    def survivors(self) -> list[Tried]:
        """The faults that none of the tests that were run noticed."""
        return [each for each in self.tried if not each.caught_by]


class Planting:
    """The faults of one change. Which ones are tried depends on its two trees alone.

    With `ends_early`, a fault's run may stop at the first test that catches it. `is_witnessed`
    says whether this suite or another has a witness.
    """

    def __init__(
        self,
        experiments: Experiments,
        found: Evidence,
        parts: Sequence[Part],
        *,
        ends_early: bool,
        is_witnessed: bool,
    ) -> None:
        self._is_witnessed = is_witnessed
        self._ends_early = ends_early
        self._experiments = experiments
        self._found = found
        self._parts = parts
        self._tried: list[Tried] = []
        self._runs = 0
        self._switchboard = Switchboard(experiments, ())

    async def run(self) -> FaultReport:
        """Undo the edits one by one, and then plant small faults until the count is reached."""
        parts = list(self._parts)
        random.Random(self._experiments.variants.tip).shuffle(parts)
        sites = await asyncio.to_thread(lambda: {part: self._sites(part) for part in parts})
        examined = self._edits_to_undo(parts)
        undone = await asyncio.to_thread(lambda: {part: self._undone(part) for part in examined})
        languages = {part.source.language for part in parts}
        wanted = max((each.fault_count for each in languages), default=0)
        least = max((each.settled_fault_count or each.fault_count for each in languages), default=0)
        shape = self._experiments.shape
        witnesses = self._found.witnesses
        witnessed = list(filter(self._is_run, parts)) if witnesses.tests else []
        results = await asyncio.to_thread(UnreadResults, shape, witnessed, witnesses)
        if any(part.source.language.is_compiled for part in parts):
            likely = [site for _, site in _in_turns(sites)[: wanted + _SPARE_RUNS]]
            under_test = shape.new_functions_under_test
            likely += [sites[part][0] for part in under_test if sites.get(part)][:1]
            likely += [site for part in examined for site in sites[part][:_SECOND_CHANCES]]
            faults = itertools.chain(undone.values(), results.faults, map(Site.fault, likely))
            self._switchboard = await asyncio.to_thread(Switchboard, self._experiments, faults)
        await self._try_new_code_first(sites)
        untested = [
            part for part in examined if not await self._is_tested(part, undone[part], sites[part])
        ]
        for part, site in _in_turns(sites):
            enough = least if self._is_settled else wanted
            has_enough = len(self._tried) >= enough and any(map(_is_small, self._tried))
            if has_enough or self._runs >= wanted + len(examined) + _SPARE_RUNS:
                break
            await self._try(site.fault(), part, widely=not self._found.witnesses.tests)
        await self._give_each_part_a_turn(sites)
        await self._ask_the_older_tests()
        unread = await results.find(self._survives_own_tests, self._has_checked_value)
        return FaultReport(
            tuple(self._tried),
            untested_edits=tuple(untested),
            edits_examined=len(examined),
            unread=unread or await self._only_a_fallback(witnessed),
        )

    @property
    def _is_settled(self) -> bool:
        """Whether a witness fails at a check, a small fault was caught, and no more is wanted."""
        has_caught = any(each.caught_by for each in self._tried if _is_small(each))
        return self._ends_early and self._found.witnesses.at_a_check and has_caught

    @property
    def _misses_would_bar(self) -> bool:
        """Whether an answer or most small faults were missed, and no witness outweighs that."""
        if self._found.witnesses.at_a_check:
            return False
        small = list(filter(_is_small, self._tried))
        none_caught = not any(each.caught_by for each in small)
        misses_an_answer = any(each.fault.kind == "answer" and not each.caught_by for each in small)
        return none_caught or misses_an_answer or most_survive(self._tried)

    @property
    def _has_checked_value(self) -> bool:
        """Whether a witness that fails at a check has also caught a wrong value."""
        witnesses = self._found.witnesses
        values = [each for each in self._tried if each.fault.kind in ("answer", "value")]
        catchers = {test for each in values for test in each.caught_by}
        return witnesses.at_a_check and not catchers.isdisjoint(witnesses.sound)

    async def _survives_own_tests(self, fault: Fault) -> bool:
        """Whether they are seen to pass. A test beside them may fail, or end the run first."""
        plan = plan_for(self._own_tests)
        run = await self._run_with(fault, plan)
        passing = [test for test in self._own_tests if self._found.after.status(test) == "passed"]
        unreported = set(map(function_of, passing)) - set(map(function_of, run.having("passed")))
        failed = run.failed_unlike(self._found.after)
        return not (unreported or run.problem or any(map(plan.takes, failed)))

    async def _only_a_fallback(self, parts: Sequence[Part]) -> Objection | None:
        """The objection to a new attempt that no test ever sees succeed."""
        shape = self._experiments.shape
        attempts = [(part, fault) for part in parts for fault in successes(part, shape)]
        for part, fault in attempts[:_SPARE_RUNS]:
            plan = self._plan(fault, part, widely=True)
            run = await self._run_with(fault, plan)
            expected = self._found.after.having("passed")
            if not (run.problem or _not_passing(run.having("passed"), plan, expected)):
                return objection("only_fallback", place=f"{fault.path}:{fault.line}")
        return None

    async def _try_new_code_first(self, sites: Mapping[Part, list[Site]]) -> None:
        """Give a witness by name its chance, before the edits use up the count. It uses a site."""
        shape = self._experiments.shape
        called = [part for part in shape.new_functions_under_test if sites.get(part)]
        if called and shape.edited and self._found.witnesses.by_name:
            await self._try(sites[called[0]].pop(0).fault(), called[0], widely=False)

    async def _give_each_part_a_turn(self, sites: Mapping[Part, list[Site]]) -> None:
        """If small faults were tried in one part alone, and all were missed, try a few others."""
        small = list(filter(_is_small, self._tried))
        tried_in = {each.part for each in small}
        if len(tried_in) != 1 or any(each.caught_by for each in small):
            return
        others = [part for part in sites if sites[part] and part not in tried_in]
        for part in others[:_SPARE_RUNS]:
            if await self._try(sites[part][0].fault(), part, widely=False):
                return

    async def _ask_the_older_tests(self) -> None:
        """While misses would bar the verdict, try on the whole suite those that it has not met."""
        survivors = [each for each in self._tried if not each.caught_by]
        missed = [each for each in survivors if _is_small(each) and not each.by_all]
        missed.sort(key=lambda each: each.fault.kind != "answer")
        for tried in missed[:_SECOND_CHANCES]:
            assert tried.part
            if self._misses_would_bar and not self._reaching(tried.fault, tried.part):
                self._tried.remove(tried)
                await self._try(tried.fault, tried.part, widely=True)

    def _sites(self, part: Part) -> list[Site]:
        """A part's faults in the order to try them, in the new statements that tests run."""
        is_a_stub = part.function and part.source.language.is_for_types(part.function.node)
        # Emptying a stub changes nothing, which shows up a witness that only calls it.
        if not self._is_run(part) or (is_a_stub and not self._found.witnesses.tests):
            return []
        not_run = set(self._found.coverage.missed).intersection(part.statements)
        moved = taken_over(part, self._experiments.shape)
        spared = {line for statement in (*not_run, *moved) for line in statement.lines}
        sites = [each for each in sites_around(part.source, part.fresh) if each.line not in spared]
        if part.name.rpartition(".")[2] not in self._experiments.shape.words_of_edited_tests:
            # Its callers only look up the keys that they know.
            sites = [each for each in sites if each.splices[0].text != MADE_UP_KEY.encode()]
        random.Random(f"{part.path} {part.name}").shuffle(sites)
        sites.sort(key=lambda site: _ORDER.index(site.kind))
        # One of each kind comes before a second of any.
        groups = [list(group) for _, group in itertools.groupby(sites, lambda site: site.kind)]
        sites = [site for row in itertools.zip_longest(*groups) for site in row if site]
        old_file = self._experiments.shape.comparisons[part.path].old
        taken_out = _code_taken_out(old_file, part.source)
        sites = [_told_of(site, part, taken_out) for site in sites]
        sites.sort(key=lambda site: not site.is_as_it_was)
        if part.function and not part.undo:
            sites.insert(min(2, len(sites)), emptying(part.source, part.function))
        elif part.function and not sites:
            sites.append(emptying(part.source, part.function))
        return sites

    def _is_run(self, part: Part) -> bool:
        return not self._found.coverage.missed_all(part.statements)

    def _edits_to_undo(self, parts: Sequence[Part]) -> list[Part]:
        """The edits of which it is not yet known whether a test needs them."""
        witnesses = self._found.witnesses
        edited = [part for part in parts if part.undo]
        is_known_to_be_needed = len(edited) == 1 and bool(witnesses.sound)
        if not self._is_witnessed or witnesses.unneeded_wiring or is_known_to_be_needed:
            return []
        edited = [part for part in edited if not self._is_for_another_platform(part)]
        return [part for part in edited if not self._is_for_people(part)][:_MOST_UNDONE]

    def _is_for_another_platform(self, part: Part) -> bool:
        shape = self._experiments.shape
        return not self._is_run(part) and has_a_version_that_ran(part, shape, self._found.coverage)

    def _is_for_people(self, part: Part) -> bool:
        """Whether an edit only changes what a person reads, so that no test is asked of it."""
        function = part.function
        old = self._experiments.shape.comparisons[part.path].old.functions
        earlier = [each for each in old if each.name == part.name]
        return part.is_debugging_aid or bool(
            function and earlier and only_rewords(earlier[0], function)
        )

    def _undone(self, part: Part) -> Fault:
        """The fault that undoes an edit. It blocks."""
        files = self._experiments.variants.undone([part])
        what = f"the change to `{part.name}` being undone"
        return Fault(part.path, part.line, "undo", what, files[part.path])

    async def _is_tested(self, part: Part, undone: Fault, sites: list[Site]) -> bool:
        """Whether a test notices the edit being undone, or else a fault in it. It uses up sites."""
        if not self._is_run(part):
            return False
        if await self._try(undone, part, widely=False) is not False:
            return True
        # It may be a refactor beside the change. Then the older tests guard it.
        is_run_in_full = set(self._found.coverage.missed).isdisjoint(part.statements)
        if not (is_run_in_full or self._found.witnesses.sound):
            return False
        chances = sites[:_SECOND_CHANCES]
        if not chances and part.function:
            chances = [emptying(part.source, part.function)]
        outcomes = []
        for site in chances:
            if site in sites:
                sites.remove(site)
            outcomes.append(await self._try(site.fault(), part, widely=True))
            if outcomes[-1]:
                return True
        return False not in outcomes

    async def _try(self, fault: Fault, part: Part, widely: bool) -> bool | None:
        """Whether the tests catch the fault; None if it does not compile."""
        self._runs += 1
        run, plan = await self._experiments.controlled(
            functools.partial(self._run_with, fault),
            self._plan(fault, part, widely),
            independent=self._found.witnesses.tests,
        )
        caught_by = _noticed(self._experiments, run, plan)
        if caught_by is None:
            return None
        reaching = self._reaching(fault, part)
        by_all = plan.whole or (bool(reaching) and all(map(plan.takes, reaching)))
        self._tried.append(Tried(fault, part, caught_by, by_all))
        return bool(caught_by)

    async def _run_with(self, fault: Fault, plan: Plan) -> TestRun:
        brief = replace(plan, is_brief=True, ends_early=self._ends_early)
        return await self._switchboard.run(fault, brief)

    @functools.cached_property
    def _own_tests(self) -> list[str]:
        """The change's witnesses, its new tests, and those that it edited."""
        found = self._found
        new_tests = [test for test in found.new_tests if test in found.after.outcomes]
        edited = defined_in(found.after.having("passed"), self._experiments.shape.edited_tests)
        return [*found.witnesses.tests, *new_tests, *edited]

    def _plan(self, fault: Fault, part: Part, widely: bool) -> Plan:
        """The tests that reach the fault, or where that is unknown the change's own, or all."""
        own = self._own_tests
        reaching = self._reaching(fault, part)
        if not reaching:
            return Plan() if widely or not own else plan_for(own)
        first = set(own)
        random.Random(fault.what).shuffle(reaching)
        reaching.sort(key=lambda test: test not in first)
        # Behind a cache, a witness depends on code that only an earlier test is seen to run.
        tests = (*self._found.witnesses.tests[:1], *reaching)
        return plan_for(list(dict.fromkeys(map(function_of, tests)))[:_MOST_TESTS])

    def _reaching(self, fault: Fault, part: Part) -> list[str]:
        """The passing tests that run its line; none if that is not traced, or runs on import."""
        if not part.function:
            return []
        after = self._found.after
        passed = after.having("passed")
        if reaching := [test for test in passed if (fault.path, fault.line) in after.ran(test)]:
            return reaching
        places = places_in(part.function)
        return [test for test in passed if after.ran(test) & places]


def most_survive(tried: Sequence[Tried]) -> bool:
    """Whether the small faults that were missed are many, and most of all that were tried."""
    missed = [each for each in tried if _is_small(each) and not each.caught_by]
    return len(missed) >= _MANY_MISSES and len(missed) >= _MOST * len(tried)


async def noticing(
    experiments: Experiments, fault: Fault, plan: Plan, tree: str = ""
) -> frozenset[str] | None:
    """The tests that pass on the new code and not with the fault; None if it does not compile.

    `tree` is what the fault is planted in, if that is not the new code.
    """
    variants = experiments.variants
    files = {fault.path: fault.data}
    faulty = await asyncio.to_thread(variants.with_files, tree or variants.tip, files)

    async def attempt(picked: Plan) -> TestRun:
        return await experiments.run(faulty, replace(picked, is_brief=True))

    return _noticed(experiments, *await experiments.controlled(attempt, plan, tree))


def _noticed(experiments: Experiments, run: TestRun, plan: Plan) -> frozenset[str] | None:
    if experiments.did_not_build(run):
        return None
    after = experiments.after
    failed = set(run.failed_unlike(after))
    if run.problem or any("::" not in test for test in failed):  # it crashed, or never ended
        failed.update(_not_passing(run.having("passed"), plan, after.having("passed")))
    return frozenset(failed)


def _in_turns(sites: Mapping[Part, list[Site]]) -> list[tuple[Part, Site]]:
    """The first site of each part, then the second of each, and so on."""
    rows = itertools.zip_longest(*([(part, each) for each in sites[part]] for part in sites))
    return [pair for row in rows for pair in row if pair]


def _not_passing(passed: Collection[str], plan: Plan, expected: Sequence[str]) -> set[str]:
    return set(filter(plan.takes, expected)).difference(passed)


def _code_taken_out(old: ParsedFile, new: ParsedFile) -> bytes:
    """The rows that the new version of a file lacks, without their spaces."""
    kept = set(new.rows)
    return b"\n".join(b"".join(row.split()) for row in old.rows if row not in kept)


def _told_of(site: Site, part: Part, taken_out: bytes) -> Site:
    """The site, marked if its fault brings an old comparison back, or lies in code that moved."""
    old = b"".join(part.undo.text.split()) if part.undo else b""
    sound, faulty = (any(form in old for form in _forms_of(each)) for each in site.operation)
    is_in_old_code = not any(site.operation) and _is_spelled_in(taken_out, site)
    return replace(site, is_as_it_was=faulty and not sound, is_in_old_code=is_in_old_code)


def _is_spelled_in(code: bytes, site: Site) -> bool:
    """Whether code without spaces has what the fault replaces, after the same few characters."""
    edit = site.splices[0]
    row_start = site.source.data.rfind(b"\n", 0, edit.start) + 1
    lead = b"".join(site.source.data[row_start : edit.start].split())
    replaced = b"".join(site.source.data[edit.start : edit.end].split())
    spelling = re.escape(lead[-_LEADING_BYTES:] + replaced)
    return bool(lead and re.search(spelling + rb"(?![\w.])", code))


def _forms_of(operation: bytes) -> list[bytes]:
    """An operation without its spaces, and for a comparison the others with the same boundary."""
    packed = b"".join(operation.split())
    comparison = _COMPARISON.fullmatch(packed)
    if not comparison:
        return [packed] if packed else []
    left, sign, right = comparison.groups()
    alike, mirrored = _BOUNDARIES if sign in _BOUNDARIES[0] else reversed(_BOUNDARIES)
    return [left + each + right for each in alike] + [right + each + left for each in mirrored]


def _is_small(tried: Tried) -> bool:
    return tried.fault.kind != "undo"
