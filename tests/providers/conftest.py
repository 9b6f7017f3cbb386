"""A loopback server, and a provider for it that records its waits instead of sleeping."""

from dataclasses import dataclass, field

import pytest

from kourai_tui.providers import catalog
from kourai_tui.providers.base import Done, ProviderError, Request, ToolSpec, Turn
from kourai_tui.providers.connection import Connection
from kourai_tui.providers.live import LiveProvider
from kourai_tui.state.settings import Settings

READ = ToolSpec("read_file", "Read a file.", {"type": "object", "properties": {"path": {}}})


@dataclass
class Talk:
    """A provider, the waits that it asked for, and the chunks of its latest reply."""

    provider: LiveProvider
    waits: list
    chunks: list = field(default_factory=list)

    async def ask(self, *turns, system="Be brief.", tools=(READ,), **more) -> Done:
        turns = tuple(Turn("user", t) if isinstance(t, str) else t for t in turns or ["Go."])
        self.chunks = []
        async for chunk in self.provider.stream(Request("techne", system, turns, tools, **more)):
            self.chunks.append(chunk)
        assert self.of(Done) == self.chunks[-1:]
        return self.chunks[-1]

    async def error(self, *turns, **more) -> ProviderError:
        with pytest.raises(ProviderError) as caught:
            await self.ask(*turns, **more)
        assert not self.of(Done)
        return caught.value

    def of(self, kind):
        """Return the chunks of one type."""
        return [chunk for chunk in self.chunks if isinstance(chunk, kind)]

    def joined(self, kind):
        return "".join(chunk.text for chunk in self.of(kind))


@pytest.fixture(params=["anthropic", "responses", "chat"])
def protocol(request):
    return request.param


@pytest.fixture
async def connect(server):
    connections = []

    def connect(protocol="chat", model="test-model", url="", name="", **settings) -> Talk:
        chosen = Settings(**settings)
        waits = []
        name = name or {"chat": "openai"}.get(protocol, protocol)
        connections.append(
            Connection(catalog.find(name, chosen, url or server.url), chosen.stall_timeout)
        )

        async def sleep(seconds):
            waits.append(seconds)

        return Talk(LiveProvider(connections[-1], model, chosen, sleep, lambda: 0), waits)

    yield connect
    for connection in connections:
        await connection.close()


@pytest.fixture
def talk(connect, protocol):
    return connect(protocol)
