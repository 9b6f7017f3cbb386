"""Finds DOIs, arXiv ids and author-year references, with what the sentence says of each."""

import dataclasses
import re
from collections.abc import Iterator
from urllib.parse import unquote

from kourai_tui.agents.claims.report import Citation
from kourai_tui.agents.validator_input.prose import Source

_ID = re.compile(
    r"(?i)(?:arxiv(?::\s?|\.org/(?:abs|pdf)/|\s)|10\.48550/arxiv\.)"
    r"(?P<arxiv>\d{4}\.\d{4,5}|[a-z-]{2,12}(?:\.[a-z]{2})?/\d{7})(?:v\d+)?"
    r"|(?<![\d.])(?P<doi>10\.\d{4,9}/[^\s\"”`\]<>\x00]{1,200})"
)
_NAME = r"(?:(?:van|von|de|der|den|le|di)\s){0,2}[A-ZÀ-ÞĀ-Ž][\w'’\u0300-\u036f-]{1,30}+"
_YEAR = r"(?:1[89]|20)\d\d"
_WORK = re.compile(
    rf"(?<![\w'’-])(?P<names>{_NAME}(?:(?:,\s{_NAME}){{0,5}},?\s(?:and|&)\s{_NAME})?)"
    rf"(?:,(?:\s[A-Z]\.){{1,3}},?)?(?P<others>\s+et\s+al\.?)?"
    rf"(?:,?\s+\((?P<year>{_YEAR})[a-z]?(?:\)|(?=[,;]))|,?\s+(?P<plain>{_YEAR})[a-z]?\b(?![-/]))"
)
_NOT_A_NAME = re.compile(
    r"(?i)(jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)(uary|ruary|ch|il|e|y|ust|ember|ober)?"
    r"|may|copyright|version|release[ds]?|since|in|from|until|spring|summer|autumn|fall|winter"
    r"|updated|edition|python|windows|studio|server|office|licen[cs]e|inc|ltd|.*[\d_].*"
)
_QUOTE = re.compile(r'["“]([^"“”]{12,600})["”]')


def citations(source: Source) -> Iterator[tuple[int, str, Citation]]:
    """Each citation with its offset and its words. An id takes over the reference beside it."""
    by_sentence: dict[tuple[int, int], list[re.Match[str]]] = {}
    works = (found for found in _WORK.finditer(source.prose) if _is_work(found))
    for found in (*_ID.finditer(source.prose), *works):
        by_sentence.setdefault(source.sentence(found.start()), []).append(found)
    spans = sorted(by_sentence)
    for span, later in zip(spans, [*spans[1:], None], strict=False):
        found_here = sorted(by_sentence[span], key=re.Match.start)
        end = span[1]
        # In a list of references the authors, the title and the id are sentences of their own.
        if later and found_here and _is_entry(source, found_here[-1], by_sentence[later][0]):
            found_here.append(by_sentence[later].pop(0))
            end = later[1]
        yield from _in_sentence(source, found_here, " ".join(source.prose[span[0] : end].split()))


def _is_work(found: re.Match[str]) -> bool:
    names = re.findall(_NAME, found["names"])
    if _NOT_A_NAME.fullmatch(names[-1]) or names[-1].isupper():
        return False
    text, start, end = found.string, found.start(), found.end()
    bracketed = text[max(0, start - 2) : start].strip()[-1:] in ("(", "[", ";") and start > 0
    return bool(found["others"] or found["year"] or (bracketed and text[end : end + 1] in ")];,"))


def _is_entry(source: Source, work: re.Match[str], later: re.Match[str]) -> bool:
    between = source.prose[work.end() : min(later.start(), work.end() + 400)]
    is_pair = work.re is _WORK and later.re is _ID and between.startswith(".")
    return is_pair and len(between) < 400 and not re.search(r"\n\s*[-*\n\d\[]", between)


def _in_sentence(
    source: Source, found: list[re.Match[str]], sentence: str
) -> Iterator[tuple[int, str, Citation]]:
    cited: list[tuple[int, str, Citation]] = []
    for match in found:
        if match.re is _WORK:
            names = [n for n in re.findall(_NAME, match["names"]) if not _NOT_A_NAME.fullmatch(n)]
            if match.start() == source.sentence(match.start())[0] and "," in match["names"]:
                names = names[1:]  # it may be "However, Smith and Jones"
            authors = tuple(re.sub("['’]s$", "", name) for name in names)
            words = " ".join(match[0].split())
            new = Citation(authors=authors, year=int(match["year"] or match["plain"]))
        else:
            new = Citation(_trimmed(match["doi"] or ""), match["arxiv"] or "")
            words = new.doi or f"arXiv:{new.arxiv}"
        last = cited[-1][2] if cited else None
        if last and (last.doi, last.arxiv) == (new.doi, new.arxiv) != ("", ""):
            continue  # a link's text and its address
        if last and bool(last.year) != bool(new.year) and not (last.year and last.doi + last.arxiv):
            offset, earlier, _ = cited.pop()
            ids = (last.doi or new.doi, last.arxiv or new.arxiv)
            both = Citation(*ids, last.authors or new.authors, last.year or new.year)
            cited.append((offset, f"{earlier}, {words}", both))
        else:
            cited.append((match.start(), words, new))
    # With several works in a sentence, nothing says which one is quoted.
    quotes = [q for q in _QUOTE.findall(sentence) if len(q.split()) > 2] * (len(cited) == 1)
    title = next((quote for quote in quotes if _is_title(quote)), "")
    for offset, words, citation in cited:
        rest = tuple(quote for quote in quotes if quote != title)
        yield (
            offset,
            words,
            dataclasses.replace(citation, title=title, quotes=rest, context=sentence),
        )


def _is_title(quote: str) -> bool:
    long = [word for word in quote.split() if len(word) > 4]
    return len(long) > 0 and all(word[0].isupper() for word in long)


def _trimmed(doi: str) -> str:
    """Without the sentence's punctuation. A DOI may hold brackets of its own."""
    doi = unquote(re.split("[?#]", doi)[0])
    while doi and (doi[-1] in ".,;:!'*_}" or (doi[-1] == ")" and doi.count(")") > doi.count("("))):
        doi = doi[:-1]
    return doi
