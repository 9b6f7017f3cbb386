"""Asks Crossref, arXiv and OpenAlex about a work, with a cache and at the pace that each asks."""

import asyncio
import contextlib
import dataclasses
import hashlib
import os
import time
import urllib.request
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from kourai_tui import __version__
from kourai_tui.agents.claims.publications import MALFORMED, SERVICES, Publication
from kourai_tui.agents.claims.report import Citation
from kourai_tui.core.errors import ConfigError
from kourai_tui.state import files, paths
from kourai_tui.state.settings import Citations
from kourai_tui.tools.permissions.addresses import is_loopback

VERSION = 1
_DAY = 86_400
_FOUND_SECONDS = 30 * _DAY  # for which an answer is cached
_NOT_FOUND_SECONDS = _DAY
_LONGEST_WAIT = 10.0
_ATTEMPTS = 2


class Unanswered(Exception):
    """The service said neither yes nor no."""


@dataclass
class Services:
    """The client for the three services, to pass to `lookup.look_up`.

    It asks one thing at a time. A service that is out of reach is not tried again.
    """

    settings: Citations
    clock: Callable[[], float] = time.time
    sleep: Callable[[float], Awaitable[None]] = asyncio.sleep
    _down: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in self.settings.urls.keys() - SERVICES.keys():
            raise ConfigError(f"`citations.urls.{name}` is no service. Use {', '.join(SERVICES)}.")

    async def ask(self, name: str, citation: Citation) -> list[Publication]:
        """Return what one service knows of a citation, or raise `Unanswered`."""
        service = SERVICES[name]
        base = self.settings.urls.get(name, service.address).rstrip("/")
        request = service.request(citation)
        digest = hashlib.sha256(ascii((base, request.path, request.query)).encode()).hexdigest()
        cache_file = _cache_folder() / f"{digest[:32]}.json"
        cached = await self._cached(cache_file)
        if cached is not None:
            return cached
        if name in self._down:
            raise Unanswered(self._down[name])
        query = urlencode(request.query | self._credentials(name))
        body = await self._get(name, f"{base}{request.path}?{query}".rstrip("?"))
        try:
            works = [] if body is None else service.read(body)
        except MALFORMED:
            raise Unanswered(f"{service.title} sent an answer that makes no sense") from None
        record = {"at": self.clock(), "works": [dataclasses.asdict(work) for work in works]}
        with contextlib.suppress(files.StorageError):
            await asyncio.to_thread(files.write_json, cache_file, VERSION, record)
        return works

    async def _cached(self, file: Path) -> list[Publication] | None:
        """An earlier answer, or None if there is none that is sound and fresh."""
        with contextlib.suppress(files.StorageError, KeyError, TypeError):
            record = await asyncio.to_thread(files.read_json, file, VERSION)
            lifetime = _FOUND_SECONDS if record["works"] else _NOT_FOUND_SECONDS
            if self.clock() - record["at"] < lifetime:
                return [_restored(**work) for work in record["works"]]
        return None

    def _credentials(self, name: str) -> dict[str, str]:
        """The query parameters that tell a service who is asking."""
        if name == "crossref" and self.settings.email:
            return {"mailto": self.settings.email}
        if name == "openalex" and (key := os.environ.get("OPENALEX_API_KEY")):
            return {"api_key": key}
        return {}

    async def _get(self, name: str, url: str) -> bytes | None:
        """Fetch an answer at the service's pace. None means that it has no such work."""
        import httpx2

        service = SERVICES[name]
        failure = f"{service.title} asks for a pause"
        for _ in range(_ATTEMPTS):
            wait = await asyncio.to_thread(self._book, name, service.gap)
            if wait > _LONGEST_WAIT:
                break
            await self.sleep(wait)
            try:
                async with await asyncio.to_thread(_client, url) as client:
                    response = await client.get(url)
            except (httpx2.HTTPError, httpx2.InvalidURL, OSError):
                failure = f"{service.title} could not be reached"
                break
            pause = _pause(response.headers, service.gap)
            await asyncio.to_thread(self._book, name, pause, from_now=True)
            status = response.status_code
            if status == HTTPStatus.NOT_FOUND and name != "arxiv":  # its "no" is an empty feed
                return None
            if response.is_success:
                return bytes(response.content)
            failure = f"{service.title} answered {status}"
            if status == HTTPStatus.BAD_REQUEST:  # the fault of this one request
                raise Unanswered(failure)
            if status not in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE):
                break
        self._down[name] = failure
        raise Unanswered(failure)

    def _book(self, service: str, gap: float, from_now: bool = False) -> float:
        """Book a request in the file that all processes share, and return the wait for it.

        With `from_now` it books none, and only keeps the next one `gap` seconds off.
        """
        file = _cache_folder() / "pace.json"
        try:
            with files.locked(file):
                booked: dict[str, float] = {}
                with contextlib.suppress(files.StorageError):
                    booked = files.read_json(file, VERSION).get("next", {})
                now = self.clock()
                start = max(now, booked.get(service, now))
                if start - now <= _LONGEST_WAIT:
                    booked[service] = max(start, now + gap) if from_now else start + gap
                    files.write_json(file, VERSION, {"next": booked})
                return start - now
        except files.StorageError:
            return gap


def _cache_folder() -> Path:
    return paths.cache_dir() / "citations"


def _restored(authors: list[str], years: list[int], **rest: str) -> Publication:
    """Rebuild a cached record, whose tuples JSON made lists."""
    return Publication(authors=tuple(authors), years=tuple(years), **rest)


def _client(url: str) -> Any:
    """An HTTP client that talks only to the URL's host. It blocks."""
    import httpx2

    from kourai_tui.tools.network.fetch import certificates

    host = urlsplit(url).hostname or ""
    direct = is_loopback(host) or urllib.request.proxy_bypass(host)

    async def refuse_other_hosts(request: httpx2.Request) -> None:
        if request.url.host != host:  # the user agreed to these services alone
            raise httpx2.ConnectError("redirected to another host")

    return httpx2.AsyncClient(
        headers={"User-Agent": f"Kourai/{__version__}"},
        timeout=15,
        verify=certificates(),
        follow_redirects=True,
        trust_env=not direct,
        event_hooks={"request": [refuse_other_hosts]},
    )


def _pause(headers: Mapping[str, str], gap: float) -> float:
    """The seconds until the next request: `gap`, or more if the response's headers ask."""
    with contextlib.suppress(KeyError, ValueError, ZeroDivisionError):
        interval = float(headers["x-rate-limit-interval"].removesuffix("s"))
        gap = max(gap, interval / int(headers["x-rate-limit-limit"]))
    with contextlib.suppress(KeyError, ValueError):
        gap = max(gap, int(headers["retry-after"]))
    return min(gap, _DAY)
