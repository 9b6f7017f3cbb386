"""What a linter reports, and which of it a change is to blame for."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from kourai_tui.forge.diff import FileDiff


@dataclass(frozen=True)
class Finding:
    """`path` is from the top of the project."""

    path: str
    line: int
    column: int
    code: str
    message: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line}:{self.column}: {self.code} {self.message}"


@dataclass(frozen=True)
class LintReport:
    """`tool` is empty where no linter applies; `problem` says why one that does could not run."""

    tool: str = ""
    findings: tuple[Finding, ...] = ()
    fixed: int = 0
    formatted: tuple[str, ...] = ()
    problem: str = ""


class Linter(Protocol):
    async def introduced(self, diffs: Sequence[FileDiff], base: str, tip: str) -> LintReport:
        """The findings that the changes from `base` to `tip` brought in. Changes no file."""

    async def tidy(self) -> LintReport:
        """Fix and format the lines that the forge's work touched; report what it left."""

    async def sweep(self, paths: Sequence[str], *, fix: bool, restyle: bool | None) -> LintReport:
        """Work on whole files or folders, because the user ordered that.

        With `restyle` None, they are formatted only if the project uses this formatter.
        """


def new_findings(diff: FileDiff, old: Sequence[Finding], new: Sequence[Finding]) -> list[Finding]:
    """Findings beyond those that the file had. Line numbers move, so they are matched by text."""

    def key(finding: Finding, lines: Sequence[str]) -> tuple[str, str]:
        return finding.code, "".join(lines[finding.line - 1 : finding.line]).strip()

    had = Counter(key(finding, diff.old_lines) for finding in old)
    unmatched = []
    for finding in sorted(new, key=lambda finding: finding.line in diff.touched):
        had[key(finding, diff.new_lines)] -= 1
        unmatched += [finding] * (had[key(finding, diff.new_lines)] < 0)
    # An old finding on a line that was edited is still the old finding.
    spare = Counter((f.code, f.message) for f in old if had[key(f, diff.old_lines)] > 0)
    fresh = []
    for finding in unmatched:
        spare[finding.code, finding.message] -= 1
        fresh += [finding] * (spare[finding.code, finding.message] < 0)
    return sorted(fresh, key=lambda finding: (finding.line, finding.column))
