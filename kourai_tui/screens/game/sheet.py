"""The frame that the game's modals share: it fits any terminal, and maps clicks to rows."""

from collections.abc import Sequence
from typing import TypeVar

from textual import events
from textual.app import ComposeResult
from textual.screen import ModalScreen

from kourai_tui.widgets.game.animator import Animator
from kourai_tui.widgets.panel import Panel
from kourai_tui.widgets.portrait import Art
from kourai_tui.widgets.rows import Part, Row, box, hints

T = TypeVar("T")


class Sheet(ModalScreen[T | None], inherit_bindings=False):
    """Subclasses give `draw`, `press` and `click`. Esc dismisses it with None."""

    AUTO_FOCUS = ""
    CSS_PATH = "sheet.tcss"

    def __init__(self, animated: bool, agent: str = "puck", awake: bool = True) -> None:
        super().__init__()
        self.panel = Panel(self.draw)
        self.animator = Animator(self, self.panel.retouch, animated, agent, awake)

    def draw(self, width: int) -> Sequence[Row]:
        raise NotImplementedError

    def press(self, key: str) -> None:
        raise NotImplementedError

    def click(self, x: int, y: int) -> None:
        """`x` and `y` count from the first cell inside the frame."""

    @property
    def room(self) -> int:
        """The rows that fit inside the frame."""
        return max(1, self.app.size.height - 2)

    def art(self, width: int, largest: Art = "large") -> Art | None:
        if self.app.no_color or width < 56 or self.room < 10:
            return None
        return largest if width >= 78 and self.room >= 18 else "small"

    def frame(
        self, title: Part, rows: Sequence[Row], width: int, keys: Sequence[tuple[str, str]]
    ) -> list[Row]:
        """Where the keys do not all fit, the first ones give way."""
        while len(foot := hints(keys, width - 6)) > 1:
            keys = keys[1:]
        return box(title, rows, width, "gold", foot[0].text)

    def finish(self, value: T | None = None) -> None:
        if self.is_active:
            self.dismiss(value)

    def compose(self) -> ComposeResult:
        yield self.panel

    def on_resize(self) -> None:
        self.panel.redraw()

    def on_key(self, event: events.Key) -> None:
        event.stop()
        event.prevent_default()
        if event.key in ("escape", "ctrl+c"):
            self.finish()
        elif event.key == "ctrl+q":
            self.app.exit()
        elif self.is_active:
            self.animator.wake()
            self.press(event.key)
            self.panel.redraw()

    def on_click(self, event: events.Click) -> None:
        region = self.panel.region
        if self.is_active and region.contains(event.screen_x, event.screen_y):
            self.click(event.screen_x - region.x - 2, event.screen_y - region.y - 1)
            self.panel.redraw()

    def on_mouse_scroll_down(self) -> None:
        self.post_message(events.Key("down", None))

    def on_mouse_scroll_up(self) -> None:
        self.post_message(events.Key("up", None))


def window(blocks: Sequence[Sequence[Row]], chosen: int, room: int) -> list[tuple[int, Row]]:
    """The rows that fit, each with the index of its block. The chosen block is among them."""
    rows = [(index, row) for index, block in enumerate(blocks) for row in block]
    start = sum(map(len, blocks[:chosen]))
    size = len(blocks[chosen]) if blocks else 0
    first = max(0, min(start - max(0, room - size) // 2, len(rows) - room))
    return rows[first : first + room]


def digit(key: str, count: int) -> int | None:
    """The index that a number key names among so many."""
    return int(key) - 1 if len(key) == 1 and key in "123456789"[:count] else None
