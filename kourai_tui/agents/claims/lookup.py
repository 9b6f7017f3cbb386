"""Judges citations by what the services say of them. Call it only with the user's consent."""

import difflib
import itertools
import re
import unicodedata
from collections.abc import Sequence

from kourai_tui.agents.claims.publications import SERVICES, Publication
from kourai_tui.agents.claims.report import (
    Citation,
    ClaimReport,
    Judgement,
    confirmed,
    refuted,
    unverifiable,
)
from kourai_tui.agents.claims.services import Services, Unanswered

_QUOTATION_SCORE = 100  # outweighs any number of shared words
_SIMILAR_TITLE = 0.9
_TITLE_CHARACTERS = 300
_OMISSION = re.compile(r"\.\.\.|…|\[[^\]]*\]")


async def look_up(report: ClaimReport, services: Services) -> ClaimReport:
    """Return the report with its citations judged by Crossref, arXiv and OpenAlex."""
    claims = []
    for claim in report.claims:
        if claim.citation:
            claim = claim.judged(await _judge(claim.citation, services))
        claims.append(claim)
    return ClaimReport(tuple(claims))


async def _judge(cited: Citation, services: Services) -> Judgement:
    works: list[Publication] = []
    failures = []
    for service in _services_for(cited):
        if service == "arxiv" and not cited.has_id and _records_of_best_match(cited, works):
            continue  # the slowest to ask, and here only a last resort
        try:
            works += await services.ask(service, cited)
        except Unanswered as error:
            failures.append(str(error))
    records = works if cited.has_id else _records_of_best_match(cited, works)
    if records:
        return _compare(cited, records)
    if theirs := [work for work in works if _fits_authors_and_year(cited, work)]:
        return unverifiable(f"nothing says which work is meant; one is {_describe(theirs[:1])}")
    if failures:
        return unverifiable("; ".join(failures))
    titles = " nor ".join(SERVICES[service].title for service in _services_for(cited))
    unknown = f"neither {titles} knows such a work"
    # A search can miss a work that exists; an id cannot be missed.
    return refuted(unknown) if cited.has_id else unverifiable(unknown)


def _services_for(cited: Citation) -> tuple[str, ...]:
    if cited.arxiv:
        return ("arxiv", "openalex")
    if cited.doi:
        return ("crossref", "openalex")
    return ("crossref", "openalex", "arxiv")


def _records_of_best_match(cited: Citation, works: Sequence[Publication]) -> list[Publication]:
    """Each service's record of the one work that an author-year reference means, if it is clear."""
    theirs = [work for work in works if _fits_authors_and_year(cited, work)]
    if not theirs:
        return []
    topic = _stems(cited.context) - _stems(" ".join(cited.authors))
    quotations = [text for text in (cited.title, *cited.quotes) if text]

    def score(work: Publication) -> int:
        points = len(topic & _stems(work.title))
        if any(_contains(work, text) for text in quotations):
            points += _QUOTATION_SCORE
        return points

    best = max(theirs, key=score)
    if score(best) == 0 and not all(_same_title(best.title, work.title) for work in theirs):
        return []
    by_service = {}
    for work in reversed(works):  # so that each service's first such record is the one kept
        if _same_title(work.title, best.title) or (best.doi and work.doi == best.doi):
            by_service[work.service] = work
    by_service[best.service] = best
    return list(by_service.values())


def _fits_authors_and_year(cited: Citation, work: Publication) -> bool:
    is_earlier_preprint = work.service == "arXiv" and cited.year - 1 in work.years
    fits_year = cited.year in work.years or is_earlier_preprint
    return fits_year and all(_is_author(name, work.authors) for name in cited.authors)


def _compare(cited: Citation, records: Sequence[Publication]) -> Judgement:
    """Judge what the text says of a work by the services' records of that work."""
    for one, other in itertools.combinations(records, 2):
        if not _agree(one, other):
            both = f"{_describe([one])}, but {_describe([other])}"
            return unverifiable(f"the sources disagree: {both}")
    work = _describe(records)
    authors = [name for record in records for name in record.authors]
    years = {year for record in records for year in record.years}
    if cited.arxiv:  # a preprint is often cited by the year of its publication
        years |= {year + 1 for year in years}
    if (cited.authors and not authors) or (cited.year and not years):
        return unverifiable(f"the record lacks its authors or its year: {work}")
    for name in cited.authors:
        if not _is_author(name, authors):
            return refuted(f"{name} is not an author of {work}")
    if cited.year and cited.year not in years:
        return refuted(f"the year is not {cited.year}: {work}")
    if cited.title and not any(_has_title(record, cited.title) for record in records):
        evidence = f"the title is {work}"
        return refuted(evidence) if cited.has_id else unverifiable(evidence)
    for quote in cited.quotes:
        if not any(_contains(record, quote) for record in records):
            has_abstract = any(record.abstract for record in records)
            lack = "is not in the abstract" if has_abstract else "needs the text"
            return unverifiable(f'"{quote[:60]}" {lack} of {work}')
    return confirmed(work)


def _agree(one: Publication, other: Publication) -> bool:
    """Whether two records share their title and an author, and are at most a year apart."""
    years_apart = min((abs(a - b) for a in one.years for b in other.years), default=0)
    if years_apart > 1 or not _same_title(one.title, other.title):
        return False
    surnames = [name.split()[-1] for name in one.authors if name.split()]
    if not surnames or not other.authors:
        return True
    return any(_is_author(surname, other.authors) for surname in surnames)


def _describe(records: Sequence[Publication]) -> str:
    """Name a work, as in `"Title" (A. Smith, B. Lee et al., 2020; Crossref and OpenAlex)`."""
    work = records[0]
    names = ", ".join(work.authors[:2])
    if len(work.authors) > 2:
        names += " et al."
    year = work.years[0] if work.years else "no year"
    sources = " and ".join(sorted(record.service for record in records))
    return f'"{work.title}" ({names or "no authors"}, {year}; {sources})'


def _normalised(text: str) -> str:
    """The words of a text, without case, accents or punctuation."""
    decomposed = unicodedata.normalize("NFKD", text.casefold())
    unaccented = re.sub("[\u0300-\u036f]", "", decomposed)
    return " ".join(re.findall(r"[^\W_]+", unaccented))


def _stems(text: str) -> set[str]:
    """The starts of the longer words, so that "translate" meets "translation"."""
    return {word[:6] for word in _normalised(text).split() if len(word) > 4}


def _is_author(surname: str, authors: Sequence[str]) -> bool:
    return any(f" {_normalised(surname)} " in f" {_normalised(author)} " for author in authors)


def _contains(work: Publication, quotation: str) -> bool:
    """Whether the title or the abstract holds the quotation, apart from its omissions."""
    text = _normalised(f"{work.title} {work.abstract}")
    return all(_normalised(part) in text for part in _OMISSION.split(quotation))


def _has_title(work: Publication, title: str) -> bool:
    return _same_title(title, work.title) or _contains(work, title)


def _same_title(one: str, other: str) -> bool:
    """Whether two titles are nearly alike, or alike but for the subtitle of one."""
    a = _normalised(one)
    b = _normalised(other)
    if a == _normalised(other.partition(":")[0]) or b == _normalised(one.partition(":")[0]):
        return True
    matcher = difflib.SequenceMatcher(None, a[:_TITLE_CHARACTERS], b[:_TITLE_CHARACTERS])
    return matcher.ratio() > _SIMILAR_TITLE
