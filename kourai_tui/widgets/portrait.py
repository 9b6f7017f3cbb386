"""Draws a character's portrait in half blocks, two pixels to a cell."""

import functools
import tomllib
from typing import Any, Literal

from rich.text import Text

from kourai_tui.core import bundled
from kourai_tui.core.cast import CAST
from kourai_tui.widgets.panel import Panel
from kourai_tui.widgets.rows import Row, line, name

Art = Literal["large", "small"]
PIXELS: dict[Art, int] = {"large": 32, "small": 16}
_EMOTICONS = {
    "neutral": ("••", "_"),
    "happy": ("^^", "‿"),
    "focused": ("òó", "_"),
    "worried": ("°°", "~"),
    "blush": ("><", "‿"),
    "jealous": ("¬¬", "_"),
}


@functools.cache
def _file(agent: str) -> dict[str, Any]:
    return tomllib.loads((bundled.ASSETS / "portraits" / f"{agent}.toml").read_text("utf-8"))


def pixels(agent: str, art: Art, frames: tuple[str, ...]) -> list[list[str]]:
    """Colours by row, empty where the ground shows. Each frame is laid over those before it."""
    data = _file(agent)
    if art not in data:
        return [row[::2] for row in pixels(agent, "large", frames)[::2]]
    grid = [[""] * PIXELS[art] for _ in range(PIXELS[art])]
    for layer in ({"grid": data[art]["base"]}, *(data[art].get(frame, {}) for frame in frames)):
        left, top = layer.get("at", (0, 0))
        for y, row in enumerate(layer.get("grid", "").split(), top):
            for x, key in enumerate(row, left):
                if key != ".":
                    grid[y][x] = data["palette"][key]
    return grid


@functools.lru_cache(64)
def half_blocks(agent: str, art: Art, frames: tuple[str, ...] = ("neutral",)) -> list[Text]:
    grid, texts = pixels(agent, art, frames), []
    for upper, lower in zip(grid[::2], grid[1::2], strict=True):
        text = Text()
        for top, bottom in zip(upper, lower, strict=True):
            if top and bottom:
                text.append("▀", f"{top} on {bottom}")
            else:
                text.append("▀" if top else "▄" if bottom else " ", top or bottom)
        texts.append(text)
    return texts


def emoticon(frames: tuple[str, ...]) -> str:
    """Stands in for a face where there are no colours to draw one."""
    eyes, mouth = _EMOTICONS.get(frames[0], _EMOTICONS["neutral"])
    eyes = "--" if "blink" in frames else eyes
    return f"({eyes[0]}{'o' if 'talk' in frames else mouth}{eyes[1]})"


class Portrait(Panel):
    """A face with its name beneath. With `art` None, only the name shows. It has no timer."""

    def __init__(self, agent: str = "hephaestus", art: Art | None = "large") -> None:
        super().__init__(self._draw)
        self.agent, self.art = agent, art
        self.frames: tuple[str, ...] = ("neutral",)

    def pose(self, agent: str, *frames: str) -> None:
        """For example `pose("techne", "happy")`, or `pose("techne", "happy", "blink")`."""
        frames = frames or ("neutral",)
        if agent in CAST and (agent, frames) != (self.agent, self.frames):
            self.agent, self.frames = agent, frames
            self.retouch()

    def _draw(self, width: int) -> list[Row]:
        caption = line(name(self.agent), (f"  {CAST[self.agent]}" * (width >= 26), "muted"))
        drawn = self.art and not self.app.no_color
        face = half_blocks(self.agent, self.art, self.frames) if drawn else []
        if self.art and not drawn:
            face = [line(emoticon(self.frames))]
        return [Row(text, line(" " * ((width - text.cell_len) // 2))) for text in (*face, caption)]
