"""The side pane: the speaker's portrait, and whatever the game mounts beneath it."""

from textual.containers import Vertical
from textual.geometry import Size

from kourai_tui.widgets.portrait import Art, Portrait

# The least columns and rows for each layout, then its portrait and the pane's width.
_LAYOUTS: tuple[tuple[int, int, Art, int], ...] = (
    (170, 32, "large", 43),
    (112, 32, "large", 35),
    (112, 20, "small", 31),
    (96, 20, "small", 25),
    (80, 20, "small", 21),
)


class SidePane(Vertical):
    """It shows only while `playing`, and is the first thing to go on a small terminal."""

    def __init__(self, playing: bool) -> None:
        super().__init__()
        self.playing = playing
        self.portrait = Portrait(art=None)
        self.display = False

    def on_mount(self) -> None:
        self.fit(self.app.size)

    def play(self, playing: bool) -> None:
        self.playing = playing
        self.fit(self.app.size)

    def fit(self, screen: Size) -> None:
        fits = [row for row in _LAYOUTS if screen.width >= row[0] and screen.height >= row[1]]
        self.display = self.playing and bool(fits)
        if self.playing and not self.portrait.parent:
            self.mount(self.portrait)
        if self.display:
            _, _, self.portrait.art, self.styles.width = fits[0]
            self.styles.padding = (int(screen.height > 26), int(screen.width >= 96), 0, 1)
            self.portrait.redraw()
