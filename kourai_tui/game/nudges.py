"""When Puck may nudge an idle player, and about what."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from kourai_tui.core.errors import ConfigError
from kourai_tui.game.progress import Progress
from kourai_tui.state.settings import GameSettings

_MOST_URGENT_FIRST = ("failing_test", "unreviewed", "uncommitted", "issue")
_HOURS = re.compile(r"\s*(\d\d?)(?::([0-5]\d))?\s*[-–]\s*(\d\d?)(?::([0-5]\d))?\s*")
_MAX_DOUBLINGS = 4


@dataclass(frozen=True)
class LooseEnd:
    """Unfinished work that Puck may mention.

    Attributes:
        name: The failing test, or the issue's title.
        files: How many files are unreviewed or uncommitted.
    """

    kind: Literal["failing_test", "unreviewed", "uncommitted", "issue"]
    name: str = ""
    files: int = 0


def most_pressing(ends: Iterable[LooseEnd]) -> LooseEnd | None:
    """Return the loose end that a nudge should be about, if there is any."""
    return min(ends, key=lambda end: _MOST_URGENT_FIRST.index(end.kind), default=None)


def quiet(hours: str, now: datetime) -> bool:
    """Whether `now` is inside hours such as `22:00-08:00`. Raises ConfigError for other text."""
    if not hours.strip():
        return False
    match = _HOURS.fullmatch(hours)
    if not match or int(match[1]) > 24 or int(match[3]) > 24:
        raise ConfigError(f'game.quiet_hours is "{hours}". Write it like "22:00-08:00".')
    start = _minute_of_day(match[1], match[2])
    end = _minute_of_day(match[3], match[4])
    minute = now.hour * 60 + now.minute
    if start <= end:
        return start <= minute < end
    return minute >= start or minute < end  # the hours run past midnight


def _minute_of_day(hour: str, minute: str | None) -> int:
    return int(hour) * 60 + int(minute or 0)


def due(progress: Progress, settings: GameSettings, idle_since: float, now: datetime) -> bool:
    """Whether the player has been idle long enough for a nudge, and has not asked for quiet.

    The wait doubles with each nudge ignored, up to sixteen times.
    """
    wait = settings.nudge_minutes * 60 * 2 ** min(progress.nudges_ignored, _MAX_DOUBLINGS)
    idle = now.timestamp() - idle_since
    snoozed = now.timestamp() < progress.snoozed_until
    return 0 < wait <= idle and not snoozed and not quiet(settings.quiet_hours, now)
