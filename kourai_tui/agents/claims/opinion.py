"""Puts the claims that no program could settle to a model, and checks the evidence it gives."""

import re
from collections.abc import Sequence

from kourai_tui.agents.claims.check import OPEN
from kourai_tui.agents.claims.project import ProjectFiles
from kourai_tui.agents.claims.report import Claim, ClaimReport
from kourai_tui.core.plaintext import clip

_ROW = re.compile(r"(?m)^(\d{1,3})\W*\|\s*(confirmed|refuted|unverifiable)\s*\|([^|\n]*)\|?(.*)")


def left_open(report: ClaimReport) -> list[Claim]:
    return [claim for claim in report.claims if claim.kind in OPEN][:20]


def question(asked: Sequence[Claim], project: ProjectFiles, changed: Sequence[str]) -> str:
    named = (word for claim in asked for word in re.findall(r"[\w./-]+\.\w+", claim.sentence))
    located = [path for name in named for path in project.locate(name)]
    paths = [p for p in dict.fromkeys((*located, *changed)) if p in project.programs][:6]
    rows = [f"{number}. {claim.sentence}" for number, claim in enumerate(asked, 1)]
    excerpts = [f"# {path}\n```\n{clip(project.text(path), 4000)}\n```" for path in paths]
    return "\n\n".join(["# Claims\n" + "\n".join(rows), *excerpts])


def weigh(
    reply: str, asked: Sequence[Claim], report: ClaimReport, project: ProjectFiles
) -> ClaimReport:
    """A verdict counts only with a line of real code, and code confirms no study or measurement."""
    judged = {}
    for number, status, path, quote in _ROW.findall(reply):
        if not 0 < int(number) <= len(asked):
            continue
        claim, path, quote = asked[int(number) - 1], path.strip(" `"), quote.strip(" `")
        if status == "unverifiable":
            judged[claim] = claim.judged((status, f"{claim.evidence}; it needs: {path[:120]}"))
        elif len(quote) > 8 and path in project.programs and quote in (code := project.code(path)):
            line = code.count("\n", 0, code.index(quote)) + 1
            if claim.kind == "guarantee" or status == "refuted":
                evidence = f"the model's reading of {path}:{line}, `{quote[:120]}`"
                judged[claim] = claim.judged((status, evidence))
    return ClaimReport(tuple(judged.get(claim, claim) for claim in report.claims))
