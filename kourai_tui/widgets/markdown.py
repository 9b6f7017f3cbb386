"""Draws Markdown a piece at a time, so that a long message costs only what is in view."""

import re
from itertools import zip_longest
from typing import NamedTuple

from markdown_it import MarkdownIt
from rich.text import Text

from kourai_tui.core.plaintext import fair_share, inert
from kourai_tui.widgets import code
from kourai_tui.widgets.pieces import Piece, Splitter
from kourai_tui.widgets.rows import BLANK, Row, indent, line, wrap

_INLINE_PARSER = MarkdownIt("commonmark", {"html": False}).enable("strikethrough")
_INLINE_MARK = re.compile(r"[*_`\[<~\\&]")
_EMPHASIS = {"strong": "bold", "em": "italic", "s": "strike", "link": "underline"}
_HEADING = re.compile(r" {0,3}(?P<hashes>#{1,6})\s+(?P<text>.*)")
_LIST_ITEM = re.compile(
    r"(?P<indent>\s*)(?P<marker>[-*+]|\d{1,9}[.)])\s+(?:\[(?P<tick>[ xX])\]\s+)?(?P<text>.*)"
)
_RULE = re.compile(r"\s*([-*_])(?:\s*\1){2,}\s*$")
_TABLE_DIVIDER = re.compile(r"[\s|:-]*-[\s|:-]*$")
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_COLUMN_GAP = "  "
_NARROWEST_COLUMN = 8


class _DrawnPiece(NamedTuple):
    piece: Piece
    width: int
    rows: list[Row]


class Markdown:
    """Draws a text that may grow, with `gutter` in front of every row.

    A piece is drawn when it is asked for, and again only if it or the width changes.
    """

    def __init__(self, gutter: Text | None = None) -> None:
        self._gutter = gutter or Text()
        self._splitter = Splitter()
        self._drawn: dict[int, _DrawnPiece] = {}

    def pieces(self, text: str) -> int:
        """Take the text as it now stands, and count its pieces."""
        if not self._splitter.follow(text):
            self._splitter = Splitter()
            self._splitter.follow(text)
        return len(self._splitter.pieces)

    def piece(self, number: int, width: int) -> list[Row]:
        """Return the rows of one piece of the text last given to `pieces`."""
        piece = self._splitter.pieces[number]
        drawn = self._drawn.get(number)
        if not drawn or drawn.piece != piece or drawn.width != width:
            rows = indent(_draw(piece, width - self._gutter.cell_len), self._gutter)
            drawn = _DrawnPiece(piece, width, rows)
            self._drawn[number] = drawn
        return drawn.rows

    def rows(self, text: str, width: int) -> list[Row]:
        """Return the rows of the whole text."""
        return [row for number in range(self.pieces(text)) for row in self.piece(number, width)]


def code_blocks(text: str) -> list[str]:
    """Return the contents of each fenced code block."""
    splitter = Splitter()
    splitter.follow(text)
    blocks: list[list[str]] = []
    for piece in splitter.pieces:
        if piece.kind != "code":
            continue
        if not piece.continued:
            blocks.append([])
        blocks[-1].append(piece.text)
    return ["\n".join(block) for block in blocks]


def inline(source: str, style: str = "") -> Text:
    """Style the emphasis, code and links within a line, on top of `style`."""
    if not _INLINE_MARK.search(source) or len(source) > code.MAX_LINE:
        return line((source, style))
    text = Text()
    open_styles = [style]
    address = ""
    for token in _INLINE_PARSER.parseInline(source)[0].children or ():
        kind, _, edge = token.type.rpartition("_")  # as in "strong_open"
        if token.markup == "__":  # far more often `__init__` than emphasis
            text.append("__", " ".join(open_styles))
        elif edge == "open":
            open_styles.append(_EMPHASIS.get(kind, ""))
            address = str(token.attrs.get("href", address))
        elif edge == "close":
            open_styles.pop()
            if kind == "link" and not text.plain.endswith(address):
                text.append(inert(f" ({address})"), "muted")
        elif token.type == "code_inline":
            text.append(inert(token.content), " ".join([*open_styles, "name"]))
        else:
            text.append(inert(token.content), " ".join(open_styles))
    return text


