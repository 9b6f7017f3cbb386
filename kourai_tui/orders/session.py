"""One open project: builds the parts, takes orders, and emits events."""

import asyncio
import contextlib
import dataclasses
import logging
import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from kourai_tui import events, tracing
from kourai_tui.agents import hephaestus
from kourai_tui.agents.bench import Bench
from kourai_tui.agents.brief import Report, prompt
from kourai_tui.agents.companions import Companions, is_chat
from kourai_tui.conversation.calls import Caller, ModelSource
from kourai_tui.core import cast
from kourai_tui.core.errors import KouraiError
from kourai_tui.events import Ask, Emit, Event, Notice, OrderGiven, Result, Routed
from kourai_tui.forge import pruning
from kourai_tui.forge.diff import FileDiff
from kourai_tui.forge.forge import Forge, Selection
from kourai_tui.orders.lifecycle import INTERRUPTED, Routing, carry_out
from kourai_tui.orders.outcome import stopped_by
from kourai_tui.orders.progress import Progress
from kourai_tui.orders.user_command import run_user_command
from kourai_tui.providers.models import Models
from kourai_tui.state import config, paths, sessions
from kourai_tui.state.files import StorageError
from kourai_tui.state.rules import Rule
from kourai_tui.tools import skills

MAX_ORDER = 200_000
_MEMORY_CHARACTERS = 12_000
_KEPT_IN_FULL = 4
log = logging.getLogger(__name__)
Settled = TypeVar("Settled", bound=Event)


