"""`kourai --plain`: the whole job in append-only lines, for screen readers."""

import asyncio
import contextlib
import signal
import sys
from collections.abc import Sequence
from typing import Any

from kourai_tui import events
from kourai_tui.core.errors import ConfigError, KouraiError, explain
from kourai_tui.core.plaintext import inert
from kourai_tui.events import Confirmation, Event, Result
from kourai_tui.forge import diff
from kourai_tui.frontends import lines, printing
from kourai_tui.frontends.launch import Launch, signal_exit_code
from kourai_tui.frontends.slash import conversation, table
from kourai_tui.frontends.slash.dispatch import Dispatcher
from kourai_tui.frontends.slash.frontend import AreYouSure, Choice, Frontend, Level
from kourai_tui.frontends.typed_lines import TypedLines
from kourai_tui.orders.session import Session
from kourai_tui.orders.standing import origin_of
from kourai_tui.proof.approval import awaits_approval
from kourai_tui.state import logs

_HOW_TO_TYPE = """\
Type an order and press Enter. End a line with a backslash to go on in the next.
Control C stops an order. !command runs in your own shell."""
_YES = ("y", "yes")
_NO = ("n", "no")
_LETTERS = "ABCDEFGHIJ"


def run(launch: Launch) -> int:
    """Take orders and commands until the input ends, and return the exit code."""
    if not sys.stdin:
        raise ConfigError("--plain reads standard input, which is closed. Use -p ORDER.")
    logs.start_logging()
    return asyncio.run(PlainFrontend(launch).converse())


def _print(text: str) -> None:
    """Write a text to standard output, unless it is empty."""
    if text:
        printing.write(inert(text), sys.stdout)


