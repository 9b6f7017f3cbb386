"""The meters: what raises affinity, jealousy and the virtues, and by how much."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from kourai_tui.game.progress import MAIDENS, Progress

SCENES_AT = (0.3, 0.45, 0.6, 0.75)
CLOSE = SCENES_AT[0]
CUPID_AT = 0.6
VOW_AT = 0.9
HURT_AT = 0.4
JEALOUS_AT = 0.6
RIVAL_LEAD = 0.12

# Each repeat of a deed within a day is worth this share of the one before.
SHRINK = 0.7
# Below each affinity, what a full day of a maiden's favourite work adds.
PACE = ((0.3, 0.24), (0.45, 0.08), (0.6, 0.038), (0.75, 0.017), (1.01, 0.0108))

VIRTUES = {
    "synergy": "hephaestus",
    "sophia": "metis",
    "techne": "techne",
    "arete": "dokimasia",
    "harmonia": "kallos",
    "mneia": "mneme",
    "kairos": "puck",
    "eros": "cupid",
}


@dataclass(frozen=True)
class Deed:
    """`who` warms by `worth`, a share of one full day; each of `virtues` rises by 0.01."""

    who: str
    worth: float
    reason: str
    virtues: tuple[str, ...] = ()


DEEDS = {
    "planned": Deed("metis", 0.06, "you let her plan"),
    "plan_read": Deed("metis", 0.14, "you read her plan"),
    "plan_edited": Deed("metis", 0.08, "you improved her plan"),
    "clarified": Deed("metis", 0.09, "you answered a question"),
    "one_idea": Deed("metis", 0.16, "a commit of a few files"),
    "accepted": Deed("techne", 0.14, "you accepted her change"),
    "accepted_proven": Deed("techne", 0.15, "you took tested, proven work"),
    "shipped": Deed("techne", 0.22, "you committed your work"),
    "green": Deed("dokimasia", 0.06, "the tests passed"),
    "tests_added": Deed("dokimasia", 0.14, "tests were added", ("arete",)),
    "fixed": Deed("dokimasia", 0.14, "red turned green", ("arete",)),
    "clean": Deed("kallos", 0.18, "a clean pass", ("harmonia", "techne")),
    "clean_proven": Deed("kallos", 0.11, "proven work, no lint added"),
    "described": Deed("mneme", 0.1, "a change well described"),
    "small": Deed("mneme", 0.09, "a small change, well told", ("mneia",)),
    "recorded": Deed("mneme", 0.1, "a record backed by evidence"),
    "succeeded": Deed("", 0, "an order succeeded", ("sophia", "synergy")),
    "answered_puck": Deed("", 0, "you picked up a loose end", ("kairos",)),
    "won_bug": Deed("dokimasia", 0.1, "you spotted the bug", ("kairos",)),
    "won_match": Deed("mneme", 0.1, "you knew your history", ("kairos",)),
    "won_slop": Deed("kallos", 0.1, "you struck the slop", ("kairos",)),
    **{f"talk_{who}": Deed(who, 0.025, "you spoke to her") for who in MAIDENS},
}


@dataclass(frozen=True)
class MeterChange:
    """A meter moved. For a virtue, `who` is the virtue's name as the player should see it."""

    who: str
    meter: Literal["affinity", "jealousy", "virtue"]
    delta: float
    value: float
    reason: str


def virtue_name(virtue: str, romance: bool) -> str:
    return "philia" if virtue == "eros" and not romance else virtue


def earn(progress: Progress, name: str) -> list[MeterChange]:
    deed = DEEDS[name]
    changes = [raise_virtue(progress, virtue, deed.reason) for virtue in deed.virtues]
    if deed.who:
        share = SHRINK ** min(progress.tally_today(f"deed.{name}") - 1, 100)
        pace = next(rate for below, rate in PACE if progress.bonds[deed.who].affinity < below)
        changes += move(progress, deed.who, "affinity", deed.worth * share * pace, deed.reason)
    return changes


