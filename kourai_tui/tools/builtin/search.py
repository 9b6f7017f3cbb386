"""The tools that find files and text: grep, glob and list_dir."""

import asyncio
import collections
import itertools
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from kourai_tui.core.plaintext import count
from kourai_tui.tools.base import AccessClaim, Args, Reply, ToolError, tool
from kourai_tui.tools.builtin.files import open_lines
from kourai_tui.tools.call import Call
from kourai_tui.tools.filesystem import tree
from kourai_tui.tools.filesystem.tree import Deadline

if TYPE_CHECKING:
    import regex

MAX_FILES = 1000
MAX_ENTRIES = 10_000
MAX_CHARACTERS = 30_000
EXCERPT = 300


class Grep(Args):
    pattern: str = Field(min_length=1)
    path: str = ""
    glob: str = Field("", description="Only such files")
    mode: Literal["content", "files", "count"] = "content"
    ignore_case: bool = False
    context: int = Field(0, ge=0, le=50, description="Lines around each match")

    def claim(self) -> AccessClaim:
        return AccessClaim(self.pattern, reads=self.path or ".")


class Glob(Args):
    glob: str = Field(min_length=1)
    path: str = ""

    def claim(self) -> AccessClaim:
        return AccessClaim(self.glob, reads=self.path or ".")


class ListDir(Args):
    path: str = "."
    recursive: bool = False

    def claim(self) -> AccessClaim:
        return AccessClaim(self.path or ".", reads=self.path or ".")


@tool("FileRead", Grep, limits="10 s, 1,000 files, 30,000 characters.", read_only=True)
async def grep(call: Call, args: Grep) -> Reply:
    """Search files for a regular expression, line by line. Skips what git ignores."""
    pattern = await asyncio.to_thread(compiled, args.pattern, args.ignore_case)
    # Ripgrep only narrows the field. It keeps every file that it might decode differently.
    options = ["--files-with-matches", "--crlf", "-e", args.pattern, "-e", r"(?-u:[\x80-\xff])"]
    options += ["--ignore-case"] * args.ignore_case
    with Deadline() as deadline:
        names = await _candidates(call, options, args.glob, deadline)
        return await asyncio.to_thread(_search, call, args, pattern, names, deadline)


@tool("FileRead", Glob, limits="10 s, 1,000 files.", read_only=True)
async def glob(call: Call, args: Glob) -> Reply:
    """Find files by name, such as *.py or src/**/test_*.{py,pyi}. Skips what git ignores."""
    with Deadline() as deadline:
        names = await _candidates(call, ["--files"], args.glob, deadline)
    rows = [call.floor.show(name) for name in names[:MAX_FILES]]
    if len(names) > MAX_FILES:
        rows.append(f"[Partial: {MAX_FILES:,} of {len(names):,} files. Narrow the glob or path.]")
    return Reply("\n".join(rows) or "No file matches.", count(len(names), "file"))


@tool("FileRead", ListDir, limits="10,000 entries.", read_only=True)
async def list_dir(call: Call, args: ListDir) -> Reply:
    """List a folder. A recursive listing does not enter what git ignores."""
    if not call.path.is_dir():
        raise ToolError(f"{call.shown} is not a folder. List its parent, or use read_file.")

    def listing(deadline: Deadline) -> list[str]:
        if args.recursive:
            found = (e for e, _ in tree.walk(call.shared.workspace.root, call.path, deadline))
        else:
            found = (e for e in sorted(os.scandir(call.path), key=lambda entry: entry.name))
        return [
            entry.path[len(str(call.path)) + 1 :]
            + ("@" if entry.is_symlink() else "/" * entry.is_dir())
            for entry in itertools.islice(found, MAX_ENTRIES + 1)
        ]

    with Deadline() as deadline:
        rows = await asyncio.to_thread(listing, deadline)
    summary = count(min(len(rows), MAX_ENTRIES), "entry", "entries")
    if len(rows) > MAX_ENTRIES:
        rows[-1] = f"[Partial: the first {MAX_ENTRIES:,} entries. List a subfolder, or use glob.]"
    return Reply("\n".join(rows) or "The folder is empty.", summary)


