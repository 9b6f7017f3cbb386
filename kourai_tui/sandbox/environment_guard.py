"""Keeps an agent's command outside the sandbox from writing to the user's environments.

The forge links to them, so an install there would land in the user's own folders.
"""

import os
import re
from pathlib import Path

from kourai_tui.sandbox import access
from kourai_tui.sandbox.checkout_guard import read_only_command
from kourai_tui.sandbox.workspace import Workspace

# Only for a machine on which nothing can make a folder read-only.
_INSTALLS = re.compile(
    r"\b(pip[\d.]*|uv|poetry|pdm|pipenv|conda|npm|pnpm|yarn|bun)\s+(-\S+\s+)*"
    r"(install|uninstall|i|ci|add|remove|sync|update|upgrade|rebuild)\b|\byarn\s*($|[;&|])"
)
_DEEPEST_ENVIRONMENT = 3


def guard_for(command: str, workspace: Workspace) -> list[str] | None:
    """The words to put before an unconfined command; None if it is an install that must not run.

    It blocks.
    """
    if workspace.root == workspace.checkout:
        return []
    # Without an environment, pip would install into the user's interpreter.
    spare_interpreter = ["/usr/bin/env", "PIP_REQUIRE_VIRTUALENV=1"]
    folders = environments_of(workspace)
    guard = read_only_command(folders) if folders else []
    if folders and not guard and _INSTALLS.search(command):
        return None
    return [*guard, *spare_interpreter]


def environments_of(workspace: Workspace) -> list[Path]:
    """The environments that a command in the forge can reach, the user's and those Kourai built."""
    found = access.built_environments(workspace)
    first_on_path = Path(workspace.env.get("PATH", "").partition(os.pathsep)[0])
    candidates = [first_on_path.parent]
    for folder, inner, _ in os.walk(workspace.checkout):
        depth = len(Path(folder).relative_to(workspace.checkout).parts)
        candidates += [Path(folder, name) for name in inner]
        inner[:] = [
            name
            for name in inner
            if depth < _DEEPEST_ENVIRONMENT
            and not name.startswith(".")
            and not _is_environment(Path(folder, name))
        ]
    found += [folder.resolve() for folder in candidates if _is_environment(folder)]
    return [folder for folder in dict.fromkeys(found) if not workspace.root.is_relative_to(folder)]


def _is_environment(folder: Path) -> bool:
    marks = (folder / "pyvenv.cfg", folder / "conda-meta")
    return folder.name == "node_modules" or any(map(os.path.exists, marks))
