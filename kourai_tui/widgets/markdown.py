"""Draws Markdown a piece at a time, so that a long message costs only what is in view."""

import re
from itertools import zip_longest

from markdown_it import MarkdownIt
from rich.text import Text

from kourai_tui.core.plaintext import fair_share, inert
from kourai_tui.widgets import code
from kourai_tui.widgets.pieces import Piece, Splitter
from kourai_tui.widgets.rows import BLANK, Row, indent, line, wrap

_INLINE = MarkdownIt("commonmark", {"html": False}).enable("strikethrough")
_HEADING = re.compile(r" {0,3}(#{1,6})\s+(.*)")
_ITEM = re.compile(r"(\s*)([-*+]|\d{1,9}[.)])\s+(?:\[([ xX])\]\s+)?(.*)")
_RULE = re.compile(r"\s*([-*_])(?:\s*\1){2,}\s*$")
_DIVIDER = re.compile(r"[\s|:-]*-[\s|:-]*$")
_CELL = re.compile(r"(?<!\\)\|")
_MARKED = re.compile(r"[*_`\[<~\\&]")
_GAP, _NARROWEST = "  ", 8
_EMPHASIS = {"strong": "bold", "em": "italic", "s": "strike", "link": "underline"}


class Markdown:
    """A text that may grow. A piece is drawn when it is asked for, and again only if it changes."""

    def __init__(self, gutter: Text | None = None) -> None:
        self._gutter = gutter or Text()
        self._splitter = Splitter()
        self._drawn: dict[int, tuple[Piece, int, list[Row]]] = {}

    def pieces(self, text: str) -> int:
        """Take the text as it now stands, and count its pieces."""
        if not self._splitter.follow(text):
            self._splitter = Splitter()
            self._splitter.follow(text)
        return len(self._splitter.pieces)

    def piece(self, number: int, width: int) -> list[Row]:
        piece, known = self._splitter.pieces[number], self._drawn.get(number)
        if not known or known[:2] != (piece, width):
            rows = indent(_draw(piece, width - self._gutter.cell_len), self._gutter)
            known = self._drawn[number] = (piece, width, rows)
        return known[2]

    def rows(self, text: str, width: int) -> list[Row]:
        return [row for number in range(self.pieces(text)) for row in self.piece(number, width)]


def code_blocks(text: str) -> list[str]:
    splitter, blocks = Splitter(), list[list[str]]()
    splitter.follow(text)
    for piece in splitter.pieces:
        if piece.kind == "code":
            blocks += [] if piece.continued else [[]]
            blocks[-1].append(piece.text)
    return ["\n".join(block) for block in blocks]


def inline(source: str, style: str = "") -> Text:
    if not _MARKED.search(source) or len(source) > code.MAX_LINE:
        return line((source, style))
    text, styles, address = Text(), [style], ""
    for token in _INLINE.parseInline(source)[0].children or ():
        kind, _, edge = token.type.rpartition("_")
        if token.markup == "__":  # far more often `__init__` than emphasis
            text.append("__", " ".join(styles))
        elif edge == "open":
            styles.append(_EMPHASIS.get(kind, ""))
            address = str(token.attrs.get("href", address))
        elif edge == "close":
            styles.pop()
            if kind == "link" and not text.plain.endswith(address):
                text.append(inert(f" ({address})"), "muted")
        else:
            extra = ["name"] * (token.type == "code_inline")
            text.append(inert(token.content), " ".join(styles + extra))
    return text


def _draw(piece: Piece, width: int) -> list[Row]:
    kind, source, language, continued = piece
    if kind == "code":
        pad = (" ", "on surface")
        texts = code.highlight(source.split("\n"), language)
        return [row for text in texts for row in wrap(text, width, pad, pad, "on surface")]
    if kind == "table":
        return _table(source, width, headed=not continued)
    if not source.strip():
        return [BLANK]
    if heading := _HEADING.match(source):
        return wrap(inline(heading[2], "bold gold" if len(heading[1]) < 3 else "bold"), width)
    if _RULE.match(source):
        return [Row(gutter=line(("─" * width, "rule")))]
    if item := _ITEM.match(source):
        mark = item[2] if item[2][0].isdigit() else "•"
        mark = mark if item[3] is None else "☐" if item[3] == " " else "☑"
        return wrap(inline(item[4]), width, (f"{item[1][: width // 3]}{mark} ", "gold"))
    if source.lstrip().startswith(">"):
        bar = ("▎ ", "rule")
        return wrap(inline(source.lstrip("> "), "italic muted"), width, bar, bar)
    margin = " " * min(len(source) - len(source.lstrip()), width // 3)
    return wrap(inline(source.strip()), width, margin)


def _table(source: str, width: int, headed: bool) -> list[Row]:
    lines = [text.strip().strip("|") for text in source.split("\n") if not _DIVIDER.match(text)]
    table = [
        [inline(cell.strip(), "bold" * (headed and not number)) for cell in _CELL.split(text)]
        for number, text in enumerate(lines)
    ]
    columns = range(max(map(len, table), default=0))
    widths = [max(cells[n].cell_len for cells in table if n < len(cells)) for n in columns]
    room, rows = width - len(_GAP) * (len(widths) - 1), list[Row]()
    if not widths or room < sum(min(size, _NARROWEST) for size in widths):
        return [row for cells in table for row in wrap(line((" │ ", "rule")).join(cells), width)]
    widest = fair_share(widths, room)
    widths = [min(size, widest) for size in widths]
    for cells in table:
        rows += _side_by_side(cells, widths)
        if headed and cells is table[0]:
            rows.append(Row(gutter=line(("─" * (width - room + sum(widths)), "rule"))))
    return rows


def _side_by_side(cells: list[Text], widths: list[int]) -> list[Row]:
    columns = [
        [row.text for row in wrap(cell, size)] for cell, size in zip(cells, widths, strict=False)
    ]
    rows = []
    for texts in zip_longest(*columns, fillvalue=Text()):
        padded = [text.copy() for text in texts]
        for text, size in zip(padded, widths, strict=False):
            text.truncate(size, pad=True)
        rows.append(Row(line(_GAP).join(padded)))
    return rows
