"""Draws a scene's stage: a backdrop, the speaker's portrait lit and the listener's dimmed."""

import functools
from dataclasses import dataclass, replace

from kourai_tui.game.progress import SpokenLine
from kourai_tui.widgets.game import backdrops
from kourai_tui.widgets.portrait import PIXELS, in_half_blocks, pixels
from kourai_tui.widgets.rows import Row

_SHADOW = "#14100E"
_DIMMED = 0.6
_SIZE = PIXELS["large"]
# A backdrop has its subject in the middle, so on a narrow stage the two stand at the edges.
_CENTRE_KEPT_CLEAR = 32
# The least size of terminal for a stage: two portraits side by side, and the words below.
MIN_COLUMNS = 2 * _SIZE + 4
MIN_ROWS = 22


@dataclass(frozen=True)
class Actor:
    """A character on stage, in the frames of her portrait."""

    who: str
    frames: tuple[str, ...] = ("neutral",)
    lit: bool = False


class Stage:
    """Who stands in the two places. A third speaker takes that of the one who spoke longer ago."""

    def __init__(self, place: str, first: str) -> None:
        self.place = place
        self.actors = [Actor(first)]
        self._latest = 0

    def show(self, said: SpokenLine, frames: tuple[str, ...]) -> None:
        """Light the speaker of this line, in these frames. Narration lights nobody."""
        self.actors = [replace(each, frames=each.frames[:1], lit=False) for each in self.actors]
        if not said.speaker:
            return
        present = [actor.who for actor in self.actors]
        self._latest = present.index(said.speaker) if said.speaker in present else 1 - self._latest
        self.actors[self._latest : self._latest + 1] = [Actor(said.speaker, frames, lit=True)]

    def rows(self, width: int, height: int) -> list[Row]:
        """Draw the stage in exactly `height` rows."""
        return _draw(self.place, tuple(self.actors), width, height)


def dimmed(grid: list[list[str]], shadow: str = _SHADOW) -> list[list[str]]:
    """Return a portrait's pixels, faded toward the colour `shadow`."""
    return [[each and backdrops.blend(each, shadow, _DIMMED) for each in row] for row in grid]


@functools.lru_cache(8)
def _draw(place: str, actors: tuple[Actor, ...], width: int, height: int) -> list[Row]:
    grid = [list(row) for row in backdrops.paint(place, width, 2 * height)]
    spare = width - 2 * _SIZE
    margin = max(0, min(spare // 5, (spare - _CENTRE_KEPT_CLEAR) // 2))
    top = max(0, 2 * height - _SIZE)
    for actor, left in zip(actors, (margin, width - margin - _SIZE), strict=False):
        face = pixels(actor.who, "large", actor.frames)
        for row, face_row in zip(grid[top:], face if actor.lit else dimmed(face), strict=False):
            for x, colour in enumerate(face_row, left):
                row[x] = colour or row[x]
    return [Row(text) for text in in_half_blocks(grid)]
