"""Lists the forge's files as git would see them, through ripgrep where it is installed."""

import asyncio
import os
import re
import shutil
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from kourai_tui.sandbox import process

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

SECONDS = 10.0
# Only the .gitignore files inside the forge count, so that both ways of listing agree.
RIPGREP = (
    *("--no-config", "--hidden", "--null", "--no-messages", "--no-require-git"),
    *("--no-ignore-parent", "--no-ignore-global", "--no-ignore-dot", "--no-ignore-exclude"),
    *("--no-ignore-messages", "--glob", "!.git"),
)
Ignores = tuple[tuple[int, "GitIgnoreSpec"], ...]


class Deadline:
    """Ends a search in a thread when its time is up, or when the caller has gone."""

    def __init__(self) -> None:
        self._end = time.monotonic() + SECONDS

    def left(self) -> float:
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
        ignores = _with_own(folder, ignores)
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError:
            return
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)
            ignored = entry.name == ".git" or _ignored(entry.path + "/" * is_folder, ignores)
            yield entry, ignored
            if is_folder and not ignored:
                yield from descend(entry.path, ignores)

    return descend(str(top), _inherited(root, top) or ())


async def ripgrep(
    root: Path, top: Path, options: Sequence[str], deadline: Deadline
) -> list[str] | None:
    """The files under `top` that ripgrep names, or None where it cannot answer."""
    program = shutil.which("rg")
    if not program or await asyncio.to_thread(_inherited, root, top) is None:
        return None
    # From the root, so that the .gitignore files above `top` count.
    argv = [program, *RIPGREP, *options, "."]
    done = await process.run(argv, cwd=root, env={}, timeout=deadline.left(), limit=1 << 27)
    if done.code not in (0, 1) or "\ufffd" in done.output:
        return None
    names = (f"{root}{name[1:]}" for name in done.output.split("\0")[:-1])
    return [name for name in names if name.startswith(f"{top}/")]


def files(root: Path, top: Path, deadline: Deadline) -> list[str]:
    entries = walk(root, top, deadline)
    return [e.path for e, ignored in entries if not ignored and e.is_file(follow_symlinks=False)]


def _inherited(root: Path, top: Path) -> Ignores | None:
    """The rules of the folders above `top`, or None if they ignore `top` itself."""
    ignores: Ignores = ()
    folder = root
    for name in top.relative_to(root).parts:
        ignores = _with_own(str(folder), ignores)
        folder /= name
        if name == ".git" or _ignored(f"{folder}/", ignores):
            return None
    return ignores


def _with_own(folder: str, ignores: Ignores) -> Ignores:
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
    return ((len(folder) + 1, GitIgnoreSpec.from_lines(filter(valid, lines))), *ignores)


def _ignored(path: str, ignores: Ignores) -> bool:
    verdicts = (spec.check_file(path[start:]).include for start, spec in ignores)
    return next((verdict for verdict in verdicts if verdict is not None), False)


def glob_regex(glob: str) -> re.Pattern[str]:
    """`**` crosses folders and `{a,b}` offers choices. Without a slash, any depth matches."""
    fixed = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]", "{": "(?:", "}": ")"}
    pattern, depth = "" if "/" in glob else "(?:.*/)?", 0
    for token in re.findall(r"\*\*/?|\\.|\[[^\[\]/]+\]|.", glob.removeprefix("./"), re.DOTALL):
        depth += (token == "{") - (token == "}")
        if token == "," and depth:
            pattern += "|"
        elif token[0] == "[" and token[1:]:
            pattern += re.sub(r"^\[!", "[^", token)
        else:
            pattern += fixed.get(token) or re.escape(token[-1])
    return re.compile(pattern, re.DOTALL)
