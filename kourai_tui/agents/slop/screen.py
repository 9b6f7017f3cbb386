"""Screens a text for slop: text in, report out."""

import bisect
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from kourai_tui.agents.slop import lists
from kourai_tui.agents.slop.removal import Run, is_technical
from kourai_tui.agents.validator_input.document import Document, TextEdit
from kourai_tui.agents.validator_input.prose import Source
from kourai_tui.core.plaintext import count
from kourai_tui.state.settings import Slop

_JOINS = re.compile(r",?\s{1,40}(?:(?:and|yet|&)\s{1,40})?")
_PASSES = 3


@dataclass(frozen=True, slots=True)
class SlopFinding:
    """`edits` would remove it; the first of several words in a row holds those for all."""

    path: str
    line: int
    col: int
    word: str
    entry: lists.PhraseRule
    offset: int
    removable: bool = False
    edits: tuple[TextEdit, ...] = ()

    @property
    def action(self) -> str:
        return "remove" if self.removable else "replace" if self.entry.suggestion else "flag"

    def __str__(self) -> str:
        entry = self.entry
        advice = f'try "{entry.suggestion}"' if entry.suggestion else entry.advice
        return (
            f"{self.path}:{self.line}:{self.col}: {entry.category} ({entry.severity}) "
            f'"{self.word}": {"remove it" if self.removable else advice}'
        )

    def to_json(self) -> dict[str, Any]:
        place = {"path": self.path, "line": self.line, "col": self.col, "word": self.word}
        kind = {"category": self.entry.category, "severity": self.entry.severity}
        return {**place, **kind, "action": self.action, "suggestion": self.entry.suggestion}


Finding = SlopFinding  # an alias for users of the Python API


@dataclass(frozen=True)
class SlopReport:
    findings: tuple[SlopFinding, ...] = ()

    @property
    def clean(self) -> bool:
        return not self.findings

    @property
    def summary(self) -> str:
        kinds = Counter(finding.entry.category for finding in self.findings)
        listed = ", ".join(f"{number:,} {name}" for name, number in kinds.items())
        return f"{count(len(self.findings), 'finding')}: {listed}" if kinds else "No slop"

    @property
    def text(self) -> str:
        return "\n".join([*map(str, self.findings), f"{self.summary}."])

    def to_json(self) -> dict[str, Any]:
        return {
            "slop_words_found": list(dict.fromkeys(f.word.lower() for f in self.findings)),
            "clean": self.clean,
            "findings": [finding.to_json() for finding in self.findings],
        }


def screen(text: str, path: str = "<text>", settings: Slop | None = None) -> SlopReport:
    """`path` names the text in the report, and its ending picks the syntax."""
    return SlopReport(tuple(find(Source(Document(text, "utf-8").text, path), settings)))


def fix(text: str, path: str = "<text>", settings: Slop | None = None) -> str:
    """The text without the marketing words that a rule can take out."""
    return fix_document(Document(text, "utf-8"), path, settings).raw


def fix_document(
    document: Document,
    path: str,
    settings: Slop | None = None,
    wanted: Callable[[Source, SlopFinding], bool] | None = None,
) -> Document:
    for _ in range(_PASSES):  # one removal can clear the way for the next
        source = Source(document.text, path)
        found = [f for f in find(source, settings) if f.edits and (not wanted or wanted(source, f))]
        if not found:
            break
        document = document.with_edits(_compatible(found))
    return document


def find(source: Source, settings: Slop | None = None) -> Iterator[SlopFinding]:
    text = source.guarded.replace("İ", "i").lower()  # the one letter that grows in lower case
    technical = is_technical(source)
    for run in _runs(text, lists.load(settings)):
        edits: Sequence[TextEdit] = ()
        if run[0][1].category == "marketing":
            words = Run(source, run[0][0].start(), run[-1][0].end())
            if words.is_honest:
                continue
            if source.syntax != "unknown" and not (technical and words.has_two_senses):
                edits = words.removal()
            if any("\x1b" in source.text[edit.start : edit.end] for edit in edits):
                edits = ()  # it would cut a terminal's colour code
        for index, (found, entry) in enumerate(run):
            word = " ".join(source.guarded[found.start() : found.end()].split())
            place, own = source.place(found.start()), () if index else tuple(edits)
            yield SlopFinding(source.path, *place, word, entry, found.start(), bool(edits), own)


def _runs(text: str, known: lists.Lists) -> Iterator[list[tuple[re.Match[str], lists.PhraseRule]]]:
    """Each listed phrase alone, but for marketing words in a row, which go together."""
    terms = [edge for term in known.terms.finditer(text) for edge in term.span()]
    run: list[tuple[re.Match[str], lists.PhraseRule]] = []
    for found in known.phrases.finditer(text):
        entry = known.entries.get(lists.key(found[0]))
        if not entry or bisect.bisect_right(terms, found.start()) % 2:
            continue
        if run and not (
            entry.category == run[-1][1].category == "marketing"
            and found[0].endswith("ly") == run[-1][0][0].endswith("ly")
            and _JOINS.fullmatch(text, run[-1][0].end(), found.start())
        ):
            yield run
            run = []
        run.append((found, entry))
    if run:
        yield run


def _compatible(findings: Sequence[SlopFinding]) -> list[TextEdit]:
    """The edits of the findings that do not touch an earlier one's words."""
    edits, done = list[TextEdit](), -1
    for finding in findings:
        if min(finding.edits).start > done:
            edits += finding.edits
            done = max(finding.edits).end
    return edits
