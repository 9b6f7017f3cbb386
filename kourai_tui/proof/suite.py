"""One package's tests against one base. It keeps what it found, so nothing is measured twice."""

import asyncio
import dataclasses
import functools
from collections.abc import Callable, Collection, Sequence

from kourai_tui.events import Activity, Emit, Kind, Mark, TestsRan
from kourai_tui.proof import (
    callers,
    docstring_examples,
    example_line,
    lines,
    remembered,
    twins,
    unawaited,
    verdict,
)
from kourai_tui.proof.bar import Bar
from kourai_tui.proof.baseline import Baseline
from kourai_tui.proof.environments.choice import Need
from kourai_tui.proof.environments.lacking import lacked_new_packages, says_a_module_is_missing
from kourai_tui.proof.evidence import Evidence, NotInstalled
from kourai_tui.proof.examination import Examination
from kourai_tui.proof.examples.compare import Examples, compare
from kourai_tui.proof.examples.compiled import experiment as compiled
from kourai_tui.proof.examples.targets import targets_in
from kourai_tui.proof.experiments import Experiments
from kourai_tui.proof.faults import cut_down_tests, new_tests
from kourai_tui.proof.faults.kinds import Fault
from kourai_tui.proof.faults.planting import FaultReport, Planting
from kourai_tui.proof.languages.known import LANGUAGES
from kourai_tui.proof.languages.roles import language
from kourai_tui.proof.parts import Part, Removal
from kourai_tui.proof.preflight.blame import Blame
from kourai_tui.proof.readers import readers
from kourai_tui.proof.removals import RemovalCheck
from kourai_tui.proof.runners.runs import Caps, Plan, TestRun
from kourai_tui.proof.shape import shape_of
from kourai_tui.proof.trial import Trial
from kourai_tui.proof.variants import Variants
from kourai_tui.proof.verdict import Check

