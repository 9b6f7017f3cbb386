"""Where a named A2A agent is, and which token may be sent there."""

from dataclasses import dataclass, field
from urllib.parse import urlsplit

from kourai_tui.core.errors import ConfigError
from kourai_tui.state import token
from kourai_tui.state.settings import Settings
from kourai_tui.tools.permissions.addresses import is_loopback


@dataclass(frozen=True)
class Address:
    url: str
    name: str = ""
    token: str = field(default="", repr=False)

    @property
    def is_local(self) -> bool:
        return is_loopback(urlsplit(self.url).hostname)


def unconfigured(settings: Settings) -> str:
    configured = settings.machines or settings.agents or settings.peers
    return "" if configured else "List a machine under [machines], or an agent under [agents]."


def find(name: str, settings: Settings) -> Address:
    """Kourai's own token goes only to the addresses under `[agents]`."""
    if name in settings.agents:
        url = checked(settings.agents[name], f"`agents.{name}`")
        return Address(url, name, token.of(name) or token.own())
    if name in settings.peers:
        return Address(checked(settings.peers[name], f"`peers.{name}`"), name, token.of(name))
    known = ", ".join([*settings.agents, *settings.peers]) or "none"
    raise ConfigError(f"No agent is named {name!r}. Give a URL, or one of these: {known}.")


def checked(url: str, origin: str) -> str:
    url = url if "://" in url else f"http://{url}"
    try:
        place = urlsplit(url)
        if place.scheme in ("http", "https") and place.hostname and place.port != 0:
            return url.rstrip("/")
    except ValueError:
        pass
    raise ConfigError(f"{origin} is no address. Write it like http://127.0.0.1:10003.")
