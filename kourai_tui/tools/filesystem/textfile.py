"""Decodes a file's bytes as text, in a way that encodes back to exactly the same bytes."""

import contextlib
import io
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kourai_tui.state.textfile import declared, split_mark
from kourai_tui.tools.base import ToolError

# The largest file that is held in memory, and so the largest that can be edited.
EDIT_BYTES = 10 * 1024 * 1024
_BINARY_TEST_BYTES = 8192
_MAX_STREAMED_LINE = 64 * 1024 * 1024
_GUESSED_ENCODINGS = ("cp1252", "latin-1")


@dataclass(frozen=True)
class DecodedText:
    """A file's text, and how the file stores it.

    Attributes:
        text: The text, with its own line endings.
        mark: The byte order mark that the file starts with, if any.
        guessed: The encoding is a legacy one that nothing declares, so it may be the wrong one.
    """

    text: str
    encoding: str = "utf-8"
    mark: bytes = b""
    guessed: bool = False

    def encode(self, text: str) -> bytes:
        """Return `text` as this file would store it, or raise `ToolError` if that is unsafe."""
        new_characters = set(text) - set(self.text)
        if "\ufffd" in new_characters:
            raise ToolError("The new text holds U+FFFD, the mark of a garbled character. Fix it.")
        try:
            if self.guessed:
                # Only ASCII is sure to mean the same in the file's true encoding.
                "".join(sorted(new_characters)).encode("ascii")
            return self.mark + text.encode(self.encoding)
        except UnicodeEncodeError as error:
            name = "an undeclared encoding, not UTF-8" if self.guessed else self.encoding
            raise ToolError(
                f"The file is in {name}, so {error.object[error.start]!r} cannot be stored "
                "safely. Nothing was written. Use an escape or plain ASCII."
            ) from None


@dataclass(frozen=True)
class TextLines:
    """A text file's lines, with LF endings. `data` is its bytes, or None if too large to edit."""

    lines: Iterator[str]
    data: bytes | None


def decode(data: bytes) -> DecodedText | None:
    """Return the text that encodes back to exactly `data`, or None for a binary file."""
    mark, default = split_mark(data)
    if _is_binary(data, default):
        return None
    known = _known_encodings(data, default)
    guesses = _GUESSED_ENCODINGS if default == "utf-8" else ()
    for encoding in (*known, *guesses):
        try:
            text = data[len(mark) :].decode(encoding)
            if mark + text.encode(encoding) == data:
                return DecodedText(text, encoding, mark, guessed=encoding not in known)
        except (UnicodeError, LookupError):
            continue
    return None


def _is_binary(data: bytes, encoding: str) -> bool:
    # UTF-16 and UTF-32 text is full of zero bytes.
    return encoding == "utf-8" and b"\0" in data[:_BINARY_TEST_BYTES]


def _known_encodings(data: bytes, default: str) -> list[str]:
    """Return the default encoding and the one that the file declares, the likelier first."""
    declaration = declared(data)
    if not declaration:
        return [default]
    # ASCII fits either, so the declaration decides. Other bytes that are valid UTF-8 outweigh it.
    if data.isascii():
        return [declaration, default]
    return [default, declaration]


def normalise(text: str) -> str:
    """Return the text with LF line endings. A lone CR ends a line only if there is no LF at all."""
    if "\n" in text:
        return text.replace("\r\n", "\n")
    return text.replace("\r", "\n")


def open_lines(path: Path) -> TextLines | None:
    """Open a file of any size for reading by lines. Return None if it is binary."""
    with path.open("rb") as file:
        data = file.read(EDIT_BYTES + 1)
    if len(data) <= EDIT_BYTES:
        decoded = decode(data)
        if decoded is None:
            return None
        return TextLines(io.StringIO(normalise(decoded.text)), data)
    mark, encoding = split_mark(data)
    if _is_binary(data, encoding):
        return None
    return TextLines(_stream_lines(path, len(mark), encoding), data=None)


def _stream_lines(path: Path, skip: int, encoding: str) -> Iterator[str]:
    with path.open("rb") as file:
        file.seek(skip)
        with io.TextIOWrapper(file, encoding, "replace") as text:
            while line := text.readline(_MAX_STREAMED_LINE):
                yield line


def mode_for(path: Path) -> int:
    """Return the permissions to write a file with: its own, or the usual ones for a new file."""
    with contextlib.suppress(FileNotFoundError):
        return stat.S_IMODE(path.stat().st_mode)
    return 0o644
