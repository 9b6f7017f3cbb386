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
from kourai_tui.tools.base import AccessClaim, Args, Reply, Tool, ToolError
from kourai_tui.tools.call import Call
from kourai_tui.tools.permissions.addresses import is_loopback

if TYPE_CHECKING:
    from mcp import Client, types

CONNECT_SECONDS = 60.0
MAX_OUTPUT = 30_000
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
    """The server checks the arguments against its own schema."""

    model_config = ConfigDict(extra="allow")

    def claim(self) -> AccessClaim:
        subject = json.dumps(self.model_extra, ensure_ascii=False, sort_keys=True)
        return AccessClaim(subject, outside=True, always="*")


class McpServers:
    """`status` maps each server to `connecting`, `connected`, `disabled` or what went wrong."""

    def __init__(
        self,
        configs: Mapping[str, Mapping[str, Any]],
        folder: Path,
        tools: dict[str, Tool],
        emit: Emit,
    ) -> None:
        self.status = dict.fromkeys(configs, "connecting")
        self._configs, self._folder, self._tools, self._emit = configs, folder, tools, emit
        self._tasks: list[asyncio.Task[None]] = []
        self._settled = {name: asyncio.Event() for name in configs}

    def start(self) -> None:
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
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _serve(self, name: str) -> None:
        """Hold one connection. The SDK must be entered and left by the same task."""
        with tempfile.TemporaryFile("w+", errors="replace") as errors:
            try:
                if not (config := self._read(name)):
                    self.status[name] = "disabled"
                    return
                await asyncio.to_thread(importlib.import_module, "mcp")
                async with asyncio.timeout(CONNECT_SECONDS) as limit:
                    async with contextlib.AsyncExitStack() as stack:
                        client = await self._connect(config, stack, errors)
                        for remote in await _list_tools(client):
                            tool = self._adapt(name, config, client, remote)
                            self._tools[tool.name] = tool
                        limit.reschedule(None)
                        self.status[name] = "connected"
                        self._settled[name].set()
                        await asyncio.Event().wait()
            except Exception as error:
                errors.seek(max(0, os.fstat(errors.fileno()).st_size - 300))
                self.status[name] = mask(f"{_cause(error)} {errors.read().strip()}".strip())
                text = f"The MCP server {name} is unavailable: {self.status[name]}"
                log.warning("%s", text)
                self._emit(Notice(text, "warning"))
            finally:
                self._settled[name].set()

    def _read(self, name: str) -> ServerConfig | None:
        """None for a server that is switched off, which needs none of its variables."""
        table, known = self._configs[name], ServerConfig.model_fields
        switches = ServerConfig.model_validate(
            _expand({key: table[key] for key in ("disabled", "enabled") if key in table})
        )
        if switches.disabled or not switches.enabled:
            return None
        for key in sorted(table.keys() - known.keys()):
            if hint := suggestion(key, known):
                self._emit(Notice(f"`mcpServers.{name}.{key}` is ignored.{hint}", "warning"))
        return ServerConfig.model_validate(_expand(table))

    async def _connect(
        self, config: ServerConfig, stack: contextlib.AsyncExitStack, errors: IO[str]
    ) -> Client:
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
            transport = stdio_client(parameters, errlog=errors)  # type: ignore[arg-type]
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

    def _adapt(self, server: str, config: ServerConfig, client: Client, remote: types.Tool) -> Tool:
        async def handler(call: Call, args: ServerArgs) -> Reply:
            try:
                async with asyncio.timeout(config.timeout):
                    result = await client.call_tool(remote.name, args.model_extra)
            except Exception as error:
                raise ToolError(f"The MCP server {server} failed: {_cause(error)}") from None
            return Reply(clip(mask(_text(result)), MAX_OUTPUT), ok=not result.is_error)

        return Tool(
            _name(server, remote.name),
            "MCP",
            (remote.description or remote.name).strip()[:2000],
            ServerArgs,
            handler,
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


def _name(server: str, tool: str) -> str:
    """A name that every provider accepts, and that no other tool shares."""
    name = f"mcp__{server}__{tool}"
    if re.fullmatch(r"[\w-]{1,64}", name, re.ASCII):
        return name
    digest = hashlib.sha256(name.encode()).hexdigest()[:6]
    return f"{re.sub(r'[^A-Za-z0-9_-]', '_', name)[:57]}_{digest}"


def _text(result: types.CallToolResult) -> str:
    pieces = [
        getattr(getattr(block, "resource", block), "text", None)
        or str(getattr(block, "uri", "") or f"[{block.type} content left out]")
        for block in result.content
    ]
    if not pieces and result.structured_content is not None:
        return json.dumps(result.structured_content, ensure_ascii=False)
    return "\n".join(pieces) or "(no output)"


def _expand(value: Any) -> Any:
    """Fill in `${NAME}` and `${NAME:-default}` from the environment."""

    def lookup(found: re.Match[str]) -> str:
        if (text := os.environ.get(found[1]) or found[2]) is None:
            raise ToolError(f"the variable {found[1]} is not set.")
        return str(text)

    if isinstance(value, Mapping):
        return {key: _expand(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_expand(item) for item in value]
    return re.sub(r"\$\{(\w+)(?::-([^}]*))?\}", lookup, value) if isinstance(value, str) else value


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, ValidationError):
        fault = error.errors()[0]
        return f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}."
    if isinstance(error, TimeoutError):
        return "it did not answer in time."
    return str(error) or type(error).__name__
