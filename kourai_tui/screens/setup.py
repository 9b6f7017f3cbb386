"""The set-up screens: choose a provider, add its key, pick a model and test the connection."""

import asyncio
import dataclasses
from collections.abc import Awaitable
from typing import TypeVar

from kourai_tui.core.errors import KouraiError
from kourai_tui.frontends.slash.frontend import Choice
from kourai_tui.frontends.slash.settings import current_provider, use_model
from kourai_tui.providers import catalog
from kourai_tui.providers.models import Service, built_in, check, list_models
from kourai_tui.screens.controller import Controller
from kourai_tui.screens.dialogs import Dialog, InputDialog, Picker
from kourai_tui.state import keys
from kourai_tui.state.settings import ProviderSettings, Settings

T = TypeVar("T")
# The provider's name for a server that is not in the catalogue.
_CUSTOM = "custom"


class _GaveUp(Exception):
    """The user pressed Esc."""


class _TryAgain(Exception):
    """Something failed, and the user wants to enter the address or the key again."""


async def run(controller: Controller) -> None:
    """Lead the user through the three steps.

    Nothing is saved until the model has answered, or the user says to save it anyway.
    """
    try:
        provider = await _answer(controller, await asyncio.to_thread(_provider_picker, controller))
        while True:
            try:
                await _connect(controller, provider)
                return
            except _TryAgain:
                continue
    except _GaveUp:
        return


def _provider_picker(controller: Controller) -> Picker[str]:
    """The built-in providers and the user's own, with the one in use first."""
    choices = [
        Choice(service.label, _state_of(controller, service), service.name)
        for service in built_in()
    ]
    listed = {choice.value for choice in choices} | {_CUSTOM}
    for name, own in controller.session.settings.providers.items():
        if name not in listed:
            choices.append(Choice(name, own.base_url, name))
    choices.append(Choice("Another server", "any OpenAI-compatible address", _CUSTOM))
    in_use = current_provider(controller.session)
    choices.sort(key=lambda choice: choice.value != in_use)
    return Picker("Set up a model · 1 of 3 · provider", choices)


def _state_of(controller: Controller, service: Service) -> str:
    """A few words on how ready a provider is."""
    if service.local:
        return f"on this machine, {service.host}"
    if service.name == current_provider(controller.session) and controller.status.model:
        return f"in use: {controller.status.model}"
    source = keys.source(service.name, service.key_env)
    return f"key from {source}" if source else "needs a key"


async def _connect(controller: Controller, provider: str) -> None:
    """Ask for the address, the key and the model, test them, and save them."""
    settings = controller.session.settings
    try:
        new_address = ""
        service = None if provider == _CUSTOM else catalog.find(provider, settings)
        if service is None or service.local:
            settings = _knowing(settings, provider)
            new_address = await _ask_address(controller, service, settings.providers[provider])
        base_url = new_address
        if not base_url and provider == current_provider(controller.session):
            base_url = settings.base_url

        service = catalog.find(provider, settings, base_url)
        key = await _ask_key(controller, service)
        listing = list_models(provider, key=key, base_url=base_url, settings=settings)
        model = await _ask_model(controller, service, listing)
        testing = check(provider, model, key=key, base_url=base_url, settings=settings)
        checked = await _wait_for(controller, testing, "Testing the connection…")
    except KouraiError as error:
        await _goes_on_despite(controller, str(error))
        raise _TryAgain from error
    if not checked.ok and not await _goes_on_despite(controller, checked.message, "Save it anyway"):
        raise _TryAgain

    if key:
        place = await asyncio.to_thread(keys.store, provider, key)
        controller.say(f"The key is kept in {place}.")
    controller.say(checked.message, "info" if checked.ok else "warning")
    await use_model(controller, f"{provider}/{model}" if model else provider, new_address)


def _knowing(settings: Settings, provider: str) -> Settings:
    """The settings with an entry for the provider, so that the catalogue accepts its name."""
    own = settings.providers.get(provider, ProviderSettings())
    return dataclasses.replace(settings, providers={**settings.providers, provider: own})


async def _ask_address(
    controller: Controller, service: Service | None, own: ProviderSettings
) -> str:
    """The server's new address; empty if the user keeps the one that is offered."""
    if service:
        offered = service.base_url
        note = "The server's address"
    else:
        offered = own.base_url
        note = "The server's address, such as http://localhost:8000/v1"
    dialog = InputDialog("Set up a model · 2 of 3 · address", note, offered)
    address = await _answer(controller, dialog)
    return "" if address == offered else address


async def _ask_key(controller: Controller, service: Service) -> str:
    """The key that the user pastes; empty if there is no new one."""
    if service.local:
        return ""
    source = await asyncio.to_thread(keys.source, service.name, service.key_env)
    note = "Paste the key. It goes into the system keyring, or a file that only you can read."
    if source:
        note += f"\nLeave this empty to use the key from {source}."
        if source.startswith("$"):
            note += " While that variable is set, it outranks a pasted key."
    elif not service.needs_key:
        note += "\nLeave this empty if the server needs none."
    key = await _answer(controller, InputDialog("Set up a model · 2 of 3 · key", note, secret=True))
    return keys.remember(keys.validated(key)) if key else ""


async def _ask_model(
    controller: Controller, service: Service, listing: Awaitable[list[str]]
) -> str:
    """The id that the user picks from the server's list or types; empty for a model by tier."""
    note = ""
    try:
        ids = await _wait_for(controller, listing, f"Asking {service.title} for its models…")
    except KouraiError as error:
        if not await _goes_on_despite(controller, str(error), "Type a model's id myself"):
            raise _TryAgain from error
        ids = []
        note = "Type the model's id."
    choices = [Choice(model, "", model) for model in ids]
    if service.ranks and not service.moved:
        tier = controller.session.settings.tier
        choices.insert(0, Choice("By tier", f"a model for each agent; now {tier}", ""))
    picker = Picker("Set up a model · 3 of 3 · model", choices, note, typed=str)
    return await _answer(controller, picker)


async def _goes_on_despite(controller: Controller, problem: str, way_on: str = "") -> bool:
    """Show a problem, and return whether the user chooses `way_on` rather than another try."""
    choices = [Choice("Try again", "", False)]
    if way_on:
        choices.append(Choice(way_on, "", True))
    picker = Picker("That did not work", choices, (problem, "bad"), search=False)
    return await _answer(controller, picker)


async def _answer(controller: Controller, dialog: Dialog[T]) -> T:
    """Show a dialog and return its answer. Esc ends the whole set-up."""
    answer = await controller.show(dialog)
    if answer is None:
        raise _GaveUp
    return answer


async def _wait_for(controller: Controller, work: Awaitable[T], words: str) -> T:
    """Show the words until the work is done. Esc cancels it, and ends the whole set-up."""
    dialog = Dialog[None]("Set up a model", words)
    task = asyncio.ensure_future(work)

    def dismissed(_: None) -> None:
        task.cancel()  # does nothing once the work is done

    await controller.app.push_screen(dialog, dismissed)
    try:
        await asyncio.wait((task,))
    finally:
        task.cancel()
    if task.cancelled():
        raise _GaveUp
    dialog.finish(None)
    return task.result()
