"""Keeps the game's progress in the save, or in memory while the save cannot be written."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from kourai_tui.game.progress import Progress, from_data, to_data
from kourai_tui.game.reactions import Reaction
from kourai_tui.state.files import StorageError
from kourai_tui.state.saves import SaveFile

# Changes the progress in place. It must do the same if it is run again on another reading.
Update = Callable[[Progress], Reaction]


class ProgressStorage:
    """The progress as one window knows it. With no `file`, it lives only in memory.

    It is not thread-safe: `Game` holds a lock around it.

    Attributes:
        cached: The progress as last read or written, or None before the first read.
    """

    def __init__(self, file: SaveFile | None) -> None:
        self.cached: Progress | None = None
        self._file = file
        self._unsaved: list[Update] = []
        self._notices: list[str] = []

    def read(self) -> Progress:
        """Read the save again, unless this window holds progress that it could not write."""
        if self._file and not self._unsaved:
            try:
                self.cached = from_data(self._file.read())
            except StorageError as error:
                if self.cached is None:
                    self.warn(str(error))
        if self.cached is None:
            self.cached = Progress()
        return self.cached

    def apply(self, update: Update) -> Reaction:
        """Run the update on the save as it stands on disk, and write the result.

        Updates that could not be written earlier are run again first.
        """
        if not self._file:
            return update(self.cached or self.read())
        outcomes: list[tuple[Progress, Reaction]] = []

        def edit(data: dict[str, Any]) -> dict[str, Any]:
            progress = from_data(data)
            for earlier in self._unsaved:
                earlier(progress)
            outcomes.append((progress, update(progress)))
            return to_data(progress)

        try:
            self._file.change(edit)
            self._unsaved = []
        except StorageError as error:
            if not outcomes:  # it could not even be read
                progress = self.cached or self.read()
                outcomes.append((progress, update(progress)))
            if not self._unsaved:
                kept = "New progress is kept in this window until it can be saved."
                self._notices = [f"{error} {kept}"]
            self._unsaved.append(update)
        self.cached, reaction = outcomes[0]
        return reaction

    def stamp(self) -> tuple[int, int] | None:
        """Return a value that differs once any window has written the save."""
        if not self._file:
            return None
        try:
            stat = self._file.path.stat()
        except OSError:
            return None
        return stat.st_mtime_ns, stat.st_ino

    def warn(self, text: str) -> None:
        """Keep a warning for the next call of `take_notices`."""
        self._notices.append(text)

    def take_notices(self) -> tuple[str, ...]:
        """Return the warnings since the last call, each once."""
        notices = self._notices
        self._notices = []
        if self._file:
            notices = [*self._file.notices, *notices]
            self._file.notices.clear()
        return tuple(dict.fromkeys(notices))
