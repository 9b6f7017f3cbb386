"""Notices a model that has begun to say the same words without end."""

from collections.abc import Callable
from dataclasses import dataclass

# A quick model reaches its output limit soon enough, and may have a reason to repeat itself.
REPEAT_SECONDS = 30.0
_SPAN = 2000
_LONGEST_PHRASE = 400


@dataclass
class Runaway:
    """Watches one reply."""

    clock: Callable[[], float]
    _tail: str = ""
    _since: float | None = None

    def feed(self, text: str) -> bool:
        """True once the reply has been one phrase over and over for `REPEAT_SECONDS` seconds."""
        self._tail = (self._tail + text)[-_SPAN:]
        # A text repeats a phrase if it matches itself when shifted by that phrase's length.
        repeats = self._tail.find(self._tail[:-_LONGEST_PHRASE], 1) >= 0
        if len(self._tail) < _SPAN or not repeats:
            self._since = None
            return False
        now = self.clock()
        if self._since is None:
            self._since = now
        return now - self._since >= REPEAT_SECONDS
