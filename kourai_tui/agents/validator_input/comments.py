"""Finds the comments and docstrings in a program, and masks the rest."""

import re
from collections.abc import Iterator

from kourai_tui.agents.validator_input.code_blocks import mask_blocks
from kourai_tui.agents.validator_input.masks import blank

# Strings are matched so that a `#` or `//` inside one starts no comment. Every closing quote is
# optional, so that an unclosed string is read once and not again from each of its characters.
_STRING = r""""(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?"""
_TRIPLE = r'''"""(?:[^"\\]|\\.|"(?!""))*+(?:""")?|\'\'\'(?:[^'\\]|\\.|'(?!\'\'))*+(?:\'\'\')?'''
# The comments and strings of each family of languages.
_TOKENS = {
    "python": rf"(?P<comment>\#[^\n]*)|(?P<long>{_TRIPLE})|{_STRING}",
    "hash": rf"(?P<comment>(?<!\S)\#[^\n]*)|{_TRIPLE}|{_STRING}",
    "slash": (
        r"(?P<comment>(?<![:\\])//[^\n]*|/\*.*?(?:\*/|\Z))"  # but not the // of a URL
        r"|`(?:[^`\\]|\\.)*+`?"  # a template string
        r"|'(?:\\.|[^'\n])'"  # a character
        rf"|(?<![&<\w])(?:{_STRING})"  # a string, but not Rust's lifetime in &'a or <'a>
    ),
}
PROGRAM_SYNTAXES = frozenset(_TOKENS)
# What opens, continues or closes a comment: #, //, /*, * and */.
_MARKERS = re.compile(r"(?m)^[ \t]*(?:\#+:?|//+!?|/?\*+(?!/))|\*/\Z")
# A comment for a program to read: a shebang, or an instruction to a linter or compiler.
_DIRECTIVE = re.compile(r"#!|(?:#|//) ?(?:noqa|type:|pragma|fmt:|ruff:|pylint:|-\*-|eslint|go:)")
# The start of an assignment, a definition or an import.
_COMMENTED_OUT_CODE = re.compile(
    r"\s*(?:[\w.\[\]]+ ?[-+|]?= ?\S|(?:def|class) \w+[(:]|import [\w.]+$)"
)
_QUOTES = 3  # at each end of a docstring


def mask_code(text: str, syntax: str) -> str:
    """Mask all of a program but the words of its comments and docstrings."""
    pieces = []
    done = 0
    for start, words in _comments_and_docstrings(text, syntax):
        gap = text[done:start]
        # White space between two comments stays, so that a sentence can run on.
        pieces += [gap if gap.isspace() and done else blank(gap), words]
        done = start + len(words)
    return "".join([*pieces, blank(text[done:])])


def _comments_and_docstrings(text: str, syntax: str) -> Iterator[tuple[int, str]]:
    """Yield the offset and the words of each, with a comment's markers turned into spaces."""
    open_brackets = 0
    done = 0
    for token in re.finditer(_TOKENS[syntax], text, re.DOTALL):
        start, end = token.span()
        code = text[done:start]
        done = end
        open_brackets += sum(map(code.count, "([{")) - sum(map(code.count, ")]}"))
        if token.lastgroup == "comment" and not _DIRECTIVE.match(token[0]):
            words = _MARKERS.sub(lambda marker: " " * len(marker[0]), token[0])
            if not _COMMENTED_OUT_CODE.match(words):
                yield start, words
        elif token.lastgroup == "long" and open_brackets <= 0 and _is_docstring(token, code):
            yield start + _QUOTES, mask_blocks(token[0][_QUOTES:-_QUOTES], markdown=False)


def _is_docstring(string: re.Match[str], code_before: str) -> bool:
    """Whether a triple-quoted string has words in it and is a statement of its own."""
    start, end = string.span()
    if end - start <= 2 * _QUOTES:
        return False
    earlier_lines, newline, same_line = code_before.rpartition("\n")
    is_first_token = start == len(code_before)
    starts_line = bool(newline or is_first_token) and same_line.strip() in ("", "r", "R", "u")
    next_character = string.string[end : end + 80].lstrip(" \t")[:1]
    ends_line = next_character in ("", "\n", "#")
    return starts_line and ends_line and not earlier_lines.endswith("\\")
