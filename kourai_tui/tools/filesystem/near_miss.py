"""Tells a model why her `old_string` is not in a file, and shows the lines that are nearest."""

import difflib
import re

# These bound the work on a large file.
_COMPARED_CHARACTERS = 200
_COMPARED_LINES = 30
_SEARCHED_LINES = 20_000
_MAX_CANDIDATES = 200
_ANCHOR_LINES = 3
# These bound the message.
_SHOWN_LINES = 40
_SHOWN_CHARACTERS = 400


def explain_miss(text: str, old: str) -> str:
    """Return the error message for an edit whose `old` text is not in the file's `text`."""
    lines = text.split("\n")
    file_keys = [_comparison_key(line) for line in lines]
    old_keys = [_comparison_key(line) for line in old.strip("\n").split("\n")]
    start = _nearest_start(file_keys, old_keys)
    if start is None:
        return "old_string is not in the file, nor anything like it. Read the file again."
    nearest = lines[start : start + min(len(old_keys), _SHOWN_LINES)]
    hint = ""
    if file_keys[start : start + len(old_keys)] == old_keys:
        hint = " Only the whitespace differs."
        if "\t" in "".join(nearest) and "\t" not in old:
            hint = " Only the whitespace differs: the file uses tabs."
    elif re.match(r" *\d+\t", old):
        hint = " Leave out the line numbers that read_file adds."
    shown = "\n".join(
        f"{number}\t{line[:_SHOWN_CHARACTERS]}" for number, line in enumerate(nearest, start + 1)
    )
    return f"old_string is not in the file.{hint} Copy it exactly. The nearest lines:\n{shown}"


def _comparison_key(line: str) -> str:
    return "".join(line.split())[:_COMPARED_CHARACTERS]


def _nearest_start(file_lines: list[str], old_lines: list[str]) -> int | None:
    """Return the index at which the file is most like `old_lines`, or None if it is nowhere."""

    def similarity(start: int) -> float:
        pairs = zip(file_lines[start : start + _COMPARED_LINES], old_lines, strict=False)
        return sum(difflib.SequenceMatcher(None, *pair).quick_ratio() for pair in pairs)

    candidates = sorted(_candidate_starts(file_lines, old_lines))
    return max(candidates[:_MAX_CANDIDATES], key=similarity, default=None)


def _candidate_starts(file_lines: list[str], old_lines: list[str]) -> set[int]:
    """Look for the longest of `old_lines`, and return where the passage would then begin."""
    longest_first = sorted(range(len(old_lines)), key=lambda index: -len(old_lines[index]))
    searched = set(file_lines[:_SEARCHED_LINES])
    starts = set()
    for anchor_index in longest_first[:_ANCHOR_LINES]:
        anchor = old_lines[anchor_index]
        similar = difflib.get_close_matches(anchor, searched, n=3, cutoff=0.5)
        for index, line in enumerate(file_lines):
            if line and (line in similar or anchor in line):
                starts.add(max(0, index - anchor_index))
    return starts
