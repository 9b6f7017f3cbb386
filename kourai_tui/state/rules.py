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
    """One permission rule, such as: allow `execute_command(npm run *)`.

    In `text`, `*` matches anything, `?` one character, and a backslash makes the next one literal.
    `scope` says where the rule is kept.
    """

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
        """The glob for the tool's name: the part before the brackets."""
        return self.text.partition("(")[0]

    @property
    def pattern(self) -> str:
        """The glob inside the brackets, or `*` if there are none."""
        return self.text.partition("(")[2][:-1] or "*"

    def names(self, tool: str) -> bool:
        """Whether the rule is about this tool."""
        return _glob_matches(self.tool, tool)

    def matches(self, tool: str, subject: str) -> bool:
        """Whether the rule covers a call of `tool` on `subject`, such as a command or a path."""
        if not self.names(tool):
            return False
        if _glob_matches(self.pattern, subject):
            return True
        # `pytest *` also covers a bare `pytest`.
        return self.pattern.endswith(" *") and _glob_matches(self.pattern[:-2], subject)


def configured(permissions: Permissions) -> list[Rule]:
    """Parse the `[permissions]` settings. A malformed rule raises `ConfigError`."""
    return [
        Rule(action, text, "config") for action in ACTIONS for text in getattr(permissions, action)
    ]


def literal(text: str) -> str:
    """A pattern that matches only `text`."""
    return re.sub(r"[*?\\]", r"\\\g<0>", text)


def _glob_matches(pattern: str, text: str) -> bool:
    return bool(_compile_glob(pattern).fullmatch(text))


@functools.lru_cache(maxsize=1024)
def _compile_glob(pattern: str) -> re.Pattern[str]:
    pieces = [""]  # the regular expressions for what stands between the stars
    for token in re.findall(r"\\[*?\\]|.", pattern, re.DOTALL):
        if token == "*":
            pieces.append("")
        elif token == "?":
            pieces[-1] += "."
        else:
            pieces[-1] += re.escape(token[-1])
    if len(pieces) == 1:
        return re.compile(pieces[0], re.DOTALL)
    first, *middle, last = pieces
    # Atomic groups keep a pattern with many stars from backtracking without end.
    between = "".join(f"(?>.*?{piece})" for piece in middle)
    return re.compile(f"{first}{between}.*{last}", re.DOTALL)


class StoredRules:
    """The rules that outlast a session. They live beside the forge, out of a repo's reach."""

    def __init__(self, project_dir: Path) -> None:
        self.path = project_dir / "rules.json"

    def load(self) -> list[Rule]:
        """Read the project's stored rules."""
        entries = read_json(self.path, VERSION).get("rules", [])
        try:
            return [Rule(entry["action"], entry["rule"], "project") for entry in entries]
        except (KeyError, TypeError, ConfigError):
            raise damaged(self.path) from None

    def change(self, edit: Callable[[list[Rule]], list[Rule]]) -> None:
        """Replace the rules with what `edit` makes of them, under a lock."""
        with locked(self.path):
            entries = [{"action": rule.action, "rule": rule.text} for rule in edit(self.load())]
            write_json(self.path, VERSION, {"rules": entries})
