"""The tools that read, write, edit, delete and show one file."""

import asyncio
import contextlib
import difflib
import io
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from pydantic import Field

from kourai_tui.core.plaintext import clip, count
from kourai_tui.events import FileOpened
from kourai_tui.state.files import write_atomic
from kourai_tui.state.textfile import split_mark
from kourai_tui.tools.base import AccessClaim, Args, Reply, ToolError, tool
from kourai_tui.tools.call import Call
from kourai_tui.tools.filesystem import syntax, textfile
from kourai_tui.tools.filesystem.textfile import DecodedText

READ_BYTES = 64 * 1024
LINE_CHARACTERS = 2000


class ReadArgs(Args):
    path: str = Field(min_length=1)

    def claim(self) -> AccessClaim:
        return AccessClaim(self.path, reads=self.path)


class WriteArgs(Args):
    path: str = Field(min_length=1)

    def claim(self) -> AccessClaim:
        return AccessClaim(self.path, writes=self.path)


class ReadFile(ReadArgs):
    offset: int = Field(0, ge=0, description="First line, from 1")
    limit: int = Field(2000, ge=1)
    column: int = Field(0, ge=0, description="Characters to skip in long lines")


class WriteFile(WriteArgs):
    content: str


class EditFile(WriteArgs):
    old_string: str
    new_string: str
    replace_all: bool = False


class DeleteFile(WriteArgs):
    def claim(self) -> AccessClaim:
        return AccessClaim(self.path, writes=self.path, follow=False)


class OpenFile(ReadArgs):
    line: int = Field(1, ge=1)


@tool(
    "FileRead",
    ReadFile,
    limits="64 KiB a call; 2,000 characters a line unless `limit` is 1.",
    read_only=True,
)
async def read_file(call: Call, args: ReadFile) -> Reply:
    """Read a text file. Each line comes after its number and a tab."""
    return await asyncio.to_thread(_read, call, args)


@tool("System", WriteFile, limits="10 MiB. Atomic; keeps encoding, line endings and mode.")
async def write_file(call: Call, args: WriteFile) -> Reply:
    """Create a file, or replace one that you have read in full. Prefer edit_file for changes."""
    return await asyncio.to_thread(_write, call, args)


@tool(
    "System",
    EditFile,
    limits="10 MiB. Atomic; every byte outside the match stays. Only line endings and trailing "
    "spaces may differ. An edit that breaks Python, JSON or TOML syntax gets a warning.",
)
async def edit_file(call: Call, args: EditFile) -> Reply:
    """Replace old_string, which must match exactly, indentation included, and once unless
    replace_all is set. Several edits to a file may go in one reply."""
    return await asyncio.to_thread(_edit, call, args)


@tool("System", DeleteFile, limits="One file or link; never a folder.")
async def delete_file(call: Call, args: DeleteFile) -> Reply:
    """Delete a file."""
    return await asyncio.to_thread(_delete, call)


@tool("System", OpenFile, limits="Does nothing when headless.")
async def open_file(call: Call, args: OpenFile) -> Reply:
    """Show a file to the user in a viewer. You do not see its text."""
    _size(call)
    if call.shared.headless:
        return Reply("There is no screen, so nothing was shown.", "no screen")
    call.shared.emit(FileOpened(str(call.path), call.shown, args.line))
    return Reply(f"{call.shown} is open for the user.", "opened")


def open_lines(path: Path) -> tuple[Iterator[str] | None, bytes | None]:
    """A file's lines (None if it is binary), and its bytes if it is small enough to edit."""
    with path.open("rb") as file:
        data = file.read(textfile.EDIT_BYTES + 1)
    if len(data) <= textfile.EDIT_BYTES:
        decoded = textfile.decode(data)
        return (io.StringIO(textfile.normalise(decoded.text)) if decoded else None), data
    mark, encoding = split_mark(data)
    if encoding == "utf-8" and b"\0" in data[:8192]:
        return None, None
    return _stream(path, len(mark), encoding), None


def _stream(path: Path, skip: int, encoding: str) -> Iterator[str]:
    with path.open("rb") as file:
        file.seek(skip)
        with io.TextIOWrapper(file, encoding, "replace") as text:
            yield from iter(lambda: text.readline(1 << 26), "")