class PlainFrontend(Frontend):
    """Prints events and questions as lines, and reads orders, commands and answers as lines."""

    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.session = Session(
            launch.start,
            launch.flags,
            emit=self._show,
            ask=self._ask,
            pipeline=launch.pipeline,
            forge=launch.forge,
        )
        self.commands = Dispatcher(self)
        self.commands.implement("help", self._help)
        self._input = TypedLines()
        # Both are kept so that the same words are not read out twice.
        self._last_message = ""
        self._read_back = ""
        self._quitting = False
        self._ending_signal: int | None = None

    async def converse(self) -> int:
        """Open the session, obey each line, and return the exit code."""
        self._input.start()
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGINT, self._interrupt)
        for number in (signal.SIGTERM, signal.SIGHUP):
            loop.add_signal_handler(number, self._terminate, number)

        async with contextlib.aclosing(self.session):
            await self._open()
            if self.launch.order:
                await self._obey(self.launch.order)
            while not self._quitting and (line := await self._read("Order:")) is not None:
                await self._obey(line)
            if self.session.waiting:
                _print(f"The result waits in {self.session.forge.folder.path}.")

        if self._ending_signal:
            return signal_exit_code(self._ending_signal)
        return 0

    # What slash commands ask of a front end.

    def say(self, text: str, level: Level = "info") -> None:
        _print(lines.describe(events.Notice(text, level)))

    def show_text(self, text: str, level: Level = "info") -> None:
        _print(text)

    async def show_diff(self, diffs: Sequence[diff.FileDiff]) -> None:
        _print(diff.unified(diffs, for_person=True))

    def show_conversation(self, history: Sequence[Event]) -> None:
        if not history:
            _print("This is a new conversation.")
        for event in history:
            if isinstance(event, events.OrderGiven):
                _print(f"You: {event.text}")
            self._show(event)

    async def confirm(self, question: AreYouSure) -> bool:
        if question.against_slips and not sys.stdin.isatty():
            return True
        _print(f"{question.title}\n{question.reason}")
        answer = await self._read_answer(f"Answer yes to {question.action}, or no:")
        if answer is None or answer.lower() in _NO:
            return False
        if answer.lower() in _YES:
            return True
        _print("That counts as no.")
        return False

    async def pick(self, title: str, choices: Sequence[Choice[str]]) -> str | None:
        _print(f"{title}:")
        by_text = {_spell_out(choice): choice.value for choice in choices}
        answer = await self._choose(tuple(by_text), "A letter, or Enter for none:")
        if not answer:
            return None
        if answer in by_text:
            return by_text[answer]
        if answer in by_text.values():
            return answer
        _print("That is not in the list, so nothing is chosen.")
        return None

    def quit(self) -> None:
        self._quitting = True

    # Orders and events.

    async def _open(self) -> None:
        await self.commands.load_skills()
        session_id = self.launch.resume
        if self.launch.pick_session:
            session_id = await conversation.pick_session(self) or ""
        history = await self.session.open(session_id)
        if history:
            self.show_conversation(history)
        _print("Kourai is ready. /help lists the commands.")
        _print(self.session.models.hint)
        if self.session.waiting:
            _print(f"A result is waiting: /diff shows it. {origin_of(self.session.forge)}".strip())
        if self.session.project.ledger.cut_short and sys.stdin.isatty():
            await self._obey("/recover")

    async def _obey(self, line: str) -> None:
        """Act on a shell command, a slash command or an order. A problem becomes a line."""
        try:
            if line.startswith("!"):
                await self.session.shell(line[1:])
            elif self.commands.is_command(line):
                await self.commands.run(line)
            elif line:
                await self.give_order(line)
        except KouraiError as error:
            self.say(str(error), "error")
        except OSError as error:
            self.say(explain(error), "error")

    async def _help(self, words: str) -> None:
        _print(_HOW_TO_TYPE)
        await table.list_commands(self, words)

    def _show(self, event: Event) -> None:
        if isinstance(event, Result):
            self._show_result(event)
            return
        if isinstance(event, events.Message):
            self._last_message = event.text
        if (
            isinstance(event, events.Routed)
            and event.readback
            and event.readback == self._read_back
        ):
            self._read_back = ""  # it was spoken a moment ago, as the question
            return
        _print(lines.describe(event))

    def _show_result(self, result: Result) -> None:
        if result.text != self._last_message:
            _print(lines.report(result))
        if result.usage.input_tokens:
            _print(lines.cost(result.usage))
        if self.session.waiting:
            approve = "/approve, " if awaits_approval(result.proof) else ""
            _print(f"Next: /diff, {approve}/accept, /discard, or another order.")

    def _interrupt(self) -> None:
        """Control C stops the order, or ends the input when there is none."""
        if self.session.busy:
            self.session.interrupt()
        else:
            self._input.end()

    def _terminate(self, signal_number: int) -> None:
        self._ending_signal = signal_number
        self.session.interrupt()
        self._input.abort()

    # The questions of an order.

    async def _ask(self, question: events.Question[Any]) -> Any:
        match question:
            case events.Confirm():
                return await self._ask_read_back(question)
            case events.Choose():
                return await self._ask_choice(question)
            case events.Permit():
                return await self._ask_permission(question)
            case events.ApproveSpec():
                return await self._ask_spec(question)
        return None

    async def _ask_read_back(self, question: events.Confirm) -> Confirmation:
        stages = ", ".join(question.pipeline)
        _print(f"Hephaestus: {question.readback} Stages: {stages}. {question.note}".strip())
        self._read_back = question.readback
        prompt = "Enter confirms, no cancels, or redirect in words:"
        answer = await self._choose(question.options, prompt)
        if answer is None or answer.lower() in _NO:
            return Confirmation("cancel")
        if answer in question.options:
            return Confirmation("confirm", question.pipeline, option=question.options.index(answer))
        if answer.lower() in ("", *_YES):
            return Confirmation("confirm", question.pipeline)
        return Confirmation("redirect", question.pipeline, text=answer)

    async def _ask_choice(self, question: events.Choose) -> str | None:
        _print(f"{question.agent.title()}: {question.text}")
        return await self._choose(question.options, "Your answer, or Enter to cancel:") or None

    async def _ask_permission(self, question: events.Permit) -> str:
        _print(
            f"{question.agent.title()} asks for {question.tool}: {question.subject}\n"
            f"{question.reason}"
        )
        always = f", always (allows {question.rule})" if question.rule else ""
        answer = await self._read_answer(f"Answer once{always} or no:")
        if answer is None or answer.lower() in _NO:
            return "no"
        if answer.lower() == "always" and question.rule:
            return "always"
        if answer.lower() in ("once", *_YES):
            return "once"
        _print("That counts as no.")
        return "no"

    async def _ask_spec(self, question: events.ApproveSpec) -> str | None:
        answer = await self._read_answer("Enter approves the spec, no stops, or type an amendment:")
        if answer is None or answer.lower() in _NO:
            return None
        if answer.lower() in ("", *_YES):
            return question.spec
        return f"{question.spec}\n\nThe user adds: {answer}"

    # Reading.

    async def _choose(self, options: Sequence[str], prompt: str) -> str | None:
        """List the options by letter. Return the one whose letter is typed, or else the words."""
        by_letter = dict(zip(_LETTERS, options, strict=False))
        _print("\n".join(f"{letter}: {option}" for letter, option in by_letter.items()))
        answer = await self._read_answer(prompt)
        if answer is None:
            return None
        return by_letter.get(answer.upper(), answer)

    async def _read_answer(self, prompt: str) -> str | None:
        """Read the answer to a question. None means that there is none, which counts as no.

        A script that did not expect the question sends its next command instead. That line is
        left in the input, to be obeyed at the next prompt for an order.
        """
        line = await self._read(prompt)
        if line is None:
            _print("That counts as no.")
        elif self.commands.knows(line):
            _print(f"That counts as no. {line.split()[0]} comes next.")
            self._input.put_back(line)
            return None
        return line

    async def _read(self, prompt: str) -> str | None:
        """Print the prompt and read a line. None marks the end of the input."""
        if not self._ending_signal:
            _print(prompt)
        return await self._input.next()


def _spell_out(choice: Choice[str]) -> str:
    """A choice on one line. It starts with its value, which the user may type instead."""
    text = choice.value
    if choice.label != choice.value:
        text += f" {choice.label}"
    if choice.detail:
        text += f", {choice.detail}"
    return text
