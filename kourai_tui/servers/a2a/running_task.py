"""One task's work, which runs on between the requests that start it and answer its questions."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from a2a.types import a2a_pb2 as a2a

from kourai_tui.events import Event, Permit, Question

# How long a read-back or a spec waits. The gate has a shorter patience of its own.
ANSWER_SECONDS = 3600.0


@dataclass(frozen=True)
class Delivery:
    """What a task ends with. `failure` says why it did not do what was asked."""

    artifacts: dict[str, list[a2a.Part]] = field(default_factory=dict)
    failure: str = ""
    cancelled: bool = False


@dataclass(frozen=True)
class Asked:
    question: Question[Any]
    answer: asyncio.Future[Any]


class RunningTask:
    """
    Attributes:
        native: The caller is a Kourai, which gets every event and must show signs of life.
        paused_at: The question that the caller was last sent.
        unattended: Called when that question lapses, so that the task goes on without an answer.
    """

    def __init__(self, native: bool, unattended: Callable[[], None]) -> None:
        self.native, self.unattended = native, unattended
        self.steering: list[str] = []
        self.heard_from = time.monotonic()
        self.paused_at: Asked | None = None
        self.paused_since = 0.0
        self._deserted = False
        self._events: list[Event] = []
        self._questions: list[Asked] = []
        self._news = asyncio.Event()

    def start(self, work: Callable[["RunningTask"], Awaitable[Delivery]]) -> None:
        self.task = asyncio.ensure_future(work(self))
        self.task.add_done_callback(lambda _: self._news.set())

    def emit(self, event: Event) -> None:
        if self.native or not event.transient:
            self._events.append(event)
            self._news.set()

    async def ask(self, question: Question[Any], /) -> Any:
        # A late yes to a question that lapsed must not pass for a yes to this one.
        if self._deserted and isinstance(question, Permit):
            raise TimeoutError
        asked = Asked(question, asyncio.get_running_loop().create_future())
        self._questions.append(asked)
        self._news.set()
        lapse = asyncio.get_running_loop().call_later(ANSWER_SECONDS, self.task.cancel)
        try:
            return await asked.answer
        finally:
            lapse.cancel()
            self._questions.remove(asked)
            if self.paused_at is asked:
                self._deserted = True
                self.unattended()

    @property
    def question(self) -> Asked | None:
        return next((asked for asked in self._questions if not asked.answer.done()), None)

    async def news(self, timeout: float) -> list[Event]:
        """The events since the last call, once there is one, a question or the end."""
        if not (self._events or self.question or self.task.done()):
            self._news.clear()
            timer = asyncio.get_running_loop().call_later(timeout, self._news.set)
            await self._news.wait()
            timer.cancel()
            await asyncio.sleep(0.02)  # so that a fast stream goes out in batches
        batch, self._events = self._events, []
        return batch

    @property
    def finished(self) -> bool:
        return self.task.done() and not self._events

    async def stop(self) -> None:
        self.task.cancel()
        await asyncio.wait((self.task,))
