"""Mneme: groups the diff into commit messages. Committing is the user's job."""

import asyncio
import dataclasses

from kourai_tui.agents import commits
from kourai_tui.agents.bench import Bench
from kourai_tui.agents.brief import Brief, Report, prompt
from kourai_tui.core.plaintext import clip, count
from kourai_tui.forge import diff, history


async def run(brief: Brief, bench: Bench) -> Report:
    files, patch = await asyncio.to_thread(_changes, brief, bench)
    if not files:
        return Report("mneme", "Nothing to commit", "There are no changes to commit.")
    reply = ""
    if bench.has_model:
        orders = "\n".join(bench.forge.ledger.orders) or brief.order
        coder = [report.text for report in brief.reports if report.agent == "techne"][:1]
        parts = [f"# Order\n{clip(orders, 2000)}", *(f"# The coder's note\n{t}" for t in coder)]
        parts += [f"# Diff\n{clip(patch, 40_000)}", "# Files to commit\n" + "\n".join(files)]
        text = "\n\n".join(parts)
        reply = await bench.caller.once("mneme", prompt("mneme"), text)
        if faults := commits.problems(reply, files, bench.settings.slop):
            text += f"\n\n# Your draft\n{reply}\n\n# Write it again, and mend this\n"
            reply = await bench.caller.once("mneme", prompt("mneme"), text + "\n".join(faults[:20]))
    messages = commits.repair(reply, files, bench.settings.slop)
    summary = count(len(messages), "commit message")
    summary += " (mended by rule)" * bool(commits.problems(reply, files, bench.settings.slop))
    text = "\n\n".join(message.text for message in messages)
    return Report("mneme", summary, text, data={"commits": list(map(dataclasses.asdict, messages))})


def _changes(brief: Brief, bench: Bench) -> tuple[list[str], str]:
    """The forge's work; or, when she is asked alone and there is none, the user's own."""
    diffs = bench.forge.changes()
    if diffs or not brief.leads("mneme"):
        files = commits.committable([file.path for file in diffs])
        return files, diff.unified([file for file in diffs if file.path in files])
    own = history.uncommitted(bench.forge.checkout.path, bench.readable())
    return commits.committable(list(own.status)), own.patch
