"""`kourai -p ORDER`: one order with nobody to ask."""

import asyncio
import contextlib
import dataclasses
import json
import os
import signal
import sys
from collections.abc import Callable
from typing import Any, TextIO

from kourai_tui import events
from kourai_tui.core.errors import ConfigError, KouraiError
from kourai_tui.core.plaintext import inert
from kourai_tui.events import Event, Result
from kourai_tui.frontends import lines
from kourai_tui.frontends.launch import Launch
from kourai_tui.orders.outcome import stopped_by
from kourai_tui.orders.session import Session
from kourai_tui.state import keys, logs


def run(launch: Launch, *, apply: bool = False, as_json: bool = False) -> int:
    """Progress goes to standard error and the result to standard output, unless `as_json`."""
    show = print_json if as_json else print_progress
    try:
        result = asyncio.run(_order(launch, apply, show))
    except (KouraiError, OSError) as error:
        result = stopped_by(error)
    print_result(result, as_json)
    if result.files and not result.applied and not as_json:
        write("\nNext: `kourai diff`, then `kourai accept` or `kourai discard`.", sys.stderr)
    return result.exit_code


async def _order(launch: Launch, apply: bool, show: Callable[[Event], None]) -> Result:
    if launch.pick_session:
        raise ConfigError("With -p, --resume needs a session's id. --continue takes the last one.")
    order = launch.order
    if order in ("", "-"):
        order = sys.stdin.read() if sys.stdin and not sys.stdin.isatty() else ""
    if not order.strip():
        raise ConfigError('-p needs an order, as in: kourai -p "fix the rounding bug in totals"')

    coded = True

    def emit(event: Event) -> None:
        nonlocal coded
        if isinstance(event, events.StageFinished) and event.agent == "techne":
            coded = event.outcome == "done"
        if not isinstance(event, Result):  # printed last, once it is known whether it was applied
            show(event)

    logs.start_logging()
    session = Session(
        launch.start, launch.flags, emit=emit, ask=decline, pipeline=launch.pipeline, headless=True
    )
    on_signal(session.interrupt)
    async with contextlib.aclosing(session):
        await session.open(launch.resume)
        retry = order.strip() == "/retry"
        result = await (session.retry() if retry else session.order(order))
        if apply and result.files and not result.applied:
            return await _apply(session, result, coded)
        return result


async def _apply(session: Session, result: Result, coded: bool) -> Result:
    if result.verdict == "failed" or result.status != "done" or not coded:
        return dataclasses.replace(result, text=f"{result.text}\nIt was not applied.")
    try:
        await session.accept()
    except (KouraiError, OSError) as error:
        stop = stopped_by(error)
        text = f"{result.text}\n{stop.text}"
        return dataclasses.replace(result, text=text, exit_code=stop.exit_code)
    return dataclasses.replace(result, applied=True)


async def decline(question: events.Question[Any]) -> Any:
    """With nobody to answer, a permission question is a denial."""
    return "no" if isinstance(question, events.Permit) else None


def on_signal(stop: Callable[[], object]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stop)


def print_json(event: Event) -> None:
    write(json.dumps(events.to_json(event)), sys.stdout)


def print_progress(event: Event) -> None:
    if line := lines.describe(event):
        write(inert(line), sys.stderr)


def print_result(result: Result, as_json: bool) -> None:
    if as_json:
        print_json(result)
        return
    failed_to_start = result.status == "error" and not result.files
    write(inert(lines.report(result)), sys.stderr if failed_to_start else sys.stdout)
    if result.usage.input_tokens:
        write(f"\n{lines.cost(result.usage)}", sys.stderr)


def write(text: str, stream: TextIO) -> None:
    """A reader that went away must neither stop the order halfway nor change its exit code."""
    try:
        print(keys.mask(text), file=stream, flush=True)
    except BrokenPipeError:  # what is left in the buffer would fail again at the exit
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
    except OSError:
        pass
