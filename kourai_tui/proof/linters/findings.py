"""What a linter reports, and which of it a change is to blame for."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from kourai_tui.forge.diff import FileDiff
from kourai_tui.forge.forge import Forge


@dataclass(frozen=True)
class Finding:
    """`path` is from the top of the project. `is_warning` is set where ESLint says so."""

    path: str
    line: int
    column: int
    code: str
    message: str
    is_warning: bool = field(default=False, compare=False)

    def __str__(self) -> str:
        return f"{self.path}:{self.line}:{self.column}: {self.code} {self.message}"


@dataclass(frozen=True)
class LintReport:
    """What a linter or a type checker found.

    Attributes:
        tool: Empty where none applies, or none was available.
        problem: Why one that applies could not run. It bars `proven`.
        unavailable: The same for a tool that Kourai detected itself, which bars nothing.
        notes: What else a reader should know. It bars nothing.
        has_passed: Whether the tool exited with 0, whatever it found.
        is_partial: Whether a build failed, so that the tool did not get to every file.
    """

    tool: str = ""
    findings: tuple[Finding, ...] = ()
    fixed: int = 0
    formatted: tuple[str, ...] = ()
    problem: str = ""
    unavailable: str = ""
    notes: tuple[str, ...] = ()
    has_passed: bool = False
    is_partial: bool = False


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


def as_one(reports: Sequence[LintReport]) -> LintReport:
    """Several tools' reports as one."""
    return LintReport(
        tool=", ".join(dict.fromkeys(report.tool for report in reports if report.tool)),
        findings=tuple(dict.fromkeys(each for report in reports for each in report.findings)),
        fixed=sum(report.fixed for report in reports),
        formatted=tuple(path for report in reports for path in report.formatted),
        problem="; ".join(report.problem for report in reports if report.problem),
        unavailable="; ".join(
            dict.fromkeys(each.unavailable for each in reports if each.unavailable)
        ),
        notes=tuple(dict.fromkeys(note for report in reports for note in report.notes)),
    )


def new_findings(diff: FileDiff, old: Sequence[Finding], new: Sequence[Finding]) -> list[Finding]:
    """Findings beyond those that the file had. Line numbers move, so they are matched by text."""
    had = Counter(_key(finding, diff.old_lines) for finding in old)
    unmatched = []
    for finding in sorted(new, key=lambda finding: finding.line in diff.touched):
        had[_key(finding, diff.new_lines)] -= 1
        if had[_key(finding, diff.new_lines)] < 0:
            unmatched.append(finding)
    # An old finding on a line that was edited is still the old finding.
    gone = [finding for finding in old if had[_key(finding, diff.old_lines)] > 0]
    spare = Counter((finding.code, finding.message) for finding in gone)
    fresh = []
    for finding in unmatched:
        spare[finding.code, finding.message] -= 1
        if spare[finding.code, finding.message] < 0:
            fresh.append(finding)
    return sorted(fresh, key=lambda finding: (finding.line, finding.column))


def introduced_by(
    diffs: Sequence[FileDiff], old: Sequence[Finding], new: Sequence[Finding]
) -> list[Finding]:
    """The findings of a whole project that a change brought in.

    One that went with its line from one file to another is still the old finding.
    """
    by_path = {diff.path: diff for diff in diffs}
    known = set(old)
    fresh = [each for each in new if each.path not in by_path and each not in known]
    appeared = []
    vanished: Counter[tuple[str, str]] = Counter()
    for diff in diffs:
        before = [each for each in old if each.path == diff.path]
        now = [each for each in new if each.path == diff.path]
        appeared += new_findings(diff, before, now)
        left = Counter(_key(each, diff.old_lines) for each in before)
        vanished += left - Counter(_key(each, diff.new_lines) for each in now)
    for finding in appeared:
        key = _key(finding, by_path[finding.path].new_lines)
        vanished[key] -= 1
        if vanished[key] < 0:
            fresh.append(finding)
    return fresh


def _key(finding: Finding, lines: Sequence[str]) -> tuple[str, str]:
    """What tells a finding from others wherever its line moves: its code, and that line's text."""
    return finding.code, "".join(lines[finding.line - 1 : finding.line]).strip()