def _read(call: Call, args: ReadFile) -> Reply:
    size = _size(call)
    lines, data = open_lines(call.path)
    if lines is None:
        return Reply(f"{call.shown} is a binary file of {count(size, 'byte')}.", "binary")
    first, width = max(args.offset, 1), READ_BYTES // 5 if args.limit == 1 else LINE_CHARACTERS
    shown: list[str] = []
    whole: set[int] = set()
    room, total, full = READ_BYTES - 200, 0, False
    for total, line in enumerate(lines, 1):
        if full and data is None:
            break
        if full or total < first:
            continue
        line, end = line.removesuffix("\n"), args.column + width
        row = f"{total}\t{line[args.column : end]}"
        if len(line) > end:
            row += (
                f" [partial line of {len(line):,} characters; for more use "
                f"offset={total} limit=1 column={end}]"
            )
        room -= len(row.encode()) + 1
        full = room < 0 or len(shown) == args.limit
        if not full:
            shown.append(row)
            if len(line) <= end and not args.column:
                whole.add(total)
    if data is not None:
        call.reads.saw(call.path, data, whole, total)
    if total and not shown:
        raise ToolError(f"{call.shown} has only {count(total, 'line')}. Use a smaller offset.")
    summary, last = count(len(shown), "line"), first + len(shown) - 1
    if full:
        extent = count(size, "byte") if data is None else count(total, "line")
        shown.append(f"[Partial: lines {first}-{last} of {extent}. Go on with offset={last + 1}.]")
    return Reply("\n".join(shown) or f"{call.shown} is empty.", summary)


def _write(call: Call, args: WriteFile) -> Reply:
    if args.path.endswith("/"):
        raise ToolError("The path names a folder. Write a file in it, and the folder is made.")
    if not call.path.exists():
        old, new = DecodedText(""), args.content
    else:
        old = _load(call)
        if old.text:
            call.reads.check_whole(call.path, call.shown)
        textfile.check_complete(old.text, args.content)
        new = textfile.rewrite(old.text, args.content.removeprefix("\ufeff" if old.mark else ""))
    call.reads.wrote(call.path, _store(call, old.encode(new)))
    return _changed(call, f"Wrote {call.shown}", old.text, new)


def _edit(call: Call, args: EditFile) -> Reply:
    if not args.old_string:
        raise ToolError("old_string is empty. Quote the text to replace, or use write_file.")
    if args.old_string == args.new_string:
        raise ToolError("old_string and new_string are the same, so nothing would change.")
    old = _load(call)
    textfile.check_complete(args.old_string, args.new_string)
    new, times = textfile.replace(old.text, args.old_string, args.new_string, args.replace_all)
    call.reads.edited(call.path, _store(call, old.encode(new)))
    return _changed(call, f"Edited {call.shown} in {count(times, 'place')}", old.text, new)


def _delete(call: Call) -> Reply:
    old = None
    if not call.path.is_symlink() and _size(call) <= textfile.EDIT_BYTES:
        data = call.path.read_bytes()
        call.reads.check_fresh(call.path, data, call.shown)
        old = textfile.decode(data)
    call.path.unlink()
    return _changed(call, f"Deleted {call.shown}", old.text if old else "", "")


def _size(call: Call) -> int:
    """The size of the call's file, which must be an ordinary one."""
    try:
        status = call.path.stat()
    except (FileNotFoundError, NotADirectoryError):
        raise ToolError(f"{call.shown} does not exist. {_instead(call)}") from None
    if stat.S_ISDIR(status.st_mode):
        raise ToolError(f"{call.shown} is a folder. Name a file in it; list_dir shows them.")
    if not stat.S_ISREG(status.st_mode):
        raise ToolError(f"{call.shown} is a pipe, socket or device, not a file.")
    return status.st_size


def _instead(call: Call) -> str:
    folder = call.path.parent
    close = difflib.get_close_matches(call.path.name, os.listdir(folder) if folder.is_dir() else [])
    names = ", ".join(call.floor.show(folder / name) for name in close)
    return f"Nearby: {names}." if names else "Find the file with glob."


def _load(call: Call) -> DecodedText:
    if _size(call) > textfile.EDIT_BYTES:
        raise ToolError(f"{call.shown} is over 10 MiB, too large to edit. Use a command.")
    data = call.path.read_bytes()
    call.reads.check_fresh(call.path, data, call.shown)
    if (text := textfile.decode(data)) is None:
        raise ToolError(f"{call.shown} is binary or in an unknown encoding; it was left alone.")
    return text


def mode_for(path: Path) -> int:
    """The mode that a file keeps, or the usual one for a new file."""
    with contextlib.suppress(FileNotFoundError):
        return stat.S_IMODE(path.stat().st_mode)
    return 0o644


def _store(call: Call, data: bytes) -> bytes:
    if len(data) > textfile.EDIT_BYTES:
        raise ToolError("The result would be over 10 MiB. Generate it with a command.")
    write_atomic(call.path, data, mode_for(call.path))
    return data


def _changed(call: Call, action: str, old: str, new: str) -> Reply:
    diff = textfile.diff(call.shown, old, new)
    signs = [line[:1] for line in diff.split("\n")[2:]]
    summary = f"+{signs.count('+')} -{signs.count('-')}"
    warning = syntax.warning(call.path.suffix, old, new) if new else ""
    return Reply(f"{action} ({summary}).{warning}", summary, diff=clip(diff, 20_000))
