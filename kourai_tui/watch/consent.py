"""Remembers, for each project, whether the companion may run its tests."""

import enum
from pathlib import Path

from kourai_tui.core.errors import KouraiError
from kourai_tui.state import files

VERSION = 1
_FILE = "consent.json"


class Consent(enum.Enum):
    """The user's answer to whether the project's own code may be run."""

    UNASKED = enum.auto()
    GIVEN = enum.auto()
    REFUSED = enum.auto()


def load_consent(folder: Path) -> Consent:
    """Read the answer kept in `folder`. A missing or damaged one counts as not yet asked for."""
    try:
        answer = files.read_json(folder / _FILE, VERSION).get("tests")
    except KouraiError:
        return Consent.UNASKED
    if not isinstance(answer, bool):
        return Consent.UNASKED
    return Consent.GIVEN if answer else Consent.REFUSED


def save_consent(folder: Path, given: bool) -> None:
    """Keep the user's answer in `folder`."""
    files.write_json(folder / _FILE, VERSION, {"tests": given})
