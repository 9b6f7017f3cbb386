"""`kourai --plain`: the whole job in append-only lines, for screen readers."""

import asyncio
import contextlib
import functools
import re
import shlex
import signal
import sys
import threading
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from kourai_tui import events
from kourai_tui.core.errors import ConfigError, KouraiError, explain
from kourai_tui.core.plaintext import inert
from kourai_tui.events import Confirmation, Event, Result
from kourai_tui.forge import diff
from kourai_tui.frontends import headless, lines
from kourai_tui.frontends.launch import Launch
from kourai_tui.orders.session import Session
from kourai_tui.state import logs, paths, sessions
from kourai_tui.tools import skills

HELP = """\
Type an order and press Enter. End a line with a backslash to go on in the next.
Control C stops an order. !command runs in your own shell.
/diff, /accept [FILE...], /discard, /undo: the waiting result.
/retry, /init, /cost, /compact, /clear, /export [FILE], /quit.
/model PROVIDER/ID, /tier NAME, /budget USD, /yolo."""
_YES, _NO = ("y", "yes"), ("n", "no")


def run(launch: Launch) -> int:
    if not sys.stdin:
        raise ConfigError("--plain reads standard input, which is closed. Use -p ORDER.")
    logs.start_logging()
    return asyncio.run(Plain(launch).converse())


def say(text: str) -> None:
    if text:
        headless.write(inert(text), sys.stdout)


