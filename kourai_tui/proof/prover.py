"""Measures the forge's work: the one door to tests, lint and the proof."""

import asyncio
import functools
import re
from dataclasses import dataclass

from kourai_tui.events import Activity, Emit, Kind, Mark, Proof, TestsRan
from kourai_tui.forge.forge import Forge
from kourai_tui.proof import faults, verdict
from kourai_tui.proof.baseline import Baseline
from kourai_tui.proof.evidence import Evidence, Examination
from kourai_tui.proof.languages.roles import language
from kourai_tui.proof.linters.detect import find_linter
from kourai_tui.proof.rewrites import Rewrites
from kourai_tui.proof.runners.runs import Plan, TestRun
from kourai_tui.proof.shape import Shape, shape_of
from kourai_tui.proof.special_cases import special_cases
from kourai_tui.proof.tampering import tampering
from kourai_tui.proof.trial import Trial

_CONFLICT = re.compile(r"<{7} yours|>{7} kourai")


@dataclass(frozen=True)
class Check:
    """The state of the work at one tree. `evidence` is None where no test is needed."""

    tip: str
    kind: Kind
    shape: Shape
    evidence: Evidence | None
    tampered: tuple[Mark, ...]


class Prover:
    """Lives for one order.

    Attributes:
        asked: The kind of change that was ordered.
        extra: Further lines for the proof, which an agent had measured.
    """

    def __init__(self, forge: Forge, trial: Trial, emit: Emit, base: str = "") -> None:
        self.forge = forge
        self.trial = trial
        self.emit = emit
        self.asked: Kind | None = None
        self.order = ""
        self.baseline = Baseline(trial, base or forge.ledger.base)
        self.linter = find_linter(trial)
        self.extra: dict[str, verdict.Judged] = {}
        self._fires: dict[str, faults.Fire] = {}
        self._checks: dict[tuple[str, bool], Check] = {}
        self._announced: TestRun | None = None
        self._earlier: Proof | None = None
        trial.new_order()

    async def begin(self, asked: Kind | None, order: str, needs_baseline: bool = True) -> None:
        """The user has confirmed, which is their consent to run the project's tests."""
        self.asked, self.order = asked, order
        self._earlier = self.forge.waiting.proof if self.forge.waiting else None
        if needs_baseline and asked != "docs":
            self.baseline.start()
            if self.forge.in_place:  # the edits must wait, since both use the same folder
                await self.baseline.settle()

    async def check(self, whole: bool = False) -> Check:
        """Test the files as they are now: the related tests, or the whole suite."""
        tip = await asyncio.to_thread(self.forge.snapshot)
        if await asyncio.to_thread(lambda: self._is_first_code):
            await self.baseline.give_way()
            self.trial.follow_forge()
            self.linter = find_linter(self.trial)
        if known := self._checks.get((tip, True)) or self._checks.get((tip, whole)):
            return known
        exam, tampered = await asyncio.to_thread(self._study, tip)
        shape, evidence = exam.shape, None
        if shape.code or shape.tests or self.asked in ("fix", "feature"):
            narrows = whole and not (await exam.related()).whole
            traced = await self._enough_tracing() if narrows else None
            self.emit(Activity("Running the whole test suite" if whole else "Running the tests"))
            evidence = await exam.gather(whole, traced)
            self._announce(evidence.after, evidence.still_failing)
            tampered += evidence.lost
            tampered += special_cases(shape, evidence.bodies.values(), self.order, exam.kind)
        kind = verdict.applied_kind(exam.kind, shape, evidence)
        check = self._checks[tip, whole] = Check(tip, kind, shape, evidence, tuple(tampered))
        return check

    async def run_suite(self) -> TestRun:
        """All the tests on the files as they are now, with nothing to compare."""
        self.emit(Activity("Running the tests"))
        tip = await asyncio.to_thread(self.forge.snapshot)
        if tip != self.baseline.tree:
            await self.baseline.settle()
        self.trial.forget(tip)  # the user asked for a run, not for the memory of one
        run = await self.trial.run(tip, Plan())
        self._announce(run)
        return run

    async def fire(self, check: Check) -> faults.Fire:
        """Plant faults in the changed lines."""
        if check.evidence and check.tip not in self._fires:
            self.emit(Activity("Planting faults to try the tests"))
            fire = await faults.plant(self.trial, check.tip, check.shape, check.evidence)
            self._fires[check.tip] = fire
        return self._fires.get(check.tip, faults.Fire())

    async def prove(self) -> tuple[Check, Proof]:
        check = await self.check(whole=True)
        self.emit(Activity("Checking lint"))
        lint = await self.linter.introduced(check.shape.diffs, self.baseline.tree, check.tip)
        fire = [(await self.fire(check)).judged()] if check.evidence and check.shape.code else []
        target = self.trial.settings.proof.coverage_target
        return check, verdict.judge(
            check.kind,
            check.shape,
            check.evidence,
            check.tampered,
            lint,
            target,
            [*fire, *self.extra.values(), *self._standing_doubts(check.tip)],
        )

    async def close(self) -> None:
        await self.baseline.close()

    async def _enough_tracing(self) -> TestRun | None:
        """The related tests' run, if it leaves nothing for tracing the whole suite to decide.

        Before Python 3.12, tracing makes a suite several times slower.
        """
        check = await self.check()
        if not (found := check.evidence):
            return None
        if check.kind == "refactor":
            return None if found.unguarded or found.unseen else found.after
        share = verdict.coverage(check.shape, found.uncovered)
        covered = share is None or share >= self.trial.settings.proof.coverage_target
        return found.after if covered and (found.witnesses or not check.shape.code) else None

    def _study(self, tip: str) -> tuple[Examination, list[Mark]]:
        shape = shape_of(self.forge.diff(self.baseline.tree, tip))
        rewrites = Rewrites(shape)
        unresolved = [
            Mark(diff.path, number, "a merge conflict is unresolved")
            for diff in shape.diffs
            for number, line in diff.added_lines
            if _CONFLICT.match(line)
        ]
        asked = self.asked
        # A fix to a waiting feature's new code has no old behaviour for a witness to fail on.
        if asked == "fix" and self._earlier and self._earlier.kind == "feature":
            asked = "fix" if shape.edited_functions else "feature"
        exam = Examination(self.baseline, tip, shape, rewrites, asked)
        marks = tampering(shape, first_code=self._is_first_code)
        return exam, [*unresolved[:1], *rewrites.marks, *marks]

    @functools.cached_property
    def _is_first_code(self) -> bool:
        paths = self.forge.store.paths(self.baseline.tree)
        return all(language(path) in ("", "shell") for path in paths)

    def _standing_doubts(self, tip: str) -> list[verdict.Judged]:
        """A blind test that disagreed is not in the diff, so proving again would lose it."""
        if not self._earlier or tip != self.forge.ledger.tip or "blind" in self.extra:
            return []
        doubts = tuple(doubt for doubt in self._earlier.reasons if doubt.startswith("the blind"))
        return [verdict.Judged(row, doubts) for row in self._earlier.lines if row.name == "Blind"]

    def _announce(self, run: TestRun, old: tuple[str, ...] = ()) -> None:
        earlier, self._announced = self._announced or self.baseline.run, run
        if run is earlier and run is not self.baseline.run:
            return
        passed, failed, skipped = (run.having(s) for s in ("passed", "failed", "skipped"))
        fixed = tuple(test for test in passed if earlier.status(test) == "failed")
        counts = (len(passed), len(failed), len(skipped))
        self.emit(
            TestsRan(run.command, *counts, run.seconds, tuple(failed), fixed, run.problem, old)
        )
