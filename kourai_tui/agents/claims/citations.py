"""Finds DOIs, arXiv ids and author-year references, with what the sentence says of each."""

import dataclasses
import re
from collections.abc import Iterator
from urllib.parse import unquote

from kourai_tui.agents.claims.report import Citation
from kourai_tui.agents.validator_input.prose import Source

_ID = re.compile(
    # arXiv:1706.03762v2, arxiv.org/abs/cs.LG/0112017, or the DOI that arXiv gives
    r"(?i)(?:arxiv(?::\s?|\.org/(?:abs|pdf)/|\s)|10\.48550/arxiv\.)"
    r"(?P<arxiv>\d{4}\.\d{4,5}|[a-z-]{2,12}(?:\.[a-z]{2})?/\d{7})(?:v\d+)?"
    # any other DOI, such as 10.1145/359545.359563
    r"|(?<![\d.])(?P<doi>10\.\d{4,9}/[^\s\"”`\]<>\x00]{1,200})"
)
_SURNAME = r"(?:(?:van|von|de|der|den|le|di)\s){0,2}[A-ZÀ-ÞĀ-Ž][\w'’\u0300-\u036f-]{1,30}+"
_YEAR = r"(?:1[89]|20)\d\d"
_AUTHOR_YEAR = re.compile(
    # "Smith", or "Smith, Lee and van Dam"
    rf"(?<![\w'’-])(?P<names>{_SURNAME}(?:(?:,\s{_SURNAME}){{0,5}},?\s(?:and|&)\s{_SURNAME})?)"
    # perhaps ", J. K." and "et al."
    r"(?:,(?:\s[A-Z]\.){1,3},?)?(?P<others>\s+et\s+al\.?)?"
    # "(2020a)", or a plain "2020" that starts no date
    rf"(?:,?\s+\((?P<year>{_YEAR})[a-z]?(?:\)|(?=[,;]))|,?\s+(?P<plain>{_YEAR})[a-z]?\b(?![-/]))"
)
# Other capitalised words that stand before a year: "March 2020", "Copyright 2020", "Office 2019".
_NOT_A_NAME = re.compile(
    r"(?i)(jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)(uary|ruary|ch|il|e|y|ust|ember|ober)?"
    r"|may|copyright|version|release[ds]?|since|in|from|until|spring|summer|autumn|fall|winter"
    r"|updated|edition|python|windows|studio|server|office|licen[cs]e|inc|ltd|.*[\d_].*"
)
_QUOTATION = re.compile(r'["“]([^"“”]{12,600})["”]')
_NEXT_LIST_ITEM = re.compile(r"\n\s*[-*\n\d\[]")
_LONGEST_ENTRY = 400


@dataclasses.dataclass(frozen=True)
class CitationMention:
    """A citation, where it starts in the text, and the words that name it in a report."""

    offset: int
    words: str
    citation: Citation


def citations(source: Source) -> Iterator[CitationMention]:
    """Yield each citation. An id and the author-year reference beside it count as one."""
    references = filter(_is_reference, _AUTHOR_YEAR.finditer(source.prose))
    by_sentence: dict[tuple[int, int], list[re.Match[str]]] = {}
    for found in (*_ID.finditer(source.prose), *references):
        by_sentence.setdefault(source.sentence(found.start()), []).append(found)
    spans = sorted(by_sentence)
    for span, next_span in zip(spans, [*spans[1:], None], strict=False):
        start, end = span
        matches = sorted(by_sentence[span], key=re.Match.start)
        # In a list of references the authors, the title and the id are sentences of their own.
        if next_span and matches and _share_entry(source, matches[-1], by_sentence[next_span][0]):
            matches.append(by_sentence[next_span].pop(0))
            _, end = next_span
        yield from _with_quotations(_mentions(source, matches), source.one_line(start, end))


def _is_reference(found: re.Match[str]) -> bool:
    """Whether a name and a year cite a work: with "et al.", or with the year in brackets."""
    last_name = re.findall(_SURNAME, found["names"])[-1]
    if _NOT_A_NAME.fullmatch(last_name) or last_name.isupper():
        return False
    if found["others"] or found["year"]:
        return True
    start, end = found.span()
    opened = found.string[max(0, start - 2) : start].strip().endswith(("(", "[", ";"))
    return opened and found.string[end : end + 1] in ("", ")", "]", ";", ",")


