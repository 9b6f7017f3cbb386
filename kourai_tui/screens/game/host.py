"""The game beside the main screen: it hears the session, and picks the moment for a visit."""

from __future__ import annotations

import asyncio
import dataclasses
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from kourai_tui import events
from kourai_tui.agents.companions import Voices
from kourai_tui.core import bundled
from kourai_tui.core.errors import KouraiError
from kourai_tui.game import nudges
from kourai_tui.game.play import Game
from kourai_tui.game.progress import SpokenLine
from kourai_tui.game.scenes import ScenePlay, catalogue
from kourai_tui.screens.game.director import Director
from kourai_tui.state import paths
from kourai_tui.state.settings import Game as GameSettings
from kourai_tui.widgets import alerts
from kourai_tui.widgets.game.comms import Comms
from kourai_tui.widgets.question_form import STOP

if TYPE_CHECKING:
    from kourai_tui.screens.game.switch import Switch

LOOK_EVERY = 1.0
# Seconds without a key before a visit, and before another try after making way for typing.
LULL, RETRY = 4.0, 120.0
# For each loose end: the answer that takes it up, and what that puts in the prompt or runs.
_TAKE = {
    "failing_test": ("Start an order for it.", "Fix the failing test {name}"),
    "unreviewed": ("Show me the result.", "/diff"),
    "uncommitted": (
        "Have Mneme draft the message.",
        "@mneme write a commit message for my changes",
    ),
    "issue": ("Open the board.", "/board"),
}


def prologue(name: str, **facts: str | float) -> ScenePlay:
    """A scene outside the story, which changes no save."""
    return ScenePlay(catalogue(bundled.ASSETS / "tutorial")[name], facts, replay=True)


