"""Takes praise out of a sentence, but only where the rest is sure to stay grammatical."""

import functools
import itertools
import re

from kourai_tui.agents.slop import lists
from kourai_tui.agents.validator_input.document import TextEdit
from kourai_tui.agents.validator_input.prose import KEPT, Source

_TOKEN = re.compile(r"\x01+|\w[\w'’-]*|\n[ \t]*\n|\S")
_OPENS = re.compile(r"(?:[.!?:|\x00]\s|[\x00\n]\s*(?:[-*+•#]+|\d+[.)])\s|\n\s*\n|\x00)[\s*_]*\Z")
_VOWEL_SOUND = re.compile(
    r"(?i:(?!uni[^nmd]|unidi|us[aeu]|ut[fi]|ub|ur[il]|uu|ui\b|eu|one\b|once)[aeiou]"
    r"|hour|honest|heir|8|1[18]\b|html|http|xml|ss[hl]\b|sdk|mcp|llm)"
)
_ACRONYM = re.compile(r"(?!REST|RAM|SOAP|LAN|MIME|FIFO|NULL)[A-Z](?:[A-Z\d]{1,3}s?)?\b")
_AND = ("and", "yet", "but", "&")
_PLURAL = re.compile(r"\w+[^su]s|\x01+")
_WINDOW = 80
_LOOK_BACK = 48


@functools.cache
def _words(name: str) -> frozenset[str]:
    return frozenset(lists.shipped()["grammar"][name].split())


def is_technical(source: Source) -> bool:
    """Whether the file deals in statistics or numerics."""
    lowered = source.text.lower()
    return any(word in lowered for word in _words("fields"))


