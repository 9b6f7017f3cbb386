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


def nyc_in(command: str) -> str:
    """The words with which the command starts nyc; empty if it does not."""
    found = _NYC.match(command)
    return found[0] if found else ""


def loads_a_transpiler(nyc: str, folder: Path) -> bool:
    """Whether nyc, started with these words, does more for the tests than measure them."""
    files = [*folder.glob("*nyc*"), folder / "package.json"]
    settings = [file.read_bytes() for file in files if file.is_file()]
    return "--require" in nyc or any(map(_NYC_REQUIRES.search, settings))


def without_package_manager(command: str, scripts: Collection[str], workspace: Workspace) -> str:
    """`mocha` for `yarn mocha`, if that is an installed program and no script.

    Yarn would also refuse to start it whenever the lock file is not the one that it installed.
    """
    found = _PACKAGE_MANAGER.match(command)
    if not found or found[1] in scripts or " -- " in command:  # some take the dashes away
        return command
    is_installed = any((folder / found[1]).exists() for folder in program_folders(workspace))
    return command[found.end() :] if is_installed else command


def program_folders(workspace: Workspace) -> list[Path]:
    """Those of the project in which a script finds its programs, the nearest first."""
    folders = (workspace.cwd, *workspace.cwd.parents)
    return [each / "node_modules/.bin" for each in folders if each.is_relative_to(workspace.root)]
