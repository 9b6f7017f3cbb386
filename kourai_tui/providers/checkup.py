"""Lists a provider's models and tests a connection, for the set-up screen and the doctor."""

import re
from dataclasses import dataclass

from kourai_tui.core.errors import KouraiError
from kourai_tui.core.plaintext import inert
from kourai_tui.providers import catalog, faults, probe
from kourai_tui.providers.connection import Connection
from kourai_tui.providers.live import LiveProvider
from kourai_tui.state.settings import Settings

_LISTING_SECONDS = 15
_DEFAULT_STALL_SECONDS = 120
# A smaller context than this gets a warning.
_COMFORTABLE_WINDOW = 8000
_NOT_FOR_CHAT = re.compile(r"embed|whisper|\btts\b|dall-e|moderation|transcribe|gpt-image|rerank")


@dataclass(frozen=True)
class ConnectionCheck:
    """What a test of a connection found.

    Attributes:
        message: What works or what failed, for the user.
        tools: The server passes tools to the model. If not, they are described in the prompt.
        context_window: The model's context in tokens, or 0 where that is unknown.
    """

    ok: bool
    message: str
    tools: bool = False
    context_window: int = 0


async def list_models(
    provider: str, *, key: str = "", base_url: str = "", settings: Settings | None = None
) -> list[str]:
    """Return the ids of the provider's chat models, without the `provider/` prefix.

    With no `key`, the usual one is used. Raises a `KouraiError` if the server does not answer.
    """
    connection = Connection(catalog.find(provider, settings or Settings(), base_url), key=key)
    try:
        rows = await probe.models(connection, timeout=_LISTING_SECONDS)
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
    """Test a model with at most two tiny requests. A failure is returned, never raised.

    `provider` may be a whole `provider/id`. With no model, the tier's model for Techne is tried.
    """
    settings = settings or Settings()
    if not model:
        provider, _, model = provider.partition("/")
    try:
        service = catalog.find(provider, settings, base_url)
        model = model or catalog.tier_model(service, settings.tier, "techne")
    except KouraiError as error:
        return ConnectionCheck(ok=False, message=str(error))
    connection = Connection(service, settings.stall_timeout or _DEFAULT_STALL_SECONDS, key)
    live = LiveProvider(connection, model, settings)
    try:
        tools = await live.passes_tools("doctor")
        window = await live.context_window()
    except faults.Failure as failure:
        return ConnectionCheck(ok=False, message=str(failure.final()))
    except KouraiError as error:
        return ConnectionCheck(ok=False, message=str(error))
    finally:
        await connection.close()
    notes = [f"{live.model} answers."]
    if not tools:
        notes.append("The server passes no tools to it, so Kourai describes them in the prompt.")
    if 0 < window < _COMFORTABLE_WINDOW:
        notes.append(f"Its context of {window:,} tokens is tight. {faults.window_advice(provider)}")
    return ConnectionCheck(ok=True, message=" ".join(notes), tools=tools, context_window=window)
