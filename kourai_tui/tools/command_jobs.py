"""Runs a command as a background job, and finds an address for each port that it listens on."""

import asyncio
import contextlib
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from kourai_tui.events import Emit, Notice
from kourai_tui.sandbox import process
from kourai_tui.sandbox.descendants import listening_ports
from kourai_tui.sandbox.loopback import SharedLoopback
from kourai_tui.tools.background import BackgroundJob

# The ports are looked at often while a server starts, and then less and less.
_FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 2.0
_PAUSE_GROWTH = 1.2
# A test suite that runs as a job may open a port for every test.
_MOST_ADDRESSES = 16


async def run_as_job(
    job: BackgroundJob,
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    emit: Emit,
    loopback: SharedLoopback | None = None,
) -> str:
    """Run the command until it ends or is stopped, and return the job's final state.

    `loopback` is the private one that the command runs on, if it is not on the machine's own.
    """
    started: asyncio.Future[int] = asyncio.Future()
    watching = asyncio.create_task(_watch_ports(job, started, emit, loopback))
    try:
        done = await process.run(
            argv,
            cwd=cwd,
            env=env,
            timeout=math.inf,
            pty=True,
            on_output=job.add_output,
            on_start=started.set_result,
        )
    finally:
        watching.cancel()
        await asyncio.wait([watching])
        job.addresses = {}
    return "needs input" if done.needs_input else f"exit {done.code}"


async def _watch_ports(
    job: BackgroundJob, started: asyncio.Future[int], emit: Emit, loopback: SharedLoopback | None
) -> None:
    """Keep the job's addresses up to date, and announce each new one, until cancelled."""
    pid = await started
    # A port keeps its address while a server restarts, so that the browser's tab still works.
    known: dict[int, str] = {}
    pause = _FIRST_PAUSE_SECONDS
    with contextlib.ExitStack() as forwards:

        def address_for(port: int) -> str:
            if not loopback:
                return f"http://localhost:{port}"
            return f"http://127.0.0.1:{forwards.enter_context(loopback.forwarding(port))}"

        while True:
            await asyncio.sleep(pause)
            pause = min(pause * _PAUSE_GROWTH, _LONGEST_PAUSE_SECONDS)
            ports = sorted(await asyncio.to_thread(listening_ports, pid))
            for port in ports:
                if port in known or len(known) == _MOST_ADDRESSES:
                    continue
                try:
                    known[port] = address_for(port)
                except OSError as error:
                    text = f"Port {port} of {job.id} could not be forwarded: {error.strerror}."
                    emit(Notice(text, "warning"))
                    return
                emit(Notice(f"{job.id} listens on port {port}. Open {known[port]} or see /jobs."))
            job.addresses = {port: known[port] for port in ports if port in known}
