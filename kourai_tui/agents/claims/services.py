"""Asks Crossref, arXiv and OpenAlex about a work, with a cache and at the pace that each asks."""

import asyncio
import contextlib
import dataclasses
import hashlib
import html
import json
import os
import re
import time
import urllib.request
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlencode, urlsplit
from xml.etree import ElementTree

from kourai_tui import __version__
from kourai_tui.agents.claims.report import Citation
from kourai_tui.core.errors import ConfigError
from kourai_tui.state import files, paths
from kourai_tui.state.settings import Citations
from kourai_tui.tools.permissions.addresses import is_loopback

VERSION = 1
# name: (title, address, seconds between requests)
SERVICES = {
    "crossref": ("Crossref", "https://api.crossref.org", 1.0),
    "arxiv": ("arXiv", "https://export.arxiv.org", 3.0),
    "openalex": ("OpenAlex", "https://api.openalex.org", 0.1),
}
_DAY = 86_400
_LONGEST_WAIT = 10.0
_ATOM = "{http://www.w3.org/2005/Atom}"


@dataclass(frozen=True)
class Publication:
    """`years` holds each that the service gives, such as those online and in print."""

    service: str
    title: str
    authors: tuple[str, ...]
    years: tuple[int, ...]
    abstract: str = ""
    doi: str = ""


class Unanswered(Exception):
    """The service said neither yes nor no."""


@dataclass
class Services:
    """Asks one thing at a time. A service that is out of reach is not tried again."""

    settings: Citations
    clock: Callable[[], float] = time.time
    sleep: Callable[[float], Awaitable[None]] = asyncio.sleep
    _down: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in self.settings.urls.keys() - SERVICES.keys():
            raise ConfigError(f"`citations.urls.{name}` is no service. Use {', '.join(SERVICES)}.")

    async def ask(self, service: str, citation: Citation) -> list[Publication]:
        base = self.settings.urls.get(service, SERVICES[service][1]).rstrip("/")
        path, query = _request(service, citation)
        digest = hashlib.sha256(ascii((base, path, query)).encode()).hexdigest()[:32]
        file = paths.cache_dir() / "citations" / f"{digest}.json"
        with contextlib.suppress(files.StorageError, KeyError, TypeError):
            kept = await asyncio.to_thread(files.read_json, file, VERSION)
            if self.clock() - kept["at"] < (30 if kept["works"] else 1) * _DAY:
                return [_restored(**work) for work in kept["works"]]
        if service in self._down:
            raise Unanswered(self._down[service])
        if service == "crossref" and self.settings.email:
            query["mailto"] = self.settings.email
        if service == "openalex" and (key := os.environ.get("OPENALEX_API_KEY")):
            query["api_key"] = key
        body = await self._get(service, f"{base}{path}?{urlencode(query)}".rstrip("?"))
        try:
            works = _READERS[service](body) if body is not None else []
        except (ValueError, LookupError, TypeError, AttributeError, ElementTree.ParseError):
            raise Unanswered(f"{SERVICES[service][0]} sent an answer that makes no sense") from None
        data = {"at": self.clock(), "works": list(map(dataclasses.asdict, works))}
        with contextlib.suppress(files.StorageError):
            await asyncio.to_thread(files.write_json, file, VERSION, data)
        return works

    async def _get(self, service: str, url: str) -> bytes | None:
        """None means that the service has no such work."""
        import httpx2

        title, _, gap = SERVICES[service]
        why = f"{title} asks for a pause"
        for _ in range(2):
            if (wait := await asyncio.to_thread(self._turn, service, gap)) > _LONGEST_WAIT:
                break
            await self.sleep(wait)
            try:
                async with await asyncio.to_thread(_client, url) as client:
                    response = await client.get(url)
            except (httpx2.HTTPError, httpx2.InvalidURL, OSError):
                why = f"{title} could not be reached"
                break
            await asyncio.to_thread(self._turn, service, _pause(response.headers, gap), True)
            if response.status_code == 404 and service != "arxiv":
                return None
            if response.is_success:
                return bytes(response.content)
            why = f"{title} answered {response.status_code}"
            if response.status_code == 400:
                raise Unanswered(why)
            if response.status_code not in (429, 503):
                break
        self._down[service] = why
        raise Unanswered(why)

    def _turn(self, service: str, gap: float, from_now: bool = False) -> float:
        """Books the next request and returns the wait. The file is shared by all processes."""
        file = paths.cache_dir() / "citations" / "pace.json"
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


def _restored(authors: list[str], years: list[int], **rest: str) -> Publication:
    return Publication(authors=tuple(authors), years=tuple(years), **rest)


