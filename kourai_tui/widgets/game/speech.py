"""Draws a spoken line, and sets rows beside a face."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

from rich.text import Text

from kourai_tui.game.progress import SpokenLine
from kourai_tui.widgets.portrait import PIXELS, Art, half_blocks
from kourai_tui.widgets.rows import BLANK, Row, accent, line, name, wrap


def styled(text: str, style: str = "") -> Text:
    """Names from the project, written in backticks, stand out."""
    pieces = re.split(r"`([^`]+)`", text)
    return line(*((piece, "name" if odd % 2 else style) for odd, piece in enumerate(pieces)))


def spoken(said: SpokenLine, width: int, typed: int | None = None, style: str = "") -> list[Row]:
    """Wrapped as a whole, so that words do not jump while `typed` grows."""
    whole = styled(said.text, style if said.speaker else f"italic {style or 'muted'}")
    left, rows = len(said.text) if typed is None else typed, []
    for row in wrap(whole, width):
        text = row.text.copy()
        text.rstrip()
        rows.append(Row(text[:left] if left > 0 else Text()))
        left -= len(row.text)
    return rows


def quoted(said: SpokenLine, width: int, style: str = "muted") -> list[Row]:
    """A line from earlier, after its speaker's name."""
    if not said.speaker:
        return spoken(said, width, style=style)
    words = line((f"{said.speaker.title()}: ", accent(said.speaker)), styled(said.text, style))
    return [replace(row, text=_trimmed(row.text)) for row in wrap(words, width)]


def nameplate(agent: str, role: str) -> Row:
    return Row(line(name(agent), (f"  {role}", "muted")))


def beside(
    agent: str, frames: tuple[str, ...], art: Art | None, rows: Sequence[Row], gap: int = 2
) -> list[Row]:
    """`rows` were wrapped to the width less `margin(art, gap)`."""
    if not art:
        return list(rows)
    face, empty = half_blocks(agent, art, frames), line(" " * PIXELS[art])
    return [
        replace(row or BLANK, gutter=line(left or empty, " " * gap, (row or BLANK).gutter))
        for left, row in zip_longest(face, rows)
    ]


def margin(art: Art | None, gap: int = 2) -> int:
    return PIXELS[art] + gap if art else 0


def padded(rows: Sequence[Row], height: int) -> list[Row]:
    return [*rows[: max(0, height)], *[BLANK] * (height - len(rows))]


def _trimmed(text: Text) -> Text:
    text = text.copy()
    text.rstrip()
    return text
