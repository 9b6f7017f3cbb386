"""`kourai -p ORDER`: one order with nobody to ask."""

import asyncio
import contextlib
import dataclasses
import sys
from collections.abc import Callable
from typing import Any

from kourai_tui import events
from kourai_tui.core.errors import ConfigError, KouraiError
from kourai_tui.events import Event, Result
from kourai_tui.frontends import headless_commands, piped
from kourai_tui.frontends.launch import Launch
from kourai_tui.frontends.printing import on_signal, print_json, print_progress, print_result, write
from kourai_tui.orders import unfinished
from kourai_tui.orders.outcome import stopped_by
from kourai_tui.orders.session import Session
from kourai_tui.proof.approval import awaits_approval
from kourai_tui.state import forge_names, logs


def run(launch: Launch, *, apply: bool = False, as_json: bool = False) -> int:
    """Carry out the order, and return the exit code.

    Progress goes to standard error and the result to standard output. With `as_json`, both go
    to standard output, an event to a line. With `apply`, a sound result is accepted.
    """
    show = print_json if as_json else print_progress
    try:
        result = asyncio.run(_carry_out(launch, show, apply=apply))
    except (KouraiError, OSError) as error:
        result = stopped_by(error)
    print_result(result, as_json)
    if result.files and not result.applied and not as_json:
        flag = forge_names.flag(launch.forge)
        steps = f"`kourai diff{flag}`, then `kourai accept{flag}` or `kourai discard{flag}`"
        write(f"\nNext: {steps}.", sys.stderr)
        if awaits_approval(result.proof):
            write(f"`kourai -p /approve{flag}` approves the change of behaviour.", sys.stderr)
    return result.exit_code


async def _carry_out(launch: Launch, show: Callable[[Event], None], *, apply: bool) -> Result:
    if launch.pick_session:
        raise ConfigError("With -p, --resume needs a session's id. --continue takes the last one.")
    order = _read_order(launch)
    coder_finished = True

    def emit(event: Event) -> None:
        nonlocal coder_finished
        if isinstance(event, events.StageFinished) and event.agent == "techne":
            coder_finished = event.outcome == "done"
        if not isinstance(event, Result):  # printed last, once it is known whether it was applied
            show(event)

    logs.start_logging()
    session = Session(
        launch.start,
        launch.flags,
        emit=emit,
        ask=decline,
        pipeline=launch.pipeline,
        headless=True,
        forge=launch.forge,
    )
    on_signal(session.interrupt)
    async with contextlib.aclosing(session):
        await session.open(launch.resume)
        result = await headless_commands.obey(session, order)

        if not apply or not result.files or result.applied:
            return result
        is_finished = coder_finished and not unfinished.reason(result.proof)
        if result.verdict == "failed" or result.status != "done" or not is_finished:
            return dataclasses.replace(result, text=f"{result.text}\nIt was not applied.")
        if branch_change := await asyncio.to_thread(session.forge.branch_change):
            text = f"{result.text}\n{branch_change} So it was not applied."
            return dataclasses.replace(result, text=text)
        return await _accept(session, result)


def _read_order(launch: Launch) -> str:
    """The order on the command line with any text that is piped in, or else that text alone."""
    order = launch.order
    if order in ("", "-"):
        is_piped = sys.stdin is not None and not sys.stdin.isatty()
        order = sys.stdin.read() if is_piped else ""
    elif order.strip() not in headless_commands.WITHOUT_WORDS:
        text = piped.read(lambda warning: write(warning, sys.stderr), wait=order.endswith(" -"))
        order = piped.with_order(order.removesuffix(" -"), text)
    if not order.strip():
        raise ConfigError('-p needs an order, as in: kourai -p "fix the rounding bug in totals"')
    return order


async def _accept(session: Session, result: Result) -> Result:
    """Accept the result. Return it marked as applied, or with the reason why it could not be."""
    try:
        await session.accept()
    except (KouraiError, OSError) as error:
        failure = stopped_by(error)
        text = f"{result.text}\n{failure.text}"
        return dataclasses.replace(result, text=text, exit_code=failure.exit_code)
    return dataclasses.replace(result, applied=True)


async def decline(question: events.Question[Any]) -> Any:
    """Answer for a user who is not there: a permission is denied, and all else is cancelled."""
    return "no" if isinstance(question, events.Permit) else None
