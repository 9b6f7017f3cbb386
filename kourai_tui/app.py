"""The Textual app: it paints the prompt first, then wires the rest to it."""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
import gc
import importlib
import logging
import os
import signal
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import textual.screen
from textual.app import App

from kourai_tui.core.errors import ConfigError, KouraiError
from kourai_tui.frontends.launch import Launch
from kourai_tui.screens.main import MainScreen
from kourai_tui.state import config, logs, paths
from kourai_tui.widgets import themes
from kourai_tui.widgets.keys import Keymap

if TYPE_CHECKING:
    from kourai_tui.conversation.calls import ModelSource
    from kourai_tui.screens.controller import Controller

# Lets keys that were typed during the start be echoed before the imports compete with them.
_HEAD_START = 0.1
_LONGEST_START = 10.0


class KouraiApp(App[None], inherit_bindings=False):
    """
    Args:
        models: Stands in for the configured models.
        extensions: Each is called with the controller once it is ready, before any order is given.
    """

    TITLE = "Kourai"
    ENABLE_COMMAND_PALETTE = False
    CSS_PATH = "screens/main.tcss"

    def __init__(
        self,
        launch: Launch,
        *,
        models: ModelSource | None = None,
        extensions: Sequence[Callable[[Controller], object]] = (),
    ) -> None:
        self.settings = config.load(launch.start, launch.flags).settings
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)
        self._disable_tooltips = self._disable_notifications = True  # unused, and slow the start
        self.launch, self.models, self.extensions = launch, models, extensions
        self.controller: Controller | None = None
        self.fault = ""
        keys = Keymap(self.settings.ui.keys)
        self._problems = list(keys.problems)
        try:
            themes.apply(self, self.settings.ui.theme)
        except ConfigError as error:
            self._problems.append(str(error))
            themes.apply(self, themes.DEFAULT)
        playing = not launch.focus and self.settings.game.play is not False
        self.main = MainScreen(launch.start, keys, playing)

    def get_default_screen(self) -> MainScreen:
        return self.main

    def on_ready(self) -> None:
        self.run_worker(self._open())

    async def on_unmount(self) -> None:
        if self.controller:
            await self.controller.close()

    async def _open(self) -> None:
        await asyncio.sleep(0 if self.is_headless else _HEAD_START)
        asyncio.get_running_loop().call_later(_LONGEST_START, _collect_from_now_on)
        wiring = await asyncio.to_thread(importlib.import_module, "kourai_tui.screens.wiring")
        try:
            self.controller = await wiring.open_controller(
                self.main, self.launch, self.models, self._problems
            )
        except KouraiError as error:
            self.fault = str(error)
            self.exit(return_code=error.exit_code)
            return
        for extension in self.extensions:
            extension(self.controller)
        await wiring.begin(self.controller, self.launch)
        _collect_from_now_on()

    def _fatal_error(self) -> None:
        """Textual's own report prints local variables, which may hold a key."""
        error = getattr(self._exception, "error", self._exception)
        logging.getLogger(__name__).error("The interface crashed", exc_info=error)
        self.fault = f"Kourai hit a fault of its own ({error!r}). See {paths.log_file()}."
        self._close_messages_no_wait()


def _collect_from_now_on() -> None:
    """Searching what the start has loaded for garbage would be a visible pause, every time."""
    if not gc.isenabled():
        gc.freeze()
        gc.enable()


def _favour_keys() -> None:
    sys.setswitchinterval(0.0002)  # a busy thread must hand the GIL back quickly
    # Textual rests for up to two periods after a paint, and a key that comes then has to wait.
    # Whatever moves by itself has a slower clock of its own.
    if "TEXTUAL_FPS" not in os.environ:
        vars(textual.screen)["UPDATE_PERIOD"] = 1 / 240


def run(launch: Launch) -> int:
    app = KouraiApp(launch)
    code = run_app(app)
    if code or not (app.controller and app.controller.game.wants_tutorial):
        return code
    log = app.controller.session.log
    back = dataclasses.replace(launch, order="", pick_session=False, resume="")
    back = dataclasses.replace(back, resume=log.id) if log.path.exists() else back
    tutorial = importlib.import_module("kourai_tui.commands.tutorial")
    return int(tutorial.play(farewell=False)) or run(back)


def run_app(app: KouraiApp, farewell: bool = True) -> int:
    """Run until the user or a signal ends it, then say where any waiting work is."""

    async def main() -> None:
        for name in ("SIGTERM", "SIGHUP", "SIGINT"):
            with contextlib.suppress(AttributeError, NotImplementedError):  # Windows
                number = getattr(signal, name)
                asyncio.get_running_loop().add_signal_handler(number, app.exit, None, 128 + number)
        try:
            await app.run_async(mouse=app.settings.ui.mouse)
        finally:
            if app.controller:
                await app.controller.close()

    logs.start_logging()
    _favour_keys()
    asyncio.run(main())
    with contextlib.suppress(OSError):  # after a hang-up there is no terminal to tell
        if app.fault:
            print(app.fault, file=sys.stderr)
        if farewell and app.controller and (words := app.controller.farewell()):
            print(words, flush=True)
    return app.return_code or 0
