"""The entries of a review: files, hunks and lines, each knowing whether it is ticked."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence

from rich.text import Text

from kourai_tui.core.plaintext import alike
from kourai_tui.events import Mark
from kourai_tui.forge.diff import FileDiff, Hunk, Line
from kourai_tui.forge.visible import spelled_out
from kourai_tui.widgets import code
from kourai_tui.widgets.pager import PagerEntry
from kourai_tui.widgets.rows import BLANK, Row, line, wrap

# A hunk is coloured in blocks of this many lines, each when it first comes into view.
_BLOCK_LINES = 200
_CHARACTERS_BEFORE_CHANGE = 80
_TICKED = ("[✓] ", "good")
_PARTLY_TICKED = ("[~] ", "warn")
_UNTICKED = ("[ ] ", "muted")

# A line's number in the old file and in the new one. It has None where it does not appear.
_LineNumbers = tuple[int | None, int | None]


class DiffFileEntry(PagerEntry):
    """A file's heading, which also holds the ticks of its hunks.

    Attributes:
        file: Itself, so that every entry of a review has a `file`.
        every: The numbers of all its hunks. A file without hunks counts as having one.
        ticked: The numbers of the hunks that the user wants.
        marks: The proof's notes on this file.
        unplaced: The marks on lines that no hunk shows, which go under the heading.
        digits: The width of its line numbers.
    """

    def __init__(self, diff: FileDiff, marks: Sequence[Mark]) -> None:
        self.diff = diff
        self.file = self
        self.every = frozenset(range(len(diff.hunks) or 1))
        self.ticked = set(self.every)
        self.marks = [mark for mark in marks if mark.path == diff.path]
        shown = {row.new_number for hunk in diff.hunks for row in hunk.lines}
        self.unplaced = [mark for mark in self.marks if mark.line not in shown]
        last_number = max(len(diff.old_lines), len(diff.new_lines)) if diff.edits else 0
        self.digits = len(str(last_number))

    @property
    def box(self) -> Text:
        """The tick box: all of its hunks, some, or none."""
        if self.ticked == self.every:
            return line(_TICKED)
        return line(_PARTLY_TICKED if self.ticked else _UNTICKED)

    @property
    def size(self) -> Text:
        """The counts of lines added and removed, leaving out a zero."""
        text = Text()
        if added := self.diff.added:
            text.append(f" +{added}", "good")
        if removed := self.diff.removed:
            text.append(f" −{removed}", "bad")
        return text

    def entries(self) -> Iterator[DiffFileEntry | HunkEntry | DiffLineEntry]:
        """Yield this heading, then every hunk and line. A lone hunk has no heading of its own."""
        yield self
        for number, hunk in enumerate(self.diff.hunks):
            head = HunkEntry(self, number, hunk)
            if len(self.every) > 1:
                yield head
            for index in range(len(hunk.lines)):
                yield DiffLineEntry(head, index)

    def draw(self, width: int, unfolded: bool) -> list[Row]:
        diff = self.diff
        notes: list[str] = []
        if diff.status != "modified":
            notes.append(diff.status)
        if diff.note:
            notes.append(diff.note)
        path = spelled_out(diff.path)
        heading = line(self.box, (path, "bold"), self.size, (f"  {', '.join(notes)}", "muted"))
        rows = [BLANK, *wrap(heading, width, fill="on raised")]
        for mark in self.unplaced:
            rows += _mark_rows(mark, width, margin="")
        return rows


class HunkEntry(PagerEntry):
    """A hunk's heading, which also colours the hunk's lines."""

    def __init__(self, file: DiffFileEntry, number: int, hunk: Hunk) -> None:
        self.file = file
        self.number = number
        self.hunk = hunk
        self._coloured_blocks: dict[int, list[Text]] = {}

    @property
    def ticked(self) -> bool:
        """Whether the user wants this hunk."""
        return self.number in self.file.ticked

    def text(self, index: int) -> Text:
        """Return a line in colour. If it replaces another, the part that differs stands out."""
        row = self.hunk.lines[index]
        text = self._coloured(index).copy()
        other = self._counterparts.get((row.old_number, row.new_number))
        if other is None:
            return text
        shown = self.file.diff.shown(row)
        other_shown = self.file.diff.shown(other)
        same_start = alike(shown, other_shown)
        same_end = alike(shown[same_start:][::-1], other_shown[same_start:][::-1])
        if len(shown) > code.MAX_LINE and same_start > _CHARACTERS_BEFORE_CHANGE:
            # A long line is cut off, so it has to begin near its change.
            shown = f"…{shown[same_start - _CHARACTERS_BEFORE_CHANGE :]}"
            same_start = _CHARACTERS_BEFORE_CHANGE + 1
            text = Text(code.shortened(shown))
        if shown[:same_start].strip() or same_end:
            style = f"on {code.SIGNS[row.sign].ground}_word"
            text.stylize(style, same_start, len(shown) - same_end)
        return text

    def _coloured(self, index: int) -> Text:
        block, offset = divmod(index, _BLOCK_LINES)
        if block not in self._coloured_blocks:
            start = block * _BLOCK_LINES
            texts = list(map(self.file.diff.shown, self.hunk.lines[start : start + _BLOCK_LINES]))
            self._coloured_blocks[block] = code.highlight(texts, self.file.diff.path)
        return self._coloured_blocks[block][offset]

    @functools.cached_property
    def _counterparts(self) -> dict[_LineNumbers, Line]:
        """For each line of an edit that swaps lines one for one, the line on the other side."""
        diff = self.file.diff
        counterparts: dict[_LineNumbers, Line] = {}
        for edit in self.hunk.edits:
            old = range(edit.old_start, edit.old_end)
            new = range(edit.new_start, edit.new_end)
            if len(old) != len(new):
                continue
            for before, after in zip(old, new, strict=True):
                counterparts[before + 1, None] = Line("+", None, after + 1, diff.new_lines[after])
                counterparts[None, after + 1] = Line("-", before + 1, None, diff.old_lines[before])
        return counterparts

    def draw(self, width: int, unfolded: bool) -> list[Row]:
        words = f"hunk {self.number + 1} of {len(self.file.every)}"
        if not self.ticked:
            words += ", left out"
        tick = _TICKED if self.ticked else _UNTICKED
        return [Row(gutter=line(tick, (f"{words} ", "muted"), ("┄" * width, "rule")))]


class DiffLineEntry(PagerEntry):
    """One line of a hunk, with the proof's marks and the user's comment beneath it."""

    def __init__(self, head: HunkEntry, index: int) -> None:
        self.head = head
        self.file = head.file
        self.index = index
        self.line = head.hunk.lines[index]
        self.comment = ""

    @property
    def marks(self) -> list[Mark]:
        """The proof's notes on this line."""
        return [mark for mark in self.file.marks if mark.line == self.line.new_number]

    @property
    def place(self) -> str:
        """Where the line is, as `path:number`."""
        number = self.line.new_number or f"{self.line.old_number} (removed)"
        return f"{self.file.diff.path}:{number}"

    def draw(self, width: int, unfolded: bool) -> list[Row]:
        sign = self.line.sign
        text = self.head.text(self.index)
        colour = "muted"
        fill = ""
        if not self.head.ticked:
            text = line((text.plain, "strike muted" if sign == "+" else "muted"))
        elif sign in code.SIGNS:
            colour = code.SIGNS[sign].colour
            fill = f"on {code.SIGNS[sign].ground}"
        number = f" {self.line.new_number or self.line.old_number:>{self.file.digits}} "
        gutter = line((number, f"muted {fill}"), (f"{sign} ", f"bold {colour} {fill}"))
        rows = wrap(text, width, gutter, hanging=(" " * gutter.cell_len, fill), fill=fill)

        margin = " " * (self.file.digits + 2)
        for mark in self.marks:
            rows += _mark_rows(mark, width, margin)
        if self.comment:
            rows += wrap((self.comment, "gold"), width, (f"{margin}✎ ", "gold"))
        return rows


def _mark_rows(mark: Mark, width: int, margin: str) -> list[Row]:
    return wrap((mark.note, "bold warn"), width, (f"{margin}▲ ", "warn"))
