"""Makes the ignored things that a project needs reachable in a private copy."""

import contextlib
import fnmatch
import math
import os
import re
import shutil
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from kourai_tui.forge.checkout import CACHES, Checkout
from kourai_tui.forge.folder import Folder, is_folder, literal, parents, remove, stamp
from kourai_tui.sandbox.access import KEY_FOLDERS
from kourai_tui.state import files

_OUTPUT = ("build", "dist", "target", "site", "_build", "coverage", "*.log", ".idea", ".vscode")
_PRIVATE = (".env", ".env.*", "*.env", ".envrc", "*.pem", "*.key", "*secret*", "*credential*")
_LEFT_OUT = re.compile("|".join(map(fnmatch.translate, (*CACHES, *_OUTPUT, *_PRIVATE, ".claude"))))
_COPY_BYTES = 20 << 20
_COPY_FILES = 300
_COPY_BYTES_IN_ALL = 50 << 20
_NODE_CACHES = (".cache", ".vite", ".vite-temp", ".vitest", ".tmp")


class SetUpFiles:
    """What the set-up command made in the forge, which is no part of any result.

    The list is stored, because another process may be the one to accept the result.
    """

    def __init__(self, file: Path) -> None:
        self._file = file
        self._ours: set[str] = set()
        self.paths: set[str] = set()

    def add(self, made: Collection[str]) -> None:
        """Add paths that the set-up command made, and store the list."""
        self._ours.update(made)
        self.paths.update(made)
        files.write_json(self._file, 1, {"paths": sorted(self.paths)})

    def recall(self, in_use: bool) -> None:
        """Read the stored list.

        Another process's list counts only while its work is `in_use` in the forge. After that the
        list is dropped, so that its files may go.
        """
        if not (in_use or self._ours) and self._file.exists():
            self._file.unlink()
        self.paths = {*self._ours, *files.read_json(self._file, 1).get("paths", ())}


def needed(checkout: Checkout, configured: Sequence[str]) -> list[str]:
    """The ignored paths that a private copy gets.

    Secrets, caches and build output are left out, unless `configured`, the `link` setting,
    names them.
    """
    patterns = [os.path.normpath(path) for path in configured]
    wanted = []
    for path in checkout.ignored():
        if _holds_kourais_data(checkout, path):
            continue
        if checkout.key_folders.may_hold(path) or checkout.key_folders.lie_beneath(path):
            continue
        if not _LEFT_OUT.match(os.path.basename(path)) or _is_named(path, patterns):
            wanted.append(path)
    return wanted


def bring_in(folder: Folder, source: Path, wanted: Collection[str], had: Collection[str]) -> None:
    """Give `folder` the `wanted` paths of `source`, and drop the others that it `had`."""
    for path in set(had).difference(wanted):
        # Beyond a link lie the user's own files.
        in_real_folders = all(is_folder(folder.path / parent) for parent in parents(path))
        if in_real_folders and not folder.list_files("--", literal(path)):
            remove(folder.path / path)
    copied = _worth_copying(source, wanted)
    for path in wanted:
        if any((folder.path / parent).is_symlink() for parent in parents(path)):
            continue
        origin = source / path
        target = folder.path / path
        if origin.name == "node_modules" and origin.is_dir():
            with contextlib.suppress(OSError):
                _link_packages(origin, target, source, folder.path)
        elif not _is_up_to_date(origin, target):
            # It may be a socket, or a file that just went. A test that needs it will say so.
            with contextlib.suppress(OSError):
                _copy_or_link(origin, target, copy=path in copied)


def bring_in_from(folder: Folder, sources: Mapping[str, Path], had: Collection[str]) -> None:
    """Like `bring_in`, where each wanted path has a source of its own."""
    bring_in(folder, folder.path, (), set(had).difference(sources))
    for source in dict.fromkeys(sources.values()):
        wanted = [path for path in sources if sources[path] == source]
        bring_in(folder, source, wanted, ())


def _is_named(path: str, patterns: Sequence[str]) -> bool:
    """Whether one of the patterns matches the path, or names something inside it."""
    return any(fnmatch.fnmatch(path, pattern) or path in parents(pattern) for pattern in patterns)


def _is_up_to_date(origin: Path, target: Path) -> bool:
    if target.is_symlink() and os.readlink(target) == str(origin):
        return True
    if not target.is_file():
        return False
    copied = stamp(target)
    original = stamp(origin)
    return copied.modified_ns == original.modified_ns and copied.size == original.size


def _copy_or_link(origin: Path, target: Path, *, copy: bool) -> None:
    """Copy what is small, so that a test may write to it, and link the rest."""
    remove(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    if not copy:
        target.symlink_to(origin)
    elif origin.is_dir():
        left_out = shutil.ignore_patterns(*CACHES, *_PRIVATE, *KEY_FOLDERS)
        shutil.copytree(origin, target, symlinks=True, ignore=left_out)
    else:
        shutil.copy2(origin, target)


def _link_packages(origin: Path, target: Path, source: Path, copy: Path) -> None:
    """Make `target` a real folder with a link to each package in `origin`, a `node_modules`.

    Vite and others write their caches into it, and a workspace's own packages must lead to the
    code in `copy`, not back to the user's in `source`.
    """
    if not is_folder(target):
        remove(target)
        target.mkdir(parents=True)
    entries = {entry.name: entry for entry in os.scandir(origin) if entry.name not in _NODE_CACHES}
    # Linters and transpilers keep `.cache` true themselves, and are several times slower without.
    for name in set(os.listdir(target)).difference(entries, {".cache"}):
        remove(target / name)
    for name, entry in entries.items():
        link = target / name
        goal = Path(entry.path)
        if entry.is_symlink():
            real = Path(os.path.realpath(goal))
            if real.is_relative_to(source) and "node_modules" not in real.relative_to(source).parts:
                goal = copy / real.relative_to(source)
        elif entry.is_dir() and _only_holds_others(goal):
            _link_packages(goal, link, source, copy)
            continue
        if not (link.is_symlink() and link.readlink() == goal):
            remove(link)
            link.symlink_to(goal)


def _only_holds_others(folder: Path) -> bool:
    """Whether a folder in `node_modules` is a scope, the commands, or left empty by a test."""
    if folder.name.startswith("@") or folder.name == ".bin":
        return True
    return not any(names for _, _, names in os.walk(folder))


def _holds_kourais_data(checkout: Checkout, path: str) -> bool:
    return checkout.store.path.is_relative_to(checkout.path / path)


def _worth_copying(source: Path, wanted: Collection[str]) -> set[str]:
    """The smallest of the paths, for as long as they are little in all."""
    sizes = {path: _size_to_copy(source / path) for path in wanted}
    chosen = set()
    total = 0.0
    for path in sorted(sizes, key=lambda path: sizes[path]):
        total += sizes[path]
        if sizes[path] > _COPY_BYTES or total > _COPY_BYTES_IN_ALL:
            break
        chosen.add(path)
    return chosen


def _size_to_copy(path: Path) -> float:
    """The bytes of a file or folder. Infinite for a link, an environment or too many files."""
    if os.path.islink(path) or path.name == "node_modules" or os.path.exists(path / "pyvenv.cfg"):
        return math.inf
    if not os.path.isdir(path):
        return stamp(path).size if os.path.isfile(path) else math.inf
    count = 0
    size = 0
    for folder, _, names in os.walk(path):
        count += len(names)
        if count > _COPY_FILES:
            return math.inf
        size += sum(stamp(Path(folder, name)).size for name in names)
    return size
