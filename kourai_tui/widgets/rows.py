"""Rows of styled text, and the wrapping and boxing that everything on screen is drawn with.

A style is words such as `bold gold on surface`, which a theme resolves when the row is painted.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from rich._wrap import divide_line
from rich.text import Text

from kourai_tui.core.cast import CAST
from kourai_tui.core.plaintext import inert

Part = str | tuple[str, str] | Text


@dataclass(frozen=True, eq=False, slots=True)
class Row:
    """One line on screen. Only `text` is copied; `gutter` and `edge` stand left and right of it.

    `joined` marks the continuation of a wrapped line. `fill` is the style behind the text.
    """

    text: Text = field(default_factory=Text)
    gutter: Text = field(default_factory=Text)
    edge: Text = field(default_factory=Text)
    fill: str = ""
    joined: bool = False


BLANK = Row()


def line(*parts: Part) -> Text:
    """Join strings and `(string, style)` pairs. Nothing in them is markup or a terminal code."""
    text = Text()
    for part in parts:
        if isinstance(part, Text):
            text.append_text(part)
        elif isinstance(part, str):
            text.append(inert(part))
        else:
            text.append(inert(part[0]), part[1])
    return text


def wrap(
    text: Part, width: int, gutter: Part = "", hanging: Part | None = None, fill: str = ""
) -> list[Row]:
    """`gutter` starts the first row, and `hanging` (by default as many spaces) the others."""
    lead = line(gutter)
    rest = line(" " * lead.cell_len if hanging is None else hanging)
    room, rows = max(4, width - lead.cell_len), list[Row]()
    whole = line(text)
    for source in whole.split(allow_blank=True) if "\n" in whole.plain else [whole]:
        source.expand_tabs(4)
        fits = source.cell_len <= room
        pieces = [source] if fits else source.divide(divide_line(source.plain, room))
        for number, piece in enumerate(pieces):
            rows.append(Row(piece, rest if rows else lead, fill=fill, joined=number > 0))
    return rows


def indent(rows: Iterable[Row], gutter: Part) -> list[Row]:
    lead = line(gutter)
    return [replace(row, gutter=lead + row.gutter) for row in rows]


def box(title: Part, rows: Sequence[Row], width: int, colour: str, foot: Part = "") -> list[Row]:
    """A frame around rows that were wrapped to `width - 4`."""

    def border(left: str, label: Part, right: str) -> Row:
        words = line(" ", label, " ") if line(label) else Text()
        words.truncate(max(1, width - 4), overflow="ellipsis")
        rule = "─" * (width - 3 - words.cell_len)
        return Row(gutter=line((f"{left}─", colour), words, (rule + right, colour)))

    side = line((" │", colour))
    inner = [replace(row, edge=row.edge + side) for row in indent(rows, ("│ ", colour))]
    return [border("╭", title, "╮"), *inner, border("╰", foot, "╯")]


def hints(pairs: Iterable[tuple[str, str]], width: int) -> list[Row]:
    """Keys and what they do, flowed over as many rows as they need."""
    texts = [Text()]
    for key, meaning in pairs:
        hint = line((key, "gold"), (f" {meaning}", "muted"))
        if texts[-1] and texts[-1].cell_len + 2 + hint.cell_len > width:
            texts.append(Text())
        texts[-1] = line(texts[-1], "  " if texts[-1] else "", hint)
    return [Row(text) for text in texts]


def accent(agent: str) -> str:
    return agent if agent in CAST else "gold"


def name(agent: str) -> Text:
    return line((agent.title(), f"bold {accent(agent)}"))
