"""Techne: changes the code."""

import asyncio

from kourai_tui.agents.bench import Bench
from kourai_tui.agents.brief import Brief, Report
from kourai_tui.plaintext import count


async def run(brief: Brief, bench: Bench) -> Report:
    before, files = await asyncio.gather(
        asyncio.to_thread(bench.forge.snapshot), bench.repo_map("techne", brief.order)
    )
    work = await bench.work("techne", brief, brief.request, extra=files)
    after = await asyncio.to_thread(bench.forge.snapshot)
    changed = [diff.path for diff in await asyncio.to_thread(bench.forge.diff, before, after)]
    summary = f"Changed {count(len(changed), 'file')}" if changed else "Changed nothing"
    summary += f"; stopped because {work.stopped}" * bool(work.stopped)
    return Report("techne", summary, work.text, work.outcome, {"files": changed})
