"""A file's bytes as text, and edits to that text that leave every other byte as it was."""

import bisect
import codecs
import contextlib
import re
from collections.abc import Iterable
from dataclasses import dataclass

from kourai_tui.state import textfile

_DECLARED = re.compile(rb"(?:[^\n]*\n)?[ \t]*(?:#|<\?xml)[^\n]*?coding[:=][ \t\"']*([-\w.]+)")


@dataclass(frozen=True, order=True)
class Edit:
    start: int
    end: int
    text: str = ""


def edited(text: str, edits: Iterable[Edit]) -> str:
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

    def with_edits(self, edits: Iterable[Edit]) -> "Document":
        """The edits' offsets are those of `text`."""
        places, shifts = list[int](), [0]
        for found in re.finditer("\r+\n", self.raw):
            places.append(found.start() - shifts[-1])
            shifts.append(shifts[-1] + len(found[0]) - 1)
        ending = first[0] if (first := re.search("\r*\n|\r", self.raw)) else "\n"

        def moved(offset: int) -> int:
            return offset + shifts[bisect.bisect_left(places, offset)]

        real = (Edit(moved(e.start), moved(e.end), e.text.replace("\n", ending)) for e in edits)
        return Document(edited(self.raw, real), self.encoding, self.mark)

    def encode(self) -> bytes:
        wide = self.encoding.startswith(("utf-16", "utf-32"))
        errors = "surrogatepass" if wide else "surrogateescape"
        return (self.mark + self.raw).encode(self.encoding, errors)


def read(data: bytes) -> Document | None:
    """None for a binary file."""
    encoding = textfile.encoding_of(data).removesuffix("-sig")
    if encoding in ("utf-16", "utf-32"):
        encoding += "-le" if data.startswith(codecs.BOM_UTF16_LE) else "-be"
    elif encoding in ("utf-8", "cp1252"):
        strays = len(data) // 100 if encoding == "utf-8" else 0
        if data.rstrip(b"\0").count(0) > strays:
            return None
    declared = _DECLARED.match(data[:400]) if encoding == "cp1252" else None
    for name in (*([declared[1].decode()] if declared else ()), encoding):
        with contextlib.suppress(UnicodeError, LookupError):
            wide = name.startswith(("utf-16", "utf-32"))
            raw = data.decode(name, "surrogatepass" if wide else "surrogateescape")
            mark = "\ufeff" * raw.startswith("\ufeff")
            if (document := Document(raw[len(mark) :], name, mark)).encode() == data:
                return document
    return None
