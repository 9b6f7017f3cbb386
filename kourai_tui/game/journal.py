"""Gathers from the save what the HUD and the journal show."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

from kourai_tui.game import bonds, story
from kourai_tui.game.personas import personas
from kourai_tui.game.progress import CastMemory, Progress, SpokenLine
from kourai_tui.game.scenes import Scene


@dataclass(frozen=True)
class BondMeter:
    """One maiden on the HUD.

    Attributes:
        title: What she is to the player, such as "ally".
        reason: Why one of her meters last moved.
        next_at: The affinity at which her next scene opens, or None after the last.
        likes: The kind of work that raises her affinity.
    """

    who: str
    affinity: float
    jealousy: float
    title: str
    reason: str
    expression: str
    next_at: float | None
    likes: str


@dataclass(frozen=True)
class Virtue:
    """One virtue in the journal. `value` has no ceiling: each whole number is one more rank."""

    name: str
    patron: str
    meaning: str
    value: float


@dataclass(frozen=True)
class Journal:
    """The contents of the journal's pages. Memories and lines come newest first."""

    bonds: tuple[BondMeter, ...]
    virtues: tuple[Virtue, ...]
    memories: tuple[CastMemory, ...]
    heard: tuple[SpokenLine, ...]
    waiting: tuple[Scene, ...]
    replay: tuple[Scene, ...]


def hud(progress: Progress, romance: bool) -> tuple[BondMeter, ...]:
    """Return the meters of the five maidens."""
    return tuple(_meter(progress, who, romance) for who in progress.bonds)


def _meter(progress: Progress, who: str, romance: bool) -> BondMeter:
    bond = progress.bonds[who]
    scenes_ahead = (at for at in (*bonds.SCENES_AT, bonds.VOW_AT) if at > bond.affinity)
    return BondMeter(
        who=who,
        affinity=bond.affinity,
        jealousy=bond.jealousy,
        title=bonds.title(progress, who, romance),
        reason=bond.reason,
        expression="jealous" if bond.jealousy >= bonds.HURT_AT else "neutral",
        next_at=next(scenes_ahead, None),
        likes=personas()[who]["likes"],
    )


def journal(progress: Progress, now: datetime, romance: bool) -> Journal:
    """Return the journal. Without romance, it hides whatever was romantic while that was on."""
    memories = progress.memories
    heard = progress.recent
    if not romance:
        memories = [memory for memory in memories if not memory.romantic]
        heard = [_without_blush(line) for line in heard if not line.romantic]
    return Journal(
        bonds=hud(progress, romance),
        virtues=tuple(_virtue(progress, virtue, romance) for virtue in bonds.VIRTUES),
        memories=tuple(reversed(memories)),
        heard=tuple(reversed(heard)),
        waiting=tuple(story.waiting(progress, now, romance)),
        replay=tuple(story.replayable(progress, romance)),
    )


def _virtue(progress: Progress, virtue: str, romance: bool) -> Virtue:
    patron = bonds.VIRTUES[virtue]
    return Virtue(
        name=bonds.virtue_name(virtue, romance),
        patron=patron,
        meaning=personas()[patron]["virtue"],
        value=progress.virtues.get(virtue, 0.0),
    )


def _without_blush(line: SpokenLine) -> SpokenLine:
    if line.expression != "blush":
        return line
    return SpokenLine(line.speaker, "happy", line.text, line.at)