def _client(url: str) -> Any:
    import httpx2

    from kourai_tui.tools.network.fetch import certificates

    host = urlsplit(url).hostname or ""
    direct = is_loopback(host) or urllib.request.proxy_bypass(host)

    async def stay(request: httpx2.Request) -> None:
        if request.url.host != host:  # the user agreed to these services alone
            raise httpx2.ConnectError("redirected to another host")

    return httpx2.AsyncClient(
        headers={"User-Agent": f"Kourai/{__version__}"},
        timeout=15,
        verify=certificates(),
        follow_redirects=True,
        trust_env=not direct,
        event_hooks={"request": [stay]},
    )


def _pause(headers: Mapping[str, str], gap: float) -> float:
    with contextlib.suppress(KeyError, ValueError, ZeroDivisionError):
        interval = float(headers["x-rate-limit-interval"].removesuffix("s"))
        gap = max(gap, interval / int(headers["x-rate-limit-limit"]))
    with contextlib.suppress(KeyError, ValueError):
        gap = max(gap, int(headers["retry-after"]))
    return min(gap, _DAY)


def _request(service: str, cited: Citation) -> tuple[str, dict[str, str]]:
    """Only the id, or the names, the year and a title, ever leave the machine."""
    doi = quote(cited.doi or f"10.48550/arxiv.{cited.arxiv}", errors="replace")
    names, year = " ".join(cited.authors), cited.year
    if service == "arxiv":
        dates = f"submittedDate:[{year - 1}01010000 TO {year}12312359]"
        search = " AND ".join([*(f'au:"{name}"' for name in cited.authors), dates])
        query = {"search_query": search, "max_results": "20"}
        return "/api/query", {"id_list": cited.arxiv} if cited.arxiv else query
    if cited.doi or cited.arxiv:
        return f"/works/{'doi:' * (service == 'openalex')}{doi}", {}
    title = " ".join(re.findall(r"\w+", cited.title))
    if service == "crossref":
        dates = f"from-pub-date:{year},until-pub-date:{year}"
        query = {"query.author": names, "filter": dates, "rows": "20"}
        return "/works", query | ({"query.bibliographic": title} if title else {})
    wanted = f"raw_author_name.search:{names},publication_year:{year}"
    query = {"filter": wanted, "sort": "cited_by_count:desc", "per_page": "20"}
    return "/works", query | ({"search": title} if title else {})


def _plain(markup: str | None) -> str:
    return " ".join(html.unescape(re.sub(r"</?[a-z][^<>]*>", " ", markup or "")).split())


def _crossref(body: bytes) -> list[Publication]:
    message, works = json.loads(body)["message"], []
    for item in message.get("items", [message]):
        dates = (item.get(key) or {} for key in ("issued", "published-print", "published-online"))
        years = [year for date in dates for row in date.get("date-parts", ()) for year in row[:1]]
        names = (
            f"{author.get('given', '')} {author.get('family') or author.get('name', '')}".strip()
            for author in item.get("author", ())
        )
        title = _plain(": ".join([*item.get("title", ())[:1], *item.get("subtitle", ())[:1]]))
        dated, abstract = tuple(filter(None, years)), _plain(item.get("abstract"))
        works.append(
            Publication("Crossref", title, tuple(names), dated, abstract, item["DOI"].lower())
        )
    return works


def _openalex(body: bytes) -> list[Publication]:
    data, works = json.loads(body), []
    for item in data.get("results", [data]):
        index = item.get("abstract_inverted_index") or {}
        words = sorted((place, word) for word, places in index.items() for place in places)
        names = tuple(
            (entry.get("author") or {}).get("display_name") or entry.get("raw_author_name") or ""
            for entry in item["authorships"]
        )
        title = _plain(item.get("title") or item.get("display_name"))
        years = tuple(filter(None, [item.get("publication_year")]))
        doi = (item.get("doi") or "").lower().removeprefix("https://doi.org/")
        works.append(
            Publication("OpenAlex", title, names, years, " ".join(w for _, w in words), doi)
        )
    return works


def _arxiv(body: bytes) -> list[Publication]:
    feed, works = ElementTree.fromstring(body), []
    if feed.tag != f"{_ATOM}feed":
        raise ValueError("not a feed")
    for entry in feed.iter(f"{_ATOM}entry"):
        title, summary, published, updated, address = (
            " ".join(entry.findtext(_ATOM + tag, "").split())
            for tag in ("title", "summary", "published", "updated", "id")
        )
        if published and "/api/errors" not in address:  # a malformed id is answered with an entry
            names = tuple(name.text or "" for name in entry.iter(f"{_ATOM}name"))
            years = tuple(int(date[:4]) for date in (published, updated) if date)
            works.append(Publication("arXiv", title, names, years, summary))
    return works


_READERS = {"crossref": _crossref, "arxiv": _arxiv, "openalex": _openalex}
