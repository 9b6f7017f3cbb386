"""What the screens of the Shield and the Hunt share: a title, a body and a row of keys."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.screen import Screen

from kourai_tui.game.progress import SpokenLine
from kourai_tui.widgets.game import speech
from kourai_tui.widgets.panel import Panel
from kourai_tui.widgets.rows import Row, hints, line, padded, wrap

if TYPE_CHECKING:
    from kourai_tui.screens.survey.visit import Visit

T = TypeVar("T")
KeyHints = Sequence[tuple[str, str]]
VERTICAL_MOVES = {"up": -1, "down": 1, "pageup": -10, "pagedown": 10}


class SurveyScreen(Screen[T | None], inherit_bindings=False):
    """Fills the terminal. Esc dismisses it with None.

    Subclasses implement `body`, `key_hints` and `press`.

    Attributes:
        heading: What the title calls the screen.
    """

    AUTO_FOCUS = ""
    DEFAULT_CSS = """
    SurveyScreen > Panel { margin: 0 1; }
    SurveyScreen > #foot { dock: bottom; height: 1; }
    """
    heading = ""

    def __init__(self, visit: Visit) -> None:
        super().__init__()
        self.visit = visit
        self.live = visit.live
        self.panel = Panel(self._draw)
        self.foot = Panel(self._draw_keys, id="foot")
        self.body_top = 1

    def body(self, width: int, height: int) -> list[Row]:
        """Draw what lies between the title and the keys."""
        raise NotImplementedError

    def key_hints(self) -> KeyHints:
        """The keys that work now. The first ones go if not all fit."""
        raise NotImplementedError

    def press(self, key: str) -> None:
        """Act on a key. The screen is drawn again afterwards."""
        raise NotImplementedError

    @property
    def cue(self) -> str:
        """The name of what the tutorial says here."""
        return ""

    @property
    def rows_below(self) -> int:
        """How many rows other widgets take under the body."""
        return 1

    def redraw(self) -> None:
        """Show the present state."""
        if self.is_attached:
            self.panel.retouch()
            self.foot.retouch()

    def finish(self, value: T | None = None) -> None:
        """Dismiss the screen, unless that has been done."""
        if self.is_active:
            self.dismiss(value)

    def take_key(self, key: str) -> None:
        """Act on any key, also those that leave."""
        if key in ("escape", "ctrl+c"):
            self.finish()
        elif self.visit.controller.keys.action("main", key) == "quit":
            self.app.exit()
        elif self.is_active:
            self.visit.notice = ""
            self.press(key)
            self.redraw()

    def compose(self) -> ComposeResult:
        yield self.panel
        yield self.foot

    def on_resize(self) -> None:
        self.panel.redraw()

    def on_screen_resume(self) -> None:
        self.redraw()

    def on_key(self, event: events.Key) -> None:
        event.stop()
        event.prevent_default()
        self.take_key(event.key)

    def _draw(self, width: int) -> list[Row]:
        top = [self._title()]
        if coaching := self.visit.coaching.get(self.cue):
            top += speech.quoted(SpokenLine("puck", "happy", coaching), width, style="")
        if problem := self.visit.notice or self.live.problem or self.live.shield.warning:
            top += wrap((problem, "warn"), width)[:3]
        self.body_top = len(top)
        height = max(0, self.app.size.height - len(top) - self.rows_below)
        return top + padded(self.body(width, height), height)

    def _title(self) -> Row:
        name = (f"  {self.live.root.name}  ", "")
        return Row(line((self.heading, "bold gold"), name, (self.visit.status, "muted")))

    def _draw_keys(self, width: int) -> list[Row]:
        keys = self.key_hints()
        while len(rows := hints(keys, width)) > 1:
            keys = keys[1:]
        return rows
