"""Session logs: one JSON event a line, written as it happens."""

import json
import os
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kourai_tui import events
from kourai_tui.core.errors import KouraiError
from kourai_tui.events import Event
from kourai_tui.state import keys
from kourai_tui.state.files import StorageError

VERSION = 1


@dataclass(frozen=True)
class Saved:
    """One session, for a picker. `title` is its first order."""

    id: str
    modified: float
    title: str


class SessionLog:
    """The file appears with the first event, so that opening Kourai leaves no empty session."""

    def __init__(self, project_dir: Path, session_id: str = "") -> None:
        self.id = session_id or f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
        self.path = project_dir / "sessions" / f"{self.id}.jsonl"

    def append(self, event: Event) -> None:
        line = json.dumps(_masked(events.to_json(event), keys.masker())).encode() + b"\n"
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with open(
                os.open(self.path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600), "rb+"
            ) as file:
                if not (size := file.seek(0, os.SEEK_END)):
                    line = (
                        json.dumps({"type": "session", "version": VERSION}).encode() + b"\n" + line
                    )
                elif os.pread(file.fileno(), 1, size - 1) != b"\n":  # a crash cut the last line
                    line = b"\n" + line
                file.write(line)
        except OSError as error:
            raise StorageError(f"Could not log to {self.path}: {error.strerror}.") from error

    def read(self) -> list[Event]:
        return list(_events(self.path))

    def export(self, target: Path | None = None) -> Path:
        """Write the session as Markdown: to a new file, or by default beside the log."""
        if not self.path.exists():
            raise KouraiError("There is nothing to export yet.")
        mode = "x" if target else "w"
        target = target or self.path.with_suffix(".md")
        text = to_markdown(self.read())
        try:
            with target.open(mode, encoding="utf-8", errors="replace") as file:
                file.write(text)
        except OSError as error:
            raise KouraiError(f"Could not write {target}: {error.strerror}.") from error
        return target


def saved(project_dir: Path) -> list[Saved]:
    """Newest first."""
    found = []
    for path in (project_dir / "sessions").glob("*.jsonl"):
        try:
            orders = (e.text for e in _events(path) if isinstance(e, events.OrderGiven))
            if title := " ".join(next(orders, "").split())[:120]:
                found.append(Saved(path.stem, path.stat().st_mtime, title))
        except (StorageError, OSError):
            continue
    return sorted(found, key=lambda session: -session.modified)


def latest(project_dir: Path) -> str:
    """The newest session in which any work began, or else the newest; empty if there is none."""
    ids = [session.id for session in saved(project_dir)]

    def began(session_id: str) -> bool:
        history = _events(SessionLog(project_dir, session_id).path)
        return any(
            isinstance(e, events.Routed | events.Spent | events.ToolStarted) for e in history
        )

    return next(filter(began, ids), ids[0] if ids else "")


def _masked(value: Any, hide: Callable[[str], str]) -> Any:
    """String by string, because JSON's escapes would disguise a key."""
    if isinstance(value, dict):
        return {name: _masked(item, hide) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_masked(item, hide) for item in value]
    return hide(value) if isinstance(value, str) else value


def _events(path: Path) -> Iterator[Event]:
    try:
        with path.open("rb") as file:
            for line in file:
                try:
                    data = json.loads(line)
                    if data["type"] == "session" and data["version"] > VERSION:
                        raise StorageError(f"{path} was written by a newer Kourai. Upgrade first.")
                    if event := events.from_json(data):
                        yield event
                except (ValueError, TypeError, KeyError):
                    continue  # half a line, from a crash or a full disk
    except OSError as error:
        raise StorageError(f"Could not read the session {path}: {error.strerror}.") from error


def to_markdown(history: Sequence[Event]) -> str:
    parts = ["# Kourai session"]
    for event in history:
        match event:
            case events.OrderGiven(text):
                parts.append(f"## You\n\n{text}")
            case events.Routed(pipeline, readback):
                parts.append(f"**Hephaestus:** {readback} ({', '.join(pipeline)})")
            case events.Message(agent, text, "text"):
                parts.append(f"**{agent.title()}:**\n\n{text}")
            case events.ToolStarted(_, _, name, summary):
                parts.append(f"- `{name}` {summary}")
            case events.ToolFinished(diff=diff) if diff:
                parts.append(f"````diff\n{diff.rstrip()}\n````")
            case events.StageFinished(agent, _, summary):
                parts.append(f"*{agent.title()}: {summary}*")
            case events.Notice(text):
                parts.append(f"> {text}")
            case events.Result():
                lines = event.proof.lines if event.proof else ()
                parts.append(f"### Result\n\n{event.text}")
                parts += ["\n".join(f"- {line.name}: {line.summary}" for line in lines)] * bool(
                    lines
                )
                parts += [f"```\n{commit.text}\n```" for commit in event.commits]
            case events.Accepted(files) | events.Discarded(files) | events.Undone(files):
                parts.append(f"> {event.type.title()}: {', '.join(files)}")
    return "\n\n".join(parts) + "\n"
