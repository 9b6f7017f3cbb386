"""Takes praise out of a sentence, but only where the rest is sure to stay grammatical.

The rules look at a few tokens on either side. Their classes of words, such as `adjectives`, are
the `[grammar]` table of `assets/slop.toml`.
"""

import functools
import itertools
import re

from kourai_tui.agents.slop import lists
from kourai_tui.agents.validator_input.document import TextEdit
from kourai_tui.agents.validator_input.masks import CODE, KEPT
from kourai_tui.agents.validator_input.prose import Source

# A masked span, a word, a blank line or a single mark.
_TOKEN = re.compile(r"\x01+|\w[\w'’-]*|\n[ \t]*\n|\S")
# What comes before a sentence's first word.
_SENTENCE_OPENING = re.compile(
    r"(?:[.!?:|\x00]\s"  # the end of a sentence, a label or a cell
    r"|[\x00\n]\s*(?:[-*+•#]+|\d+[.)])\s"  # a bullet, a heading's mark or an item's number
    r"|\n\s*\n|\x00)"  # a blank line, or code
    r"[\s*_]*\Z"  # and then any emphasis
)
_VOWEL_SOUND = re.compile(
    # A vowel, but not that of "unique", "user", "URL" or "one".
    r"(?i:(?!uni[^nmd]|unidi|us[aeu]|ut[fi]|ub|ur[il]|uu|ui\b|eu|one\b|once)[aeiou]"
    # A silent h, a number such as eight, or an abbreviation that is often in lower case.
    r"|hour|honest|heir|8|1[18]\b|html|http|xml|ss[hl]\b|sdk|mcp|llm)"
)
# Capitals that are spoken one by one, as "API" is and "REST" is not.
_ACRONYM = re.compile(r"(?!REST|RAM|SOAP|LAN|MIME|FIFO|NULL)[A-Z](?:[A-Z\d]{1,3}s?)?\b")
_LETTERS_TAKING_AN = "AEFHILMNORSX"
_PLURAL = re.compile(r"\w+[^su]s|\x01+")
_CONJUNCTIONS = ("and", "yet", "but", "&")
_JOINERS = (",", *_CONJUNCTIONS)
_CLAUSE_ENDS = (".", ",", ";", "!", "", CODE)
_ARTICLES = ("a", "an")

# How many characters the rules look at. The bounds keep the time linear in the text's length.
_WINDOW = 80
_LOOK_BACK = 48
_OPENING_LOOK_BACK = 40


@functools.cache
def _words(word_class: str) -> frozenset[str]:
    return frozenset(lists.shipped()["grammar"][word_class].split())


def is_technical(source: Source) -> bool:
    """Whether the file deals in statistics or numerics."""
    lowered = source.text.lower()
    return any(word in lowered for word in _words("fields"))


