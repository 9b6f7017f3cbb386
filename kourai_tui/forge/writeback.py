"""The only code that writes into the user's folder: one atomic replace per file."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path

from kourai_tui.forge.folder import parents
from kourai_tui.forge.merge import read_disk
from kourai_tui.forge.store import EXECUTABLE, LINK, Change, Entry, Store

# One fixed name, so that recovery finds what a crash left behind.
_DRAFT = ".kourai-accept.tmp"


def write(store: Store, root: Path, changes: Sequence[Change]) -> list[str]:
    """Apply each change whose file is still in its old state; return those that were in neither.

    Repeating it after a crash, or with the changes reversed, is safe.
    """
    blobs = store.read(entry for change in changes for entry in (change.old, change.new))

    def content(entry: Entry | None) -> tuple[str, bytes] | None:
        return (entry.mode, blobs[entry.sha]) if entry else None

    missed = []
    for change in sorted(changes, key=lambda change: change.new is not None):
        target = root / change.path
        if os.path.lexists(draft := target.parent / _DRAFT):
            draft.unlink()
        now, wanted = read_disk(root, change.path), content(change.new)
        if now not in (content(change.old), wanted):
            missed.append(change.path)
        elif wanted is None:
            _delete(root, change.path, exists=now is not None)
        elif now != wanted:
            _put(target, *wanted)
    return missed


def reverse(changes: Sequence[Change]) -> list[Change]:
    return [Change(change.path, change.new, change.old) for change in changes]


def _delete(root: Path, path: str, exists: bool) -> None:
    if exists:
        (root / path).unlink()
    for parent in reversed(parents(path)):
        if root / parent == Path.cwd():
            break
        with contextlib.suppress(OSError):
            (root / parent).rmdir()


def _put(target: Path, mode: str, data: bytes) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.parent / _DRAFT
    if mode == LINK:
        draft.symlink_to(os.fsdecode(data))
    else:
        with draft.open("xb") as file:
            _copy_permissions(target, draft, executable=mode == EXECUTABLE)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
    if target.is_dir() and not target.is_symlink():
        for folder, _, _ in os.walk(target, topdown=False):
            os.rmdir(folder)
    draft.replace(target)


def _copy_permissions(target: Path, draft: Path, executable: bool) -> None:
    info = (target if target.is_file() and not target.is_symlink() else draft).stat()
    bits = info.st_mode & 0o7777
    if executable != bool(bits & 0o100):
        bits = bits | (bits & 0o444) >> 2 if executable else bits & ~0o111
    with contextlib.suppress(OSError, AttributeError):
        os.chown(draft, info.st_uid, info.st_gid)
    draft.chmod(bits)
