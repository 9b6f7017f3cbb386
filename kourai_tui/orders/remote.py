"""Has a stage or the proof done by another Kourai, and brings back its events and its patch."""

import asyncio
import contextlib
import dataclasses
import hashlib
import os
import platform
import time

from a2a.types import a2a_pb2 as a2a

from kourai_tui import events, tracing
from kourai_tui.agents.bench import Bench
from kourai_tui.agents.brief import Brief, Report
from kourai_tui.core.errors import BudgetSpent
from kourai_tui.events import Activity, ApproveSpec, Permit, Proof
from kourai_tui.forge import transfer
from kourai_tui.forge.folder import within
from kourai_tui.forge.transfer import BadTransfer
from kourai_tui.orders import wire
from kourai_tui.providers.base import ProviderError
from kourai_tui.state.settings import Permissions
from kourai_tui.tools.base import AccessClaim
from kourai_tui.tools.network import addressbook, peers
from kourai_tui.tools.network.peers import Peer, PeerError, PeerTask
from kourai_tui.tools.permissions.gate import COMMAND, REMOTE_ANSWER_SECONDS, REMOTE_COMMAND


async def stage(agent: str, brief: Brief, bench: Bench) -> Report:
    """Raises `ProviderError("unreachable")`, with the forge untouched, if she is lost."""
    bench.caller.meter.check(bench.caller.budget)
    outcome = await _Visit(agent, bench).make(brief)
    bench.prover.extra.update(outcome.extra)
    bench.steered += bench.steering[: outcome.heard]
    del bench.steering[: outcome.heard]
    if outcome.stop:
        raise (
            ProviderError(outcome.fault, outcome.stop)
            if outcome.fault
            else BudgetSpent(outcome.stop)
        )
    if not outcome.report:
        raise ProviderError("unreachable", "Her server sent no report.")
    return dataclasses.replace(outcome.report, agent=agent)


async def prove(agent: str, bench: Bench) -> tuple[str, Proof]:
    outcome = await _Visit(agent, bench).make(None)
    if not outcome.proof:
        raise ProviderError("unreachable", f"{agent.title()}'s server sent no proof.")
    return outcome.tip, outcome.proof


