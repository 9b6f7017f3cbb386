"""Plays the game's rules on a screen. The main interface and the companion each have one."""

import asyncio
import functools
import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random
from typing import Any, TypeVar

from textual.app import App
from textual.screen import Screen
from textual.widget import Widget

from kourai_tui import events
from kourai_tui.core.errors import KouraiError
from kourai_tui.game.journal import Journal
from kourai_tui.game.moments import GameEvent
from kourai_tui.game.play import Game
from kourai_tui.game.progress import SpokenLine
from kourai_tui.game.reactions import Reaction
from kourai_tui.game.scenes import Scene, SceneStep
from kourai_tui.screens.game.scene import Playable, SceneScreen, SingleQuestion
from kourai_tui.widgets.game.animator import Animator
from kourai_tui.widgets.game.hud import Hud

T = TypeVar("T")
log = logging.getLogger(__name__)
_GAMES = {
    "bug": "Spot the bug: I bend one line of your code.",
    "match": "Match the commit: three diffs, three subjects.",
    "slop": "Strike the slop: I pad one of your paragraphs.",
}


class Director:
    """
    Attributes:
        waiting: The scenes in the journal that have not been played.
        fresh: The files that the player last accepted or saved.
    """

    def __init__(
        self,
        app: App[Any],
        game: Game,
        root: Path,
        animator: Animator,
        hud: Hud,
        warn: Callable[[str], None],
        changed: Callable[[], None],
    ) -> None:
        self.app, self.game, self.root, self.animator, self.hud = app, game, root, animator, hud
        self.waiting: Sequence[Scene] = ()
        self.fresh: Sequence[str] = ()
        self.rng = Random()
        self._warn, self._changed = warn, changed
        # One thread, so that the save hears of events in the order in which they happened.
        self._thread = ThreadPoolExecutor(1, "game")
        self._closed = False
        self._stamp = game.stamp()

    def close(self) -> None:
        """What is already on its way to the save is still written."""
        self._closed = True
        self._thread.shutdown(wait=False)

    def call(self, work: Callable[[], T]) -> "asyncio.Future[T]":
        return asyncio.get_running_loop().run_in_executor(self._thread, work)

    def do(
        self,
        turn: Callable[[], Reaction] = Reaction,
        aloud: bool = True,
        sober: tuple[str, str] | None = None,
        cuts_in: bool = False,
    ) -> "asyncio.Future[Reaction]":
        """Take a turn of the rules and show what comes of it. Nobody need wait for that.

        `sober` is the face that clears the stage. With `cuts_in`, a line does not wait its turn.
        """
        shown: asyncio.Future[Reaction] = asyncio.get_running_loop().create_future()

        def work() -> tuple[Reaction, Any, Sequence[Scene]]:
            return turn(), self.game.hud(), self.game.waiting()

        def show(done: "asyncio.Future[tuple[Reaction, Any, Sequence[Scene]]]") -> None:
            reaction = Reaction()
            if done.cancelled() or self._closed:
                pass
            elif error := done.exception():
                log.error("The game crashed", exc_info=error)
                self._warn(f"The game missed a turn ({error}). Your work is not affected.")
            else:
                reaction, self.hud.meters, self.waiting = done.result()
                if cuts_in and reaction.lines:
                    self.animator.cut_to()
                self._show(reaction, aloud, sober)
            if not shown.done():
                shown.set_result(reaction)

        if self._closed:
            shown.set_result(Reaction())
        else:
            self.call(work).add_done_callback(show)
        return shown

    def catch_up(self) -> None:
        """Show what another window has earned, if the save was written since the last call."""
        if (stamp := self.game.stamp()) != self._stamp:
            self._stamp = stamp
            self.do(self.game.catch_up)

    def recall(self) -> None:
        """Put the lines last heard back within reach."""

        def show(done: "asyncio.Future[Journal]") -> None:
            if not (done.cancelled() or done.exception()):
                self.animator.earlier.extend(done.result().heard[:8])

        self.call(self.game.journal).add_done_callback(show)

    def observe(self, event: GameEvent, trouble: bool = False) -> None:
        """With `trouble`, whatever was being said stops, so that no joke stands beside it."""
        self.animator.wake()
        face = self.game.expression(event)
        if face and not trouble:
            self.animator.pose(*face)
        if trouble or self.game.matters(event):
            turn = functools.partial(self.game.observe, event)
            settled = isinstance(event, events.Accepted | events.Discarded | events.Undone)
            self.do(turn, sober=face if trouble else None, cuts_in=settled)

    def _show(self, reaction: Reaction, aloud: bool, sober: tuple[str, str] | None) -> None:
        for notice in reaction.notices:
            self._warn(notice)
        self.hud.note(reaction.changes)
        if sober:
            self.animator.hush(*sober)
        if aloud:
            self.animator.say(reaction.lines)
        self._changed()

    async def show(self, screen: Screen[T | None]) -> T | None:
        answer: asyncio.Future[T | None] = asyncio.Future()
        self.app.push_screen(screen, lambda got: None if answer.done() else answer.set_result(got))
        return await answer

    async def talk(
        self,
        title: str,
        script: Playable,
        who: str = "puck",
        leave: str = "later",
        prompt: Widget | None = None,
    ) -> bool:
        """False where it stepped aside for someone typing at `prompt`."""
        animated = self.game.settings.animation
        screen = SceneScreen(
            title, script, self.game.role, animated=animated, who=who, leave=leave, prompt=prompt
        )
        await self.show(screen)
        return not screen.stepped_aside

    async def ask(
        self, title: str, said: SpokenLine, choices: Sequence[str], prompt: Widget | None = None
    ) -> int | None:
        question = SingleQuestion(SceneStep(said, tuple(choices)))
        await self.talk(title, question, said.speaker, "close", prompt)
        return question.answer

    async def scene(
        self, scene_id: str, prompt: Widget | None = None, still: Callable[[], bool] = lambda: True
    ) -> bool:
        """`still` is asked at the last moment. False where the scene made way for the player."""
        play = await self.call(lambda: self.game.start(scene_id))
        scene, leave = play.scene, "close" if play.replay else "later, in the journal"
        if not still() or not await self.talk(scene.title, play, scene.who, leave, prompt):
            return False
        self.animator.cut_to()
        self.animator.pose(scene.who, "neutral" if play.step else "happy")
        await self.do(lambda: self.game.finish(play))
        return True

    async def journal(self, page: str = "") -> None:
        from kourai_tui.screens.game.journal import JournalScreen

        while True:
            journal = await self.call(self.game.journal)
            chosen = await self.show(JournalScreen(journal, self.game.settings.animation, page))
            if not chosen:
                break
            await self.scene(chosen)
            page = "Scenes"
        await self.do()

    async def minigame(self, name: str = "") -> None:
        if name and name not in _GAMES:
            raise KouraiError(f"There is no minigame {name!r}. Choose {', '.join(_GAMES)}.")
        if not name:
            offer = SpokenLine(
                "puck", "happy", "Two minutes, no stakes, and I only cheat on a copy. Pick."
            )
            picked = await self.ask("Minigames", offer, list(_GAMES.values()))
            if picked is None:
                return
            name = list(_GAMES)[picked]
        while await self._round(name):
            pass

    async def _round(self, name: str) -> bool | None:
        from kourai_tui.screens.game import material, rounds

        round_ = await asyncio.to_thread(material.make_round, name, self.root, self.fresh, self.rng)
        opening = await self.do(lambda: self.game.introduce(round_), aloud=False)

        def judged(won: bool) -> None:
            scored = self.do(lambda: self.game.score(round_, won), aloud=False)
            scored.add_done_callback(lambda done: board.react(done.result()))

        board = rounds.board(round_, opening.lines, judged, self.game.settings.animation)
        return await self.show(board)
