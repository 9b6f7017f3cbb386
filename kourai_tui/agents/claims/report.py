"""A claim, the judgement on it, and the report on a text's claims."""

import dataclasses
from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal

from kourai_tui.core.plaintext import count

Status = Literal["confirmed", "refuted", "unverifiable"]


@dataclass(frozen=True, slots=True)
class Judgement:
    """Whether a claim holds, and the evidence for that in a few words."""

    status: Status
    evidence: str


def confirmed(evidence: str) -> Judgement:
    """The judgement that a claim is true."""
    return Judgement("confirmed", evidence)


def refuted(evidence: str) -> Judgement:
    """The judgement that a claim is false."""
    return Judgement("refuted", evidence)


def unverifiable(reason: str) -> Judgement:
    """The judgement that nothing at hand can settle a claim."""
    return Judgement("unverifiable", reason)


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

    @property
    def has_id(self) -> bool:
        """Whether it names one work beyond doubt, by a DOI or an arXiv id."""
        return bool(self.doi or self.arxiv)


@dataclass(frozen=True)
class Claim:
    """Something that a text asserts, at one place in it, and whether it holds.

    Attributes:
        kind: `file`, `symbol`, `tests`, `import`, `citation`, or a key of `check.OPEN_CLAIMS`.
        text: The words that make the claim.
        sentence: The whole sentence around them.
        citation: What the text says of the work, if the claim is a citation.
    """

    path: str
    line: int
    col: int
    kind: str
    text: str
    status: Status = "unverifiable"
    evidence: str = ""
    sentence: str = ""
    citation: Citation | None = None

    def judged(self, judgement: Judgement) -> "Claim":
        """Return the same claim with another status and evidence."""
        return dataclasses.replace(self, status=judgement.status, evidence=judgement.evidence)

    def __str__(self) -> str:
        return f'{self.path}:{self.line}:{self.col}: {self.status} "{self.text}": {self.evidence}'

    def to_json(self) -> dict[str, Any]:
        """The claim as `kourai claims --json` prints it."""
        shown = ("path", "line", "col", "kind", "text", "status", "evidence")
        return {name: getattr(self, name) for name in shown}


@dataclass(frozen=True)
class ClaimReport:
    """The claims that were found in one text or several."""

    claims: tuple[Claim, ...] = ()

    @property
    def doubted(self) -> list[Claim]:
        """The refuted claims, then the unverifiable ones."""
        doubted = [claim for claim in self.claims if claim.status != "confirmed"]
        return sorted(doubted, key=lambda claim: claim.status != "refuted")

    @property
    def verified(self) -> bool:
        """Whether every claim was confirmed."""
        return not self.doubted

    @property
    def summary(self) -> str:
        """The counts, such as "3 claims: 2 confirmed, 1 refuted"."""
        tally = Counter(claim.status for claim in self.claims)
        if not tally:
            return "No claims found"
        listed = ", ".join(f"{number:,} {status}" for status, number in sorted(tally.items()))
        return f"{count(len(self.claims), 'claim')}: {listed}"

    @property
    def text(self) -> str:
        """A line for each claim, and then the summary."""
        return "\n".join([*map(str, self.claims), f"{self.summary}."])

    def to_json(self) -> dict[str, Any]:
        """The report as `kourai claims --json` prints it."""
        return {
            "claims_found": len(self.claims),
            "verified": self.verified,
            "claims": [claim.to_json() for claim in self.claims],
        }
