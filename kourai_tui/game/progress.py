"""Everything the game remembers about the player, and its plain-data form."""

from __future__ import annotations

import dataclasses
import functools
import math
import typing
from dataclasses import dataclass, field
from typing import Any

from kourai_tui.core.cast import CAST, SPECIALISTS

MAIDENS = SPECIALISTS
DAY = 86_400.0


@dataclass
class Bond:
    """`cause` is what last raised her jealousy: "dropped", or a rival's name."""

    affinity: float = 0.1
    jealousy: float = 0.0
    reason: str = ""
    cause: str = ""
    dropped: int = 0
    warned: bool = False


@dataclass(frozen=True)
class SpokenLine:
    """One line on screen. Narration has no speaker."""

    speaker: str
    expression: str
    text: str
    at: float = 0.0
    romantic: bool = False


@dataclass(frozen=True)
class CastMemory:
    who: str
    text: str
    at: float
    romantic: bool = False


@dataclass
class Progress:
    """The rules change one of these in place, between a locked read and its write."""

    bonds: dict[str, Bond] = field(default_factory=lambda: {who: Bond() for who in MAIDENS})
    virtues: dict[str, float] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    day: str = ""
    today: dict[str, int] = field(default_factory=dict)
    last_seen: float = 0.0

    # A line's id -> how many lines, and how many orders, had gone by when it was last heard.
    heard: dict[str, int] = field(default_factory=dict)
    heard_in: dict[str, int] = field(default_factory=dict)
    spoken: int = 0
    angles: list[str] = field(default_factory=list)
    recent: list[SpokenLine] = field(default_factory=list)
    memories: list[CastMemory] = field(default_factory=list)
    history: dict[str, list[float]] = field(default_factory=dict)

    seen: dict[str, float] = field(default_factory=dict)
    postponed: list[str] = field(default_factory=list)
    not_before: dict[str, float] = field(default_factory=dict)
    flags: list[str] = field(default_factory=list)
    last_scene: float = 0.0

    nudges_ignored: int = 0
    snoozed_until: float = 0.0
    rounds_won: list[str] = field(default_factory=list)

    @property
    def orders(self) -> int:
        return self.counts.get("order", 0)

    def tally(self, name: str) -> int:
        self.counts[name] = self.counts.get(name, 0) + 1
        return self.counts[name]

    def tally_today(self, name: str) -> int:
        self.today[name] = self.today.get(name, 0) + 1
        return self.today[name]

    def this_week(self, key: str, now: float) -> int:
        """Record that `key` happened, and count the times it did in the last seven days."""
        times = [at for at in self.history.pop(key, []) if now - at < 7 * DAY]
        self.history[key] = [*times, now]
        for stale in list(self.history)[:-300]:
            del self.history[stale]
        return len(times) + 1

    def remember(self, memory: CastMemory) -> None:
        if all((old.who, old.text) != (memory.who, memory.text) for old in self.memories):
            self.memories.append(memory)


def to_data(progress: Progress) -> dict[str, Any]:
    return dataclasses.asdict(progress)


def from_data(data: dict[str, Any]) -> Progress:
    """Raises ValueError where the data is not a usable save."""
    progress: Progress = _load(Progress, data, "save")
    progress.bonds = {who: progress.bonds.get(who, Bond()) for who in MAIDENS}
    for who, bond in progress.bonds.items():
        if not (0 <= bond.affinity <= 1 and 0 <= bond.jealousy <= 1):
            raise ValueError(f"a meter of {who} is outside 0 to 1")
    named = {said.speaker for said in progress.recent} | {m.who for m in progress.memories}
    if not named <= {"", *CAST}:
        raise ValueError("it names someone who is not in the cast")
    return progress


@functools.cache
def _fields(kind: Any) -> dict[str, Any]:
    return typing.get_type_hints(kind)


def _load(kind: Any, value: Any, name: str) -> Any:
    if kind in (int, float):
        # The upper bound keeps every timestamp inside what `datetime` can show.
        if type(value) in (int, kind) and 0 <= value < 1e11 and math.isfinite(value):
            return value
    elif kind in (str, bool):
        if type(value) is kind:
            return value
    elif typing.get_origin(kind) is list:
        if isinstance(value, list):
            return [_load(kind.__args__[0], item, name) for item in value]
    elif isinstance(value, dict):
        if typing.get_origin(kind) is dict:
            return {key: _load(kind.__args__[1], item, name) for key, item in value.items()}
        try:
            return kind(
                **{k: _load(hint, value[k], k) for k, hint in _fields(kind).items() if k in value}
            )
        except TypeError:
            pass
    raise ValueError(f"{name} has a wrong value")
