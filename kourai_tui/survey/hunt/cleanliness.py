"""Holds a won test to the project's linter and type checker."""

import asyncio
from collections.abc import Sequence

from kourai_tui.forge.store import FILE, Entry
from kourai_tui.proof.linters.detect import find_linter
from kourai_tui.proof.linters.findings import Finding
from kourai_tui.proof.trial import Trial
from kourai_tui.proof.typecheck.check import introduced_type_errors

_EXCUSE = b"  # type: ignore["


async def checked(trial: Trial, before: str, tip: str, path: str) -> tuple[str, Finding | None]:
    """The tree to keep for a new test in `path`, and a finding that the test adds, if any.

    Where that file already excuses mypy's errors one by one, the test's are excused likewise.
    """
    store = trial.project.store
    types = await introduced_type_errors(trial, before, tip, lambda event: None)
    data = await asyncio.to_thread(store.show, tip, path)
    if types.findings and _EXCUSE in data:
        own = [each for each in types.findings if each.path == path]
        blob = await asyncio.to_thread(store.write, with_excuses(data, own))
        tip = await asyncio.to_thread(store.tree_with, tip, {path: Entry(FILE, blob)})
        types = await introduced_type_errors(trial, before, tip, lambda event: None)
    lint = await find_linter(trial).introduced(before, tip)
    return tip, next(iter((*types.findings, *lint.findings)), None)


def with_excuses(data: bytes, findings: Sequence[Finding]) -> bytes:
    """The file with a comment on each finding's line that names its codes."""
    lines = data.splitlines(keepends=True)
    for number in {each.line for each in findings}:
        codes = sorted({each.code for each in findings if each.line == number})
        code = lines[number - 1].rstrip(b"\r\n")
        ending = lines[number - 1][len(code) :]
        lines[number - 1] = code + _EXCUSE + ", ".join(codes).encode() + b"]" + ending
    return b"".join(lines)
