"""Which providers exist, where each one is, and which model a tier gives an agent."""

import difflib
import functools
import ipaddress
import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from kourai_tui.core.errors import ConfigError
from kourai_tui.state import keys
from kourai_tui.state.settings import ProviderSettings, Settings


@dataclass(frozen=True)
class Service:
    """A provider. `moved` means that the user chose its address."""

    name: str
    label: str
    base_url: str = ""
    protocol: Literal["anthropic", "responses", "chat"] = "chat"
    key_env: str = ""
    local: bool = False
    url_env: str = ""
    prices: str = ""
    ranks: Mapping[str, str] = field(default_factory=dict)
    listed: bool = True
    moved: bool = False
    key_required: bool = False
    tools: Literal["", "native", "text"] = ""

    @property
    def self_hosted(self) -> bool:
        return self.local or self.moved

    @property
    def needs_key(self) -> bool:
        return self.key_required or not self.self_hosted

    @property
    def host(self) -> str:
        """The address for messages, without any password in it."""
        return urlsplit(self.base_url).netloc.rpartition("@")[2]

    @property
    def loopback(self) -> bool:
        host = urlsplit(self.base_url).hostname or ""
        try:
            address = ipaddress.ip_address(host)
        except ValueError:
            return host == "localhost" or host.endswith(".localhost")
        return address.is_loopback or address.is_unspecified

    @property
    def title(self) -> str:
        if self.moved and not self.local:
            return f"The server at {self.host}"
        return f"{self.label} at {self.host}" if self.local else self.label


@functools.cache
def _data() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


@functools.cache
def _built_in() -> dict[str, Service]:
    return {name: Service(name, **row) for name, row in _data()["providers"].items()}


def built_in() -> tuple[Service, ...]:
    """The providers to offer on a set-up screen, at their default addresses."""
    return tuple(service for service in _built_in().values() if service.listed)


def names(settings: Settings) -> list[str]:
    return list({**_built_in(), **settings.providers})


def find(name: str, settings: Settings, base_url: str = "") -> Service:
    """The provider with the user's settings applied. `base_url` wins over them."""
    if name not in names(settings):
        close = difflib.get_close_matches(name, names(settings), 1)
        raise ConfigError(
            f"There is no provider called {name!r}. "
            + (f"Did you mean {close[0]!r}? " if close else "")
            + f"Write the model as provider/id, with one of: {', '.join(names(settings))}."
        )
    own = settings.providers.get(name, ProviderSettings())
    service = _built_in().get(name, Service(name, name))
    address = base_url or own.base_url or _from_environment(service)
    if not address and not service.base_url:
        raise ConfigError(f"Provider {name!r} has no address. Set providers.{name}.base_url.")
    if address and address.rstrip("/").removesuffix("/v1") != service.base_url.removesuffix("/v1"):
        protocol = own.protocol or ("chat" if name == "openai" else service.protocol)
        service = replace(service, base_url=_tidy(address, protocol), protocol=protocol, moved=True)
    return replace(
        service,
        protocol=own.protocol or service.protocol,
        key_env=own.key_env or service.key_env,
        key_required=bool(own.key_env),
        tools=own.tools,
    )


def tier_model(service: Service, tier: str, agent: str) -> str:
    table = _data()["tiers"].get(tier)
    if table is None:
        raise ConfigError(f"There is no tier {tier!r}. Choose cheap, standard or smart.")
    if not service.ranks:
        raise ConfigError(
            f"{service.label} has no default model. Name one as {service.name}/ID, "
            "or pick one with /model."
        )
    return service.ranks[table.get(agent, table["others"])]


def _from_environment(service: Service) -> str:
    address = os.environ.get(service.url_env, "").strip()
    if address and service.local and "://" not in address:
        # OLLAMA_HOST is also what the server binds to, so it is often a bare 0.0.0.0.
        port = "" if ":" in address else f":{urlsplit(service.base_url).port}"
        return f"http://{address.replace('0.0.0.0', '127.0.0.1')}{port}"
    return address


def _tidy(address: str, protocol: str) -> str:
    """The base that the SDK wants, from any of the forms that people paste."""
    try:
        parts = urlsplit(address.strip())
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise ConfigError(
            f"{keys.mask(address)!r} is not a server's address. "
            "Write it like http://127.0.0.1:8080/v1."
        )
    path = parts.path.rstrip("/")
    for ending in ("/chat/completions", "/responses", "/messages"):
        path = path.removesuffix(ending)
    path = path.removesuffix("/v1") if protocol == "anthropic" else path or "/v1"
    return parts._replace(path=path).geturl()