class Run:
    """One or more marketing words in a row, with the tokens on either side, nearest first."""

    def __init__(self, source: Source, start: int, end: int) -> None:
        self.source, self.start, self.end = source, start, end
        text = source.guarded
        self._left = list(_TOKEN.finditer(text, max(0, start - _LOOK_BACK), start))[::-1]
        self._right = list(itertools.islice(_TOKEN.finditer(text, end, end + _WINDOW), 4))
        while self._left and self._left[0][0].lower() in _words("intensifiers"):
            self.start = self._left.pop(0).start()
        self.before = [token[0].lower() for token in self._left[:5]] + [""] * 5
        self.after = [token[0].lower() for token in self._right[:3]] + [""] * 3

    @property
    def opens(self) -> bool:
        before = self.source.guarded[max(0, self.start - _WINDOW) : self.start]
        return bool(_OPENS.search("\0" * (self.start < _WINDOW) + before[-40:]))

    @property
    def _in_heading(self) -> bool:
        line = self.source.text[max(0, self.start - _WINDOW) : self.start].rpartition("\n")[2]
        return line.startswith("#") and not self.source.is_program

    @property
    def is_honest(self) -> bool:
        """Whether it is denied ("not a comprehensive list"), part of a name, or a parameter."""
        for word in self.before[:4]:
            if word in _words("negations") or word.endswith(("n't", "n’t")):
                return True
            if not word[:1].isalnum():
                break
        text = self.source.text
        words = text[self.start : self.end]
        line = text[max(0, self.start - _WINDOW) : self.start].rpartition("\n")[2].strip()
        if words.islower():
            return line in ("", ":param") and self.after[0] in (":", "(")
        if words.isupper() or self._in_heading:
            return words.isupper()
        following = self._right[0][0] if self._right else ""
        return (following.istitle() and not self.opens) or (self.before[0].isalpha() and bool(line))

    @property
    def has_two_senses(self) -> bool:
        word = self.source.text[self.start : self.end].lower().split()[-1]
        return word in _words("two_senses") and _words("products").isdisjoint(self.after)

    def removal(self) -> list[TextEdit]:
        """Empty where a rule cannot be sure; the words are then only reported."""
        (last, earlier, *_), (following, later, *_) = self.before, self.after
        if last in _words("degree") or "or" in (last, following) or following == "enough":
            return []
        if last == "*" and earlier in _words("degree") | _words("intensifiers"):
            return []
        if self.source.text[self.start : self.end].lower().endswith("ly"):
            return self._adverb()
        plain, noun = _words("adjectives"), self._is_noun(following)
        if following == "," and later in _AND and last == "," and earlier in plain:
            return self._cut(self._left[0].start(), self._right[0].end(), join=False)
        if following in _AND and later in plain and last == "," and earlier in plain:
            return self._cut(self._left[0].start(), self.end, join=False)
        # After an article, what is joined to an adjective can only be another one.
        another = last in ("a", "an") and later.isalpha() and later not in _words("not_nouns")
        if following in (",", *_AND) and (later in plain or another):
            if following == "," and self.after[2] == "," and last != ",":
                return self._first_of_three()
            return self._cut(self.start, self._right[0].end())
        if last in (",", *_AND) and (noun or following in (".", ",", ";", "!", "", "\0")):
            if earlier in plain:
                if last in _AND and self.before[2] == "," and not noun:
                    return self._last_of_three(1, 2)
                return self._cut(self._left[0].start(), self.end, join=False)
            if earlier == "," and self.before[2] in plain:
                if self.before[3] == ",":
                    return self._last_of_three(2, 3)
                if following == ",":
                    return []
                return self._cut(self._left[1].start(), self.end, join=False)
            # Only a plural noun shows that the conjunction does not join two adjectives.
            if last in ("but", "yet") or not _PLURAL.fullmatch(earlier):
                return []
        if last in _words("links") and not (noun and following.endswith("s")):
            return []
        if not noun or (last.endswith("ly") and last not in ("apply", "supply", "only")):
            return []
        if self.source.is_program and self.opens and not later[:1].isalnum() and later != ".":
            return []  # a label such as "comprehensive test" would be left saying nothing
        titles = [token[0].istitle() for token in self._right[:2]] == [True, True]
        if following in _words("qualities") or (titles and not self._in_heading):
            return []
        making = _words("making").intersection(self.before[1:4])
        if making and last not in _words("determiners"):
            return []
        return self._cut(self.start, self.end)

    def _is_noun(self, word: str) -> bool:
        gap = self.source.guarded[self.end : self._right[0].start()] if self._right else ""
        wordlike = word[:1].isalnum() or word[:1] == KEPT
        return wordlike and gap.isspace() and word not in _words("not_nouns")

    def _adverb(self) -> list[TextEdit]:
        (last, earlier, *_), (following, later, *_) = self.before, self.after
        if following in _AND and later.endswith("ly"):
            return self._cut(self.start, self._right[0].end())
        if last in _AND and earlier.endswith("ly"):
            return self._cut(self._left[0].start(), self.end, join=False)
        if last in _AND and following in _words("not_nouns"):
            return []
        if following == "," and (self.opens or last == ","):
            return self._cut(self.start, self._right[0].end()) if self.opens else []
        if following[:1].isalnum() or following[:1] == KEPT:
            return self._cut(self.start, self.end) if last not in ("*", "_") else []
        if (last[:1].isalnum() or last[:1] == KEPT) and last not in _AND:
            return self._cut(self._left[0].end(), self.end, join=False)
        return []

    def _first_of_three(self) -> list[TextEdit]:
        """`robust, fast, and small` loses its second comma too."""
        edits = self._cut(self.start, self._right[0].end())
        pair = len(self._right) > 3 and self._right[3][0] in _AND
        return [*edits, TextEdit(*self._right[2].span())] if edits and pair else edits

    def _last_of_three(self, word: int, comma: int) -> list[TextEdit]:
        """`fast, small and robust` becomes `fast and small`."""
        edits = self._cut(self._left[word].end(), self.end, join=False)
        if edits and self.before[comma + 1] in _words("adjectives"):
            edits.append(TextEdit(*self._left[comma].span(), " and"))
        return edits

    def _cut(self, start: int, end: int, join: bool = True) -> list[TextEdit]:
        """With `join`, the next word takes the place of the first one cut."""
        text, guarded = self.source.text, self.source.guarded
        if not join:
            while start and guarded[start - 1].isspace():
                start -= 1
            return [TextEdit(start, end)]
        following = _TOKEN.search(guarded, end, end + _WINDOW)
        if not following:
            return []
        at, edits = following.start(), []
        is_code = re.match(r"\(|\.\w", text[following.end() : following.end() + 2])
        if text[start].isupper() and re.fullmatch("[a-z-]+", following[0]) and not is_code:
            edits.append(TextEdit(at, at + 1, text[at].upper()))
        if self.before[0] in ("a", "an"):
            article = self._left[0]
            ending = "n" * _takes_an(text[at : at + 30].lstrip("`\"'[*_“"))
            edits.append(TextEdit(article.start() + 1, article.end(), ending))
        if "\n" in text[end:at] and self._left:
            gap = text[self._left[0].end() : start]
            if gap.isspace() and "\n" not in gap and self._left[0][0][0].isalnum():
                return [*edits, TextEdit(self._left[0].end(), end)]  # the line break stays
        return [*edits, TextEdit(start, at)]


def _takes_an(word: str) -> bool:
    return word[0] in "AEFHILMNORSX" if _ACRONYM.match(word) else bool(_VOWEL_SOUND.match(word))
