"""Hephaestus: routes an order, reads it back, and answers questions himself."""

import asyncio
import contextlib
import os
from dataclasses import dataclass, replace
from pathlib import Path

from kourai_tui.agents import readback, recent, wording
from kourai_tui.agents.bench import Bench
from kourai_tui.agents.brief import Brief, Report, prompt
from kourai_tui.agents.readback import Readback
from kourai_tui.conversation.calls import Caller
from kourai_tui.conversation.history import BYTES_PER_TOKEN
from kourai_tui.conversation.memory import Memory
from kourai_tui.core.errors import ConfigError, KouraiError
from kourai_tui.events import Ask, Choose, Confirm, Notice, Routed

_BY_WORDING = "The model's routing was unusable, so the stages follow the order's wording."
_LAST_RESORT = "Neither the model nor the wording gave a route, so this falls to Mneme."


async def run(brief: Brief, bench: Bench) -> Report:
    limit = min(40_000, await bench.caller.room("hephaestus") * BYTES_PER_TOKEN // 5)
    changes = await asyncio.to_thread(recent.changes, brief.order, bench, limit)
    brief = replace(brief, attached=f"{brief.attached}\n\n{changes}".strip())
    files = await bench.repo_map("hephaestus", brief.order)
    work = await bench.work("hephaestus", brief, extra=files)
    return Report("hephaestus", work.stopped or "Answered", work.text, work.outcome)


def direct(order: str, pipeline: tuple[str, ...]) -> Routed:
    """An order that the user routed."""
    return Routed(pipeline, kind=wording.kind_of(order, None, pipeline), order=order)


@dataclass
class Router:
    """`confirms` is off under /yolo; `headless` means that nobody can answer a question."""

    caller: Caller
    memory: Memory
    ask: Ask
    start: Path
    confirms: bool
    headless: bool
    _notes: asyncio.Task[None] | None = None

    async def route(self, order: str) -> Routed | None:
        """The confirmed order, or None if the user called it off."""
        reading = wording.read(order)
        no_model = self.caller.models.hint
        if reading and reading.job in ("test", "lint", "format"):
            if no_model or wording.needs_no_routing(order):
                return direct(order, reading.pipeline)
        elif no_model:
            raise ConfigError(f"{no_model} Without one, try `lint`, `format` or `run tests`.")
        clarified = False
        while True:
            try:
                outcome = await self._round(order, clarified)
            finally:
                await self._end_notes()
            if not isinstance(outcome, str):
                return outcome
            order, clarified = f"{order}\n\n{outcome}", True

    async def _round(self, order: str, clarified: bool) -> Routed | str | None:
        """One routing call and its card. Text means more words from the user: route again."""
        reply = await self._read_back(order)
        reading = wording.read(order)
        pipeline = reply.pipeline or (reading.pipeline if reading else ("mneme",))
        note = "" if reply.pipeline else _BY_WORDING if reading else _LAST_RESORT
        if reply.ambiguous and not self.headless:
            answer = await self.ask(Choose("hephaestus", reply.text, reply.options))
            return answer and f'Asked "{reply.text}", the user answered: {answer}'
        text, chosen = reply.text or " ".join(order.split())[:200], pipeline
        # A plain question is its own confirmation: the answer changes nothing.
        if self.confirms and not (pipeline == wording.ANSWER and wording.job(order) == "question"):
            said = await self.ask(Confirm(reply.tier, text, pipeline, reply.options, note))
            if said.action == "cancel":
                return None
            if said.text:
                asked = f'Asked "{text}", the user answered' if reply.tier == "clarify" else ""
                return f"{asked or 'The user adds'}: {said.text}"
            chosen = said.pipeline or pipeline
            if reply.options:
                order += f"\n\nThe user chose: {reply.options[said.option or 0]}"
        elif note:
            self.caller.emit(Notice(note, "warning"))
        return Routed(
            chosen,
            reply.text if reply.tier != "clarify" else "",
            wording.kind_of(order, reply.kind, chosen),
            tuple(stage for stage in pipeline if stage not in (*chosen, "hephaestus")),
            clarified,
            order,
            reply.files,
        )

    async def _read_back(self, order: str) -> Readback:
        def on_text(text: str) -> None:
            if self.confirms and not self._notes and readback.tier_of(text) in ("smart", "clarify"):
                self._notes = asyncio.create_task(self._take_notes(order))

        names = sorted(name for name in os.listdir(self.start) if not name.startswith("."))
        parts = [f"The project's folder holds: {', '.join(names[:40])}", self.memory.render(3000)]
        parts += ["Nobody can answer a question, so take the likeliest reading."] * self.headless
        text = "\n\n".join([*filter(None, parts), f"# Order\n{order}"])
        reply = await self.caller.once("hephaestus", prompt("routing"), text, on_text=on_text)
        return readback.parse(reply)

    async def _take_notes(self, order: str) -> None:
        with contextlib.suppress(KouraiError):  # the card does not depend on them
            await self.caller.once("metis", prompt("notes"), order, max_tokens=1000, shown=True)

    async def _end_notes(self) -> None:
        notes, self._notes = self._notes, None
        if notes:
            notes.cancel()
            await asyncio.wait((notes,))