class Session:
    """Use it from one event loop. An order never raises: it ends in a `Result`.

    The other methods raise `KouraiError`, whose message is for the user.

    Attributes:
        flags: Settings from the command line, which outrank the files.
        pipeline: Stages for every order, in place of routing.
        companions: Set its `voices` while the game is on.
        unheard: Steering that came too late for the last order, for the front end to queue.
    """

    def __init__(
        self,
        start: Path,
        flags: Mapping[str, Any] | None = None,
        *,
        emit: Emit,
        ask: Ask,
        pipeline: tuple[str, ...] = (),
        headless: bool = False,
        remote: bool = False,
        models: ModelSource | None = None,
        home: Path | None = None,
    ) -> None:
        self.start = start.resolve()
        self.flags = dict(flags or {})
        self.pipeline = pipeline
        self.headless = headless
        self.remote = remote
        self.config = config.load(self.start, self.flags)
        self.settings = self.config.settings
        self.forge = Forge(
            self.start, in_place=self.settings.in_place, link=self.settings.link, home=home
        )
        self.log = sessions.SessionLog(self.forge.home)
        self.progress = Progress()
        self.companions = Companions()
        self.unheard: list[str] = []
        self._show, self._ask, self._given_models = emit, ask, models
        self.caller = self._new_caller()
        self._bench: Bench | None = None
        self._rules: list[Rule] = []
        self._building = asyncio.Lock()
        self._running: asyncio.Task[Result] | None = None
        self._tests_allowed = False
        self._log_failed = False

    @property
    def models(self) -> ModelSource:
        return self.caller.models

    @property
    def busy(self) -> bool:
        return self._running is not None

    @property
    def waiting(self) -> Result | None:
        return self.forge.waiting

    async def open(self, resume: str = "") -> list[Event]:
        """Repair after a crash, and return the events of the session with the id `resume`."""
        history: list[Event] = []
        if resume:
            self.log = sessions.SessionLog(self.forge.home, resume)
            history = await asyncio.to_thread(self.log.read)
            for event in history:
                self.progress.observe(event)
        await asyncio.to_thread(self.forge.refresh)
        for text in filter(None, (*self.config.notices, await asyncio.to_thread(tracing.start))):
            self._show(Notice(text, "warning"))
        return history

    async def warm(self) -> None:
        """Do ahead of time what the first order would wait for. Runs none of the project's code."""
        await self.models.warm()
        await asyncio.to_thread((await self.bench()).toolbox.warm, "techne")

    async def bench(self) -> Bench:
        async with self._building:
            if not self._bench:
                parts = (self.forge, self.settings, self.caller, self.progress.memory, self._ask)
                self._bench = await asyncio.to_thread(
                    Bench, *parts, headless=self.headless, remote=self.remote
                )
                self._bench.toolbox.gate.session_rules = self._rules
                await self._bench.toolbox.start()
            return self._bench

    async def order(self, text: str, pipeline: tuple[str, ...] = ()) -> Result:
        """`pipeline` names the stages, in place of routing."""
        agent, words = cast.addressee(text)
        if agent and is_chat(agent, words):
            return await self._run(
                OrderGiven(text, chat=True), lambda b: self._chat(agent, words, b)
            )
        stages = (agent,) if agent else pipeline or self.pipeline

        async def routing() -> Routed | None:
            if await asyncio.to_thread(skills.invoked, text, self.forge.checkout.path):
                return Routed(("techne",), order=text)
            if stages:
                return hephaestus.direct(words, stages)
            confirms = not (self.settings.yolo or self.headless)
            parts = (self.caller, self.progress.memory, self._ask, self.start)
            return await hephaestus.Router(*parts, confirms, self.headless).route(words)

        return await self._run(OrderGiven(text), lambda bench: self._carry_out(bench, routing))

    async def retry(self) -> Result:
        """Go on with an order that was stopped, without paying for its finished stages again."""
        if not (routed := self.progress.unfinished):
            raise KouraiError("No order was left unfinished.")
        return await self._give(routed, routed.order)

    async def draft_guidance(self) -> Result:
        """Have `AGENTS.md` drafted, as a result to review."""
        return await self._give(Routed(("techne",), kind="docs", order=prompt("init")), "/init")

    async def shell(self, command: str) -> Result:
        """Run the user's own command in their own folder. The agents hear of its output."""
        return await self._run(OrderGiven(f"!{command}"), lambda b: run_user_command(command, b))

    def steer(self, text: str) -> None:
        """Pass words to whoever is at work, at her next step."""
        self.emit(OrderGiven(text, steering=True))
        (self._bench.steering if self._bench and self.busy else self.unheard).append(text)

    def interrupt(self) -> None:
        if self._running:
            self._running.cancel()

    async def diff(self) -> tuple[FileDiff, ...]:
        """The waiting work; in place, the last order's; during an order, the work so far."""
        forge = self.forge
        if forge.ledger.working and self.busy:
            return await asyncio.to_thread(forge.changes)
        await asyncio.to_thread(forge.refresh)
        if forge.in_place and (step := forge.last_work):
            return await asyncio.to_thread(forge.diff, step.before, step.after)
        return await asyncio.to_thread(forge.diff, forge.ledger.base, forge.ledger.tip)

    async def accept(self, selection: Selection | None = None) -> events.Accepted:
        return await self._settle(lambda: self.forge.accept(selection))

    async def discard(self) -> events.Discarded:
        return await self._settle(self.forge.discard)

    async def undo(self) -> events.Undone:
        return await self._settle(self.forge.undo)

    async def compact(self) -> None:
        """Summarise the conversation, and end the agents' own histories."""
        self._require_idle()
        if self.models.hint or not self.progress.memory.recent():
            raise KouraiError(self.models.hint or "There is nothing to compact yet.")
        await self._fold(kept=0)
        (await self.bench()).start_afresh()

    async def clear(self) -> None:
        """Begin a new conversation. A waiting result and the money spent stay."""
        self._require_idle()
        self.log = sessions.SessionLog(self.forge.home)
        self.progress = Progress(meter=self.progress.meter)
        await self._drop_bench()

    def adjust(self, **flags: Any) -> None:
        """Change `yolo` or `budget`, also during an order. The agents keep their histories."""
        self.flags |= flags
        self.settings = dataclasses.replace(self.settings, **flags)
        self.caller.budget = self.settings.budget
        if self._bench:
            self._bench.settings = self.settings

    async def reconfigure(self, **flags: Any) -> None:
        """Read the settings again, with these flags on top. None takes a flag away."""
        self._require_idle()
        flags = {key: value for key, value in (self.flags | flags).items() if value is not None}
        self.config = await asyncio.to_thread(config.load, self.start, flags)
        self.flags, self.settings = flags, self.config.settings
        self.forge.link = self.settings.link
        await self._drop_bench()
        await self.models.close()
        self.caller = self._new_caller()

    async def export(self, path: Path | None = None) -> Path:
        """Write the session as Markdown; by default beside its log, not into the project."""
        if not self.log.path.exists():
            raise KouraiError("There is nothing to export yet.")
        target = self.start / os.path.expanduser(path) if path else self.log.path.with_suffix(".md")
        text = sessions.to_markdown(await asyncio.to_thread(self.log.read))
        try:
            with target.open("x" if path else "w", encoding="utf-8", errors="replace") as file:
                file.write(text)
        except OSError as error:
            raise KouraiError(f"Could not write {target}: {error.strerror}.") from error
        return target

    async def close(self) -> None:
        if running := self._running:
            running.cancel()
            await asyncio.wait((running,))
        await self._drop_bench()
        await self.models.close()
        await asyncio.to_thread(pruning.prune_daily)

    aclose = close

    def emit(self, event: Event) -> None:
        self.progress.observe(event)
        if not event.transient:
            try:
                self.log.append(event)
            except StorageError as error:
                if not self._log_failed:
                    self._show(Notice(f"{error} This session may not resume whole.", "warning"))
                self._log_failed = True
        self._show(event)

    async def _give(self, routed: Routed, shown: str) -> Result:
        async def routing() -> Routed:
            return routed

        done = list(self.progress.done) if routed == self.progress.unfinished else []
        return await self._run(OrderGiven(shown), lambda b: self._carry_out(b, routing, done))

    async def _run(self, given: OrderGiven, work: Callable[[Bench], Awaitable[Result]]) -> Result:
        self._require_idle()
        if len(given.text) > MAX_ORDER:
            raise KouraiError(
                f"An order may hold {MAX_ORDER:,} characters. Put the rest in a file."
            )
        if not given.text.strip():
            raise KouraiError("The order is empty. Say what you want done.")
        self.emit(given)
        running = self._running = asyncio.create_task(self._guarded(work))
        try:
            await asyncio.wait((running,))
        finally:
            running.cancel()
            await asyncio.wait((running,))
            self._running = None
            result = INTERRUPTED if running.cancelled() else running.result()
            result = dataclasses.replace(result, usage=self.progress.meter.this_order)
            if self._bench:
                self.unheard += self._bench.steering
                self._bench.steering.clear()
                self._bench.steered.clear()
            self.emit(result)
        return result

    async def _guarded(self, work: Callable[[Bench], Awaitable[Result]]) -> Result:
        try:
            if await asyncio.to_thread((await self.bench()).trial.outdated):
                await self._drop_bench()
            with tracing.order() as span:
                result = await work(await self.bench())
                span.set({"gen_ai.conversation.id": self.log.id, "kourai.verdict": result.verdict})
                if result.status == "error":
                    span.fail("order_stopped")
                return result
        except KouraiError as error:
            return stopped_by(error)
        except OSError as error:
            log.exception("The order could not use a file")
            return stopped_by(error)
        except Exception as error:
            log.exception("The order crashed")
            text = f"Kourai hit a fault of its own ({error!r}). See {paths.log_file()}."
            return Result("none", f"{text} The work so far is kept.", status="error", exit_code=2)

    async def _carry_out(
        self, bench: Bench, routing: Routing, done: Sequence[Report] = ()
    ) -> Result:
        result = await carry_out(bench, routing, done, trusted=self._tests_allowed)
        self._tests_allowed |= bool(result.proof)
        long = sum(map(len, self.progress.memory.recent())) > _MEMORY_CHARACTERS
        if long and result.status == "done" and not self.models.hint:
            with contextlib.suppress(KouraiError, asyncio.CancelledError):
                await self._fold(kept=_KEPT_IN_FULL)
        return result

    async def _chat(self, agent: str, words: str, bench: Bench) -> Result:
        return Result("none", await self.companions.chat(agent, words, bench))

    async def _fold(self, kept: int) -> None:
        memory = self.progress.memory
        record = "\n\n".join([memory.summary, *memory.recent()])
        self.emit(events.Compacted(await self.caller.summarise("mneme", record), kept))

    async def _settle(self, action: Callable[[], Settled]) -> Settled:
        self._require_idle()
        event = await asyncio.to_thread(action)
        if self._bench:
            self._bench.start_afresh()
        self.emit(event)
        return event

    async def _drop_bench(self) -> None:
        async with self._building:
            bench, self._bench = self._bench, None
        if bench:
            await bench.toolbox.close()

    def _new_caller(self) -> Caller:
        models = self._given_models or Models(self.settings)
        return Caller(models, self.progress.meter, self.emit, self.settings.budget)

    def _require_idle(self) -> None:
        if self.busy:
            raise KouraiError("An order is under way. Let it finish, or stop it with Esc.")
