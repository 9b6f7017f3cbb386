"""The server's folders: what callers have sent, and a slot for each running task.

A slot is a numbered folder that one task at a time has to itself, for its forge.
"""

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
_DAY = 86_400
_RECEIVE_WAIT_SECONDS = 300
_SHA256_DIGITS = 64
_AUTHOR = "Kourai <kourai@localhost> 0 +0000"


def served_dir() -> Path:
    """The folder that holds everything the server stores."""
    return paths.data_dir().resolve() / "served"


def audit_file() -> Path:
    """The log of the gate's decisions, for all tasks."""
    return served_dir() / "audit.log"


def empty_project() -> Path:
    """An empty repository, for a server that was started in no project."""
    folder = served_dir() / "empty"
    folder.mkdir(parents=True, exist_ok=True)
    git.git(folder, "init", "-q", "--template=", env=git.ISOLATED)
    return folder


def delete_unused() -> None:
    """Delete the projects that nobody has used for a while."""
    for used in served_dir().glob("*/used"):
        with contextlib.suppress(OSError):
            if time.time() - used.stat().st_mtime > KEPT_DAYS * _DAY:
                remove(used.parent)


class ServedProject:
    """The server's data for one project, named by any text as `key`. Every method blocks."""

    def __init__(self, key: str) -> None:
        self.path = served_dir() / hashlib.sha256(key.encode(errors="replace")).hexdigest()[:16]
        self.store = Store(self.path / "store")
        self._record = self.path / "trees.json"

    def held(self) -> tuple[str, ...]:
        """The latest trees that are here whole."""
        trees = files.read_json(self._record, VERSION).get("trees", ())
        return tuple(transfer.held(self.store, trees)) if self.store.path.is_dir() else ()

    def receive(self, pack: bytes, *trees: str) -> None:
        """Store a git pack, check the trees that it completes, and note them as the latest."""
        with files.locked(self._record, timeout=_RECEIVE_WAIT_SECONDS):
            self.store.create(_hash_algorithm(trees[0]))
            known = list(self.held())
            transfer.unpack(self.store, pack)
            for tree in trees:
                if tree not in known:
                    latest = known[-1] if known else None
                    transfer.checked(self.store, latest, tree)
                known = [other for other in known if other != tree]
                known.append(tree)
            files.write_json(self._record, VERSION, {"trees": known[-KEPT_TREES:]})

    @contextlib.contextmanager
    def slot(self) -> Iterator[Path]:
        """Hold a folder that no other task of any process has. It is kept, so syncs are short."""
        served_dir().mkdir(parents=True, exist_ok=True, mode=0o700)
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
        """Make a stand-in for the caller's checkout in the slot. Return the folder to start in."""
        name = re.sub(r"[^\w.-]|^\.", "_", job.name)[:100] or "project"
        root = slot / "checkout" / name
        root.mkdir(parents=True, exist_ok=True)
        self._check_out(root, job.base)
        start = Path(os.path.realpath(root / job.folder.replace("\0", "")))
        if not start.is_relative_to(root) or ".git" in start.relative_to(root).parts:
            raise BadTransfer(f"{job.folder!r} is no folder of the project.")
        start.mkdir(parents=True, exist_ok=True)
        return start

    def _check_out(self, root: Path, tree: str) -> None:
        """Make `root` a repository whose one commit, and whose files, are `tree`."""

        def run(*args: str) -> bytes:
            return git.git(root, *args, env=git.ISOLATED)

        repository = Store(root / ".git")
        attributes = repository.path / "info" / "attributes"
        if not attributes.exists():
            run("init", "-q", "--template=", f"--object-format={_hash_algorithm(tree)}")
            attributes.parent.mkdir(exist_ok=True)
            attributes.write_text(EXACT_BYTES)
        repository.clear_locks()
        head = git.call(root, "rev-parse", "HEAD^{tree}", env=git.ISOLATED)
        already_there = head.stdout.decode().split()
        transfer.unpack(repository, transfer.pack(self.store, [tree], already_there))
        commit = f"tree {tree}\nauthor {_AUTHOR}\ncommitter {_AUTHOR}\n\nThe caller's files\n"
        run("read-tree", "--reset", "-u", tree)
        run("update-ref", "HEAD", repository.write(commit.encode(), "commit"))


def _hash_algorithm(object_id: str) -> str:
    return "sha256" if len(object_id) == _SHA256_DIGITS else "sha1"