class Plain:
    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.session = Session(
            launch.start, launch.flags, emit=self.show, ask=self.ask, pipeline=launch.pipeline
        )
        self._typed: asyncio.Queue[str | None] = asyncio.Queue()
        self._last_message = self._read_back = ""
        self._ended_by = 0

    async def converse(self) -> int:
        loop = asyncio.get_running_loop()
        threading.Thread(target=self._listen, args=(loop,), daemon=True).start()
        loop.add_signal_handler(signal.SIGINT, self._interrupt)
        for number in (signal.SIGTERM, signal.SIGHUP):
            loop.add_signal_handler(number, self._end, number)
        async with contextlib.aclosing(self.session):
            for event in await self.session.open(await self._session_to_resume()):
                say(f"You: {event.text}" if isinstance(event, events.OrderGiven) else "")
                self.show(event)
            say("Kourai is ready. /help lists the commands.")
            say(self.session.models.hint)
            say("A result is waiting: /diff shows it." * bool(self.session.waiting))
            line: str | None = self.launch.order or await self.read("Order:")
            while line is not None and line not in ("/quit", "/exit"):
                try:
                    await self._obey(line)
                except KouraiError as error:
                    say(f"Error: {error}")
                except OSError as error:
                    say(f"Error: {explain(error)}")
                line = await self.read("Order:")
            if self.session.waiting:
                say(f"The result waits in {self.session.forge.folder.path}.")
        return self._ended_by and 128 + self._ended_by

    def show(self, event: Event) -> None:
        if isinstance(event, events.Message):
            self._last_message = event.text
        if isinstance(event, events.Routed) and event.readback == self._read_back != "":
            self._read_back = ""  # it was spoken a moment ago, as the question
            return
        if not isinstance(event, Result):
            say(lines.describe(event))
            return
        say(lines.report(event) if event.text != self._last_message else "")
        say(lines.cost(event.usage) * bool(event.usage.input_tokens))
        say("Next: /diff, /accept, /discard, or another order." * bool(self.session.waiting))

    async def read(self, prompt: str) -> str | None:
        """None at the end of input."""
        say(prompt * (not self._ended_by))
        line = await self._typed.get()
        if line is None or self._ended_by:
            self._typed.put_nowait(None)
            return None
        if line.endswith("\\"):
            return f"{line[:-1]}\n{await self.read('') or ''}"
        return line.strip()

    async def ask(self, question: events.Question[Any]) -> Any:
        match question:
            case events.Confirm():
                return await self._confirm(question)
            case events.Choose(agent, text, options):
                say(f"{agent.title()}: {text}")
                return await self._choose(options, "Your answer, or Enter to cancel:") or None
            case events.Permit():
                return await self._permit(question)
            case events.ApproveSpec(spec):
                words = await self.read("Enter approves the spec, no stops, or type an amendment:")
                if words is None or words.lower() in _NO:
                    return None
                return spec if words.lower() in ("", *_YES) else f"{spec}\n\nThe user adds: {words}"
        return None

    async def _confirm(self, card: events.Confirm) -> Confirmation:
        say(f"Hephaestus: {card.readback} Stages: {', '.join(card.pipeline)}. {card.note}".strip())
        self._read_back = card.readback
        prompt = "Enter confirms, no cancels, or redirect in words:"
        words = await self._choose(card.options, prompt)
        if words is None or words.lower() in _NO:
            return Confirmation("cancel")
        if words in card.options:
            return Confirmation("confirm", card.pipeline, card.options.index(words))
        if words.lower() in ("", *_YES):
            return Confirmation("confirm", card.pipeline)
        return Confirmation("redirect", card.pipeline, text=words)

    async def _permit(self, asked: events.Permit) -> str:
        say(f"{asked.agent.title()} asks for {asked.tool}: {asked.subject}\n{asked.reason}")
        always = f", always (allows {asked.rule})" * bool(asked.rule)
        words = (await self.read(f"Answer once{always} or no:") or "").lower()
        if words == "always" and asked.rule:
            return "always"
        if words in ("once", *_YES):
            return "once"
        say("That counts as no." * (words not in _NO))
        return "no"

    async def _choose(self, options: tuple[str, ...], prompt: str) -> str | None:
        by_letter = dict(zip("ABCDEFGHIJ", options, strict=False))
        say("\n".join(f"{letter}: {option}" for letter, option in by_letter.items()))
        words = await self.read(prompt)
        return words and by_letter.get(words.upper(), words)

    async def _obey(self, line: str) -> None:
        session = self.session
        name, _, rest = line.partition(" ")
        bare: dict[str, Callable[[], Awaitable[object]]] = {
            "/discard": session.discard,
            "/undo": session.undo,
            "/retry": session.retry,
            "/init": session.draft_guidance,
            "/compact": session.compact,
            "/clear": session.clear,
            "/diff": self._diff,
            "/cost": self._cost,
            "/yolo": lambda: self._set("yolo", not session.settings.yolo),
        }
        worded: dict[str, Callable[[str], Awaitable[object]]] = {
            "/accept": self._accept,
            "/export": self._export,
            "/model": functools.partial(self._set, "model"),
            "/tier": functools.partial(self._set, "tier"),
            "/budget": self._budget,
        }
        if line.startswith("!"):
            await session.shell(line[1:])
        elif name in bare:
            await bare[name]()
            say("Done." * (name in ("/compact", "/clear")))
        elif name in worded:
            await worded[name](rest.strip())
        elif name == "/help":
            say(HELP)
        elif name[:1] == "/" and name[1:].isalpha() and not await self._is_skill(line):
            say(f"There is no {name} here.\n{HELP}")
        elif line:
            await session.order(line)

    async def _is_skill(self, line: str) -> bool:
        return bool(await asyncio.to_thread(skills.invoked, line, self.session.forge.checkout.path))

    async def _diff(self) -> None:
        say(diff.unified(await self.session.diff()) or "No result is waiting.")

    async def _cost(self) -> None:
        meter = self.session.progress.meter
        for agent, usage in {**meter.by_agent, "total": meter.total}.items():
            say(f"{agent.title()}: {lines.cost(usage)}")

    async def _accept(self, words: str) -> None:
        waiting = self.session.waiting
        try:
            names = [words] if waiting and words in waiting.files else shlex.split(words)
        except ValueError:
            raise KouraiError("A quote is not closed. Put each name in quotes.") from None
        if waiting and (unknown := [name for name in names if name not in waiting.files]):
            raise KouraiError(
                f"{unknown[0]} did not change. These did: {', '.join(waiting.files)}."
            )
        await self.session.accept(dict.fromkeys(names) or None)

    async def _export(self, words: str) -> None:
        say(f"Written to {await self.session.export(Path(words) if words else None)}.")

    async def _budget(self, words: str) -> None:
        amount = words.removeprefix("$")
        await self._set("budget", float(amount) if re.fullmatch(r"\d*\.?\d+", amount) else words)

    async def _set(self, name: str, value: object) -> None:
        """With no value, says what the setting is."""
        if value != "":
            await self.session.reconfigure(**{name: value})
        now = getattr(self.session.settings, name)
        shown = {True: "on", False: "off"}[now] if isinstance(now, bool) else now
        say(f"{name.title()} is {'not set' if shown in (None, '') else shown}.")
        say(self.session.models.hint * (name == "model"))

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

    def _end(self, number: int) -> None:
        self._ended_by = number
        self.session.interrupt()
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
