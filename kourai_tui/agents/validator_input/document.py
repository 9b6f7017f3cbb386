"""A file's bytes as text, and edits to that text that leave every other byte as it was."""

import bisect
import contextlib
import re
from collections.abc import Iterable
from dataclasses import dataclass

from kourai_tui.state import textfile


@dataclass(frozen=True, order=True)
class TextEdit:
    start: int
    end: int
    text: str = ""


def edited(text: str, edits: Iterable[TextEdit]) -> str:
    pieces, done = [], 0
    for edit in sorted(edits):
        pieces += [text[done : edit.start], edit.text]
        done = edit.end
    return "".join([*pieces, text[done:]])


@dataclass(frozen=True)
class Document:
    """`raw` has the file's own line endings; `mark` is its byte-order mark."""

    raw: str
    encoding: str
    mark: str = ""

    @property
    def text(self) -> str:
        return re.sub("\r+\n|\r", "\n", self.raw) if "\r" in self.raw else self.raw

    def with_edits(self, edits: Iterable[TextEdit]) -> "Document":
        """The edits' offsets are those of `text`."""
        places, shifts = list[int](), [0]
        for found in re.finditer("\r+\n", self.raw):
            places.append(found.start() - shifts[-1])
            shifts.append(shifts[-1] + len(found[0]) - 1)
        ending = first[0] if (first := re.search("\r*\n|\r", self.raw)) else "\n"

        def moved(offset: int) -> int:
            return offset + shifts[bisect.bisect_left(places, offset)]

        real = (TextEdit(moved(e.start), moved(e.end), e.text.replace("\n", ending)) for e in edits)
        return Document(edited(self.raw, real), self.encoding, self.mark)

    def encode(self) -> bytes:
        return (self.mark + self.raw).encode(self.encoding, _lossless(self.encoding))


def read(data: bytes) -> Document | None:
    """None for a binary file."""
    encoding = textfile.encoding_of(data)
    if encoding in ("utf-8", "cp1252"):
        strays = len(data) // 100 if encoding == "utf-8" else 0
        if data.rstrip(b"\0").count(0) > strays:
            return None
    declared = textfile.declared(data) if encoding == "cp1252" else ""
    for name in filter(None, (declared, encoding)):
        with contextlib.suppress(UnicodeError, LookupError):
            raw = data.decode(name, _lossless(name))
            mark = "\ufeff" * raw.startswith("\ufeff")
            if (document := Document(raw[len(mark) :], name, mark)).encode() == data:
                return document
    return None


def _lossless(encoding: str) -> str:
    """The error handler under which stray bytes survive a round trip."""
    return "surrogatepass" if encoding.startswith(("utf-16", "utf-32")) else "surrogateescape"
