"""`kourai --plain`: the whole job in append-only lines, for screen readers."""

import asyncio
import contextlib
import sys
import threading
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from kourai_tui import events
from kourai_tui.errors import KouraiError
from kourai_tui.events import Confirmation, Event, Result
from kourai_tui.forge import diff
from kourai_tui.launch import Launch
from kourai_tui.plaintext import inert
from kourai_tui.serve import headless, lines
from kourai_tui.session import Session
from kourai_tui.state import keys, logs, paths, sessions
from kourai_tui.tools import skills

HELP = """\
Type an order and press Enter. End a line with a backslash to go on in the next.
Control C stops an order. !command runs in your own shell.
/diff, /accept [FILE...], /discard, /undo: the waiting result.
/retry, /init, /cost, /compact, /clear, /export [FILE], /quit.
/model PROVIDER/ID, /tier NAME, /budget USD, /yolo."""


def run(launch: Launch) -> int:
    logs.start_logging()
    return asyncio.run(Plain(launch).converse())


def say(text: str) -> None:
    if text:
        print(inert(keys.mask(text)), flush=True)


class Plain:
    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.session = Session(
            launch.start, launch.flags, emit=self.show, ask=self.ask, pipeline=launch.pipeline
        )
        self._typed: asyncio.Queue[str | None] = asyncio.Queue()
        self._last_message = ""

    async def converse(self) -> int:
        loop = asyncio.get_running_loop()
        threading.Thread(target=self._listen, args=(loop,), daemon=True).start()
        headless.on_signal(self._interrupt)
        async with contextlib.aclosing(self.session):
            for event in await self.session.open(await self._session_to_resume()):
                say(f"You: {event.text}" if isinstance(event, events.OrderGiven) else "")
                self.show(event)
            say("Kourai is ready. /help lists the commands.")
            say(self.session.models.hint)
            say("A result is waiting: /diff shows it." * bool(self.session.waiting))
            line: str | None = self.launch.order or await self.read("Order:")
            while line is not None and line != "/quit":
                try:
                    await self._obey(line)
                except KouraiError as error:
                    say(f"Error: {error}")
                line = await self.read("Order:")
            say(
                f"The result waits in {self.session.forge.folder.path}."
                * bool(self.session.waiting)
            )
        return 0

    def show(self, event: Event) -> None:
        if isinstance(event, events.Message):
            self._last_message = event.text
        if not isinstance(event, Result):
            say(lines.describe(event))
            return
        say(lines.report(event) if event.text != self._last_message else "")
        say(lines.cost(event.usage) * bool(event.usage.input_tokens))
        say("Next: /diff, /accept, /discard, or another order." * bool(self.session.waiting))

    async def read(self, prompt: str) -> str | None:
        """None at the end of input."""
        say(prompt)
        line = await self._typed.get()
        if line is None:
            self._typed.put_nowait(None)
            return None
        if line.endswith("\\"):
            return f"{line[:-1]}\n{await self.read('') or ''}"
        return line.strip()

    async def ask(self, question: events.Question[Any]) -> Any:
        match question:
            case events.Confirm(_, readback, pipeline, options, note):
                say(f"Hephaestus: {readback} Stages: {', '.join(pipeline)}. {note}")
                words = await self._choose(
                    options, "Enter confirms, no cancels, or redirect in words:"
                )
                if words is None or words.lower() in ("n", "no"):
                    return Confirmation("cancel")
                if words in options or words.lower() in ("", "y", "yes"):
                    return Confirmation(
                        "confirm", pipeline, options.index(words) if words in options else None
                    )
                return Confirmation("redirect", pipeline, text=words)
            case events.Choose(agent, text, options):
                say(f"{agent.title()}: {text}")
                return await self._choose(options, "Your answer, or Enter to cancel:") or None
            case events.Permit(agent, tool, subject, reason, rule):
                say(f"{agent.title()} asks for {tool}: {subject}\n{reason}")
                always = f", always (allows {rule})" * bool(rule)
                words = (await self.read(f"Answer once{always} or no:") or "").lower()
                return words if words in ("once", "always" if rule else "once") else "no"
            case events.ApproveSpec(spec):
                words = await self.read("Enter approves the spec, no stops, or type an amendment:")
                if words is None or words.lower() in ("n", "no"):
                    return None
                return (
                    spec
                    if words.lower() in ("", "y", "yes")
                    else f"{spec}\n\nThe user adds: {words}"
                )
        return None

    async def _choose(self, options: tuple[str, ...], prompt: str) -> str | None:
        by_letter = dict(zip("ABCDEFGHIJ", options, strict=False))
        say("\n".join(f"{letter}: {option}" for letter, option in by_letter.items()))
        words = await self.read(prompt)
        return words and by_letter.get(words.upper(), words)

    async def _obey(self, line: str) -> None:
        session = self.session
        name, _, rest = line.partition(" ")
        simple: dict[str, Callable[[], Awaitable[object]]] = {
            "/discard": session.discard,
            "/undo": session.undo,
            "/retry": session.retry,
            "/init": session.draft_guidance,
            "/compact": session.compact,
            "/clear": session.clear,
        }
        if line.startswith("!"):
            await session.shell(line[1:])
        elif action := simple.get(name):
            say("Done." * (await action() is None))
        elif name == "/accept":
            await session.accept(dict.fromkeys(rest.split()) or None)
        elif name == "/diff":
            say(diff.unified(await session.diff()) or "No result is waiting.")
        elif name == "/cost":
            meter = session.progress.meter
            for agent, usage in {**meter.by_agent, "total": meter.total}.items():
                say(f"{agent.title()}: {lines.cost(usage)}")
        elif name == "/export":
            say(f"Written to {await session.export(Path(rest) if rest else None)}.")
        elif name == "/yolo" or (name in ("/model", "/tier", "/budget") and rest):
            number = name == "/budget" and rest.replace(".", "", 1).isdecimal()
            value = (
                not session.settings.yolo if name == "/yolo" else float(rest) if number else rest
            )
            await session.reconfigure(**{name[1:]: value})
            say(session.models.hint or f"{name[1:].title()} is now {value}.")
        elif await asyncio.to_thread(skills.invoked, line, session.forge.checkout.path):
            await session.order(line)
        elif name.startswith("/") and name[1:].isalpha():
            say(HELP)
        elif line:
            await session.order(line)

    async def _session_to_resume(self) -> str:
        if not self.launch.pick_session:
            return self.launch.resume
        saved = sessions.saved(paths.project_dir(self.session.forge.checkout.path))[:10]
        by_title = {f"{session.id} {session.title}": session.id for session in saved}
        chosen = await self._choose(tuple(by_title), "A session's letter, or Enter for a new one:")
        return by_title.get(chosen or "", "")

    def _interrupt(self) -> None:
        if self.session.busy:
            self.session.interrupt()
        else:
            self._typed.put_nowait(None)

    def _listen(self, loop: asyncio.AbstractEventLoop) -> None:
        # Unbuffered, since Python cannot exit while a thread holds the lock of a buffered stdin.
        with (
            contextlib.suppress(RuntimeError),
            open(sys.stdin.fileno(), "rb", 0, closefd=False) as raw,
        ):
            with contextlib.suppress(OSError):
                for line in raw:
                    text = line.decode(errors="replace").rstrip("\r\n")
                    loop.call_soon_threadsafe(self._typed.put_nowait, text)
            loop.call_soon_threadsafe(self._typed.put_nowait, None)
