"""Searches Kourai's own documentation by keyword, for the `help` tool."""

import math
import re
from dataclasses import dataclass

from kourai_tui.core import bundled
from kourai_tui.core.plaintext import clip

_MAX_SECTIONS = 4
_SECTION_CHARACTERS = 3900
_EXTRA_HEADING_WEIGHT = 3
_TYPICAL_SECTION_TERMS = 200
_STOP_WORDS = {"a", "an", "the", "how", "do", "i", "to", "is", "can", "what", "my", "it"}


@dataclass
class _DocSection:
    """The text under one heading, its search terms, and how well it fits the query."""

    text: str
    terms: list[str]
    score: float = 0.0


def look_up(query: str) -> str:
    """Return the page that the query names, else the best sections, else the list of pages."""
    pages = {path.stem: path.read_text("utf-8") for path in sorted(bundled.DOCS.glob("*.md"))}
    if page := pages.get(query.strip().lower().removesuffix(".md")):
        return page
    if best := _best_sections(_split_into_sections(pages), query):
        return "\n\n".join(clip(section.text, _SECTION_CHARACTERS) for section in best)
    rows = ["Nothing matches. The pages:" if query else "The pages:"]
    for name, page in pages.items():
        if page:
            title = page.splitlines()[0].lstrip("# ")
            rows.append(f"{name}: {title}")
    return "\n".join(rows)


def _terms(text: str) -> list[str]:
    """Return the words that count in a search, without their common endings."""
    words = [word for word in re.findall(r"[a-z0-9]+", text.lower()) if word not in _STOP_WORDS]
    return [re.sub(r"(?<=...)(?:ing|ed|es|e|s)$", "", word) for word in words]


def _split_into_sections(pages: dict[str, str]) -> list[_DocSection]:
    sections = []
    for name, page in pages.items():
        for text in re.split(r"(?m)^(?=#{2,3} )", page):
            heading = text.partition("\n")[0]
            terms = _terms(heading) * _EXTRA_HEADING_WEIGHT + _terms(text)
            sections.append(_DocSection(f"[{name}] {text.strip()}", terms))
    return sections


def _best_sections(sections: list[_DocSection], query: str) -> list[_DocSection]:
    """Rank as BM25 does: a rare term counts for more, and repeats and long sections for less."""
    for term in set(_terms(query)):
        holders = [section for section in sections if term in section.terms]
        rarity = math.log(1 + len(sections) / (1 + len(holders)))
        for section in holders:
            hits = section.terms.count(term)
            length = len(section.terms) / _TYPICAL_SECTION_TERMS
            section.score += rarity * hits / (hits + 0.5 + length)
    matching = [section for section in sections if section.score]
    return sorted(matching, key=lambda section: -section.score)[:_MAX_SECTIONS]
