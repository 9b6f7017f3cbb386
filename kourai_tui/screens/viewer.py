"""Shows a file that an agent opened, or that the user asks for."""

import asyncio
import functools
from pathlib import Path

from rich.text import Text

from kourai_tui import events
from kourai_tui.frontends import viewable
from kourai_tui.screens.controller import Controller
from kourai_tui.screens.dialogs import ScrollDialog
from kourai_tui.widgets import code
from kourai_tui.widgets.pager import Drawn
from kourai_tui.widgets.rows import Row, wrap

# Lines are highlighted in blocks of this many, and only once a block comes into view.
_BLOCK_LINES = 200


class FileViewer:
    """Opens files in a dialog, and remembers the last one that an agent opened."""

    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self._last_opened: events.FileOpened | None = None

    def on_event(self, event: events.Event) -> None:
        """Show a file that an agent opens, unless that would interrupt what the user is doing."""
        if not isinstance(event, events.FileOpened):
            return
        self._last_opened = event
        controller = self._controller
        answering = controller.main.prompt.text or controller.questions.card
        if answering or controller.app.screen is not controller.main:
            controller.say(f"/open shows {event.title}.")
        else:
            controller.spawn(lambda: self._show(Path(event.path), event.title, event.line))

    async def open(self, words: str) -> None:
        """`/open`: show the file that the words name, or else the last that an agent opened."""
        last = self._last_opened
        if last and not words:
            await self._show(Path(last.path), last.title, last.line)
        else:
            name = viewable.name_in(words)
            await self._show(viewable.locate(self._controller.session.start, name), name)

    async def _show(self, path: Path, title: str, line_number: int = 1) -> None:
        lines = await asyncio.to_thread(viewable.read_lines, path)
        start_at = min(line_number, len(lines)) - 1 if line_number > 1 else None
        await self._controller.show(ScrollDialog(title, _numbered(lines, path.name), start_at))


def _numbered(lines: list[str], file_name: str) -> list[Drawn]:
    """An entry for each line, with its number and with colours for the file's language."""
    digits = len(str(len(lines)))

    @functools.cache
    def highlighted(block: int) -> list[Text]:
        first = block * _BLOCK_LINES
        return code.highlight(lines[first : first + _BLOCK_LINES], file_name)

    def draw(index: int, width: int) -> list[Row]:
        block, offset = divmod(index, _BLOCK_LINES)
        return wrap(highlighted(block)[offset], width, (f"{index + 1:>{digits}}  ", "muted"))

    return [Drawn(functools.partial(draw, index)) for index in range(len(lines))]
