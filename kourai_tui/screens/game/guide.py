"""Puck's tour of the main screen: he coaches from a banner while a real order runs."""

import asyncio
import dataclasses
import functools

from kourai_tui import events
from kourai_tui.game.progress import SpokenLine
from kourai_tui.providers.models import Models
from kourai_tui.screens import setup
from kourai_tui.screens.controller import Controller
from kourai_tui.screens.game.host import Host, prologue
from kourai_tui.screens.game.lesson import CHAPTERS, Lesson
from kourai_tui.state.settings import Permissions
from kourai_tui.widgets.game import speech
from kourai_tui.widgets.panel import Panel
from kourai_tui.widgets.rows import Row, box, line, name

_FREE = ("page_up", "page_down", "top", "bottom", "fold", "quit")
_HONEST = (
    "Only the model's words are scripted; git, pytest and ruff really run",
    "Only the model's words are scripted",
)


class _Left(Exception):
    """The player pressed Esc."""


class Guide:
    controller: Controller
    host: Host

    def __init__(self, lesson: Lesson) -> None:
        self.lesson = lesson
        self.cue = ""
        self._banner = Panel(self._draw)
        self._banner.styles.margin = (0, 1)
        self._enter: asyncio.Future[None] | None = None
        self._settled: asyncio.Queue[events.Event] = asyncio.Queue()
        self._connected = False

    def attach(self, controller: Controller) -> None:
        self.controller, session = controller, controller.session
        session.settings = dataclasses.replace(
            session.settings, agents={}, mcpServers={}, permissions=Permissions()
        )
        # Practice meters: the sample project earns nothing and uses up no first times.
        controller.game.options, controller.game.visits = {"stored": False}, False
        controller.listeners.append(self._hear)
        controller.on_begin.append(self._begin)
        self.lesson.models.pause = self._pause

    def farewell(self) -> str:
        if self.lesson.chapter:
            return "The tutorial is paused. `kourai tutorial` goes on from here."
        then = "" if self._connected else " /model connects a model."
        return f"Run `kourai` in a project of yours.{then} `kourai companion` needs no key."

    def _begin(self) -> None:
        controller = self.controller
        assert controller.game.host
        self.host = controller.game.host
        self.host.animator.pose("puck", "happy")
        controller.status.hint = "Puck does the typing today"
        controller.main.early.clear()
        controller.main.prompt.put("")
        self._controls, controller.main.press = controller.main.press, self._press
        controller.main.query_one("#work").mount(self._banner, before=controller.main.strip)
        controller.spawn(self._tour)

    async def _tour(self) -> None:
        lesson = self.lesson
        try:
            while lesson.chapter:
                following = await getattr(self, f"_{lesson.chapter}")()
                await asyncio.to_thread(lesson.reach, following)
        except _Left:
            pass
        self.controller.app.exit()

    async def _cast(self) -> str:
        await self._scene("cast")
        return "order"

    async def _order(self) -> str:
        controller = self.controller
        self.lesson.models.rewind()
        controller.main.prompt.put(self.lesson.order)
        await self._pause("order")
        controller.main.prompt.put("")
        self._coach("")
        controller.submit(self.lesson.order)
        result = await self._settled.get()
        if isinstance(result, events.Result) and result.verdict == "proven":
            return "review"
        await self._pause("mishap")
        if controller.session.waiting:
            await controller.hold(controller.session.discard)
            await self._settled.get()
        return "order"

    async def _review(self) -> str:
        if not self.controller.session.waiting:
            return "bonds" if self.controller.session.forge.ledger.undo else "order"
        self._coach("proof")
        if isinstance(await self._settled.get(), events.Accepted):
            await self._pause("accepted")
            if self.controller.main.side.display:
                await self._pause("meters")
            return "bonds"
        await self._pause("discarded")
        return "order"

    async def _bonds(self) -> str:
        await self._scene("bonds")
        return "model"

    async def _model(self) -> str:
        controller, models = self.controller, self.lesson.models
        self._coach("")
        self._banner.display = False
        real = functools.lru_cache(1)(lambda _: Models(controller.session.settings))
        models.real = lambda: real(id(controller.session.settings))
        self._connected = not await asyncio.to_thread(lambda: models.hint)
        controller.status.model = models.name("techne") * self._connected
        if "chose.connect" in await self._scene("model", model=controller.status.model):
            await setup.run(controller)
            self._connected = bool(controller.status.model)
        await self._scene("goodbye", optional=True, model=controller.status.model)
        return ""

    async def _scene(self, name: str, optional: bool = False, **facts: str) -> list[str]:
        self._coach("")
        play = await asyncio.to_thread(functools.partial(prologue, name, **facts))
        await self.host.director.talk(play.scene.title, play, leave="leave the tutorial")
        if play.step and not optional:
            raise _Left
        return play.effects

    async def _pause(self, cue: str) -> None:
        """Coach, and wait for Enter."""
        self._coach(cue)
        self.controller.status.order.activity = "Paused for Puck"
        self._enter = asyncio.get_running_loop().create_future()
        try:
            await self._enter
        finally:
            self._enter = None
        self._coach("")

    def _coach(self, cue: str) -> None:
        self.cue = cue
        self._banner.redraw()

    def _hear(self, event: events.Event) -> None:
        match event:
            case events.Spent(agent="hephaestus"):
                self._coach("readback")
            case events.Spent(agent="metis"):
                self._coach("spec")
            case events.Routed() | events.StageFinished(agent="metis"):
                self._coach("")
            case events.Result() | events.Accepted() | events.Discarded():
                self._settled.put_nowait(event)

    def _press(self, key: str) -> bool:
        controller = self.controller
        action = controller.keys.action("main", key)
        if action in ("stop", "cancel"):
            controller.app.exit()
        elif action == "send" and self._enter:
            controller.touched()
            if not self._enter.done():
                self._enter.set_result(None)
        elif action in _FREE or (action == "send" and self.cue in ("readback", "spec", "proof")):
            self._controls(key)
        elif action != "send":
            controller.status.flash("The script knows only this order")
        return True

    def _draw(self, width: int) -> list[Row]:
        keys, lesson = self.controller.keys, self.lesson
        honest = line((next((t for t in _HONEST if len(t) <= width - 6), "Scripted"), "muted"))
        leave = line((keys.shown("stop"), "gold"), (" leaves", "muted"))
        if not self.cue:
            return [Row(line(" ", (_HONEST[1], "muted")), edge=leave + line(" "))]
        text = lesson.coaching[self.cue].format(
            send=keys.shown("send"), accept=keys.shown("accept")
        )
        place = f"tutorial {CHAPTERS.index(lesson.chapter or 'model') + 1} of {len(CHAPTERS)}"
        title = line(name("puck"), (f"  {place}  ", "muted"), leave)
        return box(
            title,
            speech.spoken(SpokenLine("puck", "happy", text), width - 4),
            width,
            "puck",
            honest,
        )
