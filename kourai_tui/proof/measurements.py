"""Tests trees against one base, with the suite of every package that the change can reach."""

import asyncio
import dataclasses
from collections.abc import Sequence

from kourai_tui.events import Emit, Mark
from kourai_tui.proof import combined, features, reach, shares
from kourai_tui.proof.bar import Bar
from kourai_tui.proof.evidence import Evidence
from kourai_tui.proof.examples.compare import Examples
from kourai_tui.proof.faults.planting import FaultReport
from kourai_tui.proof.languages.members import Member
from kourai_tui.proof.languages.repository import Repository
from kourai_tui.proof.languages.roles import is_tooling
from kourai_tui.proof.linters.detect import linter_for_all
from kourai_tui.proof.linters.findings import Linter
from kourai_tui.proof.parts import Part
from kourai_tui.proof.preflight.blame import Blocked, not_passing
from kourai_tui.proof.runners import warm_pytest
from kourai_tui.proof.runners.runs import TestRun
from kourai_tui.proof.suite import OnTests, Suite
from kourai_tui.proof.trial import Trial
from kourai_tui.proof.verdict import Check


@dataclasses.dataclass(frozen=True)
class PlainRun:
    """A run of the tests with nothing to compare, and those that the copy blocked."""

    run: TestRun
    blocked: Blocked


@dataclasses.dataclass(frozen=True)
class _Reach:
    """The packages that a change can reach.

    Attributes:
        tested: Those among them that have tests.
        bystanders: Those that only depend on a package that changed, or share settings with it
            and have no tests.
    """

    packages: list[Trial]
    tested: list[Trial]
    bystanders: tuple[Trial, ...] = ()


