"""The written lines, and which one is said."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from random import Random

from kourai_tui.core.bundled import ASSETS
from kourai_tui.game import bonds
from kourai_tui.game.progress import Progress, SpokenLine
from kourai_tui.game.script import Facts, ScriptError, ScriptLine, hold, parse_speech, read_toml

FOLDER = ASSETS / "dialogue"
REST_ORDERS = 100
RECENT = 60


@dataclass(frozen=True)
class DialogueLine:
    """A remark and the replies to it. An `angle` is what its conditions look at."""

    id: str
    parts: tuple[ScriptLine, ...]
    slots: frozenset[str]
    angle: str
    rank: int
    once: bool
    romantic: bool


@functools.cache
def written(folder: Path = FOLDER) -> Mapping[str, list[tuple[str, str]]]:
    """For each moment, the files that have lines for it and their text."""
    found: dict[str, list[tuple[str, str]]] = {}
    for path in sorted(folder.glob("*.toml")):
        for moment, block in read_toml(path).items():
            found.setdefault(moment, []).append((path.name, block))
    return found


@functools.cache
def lines_of(moment: str, folder: Path = FOLDER) -> tuple[DialogueLine, ...]:
    """Parsed when the moment first comes, so that a start pays only for the greeting."""
    exchanges: list[list[ScriptLine]] = []
    for file, block in written(folder).get(moment, ()):
        where = f"{file}, {moment}"
        for row in filter(None, map(str.strip, block.splitlines())):
            if not row.startswith("+ "):
                exchanges.append([parse_speech(row, where)])
            elif exchanges:
                exchanges[-1].append(parse_speech(row[2:], where))
            else:
                raise ScriptError(f"{where}: a `+` reply needs a line before it.")
    return tuple(map(_line, exchanges))


def _line(parts: list[ScriptLine]) -> DialogueLine:
    conditions = parts[0].conditions
    # A condition such as `!skipped` only keeps a line honest; it does not make it specific.
    names = sorted({c.name for c in conditions if c.test not in ("!", "!=")})
    once = any(c.name == "times" and c.test == "=" for c in conditions)
    story = any(name.startswith(("saw.", "chose.")) for name in names)
    return DialogueLine(
        id=hashlib.sha256(parts[0].text.encode()).hexdigest()[:8],
        parts=tuple(parts),
        slots=frozenset(slot for part in parts for slot in part.slots),
        angle=" ".join(f"{c.name}{c.test}{c.value}" for c in conditions if c.name in names),
        rank=len(names) + 3 * story + 6 * once,
        once=once,
        romantic=bool({"romance", "sweetheart"} & set(names)),
    )


def world(progress: Progress, now: datetime, romance: bool) -> dict[str, str | float]:
    """The facts that any line or scene may test."""
    return {
        "romance": romance,
        "hour": now.hour,
        "weekday": ("mon", "tue", "wed", "thu", "fri", "sat", "sun")[now.weekday()],
        "orders": progress.orders,
        **{f"saw.{scene}": True for scene in progress.seen},
        **{f"chose.{flag}": True for flag in progress.flags},
    }


def matching(progress: Progress, moment: str, facts: Facts) -> list[DialogueLine]:
    views: dict[str, Facts] = {}
    found = []
    for line in lines_of(moment):
        who = line.parts[0].speaker
        if who not in views:
            views[who] = {**facts, **bonds.standing(progress, who, bool(facts.get("romance")))}
        if hold(line.parts[0].conditions, views[who]) and all(
            facts.get(slot, "") != "" for slot in line.slots
        ):
            found.append(line)
    return found


def rested(progress: Progress, line: DialogueLine) -> bool:
    last = progress.heard_in.get(line.id)
    return last is None or progress.orders - last >= REST_ORDERS


def pick(progress: Progress, lines: list[DialogueLine], rng: Random) -> DialogueLine | None:
    """The most specific unheard line, or else the one heard longest ago."""

    def rank(line: DialogueLine) -> int:
        # Without this, every line about Friday would be spent on the first Friday.
        return -1 if line.angle in progress.angles and not line.once else line.rank

    unheard = [line for line in lines if line.id not in progress.heard]
    if not unheard:
        return min(lines, key=lambda line: progress.heard[line.id], default=None)
    best = max(map(rank, unheard))
    return rng.choice([line for line in unheard if rank(line) == best])


def speak(
    progress: Progress, line: DialogueLine, facts: Facts, now: datetime
) -> tuple[SpokenLine, ...]:
    said = tuple(part.say(facts, now.timestamp(), line.romantic) for part in line.parts)
    progress.spoken += 1
    progress.heard[line.id] = progress.spoken
    progress.heard_in[line.id] = progress.orders
    progress.angles = [*progress.angles, line.angle or "-"][-40:]
    progress.recent = [*progress.recent, *said][-RECENT:]
    return said


def answer(
    progress: Progress, moment: str, facts: Facts, now: datetime, rng: Random, speaker: str = ""
) -> tuple[SpokenLine, ...]:
    """A line for a moment that must not be met with silence, even if it has been heard."""
    lines = [
        line for line in matching(progress, moment, facts) if speaker in ("", line.parts[0].speaker)
    ]
    line = pick(progress, lines, rng)
    return speak(progress, line, facts, now) if line else ()
