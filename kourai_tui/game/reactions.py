"""What one event does: the meters move, and somebody may speak."""

from __future__ import annotations

import copy
from dataclasses import dataclass, field
from datetime import datetime
from random import Random

from kourai_tui import events
from kourai_tui.core import cast
from kourai_tui.game import bonds, dialogue, moments
from kourai_tui.game.bonds import MeterChange
from kourai_tui.game.moments import SOBER, GameEvent, Moment
from kourai_tui.game.progress import MAIDENS, CastMemory, Progress, SpokenLine
from kourai_tui.game.script import Facts, brief

LINES_AN_ORDER = 4
TURNS_AN_ORDER = 2
# Outside an order, the seconds between routine remarks. A save every few seconds is normal.
PAUSE = 240.0
TROUBLE_LASTS = 600.0

# Moments that come with nearly every order. Each belongs to a turn, and an order gets two turns.
ROUTINE = {
    "order": "hephaestus",
    "plan": "metis",
    "plan_read": "metis",
    "built": "techne",
    "green": "dokimasia",
    "clean": "kallos",
    "tidied": "kallos",
    "message": "mneme",
    "proven": "verdict",
    "unproven": "verdict",
    "accepted": "accept",
    "banter": "banter",
}
_FIRSTS = {
    "order": ("hephaestus", "Your first order."),
    "plan_read": ("metis", "The first plan of hers that you read and approved."),
    "plan_edited": ("metis", "The first time you changed one of her plans."),
    "accepted": ("techne", "The first change you accepted: {file}."),
    "fixed": ("dokimasia", "The first test you saw turn green: {test}."),
    "clean": ("kallos", "The first file she could not fault: {file}."),
    "message": ("mneme", 'The first message she wrote for you: "{subject}".'),
    "commit": ("mneme", 'The first commit she watched you make: "{subject}".'),
    "proven": ("hephaestus", "The first result that was proven."),
}


@dataclass
class ReactionState:
    """What one window knows of the work in hand. It is not saved."""

    project: str = ""
    in_order: bool = False
    routed: bool = False
    turns: set[str] = field(default_factory=set)
    said: int = 0
    voiced: set[str] = field(default_factory=set)
    earned: set[str] = field(default_factory=set)
    favoured: set[str] = field(default_factory=set)
    dropped: tuple[str, ...] = ()
    before: moments.EarlierResults = field(default_factory=moments.EarlierResults)
    trouble_at: float | None = None
    last_spoke: dict[str, float] = field(default_factory=dict)

    def begin(self) -> None:
        self.in_order, self.routed, self.said, self.trouble_at = True, False, 0, None
        self.turns, self.voiced, self.earned, self.favoured = set(), set(), set(), set()

    def copy(self) -> ReactionState:
        return ReactionState(**{name: copy.copy(value) for name, value in vars(self).items()})

    def troubled(self, now: datetime) -> bool:
        if self.trouble_at is None:
            return False
        return self.in_order or now.timestamp() - self.trouble_at < TROUBLE_LASTS


def react(
    progress: Progress,
    floor: ReactionState,
    event: GameEvent,
    now: datetime,
    rng: Random,
    romance: bool,
) -> tuple[list[SpokenLine], list[MeterChange]]:
    changes = _keep_order(progress, floor, event, rng)
    found = moments.translate(event, floor.before)
    floor.before = floor.before.then(event)
    _note_trouble(floor, event, found, now)
    lines: list[SpokenLine] = []
    for moment in found:
        for deed in moment.deeds:
            if not (floor.in_order and deed in floor.earned):
                floor.earned.add(deed)
                changes += bonds.earn(progress, deed)
                changes += _favour(progress, floor, bonds.DEEDS[deed].who)
        facts = _record(progress, floor, moment, now, romance)
        crowded = bool(lines) and ROUTINE.get(moment.name) not in floor.turns
        lines += _remark(progress, floor, moment.name, facts, now, rng, crowded)

    if isinstance(event, events.Accepted | moments.UserCommit):
        changes += bonds.rivalry(progress, floor.favoured)
        floor.favoured = set()
    if isinstance(event, events.Result | events.Accepted | moments.UserCommit):
        facts = dialogue.world(progress, now, romance)
        calm = not floor.troubled(now)
        cut_short = isinstance(event, events.Result) and event.status != "done"
        beat = _beat(progress, facts, now, rng) if calm else ()
        floor.said += len(beat)
        lines += beat
        if calm and not lines and floor.routed and not cut_short:
            lines += _remark(progress, floor, "banter", facts, now, rng)
    return lines, changes


def _keep_order(
    progress: Progress, floor: ReactionState, event: GameEvent, rng: Random
) -> list[MeterChange]:
    changes: list[MeterChange] = []
    if isinstance(event, events.OrderGiven):
        if not event.steering:
            floor.begin()
        who = cast.addressee(event.text)[0]
        if who in MAIDENS:
            changes += bonds.attend(progress, who)
    elif isinstance(event, events.Routed):
        floor.begin()
        floor.routed, floor.dropped = True, event.dropped
        floor.turns = _draw_turns(progress, event, rng)
        for who in MAIDENS:
            if who in event.dropped:
                changes += bonds.drop(progress, who)
            elif who in event.pipeline:
                changes += _favour(progress, floor, who)
    elif isinstance(event, moments.UserCommit):
        floor.in_order, floor.routed, floor.dropped = False, False, ()
    return changes


