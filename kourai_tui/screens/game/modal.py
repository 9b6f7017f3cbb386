"""The frame that the game's modals share: it fits any terminal, and maps clicks to rows."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.screen import ModalScreen

from kourai_tui.widgets.game.animator import Animator
from kourai_tui.widgets.panel import Panel
from kourai_tui.widgets.portrait import Art
from kourai_tui.widgets.rows import BOX_COLUMNS, Row, box, hints

T = TypeVar("T")
# The least columns, and rows inside the frame, for each size of portrait.
_SMALL_ART_COLUMNS = 56
_SMALL_ART_ROWS = 10
LARGE_ART_COLUMNS = 78
_LARGE_ART_ROWS = 18


class GameModal(ModalScreen[T | None], inherit_bindings=False):
    """A framed modal with a talking portrait. Esc dismisses it with None.

    Subclasses implement `draw`, `press` and `click`.
    """

    AUTO_FOCUS = ""
    CSS_PATH = "modal.tcss"

    def __init__(self, animated: bool, agent: str = "puck", awake: bool = True) -> None:
        super().__init__()
        self.panel = Panel(self.draw)
        self.animator = Animator(self, self.panel.retouch, animated, agent, awake)

    def draw(self, width: int) -> Sequence[Row]:
        """Return all the rows, including the `frame`."""
        raise NotImplementedError

    def press(self, key: str) -> None:
        """Act on a key. The modal is drawn again afterwards."""
        raise NotImplementedError

    def click(self, x: int, y: int) -> None:
        """Act on a click. `x` and `y` count from the first cell inside the frame."""

    @property
    def room(self) -> int:
        """The rows that fit inside the frame."""
        return max(1, self.app.size.height - 2)

    def art(self, width: int, largest: Art = "large") -> Art | None:
        """Return the size of portrait that there is room for, if any."""
        if self.app.no_color or width < _SMALL_ART_COLUMNS or self.room < _SMALL_ART_ROWS:
            return None
        if width < LARGE_ART_COLUMNS or self.room < _LARGE_ART_ROWS:
            return "small"
        return largest

    def frame(
        self, title: str, rows: Sequence[Row], width: int, keys: Sequence[tuple[str, str]]
    ) -> list[Row]:
        """Box the rows, with the keys on the bottom border. The first keys go if not all fit."""
        foot_width = width - BOX_COLUMNS - 2  # and a space on each side
        foot = hints(keys, foot_width)
        while len(foot) > 1:
            keys = keys[1:]
            foot = hints(keys, foot_width)
        return box((title, "bold gold"), rows, width, "gold", foot[0].text)

    def finish(self, value: T | None = None) -> None:
        """Dismiss the modal, unless that has been done."""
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
            self.click(event.screen_x - region.x - BOX_COLUMNS // 2, event.screen_y - region.y - 1)
            self.panel.redraw()

    def on_mouse_scroll_down(self) -> None:
        self.post_message(events.Key("down", None))

    def on_mouse_scroll_up(self) -> None:
        self.post_message(events.Key("up", None))


class VisibleRows(NamedTuple):
    """The part of a list that is in view, and for each row the index of its block."""

    rows: list[Row]
    blocks: list[int]

    def click_targets(self, top: int) -> dict[int, int]:
        """Return the block at each `y`, given that the first row is drawn at `top`."""
        return dict(enumerate(self.blocks, top))


def scrolled(blocks: Sequence[Sequence[Row]], chosen: int, room: int) -> VisibleRows:
    """Fit a list of blocks into `room` rows, with the chosen block in the middle if possible."""
    rows = [row for block in blocks for row in block]
    owners = [index for index, block in enumerate(blocks) for _ in block]
    chosen_top = sum(len(block) for block in blocks[:chosen])
    chosen_height = len(blocks[chosen]) if blocks else 0
    centred = chosen_top - max(0, room - chosen_height) // 2
    first = max(0, min(centred, len(rows) - room))
    return VisibleRows(rows[first : first + room], owners[first : first + room])


def digit_index(key: str, count: int) -> int | None:
    """Return the index that a number key names among `count` things: 0 for the key `1`."""
    if len(key) == 1 and key in "123456789"[:count]:
        return int(key) - 1
    return None
