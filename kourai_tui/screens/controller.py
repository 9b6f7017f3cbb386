"""Connects the main screen to a session: it runs and queues orders, and shows their events."""

import asyncio
import contextlib
import dataclasses
import logging
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

from textual.screen import Screen

from kourai_tui import events
from kourai_tui.conversation.calls import ModelSource
from kourai_tui.core.errors import KouraiError
from kourai_tui.core.plaintext import count, inert
from kourai_tui.forge.diff import FileDiff
from kourai_tui.frontends.launch import Launch
from kourai_tui.frontends.slash.dispatch import Dispatcher
from kourai_tui.frontends.slash.frontend import AreYouSure, Choice, Frontend, Level, Step
from kourai_tui.orders.session import Session
from kourai_tui.screens import terminal
from kourai_tui.screens.dialogs import LEVEL_STYLES, Picker, yes_or_no
from kourai_tui.screens.main import MainScreen
from kourai_tui.screens.questions import Questions
from kourai_tui.screens.review_flow import ReviewFlow
from kourai_tui.screens.status_display import StatusDisplay
from kourai_tui.state import forge_names, ledger, paths
from kourai_tui.widgets import alerts, clipboard, entries
from kourai_tui.widgets.rows import BLANK, wrap_indented
from kourai_tui.widgets.transcript_writer import TranscriptWriter

if TYPE_CHECKING:
    from kourai_tui.screens.game.switch import Switch
    from kourai_tui.screens.tabs import Tabs

T = TypeVar("T")
# Whoever has not touched a key for this long is taken to be elsewhere.
AWAY_SECONDS = 20.0
# A list that is longer than this can be narrowed by typing.
_SHORT_LIST = 3
log = logging.getLogger(__name__)


