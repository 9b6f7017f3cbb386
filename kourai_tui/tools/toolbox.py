"""Runs an agent's tool calls: checks each, takes it through the gate, and reports it."""

import asyncio
import collections
import itertools
import logging
from collections.abc import Sequence
from pathlib import Path

from kourai_tui import tracing
from kourai_tui.core.errors import KouraiError
from kourai_tui.core.plaintext import clip, inert
from kourai_tui.events import Ask, Emit, Notice, ToolFinished, ToolStarted
from kourai_tui.providers.base import ToolCall, ToolResult, ToolSpec
from kourai_tui.sandbox.confinement import Sandbox
from kourai_tui.sandbox.workspace import Workspace
from kourai_tui.state.board import Board
from kourai_tui.state.keys import mask
from kourai_tui.state.rules import configured
from kourai_tui.state.settings import Settings
from kourai_tui.tools import arguments, registry
from kourai_tui.tools.background import BackgroundJobs
from kourai_tui.tools.base import Args, Reply, Tool, ToolError
from kourai_tui.tools.builtin.subagents import subagent_scope
from kourai_tui.tools.call import Call, Delegate, SharedParts
from kourai_tui.tools.filesystem.read_history import ReadHistory
from kourai_tui.tools.mcp_client import McpServers
from kourai_tui.tools.permissions.gate import Gate

NOT_RUN = "This call was interrupted before it started. Nothing was run."
CUT_SHORT = "This call was interrupted. It may have partly run; check before you repeat it."
MCP_WAIT_SECONDS = 15.0
log = logging.getLogger(__name__)


