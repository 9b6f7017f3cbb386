"""The slash commands: a small function each, and the table of them."""

import asyncio
import functools
import itertools
import json
import math
import time
from collections.abc import Mapping
from pathlib import Path

from kourai_tui.conversation.meter import dollars
from kourai_tui.core.errors import KouraiError
from kourai_tui.events import Usage
from kourai_tui.screens import manual, settling, setup, viewer
from kourai_tui.screens.board import BoardScreen
from kourai_tui.screens.controller import Controller, SlashCommand
from kourai_tui.screens.dialogs import Choice, Picker, ScrollDialog
from kourai_tui.screens.permissions import PermissionsScreen
from kourai_tui.state import config, paths, sessions, trust
from kourai_tui.tools import skills
from kourai_tui.widgets import themes
from kourai_tui.widgets.pager import Drawn
from kourai_tui.widgets.rows import BLANK, Row, accent, line, wrap

_TIERS = {
    "cheap": "the smallest models",
    "standard": "a balance of cost and strength",
    "smart": "the strongest models where they count",
}


async def add_skills(controller: Controller) -> None:
    found = await asyncio.to_thread(skills.discover, paths.project_root(controller.session.start))
    for skill in found.skills.values():
        if skill.name not in controller.commands:
            run = functools.partial(_skill, skill)
            controller.add_command(
                SlashCommand(skill.name, f"Skill: {skill.description}", run, "[WORDS]")
            )
    for problem in found.problems:
        controller.say(problem, "warning")


async def _skill(skill: skills.Skill, controller: Controller, words: str) -> None:
    controller.enqueue(f"/{skill.name} {words}".strip())


async def _help(controller: Controller, words: str) -> None:
    commands = [
        (f"/{c.name} {c.arguments}".strip(), c.summary) for c in controller.commands.values()
    ]
    marks = [
        ("@name …", "Speak to one agent, such as @techne or @doki"),
        ("@path", "Attach a file; an image's path attaches the image"),
        ("!command", "Run a command in your own folder"),
        ("↑ ↓", "Earlier orders"),
        ("drag, click", "Select and copy; fold or unfold one entry"),
    ]
    pages = [
        Drawn(lambda width: manual.key_rows(controller.keys, "main", width)),
        Drawn(lambda width: manual.table("In an order", marks, width)),
        Drawn(lambda width: manual.table("Commands", commands, width)),
        Drawn(lambda width: manual.key_rows(controller.keys, "review", width)),
    ]
    await controller.show(ScrollDialog("Help", pages))


async def _model(controller: Controller, words: str) -> None:
    controller.require_idle()
    await (setup.switch(controller, words) if words else setup.run(controller))


async def _one_of(
    controller: Controller, what: str, words: str, choices: Mapping[str, str], now: str
) -> str:
    """The option that the words name, or else the one that the user picks; empty for none."""
    if words and words not in choices:
        raise KouraiError(f"There is no {what} {words!r}. Choose {', '.join(choices)}.")
    listed = [Choice(key, f"{text} {'(now)' * (key == now)}", key) for key, text in choices.items()]
    return words or await controller.show(Picker(what.title(), listed, search=False)) or ""


async def _tier(controller: Controller, words: str) -> None:
    if tier := await _one_of(controller, "tier", words, _TIERS, controller.session.settings.tier):
        await setup.reconfigure(controller, tier=tier)
        await asyncio.to_thread(config.save, {"tier": tier})
        model = controller.session.settings.model
        pinned = f" It has no effect while every agent uses {model}." * ("/" in model)
        controller.say(f"The tier is now {tier}.{pinned}")


async def _budget(controller: Controller, words: str) -> None:
    if words:
        try:
            budget = None if words == "off" else float(words.removeprefix("$"))
        except ValueError:
            budget = math.nan
        if budget is not None and not 0 < budget < math.inf:
            raise KouraiError("Give the budget in dollars, as in /budget 5, or say /budget off.")
        controller.session.adjust(budget=budget)
    budget, spent = (
        controller.session.settings.budget,
        dollars(controller.session.progress.meter.priced),
    )
    limit = "There is no budget" if budget is None else f"The budget is {dollars(budget)}"
    controller.say(f"{limit}; {spent} is spent.")


async def _yolo(controller: Controller, words: str) -> None:
    yolo = words == "on" if words in ("on", "off") else not controller.session.settings.yolo
    controller.session.adjust(yolo=yolo)
    controller.say(
        "Orders now start without a read-back." if yolo else "Orders are read back again."
    )


async def _compact(controller: Controller, words: str) -> None:
    controller.start(controller.session.compact)


async def _clear(controller: Controller, words: str) -> None:
    await controller.hold(controller.session.clear)
    controller.last_result = None
    controller.replay([])


async def _cost(controller: Controller, words: str) -> None:
    meter = controller.session.progress.meter
    spent = [*meter.by_agent.items(), ("total", meter.total)]

    def row(agent: str, usage: Usage) -> Row:
        hits = usage.cached_tokens / (usage.input_tokens or 1)
        cost = "unknown" if usage.cost is None else dollars(usage.cost)
        figures = f"{usage.input_tokens:>11,}{hits:>8.0%}{usage.output_tokens:>10,}{cost:>10}"
        return Row(line((f"{agent.title():<12}", accent(agent)), figures))

    head = Row(line((f"{'':<12}{'input':>11}{'cached':>8}{'output':>10}{'cost':>10}", "muted")))
    controller.chronicle.draw(lambda _: [BLANK, head, *itertools.starmap(row, spent)])


