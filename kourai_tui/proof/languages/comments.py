"""Finds the comments and docstrings that a change added."""

import io
import re
import tokenize
from dataclasses import dataclass

from kourai_tui.forge.diff import FileDiff

_DIRECTIVE = re.compile(r"#!|#\s*(noqa|type:|pragma|fmt:|ruff:|pylint:|pyright:|-\*-)")
_BEFORE_DOCSTRING = (tokenize.ENCODING, tokenize.INDENT, tokenize.NEWLINE, tokenize.DEDENT)


@dataclass(frozen=True)
class Comment:
    path: str
    line: int
    text: str


def new_comments(diff: FileDiff) -> list[Comment]:
    """A comment that only moved, or whose line of code was edited, is not new."""
    if not diff.path.endswith(".py"):
        return []
    had = {" ".join(text.split()) for _, text in _comments(diff.old)}
    found = _comments(diff.new)
    return [Comment(diff.path, n, text) for n, text in found if " ".join(text.split()) not in had]


def _comments(source: bytes) -> list[tuple[int, str]]:
    found, previous = [], tokenize.ENCODING
    try:
        for token in tokenize.tokenize(io.BytesIO(source).readline):
            docstring = token.type == tokenize.STRING and previous in _BEFORE_DOCSTRING
            if docstring or (token.type == tokenize.COMMENT and not _DIRECTIVE.match(token.string)):
                found.append((token.start[0], token.string))
            if token.type not in (tokenize.NL, tokenize.COMMENT):
                previous = token.type
    except (tokenize.TokenError, SyntaxError, UnicodeDecodeError):
        pass  # the linter reports the syntax error
    return found
