"""A claim, its verdict, and the report on a text's claims."""

import dataclasses
from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal

from kourai_tui.core.plaintext import count

Status = Literal["confirmed", "refuted", "unverifiable"]
Verdict = tuple[Status, str]


@dataclass(frozen=True)
class Citation:
    """What the text says of a work. `authors` are surnames; `context` is the whole sentence."""

    doi: str = ""
    arxiv: str = ""
    authors: tuple[str, ...] = ()
    year: int = 0
    title: str = ""
    quotes: tuple[str, ...] = ()
    context: str = ""


@dataclass(frozen=True)
class Claim:
    path: str
    line: int
    col: int
    kind: str
    text: str
    status: Status = "unverifiable"
    evidence: str = ""
    sentence: str = ""
    citation: Citation | None = None

    def judged(self, verdict: Verdict) -> "Claim":
        return dataclasses.replace(self, status=verdict[0], evidence=verdict[1])

    def __str__(self) -> str:
        return f'{self.path}:{self.line}:{self.col}: {self.status} "{self.text}": {self.evidence}'

    def to_json(self) -> dict[str, Any]:
        shown = ("path", "line", "col", "kind", "text", "status", "evidence")
        return {name: getattr(self, name) for name in shown}


@dataclass(frozen=True)
class ClaimReport:
    claims: tuple[Claim, ...] = ()

    @property
    def doubted(self) -> list[Claim]:
        """The refuted claims, then the unverifiable ones."""
        return sorted((c for c in self.claims if c.status != "confirmed"), key=lambda c: c.status)

    @property
    def verified(self) -> bool:
        return not self.doubted

    @property
    def summary(self) -> str:
        tally = Counter(claim.status for claim in self.claims)
        listed = ", ".join(f"{number:,} {status}" for status, number in sorted(tally.items()))
        return f"{count(len(self.claims), 'claim')}: {listed}" if tally else "No claims found"

    @property
    def text(self) -> str:
        return "\n".join([*map(str, self.claims), f"{self.summary}."])

    def to_json(self) -> dict[str, Any]:
        return {
            "claims_found": len(self.claims),
            "verified": self.verified,
            "claims": [claim.to_json() for claim in self.claims],
        }
