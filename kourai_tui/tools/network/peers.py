"""Calls an A2A agent with the official client. Import it after `extras.require("a2a")`."""

import asyncio
import contextlib
import json
import uuid
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

import httpx2
from a2a.client import A2ACardResolver, Client, ClientConfig, ClientFactory
from a2a.types import a2a_pb2 as a2a
from a2a.utils.errors import A2AError
from google.protobuf import json_format

from kourai_tui import tracing
from kourai_tui.core.errors import KouraiError
from kourai_tui.state import token
from kourai_tui.tools.network.addressbook import Address

# A Kourai server sends a comment every 15 s, so a longer silence means that it is gone.
SILENCE_SECONDS = 60.0
_CONNECT_SECONDS = 5
_CARD_SECONDS = 10
_CANCEL_SECONDS = 2
_UNFINISHED_STATES = ("unspecified", "submitted", "working")


class PeerError(KouraiError):
    """The agent could not be reached, turned the call down, or was lost."""


@dataclass
class PeerTask:
    """A task on another agent, as its updates have described it so far.

    Attributes:
        task: The task's id; empty until the agent has given one.
        state: The protocol's state in lower case, such as `input_required`.
        said: The parts of the latest status message.
        artifacts: The parts of each artifact, by its id.
    """

    task: str = ""
    state: str = "unspecified"
    said: Sequence[a2a.Part] = ()
    artifacts: dict[str, list[a2a.Part]] = field(default_factory=dict)

    @property
    def parts(self) -> list[a2a.Part]:
        """The parts of every artifact, and then those of the status message."""
        artifact_parts = [part for parts in self.artifacts.values() for part in parts]
        return [*artifact_parts, *self.said]

    @property
    def text(self) -> str:
        """All that the agent has sent, as text, with repeats left out."""
        passages = []
        for parts in (*self.artifacts.values(), self.said):
            # Text that was streamed in pieces is joined again.
            passages.append("".join(part.text for part in parts))
            passages += [part_as_text(part) for part in parts if not part.HasField("text")]
        return "\n".join(dict.fromkeys(passage for passage in passages if passage))

    def raw(self, media_type: str) -> bytes:
        """Return the bytes of the first part of this media type; empty if there is none."""
        return next((part.raw for part in self.parts if part.media_type == media_type), b"")

    def apply(self, update: a2a.StreamResponse) -> None:
        """Bring the task up to date with one update from the stream."""
        if update.HasField("message"):
            self.state = "completed"
            self.said = update.message.parts
        elif update.HasField("task"):
            self.task = update.task.id
            self.artifacts = {
                artifact.artifact_id: list(artifact.parts) for artifact in update.task.artifacts
            }
            self._set_status(update.task.status)
        elif update.HasField("status_update"):
            self._set_status(update.status_update.status)
        elif update.HasField("artifact_update"):
            artifact = update.artifact_update.artifact
            if update.artifact_update.append:
                self.artifacts.setdefault(artifact.artifact_id, []).extend(artifact.parts)
            else:
                self.artifacts[artifact.artifact_id] = list(artifact.parts)

    def _set_status(self, status: a2a.TaskStatus) -> None:
        self.state = a2a.TaskState.Name(status.state).removeprefix("TASK_STATE_").lower()
        self.said = status.message.parts


def part_as_text(part: a2a.Part) -> str:
    """Return a part as a model can read it: text as it is, data as JSON, a file as a note."""
    if part.HasField("data"):
        return json.dumps(json_format.MessageToDict(part.data), ensure_ascii=False)
    if part.HasField("raw"):
        return f"[a file of {len(part.raw):,} bytes: {part.filename or part.media_type}]"
    return part.text or part.url


def text(words: str) -> a2a.Part:
    """Make a text part. Characters that UTF-8 cannot carry are replaced."""
    return a2a.Part(text=words.encode(errors="replace").decode())


def raw(media_type: str, data: bytes) -> a2a.Part:
    """Make a part that holds bytes."""
    return a2a.Part(raw=data, media_type=media_type)


