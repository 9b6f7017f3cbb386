"""Puts flagged sentences to a model, and takes only the rewrites that lose nothing."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from kourai_tui.agents.slop.screen import SlopFinding, screen
from kourai_tui.agents.validator_input.document import TextEdit
from kourai_tui.agents.validator_input.masks import KEPT
from kourai_tui.agents.validator_input.prose import SENTENCE_REACH, Source
from kourai_tui.state.settings import Slop

# What a rewrite must keep: `42` or `max_size`, `a.py` or `src/a`, `camelCase`, and negations.
_FACT = re.compile(r"\w*[\d_]\w*|\w+(?:[./]\w+)+|\b[a-z]+[A-Z]\w*|\b(?:not|never|no)\b")
_KEPT_SPAN = re.compile(f"{KEPT}+")
_NUMBERED_LINE = re.compile(r"(?m)^(\d{1,3})[.)] (.+)")
# One more or one less of these could end a string or a comment, or change the markup.
_SYNTAX_MARKS = ('"', "'''", "\\", "*/", "`", "<", "|", "#")
_WIDTH = 79


@dataclass(frozen=True)
class Sentence:
    """A sentence of a source, with the phrases that were flagged in it."""

    source: Source
    start: int
    end: int
    flagged: tuple[str, ...]

    @property
    def words(self) -> str:
        """The sentence on one line, without comment markers."""
        return self.source.one_line(self.start, self.end)

    @property
    def lines(self) -> range:
        """The numbers of the lines that it stands on."""
        first, _ = self.source.place(self.start)
        last, _ = self.source.place(self.end)
        return range(first, last + 1)


def sentences(source: Source, findings: Iterable[SlopFinding]) -> list[Sentence]:
    """The sentences that hold the findings, except those so long that they may have been cut."""
    flagged: dict[tuple[int, int], list[str]] = {}
    for finding in findings:
        flagged.setdefault(source.sentence(finding.offset), []).append(finding.word)
    return [
        Sentence(source, start, end, tuple(words))
        for (start, end), words in flagged.items()
        if end - start < SENTENCE_REACH
    ]


def question(asked: Sequence[Sentence]) -> str:
    """The message for the model: the sentences, numbered, each with its flagged phrases."""
    return "\n".join(
        f"{number}. {sentence.words}\n   flagged: {', '.join(sentence.flagged)}"
        for number, sentence in enumerate(asked, 1)
    )


def answers(reply: str, asked: Sequence[Sentence], settings: Slop) -> dict[Sentence, TextEdit]:
    """Read the model's numbered reply, and return an edit for each rewrite that is sound."""
    given = {int(row[1]): row[2].strip() for row in _NUMBERED_LINE.finditer(reply)}
    edits = {}
    for number, sentence in enumerate(asked, 1):
        words = given.get(number, "")
        if _is_sound(sentence, words, settings) and (edit := _laid_out(sentence, words)):
            edits[sentence] = edit
    return edits


def _is_sound(sentence: Sentence, new: str, settings: Slop) -> bool:
    """Whether a rewrite is free of slop, keeps the facts, and cannot break the file's syntax."""
    source = sentence.source
    old = sentence.words
    kept_spans = _KEPT_SPAN.finditer(source.guarded, sentence.start, sentence.end)
    return (
        0 < len(new) <= 2 * len(old) + 40
        and new.isprintable()
        and all(source.one_line(*span.span()) in new for span in kept_spans)
        and set(_FACT.findall(old)) == set(_FACT.findall(new))
        and all(new.count(mark) == old.count(mark) for mark in _SYNTAX_MARKS)
        and all(letter.isascii() or letter in old for letter in new)  # any encoding holds it
        and screen(new, settings=settings).clean
    )


def _laid_out(sentence: Sentence, words: str) -> TextEdit | None:
    """The edit that puts in the new words, wrapped as the old were.

    None for a comment that would grow past its line's length.
    """
    text = sentence.source.text
    start = sentence.start
    end = sentence.end
    line_start = text[text.rfind("\n", 0, start) + 1 : start]
    line_end = text[end : end + 400].partition("\n")[0]
    old_rows = (line_start + text[start:end] + line_end).split("\n")
    width = max(_WIDTH, *map(len, old_rows))
    if len(old_rows) > 1:
        wrapper = textwrap.TextWrapper(
            width,
            initial_indent=" " * len(line_start),
            subsequent_indent=_margin(sentence),
            break_long_words=False,
            break_on_hyphens=False,
        )
        words = wrapper.fill(words)[len(line_start) :]
    new_rows = (line_start + words + line_end).split("\n")
    if sentence.source.is_program and max(map(len, new_rows)) > width:
        return None
    return TextEdit(start, end, words)


def _margin(sentence: Sentence) -> str:
    """What stands before the words on the sentence's second line, such as `    # `."""
    source = sentence.source
    second_line = source.text.index("\n", sentence.start) + 1
    prose = source.prose[second_line : sentence.end]
    length = len(prose) - len(prose.lstrip())
    return source.text[second_line : second_line + length]
