"""Puts flagged sentences to a model, and takes only the rewrites that lose nothing."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from kourai_tui.agents.slop.screen import SlopFinding, screen
from kourai_tui.agents.validator_input.document import TextEdit
from kourai_tui.agents.validator_input.prose import KEPT, Source
from kourai_tui.state.settings import Slop

_FACT = re.compile(r"\w*[\d_]\w*|\w+(?:[./]\w+)+|\b[a-z]+[A-Z]\w*|\b(?:not|never|no)\b")
_SYNTAX = ('"', "'''", "\\", "*/", "`", "<", "|", "#")
_WIDTH = 79


@dataclass(frozen=True)
class Sentence:
    source: Source
    start: int
    end: int
    flagged: tuple[str, ...]

    @property
    def words(self) -> str:
        return " ".join(self.source.prose[self.start : self.end].split())

    @property
    def lines(self) -> range:
        return range(self.source.place(self.start)[0], self.source.place(self.end)[0] + 1)


def sentences(source: Source, findings: Iterable[SlopFinding]) -> list[Sentence]:
    spans: dict[tuple[int, int], list[str]] = {}
    for finding in findings:
        spans.setdefault(source.sentence(finding.offset), []).append(finding.word)
    whole = (item for item in spans.items() if item[0][1] - item[0][0] < 600)
    return [Sentence(source, *span, tuple(words)) for span, words in whole]


def question(asked: Sequence[Sentence]) -> str:
    return "\n".join(
        f"{number}. {sentence.words}\n   flagged: {', '.join(sentence.flagged)}"
        for number, sentence in enumerate(asked, 1)
    )


def answers(reply: str, asked: Sequence[Sentence], settings: Slop) -> dict[Sentence, TextEdit]:
    given = {int(row[1]): row[2].strip() for row in re.finditer(r"(?m)^(\d{1,3})[.)] (.+)", reply)}
    edits = {}
    for number, sentence in enumerate(asked, 1):
        words = given.get(number, "")
        if _is_sound(sentence, words, settings) and (edit := _laid_out(sentence, words)):
            edits[sentence] = edit
    return edits


def _is_sound(sentence: Sentence, words: str, settings: Slop) -> bool:
    source, old = sentence.source, sentence.words
    spans = re.compile(f"{KEPT}+").finditer(source.guarded, sentence.start, sentence.end)
    kept = [" ".join(source.prose[span.start() : span.end()].split()) for span in spans]
    return (
        0 < len(words) <= 2 * len(old) + 40
        and words.isprintable()
        and all(part in words for part in kept)
        and set(_FACT.findall(old)) == set(_FACT.findall(words))
        and all(words.count(mark) == old.count(mark) for mark in _SYNTAX)
        and all(letter.isascii() or letter in old for letter in words)  # any encoding holds it
        and screen(words, settings=settings).clean
    )


def _laid_out(sentence: Sentence, words: str) -> TextEdit | None:
    """Wrapped as the old sentence was. A comment may not grow past its line's length."""
    text, start, end = sentence.source.text, sentence.start, sentence.end
    head = text[text.rfind("\n", 0, start) + 1 : start]
    tail = text[end : end + 400].partition("\n")[0]
    rows = (head + text[start:end] + tail).split("\n")
    width = max(_WIDTH, *map(len, rows))
    if len(rows) > 1:
        second = text.index("\n", start) + 1
        prose = sentence.source.prose[second:end]
        margin = text[second : second + len(prose) - len(prose.lstrip())]
        wrapper = textwrap.TextWrapper(
            width, " " * len(head), margin, break_long_words=False, break_on_hyphens=False
        )
        words = wrapper.fill(words)[len(head) :]
    too_long = max(map(len, (head + words + tail).split("\n"))) > width
    return None if too_long and sentence.source.is_program else TextEdit(start, end, words)
