"""Draws the two results of a hit so that the eye finds where they differ."""

import ast
import contextlib
import difflib
import re

from rich.text import Text

from kourai_tui.core.plaintext import alike
from kourai_tui.widgets.rows import line

# Two long results are shown from this many characters before they first differ.
_SHARED_CHARACTERS = 24
_WORD = re.compile(r"\w+|.", re.DOTALL)


def contrasted(result: str, other: str, width: int) -> list[Text]:
    """The result with what `other` lacks in bold. A text of several lines begins where it does."""
    ours = _lines(result)
    theirs = _lines(other)
    first = alike(ours, theirs)
    if first == min(len(ours), len(theirs)):
        return [_marked(result, other, width)]
    rows = []
    for number, (own, opposite) in enumerate(zip(ours, theirs, strict=False), 1):
        if own != opposite:
            label = f"line {number:<3}"
            marked = _marked(repr(own), repr(opposite), width - len(label))
            rows.append(line((label, "muted"), marked))
    return rows


def _lines(result: str) -> list[str]:
    """The lines of a result that is a text of several; else none."""
    with contextlib.suppress(ValueError, SyntaxError, TypeError):
        value = ast.literal_eval(result)
        if isinstance(value, str) and "\n" in value:
            return value.split("\n")
    return []


def _marked(text: str, other: str, width: int) -> Text:
    shared = alike(text, other)
    start = shared - _SHARED_CHARACTERS if shared >= max(width, _SHARED_CHARACTERS) else 0
    words = _WORD.findall(text[start:])
    matcher = difflib.SequenceMatcher(None, words, _WORD.findall(other[start:]), autojunk=False)
    marked = line("…" if start else "")
    for change, begin, end, _, _ in matcher.get_opcodes():
        marked += line(("".join(words[begin:end]), "" if change == "equal" else "bold gold"))
    return marked
