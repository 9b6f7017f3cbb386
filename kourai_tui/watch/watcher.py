"""Companion mode's watcher: lints and tests the user's own saves in a private copy."""

import asyncio
import contextlib
import itertools
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from kourai_tui.core.errors import KouraiError, explain
from kourai_tui.events import Activity, LintRan, TestsRan
from kourai_tui.forge.diff import FileDiff
from kourai_tui.forge.errors import ProjectBusy
from kourai_tui.forge.project import Project
from kourai_tui.forge.store import Store
from kourai_tui.game.moments import GameEvent, UserCommit
from kourai_tui.proof.languages.roles import role
from kourai_tui.proof.linters import ruff
from kourai_tui.proof.linters.detect import find_linter
from kourai_tui.proof.related import related_tests
from kourai_tui.proof.runners.runs import Plan, file_of
from kourai_tui.proof.shape import shape_of
from kourai_tui.proof.trial import Trial
from kourai_tui.state import files, ledger, paths
from kourai_tui.state.settings import Settings
from kourai_tui.watch.folders import FolderWatch

VERSION = 1
# Seconds without a save before the checks begin.
PAUSE = 0.6
_MAX_FILES, _MAX_NEW_FOLDERS, _MAX_PAUSES = 200, 500, 20


@dataclass(frozen=True)
class WatchStatus:
    """The facts for the pane. `details` holds each failing test's output."""

    doing: str = "Copying the project"
    saved: tuple[str, ...] = ()
    lint: LintRan | None = None
    tests: TestsRan | None = None
    details: tuple[tuple[str, str], ...] = ()
    problem: str = ""


