"""Techne: changes the code."""

import asyncio

from kourai_tui.agents.bench import Bench
from kourai_tui.agents.brief import Brief, Report
from kourai_tui.core.plaintext import clip, count
from kourai_tui.forge import diff
from kourai_tui.tools import skills


async def run(brief: Brief, bench: Bench) -> Report:
    before, files = await asyncio.gather(
        asyncio.to_thread(bench.forge.snapshot), bench.repo_map("techne", brief.order)
    )
    skill = await asyncio.to_thread(skills.invoked, brief.order, bench.forge.checkout.path)
    if waiting := await asyncio.to_thread(bench.forge.diff, bench.forge.ledger.base, before):
        # After a restart or a change of model she has no history of her own work.
        files += f"\n\n# The change so far\n```diff\n{clip(diff.unified(waiting), 3000)}\n```"
    if brief.request or not skill:
        work = await bench.work("techne", brief, brief.request, extra=files)
    if skill:
        work = await bench.follow("techne", *skill)
    after = await asyncio.to_thread(bench.forge.snapshot)
    changed = [file.path for file in await asyncio.to_thread(bench.forge.diff, before, after)]
    summary = f"Changed {count(len(changed), 'file')}" if changed else "Changed nothing"
    summary += f"; stopped because {work.stopped}" * bool(work.stopped)
    data = {"files": changed} | ({"show": True} if skill else {})  # a sub-session is not streamed
    return Report("techne", summary, work.text, work.outcome, data)
