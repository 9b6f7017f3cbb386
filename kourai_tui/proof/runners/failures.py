"""Picks out of a test's failure the lines that a person wants first."""

import itertools
import operator
import re

from kourai_tui.core.plaintext import alike

PROBLEM_CHARS = 200
_SHOWN_CHARS = 160
_VALUE_CHARS = 60
_TELLING_CHARS = 6
_MOST_LINES = 4
_ROWS_IN_ONE = 3
# How runners word an expectation that failed.
_COMPARISONS = [
    re.compile(pattern)
    for pattern in (
        r"(?m)^First difference: (?P<actual>.+) != (?P<expected>.+)$",
        r"(?m)^E +Differing items:\nE +(?P<actual>\{.+?\}) != (?P<expected>\{.+\})$",
        r"(?m)^E +(?:AssertionError: )?assert (?P<actual>.+?) (?:==|is) (?P<expected>.+)$",
        r"(?m)^E +AssertionError: (?:\w+ differ: )?(?P<actual>.+?) != (?P<expected>.+)$",
        r"(?m)^\s*expected: +(?P<expected>[^|>\n].*)\n\s*actual *: +(?P<actual>.+)$",
        r"(?s)(?:^|\n)got:\n(?P<actual>.*?)\nwant(?: \(unordered\))?:\n(?P<expected>.*?)\s*$",
        r"(?m)^\s*Expected:\s+(?P<expected>.+)\n\s*(?:Received|Got):\s+(?P<actual>.+)$",
        r"(?m)^\s*Snapshot: (?P<expected>.+)\n\s*Received: (?P<actual>.+)$",
        r"(?m) to throw error (?:matching|including) (?P<expected>.+) but got (?P<actual>.+)$",
        r"(?m)expected (?P<actual>.+?) to (?:be|[a-z ]*equal) (?P<expected>.+?)( //.*)?$",
        r"(?s)deep-equal:\s+(?P<actual>.+?)\s+should loosely deep-equal\s+"
        r"(?P<expected>.+?)(\n\s*(AssertionError|at |code: )|\s*$)",
        r"(?m)\.go:\d+: (?:.*(?:[:=]|=>) )?(?P<actual>\S.*?) != (\w+: )?(?P<expected>.+)$",
        r"(?m)^\s*(?!E  )(?P<actual>\S.*?) !==? (?P<expected>.+)$",
        r"(?m)^\s*left: (?P<actual>.+)\n\s*right: (?P<expected>.+)$",
        r"(?mi).*\b(?:want|expected):? (?P<expected>.+?)[,;]? +(?:but )?got:? (?P<actual>.+)$",
        r"(?m)(?:\bgot:?| =) (?P<actual>.+?)[,;]? +(?:want(?:ed)?|expected):? (?P<expected>.+)$",
    )
]
# The sign of the expected side, as in `--- Expected`, `+ expected - actual` or `(-want +got)`.
_DIFF_LEGEND = re.compile(r"(?i)(?<![\w-])(?P<sign>[-+])(?:--|\+\+)? ?(expected|want)\b")
_DIFF_HEAD = re.compile(r"(?i)[-+]+ (received|actual)\b")
_LAST_COMMA = re.compile(r",(?= [\]})]|$)")
_COMPUTED = re.compile(r"(?m)^E +\+ +where (.+?) = ")
_NOISE = re.compile(
    r"(=== |--- |[✓✔] |Error Trace:|---$|\.\.\.$|at |note: |duration_ms|type: |location: |"
    r"# \S+( \[\S+\])?$|name: '?\w*Error'?$|details:$|failureType|\w+: [|>]-?$|\d+: |"
    r"stack backtrace:$|code: 'ERR_ASSERTION'$)"
)
_PANICKED_AT = re.compile(r"thread '.* panicked at \S+:$")
NOT_STARTED = re.compile(r"(?m)^.*: (?:(?:command )?not found|Permission denied)$")
_ERROR_LINE = re.compile(r"(?i)error|✖|^\S*(\.go:\d+|go): ")
_NAMES_A_TEST = re.compile(r"# Subtest: |ok \d|[✓✔] ")
_LINE_BREAK = re.compile(r"\n\s*")
_LAST_PLACE = re.compile(r"(?m)^(?P<path>\S+):\d+: in \w+\n(?P<code>( .*\n)+)E ")
# It would fill a line, and push out the file's own name.
_WAY_TO_THE_COPY = re.compile(r"""(?<![^\s'"(])(file://)?/[^\s'"]*/projects/[^\s'"]*?/trial/""")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


def old_and_new(failure: str, newly_written: str = "") -> str:
    """What the test expected and what it got, as `3 → 5`; empty if its failure does not say.

    Either may stand first in a comparison. A value in the tests' `newly_written` lines is the new.
    """

    def is_newly_written(side: str) -> bool:
        value = side.rpartition(" = ")[2].strip("'\"")
        return len(value) >= _TELLING_CHARS and value in newly_written

    failure = _COLOUR.sub("", failure)
    for pattern in _COMPARISONS:
        if (found := pattern.search(failure)) and found["expected"] != found["actual"]:
            expected = found["expected"]
            actual = found["actual"]
            computed = _COMPUTED.findall(failure)
            if expected in computed and actual not in computed:  # `assert 3 == total()`
                return side_by_side(actual, expected)
            if is_newly_written(expected) and not is_newly_written(actual):
                return side_by_side(actual, expected)
            return side_by_side(expected, actual)
    return _first_difference(failure)


