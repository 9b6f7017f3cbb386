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


class Place(NamedTuple):
    entry: int
    piece: int = 0
    row: int = 0


# A row, and a character within it.
Spot = tuple[Place, int]
_START = Place(0)


class PagerEntry:
    """Subclasses `draw` all their rows, or, if they can be long, give them in `pieces`.

    `flipped` means folded the other way from the rest of the list.
    """

    flipped = False
    _drawn: tuple[tuple[int, bool], Sequence[Row]] | None = None

    def draw(self, width: int, unfolded: bool) -> Sequence[Row]:
        raise NotImplementedError

    def changed(self) -> None:
        self._drawn = None

    def rows(self, width: int, unfolded: bool = False) -> Sequence[Row]:
        key = (width, unfolded != self.flipped)
        if not self._drawn or self._drawn[0] != key:
            self._drawn = (key, self.draw(*key))
        return self._drawn[1]

    def pieces(self) -> int:
        return 1

    def piece(self, number: int, width: int, unfolded: bool) -> Sequence[Row]:
        return self.rows(width, unfolded)


class Drawn(PagerEntry):
    """An entry that is a function of the width."""

    def __init__(self, rows: Callable[[int], Sequence[Row]]) -> None:
        self._rows = rows

    def draw(self, width: int, unfolded: bool) -> Sequence[Row]:
        return self._rows(width)


