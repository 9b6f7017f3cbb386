"""Events as plain lines, for headless runs and screen readers. Colour is never used."""

import functools
import textwrap

from kourai_tui import events
from kourai_tui.conversation.meter import dollars
from kourai_tui.core.plaintext import count
from kourai_tui.events import Event, Proof, ProofLine, Result, Usage

STATUS = {"ok": "ok", "warn": "warning", "fail": "FAIL", "unmeasured": "not measured"}
_NAME_COLUMN = 10

INSTALL_ADVICE = "The dependencies changed. At the top of your project, run"


@functools.singledispatch
def describe(event: Event) -> str:
    """Put an event into words, with the function below that is registered for its type.

    The text is empty for an event that needs no line, and for a `Result`, which `report` is for.
    """
    return ""


@describe.register
def _routed(event: events.Routed) -> str:
    stages = f"Stages: {', '.join(event.pipeline)}."
    if event.readback:
        return f"Hephaestus: {event.readback} {stages}"
    return stages


@describe.register
def _stage_started(event: events.StageStarted) -> str:
    if event.where:
        return f"{event.agent.title()} starts on {event.where}."
    return f"{event.agent.title()} starts."


@describe.register
def _stage_finished(event: events.StageFinished) -> str:
    return f"{event.agent.title()}: {event.summary.removesuffix('.')}."


@describe.register
def _message(event: events.Message) -> str:
    if event.channel != "text":
        return ""
    return f"{event.agent.title()}: {event.text.strip()}"


@describe.register
def _tool_started(event: events.ToolStarted) -> str:
    return f"  {event.name} {event.summary}"


@describe.register
def _tool_finished(event: events.ToolFinished) -> str:
    if event.ok:
        return ""
    return f"  {event.name} failed: {event.summary}"


@describe.register
def _tests_ran(event: events.TestsRan) -> str:
    counts = f"{event.passed} passed, {event.failed} failed, {event.skipped} skipped"
    return f"  tests: {event.problem or counts} ({event.seconds:.1f} s)"


@describe.register
def _retrying(event: events.Retrying) -> str:
    return f"{event.reason} Try {event.attempt} of {event.attempts} in {event.seconds:.0f} s."


@describe.register
def _notice(event: events.Notice) -> str:
    if event.level == "info":
        return event.text
    return f"{event.level.title()}: {event.text}"


@describe.register
def _compacted(event: events.Compacted) -> str:
    if event.kept:  # older orders were summarised unasked, which is not worth a line
        return ""
    return "The conversation is summarised."


@describe.register
def _todos(event: events.Todos) -> str:
    return "\n".join(f"  {item.status.replace('_', ' ')}: {item.text}" for item in event.items)


@describe.register
def _accepted(event: events.Accepted) -> str:
    text = f"Accepted: {', '.join(event.files)}."
    if event.partial:
        text += " The proof covered the whole change, not this part alone."
    if event.install:
        commands = " and ".join(f"`{command}`" for command in event.install)
        text += f"\n{INSTALL_ADVICE} {commands}."
    return text


@describe.register
def _discarded(event: events.Discarded) -> str:
    return f"Discarded: {', '.join(event.files)}."


@describe.register
def _undone(event: events.Undone) -> str:
    return f"Undone: {', '.join(event.files)}."


def report(result: Result, columns: int = 0) -> str:
    """A result in full: its words, the proof, the changed files and the commit messages."""
    paragraphs = [wrapped(result.text, columns) if result.proof else result.text]
    if result.proof:
        paragraphs.append(proof_lines(result.proof, columns))
    if result.files:
        paragraphs.append(f"{size(result)}: {', '.join(result.files)}")
        paragraphs += [commit.text for commit in result.commits]
    return "\n\n".join(paragraph for paragraph in paragraphs if paragraph)


def size(result: Result) -> str:
    """How large the change is, such as `2 files, +10 -3`."""
    return f"{count(len(result.files), 'file')}, +{result.added} -{result.removed}"


def proof_lines(proof: Proof, columns: int = 0) -> str:
    """The proof as a table: a row for each thing measured, with its details below it.

    Where `columns` is given, a longer row goes on beneath its own text.
    """
    width = max([_NAME_COLUMN, *(len(line.name) for line in proof.lines)])
    rows = []
    for line in proof.lines:
        rows.append(proof_row(line, width, columns))
        rows += [_row("", detail, width, columns) for detail in line.details]
    return "\n".join(rows)


def proof_row(line: ProofLine, name_width: int = _NAME_COLUMN, columns: int = 0) -> str:
    """One line of a proof, without its details."""
    summary = line.summary
    if line.status in ("warn", "fail"):
        summary = f"{STATUS[line.status]}: {summary}"
    return _row(line.name, summary, name_width, columns)


def _row(name: str, text: str, name_width: int, columns: int) -> str:
    return _filled(f"  {name:<{name_width}} ", text, columns)


def wrapped(text: str, columns: int) -> str:
    """The text with each row that is longer than `columns` broken between words; 0 breaks none."""
    rows = []
    for row in text.split("\n"):
        words = row.lstrip(" ")
        rows.append(_filled(row.removesuffix(words), words, columns))
    return "\n".join(rows)


def _filled(head: str, text: str, columns: int) -> str:
    if not columns or len(head + text) <= columns:
        return head + text
    return textwrap.fill(
        text,
        columns,
        initial_indent=head,
        subsequent_indent=" " * len(head),
        break_long_words=False,
        break_on_hyphens=False,
    )


def cost(usage: Usage) -> str:
    """The price and the tokens, such as `$0.12, 9,000 tokens in (50% cached), 300 out`."""
    tokens_in = f"{usage.input_tokens:,} tokens in"
    if usage.cached_tokens:
        tokens_in += f" ({usage.cached_tokens / max(1, usage.input_tokens):.0%} cached)"
    return f"{dollars(usage.cost)}, {tokens_in}, {usage.output_tokens:,} out"