class Praise:
    """One or more marketing words in a row, with any intensifiers such as "very" before them.

    Attributes:
        before: The five tokens to the left in lower case, nearest first, padded with "".
        after: The three tokens to the right, likewise.
    """

    def __init__(self, source: Source, start: int, end: int) -> None:
        self.source = source
        self.start = start
        self.end = end
        text = source.guarded
        self._left = list(_TOKEN.finditer(text, max(0, start - _LOOK_BACK), start))[::-1]
        self._right = list(itertools.islice(_TOKEN.finditer(text, end, end + _WINDOW), 4))
        while self._left and self._left[0][0].lower() in _words("intensifiers"):
            self.start = self._left.pop(0).start()
        self.before = [token[0].lower() for token in self._left[:5]] + [""] * 5
        self.after = [token[0].lower() for token in self._right[:3]] + [""] * 3
        self._text = source.text[self.start : end]

    @property
    def is_honest(self) -> bool:
        """Whether it is denied ("not a comprehensive list"), part of a name, or a parameter."""
        if self._is_denied():
            return True
        line = self._line_before().strip()
        if self._text.islower():  # a docstring's `robust: bool` or `:param robust:`
            return line in ("", ":param") and self.after[0] in (":", "(")
        if self._text.isupper():
            return True
        if self._in_heading():
            return False
        # A capital in mid-sentence makes it a name.
        following = self._right[0][0] if self._right else ""
        if following.istitle() and not self._opens_sentence():
            return True
        return self.before[0].isalpha() and bool(line)

    @property
    def has_two_senses(self) -> bool:
        """Whether it may be a technical term, as in "robust mean" but not in "robust library"."""
        word = self._text.lower().split()[-1]
        return word in _words("two_senses") and _words("products").isdisjoint(self.after)

    def removal(self) -> list[TextEdit]:
        """The edits that take it out. Empty where no rule is sure; it is then only reported."""
        if self._is_compared():
            return []
        if self._text.lower().endswith("ly"):
            return self._remove_adverb()
        before_noun = self._precedes_noun()
        edits = self._remove_from_list(before_noun)
        if edits is not None:
            return edits
        if before_noun and self._is_dispensable():
            return self._cut_up_to(self.end)
        return []

    def _is_denied(self) -> bool:
        for word in self.before[:4]:
            if word in _words("negations") or word.endswith(("n't", "n’t")):
                return True
            if not word[:1].isalnum():
                break
        return False

    def _is_compared(self) -> bool:
        """As in "more robust", "very *robust*", "robust enough" or "fast or robust"."""
        previous, second_previous = self.before[:2]
        if previous in _words("degree") or previous == "or" or self.after[0] in ("or", "enough"):
            return True
        return previous == "*" and second_previous in _words("degree") | _words("intensifiers")

    def _remove_from_list(self, before_noun: bool) -> list[TextEdit] | None:
        """Take it out of a list of adjectives. None if it stands in no such list."""
        previous, second_previous = self.before[:2]
        following, second_following = self.after[:2]
        adjectives = _words("adjectives")
        if previous == "," and second_previous in adjectives:
            if following == "," and second_following in _CONJUNCTIONS:  # fast, robust, and small
                return self._cut_between(self._left[0].start(), self._right[0].end())
            if following in _CONJUNCTIONS and second_following in adjectives:
                return self._cut_between(self._left[0].start(), self.end)  # fast, robust and small
        if following in _JOINERS and self._is_adjective(second_following):  # robust and fast
            if following == "," and self.after[2] == "," and previous != ",":
                return self._remove_first_of_three()
            return self._cut_up_to(self._right[0].end())
        if previous in _JOINERS and (before_noun or following in _CLAUSE_ENDS):
            return self._remove_from_end_of_list(before_noun)
        return None

    def _is_adjective(self, joined_word: str) -> bool:
        if joined_word in _words("adjectives"):
            return True
        # After an article, what is joined to an adjective can only be another one.
        after_article = self.before[0] in _ARTICLES
        return after_article and joined_word.isalpha() and joined_word not in _words("not_nouns")

    def _remove_from_end_of_list(self, before_noun: bool) -> list[TextEdit] | None:
        """As `_remove_from_list`, where a comma or a conjunction comes before it."""
        joiner, second_previous, third_previous, fourth_previous = self.before[:4]
        adjectives = _words("adjectives")
        if second_previous in adjectives:  # fast and robust
            if joiner in _CONJUNCTIONS and third_previous == "," and not before_noun:
                return self._remove_last_of_three(word=1, comma=2)
            return self._cut_between(self._left[0].start(), self.end)
        if second_previous == "," and third_previous in adjectives:  # fast, and robust
            if fourth_previous == ",":
                return self._remove_last_of_three(word=2, comma=3)
            if self.after[0] == ",":
                return []
            return self._cut_between(self._left[1].start(), self.end)
        # Only a plural noun shows that the conjunction does not join two adjectives.
        if joiner in ("but", "yet") or not _PLURAL.fullmatch(second_previous):
            return []
        return None

    def _remove_first_of_three(self) -> list[TextEdit]:
        """`robust, fast, and small` loses its second comma too."""
        edits = self._cut_up_to(self._right[0].end())
        if edits and len(self._right) > 3 and self._right[3][0] in _CONJUNCTIONS:
            edits.append(TextEdit(*self._right[2].span()))
        return edits

    def _remove_last_of_three(self, word: int, comma: int) -> list[TextEdit]:
        """`fast, small and robust` becomes `fast and small`.

        `word` and `comma` are the places in `before` of `small` and of the comma before it.
        """
        edits = self._cut_between(self._left[word].end(), self.end)
        if self.before[comma + 1] in _words("adjectives"):
            edits.append(TextEdit(*self._left[comma].span(), " and"))
        return edits

    def _is_dispensable(self) -> bool:
        """Whether the noun that follows can do without it, as in "a robust parser"."""
        previous = self.before[0]
        noun, after_noun = self.after[:2]
        if previous in _words("links") and not noun.endswith("s"):
            return False  # "is robust software"
        if previous.endswith("ly") and previous not in ("apply", "supply", "only"):
            return False  # its adverb would be left behind
        sentence_goes_on = after_noun[:1].isalnum() or after_noun == "."
        if self.source.is_program and not sentence_goes_on and self._opens_sentence():
            return False  # a label such as "comprehensive test" would be left saying nothing
        if noun in _words("qualities"):
            return False
        starts_title = len(self._right) > 1 and all(each[0].istitle() for each in self._right[:2])
        if starts_title and not self._in_heading():
            return False
        # "makes the parser robust today" needs it; "makes a robust parser" does not.
        return previous in _words("determiners") or _words("making").isdisjoint(self.before[1:4])

    def _remove_adverb(self) -> list[TextEdit]:
        previous, second_previous = self.before[:2]
        following, second_following = self.after[:2]
        if following in _CONJUNCTIONS and second_following.endswith("ly"):  # seamlessly and quickly
            return self._cut_up_to(self._right[0].end())
        if previous in _CONJUNCTIONS and second_previous.endswith("ly"):  # quickly and seamlessly
            return self._cut_between(self._left[0].start(), self.end)
        if previous in _CONJUNCTIONS and following in _words("not_nouns"):
            return []
        if following == "," and self._opens_sentence():  # Seamlessly, it reloads
            return self._cut_up_to(self._right[0].end())
        if _is_word(following):  # seamlessly reloads
            return [] if previous in ("*", "_") else self._cut_up_to(self.end)
        if _is_word(previous) and previous not in _CONJUNCTIONS:  # it reloads seamlessly.
            return self._cut_between(self._left[0].end(), self.end)
        return []

    def _cut_between(self, start: int, end: int) -> list[TextEdit]:
        """Cut a span, along with the white space before it."""
        guarded = self.source.guarded
        while start and guarded[start - 1].isspace():
            start -= 1
        return [TextEdit(start, end)]

    def _cut_up_to(self, end: int) -> list[TextEdit]:
        """Cut from the praise to `end`. The next word takes over its place, capital and article."""
        text = self.source.text
        next_word = _TOKEN.search(self.source.guarded, end, end + _WINDOW)
        if not next_word:
            return []
        at = next_word.start()
        edits = []
        if text[self.start].isupper() and _can_take_capital(next_word, text):
            edits.append(TextEdit(at, at + 1, text[at].upper()))
        if self.before[0] in _ARTICLES:
            article = self._left[0]
            ending = "n" if _takes_an(text[at : at + 30].lstrip("`\"'[*_“")) else ""
            edits.append(TextEdit(article.start() + 1, article.end(), ending))
        if "\n" in text[end:at] and self._follows_word_on_its_line():
            edits.append(TextEdit(self._left[0].end(), end))  # the line break stays
        else:
            edits.append(TextEdit(self.start, at))
        return edits

    def _follows_word_on_its_line(self) -> bool:
        if not self._left:
            return False
        previous = self._left[0]
        gap = self.source.text[previous.end() : self.start]
        return gap.isspace() and "\n" not in gap and previous[0][0].isalnum()

    def _precedes_noun(self) -> bool:
        if not self._right:
            return False
        gap = self.source.guarded[self.end : self._right[0].start()]
        following = self.after[0]
        return gap.isspace() and _is_word(following) and following not in _words("not_nouns")

    def _opens_sentence(self) -> bool:
        before = self.source.guarded[max(0, self.start - _OPENING_LOOK_BACK) : self.start]
        if self.start < _WINDOW:  # the start of the text opens a sentence, as the end of code does
            before = CODE + before
        return bool(_SENTENCE_OPENING.search(before))

    def _in_heading(self) -> bool:
        return self._line_before().startswith("#") and not self.source.is_program

    def _line_before(self) -> str:
        return self.source.text[max(0, self.start - _WINDOW) : self.start].rpartition("\n")[2]


def _is_word(token: str) -> bool:
    """Whether a token is a word, or a masked span that stands for one."""
    return token[:1].isalnum() or token[:1] == KEPT


def _can_take_capital(word: re.Match[str], text: str) -> bool:
    """Whether it is a plain lower-case word, and not the start of `parse()` or `os.path`."""
    is_code = re.match(r"\(|\.\w", text[word.end() : word.end() + 2])
    return bool(re.fullmatch("[a-z-]+", word[0])) and not is_code


def _takes_an(word: str) -> bool:
    if _ACRONYM.match(word):
        return word[0] in _LETTERS_TAKING_AN
    return bool(_VOWEL_SOUND.match(word))
