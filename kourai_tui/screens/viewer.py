"""Shows a file that an agent opened, or that the user asks for."""

import asyncio
import functools
import os
from pathlib import Path

from rich.text import Text

from kourai_tui import events
from kourai_tui.core.errors import KouraiError
from kourai_tui.screens.controller import Controller, SlashCommand
from kourai_tui.screens.dialogs import ScrollDialog
from kourai_tui.state import textfile
from kourai_tui.widgets import code
from kourai_tui.widgets.pager import Drawn
from kourai_tui.widgets.rows import Row, wrap

MAX_BYTES = 4 << 20
_BLOCK = 200


def offer(controller: Controller, event: events.Event) -> None:
    """Open it at once, unless that would take the screen from under the user's hands."""
    if not isinstance(event, events.FileOpened):
        return
    opened = functools.partial(show, controller, Path(event.path), event.title, event.line)

    async def reopen(controller: Controller, words: str) -> None:
        await (command(controller, words) if words else opened())

    controller.add_command(
        SlashCommand("open", controller.commands["open"].summary, reopen, "[PATH]")
    )
    if (
        controller.main.prompt.text
        or controller.questions.card
        or controller.app.screen is not controller.main
    ):
        controller.say(f"/open shows {event.title}.")
    else:
        controller.spawn(opened)


async def command(controller: Controller, words: str) -> None:
    if not words:
        raise KouraiError("Name a file, as in /open @README.md.")
    name = words.removeprefix("@").strip('"')
    await show(controller, controller.session.start / os.path.expanduser(name), name)


async def show(controller: Controller, path: Path, title: str, at: int = 1) -> None:
    lines = await asyncio.to_thread(_read, path)
    digits = len(str(len(lines)))

    @functools.cache
    def block(number: int) -> list[Text]:
        return code.highlight(lines[number * _BLOCK : (number + 1) * _BLOCK], path.name)

    def draw(index: int, width: int) -> list[Row]:
        text = block(index // _BLOCK)[index % _BLOCK]
        return wrap(text, width, (f"{index + 1:>{digits}}  ", "muted"))

    entries = (Drawn(functools.partial(draw, index)) for index in range(len(lines)))
    await controller.show(ScrollDialog(title, entries, min(at, len(lines)) - 1 if at > 1 else None))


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
