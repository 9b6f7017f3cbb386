"""The one object that a front end talks to: the rules, joined to the save and the clock."""

from __future__ import annotations

import secrets
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Any

from kourai_tui.core import cast
from kourai_tui.core.errors import ConfigError, KouraiError
from kourai_tui.game import bonds, dialogue, moments, nudges, reactions, story, talk
from kourai_tui.game.bonds import MeterChange
from kourai_tui.game.journal import BondMeter, Journal, briefing, hud, journal, role
from kourai_tui.game.progress import DAY, Progress, SpokenLine, from_data, to_data
from kourai_tui.game.scenes import Scene, ScenePlay
from kourai_tui.state.files import StorageError
from kourai_tui.state.saves import SaveFile
from kourai_tui.state.settings import Game as GameSettings

if TYPE_CHECKING:
    from kourai_tui.game.minigames import Round


@dataclass(frozen=True)
class Reaction:
    """What to show. `notices` are plain warnings."""

    lines: tuple[SpokenLine, ...] = ()
    changes: tuple[MeterChange, ...] = ()
    notices: tuple[str, ...] = ()


class Game:
    """Making one reads nothing. A method that returns a Reaction writes the save, so an event
    loop calls it in a thread. Assign `settings` when the player changes them. With `play` off,
    nothing is said or saved. With `stored` off the game lives in memory, as in a simulation.
    """

    matters = staticmethod(moments.matters)

    def __init__(
        self,
        settings: GameSettings,
        *,
        project: str = "",
        path: Path | None = None,
        clock: Callable[[], datetime] = datetime.now,
        seed: int | None = None,
        stored: bool = True,
    ) -> None:
        self.settings = settings
        self._file = SaveFile(path, from_data) if stored else None
        self._clock = clock
        self._rng = Random(secrets.randbits(64) if seed is None else seed)
        self._floor = reactions.ReactionState(project)
        self._progress: Progress | None = None
        self._unsaved: list[Callable[[Progress], object]] = []
        self._notices: list[str] = []
        self._idle_since: float | None = clock().timestamp()
        self._lock = threading.RLock()

    def observe(self, event: moments.GameEvent) -> Reaction:
        """React to a live event. Events replayed from a session log must not be passed in."""
        if not self.on or not moments.matters(event):
            return Reaction()
        with self._lock:
            before, romance = self._floor, self._romance

            def rule(progress: Progress, now: datetime, rng: Random) -> Reaction:
                floor = before.copy()
                lines, changes = reactions.react(progress, floor, event, now, rng, romance)
                self._floor = floor
                return Reaction(tuple(lines), tuple(changes))

            return self._react(rule)

    def expression(self, event: moments.GameEvent) -> tuple[str, str] | None:
        """The speaker and face that fit an event. Cheap enough for every streamed delta."""
        return moments.expression(event) if self.on else None

    def greeting(self) -> Reaction:
        def rule(progress: Progress, now: datetime, rng: Random) -> Reaction:
            away = (now.timestamp() - progress.last_seen) / DAY if progress.last_seen else 0
            facts = {"times": progress.tally("greeting"), "away": int(away)}
            return self._say(progress, "greeting", facts, now, rng)

        return self._react(rule)

    def reply(self, agent: str, text: str = "") -> Reaction:
        """A written answer to `@agent text`. Observe the OrderGiven too: that is the attention."""
        who, romance = _known(agent), self._romance
        return self._react(
            lambda p, now, rng: Reaction(talk.reply(p, who, text, now, rng, romance))
        )

    def facts(self, agent: str) -> str:
        """Persona, relationship and memories, for a model's chat in character. Never for work."""
        who = _known(agent)
        return briefing(self.progress, who, self._clock(), self._romance) if self.on else ""

    def role(self, agent: str) -> str:
        return role(_known(agent), self._romance)

    def hud(self) -> tuple[BondMeter, ...]:
        return hud(self.progress, self._romance) if self.on else ()

    def journal(self) -> Journal:
        return journal(self.refresh(), self._clock(), self._romance)

    def waiting(self) -> tuple[Scene, ...]:
        """The scenes that the journal can begin."""
        return tuple(story.waiting(self.progress, self._clock(), self._romance)) if self.on else ()

    def next_scene(self) -> Scene | None:
        """The scene that may open unasked, once nothing runs and the prompt is empty."""
        if not self.on or self._floor.troubled(self._clock()):
            return None
        return story.offer(self.progress, self._clock(), self._romance)

    def start(self, scene_id: str) -> ScenePlay:
        """Begin a waiting scene, or replay one already seen."""
        progress, now, romance = self.refresh(), self._clock(), self._romance
        waiting = story.waiting(progress, now, romance)
        for scene in (*waiting, *story.replayable(progress, romance)):
            if scene.id == scene_id:
                facts = story.facts_for(progress, scene, now, romance)
                return ScenePlay(scene, facts, replay=scene not in waiting)
        raise KouraiError("That scene is not open. The journal lists the ones that are.")

    def finish(self, play: ScenePlay) -> Reaction:
        """Close a scene. One left before its end is postponed, and waits in the journal."""
        romance = self._romance

        def rule(progress: Progress, now: datetime, rng: Random) -> Reaction:
            if play.step is None:
                return Reaction(changes=tuple(story.finish(progress, play, now, romance)))
            story.postpone(progress, play.scene, now)
            return Reaction()

        return Reaction() if play.replay else self._react(rule)

    def touch(self) -> None:
        """The player did something. Costs nothing, so call it on every key."""
        self._idle_since = self._clock().timestamp()

    def nudge_due(self) -> bool:
        """Whether it is worth looking for loose ends."""
        since = self._idle_since
        if not self.on or since is None:
            return False
        try:
            return nudges.due(self.progress, self.settings, since, self._clock())
        except ConfigError as error:
            self._idle_since = None
            self._notices.append(f"{error} Puck stays quiet until then.")
            return False

    def nudge(self, ends: Iterable[nudges.LooseEnd], busy: bool = False) -> Reaction:
        """Puck's one nudge until the next `touch`. One that falls due while `busy` is dropped."""
        if not self.nudge_due():
            return Reaction()
        self.refresh()
        end = nudges.most_pressing(ends) if self.nudge_due() and not busy else None
        self._idle_since = None
        if end is None:
            return Reaction()
        name = moments.short_test(end.name) if end.kind == "failing_test" else end.name
        facts = {"name": name, **({"files": end.files} if end.files else {})}

        def rule(progress: Progress, now: datetime, rng: Random) -> Reaction:
            progress.nudges_ignored += 1
            return self._say(progress, f"nudge_{end.kind}", facts, now, rng)

        return self._react(rule)

    def nudge_taken(self) -> Reaction:
        """The player acted on the nudge. Without this call it counts as ignored."""

        def rule(progress: Progress, now: datetime, rng: Random) -> Reaction:
            nudged, progress.nudges_ignored = progress.nudges_ignored, 0
            return Reaction(changes=tuple(bonds.earn(progress, "answered_puck") if nudged else ()))

        self.touch()
        return self._react(rule)

    def snooze(self, minutes: float = 60) -> Reaction:
        def rule(progress: Progress, now: datetime, rng: Random) -> Reaction:
            progress.snoozed_until = now.timestamp() + 60 * max(0, min(minutes, 525_600))
            return self._say(progress, "snoozed", {}, now, rng)

        self.touch()
        return self._react(rule)

    def host(self, round_: Round) -> Reaction:
        """The lines that open a round from `minigames`."""
        moment, facts = f"{round_.game}_start", {"own": round_.own}
        return self._react(lambda progress, now, rng: self._say(progress, moment, facts, now, rng))

    def score(self, round_: Round, won: bool) -> Reaction:
        """Only the day's first win at each game is rewarded, and no material is twice."""

        def rule(progress: Progress, now: datetime, rng: Random) -> Reaction:
            deed, changes = f"won_{round_.game}", []
            if (
                won
                and round_.key not in progress.rounds_won
                and f"deed.{deed}" not in progress.today
            ):
                progress.rounds_won = [*progress.rounds_won, round_.key][-200:]
                changes = bonds.earn(progress, deed)
            said = self._say(progress, f"{round_.game}_{'won' if won else 'lost'}", {}, now, rng)
            return replace(said, changes=tuple(changes))

        return self._react(rule)

    def stamp(self) -> tuple[int, int] | None:
        """Differs once any window has written the save. It costs one `stat`."""
        try:
            found = self._file.path.stat() if self._file else None
        except OSError:
            return None
        return (found.st_mtime_ns, found.st_ino) if found else None

    def catch_up(self) -> Reaction:
        """What was earned in another window since this one last read the save."""
        with self._lock:
            return Reaction(changes=tuple(bonds.moved(self.progress, self.refresh())))

    @property
    def on(self) -> bool:
        return self.settings.play is not False

    @property
    def progress(self) -> Progress:
        """The save as last read. Only the first use touches the disk."""
        return self._progress or self.refresh()

    def refresh(self) -> Progress:
        """Read what another window has saved meanwhile."""
        with self._lock:
            if self._file and not self._unsaved:
                try:
                    self._progress = from_data(self._file.read())
                except StorageError as error:
                    if self._progress is None:
                        self._notices.append(str(error))
            self._progress = self._progress or Progress()
            return self._progress

    @property
    def _romance(self) -> bool:
        return self.settings.romance

    def _say(
        self, progress: Progress, moment: str, facts: dict[str, Any], now: datetime, rng: Random
    ) -> Reaction:
        known = {**dialogue.world(progress, now, self._romance), **facts}
        return Reaction(dialogue.answer(progress, moment, known, now, rng))

    def _react(self, rule: Callable[[Progress, datetime, Random], Reaction]) -> Reaction:
        if not self.on:
            return Reaction()
        now, seed = self._clock(), self._rng.getrandbits(64)

        def turn(progress: Progress) -> Reaction:
            if progress.day != (day := now.date().isoformat()):
                progress.day, progress.today = day, {}
            reaction = rule(progress, now, Random(seed))
            progress.last_seen = now.timestamp()
            return reaction

        with self._lock:
            reaction = self._save(self._file, turn) if self._file else turn(self.progress)
            notices = dict.fromkeys([*(self._file.notices if self._file else ()), *self._notices])
            self._notices = []
            if self._file:
                self._file.notices.clear()
            return replace(reaction, notices=tuple(notices))

    def _save(self, file: SaveFile, turn: Callable[[Progress], Reaction]) -> Reaction:
        """Play the turn on the file. Turns that could not be saved are played again first."""
        played: list[tuple[Progress, Reaction]] = []

        def edit(data: dict[str, Any]) -> dict[str, Any]:
            progress = from_data(data)
            for earlier in self._unsaved:
                earlier(progress)
            played.append((progress, turn(progress)))
            return to_data(progress)

        try:
            file.change(edit)
            self._unsaved = []
        except StorageError as error:
            if not played:
                played.append((self.progress, turn(self.progress)))
            if not self._unsaved:
                kept = "New progress is kept in this window until it can be saved."
                self._notices = [f"{error} {kept}"]
            self._unsaved.append(turn)
        self._progress, reaction = played[0]
        return reaction


def _known(agent: str) -> str:
    who = cast.resolve(agent)
    if who is None:
        raise KouraiError(f"Nobody here is called {agent}. Try one of: {', '.join(cast.CAST)}.")
    return who
