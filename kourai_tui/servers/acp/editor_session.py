"""One conversation in an editor: its orders, its questions and the review of its results."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from acp import Client, RequestError, schema

from kourai_tui import events
from kourai_tui.core.errors import KouraiError, explain
from kourai_tui.core.plaintext import count
from kourai_tui.events import Confirmation, Event, Question
from kourai_tui.orders.session import Session
from kourai_tui.servers.acp import updates
from kourai_tui.servers.acp.updates import Narrator, note, said

COMMANDS = {
    "review": "Show the waiting result, to accept or discard",
    "accept": "Write the waiting result into your files",
    "discard": "Drop the waiting result",
    "undo": "Reverse the last accept",
    "retry": "Go on with an order that was stopped",
    "compact": "Summarise the conversation",
    "init": "Draft AGENTS.md",
}
Option = tuple[str, str, Literal["allow_once", "allow_always", "reject_once"]]
_CANCEL: Option = ("no", "Cancel", "reject_once")
log = logging.getLogger(__name__)


class EditorSession:
    def __init__(
        self, editor: Client, start: Path, flags: Mapping[str, Any], pipeline: tuple[str, ...]
    ) -> None:
        self.editor = editor
        self.narrator = Narrator(start)
        self.session = Session(start, flags, emit=self._show, ask=self._ask, pipeline=pipeline)
        self._outbox: asyncio.Queue[Any] = asyncio.Queue()
        self._sender: asyncio.Task[None] | None = None
        self._turn: asyncio.Task[None] | None = None

    @property
    def id(self) -> str:
        return self.session.log.id

    async def open(self, resume: str = "") -> None:
        history = await self.session.open(resume)
        if resume:
            self.narrator.live = False
            for event in history:
                self._show(event)
            self.narrator.live = True
            await self._flush()
        offered = [schema.AvailableCommand(name=n, description=d) for n, d in COMMANDS.items()]
        self._outbox.put_nowait(schema.AvailableCommandsUpdate(available_commands=offered))
        # An editor drops updates for a session whose id it has not been told yet.
        asyncio.get_running_loop().call_later(0.05, self._start_sending)

    async def take(self, text: str) -> bool:
        """One turn. False if the user cancelled it."""
        self._start_sending()
        if self._turn:
            self.session.steer(text)
            await asyncio.wait((turn := self._turn,))
            return not turn.cancelled()
        turn = self._turn = asyncio.create_task(self._take(text))
        try:
            await asyncio.wait((turn,))
        finally:
            turn.cancel()
            await asyncio.wait((turn,))
            self._turn = None
        await self._flush()
        if not turn.cancelled():
            turn.result()
        return not turn.cancelled()

    def cancel(self) -> None:
        if self._turn:
            self._turn.cancel()

    async def close(self) -> None:
        self.cancel()
        await self.session.close()
        if self._sender:
            self._sender.cancel()

    async def _take(self, text: str) -> None:
        session = self.session
        actions: dict[str, Callable[[], Awaitable[Event]]]
        actions = {"accept": session.accept, "discard": session.discard, "undo": session.undo}
        orders = {"retry": session.retry, "init": session.draft_guidance}
        command = text.strip().removeprefix("/") if text.strip().startswith("/") else ""
        try:
            if command in actions:
                await actions[command]()
            elif command == "compact":
                await session.compact()
                self._outbox.put_nowait(said("The conversation is summarised."))
            elif command == "review":
                await self._review()
            else:
                result = await orders[command]() if command in orders else await session.order(text)
                if result.files and not result.applied:
                    await self._review()
            if session.unheard:
                late, session.unheard = "\n".join(session.unheard), []
                await self._take(late)
        except KouraiError as error:
            self._outbox.put_nowait(said(f"\n\n{error}\n"))
        except OSError as error:
            self._outbox.put_nowait(said(f"\n\n{explain(error)}\n"))

    async def _review(self) -> None:
        diffs, result = await self.session.diff(), self.session.waiting
        if not result:
            raise KouraiError("No result is waiting in this project.")
        options: list[Option] = [
            ("accept", "Accept anyway" if result.verdict == "failed" else "Accept", "allow_once"),
            ("keep", "Keep working", "reject_once"),
        ]
        title = f"Write {count(len(diffs), 'file')} into your project ({result.verdict})"
        content = updates.whole_files(diffs, self.session.forge.checkout.path)
        if await self._card(title, content, options, "edit") == "accept":
            await self.session.accept()
        else:
            self._outbox.put_nowait(
                said("\n\nThe result waits: give an order, /accept or /discard.\n")
            )

    async def _ask(self, question: Question[Any], /) -> Any:
        match question:
            case events.Permit(agent, tool, subject, reason, rule):
                options: list[Option] = [("once", "Allow once", "allow_once")]
                if rule:
                    options.append(("always", f"Always allow {rule}", "allow_always"))
                options.append(("no", "Deny", "reject_once"))
                content = [note(updates.fenced(subject)), note(reason)]
                title = f"{agent.title()} asks for {tool}"
                return await self._card(title, content, options, "execute") or "no"
            case events.Confirm(_, readback, pipeline, choices, remark):
                stages = f"Stages: {', '.join(agent.title() for agent in pipeline)}. {remark}"
                picked = await self._pick(readback, stages.strip(), choices or ("Confirm",))
                if picked is None:
                    return Confirmation("cancel")
                return Confirmation("confirm", pipeline, picked if choices else None)
            case events.Choose(_, text, choices):
                picked = await self._pick(text, "To answer in words, cancel and type.", choices)
                return None if picked is None else choices[picked]
            case events.ApproveSpec(spec):
                picked = await self._pick("Build this spec?", spec, ("Approve",))
                return None if picked is None else spec
        return None

    async def _pick(self, title: str, text: str, choices: Sequence[str]) -> int | None:
        options: list[Option] = [(str(n), words, "allow_once") for n, words in enumerate(choices)]
        chosen = await self._card(title, [note(text)], [*options, _CANCEL], "think")
        return int(chosen) if chosen.isdecimal() else None

    async def _card(self, title: str, content: list[Any], options: list[Option], kind: Any) -> str:
        """The id of the option that the user chose; empty if there is none."""
        call, title, chosen = self.narrator.new_id(), updates.block(title).text, ""
        card: dict[str, Any] = {
            "tool_call_id": call,
            "title": title,
            "kind": kind,
            "content": content,
        }
        self._outbox.put_nowait(schema.ToolCallStart(**card, status="pending"))
        await self._flush()
        kinds = {option[0]: option[2] for option in options}
        try:
            with contextlib.suppress(RequestError, ConnectionError):
                reply = await self.editor.request_permission(
                    session_id=self.id,
                    tool_call=schema.ToolCallUpdate(**card),
                    options=[
                        schema.PermissionOption(
                            option_id=key, name=updates.block(name).text, kind=k
                        )
                        for key, name, k in options
                    ],
                )
                chosen = getattr(reply.outcome, "option_id", "")
        finally:
            agreed = kinds.get(chosen, "reject_once") != "reject_once"
            status: Any = "completed" if agreed else "failed"
            self._outbox.put_nowait(schema.ToolCallProgress(tool_call_id=call, status=status))
        return chosen if chosen in kinds else ""

    def _show(self, event: Event) -> None:
        for update in self.narrator.tell(event):
            self._outbox.put_nowait(update)

    def _start_sending(self) -> None:
        self._sender = self._sender or asyncio.create_task(self._send())

    async def _flush(self) -> None:
        self._start_sending()
        await self._outbox.join()

    async def _send(self) -> None:
        while True:
            update = await self._outbox.get()
            try:
                await self.editor.session_update(session_id=self.id, update=update)
            except Exception as error:  # every later turn would wait for a sender that had died
                log.warning("An update did not reach the editor: %r", error)
            finally:
                self._outbox.task_done()
