"""The companion's app: one pane, a watcher behind it, and a few keys."""

import asyncio
import contextlib
import logging
import os
import signal
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from textual import events as ui
from textual.app import App, ComposeResult
from textual.screen import Screen

from kourai_tui import events
from kourai_tui.core.errors import ConfigError, KouraiError
from kourai_tui.game.moments import GameEvent, UserCommit
from kourai_tui.game.play import Game
from kourai_tui.screens.dialogs import ScrollDialog
from kourai_tui.screens.game import material
from kourai_tui.screens.game.director import Director
from kourai_tui.state import config, paths
from kourai_tui.state.settings import Settings
from kourai_tui.watch.watcher import Watcher
from kourai_tui.widgets import alerts, themes
from kourai_tui.widgets.game import companion_pane, speech
from kourai_tui.widgets.game.animator import Animator
from kourai_tui.widgets.game.hud import Hud
from kourai_tui.widgets.pager import Drawn
from kourai_tui.widgets.panel import Panel
from kourai_tui.widgets.portrait import Art
from kourai_tui.widgets.rows import BLANK, Row, hints, line, padded, wrap

LOOK_EVERY = 5.0
log = logging.getLogger(__name__)
_CONSENT = (
    "May I run this project's tests after you save? They run its code, in a private copy. "
    "Your files are never written."
)
_KEYS = {
    "d": "details of failures and findings",
    "r": "run all the tests now",
    "t": "tests on or off for this project",
}
_GAME_KEYS = {
    "enter": "play the scene that waits",
    "j": "journal",
    "m": "minigame",
    "s": "snooze Puck for an hour",
}