def raise_virtue(
    progress: Progress, virtue: str, reason: str, romance: bool = False
) -> MeterChange:
    value = progress.virtues[virtue] = round(progress.virtues.get(virtue, 0.0) + 0.01, 2)
    return MeterChange(virtue_name(virtue, romance), "virtue", 0.01, value, reason)


def move(
    progress: Progress, who: str, meter: Literal["affinity", "jealousy"], by: float, reason: str
) -> list[MeterChange]:
    bond = progress.bonds[who]
    before = getattr(bond, meter)
    after = round(min(1.0, max(0.0, before + by)), 5)
    if after == before:
        return []
    setattr(bond, meter, after)
    bond.reason = reason
    if bond.jealousy < HURT_AT:
        bond.warned = False
    return [MeterChange(who, meter, round(after - before, 5), after, reason)]


def drop(progress: Progress, who: str) -> list[MeterChange]:
    """Her stage was switched off. Once is nothing; a habit stings a maiden who is close."""
    bond = progress.bonds[who]
    bond.dropped += 1
    if bond.affinity < CLOSE or bond.dropped < 2:
        return []
    bond.cause = "dropped"
    return move(progress, who, "jealousy", 0.07, f"her stage was dropped {bond.dropped} times")


def include(progress: Progress, who: str) -> list[MeterChange]:
    progress.bonds[who].dropped = 0
    return move(progress, who, "jealousy", -0.03, "she was part of the work")


def attend(progress: Progress, who: str) -> list[MeterChange]:
    eased = 0.12 * SHRINK ** min(progress.today.get(f"deed.talk_{who}", 0), 100)
    return earn(progress, f"talk_{who}") + move(
        progress, who, "jealousy", -eased, "you spoke to her"
    )


def rivalry(progress: Progress, favoured: Collection[str]) -> list[MeterChange]:
    """After a piece of work, a close maiden who had no part in it eyes the leader who did."""
    if not favoured:
        return []
    rival = max(sorted(favoured), key=lambda who: progress.bonds[who].affinity)
    changes = []
    for who, bond in progress.bonds.items():
        behind = progress.bonds[rival].affinity - bond.affinity >= RIVAL_LEAD
        if who not in favoured and bond.affinity >= CLOSE and behind:
            # Shrinks like a gain, so that a busy day of small orders upsets nobody.
            by = 0.04 * SHRINK ** min(progress.tally_today(f"rival.{who}") - 1, 100)
            bond.cause = bond.cause if bond.dropped >= 2 else rival
            changes += move(progress, who, "jealousy", by, f"{rival.title()} pulled ahead")
    return changes


def standing(progress: Progress, who: str, romance: bool) -> dict[str, str | float]:
    """The facts about the speaker's own bond."""
    bond = progress.bonds.get(who)
    if bond is None:
        return {}
    return {
        "close": bond.affinity >= CUPID_AT,
        "jealous": bond.jealousy >= HURT_AT,
        "sweetheart": romance and f"{who}_confession" in progress.seen,
        "sworn": f"{who}_oath" in progress.seen,
    }


def title(progress: Progress, who: str, romance: bool) -> str:
    facts = standing(progress, who, romance)
    if facts["sweetheart"] or facts["sworn"]:
        return "sweetheart" if facts["sweetheart"] else "sworn friend"
    passed = sum(progress.bonds[who].affinity >= at for at in SCENES_AT)
    return ("new colleague", "colleague", "ally", "friend", "confidant")[passed]


def moved(before: Progress, after: Progress) -> list[MeterChange]:
    """How the meters differ between two readings of the save."""
    changes = []
    for who, bond in after.bonds.items():
        for meter in ("jealousy", "affinity"):
            if delta := round(getattr(bond, meter) - getattr(before.bonds[who], meter), 5):
                changes.append(MeterChange(who, meter, delta, getattr(bond, meter), bond.reason))
    return changes
