"""The APIs of Crossref, arXiv and OpenAlex: how to ask each about a work, and read its answer.

A request holds only the work's id, or its authors, year and title.
"""

import html
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote
from xml.etree import ElementTree

from kourai_tui.agents.claims.report import Citation

# What reading an answer of the wrong shape may raise.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, ElementTree.ParseError)
_SEARCH_RESULTS = "20"
_ATOM = "{http://www.w3.org/2005/Atom}"


@dataclass(frozen=True)
class Publication:
    """One service's record of a work. The field names are stored in the cache.

    `years` holds each year that the service gives, such as those online and in print.
    """

    service: str
    title: str
    authors: tuple[str, ...]
    years: tuple[int, ...]
    abstract: str = ""
    doi: str = ""


@dataclass(frozen=True)
class ServiceRequest:
    """The path and the query of a GET request."""

    path: str
    query: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class CitationService:
    """One service. `gap` is the seconds that it wants between two requests."""

    title: str
    address: str
    gap: float
    request: Callable[[Citation], ServiceRequest]
    read: Callable[[bytes], list[Publication]]


def _crossref_request(cited: Citation) -> ServiceRequest:
    if cited.has_id:
        return ServiceRequest(f"/works/{_quoted_doi(cited)}")
    query = {
        "query.author": " ".join(cited.authors),
        "filter": f"from-pub-date:{cited.year},until-pub-date:{cited.year}",
        "rows": _SEARCH_RESULTS,
    }
    if title := _title_words(cited):
        query["query.bibliographic"] = title
    return ServiceRequest("/works", query)


def _read_crossref(body: bytes) -> list[Publication]:
    message = json.loads(body)["message"]
    works = []
    for item in message.get("items", [message]):  # a search, or else one work
        title = ": ".join([*item.get("title", ())[:1], *item.get("subtitle", ())[:1]])
        work = Publication(
            "Crossref",
            _without_markup(title),
            authors=tuple(map(_crossref_name, item.get("author", ()))),
            years=_crossref_years(item),
            abstract=_without_markup(item.get("abstract")),
            doi=item["DOI"].lower(),
        )
        works.append(work)
    return works


def _crossref_name(author: dict[str, Any]) -> str:
    family = author.get("family") or author.get("name", "")  # an organisation has only a name
    return f"{author.get('given', '')} {family}".strip()


def _crossref_years(item: dict[str, Any]) -> tuple[int, ...]:
    years = []
    for key in ("issued", "published-print", "published-online"):
        for year_month_day in (item.get(key) or {}).get("date-parts", ()):
            years += year_month_day[:1]
    return tuple(year for year in years if year)


def _openalex_request(cited: Citation) -> ServiceRequest:
    if cited.has_id:
        return ServiceRequest(f"/works/doi:{_quoted_doi(cited)}")
    query = {
        "filter": f"raw_author_name.search:{' '.join(cited.authors)},publication_year:{cited.year}",
        "sort": "cited_by_count:desc",
        "per_page": _SEARCH_RESULTS,
    }
    if title := _title_words(cited):
        query["search"] = title
    return ServiceRequest("/works", query)


def _read_openalex(body: bytes) -> list[Publication]:
    data = json.loads(body)
    works = []
    for item in data.get("results", [data]):  # a search, or else one work
        year = item.get("publication_year")
        work = Publication(
            "OpenAlex",
            _without_markup(item.get("title") or item.get("display_name")),
            authors=tuple(map(_openalex_name, item["authorships"])),
            years=(year,) if year else (),
            abstract=_openalex_abstract(item.get("abstract_inverted_index") or {}),
            doi=(item.get("doi") or "").lower().removeprefix("https://doi.org/"),
        )
        works.append(work)
    return works


def _openalex_name(authorship: dict[str, Any]) -> str:
    author = authorship.get("author") or {}
    return author.get("display_name") or authorship.get("raw_author_name") or ""


def _openalex_abstract(places_by_word: dict[str, list[int]]) -> str:
    placed = [(place, word) for word, places in places_by_word.items() for place in places]
    return " ".join(word for _, word in sorted(placed))


def _arxiv_request(cited: Citation) -> ServiceRequest:
    if cited.arxiv:
        return ServiceRequest("/api/query", {"id_list": cited.arxiv})
    terms = [f'au:"{name}"' for name in cited.authors]
    # A preprint may be a year older than the publication that is cited.
    terms.append(f"submittedDate:[{cited.year - 1}01010000 TO {cited.year}12312359]")
    query = {"search_query": " AND ".join(terms), "max_results": _SEARCH_RESULTS}
    return ServiceRequest("/api/query", query)


def _read_arxiv(body: bytes) -> list[Publication]:
    feed = ElementTree.fromstring(body)
    if feed.tag != f"{_ATOM}feed":
        raise ValueError("not a feed")
    works = []
    for entry in feed.iter(f"{_ATOM}entry"):
        published = _atom_text(entry, "published")
        # A malformed id is answered with an entry too.
        if not published or "/api/errors" in _atom_text(entry, "id"):
            continue
        dates = (published, _atom_text(entry, "updated"))
        work = Publication(
            "arXiv",
            _atom_text(entry, "title"),
            authors=tuple(name.text or "" for name in entry.iter(f"{_ATOM}name")),
            years=tuple(int(date[:4]) for date in dates if date),
            abstract=_atom_text(entry, "summary"),
        )
        works.append(work)
    return works


def _atom_text(entry: ElementTree.Element, tag: str) -> str:
    return " ".join(entry.findtext(_ATOM + tag, "").split())


def _quoted_doi(cited: Citation) -> str:
    return quote(cited.doi or f"10.48550/arxiv.{cited.arxiv}", errors="replace")


def _title_words(cited: Citation) -> str:
    return " ".join(re.findall(r"\w+", cited.title))


def _without_markup(markup: str | None) -> str:
    without_tags = re.sub(r"</?[a-z][^<>]*>", " ", markup or "")
    return " ".join(html.unescape(without_tags).split())


SERVICES = {
    "crossref": CitationService(
        "Crossref",
        "https://api.crossref.org",
        gap=1.0,
        request=_crossref_request,
        read=_read_crossref,
    ),
    "arxiv": CitationService(
        "arXiv", "https://export.arxiv.org", gap=3.0, request=_arxiv_request, read=_read_arxiv
    ),
    "openalex": CitationService(
        "OpenAlex",
        "https://api.openalex.org",
        gap=0.1,
        request=_openalex_request,
        read=_read_openalex,
    ),
}