class Host:
    def __init__(self, switch: Switch) -> None:
        self.switch, self.controller = switch, switch.controller
        controller, root = switch.controller, paths.project_root(switch.controller.session.start)
        self.game = Game(switch.settings, project=str(root), **switch.options)
        self.comms = Comms(controller.main.side.portrait, switch.settings.animation)
        self.animator = self.comms.animator
        parts = (
            self.animator,
            self.comms.hud,
            lambda text: controller.say(text, "warning"),
            self._changed,
        )
        self.director = Director(controller.app, self.game, root, *parts)
        self._failing: tuple[str, ...] = ()
        self._chatting = self._visiting = self._asked = False
        self._not_before = 0.0

    async def open(self) -> None:
        controller = self.controller
        await controller.main.side.mount(self.comms)
        controller.session.companions.voices = Voices(self.game.briefing, self._written)
        controller.listeners.append(self._hear)
        controller.key_listeners.append(self._touched)
        controller.main.screen_layout_refresh_signal.subscribe(self.comms, self._keep_plain)
        self.director.recall()
        first = self.game.settings.play is None
        if first or not self.switch.visits:
            self.director.do()
        else:
            self.director.do(self.game.greeting)
        if self.switch.visits:
            self.comms.set_interval(LOOK_EVERY, self._look)
            self.comms.set_timer(0.2, self._look)

    async def close(self) -> None:
        controller = self.controller
        controller.session.companions.voices = None
        controller.listeners.remove(self._hear)
        controller.key_listeners.remove(self._touched)
        controller.main.screen_layout_refresh_signal.unsubscribe(self.comms)
        self.director.close()
        await self.comms.remove()

    def settle(self, settings: GameSettings) -> None:
        if self.game.settings.romance and not settings.romance:
            self.animator.hush(self.animator.agent, "neutral")
        self.game.settings = settings
        self.director.do()

    async def snooze(self, words: str) -> None:
        span = _minutes(words)
        await self.director.do(lambda: self.game.snooze(span), aloud=span > 0)
        self.controller.say(f"No nudges for {span:g} minutes." if span else "Puck may nudge again.")

    async def ask_romance(self) -> bool | None:
        play = prologue("romance")
        await self.director.talk(play.scene.title, play, leave="leave it as it is")
        return None if play.step else "chose.romance" in play.effects

    def _changed(self) -> None:
        self._keep_plain()
        self.comms.waiting = len(self.director.waiting)
        self.comms.redraw()

    def _touched(self) -> None:
        self.game.touch()
        self.animator.wake()

    def _keep_plain(self, _: object = None) -> None:
        """A question is no event, but its card takes room. No joke stands beside a permission."""
        card = self.controller.questions.card
        if card and card.form.escape is STOP and (self.animator.said or self.animator.earlier):
            self.animator.hush(self.animator.agent, "focused")

    def _hear(self, event: events.Event) -> None:
        trouble = False
        match event:
            case events.OrderGiven(steering=False):
                self._chatting = event.chat
                self.comms.hud.recent.clear()
                self.animator.skip_waiting()  # they would be taken for news of this order
                if event.chat:
                    self.animator.cut_to()
            case events.Result(status="done") if self._chatting:
                if not self.animator.speaking:
                    self.animator.pose(self.animator.agent, "happy")
                return
            case events.Result():
                trouble = event.status == "error" or event.verdict == "failed"
            case events.TestsRan():
                self._failing, trouble = event.failing, bool(event.failed or event.problem)
            case events.Notice(level="error") | events.Retrying():
                trouble = True
            case events.Accepted():
                self.director.fresh = event.files
            case events.Discarded() | events.Undone():
                self._failing = ()
        if not event.transient:
            self.game.touch()
        self.director.observe(event, trouble)

    async def _written(self, agent: str, words: str) -> str:
        lines = (await self.director.do(lambda: self.game.reply(agent, words))).lines
        return "\n\n".join(
            said.text if said.speaker == agent else f"**{said.speaker.title()}:** {said.text}"
            for said in lines
        )

    def _calm(self, lull: float) -> bool:
        now = self.controller.clock()
        return (
            self.controller.quiet
            and now - self.controller.last_key >= lull
            and now >= self._not_before
        )

    def _look(self) -> None:
        self.director.catch_up()
        if self._visiting or not self.comms.hud.meters:  # the save is still being read
            return
        if self.game.settings.play is None and not self._asked:
            if self._calm(LULL if self.controller.typed else 0):
                self._visit(self._first_run)
        elif self.game.nudge_due():
            self._visit(self._nudge)
        elif self._open_to_scenes() and (scene := self.game.next_scene()):
            self._visit(lambda: self._scene(scene.id))

    def _open_to_scenes(self) -> bool:
        reviewing = self.controller.session.waiting or self.animator.speaking
        return self._calm(LULL) and self.controller.app.app_focus and not reviewing

    def _visit(self, visit: Callable[[], Awaitable[None]]) -> None:
        async def once() -> None:
            try:
                await visit()
            finally:
                self._visiting = False

        self._visiting = True
        self.controller.spawn(once)

    async def _scene(self, scene_id: str) -> None:
        self._not_before = self.controller.clock() + RETRY

        def still() -> bool:
            return (
                self.controller.quiet and self.controller.clock() - self.controller.last_key >= LULL
            )

        if await self.director.scene(scene_id, self.controller.main.prompt, still):
            self._not_before = 0.0

    async def _first_run(self) -> None:
        play = await asyncio.to_thread(_welcome)
        if not self.controller.quiet:
            return
        if not await self.director.talk(play.scene.title, play, prompt=self.controller.main.prompt):
            self._not_before = self.controller.clock() + RETRY
            return
        self._asked, chose = True, play.effects
        if "chose.focus" in chose:
            await self.switch.choose(play=False)
            self.controller.say("The game is off. /play turns it on.")
        elif "chose.play" in chose:
            await self.switch.choose(play=True, romance="chose.romance" in chose)
            if "chose.tutorial" not in chose:
                self.animator.wake()
                self.director.do(self.game.greeting)
            self.controller.say("The game is on. See /journal, /minigame, /tutorial and /focus.")
        else:
            self.controller.say("Puck asks again next time. /play or /focus settles it.")
        if "chose.tutorial" in chose:
            self.switch.tour()

    async def _nudge(self) -> None:
        from kourai_tui.screens.game import material

        controller, game = self.controller, self.game
        ends = await asyncio.to_thread(material.loose_ends, self.director.root, self._failing)
        busy, last_key = not controller.quiet, controller.last_key
        lines = (await self.director.do(lambda: game.nudge(ends, busy))).lines
        end = nudges.most_pressing(ends)
        if not (lines and end and controller.quiet and controller.last_key == last_key):
            return
        if game.settings.bell:
            alerts.send(controller.app, "Puck has a word for you")
        take, text = _TAKE[end.kind]
        choices = (take, "Not now.", "Leave me be for an hour.")
        answer = await self.director.ask("Psst", _joined(lines), choices, controller.main.prompt)
        game.touch()
        if answer == 0:
            self.director.do(game.nudge_taken)
            (controller.submit if text[0] == "/" else controller.main.prompt.put)(
                text.format(name=end.name)
            )
        elif answer == 2:
            await self.snooze("")


def _welcome() -> ScenePlay:
    from kourai_tui.screens.game import lesson

    return prologue("first_run", toured=lesson.begun())


def _minutes(words: str) -> float:
    try:
        if 0 <= (number := float(words.removesuffix("m") or 60)) < float("inf"):
            return number
    except ValueError:
        pass
    raise KouraiError("Give the time in minutes, as in /snooze 30. /snooze 0 wakes Puck.")


def _joined(lines: tuple[SpokenLine, ...]) -> SpokenLine:
    own = [said.text for said in lines if said.speaker == lines[0].speaker]
    return dataclasses.replace(lines[0], text=" ".join(own))
