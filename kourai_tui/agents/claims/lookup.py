"""Judges citations by what the services say of them. Call it only with the user's consent."""

import difflib
import itertools
import re
import unicodedata
from collections.abc import Sequence

from kourai_tui.agents.claims.report import Citation, ClaimReport, Verdict
from kourai_tui.agents.claims.services import SERVICES, Publication, Services, Unanswered


async def look_up(report: ClaimReport, services: Services) -> ClaimReport:
    claims = [
        claim.judged(await _judge(claim.citation, services)) if claim.citation else claim
        for claim in report.claims
    ]
    return ClaimReport(tuple(claims))


async def _judge(cited: Citation, services: Services) -> Verdict:
    by_id = bool(cited.doi or cited.arxiv)
    asked = ["arxiv" if cited.arxiv else "crossref", "openalex", *["arxiv"] * (not by_id)]
    works, silent = list[Publication](), list[str]()
    for service in asked:
        if service == "arxiv" and not by_id and _candidates(cited, works):
            continue  # the slowest to ask, and here only a last resort
        try:
            works += await services.ask(service, cited)
        except Unanswered as error:
            silent.append(str(error))
    if not by_id:
        found = _candidates(cited, works)
        if not found and (theirs := [work for work in works if _by(cited, work)]):
            return "unverifiable", f"nothing says which work is meant; one is {_named(theirs[:1])}"
        works = found
    if works:
        return _compare(cited, works)
    if silent:
        return "unverifiable", "; ".join(silent)
    names = " nor ".join(SERVICES[service][0] for service in asked)
    # A search can miss a work that exists; an id cannot be missed.
    return "refuted" if by_id else "unverifiable", f"neither {names} knows such a work"


def _candidates(cited: Citation, works: Sequence[Publication]) -> list[Publication]:
    """Each service's record of the one work that an author-year reference means."""
    theirs = [work for work in works if _by(cited, work)]
    if not theirs:
        return []
    said = _stems(cited.context) - _stems(" ".join(cited.authors))

    def fit(work: Publication) -> int:
        quoted = any(_quotes(work, quote) for quote in (cited.title, *cited.quotes) if quote)
        return 100 * quoted + len(said & _stems(work.title))

    best = max(theirs, key=fit)
    if not fit(best) and not all(_same_title(best.title, work.title) for work in theirs):
        return []
    same = (w for w in works if _same_title(w.title, best.title) or w.doi == best.doi != "")
    return list({work.service: work for work in (*reversed(list(same)), best)}.values())


def _by(cited: Citation, work: Publication) -> bool:
    dated = cited.year in work.years or (work.service == "arXiv" and cited.year - 1 in work.years)
    return dated and all(_wrote(name, work.authors) for name in cited.authors)


def _compare(cited: Citation, works: Sequence[Publication]) -> Verdict:
    for one, other in itertools.combinations(works, 2):
        if not _agree(one, other):
            return "unverifiable", f"the sources disagree: {_named([one])}, but {_named([other])}"
    named, years = _named(works), {year for work in works for year in work.years}
    authors = [name for work in works for name in work.authors]
    if cited.arxiv:  # a preprint is often cited by the year of its publication
        years |= {year + 1 for year in years}
    if (cited.authors and not authors) or (cited.year and not years):
        return "unverifiable", f"the record lacks its authors or its year: {named}"
    if strangers := [name for name in cited.authors if not _wrote(name, authors)]:
        return "refuted", f"{strangers[0]} is not an author of {named}"
    if cited.year and cited.year not in years:
        return "refuted", f"the year is not {cited.year}: {named}"
    titled = any(_same_title(cited.title, w.title) or _quotes(w, cited.title) for w in works)
    if cited.title and not titled:
        return "refuted" if cited.doi or cited.arxiv else "unverifiable", f"the title is {named}"
    for quote in cited.quotes:
        if not any(_quotes(work, quote) for work in works):
            lack = "is not in the abstract" if any(w.abstract for w in works) else "needs the text"
            return "unverifiable", f'"{quote[:60]}" {lack} of {named}'
    return "confirmed", named


def _agree(one: Publication, other: Publication) -> bool:
    gaps = [abs(a - b) for a in one.years for b in other.years]
    surnames = [name.split()[-1] for name in one.authors if name.split()]
    shared = not (surnames and other.authors) or any(_wrote(s, other.authors) for s in surnames)
    return _same_title(one.title, other.title) and min(gaps, default=0) <= 1 and shared


def _named(works: Sequence[Publication]) -> str:
    work = works[0]
    names = ", ".join(work.authors[:2]) + " et al." * (len(work.authors) > 2)
    sources = " and ".join(sorted(each.service for each in works))
    year = work.years[0] if work.years else "no year"
    return f'"{work.title}" ({names or "no authors"}, {year}; {sources})'


def _folded(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.casefold())
    return " ".join(re.findall(r"[^\W_]+", re.sub("[\u0300-\u036f]", "", letters)))


def _stems(text: str) -> set[str]:
    return {word[:6] for word in _folded(text).split() if len(word) > 4}


def _wrote(surname: str, authors: Sequence[str]) -> bool:
    return any(f" {_folded(surname)} " in f" {_folded(author)} " for author in authors)


def _quotes(work: Publication, quote: str) -> bool:
    text = _folded(f"{work.title} {work.abstract}")
    return all(_folded(part) in text for part in re.split(r"\.\.\.|…|\[[^\]]*\]", quote))


def _same_title(one: str, other: str) -> bool:
    """One of them may lack the subtitle."""
    a, b = _folded(one), _folded(other)
    if a == _folded(other.partition(":")[0]) or b == _folded(one.partition(":")[0]):
        return True
    return difflib.SequenceMatcher(None, a[:300], b[:300]).ratio() > 0.9
