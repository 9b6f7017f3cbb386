"""What the Shield and the Hunt earn, and what the cast says of them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import PurePosixPath
from random import Random
from typing import TYPE_CHECKING, Literal

from kourai_tui.game import bonds, dialogue
from kourai_tui.game.bonds import MeterChange
from kourai_tui.game.chapters import ChapterProgress, chapter_progress
from kourai_tui.game.earnings import WorkRecord
from kourai_tui.game.progress import MAIDENS, CastMemory, Kill, Progress, SpokenLine, short_key
from kourai_tui.game.reactions import Reaction
from kourai_tui.game.script import Facts, fit_slot

if TYPE_CHECKING:
    from kourai_tui.state.surveys import Gain, Monster

# `chose_monster`: the player took the faulty code's result for the right one.
# `graze`: a miss in which the two versions differed on their way.
RoundEvent = Literal["begun", "miss", "graze", "hit", "chose_monster", "dismissed", "lost"]
# The affinities at which a maiden's help in the Hunt reaches levels 2 and 3.
HELP_GROWS_AT = (0.45, 0.75)
_MAX_KILLS_KEPT = 200
_MAX_ROUNDS_KEPT = 200
# Of the gains that come together, the first kind here gets the line.
_MOST_REMARKABLE_FIRST = ("reforged", "labour", "slain")


@dataclass(frozen=True)
class ModeTurn:
    """What a rule of the Shield, the Hunt or the Watch acts on."""

    progress: Progress
    project: str
    now: datetime
    rng: Random
    romance: bool

    def key(self, name: str) -> str:
        """Return the save's key for something of this project."""
        return short_key(self.project, name)

    def say(self, moment: str, facts: Facts, speaker: str = "") -> tuple[SpokenLine, ...]:
        """Count the moment and say a line about it, unless all have been heard lately."""
        progress = self.progress
        all_facts = {
            **dialogue.common_facts(progress, self.now, self.romance),
            **facts,
            "times": progress.tally(moment),
            "today": progress.tally_today(moment),
        }
        return dialogue.comment(progress, moment, all_facts, self.now, self.rng, speaker)


@dataclass(frozen=True)
class PlayerStanding:
    """What the Shield's and the Hunt's screens show of the save.

    Attributes:
        help: Each maiden's level of help, from 1 to 3.
        slain: How many monsters of each kind have ever been slain.
        bestiary: The latest kills, newest first.
    """

    help: Mapping[str, int]
    slain: Mapping[str, int]
    bestiary: tuple[Kill, ...]
    chapter: ChapterProgress


def standing(progress: Progress) -> PlayerStanding:
    """Return the player's standing in the Shield and the Hunt."""
    return PlayerStanding(
        help={who: help_level(bond.affinity) for who, bond in progress.bonds.items()},
        slain=dict(progress.slain),
        bestiary=tuple(reversed(progress.kills)),
        chapter=chapter_progress(progress),
    )


def help_level(affinity: float) -> int:
    """Return how much a maiden helps in the Hunt, from 1 to 3."""
    return 1 + sum(1 for at in HELP_GROWS_AT if affinity >= at)


def unrewarded(progress: Progress, project: str, gains: Iterable[Gain]) -> list[Gain]:
    """Return the gains that the save has not heard of, each once."""
    known = set(progress.rewarded)
    by_key = {short_key(project, gain.id): gain for gain in gains}
    return [gain for key, gain in by_key.items() if key not in known]


def measured(turn: ModeTurn, gains: Iterable[Gain]) -> Reaction:
    """Reward the gains that are new, and say one line about the most remarkable of them."""
    progress = turn.progress
    fresh = unrewarded(progress, turn.project, gains)
    if not fresh:
        return Reaction()
    chapters_before = chapter_progress(progress).reached
    changes: list[MeterChange] = []
    earned = []
    for gain in sorted(fresh, key=lambda gain: gain.kind != "slain"):
        progress.rewarded.append(turn.key(gain.id))
        if not _is_gold_by_say_so(turn, gain):
            earned.append(gain)
            changes += _reward(turn, gain)
    if not earned:
        return Reaction()

    best = min(earned, key=lambda gain: _MOST_REMARKABLE_FIRST.index(gain.kind))
    facts: Facts = {
        "kind": best.detail,
        "file": PurePosixPath(best.path).name,
        "subject": best.subject,
        "count": sum(1 for gain in earned if gain.kind == best.kind),
    }
    lines = turn.say(best.kind, facts, speaker=best.maiden)
    reached = chapter_progress(progress).reached
    if reached > chapters_before:
        lines += turn.say("chapter_open", {"chapter": reached})
    return Reaction(lines, tuple(changes))


