"""Turns a session's events into the updates that an editor shows."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

from acp import schema

from kourai_tui import events
from kourai_tui.core.cast import CAST
from kourai_tui.events import Event, Result, Todo, Usage
from kourai_tui.forge.diff import FileDiff
from kourai_tui.frontends import lines
from kourai_tui.state.keys import mask

Status = Literal["pending", "in_progress", "completed"]

_KINDS: dict[str, Any] = {
    **dict.fromkeys(("read_file", "list_dir", "open_file"), "read"),
    **dict.fromkeys(("grep", "glob", "web_search"), "search"),
    **dict.fromkeys(("edit_file", "write_file"), "edit"),
    **dict.fromkeys(("execute_command", "shell_tasks", "connect", "ssh_session"), "execute"),
    **dict.fromkeys(("web_fetch", "download_file"), "fetch"),
    "delete_file": "delete",
}
_ON_A_FILE = ("read_file", "open_file", "edit_file", "write_file", "delete_file")
_LIVE_OUTPUT = 4000


def block(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(type="text", text=mask(text).encode(errors="replace").decode())


def said(text: str) -> schema.AgentMessageChunk:
    return schema.AgentMessageChunk(content=block(text))


def note(text: str) -> schema.ContentToolCallContent:
    return schema.ContentToolCallContent(content=block(text))


def fenced(text: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}\n{text.rstrip()}\n{fence}"


def whole_files(diffs: Sequence[FileDiff], root: Path) -> list[Any]:
    """The waiting work, under the names that the files have in the user's own folder."""
    return [
        schema.FileEditToolCallContent(
            path=block(str(root / file.path)).text,
            old_text=file.old.decode(errors="replace") if file.change.old else None,
            new_text=file.new.decode(errors="replace"),
        )
        if file.edits
        else note(f"{file.path}: {file.note or file.status}")
        for file in diffs
    ]


class Narrator:
    """`start` is the user's own folder. `live` is off while a saved session is replayed."""

    def __init__(self, start: Path) -> None:
        self.start, self.live = start, True
        self._count = 0
        self._calls: dict[str, tuple[str, str]] = {}
        self._output: dict[str, str] = {}
        self._stages: dict[str, tuple[str, Status]] = {}
        self._todos: tuple[Todo, ...] = ()
        self._streaming: set[tuple[str, str]] = set()
        self._last_words = ""
        self._spent = Usage()

    def new_id(self) -> str:
        """A model's own ids repeat, and an editor needs each to be new."""
        self._count += 1
        return f"call-{self._count}"

    def tell(self, event: Event) -> Iterator[Any]:
        match event:
            case events.OrderGiven(text):
                self._last_words = ""
                if not self.live:
                    yield schema.UserMessageChunk(content=block(text))
            case events.Delta() | events.Message():
                yield from self._words(event)
            case events.ToolStarted() | events.ToolOutput() | events.ToolFinished():
                yield from self._tool(event)
            case events.Routed() | events.StageStarted() | events.StageFinished() | events.Todos():
                yield from self._plan(event)
            case events.TestsRan(command=command, failed=failed, problem=problem):
                yield schema.ToolCallStart(
                    tool_call_id=self.new_id(),
                    title=lines.describe(event).strip(),
                    kind="execute",
                    status="failed" if failed or problem else "completed",
                    content=[note(fenced("\n".join([command, *event.failing[:50]])))],
                )
            case events.Spent(_, _, usage, window):
                self._spent += usage
                dollars = self._spent.cost
                cost = None if dollars is None else schema.Cost(amount=dollars, currency="USD")
                if window:
                    yield schema.UsageUpdate(used=usage.input_tokens, size=window, cost=cost)
            case Result():
                if text := self._result(event):
                    yield said(f"\n\n{text}\n")
            case _:
                if isinstance(event, events.Retrying):
                    self._streaming.clear()
                if line := lines.describe(event):
                    yield said(f"\n\n{line}\n")

    def _words(self, event: events.Delta | events.Message) -> Iterator[Any]:
        key, text = (event.agent, event.channel), event.text
        streamed = key in self._streaming
        if isinstance(event, events.Delta):
            self._streaming.add(key)
        else:
            self._streaming.discard(key)
            self._last_words = event.text if event.channel == "text" else self._last_words
            if streamed:
                return
        if event.channel == "reasoning":
            yield schema.AgentThoughtChunk(content=block(text))
        else:
            yield said(text if streamed else f"\n\n**{event.agent.title()}**\n\n{text}")

    def _tool(
        self, event: events.ToolStarted | events.ToolOutput | events.ToolFinished
    ) -> Iterator[Any]:
        if isinstance(event, events.ToolStarted):
            on_file = event.name in _ON_A_FILE and event.summary
            path = block(str(self.start / (event.subject or event.summary))).text if on_file else ""
            call = self.new_id()
            self._calls[event.id] = (call, path)
            yield schema.ToolCallStart(
                tool_call_id=call,
                title=block(f"{event.name} {event.summary}").text.strip(),
                kind=_KINDS.get(event.name, "other"),
                status="in_progress",
                locations=[schema.ToolCallLocation(path=path)] if path else None,
            )
        elif event.id not in self._calls:
            return
        elif isinstance(event, events.ToolOutput):
            text = (self._output.get(event.id, "") + event.text)[-_LIVE_OUTPUT:]
            self._output[event.id] = text
            content: list[Any] = [note(fenced(text))]
            yield schema.ToolCallProgress(tool_call_id=self._calls[event.id][0], content=content)
        else:
            call, path = self._calls.pop(event.id)
            self._output.pop(event.id, None)
            content = list(_hunks(event.diff, path)) if path else []
            yield schema.ToolCallProgress(
                tool_call_id=call,
                status="completed" if event.ok else "failed",
                content=content or [note(fenced(event.output or event.summary))],
            )

    def _plan(self, event: Event) -> Iterator[Any]:
        match event:
            case events.Routed(pipeline):
                self._stages = {a: (f"{a.title()}, the {CAST[a]}", "pending") for a in pipeline}
                self._todos = ()
            case events.StageStarted(agent, where):
                title = f"{agent.title()}, the {CAST[agent]}" + f", on {where}" * bool(where)
                self._stages[agent] = (title, "in_progress")
            case events.StageFinished(agent, outcome, summary):
                status: Status = "pending" if outcome == "interrupted" else "completed"
                self._stages[agent] = (f"{agent.title()}: {summary}", status)
            case events.Todos(items):
                self._todos = items
        rows = [*self._stages.values(), *((todo.text, todo.status) for todo in self._todos)]
        yield schema.AgentPlanUpdate(
            entries=[
                schema.PlanEntry(content=block(text).text, priority="medium", status=status)
                for text, status in rows
            ]
        )

    def _result(self, result: Result) -> str:
        parts = [result.text] * (result.text.strip() != self._last_words.strip())
        parts += [fenced(lines.proof_lines(result.proof))] if result.proof else []
        parts += [fenced(commit.text) for commit in result.commits if result.files]
        parts += [f"*{lines.cost(result.usage)}*"] * bool(result.usage.input_tokens)
        return "\n\n".join(filter(None, parts))


def _hunks(unified: str, path: str) -> Iterator[schema.FileEditToolCallContent]:
    for hunk in re.split(r"(?m)^@@ .*\n", unified)[1:]:
        rows = hunk.removesuffix("\n").split("\n")
        old, new = (
            block("".join(f"{row[1:]}\n" for row in rows if row[:1] in signs)).text
            for signs in ((" ", "-"), (" ", "+"))
        )
        yield schema.FileEditToolCallContent(path=path, old_text=old or None, new_text=new)
