"""The side pane: the speaker's portrait, and whatever the game mounts beneath it."""

from typing import NamedTuple

from textual.containers import Vertical
from textual.geometry import Size

from kourai_tui.widgets.portrait import Art, Portrait


class _PaneLayout(NamedTuple):
    min_columns: int
    min_rows: int
    art: Art
    width: int


# The first that fits the terminal is used.
_LAYOUTS = (
    _PaneLayout(min_columns=170, min_rows=32, art="large", width=43),
    _PaneLayout(min_columns=112, min_rows=32, art="large", width=35),
    _PaneLayout(min_columns=112, min_rows=20, art="small", width=31),
    _PaneLayout(min_columns=96, min_rows=20, art="small", width=25),
    _PaneLayout(min_columns=80, min_rows=20, art="small", width=21),
)
_ROWS_FOR_TOP_PADDING = 27
_COLUMNS_FOR_RIGHT_PADDING = 96


class SidePane(Vertical):
    """The game's column. It shows only while `playing`, and only if the terminal has room."""

    def __init__(self, playing: bool) -> None:
        super().__init__()
        self.playing = playing
        self.portrait = Portrait(art=None)
        self.display = False

    def on_mount(self) -> None:
        self.fit(self.app.size)

    def play(self, playing: bool) -> None:
        """Show or hide the pane, as the game is turned on or off."""
        self.playing = playing
        self.fit(self.app.size)

    def fit(self, screen: Size) -> None:
        """Choose the pane's width and portrait for a terminal of this size."""
        layout = _layout_for(screen)
        self.display = self.playing and layout is not None
        if self.playing and not self.portrait.parent:
            self.mount(self.portrait)
        if layout and self.display:
            self.portrait.art = layout.art
            self.styles.width = layout.width
            top = 1 if screen.height >= _ROWS_FOR_TOP_PADDING else 0
            right = 1 if screen.width >= _COLUMNS_FOR_RIGHT_PADDING else 0
            self.styles.padding = (top, right, 0, 1)
            self.portrait.redraw()


def _layout_for(screen: Size) -> _PaneLayout | None:
    for layout in _LAYOUTS:
        if screen.width >= layout.min_columns and screen.height >= layout.min_rows:
            return layout
    return None