class _Visit:
    def __init__(self, agent: str, bench: Bench) -> None:
        self.agent, self.bench = agent, bench
        self.address = addressbook.find(agent, bench.settings)
        self.answer = PeerTask()
        self._open_calls: dict[str, events.ToolStarted] = {}

    async def make(self, brief: Brief | None) -> wire.Outcome:
        job = await asyncio.to_thread(self._job, brief)
        try:
            with tracing.agent(self.agent, self.address.url):
                async with peers.reach(self.address) as peer:
                    await self._send(peer, job)
            outcome = wire.expect(wire.Outcome, self.answer.raw(wire.JSON))
            if outcome.tip != job.tip:
                await self._adopt(job, outcome.tip)
            return outcome
        except PeerError as error:
            raise ProviderError("unreachable", str(error)) from error
        except (wire.WireError, BadTransfer) as error:
            text = f"What {self.address.url} sent was not used. {error}"
            raise ProviderError("unreachable", text) from error
        finally:
            for call in self._open_calls.values():
                self.bench.emit(events.ToolFinished(call.agent, call.id, call.name, False, "lost"))

    def _job(self, brief: Brief | None) -> wire.Job:
        bench, forge, settings = self.bench, self.bench.forge, self.bench.settings
        rules = bench.toolbox.gate.rules()
        terms = wire.Terms(
            Permissions(
                ask=tuple(rule.text for rule in rules if rule.action == "ask"),
                deny=tuple(rule.text for rule in rules if rule.action == "deny"),
            ),
            bench.toolbox.gate.mode == "strict",
            settings.approve_spec and not (settings.yolo or bench.headless),
            bench.caller.budget,
            bench.caller.meter.priced,
            settings.test_command,
            settings.lint_command,
            settings.test_timeout,
            settings.proof,
            settings.slop,
        )
        root = forge.checkout.path
        return wire.Job(
            hashlib.sha256(os.fsencode(f"{platform.node()}:{root}")).hexdigest()[:20],
            root.name,
            os.path.relpath(forge.start, root),
            forge.ledger.base,
            forge.snapshot(),
            brief,
            bench.prover.asked,
            forge.ledger.orders,
            bench.memory,
            terms,
            bench.prover.extra,
            forge.ledger.tip,
            forge.waiting.proof if forge.waiting else None,
        )

    async def _send(self, peer: Peer, job: wire.Job) -> None:
        if peer.card.name.lower() != self.agent:
            raise PeerError(f"{self.address.url} is {peer.card.name}. Check `agents.{self.agent}`.")
        self.bench.emit(Activity(f"Sending the forge to {self.address.url}"))
        offered = self._completed(await peer.send([_part(wire.Offer(job.project))]))
        known = wire.expect(wire.Held, offered.raw(wire.JSON)).trees
        store = self.bench.forge.store
        pack = await asyncio.to_thread(transfer.pack, store, job.trees, known)
        parts = [_part(job), peers.raw(wire.PACK, pack)]
        steering = asyncio.create_task(self._steer(peer))
        try:
            await peer.send(parts, self.answer, self._hear)
            while self.answer.state == "input_required":
                said = await self._decide(wire.load(self.answer.raw(wire.JSON)))
                await peer.send([_part(wire.Said(said))], self.answer, self._hear)
            self._completed(self.answer)
        finally:
            steering.cancel()
            await asyncio.wait((steering,))
            await peer.abandon(self.answer)

    def _completed(self, answer: PeerTask) -> PeerTask:
        if answer.state != "completed":
            why = " ".join(part.text for part in answer.said) or f"The task was {answer.state}."
            raise PeerError(f"On {self.address.url}: {why}")
        return answer

    def _hear(self, update: a2a.StreamResponse) -> None:
        batch = update.status_update.metadata.fields.get(wire.EVENTS)
        for event in wire.load_events(batch.string_value) if batch else ():
            if isinstance(event, events.ToolStarted):
                self._open_calls[event.id] = event
            elif isinstance(event, events.ToolFinished):
                self._open_calls.pop(event.id, None)
            self.bench.caller.emit(event)

    async def _steer(self, peer: Peer) -> None:
        """Words stay in the bench's list until she has heard them, so none is lost with her."""
        sent, last = 0, time.monotonic()
        while True:
            await asyncio.sleep(0.1)
            words = tuple(self.bench.steering[sent:])
            if self.answer.task and (words or time.monotonic() - last > wire.PULSE):
                sent, last = sent + len(words), time.monotonic()
                try:
                    await peer.send([_part(wire.Steer(self.answer.task, words))])
                except PeerError:
                    sent -= len(words)

    async def _decide(self, question: object) -> str | None:
        if isinstance(question, ApproveSpec):
            return await self.bench.ask(question)
        if not isinstance(question, Permit):
            raise wire.WireError("It asked a question that a stage does not ask.")
        gate = self.bench.toolbox.gate
        if gate.mode == "strict":
            claim = AccessClaim(question.subject, command=question.subject, unsandboxed=True)
            if question.reason == REMOTE_COMMAND:
                claim = dataclasses.replace(claim, unsandboxed=False)
            runs = question.tool in (COMMAND, "shell_tasks")
            verdict = await asyncio.to_thread(gate.judge, question.tool, claim) if runs else None
            return "once" if verdict and verdict.action == "allow" else "no"
        reason = f"On {self.address.url}: {question.reason}"
        with contextlib.suppress(TimeoutError):
            # Just short of the server's patience, so that the task is still there to be told.
            async with asyncio.timeout(REMOTE_ANSWER_SECONDS - 3):
                return await self.bench.ask(dataclasses.replace(question, reason=reason))
        return "no"

    async def _adopt(self, job: wire.Job, tip: str) -> None:
        if not job.brief:
            raise BadTransfer("Its proof is of other files.")
        applying = asyncio.ensure_future(asyncio.to_thread(self._apply, job.tip, tip))
        try:
            await asyncio.shield(applying)
        finally:
            await asyncio.wait((applying,))  # Esc must not get between two of its files

    def _apply(self, before: str, after: str) -> None:
        forge, floor = self.bench.forge, self.bench.toolbox.gate.floor
        transfer.unpack(forge.store, self.answer.raw(wire.PACK))
        changes = transfer.checked(forge.store, before, after)
        barred = transfer.escaping_links(forge.store, changes)
        barred += [
            change.path
            for change in changes
            if within(change.path, forge.ledger.furnished)
            or floor.is_secret(forge.folder.path / change.path)
        ]
        if barred:
            raise BadTransfer(f"{barred[0]!r} is a secret, or leads out of the forge.")
        forge.adopt(changes)


def _part(thing: object) -> a2a.Part:
    return peers.raw(wire.JSON, wire.dump(thing))
