"""The session as the interface drives it: orders and their queue, questions, and events."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeVar

from textual.screen import Screen

from kourai_tui import events
from kourai_tui.conversation.calls import ModelSource
from kourai_tui.core.errors import KouraiError
from kourai_tui.core.plaintext import count, inert
from kourai_tui.frontends.launch import Launch
from kourai_tui.orders.session import Session
from kourai_tui.screens.main import MainScreen
from kourai_tui.screens.meters import Meters
from kourai_tui.screens.questions import Questions
from kourai_tui.state import paths
from kourai_tui.widgets import alerts, clipboard
from kourai_tui.widgets.transcript_writer import TranscriptWriter

if TYPE_CHECKING:
    from kourai_tui.screens.game.switch import Switch

T = TypeVar("T")
Job = Callable[[], Awaitable[object]]
# Whoever has not touched a key for this long is taken to be elsewhere.
AWAY_SECONDS = 20.0
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SlashCommand:
    """A slash command. `run` gets the controller and the words after the name."""

    name: str
    summary: str
    run: Callable[["Controller", str], Awaitable[object]]
    arguments: str = ""


class Controller:
    """What commands, screens and extensions work with.

    Attributes:
        listeners: Each is called with every live event, after it is shown; never on a replay.
        on_begin: Each is called once the keys and the game are ready.
        commands: The slash commands by name.
        queue: Orders that wait for the one under way.
        last_result: The newest result that changed files, even once it is settled.
    """

    game: "Switch"

    def __init__(
        self,
        main: MainScreen,
        launch: Launch,
        models: ModelSource | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.main, self.app, self.keys, self.clock = main, main.app, main.keys, clock
        self.listeners: list[Callable[[events.Event], object]] = []
        self.commands: dict[str, SlashCommand] = {}
        self.queue: list[str] = []
        self.last_result: events.Result | None = None
        self.last_key = clock()
        self.typed = False
        self.on_begin: list[Callable[[], object]] = []
        self.key_listeners: list[Callable[[], object]] = []
        self.chronicle = TranscriptWriter(main.transcript)
        self.questions = Questions(main, self._asked, self.stop, clock)
        self.session = Session(
            launch.start,
            launch.flags,
            emit=self._hear,
            ask=self.questions.ask,
            pipeline=launch.pipeline,
            models=models,
        )
        self.meters = Meters(main, self.session, self.queue, clock)
        self._job: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._holding = self._closed = False

    @property
    def busy(self) -> bool:
        return self._job is not None or self._holding

    @property
    def quiet(self) -> bool:
        """No order, no question, an empty prompt, and the main screen on top."""
        engaged = self.busy or self.questions.card or self.main.prompt.text
        return not engaged and self.app.screen is self.main

    def add_command(self, command: SlashCommand) -> None:
        self.commands[command.name] = command

    def touched(self) -> None:
        """A key was pressed on the main screen."""
        self.last_key, self.typed = self.clock(), True
        for listener in self.key_listeners:
            listener()

    def submit(self, text: str) -> None:
        """Act on words as if they were typed at the prompt."""
        text = text.strip()
        head, *rest = text.split(None, 1) or [""]
        self.main.transcript.go_to(None)
        if head.startswith("/") and (command := self.commands.get(head[1:].lower())):
            self.spawn(lambda: command.run(self, "".join(rest)))
        elif self.session.busy and not text.startswith("!"):
            self.session.steer(text)
        elif text:
            self.enqueue(text)

    def enqueue(self, text: str) -> None:
        """Give an order now, or after those before it."""
        self.queue.append(text)
        self._next()

    def start(self, job: Job) -> None:
        """Run what holds the session, such as an order. Esc stops it."""
        self.require_idle()
        self.meters.gauges.begin()
        self._job = self.spawn(job)
        self._job.add_done_callback(self._finished)
        self.update()

    async def hold(self, job: Job) -> None:
        """Run a short step that Esc must not cut in half. Orders given meanwhile wait for it."""
        self.require_idle()
        self._holding = True
        self.meters.gauges.begin()
        try:
            await job()
        finally:
            self._holding = False
            self._finished(None)

    def spawn(self, job: Job) -> asyncio.Task[None]:
        """Run in the background. An error becomes a line in the transcript."""

        async def guarded() -> None:
            try:
                await job()
            except KouraiError as error:
                self.say(str(error), "error")
            except Exception as error:
                log.exception("A command crashed")
                self.say(
                    f"Kourai hit a fault of its own ({error!r}). See {paths.log_file()}.", "error"
                )
            self.update()

        task = asyncio.create_task(guarded())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def require_idle(self) -> None:
        if self.busy:
            stop = self.keys.shown("stop")
            raise KouraiError(f"An order is under way. Let it finish, or stop it with {stop}.")

    def stop(self) -> None:
        """Stop the run. What was queued behind it goes back to the prompt."""
        if self.session.busy:
            self.session.interrupt()
        elif self._job:
            self._job.cancel()
        self._hand_back()

    async def show(self, screen: Screen[T | None]) -> T | None:
        """Open a screen, and wait for what it is dismissed with."""
        answer: asyncio.Future[T | None] = asyncio.Future()
        self.app.push_screen(
            screen, lambda value: None if answer.done() else answer.set_result(value)
        )
        return await answer

    def say(self, text: str, level: Literal["info", "warning", "error"] = "info") -> None:
        """Add a line to the transcript that is neither logged nor heard by listeners."""
        if not self._closed:
            self.chronicle.observe(events.Notice(text, level))

    def copy(self, text: str) -> None:
        clipboard.copy(self.app, text)
        self.meters.flash(f"Copied {count(len(text), 'character')}")

    def replay(self, history: Sequence[events.Event]) -> None:
        """Show a conversation in place of the present one."""
        self.main.transcript.replace([self.main.welcome()])
        self.chronicle = TranscriptWriter(self.main.transcript)
        self.meters.gauges.forget()
        for event in history:
            self._record(event)
        waiting = self.session.waiting
        if waiting and waiting != self.last_result:
            self.say("A result from earlier is waiting for your review.")
            self._record(waiting)
        self._offer_retry()
        self.update()

    def update(self) -> None:
        """Bring the strip, the status line and the prompt's hint up to date."""
        if not self._closed:
            self.meters.update(self.busy, self.questions.placeholder)

    async def close(self) -> None:
        if not self._closed:
            self._closed = True
            await self.session.close()
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    def farewell(self) -> str:
        lines = []
        if waiting := self.session.waiting:
            lines += [
                f"A result is waiting ({waiting.verdict}, {count(len(waiting.files), 'file')}) "
                f"in {self.session.forge.folder.path}",
                "Review it with `kourai`, or run `kourai accept` or `kourai discard`.",
            ]
        if self.session.log.path.exists():
            lines.append("`kourai --continue` reopens this session.")
        return inert("\n".join(lines))

    def _next(self) -> None:
        if self.queue and not self.busy:
            text, session = self.queue.pop(0), self.session
            own = text.startswith("!")
            self.start(
                lambda: self._give(text, session.shell(text[1:]) if own else session.order(text))
            )
        self.update()

    async def _give(self, text: str, order: Awaitable[events.Result]) -> None:
        try:
            await order
        except KouraiError:
            self.queue.insert(0, text)
            self._hand_back()
            raise

    def _finished(self, _: object) -> None:
        self._job = None
        if not self._closed:
            self._next()

    def _hand_back(self) -> None:
        if self.queue:
            self.main.prompt.put("\n\n".join(filter(None, [*self.queue, self.main.prompt.text])))
            self.queue.clear()
        self.update()

    def _record(self, event: events.Event) -> None:
        self.chronicle.observe(event)
        self.meters.gauges.observe(event)
        if isinstance(event, events.Result) and event.files:
            self.last_result = event

    def _hear(self, event: events.Event) -> None:
        if self._closed:
            return
        self._record(event)
        if isinstance(event, events.Result):
            self._ended(event)
        if not event.transient:
            self.update()
        for listener in self.listeners:
            try:
                listener(event)
            except Exception:  # a fault in the game must not end the order that it watches
                log.exception("A listener crashed")

    def _ended(self, result: events.Result) -> None:
        self.queue[:0] = self.session.unheard
        self.session.unheard.clear()
        if result.status != "done":
            self._hand_back()
            self._offer_retry()
        self._alert(f"Result: {result.verdict}" if result.files else "The order has ended")

    def _offer_retry(self) -> None:
        if self.session.progress.unfinished:
            self.say("/retry goes on from the stage that did not finish.")

    def _asked(self) -> None:
        self.update()
        if self.questions.card:
            self._alert("A question is waiting")

    def _alert(self, text: str) -> None:
        away = not self.app.app_focus or self.clock() - self.last_key >= AWAY_SECONDS
        if away and self.session.settings.ui.notify and not self._closed:
            alerts.send(self.app, text)
