"""Does one stage of another Kourai's order, or measures its proof, on the files that it sent."""

import asyncio
import contextlib
import dataclasses
from pathlib import Path

from a2a.types import a2a_pb2 as a2a

from kourai_tui import tracing
from kourai_tui.agents.bench import Bench
from kourai_tui.conversation.calls import Caller
from kourai_tui.conversation.meter import Meter
from kourai_tui.core.cancellation import whole
from kourai_tui.core.cast import SPECIALISTS
from kourai_tui.core.errors import BudgetSpent, KouraiError
from kourai_tui.events import Event, Result, Spent
from kourai_tui.forge import transfer
from kourai_tui.forge.forge import Forge
from kourai_tui.orders import wire
from kourai_tui.orders.pipeline import Pipeline
from kourai_tui.proof.prover import Prover
from kourai_tui.providers.base import ProviderError
from kourai_tui.providers.models import Models
from kourai_tui.servers.a2a import parts, slots
from kourai_tui.servers.a2a.errand import Delivery, Errand
from kourai_tui.servers.a2a.house import House
from kourai_tui.state.settings import Permissions, Settings


async def do(house: House, agent: str, job: wire.Job, pack: bytes, errand: Errand) -> Delivery:
    if agent not in SPECIALISTS:
        raise KouraiError(f"{agent.title()} runs no stage for another Kourai.")
    project = slots.Project(job.project)
    async with contextlib.AsyncExitStack() as stack:
        slot = stack.enter_context(project.slot())
        bench = await whole(asyncio.to_thread(_build, house, project, slot, job, pack, errand))
        stack.push_async_callback(lambda: whole(_close(bench)))
        with tracing.agent(agent) if not job.brief else contextlib.nullcontext():
            outcome = await _work(agent, job, bench)
        patch = await whole(asyncio.to_thread(_patch, project, bench, job, outcome.tip))
    return Delivery({"stage": [parts.native(outcome), a2a.Part(raw=patch, media_type=wire.PACK)]})


async def _work(agent: str, job: wire.Job, bench: Bench) -> wire.Outcome:
    prover = bench.prover
    prover.extra.update(job.extra)
    needs_baseline = bool(job.kind and job.brief) and agent == "dokimasia"
    await prover.begin(job.kind, "\n".join(job.orders), needs_baseline)
    if not job.brief:
        check, proof = await prover.prove()
        return wire.Outcome(check.tip, proof=proof)
    await bench.toolbox.start()
    await bench.set_up()
    try:
        outcome = wire.Outcome("", await Pipeline(job.brief, bench).perform(agent, job.brief))
    except (ProviderError, BudgetSpent) as stop:  # as at home, the work so far is kept
        outcome = wire.Outcome("", stop=str(stop), fault=getattr(stop, "fault", None))
    await bench.toolbox.close()
    tip = await asyncio.to_thread(bench.forge.snapshot)
    return dataclasses.replace(outcome, tip=tip, extra=prover.extra, heard=len(bench.steered))


def _build(
    house: House, project: slots.Project, slot: Path, job: wire.Job, pack: bytes, errand: Errand
) -> Bench:
    project.receive(pack, *job.trees)
    forge = Forge(project.lay_out(slot, job), home=slot / "home")
    with forge.held():
        if forge.waiting:  # the last task's
            forge.discard()
        forge.sync()
        if forge.ledger.base != job.base:
            raise KouraiError("This machine's disk cannot hold the project's files as they are.")
        transfer.unpack(forge.store, transfer.pack(project.store, job.trees, [job.base]))
        forge.folder.checkout(job.tip)
        earlier = job.earlier and Result(job.earlier.verdict, "", proof=job.earlier)
        forge.record(tip=job.waiting or job.base, kind=job.kind, orders=job.orders, result=earlier)
    settings, meter = _settings(house.settings, job.terms), Meter(priced=job.terms.spent)

    def emit(event: Event) -> None:
        if isinstance(event, Spent):
            meter.add(event)
        errand.emit(event)

    # Not the house's: tasks would queue for the connections of one pool.
    caller = Caller(Models(settings), meter, emit, settings.budget)
    bench = Bench(forge, settings, caller, job.memory, errand.ask, remote=True)
    bench.steering = errand.steering
    bench.prover = Prover(forge, bench.trial, emit)
    gate = bench.toolbox.gate
    gate.audit_file = slots.audit_file()
    gate.unasked = ("writes",) if job.terms.strict else ("writes", "commands")
    return bench


def _settings(own: Settings, terms: wire.Terms) -> Settings:
    """The server's own, made stricter by the caller's."""
    caps = [terms.budget, None if own.budget is None else terms.spent + own.budget]
    rules = own.permissions
    return dataclasses.replace(
        own,
        agents={},
        yolo=False,
        approve_spec=terms.approve_spec,
        budget=min((cap for cap in caps if cap is not None), default=None),
        permissions=Permissions(
            rules.allow, rules.ask + terms.rules.ask, rules.deny + terms.rules.deny
        ),
        test_command=own.test_command or terms.test_command,
        lint_command=own.lint_command or terms.lint_command,
        test_timeout=max(own.test_timeout, terms.test_timeout),
        proof=terms.proof,
        slop=terms.slop,
    )


def _patch(project: slots.Project, bench: Bench, job: wire.Job, tip: str) -> bytes:
    pack = transfer.pack(bench.forge.store, [tip], [job.tip])
    project.receive(pack, tip)
    return pack


async def _close(bench: Bench) -> None:
    await bench.toolbox.close()
    await bench.prover.close()
    await bench.caller.models.close()
