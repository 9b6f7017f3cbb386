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
DECODED_MARK = "\ufeff"  # what each of those marks decodes to
_DOS_END_OF_FILE = "\x1a"
_SAMPLE_BYTES = 400
# `# coding: latin-1` or `<?xml version="1.0" encoding="latin-1"?>`, on the first or second line.
_DECLARED = re.compile(rb"(?:.*\n)?[ \t]*(?:#|<\?xml).*?coding[:=][ \t\"']*([-\w.]+)")


def split_mark(data: bytes) -> tuple[bytes, str]:
    """Return the byte-order mark that `data` starts with, and its encoding; without one, UTF-8."""
    for mark, encoding in MARKS:
        if data.startswith(mark):
            return mark, encoding
    return b"", "utf-8"


def declared(data: bytes) -> str:
    """The encoding that a `coding:` comment or an XML declaration names, if any."""
    found = _DECLARED.match(data[:_SAMPLE_BYTES])
    return found[1].decode() if found else ""


def encoding_of(data: bytes) -> str:
    """Work out the encoding: by the mark, else UTF-16 by its zeros, else UTF-8, else cp1252."""
    mark, encoding = split_mark(data)
    if mark:
        return encoding
    # In UTF-16, every other byte of Latin text is zero.
    sample = data[:_SAMPLE_BYTES]
    even_zeros = sample[0::2].count(0)
    odd_zeros = sample[1::2].count(0)
    many = len(sample) // 4
    if odd_zeros > many and not even_zeros:
        return "utf-16-le"
    if even_zeros > many and not odd_zeros:
        return "utf-16-be"
    try:
        data.decode()
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8"


def decode(data: bytes) -> str:
    """The text without its byte-order mark, with LF line endings."""
    text = data.decode(encoding_of(data), "replace").removeprefix(DECODED_MARK)
    return text.replace("\r\n", "\n").replace("\r", "\n").rstrip(_DOS_END_OF_FILE)


def read_text(path: Path) -> str:
    """Read a file and `decode` it."""
    return decode(path.read_bytes())
