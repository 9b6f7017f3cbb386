"""A project's issue board, in SQLite."""

from __future__ import annotations

import contextlib
import dataclasses
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from kourai_tui.core.errors import KouraiError
from kourai_tui.state.files import StorageError

if TYPE_CHECKING:
    import sqlite3

VERSION = 1
_LARGEST_ID = 2**63 - 1  # SQLite refuses a larger number
Status = Literal["open", "in_progress", "closed"]

_SCHEMA = """CREATE TABLE IF NOT EXISTS issues (
    id INTEGER PRIMARY KEY AUTOINCREMENT, title TEXT NOT NULL, body TEXT NOT NULL,
    status TEXT NOT NULL, author TEXT NOT NULL, parent INTEGER NOT NULL,
    created REAL NOT NULL, updated REAL NOT NULL)"""


class BoardError(KouraiError):
    """The issue does not exist, or the change makes no sense."""


@dataclass(frozen=True)
class Issue:
    """One issue, with its fields in the order of the table's columns.

    `parent` is 0 for an issue that stands alone. Times are seconds since the epoch.
    """

    id: int
    title: str
    body: str
    status: Status
    author: str
    parent: int
    created: float
    updated: float

    def as_order(self) -> str:
        """The title and the body, as the text of an order."""
        return f"{self.title}\n\n{self.body}".strip()


class Board:
    """A project's issues.

    Each call is one transaction, so threads and other copies of Kourai can share a board.
    """

    def __init__(self, project_dir: Path, clock: Callable[[], float] = time.time) -> None:
        self.path = project_dir / "board.sqlite"
        self._clock = clock

    def issues(self, *, closed: bool = False, query: str = "") -> list[Issue]:
        """List the issues, oldest first.

        `closed` includes the closed ones. `query` is looked for in the title and the body.
        """
        with self._transaction() as db:
            found = [Issue(*row) for row in db.execute("SELECT * FROM issues ORDER BY id")]
        if not closed:
            found = [issue for issue in found if issue.status != "closed"]
        return [issue for issue in found if query.casefold() in issue.as_order().casefold()]

    def get(self, id: int) -> Issue:
        """Return the issue with this id, or raise `BoardError`."""
        with self._transaction() as db:
            return _fetch(db, id)

    def create(self, title: str, body: str = "", *, author: str = "", parent: int = 0) -> Issue:
        """Add an issue, or add `body` to the unclosed one that has the same title and parent.

        Agents notice the same thing on every order, and would otherwise fill the board with it.
        """
        title = _clean_title(title)
        now = self._clock()
        with self._transaction() as db:
            if parent:
                _fetch(db, parent)  # raises if there is no such issue
            duplicate = _find_unclosed(db, title, parent)
            if duplicate and body in duplicate.body:
                return duplicate
            if duplicate:
                joined = f"{duplicate.body}\n\n{body}".strip()
                return self._save(db, dataclasses.replace(duplicate, body=joined))
            row = (title, body, author, parent, now, now)
            added = db.execute("INSERT INTO issues VALUES (NULL, ?, ?, 'open', ?, ?, ?, ?)", row)
            return _fetch(db, added.lastrowid or 0)

    def update(
        self,
        id: int,
        *,
        title: str | None = None,
        body: str | None = None,
        status: Status | None = None,
        note: str = "",
    ) -> Issue:
        """Change the fields that are given. A `note` is added below the body."""
        if status and status not in get_args(Status):
            raise BoardError(f"An issue is open, in_progress or closed, not {status!r}.")
        with self._transaction() as db:
            old = _fetch(db, id)
            body = old.body if body is None else body
            new = dataclasses.replace(
                old,
                title=old.title if title is None else _clean_title(title),
                body=f"{body}\n\n{note}".strip() if note else body,
                status=status or old.status,
            )
            return self._save(db, new)

    def close(self, id: int, note: str = "") -> Issue:
        """Close an issue, adding `note` below its body."""
        return self.update(id, status="closed", note=note)

    def _save(self, db: sqlite3.Connection, issue: Issue) -> Issue:
        db.execute(
            "UPDATE issues SET title = ?, body = ?, status = ?, updated = ? WHERE id = ?",
            (issue.title, issue.body, issue.status, self._clock(), issue.id),
        )
        return _fetch(db, issue.id)

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        """Open the database for one transaction, and create its table on first use."""
        import sqlite3

        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with contextlib.closing(sqlite3.connect(self.path, timeout=10)) as db, db:
                db.execute("BEGIN IMMEDIATE")
                version = db.execute("PRAGMA user_version").fetchone()[0]
                if version > VERSION:
                    raise StorageError(
                        f"{self.path} was written by a newer Kourai. Upgrade to open it."
                    )
                if version < VERSION:
                    db.execute(_SCHEMA)
                    db.execute(f"PRAGMA user_version = {VERSION}")
                yield db
        except (sqlite3.Error, OSError) as error:
            raise StorageError(
                f"Could not use the board at {self.path}: {error}. "
                "If the file is damaged, move it away and Kourai starts a new one."
            ) from error


def _fetch(db: sqlite3.Connection, id: int) -> Issue:
    row = None
    if 0 < id <= _LARGEST_ID:
        row = db.execute("SELECT * FROM issues WHERE id = ?", (id,)).fetchone()
    if not row:
        raise BoardError(f"There is no issue #{id} on the board.")
    return Issue(*row)


def _find_unclosed(db: sqlite3.Connection, title: str, parent: int) -> Issue | None:
    row = db.execute(
        "SELECT * FROM issues WHERE title = ? COLLATE NOCASE AND parent = ? AND status != 'closed'",
        (title, parent),
    ).fetchone()
    return Issue(*row) if row else None


def _clean_title(text: str) -> str:
    if not text.strip():
        raise BoardError("An issue needs a title.")
    return " ".join(text.split())
