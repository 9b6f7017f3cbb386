"""Connects to the user's MCP servers and offers their tools."""

from __future__ import annotations

import asyncio
import contextlib
import hashlib
import importlib
import json
import logging
import os
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict, ValidationError

from kourai_tui.core.plaintext import clip
from kourai_tui.events import Emit, Notice
from kourai_tui.state.keys import mask
from kourai_tui.state.schema import suggestion
from kourai_tui.tools.agent_groups import MCP_USERS
from kourai_tui.tools.base import AccessClaim, Args, Reply, Tool, ToolError
from kourai_tui.tools.call import Call
from kourai_tui.tools.permissions.addresses import is_loopback

if TYPE_CHECKING:
    from mcp import Client, types

CONNECT_SECONDS = 60.0
MAX_OUTPUT = 30_000
MAX_DESCRIPTION = 2000
# How much of the end of a failed server's stderr goes into the notice.
_STDERR_BYTES = 300
_MAX_NAME = 64
log = logging.getLogger(__name__)


class ServerConfig(BaseModel):
    """One entry of `mcpServers`. Keys that only other clients use are ignored."""

    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)

    type: str = ""
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = {}
    timeout: float = 120
    disabled: bool = False
    enabled: bool = True


class ServerArgs(Args):
    """The arguments of any MCP tool. The server checks them against its own schema."""

    model_config = ConfigDict(extra="allow")

    def claim(self) -> AccessClaim:
        subject = json.dumps(self.model_extra, ensure_ascii=False, sort_keys=True)
        return AccessClaim(subject, outside=True, always_glob="*")


class McpServers:
    """The connections to the user's MCP servers. Each adds its tools to `tools` as it connects.

    `status` maps each server to `connecting`, `connected`, `disabled` or what went wrong.
    """

    def __init__(
        self,
        configs: Mapping[str, Mapping[str, Any]],
        folder: Path,
        tools: dict[str, Tool],
        emit: Emit,
    ) -> None:
        self.status = dict.fromkeys(configs, "connecting")
        self._configs = configs
        self._folder = folder
        self._tools = tools
        self._emit = emit
        self._tasks: list[asyncio.Task[None]] = []
        # Each is set once its server has connected or failed.
        self._settled = {name: asyncio.Event() for name in configs}

    def start(self) -> None:
        """Begin connecting to every server, unless that has begun."""
        if not self._tasks:
            self._tasks = [asyncio.create_task(self._serve(name)) for name in self._configs]

    async def wait(self, seconds: float) -> list[str]:
        """Wait for each server to connect or fail, and name those that have done neither."""
        self.start()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                for settled in self._settled.values():
                    await settled.wait()
        return [name for name, settled in self._settled.items() if not settled.is_set()]

    async def close(self) -> None:
        """End every connection."""
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _serve(self, name: str) -> None:
        """Run one server's connection until it is cancelled, and report a failure."""
        with tempfile.TemporaryFile("w+", errors="replace") as stderr:
            try:
                if config := self._read_config(name):
                    await self._stay_connected(name, config, stderr)
                else:
                    self.status[name] = "disabled"
            except Exception as error:
                self._report_failure(name, error, stderr)
            finally:
                self._settled[name].set()

    async def _stay_connected(self, name: str, config: ServerConfig, stderr: IO[str]) -> None:
        """Connect, add the server's tools, and wait: one task must enter and leave the SDK."""
        await asyncio.to_thread(importlib.import_module, "mcp")
        async with asyncio.timeout(CONNECT_SECONDS) as limit, contextlib.AsyncExitStack() as stack:
            client = await self._connect(config, stack, stderr)
            for remote in await _list_tools(client):
                tool = _as_tool(name, config, client, remote)
                self._tools[tool.name] = tool
            limit.reschedule(None)
            self.status[name] = "connected"
            self._settled[name].set()
            await asyncio.Event().wait()

    def _report_failure(self, name: str, error: Exception, stderr: IO[str]) -> None:
        size = os.fstat(stderr.fileno()).st_size
        stderr.seek(max(0, size - _STDERR_BYTES))
        self.status[name] = mask(f"{_cause(error)} {stderr.read().strip()}".strip())
        text = f"The MCP server {name} is unavailable: {self.status[name]}"
        log.warning("%s", text)
        self._emit(Notice(text, "warning"))

    def _read_config(self, name: str) -> ServerConfig | None:
        """Return the server's settings, or None if it is switched off."""
        table = self._configs[name]
        # The switches are read first, so that a disabled server needs none of its variables.
        switch_table = {key: table[key] for key in ("disabled", "enabled") if key in table}
        switches = ServerConfig.model_validate(_expand(switch_table))
        if switches.disabled or not switches.enabled:
            return None
        known = ServerConfig.model_fields
        for key in sorted(table.keys() - known.keys()):
            if hint := suggestion(key, known):
                self._emit(Notice(f"`mcpServers.{name}.{key}` is ignored.{hint}", "warning"))
        return ServerConfig.model_validate(_expand(table))

    async def _connect(
        self, config: ServerConfig, stack: contextlib.AsyncExitStack, stderr: IO[str]
    ) -> Client:
        """Open a client over stdio or HTTP. `stack` closes it."""
        import httpx2
        from mcp import Client, StdioServerParameters, stdio_client
        from mcp.client.streamable_http import streamable_http_client

        if config.type == "sse" or bool(config.command) == bool(config.url):
            raise ToolError("give it either a command (stdio) or a url (streamable HTTP).")
        if config.command:
            # In a new project the server starts before the forge's first sync.
            self._folder.mkdir(parents=True, exist_ok=True)
            parameters = StdioServerParameters(
                command=os.path.expanduser(config.command),
                args=config.args,
                env=config.env,
                cwd=self._folder / os.path.expanduser(config.cwd),
            )
            transport = stdio_client(parameters, errlog=stderr)  # type: ignore[arg-type]
        else:
            local = is_loopback(httpx2.URL(config.url).host)
            http = await asyncio.to_thread(
                httpx2.AsyncClient,
                headers=config.headers,
                timeout=httpx2.Timeout(30, read=None),
                trust_env=not local,
            )
            transport = streamable_http_client(
                config.url,
                http_client=await stack.enter_async_context(http),
                keep_open_on_network_error=True,
            )
        return await stack.enter_async_context(Client(transport))


