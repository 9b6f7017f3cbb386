"""A folder of files that the store can snapshot, or make equal to a tree."""

import os
import shutil
import stat
import threading
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from kourai_tui.forge import git
from kourai_tui.forge.store import LINK, Change, Store

MAX_FILES = 200_000
MAX_BYTES = 4 << 30
_FEW = 200


class Folder:
    """Each folder has its own index, so a snapshot reads only the files that changed.

    Attributes:
        foreign: Paths that are here for the project's sake and belong to no snapshot.
    """

    def __init__(self, store: Store, path: Path, name: str) -> None:
        self.store = store
        self.path = path
        self.index = store.path / f"{name}.index"
        self.foreign: Collection[str] = ()
        self.lock = threading.RLock()
        self._known: tuple[tuple[int, int, int], str] | None = None

    def git(self, *args: str, stdin: bytes = b"") -> bytes:
        env = {"GIT_WORK_TREE": str(self.path), "GIT_INDEX_FILE": str(self.index)}
        return self.store.git(*args, stdin=stdin, env=env, cwd=self.path)

    def list_files(self, *options: str) -> list[str]:
        return git.split(self.git("ls-files", "-z", *options))

    def ignored_among(self, paths: Collection[str]) -> list[str]:
        """Those of these files that no snapshot would hold."""
        named = (f":(literal){path}" for path in paths)
        return self.list_files("--others", "--ignored", "--exclude-standard", "--", *named)

    def snapshot(self) -> str:
        """The tree of the files that are here now, less the ignored ones."""
        with self.lock:
            new = self._new_files()
            self._check_size(new)
            self.update([*git.split(self.git("diff-files", "-z", "--name-only")), *new])
            return self._tree()

    def update(self, paths: Iterable[str]) -> None:
        """Bring these paths up to date in the index, whether or not they are ignored."""
        present: list[str] = []
        gone: list[str] = []
        for path in paths:
            (present if holds_file(self.path, path) else gone).append(path)
        self.forget(gone)
        if present:
            options = ("--add", "--remove", "--replace", "-z", "--stdin")
            self.git("update-index", *options, stdin=git.join(present))

    def forget(self, paths: Collection[str]) -> None:
        if paths:
            self.git("update-index", "--force-remove", "-z", "--stdin", stdin=git.join(paths))

    def checkout(self, tree: str, current: str | None = None) -> None:
        """Make the folder hold `tree`. `current` is a snapshot just taken, where there is one."""
        with self.lock:
            self.path.mkdir(parents=True, exist_ok=True)
            changes = self.store.changes(current or self.snapshot(), tree)
            if changes and not self._rewrite(changes):
                self.git("read-tree", "--reset", "-u", tree)
            self._remember(tree)

    def strays(self) -> list[str]:
        """What is here and in no snapshot, ignored or not; a whole folder counts as one."""
        found = (path.rstrip("/") for path in self.list_files("--others", "--directory"))
        return [path for path in found if not within(path, self.foreign)]

    def _rewrite(self, changes: Sequence[Change]) -> bool:
        """The usual case, a few edited files, without the walk over all that `read-tree` makes."""
        plain = (c.old and c.new and c.old.mode == c.new.mode != LINK for c in changes)
        if len(changes) > _FEW or not all(plain):
            return False
        blobs = self.store.read(change.new for change in changes)
        for change in changes:
            assert change.new
            (file := self.path / change.path).unlink()
            file.write_bytes(blobs[change.new.sha])
            file.chmod(int(change.new.mode[3:], 8))
        self.update(change.path for change in changes)
        return True

    def _new_files(self) -> list[str]:
        opened: set[str] = set()
        while True:
            found = self.list_files("--others", "--exclude-standard")
            found = [path for path in found if not within(path.rstrip("/"), self.foreign)]
            nested = [path for path in found if path.endswith("/") and path not in opened]
            if not nested:
                return [path for path in found if not path.endswith("/")]
            # Git looks inside a submodule or nested repository once the index has a path there.
            opened.update(nested)
            empty = self.store.write(b"")
            rows = git.join(f"100644 {empty}\t{path}.kourai-placeholder" for path in nested)
            self.git("update-index", "-z", "--index-info", stdin=rows)

    def _check_size(self, new: list[str]) -> None:
        if len(new) <= MAX_FILES and sum(map(self._size, new)) <= MAX_BYTES:
            return
        raise git.ForgeError(
            f"{self.path} holds more than {MAX_FILES:,} files or {MAX_BYTES >> 30} GiB that git "
            "does not ignore. Start Kourai in the project's own folder, or list data folders in "
            ".gitignore."
        )

    def _size(self, path: str) -> int:
        try:
            return os.lstat(os.path.join(self.path, path)).st_size
        except OSError:
            return 0

    def _tree(self) -> str:
        if self._known and self._known[0] == stamp(self.index):
            return self._known[1]
        return self._remember(self.git("write-tree").decode().strip())

    def _remember(self, tree: str) -> str:
        self._known = (stamp(self.index), tree)
        return tree


def stamp(path: Path) -> tuple[int, int, int]:
    """Changes whenever the file does."""
    try:
        info = path.lstat()
    except OSError:
        return (0, 0, 0)
    return (info.st_ino, info.st_mtime_ns, info.st_size)


def parents(path: str) -> list[str]:
    """`a/b/c` gives `a`, `a/b`."""
    parts = path.split("/")
    return ["/".join(parts[:end]) for end in range(1, len(parts))]


def within(path: str, tops: Collection[str]) -> bool:
    return bool(tops) and (path in tops or any(parent in tops for parent in parents(path)))


def holds_file(root: Path, path: str) -> bool:
    """Whether a file or link is at `path`, reached through real folders alone."""
    try:
        mode = os.lstat(os.path.join(root, path)).st_mode
    except OSError:
        return False
    linked = any(os.path.islink(os.path.join(root, parent)) for parent in parents(path))
    return not linked and (stat.S_ISREG(mode) or stat.S_ISLNK(mode))


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
