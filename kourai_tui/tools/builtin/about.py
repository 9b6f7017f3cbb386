"""The tools with which Kourai explains itself: its log, its manual and its permissions."""

import asyncio
import json
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, get_args

from pydantic import Field

from kourai_tui.core.plaintext import clip, count
from kourai_tui.state import logs, paths
from kourai_tui.tools import arguments, doc_search
from kourai_tui.tools.base import Args, Reply, ToolError, tool
from kourai_tui.tools.builtin.search import compile_pattern
from kourai_tui.tools.call import Call

Level = Literal["debug", "info", "warning", "error"]
_LOG_CHARACTERS = 30_000
_HELP_CHARACTERS = 16_000


class Help(Args):
    """The arguments of `help`."""

    query: str = Field("", description="Keywords or a page's name; empty lists the pages")


class ReadLogs(Args):
    """The arguments of `read_logs`."""

    level: Level = Field("debug", description="This level and above")
    agent: str = ""
    minutes: float = Field(0, ge=0, le=1e7, description="Only the last so many")
    pattern: str = Field("", description="Regular expression")
    limit: int = Field(50, ge=1, le=500)


class PermissionsHelper(Args):
    """The arguments of `permissions_helper`: a call to judge, or nothing."""

    tool: str = ""
    arguments: dict[str, Any] = Field(default_factory=dict)


@tool("Logs", ReadLogs, agents=("puck",), limits="500 records, 30,000 characters.", read_only=True)
async def read_logs(call: Call, args: ReadLogs) -> Reply:
    """Read the end of Kourai's own log (not the project's)."""
    rows = await asyncio.to_thread(_matching_log_rows, args)
    text = clip("\n".join(rows), _LOG_CHARACTERS)
    return Reply(text or "No records match.", count(len(rows), "record"))


def _matching_log_rows(args: ReadLogs) -> list[str]:
    pattern = compile_pattern(args.pattern, ignore_case=True)
    levels = get_args(Level)
    lower_levels = levels[: levels.index(args.level)]
    since = (datetime.now(UTC) - timedelta(minutes=args.minutes)).isoformat(timespec="seconds")
    rows = []
    for record in logs.records(paths.log_file()):
        if record.get("level") in lower_levels:
            continue
        if args.agent and args.agent.lower() != record.get("agent"):
            continue
        if args.minutes and str(record.get("time")) < since:
            continue
        if pattern.search(str(record.get("message")), timeout=1, concurrent=True):
            rows.append(_log_row(record))
    return rows[-args.limit :]


def _log_row(record: Mapping[str, Any]) -> str:
    fields = ("time", "level", "agent", "message")
    return " ".join(str(record[field]) for field in fields if record.get(field))


@tool(
    "Help",
    Help,
    agents=("hephaestus", "puck"),
    limits="The 4 best sections, or one page; 16,000 characters.",
    read_only=True,
)
async def help(call: Call, args: Help) -> Reply:
    """Look something up in Kourai's own manual."""
    text = await asyncio.to_thread(doc_search.look_up, args.query)
    return Reply(clip(text, _HELP_CHARACTERS))


@tool(
    "Permissions",
    PermissionsHelper,
    agents=("puck",),
    limits="Runs nothing and asks nobody.",
    read_only=True,
)
async def permissions_helper(call: Call, args: PermissionsHelper) -> Reply:
    """Show the permission policy or, given a tool and its arguments, its verdict and why."""
    if args.tool:
        return await _explain_verdict(call, args)
    return _describe_policy(call)


async def _explain_verdict(call: Call, args: PermissionsHelper) -> Reply:
    asked_about = call.shared.tools.get(args.tool)
    if not asked_about:
        raise ToolError(f"No tool is named {args.tool!r}: {', '.join(call.shared.tools)}.")
    claim = arguments.parse(asked_about, json.dumps(args.arguments)).claim()
    decision = await asyncio.to_thread(call.shared.gate.judge, asked_about.name, claim)
    return Reply(f"{decision.action}: {decision.reason}", decision.action)


def _describe_policy(call: Call) -> Reply:
    gate = call.shared.gate
    sandbox = call.shared.sandbox
    rules = [f"{rule.action} {rule.text} ({rule.scope})" for rule in gate.rules()]
    rows = [
        "Never allowed: paths outside the forge, writes into .git, .env files and key folders, "
        "wiping / or the home folder, fork bombs, git push, git stash.",
        f"Mode: {gate.mode}",
        f"Sandbox: {sandbox.name} {sandbox.reason}".strip(),
        "Rules, first match wins:",
        "\n".join(rules) or "none",
    ]
    return Reply("\n".join(rows), gate.mode)
