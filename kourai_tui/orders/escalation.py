"""Hands a result that falls short to a stronger model, with what the proof found."""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from kourai_tui.agents.order import Order
from kourai_tui.conversation.meter import dollars
from kourai_tui.core import attempts_text
from kourai_tui.core.cancellation import despite_cancel
from kourai_tui.core.plaintext import paragraphs
from kourai_tui.events import Activity, Contribution, Notice, Result, Usage
from kourai_tui.forge.errors import ProjectBusy
from kourai_tui.forge.forge import Forge
from kourai_tui.proof.next_steps import follow_up, steps_for
from kourai_tui.providers.models import Models, for_all_agents

if TYPE_CHECKING:
    from kourai_tui.orders.session import Session

_HAND_OVER = (
    "Another model's work on this order is in the files, and its proof falls short. "
    "Mend or replace that work. If the order cannot be done honestly, say so."
)


async def if_needed(
    session: Session, order: Order, first: Result, mend: Callable[[Order], Awaitable[Result]]
) -> Result:
    """The result, or what the model in `settings.escalate` makes of it by way of `mend`."""
    revision = revision_for(order, first) if session.settings.escalate else None
    if not revision:
        return first
    caller = session.caller
    if session.project.in_place:  # its proof would take the first model's failures for old ones
        return _not_escalated(first, "Escalation needs a forge. Leave out --in-place.")
    if caller.budget is not None and caller.meter.against_budget >= caller.budget:
        return _not_escalated(first, "The budget is spent.")
    usual = caller.models
    models = for_all_agents(session.settings.escalate)
    stronger = Models(dataclasses.replace(session.config.settings, models=models))
    if stronger.hint:
        return _not_escalated(first, stronger.hint)

    cheap = Contribution(usual.name(order.lead), first.verdict, caller.meter.this_order)
    session.emit(
        Notice(f"The verdict is {first.verdict}, so {stronger.name(order.lead)} takes over.")
    )
    session.emit(Activity(f"Calling {stronger.name(order.lead)}"))
    conversations = (await session.runtime()).conversations
    caller.meter.this_order = Usage()
    caller.models = stronger
    try:
        last = await mend(revision)
        strong = Contribution(stronger.name(order.lead), last.verdict, caller.meter.this_order)
    finally:
        caller.models = usual
        caller.meter.this_order += cheap.usage
        conversations.start_afresh()  # so that the usual model goes on from what this one added
        await stronger.close()
    result = _credited(first, last, cheap, strong, is_waiting=bool(session.forge.waiting))
    if result.status == "done":  # what waits does not hold how an order was cut short
        await despite_cancel(asyncio.to_thread(_keep_credit, session.forge, result))
    return result


def _keep_credit(forge: Forge, credited: Result) -> None:
    """Have the waiting result say who did the work, as a later review shows it. It blocks."""
    with contextlib.suppress(ProjectBusy), forge.held():
        waiting = forge.waiting
        if waiting and waiting.proof == credited.proof:
            forge.record(
                result=dataclasses.replace(waiting, text=credited.text, work=credited.work)
            )


def _not_escalated(result: Result, why: str) -> Result:
    return dataclasses.replace(result, text=f"{result.text}\nNot escalated. {why}")


def revision_for(order: Order, result: Result) -> Order | None:
    """The order for the stronger model; None unless a model could mend what the proof found."""
    proof = result.proof
    if not proof or result.status != "done" or result.verdict not in ("failed", "unproven"):
        return None
    if result.verdict != "failed" and "environment" in proof.causes:
        return None
    mendable = [step for step in steps_for(proof) if step.action == "order"]
    if not mendable:
        return None
    text = "\n\n".join((order.text, _HAND_OVER, follow_up(proof, mendable[0])))
    stages = tuple(agent for agent in order.stages if agent != "metis")
    return Order(text, "revise", stages, order.kind)


def _credited(
    first: Result, last: Result, cheap: Contribution, strong: Contribution, *, is_waiting: bool
) -> Result:
    """The later result, saying who did the work and what each cost."""
    has_changed = bool(last.proof and first.proof and last.proof.tip != first.proof.tip)
    did = f"left it {last.verdict}" if has_changed else "changed nothing"
    if first.files and not is_waiting:
        did = "took the change back"
    who = f"{len(first.work)} attempts" if first.work else cheap.model
    credit = (
        f"{who} left it {first.verdict} ({dollars(cheap.usage.cost)}). "
        f"Then {strong.model} {did} ({dollars(strong.usage.cost)})."
    )
    work = (*(first.work or (cheap,)), strong)
    attempts = attempts_text.account_in(first.text)
    if last.files or not is_waiting:
        return dataclasses.replace(last, text=paragraphs(last.text, credit, attempts), work=work)
    headline = first.text.removesuffix(attempts).rstrip()
    text = paragraphs(headline, f"{credit}\n{last.text}", attempts)
    result = dataclasses.replace(first, text=text, work=work)
    if last.status == "done":
        return result
    return dataclasses.replace(result, status=last.status, exit_code=last.exit_code)
