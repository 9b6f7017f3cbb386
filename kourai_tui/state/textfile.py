"""Reads a text file that a person wrote, in whatever encoding their editor saved it."""

import codecs
import re
from pathlib import Path

# UTF-32 comes first, because its little-endian mark begins with UTF-16's.
MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_DECLARED = re.compile(rb"(?:.*\n)?[ \t]*(?:#|<\?xml).*?coding[:=][ \t\"']*([-\w.]+)")


def split_mark(data: bytes) -> tuple[bytes, str]:
    """The byte-order mark and its encoding; without one, UTF-8."""
    return next((pair for pair in MARKS if data.startswith(pair[0])), (b"", "utf-8"))


def declared(data: bytes) -> str:
    """The encoding that a `coding:` comment or an XML declaration names, if any."""
    found = _DECLARED.match(data[:400])
    return found[1].decode() if found else ""


def encoding_of(data: bytes) -> str:
    mark, encoding = split_mark(data)
    if mark:
        return encoding
    sample = data[:400]
    for start, encoding in ((1, "utf-16-le"), (0, "utf-16-be")):
        if sample[start::2].count(0) > len(sample) // 4 and not sample[1 - start :: 2].count(0):
            return encoding
    try:
        data.decode()
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8"


def decode(data: bytes) -> str:
    """The text without its byte-order mark, with LF line endings."""
    text = data.decode(encoding_of(data), "replace").removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")


def read_text(path: Path) -> str:
    return decode(path.read_bytes())
