"""Spot the bug: one token is changed in a copy of a Python function, and the player finds it."""

from __future__ import annotations

import ast
import textwrap
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from random import Random
from typing import ClassVar, NamedTuple

from kourai_tui.core.plaintext import inert
from kourai_tui.game.minigames.material import built_in, key_of

FUNCTION_LINES = range(4, 19)
# Each token that can be changed, and what it becomes.
_SWAPS = {
    "<": "<=", "<=": "<", ">": ">=", ">=": ">", "==": "!=", "!=": "==",
    "is": "is not", "is not": "is", "in": "not in", "not in": "in",
    "and": "or", "or": "and", "+": "-", "-": "+", "+=": "-=", "-=": "+=",
    "True": "False", "False": "True", "min": "max", "max": "min", "any": "all", "all": "any",
    "not": "", "0": "1", "1": "2", "break": "continue", "continue": "break",
}  # fmt: skip


@dataclass(frozen=True)
class BugRound:
    """A function with a planted bug.

    Attributes:
        name: The function's name.
        lines: Its text, with the bug.
        line: The number of the changed line, counted from 1.
        original: How that line read before.
    """

    game: ClassVar[str] = "bug"
    key: str
    own: bool
    name: str
    lines: tuple[str, ...]
    line: int
    original: str

    def won(self, line: int) -> bool:
        """Whether `line` is the number of the changed line."""
        return line == self.line


class _FunctionText(NamedTuple):
    name: str
    text: str


class _TokenSpan(NamedTuple):
    """Where a token stands. `row` counts from 0; the columns count bytes, as `ast` does."""

    row: int
    start: int
    end: int


def bug_round(sources: Iterable[str], rng: Random) -> BugRound:
    """Copy one function from the Python `sources`, and change one line of it. Nothing is run."""
    own = [function for source in sources for function in _usable_functions(source)]
    function = rng.choice(own or list(_usable_functions(built_in()["functions"])))
    row, changed = rng.choice(list(_mutations(function.text)))
    lines = function.text.split("\n")
    original = lines[row]
    lines[row] = changed
    return BugRound(
        key=key_of(function.text),
        own=bool(own),
        name=function.name,
        lines=tuple(lines),
        line=row + 1,
        original=original,
    )


def _parse(source: str) -> ast.Module:
    """Parse Python, giving an empty module for anything that cannot be parsed."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.Module([], [])


def _usable_functions(source: str) -> Iterator[_FunctionText]:
    """Yield the functions that fit on the board, are not tests, and have a token to change."""
    source = inert(source.removeprefix("\ufeff")).expandtabs(4)
    rows = source.split("\n")
    for node in ast.walk(_parse(source)):
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            continue
        function_rows = rows[node.lineno - 1 : node.end_lineno]
        if len(function_rows) not in FUNCTION_LINES or node.name.startswith("test"):
            continue
        text = textwrap.dedent("\n".join(function_rows))
        if any(_mutations(text)):
            yield _FunctionText(node.name, text)


def _mutations(text: str) -> Iterator[tuple[int, str]]:
    """Yield each one-token change that still parses: the row, and how it would read."""
    rows = text.split("\n")
    for node in _body_nodes(text):
        span = _changeable_span(node)
        if span is None:
            continue
        changed = _swap(rows[span.row], span)
        if changed is None:
            continue
        mutated = [*rows[: span.row], changed, *rows[span.row + 1 :]]
        if _parse("\n".join(mutated)).body:
            yield span.row, changed


def _body_nodes(text: str) -> Iterator[ast.AST]:
    """Yield every node in a function's body, which leaves out its signature."""
    for function in _parse(text).body:
        for statement in getattr(function, "body", ()):
            yield from ast.walk(statement)


def _swap(row: str, span: _TokenSpan) -> str | None:
    """Return the row with the token in `span` changed, or None if it is not in `_SWAPS`."""
    raw = row.encode()
    spanned = raw[span.start : span.end].decode(errors="replace")
    token = spanned.strip(" ()")
    if token not in _SWAPS:
        return None
    swapped = spanned.replace(token, _SWAPS[token])
    if not _SWAPS[token]:
        swapped = swapped.lstrip()
    return (raw[: span.start] + swapped.encode() + raw[span.end :]).decode(errors="replace")


def _changeable_span(node: ast.AST) -> _TokenSpan | None:
    """Return where the node's operator, keyword, number or called name stands."""
    match node:
        case ast.Compare():
            return _span_between(node.left, node.comparators[0])
        case ast.BoolOp():
            return _span_between(node.values[0], node.values[1])
        case ast.BinOp():
            return _span_between(node.left, node.right)
        case ast.AugAssign():
            return _span_between(node.target, node.value)
        case ast.UnaryOp(op=ast.Not()) if node.lineno == node.operand.lineno:
            return _TokenSpan(node.lineno - 1, node.col_offset, node.operand.col_offset)
        case ast.Constant(value=int()) | ast.Break() | ast.Continue():
            return _TokenSpan(node.lineno - 1, node.col_offset, node.end_col_offset or 0)
        case ast.Call(func=ast.Name() as name):
            return _TokenSpan(name.lineno - 1, name.col_offset, name.end_col_offset or 0)
    return None


def _span_between(left: ast.expr, right: ast.expr) -> _TokenSpan | None:
    """Return the gap that holds the operator, if both operands meet on one row."""
    if left.end_lineno != right.lineno:
        return None
    return _TokenSpan(right.lineno - 1, left.end_col_offset or 0, right.col_offset)
