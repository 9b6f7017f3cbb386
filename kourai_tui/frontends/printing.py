"""What a command with no screen needs: printing events and results, and hearing signals."""

import asyncio
import json
import os
import signal
import sys
from collections.abc import Callable
from typing import TextIO

from kourai_tui import events
from kourai_tui.core.plaintext import inert
from kourai_tui.events import Event, Result
from kourai_tui.frontends import lines
from kourai_tui.state import keys


def print_json(event: Event) -> None:
    """Print an event as one line of JSON. A proof's lines come once, in the result."""
    if not isinstance(event, events.LineMeasured):
        write(json.dumps(events.to_json(event)), sys.stdout)


def print_progress(event: Event) -> None:
    """Print an event in words to standard error, if it is worth a line."""
    if line := lines.describe(event):
        write(inert(line), sys.stderr)


def print_result(result: Result, as_json: bool) -> None:
    """Print the result. In words, its cost and a failure to start go to standard error."""
    if as_json:
        print_json(result)
        return
    failed_to_start = result.status == "error" and not result.files
    stream = sys.stderr if failed_to_start else sys.stdout
    write(inert(lines.report(result, columns_of(stream))), stream)
    if result.usage.input_tokens:
        write(f"\n{lines.cost(result.usage)}", sys.stderr)


def columns_of(stream: TextIO) -> int:
    """The width of the stream's terminal; 0 where it has none, so that a script gets whole rows."""
    try:
        return os.get_terminal_size(stream.fileno()).columns
    except OSError:
        return 0


def write(text: str, stream: TextIO) -> None:
    """Print a line with any API key masked.

    This never raises: a reader that went away must neither stop the order halfway nor change
    its exit code.
    """
    try:
        print(keys.mask(text), file=stream, flush=True)
    except BrokenPipeError:  # what is left in the buffer would fail again at the exit
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
    except OSError:
        pass


def on_signal(stop: Callable[[], object]) -> None:
    """Call `stop` on Ctrl+C, a termination or a hang-up, in place of dying at once."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stop)
