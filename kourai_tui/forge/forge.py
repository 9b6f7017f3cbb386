"""The private copy of a project: syncing it, and accepting, discarding or undoing its work."""

import contextlib
import dataclasses
import functools
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import filelock

from kourai_tui.core.errors import explain
from kourai_tui.events import Accepted, Discarded, Kind, Result, Undone
from kourai_tui.forge import diff, ignored, merge, mirror, writeback
from kourai_tui.forge.checkout import Checkout
from kourai_tui.forge.diff import Selection as Selection
from kourai_tui.forge.folder import Folder
from kourai_tui.forge.git import ForgeError
from kourai_tui.forge.store import Change, Store
from kourai_tui.state import ledger, paths
from kourai_tui.state.ledger import Step

UNDO_DEPTH = 20


class Conflict(ForgeError):
    exit_code = 1

    def __init__(self, files: Sequence[str], way_out: str) -> None:
        super().__init__(
            f"Your own edits clash in {', '.join(files)}. Nothing was written. {way_out}"
        )
        self.files = tuple(files)


class Forge:
    """Every method blocks, so the session calls them from a thread."""

    def __init__(
        self,
        start: Path,
        *,
        in_place: bool = False,
        link: Sequence[str] = (),
        home: Path | None = None,
    ) -> None:
        self.start = start.resolve()
        root = paths.project_root(self.start)
        self.home = (home or paths.project_dir(root)).resolve()
        self.in_place = in_place
        self.link = link
        self.store = Store(self.home / "store")
        self.checkout = Checkout(self.store, root)
        self._copy = Folder(self.store, self.home / "forge" / root.name, "forge")
        self.folder = self.checkout if in_place else self._copy
        self.ledger = ledger.Ledger()
        self.head = ""
        self.last_work: Step | None = None
        self._file_lock = filelock.FileLock(self.home / "forge.lock", thread_local=False)
        self._made_by_set_up = ignored.SetUpFiles(self.store.path / "set-up.json")
        self._guard = threading.RLock()
        self.diff = functools.lru_cache(8)(functools.partial(diff.between, self.store))

    @property
    def cwd(self) -> Path:
        return self.folder.path / self.start.relative_to(self.checkout.path)

    @property
    def waiting(self) -> Result | None:
        return self.ledger.result if self.ledger.base != self.ledger.tip else None

    def acquire(self) -> None:
        """Take the project for this process, and repair whatever a crash left half done."""
        with self.explained():
            self.home.mkdir(parents=True, exist_ok=True, mode=0o700)
            try:
                self._file_lock.acquire(timeout=1)
            except filelock.Timeout:
                raise ForgeError(
                    f"Another Kourai is working on {self.checkout.path}. Try again when it is done."
                ) from None
            if self._file_lock.lock_counter == 1:
                try:
                    self._recover()
                except BaseException:
                    self.release()
                    raise

    def release(self) -> None:
        with self._guard:
            self._file_lock.release()

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Shuts out other threads too, so across an `await` use `acquire` and `release`."""
        with self.explained():
            self.acquire()
            try:
                yield
            finally:
                self.release()

    def refresh(self) -> None:
        """Learn what is waiting, without creating anything or getting in another process's way."""
        found = ledger.load(self.home)
        if not self._file_lock.is_locked:
            self.ledger = found
        if found.working or found.writing or found.moving:
            with contextlib.suppress(ForgeError), self.held():
                pass

    def sync(self, *, allow_conflicts: bool = False) -> tuple[str, ...]:
        """Bring in the user's files as they are now, beneath any waiting work.

        Returns the files where both changed the same lines. With `allow_conflicts` those get
        conflict markers; without, the forge stays as it was.
        """
        with self.held():
            self._refuse_unfit()
            self.store.create(self.checkout.object_format)
            self.checkout.write_excludes()
            if self.in_place:
                base = self.checkout.snapshot()
                self._settled(base=base, tip=base)
                return ()
            self._copy.path.mkdir(parents=True, exist_ok=True)
            with ThreadPoolExecutor(1) as pool:
                pending = pool.submit(self._copy.snapshot)
                base = self.checkout.snapshot()
            conflicts = self._move_to(base, pending.result(), allow_conflicts)
            wanted = tuple(ignored.needed(self.checkout, self.link))
            had = self.ledger.furnished
            self.record(furnished=tuple(dict.fromkeys((*had, *wanted))))
            ignored.furnish(self._copy, self.checkout.path, wanted, had)
            self.record(furnished=wanted)
            self.head = mirror.head_for(self.checkout, self.ledger.base)
            mirror.mirror(self._copy, self.checkout, self.head)
            self.cwd.mkdir(parents=True, exist_ok=True)
            return conflicts

    def starts_in_ignored(self) -> bool:
        """Whether git ignores the folder of the start, so that no diff holds a change there."""
        below = self.start != self.checkout.path
        return below and bool(self.checkout.ask("check-ignore", "--", str(self.start)))

    def snapshot(self) -> str:
        with self.explained():
            return self.folder.snapshot()

    def changes(self) -> tuple[diff.FileDiff, ...]:
        """The work so far, read from the files as they are at this moment."""
        return self.diff(self.ledger.base, self.snapshot())

    def disown_since(self, tree: str) -> None:
        """What a set-up command did since `tree` is no part of any result."""
        with self.explained():
            made = [c.path for c in self.store.changes(tree, self._copy.snapshot()) if not c.old]
            self._made_by_set_up.add(made)
            self.record()
            self._copy.forget(made)
            self._copy.checkout(tree)

    def adopt(self, changes: Sequence[Change]) -> None:
        """Take in work that was done elsewhere: all of it, or even after a crash none."""
        with self.explained():
            if self.in_place:
                with self._writing(changes, "Give the order again."):
                    self.record(writing=None)
                return
            tip, current = self.ledger.tip, self._copy.snapshot()
            wanted = self.store.tree_with(current, {c.path: c.new for c in changes})
            self.record(tip=current, moving=True)
            try:
                self._copy.checkout(wanted, current)
            except ForgeError:
                self._copy.checkout(current)
                raise
            finally:
                self.record(tip=tip, moving=False)

    def begin(self, kind: Kind | None = None, orders: tuple[str, ...] = ()) -> None:
        self.record(working=True, in_place=self.in_place, kind=kind, orders=orders, reached="")

    def checkpoint(self) -> None:
        """In place: note the work so far, so that after a crash the user's edits are not in it."""
        with self.explained():
            if not self.ledger.writing:
                self.record(reached=self.checkout.snapshot())

    def finish(self, tip: str, result: Result | None) -> None:
        """End an order. In place, its changes go straight onto the undo stack."""
        base = self.ledger.base
        if tip != base:
            self.last_work = Step(base, tip)
        if tip == base:
            self._settled(tip=tip)
        elif self.ledger.in_place:
            step = Step(base, tip)
            self._settled(base=tip, tip=tip, undo=self._pushed(step), wrote=step)
        else:
            self.record(tip=tip, working=False, result=result or self._unchecked(tip))

    def accept(self, selection: Selection | None = None) -> Accepted:
        with self.held():
            result = self._require_waiting()
            laid_out = (self._copy.path / ".git").exists()
            if laid_out and (tip := self._copy.snapshot()) != self.ledger.tip:
                self.finish(tip, None)
                raise ForgeError(
                    f"Files in the forge ({self._copy.path}) changed after the proof. "
                    "Look at the new diff, then accept again."
                )
            whole = self.diff(self.ledger.base, self.ledger.tip)
            chosen = diff.selected(self.store, whole, selection)
            if not chosen:
                raise ForgeError("Nothing is selected. Choose a file or a hunk, or discard.")
            way_out = (
                f"The result is kept in {self._copy.path}. "
                'Give the order "merge my edits" to have it resolved, or discard it.'
            )
            with self._writing(chosen, way_out) as step:
                self._settled(base=self.ledger.tip, writing=None, undo=self._pushed(step))
            partial = chosen != [file.change for file in whole]
            return Accepted(tuple(change.path for change in chosen), result.verdict, partial)

    def discard(self) -> Discarded:
        with self.held():
            result = self._require_waiting()
            self._settled(tip=self.ledger.base)
            return Discarded(result.files)

    def undo(self) -> Undone:
        with self.held():
            if not self.ledger.undo:
                raise ForgeError("There is no accepted change to undo in this project.")
            *earlier, last = self.ledger.undo
            changes = self.store.changes(last.after, last.before)
            way_out = "Take back your later edits there, then undo again."
            with self._writing(changes, way_out, last.modes):
                self.record(writing=None, undo=tuple(earlier))
            self.last_work = None
            return Undone(tuple(change.path for change in changes))

    @contextlib.contextmanager
    def swapped(self, tree: str) -> Iterator[None]:
        """In place: let the user's folder hold another tree for a test run, then put it back."""
        changes = self.store.changes(self.snapshot(), tree)
        with self._writing(changes, "Give the order again."):
            yield
        self._roll_back()

    def record(self, **changes: Any) -> None:
        updated = dataclasses.replace(self.ledger, **changes)
        if updated != self.ledger:
            ledger.save(self.home, self.checkout.path, updated)
        self.ledger = updated
        self._copy.foreign = {*updated.furnished, *self._made_by_set_up.paths}

    def _move_to(self, base: str, current: str, allow_conflicts: bool) -> tuple[str, ...]:
        old = self.ledger
        if not self.waiting:
            self._settled(base=base, tip=base)
            self._copy.checkout(base, current)
            return ()
        if not self.store.paths(current):  # the folder was deleted; the store still has the work
            self._copy.checkout(current := old.tip)
        if current != old.tip:
            self.finish(current, None)
        if base == old.base:
            return ()
        theirs = self.store.entries(base)
        merged = merge.merge(self.store, self.store.changes(old.base, current), theirs.get)
        if allow_conflicts or not merged.conflicts:
            tip = self.store.tree_with(base, {c.path: c.new for c in merged.changes})
            result = self._unchecked(tip, base) if merged.conflicts else self.ledger.result
            self.record(base=base, tip=tip, moving=True, result=result)
            self._copy.checkout(tip, current)
            self.record(moving=False)
            if tip == base:  # the user made the same change by hand
                self._settled()
        return merged.conflicts

    @contextlib.contextmanager
    def _writing(
        self, changes: Sequence[Change], way_out: str, modes: Mapping[str, int] | None = None
    ) -> Iterator[Step]:
        """Write all or nothing. The block commits by recording `writing=None`."""
        merged = merge.merge_into(self.store, self.checkout.path, changes)
        if merged.conflicts:
            raise Conflict(merged.conflicts, way_out)
        step = Step(
            self.store.tree_with(None, {change.path: change.old for change in merged.changes}),
            self.store.tree_with(None, {change.path: change.new for change in merged.changes}),
            writeback.modes_of_deleted(self.checkout.path, merged.changes),
        )
        self.record(writing=step, wrote=step)
        try:
            if missed := writeback.write(
                self.store, self.checkout.path, merged.changes, modes or {}
            ):
                raise Conflict(missed, way_out)
            yield step
        except BaseException:
            self._roll_back()
            raise

    def _roll_back(self) -> None:
        if step := self.ledger.writing:
            changes = self.store.changes(step.after, step.before)
            writeback.write(self.store, self.checkout.path, changes, step.modes)
            self.record(writing=None)

    def _recover(self) -> None:
        self.ledger = ledger.load(self.home)
        self._made_by_set_up.recall(in_use=self.ledger.working or bool(self.waiting))
        self.record()
        self.store.clear_locks()
        self._roll_back()
        if self.ledger.moving:
            self._copy.checkout(self.ledger.tip)
            self.record(moving=False)
        if self.ledger.working:
            tip = self.ledger.reached or self.ledger.tip
            if not self.ledger.in_place and self._copy.path.is_dir():
                tip = self._copy.snapshot()
            self.finish(tip, self.ledger.result if tip == self.ledger.tip else None)

    def _unchecked(self, tip: str, base: str | None = None) -> Result:
        diffs = self.diff(base or self.ledger.base, tip)
        text, files = "These files have not been checked as they are now.", (d.path for d in diffs)
        added, removed = sum(d.added for d in diffs), sum(d.removed for d in diffs)
        return Result("unproven", text, tuple(files), added=added, removed=removed)

    def _settled(self, **changes: Any) -> None:
        self.record(working=False, in_place=False, kind=None, orders=(), result=None, **changes)

    def _pushed(self, step: Step) -> tuple[Step, ...]:
        return (*self.ledger.undo, step)[-UNDO_DEPTH:]

    def _require_waiting(self) -> Result:
        if not (result := self.waiting):
            raise ForgeError("No result is waiting in this project.")
        return result

    def _refuse_unfit(self) -> None:
        root = self.checkout.path
        if root in (Path.home().resolve(), Path(root.anchor)) and not (root / ".git").exists():
            raise ForgeError(f"{root} is not a project. Start Kourai in a project's own folder.")
        if self.in_place and self.waiting:
            raise ForgeError("A result is waiting. Accept or discard it before working in place.")

    @contextlib.contextmanager
    def explained(self) -> Iterator[None]:
        with self._guard:
            try:
                yield
            except OSError as error:
                raise ForgeError(explain(error)) from error
