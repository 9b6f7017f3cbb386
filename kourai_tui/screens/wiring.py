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
from kourai_tui.screens.controller import Controller
from kourai_tui.screens.game.switch import Switch
from kourai_tui.screens.key_handler import KeyHandler
from kourai_tui.screens.main import MainScreen
from kourai_tui.state import prompts
from kourai_tui.widgets.markdown import Markdown


async def open_controller(
    main: MainScreen, launch: Launch, models: ModelSource | None, problems: Sequence[str]
) -> Controller:
    controller = Controller(main, launch, models)
    controller.commands.update((command.name, command) for command in commands.COMMANDS)
    controller.listeners.append(functools.partial(viewer.offer, controller))
    controller.game = Switch(controller)
    controller.replay(await controller.session.open(launch.resume))
    for problem in (*controller.session.config.notices, *problems):
        controller.say(problem, "warning")
    await setup.name_model(controller)
    return controller


async def begin(controller: Controller, launch: Launch) -> None:
    """Take over the keys, act on what was sent meanwhile, and warm up."""
    history: list[str] = []
    with contextlib.suppress(KouraiError):
        history = await asyncio.to_thread(prompts.load, controller.session.forge.home)
    await commands.add_skills(controller)
    if controller.main.side.playing:
        await controller.game.on()
    KeyHandler(controller, history).edited()
    for ready in controller.on_begin:
        ready()
    for text in filter(
        None, ["/resume" * launch.pick_session, launch.order, *controller.main.early]
    ):
        controller.submit(text)
    controller.update()
    await controller.spawn(lambda: _warm(controller))


async def _warm(controller: Controller) -> None:
    await controller.session.warm()
    await setup.probe_sandbox(controller)
    await asyncio.to_thread(lists.load, controller.session.settings.slop)
    await asyncio.to_thread(Markdown().rows, "**Warm** `up`\n```python\npass\n```", 80)
