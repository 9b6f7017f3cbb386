"""Metis: reads the project and writes the spec."""

import asyncio
import dataclasses

from kourai_tui.agents import aidos, recent
from kourai_tui.agents.bench import Bench
from kourai_tui.agents.brief import Brief, Report
from kourai_tui.events import ApproveSpec, Message


async def run(brief: Brief, bench: Bench) -> Report:
    state, files = await asyncio.gather(
        asyncio.to_thread(recent.overview, bench.forge), bench.repo_map("metis", brief.order)
    )
    work = await bench.work("metis", brief, extra=f"{state}\n\n{files}")
    if work.stopped or not work.text.strip():
        return Report("metis", f"No spec: {work.stopped or 'the reply was empty'}", "", "stopped")
    [screened] = await aidos.screen_texts([work.text], "spec", bench, brief)
    work = dataclasses.replace(work, text=screened)
    asks = bench.settings.approve_spec and not (bench.settings.yolo or bench.headless)
    if not (asks and "techne" in brief.pipeline):
        return Report("metis", "Spec written", work.text)
    spec = await bench.ask(ApproveSpec(work.text))
    if spec is None:
        return Report("metis", "Spec turned down", work.text, "stopped", {"rejected": True})
    edited = spec.strip() != work.text.strip()
    if edited:
        bench.emit(Message("metis", f"The spec, as you edited it:\n\n{spec}"))
    summary = "Spec edited and approved" if edited else "Spec approved"
    return Report("metis", summary, spec, data={"approved": True, "edited": edited})
