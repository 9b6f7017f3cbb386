"""Opens the session behind the main screen. Importing this loads the engine, so a thread does."""

import asyncio
import contextlib
import functools
from collections.abc import Sequence

from kourai_tui import events
from kourai_tui.agents.calls import ModelSource
from kourai_tui.agents.slop import lists
from kourai_tui.errors import KouraiError
from kourai_tui.launch import Launch
from kourai_tui.screens import commands, setup, viewer
from kourai_tui.screens.controls import Controls
from kourai_tui.screens.desk import Desk
from kourai_tui.screens.main import MainScreen
from kourai_tui.state import prompts
from kourai_tui.widgets.markdown import Markdown

_FACES = {"proven": "happy", "failed": "worried"}


async def open_desk(
    main: MainScreen, launch: Launch, models: ModelSource | None, problems: Sequence[str]
) -> Desk:
    desk = Desk(main, launch, models)
    desk.commands.update((command.name, command) for command in commands.COMMANDS)
    desk.listeners += [functools.partial(viewer.offer, desk), functools.partial(pose, desk)]
    desk.replay(await desk.session.open(launch.resume))
    for problem in (*desk.session.config.notices, *problems):
        desk.say(problem, "warning")
    await setup.name_model(desk)
    return desk


async def begin(desk: Desk, launch: Launch) -> None:
    """Take over the keys, act on what was sent meanwhile, and warm up."""
    history: list[str] = []
    with contextlib.suppress(KouraiError):
        history = await asyncio.to_thread(prompts.load, desk.session.forge.home)
    await commands.add_skills(desk)
    Controls(desk, history).edited()
    for text in filter(None, ["/resume" * launch.pick_session, launch.order, *desk.main.early]):
        desk.submit(text)
    desk.update()
    await desk.spawn(lambda: _warm(desk))


def pose(desk: Desk, event: events.Event) -> None:
    """The portrait follows whoever is at work."""
    side = desk.main.side
    match event:
        case events.StageStarted(agent) | events.Delta(agent) if agent != side.portrait.agent:
            side.portrait.pose(agent, "focused")
        case events.OrderGiven(steering=False, chat=False):
            side.portrait.pose("hephaestus")
        case events.Result(verdict):
            speaker = "hephaestus" if event.files else side.portrait.agent
            side.portrait.pose(speaker, _FACES.get(verdict, "neutral"))


async def _warm(desk: Desk) -> None:
    await desk.session.warm()
    await setup.probe_sandbox(desk)
    await asyncio.to_thread(lists.load, desk.session.settings.slop)
    await asyncio.to_thread(Markdown().rows, "**Warm** `up`\n```python\npass\n```", 80)
