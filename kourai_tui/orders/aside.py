"""Answers a question from the user's own files, while another Kourai holds the forge."""

import asyncio
import dataclasses

from kourai_tui.agents import hephaestus, wording
from kourai_tui.agents.bench import Bench
from kourai_tui.agents.brief import Brief
from kourai_tui.core import cast
from kourai_tui.events import Notice, Result, Routed, StageFinished, StageStarted
from kourai_tui.forge.forge import Forge
from kourai_tui.orders import outcome

_NOTE = "The forge is in use, so this is answered from your own files."


def may_answer(order: str) -> bool:
    """Judged by its words, so that any other order is turned away without a card."""
    agent, words = cast.addressee(order)
    return agent == "hephaestus" if agent else wording.job(words) == "question"


async def answer(routed: Routed, bench: Bench) -> Result:
    """Without the remote tools, Hephaestus has none that changes a file."""
    settings = dataclasses.replace(bench.settings, machines={}, agents={}, peers={}, mcpServers={})

    def build() -> Bench:
        forge = Forge(bench.forge.start, in_place=True, home=bench.forge.home)
        parts = (forge, settings, bench.caller, bench.memory, bench.ask)
        return Bench(*parts, headless=bench.headless, remote=bench.remote)

    own = await asyncio.to_thread(build)
    own.steering, own.toolbox.gate.session_rules = bench.steering, bench.toolbox.gate.session_rules
    for event in (routed, Notice(_NOTE), StageStarted("hephaestus")):
        bench.emit(event)
    try:
        report = await hephaestus.run(Brief(routed.order, routed.pipeline, routed.readback), own)
    except BaseException:
        bench.emit(StageFinished("hephaestus", "interrupted", "Stopped"))
        raise
    bench.emit(StageFinished("hephaestus", report.outcome, report.summary, {"text": report.text}))
    return outcome.result_of([report], (), None)
