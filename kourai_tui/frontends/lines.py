"""Events as plain lines, for headless runs and screen readers. Colour is never used."""

from kourai_tui import events
from kourai_tui.conversation.meter import dollars
from kourai_tui.core.plaintext import count
from kourai_tui.events import Event, Proof, Result, Usage

STATUS = {"ok": "ok", "warn": "warning", "fail": "FAIL", "unmeasured": "not measured"}


def describe(event: Event) -> str:
    """Empty for an event that needs no line. A `Result` is put into words by `report`."""
    match event:
        case events.Routed(pipeline, readback):
            return f"Hephaestus: {readback} " * bool(readback) + f"Stages: {', '.join(pipeline)}."
        case events.StageStarted(agent, where):
            return f"{agent.title()} starts" + f" on {where}" * bool(where) + "."
        case events.StageFinished(agent, _, summary):
            return f"{agent.title()}: {summary.removesuffix('.')}."
        case events.Message(agent, text, "text"):
            return f"{agent.title()}: {text.strip()}"
        case events.ToolStarted(_, _, name, summary):
            return f"  {name} {summary}"
        case events.ToolFinished(name=name, ok=False, summary=summary):
            return f"  {name} failed: {summary}"
        case events.TestsRan(_, passed, failed, skipped, seconds, problem=problem):
            counts = f"{passed} passed, {failed} failed, {skipped} skipped"
            return f"  tests: {problem or counts} ({seconds:.1f} s)"
        case events.Retrying(_, seconds, attempt, attempts, reason):
            return f"{reason} Try {attempt} of {attempts} in {seconds:.0f} s."
        case events.Notice(text, level):
            return text if level == "info" else f"{level.title()}: {text}"
        case events.Todos(items):
            return "\n".join(f"  {item.status.replace('_', ' ')}: {item.text}" for item in items)
        case events.Accepted(files, _, partial):
            whole = " The proof covered the whole change, not this part alone." * partial
            return f"Accepted: {', '.join(files)}.{whole}"
        case events.Discarded(files) | events.Undone(files):
            return f"{event.type.title()}: {', '.join(files)}."
    return ""


def report(result: Result) -> str:
    parts = [result.text]
    if result.proof:
        parts.append(proof_lines(result.proof))
    if result.files:
        parts.append(f"{size(result)}: {', '.join(result.files)}")
        parts += [commit.text for commit in result.commits]
    return "\n\n".join(filter(None, parts))


def size(result: Result) -> str:
    return f"{count(len(result.files), 'file')}, +{result.added} -{result.removed}"


def proof_lines(proof: Proof) -> str:
    rows = []
    for line in proof.lines:
        flag = f"{STATUS[line.status]}: " * (line.status in ("warn", "fail"))
        rows.append(f"  {line.name:<10} {flag}{line.summary}")
        rows += [f"  {'':<10} {detail}" for detail in line.details]
    return "\n".join(rows)


def cost(usage: Usage) -> str:
    cached = f" ({usage.cached_tokens / max(1, usage.input_tokens):.0%} cached)"
    tokens = f"{usage.input_tokens:,} tokens in{cached * bool(usage.cached_tokens)}"
    return f"{dollars(usage.cost)}, {tokens}, {usage.output_tokens:,} out"
