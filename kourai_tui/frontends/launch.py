"""What the command line asks of a front end."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Launch:
    """
    Attributes:
        flags: Settings that outrank the config files.
        order: An order to give at once.
        focus: The game is off for this run, whatever the settings say.
        resume: The id of a session to reopen.
        pick_session: Let the user choose the session.
    """

    start: Path
    flags: Mapping[str, Any] = field(default_factory=dict)
    pipeline: tuple[str, ...] = ()
    order: str = ""
    focus: bool = False
    resume: str = ""
    pick_session: bool = False
