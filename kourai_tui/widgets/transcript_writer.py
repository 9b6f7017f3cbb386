"""Turns events into the transcript's entries, whether they are live or replayed."""

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from kourai_tui import events
from kourai_tui.core.cast import CAST
from kourai_tui.core.plaintext import count
from kourai_tui.widgets import entries, markdown
from kourai_tui.widgets.entries import (
    BAR,
    MessageEntry,
    OrderEntry,
    ReasoningEntry,
    StreamedEntry,
    ToolCallEntry,
)
from kourai_tui.widgets.pager import Drawn, Pager, PagerEntry
from kourai_tui.widgets.rows import BLANK, Part, Row, accent, indent, line, name, wrap

E = TypeVar("E", bound=events.Event)
Renderer = Callable[["TranscriptWriter", E], None]
_RENDERERS: dict[type[events.Event], Renderer[Any]] = {}
_LEVELS = {"info": ("· ", "muted"), "warning": ("! ", "warn"), "error": ("✗ ", "bad")}


class TranscriptWriter:
    """Nothing is shown twice.

    Attributes:
        said: What this order has shown, which its result need not repeat.
        measured: The last test or lint line, which the stage's report need not repeat.
    """

    def __init__(self, pager: Pager) -> None:
        self.pager = pager
        self.speaker = self.measured = ""
        self.said: list[str] = []
        self.own_command = False
        self.speeches: dict[tuple[str, str], StreamedEntry] = {}
        self.calls: dict[str, ToolCallEntry] = {}

    def observe(self, event: events.Event) -> None:
        if renderer := _RENDERERS.get(type(event)):
            renderer(self, event)
            self.pager.changed()

    def add(self, entry: PagerEntry) -> None:
        self.pager.add(entry)

    def draw(self, rows: Callable[[int], Sequence[Row]]) -> None:
        """Add something that stands apart from whoever was speaking."""
        self.speaker = ""
        self.add(Drawn(rows))

    def note(self, mark: Part, *words: Part) -> None:
        """Add a line, within the speaker's block if there is one."""
        if self.speaker:
            self.add(Drawn(lambda width: indent(wrap(line(*words), width - 2, mark), BAR)))
        else:
            self.add(Drawn(lambda width: [BLANK, *wrap(line(*words), width, mark)]))

    def turn_to(self, agent: str, where: str = "") -> None:
        if agent != self.speaker and agent != "user":
            role = f"  {CAST.get(agent, '')}" + f" on {where}" * bool(where)
            mark = ("◆ ", accent(agent))
            self.add(Drawn(lambda _: [BLANK, Row(line(name(agent), (role, "muted")), line(mark))]))
        self.speaker = agent

    def speech(self, agent: str, channel: str) -> StreamedEntry:
        if (agent, channel) not in self.speeches:
            self.turn_to(agent)
            self.speeches[agent, channel] = (
                ReasoningEntry if channel == "reasoning" else MessageEntry
            )(agent)
            self.add(self.speeches[agent, channel])
        return self.speeches[agent, channel]

    def copyable(self) -> Iterator[tuple[str, str]]:
        """What a thing is and its source text, newest first."""
        for entry in reversed(self.pager.entries):
            if isinstance(entry, MessageEntry) and entry.text.strip():
                yield entry.agent.title(), entry.text
                yield from (("code", block) for block in markdown.code_blocks(entry.text))
            elif isinstance(entry, ToolCallEntry) and entry.started.name in (
                "execute_command",
                "shell",
            ):
                yield "command", entry.started.subject or entry.started.summary
                if entry.finished and entry.finished.output:
                    yield "output", entry.finished.output
            elif isinstance(entry, OrderEntry):
                yield "order", entry.text


def _renders(*kinds: type[events.Event]) -> Callable[[Renderer[E]], Renderer[E]]:
    def register(renderer: Renderer[E]) -> Renderer[E]:
        _RENDERERS.update(dict.fromkeys(kinds, renderer))
        return renderer

    return register


@_renders(events.OrderGiven)
def _order(log: TranscriptWriter, event: events.OrderGiven) -> None:
    if not event.steering:
        log.speaker, log.said, log.own_command = "", [], event.text.startswith("!")
    log.add(OrderEntry(event.text, event.steering))


@_renders(events.Routed)
def _routed(log: TranscriptWriter, event: events.Routed) -> None:
    if event.readback and event.pipeline != ("hephaestus",):
        stages = event.pipeline
        log.draw(lambda w: entries.comms("hephaestus", event.readback, w, entries.route(stages)))


@_renders(events.StageStarted)
def _stage_started(log: TranscriptWriter, event: events.StageStarted) -> None:
    log.turn_to(event.agent, event.where)
    log.measured = ""


@_renders(events.StageFinished)
def _stage_finished(log: TranscriptWriter, event: events.StageFinished) -> None:
    style = accent(event.agent) if event.outcome == "done" else "warn"
    if log.speaker == event.agent:
        known = event.summary.lower() in ("answered", log.measured)
        summary = "" if known else event.summary
        log.draw(lambda width: wrap((summary, style), width, ("╰ ", "rule")))
    else:
        words = f"{event.agent.title()}: {event.summary}"
        log.draw(lambda width: wrap((words, "muted"), width, ("◇ ", "muted")))
    log.said.append(f"{event.summary}.")


