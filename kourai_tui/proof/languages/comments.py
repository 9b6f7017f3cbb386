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
    """A comment or a docstring, with its `#` or quotes, and the line that it begins on."""

    path: str
    line: int
    text: str


def new_comments(diff: FileDiff) -> list[Comment]:
    """The comments and docstrings that a diff added to a Python file.

    One that only moved, or whose line of code was edited, is not new.
    """
    if not diff.path.endswith(".py"):
        return []
    had = {_words(comment) for comment in _comments(diff.path, diff.old)}
    return [comment for comment in _comments(diff.path, diff.new) if _words(comment) not in had]


def _words(comment: Comment) -> tuple[str, ...]:
    return tuple(comment.text.split())


def _comments(path: str, source: bytes) -> list[Comment]:
    """The docstrings and comments of a file, without instructions to tools."""
    found = []
    previous = tokenize.ENCODING
    try:
        for token in tokenize.tokenize(io.BytesIO(source).readline):
            docstring = token.type == tokenize.STRING and previous in _BEFORE_DOCSTRING
            if docstring or (token.type == tokenize.COMMENT and not _DIRECTIVE.match(token.string)):
                found.append(Comment(path, token.start[0], token.string))
            if token.type not in (tokenize.NL, tokenize.COMMENT):
                previous = token.type
    except (tokenize.TokenError, SyntaxError, UnicodeDecodeError):
        pass  # the linter reports the syntax error
    return found
