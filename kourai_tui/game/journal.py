"""What the HUD and the journal show, and what a character knows in a conversation."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from kourai_tui.core.bundled import ASSETS
from kourai_tui.core.cast import CAST
from kourai_tui.game import bonds, story
from kourai_tui.game.progress import MAIDENS, CastMemory, Progress, SpokenLine
from kourai_tui.game.scenes import Scene
from kourai_tui.game.script import read_toml


@dataclass(frozen=True)
class BondMeter:
    """One maiden on the HUD. `reason` is for the last change; `next_at` is her next scene."""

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
    """`value` has no ceiling: each whole number is one more rank."""

    name: str
    patron: str
    meaning: str
    value: float


@dataclass(frozen=True)
class Journal:
    """Memories and lines come newest first."""

    bonds: tuple[BondMeter, ...]
    virtues: tuple[Virtue, ...]
    memories: tuple[CastMemory, ...]
    heard: tuple[SpokenLine, ...]
    waiting: tuple[Scene, ...]
    replay: tuple[Scene, ...]


@functools.cache
def personas() -> dict[str, Any]:
    return read_toml(ASSETS / "dialogue" / "material" / "personas.toml")


def role(who: str, romance: bool) -> str:
    return f"{'romance' if romance else 'friendship'} coach" if who == "cupid" else CAST[who]


def hud(progress: Progress, romance: bool) -> tuple[BondMeter, ...]:
    return tuple(
        BondMeter(
            who=who,
            affinity=bond.affinity,
            jealousy=bond.jealousy,
            title=bonds.title(progress, who, romance),
            reason=bond.reason,
            expression="jealous" if bond.jealousy >= bonds.HURT_AT else "neutral",
            next_at=next(
                (at for at in (*bonds.SCENES_AT, bonds.VOW_AT) if at > bond.affinity), None
            ),
            likes=personas()[who]["likes"],
        )
        for who, bond in progress.bonds.items()
    )


def journal(progress: Progress, now: datetime, romance: bool) -> Journal:
    def shown(said: SpokenLine) -> SpokenLine:
        hide = said.expression == "blush" and not romance
        return SpokenLine(said.speaker, "happy", said.text, said.at) if hide else said

    return Journal(
        bonds=hud(progress, romance),
        virtues=tuple(
            Virtue(
                bonds.virtue_name(virtue, romance),
                patron,
                personas()[patron]["virtue"],
                progress.virtues.get(virtue, 0.0),
            )
            for virtue, patron in bonds.VIRTUES.items()
        ),
        memories=tuple(m for m in reversed(progress.memories) if romance or not m.romantic),
        heard=tuple(shown(s) for s in reversed(progress.recent) if romance or not s.romantic),
        waiting=tuple(story.waiting(progress, now, romance)),
        replay=tuple(story.replayable(progress, romance)),
    )


def briefing(progress: Progress, who: str, now: datetime, romance: bool) -> str:
    """Plain text for a model that is to speak as `who`."""
    rules = personas()["rules"]
    parts = [f"You are {who.title()}, the forge's {role(who, romance)}.", personas()[who]["voice"]]
    parts += [rules["setting"], rules["manner"]]
    if not romance:
        parts.append(rules["friends"])
    else:
        sweetheart = bonds.standing(progress, who, romance).get("sweetheart")
        parts.append(rules["sweetheart" if sweetheart else "open" if who in MAIDENS else "closed"])
    parts.append(f"Orders the player has given so far: {progress.orders}.")
    if who in MAIDENS:
        parts.append(f"Your bond with the player: {_bond(progress, who, romance)}")
    if who in ("cupid", "puck"):
        parts += [f"{name.title()}: {_bond(progress, name, romance)}" for name in MAIDENS]
    if who == "cupid":
        parts += [_advice(progress, name, now, romance) for name in MAIDENS]
    memories = [m for m in progress.memories if m.who == who and (romance or not m.romantic)]
    if memories:
        parts.append('What you remember ("you" in these notes is the player):')
        parts += [f"- {memory.text}" for memory in memories[-15:]]
    return "\n".join(parts)


def _bond(progress: Progress, who: str, romance: bool) -> str:
    bond = progress.bonds[who]
    text = f"{bonds.title(progress, who, romance)}, affinity {bond.affinity:.2f} of 1"
    text += f", jealousy {bond.jealousy:.2f} of 1. Warms to {personas()[who]['likes']}."
    return f"{text} Last change: {bond.reason}." if bond.reason else text


def _advice(progress: Progress, who: str, now: datetime, romance: bool) -> str:
    bond = progress.bonds[who]
    step = "confession" if romance else "oath of friendship"
    scenes = [scene for scene in story.waiting(progress, now, romance) if scene.who == who]
    if bond.jealousy >= bonds.HURT_AT:
        timing = f"she feels left out; speak to her with @{who} and keep her stage in first"
    elif f"{who}_{'confession' if romance else 'oath'}" in progress.seen:
        timing = f"the {step} has happened and went well"
    elif scenes:
        timing = f'the scene "{scenes[0].title}" is waiting in the journal'
    elif bond.affinity >= bonds.VOW_AT:
        timing = "give her until tomorrow, and replay her scenes meanwhile"
    else:
        timing = f"too early for the {step}, which opens at affinity {bonds.VOW_AT}"
    return f"Advice on {who.title()}. Timing: {timing}. Approach: {personas()[who]['approach']}"