OnTests = Callable[[Kind, Evidence], None]
_EXAMPLES_OFF = Examples(problem="not replayed, since `proof.examples` is off")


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
        self._faults: dict[tuple[str, tuple[str, ...], bool], FaultReport] = {}
        self._last_announced: TestRun | None = None
        trial.forget_failures()

    async def follow_first_code(self, tip: str) -> None:
        """In a project with no code yet, let the work's own manifest choose the runner."""
        if await asyncio.to_thread(lambda: self._is_first_code):
            await self.trial.adopt_package_of(tip)

    async def check(
        self, tip: str, bar: Bar, *, whole: bool = False, on_tests: OnTests | None = None
    ) -> Check:
        """Test the change from the base to `tip`: with the related tests, or the `whole` suite."""
        key = (tip, bar)
        if key in self._whole_checks:
            return self._whole_checks[key]
        checks = self._whole_checks if whole else self._related_checks
        if key not in checks:
            checks[key] = await self._measure(tip, bar, whole, on_tests)
        return checks[key]

    async def run_whole(self, tip: str) -> TestRun:
        """Run all the tests on `tip`, with nothing to compare them to."""
        self.emit(Activity("Running the tests"))
        await self.trial.copy.make_room()
        self.trial.forget(tip)  # the user asked for a run, not for the memory of one
        run = await self.trial.run(tip, Plan())
        self._announce(run)
        return run

    async def faults(self, check: Check, with_every_catcher: bool) -> FaultReport:
        """Plant faults in this package's part of the change, and see which the tests catch."""
        found = check.evidence
        if not found or check.kind == "docs":
            return FaultReport()
        if why_not := self._why_no_faults(found):
            return FaultReport(why_not=why_not)
        # A test that fails anyway would end the run, and a witness by name must be seen to catch.
        needs_all = with_every_catcher or found.after.having("failed") or found.witnesses.by_name
        key = (check.tip, found.witnesses.tests, bool(needs_all))
        if key not in self._faults:
            self.emit(Activity("Planting faults to try the tests"))
            experiments = self._experiments(check, found)
            if check.shape.code:
                parts = self.parts_of(check)
                is_witnessed = bool(found.witnesses.tests) or check.is_witnessed_elsewhere
                planting = Planting(
                    experiments, found, parts, ends_early=not needs_all, is_witnessed=is_witnessed
                )
                report = await planting.run()
            else:
                report = await new_tests.try_new_tests(experiments, found)
            once_caught = await cut_down_tests.once_caught(experiments, found)
            self._faults[key] = dataclasses.replace(report, once_caught=once_caught)
        return self._faults[key]

    async def examples(
        self, check: Check, parts: Sequence[Part], undone: Fault | None = None
    ) -> Examples | None:
        """Replay the tests' calls to these parts; None where there can be none.

        The new code is compared with the old, or else with itself with one edit `undone`.
        """
        found = check.evidence
        targets = targets_in(check.shape, parts)
        if targets and not self.trial.settings.proof.examples:
            return _EXAMPLES_OFF
        if not (found and found.is_green and targets):
            return None
        self.emit(Activity("Replaying the tests' calls on the old code and the new"))
        experiments = self._experiments(check, found)
        tests = await experiments.located(example_line.tests_reaching(check.shape, found))
        old = self.base
        if undone:
            files = {undone.path: undone.data}
            old = await asyncio.to_thread(experiments.variants.with_files, check.tip, files)
        recorded = None if undone else found.coverage.calls
        request = check.bar.request
        return await compare(self.trial, old, check.tip, targets, tests, request, recorded)

    async def compiled_examples(self, check: Check) -> Examples | None:
        """Replay the tests' calls in Go or Rust.

        That takes a build, so only a refactor gets it, or a change that may single an input out.
        """
        found = check.evidence
        parts = list(filter(compiled.takes, self.parts_of(check)))
        if not (found and found.is_green and parts):
            return None
        is_refactor = check.kind == "refactor" and not check.is_witnessed_elsewhere
        if not (
            is_refactor or await asyncio.to_thread(compiled.may_single_out, check.shape, parts)
        ):
            return None
        if not self.trial.settings.proof.examples:
            return _EXAMPLES_OFF
        if is_refactor and set(found.coverage.missed) - check.shape.moved_statements:
            return Examples(problem="not replayed until the tests run every changed line")
        self.emit(Activity("Replaying the tests' calls on the old code and the new"))
        return await compiled.compare_in_one_build(
            self.trial, self.base, check.tip, parts, Caps(found.after.seconds), check.bar.request
        )

    async def may_differ(
        self, check: Check, part: Part, undone: Fault, differing: Collection[str]
    ) -> bool:
        """Whether an edit that no test needs is seen to change a result by itself.

        `differing` names the functions whose results differ with all the edits together.
        """
        found = check.evidence
        assert found
        if not compiled.takes(part):
            if f"{part.path}::{part.name}" not in differing:
                return False
            alone = await self.examples(check, [part], undone)
            return bool(alone and alone.differing)
        # Replaying takes a build, so it is only done where the witnesses need none of the edits.
        if found.witnesses.sound or not self.trial.settings.proof.examples:
            return False
        variants = self._experiments(check, found).variants
        old = await asyncio.to_thread(variants.with_files, check.tip, {undone.path: undone.data})
        caps = Caps(found.after.seconds)
        replayed = await compiled.compare_in_one_build(self.trial, old, check.tip, [part], caps)
        return bool(replayed.differing)

    async def left_behind(self, check: Check, retyped: frozenset[str]) -> list[Mark]:
        """What experiments find amiss around the change: in its callers, examples and copies."""
        found = check.evidence
        if not (found and found.is_green):
            return []
        experiments = self._experiments(check, found)
        marks = await callers.left_behind(experiments, retyped)
        marks += await docstring_examples.no_longer_true(experiments)
        if self._why_no_faults(found):  # the rest alter the code, as a fault does
            return marks
        marks += await unawaited.not_waited_for(experiments)
        if check.kind == "fix":
            marks += await twins.left_unfixed(experiments)
        return marks

    async def outdated_answers(self, check: Check) -> list[Mark]:
        """The functions that gained a cache which a write does not clear."""
        found = check.evidence
        if not found or self._why_no_faults(found):
            return []
        return await remembered.never_forgotten(self._experiments(check, found))

    async def removals_unseen(self, check: Check) -> tuple[Removal, ...]:
        """What a refactor removed although these tests did not run it on the old code."""
        assert check.evidence
        if not check.shape.removals:
            return ()
        examination = await asyncio.to_thread(self._read_change, check.tip, check.bar)
        experiments = self._experiments(check, check.evidence)
        return await RemovalCheck(experiments, await examination.related()).of_a_refactor()

    def _experiments(self, check: Check, found: Evidence) -> Experiments:
        """What runs this suite on other mixtures of a change that it has tested."""
        variants = Variants(self.trial.project.store, self.base, check.tip, check.shape)
        return Experiments(self.baseline, variants, found.after)

    def parts_of(self, check: Check) -> list[Part]:
        """The parts of a change that this suite's tests may run."""
        found = check.evidence
        languages = found.after.languages if found else frozenset()
        return [
            part
            for part in (check.shape.parts if check.share is None else check.share)
            if not languages.isdisjoint((part.source.language.name, ""))
        ]

    def _why_no_faults(self, found: Evidence) -> str:
        if not self.trial.settings.proof.fault_seconds:
            return "`proof.fault_seconds` is 0"
        if self.trial.project.in_place:
            return "faults are never planted in your own folder"
        return "" if found.is_green and not found.flaky else "the tests must pass first"

    async def _measure(self, tip: str, bar: Bar, whole: bool, on_tests: OnTests | None) -> Check:
        examination = await asyncio.to_thread(self._read_change, tip, bar)
        shape = examination.shape

        def announce(so_far: Evidence) -> None:
            self._announce(so_far.after, so_far.still_failing)
            if on_tests and not missing:
                on_tests(verdict.applied_kind(examination.kind, shape, so_far), so_far)

        evidence = None
        missing = await asyncio.to_thread(self.trial.missing, tip)
        if not missing:
            missing = await asyncio.to_thread(self.trial.missing_for_old_code, self.base, tip)
        if any(need.is_changed for need in missing):
            evidence = self._not_installed(missing)
        elif shape.diffs or bar.kind in ("fix", "feature"):
            traced = None
            known_flaky: tuple[str, ...] = ()
            if whole and not (await examination.related()).whole:
                related = await self.check(tip, bar)
                traced = await self._sufficient_trace(related)
                known_flaky = related.evidence.flaky if related.evidence else ()
            self.emit(Activity("Running the whole test suite" if whole else "Running the tests"))
            evidence = await examination.gather(whole, traced, known_flaky, announce)
            if not missing:
                change = (self.trial.copy.environments, self.base, tip)
                missing = await asyncio.to_thread(lacked_new_packages, *change, evidence.after)
            if missing and _may_lack_packages(evidence):
                evidence = self._not_installed(missing)
        kind = verdict.applied_kind(examination.kind, shape, evidence)
        return Check(self.base, tip, kind, shape, evidence, bar)

    def _not_installed(self, missing: list[Need]) -> Evidence:
        """The evidence of tests that could not run for want of an environment."""
        environments = self.trial.copy.environments
        reasons = tuple(
            NotInstalled(
                need.names(most=4),
                environments.problem_of(need),
                has_failed=need.manifests.key in environments.failed,
            )
            for need in missing
        )
        command = self.trial.runner.command or "python -m pytest"
        not_run = TestRun(command, problem="the dependencies are not installed")
        return Evidence(TestRun(command), not_run, not_installed=reasons)

    async def _sufficient_trace(self, check: Check) -> TestRun | None:
        """The related tests' run, if it leaves nothing for tracing the whole suite to decide.

        Before Python 3.12, tracing makes a suite several times slower.
        """
        found = check.evidence
        if not found:
            return None
        if check.kind == "refactor":
            has_unseen = check.is_a_covered_refactor and await self.removals_unseen(check)
            return None if found.coverage.missed or has_unseen else found.after
        share = lines.share_covered(check.shape, found.coverage)
        covered = share is None or share >= self.trial.settings.proof.coverage_target
        witnessed = bool(found.witnesses.tests) or not check.shape.code
        has_idle_part = any(
            part.statements and not any(map(found.coverage.ran, part.statements))
            for part in check.shape.parts
        )
        return found.after if covered and witnessed and not has_idle_part else None

    def _read_change(self, tip: str, bar: Bar) -> Examination:
        """How to examine the change, from its diff. It blocks."""
        project = self.trial.project
        diffs = project.diff(self.base, tip)
        shape = shape_of(diffs, readers(project.store, tip, diffs))
        return Examination(self.baseline, self.blame, tip, shape, bar.held_to)

    @functools.cached_property
    def _is_first_code(self) -> bool:
        """Whether the base holds no program yet. It blocks."""
        paths = self.trial.project.store.paths(self.base)
        return not any(map(language, paths))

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

    They did not if one that used to pass fails, and nothing is said of a missing module. Nor did
    a test that was compiled.
    """
    after = found.after
    if any(found.before.status(test) == "passed" for test in found.newly_failing):
        return any(map(says_a_module_is_missing, (after.output, *after.details.values())))
    failed = after.having("failed")
    if after.languages <= {each.name for each in LANGUAGES if each.is_compiled}:
        failed = [test for test in failed if "::" not in test]
    return bool(after.problem or failed)
