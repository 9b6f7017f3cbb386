"""Decides which tests do not pass only because they run in the copy, and what they lack.

Where it is safe, it does so by experiment: it runs the tests again with all that was withheld,
and if they then end differently, takes things away until only what matters is left.
"""

import asyncio
import dataclasses
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from kourai_tui.events import Activity, Emit
from kourai_tui.proof.preflight import signs, supplies
from kourai_tui.proof.preflight.first_seconds import Excerpt
from kourai_tui.proof.preflight.lacks import Lack
from kourai_tui.proof.preflight.memory import PreflightMemory
from kourai_tui.proof.preflight.supplies import Supplies
from kourai_tui.proof.runners.runs import Plan, TestRun
from kourai_tui.proof.trial import Trial

# Stands for the run itself, where that failed before or outside any test.
WHOLE_RUN = "the test run"
# Counted in runs, so that a busy machine finds the same. Fewer where each is a slow suite whole.
_NARROWING_RUNS = 30
_SLOW_NARROWING_RUNS = 4
_EXCERPT_NARROWING_RUNS = 10
_SLOW_SECONDS = 20
_TESTS_FOR_NARROWING = 10


@dataclass(frozen=True)
class Blocked:
    """The tests that the copy keeps from passing, or may, and what they lack.

    Attributes:
        are_beside_the_change: Whether they are known to have no bearing on it.
    """

    tests: tuple[str, ...] = ()
    lacks: tuple[Lack, ...] = ()
    are_beside_the_change: bool = False

    def __bool__(self) -> bool:
        return bool(self.tests)


@dataclass(frozen=True)
class _Conditions:
    """How the copy differs from the user's terminal, and what is known of that."""

    withheld: Supplies
    closed_network: bool
    memory: PreflightMemory


class Blame:
    """Examines the failures of one order. Each is examined once."""

    def __init__(self, trial: Trial, emit: Emit) -> None:
        self._trial = trial
        self._emit = emit
        self._conditions: _Conditions | None = None
        self._lacks_by_gist = trial.lacks_by_gist if trial.copy.is_unattended else {}

    async def memory(self) -> PreflightMemory:
        """What earlier orders learnt under today's conditions."""
        return (await self._current_conditions()).memory

    async def of(self, trial: Trial) -> "Blame":
        """The same for any package of the project, without asking again what is withheld."""
        if trial is self._trial:
            return self
        known = await self._current_conditions()
        other = Blame(trial, self._emit)
        other._conditions = dataclasses.replace(known, memory=_memory_of(trial, known.withheld))
        return other

    async def blocked(
        self,
        tree: str,
        run: TestRun,
        old: Collection[str],
        new: Collection[str] = (),
        *,
        excerpt: Excerpt | None = None,
    ) -> Blocked:
        """Which of these tests of `run` are blocked by the copy.

        Args:
            old: Tests that did not pass on the user's own code either. Each is examined.
            new: Tests that fail since the change. One is examined only if its output hints at
                the copy, since the change is the likelier cause.
            excerpt: How to repeat `run`, where that was only a part of a slow suite.
        """
        if not old and not new:
            return Blocked()
        conditions = await self._current_conditions()
        gists = {test: _gist(run, test) for test in (*old, *new)}
        suspects = [*old, *(test for test in new if _hints_at(conditions.withheld, run, test))]
        unknown = [
            test
            for test in suspects
            if gists[test] not in self._lacks_by_gist
            and not conditions.memory.is_own(test, gists[test])
        ]
        if unknown:
            experiment = _Experiment(self._trial, tree, run, excerpt)
            found = await self._examine(experiment, unknown, set(old), conditions)
            self._lacks_by_gist.update({gists[test]: lacks for test, lacks in found.items()})
            if not excerpt:  # its repeat may not have come as far, which clears no test
                own = [(test, gists[test]) for test in unknown if test not in found]
                await asyncio.to_thread(conditions.memory.add_own, own)
        tests = tuple(
            test
            for test, gist in gists.items()
            if gist in self._lacks_by_gist and not conditions.memory.is_own(test, gist)
        )
        lacks = {lack for test in tests for lack in self._lacks_by_gist[gists[test]]}
        if tests:
            await asyncio.to_thread(conditions.memory.set_ready, False, lacks)
        return Blocked(tests, tuple(sorted(lacks)))

    async def _current_conditions(self) -> _Conditions:
        if not self._conditions:
            self._conditions = await asyncio.to_thread(_conditions_of, self._trial)
        return self._conditions

    async def _examine(
        self,
        experiment: "_Experiment",
        tests: Sequence[str],
        old: Collection[str],
        conditions: _Conditions,
    ) -> dict[str, frozenset[Lack]]:
        """What each of the tests lacks. One that lacks nothing is left out."""
        run = experiment.observed
        supplied = run
        found: dict[str, set[Lack]] = {test: set() for test in tests}
        if conditions.withheld:
            self._emit(Activity("Finding out whether the tests lack something in the copy"))
            supplied = await experiment.run(tests, conditions.withheld)
            changed = await experiment.changed_by(supplied, tests)
            if changed:
                lacks = await experiment.what_matters(changed, supplied, conditions.withheld)
                for test in changed:
                    found[test] |= lacks
            # A test that looks for a service may be skipped alike, whether refused or hung up on.
            for port in supplied.ports_tried.intersection(conditions.withheld.ports):
                for test in set(tests).intersection(old):
                    found[test].add(Lack("port", str(port)))
        for test in set(tests).intersection(old):
            # With the files and variables supplied, it may have got as far as another lack.
            source = supplied if found[test] else run
            named = self._read_signs(_output(source, test), conditions)
            if any(lack.kind == "port" for lack in found[test]):  # a decoy explains any refusal
                named = [lack for lack in named if lack.kind not in ("port", "service")]
            found[test].update(named)
        for test in tests:
            if signs.crosses_mounts(_output(run, test)):
                found[test].add(Lack("mount"))
        return {test: frozenset(lacks) for test, lacks in found.items() if lacks}

    def _read_signs(self, output: str, conditions: _Conditions) -> list[Lack]:
        lacks = signs.lacks_in(
            output,
            cwd=self._trial.package.folder,
            checkout=self._trial.project.root,
            listening=conditions.withheld.ports,
            closed_network=conditions.closed_network,
        )
        return list(lacks)


