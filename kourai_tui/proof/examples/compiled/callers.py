"""Finds, by their names alone, the declarations that lead to some others."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kourai_tui.proof.languages.language import text
from kourai_tui.proof.languages.source import Function, ParsedFile, Tokens

if TYPE_CHECKING:
    from tree_sitter import Node

_MOST_FOLLOWED = 40
_WORD = re.compile(r"[^\W\d]\w*")


@dataclass(frozen=True, eq=False)
class Definition:
    """A function, or a constant, type or the like that stands outside any."""

    names: frozenset[str]
    node: "Node"
    source: ParsedFile
    function: Function | None = None

    @functools.cached_property
    def text(self) -> str:
        """Its source."""
        return text(self.node)

    @functools.cached_property
    def words(self) -> frozenset[str]:
        """The names in it, and the words of its texts and comments."""
        return frozenset(_WORD.findall(self.text))

    @functools.cached_property
    def tokens(self) -> Tokens:
        """What it means, without layout, comments and Rust's `pub`."""
        return self.source.tokens(
            self.node, skip=lambda node, _: node.type == "visibility_modifier"
        )


def lacking_in(others: Sequence[Definition], own: Sequence[Definition]) -> list[Definition]:
    """Those of `own` that the `others` do not have as they are, in whichever file."""
    their_texts = {_key(each, each.text) for each in others}
    own_texts = {_key(each, each.text) for each in own}
    theirs = {_key(each, each.tokens) for each in others if _key(each, each.text) not in own_texts}
    rest = [each for each in own if _key(each, each.text) not in their_texts]
    return [each for each in rest if _key(each, each.tokens) not in theirs]


def leading_to(first: Iterable[Definition], among: Sequence[Definition]) -> list[Definition]:
    """The `first`, those that name one of them, and so on: the nearest first."""
    found = dict.fromkeys(first)
    latest = list(found)
    while latest:
        names = {name for each in latest for name in each.names}
        latest = [each for each in among if each not in found and not names.isdisjoint(each.words)]
        found |= dict.fromkeys(latest)
    return list(found)


def reached_by(
    changed: Sequence[Definition], among: Sequence[Definition]
) -> dict[Function, list[Function]]:
    """For each function, the `changed` functions that it is or leads to."""
    found: dict[Function, list[Function]] = defaultdict(list)
    for each in changed[:_MOST_FOLLOWED]:
        for caller in functions_among(leading_to([each], among)):
            found[caller] += functions_among([each])
    return found


def reaching_out(pattern: re.Pattern[str], among: Sequence[Definition]) -> set[str]:
    """The names of the functions that match the pattern, or lead to one that does."""
    code = [each for each in among if each.function]
    found = leading_to((each for each in code if pattern.search(each.text)), code)
    return {function.name for function in functions_among(found)}


def functions_among(declarations: Iterable[Definition]) -> list[Function]:
    """The functions that these declare."""
    return [each.function for each in declarations if each.function]


def keeps_places(old: Sequence[str], new: Sequence[str]) -> bool:
    """Whether no parameter has moved, although some may have other names."""
    return all(name == other or name not in new for name, other in zip(old, new, strict=True))


def _key(declaration: Definition, content: object) -> tuple[str, object]:
    return declaration.function.name if declaration.function else "", content