async def _retry(controller: Controller, words: str) -> None:
    controller.start(controller.session.retry)


async def _init(controller: Controller, words: str) -> None:
    controller.start(controller.session.draft_guidance)


async def _export(controller: Controller, words: str) -> None:
    controller.say(f"Exported to {await controller.session.export(Path(words) if words else None)}")


async def _resume(controller: Controller, words: str) -> None:
    controller.require_idle()
    session = controller.session
    saved = await asyncio.to_thread(sessions.saved, session.forge.home)
    choices = [
        Choice(past.title, time.strftime("%d %b %H:%M", time.localtime(past.modified)), past.id)
        for past in saved
        if past.id != session.log.id
    ]
    if words and words not in (past.id for past in saved):
        raise KouraiError(f"This project has no session {words}. /resume alone lists them.")
    if not (words or choices):
        controller.say("This project has no earlier session.")
    elif chosen := words or await controller.show(Picker("Resume a session", choices)):

        async def reopen() -> None:
            await session.clear()
            session.progress.meter.reset()
            controller.last_result = None
            controller.replay(await session.open(chosen))

        await controller.hold(reopen)


async def _permissions(controller: Controller, words: str) -> None:
    bench = await controller.session.bench()
    sandbox = await asyncio.to_thread(lambda: bench.sandbox.name)
    await controller.show(PermissionsScreen(controller, bench.toolbox.gate, sandbox))


async def _board(controller: Controller, words: str) -> None:
    if order := await controller.show(BoardScreen(controller)):
        controller.enqueue(order)


async def _trust(controller: Controller, words: str) -> None:
    controller.require_idle()
    root = paths.project_root(controller.session.start)
    if words == "off":
        await asyncio.to_thread(trust.revoke, root)
        await setup.reconfigure(controller)
        controller.say("This project's settings are no longer trusted.")
        return
    if not (asked := (await asyncio.to_thread(config.load, controller.session.start)).untrusted):
        controller.say("This project asks for nothing that needs your trust.")
        return
    text = "\n".join(f"{key} = {json.dumps(value, default=str)}" for key, value in asked.items())
    # All of it goes in the transcript first, where it can be scrolled however long it is.
    controller.chronicle.draw(lambda width: [BLANK, *wrap((text, "warn"), width, "  ")])
    if words == "yes":
        await asyncio.to_thread(trust.grant, root, asked)
        await setup.reconfigure(controller)
        controller.say("These settings are trusted until they change. /trust off takes it back.")
    else:
        controller.say(
            f"{config.PROJECT_FILE} asks for these, which can run programs. /trust yes agrees."
        )


async def _theme(controller: Controller, words: str) -> None:
    choices = dict.fromkeys(themes.names(), "") | {"forge": "dark", "marble": "light"}
    if name := await _one_of(controller, "theme", words, choices, controller.app.theme):
        themes.apply(controller.app, name)
        await asyncio.to_thread(config.save, {"ui.theme": name})


async def _copy(controller: Controller, words: str) -> None:
    commits = controller.last_result.commits if controller.last_result else ()
    found = [("commit message", commit.text) for commit in commits]
    found += itertools.islice(controller.chronicle.copyable(), 200)
    choices = [Choice(text, kind, text) for kind, text in found]
    if text := await controller.show(Picker("Copy", choices)):
        controller.copy(text)


async def _quit(controller: Controller, words: str) -> None:
    controller.app.exit()


COMMANDS = (
    SlashCommand("help", "Keys and commands", _help),
    SlashCommand("diff", "Review the waiting result, or see the work so far", settling.diff),
    SlashCommand("accept", "Write the waiting result into your files", settling.accept),
    SlashCommand("discard", "Throw the waiting result away", settling.discard),
    SlashCommand("undo", "Reverse the last accept; again for the one before", settling.undo),
    SlashCommand("retry", "Go on with an order that was stopped", _retry),
    SlashCommand("model", "Choose a provider and model, or add a key", _model, "[PROVIDER/ID]"),
    SlashCommand("tier", "Choose cheap, standard or smart models", _tier, "[TIER]"),
    SlashCommand("budget", "Show or set this session's spending cap", _budget, "[USD|off]"),
    SlashCommand("cost", "Tokens, cache hits and cost by agent", _cost),
    SlashCommand("yolo", "Switch the read-back off or on", _yolo),
    SlashCommand("compact", "Summarise the conversation to free context", _compact),
    SlashCommand("clear", "Begin a new conversation", _clear),
    SlashCommand("resume", "Reopen an earlier session", _resume, "[ID]"),
    SlashCommand("export", "Write this session as Markdown", _export, "[PATH]"),
    SlashCommand("copy", "Copy a message, code block, command or commit message", _copy),
    SlashCommand("open", "View a file", viewer.command, "[PATH]"),
    SlashCommand("init", "Draft an AGENTS.md for this project", _init),
    SlashCommand("board", "The project's issue board", _board),
    SlashCommand("permissions", "Show and edit the permission rules", _permissions),
    SlashCommand("trust", "Show and trust this project's own settings", _trust, "[yes|off]"),
    SlashCommand("theme", "Choose the colours", _theme, "[NAME]"),
    SlashCommand("quit", "Leave; a waiting result is kept", _quit),
)
