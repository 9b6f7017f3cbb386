"""The one list of tools, and which agent gets which."""

from collections.abc import Mapping
from typing import Any

from kourai_tui.state.rules import Rule
from kourai_tui.state.schema import suggestion
from kourai_tui.state.settings import Settings
from kourai_tui.tools.base import Tool
from kourai_tui.tools.builtin import about, board, files, parsers, search, shell, subagents, web
from kourai_tui.tools.network import addressbook
from kourai_tui.tools.permissions.gate import UNSANDBOXED

TOOLS: tuple[Tool, ...] = (
    *(files.read_file, search.grep, search.glob, search.list_dir),
    *(files.edit_file, files.write_file, files.delete_file, shell.execute_command),
    *(shell.shell_tasks, shell.shell_kill, files.open_file, web.download_file),
    *(board.issue_list, board.issue_get, board.issue_create, board.issue_update, board.issue_close),
    *(board.todo_write, subagents.skill_list, subagents.skill_run),
    *(subagents.delegate_task, subagents.task_status),
    *(about.read_logs, about.help, about.permissions_helper),
    *(web.web_search, web.web_fetch, parsers.generate_parser),
)

_EDIT = ("FileRead", "edit_file", "write_file", "delete_file", "execute_command", "issue_create")
_SUBAGENTS = ("delegate_task", "task_status", "skill_list", "skill_run")
# An entry is a tool or a whole category. "delegate" is a subagent.
KITS: Mapping[str, tuple[str, ...]] = {
    "hephaestus": ("FileRead", "Board", "Research", "Help", "open_file", "Remote"),
    "metis": ("FileRead", "Research", "issue_list", "issue_get", "delegate_task", "task_status"),
    "techne": (
        *_EDIT,
        *_SUBAGENTS,
        *("shell_tasks", "shell_kill", "download_file", "todo_write", "Research", "Gen", "MCP"),
        "Remote",
    ),
    "dokimasia": (*_EDIT, "shell_tasks", "shell_kill"),
    "kallos": ("FileRead", "edit_file", "write_file", "execute_command", "issue_create"),
    "puck": ("Help", "Logs", "Permissions", "skill_list"),
    "aletheia": ("FileRead", "Research"),
    "delegate": (*_EDIT, "download_file", "Research", "Gen", "MCP"),
}


def belongs(tool: Tool, agent: str) -> bool:
    kit = KITS.get(agent, ())
    return tool.name in kit or tool.category in kit


def every() -> tuple[Tool, ...]:
    """`TOOLS` and the remote ones, which few sessions have a use for."""
    from kourai_tui.tools.builtin.remote_agents import ask_agent, ask_agent_stream, ask_agents
    from kourai_tui.tools.builtin.ssh import connect, ssh_session

    return (*TOOLS, connect, ssh_session, ask_agent, ask_agent_stream, ask_agents)


def named(*names: str) -> tuple[Tool, ...]:
    """Return the local built-in tools with these names, in the order given."""
    by_name = {tool.name: tool for tool in TOOLS}
    return tuple(by_name[name] for name in names)


def available(settings: Settings) -> list[Tool]:
    known = TOOLS if addressbook.unconfigured(settings) else every()
    return [tool for tool in known if not tool.missing(settings)]


def misnamed(rule: Rule) -> str:
    """A hint, where a rule's tool looks like a slip: such a rule would never apply."""
    names = [UNSANDBOXED, *(tool.name for tool in TOOLS)]
    if rule.tool.startswith("mcp_") or any(map(rule.names, names)):
        return ""
    names += [tool.name for tool in every()]
    if any(map(rule.names, names)):
        return ""
    # An MCP client's tools are not in this list, so an unknown name alone is no fault.
    foreign = " `kourai tools` lists them." * (rule.tool != rule.tool.lower())
    return suggestion(rule.tool.lower(), names) or foreign


def listing(settings: Settings) -> list[dict[str, Any]]:
    """Every built-in tool, for `kourai tools --json`. `reason` says why one is unavailable."""
    return [describe(tool, tool.missing(settings)) for tool in every()]


def describe(tool: Tool, reason: str = "") -> dict[str, Any]:
    return {
        "name": tool.name,
        "category": tool.category,
        "description": tool.description,
        "schema": tool.spec.schema,
        "available": not reason,
        **({"reason": reason} if reason else {}),
    }