def _is_gold_by_say_so(turn: ModeTurn, gain: Gain) -> bool:
    """Whether a panel turned gold with monsters dismissed in it, and none ever slain."""
    if gain.kind != "reforged" or gain.detail != "gold":
        return False
    record = WorkRecord(turn.progress, turn.project)
    return record.has("dismissed", gain.path) and not record.has("slew", gain.path)


def _reward(turn: ModeTurn, gain: Gain) -> list[MeterChange]:
    progress = turn.progress
    key = turn.key(gain.id)
    if gain.kind == "slain":
        WorkRecord(progress, turn.project).claim("slew", gain.path)
        # A test written by hand after a round is still the kill of whoever came to that round.
        maiden = progress.brought.pop(key, "dokimasia")
        kill = Kill(gain.detail, gain.path, gain.subject, maiden, turn.now.timestamp())
        return _record_kill(progress, kill)
    progress.tally(f"shield.{gain.kind}")
    if gain.kind == "reforged":
        return bonds.earn(progress, "reforged")
    if gain.maiden not in MAIDENS:
        return []
    changes = bonds.earn(progress, f"labour_{gain.maiden}")
    return changes + bonds.took_part(progress, gain.maiden)


def _record_kill(progress: Progress, kill: Kill) -> list[MeterChange]:
    if not progress.slain:
        text = f"Your first monster, slain in {fit_slot(kill.function or kill.path)}."
        progress.remember(CastMemory(kill.maiden, text, kill.at))
    progress.slain[kill.kind] = progress.slain.get(kill.kind, 0) + 1
    progress.kills = [*progress.kills, kill][-_MAX_KILLS_KEPT:]
    return bonds.earn(progress, f"slain_{kill.maiden}")


def hunted(
    turn: ModeTurn, event: RoundEvent, monster: Monster, maiden: str, misses: int
) -> Reaction:
    """React to one event of a round. Only a hit earns, once a monster, for the maiden brought."""
    progress = turn.progress
    key = turn.key(f"slain:{monster.id}")  # the id of the gain, once the kill is measured
    met_before = key in progress.brought
    changes: list[MeterChange] = []
    if event == "begun":
        progress.brought.pop(key, None)
        progress.brought[key] = maiden
        progress.brought = dict(list(progress.brought.items())[-_MAX_ROUNDS_KEPT:])
        changes += bonds.took_part(progress, maiden)
    elif event == "dismissed":
        WorkRecord(progress, turn.project).claim("dismissed", monster.path)
    elif event == "hit" and key not in progress.rewarded:
        progress.rewarded.append(key)
        progress.brought.pop(key, None)
        WorkRecord(progress, turn.project).claim("slew", monster.path)
        kill = Kill(monster.kind, monster.path, monster.function, maiden, turn.now.timestamp())
        changes += _record_kill(progress, kill)
        changes += bonds.left_at_home(progress, maiden)
    facts: Facts = {
        "kind": monster.kind,
        "function": monster.function,
        "file": PurePosixPath(monster.path).name,
        "misses": misses,
        "rematch": event == "begun" and met_before,
        "kills": sum(progress.slain.values()),
    }
    return Reaction(turn.say(f"hunt_{event}", facts, speaker=maiden), tuple(changes))


def shield_seen(turn: ModeTurn, metals: Iterable[str]) -> Reaction:
    """Say a line about a Shield whose panels have these metals, at most once a day."""
    if "shield" in turn.progress.today:
        return Reaction()
    counts = Counter(metals)
    measured_panels = {metal: counts[metal] for metal in ("clay", "bronze", "silver", "gold")}
    facts: Facts = {
        **measured_panels,
        "panels": counts.total(),
        "golden": 0 < counts["gold"] == counts.total(),
    }
    return Reaction(turn.say("shield", facts))
