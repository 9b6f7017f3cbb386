"""The three minigames: making a round from the player's own material, and judging an answer."""

from __future__ import annotations

import ast
import functools
import hashlib
import re
import textwrap
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any, ClassVar

from kourai_tui.core.bundled import ASSETS
from kourai_tui.core.plaintext import inert
from kourai_tui.game.script import read_toml

FUNCTION_LINES = range(4, 19)
DIFF_LINES = 10
PARAGRAPH_WORDS = range(15, 71)
_SWAPS = {
    "<": "<=", "<=": "<", ">": ">=", ">=": ">", "==": "!=", "!=": "==",
    "is": "is not", "is not": "is", "in": "not in", "not in": "in",
    "and": "or", "or": "and", "+": "-", "-": "+", "+=": "-=", "-=": "+=",
    "True": "False", "False": "True", "min": "max", "max": "min", "any": "all", "all": "any",
    "not": "", "0": "1", "1": "2", "break": "continue", "continue": "break",
}  # fmt: skip


@dataclass(frozen=True)
class BugRound:
    """`line` counts from 1 and `original` is how it read. `own` is False for built-in material."""

    game: ClassVar[str] = "bug"
    key: str
    own: bool
    name: str
    lines: tuple[str, ...]
    line: int
    original: str

    def won(self, line: int) -> bool:
        return line == self.line


@dataclass(frozen=True)
class MatchRound:
    """`answer[i]` is the index of the subject that belongs to `diffs[i]`."""

    game: ClassVar[str] = "match"
    key: str
    own: bool
    subjects: tuple[str, ...]
    diffs: tuple[str, ...]
    answer: tuple[int, ...]

    def won(self, guesses: Sequence[int]) -> bool:
        return tuple(guesses) == self.answer


@dataclass(frozen=True)
class SlopRound:
    """Each of `planted` holds the indexes in `words` of one planted phrase."""

    game: ClassVar[str] = "slop"
    key: str
    own: bool
    words: tuple[str, ...]
    planted: tuple[tuple[int, ...], ...]

    def won(self, struck: Collection[int]) -> bool:
        """Any word of a phrase strikes it. Two honest words may fall with the slop."""
        slop = {index for phrase in self.planted for index in phrase}
        found = all(set(phrase) & set(struck) for phrase in self.planted)
        return found and len(set(struck) - slop) <= 2


Round = BugRound | MatchRound | SlopRound


@functools.cache
def material() -> dict[str, Any]:
    return read_toml(ASSETS / "dialogue" / "material" / "minigames.toml")


def _key(*texts: str) -> str:
    return hashlib.sha256("\0".join(texts).encode(errors="replace")).hexdigest()[:10]


def bug_round(sources: Iterable[str], rng: Random) -> BugRound:
    """A copy of one function from the Python `sources`, with one line changed. Nothing is run."""
    own = [found for source in sources for found in _functions(source)]
    name, text = rng.choice(own or list(_functions(material()["functions"])))
    row, changed = rng.choice(list(_mutations(text)))
    lines = text.split("\n")
    original, lines[row] = lines[row], changed
    return BugRound(_key(text), bool(own), name, tuple(lines), row + 1, original)


