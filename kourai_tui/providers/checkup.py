"""Lists a provider's models and tests a connection, for the set-up screen and the doctor."""

import re
from dataclasses import dataclass

from kourai_tui.core.errors import KouraiError
from kourai_tui.core.plaintext import inert
from kourai_tui.providers import catalog, faults, probe
from kourai_tui.providers.connection import Connection
from kourai_tui.providers.live import LiveProvider
from kourai_tui.state.settings import Settings

_COMFORTABLE_WINDOW = 8000
_NOT_FOR_CHAT = re.compile(r"embed|whisper|\btts\b|dall-e|moderation|transcribe|gpt-image|rerank")


@dataclass(frozen=True)
class ConnectionCheck:
    """`tools` is False where they go in the prompt instead; `message` says so, or what failed."""

    ok: bool
    message: str
    tools: bool = False
    context_window: int = 0


async def list_models(
    provider: str, *, key: str = "", base_url: str = "", settings: Settings | None = None
) -> list[str]:
    """The ids that the provider offers, without its prefix. Raises a `KouraiError`.

    With no `key`, the usual one is used.
    """
    connection = Connection(catalog.find(provider, settings or Settings(), base_url), key=key)
    try:
        rows = await probe.models(connection, timeout=15)
    except faults.Failure as failure:
        raise failure.final() from None
    finally:
        await connection.close()
    ids = {inert(row["id"]) for row in rows if row.get("lifecycle") != "retired"}
    return sorted(name for name in ids if not _NOT_FOR_CHAT.search(name))


async def check(
    provider: str,
    model: str = "",
    *,
    key: str = "",
    base_url: str = "",
    settings: Settings | None = None,
) -> ConnectionCheck:
    """Send the model at most two tiny requests. Never raises.

    `provider` may be a whole `provider/id`. With no model, the tier's model for Techne is tried.
    """
    settings = settings or Settings()
    if not model:
        provider, _, model = provider.partition("/")
    try:
        service = catalog.find(provider, settings, base_url)
        model = model or catalog.tier_model(service, settings.tier, "techne")
    except KouraiError as error:
        return ConnectionCheck(False, str(error))
    connection = Connection(service, settings.stall_timeout or 120, key)
    live = LiveProvider(connection, model, settings)
    try:
        tools = await live.passes_tools("doctor")
        window = await live.context_window()
    except faults.Failure as failure:
        return ConnectionCheck(False, str(failure.final()))
    except KouraiError as error:
        return ConnectionCheck(False, str(error))
    finally:
        await connection.close()
    notes = [f"{live.model} answers."]
    if not tools:
        notes.append("The server passes no tools to it, so Kourai describes them in the prompt.")
    if 0 < window < _COMFORTABLE_WINDOW:
        notes.append(f"Its context of {window:,} tokens is tight. {faults.window_advice(provider)}")
    return ConnectionCheck(True, " ".join(notes), tools, window)
