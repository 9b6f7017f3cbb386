"""Lists the forge's files as git would see them, through ripgrep where it is installed."""

import asyncio
import os
import re
import shutil
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from kourai_tui.sandbox import process

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

SECONDS = 10.0
# Only the .gitignore files inside the forge count, so that both ways of listing agree.
RIPGREP_OPTIONS = (
    "--no-config",
    "--hidden",
    "--null",
    "--no-messages",
    "--no-require-git",
    "--no-ignore-parent",
    "--no-ignore-global",
    "--no-ignore-dot",
    "--no-ignore-exclude",
    "--no-ignore-messages",
    "--glob",
    "!.git",
)
_RIPGREP_OUTPUT_BYTES = 128 * 1024 * 1024
_GLOB_TOKEN = re.compile(r"\*\*/?|\\.|\[[^\[\]/]+\]|.", re.DOTALL)
_ANY_FOLDERS = "(?:.*/)?"
_WILDCARDS = {"**/": _ANY_FOLDERS, "**": ".*", "*": "[^/]*", "?": "[^/]"}


@dataclass(frozen=True)
class _Gitignore:
    """The rules of one .gitignore. They see a path without its first `prefix_length` characters."""

    prefix_length: int
    spec: "GitIgnoreSpec"


# The .gitignore files that apply in a folder, nearest first.
Ignores = tuple[_Gitignore, ...]


class Deadline:
    """Ends a search in a thread when its time is up, or when the caller has gone."""

    def __init__(self) -> None:
        self._end = time.monotonic() + SECONDS

    def left(self) -> float:
        """Return the seconds that remain, or raise `TimeoutError` if none do."""
        remaining = self._end - time.monotonic()
        if remaining <= 0:
            raise TimeoutError
        return remaining

    def __enter__(self) -> "Deadline":
        return self

    def __exit__(self, *_: object) -> None:
        self._end = 0


def walk(root: Path, top: Path, deadline: Deadline) -> Iterator[tuple[os.DirEntry[str], bool]]:
    """Each entry under `top`, and whether it is ignored. Ignored folders are not entered."""

    def descend(folder: str, ignores: Ignores) -> Iterator[tuple[os.DirEntry[str], bool]]:
        deadline.left()
        ignores = _add_gitignore(folder, ignores)
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError:
            return
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)
            path = f"{entry.path}/" if is_folder else entry.path
            ignored = entry.name == ".git" or _ignored(path, ignores)
            yield entry, ignored
            if is_folder and not ignored:
                yield from descend(entry.path, ignores)

    return descend(str(top), _ignores_above(root, top) or ())


async def ripgrep(
    root: Path, top: Path, options: Sequence[str], deadline: Deadline
) -> list[str] | None:
    """The files under `top` that ripgrep names, or None where it cannot answer."""
    program = shutil.which("rg")
    if not program or await asyncio.to_thread(_ignores_above, root, top) is None:
        return None
    # From the root, so that the .gitignore files above `top` count.
    argv = [program, *RIPGREP_OPTIONS, *options, "."]
    done = await process.run(
        argv, cwd=root, env={}, timeout=deadline.left(), limit=_RIPGREP_OUTPUT_BYTES
    )
    # The code 1 only means that nothing matched. U+FFFD marks a name that is not UTF-8.
    if done.code not in (0, 1) or "\ufffd" in done.output:
        return None
    relative_names = done.output.split("\0")[:-1]
    names = (f"{root}{name.removeprefix('.')}" for name in relative_names)
    return [name for name in names if name.startswith(f"{top}/")]


def files(root: Path, top: Path, deadline: Deadline) -> list[str]:
    """Return the regular files under `top` that git does not ignore, without using ripgrep."""
    return [
        entry.path
        for entry, ignored in walk(root, top, deadline)
        if not ignored and entry.is_file(follow_symlinks=False)
    ]


def _ignores_above(root: Path, top: Path) -> Ignores | None:
    """The rules of the folders above `top`, or None if they ignore `top` itself."""
    ignores: Ignores = ()
    folder = root
    for name in top.relative_to(root).parts:
        ignores = _add_gitignore(str(folder), ignores)
        folder /= name
        if name == ".git" or _ignored(f"{folder}/", ignores):
            return None
    return ignores


def _add_gitignore(folder: str, ignores: Ignores) -> Ignores:
    """Return `ignores` with the folder's own .gitignore in front, less any invalid lines."""
    path = Path(folder, ".gitignore")
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return ignores
    from pathspec import GitIgnoreSpec

    def valid(line: str) -> bool:
        try:
            GitIgnoreSpec.from_lines([line])
        except (ValueError, re.error):
            return False
        return True

    lines = path.read_text("utf-8-sig", "replace").splitlines()
    spec = GitIgnoreSpec.from_lines(filter(valid, lines))
    return (_Gitignore(len(folder) + 1, spec), *ignores)


def _ignored(path: str, ignores: Ignores) -> bool:
    """Whether git ignores the path. The nearest .gitignore with a matching line decides."""
    for gitignore in ignores:
        verdict = gitignore.spec.check_file(path[gitignore.prefix_length :]).include
        if verdict is not None:
            return verdict
    return False


def glob_regex(glob: str) -> re.Pattern[str]:
    """Compile a glob to a regular expression.

    `**` crosses folders and `{a,b}` offers choices. A glob without a slash matches at any depth.
    """
    pattern = "" if "/" in glob else _ANY_FOLDERS
    open_braces = 0
    for token in _GLOB_TOKEN.findall(glob.removeprefix("./")):
        if token == "{":
            open_braces += 1
            pattern += "(?:"
        elif token == "}":
            open_braces -= 1
            pattern += ")"
        elif token == "," and open_braces:
            pattern += "|"
        elif token in _WILDCARDS:
            pattern += _WILDCARDS[token]
        elif token.startswith("[") and token.endswith("]"):
            pattern += re.sub(r"^\[!", "[^", token)
        else:
            # One character, perhaps after the backslash that makes it literal.
            pattern += re.escape(token[-1])
    return re.compile(pattern, re.DOTALL)
