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
SILENCE = 60.0
_OPEN = ("unspecified", "submitted", "working")


class PeerError(KouraiError):
    """The agent could not be reached, turned the call down, or was lost."""


@dataclass
class PeerTask:
    """How a task stands. `state` is the protocol's, as in `input_required`."""

    task: str = ""
    state: str = "unspecified"
    said: Sequence[a2a.Part] = ()
    artifacts: dict[str, list[a2a.Part]] = field(default_factory=dict)

    @property
    def parts(self) -> list[a2a.Part]:
        return [*(part for parts in self.artifacts.values() for part in parts), *self.said]

    @property
    def text(self) -> str:
        return "\n".join(dict.fromkeys(filter(None, map(in_words, self._readable()))))

    def raw(self, media_type: str) -> bytes:
        return next((part.raw for part in self.parts if part.media_type == media_type), b"")

    def take(self, update: a2a.StreamResponse) -> None:
        if update.HasField("message"):
            self.state, self.said = "completed", update.message.parts
        elif update.HasField("task"):
            self.task = update.task.id
            self.artifacts = {a.artifact_id: list(a.parts) for a in update.task.artifacts}
            self._stand(update.task.status)
        elif update.HasField("status_update"):
            self._stand(update.status_update.status)
        elif update.HasField("artifact_update"):
            piece = update.artifact_update.artifact
            earlier = self.artifacts.get(piece.artifact_id, []) * update.artifact_update.append
            self.artifacts[piece.artifact_id] = [*earlier, *piece.parts]

    def _stand(self, status: a2a.TaskStatus) -> None:
        self.state = a2a.TaskState.Name(status.state).removeprefix("TASK_STATE_").lower()
        self.said = status.message.parts

    def _readable(self) -> list[a2a.Part]:
        """Text that was streamed in pieces is joined again."""
        joined: list[a2a.Part] = []
        for parts in (*self.artifacts.values(), self.said):
            joined.append(a2a.Part(text="".join(part.text for part in parts)))
            joined += [part for part in parts if not part.HasField("text")]
        return joined


def in_words(part: a2a.Part) -> str:
    if part.HasField("data"):
        return json.dumps(json_format.MessageToDict(part.data), ensure_ascii=False)
    if part.HasField("raw"):
        return f"[a file of {len(part.raw):,} bytes: {part.filename or part.media_type}]"
    return part.text or part.url


def text(words: str) -> a2a.Part:
    return a2a.Part(text=words.encode(errors="replace").decode())


def raw(media_type: str, data: bytes) -> a2a.Part:
    return a2a.Part(raw=data, media_type=media_type)


@dataclass
class Peer:
    address: Address
    card: a2a.AgentCard
    client: Client

    async def send(
        self,
        parts: Sequence[a2a.Part],
        answer: PeerTask | None = None,
        hear: Callable[[a2a.StreamResponse], None] = lambda update: None,
    ) -> PeerTask:
        """Follow one message until its task ends or pauses. `answer` is a task to go on with."""
        answer = answer or PeerTask()
        message = a2a.Message(
            message_id=uuid.uuid4().hex, role=a2a.ROLE_USER, task_id=answer.task, parts=parts
        )
        answer.state = "unspecified"
        with _explained(self.address, "was lost"):
            stream = self.client.send_message(a2a.SendMessageRequest(message=message))
            async with contextlib.aclosing(stream):  # type: ignore[type-var]
                async for update in stream:
                    answer.take(update)
                    hear(update)
        if answer.state in _OPEN:
            raise PeerError(f"{self.address.url} was lost: it stopped before the task was done.")
        return answer

    async def abandon(self, answer: PeerTask) -> None:
        """Cancel the task, unless it has ended, so that nothing more is spent on it."""
        if answer.task and answer.state in (*_OPEN, "input_required"):
            with contextlib.suppress(PeerError, TimeoutError), _explained(self.address, ""):
                async with asyncio.timeout(2):
                    await self.client.cancel_task(a2a.CancelTaskRequest(id=answer.task))


@contextlib.asynccontextmanager
async def reach(address: Address, silence: float = SILENCE) -> AsyncIterator[Peer]:
    headers = tracing.headers()
    place = urlsplit(address.url)
    http = await asyncio.to_thread(  # it reads the certificates
        httpx2.AsyncClient,
        headers=headers,
        timeout=httpx2.Timeout(silence, connect=5),
        trust_env=not address.is_local,
    )
    async with http:
        with _explained(address, "cannot be reached"):
            resolver = A2ACardResolver(http, address.url)
            card = await resolver.get_agent_card(http_kwargs={"timeout": 10})
            # Behind a tunnel a card names the wrong port, and no card may redirect the token.
            for interface in card.supported_interfaces:
                path = urlsplit(interface.url).path.strip("/") and urlsplit(interface.url).path
                interface.url = f"{place.scheme}://{place.netloc}{path or place.path or '/'}"
            if address.token:
                http.headers["Authorization"] = f"Bearer {address.token}"
            bindings = ["JSONRPC", "HTTP+JSON"]
            config = ClientConfig(httpx_client=http, supported_protocol_bindings=bindings)
            client = ClientFactory(config).create(card)
        yield Peer(address, card, client)


@contextlib.contextmanager
def _explained(address: Address, what: str) -> Iterator[None]:
    try:
        yield
    except (A2AError, httpx2.HTTPError, json_format.Error, ValueError) as error:
        cause = error.__cause__ or error
        if isinstance(cause, httpx2.HTTPStatusError):
            raise PeerError(_refusal(address, cause.response)) from error
        if isinstance(cause, httpx2.ConnectError):
            raise PeerError(f"{address.url} cannot be reached. Is its server running?") from error
        raise PeerError(f"{address.url} {what}: {str(cause) or type(cause).__name__}.") from error


def _refusal(address: Address, response: httpx2.Response) -> str:
    if response.status_code in (401, 403):
        if not address.name:
            return f"{address.url} wants a token. The user can list it under [peers] and set one."
        variable = token.variable_for(address.name)
        return f"{address.url} refused the token. Set {variable} to the one that it was given."
    if response.status_code == 413:
        return f"{address.url} takes no request this large. Raise --max-mb on its server."
    return f"{address.url} answered HTTP {response.status_code}. Is it an A2A agent?"
