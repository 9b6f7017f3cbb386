"""Where a named A2A agent is, and which token may be sent there."""

from dataclasses import dataclass, field
from urllib.parse import urlsplit

from kourai_tui.core.errors import ConfigError
from kourai_tui.state import token
from kourai_tui.state.settings import Settings
from kourai_tui.tools.permissions.addresses import is_loopback


@dataclass(frozen=True)
class Address:
    """Where an A2A agent is. One that was given as a bare URL has no name and no token."""

    url: str
    name: str = ""
    token: str = field(default="", repr=False)

    @property
    def is_local(self) -> bool:
        """Whether the agent is on this machine, and so is reached without a proxy."""
        return is_loopback(urlsplit(self.url).hostname)


def unconfigured(settings: Settings) -> str:
    """Say what the user must set up for the remote tools; empty if something is set up."""
    if settings.machines or settings.agents or settings.peers:
        return ""
    return "List a machine under [machines], or an agent under [agents]."


def find(name: str, settings: Settings) -> Address:
    """Look an agent up by name. Kourai's own token goes only to addresses under `[agents]`."""
    if name in settings.agents:
        url = checked(settings.agents[name], f"`agents.{name}`")
        return Address(url, name, token.of(name) or token.own())
    if name in settings.peers:
        return Address(checked(settings.peers[name], f"`peers.{name}`"), name, token.of(name))
    known = ", ".join([*settings.agents, *settings.peers]) or "none"
    raise ConfigError(f"No agent is named {name!r}. Give a URL, or one of these: {known}.")


def checked(url: str, origin: str) -> str:
    """Return the URL in its full form, or raise a `ConfigError` that names its `origin`."""
    if "://" not in url:
        url = f"http://{url}"
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url.rstrip("/")
    except ValueError:
        pass
    raise ConfigError(f"{origin} is no address. Write it like http://127.0.0.1:10003.")
