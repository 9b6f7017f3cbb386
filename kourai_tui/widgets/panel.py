"""A widget that is as tall as the rows that it draws."""

from collections.abc import Callable, Sequence

from textual.geometry import Region, Size
from textual.strip import Strip
from textual.widget import Widget

from kourai_tui.widgets import themes
from kourai_tui.widgets.rows import BLANK, Row

Draw = Callable[[int], Sequence[Row]]


class Panel(Widget):
    """`draw` takes the width. Call `redraw` after a change: only a new height costs a layout."""

    ALLOW_SELECT = False
    DEFAULT_CSS = "Panel { height: auto; }"

    def __init__(self, draw: Draw | None = None, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.draw: Draw = draw or (lambda width: ())
        self._drawn: tuple[int, Sequence[Row]] = (-1, ())

    def show(self, draw: Draw) -> None:
        self.draw = draw
        self.redraw()

    def redraw(self) -> None:
        width, before = self._drawn
        self._drawn = (-1, ())
        self.refresh(layout=width < 0 or len(self._rows(width)) != len(before))

    def retouch(self) -> None:
        """Like `redraw`, but paints only the rows that differ: for a frame of an animation."""
        width, before = self._drawn
        if width != self.size.width:
            self.redraw()
            return
        self._drawn = (-1, ())
        rows = self._rows(width)
        if len(rows) != len(before):
            self.refresh(layout=True)
        for y, (old, new) in enumerate(zip(before, rows, strict=False)):
            if any(getattr(old, p) != getattr(new, p) for p in ("text", "gutter", "edge", "fill")):
                self.refresh(Region(0, y, width, 1))

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._rows(width))

    def render_line(self, y: int) -> Strip:
        rows = self._rows(self.size.width)
        row = rows[y] if y < len(rows) else BLANK
        return themes.of(self.app).paint(row, self.size.width, self.rich_style)

    def _rows(self, width: int) -> Sequence[Row]:
        if self._drawn[0] != width:
            self._drawn = (width, self.draw(width))
        return self._drawn[1]
