"""Writes docs/tools.md from the registry: `python -m kourai_tui.tools.manual`."""

import json
from collections.abc import Mapping
from typing import Any

from kourai_tui.core import bundled
from kourai_tui.state.settings import Settings
from kourai_tui.tools import registry
from kourai_tui.tools.base import Tool

PAGE = bundled.DOCS / "tools.md"

OPENING = """\
# Tools

This page is generated from the registry by `python -m kourai_tui.tools.manual`.
`kourai tools --json` gives the same list with JSON Schemas. Every call passes the gate that
[security.md](security.md) describes.

An agent's list is fixed for a session, so that the provider's cache holds. Read-only calls that
follow one another run in parallel. A bad call goes back to the model as an error; nothing is
repaired and run. A subagent is listed as `delegate`. Required arguments are bold.
"""

CLOSING = """\
## Web settings

```toml
[web]
fetch = true
search = "brave"                  # needs BRAVE_API_KEY; "tavily" needs TAVILY_API_KEY
# search = "searxng"
# search_url = "http://localhost:8888"
allow_hosts = ["wiki.internal", "localhost:8000"]   # no question, even for a private address
```

The three search clients were tested against loopback stand-ins, never the hosted services.

## Skills

A skill is a folder with a `SKILL.md` in the Agent Skills format. `$ARGUMENTS` stands for the words
after its name.

```markdown
---
name: changelog
description: Add an entry to CHANGELOG.md
---
Add a line about $ARGUMENTS under "Unreleased".
```

Kourai looks in `skills/` beside `config.toml` and in `~/.agents/skills`, then in the project's
`.kourai/skills`, `.agents/skills` and `.claude/skills`. The first of a name wins. A skill cannot
grant itself permissions: `allowed-tools` is ignored.

## MCP servers

```toml
[mcpServers.tracker]              # stdio
command = "tracker-mcp"
args = ["--read-only"]
env = { TRACKER_TOKEN = "${TRACKER_TOKEN}" }

[mcpServers.docs]                 # streamable HTTP
url = "https://docs.example.com/mcp"
headers = { Authorization = "Bearer ${DOCS_TOKEN}" }
timeout = 120                     # seconds for one call
```

Techne and subagents get a server's tools as `mcp__SERVER__TOOL`. Each call is asked about until a
rule such as `mcp__docs__*` allows it. Output is cut to 30,000 characters, and images are left out.
`${NAME}` and `${NAME:-default}` come from your environment; `cwd`, `disabled` and `enabled` are
understood.

Servers connect in the background and never hold up the start. An agent's first turn waits up to
15 s for them, and a server that is later than that is left out of her list for the session. One
that fails is named in a notice. OAuth and the older SSE transport are not supported.

## Adding a tool

Write a subclass of `Args` whose `claim()` says what a call touches, and a handler under
`@tool(...)` whose docstring is the description. Add it to `TOOLS` in
`kourai_tui/tools/registry.py`, put its name or category in `KITS`, and generate this page again.
"""


def render() -> str:
    parts = [OPENING]
    for category in dict.fromkeys(tool.category for tool in registry.every()):
        parts.append(f"## {category}\n")
        parts += [_section(tool) for tool in registry.every() if tool.category == category]
    return "\n".join([*parts, CLOSING])


def _section(tool: Tool) -> str:
    schema = tool.spec.schema
    required = schema.get("required", ())
    listed = [_argument(n, shape, n in required) for n, shape in schema["properties"].items()]
    lines = [
        f"### `{tool.name}`\n\n{tool.description}\n",
        f"- Arguments: {', '.join(listed) or 'none'}",
        f"- Limits: {tool.limits}",
        f"- Agents: {', '.join(a for a in registry.KITS if registry.belongs(tool, a))}",
    ]
    if needs := tool.missing(Settings()):
        lines.append(f"- Off by default. {needs}")
    return "\n".join(lines) + "\n"


def _argument(name: str, shape: Mapping[str, Any], required: bool) -> str:
    notes = [" or ".join(shape.get("enum", ())) or shape["type"]]
    notes += [f"default {json.dumps(shape['default'])}"] if "default" in shape else []
    if text := shape.get("description"):
        notes.append(text[0].lower() + text[1:])
    return f"{f'**`{name}`**' if required else f'`{name}`'} ({'; '.join(notes)})"


if __name__ == "__main__":
    PAGE.write_text(render(), "utf-8")
