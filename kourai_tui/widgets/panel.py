"""A widget that is as tall as the rows that it draws."""

from collections.abc import Callable, Sequence

from textual.geometry import Region, Size
from textual.strip import Strip
from textual.widget import Widget

from kourai_tui.widgets import themes
from kourai_tui.widgets.rows import BLANK, Row

Draw = Callable[[int], Sequence[Row]]


class Panel(Widget):
    """Shows the rows that `draw` returns for its width. Call `redraw` after a change."""

    ALLOW_SELECT = False
    DEFAULT_CSS = "Panel { height: auto; }"

    def __init__(self, draw: Draw | None = None, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.draw: Draw = draw or (lambda width: ())
        # The rows last drawn, and the width that they were drawn to.
        self._drawn_rows: Sequence[Row] = ()
        self._drawn_width: int | None = None

    def show(self, draw: Draw) -> None:
        """Draw with another function from here on."""
        self.draw = draw
        self.redraw()

    def redraw(self) -> None:
        """Draw the rows again. Only a new height costs a layout."""
        width = self._drawn_width
        before = self._drawn_rows
        self._drawn_width = None
        self.refresh(layout=width is None or len(self._rows(width)) != len(before))

    def retouch(self) -> None:
        """Like `redraw`, but paints only the rows that differ: for a frame of an animation."""
        width = self.size.width
        if width != self._drawn_width:
            self.redraw()
            return
        before = self._drawn_rows
        self._drawn_width = None
        rows = self._rows(width)
        if len(rows) != len(before):
            self.refresh(layout=True)
        for y, (old, new) in enumerate(zip(before, rows, strict=False)):
            if not _look_alike(old, new):
                self.refresh(Region(0, y, width, 1))

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._rows(width))

    def render_line(self, y: int) -> Strip:
        rows = self._rows(self.size.width)
        row = rows[y] if y < len(rows) else BLANK
        return themes.of(self.app).paint(row, self.size.width, self.rich_style)

    def _rows(self, width: int) -> Sequence[Row]:
        if self._drawn_width != width:
            self._drawn_rows = self.draw(width)
            self._drawn_width = width
        return self._drawn_rows


def _look_alike(one: Row, other: Row) -> bool:
    return (
        one.text == other.text
        and one.gutter == other.gutter
        and one.edge == other.edge
        and one.fill == other.fill
    )