class Pane(Screen[None], inherit_bindings=False):
    """Nothing opens unasked here: the user's hands are in another window."""

    DEFAULT_CSS = "Pane { background: $background; } Pane > Panel { height: 1fr; }"
    director: Director

    def __init__(self, start: Path, settings: Settings, **options: Any) -> None:
        super().__init__(id="_default")
        self.panel = Panel(self._draw)
        self.watcher = Watcher(start, settings, self._hear, self.panel.redraw)
        self.game = Game(settings.game, project=str(self.watcher.root), **options)
        animated = self.game.on and settings.game.animation
        self.animator = Animator(self, self.panel.retouch, animated, "puck")
        self.hud = Hud()
        self.notices: list[str] = []
        self._nudged = False
        self._tasks: set[asyncio.Task[None]] = set()

    def compose(self) -> ComposeResult:
        yield self.panel

    def on_mount(self) -> None:
        parts = (self.animator, self.hud, self._warn, self.panel.redraw)
        self.director = Director(self.app, self.game, self.watcher.root, *parts)
        self._spawn(self._watch)
        if self.game.on:
            self.director.do(self.game.greeting)
            self.set_interval(LOOK_EVERY, self._look)

    async def on_unmount(self) -> None:
        self.director.close()
        for task in self._tasks:
            task.cancel()
        if self._tasks:  # a first copy of a large project ends after the terminal is given back
            await asyncio.wait(self._tasks, timeout=2)

    def on_resize(self) -> None:
        self.panel.redraw()

    def on_key(self, event: ui.Key) -> None:
        key, watcher, director = event.key, self.watcher, self.director
        self.game.touch()
        self.animator.wake()
        self.animator.complete()
        jobs: dict[str, Callable[[], Awaitable[object]]] = {
            "t": lambda: watcher.allow(not watcher.may_test),
            "d": self._details,
            "question_mark": self._help,
        }
        if self.game.on:
            jobs |= {"j": director.journal, "m": director.minigame}
            jobs["s"] = lambda: director.do(self.game.snooze)
            if director.waiting:
                jobs["enter"] = lambda: director.scene(director.waiting[0].id)
        if watcher.may_test is None:
            jobs = {"y": lambda: watcher.allow(True), "n": lambda: watcher.allow(False)}
        if key in ("q", "ctrl+c", "ctrl+q"):
            self.app.exit()
        elif self.notices:
            self.notices.pop(0)
        elif key == "r" and watcher.may_test:
            watcher.test_all()
        elif key in jobs:
            self._spawn(jobs[key])
        self.panel.redraw()

    def _spawn(self, job: Callable[[], Awaitable[object]]) -> None:
        async def guarded() -> None:
            try:
                await job()
            except KouraiError as error:
                self._warn(str(error))
            except Exception as error:
                self.app._handle_exception(error)

        task = asyncio.create_task(guarded())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _watch(self) -> None:
        try:
            await self.watcher.run()
        except KouraiError as error:
            assert isinstance(self.app, CompanionApp)
            self.app.fault = str(error)
            self.app.exit()

    def _warn(self, text: str) -> None:
        self.notices.append(text)
        self.panel.redraw()

    def _hear(self, event: GameEvent) -> None:
        if not self.game.on:
            return
        self.game.touch()
        self.director.fresh = self.watcher.status.saved
        tests = event if isinstance(event, events.TestsRan) else None
        red = self.watcher.status.tests
        if self._nudged and (isinstance(event, UserCommit) or (tests and tests.fixed)):
            self._nudged = False
            self.director.do(self.game.nudge_taken)
        if tests or isinstance(event, UserCommit):
            self.hud.recent.clear()
        if isinstance(event, events.Activity) and not self.watcher.by_hand:
            # The cast spoke in the other window, and what was said here is out of date.
            self.hud.recent.clear()
            self.animator.cut_to()
            self.animator.pose("hephaestus", "neutral")
            self.director.catch_up()
        elif isinstance(event, events.LintRan) and red and red.failed:
            # The failure keeps the stage.
            self.director.do(lambda: replace(self.game.observe(event), lines=(), changes=()))
        else:
            self.director.observe(event, bool(tests and (tests.failed or tests.problem)))

    def _look(self) -> None:
        self.director.catch_up()
        if self.game.nudge_due():
            self._spawn(self._nudge)

    async def _nudge(self) -> None:
        status = self.watcher.status
        failing = status.tests.failing if status.tests else ()
        ends = await asyncio.to_thread(material.loose_ends, self.watcher.root, failing)
        busy = bool(status.doing) or not self.is_active
        if (await self.director.do(lambda: self.game.nudge(ends, busy))).lines:
            self._nudged = True
            if self.game.settings.bell:
                alerts.send(self.app, "Puck has a word for you")

    async def _details(self) -> None:
        status = self.watcher.status

        def draw(width: int) -> list[Row]:
            rows = wrap((status.problem, "bad"), width) if status.problem else []
            for test, output in status.details:
                rows += [*wrap((test, "bold bad"), width), *wrap(output[-4000:], width), BLANK]
            for finding in status.lint.findings if status.lint else ():
                rows += wrap(finding, width, ("! ", "warn"))
            return rows or wrap(("Nothing is wrong.", "muted"), width)

        await self.director.show(ScrollDialog("Details", [Drawn(draw)]))

    async def _help(self) -> None:
        def draw(width: int) -> list[Row]:
            keys = {**_KEYS, **(_GAME_KEYS if self.game.on else {}), "q": "quit"}
            listed = (wrap(does, width, (f"{key:<6}", "gold")) for key, does in keys.items())
            return [row for rows in listed for row in rows]

        await self.director.show(ScrollDialog("Keys", [Drawn(draw)]))

    def _draw(self, width: int) -> list[Row]:
        height, watcher = self.app.size.height, self.watcher
        if self.notices:
            words = wrap((self.notices[0], "warn"), width)
            return [*padded(words, height - 1), *hints([("any key", "goes on")], width)]
        if watcher.may_test is None:
            roomy = self.game.on and width >= 38 and height >= 10 and not self.app.no_color
            art: Art | None = "small" if roomy else None
            words = wrap(_CONSENT, min(60, width - speech.margin(art, 1)))
            words = [speech.nameplate("puck", "")] * self.game.on + words
            rows = speech.beside("puck", ("neutral",), art, words, 1)
            keys = [("y", "run tests"), ("n", "lint only"), ("q", "quit")]
            return [*padded(rows, height - 1), hints(keys, width)[0]]
        room = max(2, height // 6) if self.game.on else height - 1
        facts = companion_pane.check_rows(watcher.status, watcher.may_test, width, room)
        room = max(2, len(facts))
        rows = padded(facts, room)
        if self.game.on:
            rows += companion_pane.cast_rows(
                self.animator, self.hud, width, height - room - 1, not self.app.no_color
            )
        return [*padded(rows, height - 1), self._foot(width)]

    def _foot(self, width: int) -> Row:
        status, waiting = self.watcher.status, self.director.waiting
        keys = [("d", "details")] * bool(status.details or (status.lint and status.lint.findings))
        if waiting:
            keys.append(("◆ enter", f"{waiting[0].who.title()} is waiting"))
        keys += [("j", "journal"), ("m", "minigame")] * self.game.on
        return Row(hints(keys, width - 7)[0].text, edge=line(("?", "gold"), (" keys", "muted")))


class CompanionApp(App[None], inherit_bindings=False):
    """`options` are passed on to `Game`."""

    TITLE = "Kourai companion"
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, start: Path, **options: Any) -> None:
        loaded = config.load(start)
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)
        self.settings, self.fault = loaded.settings, ""
        self.pane = Pane(start, self.settings, **options)
        self.pane.notices += loaded.notices
        try:
            themes.apply(self, self.settings.ui.theme)
        except ConfigError as error:
            self.pane.notices.append(str(error))
            themes.apply(self, themes.DEFAULT)

    def get_default_screen(self) -> Pane:
        return self.pane

    def run_until_stopped(self) -> None:
        async def main() -> None:
            for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
                asyncio.get_running_loop().add_signal_handler(number, self.exit, None, 128 + number)
            await self.run_async(mouse=self.settings.ui.mouse)

        with contextlib.suppress(OSError):  # after a hang-up there is no terminal
            asyncio.run(main())

    def _fatal_error(self) -> None:
        """Textual's own report prints local variables."""
        log.error("The companion crashed", exc_info=self._exception)
        self.fault = f"Kourai hit a fault of its own ({self._exception!r}). See {paths.log_file()}."
        self._close_messages_no_wait()
