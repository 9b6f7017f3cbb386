"""Checks the claims in a text with programs alone: text in, report out."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from kourai_tui.agents.claims import names
from kourai_tui.agents.claims.citations import citations
from kourai_tui.agents.claims.imports import Imports
from kourai_tui.agents.claims.project import ProjectFiles
from kourai_tui.agents.claims.report import Citation, Claim, ClaimReport, Verdict
from kourai_tui.agents.claims.results import results
from kourai_tui.agents.validator_input.document import Document
from kourai_tui.agents.validator_input.prose import Source
from kourai_tui.events import Proof
from kourai_tui.state import paths

NOT_LOOKED_UP = "not looked up; allow it with --lookup or citations.lookup"
# kind: (pattern, why no program can settle it)
OPEN = {
    "authority": (
        r"(?:studies|research|experts|benchmarks|surveys)\s+(?:(?:have|has)\s+)?"
        r"(?:shows?|shown|suggests?|proves?|agree|found|indicates?)|according\s+to\s+(?:research"
        r"|studies|experts)|(?:scientifically|empirically)\s+proven|proven\s+to"
        r"|(?:is|are)\s+(?:the\s+|an\s+)?industry[\s-]standard|widely\s+(?:accepted|regarded)",
        "no source is given",
    ),
    "measurement": (
        r"\d[\d.,]{0,9}\s?(?:[x×%]|times|percent)\s+(?:faster|slower|smaller|quicker|speed-?up"
        r"|(?:less|more)\s+(?:memory|efficient|accurate))|(?:faster|speeds?\s+up|(?:reduc|improv|cut)"
        r"\w{0,3}\s+(?:\w+\s+){1,3}?)\s?by\s+\d[\d.,]{0,9}\s?(?:[x×%]|percent)",
        "nothing here measured it",
    ),
    "guarantee": (
        r"(?:is|are|remains?|stays?)\s+(?:(?:now|fully|still)\s+){0,2}(?:thread[\s-]safe"
        r"|backwards?[\s-]compatible|bug[\s-]free)|no\s+breaking\s+changes"
        r"|handles\s+(?:all|every)\s+(?:possible\s+)?edge\s+cases?",
        "no program can check it",
    ),
}


def check(
    text: str, start: Path | str, path: str = "<text>", proof: Proof | None = None, python: str = ""
) -> ClaimReport:
    """Against the project that holds `start`. For citations, pass the report to `look_up`."""
    folder = Path(start).resolve()
    project = ProjectFiles(paths.project_root(folder), folder, python)
    return check_all([Source(Document(text, "utf-8").text, path)], project, proof)


def check_all(sources: Iterable[Source], project: ProjectFiles, proof: Proof | None) -> ClaimReport:
    imports, claims = Imports(project), list[Claim]()
    for source in sources:
        found = list(_in_prose(source, project, proof))
        found += imports.claims(source) if source.syntax == "python" else ()
        claims += sorted(found, key=lambda claim: (claim.line, claim.col))
    return ClaimReport(tuple(claims))


def _in_prose(source: Source, project: ProjectFiles, proof: Proof | None) -> Iterator[Claim]:
    def claim(kind: str, at: int, text: str, verdict: Verdict, cited: Citation | None) -> Claim:
        sentence = " ".join(source.prose[slice(*source.sentence(at))].split())
        words = " ".join(text.replace("`", "").split())
        return Claim(source.path, *source.place(at), kind, words, *verdict, sentence, cited)

    sourced = set()
    for offset, words, citation in citations(source):
        sourced.add(source.sentence(offset))
        yield claim("citation", offset, words, ("unverifiable", NOT_LOOKED_UP), citation)
    for kind, judged in (
        ("file", names.files(source, project)),
        ("symbol", names.symbols(source, project)),
        ("tests", results(source, proof)),
    ):
        for found, verdict in judged:
            yield claim(kind, found.start(), found[0], verdict, None)
    for kind, (pattern, why) in OPEN.items():
        for found in re.finditer(rf"\b(?:{pattern})(?!\w)", source.guarded, re.IGNORECASE):
            span = source.sentence(found.start())
            if span not in sourced and not names.is_supposed(source.guarded[span[0] : found.end()]):
                yield claim(kind, found.start(), found[0], ("unverifiable", why), None)
