"""Listens on loopback, a port for each agent, until it is told to stop."""

import asyncio
import collections
import contextlib
import os
import socket
import sys
from collections.abc import AsyncGenerator, Iterator, Mapping

import uvicorn
from a2a.server.context import ServerCallContext
from a2a.server.events import Event
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import a2a_pb2 as a2a
from a2a.utils.constants import TERMINAL_TASK_STATES
from starlette.applications import Starlette

from kourai_tui import tracing
from kourai_tui.core.errors import ConfigError
from kourai_tui.frontends import printing
from kourai_tui.frontends.launch import Launch
from kourai_tui.servers.a2a import cards, slots
from kourai_tui.servers.a2a.executor import Executor, TimedCallContextBuilder
from kourai_tui.servers.a2a.guard import RequestGuard
from kourai_tui.servers.a2a.server_state import ServerState
from kourai_tui.state import logs, token

HOST = "127.0.0.1"
KEPT_TASKS = 200
_CONNECTIONS_PER_TASK = 4
_SPARE_CONNECTIONS = 64


class _RecentTasks(InMemoryTaskStore):
    """Forgets the oldest finished tasks, so that a server can run for months."""

    def __init__(self) -> None:
        super().__init__()
        self._finished: collections.OrderedDict[str, None] = collections.OrderedDict()

    async def save(self, task: a2a.Task, context: ServerCallContext) -> None:
        await super().save(task, context)
        if task.status.state in TERMINAL_TASK_STATES:
            self._finished[task.id] = None
            if len(self._finished) > KEPT_TASKS:
                oldest, _ = self._finished.popitem(last=False)
                await self.delete(oldest, context)


class _Server(uvicorn.Server):
    """A Uvicorn server that leaves the signals to Kourai."""

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Uvicorn would raise the signal again, before the tasks and traces are wound up."""
        yield


def run(launch: Launch, ports: Mapping[str, int], max_tasks: int, max_bytes: int) -> int:
    """Serve each agent in `ports` until a signal comes, and return the exit code."""
    logs.start_logging()
    state = ServerState(launch, max_tasks)
    secret = token.ensure()
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(_listen(port)) for port in ports.values()]
        tracing_problem = tracing.start()
        for notice in (*state.notices, tracing_problem, state.models.hint):
            if notice:
                print(f"Warning: {notice}", file=sys.stderr)
        asyncio.run(_serve(state, ports, sockets, secret=secret, max_bytes=max_bytes))
    return 0


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((HOST, port), backlog=512)
    except OSError as error:
        why = os.strerror(error.errno or 0)
        raise ConfigError(f"Could not listen on port {port}: {why}. Move it with --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def _serve(
    state: ServerState,
    ports: Mapping[str, int],
    sockets: list[socket.socket],
    secret: str,
    max_bytes: int,
) -> None:
    apps = {}
    handlers = []
    for agent, port in ports.items():
        card = cards.card(agent, f"http://{HOST}:{port}/")
        executor = Executor(agent, state)
        handler = _TaskFirstHandler(executor, _RecentTasks(), card)
        executor.handler = handler
        handlers.append(handler)
        apps[port] = _agent_app(card, handler)
    server = _http_server(RequestGuard(apps, secret, max_bytes), state.max_tasks)

    stop = asyncio.Event()
    printing.on_signal(stop.set)
    serving = asyncio.create_task(server.serve(sockets))
    serving.add_done_callback(lambda _: stop.set())
    _print_addresses(ports)
    background = asyncio.gather(state.models.warm(), asyncio.to_thread(slots.delete_unused))
    await stop.wait()

    await asyncio.gather(background, state.close(), return_exceptions=True)
    server.should_exit = True
    await serving
    await asyncio.gather(*(handler.aclose() for handler in handlers))


class _TaskFirstHandler(DefaultRequestHandler):
    """Begins the stream of an answer with its Task, as the protocol asks of every stream."""

    async def on_message_send_stream(
        self, params: a2a.SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event, None]:
        task_id = params.message.task_id
        is_first = True
        async with contextlib.aclosing(super().on_message_send_stream(params, context)) as stream:
            async for event in stream:
                if is_first and task_id and not isinstance(event, a2a.Task | a2a.Message):
                    # Not the stored task, whose state would tell the client to stop and ask again.
                    status = a2a.TaskStatus(state=a2a.TASK_STATE_WORKING)
                    yield a2a.Task(id=task_id, context_id=event.context_id, status=status)
                is_first = False
                yield event


def _agent_app(card: a2a.AgentCard, handler: DefaultRequestHandler) -> Starlette:
    """One agent's routes: her card, and JSON-RPC."""
    rpc = create_jsonrpc_routes(handler, "/", TimedCallContextBuilder(), enable_v0_3_compat=True)
    return Starlette(routes=[*create_agent_card_routes(card), *rpc])


def _http_server(app: RequestGuard, max_tasks: int) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        limit_concurrency=max_tasks * _CONNECTIONS_PER_TASK + _SPARE_CONNECTIONS,
        timeout_graceful_shutdown=2,
    )
    return _Server(config)


def _print_addresses(ports: Mapping[str, int]) -> None:
    source = f"${token.VARIABLE}" if os.environ.get(token.VARIABLE) else token.file()
    rows = [f"{agent.title():<11} http://{HOST}:{port}" for agent, port in ports.items()]
    print(*rows, f"Callers need the token in {source}. Ctrl+C stops.", sep="\n", flush=True)
