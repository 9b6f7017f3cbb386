"""Shows a file that an agent opened, or that the user asks for."""

import asyncio
import functools
import os
from pathlib import Path

from rich.text import Text

from kourai_tui import events
from kourai_tui.core.errors import KouraiError
from kourai_tui.screens.desk import Command, Desk
from kourai_tui.screens.dialogs import Reader
from kourai_tui.state import textfile
from kourai_tui.widgets import code
from kourai_tui.widgets.pager import Drawn
from kourai_tui.widgets.rows import Row, wrap

MAX_BYTES = 4 << 20
_BLOCK = 200


def offer(desk: Desk, event: events.Event) -> None:
    """Open it at once, unless that would take the screen from under the user's hands."""
    if not isinstance(event, events.FileOpened):
        return
    opened = functools.partial(show, desk, Path(event.path), event.title, event.line)

    async def reopen(desk: Desk, words: str) -> None:
        await (command(desk, words) if words else opened())

    desk.add_command(Command("open", desk.commands["open"].summary, reopen, "[PATH]"))
    if desk.main.prompt.text or desk.questions.card or desk.app.screen is not desk.main:
        desk.say(f"/open shows {event.title}.")
    else:
        desk.spawn(opened)


async def command(desk: Desk, words: str) -> None:
    if not words:
        raise KouraiError("Name a file, as in /open @README.md.")
    name = words.removeprefix("@").strip('"')
    await show(desk, desk.session.start / os.path.expanduser(name), name)


async def show(desk: Desk, path: Path, title: str, at: int = 1) -> None:
    lines = await asyncio.to_thread(_read, path)
    digits = len(str(len(lines)))

    @functools.cache
    def block(number: int) -> list[Text]:
        return code.highlight(lines[number * _BLOCK : (number + 1) * _BLOCK], path.name)

    def draw(index: int, width: int) -> list[Row]:
        text = block(index // _BLOCK)[index % _BLOCK]
        return wrap(text, width, (f"{index + 1:>{digits}}  ", "muted"))

    entries = (Drawn(functools.partial(draw, index)) for index in range(len(lines)))
    await desk.show(Reader(title, entries, min(at, len(lines)) - 1 if at > 1 else None))


def _read(path: Path) -> list[str]:
    try:
        if not path.is_file() or path.stat().st_size > MAX_BYTES:
            raise KouraiError(f"{path} is not a file of at most 4 MiB, so it cannot be shown.")
        text = textfile.decode(path.read_bytes())
    except OSError as error:
        raise KouraiError(f"Could not read {path}: {error.strerror}.") from error
    if "\0" in text:
        raise KouraiError(f"{path} is not text, so it cannot be shown.")
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n")
