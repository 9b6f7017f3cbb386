"""Reads which lines ran from LCOV, or from Go's cover profile."""

import itertools
import os
import re
from collections import defaultdict

from kourai_tui.sandbox.workspace import Workspace

_GO_BLOCK = re.compile(
    r"(?m)^(?P<file>.+):(?P<first>\d+)\.\d+,(?P<last>\d+)\.\d+ \d+ (?P<runs>\d+)$"
)


def lines_run(report: bytes, workspace: Workspace) -> dict[str, frozenset[int]]:
    """For each file of the report, from the top of the project, the lines that ran."""
    text = report.decode(errors="replace")
    found = _go_profile(text, workspace) if text.startswith("mode:") else _lcov(text)
    return {
        os.path.relpath(workspace.cwd / file, workspace.root): frozenset(lines)
        for file, lines in found.items()
    }


def _lcov(text: str) -> dict[str, set[int]]:
    found: dict[str, set[int]] = defaultdict(set)
    lines: set[int] = set()
    for row in text.splitlines():
        if row.startswith("SF:"):
            lines = found[row.removeprefix("SF:")]
        elif line := re.match(r"DA:(\d+),[1-9]", row):
            lines.add(int(line[1]))
    return found


def _go_profile(text: str, workspace: Workspace) -> dict[str, set[int]]:
    found: dict[str, set[int]] = defaultdict(set)
    for block in _GO_BLOCK.finditer(text):
        lines = found[block["file"]]
        if int(block["runs"]):
            lines.update(range(int(block["first"]), int(block["last"]) + 1))
    return {_go_file(name, workspace): lines for name, lines in found.items()}


def _go_file(name: str, workspace: Workspace) -> str:
    """Where a file is that a profile names by its import path, which begins with its module's."""
    for manifest in itertools.chain([workspace.cwd / "go.mod"], workspace.root.rglob("go.mod")):
        declared = manifest.read_text(errors="replace") if manifest.is_file() else ""
        module = re.search(r'(?m)^module\s+"?([^\s"]+)', declared)
        if module and name.startswith(f"{module[1]}/"):
            file = manifest.parent / name.removeprefix(f"{module[1]}/")
            if file.is_file():
                return str(file)
    return name
