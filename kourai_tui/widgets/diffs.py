"""The entries of a review: files, hunks and lines, each knowing whether it is ticked."""

import functools
from collections.abc import Iterator, Sequence

from rich.text import Text

from kourai_tui.core.plaintext import alike
from kourai_tui.events import Mark
from kourai_tui.forge.diff import FileDiff, Hunk
from kourai_tui.widgets import code
from kourai_tui.widgets.pager import PagerEntry
from kourai_tui.widgets.rows import BLANK, Row, line, wrap

_BLOCK = 200


class DiffFileEntry(PagerEntry):
    """A file's heading. `ticked` holds its chosen hunks; a file without hunks counts as one."""

    def __init__(self, diff: FileDiff, marks: Sequence[Mark]) -> None:
        self.diff, self.file = diff, self
        self.every = frozenset(range(len(diff.hunks) or 1))
        self.ticked = set(self.every)
        self.marks = [mark for mark in marks if mark.path == diff.path]
        shown = {row.new_number for hunk in diff.hunks for row in hunk.lines}
        self.unplaced = [mark for mark in self.marks if mark.line not in shown]
        self.digits = len(str(max(len(diff.old_lines), len(diff.new_lines)))) if diff.edits else 1

    @property
    def box(self) -> Text:
        if self.ticked == self.every:
            return line(("[✓] ", "good"))
        return line(("[~] ", "warn") if self.ticked else ("[ ] ", "muted"))

    @property
    def size(self) -> Text:
        added, removed = self.diff.added, self.diff.removed
        return line((f" +{added}" * bool(added), "good"), (f" −{removed}" * bool(removed), "bad"))

    def entries(self) -> Iterator["DiffFileEntry | HunkEntry | DiffLineEntry"]:
        yield self
        for number, hunk in enumerate(self.diff.hunks):
            head = HunkEntry(self, number, hunk)
            if len(self.every) > 1:
                yield head
            yield from (DiffLineEntry(head, index) for index in range(len(hunk.lines)))

    def draw(self, width: int, unfolded: bool) -> list[Row]:
        diff = self.diff
        notes = ", ".join(filter(None, [diff.status * (diff.status != "modified"), diff.note]))
        words = line(self.box, (diff.path, "bold"), self.size, (f"  {notes}", "muted"))
        rows = [BLANK, *wrap(words, width, fill="on raised")]
        return rows + [row for mark in self.unplaced for row in _mark(mark.note, width, 0)]


class HunkEntry(PagerEntry):
    def __init__(self, file: DiffFileEntry, number: int, hunk: Hunk) -> None:
        self.file, self.number, self.hunk = file, number, hunk
        self._blocks: dict[int, list[Text]] = {}

    @property
    def ticked(self) -> bool:
        return self.number in self.file.ticked

    def text(self, index: int) -> Text:
        """A line in colour, with what differs from its counterpart picked out."""
        block, lines = index // _BLOCK, self.hunk.lines
        if block not in self._blocks:
            texts = [row.text for row in lines[block * _BLOCK : (block + 1) * _BLOCK]]
            self._blocks[block] = code.highlight(texts, self.file.diff.path)
        text, row = self._blocks[block][index % _BLOCK].copy(), lines[index]
        if (other := self._counterparts.get((row.old_number, row.new_number))) is not None:
            start = alike(row.text, other)
            end = alike(row.text[start:][::-1], other[start:][::-1])
            if row.text[:start].strip() or end:
                text.stylize(f"on {code.SIGNS[row.sign][1]}_word", start, len(row.text) - end)
        return text

    @functools.cached_property
    def _counterparts(self) -> dict[tuple[int | None, int | None], str]:
        diff, pairs = self.file.diff, dict[tuple[int | None, int | None], str]()
        for edit in self.hunk.edits:
            old, new = range(edit.old_start, edit.old_end), range(edit.new_start, edit.new_end)
            for before, after in zip(old, new, strict=True) if len(old) == len(new) else ():
                pairs[before + 1, None] = diff.new_lines[after]
                pairs[None, after + 1] = diff.old_lines[before]
        return pairs

    def draw(self, width: int, unfolded: bool) -> list[Row]:
        box = ("[✓] ", "good") if self.ticked else ("[ ] ", "muted")
        words = f"hunk {self.number + 1} of {len(self.file.every)}" + ", left out" * (
            not self.ticked
        )
        return [Row(gutter=line(box, (f"{words} ", "muted"), ("┄" * width, "rule")))]


class DiffLineEntry(PagerEntry):
    """One line of a hunk, with the proof's marks and the user's comment beneath it."""

    def __init__(self, head: HunkEntry, index: int) -> None:
        self.head, self.file, self.index = head, head.file, index
        self.line = head.hunk.lines[index]
        self.comment = ""

    @property
    def marks(self) -> list[Mark]:
        return [mark for mark in self.file.marks if mark.line == self.line.new_number]

    @property
    def place(self) -> str:
        number = self.line.new_number or f"{self.line.old_number} (removed)"
        return f"{self.file.diff.path}:{number}"

    def draw(self, width: int, unfolded: bool) -> list[Row]:
        row, digits = self.line, self.file.digits
        colour, ground = code.SIGNS.get(row.sign, ("muted", ""))
        fill = f"on {ground}" if ground and self.head.ticked else ""
        text = self.head.text(self.index)
        if not self.head.ticked:
            text, colour = (
                line((text.plain, "strike muted" if row.sign == "+" else "muted")),
                "muted",
            )
        number = f" {row.new_number or row.old_number:>{digits}} "
        gutter = line((number, f"muted {fill}"), (f"{row.sign} ", f"bold {colour} {fill}"))
        rows = wrap(text, width, gutter, (" " * gutter.cell_len, fill), fill)
        rows += [drawn for mark in self.marks for drawn in _mark(mark.note, width, digits + 2)]
        if self.comment:
            rows += wrap((self.comment, "gold"), width, (f"{' ' * (digits + 2)}✎ ", "gold"))
        return rows


def _mark(note: str, width: int, margin: int) -> list[Row]:
    return wrap((note, "bold warn"), width, (f"{' ' * margin}▲ ", "warn"))
