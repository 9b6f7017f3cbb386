"""Answers an editor's requests: it opens conversations, and hands each prompt to its own."""

import asyncio
import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, cast
from urllib.parse import unquote, urlsplit

import acp
from acp import RequestError, schema

from kourai_tui import __version__
from kourai_tui.core.errors import KouraiError
from kourai_tui.frontends import headless
from kourai_tui.frontends.launch import Launch
from kourai_tui.servers.acp.content import fenced
from kourai_tui.servers.acp.editor_session import EditorSession
from kourai_tui.state import logs, paths, sessions

_INVALID_PARAMS = -32602


class Agent:
    editor: acp.Client

    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.sessions: dict[str, EditorSession] = {}

    def on_connect(self, conn: acp.Client) -> None:
        self.editor = conn

    async def initialize(self, protocol_version: int, **_: Any) -> schema.InitializeResponse:
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_info=schema.Implementation(name="kourai", title="Kourai", version=__version__),
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                prompt_capabilities=schema.PromptCapabilities(embedded_context=True),
                mcp_capabilities=schema.McpCapabilities(http=True),
            ),
        )

    async def new_session(
        self, cwd: str, mcp_servers: Sequence[Any] | None = None, **_: Any
    ) -> schema.NewSessionResponse:
        return schema.NewSessionResponse(session_id=await self._open(cwd, mcp_servers or ()))

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[Any] | None = None, **_: Any
    ) -> schema.LoadSessionResponse:
        with _explained():
            folder = paths.project_dir(paths.project_root(Path(cwd)))
            saved = await asyncio.to_thread(sessions.saved, folder)
            if session_id not in (session.id for session in saved):
                raise KouraiError(f"This project has no session {session_id}.")
        if earlier := self.sessions.pop(session_id, None):
            await earlier.close()
        await self._open(cwd, mcp_servers or (), session_id)
        return schema.LoadSessionResponse()

    async def prompt(self, session_id: str, prompt: list[Any], **_: Any) -> schema.PromptResponse:
        if not (opened := self.sessions.get(session_id)):
            raise RequestError(_INVALID_PARAMS, f"There is no session {session_id}.")
        finished = await opened.take_turn(_order(prompt, opened.session.start))
        return schema.PromptResponse(stop_reason="end_turn" if finished else "cancelled")

    async def cancel(self, session_id: str, **_: Any) -> None:
        if opened := self.sessions.get(session_id):
            opened.cancel()

    async def _open(self, cwd: str, servers: Sequence[Any], resume: str = "") -> str:
        with _explained():
            if not os.path.isdir(cwd):
                raise KouraiError(f"{cwd} is not a folder.")
            flags = {**self.launch.flags, "mcpServers": dict(_servers(servers))}
            opened = EditorSession(self.editor, Path(cwd), flags, self.launch.pipeline)
            await opened.open(resume)
        self.sessions[opened.id] = opened
        return opened.id


async def serve(launch: Launch) -> None:
    logs.start_logging()
    agent = Agent(launch)
    # The protocol's optional methods are left out, which its type does not allow for.
    listening = asyncio.create_task(acp.run_agent(cast(acp.Agent, agent)))
    headless.on_signal(listening.cancel)
    await asyncio.wait((listening,))
    await asyncio.gather(*(opened.close() for opened in agent.sessions.values()))


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except KouraiError as error:
        raise RequestError(_INVALID_PARAMS, str(error)) from error


def _servers(servers: Sequence[Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    for server in servers:
        if isinstance(server, schema.McpServerStdio):
            env = {variable.name: variable.value for variable in server.env}
            yield server.name, {"command": server.command, "args": server.args, "env": env}
        elif isinstance(server, schema.HttpMcpServer):
            headers = {header.name: header.value for header in server.headers}
            yield server.name, {"url": server.url, "headers": headers}


def _order(blocks: Sequence[Any], start: Path) -> str:
    """A linked file becomes an `@` mention. Text that the editor attached follows the order."""
    words, attached = [], []
    for block in blocks:
        if isinstance(block, schema.TextContentBlock):
            words.append(block.text)
        elif isinstance(block, schema.ResourceContentBlock):
            name = _name(block.uri, start)
            words.append(f" @{name} " if block.uri.startswith("file:") else f" {name} ")
        elif isinstance(block, schema.EmbeddedResourceContentBlock):
            words.append(f" {(name := _name(block.resource.uri, start))} ")
            if isinstance(block.resource, schema.TextResourceContents):
                attached.append(f"From {name}:\n{fenced(block.resource.text)}")
    return "\n\n".join(["".join(words).strip(), *attached])


def _name(uri: str, start: Path) -> str:
    if not uri.startswith("file:"):
        return uri
    return os.path.relpath(os.path.realpath(unquote(urlsplit(uri).path)), start)
