"""Answers an editor's requests: it opens sessions, and hands each prompt to its session."""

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
from kourai_tui.core.plaintext import fenced
from kourai_tui.frontends import printing
from kourai_tui.frontends.launch import Launch
from kourai_tui.servers.acp.editor_session import EditorSession
from kourai_tui.state import logs, paths, sessions

_INVALID_PARAMS = -32602  # JSON-RPC's code


class AcpAgent:
    """The agent's side of the protocol. The library calls each public method by its name."""

    editor: acp.Client

    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.open_sessions: dict[str, EditorSession] = {}

    def on_connect(self, conn: acp.Client) -> None:
        """Keep the connection over which the editor is told and asked things."""
        self.editor = conn

    async def initialize(self, protocol_version: int, **_: Any) -> schema.InitializeResponse:
        """Say who Kourai is, and which optional parts of the protocol it supports."""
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
        """Begin a conversation in the folder `cwd`."""
        return schema.NewSessionResponse(session_id=await self._open(cwd, mcp_servers or ()))

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[Any] | None = None, **_: Any
    ) -> schema.LoadSessionResponse:
        """Reopen a saved conversation, and replay it to the editor."""
        with _as_request_error():
            folder = paths.project_dir(paths.project_root(Path(cwd)))
            saved = await asyncio.to_thread(sessions.saved, folder)
            if session_id not in (session.id for session in saved):
                raise KouraiError(f"This project has no session {session_id}.")
        if already_open := self.open_sessions.pop(session_id, None):
            await already_open.close()
        await self._open(cwd, mcp_servers or (), resume=session_id)
        return schema.LoadSessionResponse()

    async def prompt(self, session_id: str, prompt: list[Any], **_: Any) -> schema.PromptResponse:
        """Act on what the user sent, and answer once the turn has ended."""
        opened = self.open_sessions.get(session_id)
        if not opened:
            raise RequestError(_INVALID_PARAMS, f"There is no session {session_id}.")
        finished = await opened.take_turn(_as_order(prompt, opened.session.start))
        return schema.PromptResponse(stop_reason="end_turn" if finished else "cancelled")

    async def cancel(self, session_id: str, **_: Any) -> None:
        """Stop the session's turn."""
        if opened := self.open_sessions.get(session_id):
            opened.cancel()

    async def _open(self, cwd: str, servers: Sequence[Any], resume: str = "") -> str:
        """Open a session, and return its id."""
        with _as_request_error():
            if not os.path.isdir(cwd):
                raise KouraiError(f"{cwd} is not a folder.")
            flags = {**self.launch.flags, "mcpServers": _as_settings(servers)}
            opened = EditorSession(self.editor, Path(cwd), flags, self.launch.pipeline)
            await opened.open(resume)
        self.open_sessions[opened.id] = opened
        return opened.id


async def serve(launch: Launch) -> None:
    """Talk to an editor over standard input and output, until it leaves or a signal comes."""
    logs.start_logging()
    agent = AcpAgent(launch)
    # The protocol's optional methods are left out, which its type does not allow for.
    listening = asyncio.create_task(acp.run_agent(cast(acp.Agent, agent)))
    printing.on_signal(listening.cancel)
    await asyncio.wait((listening,))
    await asyncio.gather(*(opened.close() for opened in agent.open_sessions.values()))


@contextlib.contextmanager
def _as_request_error() -> Iterator[None]:
    """Turn a `KouraiError` into the protocol's error, so that the editor shows its message."""
    try:
        yield
    except KouraiError as error:
        raise RequestError(_INVALID_PARAMS, str(error)) from error


def _as_settings(servers: Sequence[Any]) -> dict[str, dict[str, Any]]:
    """The editor's MCP servers, in the form of the `mcpServers` setting."""
    settings: dict[str, dict[str, Any]] = {}
    for server in servers:
        if isinstance(server, schema.McpServerStdio):
            env = {variable.name: variable.value for variable in server.env}
            settings[server.name] = {"command": server.command, "args": server.args, "env": env}
        elif isinstance(server, schema.HttpMcpServer):
            headers = {header.name: header.value for header in server.headers}
            settings[server.name] = {"url": server.url, "headers": headers}
    return settings


def _as_order(blocks: Sequence[Any], start: Path) -> str:
    """A prompt as one text. A linked file becomes an `@` mention, and attached text comes last."""
    words = []
    attachments = []
    for block in blocks:
        if isinstance(block, schema.TextContentBlock):
            words.append(block.text)
        elif isinstance(block, schema.ResourceContentBlock):
            name = _short_name(block.uri, start)
            words.append(f" @{name} " if block.uri.startswith("file:") else f" {name} ")
        elif isinstance(block, schema.EmbeddedResourceContentBlock):
            name = _short_name(block.resource.uri, start)
            words.append(f" {name} ")
            if isinstance(block.resource, schema.TextResourceContents):
                attachments.append(f"From {name}:\n{fenced(block.resource.text)}")
    return "\n\n".join(["".join(words).strip(), *attachments])


def _short_name(uri: str, start: Path) -> str:
    """A file's path relative to `start`. Any other address stays as it is."""
    if not uri.startswith("file:"):
        return uri
    return os.path.relpath(os.path.realpath(unquote(urlsplit(uri).path)), start)
