"""Opens the session behind the main screen. Importing this loads the engine, so a thread does."""

import asyncio
import contextlib
import functools
from collections.abc import Sequence

from kourai_tui.agents.slop import lists
from kourai_tui.conversation.calls import ModelSource
from kourai_tui.core.errors import KouraiError
from kourai_tui.frontends.launch import Launch
from kourai_tui.screens import commands, setup, viewer
from kourai_tui.screens.controls import Controls
from kourai_tui.screens.desk import Desk
from kourai_tui.screens.game.switch import Switch
from kourai_tui.screens.main import MainScreen
from kourai_tui.state import prompts
from kourai_tui.widgets.markdown import Markdown


async def open_desk(
    main: MainScreen, launch: Launch, models: ModelSource | None, problems: Sequence[str]
) -> Desk:
    desk = Desk(main, launch, models)
    desk.commands.update((command.name, command) for command in commands.COMMANDS)
    desk.listeners.append(functools.partial(viewer.offer, desk))
    desk.game = Switch(desk)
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
    if desk.main.side.playing:
        await desk.game.on()
    Controls(desk, history).edited()
    for ready in desk.on_begin:
        ready()
    for text in filter(None, ["/resume" * launch.pick_session, launch.order, *desk.main.early]):
        desk.submit(text)
    desk.update()
    await desk.spawn(lambda: _warm(desk))


async def _warm(desk: Desk) -> None:
    await desk.session.warm()
    await setup.probe_sandbox(desk)
    await asyncio.to_thread(lists.load, desk.session.settings.slop)
    await asyncio.to_thread(Markdown().rows, "**Warm** `up`\n```python\npass\n```", 80)
