"""When Puck may nudge an idle player, and about what."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from kourai_tui.core.errors import ConfigError
from kourai_tui.game.progress import Progress
from kourai_tui.state.settings import Game as GameSettings

_URGENCY = ("failing_test", "unreviewed", "uncommitted", "issue")
_HOURS = re.compile(r"\s*(\d\d?)(?::([0-5]\d))?\s*[-–]\s*(\d\d?)(?::([0-5]\d))?\s*")


@dataclass(frozen=True)
class LooseEnd:
    """`name` is the test or the issue's title; `files` counts what is unreviewed or uncommitted."""

    kind: Literal["failing_test", "unreviewed", "uncommitted", "issue"]
    name: str = ""
    files: int = 0


def most_pressing(ends: Iterable[LooseEnd]) -> LooseEnd | None:
    return min(ends, key=lambda end: _URGENCY.index(end.kind), default=None)


def quiet(hours: str, now: datetime) -> bool:
    """Whether `now` is inside hours such as `22:00-08:00`."""
    if not hours.strip():
        return False
    match = _HOURS.fullmatch(hours)
    if not match or int(match[1]) > 24 or int(match[3]) > 24:
        raise ConfigError(f'game.quiet_hours is "{hours}". Write it like "22:00-08:00".')
    start, end = (int(match[i]) * 60 + int(match[i + 1] or 0) for i in (1, 3))
    minute = now.hour * 60 + now.minute
    return start <= minute < end if start <= end else minute >= start or minute < end


def due(progress: Progress, settings: GameSettings, idle_since: float, now: datetime) -> bool:
    """The wait doubles with each nudge ignored, up to sixteen times."""
    wait = settings.nudge_minutes * 60 * (1 << min(progress.nudges_ignored, 4))
    return (
        0 < wait <= now.timestamp() - idle_since
        and now.timestamp() >= progress.snoozed_until
        and not quiet(settings.quiet_hours, now)
    )
