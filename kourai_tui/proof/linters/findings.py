"""What a linter reports, and which of it a change is to blame for."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from kourai_tui.forge.diff import FileDiff
from kourai_tui.forge.forge import Forge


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


# "report" changes nothing. "lint" applies the safe fixes, and "format" formats. "clean_up" applies
# the fixes, and formats if the project uses this formatter.
SweepJob = Literal["report", "lint", "format", "clean_up"]


class Linter(Protocol):
    """A project's linter and formatter."""

    async def introduced(self, base: str, tip: str) -> LintReport:
        """The findings that the changes from `base` to `tip` brought in. Changes no file."""

    async def tidy(self, forge: Forge) -> LintReport:
        """Fix and format the lines that the forge's work touched; report what it left."""

    async def sweep(self, forge: Forge, paths: Sequence[str], job: SweepJob) -> LintReport:
        """Work on whole files or folders of the forge, because the user ordered that."""


def new_findings(diff: FileDiff, old: Sequence[Finding], new: Sequence[Finding]) -> list[Finding]:
    """Findings beyond those that the file had. Line numbers move, so they are matched by text."""

    def key(finding: Finding, lines: Sequence[str]) -> tuple[str, str]:
        return finding.code, "".join(lines[finding.line - 1 : finding.line]).strip()

    had = Counter(key(finding, diff.old_lines) for finding in old)
    unmatched = []
    for finding in sorted(new, key=lambda finding: finding.line in diff.touched):
        had[key(finding, diff.new_lines)] -= 1
        if had[key(finding, diff.new_lines)] < 0:
            unmatched.append(finding)
    # An old finding on a line that was edited is still the old finding.
    gone = [finding for finding in old if had[key(finding, diff.old_lines)] > 0]
    spare = Counter((finding.code, finding.message) for finding in gone)
    fresh = []
    for finding in unmatched:
        spare[finding.code, finding.message] -= 1
        if spare[finding.code, finding.message] < 0:
            fresh.append(finding)
    return sorted(fresh, key=lambda finding: (finding.line, finding.column))
