"""Does one stage of another Kourai's order, or measures its proof, on the files that it sent."""

import asyncio
import contextlib
import dataclasses
from pathlib import Path

from a2a.types import a2a_pb2 as a2a

from kourai_tui import tracing
from kourai_tui.agents.brief import Brief
from kourai_tui.agents.runtime import Runtime, UserLink
from kourai_tui.conversation.calls import Caller
from kourai_tui.conversation.meter import Meter
from kourai_tui.conversation.steering import Steering
from kourai_tui.core.cancellation import uninterrupted
from kourai_tui.core.cast import SPECIALISTS
from kourai_tui.core.errors import BudgetSpent, KouraiError
from kourai_tui.events import Result
from kourai_tui.forge import transfer
from kourai_tui.forge.forge import Forge
from kourai_tui.forge.project import Project
from kourai_tui.orders import placement, wire
from kourai_tui.orders.work import at_work
from kourai_tui.providers.base import ProviderError
from kourai_tui.providers.models import Models
from kourai_tui.servers.a2a import parts, slots
from kourai_tui.servers.a2a.running_task import RunningTask, TaskOutput
from kourai_tui.servers.a2a.server_state import ServerState
from kourai_tui.state.settings import Permissions, Settings


async def do(
    state: ServerState, agent: str, job: wire.Job, pack: bytes, running: RunningTask
) -> TaskOutput:
    """Do the job in a free slot, and deliver its outcome with a pack of what it changed."""
    if agent not in SPECIALISTS:
        raise KouraiError(f"{agent.title()} runs no stage for another Kourai.")
    served = slots.ServedProject(job.project)
    async with contextlib.AsyncExitStack() as stack:
        slot = stack.enter_context(served.slot())
        settings = _settings(state.settings, job.terms)
        forge = await uninterrupted(asyncio.to_thread(_lay_out, served, slot, job, pack, settings))
        runtime = await uninterrupted(asyncio.to_thread(_runtime, forge, job, running))
        stack.push_async_callback(lambda: uninterrupted(_close(runtime)))
        if job.brief:
            outcome = await _stage(agent, job.brief.received(), job, runtime)
        else:
            outcome = await _proof(agent, job, runtime)
        patch = await uninterrupted(asyncio.to_thread(_patch, served, forge, job, outcome.tip))
    return TaskOutput(
        {"stage": [parts.for_kourai(outcome), a2a.Part(raw=patch, media_type=wire.PACK)]}
    )


async def _stage(agent: str, brief: Brief, job: wire.Job, runtime: Runtime) -> wire.Outcome:
    """Run the agent's stage, and return her report or why she was stopped."""
    await runtime.toolbox.start()
    await runtime.set_up()
    start_baseline = bool(job.kind) and agent == placement.TESTER
    outcome = wire.Outcome(job.tip)
    async with at_work(runtime, start_baseline=start_baseline) as context:
        context.extra_lines.update(wire.received_lines(job.extra))
        # As on the caller's machine, a stage that is cut short keeps its work so far.
        try:
            report = await placement.perform(agent, brief, context)
            outcome = dataclasses.replace(outcome, report=wire.SentReport.of(report))
        except ProviderError as stop:
            outcome = dataclasses.replace(outcome, stop=str(stop), fault=stop.fault)
        except BudgetSpent as stop:
            outcome = dataclasses.replace(outcome, stop=str(stop))
    await runtime.toolbox.close()  # no background job may write after the snapshot
    return dataclasses.replace(
        outcome,
        tip=await context.snapshot(),
        extra=wire.sent_lines(context.extra_lines),
        heard=len(runtime.user.steering.heard),
    )


async def _proof(agent: str, job: wire.Job, runtime: Runtime) -> wire.Outcome:
    """Measure the proof of the files that were sent."""
    with tracing.agent(agent):
        async with at_work(runtime) as context:
            context.extra_lines.update(wire.received_lines(job.extra))
            proof = await context.prove()
    return wire.Outcome(proof.tip, proof=proof)


def _lay_out(
    served: slots.ServedProject, slot: Path, job: wire.Job, pack: bytes, settings: Settings
) -> Forge:
    """A forge in the slot that stands exactly as the caller's does. It blocks."""
    served.receive(pack, *job.trees)
    project = Project(served.lay_out(slot, job), settings, home=slot / "home")
    forge = project.forge()
    with forge.held():
        if forge.waiting:  # the last task's
            forge.discard()
        forge.sync()
        if forge.state.base != job.base:
            raise KouraiError("This machine's disk cannot hold the project's files as they are.")
        transfer.unpack(project.store, transfer.pack(served.store, job.trees, [job.base]))
        forge.folder.checkout(job.tip)
        earlier = Result(job.earlier.verdict, "", proof=job.earlier) if job.earlier else None
        forge.record(tip=job.waiting or job.base, kind=job.kind, orders=job.orders, result=earlier)
    return forge


def _runtime(forge: Forge, job: wire.Job, running: RunningTask) -> Runtime:
    """A runtime whose events and questions go to the caller. It blocks."""
    settings = forge.project.settings
    meter = Meter(priced=job.terms.spent)
    # With models of its own, since tasks would queue for the connections of a shared pool.
    caller = Caller(Models(settings), meter, meter.counting(running.emit), settings.budget)
    steering = Steering(pending=running.steering)
    user = UserLink(
        running.ask,
        forge.project.home,
        remote=True,
        audit_file=slots.audit_file(),
        steering=steering,
    )
    runtime = Runtime(forge, caller, job.memory, user)
    runtime.toolbox.gate.unasked = ("writes",) if job.terms.strict else ("writes", "commands")
    return runtime


def _settings(own: Settings, terms: wire.Terms) -> Settings:
    """The server's own settings, made stricter by the caller's."""
    budgets = []
    if terms.budget is not None:
        budgets.append(terms.budget)
    if own.budget is not None:  # the server's is for each task, and the meter starts at `spent`
        budgets.append(terms.spent + own.budget)
    rules = own.permissions
    return dataclasses.replace(
        own,
        agents={},
        yolo=False,
        approve_spec=terms.approve_spec,
        budget=min(budgets, default=None),
        permissions=Permissions(
            allow=rules.allow, ask=rules.ask + terms.rules.ask, deny=rules.deny + terms.rules.deny
        ),
        test_command=own.test_command or terms.test_command,
        lint_command=own.lint_command or terms.lint_command,
        type_command=own.type_command or terms.type_command,
        test_timeout=max(own.test_timeout, terms.test_timeout),
        proof=terms.proof,
        slop=terms.slop,
    )


def _patch(served: slots.ServedProject, forge: Forge, job: wire.Job, tip: str) -> bytes:
    """A pack of what the job changed. The server keeps it too, for the caller's next job."""
    pack = transfer.pack(forge.project.store, [tip], [job.tip])
    served.receive(pack, tip)
    return pack


async def _close(runtime: Runtime) -> None:
    await runtime.toolbox.close()
    await runtime.caller.models.close()
