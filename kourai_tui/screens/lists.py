"""A full screen that lists things and acts on the one under the cursor."""

import asyncio
import functools
from collections.abc import Awaitable, Callable, Mapping, Sequence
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
Actions = Mapping[str, tuple[str, Callable[[], Awaitable[object]]]]


class ListScreen(Screen[str | None], Generic[T], inherit_bindings=False):
    """Subclasses load the items (in a thread), draw one, and name the keys that act on them."""

    CSS_PATH = "lists.tcss"

    def __init__(self, heading: str, note: str, empty: str) -> None:
        super().__init__()
        self.heading, self.note, self.empty = heading, note, empty
        self.items: Sequence[T] = ()
        self.pager = Pager()
        self.footer = Panel(self._footer, id="actions")
        self._problem = ""

    def load(self) -> Sequence[T]:
        raise NotImplementedError

    def draw(self, item: T, chosen: bool, width: int) -> list[Row]:
        raise NotImplementedError

    def actions(self) -> Actions:
        raise NotImplementedError

    @property
    def chosen(self) -> T:
        if not self.items:
            raise KouraiError(self.empty)
        return self.items[self.pager.cursor or 0]

    def compose(self) -> ComposeResult:
        title = line((f"{self.heading}  ", "bold gold"), (self.note, "muted"))
        yield Panel(lambda _: [Row(title)], id="title")
        yield self.pager
        yield self.footer

    def on_mount(self) -> None:
        self.run_worker(self._act(None))

    def on_pager_clicked(self, event: Pager.Clicked) -> None:
        self._point(event.index)

    def on_key(self, event: events.Key) -> None:
        event.stop()
        if not self.is_active:
            return
        if event.key in ("escape", "q", "ctrl+c"):
            self.dismiss(None)
        elif event.key in ("up", "k", "down", "j"):
            self._point((self.pager.cursor or 0) + (1 if event.key in ("down", "j") else -1))
        elif action := self.actions().get(event.key):
            self.run_worker(self._act(action[1]))
        else:
            scroll(self.pager, event.key)

    async def _act(self, action: Callable[[], Awaitable[object]] | None) -> None:
        self._problem = ""
        try:
            if action:
                await action()
            self.items = await asyncio.to_thread(self.load)
        except KouraiError as error:
            self._problem = str(error)
        drawn = [Drawn(functools.partial(self._draw, index)) for index in range(len(self.items))]
        self.pager.replace(drawn or [Drawn(lambda width: wrap((self.empty, "muted"), width))])
        self._point(self.pager.cursor or 0)
        self.footer.redraw()

    def _draw(self, index: int, width: int) -> list[Row]:
        return self.draw(self.items[index], index == self.pager.cursor, width)

    def _point(self, index: int) -> None:
        self.pager.cursor = max(0, min(index, len(self.items) - 1)) if self.items else None
        for entry in self.pager.entries:
            entry.changed()
        if self.pager.cursor is not None:
            self.pager.point_at(self.pager.cursor)

    def _footer(self, width: int) -> list[Row]:
        keys = [(key, meaning) for key, (meaning, _) in self.actions().items()]
        problem = wrap((self._problem, "bad"), width) if self._problem else []
        return problem + hints([*keys, ("esc", "back")], width)
