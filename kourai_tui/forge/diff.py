"""The difference between two trees, by file and by hunk."""

import difflib
import functools
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from kourai_tui.core.plaintext import alike
from kourai_tui.forge.folder import by_top
from kourai_tui.forge.store import LINK, Change, Entry, Store
from kourai_tui.state import textfile

CONTEXT = 3
MAX_TEXT_BYTES = 4 << 20
MAX_FILES, MAX_LINES = 2000, 200_000
_HEADER = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)

# For each accepted path, the indexes of its accepted hunks, or None for the whole file.
Selection = Mapping[str, Collection[int] | None]


@dataclass(frozen=True)
class Edit:
    """Old lines `[old_start:old_end]` became new lines `[new_start:new_end]`, counted from 0."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


@dataclass(frozen=True)
class Line:
    sign: Literal[" ", "+", "-"]
    old_number: int | None
    new_number: int | None
    text: str


@dataclass(frozen=True)
class Hunk:
    edits: tuple[Edit, ...]
    lines: tuple[Line, ...]

    @property
    def header(self) -> str:
        old = [line.old_number for line in self.lines if line.old_number]
        new = [line.new_number for line in self.lines if line.new_number]
        return f"@@ -{min(old, default=0)},{len(old)} +{min(new, default=0)},{len(new)} @@"


@dataclass(frozen=True)
class FileDiff:
    """A binary or very large file has no edits; `note` says so."""

    change: Change
    old: bytes
    new: bytes
    edits: tuple[Edit, ...]

    @property
    def path(self) -> str:
        return self.change.path

    @property
    def status(self) -> Literal["added", "deleted", "modified"]:
        return "added" if not self.change.old else "modified" if self.change.new else "deleted"

    @property
    def note(self) -> str:
        old, new = self.change.old, self.change.new
        notes = ["symbolic link"] * bool(new and new.mode == LINK)
        if old and new and old.mode != new.mode:
            notes.append(f"mode {old.mode[3:]} to {new.mode[3:]}")
        if self.old != self.new and not self.edits:
            notes.append(f"binary or large: {len(self.old):,} to {len(self.new):,} bytes")
        return ", ".join(notes)

    @property
    def added(self) -> int:
        return sum(edit.new_end - edit.new_start for edit in self.edits)

    @property
    def removed(self) -> int:
        return sum(edit.old_end - edit.old_start for edit in self.edits)

    @functools.cached_property
    def touched(self) -> frozenset[int]:
        """The numbers, from 1, of the new lines."""
        return frozenset(n + 1 for e in self.edits for n in range(e.new_start, e.new_end))

    @functools.cached_property
    def old_lines(self) -> list[str]:
        return _text_lines(self.old)

    @functools.cached_property
    def new_lines(self) -> list[str]:
        return _text_lines(self.new)

    @property
    def added_lines(self) -> list[tuple[int, str]]:
        return [(number, self.new_lines[number - 1]) for number in sorted(self.touched)]

    @property
    def removed_lines(self) -> list[str]:
        return [line for e in self.edits for line in self.old_lines[e.old_start : e.old_end]]

    @functools.cached_property
    def hunks(self) -> tuple[Hunk, ...]:
        groups: list[list[Edit]] = []
        for edit in self.edits:
            if groups and edit.old_start - groups[-1][-1].old_end <= 2 * CONTEXT:
                groups[-1].append(edit)
            else:
                groups.append([edit])
        return tuple(map(self._hunk, groups))

    def with_hunks(self, chosen: Collection[int]) -> bytes:
        """The old bytes with only these hunks applied."""
        old, new = _lines(self.old), _lines(self.new)
        for edit in reversed([e for i in sorted(chosen) for e in self.hunks[i].edits]):
            old[edit.old_start : edit.old_end] = new[edit.new_start : edit.new_end]
        return b"".join(old)

    def _hunk(self, edits: list[Edit]) -> Hunk:
        old, new, lines = self.old_lines, self.new_lines, list[Line]()
        at = max(0, edits[0].old_start - CONTEXT)
        for edit in edits:
            shift = edit.new_start - edit.old_start
            lines += [Line(" ", n + 1, n + 1 + shift, old[n]) for n in range(at, edit.old_start)]
            lines += [Line("-", n + 1, None, old[n]) for n in range(edit.old_start, edit.old_end)]
            lines += [Line("+", None, n + 1, new[n]) for n in range(edit.new_start, edit.new_end)]
            at = edit.old_end
        shift, end = edits[-1].new_end - at, min(len(old), at + CONTEXT)
        lines += [Line(" ", n + 1, n + 1 + shift, old[n]) for n in range(at, end)]
        return Hunk(tuple(edits), tuple(lines))


def between(store: Store, old: str, new: str) -> tuple[FileDiff, ...]:
    changes = store.changes(old, new)
    blobs = store.read(entry for change in changes for entry in (change.old, change.new))
    found = []
    for change in changes:
        before, after = (blobs[e.sha] if e else b"" for e in (change.old, change.new))
        found.append(FileDiff(change, before, after, _edits(store, change, before, after)))
    return tuple(found)


def oversized(diffs: Sequence[FileDiff], times: int = 1) -> str:
    """Says so if the change is over `times` the size that nearly always means generated files."""
    files, lines = MAX_FILES * times, MAX_LINES * times
    crowded = len(diffs) > files
    weights = by_top((diff.path, 1 if crowded else diff.added + diff.removed) for diff in diffs)
    if not crowded and weights.total() <= lines:
        return ""
    limit = f"{files:,} files" if crowded else f"{lines:,} lines"
    return f"The change has more than {limit}; the largest part is {weights.most_common(1)[0][0]}."


def selected(store: Store, diffs: Sequence[FileDiff], selection: Selection | None) -> list[Change]:
    """The changes that the chosen files and hunks make; all of them, with no selection."""
    changes = []
    for file in diffs:
        hunks = None if selection is None else selection.get(file.path, ())
        if hunks is None or (file.hunks and set(hunks) >= set(range(len(file.hunks)))):
            changes.append(file.change)
        elif hunks and file.change.new:
            entry = Entry(file.change.new.mode, store.write(file.with_hunks(hunks)))
            changes.append(Change(file.path, file.change.old, entry))
    return changes


def unified(diffs: Sequence[FileDiff]) -> str:
    """The diff as text, for reading."""
    rows = []
    for diff in diffs:
        rows.append(f"--- a/{diff.path}" if diff.change.old else "--- /dev/null")
        rows.append(f"+++ b/{diff.path}" if diff.change.new else "+++ /dev/null")
        rows += [f"({diff.note})"] * bool(diff.note)
        for hunk in diff.hunks:
            rows += [hunk.header, *(line.sign + line.text for line in hunk.lines)]
    return "\n".join(rows)


def _edits(store: Store, change: Change, old: bytes, new: bytes) -> tuple[Edit, ...]:
    if any(b"\0" in data[:8000] or len(data) > MAX_TEXT_BYTES for data in (old, new)):
        return ()
    before, after = _lines(old), _lines(new)
    if not (change.old and change.new):
        return (Edit(0, len(before), 0, len(after)),) if old or new else ()
    head = alike(before, after)
    tail = alike(before[head:][::-1], after[head:][::-1])
    before, after = before[head : len(before) - tail], after[head : len(after) - tail]
    if len(before) + len(after) < 200:  # cheaper than starting git
        codes = difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
        return tuple(Edit(*(head + n for n in span)) for tag, *span in codes if tag != "equal")
    patch = store.git("diff", "-U0", "--histogram", "--text", change.old.sha, change.new.sha)
    return tuple(Edit(*_span(m[1], m[2]), *_span(m[3], m[4])) for m in _HEADER.finditer(patch))


def _span(start: bytes, length: bytes | None) -> tuple[int, int]:
    size = 1 if length is None else int(length)
    first = int(start) - (size > 0)
    return first, first + size


def _lines(data: bytes) -> list[bytes]:
    """Split at LF alone, as git does."""
    return re.findall(rb"[^\n]*\n|[^\n]+", data)


def _text_lines(data: bytes) -> list[str]:
    encoding = "cp1252" if textfile.encoding_of(data) == "cp1252" else "utf-8-sig"
    return [line.decode(encoding, "replace").rstrip("\r\n") for line in _lines(data)]
