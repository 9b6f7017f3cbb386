"""Cuts Markdown, as it arrives, into small pieces that can each be drawn alone."""

import copy
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from kourai_tui.core.plaintext import inert

_FENCE = re.compile(r"(\s*)(`{3,}(?=[^`]*$)|~{3,})\s*([\w+#.-]*)")
# A growing piece is drawn anew in each frame, so none may grow past these.
_MOST_LINES = 40
_LONG_LINE = re.compile(r".{1,4000}(?:\s|$)|.{1,4000}")


class Piece(NamedTuple):
    """`continued` marks the rest of a code block or table that was too long for one piece."""

    kind: Literal["line", "table", "code"]
    text: str
    language: str = ""
    continued: bool = False


class Splitter:
    """Reads each whole line once. Only the pieces at the end may still change."""

    def __init__(self) -> None:
        self.pieces: list[Piece] = []
        self._text = ""
        self._read = self._settled = 0
        self._lines = _Lines()

    def follow(self, text: str) -> bool:
        """Read on. False if `text` does not begin with what was given before."""
        if not text.startswith(self._text):
            return False
        if len(text) > len(self._text):
            *whole, last = text[self._read :].split("\n")
            self._text, self._read = text, len(text) - len(last)
            del self.pieces[self._settled :]
            for source in whole:
                self.pieces += self._lines.feed(source)
            self._settled = len(self.pieces)
            rest = copy.copy(self._lines)
            self.pieces += [*(rest.feed(last) if last else ()), *rest.flush()]
        return True


class _Lines:
    """The state between one line and the next."""

    def __init__(self) -> None:
        self._held: tuple[str, ...] = ()
        self._fence: re.Match[str] | None = None
        self._begun = self._gap = self._continued = False

    def feed(self, source: str) -> Iterator[Piece]:
        source = inert(source.removesuffix("\r"))
        if fence := self._fence:
            if source.strip().startswith(fence[2]) and not source.strip(" " + fence[2][0]):
                yield from self.flush()
                self._fence = None
            else:
                yield from self._hold(source.removeprefix(fence[1]))
            return
        in_table = source.lstrip().startswith("|")
        if not in_table:
            yield from self.flush()
        if not source.strip():
            self._gap = self._begun
            return
        if self._gap:
            yield Piece("line", "")
        self._begun, self._gap = True, False
        if in_table:
            yield from self._hold(source)
        elif fence := _FENCE.match(source):
            self._fence = fence
        else:
            yield from (Piece("line", part) for part in _LONG_LINE.findall(source))

    def flush(self) -> Iterator[Piece]:
        if self._held:
            text, fence = "\n".join(self._held), self._fence
            yield Piece(
                "code" if fence else "table", text, fence[3] if fence else "", self._continued
            )
        self._held, self._continued = (), False

    def _hold(self, source: str) -> Iterator[Piece]:
        if len(self._held) == _MOST_LINES:
            yield from self.flush()
            self._continued = True
        self._held += (source,)