def error_lines(output: str) -> list[str]:
    """The lines that speak of an error or name a place, those that begin with the word first.

    Where some have the form `error: what`, the others are left out.
    """
    rows = [row.strip() for row in output.splitlines()]
    rows = [row for row in rows if _ERROR_LINE.search(row) or NOT_STARTED.match(row)]
    rows = [row for row in rows if not _NAMES_A_TEST.match(row)]
    rows.sort(key=lambda row: not row.startswith("error"))
    return [row for row in rows if ":" in row] or rows


def side_by_side(old: str, new: str) -> str:
    """`old → new`, with long values cut to where they differ."""
    old = _LINE_BREAK.sub(" ", old)
    new = _LINE_BREAK.sub(" ", new)
    shared = alike(old, new)
    if shared > _VALUE_CHARS // 2 and max(len(old), len(new)) > _VALUE_CHARS:
        old = "…" + old[shared - _VALUE_CHARS // 3 :]
        new = "…" + new[shared - _VALUE_CHARS // 3 :]
    return f"{_cut(old)} → {_cut(new)}"


def _cut(value: str) -> str:
    return value if len(value) <= _VALUE_CHARS else value[: _VALUE_CHARS - 1] + "…"


def last_error(failure: str) -> str:
    """The line that best says what went wrong."""
    rows = _telling_rows(failure)
    errors = [row for row in rows if row.startswith("E ")]
    named = [row for row in rows if re.search(r"(?i)error\b(?!\.\w)|\.go:\d+", row)]
    failing = [row for row in rows if re.match(r"FAIL +\S", row)]
    said = [row for row in rows if not _PANICKED_AT.match(row)]
    best = errors or named or failing or said or rows or [""]
    return best[0].removeprefix("E ").strip()[:_SHOWN_CHARS]


def install_error(output: str) -> str:
    """The first line that a package manager marks as an error, or else its last."""
    rows = [" ".join(row.split()) for row in output.splitlines()]
    errors = [row for row in rows if re.search(r"(?i)\berr(or\b|_|!)(?! at )", row)]
    return (errors or rows[-1:])[0][:_SHOWN_CHARS]


def raised_at(failure: str) -> tuple[str, str]:
    """The file and the code at which pytest says that an error was raised, if it does."""
    place = _LAST_PLACE.search(failure)
    return (place["path"], place["code"]) if place else ("", "")


def assertion(failure: str) -> str:
    """The failing line and what was said of it, in a few lines."""
    rows = _telling_rows(failure)
    marked = [index for index, row in enumerate(rows) if row.startswith("E ")]
    if marked:
        rows = [row for row in rows[max(0, marked[0] - 1) :] if not set(row) <= {"^"}]
    rows = [row for row, _ in itertools.groupby(rows)]
    shown = [row.removeprefix("E ").strip()[:_SHOWN_CHARS] for row in rows[:_MOST_LINES]]
    return "\n".join(shown)


def in_one_row(failure: str) -> str:
    """The start of the `assertion`, without its place."""
    rows = [row for row in assertion(failure).splitlines() if not _PANICKED_AT.match(row)]
    rows = [row for row in rows if row != "E"]  # an empty line of pytest's
    return " · ".join(rows[:_ROWS_IN_ONE])


def _first_difference(failure: str) -> str:
    """The first rows that differ, where a runner shows two values as a diff."""
    legend = _DIFF_LEGEND.search(failure)
    if not legend:
        return ""
    rows = [row.strip() for row in failure[legend.end() :].splitlines()[1:]]
    rows = [row for row in rows if not _DIFF_HEAD.match(row)]
    runs = itertools.groupby(rows, lambda row: row.startswith(("-", "+")))
    differing = next((list(run) for differs, run in runs if differs), [])
    expected = [row[1:].strip() for row in differing if row[0] == legend["sign"]]
    actual = [row[1:].strip() for row in differing if row[0] != legend["sign"]]
    if expected == actual:  # values that differ only in their colours look alike here
        return ""
    if not (expected and actual):  # what came or went makes sense only among its neighbours
        whole = list(itertools.takewhile(bool, itertools.dropwhile(operator.not_, rows)))
        other_sign = "+" if legend["sign"] == "-" else "-"
        expected = _side_without(other_sign, whole)
        actual = _side_without(legend["sign"], whole)
    sides = [_LAST_COMMA.sub("", " ".join(side)) or "nothing" for side in (expected, actual)]
    return side_by_side(*sides)


def _side_without(sign: str, rows: list[str]) -> list[str]:
    """One side of a diff: its rows without their signs, less those that only the other has."""
    return [re.sub(r"^[-+]\s*", "", row) for row in rows if not row.startswith(sign)]


def _telling_rows(failure: str) -> list[str]:
    failure = _WAY_TO_THE_COPY.sub("", _COLOUR.sub("", failure))
    rows = (row.strip() for row in failure.splitlines())
    return [row for row in rows if row.strip("^") and not _NOISE.match(row)]