def _tree(source: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.Module([], [])


def _functions(source: str) -> Iterator[tuple[str, str]]:
    source = inert(source.removeprefix("\ufeff")).expandtabs(4)
    rows = source.split("\n")
    for node in ast.walk(_tree(source)):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            own = rows[node.lineno - 1 : node.end_lineno]
            if len(own) in FUNCTION_LINES and not node.name.startswith("test"):
                text = textwrap.dedent("\n".join(own))
                if any(_mutations(text)):
                    yield node.name, text


def _mutations(text: str) -> Iterator[tuple[int, str]]:
    """Each one-token change that still parses: the row, and how it would read."""
    rows = text.split("\n")
    for function in _tree(text).body:
        for node in (n for statement in getattr(function, "body", ()) for n in ast.walk(statement)):
            for row, start, end in _spans(node):
                # Columns in a syntax tree count bytes.
                raw = rows[row].encode()
                between = raw[start:end].decode(errors="replace")
                old = between.strip(" ()")
                if old in _SWAPS:
                    new = between.replace(old, _SWAPS[old])
                    new = new if _SWAPS[old] else new.lstrip()
                    changed = (raw[:start] + new.encode() + raw[end:]).decode(errors="replace")
                    if _tree("\n".join([*rows[:row], changed, *rows[row + 1 :]])).body:
                        yield row, changed


def _spans(node: ast.AST) -> Iterator[tuple[int, int, int]]:
    pair: Sequence[ast.expr] = ()
    match node:
        case ast.Compare():
            pair = (node.left, node.comparators[0])
        case ast.BoolOp():
            pair = node.values[:2]
        case ast.BinOp():
            pair = (node.left, node.right)
        case ast.AugAssign():
            pair = (node.target, node.value)
        case ast.UnaryOp(op=ast.Not()) if node.lineno == node.operand.lineno:
            yield node.lineno - 1, node.col_offset, node.operand.col_offset
        case ast.Constant(value=int()) | ast.Break() | ast.Continue():
            yield node.lineno - 1, node.col_offset, node.end_col_offset or 0
        case ast.Call(func=ast.Name() as name):
            yield name.lineno - 1, name.col_offset, name.end_col_offset or 0
    if pair and pair[0].end_lineno == pair[1].lineno:
        yield pair[1].lineno - 1, pair[0].end_col_offset or 0, pair[1].col_offset


def match_round(commits: Iterable[tuple[str, str]], rng: Random) -> MatchRound:
    """Three diffs and their subjects, shuffled. `commits` holds (subject, unified diff)."""
    usable = _distinct(commits)
    own = len(usable) >= 3
    if not own:
        usable = _distinct((c["subject"], c["diff"]) for c in material()["commits"])
    chosen = rng.sample(usable, 3)
    subjects = rng.sample([subject for subject, _ in chosen], 3)
    answer = tuple(subjects.index(subject) for subject, _ in chosen)
    diffs = tuple(diff for _, diff in chosen)
    return MatchRound(_key(*sorted(diffs)), own, tuple(subjects), diffs, answer)


def _distinct(commits: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    found: dict[str, str] = {}
    for subject, diff in commits:
        rows = [
            row.removeprefix("+++ ").removeprefix("b/") if row.startswith("+++ ") else row
            for row in inert(diff).split("\n")
            if row[:1] in ("+", "-") and row[1:].strip() and not row.startswith("--- ")
        ]
        excerpt = "\n".join(row[:100] for row in rows[:DIFF_LINES])
        subject = " ".join(inert(subject).split())
        if subject and excerpt and excerpt not in found.values():
            found.setdefault(subject, excerpt)
    return list(found.items())


def slop_round(text: str, rng: Random) -> SlopRound:
    """One prose paragraph of `text`, which may be a whole README, with three phrases planted."""
    own = [words for block in re.split(r"\n\s*\n", inert(text)) if (words := _prose(block))]
    words = rng.choice(own or [paragraph.split() for paragraph in material()["paragraphs"]])
    gaps = _gaps(words)
    sentence_ends = [i + 1 for i, word in enumerate(words) if word.endswith(".")] or [len(words)]
    honest = " ".join(words).lower()
    fillers = [word for word in material()["puffery"] if word not in honest]
    plants = dict(zip(rng.sample(gaps, 2), rng.sample(fillers, min(2, len(fillers))), strict=False))
    plants[rng.choice(sentence_ends)] = rng.choice(material()["padding"])
    shown: list[str] = []
    planted = []
    for index, word in enumerate([*words, ""]):
        if extra := plants.get(index, "").split():
            planted.append(tuple(range(len(shown), len(shown) + len(extra))))
        shown += [*extra, word]
    return SlopRound(_key(*words), bool(own), tuple(shown[:-1]), tuple(planted))


def _gaps(words: list[str]) -> list[int]:
    """Where an adjective can stand."""
    before = ("the", "a", "its", "your", "each", "every", "our", "their")
    return [i + 1 for i, word in enumerate(words[:-1]) if word.lower() in before]


def _prose(block: str) -> list[str]:
    words = block.split()
    marked_up = re.search(r"^\s*([#|>*-]|\d+\.|```)|\]\(|<\w|^ {4}", block, re.MULTILINE)
    return words if len(words) in PARAGRAPH_WORDS and not marked_up and _gaps(words)[1:] else []