class Measurements:
    """A cache, and no more: each answer depends on its arguments and the base alone.

    It may be running the base's tests in the background, so close it when done.

    Attributes:
        trial: That of the main package, whose suite is `main`.
        baseline: The main package's tests on the base.
    """

    def __init__(self, trial: Trial, base: str, emit: Emit) -> None:
        self.trial = trial
        self.base = base
        self.emit = emit
        self.main = Suite(trial, base, emit)
        self.baseline = self.main.baseline
        self._suites = {trial: self.main}
        self._warm_pytest = warm_pytest.WarmPytest()
        if warm_pytest.IS_AVAILABLE:
            trial.copy.warm_pytest = self._warm_pytest
        self._reach: dict[str, _Reach] = {}
        self._own_checks: dict[str, list[tuple[Suite, Check]]] = {}

    async def check(
        self, tip: str, bar: Bar, *, whole: bool = False, on_tests: OnTests | None = None
    ) -> Check:
        """Test the change from the base to `tip`: with the related tests, or the `whole` suites.

        Where there is only one suite, `on_tests` hears of it before the experiments begin.
        """
        await self.main.follow_first_code(tip)
        reached = await self._reach_of(tip)
        suites = [await self._suite_of(trial) for trial in reached.tested]
        featured = await asyncio.to_thread(self._with_features, reached.tested, tip, bar)
        if len(suites) > 1 or featured:
            on_tests = None
        own_checks = [
            (suite, await suite.check(tip, bar, whole=whole, on_tests=on_tests)) for suite in suites
        ]
        if await self._took_a_workspace_apart(tip, own_checks):
            return await self.check(tip, bar, whole=whole)
        unable = [suite for suite, own in own_checks if _could_never_run(own.evidence)]
        passed_over = [suite for suite in unable if suite.trial in reached.bystanders]
        if len(passed_over) == len(suites):
            passed_over = []
        own_checks = [(suite, own) for suite, own in own_checks if suite not in passed_over]
        not_built = []
        for trial in featured:
            suite = await self._suite_of(trial)
            own = await suite.check(tip, bar, whole=whole)
            if problem := await asyncio.to_thread(self._why_never_built, trial, own):
                not_built.append(problem)
            else:
                own_checks.append((suite, own))
        self._own_checks[tip] = own_checks
        folders = [suite.trial.tested_folder for suite, _ in own_checks]
        checks = [own for _, own in own_checks]
        if len(checks) > 1:
            checks = list(map(combined.with_folder, checks, folders))
        check = combined.checks(checks)
        if not check.evidence or check.evidence.not_installed:
            return check
        evidence = dataclasses.replace(
            check.evidence,
            out_of_reach=tuple(reach.gaps(check.shape, check.evidence.after, *folders)),
            passed_over=tuple(suite.trial.tested_folder for suite in passed_over),
            not_built=tuple(not_built),
        )
        if check.is_a_covered_refactor:
            unseen = [await suite.removals_unseen(own) for suite, own in own_checks]
            evidence = dataclasses.replace(evidence, unseen=combined.in_all(unseen))
        return dataclasses.replace(check, evidence=evidence)

    async def tested_by(self, tip: str) -> list[Trial]:
        """The trials whose tests the change to `tip` may need."""
        return (await self._reach_of(tip)).tested

    async def faults(self, check: Check, *, with_every_catcher: bool = False) -> FaultReport:
        """Plant faults in the changed lines, each for the suite that answers for it.

        Unless every catcher is wanted, a fault's run may end at the first test that fails.
        """
        has_several_suites = len(self._own_checks[check.tip]) > 1
        if has_several_suites and check.evidence and check.evidence.newly_failing:
            return FaultReport(why_not="the tests must pass first")
        divided = self.shares_of(check)
        reports = [await suite.faults(own, with_every_catcher) for suite, own in divided]
        return combined.fault_reports(reports)

    async def examples(self, check: Check) -> Examples | None:
        """Replay the tests' calls to the changed functions; None where there can be none."""
        found = []
        for suite, own in self.shares_of(check):
            examples = await suite.examples(own, suite.parts_of(own))
            found.append(examples or await suite.compiled_examples(own))
        return combined.examples(list(filter(None, found)))

    async def left_behind(self, check: Check, examples: Examples | None) -> list[Mark]:
        """The unchanged code that should have changed too."""
        retyped = examples.retyped if examples else frozenset()
        found = [await suite.left_behind(own, retyped) for suite, own in self.shares_of(check)]
        return list(dict.fromkeys(mark for marks in found for mark in marks))

    async def outdated_answers(self, check: Check) -> list[Mark]:
        """The functions that gained a cache which a write does not clear."""
        found = [await suite.outdated_answers(own) for suite, own in self.shares_of(check)]
        return list(dict.fromkeys(mark for marks in found for mark in marks))

    async def untested_differences(
        self, check: Check, report: FaultReport, examples: Examples | None
    ) -> list[Part]:
        """The edits that no test needs, although a call ends differently without them."""
        differing = examples.differing if examples else frozenset()
        found = []
        for tried in report.survivors:
            for suite, own in self.shares_of(check):
                part = tried.part
                is_undone = part and tried.fault.kind == "undo" and part in suite.parts_of(own)
                if part and is_undone and await suite.may_differ(own, part, tried.fault, differing):
                    found.append(part)
        return found

    def shares_of(self, check: Check) -> list[shares.Tested]:
        """Each suite that answers for a part of the change, with what its own tests showed."""
        return shares.divided(self._own_checks[check.tip])

    async def linter(self, tip: str) -> Linter:
        """The linters of the packages that the change to `tip` can reach, as one."""
        if self.trial.settings.lint_command:
            return linter_for_all([self.trial])
        return linter_for_all((await self._reach_of(tip)).packages)

    async def linter_of_all(self, tip: str) -> Linter:
        """The linters of every package with tests at or below the user's folder, as one."""
        return linter_for_all(await asyncio.to_thread(self.all_tested, tip))

    async def run_all(self, tip: str) -> PlainRun:
        """Run every suite at or below the user's folder on `tip`."""
        runs = []
        blocked = []
        for trial in await asyncio.to_thread(self.all_tested, tip):
            suite = await self._suite_of(trial)
            run = await suite.run_whole(tip)
            runs.append(run)
            suspects = not_passing(run, with_skipped=trial.runner.selects)
            blocked.append(await suite.blame.blocked(tip, run, suspects))
        return PlainRun(combined.runs(runs), combined.blocked(blocked))

    async def close(self) -> None:
        """Stop the base's tests, if they are still running, and the pytest that waits for more."""
        for suite in self._suites.values():
            await suite.baseline.close()
        if self.trial.copy.warm_pytest is self._warm_pytest:
            self.trial.copy.warm_pytest = None
        await self._warm_pytest.close()

    async def _took_a_workspace_apart(self, tip: str, tested: Sequence[shares.Tested]) -> bool:
        """If a workspace builds neither before nor after, have its crates tested one by one.

        One of them, such as a fuzzer, may need another toolchain than the rest.
        """
        workspaces = [own for suite, own in tested if suite.trial.package.is_workspace]
        if not any(_fails_to_start_as_before(own.evidence) for own in workspaces):
            return False
        apart = await asyncio.to_thread(self._find_reach, tip, apart=True)
        if any(trial.package.is_workspace for trial in apart.tested):  # it has no crate to go by
            return False
        self._reach[tip] = apart
        return True

    def _with_features(self, tested: list[Trial], tip: str, bar: Bar) -> list[Trial]:
        """The trials with those features on that the change lies behind. It blocks.

        A fix behind a new feature mends nothing that anyone has built, so that one stays off.
        """
        project = self.trial.project
        if project.settings.test_command:
            return []
        found = []
        for trial in tested:
            needed = features.needed(project, self.base, tip, trial.package)
            old = features.declared(project, self.base, trial.package, needed)
            wanted = old if bar.held_to == "fix" else needed
            # The old ones go by themselves too, in case a new one does not build.
            for chosen in filter(None, dict.fromkeys((old, wanted))):
                found.append(self.trial.of(dataclasses.replace(trial.package, features=chosen)))
        return found

    def _why_never_built(self, trial: Trial, check: Check) -> str:
        """Why the features do not build, if they never did here: one may need another toolchain."""
        found = check.evidence
        if not (found and found.after.problem):
            return ""
        wanted = trial.package.features
        old = features.declared(trial.project, self.base, trial.package, wanted)
        return "" if found.broke_the_run and old == wanted else found.after.problem

    async def _suite_of(self, trial: Trial) -> Suite:
        if trial is not self.trial:
            await self.trial.copy.make_room()
        if trial not in self._suites:
            self._suites[trial] = Suite(trial, self.base, self.emit)
        return self._suites[trial]

    async def _reach_of(self, tip: str) -> _Reach:
        if tip not in self._reach:
            self._reach[tip] = await asyncio.to_thread(self._find_reach, tip)
        return self._reach[tip]

    def _find_reach(self, tip: str, *, apart: bool = False) -> _Reach:
        repository = self._repository(tip, apart=apart)
        if not repository:
            return _Reach([self.trial], [self.trial])
        changed = [change.path for change in self.trial.project.store.changes(self.base, tip)]
        reached = repository.reached_by(changed)
        if apart:  # a crate may depend on another by a name that only the workspace knows
            crates = [each for each in repository.members if each.package.language == "rust"]
            reached = list(dict.fromkeys((*reached, *crates)))
        # Nobody should have to install packages for a suite that has no tests.
        only_built = list(filter(repository.is_only_built, reached))
        needless = [each for each in only_built if self.trial.of(each.package).missing(tip)]
        reached = [member for member in reached if member not in needless]
        touched = repository.touched_by(path for path in changed if not is_tooling(path))
        touched -= {each for each in only_built if not any(map(each.has_file, changed))}
        return _Reach(
            packages=self._trials(reached),
            tested=self._trials(repository.with_tests(reached)),
            bystanders=tuple(self.trial.of(each.package) for each in set(reached) - touched),
        )

    def all_tested(self, tip: str) -> list[Trial]:
        """The trial of every suite at or below the user's folder. It blocks."""
        repository = self._repository(tip)
        if not repository:
            return [self.trial]
        start = self.trial.project.start
        below = [each for each in repository.members if each.package.folder.is_relative_to(start)]
        return self._trials(repository.with_tests(below))

    def _repository(self, tip: str, *, apart: bool = False) -> Repository | None:
        """The tree's packages. None where there is only the main one, or one command tests all."""
        project = self.trial.project
        if project.settings.test_command:
            return None
        repository = Repository(project.store, tip, project.root, apart=apart)
        is_main_alone = all(self.trial.is_for(member.package) for member in repository.members)
        return None if is_main_alone else repository

    def _trials(self, members: list[Member]) -> list[Trial]:
        """The members' trials, or for no member the main one."""
        return [self.trial.of(member.package) for member in members] or [self.trial]


def _could_never_run(found: Evidence | None) -> bool:
    """Whether a suite lacks its packages, or fails to start just as before and needs no grant."""
    if not found:
        return False
    return bool(found.not_installed) or (_fails_to_start_as_before(found) and not found.blocked)


def _fails_to_start_as_before(found: Evidence | None) -> bool:
    return bool(found and found.never_began and found.after.problem == found.before.problem)
