"""Colours source code and unified diffs."""

import functools
import os
from collections.abc import Sequence

from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_by_name, find_lexer_class_for_filename
from pygments.token import Token
from pygments.util import ClassNotFound
from rich.text import Text

from kourai_tui.core.plaintext import inert
from kourai_tui.widgets.rows import Row, line, wrap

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
SIGNS = {"+": ("good", "added"), "-": ("bad", "removed")}


def highlight(lines: Sequence[str], language: str) -> list[Text]:
    """`language` is a name such as `python`, or a file's path."""
    safe = [shortened(inert(text)) for text in lines]
    source = "\n".join(safe)
    lexer = _lexer(os.path.basename(language)) if len(source) <= _MAX_COLOURED else None
    if not lexer or not safe:
        return [line(text) for text in safe]
    text = Text()
    for kind, value in lexer.get_tokens(source):
        text.append(value, next((_STYLES[k] for k in reversed(kind.split()) if k in _STYLES), None))
    if text.plain.rstrip("\n") != source.rstrip("\n"):  # a lexer must not change what is read
        return [line(text) for text in safe]
    return [*text.split(allow_blank=True), *(Text() for _ in safe)][: len(safe)]


def shortened(text: str) -> str:
    if len(text) <= MAX_LINE:
        return text
    return f"{text[:MAX_LINE]}… ({len(text) - MAX_LINE:,} more characters)"


def patch_rows(lines: Sequence[str], path: str, width: int) -> list[Row]:
    """The body of a unified diff."""
    rows = []
    for source, text in zip(lines, highlight([text[1:] for text in lines], path), strict=True):
        if source.startswith("@@"):
            rows.append(Row(gutter=line(("⋯", "muted"))))
        elif source[:1] in SIGNS:
            colour, ground = SIGNS[source[0]]
            style = f"{colour} on {ground}"
            rows += wrap(text, width, (f"{source[0]} ", style), ("  ", style), f"on {ground}")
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
