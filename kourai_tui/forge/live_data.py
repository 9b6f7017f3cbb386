"""Databases and logs that a running app keeps rewriting, which a proof may leave out of account.

A file is left out only once it was seen to change under a result that does not touch it, and the
proof then names it.
"""

import dataclasses
import functools
import re
from collections.abc import Collection
from pathlib import Path

from kourai_tui.events import Proof, ProofLine
from kourai_tui.forge.errors import GitError
from kourai_tui.forge.folder import holds_file
from kourai_tui.forge.store import Store

_LINE = "left out"
_SQLITE_HEADER = b"SQLite format 3\0"
_DATA_NAME = re.compile(r".*\.(sqlite3?|db|duckdb|rdb|aof|log|pid)|(.*/)?nohup\.out")
# SQLite keeps these beside a database, and they come and go.
_COMPANION = re.compile(r"-(wal|shm|journal)$")


def left_out_of(proof: Proof, store: Store, root: Path, seen: Collection[str]) -> Proof:
    """The proof, naming the live data that differs between its base and the trees in `seen`."""
    changed = {path for tree in seen for path in _changed(store, proof.base, tree)}
    found = {path for path in map(_owner, changed) if _is_data(root, path)}
    if not found:
        return proof
    in_result = map(_owner, _changed(store, proof.base, proof.tip))
    paths = tuple(sorted(found.union(proof.left_out).difference(in_result)))
    if not paths:
        return proof
    line = ProofLine(
        _LINE,
        "unmeasured",
        f"later changes to {', '.join(paths)}, which something keeps rewriting",
        ("The tests ran on an earlier copy. List it in .gitignore if it is no part of the code.",),
    )
    others = (other for other in proof.lines if other.name != _LINE)
    return dataclasses.replace(proof, left_out=paths, lines=(*others, line))


def differ(store: Store, one: str, other: str, left_out: Collection[str]) -> bool:
    """Whether two trees differ in anything but the files that are left out."""
    if one == other or not left_out:
        return one != other
    try:
        return any(_owner(path) not in left_out for path in _changed(store, one, other))
    except GitError:  # one of the trees has been pruned
        return True


@functools.lru_cache(8)
def _changed(store: Store, one: str, other: str) -> tuple[str, ...]:
    return tuple(change.path for change in store.changes(one, other))


def _owner(path: str) -> str:
    """The database that a journal belongs to; any other path as it is."""
    return _COMPANION.sub("", path)


def _is_data(root: Path, path: str) -> bool:
    if not holds_file(root, path):
        return False
    if _DATA_NAME.fullmatch(path):
        return True
    try:
        with (root / path).open("rb") as file:
            return file.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER
    except OSError:
        return False
