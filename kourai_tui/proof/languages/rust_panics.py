"""Tells a Rust test's failed check from a crash. With a message of its own, both only panic."""

import re
from collections.abc import Sequence
from pathlib import Path

_PANIC = re.compile(r"panicked at (?P<path>\w[^\s:]*):(?P<line>\d+):(?P<column>\d+):\n(?!assert)")
_CHECK = re.compile(r"(\w+::)*\w*assert\w*!|(unwrap|expect)_err\b")
_GIVING_UP = re.compile(r"(panic|unreachable)!")
_FUNCTION = re.compile(r"\bfn (\w+)")


def with_check_named(test: str, failure: str, folders: Sequence[Path]) -> str:
    """The failure, with `assertion failed` before its message if the code there is a check.

    The place of the panic is looked for in each of the `folders`.
    """
    panic = _PANIC.search(failure)
    if not panic:
        return failure
    file = next(filter(Path.is_file, (folder / panic["path"] for folder in folders)), None)
    if not file or ".." in Path(panic["path"]).parts:
        return failure
    rows = file.read_text(encoding="utf-8-sig", errors="replace").split("\n")[: int(panic["line"])]
    code = rows[-1][int(panic["column"]) - 1 :]
    is_in_the_test = _FUNCTION.findall("\n".join(rows))[-1:] == test.split("::")[-1:]
    if _CHECK.match(code) or (is_in_the_test and _GIVING_UP.match(code)):
        return f"{failure[: panic.end()]}assertion failed: {failure[panic.end() :]}"
    return failure