class Controller(Frontend):
    """The full interface's front end, which keys, commands, screens and the game all work with.

    Each tab has one. One that is made `beside` another shares its project, and starts out of view.

    Attributes:
        listeners: Each is called with every live event, after it is shown; never on a replay.
        key_listeners: Each is called at every key on the main screen.
        on_begin: Each is called once the keys and the game are ready.
        on_update: Each is called when the tab's state may have changed.
        waits_for_view: How many questions and screens are held back until the tab is in view.
        works_unasked: Whether what runs is a proof that the user did not ask for.
        queue: Orders that wait for the one under way.
        last_result: The newest result that changed files, even once it is settled.
        last_key: When a key was last pressed, by `clock`.
        typed: Whether any key has been pressed.
    """

    game: "Switch"
    tabs: "Tabs"

    def __init__(
        self,
        main: MainScreen,
        launch: Launch,
        models: ModelSource | None = None,
        clock: Callable[[], float] = time.monotonic,
        *,
        beside: "Controller | None" = None,
    ) -> None:
        self.main = main
        self.app = main.app
        self.keys = main.keys
        self.clock = clock
        self.listeners: list[Callable[[events.Event], object]] = []
        self.key_listeners: list[Callable[[], object]] = []
        self.on_begin: list[Callable[[], object]] = []
        self.on_update: list[Callable[[], object]] = []
        self.waits_for_view = 0
        self.works_unasked = False
        self._in_view = asyncio.Event()
        if not beside:
            self._in_view.set()
        self.queue: list[str] = []
        self.last_result: events.Result | None = None
        self.last_key = clock()
        self.typed = False

        self.writer = TranscriptWriter(main.transcript, self.keys.shown("fold"))
        self.questions = Questions(
            main,
            on_change=self._card_changed,
            stop=self.stop,
            clock=clock,
            until_in_view=self._until_in_view,
        )
        self.session: Session = Session(
            launch.start,
            launch.flags,
            emit=self._on_event,
            ask=self.questions.ask,
            pipeline=launch.pipeline,
            models=models,
            forge=launch.forge,
            beside=beside.session if beside else None,
        )
        self.commands = Dispatcher(self)
        self.status = StatusDisplay(main, self.session, self.queue, clock)
        self._review = ReviewFlow(self)
        self._order: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._holding = False
        self._closed = False

    @property
    def busy(self) -> bool:
        """Whether an order, or a step under `hold`, is running."""
        return self._order is not None or self._holding

    @property
    def quiet(self) -> bool:
        """Whether the main screen is on top, with no order, no question and an empty prompt."""
        engaged = self.busy or self.questions.card or self.main.prompt.text
        return not engaged and self.app.screen is self.main

    def touched(self) -> None:
        """Note that a key was pressed on the main screen."""
        if self.clock() - self.last_key >= AWAY_SECONDS:
            self.catch_up()
        self.last_key = self.clock()
        self.typed = True
        for listener in self.key_listeners:
            listener()

    def catch_up(self) -> None:
        """Show what may have changed unnoticed: the branch, and the waiting result's age."""
        if not self._closed:
            self.spawn(self.status.check_branch)

    # Running things.

    def submit(self, text: str) -> None:
        """Act on words as if they were typed at the prompt."""
        text = text.strip()
        self.main.transcript.go_to(None)
        if self.commands.is_command(text):
            self.spawn(lambda: self.commands.run(text))
        elif self.session.busy and not self.works_unasked and not text.startswith("!"):
            self.session.steer(text)
        elif text:
            self.enqueue(text)

    def enqueue(self, text: str) -> None:
        """Give an order now, or after those before it."""
        self.queue.append(text)
        self._start_next()

    async def give_order(self, text: str) -> None:
        self.enqueue(text)

    async def run_order(self, order: Step) -> None:
        self._start(order)

    async def hold(self, step: Step) -> None:
        """Run a short step that Esc must not cut in half. Orders given meanwhile wait for it."""
        self.require_idle()
        self._holding = True
        self.status.order.begin()
        try:
            await step()
        finally:
            self._holding = False
            self._became_idle()

    async def run_unasked(self, step: Step) -> None:
        """Run a step to its end as an order would run. Orders given meanwhile wait for it."""
        self.require_idle()
        self.works_unasked = True
        self._start(step)
        await self.order_ended()

    async def order_ended(self) -> None:
        """Wait for the order under way, if there is one."""
        if self._order:
            await asyncio.wait((self._order,))

    def set_in_view(self, in_view: bool) -> None:
        """Note that the user has turned to this tab, or away from it."""
        if in_view:
            self._in_view.set()
            self.catch_up()
        else:
            self._in_view.clear()
        self.update()

    async def _until_in_view(self) -> None:
        """Wait until the user turns to this tab, which is marked meanwhile."""
        if self._in_view.is_set() and self.main.composed.is_set():
            return
        self.waits_for_view += 1
        self.update()
        self._alert_if_away("A question is waiting")
        try:
            await self._in_view.wait()
            await self.main.composed.wait()
        finally:
            self.waits_for_view -= 1
            self.update()

    def lend_terminal(self, action: Callable[[], T]) -> T | None:
        return terminal.lend(self.app, action)

    def spawn(self, step: Step) -> asyncio.Task[None]:
        """Run something in the background. An error becomes a line in the transcript."""
        task = asyncio.create_task(self._reporting_errors(step))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def require_idle(self) -> None:
        stop = self.keys.shown("stop")
        if self.busy and self.works_unasked:
            raise KouraiError(f"The result is being proven again. Wait, or stop that with {stop}.")
        if self.busy:
            raise KouraiError(f"An order is under way. Let it finish, or stop it with {stop}.")

    def stop(self) -> None:
        """Stop the run. What was queued behind it goes back to the prompt."""
        if self.session.busy:
            self.session.interrupt()
        elif self._order:
            self._order.cancel()
        self._return_queue_to_prompt()

    async def settings_changed(self) -> None:
        await self.name_model()
        self.spawn(self.session.warm)
        self.spawn(self.status.check_sandbox)

    def quit(self) -> None:
        self.app.exit()

    async def close(self) -> None:
        """Close the session and end every background task. A second call does nothing."""
        if self._closed:
            return
        self._closed = True
        await self.session.close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    # Showing and asking.

    async def show(self, screen: Screen[T | None]) -> T | None:
        """Open a screen, and wait for what it is dismissed with."""
        answer: asyncio.Future[T | None] = asyncio.Future()

        def dismissed(value: T | None) -> None:
            if not answer.done():  # it is done if the waiting task was cancelled
                answer.set_result(value)

        await self._until_in_view()
        self.app.push_screen(screen, dismissed)
        return await answer

    async def confirm(self, question: AreYouSure) -> bool:
        return bool(await self.show(yes_or_no(question)))

    async def pick(self, title: str, choices: Sequence[Choice[str]]) -> str | None:
        return await self.show(Picker(title, choices, search=len(choices) > _SHORT_LIST))

    def say(self, text: str, level: Level = "info") -> None:
        """Add a line to the transcript that is neither logged nor heard by listeners."""
        if not self._closed:
            self.writer.observe(events.Notice(text, level))

    def show_text(self, text: str, level: Level = "info") -> None:
        style = LEVEL_STYLES[level]
        self.writer.draw(lambda width: [BLANK, *wrap_indented(text, style, width, "  ")])

    def show_proof(self, heading: str, result: events.Result) -> None:
        self.show_text(heading)
        self.writer.draw(lambda width: entries.result_rows(result, width))

    async def show_diff(self, diffs: Sequence[FileDiff]) -> None:
        await self._review.run(diffs)

    def show_conversation(self, history: Sequence[events.Event]) -> None:
        self.last_result = None
        self.main.transcript.replace([self.main.welcome()])
        self.writer = TranscriptWriter(self.main.transcript, self.keys.shown("fold"))
        self.status.order.forget()
        for event in history:
            self._record(event)
        waiting = self.session.waiting
        shown = self.last_result
        # The forge stores a result before its cost is known.
        if waiting and not (shown and waiting == dataclasses.replace(shown, usage=waiting.usage)):
            self.say("A result from earlier is waiting for your review.")
            self._record(waiting)
        self._offer_retry()
        self.update()

    def show_rewound(self, history: Sequence[events.Event]) -> None:
        self.show_conversation(history)

    def offer_to_edit(self, order: str) -> None:
        self.main.prompt.put("\n\n".join(text for text in (order, self.main.prompt.text) if text))

    async def name_model(self) -> None:
        """Put the model in the status line, or say how to add one."""
        if hint := await self.status.check_model():
            self.say(hint, "warning")

    def copy(self, text: str) -> None:
        """Put a text on the clipboard, and say so in the status line."""
        clipboard.copy(self.app, text)
        self.status.flash(f"Copied {count(len(text), 'character')}")

    def update(self) -> None:
        """Bring the strip, the status line and the prompt's hint up to date."""
        if not self._closed:
            self.status.update(
                busy=self.busy,
                question_hint=self.questions.placeholder,
                in_view=self._in_view.is_set(),
            )
            for listener in self.on_update:
                listener()

    def farewell(self) -> str:
        """What to print once the interface has closed: where work waits, and how to come back."""
        flag = forge_names.flag(self.session.forge.name)
        lines = []
        if waiting := self.session.waiting:
            lines += [
                f"A result is waiting ({waiting.verdict}, {count(len(waiting.files), 'file')}) "
                f"in {self.session.forge.folder.path}",
                f"Review it with `kourai{flag}`, or run `kourai accept{flag}` or "
                f"`kourai discard{flag}`.",
            ]
        states = self.session.project.ledger.forges
        with contextlib.suppress(KouraiError):  # the Hunt, or another window, may have changed it
            states = ledger.load(self.session.project.home).forges
        own = self.session.forge.name
        if others := [name for name, state in states.items() if state.waiting and name != own]:
            lines.append(f"Results wait in {', '.join(others)}. `kourai forges` lists them.")
        if self.session.log.path.exists():
            lines.append(f"`kourai --continue{flag}` reopens this session.")
        return inert("\n".join(lines))

    # The queue.

    def _start(self, order: Step) -> None:
        self.require_idle()
        self.status.order.begin()
        self._order = self.spawn(order)
        self._order.add_done_callback(lambda _: self._became_idle())
        self.update()

    def _start_next(self) -> None:
        if self.queue and not self.busy:
            text = self.queue.pop(0)
            self._start(lambda: self._carry_out(text))
        self.update()

    async def _carry_out(self, text: str) -> None:
        """Run a shell command or an order. If the session refuses it, the user gets it back."""
        try:
            if text.startswith("!"):
                await self.session.shell(text[1:])
            else:
                await self.session.order(text)
        except KouraiError:
            self.queue.insert(0, text)
            self._return_queue_to_prompt()
            raise

    def _became_idle(self) -> None:
        self._order = None
        self.works_unasked = False
        if not self._closed:
            self.catch_up()
            self._start_next()

    def _return_queue_to_prompt(self) -> None:
        if self.queue:
            texts = [*self.queue, self.main.prompt.text]
            self.main.prompt.put("\n\n".join(text for text in texts if text))
            self.queue.clear()
        self.update()

    async def _reporting_errors(self, step: Step) -> None:
        try:
            await step()
        except KouraiError as error:
            self.say(str(error), "error")
        except Exception as error:
            log.exception("A command crashed")
            self.say(f"Kourai hit a fault of its own ({error!r}). See {paths.log_file()}.", "error")
        self.update()

    # Events.

    def _on_event(self, event: events.Event) -> None:
        if self._closed:
            return
        self._record(event)
        if isinstance(event, events.Result):
            self._order_ended(event)
        if not event.transient:
            self.update()
        for listener in self.listeners:
            try:
                listener(event)
            except Exception:  # a fault in the game must not end the order that it watches
                log.exception("A listener crashed")

    def _record(self, event: events.Event) -> None:
        """Show an event, whether live or replayed."""
        self.writer.observe(event)
        self.status.order.observe(event)
        if isinstance(event, events.Result) and event.files:
            self.last_result = event

    def _order_ended(self, result: events.Result) -> None:
        self.queue[:0] = self.session.unheard  # steering that came too late is the next order
        self.session.unheard.clear()
        if result.status != "done":
            self._return_queue_to_prompt()
            self._offer_retry()
        self._alert_if_away(f"Result: {result.verdict}" if result.files else "The order has ended")

    def _offer_retry(self) -> None:
        if self.session.progress.unfinished:
            self.say("/retry goes on from the stage that did not finish.")

    def _card_changed(self) -> None:
        self.update()
        if self.questions.card:
            self._alert_if_away("A question is waiting")

    def _alert_if_away(self, text: str) -> None:
        away = not self.app.app_focus or self.clock() - self.last_key >= AWAY_SECONDS
        if away and self.session.settings.ui.notify and not self._closed:
            alerts.send(self.app, text)
