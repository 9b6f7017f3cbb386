"""Merges a set of changes three ways into files that may have changed meanwhile."""

import os
import stat
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from kourai_tui.forge import git
from kourai_tui.forge.folder import holds_file, is_folder, parents
from kourai_tui.forge.store import EXECUTABLE, FILE, LINK, Change, Entry, Store


@dataclass(frozen=True)
class Merged:
    """`changes` lead from the files as they are now. A conflicted text file holds markers."""

    changes: tuple[Change, ...]
    conflicts: tuple[str, ...]


def merge(
    store: Store, changes: Sequence[Change], current: Callable[[str], Entry | None]
) -> Merged:
    merged, conflicts = [], []
    for change in changes:
        mine = current(change.path)
        entry, clean = change.new, True
        if mine not in (change.old, change.new):
            entry, clean = _merge_file(store, change, mine)
        if not clean:
            conflicts.append(change.path)
        if entry != mine:
            merged.append(Change(change.path, mine, entry))
    return Merged(tuple(merged), tuple(conflicts))


def merge_into(store: Store, root: Path, changes: Sequence[Change]) -> Merged:
    """Merge against the disk itself, so that an ignored file in the way is seen too."""
    known = store.read(entry for change in changes for entry in (change.old, change.new))
    shas = {data: sha for sha, data in known.items()}

    def on_disk(path: str) -> Entry | None:
        found = read_disk(root, path)
        return Entry(found[0], shas.get(found[1]) or store.write(found[1])) if found else None

    merged = merge(store, changes, on_disk)
    leaving = {change.path for change in merged.changes if change.new is None}
    blocked = [c.path for c in merged.changes if c.new and _in_the_way(root, c.path, leaving)]
    return Merged(merged.changes, tuple(sorted({*merged.conflicts, *blocked})))


def read_disk(root: Path, path: str) -> tuple[str, bytes] | None:
    """A file's git mode and content."""
    if not holds_file(root, path):
        return None
    target = root / path
    if target.is_symlink():
        return LINK, os.fsencode(os.readlink(target))
    return EXECUTABLE if target.stat().st_mode & stat.S_IXUSR else FILE, target.read_bytes()


def _in_the_way(root: Path, path: str, leaving: set[str]) -> bool:
    if any(holds_file(root, parent) and parent not in leaving for parent in parents(path)):
        return True
    target = root / path
    if not is_folder(target):
        return False
    inside = (str(item.relative_to(root)) for item in target.rglob("*"))
    return any(holds_file(root, item) and item not in leaving for item in inside)


def _merge_file(store: Store, change: Change, mine: Entry | None) -> tuple[Entry | None, bool]:
    old, new = change.old, change.new
    if mine is None or new is None or LINK in (mine.mode, new.mode):
        return new, False
    mode = mine.mode if old and old.mode == new.mode else new.mode
    if old and mine.sha in (old.sha, new.sha):
        return Entry(mode, new.sha), True
    if old and old.sha == new.sha:
        return Entry(mode, mine.sha), True
    blobs = store.read([mine, old, new])
    with tempfile.TemporaryDirectory(dir=store.path, prefix="tmp-") as folder:
        for name, entry in (("yours", mine), ("before", old), ("kourai", new)):
            Path(folder, name).write_bytes(blobs[entry.sha] if entry else b"")
        args = ("merge-file", "-p", "yours", "before", "kourai")
        done = git.call(Path(folder), *args, env={**git.ISOLATED, "GIT_DIR": str(store.path)})
    if not 0 <= done.returncode < 128:  # binary
        return new, False
    return Entry(mode, store.write(done.stdout)), done.returncode == 0
