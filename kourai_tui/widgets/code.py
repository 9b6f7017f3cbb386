"""Colours source code and unified diffs."""

import functools
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_by_name, find_lexer_class_for_filename
from pygments.token import Token
from pygments.util import ClassNotFound
from rich.text import Text

from kourai_tui.core.plaintext import inert
from kourai_tui.widgets.rows import Row, line, wrap

# The most characters of one line that are ever drawn.
MAX_LINE = 4000
# Above this many characters, colouring would hold up a frame.
_MAX_COLOURED = 30_000
_STYLES = {
    Token.Comment: "italic muted",
    Token.Keyword: "keyword",
    Token.Operator.Word: "keyword",
    Token.Name.Tag: "keyword",
    Token.String: "string",
    Token.Number: "number",
    Token.Name.Function: "name",
    Token.Name.Class: "name",
    Token.Name.Builtin: "name",
    Token.Name.Decorator: "name",
    Token.Generic.Inserted: "good",
    Token.Generic.Deleted: "bad",
    Token.Generic.Heading: "bold",
}


class SignColours(NamedTuple):
    """The theme's colours for an added or removed line: of its sign, and behind its text."""

    colour: str
    ground: str


SIGNS = {"+": SignColours("good", "added"), "-": SignColours("bad", "removed")}


def highlight(lines: Sequence[str], language: str) -> list[Text]:
    """Return each line in colour. `language` is a name such as `python`, or a file's path."""
    safe = [shortened(inert(text)) for text in lines]
    source = "\n".join(safe)
    lexer = _lexer(os.path.basename(language)) if len(source) <= _MAX_COLOURED else None
    if not lexer or not safe:
        return [line(text) for text in safe]
    text = Text()
    for kind, value in lexer.get_tokens(source):
        text.append(value, _style_of(kind))
    if text.plain.rstrip("\n") != source.rstrip("\n"):  # a lexer must not change what is read
        return [line(text) for text in safe]
    coloured = list(text.split(allow_blank=True))[: len(safe)]
    missing = len(safe) - len(coloured)  # a lexer may drop blank lines at the end
    return coloured + [Text() for _ in range(missing)]


def _style_of(kind: Any) -> str | None:
    """Return the style for a Pygments token type, or for its nearest ancestor that has one."""
    for ancestor in reversed(kind.split()):
        if ancestor in _STYLES:
            return _STYLES[ancestor]
    return None


def shortened(text: str) -> str:
    """Cut a line off at `MAX_LINE` characters, saying how many are left out."""
    if len(text) <= MAX_LINE:
        return text
    return f"{text[:MAX_LINE]}… ({len(text) - MAX_LINE:,} more characters)"


def patch_rows(lines: Sequence[str], path: str, width: int) -> list[Row]:
    """Draw the body of a unified diff, in the language of the file at `path`."""
    rows = []
    without_signs = [source[1:] for source in lines]
    for source, text in zip(lines, highlight(without_signs, path), strict=True):
        if source.startswith("@@"):
            rows.append(Row(gutter=line(("⋯", "muted"))))
        elif source[:1] in SIGNS:
            colour, ground = SIGNS[source[0]]
            style = f"{colour} on {ground}"
            sign = (f"{source[0]} ", style)
            rows += wrap(text, width, sign, hanging=("  ", style), fill=f"on {ground}")
        else:
            rows += wrap(text, width, "  ")
    return rows


@functools.lru_cache(256)
def _lexer(language: str) -> Lexer | None:
    # By name first: a search by file name loads every plug-in's metadata.
    try:
        kind = find_lexer_class_by_name(language.rpartition(".")[2].lower() or "text")
    except ClassNotFound:
        found = find_lexer_class_for_filename(language)
        return found(stripnl=False) if found else None
    return kind(stripnl=False)
