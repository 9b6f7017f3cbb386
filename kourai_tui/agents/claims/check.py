"""Checks the claims in a text with programs alone: text in, report out."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from kourai_tui.agents.claims import names
from kourai_tui.agents.claims.citations import citations
from kourai_tui.agents.claims.imports import Imports
from kourai_tui.agents.claims.project import ProjectFiles
from kourai_tui.agents.claims.report import Citation, Claim, ClaimReport, Judgement, unverifiable
from kourai_tui.agents.claims.results import results
from kourai_tui.agents.validator_input.document import Document
from kourai_tui.agents.validator_input.prose import Source
from kourai_tui.events import Proof
from kourai_tui.state import paths

NOT_LOOKED_UP = "not looked up; allow it with --lookup or citations.lookup"


@dataclass(frozen=True)
class OpenClaimKind:
    """A kind of claim that a pattern can find but no program can settle, and the reason why."""

    pattern: str
    reason: str


OPEN_CLAIMS = {
    "authority": OpenClaimKind(
        # "studies have shown"
        r"(?:studies|research|experts|benchmarks|surveys)\s+(?:(?:have|has)\s+)?"
        r"(?:shows?|shown|suggests?|proves?|agree|found|indicates?)"
        r"|according\s+to\s+(?:research|studies|experts)"
        r"|(?:scientifically|empirically)\s+proven|proven\s+to"
        r"|(?:is|are)\s+(?:the\s+|an\s+)?industry[\s-]standard"
        r"|widely\s+(?:accepted|regarded)",
        reason="no source is given",
    ),
    "measurement": OpenClaimKind(
        # "3x faster", "40% less memory"
        r"\d[\d.,]{0,9}\s?(?:[x×%]|times|percent)\s+"
        r"(?:faster|slower|smaller|quicker|speed-?up|(?:less|more)\s+(?:memory|efficient|accurate))"
        # "reduces the latency by 40%"
        r"|(?:faster|speeds?\s+up|(?:reduc|improv|cut)\w{0,3}\s+(?:\w+\s+){1,3}?)"
        r"\s?by\s+\d[\d.,]{0,9}\s?(?:[x×%]|percent)",
        reason="nothing here measured it",
    ),
    "guarantee": OpenClaimKind(
        # "is fully thread-safe"
        r"(?:is|are|remains?|stays?)\s+(?:(?:now|fully|still)\s+){0,2}"
        r"(?:thread[\s-]safe|backwards?[\s-]compatible|bug[\s-]free)"
        r"|no\s+breaking\s+changes"
        r"|handles\s+(?:all|every)\s+(?:possible\s+)?edge\s+cases?",
        reason="no program can check it",
    ),
}


def check(
    text: str, start: Path | str, path: str = "<text>", proof: Proof | None = None, python: str = ""
) -> ClaimReport:
    """Check a text's claims against the project that holds the folder `start`.

    `path` names the text in the report, and its ending picks the syntax. Claims about tests need
    a `proof`. To judge the citations too, pass the report to `lookup.look_up`.
    """
    folder = Path(start).resolve()
    project = ProjectFiles(paths.project_root(folder), folder, python)
    return check_all([Source(Document(text).text, path)], project, proof)


def check_all(sources: Iterable[Source], project: ProjectFiles, proof: Proof | None) -> ClaimReport:
    """As `check`, for several texts, which share what is read from the project."""
    imports = Imports(project)
    claims: list[Claim] = []
    for source in sources:
        found = list(_claims_in_prose(source, project, proof))
        if source.syntax == "python":
            found += imports.claims(source)
        claims += sorted(found, key=lambda claim: (claim.line, claim.col))
    return ClaimReport(tuple(claims))


def _claims_in_prose(source: Source, project: ProjectFiles, proof: Proof | None) -> Iterator[Claim]:
    citing_sentences = set()
    for cited in citations(source):
        citing_sentences.add(source.sentence(cited.offset))
        judgement = unverifiable(NOT_LOOKED_UP)
        yield _claim(source, "citation", cited.offset, cited.words, judgement, cited.citation)
    for kind, judged in (
        ("file", names.files(source, project)),
        ("symbol", names.symbols(source, project)),
        ("tests", results(source, proof)),
    ):
        for found, judgement in judged:
            yield _claim(source, kind, found.start(), found[0], judgement)
    yield from _open_claims(source, citing_sentences)


def _open_claims(source: Source, citing_sentences: set[tuple[int, int]]) -> Iterator[Claim]:
    """The claims that no program can settle, except where the sentence cites a source."""
    for name, kind in OPEN_CLAIMS.items():
        for found in re.finditer(rf"\b(?:{kind.pattern})(?!\w)", source.guarded, re.IGNORECASE):
            start, end = source.sentence(found.start())
            if (start, end) in citing_sentences:
                continue
            if not names.is_supposed(source.guarded[start : found.end()]):
                yield _claim(source, name, found.start(), found[0], unverifiable(kind.reason))


def _claim(
    source: Source,
    kind: str,
    offset: int,
    words: str,
    judgement: Judgement,
    citation: Citation | None = None,
) -> Claim:
    line, col = source.place(offset)
    return Claim(
        source.path,
        line,
        col,
        kind,
        text=" ".join(words.replace("`", "").split()),
        status=judgement.status,
        evidence=judgement.evidence,
        sentence=source.one_line(*source.sentence(offset)),
        citation=citation,
    )
