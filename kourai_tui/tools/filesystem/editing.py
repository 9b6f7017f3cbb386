"""Changes a file's text so that everything outside the change stays, line endings included."""

import bisect
import difflib
import re
from dataclasses import dataclass

from kourai_tui.state.keys import HIDDEN
from kourai_tui.tools.base import ToolError
from kourai_tui.tools.filesystem.near_miss import explain_miss
from kourai_tui.tools.filesystem.textfile import normalise

_MAX_MATCHES_LISTED = 20
# A comment that stands in for code, such as "# ... rest of the file unchanged".
_ELISION = re.compile(
    r"(?im)^[ \t]*(?:\.\.\.[ \t]*)?(?:#|//|/\*|<!--|--|\{/\*|\.\.\.|…)[ \t.…(\[]*(?:"
    r"(?:the |all )?(?:rest|remainder|remaining|other|everything else)\b.{0,50}"
    r"\b(?:unchanged|as before|the same|as is|omitted|goes here)"
    r"|(?:the )?rest of (?:the )?(?:file|code|class|function|method|module|implementation)"
    r"|(?:keep )?(?:existing|previous|original|unchanged) "
    r"(?:code|content|implementation|methods|functions|imports|tests)"
    r"(?: here| unchanged| remains?(?: unchanged| the same)?| as before)?"
    r"|same as before|unchanged(?= ?(?:\.\.\.|…))"
    r")[ \t.…)\]*/}>-]*\r?$"
)


@dataclass(frozen=True)
class Replaced:
    """The text after a replacement, and in how many places it was made."""

    text: str
    places: int


def replace(text: str, old: str, new: str, everywhere: bool = False) -> Replaced:
    """Replace `old` with `new`, whatever the line endings of the three.

    Raises `ToolError` if `old` is not there, or is there twice and `everywhere` is not set.
    """
    if _has_cr_endings(text):
        replaced = replace(normalise(text), old, new, everywhere)
        return Replaced(replaced.text.replace("\n", "\r"), replaced.places)
    lf_text = text.replace("\r\n", "\n")
    old = old.replace("\r\n", "\n")
    new = new.replace("\r\n", "\n")
    if old not in lf_text:
        spelling = _find_ignoring_trailing_spaces(lf_text, old)
        new = _keep_trailing_spaces(old, new, spelling)
        old = spelling
    starts = [match.start() for match in re.finditer(re.escape(old), lf_text)]
    if not everywhere:
        _check_single_match(lf_text, old, starts)
    return Replaced(_splice(text, starts, len(old), new), len(starts))


def _has_cr_endings(text: str) -> bool:
    return "\n" not in text and "\r" in text


def _find_ignoring_trailing_spaces(text: str, old: str) -> str:
    """Return `old` as the file spells it. A model can hardly see the spaces that end a line."""
    *whole_lines, last_line = old.split("\n")
    stripped = [line.rstrip(" \t") for line in whole_lines]
    pattern = r"[ \t]*+\n".join(map(re.escape, [*stripped, last_line]))
    spellings: set[str] = set(re.findall(pattern, text)) if old.strip() else set()
    if len(spellings) != 1:
        raise ToolError(explain_miss(text, old))
    return spellings.pop()


def _keep_trailing_spaces(old: str, new: str, spelling: str) -> str:
    """Return `new` with each line that it keeps from `old` spelt as the file has it."""
    old_lines = old.split("\n")
    new_lines = new.split("\n")
    file_lines = spelling.split("\n")
    matcher = difflib.SequenceMatcher(None, old_lines[:-1], new_lines[:-1])
    for old_start, new_start, size in matcher.get_matching_blocks():
        new_lines[new_start : new_start + size] = file_lines[old_start : old_start + size]
    return "\n".join(new_lines)


