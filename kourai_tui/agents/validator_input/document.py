"""A file's bytes as text, and edits to that text that leave every other byte as it was."""

import bisect
import contextlib
import re
from collections.abc import Iterable
from dataclasses import dataclass

from kourai_tui.state import textfile


@dataclass(frozen=True, order=True)
class TextEdit:
    """Puts `text` in place of the characters from `start` up to `end`."""

    start: int
    end: int
    text: str = ""


def edited(text: str, edits: Iterable[TextEdit]) -> str:
    """Apply edits that do not overlap, given in any order."""
    pieces = []
    done = 0
    for edit in sorted(edits):
        pieces += [text[done : edit.start], edit.text]
        done = edit.end
    return "".join([*pieces, text[done:]])


@dataclass(frozen=True)
class Document:
    """A text, with all that is needed to store it as it was stored.

    Attributes:
        raw: The text with the file's own line endings.
        mark: The byte-order mark that it starts with, if any.
    """

    raw: str
    encoding: str = "utf-8"
    mark: str = ""

    @property
    def text(self) -> str:
        """The text with LF line endings."""
        return re.sub("\r+\n|\r", "\n", self.raw) if "\r" in self.raw else self.raw

    def with_edits(self, edits: Iterable[TextEdit]) -> "Document":
        """Return the document after edits whose offsets and line endings are those of `text`."""
        # Where each CRLF is in `text`, and by how much `raw` is longer after that many of them.
        crlf_offsets: list[int] = []
        shifts = [0]
        for crlf in re.finditer("\r+\n", self.raw):
            crlf_offsets.append(crlf.start() - shifts[-1])
            shifts.append(shifts[-1] + len(crlf[0]) - 1)
        first_ending = re.search("\r*\n|\r", self.raw)
        ending = first_ending[0] if first_ending else "\n"

        def in_raw(offset: int) -> int:
            return offset + shifts[bisect.bisect_left(crlf_offsets, offset)]

        raw_edits = (
            TextEdit(in_raw(edit.start), in_raw(edit.end), edit.text.replace("\n", ending))
            for edit in edits
        )
        return Document(edited(self.raw, raw_edits), self.encoding, self.mark)

    def encode(self) -> bytes:
        """Return the bytes to store."""
        return (self.mark + self.raw).encode(self.encoding, _lossless(self.encoding))


def read(data: bytes) -> Document | None:
    """Decode a file so that it encodes back to the same bytes. Return None for a binary file."""
    detected = textfile.encoding_of(data)
    if _is_binary(data, detected):
        return None
    encodings = [detected]
    if detected == "cp1252" and (declared := textfile.declared(data)):  # cp1252 is only a guess
        encodings.insert(0, declared)
    for encoding in encodings:
        with contextlib.suppress(UnicodeError, LookupError):
            raw = data.decode(encoding, _lossless(encoding))
            mark = textfile.DECODED_MARK if raw.startswith(textfile.DECODED_MARK) else ""
            document = Document(raw.removeprefix(mark), encoding, mark)
            if document.encode() == data:
                return document
    return None


def _is_binary(data: bytes, encoding: str) -> bool:
    """Judge by the zero bytes, apart from padding at the end. Valid UTF-8 may hold 1% of them."""
    if encoding not in ("utf-8", "cp1252"):
        return False
    tolerated = len(data) // 100 if encoding == "utf-8" else 0
    return data.rstrip(b"\0").count(0) > tolerated


def _lossless(encoding: str) -> str:
    """The error handler under which stray bytes survive a round trip."""
    return "surrogatepass" if encoding.startswith(("utf-16", "utf-32")) else "surrogateescape"
