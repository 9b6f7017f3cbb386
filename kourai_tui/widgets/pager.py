"""A scrolling list of entries that draws only those in view, so its length costs nothing."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from rich.cells import set_cell_size
from textual import events
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from kourai_tui.widgets import clipboard, themes
from kourai_tui.widgets.rows import BLANK, Row, line

FRAME_SECONDS = 1 / 30
_WHEEL_ROWS = 3
_NARROWEST_TEXT = 10
# A page down keeps this many rows of the page before.
_PAGE_OVERLAP = 2


class RowAddress(NamedTuple):
    """Where a row is: its entry, the piece of that entry, and the row of that piece."""

    entry: int
    piece: int = 0
    row: int = 0


# A row, and a character within it.
TextPosition = tuple[RowAddress, int]
_START = RowAddress(0)


class PagerEntry:
    """One item in a pager.

    A subclass either implements `draw`, or, if it can be long, `pieces` and `piece`.

    Attributes:
        flipped: Whether it is folded the other way from the rest of the list.
    """

    flipped = False
    _drawn: tuple[tuple[int, bool], Sequence[Row]] | None = None

    def draw(self, width: int, unfolded: bool) -> Sequence[Row]:
        """Return all the rows for this width."""
        raise NotImplementedError

    def changed(self) -> None:
        """Forget the rows drawn so far, since the content has changed."""
        self._drawn = None

    def rows(self, width: int, unfolded: bool = False) -> Sequence[Row]:
        """Return all the rows, drawing them only if the width, folding or content changed."""
        key = (width, unfolded != self.flipped)
        if not self._drawn or self._drawn[0] != key:
            self._drawn = (key, self.draw(*key))
        return self._drawn[1]

    def pieces(self) -> int:
        """Return how many pieces there are. A piece is drawn only when it is in view."""
        return 1

    def piece(self, number: int, width: int, unfolded: bool) -> Sequence[Row]:
        """Return the rows of one piece."""
        return self.rows(width, unfolded)


class Drawn(PagerEntry):
    """An entry whose rows come from a function of the width."""

    def __init__(self, rows: Callable[[int], Sequence[Row]]) -> None:
        self._rows = rows

    def draw(self, width: int, unfolded: bool) -> Sequence[Row]:
        return self._rows(width)


class Pager(Widget):
    """A scrolling list of entries. Dragging over it selects and copies text.

    The view is anchored to an entry, not to a line count, so nothing above or below moves it.

    Attributes:
        follows: Whether the view sticks to the end until the user scrolls up.
        unfolded: Whether entries show in full, except those that are `flipped`.
        cursor: The index of the entry that has a mark beside it, if any.
    """

    ALLOW_SELECT = False
    # One column is the cursor's and one the scroll bar's.
    MARGIN_COLUMNS = 2

    @dataclass
    class Clicked(Message):
        """The user clicked on the entry at `index`."""

        pager: "Pager"
        index: int

    class Copied(Message):
        """The user selected text, and it was copied."""

    def __init__(
        self, entries: Iterable[PagerEntry] = (), *, follows: bool = False, id: str | None = None
    ) -> None:
        super().__init__(id=id)
        self.entries = list(entries)
        self.follows = follows
        self.unfolded = False
        self.cursor: int | None = None
        # The first row in view, or None while the view sticks to the end.
        self._top: RowAddress | None = None if follows else _START
        # The rows in view, and the same as they were painted.
        self._frame: list[tuple[RowAddress, Row]] = []
        self._strips: list[Strip] = []
        # The last frame's rows, reused while the theme, style and width stay the same.
        self._painted: dict[Row, Strip] = {}
        self._painted_for: object = None
        # Where a drag began, and where it is.
        self._dragged: tuple[TextPosition, TextPosition] | None = None
        self._repaint_due = False

    @property
    def text_width(self) -> int:
        """The width that entries are drawn to."""
        return max(_NARROWEST_TEXT, self.size.width - self.MARGIN_COLUMNS)

    @property
    def overflows(self) -> bool:
        """Whether there are more rows than fit in view."""
        return self._top_at_end() > _START

    def add(self, entry: PagerEntry) -> None:
        """Add an entry at the end."""
        self.entries.append(entry)
        self.changed()

    def replace(self, entries: Iterable[PagerEntry]) -> None:
        """Show other entries, from the start, or from the end if the pager `follows`."""
        self.entries = list(entries)
        self._dragged = None
        self._top = None if self.follows else _START
        self.refresh()

    def changed(self) -> None:
        """Repaint soon. A flood of changes costs one paint a frame."""
        if not self._repaint_due and self.is_running:
            self._repaint_due = True
            self.set_timer(FRAME_SECONDS, self._repaint, name="repaint")

    def move(self, rows: int) -> None:
        """Scroll down by so many rows, or up if negative."""
        top = self._view_top()
        # Walking forward begins with the top row itself.
        walk = (
            islice(self._forward(top), rows + 1) if rows > 0 else islice(self._backward(top), -rows)
        )
        passed = [place for place, _ in walk]
        self._start_at(passed[-1] if passed else top)

    def page(self, direction: int) -> None:
        """Scroll a page down for 1, or up for -1."""
        self.move(direction * max(1, self.size.height - _PAGE_OVERLAP))

    def go_to(self, index: int | None) -> None:
        """Put an entry at the top. None is the end."""
        self._start_at(RowAddress(len(self.entries) if index is None else index))

    def point_at(self, index: int, margin: int = 2) -> None:
        """Put the cursor on an entry, and scroll no further than it takes to show it."""
        self.cursor = index
        margin = min(margin, self.size.height // 3)
        # The view may start anywhere from `earliest` to `latest`, and still show the margins.
        above = [place for place, _ in islice(self._backward(RowAddress(index)), margin)]
        latest = above[-1] if above else RowAddress(index)
        room = self.size.height - margin
        before = [place for place, _ in islice(self._backward(RowAddress(index + 1)), max(0, room))]
        earliest = before[-1] if before else latest
        self._start_at(min(latest, max(self._view_top(), earliest)))

    def in_view(self) -> list[int]:
        """Return the indexes of the entries that are at least partly in view."""
        shown = islice(self._forward(self._view_top()), self.size.height)
        return list(dict.fromkeys(place.entry for place, _ in shown))

    def fold(self, index: int | None = None) -> None:
        """Fold or unfold one entry, or all of them."""
        if index is None:
            self.unfolded = not self.unfolded
        else:
            top = self._view_top()
            self.entries[index].flipped = not self.entries[index].flipped
            self._start_at(RowAddress(index) if top.entry == index else top)
        self.refresh()

    def render_lines(self, crop: Region) -> list[Strip]:
        self._compose_frame()
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        return self._strips[y] if y < len(self._strips) else Strip.blank(self.size.width)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.stop()
        self.move(-_WHEEL_ROWS)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.stop()
        self.move(_WHEEL_ROWS)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if event.button == 1 and (position := self._position_of(event)):
            self._dragged = (position, position)
            self.capture_mouse()

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self._dragged and (position := self._position_of(event)):
            self._dragged = (self._dragged[0], position)
            if not 0 < event.y < self.size.height - 1:
                self.move(1 if event.y > 0 else -1)
            self.refresh()

    def on_mouse_up(self, event: events.MouseUp) -> None:
        self.release_mouse()
        if not self._dragged:
            return
        start, end = sorted((self._dragged[0], self._position_of(event) or self._dragged[1]))
        self._dragged = None
        self.refresh()
        if start == end:
            if event.y < len(self._frame):
                self.post_message(self.Clicked(self, start[0].entry))
        elif text := self._selected_text(start, end):
            clipboard.copy(self.app, text)
            self.post_message(self.Copied())

    def _repaint(self) -> None:
        self._repaint_due = False
        self.refresh()

    def _start_at(self, place: RowAddress) -> None:
        """Scroll so that `place` is the top row, or as near as the end of the list allows."""
        last = self._top_at_end()
        if place < last:
            self._top = place
        else:
            self._top = None if self.follows else last
        self.refresh()

    def _rows(self, index: int, piece: int) -> Sequence[Row]:
        return self.entries[index].piece(piece, self.text_width, self.unfolded)

    def _forward(self, start: RowAddress) -> Iterator[tuple[RowAddress, Row]]:
        """Yield the rows from `start` on."""
        for index in range(start.entry, len(self.entries)):
            first_piece = start.piece if index == start.entry else 0
            for piece in range(first_piece, self.entries[index].pieces()):
                rows = self._rows(index, piece)
                first = 0
                if index == start.entry and piece == start.piece:
                    first = max(0, min(start.row, len(rows) - 1))
                for number in range(first, len(rows)):
                    yield RowAddress(index, piece, number), rows[number]

    def _backward(self, end: RowAddress) -> Iterator[tuple[RowAddress, Row]]:
        """Yield the rows before `end`, nearest first."""
        for index in reversed(range(min(end.entry + 1, len(self.entries)))):
            pieces = range(self.entries[index].pieces())
            if index == end.entry:
                pieces = pieces[: end.piece + 1]
            for piece in reversed(pieces):
                rows = self._rows(index, piece)
                numbers = range(len(rows))
                if index == end.entry and piece == end.piece:
                    numbers = numbers[: end.row]
                for number in reversed(numbers):
                    yield RowAddress(index, piece, number), rows[number]

    def _top_at_end(self) -> RowAddress:
        """Return the top row of the view when it is scrolled to the end."""
        last = list(islice(self._backward(RowAddress(len(self.entries))), self.size.height))
        return last[-1][0] if last else _START

    def _view_top(self) -> RowAddress:
        return self._top_at_end() if self._top is None else min(self._top, self._top_at_end())

    def _compose_frame(self) -> None:
        """Paint the rows in view, ready for `render_line`."""
        painter = themes.of(self.app)
        base = self.rich_style
        width = self.text_width
        height = self.size.height
        top = self._view_top()
        self._frame = list(islice(self._forward(top), height))
        known = self._painted if self._painted_for == (painter, base, width) else {}
        self._painted = {}
        self._painted_for = (painter, base, width)
        space = painter.paint(Row(line(" ")), 1, base)
        pointer = painter.paint(Row(line(("▌", "gold"))), 1, base)
        thumb = painter.paint(Row(line(("▐", "rule"))), 1, base)
        bar = self._scroll_thumb()
        self._strips = []
        for y in range(height):
            place, row = self._frame[y] if y < len(self._frame) else (RowAddress(-1), BLANK)
            row = self._highlighted(place, row)
            if self.follows and self._top is not None and y == height - 1 and bar:
                row = Row(edge=line((" ↓ more below ", "gold on raised")))
            strip = known.get(row) or painter.paint(row, width, base)
            self._painted[row] = strip
            left = pointer if place.entry == self.cursor and row is not BLANK else space
            self._strips.append(Strip.join((left, strip, thumb if y in bar else space)))

    def _scroll_thumb(self) -> range:
        """Return the rows of the scroll bar's thumb.

        Rows out of view are never counted, so its size and place go by entries.
        """
        if self._top is None or not self._frame or not self.overflows:
            return range(0)

        def share(place: RowAddress) -> float:
            pieces = self.entries[place.entry].pieces()
            rows = len(self._rows(place.entry, place.piece))
            return (place.entry + (place.piece + place.row / rows) / pieces) / len(self.entries)

        height = self.size.height
        top = share(self._frame[0][0])
        size = max(1, round((share(self._frame[-1][0]) - top) * height))
        start = round(top / (share(self._top_at_end()) or 1) * (height - size))
        return range(start, start + size)

    def _position_of(self, event: events.MouseEvent) -> TextPosition | None:
        """Return the character under the mouse, or the nearest one in view."""
        if not self._frame:
            return None
        y = event.screen_y - self.content_region.y
        place, row = self._frame[max(0, min(y, len(self._frame) - 1))]
        cells = event.screen_x - self.content_region.x - 1 - row.gutter.cell_len
        characters = len(set_cell_size(row.text.plain, max(0, cells)))
        return (place, min(len(row.text), characters))

    def _highlighted(self, place: RowAddress, row: Row) -> Row:
        """Return the row with its selected part, if it has one, in reverse."""
        if not self._dragged or self._dragged[0] == self._dragged[1]:
            return row
        start, end = sorted(self._dragged)
        if not start[0] <= place <= end[0]:
            return row
        text = row.text.copy()
        text.stylize("reverse", *_selected_columns(place, row, start, end))
        return replace(row, text=text)

    def _selected_text(self, start: TextPosition, end: TextPosition) -> str:
        """Return the text without gutters, borders or the breaks that wrapping added."""
        parts = []
        for place, row in self._forward(start[0]):
            if place > end[0]:
                break
            first, last = _selected_columns(place, row, start, end)
            parts += ["" if row.joined else "\n", row.text.plain[first:last]]
        return "".join(parts).strip("\n")


def _selected_columns(
    place: RowAddress, row: Row, start: TextPosition, end: TextPosition
) -> tuple[int, int]:
    """Return the slice of a row's characters that lies within the selection."""
    first = start[1] if place == start[0] else 0
    last = end[1] + 1 if place == end[0] else len(row.text)
    return first, last
