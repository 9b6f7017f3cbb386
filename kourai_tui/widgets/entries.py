"""What the transcript is made of: speech, tool calls, comms windows and results."""

import functools
from collections.abc import Sequence

from rich.text import Text

from kourai_tui import events
from kourai_tui.core.plaintext import count, inert
from kourai_tui.widgets import code
from kourai_tui.widgets.markdown import Markdown, inline
from kourai_tui.widgets.pager import PagerEntry
from kourai_tui.widgets.rows import BLANK, Row, accent, box, indent, line, name, wrap

BAR = line(("│ ", "rule"))
VERDICTS = {
    "proven": ("✓ PROVEN", "good"),
    "unproven": ("? UNPROVEN", "warn"),
    "failed": ("✗ FAILED", "bad"),
    "none": ("· NO VERDICT", "muted"),
}
STATUSES = {
    "ok": ("✓", "good"),
    "warn": ("!", "warn"),
    "fail": ("✗", "bad"),
    "unmeasured": ("–", "muted"),
}
_VERBS = {
    "read_file": "read",
    "write_file": "write",
    "edit_file": "edit",
    "delete_file": "delete",
    "list_dir": "list",
    "execute_command": "run",
    "shell": "run",
    "todo_write": "plan",
}
_LIVE_CHARACTERS = 20_000
_MAX_UNFOLDED = 2000


class OrderEntry(PagerEntry):
    def __init__(self, text: str, steering: bool) -> None:
        self.text, self.steering = text, steering

    def draw(self, width: int, unfolded: bool) -> list[Row]:
        lines = [code.shortened(text) for text in self.text.split("\n")]
        shown = lines if unfolded or len(lines) <= 10 else lines[:8]
        mark = ("↳ " if self.steering else "❯ ", "bold gold on surface")
        rows = wrap(("\n".join(shown), "bold"), width, mark, ("  ", "on surface"), "on surface")
        rows += indent(_more(len(lines) - len(shown)), "  ")
        return rows if self.steering else [BLANK, *rows]


class StreamedEntry(PagerEntry):
    """What an agent says or thinks, which may still be arriving."""

    def __init__(self, agent: str) -> None:
        self.agent = agent
        self.parts: list[str] = []
        self.live = True

    @property
    def text(self) -> str:
        self.parts = ["".join(self.parts)]
        return self.parts[0]


class MessageEntry(StreamedEntry):
    @functools.cached_property
    def _markdown(self) -> Markdown:
        return Markdown(BAR)

    def pieces(self) -> int:
        return self._markdown.pieces(self.text)

    def piece(self, number: int, width: int, unfolded: bool) -> Sequence[Row]:
        return self._markdown.piece(number, width)


class ReasoningEntry(StreamedEntry):
    """Reasoning, which is folded to one line."""

    def draw(self, width: int, unfolded: bool) -> list[Row]:
        text = self.text.strip("\n")
        if not text.strip():
            return []
        if unfolded:
            body = wrap(
                (text[-_LIVE_CHARACTERS:] if self.live else text, "italic muted"), width - 4
            )
            return [Row(line(("▾ thought", "muted")), BAR), *indent(body, BAR + "  ")]
        latest = " ".join(text[-width:].split())[20 - width :]
        words = (
            f"thinking  {latest}" if self.live else f"thought, {count(len(text.split()), 'word')}"
        )
        return [Row(line(("▸ ", "muted"), (words, "italic muted")), BAR)]


