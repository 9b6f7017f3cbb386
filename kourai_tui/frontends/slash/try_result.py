"""The command that runs one of the user's own on the waiting result, as a background job."""

import functools
import os
import time

from kourai_tui.core.errors import KouraiError
from kourai_tui.frontends.slash import jobs
from kourai_tui.frontends.slash.frontend import Frontend
from kourai_tui.orders import try_copy
from kourai_tui.tools.background import BackgroundJob
from kourai_tui.tools.command_jobs import run_as_job

# A front end that does one thing at a time waits this long for the command to end or to listen.
_WAIT_SECONDS = 10.0
_POLL_SECONDS = 0.1


async def try_result(frontend: Frontend, words: str) -> None:
    """Start the words as a shell command in a throwaway copy. Its output is shown when it ends."""
    session = frontend.session
    command = words.removeprefix("-- ").strip()
    if not command:
        raise KouraiError("Say what to run on the waiting result, as in: /try npm run dev")
    warn = functools.partial(frontend.say, level="warning")
    tree = await try_copy.waiting_tree(session.forge, warn)
    argv = [os.environ.get("SHELL") or "sh", "-c", command]

    async def work(job: BackgroundJob) -> str:
        async with try_copy.prepared(session.project, tree, argv, warn) as prepared:
            return await run_as_job(
                job, prepared.argv, cwd=prepared.cwd, env=prepared.env, emit=session.emit
            )

    job = session.tries.start(command, work)
    job.task.add_done_callback(lambda _: _show_ending(frontend, job))
    frontend.say(f"{job.id} runs in a copy of the waiting result. /jobs shows or stops it.")
    deadline = time.monotonic() + _WAIT_SECONDS
    while not (job.task.done() or job.addresses) and time.monotonic() < deadline:
        await job.wait(_POLL_SECONDS)


def _show_ending(frontend: Frontend, job: BackgroundJob) -> None:
    if job.task.cancelled():
        return
    frontend.show_text(f"{jobs.output_of(job)}\n{jobs.describe(job)}")
    if job.state == "needs input":
        frontend.say("Nothing can be typed to it here. In your shell, use `kourai try -- CMD`.")
