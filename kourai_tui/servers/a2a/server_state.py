"""What all the agents of one server share: its settings and its running tasks."""

import asyncio
from pathlib import Path

from kourai_tui.frontends.launch import Launch
from kourai_tui.providers.models import Models
from kourai_tui.servers.a2a import slots
from kourai_tui.servers.a2a.running_task import RunningTask
from kourai_tui.state import config, paths


class ServerState:
    """The state of one `kourai serve`.

    Attributes:
        start: The folder of the project that a plain message is about.
        models: Warms the imports and says if no model is set up. Each task calls models of its own.
        tasks: The running tasks of all the agents, by A2A task id.
    """

    def __init__(self, launch: Launch, max_tasks: int) -> None:
        self.start = launch.start.resolve()
        self.flags = {**launch.flags, "in_place": False}
        root = paths.project_root(self.start)
        if root in (Path.home().resolve(), Path(root.anchor)):  # no project, and private
            self.start = slots.empty_project()
        loaded = config.load(self.start, self.flags)
        self.settings = loaded.settings
        self.notices = loaded.notices
        self.models = Models(self.settings)
        self.max_tasks = max_tasks
        self.tasks: dict[str, RunningTask] = {}

    async def close(self) -> None:
        """Stop every running task."""
        await asyncio.gather(*(running.stop() for running in list(self.tasks.values())))
        await self.models.close()
