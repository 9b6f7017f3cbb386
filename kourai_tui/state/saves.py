"""The player's one save: locked changes, a spare copy, and export, import and reset."""

import contextlib
import itertools
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from kourai_tui.state import paths
from kourai_tui.state.files import StorageError, locked, write_json

VERSION = 1
Data = dict[str, Any]


class SaveFile:
    """The game's save on disk. `check` raises ValueError for data that the game cannot use.

    Attributes:
        spare: A copy of the last good save, from which a damaged one is restored.
        notices: What the player should be told, such as that the save was restored.
    """

    def __init__(
        self, path: Path | None = None, check: Callable[[Data], object] = lambda data: None
    ) -> None:
        self.path = path or paths.data_dir() / "save.json"
        self.spare = self.path.with_name(f"{self.path.name}.good")
        self.notices: list[str] = []
        self._check = check

    def read(self) -> Data:
        """The save, empty for a new player. A healthy one is read without locking or writing."""
        try:
            return self._parse(self.path) or {}
        except ValueError:
            with locked(self.path):
                return self._recover()

    def change(self, edit: Callable[[Data], Data]) -> None:
        """Read, edit and write under one lock, so that another process loses nothing."""
        with locked(self.path):
            self._write(edit(self._recover()))

    def export(self, target: Path) -> None:
        """Write the save to `target`, which may replace an earlier export but no other file."""
        if target.exists():
            try:
                self._parse(target)
            except ValueError:
                raise StorageError(
                    f"{target} exists and is not a Kourai save. Choose another name."
                ) from None
        write_json(target, VERSION, {"player": self.read()})

    def import_from(self, source: Path) -> Path | None:
        """Replace the save with `source`. Returns where the old one was kept."""
        try:
            data = self._parse(source)
        except ValueError as error:
            raise StorageError(
                f"{source} is not a Kourai save ({error}). Your save is unchanged."
            ) from None
        if data is None:
            raise StorageError(f"There is no file at {source}. Your save is unchanged.")
        return self._replace(data)

    def reset(self) -> Path | None:
        """Start again. Returns where the old save was kept."""
        return self._replace({})

    def _replace(self, data: Data) -> Path | None:
        with locked(self.path):
            kept = self._set_aside("old") if self.path.exists() else None
            self._write(data)
        return kept

    def _parse(self, path: Path) -> Data | None:
        """The player's data in a file, or None if there is no file. ValueError if damaged."""
        try:
            stored = json.loads(path.read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise StorageError(f"Could not read {path}: {error.strerror}.") from error
        except (ValueError, RecursionError):
            raise ValueError("it is not JSON") from None
        if not isinstance(stored, dict) or not isinstance(stored.get("version"), int):
            raise ValueError("it has no version")
        if stored["version"] > VERSION:
            raise StorageError(f"{path} was written by a newer Kourai. Upgrade to open it.")
        player = stored.get("player")
        if not isinstance(player, dict):
            raise ValueError("it holds no player")
        self._check(player)
        return player

    def _recover(self) -> Data:
        """Read the save; if it is damaged, restore the spare copy. Call it under the lock."""
        with contextlib.suppress(ValueError):
            return self._parse(self.path) or {}
        try:
            good = self._parse(self.spare)
        except ValueError:
            good = None
        kept = self._set_aside("damaged")
        self._write(good or {})
        if good is None:
            outcome = "No good copy was left, so this is a new game"
        else:
            outcome = "The last good one is restored"
        self.notices.append(f"Your save was damaged. {outcome}. The damaged file is {kept}.")
        return good or {}

    def _set_aside(self, label: str) -> Path:
        """Keep the save under a free name, such as `save.old-1.json`, and return that.

        It is copied, not moved, so that a write which fails next still leaves a save in place.
        """
        for number in itertools.count(1):
            kept = self.path.with_name(f"{self.path.stem}.{label}-{number}.json")
            if not kept.exists():
                break
        try:
            kept.write_bytes(self.path.read_bytes())
            os.chmod(kept, 0o600)
        except OSError as error:
            with contextlib.suppress(OSError):
                kept.unlink()
            raise StorageError(f"Could not keep a copy at {kept}: {error.strerror}.") from error
        return kept

    def _write(self, data: Data) -> None:
        write_json(self.path, VERSION, {"player": data})
        # The save itself is on disk by now; reporting a failure would apply the change twice.
        with contextlib.suppress(StorageError):
            write_json(self.spare, VERSION, {"player": data})
