"""One official SDK client for one server. The only module that imports an SDK."""

import asyncio
import contextlib
import importlib
import json
import os
import ssl
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from typing import Any

from kourai_tui.core.errors import ConfigError
from kourai_tui.providers import faults
from kourai_tui.providers.base import ProviderError
from kourai_tui.providers.catalog import Service
from kourai_tui.providers.wire import Json, StreamError
from kourai_tui.state import keys

_AUTHORITY_FILES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


class Connection:
    """Calls raise `faults.Failure`. `stall_timeout` is how long a reply may stay silent.

    Replies are read as plain JSON: the SDKs' typed events cost more than the rest of a stream's
    handling, and compatible servers do not keep to them.
    """

    def __init__(self, service: Service, stall_timeout: float = 0, key: str = "") -> None:
        self.service = service
        # A local server says nothing while it reads a long prompt.
        self.stall_timeout = stall_timeout or (600 if service.local or service.loopback else 240)
        self._key = keys.Key(key, "the set-up screen") if key else None
        self._client: Any = None
        self._stream_type: Any = None
        self._errors: tuple[type[Exception], ...] = ()
        self._used = False
        self._building = threading.Lock()

    async def open(self) -> None:
        if self._client is None:
            await asyncio.to_thread(self._build)

    async def close(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            await client.close()

    async def fetch(self, path: str, timeout: float, body: Json | None = None) -> Any:
        """The JSON at a path or a full address; with a `body`, by POST."""
        await self.open()
        options = {"timeout": timeout}
        with self._explained(timeout):
            if body is None:
                found = await self._send(self._client.get, path, options=options)
            else:
                found = await self._send(self._client.post, path, body=body, options=options)
        if isinstance(found, str):
            raise self._not_a_stream(found)
        return found

    async def events(self, path: str, body: Json, agent: str) -> AsyncGenerator[Json]:
        await self.open()
        with self._explained(self.stall_timeout):
            stream = await self._send(
                self._client.post,
                path,
                body=body,
                options={"headers": {"X-Kourai-Agent": agent.lower()}},
                stream=True,
                stream_cls=self._stream_type,
            )
            async with stream:
                kind = stream.response.headers.get("content-type", "")
                if "html" in kind or "application/json" in kind:
                    whole = await stream.response.aread()
                    raise self._not_a_stream(whole.decode(errors="replace"))
                async for event in stream:
                    yield event

    def refusal(self, error: Exception) -> faults.Failure:
        """Explain an SDK's error, or a `StreamError`, that holds the server's answer."""
        response = getattr(error, "response", None)
        status, headers = (response.status_code, response.headers) if response else (200, {})
        source = self._key.source if self._key else ""
        return faults.refusal(self.service, status, getattr(error, "body", ""), headers, source)

    async def _send(self, method: Callable[..., Awaitable[Any]], path: str, **given: Any) -> Any:
        """A server may close a kept connection just as it is used again; llama.cpp often does."""
        reused, self._used = self._used, True
        try:
            return await method(path, cast_to=object, **given)
        except self._errors as error:
            if not (reused and faults.hung_up(error)):
                raise
        return await method(path, cast_to=object, **given)

    def _not_a_stream(self, text: str) -> faults.Failure:
        if text.lstrip().startswith("<"):
            return self.refusal(StreamError(text))
        with contextlib.suppress(ValueError):
            if isinstance(body := json.loads(text), dict) and body.get("error"):
                return self.refusal(StreamError(body))
        return faults.garbled(self.service)

    @contextlib.contextmanager
    def _explained(self, stall_timeout: float) -> Iterator[None]:
        try:
            yield
        except self._errors as error:
            if hasattr(error, "status_code") or getattr(error, "body", None) is not None:
                raise self.refusal(error) from None
            raise faults.no_answer(self.service, error, stall_timeout) from None
        except (ValueError, RecursionError):
            raise faults.garbled(self.service) from None

    def _build(self) -> None:
        """Runs in a thread: imports take a second, and a keyring may wait to be unlocked."""
        with self._building:
            if self._client is not None:
                return
            import httpx2

            options: Json = {
                "api_key": self._secret(),
                "base_url": self.service.base_url,
                "max_retries": 0,
                "timeout": httpx2.Timeout(self.stall_timeout, connect=10),
            }
            if self.service.protocol == "anthropic":
                import anthropic

                options["http_client"] = self._http(anthropic.DefaultAsyncHttpxClient)
                options["default_headers"] = self._withheld("anthropic", anthropic.omit)
                client: Any = anthropic.AsyncAnthropic(open_telemetry=False, **options)
                self._stream_type = anthropic.AsyncStream[object]
                failed: type[Exception] = anthropic.APIError
            else:
                import openai

                options["http_client"] = self._http(openai.DefaultAsyncHttpxClient)
                options["default_headers"] = self._withheld("openai", openai.omit)
                client = openai.AsyncOpenAI(admin_api_key="", **options)
                self._stream_type, failed = openai.AsyncStream[object], openai.APIError
            self._errors = (failed, httpx2.HTTPError, OSError)
            # The first request would import this on the event loop.
            with contextlib.suppress(ImportError):
                importlib.import_module("anyio._backends._asyncio")
            self._client = client

    def _secret(self) -> str:
        service = self.service
        self._key = self._key or keys.find(service.name, service.key_env)
        if self._key:
            return keys.remember(
                keys.validated(self._key.value, f"The key from {self._key.source}")
            )
        if service.needs_key:
            raise no_key(service)
        # Given no key, an SDK would look for credentials of its own.
        return "none"

    def _withheld(self, maker: str, omit: object) -> dict[str, object]:
        """An SDK adds headers from its maker's variables, which are not for other providers."""
        if maker in (self.service.name, self.service.prices):
            return {}
        lines = os.environ.get(f"{maker.upper()}_CUSTOM_HEADERS", "").splitlines()
        names = [line.partition(":")[0].strip() for line in lines if ":" in line]
        headers = dict.fromkeys([*names, "OpenAI-Organization", "OpenAI-Project"], omit)
        own = {"authorization": f"Bearer {self._secret()}", "x-api-key": self._secret()}
        return {name: own.get(name.lower(), value) for name, value in headers.items()}

    def _http(self, client_type: Any) -> Any:
        import httpx2

        try:
            return client_type(
                verify=_authorities() or httpx2.create_ssl_context(),
                trust_env=not self.service.loopback,
                # A redirect would carry the key and the code to a host that nobody chose.
                follow_redirects=False,
                limits=httpx2.Limits(max_connections=32, keepalive_expiry=60),
            )
        except ImportError:
            raise ConfigError(
                "A SOCKS proxy is set, which needs the socksio package in Kourai's environment. "
                "Install it, or unset ALL_PROXY."
            ) from None
        except (ValueError, httpx2.InvalidURL):
            raise ConfigError(
                "HTTPS_PROXY, HTTP_PROXY or ALL_PROXY is not a proxy's address. "
                "Write it like http://proxy:3128."
            ) from None


def no_key(service: Service) -> ProviderError:
    return ProviderError("no_key", f"{service.label} needs a key. {faults.key_advice(service)}")


def _authorities() -> ssl.SSLContext | None:
    for name in _AUTHORITY_FILES:
        if path := os.environ.get(name):
            try:
                context = ssl.create_default_context()
                context.load_verify_locations(path)
            except OSError:
                raise ConfigError(
                    f"{name} names {path}, which is not a readable file of certificates. "
                    "Correct it or unset it."
                ) from None
            return context
    return None
