"""The only code that writes into the user's folder."""

import contextlib
import hashlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from kourai_tui.forge.folder import holds_file, is_folder, parents
from kourai_tui.forge.merge import read_disk
from kourai_tui.forge.store import EXECUTABLE, LINK, Change, Entry, Store


def write(
    store: Store, root: Path, changes: Sequence[Change], modes: Mapping[str, int]
) -> list[str]:
    """Apply each change whose file is still in its old state; return those that were in neither.

    Every new content is on disk before the first file is replaced, so a full disk stops it with
    nothing changed. Repeating it after a crash, or with the changes reversed, is safe.
    `modes` holds the permissions for files that come back; git knows only the executable bit.
    """
    blobs = store.read(entry for change in changes for entry in (change.old, change.new))

    def content(entry: Entry | None) -> tuple[str, bytes] | None:
        return (entry.mode, blobs[entry.sha]) if entry else None

    missed, drafts = [], {}
    try:
        for change in changes:
            _clear_drafts(root, change.path)
            now, wanted = read_disk(root, change.path), content(change.new)
            if now not in (content(change.old), wanted):
                missed.append(change.path)
            elif wanted and now != wanted:
                drafts[change.path] = _draft(root, change.path, *wanted, modes.get(change.path))
        for change in changes:
            if change.new is None and change.path not in missed:
                _delete(root, change.path)
        for path, draft in drafts.items():
            _replace(root / path, draft)
    finally:
        for change in changes:
            _clear_drafts(root, change.path)
    return missed


def modes_of_deleted(root: Path, changes: Sequence[Change]) -> dict[str, int]:
    doomed = (change.path for change in changes if not change.new)
    return {p: (root / p).lstat().st_mode & 0o7777 for p in doomed if holds_file(root, p)}


def _draft_places(root: Path, path: str) -> list[Path]:
    """Beside the file, or above it while its folder is missing. Recovery finds it by its name."""
    name = f".kourai-{hashlib.sha256(os.fsencode(path)).hexdigest()[:12]}.tmp"
    places = [root / name]
    for folder in (root / parent for parent in parents(path)):
        if not is_folder(folder):
            break
        places.append(folder / name)
    return places


def _clear_drafts(root: Path, path: str) -> None:
    for draft in filter(os.path.lexists, _draft_places(root, path)):
        draft.unlink()


def _draft(root: Path, path: str, mode: str, data: bytes, bits: int | None) -> Path:
    draft = _draft_places(root, path)[-1]
    try:
        if mode == LINK:
            draft.symlink_to(os.fsdecode(data))
            return draft
        with draft.open("xb") as file:
            if bits is None:
                _copy_permissions(root / path, draft, executable=mode == EXECUTABLE)
            else:
                draft.chmod(bits)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(root / path)) from error
    return draft


def _delete(root: Path, path: str) -> None:
    if read_disk(root, path):
        (root / path).unlink()
    for parent in reversed(parents(path)):
        with contextlib.suppress(OSError):
            if root / parent == Path.cwd():
                break
            (root / parent).rmdir()


def _replace(target: Path, draft: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if is_folder(target):
        for folder, _, _ in os.walk(target, topdown=False):
            os.rmdir(folder)
    draft.replace(target)


def _copy_permissions(target: Path, draft: Path, executable: bool) -> None:
    info = (target if target.is_file() and not target.is_symlink() else draft).stat()
    bits = info.st_mode & 0o7777
    if executable != bool(bits & 0o100):
        bits = bits | (bits & 0o444) >> 2 if executable else bits & ~0o111
    with contextlib.suppress(OSError):
        os.chown(draft, info.st_uid, info.st_gid)
    draft.chmod(bits)
