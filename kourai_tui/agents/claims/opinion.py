"""Puts the claims that no program could settle to a model, and checks the evidence it gives."""

import re
from collections.abc import Sequence

from kourai_tui.agents.claims.check import OPEN_CLAIMS
from kourai_tui.agents.claims.project import ProjectFiles
from kourai_tui.agents.claims.report import Claim, ClaimReport, Judgement, Status, unverifiable
from kourai_tui.core.plaintext import clip

_MOST_CLAIMS = 20
_MOST_FILES = 6
_FILE_CHARACTERS = 4000
_EVIDENCE_CHARACTERS = 120
_SHORTEST_QUOTE = 9
_FILE_NAME = re.compile(r"[\w./-]+\.\w+")
# `1 | refuted | cart.py | self.total += price`, or `2 | unverifiable | what it would need`.
_REPLY_ROW = re.compile(
    r"(?m)^(\d{1,3})\W*\|\s*(confirmed|refuted|unverifiable)\s*\|([^|\n]*)\|?(.*)"
)


def left_open(report: ClaimReport) -> list[Claim]:
    """The claims to put to the model."""
    return [claim for claim in report.claims if claim.kind in OPEN_CLAIMS][:_MOST_CLAIMS]


def question(asked: Sequence[Claim], project: ProjectFiles, changed: Sequence[str]) -> str:
    """The message for the model: the claims, then the code that they name or that was changed."""
    named = []
    for claim in asked:
        for name in _FILE_NAME.findall(claim.sentence):
            named += project.locate(name)
    paths = [path for path in dict.fromkeys((*named, *changed)) if path in project.programs]
    rows = [f"{number}. {claim.sentence}" for number, claim in enumerate(asked, 1)]
    excerpts = [
        f"# {path}\n```\n{clip(project.text(path), _FILE_CHARACTERS)}\n```"
        for path in paths[:_MOST_FILES]
    ]
    return "\n\n".join(["# Claims\n" + "\n".join(rows), *excerpts])


def weigh(
    reply: str, asked: Sequence[Claim], report: ClaimReport, project: ProjectFiles
) -> ClaimReport:
    """Return the report with those of the model's judgements that its evidence bears out."""
    judged = {}
    for number, status, third_cell, quote in _REPLY_ROW.findall(reply):
        if not 0 < int(number) <= len(asked):
            continue
        claim = asked[int(number) - 1]
        third_cell = third_cell.strip(" `")
        if status == "unverifiable":
            needed = third_cell[:_EVIDENCE_CHARACTERS]
            judged[claim] = claim.judged(unverifiable(f"{claim.evidence}; it needs: {needed}"))
        elif judgement := _borne_out(claim, status, third_cell, quote.strip(" `"), project):
            judged[claim] = claim.judged(judgement)
    return ClaimReport(tuple(judged.get(claim, claim) for claim in report.claims))


def _borne_out(
    claim: Claim, status: Status, path: str, quote: str, project: ProjectFiles
) -> Judgement | None:
    """The model's judgement, if the code that it quotes is really in the file that it names."""
    if status == "confirmed" and claim.kind != "guarantee":
        return None  # code confirms no study and no measurement
    if len(quote) < _SHORTEST_QUOTE or path not in project.programs:
        return None
    code = project.code(path)
    if quote not in code:
        return None
    line = code.count("\n", 0, code.index(quote)) + 1
    shown = quote[:_EVIDENCE_CHARACTERS]
    return Judgement(status, f"the model's reading of {path}:{line}, `{shown}`")
