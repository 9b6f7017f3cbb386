"""Which of a project's settings need the user's trust, and whether they have it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kourai_tui.state import files, grants, paths

VERSION = 1

# A key is privileged unless it is listed here, so a new setting starts out needing trust.
_SAFE = {"approve_spec", "map_tokens", "test_timeout", "command_timeout", "slop", "board", "proof"}
_SAFE_RULES = {"ask", "deny"}  # these can only take permissions away
_PERSONAL = {"game", "ui"}


@dataclass
class ProjectKeys:
    """A project's settings, sorted by who may set them.

    Attributes:
        safe: The settings that apply without trust.
        privileged: The settings that apply once the user trusts them.
        personal: The names of the tables that only the user may set. These never apply.
    """

    safe: dict[str, Any]
    privileged: dict[str, Any]
    personal: list[str]


def split(table: Mapping[str, Any]) -> ProjectKeys:
    """Sort a project's settings by the trust that they need."""
    safe: dict[str, Any] = {}
    privileged: dict[str, Any] = {}
    for key, value in table.items():
        if key in _SAFE:
            safe[key] = value
        elif key not in _PERSONAL and key != "permissions":
            privileged[key] = value
    for action, rules in table.get("permissions", {}).items():
        group = safe if action in _SAFE_RULES else privileged
        group.setdefault("permissions", {})[action] = rules
    return ProjectKeys(safe, privileged, personal=sorted(_PERSONAL & table.keys()))


def is_trusted(root: Path, privileged: Mapping[str, Any]) -> bool:
    """Whether the user has trusted exactly these values for the project at `root`."""
    return _digest(privileged) in _trusted_digests(root)


def grant(root: Path, privileged: Mapping[str, Any]) -> None:
    """Trust exactly these values: a later change to any of them needs trust again."""
    with files.locked(_file(root)):
        digests = [*_trusted_digests(root), _digest(privileged)]
        files.write_json(_file(root), VERSION, {"digests": digests})


def revoke(root: Path) -> None:
    """Take back all the trust that the project at `root` was given, and what it was granted."""
    grants.revoke(root)
    _file(root).unlink(missing_ok=True)


def _trusted_digests(root: Path) -> list[str]:
    digests: list[str] = files.read_json(_file(root), VERSION).get("digests", [])
    return digests


def _file(root: Path) -> Path:
    return paths.project_dir(root) / "trust.json"


def _digest(privileged: Mapping[str, Any]) -> str:
    import hashlib  # most starts need none

    return hashlib.sha256(json.dumps(privileged, sort_keys=True, default=str).encode()).hexdigest()
