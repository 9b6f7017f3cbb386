"""Finds and reads a text file that the user wants to look at."""

import os
from pathlib import Path

from kourai_tui.core.errors import KouraiError
from kourai_tui.state import textfile

MAX_BYTES = 4 * 1024 * 1024


def name_in(words: str) -> str:
    """The file's name in what follows `/open`, where completion may have added `@` and quotes."""
    if not words:
        raise KouraiError("Name a file, as in /open @README.md.")
    return words.removeprefix("@").strip('"')


def locate(start: Path, name: str) -> Path:
    """The path of a name that may be relative to `start`, or begin with `~`."""
    return start / os.path.expanduser(name)


def read_lines(path: Path) -> list[str]:
    """The file's lines. Raises `KouraiError` if it is missing, too large or not text."""
    try:
        if not path.is_file() or path.stat().st_size > MAX_BYTES:
            raise KouraiError(f"{path} is not a file of at most 4 MiB, so it cannot be shown.")
        text = textfile.decode(path.read_bytes())
    except OSError as error:
        raise KouraiError(f"Could not read {path}: {error.strerror}.") from error
    if "\0" in text:
        raise KouraiError(f"{path} is not text, so it cannot be shown.")
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n")
