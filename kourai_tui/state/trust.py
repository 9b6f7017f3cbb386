"""Which of a project's settings need the user's trust, and whether they have it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kourai_tui.state import files, paths

VERSION = 1

# A key is privileged unless it is listed here, so a new setting starts out needing trust.
_SAFE = {"approve_spec", "map_tokens", "test_timeout", "command_timeout", "slop", "board", "proof"}
_SAFE_RULES = {"ask", "deny"}
_PERSONAL = {"game", "ui"}


def split(table: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any], list[str]]:
    """A project's settings as: safe, needing trust, and the names that only the user may set."""
    safe = {key: value for key, value in table.items() if key in _SAFE}
    privileged = {k: v for k, v in table.items() if k not in {*_SAFE, *_PERSONAL, "permissions"}}
    for key, rules in table.get("permissions", {}).items():
        (safe if key in _SAFE_RULES else privileged).setdefault("permissions", {})[key] = rules
    return safe, privileged, sorted(_PERSONAL & table.keys())


def is_trusted(root: Path, privileged: Mapping[str, Any]) -> bool:
    return _digest(privileged) in files.read_json(_file(root), VERSION).get("digests", [])


def grant(root: Path, privileged: Mapping[str, Any]) -> None:
    """Trust exactly these values: a later change to any of them needs trust again."""
    with files.locked(_file(root)):
        known = files.read_json(_file(root), VERSION).get("digests", [])
        files.write_json(_file(root), VERSION, {"digests": [*known, _digest(privileged)]})


def revoke(root: Path) -> None:
    _file(root).unlink(missing_ok=True)


def _file(root: Path) -> Path:
    return paths.project_dir(root) / "trust.json"


def _digest(privileged: Mapping[str, Any]) -> str:
    import hashlib  # most starts need none

    return hashlib.sha256(json.dumps(privileged, sort_keys=True, default=str).encode()).hexdigest()
