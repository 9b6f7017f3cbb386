"""A full screen that lists things and acts on the one under the cursor."""

import asyncio
import functools
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.screen import Screen

from kourai_tui.core.errors import KouraiError
from kourai_tui.screens.dialogs import scroll
from kourai_tui.widgets.pager import Drawn, Pager
from kourai_tui.widgets.panel import Panel
from kourai_tui.widgets.rows import Row, hints, line, wrap

T = TypeVar("T")


@dataclass(frozen=True)
class ListAction:
    """What a key does on a list, and its label in the footer."""

    label: str
    run: Callable[[], Awaitable[object]]


class ListScreen(Screen[str | None], Generic[T], inherit_bindings=False):
    """The base of the list screens. The items are loaded again after every action.

    Args:
        note: A few words beside the heading.
        when_empty: What to say if there are no items.
    """

    CSS_PATH = "lists.tcss"

    def __init__(self, heading: str, *, note: str, when_empty: str) -> None:
        super().__init__()
        self.heading = heading
        self.note = note
        self.when_empty = when_empty
        self.items: Sequence[T] = ()
        self.pager = Pager()
        self.footer = Panel(self._draw_footer, id="actions")
        self._problem = ""

    def load(self) -> Sequence[T]:
        """Read the items. This runs in a thread."""
        raise NotImplementedError

    def draw(self, item: T, chosen: bool, width: int) -> list[Row]:
        """The rows of one item. It is `chosen` if the cursor is on it."""
        raise NotImplementedError

    def actions(self) -> Mapping[str, ListAction]:
        """The actions by their keys. One that raises `KouraiError` has its message shown."""
        raise NotImplementedError

    @property
    def chosen(self) -> T:
        """The item under the cursor. Raises `KouraiError` if the list is empty."""
        if not self.items:
            raise KouraiError(self.when_empty)
        return self.items[self._cursor]

    def compose(self) -> ComposeResult:
        title = line((f"{self.heading}  ", "bold gold"), (self.note, "muted"))
        yield Panel(lambda _: [Row(title)], id="title")
        yield self.pager
        yield self.footer

    def on_mount(self) -> None:
        self.run_worker(self._reload())

    def on_pager_clicked(self, event: Pager.Clicked) -> None:
        self._move_cursor_to(event.index)

    def on_key(self, event: events.Key) -> None:
        event.stop()
        if not self.is_active:
            return
        if event.key in ("escape", "q", "ctrl+c"):
            self.dismiss(None)
        elif event.key in ("up", "k"):
            self._move_cursor_to(self._cursor - 1)
        elif event.key in ("down", "j"):
            self._move_cursor_to(self._cursor + 1)
        elif action := self.actions().get(event.key):
            self.run_worker(self._reload(after=action))
        else:
            scroll(self.pager, event.key)

    @property
    def _cursor(self) -> int:
        return self.pager.cursor or 0

    async def _reload(self, after: ListAction | None = None) -> None:
        """Run the action, if there is one, and show the items as they then are."""
        self._problem = ""
        try:
            if after:
                await after.run()
            self.items = await asyncio.to_thread(self.load)
        except KouraiError as error:
            self._problem = str(error)

        entries = [Drawn(functools.partial(self._draw_item, i)) for i in range(len(self.items))]
        if not entries:
            entries = [Drawn(lambda width: wrap((self.when_empty, "muted"), width))]
        self.pager.replace(entries)
        self._move_cursor_to(self._cursor)
        self.footer.redraw()

    def _move_cursor_to(self, index: int) -> None:
        self.pager.cursor = max(0, min(index, len(self.items) - 1)) if self.items else None
        for entry in self.pager.entries:
            entry.changed()  # an item looks different under the cursor
        if self.pager.cursor is not None:
            self.pager.point_at(self.pager.cursor)

    def _draw_item(self, index: int, width: int) -> list[Row]:
        return self.draw(self.items[index], index == self.pager.cursor, width)

    def _draw_footer(self, width: int) -> list[Row]:
        keys = [(key, action.label) for key, action in self.actions().items()]
        problem = wrap((self._problem, "bad"), width) if self._problem else []
        return problem + hints([*keys, ("esc", "back")], width)