def _draw(piece: Piece, width: int) -> list[Row]:
    if piece.kind == "code":
        return _draw_code(piece.text, piece.language, width)
    if piece.kind == "table":
        return _draw_table(piece.text, width, has_header=not piece.continued)
    return _draw_line(piece.text, width)


def _draw_code(source: str, language: str, width: int) -> list[Row]:
    margin = (" ", "on surface")
    rows = []
    for text in code.highlight(source.split("\n"), language):
        rows += wrap(text, width, margin, hanging=margin, fill="on surface")
    return rows


def _draw_line(source: str, width: int) -> list[Row]:
    if not source.strip():
        return [BLANK]
    if heading := _HEADING.match(source):
        style = "bold gold" if heading["hashes"] in ("#", "##") else "bold"
        return wrap(inline(heading["text"], style), width)
    if _RULE.match(source):
        return [Row(gutter=line(("─" * width, "rule")))]
    deepest_indent = width // 3
    if item := _LIST_ITEM.match(source):
        gutter = f"{item['indent'][:deepest_indent]}{_bullet(item)} "
        return wrap(inline(item["text"]), width, (gutter, "gold"))
    if source.lstrip().startswith(">"):
        bar = ("▎ ", "rule")
        return wrap(inline(source.lstrip("> "), "italic muted"), width, bar, hanging=bar)
    margin = " " * min(len(source) - len(source.lstrip()), deepest_indent)
    return wrap(inline(source.strip()), width, margin)


def _bullet(item: re.Match[str]) -> str:
    if item["tick"] is not None:
        return "☐" if item["tick"] == " " else "☑"
    return item["marker"] if item["marker"][0].isdigit() else "•"


def _draw_table(source: str, width: int, has_header: bool) -> list[Row]:
    table = _parse_table(source, has_header)
    widths = _column_widths(table)
    gaps = len(_COLUMN_GAP) * (len(widths) - 1)
    room = width - gaps
    if not widths or room < sum(min(size, _NARROWEST_COLUMN) for size in widths):
        # There is no room for columns, so each row of the table runs on as text.
        border = line((" │ ", "rule"))
        return [row for cells in table for row in wrap(border.join(cells), width)]

    widest = fair_share(widths, room)
    widths = [min(size, widest) for size in widths]
    rows = []
    for number, cells in enumerate(table):
        rows += _side_by_side(cells, widths)
        if has_header and number == 0:
            rows.append(Row(gutter=line(("─" * (sum(widths) + gaps), "rule"))))
    return rows


def _parse_table(source: str, has_header: bool) -> list[list[Text]]:
    table: list[list[Text]] = []
    for text in source.split("\n"):
        if _TABLE_DIVIDER.match(text):
            continue
        style = "bold" if has_header and not table else ""
        cells = _CELL_BORDER.split(text.strip().strip("|"))
        table.append([inline(cell.strip(), style) for cell in cells])
    return table


def _column_widths(table: list[list[Text]]) -> list[int]:
    """Return the width of the widest cell in each column. Rows may differ in length."""
    columns = zip_longest(*table)
    return [max(cell.cell_len for cell in column if cell is not None) for column in columns]


def _side_by_side(cells: list[Text], widths: list[int]) -> list[Row]:
    """Draw one row of a table, wrapping each cell within its column."""
    columns = []
    for cell, width in zip(cells, widths, strict=False):
        columns.append([row.text for row in wrap(cell, width)])
    rows = []
    for texts in zip_longest(*columns, fillvalue=Text()):
        padded = [text.copy() for text in texts]
        for text, width in zip(padded, widths, strict=False):
            text.truncate(width, pad=True)
        rows.append(Row(line(_COLUMN_GAP).join(padded)))
    return rows
