"""Kourai's own log and the audit log: one JSON object a line, rotated, secrets masked."""

import contextlib
import json
import logging
import os
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from kourai_tui.core.plaintext import clip
from kourai_tui.state import paths
from kourai_tui.state.keys import masker

VERSION = 1
MAX_BYTES = 2_000_000
_FIELD_CHARACTERS = 8000


def append(path: Path, fields: Mapping[str, str]) -> None:
    """Add a record. The file is opened each time, so that several processes can share it."""
    time = datetime.now(UTC).isoformat(timespec="seconds")
    hide = masker()
    masked = {name: clip(hide(value), _FIELD_CHARACTERS) for name, value in fields.items()}
    line = json.dumps({"version": VERSION, "time": time, **masked}) + "\n"
    path.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.suppress(FileNotFoundError):
        if path.stat().st_size > MAX_BYTES:
            path.replace(f"{path}.1")
    with open(path, "a", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(line)


def records(path: Path) -> Iterator[dict[str, Any]]:
    """Yield every whole record of a log and its rotated part, oldest first."""
    for part in (Path(f"{path}.1"), path):
        with contextlib.suppress(FileNotFoundError), part.open("rb") as file:
            for line in file:
                with contextlib.suppress(ValueError):
                    record = json.loads(line)
                    if isinstance(record, dict):
                        yield record


class _LogFile(logging.Handler):
    """A logging handler that appends to Kourai's own log."""

    def emit(self, record: logging.LogRecord) -> None:
        # A full disk or a library's bad format string must not end the run or spoil the screen.
        with contextlib.suppress(OSError, TypeError, ValueError):
            fields = {
                "level": record.levelname.lower(),
                "source": record.name,
                "agent": getattr(record, "agent", ""),
                "message": self.format(record),
            }
            append(paths.log_file(), fields)


def start_logging(level: int = logging.INFO) -> None:
    """Send Kourai's records and libraries' warnings to the log file, and none to the terminal.

    Name the agent with `log.info(..., extra={"agent": name})`.
    """
    root = logging.getLogger()
    if not any(isinstance(handler, _LogFile) for handler in root.handlers):
        root.addHandler(_LogFile())
    logging.getLogger("kourai_tui").setLevel(level)
    logging.captureWarnings(True)
