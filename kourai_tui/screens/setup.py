"""The set-up screens: choose a provider, add its key, pick a model and test the connection."""

import asyncio
import dataclasses
from collections.abc import Awaitable
from typing import Any, TypeVar

from kourai_tui.core.errors import KouraiError
from kourai_tui.providers import catalog
from kourai_tui.providers.models import Service, built_in, check, list_models
from kourai_tui.screens.desk import Desk
from kourai_tui.screens.dialogs import Choice, Dialog, Line, Picker
from kourai_tui.state import config, keys
from kourai_tui.state.settings import ProviderSettings, Settings

T = TypeVar("T")
_OTHER = "custom"


class _GaveUp(Exception):
    """The user pressed Esc."""


async def name_model(desk: Desk) -> None:
    """Put the model in the status line, or say how to add one."""
    models = desk.session.models
    hint, name, source = await asyncio.to_thread(
        lambda: (models.hint, models.name("techne"), models.key_source)
    )
    desk.meters.model, desk.meters.key_source = "" if hint else name, source
    if hint:
        desk.say(hint, "warning")


async def probe_sandbox(desk: Desk) -> None:
    sandbox = (await desk.session.bench()).sandbox
    desk.meters.sandboxed = await asyncio.to_thread(lambda: sandbox.available)


async def reconfigure(desk: Desk, **flags: Any) -> None:
    await desk.hold(lambda: desk.session.reconfigure(**flags))
    await name_model(desk)
    desk.spawn(desk.session.warm)
    desk.spawn(lambda: probe_sandbox(desk))


async def switch(desk: Desk, model: str, address: str = "") -> None:
    """Use this model from now on. An address set for one provider never gets another's key."""
    provider = model.partition("/")[0]
    if not (address or model.startswith(("claude-", "gpt-"))):
        catalog.find(provider, desk.session.settings)
    changes: dict[str, Any] = {"model": model}
    flags = dict(changes)
    if address or provider != _current(desk):
        changes["base_url"], flags["base_url"] = None, ""
    if address:
        changes[f"providers.{provider}.base_url"] = address
    await asyncio.to_thread(config.save, changes)
    await reconfigure(desk, **flags)
    if desk.meters.model:
        desk.say(f"The model is now {desk.meters.model}.")


async def run(desk: Desk) -> None:
    """Nothing is saved until the model has answered, or the user says to save it anyway."""
    try:
        name = await _answer(desk, await asyncio.to_thread(_providers, desk))
        while not await _attempt(desk, name):
            pass
    except _GaveUp:
        return


def _current(desk: Desk) -> str:
    return desk.session.models.name("techne").partition("/")[0]


def _providers(desk: Desk) -> Picker[str]:
    def state(service: Service) -> str:
        if service.local:
            return f"on this machine, {service.host}"
        if service.name == _current(desk) and desk.meters.model:
            return f"in use: {desk.meters.model}"
        source = keys.source(service.name, service.key_env)
        return f"key from {source}" if source else "needs a key"

    choices = [Choice(service.label, state(service), service.name) for service in built_in()]
    known = {choice.value for choice in choices} | {_OTHER}
    own = desk.session.settings.providers.items()
    choices += [Choice(name, mine.base_url, name) for name, mine in own if name not in known]
    choices.append(Choice("Another server", "any OpenAI-compatible address", _OTHER))
    choices.sort(key=lambda choice: choice.value != _current(desk))
    return Picker("Set up a model · 1 of 3 · provider", choices)


async def _attempt(desk: Desk, name: str) -> bool:
    """False means that the user wants another try."""
    settings = desk.session.settings
    try:
        settings, address = await _address(desk, name, settings)
        base_url = address or (settings.base_url if name == _current(desk) else "")
        service = catalog.find(name, settings, base_url)
        key = await _key(desk, service)
        listing = list_models(name, key=key, base_url=base_url, settings=settings)
        try:
            ids, problem = await _wait(desk, f"Asking {service.title} for its models…", listing), ""
        except KouraiError as error:
            if not await _go_on(desk, str(error), "Type a model's id myself"):
                return False
            ids, problem = [], "Type the model's id."
        choices = [Choice(model, "", model) for model in ids]
        if service.ranks and not service.moved:
            choices.insert(0, Choice("By tier", f"a model for each agent; now {settings.tier}", ""))
        title = "Set up a model · 3 of 3 · model"
        model = await _answer(desk, Picker(title, choices, problem, typed=str))
        trial = check(name, model, key=key, base_url=base_url, settings=settings)
        checked = await _wait(desk, "Testing the connection…", trial)
    except KouraiError as error:
        await _go_on(desk, str(error))
        return False
    if not checked.ok and not await _go_on(desk, checked.message, "Save it anyway"):
        return False
    if key:
        desk.say(f"The key is kept in {await asyncio.to_thread(keys.store, name, key)}.")
    desk.say(checked.message, "info" if checked.ok else "warning")
    await switch(desk, f"{name}/{model}" if model else name, address)
    return True


async def _address(desk: Desk, name: str, settings: Settings) -> tuple[Settings, str]:
    """The address, where the user gives a new one, and settings that know the provider."""
    own = settings.providers.get(name, ProviderSettings())
    service = None if name == _OTHER else catalog.find(name, settings)
    if service and not service.local:
        return settings, ""
    usual = service.base_url if service else own.base_url
    note = "The server's address" + ", such as http://localhost:8000/v1" * (not service)
    address = await _answer(desk, Line("Set up a model · 2 of 3 · address", note, usual))
    settings = dataclasses.replace(settings, providers={**settings.providers, name: own})
    return settings, "" if address == usual else address


async def _key(desk: Desk, service: Service) -> str:
    if service.local:
        return ""
    source = await asyncio.to_thread(keys.source, service.name, service.key_env)
    note = "Paste the key. It goes into the system keyring, or a file that only you can read."
    if source:
        note += f"\nLeave this empty to use the key from {source}."
        note += " While that variable is set, it outranks a pasted key." * source.startswith("$")
    elif not service.needs_key:
        note += "\nLeave this empty if the server needs none."
    key = await _answer(desk, Line("Set up a model · 2 of 3 · key", note, secret=True))
    return keys.remember(keys.validated(key)) if key else ""


async def _go_on(desk: Desk, problem: str, anyway: str = "") -> bool:
    choices = [Choice("Try again", "", False)] + [Choice(anyway, "", True)] * bool(anyway)
    return await _answer(desk, Picker("That did not work", choices, (problem, "bad"), search=False))


async def _answer(desk: Desk, dialog: Dialog[T]) -> T:
    if (answer := await desk.show(dialog)) is None:
        raise _GaveUp
    return answer


async def _wait(desk: Desk, words: str, work: Awaitable[T]) -> T:
    dialog = Dialog[None]("Set up a model", words)
    task = asyncio.ensure_future(work)
    await desk.app.push_screen(dialog, lambda _: None if task.done() else _cancel(task))
    try:
        await asyncio.wait((task,))
    finally:
        task.cancel()
    if task.cancelled():
        raise _GaveUp
    dialog.finish(None)
    return task.result()


def _cancel(task: asyncio.Future[Any]) -> None:
    task.cancel()
