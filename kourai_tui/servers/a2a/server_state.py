"""What all the agents of one server share: its settings and its running tasks."""

import asyncio
from pathlib import Path

from kourai_tui.frontends.launch import Launch
from kourai_tui.providers.models import Models
from kourai_tui.servers.a2a import slots
from kourai_tui.servers.a2a.running_task import RunningTask
from kourai_tui.state import config, paths


class ServerState:
    """`start` is the project that a plain message is about. `models` only warms the imports."""

    def __init__(self, launch: Launch, max_tasks: int) -> None:
        self.start = launch.start.resolve()
        self.flags = {**launch.flags, "in_place": False}
        root = paths.project_root(self.start)
        if root in (Path.home().resolve(), Path(root.anchor)):
            self.start = slots.empty_project()
        loaded = config.load(self.start, self.flags)
        self.settings, self.notices = loaded.settings, loaded.notices
        self.models = Models(self.settings)
        self.max_tasks = max_tasks
        self.tasks: dict[str, RunningTask] = {}

    async def close(self) -> None:
        await asyncio.gather(*(running.stop() for running in list(self.tasks.values())))
        await self.models.close()
