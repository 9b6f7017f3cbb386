"""The server's folders: what callers have sent, and a private forge for each running task."""

import contextlib
import hashlib
import itertools
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

import filelock

from kourai_tui.forge import git, transfer
from kourai_tui.forge.folder import remove
from kourai_tui.forge.store import EXACT_BYTES, Store
from kourai_tui.forge.transfer import BadTransfer
from kourai_tui.orders import wire
from kourai_tui.state import files, paths

VERSION = 1
KEPT_TREES = 8
KEPT_DAYS = 14
_WHO = "Kourai <kourai@localhost> 0 +0000"


def top() -> Path:
    return paths.data_dir().resolve() / "served"


def audit_file() -> Path:
    return top() / "audit.log"


def empty_project() -> Path:
    folder = top() / "empty"
    folder.mkdir(parents=True, exist_ok=True)
    git.git(folder, "init", "-q", "--template=", env=git.ISOLATED)
    return folder


def sweep() -> None:
    """Delete the projects that nobody has used for a while."""
    for used in top().glob("*/used"):
        with contextlib.suppress(OSError):
            if time.time() - used.stat().st_mtime > KEPT_DAYS * 86400:
                remove(used.parent)


class ServedProject:
    """Every method blocks. `key` is any text that names the project."""

    def __init__(self, key: str) -> None:
        self.path = top() / hashlib.sha256(key.encode(errors="replace")).hexdigest()[:16]
        self.store = Store(self.path / "store")
        self._record = self.path / "trees.json"

    def held(self) -> tuple[str, ...]:
        """The latest trees that are here whole."""
        trees = files.read_json(self._record, VERSION).get("trees", ())
        return tuple(transfer.held(self.store, trees)) if self.store.path.is_dir() else ()

    def receive(self, pack: bytes, *trees: str) -> None:
        with files.locked(self._record, timeout=300):
            self.store.create("sha256" if len(trees[0]) == 64 else "sha1")
            known = list(self.held())
            transfer.unpack(self.store, pack)
            for tree in trees:
                if tree not in known:
                    transfer.checked(self.store, known[-1] if known else None, tree)
                known = [*(other for other in known if other != tree), tree]
            files.write_json(self._record, VERSION, {"trees": known[-KEPT_TREES:]})

    @contextlib.contextmanager
    def slot(self) -> Iterator[Path]:
        """A folder that no other task of any process has. It is kept, so that syncs are short."""
        top().mkdir(parents=True, exist_ok=True, mode=0o700)
        for number in itertools.count(1):
            folder = self.path / str(number)
            folder.mkdir(parents=True, exist_ok=True)
            lock = filelock.FileLock(folder / "slot.lock", thread_local=False)
            try:
                lock.acquire(blocking=False)
            except filelock.Timeout:
                continue
            try:
                (self.path / "used").touch()
                yield folder
            finally:
                lock.release()
            return

    def lay_out(self, slot: Path, job: wire.Job) -> Path:
        """A repository that stands in for the caller's checkout, and the folder to start in."""
        name = re.sub(r"[^\w.-]|^\.", "_", job.name)[:100] or "project"
        root = slot / "checkout" / name
        root.mkdir(parents=True, exist_ok=True)
        repository = Store(root / ".git")

        def run(*args: str) -> bytes:
            return git.git(root, *args, env=git.ISOLATED)

        if not (attributes := repository.path / "info" / "attributes").exists():
            algorithm = "sha256" if len(job.base) == 64 else "sha1"
            run("init", "-q", "--template=", f"--object-format={algorithm}")
            attributes.parent.mkdir(exist_ok=True)
            attributes.write_text(EXACT_BYTES)
        repository.clear_locks()
        had = git.call(root, "rev-parse", "HEAD^{tree}", env=git.ISOLATED).stdout.decode().split()
        transfer.unpack(repository, transfer.pack(self.store, [job.base], had))
        text = f"tree {job.base}\nauthor {_WHO}\ncommitter {_WHO}\n\nThe caller's files\n"
        run("read-tree", "--reset", "-u", job.base)
        run("update-ref", "HEAD", repository.write(text.encode(), "commit"))
        start = Path(os.path.realpath(root / job.folder.replace("\0", "")))
        if not start.is_relative_to(root) or ".git" in start.relative_to(root).parts:
            raise BadTransfer(f"{job.folder!r} is no folder of the project.")
        start.mkdir(parents=True, exist_ok=True)
        return start