@dataclass
class Peer:
    """An open connection to an A2A agent. `reach` makes one."""

    address: Address
    card: a2a.AgentCard
    client: Client

    async def send(
        self,
        parts: Sequence[a2a.Part],
        answer: PeerTask | None = None,
        on_update: Callable[[a2a.StreamResponse], None] = lambda update: None,
    ) -> PeerTask:
        """Send a message and follow its task until that ends or pauses for input.

        Give `answer` to go on with a task that paused; it is updated in place.
        """
        answer = answer or PeerTask()
        message = a2a.Message(
            message_id=uuid.uuid4().hex, role=a2a.ROLE_USER, task_id=answer.task, parts=parts
        )
        answer.state = "unspecified"
        with _as_peer_error(self.address, "was lost"):
            stream = self.client.send_message(a2a.SendMessageRequest(message=message))
            async with contextlib.aclosing(stream):  # type: ignore[type-var]
                async for update in stream:
                    answer.apply(update)
                    on_update(update)
        if answer.state in _UNFINISHED_STATES:
            raise PeerError(f"{self.address.url} was lost: it stopped before the task was done.")
        return answer

    async def abandon(self, answer: PeerTask) -> None:
        """Cancel the task, unless it has ended, so that nothing more is spent on it."""
        if answer.task and answer.state in (*_UNFINISHED_STATES, "input_required"):
            with contextlib.suppress(PeerError, TimeoutError), _as_peer_error(self.address, ""):
                async with asyncio.timeout(_CANCEL_SECONDS):
                    await self.client.cancel_task(a2a.CancelTaskRequest(id=answer.task))


@contextlib.asynccontextmanager
async def reach(address: Address, silence: float = SILENCE_SECONDS) -> AsyncIterator[Peer]:
    """Connect to an agent. It counts as lost once it has sent nothing for `silence` seconds."""
    # In a thread, because it reads the certificates.
    http = await asyncio.to_thread(
        httpx2.AsyncClient,
        headers=tracing.headers(),
        timeout=httpx2.Timeout(silence, connect=_CONNECT_SECONDS),
        trust_env=not address.is_local,
    )
    async with http:
        with _as_peer_error(address, "cannot be reached"):
            resolver = A2ACardResolver(http, address.url)
            card = await resolver.get_agent_card(http_kwargs={"timeout": _CARD_SECONDS})
            _point_card_at(address, card)
            if address.token:
                http.headers["Authorization"] = f"Bearer {address.token}"
            bindings = ["JSONRPC", "HTTP+JSON"]
            config = ClientConfig(httpx_client=http, supported_protocol_bindings=bindings)
            client = ClientFactory(config).create(card)
        yield Peer(address, card, client)


def _point_card_at(address: Address, card: a2a.AgentCard) -> None:
    """Replace the hosts that the card names with the one that was called.

    Behind a tunnel a card names the wrong port, and no card may redirect the token.
    """
    called = urlsplit(address.url)
    for interface in card.supported_interfaces:
        path = urlsplit(interface.url).path
        if not path.strip("/"):
            path = called.path or "/"
        interface.url = f"{called.scheme}://{called.netloc}{path}"


@contextlib.contextmanager
def _as_peer_error(address: Address, what: str) -> Iterator[None]:
    """Turn the client's errors into a `PeerError` that says "URL `what`: cause"."""
    try:
        yield
    except (A2AError, httpx2.HTTPError, json_format.Error, ValueError) as error:
        cause = error.__cause__ or error
        if isinstance(cause, httpx2.HTTPStatusError):
            raise PeerError(_describe_refusal(address, cause.response)) from error
        if isinstance(cause, httpx2.ConnectError):
            raise PeerError(f"{address.url} cannot be reached. Is its server running?") from error
        raise PeerError(f"{address.url} {what}: {str(cause) or type(cause).__name__}.") from error


def _describe_refusal(address: Address, response: httpx2.Response) -> str:
    if response.status_code in (401, 403):
        if not address.name:
            return f"{address.url} wants a token. The user can list it under [peers] and set one."
        variable = token.variable_for(address.name)
        return f"{address.url} refused the token. Set {variable} to the one that it was given."
    if response.status_code == 413:
        return f"{address.url} takes no request this large. Raise --max-mb on its server."
    return f"{address.url} answered HTTP {response.status_code}. Is it an A2A agent?"
