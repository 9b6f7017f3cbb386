"""The small dialogs that every screen shares: pick one, type a line, edit a text, read a text."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Input, TextArea

from kourai_tui.core.errors import KouraiError
from kourai_tui.core.plaintext import inert
from kourai_tui.screens import editor
from kourai_tui.widgets.completion import matching
from kourai_tui.widgets.pager import Pager, PagerEntry
from kourai_tui.widgets.panel import Panel
from kourai_tui.widgets.rows import BLANK, Part, Row, hints, line, wrap

T = TypeVar("T")


class Dialog(ModalScreen[T | None], inherit_bindings=False):
    """A titled frame with some words, a body and its keys. Esc dismisses it with None."""

    CSS_PATH = "dialogs.tcss"

    def __init__(self, title: str, note: Part = "", keys: Sequence[tuple[str, str]] = ()) -> None:
        super().__init__()
        self.heading, self.note = title, note
        self.key_hints = [*keys, ("esc", "close")]

    def body(self) -> Iterable[Widget]:
        return ()

    def press(self, key: str) -> bool:
        """Whether the dialog took the key."""
        return False

    def finish(self, value: T | None) -> None:
        if self.is_active:  # a second key may already be on its way
            self.dismiss(value)

    def compose(self) -> ComposeResult:
        note = Panel(lambda width: [*wrap(self.note, width), BLANK] if self.note else [], id="note")
        keys = Panel(lambda width: hints(self.key_hints, width), id="keys")
        frame = Vertical(note, *self.body(), keys, id="frame")
        frame.border_title = Content(inert(self.heading))
        yield frame

    def on_key(self, event: events.Key) -> None:
        if event.key in ("escape", "ctrl+c"):
            self.finish(None)
        elif event.key == "ctrl+q":
            self.app.exit()
        elif not self.press(event.key):
            return
        event.stop()
        event.prevent_default()


@dataclass(frozen=True)
class Choice(Generic[T]):
    label: str
    detail: str
    value: T


class Picker(Dialog[T]):
    """A list to choose from, narrowed by typing; `typed` makes a value of any text."""

    def __init__(
        self,
        title: str,
        choices: Sequence[Choice[T]],
        note: Part = "",
        *,
        search: bool = True,
        typed: Callable[[str], T] | None = None,
    ) -> None:
        super().__init__(title, note, [("↑↓", "move"), ("enter", "choose")])
        self.choices = self.shown = choices
        self.index = 0
        self._search, self._typed, self._query = search, typed, ""
        self._list = Panel(self._draw)
        self._first = 0

    def body(self) -> Iterable[Widget]:
        return [self._list]

    def on_key(self, event: events.Key) -> None:
        if self._search and event.is_printable:
            self._narrow(self._query + (event.character or ""))

    def on_paste(self, event: events.Paste) -> None:
        if self._search:
            self._narrow(self._query + event.text.strip()[:200])

    def on_resize(self) -> None:
        self._list.redraw()

    def on_click(self, event: events.Click) -> None:
        index = self._first + event.screen_y - self._list.region.y - self._search
        if event.widget is self._list and self._first <= index < len(self.shown):
            self.finish(self.shown[index].value)

    def press(self, key: str) -> bool:
        steps = {"up": -1, "down": 1, "pageup": -8, "pagedown": 8}
        if key == "enter" and self.shown:
            self.finish(self.shown[self.index].value)
        elif key in steps:
            self.index = max(0, min(self.index + steps[key], len(self.shown) - 1))
            self._list.redraw()
        elif key in ("backspace", "ctrl+u"):
            self._narrow(self._query[:-1] if key == "backspace" else "")
        else:
            return False
        return True

    def _narrow(self, query: str) -> None:
        by_text: dict[str, list[Choice[T]]] = {}
        for choice in self.choices:
            by_text.setdefault(f"{choice.label[:300]} {choice.detail}", []).append(choice)
        found = [choice for text in matching(query, by_text, 200) for choice in by_text[text]]
        if self._typed and query.strip():
            found.append(Choice(query, "as typed", self._typed(query.strip())))
        self._query, self.shown, self.index = query, found if query else self.choices, 0
        self._list.redraw()

    def _draw(self, width: int) -> list[Row]:
        around = 6 + (len(wrap(self.note, width)) + 1 if self.note else 0)
        room = max(2, min(16, len(self.choices) + bool(self._typed), self.app.size.height - around))
        self._first = max(0, min(self.index - room // 2, len(self.shown) - room))
        query = line(self._query, ("▏", "gold"), ("type to search" * (not self._query), "muted"))
        place = f" {self.index + 1}/{len(self.shown)}" * (len(self.shown) > room)
        rows = [
            Row(line("  ", query), edge=line((place, "muted")), fill="on surface")
        ] * self._search
        column = min(width * 2 // 3, max((len(c.label) for c in self.choices), default=0))
        for index, choice in enumerate(self.shown[self._first : self._first + room], self._first):
            chosen = index == self.index
            label = line((" ".join(choice.label[:400].split()), "bold gold" * chosen))
            if choice.detail:
                label.truncate(max(column, 8), overflow="ellipsis", pad=True)
            words = line(("❯ " if chosen else "  ", "gold"), label, (f"  {choice.detail}", "muted"))
            words.rstrip()
            rows.append(Row(words, fill="on raised" * chosen))
        rows += [Row(line(("  Nothing here.", "muted")))] * (not self.shown)
        return rows + [BLANK] * (room + self._search - len(rows))


def second_thought(title: str, note: Part, verb: str) -> Picker[bool]:
    """The safe answer comes first, so that a stray Enter does no harm."""
    choices = [Choice("No, go back", "", False), Choice(f"Yes, {verb}", "", True)]
    return Picker(title, choices, note, search=False)


class InputDialog(Dialog[str]):
    """Asks for one line of text."""

    AUTO_FOCUS = "Input"

    def __init__(self, title: str, note: Part = "", value: str = "", secret: bool = False) -> None:
        super().__init__(title, note, [("enter", "done")])
        self._input = Input(inert(value), password=secret, compact=True, select_on_focus=False)
        self._input.cursor_blink = False

    def body(self) -> Iterable[Widget]:
        return [self._input]

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.finish(event.value.strip())


class Editor(Dialog[str]):
    AUTO_FOCUS = "TextArea"

    def __init__(self, title: str, text: str, verb: str = "save") -> None:
        super().__init__(title, "", [("ctrl+s", verb), ("ctrl+g", "open in $EDITOR")])
        self._area = TextArea(inert(text), compact=True, highlight_cursor_line=False)
        self._area.cursor_blink = False
        self._droppable = self._area.text

    def body(self) -> Iterable[Widget]:
        return [self._area]

    def press(self, key: str) -> bool:
        if key == "ctrl+s":
            self.finish(self._area.text)
        elif key == "ctrl+g":
            self.call_later(self._edit_outside)
        return key in ("ctrl+s", "ctrl+g")

    async def _edit_outside(self) -> None:
        try:
            self._area.text = inert(await editor.edit(self.app, self._area.text))
        except KouraiError as error:
            self._tell(str(error))

    def finish(self, value: str | None) -> None:
        if value is None and self._area.text != self._droppable:
            self._droppable = self._area.text
            self._tell("Press esc again to drop your edits.")
        else:
            super().finish(value)

    def _tell(self, words: str) -> None:
        self.note = (words, "warn")
        self.query_one("#note", Panel).redraw()


class ScrollDialog(Dialog[None]):
    """Shows entries to scroll through, starting at the one with the index `at`."""

    def __init__(self, title: str, entries: Iterable[PagerEntry], at: int | None = None) -> None:
        super().__init__(title, "", [("↑↓ pgup pgdn", "scroll")])
        self.pager, self._at = Pager(entries), at

    def body(self) -> Iterable[Widget]:
        return [self.pager]

    def on_mount(self) -> None:
        if self._at is not None:
            self.call_after_refresh(self.pager.point_at, self._at, 8)

    def press(self, key: str) -> bool:
        if key == "q":
            self.finish(None)
        return scroll(self.pager, key)


def scroll(pager: Pager, key: str) -> bool:
    """The keys that scroll any text. Says whether this was one."""
    if key in ("up", "down", "k", "j"):
        pager.move(1 if key in ("down", "j") else -1)
    elif key in ("pageup", "pagedown", "space"):
        pager.page(-1 if key == "pageup" else 1)
    elif key in ("home", "end"):
        pager.go_to(0 if key == "home" else None)
    else:
        return False
    return True
