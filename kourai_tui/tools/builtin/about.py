"""The tools with which Kourai explains itself: its manual, its log and its permissions."""

import asyncio
import json
import math
import re
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, get_args

from pydantic import Field

from kourai_tui.core import bundled
from kourai_tui.core.plaintext import clip, count
from kourai_tui.state import logs, paths
from kourai_tui.tools import arguments
from kourai_tui.tools.base import Args, Reply, ToolError, tool
from kourai_tui.tools.builtin import search
from kourai_tui.tools.call import Call

Level = Literal["debug", "info", "warning", "error"]
SECTIONS = 4
_FILLER = frozenset(("a", "an", "the", "how", "do", "i", "to", "is", "can", "what", "my", "it"))


class Help(Args):
    query: str = Field("", description="Keywords or a page's name; empty lists the pages")


class ReadLogs(Args):
    level: Level = Field("debug", description="This level and above")
    agent: str = ""
    minutes: float = Field(0, ge=0, le=1e7, description="Only the last so many")
    pattern: str = Field("", description="Regular expression")
    limit: int = Field(50, ge=1, le=500)


class PermissionsHelper(Args):
    tool: str = ""
    arguments: dict[str, Any] = Field(default_factory=dict)


@tool("Help", Help, limits="The 4 best sections, or one page; 16,000 characters.", read_only=True)
async def help(call: Call, args: Help) -> Reply:
    """Look something up in Kourai's own manual."""
    return Reply(clip(await asyncio.to_thread(_look_up, args.query), 16_000))


def _terms(text: str) -> list[str]:
    words = (word for word in re.findall(r"[a-z0-9]+", text.lower()) if word not in _FILLER)
    return [re.sub(r"(?<=...)(?:ing|ed|es|e|s)$", "", word) for word in words]


def _look_up(query: str) -> str:
    pages = {p.stem: p.read_text("utf-8") for p in sorted(bundled.DOCS.glob("*.md"))}
    if page := pages.get(query.strip().lower().removesuffix(".md")):
        return page
    sections = [
        (f"[{name}] {text.strip()}", _terms(text.partition("\n")[0]) * 3 + _terms(text))
        for name, page in pages.items()
        for text in re.split(r"(?m)^(?=#{2,3} )", page)
    ]
    scores = [0.0] * len(sections)
    for term in set(_terms(query)):
        hits = [terms.count(term) for _, terms in sections]
        rarity = math.log(1 + len(hits) / (1 + sum(map(bool, hits))))
        for n, (_, terms) in enumerate(sections):
            scores[n] += rarity * hits[n] / (hits[n] + 0.5 + len(terms) / 200)
    best = sorted((n for n, score in enumerate(scores) if score), key=lambda n: -scores[n])
    if best:
        return "\n\n".join(clip(sections[n][0], 3900) for n in best[:SECTIONS])
    titles = (
        f"{name}: {page.splitlines()[0].lstrip('# ')}" for name, page in pages.items() if page
    )
    return "\n".join(["Nothing matches. The pages:" if query else "The pages:", *titles])


@tool("Logs", ReadLogs, limits="500 records, 30,000 characters.", read_only=True)
async def read_logs(call: Call, args: ReadLogs) -> Reply:
    """Read the end of Kourai's own log (not the project's)."""
    pattern = await asyncio.to_thread(search.compiled, args.pattern, ignore_case=True)
    below = get_args(Level)[: get_args(Level).index(args.level)]
    since = (datetime.now(UTC) - timedelta(minutes=args.minutes)).isoformat(timespec="seconds")

    def select() -> list[str]:
        return [
            " ".join(str(r[key]) for key in ("time", "level", "agent", "message") if r.get(key))
            for r in logs.records(paths.log_file())
            if r.get("level") not in below
            and args.agent.lower() in ("", r.get("agent"))
            and (not args.minutes or str(r.get("time")) >= since)
            and pattern.search(str(r.get("message")), timeout=1, concurrent=True)
        ][-args.limit :]

    rows = await asyncio.to_thread(select)
    return Reply(clip("\n".join(rows), 30_000) or "No records match.", count(len(rows), "record"))


@tool("Permissions", PermissionsHelper, limits="Runs nothing and asks nobody.", read_only=True)
async def permissions_helper(call: Call, args: PermissionsHelper) -> Reply:
    """Show the permission policy or, given a tool and its arguments, its verdict and why."""
    gate, sandbox = call.shared.gate, call.shared.sandbox
    if args.tool:
        if not (asked := call.shared.tools.get(args.tool)):
            raise ToolError(f"No tool is named {args.tool!r}: {', '.join(call.shared.tools)}.")
        claim = arguments.parse(asked, json.dumps(args.arguments)).claim()
        decision = await asyncio.to_thread(gate.judge, asked.name, claim)
        return Reply(f"{decision.action}: {decision.reason}", decision.action)
    rows = [
        "Never allowed: paths outside the forge, writes into .git, .env files and key folders, "
        "wiping / or the home folder, fork bombs, git push, git stash.",
        f"Mode: {gate.mode}",
        f"Sandbox: {sandbox.name} {sandbox.reason}".strip(),
        "Rules, first match wins:",
    ]
    rules = [f"{rule.action} {rule.text} ({rule.scope})" for rule in gate.rules()]
    return Reply("\n".join(rows + (rules or ["none"])), gate.mode)