def _share_entry(source: Source, first: re.Match[str], second: re.Match[str]) -> bool:
    """Whether they are the authors and the id of one entry in a list of references."""
    if first.re is not _AUTHOR_YEAR or second.re is not _ID:
        return False
    if second.start() - first.end() >= _LONGEST_ENTRY:
        return False
    between = source.prose[first.end() : second.start()]
    return between.startswith(".") and not _NEXT_LIST_ITEM.search(between)


def _mentions(source: Source, matches: list[re.Match[str]]) -> list[CitationMention]:
    """Read the matches of one sentence, joining those that name the same work."""
    mentions: list[CitationMention] = []
    for match in matches:
        new = _read_id(match) if match.re is _ID else _read_reference(match, source)
        if mentions and _same_id(mentions[-1].citation, new.citation):
            continue  # a link's text and its address
        if mentions and _complete_each_other(mentions[-1].citation, new.citation):
            new = _joined(mentions.pop(), new)
        mentions.append(new)
    return mentions


def _read_id(match: re.Match[str]) -> CitationMention:
    citation = Citation(doi=_trimmed(match["doi"] or ""), arxiv=match["arxiv"] or "")
    return CitationMention(match.start(), citation.doi or f"arXiv:{citation.arxiv}", citation)


def _read_reference(match: re.Match[str], source: Source) -> CitationMention:
    names = re.findall(_SURNAME, match["names"])
    names = [name for name in names if not _NOT_A_NAME.fullmatch(name)]
    sentence_start, _ = source.sentence(match.start())
    if match.start() == sentence_start and "," in match["names"]:
        names = names[1:]  # it may be "However, Smith and Jones"
    authors = tuple(re.sub("['’]s$", "", name) for name in names)
    citation = Citation(authors=authors, year=int(match["year"] or match["plain"]))
    return CitationMention(match.start(), " ".join(match[0].split()), citation)


def _same_id(one: Citation, other: Citation) -> bool:
    return one.has_id and one.doi == other.doi and one.arxiv == other.arxiv


def _complete_each_other(earlier: Citation, later: Citation) -> bool:
    """Whether one is only an id and the other only authors and a year."""
    is_complete = earlier.year and earlier.has_id
    return not is_complete and bool(earlier.year) != bool(later.year)


def _joined(earlier: CitationMention, later: CitationMention) -> CitationMention:
    citation = Citation(
        doi=earlier.citation.doi or later.citation.doi,
        arxiv=earlier.citation.arxiv or later.citation.arxiv,
        authors=earlier.citation.authors or later.citation.authors,
        year=earlier.citation.year or later.citation.year,
    )
    return CitationMention(earlier.offset, f"{earlier.words}, {later.words}", citation)


def _with_quotations(mentions: list[CitationMention], sentence: str) -> Iterator[CitationMention]:
    """Add to each citation its sentence, and the title and the passages that this quotes."""
    quotations = []
    if len(mentions) == 1:  # with several works in a sentence, nothing says which one is quoted
        quotations = [text for text in _QUOTATION.findall(sentence) if len(text.split()) > 2]
    title = next(filter(_is_title, quotations), "")
    passages = tuple(text for text in quotations if text != title)
    for mention in mentions:
        full = dataclasses.replace(mention.citation, title=title, quotes=passages, context=sentence)
        yield dataclasses.replace(mention, citation=full)


def _is_title(quotation: str) -> bool:
    """Whether its long words all start with a capital."""
    long_words = [word for word in quotation.split() if len(word) > 4]
    return bool(long_words) and all(word[0].isupper() for word in long_words)


def _trimmed(doi: str) -> str:
    """A DOI without a URL's query or the sentence's punctuation. Its own brackets stay."""
    doi = unquote(re.split("[?#]", doi)[0])
    while True:
        doi = doi.rstrip(".,;:!'*_}")
        if not (doi.endswith(")") and doi.count(")") > doi.count("(")):
            return doi
        doi = doi[:-1]
