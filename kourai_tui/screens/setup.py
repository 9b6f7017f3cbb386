"""The set-up screens: choose a provider, add its key, pick a model and test the connection."""

import asyncio
import dataclasses
from collections.abc import Awaitable
from typing import Any, TypeVar

from kourai_tui.core.errors import KouraiError
from kourai_tui.providers import catalog
from kourai_tui.providers.models import Service, built_in, check, list_models
from kourai_tui.screens.controller import Controller
from kourai_tui.screens.dialogs import Choice, Dialog, InputDialog, Picker
from kourai_tui.state import config, keys
from kourai_tui.state.settings import ProviderSettings, Settings

T = TypeVar("T")
_OTHER = "custom"


class _GaveUp(Exception):
    """The user pressed Esc."""


async def name_model(controller: Controller) -> None:
    """Put the model in the status line, or say how to add one."""
    models = controller.session.models
    hint, name, source = await asyncio.to_thread(
        lambda: (models.hint, models.name("techne"), models.key_source)
    )
    controller.meters.model, controller.meters.key_source = "" if hint else name, source
    if hint:
        controller.say(hint, "warning")


async def probe_sandbox(controller: Controller) -> None:
    sandbox = (await controller.session.bench()).sandbox
    controller.meters.sandboxed = await asyncio.to_thread(lambda: sandbox.available)


async def reconfigure(controller: Controller, **flags: Any) -> None:
    await controller.hold(lambda: controller.session.reconfigure(**flags))
    await name_model(controller)
    controller.spawn(controller.session.warm)
    controller.spawn(lambda: probe_sandbox(controller))


async def switch(controller: Controller, model: str, address: str = "") -> None:
    """Use this model from now on. An address set for one provider never gets another's key."""
    provider = model.partition("/")[0]
    if not (address or model.startswith(("claude-", "gpt-"))):
        catalog.find(provider, controller.session.settings)
    changes: dict[str, Any] = {"model": model}
    flags = dict(changes)
    if address or provider != _current(controller):
        changes["base_url"], flags["base_url"] = None, ""
    if address:
        changes[f"providers.{provider}.base_url"] = address
    await asyncio.to_thread(config.save, changes)
    await reconfigure(controller, **flags)
    if controller.meters.model:
        controller.say(f"The model is now {controller.meters.model}.")


async def run(controller: Controller) -> None:
    """Nothing is saved until the model has answered, or the user says to save it anyway."""
    try:
        name = await _answer(controller, await asyncio.to_thread(_providers, controller))
        while not await _attempt(controller, name):
            pass
    except _GaveUp:
        return


def _current(controller: Controller) -> str:
    return controller.session.models.name("techne").partition("/")[0]


def _providers(controller: Controller) -> Picker[str]:
    def state(service: Service) -> str:
        if service.local:
            return f"on this machine, {service.host}"
        if service.name == _current(controller) and controller.meters.model:
            return f"in use: {controller.meters.model}"
        source = keys.source(service.name, service.key_env)
        return f"key from {source}" if source else "needs a key"

    choices = [Choice(service.label, state(service), service.name) for service in built_in()]
    known = {choice.value for choice in choices} | {_OTHER}
    own = controller.session.settings.providers.items()
    choices += [Choice(name, mine.base_url, name) for name, mine in own if name not in known]
    choices.append(Choice("Another server", "any OpenAI-compatible address", _OTHER))
    choices.sort(key=lambda choice: choice.value != _current(controller))
    return Picker("Set up a model · 1 of 3 · provider", choices)


async def _attempt(controller: Controller, name: str) -> bool:
    """False means that the user wants another try."""
    settings = controller.session.settings
    try:
        settings, address = await _address(controller, name, settings)
        base_url = address or (settings.base_url if name == _current(controller) else "")
        service = catalog.find(name, settings, base_url)
        key = await _key(controller, service)
        listing = list_models(name, key=key, base_url=base_url, settings=settings)
        try:
            ids, problem = (
                await _wait(controller, f"Asking {service.title} for its models…", listing),
                "",
            )
        except KouraiError as error:
            if not await _go_on(controller, str(error), "Type a model's id myself"):
                return False
            ids, problem = [], "Type the model's id."
        choices = [Choice(model, "", model) for model in ids]
        if service.ranks and not service.moved:
            choices.insert(0, Choice("By tier", f"a model for each agent; now {settings.tier}", ""))
        title = "Set up a model · 3 of 3 · model"
        model = await _answer(controller, Picker(title, choices, problem, typed=str))
        trial = check(name, model, key=key, base_url=base_url, settings=settings)
        checked = await _wait(controller, "Testing the connection…", trial)
    except KouraiError as error:
        await _go_on(controller, str(error))
        return False
    if not checked.ok and not await _go_on(controller, checked.message, "Save it anyway"):
        return False
    if key:
        controller.say(f"The key is kept in {await asyncio.to_thread(keys.store, name, key)}.")
    controller.say(checked.message, "info" if checked.ok else "warning")
    await switch(controller, f"{name}/{model}" if model else name, address)
    return True


async def _address(controller: Controller, name: str, settings: Settings) -> tuple[Settings, str]:
    """The address, where the user gives a new one, and settings that know the provider."""
    own = settings.providers.get(name, ProviderSettings())
    service = None if name == _OTHER else catalog.find(name, settings)
    if service and not service.local:
        return settings, ""
    usual = service.base_url if service else own.base_url
    note = "The server's address" + ", such as http://localhost:8000/v1" * (not service)
    address = await _answer(
        controller, InputDialog("Set up a model · 2 of 3 · address", note, usual)
    )
    settings = dataclasses.replace(settings, providers={**settings.providers, name: own})
    return settings, "" if address == usual else address


async def _key(controller: Controller, service: Service) -> str:
    if service.local:
        return ""
    source = await asyncio.to_thread(keys.source, service.name, service.key_env)
    note = "Paste the key. It goes into the system keyring, or a file that only you can read."
    if source:
        note += f"\nLeave this empty to use the key from {source}."
        note += " While that variable is set, it outranks a pasted key." * source.startswith("$")
    elif not service.needs_key:
        note += "\nLeave this empty if the server needs none."
    key = await _answer(controller, InputDialog("Set up a model · 2 of 3 · key", note, secret=True))
    return keys.remember(keys.validated(key)) if key else ""


async def _go_on(controller: Controller, problem: str, anyway: str = "") -> bool:
    choices = [Choice("Try again", "", False)] + [Choice(anyway, "", True)] * bool(anyway)
    return await _answer(
        controller, Picker("That did not work", choices, (problem, "bad"), search=False)
    )


async def _answer(controller: Controller, dialog: Dialog[T]) -> T:
    if (answer := await controller.show(dialog)) is None:
        raise _GaveUp
    return answer


async def _wait(controller: Controller, words: str, work: Awaitable[T]) -> T:
    dialog = Dialog[None]("Set up a model", words)
    task = asyncio.ensure_future(work)
    await controller.app.push_screen(dialog, lambda _: None if task.done() else _cancel(task))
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
