"""Draws a spoken line, and sets rows beside a face."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

from rich.text import Text

from kourai_tui.game.progress import SpokenLine
from kourai_tui.widgets.portrait import PIXELS, Art, half_blocks
from kourai_tui.widgets.rows import BLANK, Row, accent, line, name, wrap

_IN_BACKTICKS = re.compile(r"`([^`]+)`")


def styled(text: str, style: str = "") -> Text:
    """Style a line, making names from the project, which are written in backticks, stand out."""
    parts = []
    for number, piece in enumerate(_IN_BACKTICKS.split(text)):
        is_name = number % 2 == 1
        parts.append((piece, "name" if is_name else style))
    return line(*parts)


def spoken(said: SpokenLine, width: int, typed: int | None = None, style: str = "") -> list[Row]:
    """Draw the first `typed` letters of a line, or all of it. Narration is in italics.

    The line is wrapped as a whole, so that words do not jump while `typed` grows.
    """
    if not said.speaker:
        style = f"italic {style or 'muted'}"
    letters_left = len(said.text) if typed is None else typed
    rows = []
    for row in wrap(styled(said.text, style), width):
        rows.append(Row(_trimmed(row.text)[:letters_left] if letters_left > 0 else Text()))
        letters_left -= len(row.text)
    return rows


def quoted(said: SpokenLine, width: int, style: str = "muted") -> list[Row]:
    """Draw a line from earlier, after its speaker's name."""
    if not said.speaker:
        return spoken(said, width, style=style)
    words = line((f"{said.speaker.title()}: ", accent(said.speaker)), styled(said.text, style))
    return [replace(row, text=_trimmed(row.text)) for row in wrap(words, width)]


def nameplate(agent: str, role: str = "") -> Row:
    """Draw a character's name, and her role after it."""
    return Row(line(name(agent), (f"  {role}", "muted")))


def beside(
    agent: str, frames: tuple[str, ...], art: Art | None, rows: Sequence[Row], gap: int = 2
) -> list[Row]:
    """Put a portrait left of rows that were wrapped to the width less `margin(art, gap)`."""
    if not art:
        return list(rows)
    below_face = line(" " * PIXELS[art])
    combined = []
    for face_row, row in zip_longest(half_blocks(agent, art, frames), rows):
        row = row or BLANK
        combined.append(replace(row, gutter=line(face_row or below_face, " " * gap, row.gutter)))
    return combined


def margin(art: Art | None, gap: int = 2) -> int:
    """Return the columns that `beside` takes for the portrait and the gap."""
    return PIXELS[art] + gap if art else 0


def _trimmed(text: Text) -> Text:
    text = text.copy()
    text.rstrip()
    return text
