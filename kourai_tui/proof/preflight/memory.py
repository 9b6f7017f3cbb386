"""What earlier orders have learnt about the project's tests in the copy."""

import contextlib
import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

from kourai_tui.state import files

VERSION = 1
_MOST_REMEMBERED = 5000


class PreflightMemory:
    """It holds for one set of conditions: the settings, and what is withheld from the copy.

    It is only a cache, so a file that cannot be read or written costs time and nothing else.

    Attributes:
        ready: Whether the project was seen to run in the copy.
    """

    def __init__(self, home: Path, package: str, conditions: object) -> None:
        self._file = home / "preflight" / f"{_digest(package)}.json"
        self._conditions = _digest(conditions)
        self.ready = False
        self._own: dict[str, None] = {}
        with contextlib.suppress(files.StorageError, TypeError):
            stored = files.read_json(self._file, VERSION)
            if stored.get("conditions") == self._conditions:
                self._own = dict.fromkeys(stored.get("own", ()))
                self.ready = stored.get("ready") is True

    def is_own(self, test: str, gist: str) -> bool:
        """Whether the test is known to end like this whatever the copy is given."""
        return _digest([test, gist]) in self._own

    def add_own(self, outcomes: Iterable[tuple[str, str]]) -> None:
        """Remember tests, each with the gist of how it ended, that the copy has no part in."""
        self._own.update(dict.fromkeys(map(_digest, outcomes)))
        self._save()

    def set_ready(self, ready: bool) -> None:
        """Remember whether the project runs in the copy."""
        if ready != self.ready:
            self.ready = ready
            self._save()

    def _save(self) -> None:
        own = list(self._own)[-_MOST_REMEMBERED:]
        with contextlib.suppress(files.StorageError):
            data = {"conditions": self._conditions, "ready": self.ready, "own": own}
            files.write_json(self._file, VERSION, data)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()[:20]
