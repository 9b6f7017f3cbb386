"""Decodes and edits text so that every byte outside the change stays as it was."""

import bisect
import difflib
import re
from dataclasses import dataclass

from kourai_tui.state.textfile import declared, split_mark
from kourai_tui.tools.base import ToolError

EDIT_BYTES = 10 * 1024 * 1024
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
class DecodedText:
    """`text` keeps its line endings. `guessed` marks a legacy encoding that nothing declares."""

    text: str
    encoding: str = "utf-8"
    mark: bytes = b""
    guessed: bool = False

    def encode(self, text: str) -> bytes:
        """`text` as this file would store it."""
        fresh = set(text) - set(self.text)
        if "\ufffd" in fresh:
            raise ToolError("The new text holds U+FFFD, the mark of a garbled character. Fix it.")
        try:
            if self.guessed:
                "".join(sorted(fresh)).encode("ascii")
            return self.mark + text.encode(self.encoding)
        except UnicodeEncodeError as error:
            name = "an undeclared encoding, not UTF-8" if self.guessed else self.encoding
            raise ToolError(
                f"The file is in {name}, so {error.object[error.start]!r} cannot be stored "
                "safely. Nothing was written. Use an escape or plain ASCII."
            ) from None


def decode(data: bytes) -> DecodedText | None:
    """The text that encodes back to exactly `data`, or None for a binary file."""
    mark, encoding = split_mark(data)
    if encoding == "utf-8" and b"\0" in data[:8192]:
        return None
    tries = [(name, False)] if (name := declared(data)) else []
    tries.insert(0 if not data.isascii() else len(tries), (encoding, False))
    if encoding == "utf-8":
        tries += [("cp1252", True), ("latin-1", True)]
    for name, guessed in tries:
        try:
            text = data[len(mark) :].decode(name)
            if mark + text.encode(name) == data:
                return DecodedText(text, name, mark, guessed)
        except (UnicodeError, LookupError):
            continue
    return None


def normalise(text: str) -> str:
    """LF line endings. A lone CR ends a line only in a text with no LF at all."""
    return text.replace("\r\n", "\n") if "\n" in text else text.replace("\r", "\n")


def replace(text: str, old: str, new: str, everywhere: bool = False) -> tuple[str, int]:
    """Replace `old`, whatever the line endings, and say how often."""
    if "\n" not in text and "\r" in text:
        changed, times = replace(normalise(text), old, new, everywhere)
        return changed.replace("\n", "\r"), times
    flat, old, new = (part.replace("\r\n", "\n") for part in (text, old, new))
    if old not in flat:
        old, new = _with_line_ends(flat, old, new)
    starts = [found.start() for found in re.finditer(re.escape(old), flat)]
    if not everywhere and (second := flat.find(old, starts[0] + 1)) >= 0:
        places = sorted({*starts, second})
        lines = ", ".join(str(flat.count("\n", 0, place) + 1) for place in places[:20])
        raise ToolError(
            f"old_string matches {len(places)} times, at lines {lines}. Add neighbouring lines "
            "to single one out, or set replace_all."
        )
    returns = [found.start() - n for n, found in enumerate(re.finditer("\r\n", text))]
    pieces, done = [], 0
    for start in starts:
        first, last = (at + bisect.bisect_left(returns, at) for at in (start, start + len(old)))
        pieces += [text[done:first], with_endings(text[first:last], new, _ending(text, last))]
        done = last
    return "".join([*pieces, text[done:]]), len(starts)


def _with_line_ends(text: str, old: str, new: str) -> tuple[str, str]:
    """Both with the spaces that end the file's lines, which a model can hardly see or copy."""
    *whole, last = old.split("\n")
    bare = [line.rstrip(" \t") for line in whole]
    pattern = r"[ \t]*+\n".join(map(re.escape, [*bare, last]))
    spellings = set(re.findall(pattern, text)) if old.strip() else set()
    if len(spellings) != 1:
        raise ToolError(_miss(text, old))
    real, lines = spellings.pop(), new.split("\n")
    kept = real.split("\n")
    for i, j, size in difflib.SequenceMatcher(None, whole, lines[:-1]).get_matching_blocks():
        lines[j : j + size] = kept[i : i + size]
    return real, "\n".join(lines)


