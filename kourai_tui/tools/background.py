"""Work that outlives the call that started it, and ends with the session."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field

from kourai_tui.core.errors import KouraiError
from kourai_tui.tools.base import ToolError

KEPT_OUTPUT = 8000
log = logging.getLogger(__name__)


@dataclass
class BackgroundJob:
    id: str
    title: str
    state: str = "running"
    output: str = ""
    # What later calls need of a job that they talk to, such as a shell.
    holder: object = None
    task: asyncio.Task[None] = field(init=False)

    def hear(self, text: str) -> None:
        self.output = (self.output + text)[-KEPT_OUTPUT:]

    def line(self) -> str:
        return f"{self.id} [{self.state}] {self.title}"

    def report(self) -> str:
        return f"{self.line()}\n{self.output or '(no output yet)'}"

    async def wait(self, seconds: float) -> None:
        await asyncio.wait([self.task], timeout=seconds)

    async def stop(self) -> None:
        if self.task.cancel():
            self.state = "stopped"
            await asyncio.wait([self.task])


class BackgroundJobs:
    def __init__(self, noun: str, limit: int) -> None:
        self._noun, self._limit = noun, limit
        self._jobs: dict[str, BackgroundJob] = {}

    def __iter__(self) -> Iterator[BackgroundJob]:
        return iter(list(self._jobs.values()))

    def start(self, title: str, work: Callable[[BackgroundJob], Awaitable[str]]) -> BackgroundJob:
        """`work` returns the job's last state."""
        if sum(not job.task.done() for job in self) >= self._limit:
            raise ToolError(f"{self._limit} are running already. Let one end first.\n{self.list()}")
        job = BackgroundJob(f"{self._noun}-{len(self._jobs) + 1}", title)

        async def watch() -> None:
            try:
                job.state = await work(job)
            except Exception as error:
                if not isinstance(error, KouraiError):
                    log.exception("%s failed", job.id)
                job.state = "failed"
                job.hear(f"\n{error}")

        job.task = asyncio.create_task(watch())
        self._jobs[job.id] = job
        return job

    def get(self, id: str) -> BackgroundJob:
        if id not in self._jobs:
            raise ToolError(f"There is no {self._noun} with the id {id!r}.\n{self.list()}")
        return self._jobs[id]

    def list(self) -> str:
        return "\n".join(job.line() for job in self) or f"No {self._noun} has been started."

    async def stop(self) -> None:
        await asyncio.gather(*(job.stop() for job in self))
