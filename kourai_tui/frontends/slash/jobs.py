"""The command that lists the background jobs, shows their output and stops them."""

import re

from kourai_tui.core.errors import KouraiError
from kourai_tui.core.plaintext import inert
from kourai_tui.frontends.slash.frontend import Choice, Frontend
from kourai_tui.state.keys import mask
from kourai_tui.tools.background import BackgroundJob

NO_JOBS = "No job has been started. An agent's background commands, and /try, show up here."


async def jobs(frontend: Frontend, words: str) -> None:
    """List the jobs and offer to show or stop one. `ID` and `stop ID` do so without asking."""
    by_id = {job.id: job for job in frontend.session.jobs()}
    if not by_id:
        frontend.say(NO_JOBS)
        return
    if not words:
        frontend.show_text("\n".join(map(describe, by_id.values())))
        words = await frontend.pick("Show or stop a job", _choices(list(by_id.values()))) or ""
    match words.split():
        case []:
            pass
        case [id] if id in by_id:
            frontend.show_text(f"{describe(by_id[id])}\n{output_of(by_id[id])}")
        case ["stop", id] if id in by_id:
            await by_id[id].stop()
            frontend.show_text(describe(by_id[id]))
        case _:
            raise KouraiError(f"Use /jobs ID or /jobs stop ID. The jobs are {', '.join(by_id)}.")


def describe(job: BackgroundJob) -> str:
    """Return the job's status line, and a line for each of its addresses."""
    addresses = [f"  port {port}: {address}" for port, address in job.addresses.items()]
    return "\n".join([f"{job.id} [{job.state}] {title_of(job)}", *addresses])


def title_of(job: BackgroundJob) -> str:
    """Return the job's command as one line that is safe to show."""
    return " ".join(inert(mask(job.title)).split())


def output_of(job: BackgroundJob) -> str:
    """Return the job's latest output, safe to show."""
    # A dev server clears the screen by printing empty lines.
    text = re.sub(r"\n{3,}", "\n\n", inert(mask(job.output)))
    return text.lstrip("\n").rstrip() or "(no output)"


def _choices(listed: list[BackgroundJob]) -> list[Choice[str]]:
    """What can be done with each job, the newest first."""
    choices = []
    for job in reversed(listed):
        choices.append(Choice(f"Show {job.id}", "its output", job.id))
        if not job.task.done():
            choices.append(Choice(f"Stop {job.id}", "and all that it started", f"stop {job.id}"))
    return choices
