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
from kourai_tui.screens.desk import Command, Desk
from kourai_tui.screens.dialogs import Choice, Picker, Reader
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


async def add_skills(desk: Desk) -> None:
    found = await asyncio.to_thread(skills.discover, paths.project_root(desk.session.start))
    for skill in found.skills.values():
        if skill.name not in desk.commands:
            run = functools.partial(_skill, skill)
            desk.add_command(Command(skill.name, f"Skill: {skill.description}", run, "[WORDS]"))
    for problem in found.problems:
        desk.say(problem, "warning")


async def _skill(skill: skills.Skill, desk: Desk, words: str) -> None:
    desk.enqueue(f"/{skill.name} {words}".strip())


async def _help(desk: Desk, words: str) -> None:
    commands = [(f"/{c.name} {c.arguments}".strip(), c.summary) for c in desk.commands.values()]
    marks = [
        ("@name …", "Speak to one agent, such as @techne or @doki"),
        ("@path", "Attach a file; an image's path attaches the image"),
        ("!command", "Run a command in your own folder"),
        ("↑ ↓", "Earlier orders"),
        ("drag, click", "Select and copy; fold or unfold one entry"),
    ]
    pages = [
        Drawn(lambda width: manual.key_rows(desk.keys, "main", width)),
        Drawn(lambda width: manual.table("In an order", marks, width)),
        Drawn(lambda width: manual.table("Commands", commands, width)),
        Drawn(lambda width: manual.key_rows(desk.keys, "review", width)),
    ]
    await desk.show(Reader("Help", pages))


async def _model(desk: Desk, words: str) -> None:
    desk.require_idle()
    await (setup.switch(desk, words) if words else setup.run(desk))


async def _one_of(desk: Desk, what: str, words: str, choices: Mapping[str, str], now: str) -> str:
    """The option that the words name, or else the one that the user picks; empty for none."""
    if words and words not in choices:
        raise KouraiError(f"There is no {what} {words!r}. Choose {', '.join(choices)}.")
    listed = [Choice(key, f"{text} {'(now)' * (key == now)}", key) for key, text in choices.items()]
    return words or await desk.show(Picker(what.title(), listed, search=False)) or ""


async def _tier(desk: Desk, words: str) -> None:
    if tier := await _one_of(desk, "tier", words, _TIERS, desk.session.settings.tier):
        await setup.reconfigure(desk, tier=tier)
        await asyncio.to_thread(config.save, {"tier": tier})
        model = desk.session.settings.model
        pinned = f" It has no effect while every agent uses {model}." * ("/" in model)
        desk.say(f"The tier is now {tier}.{pinned}")


async def _budget(desk: Desk, words: str) -> None:
    if words:
        try:
            budget = None if words == "off" else float(words.removeprefix("$"))
        except ValueError:
            budget = math.nan
        if budget is not None and not 0 < budget < math.inf:
            raise KouraiError("Give the budget in dollars, as in /budget 5, or say /budget off.")
        desk.session.adjust(budget=budget)
    budget, spent = desk.session.settings.budget, dollars(desk.session.progress.meter.priced)
    limit = "There is no budget" if budget is None else f"The budget is {dollars(budget)}"
    desk.say(f"{limit}; {spent} is spent.")


async def _yolo(desk: Desk, words: str) -> None:
    yolo = words == "on" if words in ("on", "off") else not desk.session.settings.yolo
    desk.session.adjust(yolo=yolo)
    desk.say("Orders now start without a read-back." if yolo else "Orders are read back again.")


async def _compact(desk: Desk, words: str) -> None:
    desk.start(desk.session.compact)


async def _clear(desk: Desk, words: str) -> None:
    await desk.hold(desk.session.clear)
    desk.last_result = None
    desk.replay([])


async def _cost(desk: Desk, words: str) -> None:
    meter = desk.session.progress.meter
    spent = [*meter.by_agent.items(), ("total", meter.total)]

    def row(agent: str, usage: Usage) -> Row:
        hits = usage.cached_tokens / (usage.input_tokens or 1)
        cost = "unknown" if usage.cost is None else dollars(usage.cost)
        figures = f"{usage.input_tokens:>11,}{hits:>8.0%}{usage.output_tokens:>10,}{cost:>10}"
        return Row(line((f"{agent.title():<12}", accent(agent)), figures))

    head = Row(line((f"{'':<12}{'input':>11}{'cached':>8}{'output':>10}{'cost':>10}", "muted")))
    desk.chronicle.draw(lambda _: [BLANK, head, *itertools.starmap(row, spent)])


async def _retry(desk: Desk, words: str) -> None:
    desk.start(desk.session.retry)


async def _init(desk: Desk, words: str) -> None:
    desk.start(desk.session.draft_guidance)