class Toolbox:
    def __init__(
        self,
        workspace: Workspace,
        settings: Settings,
        sandbox: Sandbox,
        *,
        emit: Emit,
        ask: Ask,
        project_dir: Path,
        delegate: Delegate | None = None,
        remote: bool = False,
        headless: bool = False,
    ) -> None:
        self.gate = Gate(
            workspace,
            settings,
            sandbox,
            ask=ask,
            project_dir=project_dir,
            remote=remote,
            headless=headless,
        )
        tools = {tool.name: tool for tool in registry.available(settings)}
        self.servers = McpServers(settings.mcpServers, workspace.cwd, tools, emit)
        self._shared = SharedParts(
            workspace=workspace,
            settings=settings,
            sandbox=sandbox,
            gate=self.gate,
            board=Board(project_dir),
            emit=emit,
            delegate=delegate,
            headless=headless,
            tools=tools,
            jobs=BackgroundJobs("job", 8),
            subagents=BackgroundJobs("task", 4),
        )
        self._kits: dict[str, dict[str, Tool]] = {}
        self._reads: dict[str, ReadHistory] = collections.defaultdict(ReadHistory)

    async def start(self) -> None:
        """Begin connecting to the MCP servers, without waiting for them."""
        for rule in configured(self._shared.settings.permissions):
            if hint := registry.misnamed(rule):
                text = f"The {rule.action} rule {rule.text} names no tool.{hint}"
                self._shared.emit(Notice(text, "warning"))
        self.servers.start()

    async def ready(self, agent: str) -> None:
        """Await this before `specs`: her list is fixed then, so MCP servers get a moment."""
        if agent not in self._kits and "MCP" in registry.KITS.get(agent, ()):
            for name in await self.servers.wait(MCP_WAIT_SECONDS):
                text = (
                    f"The MCP server {name} is slow to start, so {agent.title()} goes without it."
                )
                self._shared.emit(Notice(text, "warning"))

    async def stop_subagents(self) -> None:
        """End background subagents, so that nothing is spent once an order is over."""
        await self._shared.subagents.stop()

    async def close(self) -> None:
        await asyncio.gather(self._shared.jobs.stop(), self.stop_subagents(), self.servers.close())

    def specs(self, agent: str) -> tuple[ToolSpec, ...]:
        """The agent's tools. They never change after the first call, so that caches hold."""
        return tuple(tool.spec for tool in self._kit(agent).values())

    def warm(self, agent: str) -> list[ToolSpec]:
        """Build her tools' schemas ahead of time, without fixing her list. It blocks."""
        return [tool.spec for tool in self._tools_of(agent)]

    def forget(self, agent: str) -> None:
        """Her conversation starts again, so she has read nothing."""
        self._reads.pop(agent, None)

    async def run(self, agent: str, calls: Sequence[ToolCall], results: list[ToolResult]) -> None:
        """Append one result for each call, in order, even when cancelled."""
        kit = self._kit(agent)
        replies = [Reply(NOT_RUN, ok=False)] * len(calls)

        async def one(index: int) -> None:
            replies[index] = Reply(CUT_SHORT, "interrupted", ok=False)
            try:
                replies[index] = await self._traced(agent, calls[index])
            finally:
                self._finished(agent, calls[index], replies[index])

        def reads_only(index: int) -> bool:
            return calls[index].name in kit and kit[calls[index].name].read_only

        try:
            for together, indexes in itertools.groupby(range(len(calls)), reads_only):
                async with asyncio.TaskGroup() as group:
                    for index in indexes:
                        if together:
                            group.create_task(one(index))
                        else:
                            await one(index)
        finally:
            for call, reply in zip(calls, replies, strict=True):
                text = reply.text.encode(errors="backslashreplace").decode()
                results.append(ToolResult(call.id, text, not reply.ok))

    def _tools_of(self, agent: str) -> list[Tool]:
        return [tool for tool in [*self._shared.tools.values()] if registry.belongs(tool, agent)]

    def _kit(self, agent: str) -> dict[str, Tool]:
        if agent not in self._kits:
            tools = self._tools_of(agent)
            # MCP servers connect in any order, and the list must be the same in every session.
            tools.sort(key=lambda tool: tool.name if tool.category == "MCP" else "")
            self._kits[agent] = {tool.name: tool for tool in tools}
        return self._kits[agent]

    def _check(self, agent: str, call: ToolCall) -> tuple[Tool, Args]:
        kit, inherited = self._kit(agent), subagent_scope.get()
        names = [name for name in kit if not inherited or name in inherited.allowed]
        if call.name not in names:
            raise ToolError(
                f"You have no tool named {call.name!r}. Yours: {', '.join(names) or 'none'}."
            )
        return kit[call.name], arguments.parse(kit[call.name], call.arguments)

    async def _traced(self, agent: str, call: ToolCall) -> Reply:
        with tracing.tool(call.name, call.id) as span:
            span.content("gen_ai.tool.call.arguments", lambda: call.arguments)
            reply = await self._attempt(agent, call)
            span.content("gen_ai.tool.call.result", lambda: reply.text)
            if not reply.ok:
                span.fail("tool_error")
            return reply

    async def _attempt(self, agent: str, call: ToolCall) -> Reply:
        subject = ""
        try:
            try:
                tool, args = self._check(agent, call)
                subject = args.claim().subject
            finally:
                self._started(agent, call, subject)
            path = await self.gate.admit(agent, tool.name, args.claim())
            inherited = subagent_scope.get()
            context = Call(
                self._shared,
                agent,
                call.id,
                path or self._shared.workspace.cwd,
                inherited.reads if inherited else self._reads[agent],
                tuple(self._kit(agent).values()),
            )
            return await tool.handler(context, args)
        except KouraiError as error:
            text = str(error)
        except TimeoutError:
            text = f"{call.name} ran out of time. Ask for less."
        except OSError as error:
            text = f"{call.name} failed on {_line(subject)}: {error.strerror or error}."
        except Exception as error:
            log.exception("%s crashed", call.name, extra={"agent": agent})
            text = f"{call.name} hit a fault in Kourai ({error!r}). Try another way."
        return Reply(text, _line(text.partition("\n")[0]), ok=False)

    def _started(self, agent: str, call: ToolCall, subject: str) -> None:
        summary, whole = _line(subject), inert(mask(subject))
        whole = "" if whole == summary else whole
        self._shared.emit(ToolStarted(agent, call.id, inert(call.name), summary, whole))

    def _finished(self, agent: str, call: ToolCall, reply: Reply) -> None:
        summary, name = _line(reply.summary), inert(call.name)
        level = logging.INFO if reply.ok else logging.WARNING
        if log.hasHandlers():
            log.log(level, "%s: %s", name, summary, extra={"agent": agent})
        output, diff = inert(clip(mask(reply.text), 4000)), inert(mask(reply.diff))
        self._shared.emit(ToolFinished(agent, call.id, name, reply.ok, summary, output, diff))


def _line(text: str) -> str:
    line = " ".join(inert(mask(text)).split())
    return line if len(line) <= 200 else f"{line[:199]}…"