@_renders(events.Delta)
def _delta(log: TranscriptWriter, event: events.Delta) -> None:
    speech = log.speech(event.agent, event.channel)
    speech.parts.append(event.text)
    speech.changed()


@_renders(events.Message)
def _message(log: TranscriptWriter, event: events.Message) -> None:
    log.said.append(event.text.strip())
    if not log.speeches and re.fullmatch(rf"{re.escape(log.measured)} \(.*\)", event.text):
        return
    speech = log.speech(event.agent, event.channel)
    speech.parts, speech.live = [event.text], False
    speech.changed()
    del log.speeches[event.agent, event.channel]


@_renders(events.Retrying)
def _retrying(log: TranscriptWriter, event: events.Retrying) -> None:
    for (agent, _), speech in log.speeches.items():
        if agent == event.agent:
            speech.parts = []
            speech.changed()


@_renders(events.ToolStarted)
def _tool_started(log: TranscriptWriter, event: events.ToolStarted) -> None:
    log.turn_to(event.agent)
    log.calls[event.id] = ToolCallEntry(event)
    log.add(log.calls[event.id])


@_renders(events.ToolOutput)
def _tool_output(log: TranscriptWriter, event: events.ToolOutput) -> None:
    if call := log.calls.get(event.id):
        call.hear(event.text)


@_renders(events.ToolFinished)
def _tool_finished(log: TranscriptWriter, event: events.ToolFinished) -> None:
    if event.id not in log.calls:
        _tool_started(log, events.ToolStarted(event.agent, event.id, event.name, ""))
    call = log.calls.pop(event.id)
    call.finished, call.output = event, ""
    call.changed()


@_renders(events.TestsRan)
def _tests_ran(log: TranscriptWriter, event: events.TestsRan) -> None:
    if event.problem:
        log.note(("! ", "warn"), (event.problem, "warn"))
        return
    log.measured = f"{event.passed:,} passed"
    old = set(event.old)
    new, failed = [test for test in event.failing if test not in old], event.failed - len(old)
    log.note(
        ("✗ ", "bad") if failed else ("! ", "warn") if old else ("✓ ", "good"),
        f"tests  {event.passed:,} passed",
        (f", {failed:,} failed" * bool(failed), "bad"),
        (f", {len(old):,} failed as before" * bool(old), "warn"),
        (f", {event.skipped:,} skipped" * bool(event.skipped) + f"  {event.seconds:.1f}s", "muted"),
        *((f"\n{test}", "bad") for test in new[:5]),
    )


@_renders(events.LintRan)
def _lint_ran(log: TranscriptWriter, event: events.LintRan) -> None:
    log.measured = "" if event.remaining else "clean"
    log.note(
        ("! ", "warn") if event.remaining else ("✓ ", "good"),
        f"lint  {count(event.remaining, 'finding')} left" if event.remaining else "lint  clean",
        (f"  {event.fixed:,} fixed" * bool(event.fixed), "muted"),
    )


@_renders(events.Notice)
def _notice(log: TranscriptWriter, event: events.Notice) -> None:
    mark, style = _LEVELS[event.level]
    log.note((mark, style), (event.text, style))


@_renders(events.Compacted)
def _compacted(log: TranscriptWriter, event: events.Compacted) -> None:
    log.note(("· ", "muted"), ("The conversation so far is now a summary.", "muted"))


@_renders(events.Result)
def _result(log: TranscriptWriter, event: events.Result) -> None:
    log.speaker = ""
    log.speeches.clear()
    if event.files:
        log.draw(functools.partial(entries.result_rows, event))
    elif event.status == "error":
        log.note(("✗ ", "bad"), (event.text, "bad"))
    elif event.status != "done":
        log.note(("■ ", "warn"), (event.text, "warn"))
    elif not log.own_command:
        news = event.text
        for said in sorted(log.said, key=len, reverse=True):
            news = f"\n{news}\n".replace(f"\n{said}\n", "\n").strip()
        if news:
            log.note(("· ", "muted"), news)


@_renders(events.Accepted)
def _accepted(log: TranscriptWriter, event: events.Accepted) -> None:
    caveat = " The proof covered the whole change, not this part alone." * event.partial
    log.note(
        ("✓ ", "bold good"),
        (f"Accepted{' part of the change:' * event.partial} {_names(event.files)}.", "good"),
        (caveat, "warn"),
        (" Nothing is committed; /undo reverses it.", "muted"),
    )


@_renders(events.Discarded)
def _discarded(log: TranscriptWriter, event: events.Discarded) -> None:
    log.note(("✗ ", "muted"), f"Discarded the change to {_names(event.files)}.")


@_renders(events.Undone)
def _undone(log: TranscriptWriter, event: events.Undone) -> None:
    log.note(("↶ ", "gold"), f"Undid the change to {_names(event.files)}.")


def _names(files: Sequence[str]) -> str:
    return ", ".join(files) if len(files) <= 3 else count(len(files), "file")
