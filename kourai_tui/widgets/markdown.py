"""Draws Markdown a line at a time, so that a growing message redraws only its end."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from rich.text import Text

from kourai_tui.plaintext import inert
from kourai_tui.widgets import code
from kourai_tui.widgets.rows import BLANK, Row, indent, line, wrap

# What a piece is (`line`, `table` or `code`), its text, and a code block's language.
Piece = tuple[str, str, str]

_INLINE = MarkdownIt("commonmark", {"html": False}).enable("strikethrough")
_FENCE = re.compile(r"(\s*)(`{3,}(?=[^`]*$)|~{3,})\s*([\w+#.-]*)")
_HEADING = re.compile(r" {0,3}(#{1,6})\s+(.*)")
_ITEM = re.compile(r"(\s*)([-*+]|\d{1,9}[.)])\s+(?:\[([ xX])\]\s+)?(.*)")
_RULE = re.compile(r"\s*([-*_])(?:\s*\1){2,}\s*$")
_DIVIDER = re.compile(r"[\s|:-]*-[\s|:-]*$")
_MARKED = re.compile(r"[*_`\[<~\\&]")
_EMPHASIS = {"strong": "bold", "em": "italic", "s": "strike", "link": "underline"}
_CODE_LINES = 40


class Markdown:
    """Remembers the rows of each piece from one drawing to the next."""

    def __init__(self, gutter: Text | None = None) -> None:
        self._gutter = gutter or Text()
        self._width = 0
        self._known: dict[Piece, list[Row]] = {}

    def rows(self, text: str, width: int) -> list[Row]:
        known = self._known if width == self._width else {}
        self._known, self._width = {}, width
        rows: list[Row] = []
        for piece in _pieces(inert(text), _CODE_LINES):
            drawn = known.get(piece) or self._known.get(piece)
            drawn = drawn or indent(_draw(piece, width - self._gutter.cell_len), self._gutter)
            self._known[piece] = drawn
            rows += drawn
        return rows


def code_blocks(text: str) -> list[str]:
    return [body for kind, body, _ in _pieces(inert(text), 0) if kind == "code"]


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


def _pieces(text: str, code_lines: int) -> Iterator[Piece]:
    """Code is cut into blocks of `code_lines`, so that only the last is coloured anew."""
    held: list[str] = []
    fence, blank = None, True
    for source in text.strip("\n").split("\n"):
        if fence:
            closes = source.strip().startswith(fence[2]) and not source.strip(" " + fence[2][0])
            if held and (closes or len(held) == code_lines):
                yield "code", "\n".join(held), fence[3]
                held = []
            if closes:
                fence = None
            else:
                held.append(source.removeprefix(fence[1]))
        elif source.lstrip().startswith("|"):
            held.append(source)
        else:
            if held:
                yield "table", "\n".join(held), ""
                held, blank = [], False
            if not (fence := _FENCE.match(source)) and (source.strip() or not blank):
                yield "line", source, ""
            blank = not source.strip()
    if held:
        yield ("code", "\n".join(held), fence[3]) if fence else ("table", "\n".join(held), "")


def _draw(piece: Piece, width: int) -> list[Row]:
    kind, source, language = piece
    if kind == "code":
        pad = (" ", "on surface")
        texts = code.highlight(source.split("\n"), language)
        return [row for text in texts for row in wrap(text, width, pad, pad, "on surface")]
    if kind == "table":
        return _table(source, width)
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


def _table(source: str, width: int) -> list[Row]:
    lines = [text.strip().strip("|") for text in source.split("\n") if not _DIVIDER.match(text)]
    table = [
        [inline(cell.strip(), "" if number else "bold") for cell in re.split(r"(?<!\\)\|", text)]
        for number, text in enumerate(lines)
    ]
    columns = range(max(map(len, table), default=0))
    widths = [max(cells[n].cell_len for cells in table if n < len(cells)) for n in columns]
    fits, rows = sum(widths) + 2 * len(widths) <= width, list[Row]()
    for cells in table:
        for cell, size in zip(cells, widths, strict=False):
            cell.pad_right(size - cell.cell_len if fits else 0)
        rows += wrap(line("  " if fits else (" │ ", "rule")).join(cells), width)
        if cells is table[0]:
            rows.append(Row(gutter=line(("─" * min(width, sum(widths) + 2 * len(widths)), "rule"))))
    return rows or [BLANK]