def _as_tool(server: str, config: ServerConfig, client: Client, remote: types.Tool) -> Tool:
    """Wrap one of a server's tools as one of Kourai's."""

    async def handler(call: Call, args: ServerArgs) -> Reply:
        try:
            async with asyncio.timeout(config.timeout):
                result = await client.call_tool(remote.name, args.model_extra)
        except Exception as error:
            raise ToolError(f"The MCP server {server} failed: {_cause(error)}") from None
        return Reply(clip(mask(_result_text(result)), MAX_OUTPUT), ok=not result.is_error)

    return Tool(
        name=_tool_name(server, remote.name),
        category="MCP",
        description=(remote.description or remote.name).strip()[:MAX_DESCRIPTION],
        args=ServerArgs,
        handler=handler,
        agents=MCP_USERS,
        schema={"type": "object", "properties": {}, **remote.input_schema},
    )


async def _list_tools(client: Client) -> list[types.Tool]:
    if client.server_capabilities.tools is None:
        return []
    page = await client.list_tools()
    tools = list(page.tools)
    while page.next_cursor:
        page = await client.list_tools(cursor=page.next_cursor)
        tools += page.tools
    return tools


def _tool_name(server: str, tool: str) -> str:
    """Return a name that every provider accepts, and that no other tool shares."""
    name = f"mcp__{server}__{tool}"
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if safe == name and len(name) <= _MAX_NAME:
        return name
    suffix = "_" + hashlib.sha256(name.encode()).hexdigest()[:6]
    return safe[: _MAX_NAME - len(suffix)] + suffix


def _result_text(result: types.CallToolResult) -> str:
    if not result.content and result.structured_content is not None:
        return json.dumps(result.structured_content, ensure_ascii=False)
    return "\n".join(_block_text(block) for block in result.content) or "(no output)"


def _block_text(block: types.ContentBlock) -> str:
    """Return a block's text, else its address, else a note that it was left out."""
    content = getattr(block, "resource", block)
    if text := getattr(content, "text", None):
        return str(text)
    if uri := getattr(block, "uri", None):
        return str(uri)
    return f"[{block.type} content left out]"


def _expand(value: Any) -> Any:
    """Fill in `${NAME}` and `${NAME:-default}` from the environment, at any depth."""
    if isinstance(value, Mapping):
        return {key: _expand(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_expand(item) for item in value]
    if isinstance(value, str):
        return re.sub(r"\$\{(?P<name>\w+)(?::-(?P<default>[^}]*))?\}", _variable_value, value)
    return value


def _variable_value(reference: re.Match[str]) -> str:
    value = os.environ.get(reference["name"]) or reference["default"]
    if value is None:
        raise ToolError(f"the variable {reference['name']} is not set.")
    return str(value)


def _cause(error: BaseException) -> str:
    """Say in a sentence what went wrong. The SDK wraps its errors in exception groups."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, ValidationError):
        fault = error.errors()[0]
        return f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}."
    if isinstance(error, TimeoutError):
        return "it did not answer in time."
    return str(error) or type(error).__name__