class Watcher:
    """
    Attributes:
        may_test: Whether the project's own code may be run; None until the user has said.
        by_hand: Whether the latest change was the user's own, not an order's.
    """

    def __init__(
        self,
        start: Path,
        settings: Settings,
        emit: Callable[[GameEvent], None],
        changed: Callable[[], None],
    ) -> None:
        self.root = paths.project_root(start)
        self.settings, self.status = settings, WatchStatus()
        self.project = Project(start, settings, home=paths.project_dir(self.root) / "companion")
        self.forge = self.project.forge()
        self._emit, self._changed = emit, changed
        self._consent = self.project.home / "consent.json"
        self.may_test: bool | None = None
        with contextlib.suppress(KouraiError):
            answer = files.read_json(self._consent, VERSION).get("tests")
            self.may_test = answer if isinstance(answer, bool) else None
        self._stirred, self._outdated = asyncio.Event(), asyncio.Event()
        self._seen = self._tested = self._head = ""
        self._moves: list[str] = []
        self._trial: Trial | None = None
        self._red: frozenset[str] = frozenset()
        self._asked_all = False
        self.by_hand = True
        self._last_write: ledger.Step | None = None

    async def allow(self, tests: bool) -> None:
        self.may_test = tests
        if tests:
            self._stirred.set()  # what was saved before the yes is still untested
        else:
            self._outdated.set()
            self._red = frozenset()
            self._show(tests=None, details=())
        self._changed()
        await asyncio.to_thread(files.write_json, self._consent, VERSION, {"tests": tests})

    def test_all(self) -> None:
        self._asked_all = True
        self._stirred.set()

    async def run(self) -> None:
        """Until cancelled. Raises only where it cannot begin."""
        loop = asyncio.get_running_loop()

        def soon(call: Callable[[], None]) -> None:
            with contextlib.suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(call)

        watch = FolderWatch(
            lambda: soon(self._stirred.set), lambda text: soon(lambda: self._show(problem=text))
        )
        try:
            await asyncio.to_thread(self.project.acquire)
        except ProjectBusy:
            raise KouraiError(f"Another companion is already watching {self.root}.") from None
        try:
            self._seen = self._tested = await asyncio.to_thread(self._sync, watch)
            await asyncio.to_thread(self._commits)
            with contextlib.suppress(KouraiError):
                self._last_write = ledger.load(paths.project_dir(self.root)).wrote
            while True:
                self._show(doing="")
                await self._stirred.wait()
                try:
                    await self._look(watch)
                except KouraiError as error:
                    self._show(problem=str(error))
                except OSError as error:
                    self._show(problem=explain(error))
        finally:
            await asyncio.to_thread(watch.close)
            await asyncio.to_thread(self.project.release)

    def _show(self, **changes: Any) -> None:
        if (status := replace(self.status, **changes)) != self.status:
            self.status = status
            self._changed()

    async def _settle(self) -> None:
        for _ in range(_MAX_PAUSES):  # a file that never rests must not hold the checks off
            if not self._stirred.is_set():
                return
            self._stirred.clear()
            await asyncio.sleep(PAUSE)

    async def _look(self, watch: FolderWatch) -> None:
        await self._settle()
        tip = await asyncio.to_thread(self._sync, watch)
        commits, moved = await asyncio.to_thread(self._commits)
        if moved:  # a checkout or a pull is not the user's own writing
            self._seen = self._tested = tip
            self._red = frozenset()
            self._show(saved=(), lint=None, tests=None, details=())
        lint = None
        if tip != self._seen:
            diffs = await asyncio.to_thread(self.project.diff, self._seen, tip)
            self._seen = tip
            self.by_hand = not await asyncio.to_thread(self._ordered, diffs)
            self._show(saved=tuple(diff.path for diff in diffs), problem="")
            self._emit(Activity("Saved"))
            lint = await self._lint(diffs)
        # Tests come first, so that nobody admires the style of code that has just broken.
        if self.may_test and (self._asked_all or (tip != self._tested and self._parses())):
            await self._test(tip)
        if lint and self.by_hand:
            self._emit(lint)
        for commit in commits:
            self._emit(commit)

    def _ordered(self, diffs: Sequence[FileDiff]) -> bool:
        """Whether Kourai wrote all of this. Its order has had the credit already."""
        home = paths.project_dir(self.root)
        try:
            state = ledger.load(home)
            if any(forge.working and forge.in_place for forge in state.forges.values()):
                return True
            if (step := state.wrote) is None or step == self._last_write:
                return False
            changes = Store(home / "store").changes(step.before, step.after)
        except KouraiError:
            return False
        written = {(change.path, change.new) for change in changes}
        found = [(diff.path, diff.change.new) in written for diff in diffs]
        if any(found):  # only once: to come back to the same text later is the user's own work
            self._last_write = step
        return all(found)

    def _parses(self) -> bool:
        lint = self.status.lint
        return not (lint and any(" invalid-syntax " in finding for finding in lint.findings))

    def _sync(self, watch: FolderWatch) -> str:
        forge, ask = self.forge, self.project.checkout.ask
        forge.sync()
        names = {os.path.dirname(path) for path in forge.project.store.paths(forge.state.tip)}
        folders = {self.root}
        for name in names:
            while name and self.root / name not in folders:
                folders.add(self.root / name)
                name = os.path.dirname(name)
        # A folder that holds no file yet is in no tree.
        for name in forge.project.checkout.list_files(
            "--others", "--exclude-standard", "--directory"
        ):
            if name.endswith("/"):
                walk = itertools.islice(os.walk(self.root / name), _MAX_NEW_FOLDERS)
                folders.update(Path(folder) for folder, _, held in walk if not held)
        if own := os.fsdecode(ask("rev-parse", "--absolute-git-dir")).strip():
            # Editors stir the rest of .git all day. It has no log before the first commit.
            folders.add(Path(own, "logs") if Path(own, "logs").is_dir() else Path(own))
        watch.ignored = frozenset(
            str(self.root / name) for name in forge.project.checkout.ignored()
        )
        watch.watch(folders)
        return forge.state.tip

    def _commits(self) -> tuple[list[UserCommit], bool]:
        """The user's new commits, and whether HEAD moved in any other way."""
        options = ("-30", "--no-show-signature", "--date=unix", "--format=%H %gd %gs")
        moves = (
            self.project.checkout.ask("log", "-g", *options).decode(errors="replace").splitlines()
        )
        known, self._moves = self._moves, moves
        commits, moved = [], False
        for move in reversed(list(itertools.takewhile(lambda move: move not in known, moves))):
            sha, _, how = [*move.split(" ", 2), ""][:3]
            if how.startswith(("commit:", "commit (initial):")):
                commits.append(self._commit(sha, how.partition(": ")[2]))
            else:
                moved |= sha != self._head and not how.startswith("commit")
            self._head = sha
        return commits, moved

    def _commit(self, sha: str, subject: str) -> UserCommit:
        asked = ("diff-tree", "-r", "--root", "--no-commit-id", "--no-renames", "--numstat", "-z")
        output = self.project.checkout.ask(*asked, sha).decode(errors="replace")
        rows = [row.split("\t", 2) for row in output.split("\0") if row]
        lines = sum(int(count) for row in rows for count in row[:2] if count.isdecimal())
        return UserCommit(subject, tuple(row[2] for row in rows), lines)

    async def _ready(self) -> Trial:
        self._trial = self._trial or await asyncio.to_thread(Trial, self.project)
        return self._trial

    async def _lint(self, diffs: Sequence[FileDiff]) -> LintRan | None:
        saved = [d.path for d in diffs if d.change.new and role(d.path) != "docs"][:_MAX_FILES]
        # Any linter but Kourai's own ruff is a program that the project supplies.
        linter = find_linter(await self._ready()) if self.may_test else None
        if linter is None or isinstance(linter, ruff.RuffLinter):
            saved = [path for path in saved if path.endswith(ruff.PYTHON_SUFFIXES)]
        if not saved:
            if any(not diff.change.new for diff in diffs):
                self._show(lint=None)
            return None
        self._show(doing="Running the linter")
        if linter:
            report = await linter.sweep(self.forge, saved, "report")
        else:
            report = await ruff.sweep(self.forge, Path(sys.executable), saved, "report")
        if report.problem or not report.tool:
            self._show(lint=None, problem=report.problem)
            return None
        lint = LintRan(tuple(saved), 0, len(report.findings), tuple(map(str, report.findings[:50])))
        self._show(lint=lint)
        return lint

    def _plan(self, tip: str) -> Plan | None:
        shape = shape_of(self.project.diff(self._tested, tip))
        if not (shape.code or shape.tests):
            return None
        related = related_tests(self.project.store, tip, shape)
        if related.whole:
            return related
        there = self.project.store.entries(tip)
        red = {file for test in self._red if (file := file_of(test)) in there}
        return Plan.only({*(related.ids or related.files or ()), *red})

    async def _test(self, tip: str) -> None:
        everything, self._asked_all = self._asked_all, False
        plan = Plan() if everything else await asyncio.to_thread(self._plan, tip)
        if plan is None:
            self._tested = tip
            return
        self._show(doing="Running the tests")
        trial = await self._ready()
        self._outdated.clear()
        lookout = asyncio.create_task(self._notice_saves(tip))
        try:
            run = await trial.run(tip, plan, fresh=True, stop=self._outdated)
        except (KouraiError, OSError):
            self._tested = tip  # or it would be tried again at once, for ever
            raise
        finally:
            lookout.cancel()
            self._stirred.set()  # the lookout may have used up a signal
        if self._outdated.is_set():
            self._asked_all = everything and bool(self.may_test)
            return
        passed, failed, skipped = (run.having(s) for s in ("passed", "failed", "skipped"))
        fixed = tuple(test for test in passed if test in self._red or file_of(test) in self._red)
        self._tested, self._red = tip, self._red if run.problem else frozenset(failed)
        counts = (len(passed), len(failed), len(skipped))
        event = TestsRan(run.command, *counts, run.seconds, tuple(failed), fixed, run.problem)
        details = [(test, run.details.get(test, "")) for test in failed[:20]]
        details += [(run.problem, run.output)] * bool(run.problem)
        self._show(tests=event, details=tuple(details))
        if self.by_hand or everything or failed or run.problem:
            self._emit(event)

    async def _notice_saves(self, tip: str) -> None:
        """A newer save makes the run under way pointless. An editor's swap file does not."""
        while not self._outdated.is_set():
            await self._stirred.wait()
            await self._settle()
            with contextlib.suppress(KouraiError):
                if await asyncio.to_thread(self.project.checkout.snapshot) != tip:
                    self._outdated.set()
