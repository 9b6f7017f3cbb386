"""A spare copy of the project, for answering a question while another Kourai holds the forge."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from kourai_tui.agents.runtime import Runtime
from kourai_tui.core.cancellation import despite_cancel
from kourai_tui.forge.errors import ProjectBusy
from kourai_tui.forge.project import Project

_MOST_COPIES = 4


@contextlib.asynccontextmanager
async def spare_runtime(runtime: Runtime) -> AsyncIterator[Runtime]:
    """A runtime like this one, on a copy of the user's files that nobody else is using."""
    async with contextlib.AsyncExitStack() as cleanup:
        project = await _take_free_copy(runtime.project, cleanup)
        spare = await asyncio.to_thread(
            Runtime, project.forge(), runtime.caller, runtime.memory, runtime.user
        )
        cleanup.push_async_callback(lambda: despite_cancel(spare.toolbox.close()))
        await spare.toolbox.start()
        yield spare


async def _take_free_copy(project: Project, cleanup: contextlib.AsyncExitStack) -> Project:
    for number in range(1, _MOST_COPIES + 1):
        copy = Project(project.start, project.settings, home=project.home / f"spare-{number}")
        with contextlib.suppress(ProjectBusy):
            await cleanup.enter_async_context(copy.holding())
            return copy
    raise ProjectBusy(project.root)