async def _export(desk: Desk, words: str) -> None:
    desk.say(f"Exported to {await desk.session.export(Path(words) if words else None)}")


async def _resume(desk: Desk, words: str) -> None:
    desk.require_idle()
    session = desk.session
    saved = await asyncio.to_thread(sessions.saved, session.forge.home)
    choices = [
        Choice(past.title, time.strftime("%d %b %H:%M", time.localtime(past.modified)), past.id)
        for past in saved
        if past.id != session.log.id
    ]
    if words and words not in (past.id for past in saved):
        raise KouraiError(f"This project has no session {words}. /resume alone lists them.")
    if not (words or choices):
        desk.say("This project has no earlier session.")
    elif chosen := words or await desk.show(Picker("Resume a session", choices)):

        async def reopen() -> None:
            await session.clear()
            session.progress.meter.reset()
            desk.last_result = None
            desk.replay(await session.open(chosen))

        await desk.hold(reopen)


async def _permissions(desk: Desk, words: str) -> None:
    bench = await desk.session.bench()
    sandbox = await asyncio.to_thread(lambda: bench.sandbox.name)
    await desk.show(PermissionsScreen(desk, bench.toolbox.gate, sandbox))


async def _board(desk: Desk, words: str) -> None:
    if order := await desk.show(BoardScreen(desk)):
        desk.enqueue(order)


async def _trust(desk: Desk, words: str) -> None:
    desk.require_idle()
    root = paths.project_root(desk.session.start)
    if words == "off":
        await asyncio.to_thread(trust.revoke, root)
        await setup.reconfigure(desk)
        desk.say("This project's settings are no longer trusted.")
        return
    if not (asked := (await asyncio.to_thread(config.load, desk.session.start)).untrusted):
        desk.say("This project asks for nothing that needs your trust.")
        return
    text = "\n".join(f"{key} = {json.dumps(value, default=str)}" for key, value in asked.items())
    # All of it goes in the transcript first, where it can be scrolled however long it is.
    desk.chronicle.draw(lambda width: [BLANK, *wrap((text, "warn"), width, "  ")])
    if words == "yes":
        await asyncio.to_thread(trust.grant, root, asked)
        await setup.reconfigure(desk)
        desk.say("These settings are trusted until they change. /trust off takes it back.")
    else:
        desk.say(
            f"{config.PROJECT_FILE} asks for these, which can run programs. /trust yes agrees."
        )


async def _theme(desk: Desk, words: str) -> None:
    choices = dict.fromkeys(themes.names(), "") | {"forge": "dark", "marble": "light"}
    if name := await _one_of(desk, "theme", words, choices, desk.app.theme):
        themes.apply(desk.app, name)
        await asyncio.to_thread(config.save, {"ui.theme": name})


async def _copy(desk: Desk, words: str) -> None:
    commits = desk.last_result.commits if desk.last_result else ()
    found = [("commit message", commit.text) for commit in commits]
    found += itertools.islice(desk.chronicle.copyable(), 200)
    choices = [Choice(text, kind, text) for kind, text in found]
    if text := await desk.show(Picker("Copy", choices)):
        desk.copy(text)


async def _quit(desk: Desk, words: str) -> None:
    desk.app.exit()


COMMANDS = (
    Command("help", "Keys and commands", _help),
    Command("diff", "Review the waiting result, or see the work so far", settling.diff),
    Command("accept", "Write the waiting result into your files", settling.accept),
    Command("discard", "Throw the waiting result away", settling.discard),
    Command("undo", "Reverse the last accept; again for the one before", settling.undo),
    Command("retry", "Go on with an order that was stopped", _retry),
    Command("model", "Choose a provider and model, or add a key", _model, "[PROVIDER/ID]"),
    Command("tier", "Choose cheap, standard or smart models", _tier, "[TIER]"),
    Command("budget", "Show or set this session's spending cap", _budget, "[USD|off]"),
    Command("cost", "Tokens, cache hits and cost by agent", _cost),
    Command("yolo", "Switch the read-back off or on", _yolo),
    Command("compact", "Summarise the conversation to free context", _compact),
    Command("clear", "Begin a new conversation", _clear),
    Command("resume", "Reopen an earlier session", _resume, "[ID]"),
    Command("export", "Write this session as Markdown", _export, "[PATH]"),
    Command("copy", "Copy a message, code block, command or commit message", _copy),
    Command("open", "View a file", viewer.command, "[PATH]"),
    Command("init", "Draft an AGENTS.md for this project", _init),
    Command("board", "The project's issue board", _board),
    Command("permissions", "Show and edit the permission rules", _permissions),
    Command("trust", "Show and trust this project's own settings", _trust, "[yes|off]"),
    Command("theme", "Choose the colours", _theme, "[NAME]"),
    Command("quit", "Leave; a waiting result is kept", _quit),
)
