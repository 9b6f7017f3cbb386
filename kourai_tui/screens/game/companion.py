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
from kourai_tui.game.moments import Delivered, FalseGreen, UserCommit
from kourai_tui.game.play import Game
from kourai_tui.outcomes import Call
from kourai_tui.screens.delivery_view import DeliveryView
from kourai_tui.screens.dialogs import ScrollDialog
from kourai_tui.screens.game.companion_nudge import CompanionNudge
from kourai_tui.screens.game.driver import GameDriver
from kourai_tui.state import config, paths
from kourai_tui.state.settings import Settings
from kourai_tui.watch.consent import Consent
from kourai_tui.watch.deliveries import Delivery
from kourai_tui.watch.delivery_ledger import load_ledger
from kourai_tui.watch.reports import FilesSaved, NewCommit, UnearnedGreen, WatchReport
from kourai_tui.watch.watcher import Watcher
from kourai_tui.widgets import clipboard, themes
from kourai_tui.widgets.game import companion_pane, speech, watch_card
from kourai_tui.widgets.game.animator import Animator
from kourai_tui.widgets.game.hud import Hud
from kourai_tui.widgets.pager import Drawn
from kourai_tui.widgets.panel import Panel
from kourai_tui.widgets.portrait import Art
from kourai_tui.widgets.rows import BLANK, Row, hints, line, padded, wrap

# Seconds between looks for another window's progress and for a nudge that is due.
POLL_SECONDS = 5.0
_MAX_OUTPUT_CHARACTERS = 4000
# The least size at which Puck's face shows beside his question, and the widest that it wraps to.
_COLUMNS_FOR_FACE = 38
_ROWS_FOR_FACE = 10
_WIDEST_QUESTION = 60
# With the game on, the checks get a sixth of the pane, and at least this many rows.
_MIN_CHECK_ROWS = 2
# A verdict of the Watch gets a fifth of the pane, and at least this many rows.
_MIN_VERDICT_ROWS = 3
log = logging.getLogger(__name__)
_CONSENT_QUESTION = (
    "May I run this project's tests after a save or a commit? They run its code, in a private "
    "copy. Your files are never written."
)
_KEYS = {
    "d": "details of failures and findings",
    "r": "run all the tests now",
    "t": "tests on or off for this project",
    "1 2 3": "call a delivery: holds, hollow, broken",
    "v": "view the delivery",
    "c": "copy a note to send back",
    "l": "ledger",
}
_GAME_KEYS = {
    "enter": "play the scene that waits",
    "j": "journal",
    "m": "minigame",
    "s": "snooze Puck for an hour",
}

_Job = Callable[[], Awaitable[object]]


