"""The commands that show and settle the waiting result."""

import asyncio
import weakref

from kourai_tui.core.errors import KouraiError
from kourai_tui.events import Result
from kourai_tui.screens.controller import Controller
from kourai_tui.screens.review import Review, ReviewDecision, doubt_about, doubt_about_discarding
from kourai_tui.widgets.review_draft import ReviewDraft

_REVISERS = ("techne", "dokimasia", "kallos", "mneme")
_drafts: weakref.WeakKeyDictionary[Controller, ReviewDraft] = weakref.WeakKeyDictionary()


async def diff(controller: Controller, words: str) -> None:
    session = controller.session
    if not (diffs := await session.diff()):
        controller.say("No change is waiting.")
        return
    applied = controller.last_result if session.settings.in_place else None
    result = None if controller.busy else session.waiting or applied
    draft = _drafts.get(controller)
    if not draft or (draft.diffs, draft.result) != (diffs, result):
        draft = _drafts[controller] = await asyncio.to_thread(ReviewDraft, diffs, result)
    if isinstance(controller.app.screen, Review):
        return
    decision = await controller.show(
        Review(draft, controller.keys, bool(result and session.waiting))
    )
    if not decision:
        return
    if decision.action == "send_back":
        controller.start(lambda: session.order(decision.order, _REVISERS))
    else:
        await controller.hold(lambda: _settle(controller, draft, decision))
    _drafts.pop(controller, None)


async def accept(controller: Controller, words: str) -> None:
    doubt = doubt_about(await _waiting(controller))
    if not doubt or await controller.show(doubt):
        await controller.hold(controller.session.accept)


async def discard(controller: Controller, words: str) -> None:
    if await controller.show(doubt_about_discarding(await _waiting(controller))):
        await controller.hold(controller.session.discard)


async def undo(controller: Controller, words: str) -> None:
    await controller.hold(controller.session.undo)


async def _waiting(controller: Controller) -> Result:
    controller.require_idle()
    await asyncio.to_thread(controller.session.forge.refresh)
    if not controller.session.waiting:
        raise KouraiError("No result is waiting.")
    return controller.session.waiting


async def _settle(controller: Controller, draft: ReviewDraft, decision: ReviewDecision) -> None:
    session = controller.session
    # Another Kourai in this project may have worked while the review was open.
    if await session.diff() != draft.diffs:
        raise KouraiError("The waiting result changed during the review. Look again with /diff.")
    await (session.accept(decision.selection) if decision.action == "accept" else session.discard())
