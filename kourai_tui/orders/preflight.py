"""Tells the user what the tests lack in the copy, and lets them grant it with one key."""

import asyncio
from typing import Literal

from kourai_tui.agents.runtime import Runtime
from kourai_tui.events import Choose, Notice
from kourai_tui.proof.measurements import Measurements
from kourai_tui.proof.preflight import check, lacks
from kourai_tui.state import grants

GRANT = "Grant this, for this project from now on"
GO_WITHOUT = "Go on without it; the result will be unproven"

Decision = Literal["go_on", "granted", "cancelled"]


async def run(runtime: Runtime, measurements: Measurements) -> Decision:
    """Look at the untouched project's tests. After a grant, the settings must be read again."""
    blocked = await check.quick_look(measurements)
    if not blocked:
        return "go_on"
    user = runtime.user
    on_offer = {lack for lack in blocked.lacks if lack.can_be_granted}
    ports = {lack for lack in on_offer if lack.kind == "port"}
    if ports and (limit := await asyncio.to_thread(lambda: runtime.sandbox.ports_limit)):
        runtime.emit(Notice(limit, "warning"))
        on_offer -= ports
    # A client of one of Kourai's servers is not the one to open this machine up.
    if user.headless or user.remote or on_offer <= user.not_to_offer:
        runtime.emit(Notice("\n".join(lacks.advice(blocked.lacks)), "warning"))
        return "go_on"
    rows = ["Some tests cannot run in the private copy. They need:"]
    rows += [f"• {lack}" for lack in blocked.lacks]
    answer = await user.ask(Choose("dokimasia", "\n".join(rows), (GRANT, GO_WITHOUT)))
    if answer is None:
        return "cancelled"
    user.not_to_offer.update(on_offer)
    if answer != GRANT and answer.strip().lower() not in ("y", "yes", "grant"):
        runtime.emit(Notice("Nothing was granted, so the result will be unproven."))
        return "go_on"
    await asyncio.to_thread(grants.add, runtime.project.root, lacks.as_settings(on_offer))
    granted = "; ".join(lacks.config_lines(on_offer))
    runtime.emit(Notice(f"Granted: {granted}. /trust off takes it back."))
    return "granted"