class Pager(Widget):
    """The view is anchored to an entry, not to a line count, so nothing above or below moves it.

    With `follows`, it sticks to the end until the user scrolls up. Dragging selects and copies.
    """

    ALLOW_SELECT = False

    @dataclass
    class Clicked(Message):
        pager: "Pager"
        index: int

    class Copied(Message):
        pass

    def __init__(
        self, entries: Iterable[PagerEntry] = (), *, follows: bool = False, id: str | None = None
    ) -> None:
        super().__init__(id=id)
        self.entries = list(entries)
        self.follows = follows
        self.unfolded = False
        self.cursor: int | None = None
        self._top: Place | None = None if follows else _START
        self._frame: list[tuple[Place, Row]] = []
        self._strips: list[Strip] = []
        self._painted: dict[Row, Strip] = {}
        self._painted_for: object = None
        self._dragged: tuple[Spot, Spot] | None = None
        self._due = False

    @property
    def text_width(self) -> int:
        """One column is the cursor's and one the scroll bar's."""
        return max(10, self.size.width - 2)

    @property
    def overflows(self) -> bool:
        return self._last_top() > _START

    def add(self, entry: PagerEntry) -> None:
        self.entries.append(entry)
        self.changed()

    def replace(self, entries: Iterable[PagerEntry]) -> None:
        self.entries, self._dragged = list(entries), None
        self._top = None if self.follows else _START
        self.refresh()

    def changed(self) -> None:
        """Repaint soon. A flood of changes costs one paint a frame."""
        if not self._due and self.is_running:
            self._due = True
            self.set_timer(FRAME_SECONDS, self._repaint, name="repaint")

    def move(self, rows: int) -> None:
        top = self._view_top()
        walk = self._forward(top) if rows > 0 else self._backward(top)
        passed = [place for place, _ in islice(walk, abs(rows) + (rows > 0))]
        self._start_at(passed[-1] if passed else top)

    def page(self, direction: int) -> None:
        self.move(direction * max(1, self.size.height - 2))

    def go_to(self, index: int | None) -> None:
        """Put an entry at the top. None is the end."""
        self._start_at(Place(len(self.entries) if index is None else index))

    def point_at(self, index: int, margin: int = 2) -> None:
        """Put the cursor on an entry, and scroll no further than it takes to show it."""
        self.cursor = index
        margin = min(margin, self.size.height // 3)
        above = [place for place, _ in islice(self._backward(Place(index)), margin)]
        latest = above[-1] if above else Place(index)
        room = self.size.height - margin
        before = [place for place, _ in islice(self._backward(Place(index + 1)), max(0, room))]
        self._start_at(min(latest, max(self._view_top(), before[-1] if before else latest)))

    def in_view(self) -> list[int]:
        shown = islice(self._forward(self._view_top()), self.size.height)
        return list(dict.fromkeys(place.entry for place, _ in shown))

    def fold(self, index: int | None = None) -> None:
        """Fold or unfold one entry, or all of them."""
        if index is None:
            self.unfolded = not self.unfolded
        else:
            top = self._view_top()
            self.entries[index].flipped ^= True
            self._start_at(Place(index) if top.entry == index else top)
        self.refresh()

    def render_lines(self, crop: Region) -> list[Strip]:
        self._compose_frame()
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        return self._strips[y] if y < len(self._strips) else Strip.blank(self.size.width)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.stop()
        self.move(-3)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.stop()
        self.move(3)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if event.button == 1 and (spot := self._spot(event)):
            self._dragged = (spot, spot)
            self.capture_mouse()

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self._dragged and (spot := self._spot(event)):
            self._dragged = (self._dragged[0], spot)
            if not 0 < event.y < self.size.height - 1:
                self.move(1 if event.y > 0 else -1)
            self.refresh()

    def on_mouse_up(self, event: events.MouseUp) -> None:
        self.release_mouse()
        if not self._dragged:
            return
        start, end = sorted((self._dragged[0], self._spot(event) or self._dragged[1]))
        self._dragged = None
        self.refresh()
        if start == end:
            if event.y < len(self._frame):
                self.post_message(self.Clicked(self, start[0].entry))
        elif text := self._between(start, end):
            clipboard.copy(self.app, text)
            self.post_message(self.Copied())

    def _repaint(self) -> None:
        self._due = False
        self.refresh()

    def _start_at(self, place: Place) -> None:
        last = self._last_top()
        self._top = place if place < last else None if self.follows else last
        self.refresh()

    def _rows(self, index: int, piece: int) -> Sequence[Row]:
        return self.entries[index].piece(piece, self.text_width, self.unfolded)

    def _forward(self, start: Place) -> Iterator[tuple[Place, Row]]:
        for index in range(start.entry, len(self.entries)):
            for piece in range(start.piece * (index == start.entry), self.entries[index].pieces()):
                rows = self._rows(index, piece)
                first = max(0, min(start.row, len(rows) - 1)) * ((index, piece) == start[:2])
                for number in range(first, len(rows)):
                    yield Place(index, piece, number), rows[number]

    def _backward(self, end: Place) -> Iterator[tuple[Place, Row]]:
        """The rows before `end`, nearest first."""
        for index in reversed(range(min(end.entry + 1, len(self.entries)))):
            pieces = range(self.entries[index].pieces())
            for piece in reversed(pieces[: end.piece + 1] if index == end.entry else pieces):
                rows = self._rows(index, piece)
                before = range(len(rows))
                for number in reversed(before[: end.row] if (index, piece) == end[:2] else before):
                    yield Place(index, piece, number), rows[number]

    def _last_top(self) -> Place:
        last = list(islice(self._backward(Place(len(self.entries))), self.size.height))
        return last[-1][0] if last else _START

    def _view_top(self) -> Place:
        return self._last_top() if self._top is None else min(self._top, self._last_top())

    def _compose_frame(self) -> None:
        look, base, width = themes.of(self.app), self.rich_style, self.text_width
        height, top = self.size.height, self._view_top()
        self._frame = list(islice(self._forward(top), height))
        known = self._painted if self._painted_for == (look, base, width) else {}
        self._painted, self._painted_for = {}, (look, base, width)
        space, pointer, thumb = (
            look.paint(Row(line(part)), 1, base) for part in (" ", ("▌", "gold"), ("▐", "rule"))
        )
        bar = self._thumb()
        self._strips = []
        for y in range(height):
            place, row = self._frame[y] if y < len(self._frame) else (Place(-1), BLANK)
            row = self._highlighted(place, row)
            if self.follows and self._top is not None and y == height - 1 and bar:
                row = Row(edge=line((" ↓ more below ", "gold on raised")))
            strip = self._painted[row] = known.get(row) or look.paint(row, width, base)
            left = pointer if place.entry == self.cursor and row is not BLANK else space
            self._strips.append(Strip.join((left, strip, thumb if y in bar else space)))

    def _thumb(self) -> range:
        """Lines out of view are never counted, so this goes by entries."""
        if self._top is None or not self._frame or not self.overflows:
            return range(0)

        def share(place: Place) -> float:
            pieces = self.entries[place.entry].pieces()
            rows = len(self._rows(place.entry, place.piece))
            return (place.entry + (place.piece + place.row / rows) / pieces) / len(self.entries)

        height, top = self.size.height, share(self._frame[0][0])
        size = max(1, round((share(self._frame[-1][0]) - top) * height))
        start = round(top / (share(self._last_top()) or 1) * (height - size))
        return range(start, start + size)

    def _spot(self, event: events.MouseEvent) -> Spot | None:
        if not self._frame:
            return None
        y = event.screen_y - self.content_region.y
        place, row = self._frame[max(0, min(y, len(self._frame) - 1))]
        cells = event.screen_x - self.content_region.x - 1 - row.gutter.cell_len
        return (place, min(len(row.text), len(set_cell_size(row.text.plain, max(0, cells)))))

    def _highlighted(self, place: Place, row: Row) -> Row:
        if not self._dragged or self._dragged[0] == self._dragged[1]:
            return row
        start, end = sorted(self._dragged)
        if not start[0] <= place <= end[0]:
            return row
        text = row.text.copy()
        text.stylize("reverse", *_span(place, row, start, end))
        return replace(row, text=text)

    def _between(self, start: Spot, end: Spot) -> str:
        """The selected text, without gutters, borders or the breaks that wrapping added."""
        parts = []
        for place, row in self._forward(start[0]):
            if place > end[0]:
                break
            first, last = _span(place, row, start, end)
            parts += ["" if row.joined else "\n", row.text.plain[first:last]]
        return "".join(parts).strip("\n")


def _span(place: Place, row: Row, start: Spot, end: Spot) -> tuple[int, int]:
    return start[1] if place == start[0] else 0, end[1] + 1 if place == end[0] else len(row.text)