class CompanionScreen(Screen[None], inherit_bindings=False):
    """Shows the watcher's results, and has the cast react to them.

    Only Puck's nudge opens unasked: the user's hands are in another window.

    Attributes:
        notices: Warnings, each of which fills the pane until a key is pressed.
    """

    DEFAULT_CSS = """
    CompanionScreen { background: $background; }
    CompanionScreen > Panel { height: 1fr; }
    """
    driver: GameDriver
    nudge: CompanionNudge

    def __init__(self, start: Path, settings: Settings, **options: Any) -> None:
        super().__init__(id="_default")
        self.panel = Panel(self._draw)
        self.watcher = Watcher(start, settings, self._on_report, self.panel.redraw)
        self.game = Game(settings.game, project=str(self.watcher.root), **options)
        animated = self.game.on and settings.game.animation
        self.animator = Animator(self, self.panel.retouch, animated, "puck")
        self.hud = Hud()
        self.notices: list[str] = []
        self._copied: Delivery | None = None
        self._tasks: set[asyncio.Task[None]] = set()

    def compose(self) -> ComposeResult:
        yield self.panel

    def on_mount(self) -> None:
        self.driver = GameDriver(
            self.app,
            self.game,
            self.watcher.root,
            animator=self.animator,
            hud=self.hud,
            warn=self._warn,
            changed=self.panel.redraw,
        )
        self.nudge = CompanionNudge(self, self.driver, self.watcher, self._show_details)
        self._spawn(self._watch)
        self._spawn(self.watcher.prover.run)
        if self.game.on:
            self.driver.run(self.game.greeting)
            self.set_interval(POLL_SECONDS, self._poll)

    async def on_unmount(self) -> None:
        self.driver.close()
        for task in self._tasks:
            task.cancel()
        if self._tasks:  # a first copy of a large project ends after the terminal is given back
            await asyncio.wait(self._tasks, timeout=2)

    def on_resize(self) -> None:
        self.panel.redraw()

    def on_key(self, event: ui.Key) -> None:
        self.game.touch()
        self.animator.wake()
        self.animator.complete()
        if event.key in ("q", "ctrl+c", "ctrl+q"):
            self.app.exit()
        elif self.notices:
            self.notices.pop(0)
        elif event.key == "r" and self.watcher.may_test:
            self.watcher.test_all()
        elif event.key in watch_card.CALL_KEYS:
            self.watcher.prover.call(watch_card.CALL_KEYS[event.key])
        elif event.key == "c":
            self._copy_note()
        elif job := self._jobs_by_key().get(event.key):
            self._spawn(job)
        self.panel.redraw()

    def _jobs_by_key(self) -> dict[str, _Job]:
        """Return what each key does at this moment."""
        watcher = self.watcher
        driver = self.driver
        if watcher.consent is Consent.UNASKED:
            return {"y": lambda: watcher.allow(True), "n": lambda: watcher.allow(False)}
        jobs: dict[str, _Job] = {
            "t": lambda: watcher.allow(not watcher.may_test),
            "d": self._show_details,
            "v": self._show_delivery,
            "l": self._show_ledger,
            "question_mark": self._show_keys,
        }
        if self.game.on:
            jobs["j"] = driver.open_journal
            jobs["m"] = driver.play_minigame
            jobs["s"] = lambda: driver.run(self.game.snooze)
            if driver.waiting:
                jobs["enter"] = lambda: driver.play_scene(driver.waiting[0].id)
        return jobs

    def _spawn(self, job: _Job) -> None:
        """Run a job in the background. An expected error is a notice; any other ends the app."""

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

    def _on_report(self, report: WatchReport | Delivery) -> None:
        """Pass what the watcher has found on to the game."""
        if not self.game.on:
            return
        self.game.touch()
        self.nudge.close()
        self.driver.recent_files = self.watcher.status.saved
        match report:
            case FilesSaved(by_user=False):
                self._defer_to_other_window()
            case FilesSaved():
                self.animator.wake()
            case events.LintRan() if self._tests_are_failing:
                # It is counted, but nothing is shown: the failure stays in view.
                self.driver.run(lambda: replace(self.game.observe(report), lines=(), changes=()))
            case events.LintRan():
                self.driver.observe(report)
            case events.TestsRan():
                if report.fixed:
                    self.nudge.count_as_taken()
                self.driver.observe(report, trouble=bool(report.failed or report.problem))
            case UnearnedGreen():
                self.driver.observe(FalseGreen(report.how, report.test))
            case NewCommit():
                self.nudge.count_as_taken()
                self.driver.observe(_user_commit(report))
            case Delivery():
                self.hud.recent.clear()
                self.driver.observe(_delivered(report), trouble=report.outcome == "broken")

    @property
    def _tests_are_failing(self) -> bool:
        tests = self.watcher.status.tests
        return bool(tests and tests.failed)

    def _defer_to_other_window(self) -> None:
        """An order made the change, so the cast spoke there, and what was said here is stale."""
        self.hud.recent.clear()
        self.animator.cut_to()
        self.animator.pose("hephaestus", "neutral")
        self.driver.catch_up()

    def _poll(self) -> None:
        self.driver.catch_up()
        if self.game.nudge_due():
            self._spawn(self.nudge.open)

    def _copy_note(self) -> None:
        self._copied = self.watcher.prover.last
        if self._copied:
            clipboard.copy(self.app, self._copied.note)

    async def _show_delivery(self) -> None:
        prover = self.watcher.prover
        delivery = prover.current or prover.last
        if not delivery:
            return

        def call(called: Call) -> None:
            if prover.current is delivery:  # else the call would go to one that is unread
                prover.call(called)

        await self.driver.show(DeliveryView(delivery, call))

    async def _show_ledger(self) -> None:
        ledger = await asyncio.to_thread(load_ledger, self.watcher.prover.home)
        rows = Drawn(lambda width: watch_card.ledger_rows(ledger, width))
        await self.driver.show(ScrollDialog("Ledger", [rows]))

    async def _show_details(self) -> None:
        status = self.watcher.status
        findings = status.lint.findings if status.lint else ()

        def draw(width: int) -> list[Row]:
            rows = wrap((status.problem, "bad"), width) if status.problem else []
            for test, output in status.details:
                rows += wrap((test, "bold bad"), width)
                rows += wrap(output[-_MAX_OUTPUT_CHARACTERS:], width)
                rows.append(BLANK)
            for finding in findings:
                rows += wrap(finding, width, ("! ", "warn"))
            return rows or wrap(("Nothing is wrong.", "muted"), width)

        await self.driver.show(ScrollDialog("Details", [Drawn(draw)]))

    async def _show_keys(self) -> None:
        keys = dict(_KEYS)
        if self.game.on:
            keys |= _GAME_KEYS
        keys["q"] = "quit"

        def draw(width: int) -> list[Row]:
            rows = []
            for key, meaning in keys.items():
                rows += wrap(meaning, width, (f"{key:<6}", "gold"))
            return rows

        await self.driver.show(ScrollDialog("Keys", [Drawn(draw)]))

    def _draw(self, width: int) -> list[Row]:
        height = self.app.size.height - 1  # the last row lists keys
        if self.notices:
            body = wrap((self.notices[0], "warn"), width)
            foot = hints([("any key", "goes on")], width)[0]
        elif self.watcher.consent is Consent.UNASKED:
            answers = hints([("y", "run tests"), ("n", "lint only"), ("q", "quit")], width)[0]
            return [*[*self._consent_rows(width), BLANK][:height], answers]
        else:
            body = self._watching_rows(width, height)
            foot = self._watching_keys(width)
        return [*padded(body, height), foot]

    def _consent_rows(self, width: int) -> list[Row]:
        if not self.game.on:
            return wrap(_CONSENT_QUESTION, min(_WIDEST_QUESTION, width))
        fits_face = width >= _COLUMNS_FOR_FACE and self.app.size.height >= _ROWS_FOR_FACE
        art: Art | None = "small" if fits_face and not self.app.no_color else None
        room = width - speech.margin(art, companion_pane.GAP)
        rows = [speech.nameplate("puck"), *wrap(_CONSENT_QUESTION, min(_WIDEST_QUESTION, room))]
        return speech.beside("puck", ("neutral",), art, rows, companion_pane.GAP)

    def _watching_rows(self, width: int, height: int) -> list[Row]:
        watcher = self.watcher
        card = self._watch_rows(width)
        if not self.game.on:
            room = height - len(card)
            return card + companion_pane.check_rows(watcher.status, watcher.consent, width, room)
        room = max(_MIN_CHECK_ROWS, self.app.size.height // 6)
        checks = companion_pane.check_rows(watcher.status, watcher.consent, width, room)
        checks = padded(checks, max(_MIN_CHECK_ROWS, len(checks))) + card
        return checks + companion_pane.cast_rows(
            self.animator, self.hud, width, height - len(checks), coloured=not self.app.no_color
        )

    def _watch_rows(self, width: int) -> list[Row]:
        """Draw the delivery being proved, and the last verdict."""
        prover = self.watcher.prover
        room = max(_MIN_VERDICT_ROWS, self.app.size.height // 5)
        rows = []
        if prover.problem:
            rows = wrap((f"The Watch: {prover.problem}", "warn"), width)[:room]
        elif prover.last:
            rows = watch_card.verdict_rows(prover.last, width, 1 if prover.current else room)
        if prover.current:
            rows += watch_card.proving_rows(prover.current)
        if rows and room > _MIN_VERDICT_ROWS:
            rows.append(BLANK)
        return rows

    def _watching_keys(self, width: int) -> Row:
        status = self.watcher.status
        prover = self.watcher.prover
        keys = []
        if prover.current or prover.last:
            keys.append(("v", "view"))
        if prover.last:
            keys.append(("c", "copied" if self._copied is prover.last else "copy note"))
        if status.details or (status.lint and status.lint.findings):
            keys.append(("d", "details"))
        if self.driver.waiting:
            keys.append(("◆ enter", f"{self.driver.waiting[0].who.title()} is waiting"))
        if self.game.on:
            keys += [("j", "journal"), ("m", "minigame")]
        if prover.last:
            keys.append(("l", "ledger"))
        edge = line(("?", "gold"), (" keys", "muted"))
        return Row(hints(keys, width - edge.cell_len - 1)[0].text, edge=edge)


def _user_commit(commit: NewCommit) -> UserCommit:
    return UserCommit(commit.subject, commit.files, commit.lines)


def _delivered(delivery: Delivery) -> Delivered:
    assert delivery.proof
    commit = _user_commit(delivery.commit) if delivery.commit else None
    author = delivery.author
    return Delivered(delivery.proof, author.name, author.is_another, commit, delivery.call)


class CompanionApp(App[None], inherit_bindings=False):
    """The app behind `kourai companion`. `options` are passed on to `Game`.

    Attributes:
        fault: Why it had to close, to be printed afterwards.
    """

    TITLE = "Kourai companion"
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, start: Path, **options: Any) -> None:
        loaded = config.load(start)
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)
        self.settings = loaded.settings
        self.fault = ""
        self.pane = CompanionScreen(start, self.settings, **options)
        self.pane.notices += loaded.notices
        try:
            themes.apply(self, self.settings.ui.theme)
        except ConfigError as error:
            self.pane.notices.append(str(error))
            themes.apply(self, themes.DEFAULT)

    def get_default_screen(self) -> CompanionScreen:
        return self.pane

    def run_until_stopped(self) -> None:
        """Run until the user quits or a signal comes."""

        async def main() -> None:
            loop = asyncio.get_running_loop()
            for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
                exit_code = 128 + number  # as a shell reports a death by that signal
                loop.add_signal_handler(number, self.exit, None, exit_code)
            await self.run_async(mouse=self.settings.ui.mouse)

        with contextlib.suppress(OSError):  # after a hang-up there is no terminal
            asyncio.run(main())

    def _fatal_error(self) -> None:
        """Log a crash and close, in place of Textual's own report, which prints local variables."""
        log.error("The companion crashed", exc_info=self._exception)
        self.fault = f"Kourai hit a fault of its own ({self._exception!r}). See {paths.log_file()}."
        self._close_messages_no_wait()