class ToolCallEntry(PagerEntry):
    """A tool call. Folded, it shows the start of a diff, or the end of output that matters."""

    def __init__(self, started: events.ToolStarted) -> None:
        self.started = started
        self.finished: events.ToolFinished | None = None
        self.output = ""

    def hear(self, text: str) -> None:
        self.output = (self.output + text)[-_LIVE_CHARACTERS:]
        self.changed()

    def draw(self, width: int, unfolded: bool) -> list[Row]:
        call, end = self.started, self.finished
        mark = ("… ", "gold") if not end else ("✓ ", "muted") if end.ok else ("✗ ", "bad")
        subject = call.subject if unfolded and call.subject else call.summary
        head = line((_VERBS.get(call.name, call.name), accent(call.agent)), f" {subject}".rstrip())
        repeated = end and not end.ok and end.output.startswith(end.summary.rstrip("…"))
        if end and end.summary and not repeated:
            head += line((f"  {end.summary}", "muted" if end.ok else "bad"))
        body = self._body(width - 4, unfolded)
        return indent([*wrap(head, width - 2, mark), *indent(body, "  ")], BAR)

    def _body(self, width: int, unfolded: bool) -> list[Row]:
        end = self.finished
        if end and end.diff:
            lines = end.diff.rstrip("\n").split("\n")
            lines = lines[next((n + 1 for n, t in enumerate(lines) if t.startswith("@@")), 0) :]
            lines = lines if unfolded else _near_changes(lines)
            shown = lines[: _MAX_UNFOLDED if unfolded else 12]
            rows = code.patch_rows(shown, self.started.summary, width)
            return rows + _more(len(lines) - len(shown))
        output = inert(
            (end.output if end else self.output).replace("\r\n", "\n").replace("\r", "\n")
        )
        lines = output.rstrip().split("\n") if output.strip() else []
        own = self.started.agent == "user"
        keep = _MAX_UNFOLDED if unfolded else 30 if own else 0 if end and end.ok else 4
        if not (keep and lines):
            return []
        style, limit = "" if own else "muted", code.MAX_LINE if unfolded or own else width * 4
        rows = [row for text in lines[-keep:] for row in wrap((text[:limit], style), width)]
        return _more(len(lines) - keep) + rows


def comms(agent: str, text: str, width: int, foot: Text | None = None) -> list[Row]:
    """A character's words in a window of her colour."""
    rows = wrap(inline(text), width - 4)
    return [BLANK, *box(name(agent), rows, width, accent(agent), foot or "")]


def route(stages: Sequence[str]) -> Text:
    return line((" → ", "muted")).join(line((s.title(), accent(s))) for s in stages)


def size(files: int, added: int, removed: int) -> Text:
    return line(
        (count(files, "file"), "muted"), (f" +{added:,}", "good"), (f" −{removed:,}", "bad")
    )


def proof_rows(result: events.Result, width: int, details: int = 0) -> list[Row]:
    """The verdict's words, any tampering, and each measurement with up to `details` findings."""
    rows = wrap(result.text or "The work has not been checked.", width)
    if not (proof := result.proof):
        return rows
    if proof.tampering:
        warning = " ! TESTS OR CHECKS WERE CHANGED: judge these yourself "
        rows += [BLANK, *wrap((warning, "bold reverse bad"), width)]
        for finding in proof.tampering[: details or 3]:
            rows += wrap((finding, "bad"), width, ("! ", "bold bad"))
    rows.append(BLANK)
    column = max((len(measured.name) for measured in proof.lines), default=0) + 2
    for measured in proof.lines:
        mark, colour = STATUSES[measured.status]
        label = line((f"{mark} ", f"bold {colour}"), (measured.name.title().ljust(column), "bold"))
        rows += wrap((measured.summary, "muted" if mark in "✓–" else colour), width, label)
        found = [detail for detail in measured.details if detail not in proof.tampering]
        for detail in found[:details]:
            rows += wrap((detail, "muted"), width, " " * (column + 2))
        rows += indent(_more(len(found) - details if details else 0), " " * (column + 2))
    return rows


def result_rows(result: events.Result, width: int) -> list[Row]:
    label, colour = VERDICTS[result.verdict]
    foot = size(len(result.files), result.added, result.removed)
    foot += line((" · applied in place, /undo reverses it" * result.applied, "muted"))
    return [
        BLANK,
        *box((label, f"bold {colour}"), proof_rows(result, width - 4), width, colour, foot),
    ]


def _near_changes(lines: list[str]) -> list[str]:
    """A diff with one line of context, where that line is not blank."""
    changed = {number for number, text in enumerate(lines) if text.startswith(("+", "-"))}
    return [
        text
        for number, text in enumerate(lines)
        if text.startswith("@@") or (text.strip() and changed & {number - 1, number, number + 1})
    ]


def _more(lines: int) -> list[Row]:
    return [Row(gutter=line((f"▸ {count(lines, 'more line')}", "muted")))] if lines > 0 else []
