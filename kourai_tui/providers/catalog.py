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
    """A provider: a row of catalog.toml, with the user's settings applied.

    Attributes:
        name: As in `name/model-id`.
        label: Its name as the user reads it.
        key_env: The variable that holds its key.
        local: It is a program that users run themselves, such as Ollama.
        url_env: A variable that changes its address.
        prices: Its id in `genai-prices`, where that differs from `name`.
        ranks: Its model for each rank that a tier asks for.
        listed: The set-up screen offers it.
        moved: The user chose its address.
        key_required: The user named a variable for its key, so it needs one even if self-hosted.
        tools: How tools reach its models; empty to find that out.
    """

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
        """Whether it may be any server, and so has to be asked what it offers."""
        return self.local or self.moved

    @property
    def needs_key(self) -> bool:
        """Whether it is pointless to call it without a key."""
        return self.key_required or not self.self_hosted

    @property
    def host(self) -> str:
        """The address for messages, without any password in it."""
        return urlsplit(self.base_url).netloc.rpartition("@")[2]

    @property
    def loopback(self) -> bool:
        """Whether its address is on this machine."""
        host = urlsplit(self.base_url).hostname or ""
        try:
            address = ipaddress.ip_address(host)
        except ValueError:
            return host == "localhost" or host.endswith(".localhost")
        return address.is_loopback or address.is_unspecified

    @property
    def title(self) -> str:
        """What to call it at the start of a message, as in "Ollama at 127.0.0.1:11434"."""
        if self.local:
            return f"{self.label} at {self.host}"
        if self.moved:
            return f"The server at {self.host}"
        return self.label


@functools.cache
def _catalog_file() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


@functools.cache
def _built_in_by_name() -> dict[str, Service]:
    return {name: Service(name, **row) for name, row in _catalog_file()["providers"].items()}


def built_in() -> tuple[Service, ...]:
    """The providers to offer on a set-up screen, at their default addresses."""
    return tuple(service for service in _built_in_by_name().values() if service.listed)


def key_variables(settings: Settings) -> set[str]:
    """Return the variables that hold the keys of the built-in providers and of the user's own."""
    built_in_ones = {service.key_env for service in _built_in_by_name().values()}
    return built_in_ones | {provider.key_env for provider in settings.providers.values()}


def names(settings: Settings) -> list[str]:
    """Return the names of the built-in providers and of the user's own."""
    return list({**_built_in_by_name(), **settings.providers})


def find(name: str, settings: Settings, base_url: str = "") -> Service:
    """The provider with the user's settings applied. `base_url` wins over them."""
    if name not in names(settings):
        raise _unknown_provider(name, names(settings))
    own = settings.providers.get(name, ProviderSettings())
    service = _built_in_by_name().get(name, Service(name, name))
    address = base_url or own.base_url or _address_from_environment(service)
    if not address and not service.base_url:
        raise ConfigError(f"Provider {name!r} has no address. Set providers.{name}.base_url.")
    if address and not _is_default_address(address, service):
        # Few of the servers that imitate OpenAI speak its Responses protocol.
        usual = "chat" if name == "openai" else service.protocol
        protocol = own.protocol or usual
        service = replace(
            service, base_url=_base_url_from(address, protocol), protocol=protocol, moved=True
        )
    return replace(
        service,
        protocol=own.protocol or service.protocol,
        key_env=own.key_env or service.key_env,
        key_required=bool(own.key_env),
        tools=own.tools,
    )


def _unknown_provider(name: str, known: list[str]) -> ConfigError:
    close = difflib.get_close_matches(name, known, n=1)
    hint = f"Did you mean {close[0]!r}? " if close else ""
    return ConfigError(
        f"There is no provider called {name!r}. {hint}"
        f"Write the model as provider/id, with one of: {', '.join(known)}."
    )


def _is_default_address(address: str, service: Service) -> bool:
    return address.rstrip("/").removesuffix("/v1") == service.base_url.removesuffix("/v1")


def tier_model(service: Service, tier: str, agent: str) -> str:
    """Return the id of the model that this tier gives the agent at this provider."""
    table = _catalog_file()["tiers"].get(tier)
    if table is None:
        raise ConfigError(f"There is no tier {tier!r}. Choose cheap, standard or smart.")
    if not service.ranks:
        raise ConfigError(
            f"{service.label} has no default model. Name one as {service.name}/ID, "
            "or pick one with /model."
        )
    rank = table.get(agent, table["others"])
    return service.ranks[rank]


def _address_from_environment(service: Service) -> str:
    address = os.environ.get(service.url_env, "").strip()
    if address and service.local and "://" not in address:
        # OLLAMA_HOST is also what the server binds to, so it is often a bare 0.0.0.0.
        port = "" if ":" in address else f":{urlsplit(service.base_url).port}"
        return f"http://{address.replace('0.0.0.0', '127.0.0.1')}{port}"
    return address


def _base_url_from(address: str, protocol: str) -> str:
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
    if protocol == "anthropic":
        # This protocol's own paths begin with /v1.
        path = path.removesuffix("/v1")
    elif not path:
        path = "/v1"
    return parts._replace(path=path).geturl()
