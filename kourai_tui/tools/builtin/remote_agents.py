"""The tools that put a question to other A2A agents."""

from __future__ import annotations

import asyncio
import dataclasses
import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from pydantic import Field

from kourai_tui import tracing
from kourai_tui.core import extras
from kourai_tui.core.errors import KouraiError
from kourai_tui.core.plaintext import clip, inert
from kourai_tui.state.keys import mask
from kourai_tui.tools.agent_groups import REMOTE_USERS
from kourai_tui.tools.base import AccessClaim, Args, Reply, ToolError, tool
from kourai_tui.tools.call import Call
from kourai_tui.tools.network import addressbook
from kourai_tui.tools.network.addressbook import Address, unconfigured
from kourai_tui.tools.permissions import addresses

if TYPE_CHECKING:
    from a2a.types.a2a_pb2 import StreamResponse

    from kourai_tui.tools.network.peers import PeerTask

MAX_OUTPUT = 30_000
# How much of a message the user sees when asked whether it may be sent.
_PREVIEW_CHARACTERS = 600
_LIMITS = "120 s unless given, then the task is cancelled; 30,000 characters."


class AskAgent(Args):
    """The arguments of `ask_agent` and `ask_agent_stream`."""

    agent: str = Field(min_length=1, description="A name that connect lists, or a URL")
    message: str = Field(min_length=1, max_length=200_000)
    task: str = Field("", description="The id of a task that asked you something")
    timeout: float = Field(120, gt=0, le=3600, description="Seconds")

    def claim(self) -> AccessClaim:
        claim = _claim_for(self.agent, self.message)
        if not self.task:
            return claim
        # The question may be for a permission there, which is not the model's to give.
        detail = f"Answers the question that it asked, with: {claim.detail}"
        return dataclasses.replace(claim, configured=False, detail=detail)


class AskAgents(Args):
    """The arguments of `ask_agents`. The handler puts each agent to the gate by itself."""

    agents: list[str] = Field(min_length=1, max_length=20, description="Names or URLs")
    message: str = Field(min_length=1, max_length=200_000)
    timeout: float = Field(120, gt=0, le=3600, description="Seconds, for each")

    def claim(self) -> AccessClaim:
        return AccessClaim(", ".join(self.agents))


@tool("Remote", AskAgent, agents=REMOTE_USERS, limits=_LIMITS, missing=unconfigured)
async def ask_agent(call: Call, args: AskAgent) -> Reply:
    """Send a message to an A2A agent and wait for its whole answer. It cannot see your files."""
    return await _ask(call, args)


@tool("Remote", AskAgent, agents=REMOTE_USERS, limits=_LIMITS, missing=unconfigured)
async def ask_agent_stream(call: Call, args: AskAgent) -> Reply:
    """Like ask_agent, and the user sees its progress as it comes."""
    return await _ask(call, args, on_progress=call.stream)


@tool(
    "Remote",
    AskAgents,
    agents=REMOTE_USERS,
    limits="20 agents. Each passes the gate as an `ask_agent` call.",
    missing=unconfigured,
)
async def ask_agents(call: Call, args: AskAgents) -> Reply:
    """Send one message to several A2A agents at once. Each gives an answer or an error."""

    async def ask_one(name: str) -> Reply:
        try:
            await call.shared.gate.admit(call.agent, "ask_agent", _claim_for(name, args.message))
            return await _ask(
                call, AskAgent(agent=name, task="", message=args.message, timeout=args.timeout)
            )
        except KouraiError as error:
            return Reply(f"Error: {error}", ok=False)

    names = list(dict.fromkeys(name for name in args.agents if name))
    replies = await asyncio.gather(*map(ask_one, names))
    parts = (
        f"## {name}\n{clip(reply.text, MAX_OUTPUT // len(names))}"
        for name, reply in zip(names, replies, strict=True)
    )
    answered = sum(reply.ok for reply in replies)
    return Reply("\n\n".join(parts), f"{answered} of {len(names)} answered", ok=answered > 0)


def _claim_for(agent: str, message: str) -> AccessClaim:
    return AccessClaim(
        agent,
        outside=True,
        configured=not _is_url(agent),
        detail=clip(message, _PREVIEW_CHARACTERS),
        also_ruled_as="ask_agent",
    )


def _is_url(agent: str) -> bool:
    return "://" in agent


async def _ask(
    call: Call, args: AskAgent, on_progress: Callable[[str], None] | None = None
) -> Reply:
    """Send the message and follow its task. A timeout or an interruption cancels the task."""
    extras.require("a2a")
    # The A2A client is slow to import, so the first import is kept off the event loop.
    await asyncio.to_thread(importlib.import_module, "kourai_tui.tools.network.peers")
    from kourai_tui.tools.network import peers

    def on_update(update: StreamResponse) -> None:
        if on_progress is None:
            return
        if status := update.status_update.status.message.parts:
            on_progress(inert("\n".join(map(peers.part_as_text, status))) + "\n")
        elif pieces := update.artifact_update.artifact.parts:
            on_progress(inert("".join(piece.text for piece in pieces)))

    task = peers.PeerTask(args.task)
    try:
        async with asyncio.timeout(args.timeout):
            address = await _address_of(call, args.agent)
            with tracing.agent(address.name or "agent", address.url):
                async with peers.reach(address, silence=args.timeout + 1) as peer:
                    try:
                        await peer.send([peers.text(mask(args.message))], task, on_update)
                    except BaseException:
                        await peer.abandon(task)
                        raise
    except TimeoutError:
        raise ToolError(f"{args.agent} did not finish in {args.timeout:g} s.") from None
    return _reply_from(task)


def _reply_from(answer: PeerTask) -> Reply:
    text = mask(inert(clip(answer.text, MAX_OUTPUT)))
    state = answer.state.replace("_", " ")
    if answer.state == "input_required":
        text += f"\n[It waits for an answer. To give one, use ask_agent with task={answer.task!r}.]"
    elif answer.state != "completed":
        text += f"\n[The task ended as {state}.]"
    ok = answer.state in ("completed", "input_required")
    return Reply(text.strip() or "It answered with nothing.", state, ok)


async def _address_of(call: Call, agent: str) -> Address:
    """Look a name up in the settings. Check a URL, which must be public or an allowed host."""
    settings = call.shared.settings
    if not _is_url(agent):
        return addressbook.find(agent, settings)
    url = addressbook.checked(agent, origin=agent)
    parts = urlsplit(url)
    host = parts.hostname or ""
    port = parts.port or addresses.default_port(parts.scheme)
    if not addresses.listed(host, port, settings.web.allow_hosts):
        try:
            found = await asyncio.get_running_loop().getaddrinfo(host, port)
        except (OSError, UnicodeError):
            raise ToolError(f"{host} is not a host that this machine can find.") from None
        ips = [str(socket_address[0]) for *_, socket_address in found]
        if not all(map(addresses.is_public, ips)):
            raise ToolError(f"{host} is a private address. The user can list it under [peers].")
    return Address(url)
