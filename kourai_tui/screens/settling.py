"""The commands that show and settle the waiting result."""

import asyncio
import weakref

from kourai_tui.core.errors import KouraiError
from kourai_tui.events import Result
from kourai_tui.screens.desk import Desk
from kourai_tui.screens.review import Decision, Review, doubt_about, doubt_about_discarding
from kourai_tui.widgets.draft import Draft

_REVISERS = ("techne", "dokimasia", "kallos", "mneme")
_drafts: weakref.WeakKeyDictionary[Desk, Draft] = weakref.WeakKeyDictionary()


async def diff(desk: Desk, words: str) -> None:
    session = desk.session
    if not (diffs := await session.diff()):
        desk.say("No change is waiting.")
        return
    applied = desk.last_result if session.settings.in_place else None
    result = None if desk.busy else session.waiting or applied
    draft = _drafts.get(desk)
    if not draft or (draft.diffs, draft.result) != (diffs, result):
        draft = _drafts[desk] = await asyncio.to_thread(Draft, diffs, result)
    if isinstance(desk.app.screen, Review):
        return
    decision = await desk.show(Review(draft, desk.keys, bool(result and session.waiting)))
    if not decision:
        return
    if decision.action == "send_back":
        desk.start(lambda: session.order(decision.order, _REVISERS))
    else:
        await desk.hold(lambda: _settle(desk, draft, decision))
    _drafts.pop(desk, None)


async def accept(desk: Desk, words: str) -> None:
    doubt = doubt_about(await _waiting(desk))
    if not doubt or await desk.show(doubt):
        await desk.hold(desk.session.accept)


async def discard(desk: Desk, words: str) -> None:
    if await desk.show(doubt_about_discarding(await _waiting(desk))):
        await desk.hold(desk.session.discard)


async def undo(desk: Desk, words: str) -> None:
    await desk.hold(desk.session.undo)


async def _waiting(desk: Desk) -> Result:
    desk.require_idle()
    await asyncio.to_thread(desk.session.forge.refresh)
    if not desk.session.waiting:
        raise KouraiError("No result is waiting.")
    return desk.session.waiting


async def _settle(desk: Desk, draft: Draft, decision: Decision) -> None:
    session = desk.session
    # Another Kourai in this project may have worked while the review was open.
    if await session.diff() != draft.diffs:
        raise KouraiError("The waiting result changed during the review. Look again with /diff.")
    await (session.accept(decision.selection) if decision.action == "accept" else session.discard())
