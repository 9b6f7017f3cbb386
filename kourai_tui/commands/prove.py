"""`kourai prove [REV]`: the proof for changes that you or any other agent made."""

import argparse
import asyncio
import signal
from collections.abc import Callable
from typing import get_args

from kourai_tui.commands import flags
from kourai_tui.core.errors import KouraiError
from kourai_tui.core.plaintext import inert
from kourai_tui.events import Event, Kind, Notice, Result
from kourai_tui.frontends import headless, lines
from kourai_tui.frontends.launch import signal_exit_code
from kourai_tui.orders import outcome
from kourai_tui.proof.revision import prove_since
from kourai_tui.state import config


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    add = parser.add_argument
    add("revision", nargs="?", default="HEAD", metavar="REV", help="default: uncommitted changes")
    add("--kind", choices=get_args(Kind), help="hold the change to this bar")
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument("--json", action="store_true", help="print one JSON event a line")
    formats.add_argument(
        "--markdown", action="store_true", help="print the proof for a pull request"
    )


def run(args: argparse.Namespace) -> int:
    """Prove the changes since the revision, print the result and return its exit code."""
    show = headless.print_json if args.json else headless.print_progress
    try:
        result = asyncio.run(_prove(args, show))
    except (KouraiError, OSError) as error:
        result = outcome.stopped_by(error)
    except asyncio.CancelledError:
        exit_code = signal_exit_code(signal.SIGINT)
        result = Result("none", "Stopped.", status="interrupted", exit_code=exit_code)
    if args.markdown and result.proof:
        print(inert(markdown(result)))
    else:
        headless.print_result(result, args.json)
    return result.exit_code


async def _prove(args: argparse.Namespace, show: Callable[[Event], None]) -> Result:
    if task := asyncio.current_task():
        headless.on_signal(task.cancel)
    loaded = config.load(flags.here())
    for text in loaded.notices:
        show(Notice(text, "warning"))
    proved = await prove_since(flags.here(), args.revision, loaded.settings, show, args.kind)
    return outcome.result_since(args.revision, proved)


def markdown(result: Result) -> str:
    """Write the proof as a Markdown table, for a pull request."""
    rows = [f"### Kourai's proof: {result.verdict}", "", _cell(result.text), ""]
    rows += ["| Line | Status | Measured |", "|---|---|---|"]
    proof_lines = result.proof.lines if result.proof else ()
    for line in proof_lines:
        measured = "<br>".join(map(_cell, (line.summary, *line.details)))
        rows.append(f"| {line.name} | {lines.STATUS[line.status]} | {measured} |")
    caveat = "This says what was measured, not that the change is right."
    return "\n".join([*rows, "", f"{lines.size(result)}. {caveat}"])


def _cell(text: str) -> str:
    """Escape a text for a cell of a Markdown table."""
    return text.replace("|", "\\|").replace("<", "&lt;").replace("\n", " ")