def compiled(pattern: str, ignore_case: bool) -> "regex.Pattern[str]":
    """A model's pattern, in the engine that can give up on a search that runs away."""
    import regex

    try:
        return regex.compile(pattern, regex.IGNORECASE if ignore_case else 0)
    except regex.error as error:
        raise ToolError(f"Bad regular expression: {error}. Escape it with a backslash.") from None


async def _candidates(call: Call, options: list[str], glob: str, deadline: Deadline) -> list[str]:
    root, top = call.shared.workspace.root, call.path
    if top.is_file():
        return [str(top)]
    if not top.is_dir():
        raise ToolError(f"{call.shown} does not exist. list_dir shows what does.")
    if glob.startswith(("/", "../")):
        raise ToolError("A glob is relative to path. Put the folder in path and the rest in glob.")
    try:
        wanted = tree.glob_regex(glob or "*")
    except re.error:
        raise ToolError(f"The glob {glob!r} has an unmatched brace or a bad range.") from None

    def choose(names: list[str] | None) -> list[str]:
        names = tree.files(root, top, deadline) if names is None else names
        return sorted(name for name in names if wanted.fullmatch(name[len(str(top)) + 1 :]))

    try:
        return await asyncio.to_thread(choose, await tree.ripgrep(root, top, options, deadline))
    except TimeoutError:
        raise ToolError("Listing the files took over 10 s. Give a narrower path.") from None


def _search(
    call: Call, args: Grep, pattern: "regex.Pattern[str]", names: list[str], deadline: Deadline
) -> Reply:
    def find(line: str) -> int:
        found = pattern.search(line, timeout=deadline.left(), concurrent=True)
        return found.start() if found else -1

    readable = call.shared.gate.readable()
    rows: list[str] = []
    room, matched, stopped = MAX_CHARACTERS, 0, ""
    try:
        for name in names:
            try:
                lines = open_lines(Path(name))[0] if readable(Path(name)) else iter(())
            except OSError:
                continue
            if lines is None and name == str(call.path):
                return Reply(f"{call.shown} is a binary file.", "binary")
            for number, row in enumerate(_rows(call.floor.show(name), lines, find, args)):
                room -= len(row) + 1 if args.mode == "content" else 0
                if room < 0 or (matched == MAX_FILES and not number):
                    raise OverflowError
                matched += not number
                rows.append(row)
    except TimeoutError:
        stopped = "the search stopped after 10 s"
    except OverflowError:
        stopped = "there are more matches"
    if stopped:
        rows.append(f"[Partial: {stopped}. Narrow the pattern, path or glob.]")
    return Reply("\n".join(rows) or "No matches.", count(matched, "file"))


def _rows(
    shown: str, lines: Iterator[str] | None, find: Callable[[str], int], args: Grep
) -> Iterator[str]:
    """One file's part of the answer."""
    bare = (line.removesuffix("\n") for line in lines or ())
    if args.mode == "files":
        yield from [shown] * any(find(line) >= 0 for line in bare)
        return
    if args.mode == "count":
        if total := sum(find(line) >= 0 for line in bare):
            yield f"{shown}:{total}"
        return
    before: collections.deque[tuple[int, str]] = collections.deque(maxlen=args.context)
    until = 0
    for number, line in enumerate(bare, 1):
        if (at := find(line)) >= 0:
            yield from (f"{shown}-{n}-{_excerpt(text, 0)}" for n, text in before)
            yield f"{shown}:{number}:{_excerpt(line, at)}"
            before.clear()
            until = number + args.context
        elif number <= until:
            yield f"{shown}-{number}-{_excerpt(line, 0)}"
        else:
            before.append((number, line))


def _excerpt(line: str, at: int) -> str:
    if len(line) <= EXCERPT:
        return line
    start = max(0, at - EXCERPT // 3)
    return f"{line[start : start + EXCERPT]} [partial line, from column {start}]"
