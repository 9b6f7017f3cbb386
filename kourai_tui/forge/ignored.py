"""Makes the ignored things that a project needs reachable in a private copy."""

import contextlib
import fnmatch
import os
import re
import shutil
from collections.abc import Collection, Sequence
from pathlib import Path

from kourai_tui.forge.checkout import CACHES, Checkout
from kourai_tui.forge.folder import Folder, is_folder, literal, parents, remove, stamp
from kourai_tui.state import files

_OUTPUT = ("build", "dist", "target", "site", "_build", "coverage", "*.log", ".idea", ".vscode")
_PRIVATE = (".env", ".env.*", "*.env", ".envrc", "*.pem", "*.key", "*secret*", "*credential*")
_LEFT_OUT = re.compile("|".join(map(fnmatch.translate, (*CACHES, *_OUTPUT, *_PRIVATE, ".claude"))))
_COPY_BYTES = 20 << 20
_COPY_FILES = 300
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
        self._ours.update(made)
        self.paths.update(made)
        files.write_json(self._file, 1, {"paths": sorted(self.paths)})

    def recall(self, in_use: bool) -> None:
        """Another process's list counts while its work is in the forge; then its files may go."""
        if not (in_use or self._ours) and self._file.exists():
            self._file.unlink()
        self.paths = {*self._ours, *files.read_json(self._file, 1).get("paths", ())}


def needed(checkout: Checkout, configured: Sequence[str]) -> list[str]:
    """Ignored paths to bring along. Secrets and build output come only where `link` names them."""
    named = [os.path.normpath(path) for path in configured]
    return [
        path
        for path in checkout.ignored()
        if not _holds_kourai(checkout, path)
        and (
            not _LEFT_OUT.match(os.path.basename(path))
            or any(fnmatch.fnmatch(path, n) or path in parents(n) for n in named)
        )
    ]


def bring_in(folder: Folder, source: Path, wanted: Collection[str], had: Collection[str]) -> None:
    """Copy what is small, so that a test may write to it, and link the rest."""
    for path in set(had).difference(wanted):
        # Beyond a link lie the user's own files.
        here = all(is_folder(folder.path / parent) for parent in parents(path))
        if here and not folder.list_files("--", literal(path)):
            remove(folder.path / path)
    for path in wanted:
        origin, target = source / path, folder.path / path
        if any((folder.path / parent).is_symlink() for parent in parents(path)):
            continue
        if origin.name == "node_modules" and origin.is_dir():
            with contextlib.suppress(OSError):
                _link_packages(origin, target, source, folder.path)
            continue
        if target.is_symlink() and os.readlink(target) == str(origin):
            continue
        if target.is_file() and stamp(target)[1:] == stamp(origin)[1:]:
            continue
        try:
            remove(target)
            target.parent.mkdir(parents=True, exist_ok=True)
            if not _small(origin):
                target.symlink_to(origin)
            elif origin.is_dir():
                shutil.copytree(origin, target, True, shutil.ignore_patterns(*CACHES, *_PRIVATE))
            else:
                shutil.copy2(origin, target)
        except OSError:
            continue  # a socket, or a file that just went; a test that needs it will say so


def _link_packages(origin: Path, target: Path, source: Path, copy: Path) -> None:
    """A real folder with a link for each package.

    Vite and others write their caches into it, and a workspace's own packages must lead to the
    copy's code, not back to the user's.
    """
    if not is_folder(target):
        remove(target)
        target.mkdir(parents=True)
    entries = {e.name: e for e in os.scandir(origin) if e.name not in _NODE_CACHES}
    for name in set(os.listdir(target)).difference(entries):
        remove(target / name)
    for name, entry in entries.items():
        link, goal = target / name, Path(entry.path)
        if entry.is_symlink():
            real = Path(os.path.realpath(goal))
            if real.is_relative_to(source) and "node_modules" not in real.relative_to(source).parts:
                goal = copy / real.relative_to(source)
        elif entry.is_dir() and (name.startswith("@") or name == ".bin"):
            _link_packages(goal, link, source, copy)
            continue
        if not (link.is_symlink() and link.readlink() == goal):
            remove(link)
            link.symlink_to(goal)


def _holds_kourai(checkout: Checkout, path: str) -> bool:
    return checkout.store.path.is_relative_to(checkout.path / path)


def _small(path: Path) -> bool:
    if path.is_symlink() or (path / "pyvenv.cfg").exists():
        return False
    if not path.is_dir():
        return path.is_file() and path.stat().st_size <= _COPY_BYTES
    count = size = 0
    for folder, _, names in os.walk(path):
        count += len(names)
        if count > _COPY_FILES:
            return False
        size += sum(stamp(Path(folder, name))[2] for name in names)
    return size <= _COPY_BYTES