def _favour(progress: Progress, floor: ReactionState, who: str) -> list[MeterChange]:
    # The proof runs tests and lint even where her stage was dropped. That is no comfort to her.
    if not who or who in floor.favoured or who in floor.dropped:
        return []
    floor.favoured.add(who)
    return bonds.include(progress, who)


def _draw_turns(progress: Progress, event: events.Routed, rng: Random) -> set[str]:
    """Favour the turns with the most lines left, so that none runs dry before the others."""
    left: dict[str, int] = {}
    for moment, turn in ROUTINE.items():
        if turn in event.pipeline or turn not in MAIDENS:
            lines = dialogue.lines_of(moment)
            left[turn] = left.get(turn, 1) + sum(dialogue.rested(progress, x) for x in lines)
    turns = set()
    for _ in range(TURNS_AN_ORDER):
        turn = rng.choices(list(left), list(left.values()))[0]
        turns.add(turn)
        del left[turn]
    return turns


def _note_trouble(
    floor: ReactionState, event: GameEvent, found: list[Moment], now: datetime
) -> None:
    names = {moment.name for moment in found}
    stage_failed = isinstance(event, events.StageFinished) and event.outcome == "stopped"
    if stage_failed or names & (SOBER - {"lint_left"}):
        floor.trouble_at = now.timestamp()
    elif names & {"green", "fixed", "proven", "unproven"}:
        floor.trouble_at = None


def _record(
    progress: Progress, floor: ReactionState, moment: Moment, now: datetime, romance: bool
) -> Facts:
    """Count the moment, and gather everything that a line about it may say."""
    times = progress.tally(moment.name)
    facts = {
        **dialogue.world(progress, now, romance),
        **moment.facts,
        "times": times,
        "today": progress.tally_today(moment.name),
    }
    for subject in moment.subjects[:20]:
        key = f"{floor.project}|{moment.name}|{subject}"
        facts.setdefault("again", progress.this_week(key, now.timestamp()))
    if moment.name == "dropped":
        facts["streak"] = progress.bonds[str(facts["who"])].dropped
    if times == 1 and moment.name in _FIRSTS:
        who, text = _FIRSTS[moment.name]
        text = text.format_map({name: brief(str(fact)) for name, fact in facts.items()})
        progress.remember(CastMemory(who, text, now.timestamp()))
    if moment.name == "fixed" and facts.get("again") == 3:
        text = f"The week {brief(str(facts['test']))} had to be turned green three times."
        progress.remember(CastMemory("dokimasia", text, now.timestamp()))
    return facts


def _remark(
    progress: Progress,
    floor: ReactionState,
    name: str,
    facts: Facts,
    now: datetime,
    rng: Random,
    crowded: bool = False,
) -> tuple[SpokenLine, ...]:
    """Where someone has only just spoken, nothing but a milestone is worth saying."""
    if name not in SOBER and floor.troubled(now):
        return ()
    lines = dialogue.matching(progress, name, facts)
    if floor.in_order:
        lines = [x for x in lines if _fits(floor, name, x) and dialogue.rested(progress, x)]
    else:
        last = floor.last_spoke.get("routine" if name in ROUTINE else name)
        urgent = name in ("fixed", "commit", "commit_vague") or facts.get("again")
        crowded |= not urgent and last is not None and 0 <= now.timestamp() - last < PAUSE
    line = dialogue.pick(progress, [x for x in lines if x.once or not crowded], rng)
    if line is None:
        return ()
    floor.said += len(line.parts)
    floor.voiced.add(name)
    floor.turns.discard(ROUTINE.get(name, ""))
    floor.last_spoke["routine" if name in ROUTINE else name] = now.timestamp()
    return dialogue.speak(progress, line, facts, now)


def _fits(floor: ReactionState, name: str, line: dialogue.DialogueLine) -> bool:
    if name in floor.voiced or (name == "unchanged" and not floor.routed):
        return False
    # A failure that was announced gets its ending, however much has been said.
    if name in SOBER or name == "fixed" or line.once:
        return True
    if floor.said + len(line.parts) > LINES_AN_ORDER:
        return False
    # The end of an order takes up the turns that went unused.
    closing = ROUTINE.get(name) in ("verdict", "accept", "banter")
    short = floor.said < (1 if ROUTINE.get(name) == "verdict" else 2)
    if name == "banter":
        return "banter" in floor.turns or (short and "accepted" in floor.earned) or not floor.said
    return name not in ROUTINE or ROUTINE[name] in floor.turns or (closing and short)


def _beat(progress: Progress, facts: Facts, now: datetime, rng: Random) -> tuple[SpokenLine, ...]:
    """Puck's warning or hint, when a meter has crossed its mark."""
    for who, bond in progress.bonds.items():
        about = {**facts, "who": who, "name": who.title()}
        if bond.jealousy >= bonds.JEALOUS_AT and not bond.warned:
            bond.warned = True
            lines = dialogue.matching(progress, "jealousy_warning", about)
            line = dialogue.pick(progress, [x for x in lines if dialogue.rested(progress, x)], rng)
            return dialogue.speak(progress, line, about, now) if line else ()
        hint = f"hinted.{who}.{'romance' if facts['romance'] else 'oath'}"
        ready = bond.affinity >= bonds.VOW_AT and f"{who}_4" in progress.seen
        if ready and hint not in progress.counts:
            progress.tally(hint)
            return dialogue.answer(progress, "window_open", about, now, rng)
    return ()
