"""Takes from a script's command the programs that only start another, such as nyc or `npx`.

They cost time in every experiment, and hide what the command does.
"""

import re
from collections.abc import Collection
from pathlib import Path

from kourai_tui.sandbox.workspace import Workspace

_NYC = re.compile(r"^nyc( --?\S+)* (?=(_?mocha|tape?|ava|node|npm|pnpm|yarn)\b)")
_NYC_REQUIRES = re.compile(rb"""\brequire["']?\s*:\s*[-\[]""")
_PACKAGE_MANAGER = re.compile(r"(?:npx|pnpm(?: exec)?|yarn(?: exec| run)?) (?=(\w[\w.-]*)( |$))")


def without_nyc(command: str, folder: Path) -> str:
    """The command without nyc, which is slow and may write to the home folder.

    It stays where it also loads a transpiler.
    """
    if not _NYC.match(command):
        return command
    files = [*folder.glob("*nyc*"), folder / "package.json"]
    settings = [file.read_bytes() for file in files if file.is_file()]
    loads_more = "--require" in command or any(map(_NYC_REQUIRES.search, settings))
    return command if loads_more else _NYC.sub("", command)


def without_package_manager(command: str, scripts: Collection[str], workspace: Workspace) -> str:
    """`mocha` for `yarn mocha`, if that is an installed program and no script.

    Yarn would also refuse to start it whenever the lock file is not the one that it installed.
    """
    found = _PACKAGE_MANAGER.match(command)
    if not found or found[1] in scripts:
        return command
    is_installed = any((folder / found[1]).exists() for folder in program_folders(workspace))
    return command[found.end() :] if is_installed else command


def program_folders(workspace: Workspace) -> list[Path]:
    """Those of the project in which a script finds its programs, the nearest first."""
    folders = (workspace.cwd, *workspace.cwd.parents)
    return [each / "node_modules/.bin" for each in folders if each.is_relative_to(workspace.root)]
