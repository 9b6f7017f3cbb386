"""Frees the space of old forges and sessions, and never of a result that is waiting."""

import contextlib
import time
from pathlib import Path

import filelock

from kourai_tui.core.errors import KouraiError
from kourai_tui.forge.folder import remove
from kourai_tui.forge.store import Store
from kourai_tui.state import ledger, paths

DAY = 86_400
FORGE_DAYS = 30
SESSION_DAYS = 90
SESSIONS_KEPT = 20
_COPIES = ("forge", "trial", "scratch", "trial-scratch", "store")


def prune_daily(now: float | None = None) -> None:
    """It blocks. Whatever is in use, unreadable or not Kourai's own is passed over."""
    now, marker = now or time.time(), paths.data_dir() / "pruned"
    with contextlib.suppress(OSError):
        if marker.exists() and now - marker.stat().st_mtime < DAY:
            return
        marker.touch()
        projects = paths.data_dir() / "projects"
        for file in (*projects.glob("*/forge.json"), *projects.glob("*/*/forge.json")):
            with contextlib.suppress(OSError, KouraiError):  # filelock's Timeout is an OSError
                _prune_forge(file.parent, now)
        for folder in projects.glob("*/sessions"):
            _prune_sessions(folder, now)


def _prune_forge(home: Path, now: float) -> None:
    store = Store(home / "store")
    if not store.path.is_dir():
        return
    idle = now - max(path.stat().st_mtime for path in (home / "forge.json", store.path))
    if idle < DAY and len(list(store.path.glob("objects/00/*"))) < 20:
        return  # in daily use, and under about 5,000 objects
    with filelock.FileLock(home / "forge.lock", timeout=0):
        state = ledger.load(home)
        if state.working or state.writing or state.moving:
            return
        if idle > FORGE_DAYS * DAY and state.base == state.tip:
            (home / "forge.json").unlink()
            for name in _COPIES:
                remove(home / name)
        elif idle < 2 * DAY:  # after that nothing new has come in
            indexes = ({"GIT_INDEX_FILE": str(index)} for index in store.path.glob("*.index"))
            held = [store.git("write-tree", env=env).decode().strip() for env in indexes]
            undo = [tree for step in state.undo for tree in (step.before, step.after)]
            store.prune([state.base, state.tip, *undo, *held])


def _prune_sessions(folder: Path, now: float) -> None:
    logs = sorted(folder.glob("*.jsonl"), key=lambda log: -log.stat().st_mtime)
    for log in logs[SESSIONS_KEPT:]:
        if now - log.stat().st_mtime > SESSION_DAYS * DAY:
            log.unlink()