def rewrite(text: str, new: str) -> str:
    """`new` in the line endings of `text`, unless it brings its own."""
    if "\r\n" in new:
        return new
    if "\n" not in text and "\r" in text:
        return new.replace("\n", "\r")
    return with_endings(text, new, _ending(text, len(text)))


def with_endings(real: str, new: str, last: str) -> str:
    """Give each line of `new` the ending of the line of `real` that it keeps or stands in for."""
    endings = [*re.findall(r"\r?\n", real), last]
    if len(set(endings)) == 1:
        return new.replace("\n", last)
    before, after = real.replace("\r\n", "\n").split("\n"), new.split("\n")
    pieces = []
    for _, i1, i2, j1, j2 in difflib.SequenceMatcher(None, before, after).get_opcodes():
        for step, line in enumerate(after[j1:j2]):
            pieces += [line, endings[max(0, min(i1 + step, i2 - 1))]]
    return "".join(pieces[:-1])


def _ending(text: str, at: int) -> str:
    """The ending of the line that holds `at`, or of the one before it."""
    end = text.find("\n", at)
    end = text.rfind("\n") if end < 0 else end
    return "\r\n" if end > 0 and text[end - 1] == "\r" else "\n"


def check_complete(old: str, new: str) -> None:
    """Refuse a comment that stands where code was dropped."""
    known = {line.strip() for line in old.splitlines()}
    for found in _ELISION.finditer(new):
        if found[0].strip() not in known and known - {line.strip() for line in new.splitlines()}:
            raise ToolError(
                f"The line {found[0].strip()!r} stands in for code that would be lost. Nothing was "
                "written. Give the real code, or use edit_file on just the lines that change."
            )


def _miss(text: str, old: str) -> str:
    lines, wanted = text.split("\n"), old.strip("\n").split("\n")
    bare = ["".join(line.split())[:200] for line in lines]
    sought = ["".join(line.split())[:200] for line in wanted]
    anchors = sorted(range(len(sought)), key=lambda n: -len(sought[n]))[:3]
    starts: set[int] = set()
    for anchor in anchors:
        close = set(difflib.get_close_matches(sought[anchor], set(bare[:20_000]), 3, 0.5))
        starts.update(
            max(0, n - anchor)
            for n, line in enumerate(bare)
            if line and (line in close or sought[anchor] in line)
        )
    if not starts:
        return "old_string is not in the file, nor anything like it. Read the file again."

    def likeness(start: int) -> float:
        pairs = zip(bare[start : start + 30], sought, strict=False)
        return sum(difflib.SequenceMatcher(None, a, b).quick_ratio() for a, b in pairs)

    best = max(sorted(starts)[:200], key=likeness)
    window = lines[best : best + min(len(wanted), 40)]
    hint = ""
    if bare[best : best + len(sought)] == sought:
        tabs = ": the file uses tabs" if "\t" in "".join(window) and "\t" not in old else ""
        hint = f" Only the whitespace differs{tabs}."
    elif re.match(r" *\d+\t", old):
        hint = " Leave out the line numbers that read_file adds."
    shown = "\n".join(f"{best + n}\t{line[:400]}" for n, line in enumerate(window, 1))
    return f"old_string is not in the file.{hint} Copy it exactly. The nearest lines:\n{shown}"


def diff(path: str, old: str, new: str) -> str:
    before, after = (normalise(t).removesuffix("\n").split("\n") if t else [] for t in (old, new))
    return "\n".join(difflib.unified_diff(before, after, f"a/{path}", f"b/{path}", lineterm=""))
