"""One package's tests against one base. It keeps what it found, so nothing is measured twice."""

import asyncio
import functools
import re

from kourai_tui.events import Activity, Emit, Mark, TestsRan
from kourai_tui.proof import faults, lines, verdict
from kourai_tui.proof.bar import Bar
from kourai_tui.proof.baseline import Baseline
from kourai_tui.proof.environments.choice import Need
from kourai_tui.proof.evidence import Evidence, Examination, NotInstalled
from kourai_tui.proof.languages.roles import language
from kourai_tui.proof.preflight.blame import Blame
from kourai_tui.proof.rewrites import Rewrites
from kourai_tui.proof.runners.runs import Plan, TestRun
from kourai_tui.proof.shape import Shape, shape_of
from kourai_tui.proof.special_cases import special_cases
from kourai_tui.proof.tampering import tampering
from kourai_tui.proof.trial import Trial
from kourai_tui.proof.verdict import Check

_CONFLICT_MARKER = re.compile(r"<{7} yours|>{7} kourai")
_MISSING_MODULE = re.compile(
    r"No module named|Cannot find (module|package)|MODULE_NOT_FOUND|Failed to (load|resolve)"
)


class Suite:
    """Measures changes with the tests of the trial's package alone."""

    def __init__(self, trial: Trial, base: str, emit: Emit) -> None:
        self.trial = trial
        self.base = base
        self.emit = emit
        self.baseline = Baseline(trial, base)
        self.blame = Blame(trial, emit)
        self._related_checks: dict[tuple[str, Bar], Check] = {}
        self._whole_checks: dict[tuple[str, Bar], Check] = {}
        self._faults: dict[str, faults.FaultReport] = {}
        self._last_announced: TestRun | None = None
        trial.forget_failures()

    async def follow_first_code(self, tip: str) -> None:
        """In a project with no code yet, let the work's own manifest choose the runner."""
        if await asyncio.to_thread(lambda: self._is_first_code):
            await self.trial.adopt_package_of(tip)

    async def check(self, tip: str, bar: Bar, *, whole: bool = False) -> Check:
        """Test the change from the base to `tip`: with the related tests, or the `whole` suite."""
        key = (tip, bar)
        if key in self._whole_checks:
            return self._whole_checks[key]
        checks = self._whole_checks if whole else self._related_checks
        if key not in checks:
            checks[key] = await self._measure(tip, bar, whole)
        return checks[key]

    async def run_whole(self, tip: str) -> TestRun:
        """Run all the tests on `tip`, with nothing to compare them to."""
        self.emit(Activity("Running the tests"))
        await self.trial.copy.make_room()
        self.trial.forget(tip)  # the user asked for a run, not for the memory of one
        run = await self.trial.run(tip, Plan())
        self._announce(run)
        return run

    async def faults(self, check: Check) -> faults.FaultReport:
        """Plant faults in the changed lines, and count those that the tests catch."""
        if not check.evidence or check.evidence.not_installed:
            return faults.FaultReport()
        if check.tip not in self._faults:
            self.emit(Activity("Planting faults to try the tests"))
            planted = await faults.plant(self.trial, check.tip, check.shape, check.evidence)
            self._faults[check.tip] = planted
        return self._faults[check.tip]

    async def _measure(self, tip: str, bar: Bar, whole: bool) -> Check:
        examination, tampered = await asyncio.to_thread(self._read_change, tip, bar)
        shape = examination.shape
        evidence = None
        missing = await asyncio.to_thread(self.trial.missing, tip)
        if any(need.is_changed for need in missing):
            evidence = self._not_installed(missing)
        elif shape.code or shape.tests or bar.kind in ("fix", "feature"):
            traced = None
            known_flaky: tuple[str, ...] = ()
            if whole and not (await examination.related()).whole:
                related = await self.check(tip, bar)
                traced = self._sufficient_trace(related)
                known_flaky = related.evidence.flaky if related.evidence else ()
            self.emit(Activity("Running the whole test suite" if whole else "Running the tests"))
            evidence = await examination.gather(whole, traced, known_flaky)
            self._announce(evidence.after, evidence.still_failing)
            tampered += evidence.lost
            tampered += special_cases(
                shape, evidence.bodies.values(), bar.request, examination.kind
            )
            if missing and _may_lack_packages(evidence):
                evidence = self._not_installed(missing)
        kind = verdict.applied_kind(examination.kind, shape, evidence)
        return Check(self.base, tip, kind, shape, evidence, tuple(tampered))

    def _not_installed(self, missing: list[Need]) -> Evidence:
        """The evidence of tests that could not run for want of an environment."""
        problem_of = self.trial.copy.environments.problem_of
        reasons = tuple(NotInstalled(need.names, problem_of(need)) for need in missing)
        command = self.trial.runner.command or "python -m pytest"
        not_run = TestRun(command, problem="the dependencies are not installed")
        return Evidence(TestRun(command), not_run, not_installed=reasons)

    def _sufficient_trace(self, check: Check) -> TestRun | None:
        """The related tests' run, if it leaves nothing for tracing the whole suite to decide.

        Before Python 3.12, tracing makes a suite several times slower.
        """
        found = check.evidence
        if not found:
            return None
        if check.kind == "refactor":
            return None if found.unguarded or found.unseen else found.after
        share = lines.share_covered(check.shape, found.uncovered)
        covered = share is None or share >= self.trial.settings.proof.coverage_target
        witnessed = bool(found.witnesses) or not check.shape.code
        return found.after if covered and witnessed else None

    def _read_change(self, tip: str, bar: Bar) -> tuple[Examination, list[Mark]]:
        """What the diff alone shows: how to examine it, and what it tampers with. It blocks."""
        shape = shape_of(self.trial.project.diff(self.base, tip))
        rewrites = Rewrites(shape)
        kind = bar.kind
        # A fix to a waiting feature's new code has no old behaviour for a witness to fail on.
        if kind == "fix" and bar.extends_feature and not shape.edited_functions:
            kind = "feature"
        tampered = [
            *_conflict_markers(shape)[:1],
            *rewrites.marks,
            *tampering(shape, first_code=self._is_first_code),
        ]
        return Examination(self.baseline, self.blame, tip, shape, rewrites, kind), tampered

    @functools.cached_property
    def _is_first_code(self) -> bool:
        """Whether the base holds no program yet. It blocks."""
        paths = self.trial.project.store.paths(self.base)
        return all(language(path) in ("", "shell") for path in paths)

    def _announce(self, run: TestRun, old_failures: tuple[str, ...] = ()) -> None:
        """Tell of a run, unless it is the one that was told of last."""
        earlier = self._last_announced or self.baseline.run
        self._last_announced = run
        if run is earlier and run is not self.baseline.run:
            return
        passed = run.having("passed")
        failed = run.having("failed")
        event = TestsRan(
            run.command,
            passed=len(passed),
            failed=len(failed),
            skipped=len(run.having("skipped")),
            seconds=run.seconds,
            failing=tuple(failed),
            fixed=tuple(test for test in passed if earlier.status(test) == "failed"),
            problem=run.problem,
            old=old_failures,
        )
        self.emit(event)


def _may_lack_packages(found: Evidence) -> bool:
    """Whether tests that ran without an environment may have failed for that reason.

    They did not if one that used to pass fails, and nothing is said of a missing module.
    """
    after = found.after
    if any(found.before.status(test) == "passed" for test in found.newly_failing):
        return any(map(_MISSING_MODULE.search, (after.output, *after.details.values())))
    return bool(after.problem or after.having("failed"))


def _conflict_markers(shape: Shape) -> list[Mark]:
    return [
        Mark(diff.path, number, "a merge conflict is unresolved")
        for diff in shape.diffs
        for number, line in diff.added_lines
        if _CONFLICT_MARKER.match(line)
    ]
