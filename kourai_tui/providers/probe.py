"""Asks a server what it really offers: its models, their context size and tool support."""

import asyncio
from dataclasses import dataclass
from typing import Any

from kourai_tui.providers.connection import Connection
from kourai_tui.providers.faults import Failure, garbled
from kourai_tui.providers.wire import Json

_QUICK = 2.0
_WINDOW_FIELDS = (
    "max_model_len",
    "context_length",
    "context_window",
    "max_input_tokens",
    "max_context_length",
)


@dataclass(frozen=True)
class ServerFacts:
    """`tools` is None where the server does not say. `loaded` is False until the model is."""

    server: str = ""
    window: int = 0
    tools: bool | None = None
    loaded: bool = True

    @property
    def truncates(self) -> bool:
        """Whether the server cuts a long prompt without a word."""
        return self.server in ("ollama", "lmstudio")


async def models(connection: Connection, timeout: float) -> list[Json]:
    anthropic = connection.service.protocol == "anthropic"
    found = await connection.fetch("/v1/models?limit=1000" if anthropic else "/models", timeout)
    if not isinstance(found, list) and not (isinstance(found, dict) and "data" in found):
        raise garbled(connection.service)
    return [row for row in _rows(found, "data") if isinstance(row.get("id"), str)]


async def facts(connection: Connection, model: str) -> ServerFacts | None:
    """None if the server could not be reached, so that it is worth asking again."""
    try:
        rows = await models(connection, _QUICK)
    except Failure as failure:
        if failure.fault == "unreachable" and failure.attempts > 1 and connection.service.loopback:
            return None
        rows = []
    if connection.service.self_hosted:
        asked = (ask(connection, model) for ask in (_llamacpp, _ollama, _lmstudio))
        for found in await asyncio.gather(*asked):
            if found:
                return found
    row = next((row for row in rows if row["id"] == model), {})
    window = next(filter(None, (_size(row.get(name)) for name in _WINDOW_FIELDS)), 0)
    server = "vllm" if "max_model_len" in row else ""
    return ServerFacts(server, window, _offers(row.get("supported_parameters"), "tools"))


async def load_ollama(connection: Connection, model: str) -> None:
    """Ollama settles a model's context size only as it loads it, which an empty prompt does."""
    await _ask(
        connection, "/api/generate", {"model": model, "stream": False}, connection.stall_timeout
    )


async def _llamacpp(connection: Connection, model: str) -> ServerFacts | None:
    match await _ask(connection, "/props"):
        case {"default_generation_settings": {"n_ctx": size}} as props:
            caps = props.get("chat_template_caps")
            tools = caps.get("supports_tools") if isinstance(caps, dict) else None
            return ServerFacts("llamacpp", _size(size), tools)
    return None


async def _ollama(connection: Connection, model: str) -> ServerFacts | None:
    running = await _ask(connection, "/api/ps")
    if "models" not in running:
        return None
    shown = await _ask(connection, "/api/show", {"model": model})
    tools = _offers(shown.get("capabilities"), "tools")
    for row in _rows(running, "models"):
        if row.get("name") in (model, f"{model}:latest"):
            # Versions that report no size had a default of 4,096 or less.
            return ServerFacts("ollama", _size(row.get("context_length")) or 4096, tools)
    return ServerFacts("ollama", 0, tools, loaded=bool(shown.get("remote_host")))


async def _lmstudio(connection: Connection, model: str) -> ServerFacts | None:
    for row in _rows(await _ask(connection, "/api/v0/models"), "data"):
        if row.get("id") == model:
            window = _size(row.get("loaded_context_length"))
            return ServerFacts("lmstudio", window, loaded=row.get("state") == "loaded")
    return None


async def _ask(
    connection: Connection, path: str, body: Json | None = None, timeout: float = _QUICK
) -> Json:
    root = connection.service.base_url.removesuffix("/v1")
    try:
        found = await connection.fetch(root + path, timeout, body)
    except Failure:
        return {}
    return found if isinstance(found, dict) else {}


def _rows(found: Any, name: str) -> list[Json]:
    rows = found.get(name) if isinstance(found, dict) else found
    return [row for row in rows if isinstance(row, dict)] if isinstance(rows, list) else []


def _size(value: object) -> int:
    return value if isinstance(value, int) and value > 0 else 0


def _offers(listed: object, name: str) -> bool | None:
    return name in listed if isinstance(listed, list) else None
