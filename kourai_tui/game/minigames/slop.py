"""Strike the slop: three empty phrases are planted in a paragraph, and the player finds them."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass
from random import Random
from typing import ClassVar

from kourai_tui.core.plaintext import inert
from kourai_tui.game.minigames.material import built_in, key_of

PARAGRAPH_WORDS = range(15, 71)
_PLANTED_ADJECTIVES = 2
_MISTAKES_ALLOWED = 2
_DETERMINERS = ("the", "a", "its", "your", "each", "every", "our", "their")
_BLANK_LINE = re.compile(r"\n\s*\n")
# A heading, table, quote, list, code block, link or HTML tag.
_MARKUP = re.compile(r"^\s*([#|>*-]|\d+\.|```)|\]\(|<\w|^ {4}", re.MULTILINE)


@dataclass(frozen=True)
class SlopRound:
    """A padded paragraph. Each of `planted` holds the indexes in `words` of one planted phrase."""

    game: ClassVar[str] = "slop"
    key: str
    own: bool
    words: tuple[str, ...]
    planted: tuple[tuple[int, ...], ...]

    @property
    def slop(self) -> set[int]:
        """The indexes of all the planted words."""
        return {index for phrase in self.planted for index in phrase}

    def won(self, struck: Collection[int]) -> bool:
        """Whether a word of each phrase was struck, and at most two honest words with them."""
        found_all = all(set(phrase) & set(struck) for phrase in self.planted)
        mistakes = set(struck) - self.slop
        return found_all and len(mistakes) <= _MISTAKES_ALLOWED


def slop_round(text: str, rng: Random) -> SlopRound:
    """Plant three phrases in one prose paragraph of `text`, which may be a whole README."""
    own = [block.split() for block in _BLANK_LINE.split(inert(text)) if _is_usable_prose(block)]
    words = rng.choice(own or [paragraph.split() for paragraph in built_in()["paragraphs"]])
    phrases = _choose_phrases(words, rng)
    shown: list[str] = []
    planted = []
    for place in range(len(words) + 1):
        if phrase := phrases.get(place, "").split():
            planted.append(tuple(range(len(shown), len(shown) + len(phrase))))
            shown += phrase
        if place < len(words):
            shown.append(words[place])
    return SlopRound(key=key_of(*words), own=bool(own), words=tuple(shown), planted=tuple(planted))


def _choose_phrases(words: list[str], rng: Random) -> dict[int, str]:
    """Choose two adjectives and a sentence, each under the index of the word it goes before."""
    paragraph = " ".join(words).lower()
    unused = [adjective for adjective in built_in()["puffery"] if adjective not in paragraph]
    places = rng.sample(_adjective_places(words), _PLANTED_ADJECTIVES)
    adjectives = rng.sample(unused, min(_PLANTED_ADJECTIVES, len(unused)))
    phrases = dict(zip(places, adjectives, strict=False))

    sentence = rng.choice(built_in()["padding"])
    sentence_ends = [index + 1 for index, word in enumerate(words) if word.endswith(".")]
    phrases[rng.choice(sentence_ends or [len(words)])] = sentence
    return phrases


def _adjective_places(words: list[str]) -> list[int]:
    """Return the indexes of the words that follow a determiner such as "the"."""
    return [index + 1 for index, word in enumerate(words[:-1]) if word.lower() in _DETERMINERS]


def _is_usable_prose(block: str) -> bool:
    words = block.split()
    if len(words) not in PARAGRAPH_WORDS or _MARKUP.search(block):
        return False
    return len(_adjective_places(words)) >= _PLANTED_ADJECTIVES
