"""The tool that reads one file, a page at a time."""

import asyncio
from dataclasses import dataclass, field

from pydantic import Field

from kourai_tui.core.plaintext import count
from kourai_tui.tools.agent_groups import FILE_READERS
from kourai_tui.tools.base import AccessClaim, Args, Reply, ToolError, tool
from kourai_tui.tools.call import Call
from kourai_tui.tools.filesystem import textfile
from kourai_tui.tools.filesystem.existing import require_file

READ_BYTES = 64 * 1024
LINE_CHARACTERS = 2000
# One line that is read alone may be this long. It fits even at four bytes a character.
_SINGLE_LINE_CHARACTERS = READ_BYTES // 5
# Kept free for the closing note that says how to read on.
_NOTE_BYTES = 200


class ReadFile(Args):
    """The arguments of `read_file`."""

    path: str = Field(min_length=1)
    offset: int = Field(0, ge=0, description="First line, from 1")
    limit: int = Field(2000, ge=1)
    column: int = Field(0, ge=0, description="Characters to skip in long lines")

    def claim(self) -> AccessClaim:
        return AccessClaim(self.path, reads=self.path)


@dataclass
class _Page:
    """The part of a file that one call shows.

    Attributes:
        first_line: The number of the line at which it starts.
        rows: The lines, each after its number.
        whole_lines: The numbers of those that are shown from end to end.
        total_lines: The length of the file, unless that is too large to edit.
        has_more: Lines follow that did not fit.
    """

    first_line: int
    rows: list[str] = field(default_factory=list)
    whole_lines: set[int] = field(default_factory=set)
    total_lines: int = 0
    has_more: bool = False


@tool(
    "FileRead",
    ReadFile,
    agents=FILE_READERS,
    limits="64 KiB a call; 2,000 characters a line unless `limit` is 1.",
    read_only=True,
)
async def read_file(call: Call, args: ReadFile) -> Reply:
    """Read a text file. Each line comes after its number and a tab."""
    return await asyncio.to_thread(_read, call, args)


def _read(call: Call, args: ReadFile) -> Reply:
    size = count(require_file(call), "byte")
    file = textfile.open_lines(call.path)
    if file is None:
        return Reply(f"{call.shown_path} is a binary file of {size}.", "binary")
    page = _read_page(file, args)
    if file.data is not None:
        call.reads.record_read(call.path, file.data, page.whole_lines, page.total_lines)
    length = count(page.total_lines, "line")
    if page.total_lines and not page.rows:
        raise ToolError(f"{call.shown_path} has only {length}. Use a smaller offset.")
    text = "\n".join(page.rows) or f"{call.shown_path} is empty."
    if page.has_more:
        last = page.first_line + len(page.rows) - 1
        extent = size if file.data is None else length
        text += (
            f"\n[Partial: lines {page.first_line}-{last} of {extent}. "
            f"Go on with offset={last + 1}.]"
        )
    return Reply(text, count(len(page.rows), "line"))


def _read_page(file: textfile.TextLines, args: ReadFile) -> _Page:
    page = _Page(first_line=max(args.offset, 1))
    width = _SINGLE_LINE_CHARACTERS if args.limit == 1 else LINE_CHARACTERS
    end_column = args.column + width
    bytes_left = READ_BYTES - _NOTE_BYTES
    for number, line in enumerate(file.lines, 1):
        page.total_lines = number
        if number < page.first_line:
            continue
        line = line.removesuffix("\n")
        row = f"{number}\t{line[args.column : end_column]}"
        if len(line) > end_column:
            row += (
                f" [partial line of {len(line):,} characters; for more use "
                f"offset={number} limit=1 column={end_column}]"
            )
        bytes_left -= len(row.encode()) + 1
        if bytes_left < 0 or len(page.rows) == args.limit:
            page.has_more = True
            break
        page.rows.append(row)
        if len(line) <= end_column and not args.column:
            page.whole_lines.add(number)
    if file.data is not None:
        # The file is in memory, so the rest of its lines are cheap to count.
        page.total_lines += sum(1 for _ in file.lines)
    return page
