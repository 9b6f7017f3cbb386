"""Cuts Markdown, as it arrives, into small pieces that can each be drawn alone."""

import copy
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from kourai_tui.core.plaintext import inert

_FENCE = re.compile(r"(?P<indent>\s*)(?P<marks>`{3,}(?=[^`]*$)|~{3,})\s*(?P<language>[\w+#.-]*)")
# A growing piece is drawn anew in each frame, so none may grow past 40 lines, and a line is cut
# after 4,000 characters, at a space if it has one.
_MAX_LINES = 40
_PART_OF_LONG_LINE = re.compile(r".{1,4000}(?:\s|$)|.{1,4000}")


class Piece(NamedTuple):
    """A line of prose, or the lines of a table or code block.

    `continued` marks the rest of a code block or table that was too long for one piece.
    """

    kind: Literal["line", "table", "code"]
    text: str
    language: str = ""
    continued: bool = False


class Splitter:
    """Keeps `pieces` up to date with a growing text, reading each whole line only once.

    Only the pieces at the end may still change.
    """

    def __init__(self) -> None:
        self.pieces: list[Piece] = []
        self._text = ""
        # Where the unfinished last line begins, and how many pieces can no longer change.
        self._last_line_start = 0
        self._final_pieces = 0
        self._reader = _MarkdownLineReader()

    def follow(self, text: str) -> bool:
        """Read what has been added. Return False if `text` does not continue the earlier text."""
        if not text.startswith(self._text):
            return False
        if len(text) == len(self._text):
            return True
        *whole_lines, last_line = text[self._last_line_start :].split("\n")
        self._text = text
        self._last_line_start = len(text) - len(last_line)
        del self.pieces[self._final_pieces :]
        for source in whole_lines:
            self.pieces += self._reader.feed(source)
        self._final_pieces = len(self.pieces)

        # The last line may still grow, so a copy of the reader shows it for the time being.
        provisional = copy.copy(self._reader)
        if last_line:
            self.pieces += provisional.feed(last_line)
        self.pieces += provisional.flush()
        return True


class _MarkdownLineReader:
    """Turns lines into pieces, holding back those of a table or code block until it ends.

    Its attributes are all immutable, so that a shallow copy is independent.
    """

    def __init__(self) -> None:
        self._held: tuple[str, ...] = ()
        self._held_is_continued = False
        self._open_fence: re.Match[str] | None = None
        self._has_begun = False
        self._blank_line_due = False

    def feed(self, source: str) -> Iterator[Piece]:
        """Read one line, and yield the pieces that it completes."""
        source = inert(source.removesuffix("\r"))
        if fence := self._open_fence:
            if _closes(source, fence["marks"]):
                yield from self.flush()
                self._open_fence = None
            else:
                yield from self._hold(source.removeprefix(fence["indent"]))
            return

        in_table = source.lstrip().startswith("|")
        if not in_table:
            yield from self.flush()
        # A run of blank lines becomes one, and none shows at the start or the end.
        if not source.strip():
            self._blank_line_due = self._has_begun
            return
        if self._blank_line_due:
            yield Piece("line", "")
        self._has_begun = True
        self._blank_line_due = False

        if in_table:
            yield from self._hold(source)
        elif fence := _FENCE.match(source):
            self._open_fence = fence
        else:
            for part in _PART_OF_LONG_LINE.findall(source):
                yield Piece("line", part)

    def flush(self) -> Iterator[Piece]:
        """Yield the lines held back as one piece, if there are any."""
        if self._held:
            text = "\n".join(self._held)
            if self._open_fence:
                yield Piece("code", text, self._open_fence["language"], self._held_is_continued)
            else:
                yield Piece("table", text, continued=self._held_is_continued)
        self._held = ()
        self._held_is_continued = False

    def _hold(self, source: str) -> Iterator[Piece]:
        if len(self._held) == _MAX_LINES:
            yield from self.flush()
            self._held_is_continued = True
        self._held += (source,)


def _closes(source: str, marks: str) -> bool:
    """Whether a line ends the code block that began with these backticks or tildes."""
    return source.strip().startswith(marks) and not source.strip(" " + marks[0])