@dataclass(frozen=True)
class _Experiment:
    """Repeats tests of the `observed` run on its tree, with more or less supplied."""

    trial: Trial
    tree: str
    observed: TestRun
    excerpt: Excerpt | None = None

    async def run(self, tests: Sequence[str], given: Supplies) -> TestRun:
        """Run the tests with these supplies."""
        plan = Plan.only(tests)
        if WHOLE_RUN in tests:
            plan = Plan(ids=frozenset())  # loading every test shows whether the run can start
        # A test that meets a decoy may wait for an answer that never comes.
        timeout = min(self.trial.settings.test_timeout, 30 + 3 * self.observed.seconds)
        if self.excerpt:
            timeout = self.excerpt.seconds
            given = dataclasses.replace(given, arguments=self.excerpt.arguments)
        return await self.trial.run(self.tree, plan, fresh=True, timeout=timeout, supplies=given)

    async def changed_by(self, supplied: TestRun, tests: Sequence[str]) -> list[str]:
        """The tests that end differently because of the supplies, and not by chance."""
        if supplied.problem and not supplied.ports_tried and WHOLE_RUN not in tests:
            # It was cut short, and not by waiting on a decoy. What it never ran tells nothing.
            tests = [test for test in tests if supplied.status(test)]
        differing = _differing(self.observed, supplied, tests)
        if not differing:
            return []
        control = await self.run(differing, Supplies())
        erratic = _differing(self.observed, control, differing)
        return [
            test
            for test in differing
            if test not in erratic or _status(control, test) != _status(supplied, test)
        ]

    async def what_matters(
        self, tests: Sequence[str], supplied: TestRun, withheld: Supplies
    ) -> set[Lack]:
        """The least of what is withheld with which the tests end as they did in `supplied`."""
        one_of_each: Mapping[str, str] = {_gist(self.observed, test): test for test in tests}
        sample = list(one_of_each.values())[:_TESTS_FOR_NARROWING]
        ports = tuple(sorted(supplied.ports_tried.intersection(withheld.ports)))
        needed = [Lack("file", path) for path in withheld.files]
        needed += [Lack("variable", name) for name in withheld.variables]
        is_slow = not self.trial.runner.selects and self.observed.seconds > _SLOW_SECONDS
        runs_left = _SLOW_NARROWING_RUNS if is_slow else _NARROWING_RUNS
        if self.excerpt:
            runs_left = _EXCERPT_NARROWING_RUNS
        # Each group is left out on trial. If the tests miss it, its halves are tried in turn.
        untried = [needed] if needed else []
        while untried and runs_left:
            runs_left -= 1
            group = untried.pop()
            rest = [lack for lack in needed if lack not in group]
            without = _supplies(rest, ports)
            # With nothing supplied at all, they are known to end differently.
            if without and not _differing(supplied, await self.run(sample, without), sample):
                needed = rest
            elif len(group) > 1:
                untried += _halves(group)
        if untried:  # rather than offer every secret that is left, go by what the failures name
            errors = "\n".join(_output(self.observed, test) for test in sample)
            needed = [lack for lack in needed if lack.subject in errors] or needed
        return {*needed, *(Lack("port", str(port)) for port in ports)}