def _check_single_match(text: str, old: str, starts: list[int]) -> None:
    # A second match may overlap the first, in which case `starts` does not hold it.
    second = text.find(old, starts[0] + 1)
    if second < 0:
        return
    places = sorted({*starts, second})
    lines = [str(text.count("\n", 0, place) + 1) for place in places[:_MAX_MATCHES_LISTED]]
    raise ToolError(
        f"old_string matches {len(places)} times, at lines {', '.join(lines)}. Add neighbouring "
        "lines to single one out, or set replace_all."
    )


def _splice(text: str, starts: list[int], length: int, new: str) -> str:
    """Put `new` at each of `starts`. They and `length` count a CRLF as one character."""
    crlf_offsets = [
        match.start() - earlier for earlier, match in enumerate(re.finditer("\r\n", text))
    ]

    def real_offset(offset: int) -> int:
        return offset + bisect.bisect_left(crlf_offsets, offset)

    pieces = []
    copied_to = 0
    for start in starts:
        begin = real_offset(start)
        end = real_offset(start + length)
        pieces.append(text[copied_to:begin])
        pieces.append(_with_endings_of(text[begin:end], new, _line_ending_at(text, end)))
        copied_to = end
    pieces.append(text[copied_to:])
    return "".join(pieces)


def rewrite(text: str, new: str) -> str:
    """Return `new` with the line endings of `text`, unless it brings CRLF endings of its own."""
    if "\r\n" in new:
        return new
    if _has_cr_endings(text):
        return new.replace("\n", "\r")
    return _with_endings_of(text, new, _line_ending_at(text, len(text)))


def _with_endings_of(old: str, new: str, last_ending: str) -> str:
    """Give each line of `new` the ending of the line of `old` that it keeps or stands in for."""
    endings = [*re.findall(r"\r?\n", old), last_ending]
    if len(set(endings)) == 1:
        return new.replace("\n", last_ending)
    old_lines = old.replace("\r\n", "\n").split("\n")
    new_lines = new.split("\n")
    matcher = difflib.SequenceMatcher(None, old_lines, new_lines)
    pieces = []
    for _, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        for step, line in enumerate(new_lines[new_start:new_end]):
            counterpart = max(0, min(old_start + step, old_end - 1))
            pieces += [line, endings[counterpart]]
    # What follows the last newline has no ending.
    return "".join(pieces[:-1])


def _line_ending_at(text: str, offset: int) -> str:
    """Return the ending of the line that holds `offset`, or if it has none, of the one before."""
    newline = text.find("\n", offset)
    if newline < 0:
        newline = text.rfind("\n")
    if newline > 0 and text[newline - 1] == "\r":
        return "\r\n"
    return "\n"


def check_no_elision(old: str, new: str) -> None:
    """Raise `ToolError` if `new` drops lines and adds a comment such as "rest unchanged"."""
    old_lines = _stripped_lines(old)
    for match in _ELISION.finditer(new):
        comment = match[0].strip()
        if comment not in old_lines and not old_lines <= _stripped_lines(new):
            raise ToolError(
                f"The line {comment!r} stands in for code that would be lost. Nothing was "
                "written. Give the real code, or use edit_file on just the lines that change."
            )


def check_not_masked(text: str, old: str) -> None:
    """Raise `ToolError` if `old` was copied from output in which a secret was masked."""
    if HIDDEN in old and HIDDEN not in text:
        raise ToolError(
            f"{HIDDEN} is not in the file: it masks a secret in other output. "
            "Copy the text from read_file, which never masks, or edit around it."
        )


def _stripped_lines(text: str) -> set[str]:
    return {line.strip() for line in text.splitlines()}


def diff(path: str, old: str, new: str) -> str:
    """Return a unified diff of two texts, ignoring their line endings."""
    rows = difflib.unified_diff(_lines(old), _lines(new), f"a/{path}", f"b/{path}", lineterm="")
    return "\n".join(rows)


def _lines(text: str) -> list[str]:
    if not text:
        return []
    return normalise(text).removesuffix("\n").split("\n")
