"""Plain text for a terminal or a model: made safe, counted, compared and cut to size."""

import re
from collections.abc import Sequence

_ESCAPES = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b[\]P^_X][^\x07\x1b\n]*(?:\x07|\x1b\\)"
    r"|\x1b[()][0-9A-Za-z]|\x1b[=>78c]"
)
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# Counts and line numbers are not among these: "4 errors" and then "3 errors" is progress.
_VOLATILE = r"""(?x)
    0x[0-9a-f]+                      # an address
    | \d+:\d\d:\d\d                  # a time of day
    | \d+\.\d+                       # a measured value
    | \d+\ ?(?:[nµum]?s|sec\w*)\b    # a duration
    | \d{5,}                         # a process id, a port or a timestamp
    | (?<=pytest-)\d+                # the number of pytest's temporary folder
"""


def inert(text: str) -> str:
    """Drop terminal escapes, and show any other control character as a mark that does nothing."""
    return _CONTROLS.sub("\ufffd", _ESCAPES.sub("", text).replace("\r\n", "\n"))


def count(number: int, noun: str, plural: str = "") -> str:
    """`1 test`, `2 tests`."""
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {plural or noun + 's'}"


def age(seconds: float) -> str:
    """`5 minutes ago`, `2 days ago`. Less than a minute is not worth a word."""
    for unit, length in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if seconds >= length:
            return f"{count(int(seconds // length), unit)} ago"
    return ""


def paragraphs(*parts: str) -> str:
    """The parts that are not empty, with a blank line between them."""
    return "\n\n".join(part for part in parts if part)


def fence_for(text: str) -> str:
    """A Markdown fence that is longer than any run of backticks in the text."""
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    return "`" * max(3, longest_run + 1)


def fenced(text: str) -> str:
    """The text as a Markdown code block."""
    fence = fence_for(text)
    return f"{fence}\n{text.rstrip()}\n{fence}"


def without_volatile(output: str) -> str:
    """A program's output, less what differs between two runs that fail in the same way."""
    return re.sub(_VOLATILE, "", output)


def clip(text: str, limit: int) -> str:
    """Keep the start and the end of a long text, and say how much was left out."""
    if len(text) <= limit:
        return text
    head = limit // 3
    gap = f"[... {len(text) - limit:,} characters left out ...]"
    return f"{text[:head]}\n{gap}\n{text[head - limit :]}"


def fair_share(sizes: list[int], total: int) -> int:
    """The most that each text may take of `total`, once the short ones have what they need."""
    for done, size in enumerate(sorted(sizes)):
        even_share = total // (len(sizes) - done)
        if size > even_share:
            return even_share
        total -= size
    return max(sizes, default=0)


def stands_alone_in(row: str, name: str) -> bool:
    """Whether the text has the name, and not as a part of a longer one."""
    return name in row and bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", row))


def alike(one: Sequence[object], other: Sequence[object]) -> int:
    """How many characters, or lines, at the start are the same in both."""
    differing = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))
