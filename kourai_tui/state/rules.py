"""Permission rules of the form `tool(glob)`, and the ones stored for a project."""

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from kourai_tui.core.errors import ConfigError
from kourai_tui.state.files import damaged, locked, read_json, write_json
from kourai_tui.state.settings import Permissions

VERSION = 1
Action = Literal["deny", "ask", "allow"]
Scope = Literal["session", "project", "config"]
ACTIONS: tuple[Action, ...] = ("deny", "ask", "allow")

_FORM = re.compile(r"([\w*?-]+)(?:\((.+)\))?", re.DOTALL)


@dataclass(frozen=True)
class Rule:
    """`*` matches anything, `?` one character, and a backslash makes the next one literal."""

    action: Action
    text: str
    scope: Scope = "session"

    def __post_init__(self) -> None:
        if self.action not in ACTIONS:
            raise ConfigError(f"A rule must allow, ask or deny, not {self.action!r}.")
        if not _FORM.fullmatch(self.text):
            raise ConfigError(
                f"{self.text!r} is not a permission rule. Write tool or tool(glob), "
                "for example execute_command(npm run *)."
            )

    @property
    def tool(self) -> str:
        return self.text.partition("(")[0]

    @property
    def pattern(self) -> str:
        return self.text.partition("(")[2][:-1] or "*"

    def names(self, tool: str) -> bool:
        return _match(self.tool, tool)

    def matches(self, tool: str, subject: str) -> bool:
        """`pytest *` also covers a bare `pytest`."""
        return self.names(tool) and (
            _match(self.pattern, subject)
            or (self.pattern.endswith(" *") and _match(self.pattern[:-2], subject))
        )


def configured(permissions: Permissions) -> list[Rule]:
    return [
        Rule(action, text, "config") for action in ACTIONS for text in getattr(permissions, action)
    ]


def literal(text: str) -> str:
    """A pattern that matches only `text`."""
    return re.sub(r"[*?\\]", r"\\\g<0>", text)


def _match(pattern: str, text: str) -> bool:
    return bool(_compiled(pattern).fullmatch(text))


@functools.lru_cache(maxsize=1024)
def _compiled(pattern: str) -> re.Pattern[str]:
    pieces = [""]
    for token in re.findall(r"\\[*?\\]|.", pattern, re.DOTALL):
        if token == "*":
            pieces.append("")
        else:
            pieces[-1] += "." if token == "?" else re.escape(token[-1])
    # Atomic groups keep a pattern with many stars from backtracking without end.
    middle = "".join(f"(?>.*?{piece})" for piece in pieces[1:-1])
    return re.compile(pieces[0] + middle + (f".*{pieces[-1]}" if pieces[1:] else ""), re.DOTALL)


class StoredRules:
    """The rules that outlast a session. They live beside the forge, out of a repo's reach."""

    def __init__(self, project_dir: Path) -> None:
        self.path = project_dir / "rules.json"

    def load(self) -> list[Rule]:
        entries = read_json(self.path, VERSION).get("rules", [])
        try:
            return [Rule(entry["action"], entry["rule"], "project") for entry in entries]
        except (KeyError, TypeError, ConfigError):
            raise damaged(self.path) from None

    def change(self, edit: Callable[[list[Rule]], list[Rule]]) -> None:
        with locked(self.path):
            entries = [{"action": rule.action, "rule": rule.text} for rule in edit(self.load())]
            write_json(self.path, VERSION, {"rules": entries})
