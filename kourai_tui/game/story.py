"""Which scenes are waiting, and what finishing one changes."""

from __future__ import annotations

from datetime import datetime

from kourai_tui.game import bonds, dialogue
from kourai_tui.game.bonds import MeterChange
from kourai_tui.game.progress import DAY, MAIDENS, CastMemory, Progress
from kourai_tui.game.scenes import KINDS, Scene, ScenePlay, catalogue
from kourai_tui.game.script import Facts

# Seconds between scenes that open unasked. The journal opens any of them at any time.
BREATHER = 30 * 60.0
RETRY_AFTER = DAY / 2
MEDIATION_RESTS = 7 * DAY


def waiting(progress: Progress, now: datetime, romance: bool) -> list[Scene]:
    """The scenes that can be played for their effects, the most pressing first."""
    found = [
        scene
        for scene in catalogue().values()
        if (scene.id not in progress.seen or scene.kind == "mediation")
        and (not scene.after or scene.after in progress.seen)
        and now.timestamp() >= progress.not_before.get(scene.id, 0)
        and _due(progress, scene, romance)
    ]
    return sorted(found, key=lambda scene: (KINDS.index(scene.kind), scene.at))


def _due(progress: Progress, scene: Scene, romance: bool) -> bool:
    if scene.kind == "forge":
        return progress.orders >= scene.at
    if scene.kind == "arrival":
        return any(
            bond.affinity >= bonds.CUPID_AT or bond.jealousy >= bonds.JEALOUS_AT
            for bond in progress.bonds.values()
        )
    bond = progress.bonds[scene.who]
    if scene.kind == "bond":
        return bond.affinity >= scene.at
    if scene.kind == "jealousy":
        return bond.jealousy >= bonds.HURT_AT
    if scene.kind == "mediation":
        return bond.jealousy >= bonds.JEALOUS_AT
    if bond.affinity < bonds.VOW_AT or bond.jealousy >= bonds.JEALOUS_AT:
        return False
    if scene.kind == "coaching":
        return "cupid_arrival" in progress.seen
    if scene.kind == "confession":
        return romance
    settled = f"{scene.who}_confession" in progress.seen
    return not romance or settled or f"friends_{scene.who}" in progress.flags


def offer(progress: Progress, now: datetime, romance: bool) -> Scene | None:
    """The scene that may open unasked."""
    if 0 <= now.timestamp() - progress.last_scene < BREATHER:
        return None
    for scene in waiting(progress, now, romance):
        lately = now.timestamp() - progress.seen.get(scene.id, -MEDIATION_RESTS) < MEDIATION_RESTS
        if scene.id not in progress.postponed and not lately:
            return scene
    return None


def replayable(progress: Progress, romance: bool) -> list[Scene]:
    scenes = (catalogue().get(name) for name in progress.seen)
    return [scene for scene in scenes if scene and (romance or scene.kind != "confession")]


def facts_for(progress: Progress, scene: Scene, now: datetime, romance: bool) -> Facts:
    facts = dialogue.world(progress, now, romance) | bonds.standing(progress, scene.who, romance)
    cause = progress.bonds[scene.who].cause if scene.who in MAIDENS else ""
    upset = any(bond.jealousy >= bonds.JEALOUS_AT for bond in progress.bonds.values())
    return {
        **facts,
        "rival": cause.title() if cause in MAIDENS else "",
        "closest": closest(progress).title(),
        "summoned": upset,
    }


def closest(progress: Progress) -> str:
    return max(MAIDENS, key=lambda who: progress.bonds[who].affinity)


def postpone(progress: Progress, scene: Scene, now: datetime) -> None:
    progress.last_scene = now.timestamp()
    if scene.id not in progress.postponed:
        progress.postponed.append(scene.id)


def finish(progress: Progress, play: ScenePlay, now: datetime, romance: bool) -> list[MeterChange]:
    """Apply a finished scene. One that another window finished meanwhile changes nothing."""
    scene, effects, at = play.scene, play.effects, now.timestamp()
    upset = scene.who in MAIDENS and progress.bonds[scene.who].jealousy >= bonds.JEALOUS_AT
    if play.replay or (scene.id in progress.seen and not (scene.kind == "mediation" and upset)):
        return []
    if "later" in effects or "friends" in effects:
        postpone(progress, scene, now)
        if "later" in effects:
            progress.not_before[scene.id] = at + RETRY_AFTER
        else:
            progress.flags = sorted({*progress.flags, f"friends_{scene.who}"})
        return []

    first = scene.id not in progress.seen
    progress.seen[scene.id] = progress.last_scene = at
    progress.postponed = [name for name in progress.postponed if name != scene.id]
    chosen = {effect.removeprefix("chose.") for effect in effects if effect.startswith("chose.")}
    progress.flags = sorted({*progress.flags, *chosen})
    progress.remember(CastMemory(scene.who, scene.memory, at, scene.kind == "confession"))

    listened, warm = effects.count("listened"), effects.count("warm")
    reason = "you listened" if listened else "time spent together"
    changes = [bonds.raise_virtue(progress, "eros", reason, romance)] if first else []
    if scene.who not in MAIDENS:
        return changes
    if scene.kind in ("jealousy", "mediation"):
        eased = (0.1 if scene.kind == "jealousy" else 0.45) + 0.1 * (listened + warm)
        return changes + bonds.move(progress, scene.who, "jealousy", -eased, "you talked it out")
    gain = 0.006 * listened + 0.003 * warm
    return changes + bonds.move(progress, scene.who, "affinity", gain, reason)