def not_passing(run: TestRun, *, with_skipped: bool) -> list[str]:
    """The tests of a run that the copy may have blocked, and the run itself if that failed."""
    tests = run.having("failed")
    if with_skipped:
        tests += run.having("skipped")
    if run.problem and not run.outcomes:
        tests.append(WHOLE_RUN)
    return tests


def _conditions_of(trial: Trial) -> _Conditions:
    settings = trial.settings
    closed_network = trial.is_confined() and not settings.sandbox.network
    withheld = supplies.withheld(trial.project, closed_network=closed_network)
    return _Conditions(withheld, closed_network, _memory_of(trial, withheld))


def _memory_of(trial: Trial, withheld: Supplies) -> PreflightMemory:
    settings = trial.settings
    known_by = [
        withheld.files,
        withheld.variables,
        trial.project.linked,
        dataclasses.asdict(settings.sandbox),
        [settings.test_command, settings.setup_command, trial.python],
    ]
    package = f"{trial.package.language} in {trial.tested_folder}"
    return PreflightMemory(trial.project.home, package, known_by, withheld.ports)


def _hints_at(withheld: Supplies, run: TestRun, test: str) -> bool:
    """Whether a failure is a refused connection or rename, or names something that was withheld."""
    errors = "\n".join(signs.error_lines(_output(run, test)))
    names = (*withheld.files, *withheld.variables)
    is_refused = signs.is_refusal(errors) or signs.crosses_mounts(errors)
    return is_refused or any(name in errors for name in names)


def _differing(one: TestRun, other: TestRun, tests: Sequence[str]) -> list[str]:
    return [test for test in tests if _gist(one, test) != _gist(other, test)]


def _gist(run: TestRun, test: str) -> str:
    """How a test ended. Tests that fail in the same way have the same gist."""
    status = _status(run, test)
    if status == "failed":
        return signs.gist(_output(run, test))
    return f"{test} {status}"


def _status(run: TestRun, test: str) -> str | None:
    if test == WHOLE_RUN:
        return "failed" if run.problem and not run.outcomes else "passed"
    return run.status(test)


def _output(run: TestRun, test: str) -> str:
    if test == WHOLE_RUN:
        return run.output if run.problem else ""
    return run.details.get(run.holder(test) or "", "")


def _supplies(lacks: Sequence[Lack], ports: tuple[int, ...]) -> Supplies:
    return Supplies(
        files=tuple(lack.subject for lack in lacks if lack.kind == "file"),
        variables=tuple(lack.subject for lack in lacks if lack.kind == "variable"),
        ports=ports,
    )


def _halves(lacks: list[Lack]) -> list[list[Lack]]:
    middle = len(lacks) // 2
    return [lacks[:middle], lacks[middle:]]
