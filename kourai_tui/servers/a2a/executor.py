"""Turns one agent's A2A requests into tasks, and their progress into task updates."""

import asyncio
import contextlib
import functools
import logging
import time
import uuid

from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.context import ServerCallContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import RequestHandler
from a2a.server.routes.common import DefaultServerCallContextBuilder
from a2a.server.tasks import TaskUpdater
from a2a.types import a2a_pb2 as a2a
from a2a.utils.errors import A2AError
from starlette.requests import Request

from kourai_tui import tracing
from kourai_tui.core.errors import KouraiError
from kourai_tui.events import Event
from kourai_tui.frontends import lines
from kourai_tui.orders import wire
from kourai_tui.servers.a2a import orders, parts, slots, stages
from kourai_tui.servers.a2a.running_task import Delivery, RunningTask
from kourai_tui.servers.a2a.server_state import ServerState
from kourai_tui.state.keys import mask

ARRIVED = "arrived"
log = logging.getLogger(__name__)


class Stamped(DefaultServerCallContextBuilder):
    """Notes when a request came, since one for a busy task waits its turn."""

    def build(self, request: Request) -> ServerCallContext:
        context = super().build(request)
        context.state[ARRIVED] = time.monotonic()
        return context


class Executor(AgentExecutor):
    handler: RequestHandler

    def __init__(self, agent: str, state: ServerState) -> None:
        self.agent, self.state = agent, state
        self._resuming: set[asyncio.Task[None]] = set()

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.message and context.task_id and context.context_id
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        try:
            resumed = context.current_task and self._answered(context)
            if not (running := resumed or await self._begin(context, task)):
                return
        except KouraiError as error:
            await self._introduce(context, task)
            await task.reject(task.new_agent_message([parts.text(str(error))]))
            await self._end(task.task_id)
            return
        await task.start_work()
        await self._follow(running, task)

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.task_id and context.context_id
        await self._end(context.task_id)
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()

    async def _begin(self, context: RequestContext, task: TaskUpdater) -> RunningTask | None:
        """None for a request that is answered at once, with no task."""
        assert context.message
        sent = parts.raw_of(context.message, wire.JSON)
        request = await asyncio.to_thread(wire.load, sent) if sent else None
        if isinstance(request, wire.Offer | wire.Steer):
            reply = parts.native(await self._aside(request))
            message = a2a.Message(message_id=uuid.uuid4().hex, role=a2a.ROLE_AGENT, parts=[reply])
            await task.event_queue.enqueue_event(message)
            return None
        if isinstance(request, wire.Job):
            pack = parts.raw_of(context.message, wire.PACK)
            work = functools.partial(stages.do, self.state, self.agent, request, pack)
        else:
            words = orders.checked(self.agent, context.get_user_input())
            work = functools.partial(orders.do, self.state, self.agent, words)
        if len(self.state.tasks) >= self.state.max_tasks:
            raise KouraiError("The server is full. Try again later, or raise its --max-tasks.")
        running = RunningTask(bool(request), functools.partial(self._resume, context))
        self.state.tasks[task.task_id] = running
        with tracing.continued(context.call_context.state.get("headers", {})):
            running.start(work)
        await self._introduce(context, task)
        return running

    async def _introduce(self, context: RequestContext, task: TaskUpdater) -> None:
        """The stored task is copied at each update, so the files that came with it stay out."""
        if context.message and not context.current_task:
            words = [part for part in context.message.parts if part.HasField("text")]
            said = a2a.Message(
                message_id=context.message.message_id, role=a2a.ROLE_USER, parts=words
            )
            status = a2a.TaskStatus(state=a2a.TASK_STATE_SUBMITTED)
            history = [said] if words else []
            await task.event_queue.enqueue_event(
                a2a.Task(
                    id=task.task_id, context_id=task.context_id, status=status, history=history
                )
            )

    async def _aside(self, request: wire.Offer | wire.Steer) -> object:
        if isinstance(request, wire.Offer):
            return wire.Held(await asyncio.to_thread(slots.ServedProject(request.project).held))
        if running := self.state.tasks.get(request.task):
            running.steering += request.words
            running.heard_from = time.monotonic()
        return wire.Said(None)

    def _answered(self, context: RequestContext) -> RunningTask:
        assert context.message
        if not (running := self.state.tasks.get(context.task_id or "")):
            raise KouraiError("That task is over. Send the order as a new one.")
        asked, running.paused_at = running.paused_at, None
        running.heard_from = time.monotonic()
        # A message that was sent before the question, such as a repeated yes, does not answer it.
        in_time = context.call_context.state[ARRIVED] >= running.paused_since
        if asked and in_time and not asked.answer.done():
            if running.native:
                said = wire.expect(wire.Said, parts.raw_of(context.message, wire.JSON)).text
            else:
                said = parts.answer(asked.question, context.get_user_input())
            asked.answer.set_result(said)
        return running

    def _resume(self, context: RequestContext) -> None:
        """Only a message lets a paused task go on, so a lapsed question gets one from here."""
        message = a2a.Message(
            message_id=uuid.uuid4().hex,
            role=a2a.ROLE_USER,
            task_id=context.task_id,
            parts=[parts.text("(The question went unanswered.)")],
        )
        at_once = a2a.SendMessageConfiguration(return_immediately=True)
        request = a2a.SendMessageRequest(message=message, configuration=at_once)

        async def send() -> None:
            with contextlib.suppress(A2AError):
                await self.handler.on_message_send(request, context.call_context)

        self._resuming.add(sending := asyncio.create_task(send()))
        sending.add_done_callback(self._resuming.discard)

    async def _follow(self, running: RunningTask, task: TaskUpdater) -> None:
        """Until the running ends, or waits for the caller."""
        while not running.finished:
            if batch := await running.news(wire.PULSE):
                await self._tell(batch, running, task)
            elif asked := running.question:
                running.paused_at, running.paused_since = asked, time.monotonic()
                said = [parts.native(asked.question)] if running.native else []
                message = task.new_agent_message(said or parts.asking(asked.question))
                return await task.requires_input(message)
            if running.native and time.monotonic() - running.heard_from > wire.LEASE:
                await running.stop()
        self.state.tasks.pop(task.task_id, None)
        delivery = _delivery(running)
        for name, content in delivery.artifacts.items():
            await task.add_artifact(content, name=name, last_chunk=True)
        if delivery.cancelled:
            return await task.cancel()
        if delivery.failure:
            return await task.failed(task.new_agent_message([parts.text(delivery.failure)]))
        return await task.complete()

    async def _tell(self, batch: list[Event], running: RunningTask, task: TaskUpdater) -> None:
        if running.native:
            metadata = {wire.EVENTS: wire.dump_events(batch)}
            await task.update_status(a2a.TASK_STATE_WORKING, metadata=metadata)
        elif words := "\n".join(filter(None, map(lines.describe, batch))):
            await task.start_work(task.new_agent_message([parts.text(words)]))

    async def _end(self, task_id: str) -> None:
        if running := self.state.tasks.get(task_id):
            running.paused_at = None
            await running.stop()
            self.state.tasks.pop(task_id, None)


def _delivery(running: RunningTask) -> Delivery:
    if running.task.cancelled():
        return Delivery(cancelled=True)
    try:
        return running.task.result()
    except KouraiError as error:
        return Delivery(failure=str(error))
    except Exception as error:
        log.exception("A task crashed")
        return Delivery(failure=mask(f"Kourai hit a fault of its own ({error!r})."))
