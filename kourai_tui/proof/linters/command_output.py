"""Reads what a linter's or a type checker's command printed, and compares two trees by it."""

import dataclasses
import os
import re
from collections.abc import Awaitable, Callable, Sequence

from kourai_tui.core.plaintext import count, inert
from kourai_tui.forge.diff import FileDiff
from kourai_tui.proof.languages.known import LANGUAGES
from kourai_tui.proof.linters.findings import Finding, LintReport, introduced_by
from kourai_tui.proof.trial import LinterRun
from kourai_tui.sandbox.workspace import Workspace
from kourai_tui.state import keys

# `path:line:column: message`, or `path(line,column): message`.
_WITH_PATH = re.compile(
    r"(?:vet: )?(?P<path>[^\s:()]+\.\w+)[:(](?P<line>\d+)(?:[:,](?P<column>\d+))?\)?:?"
    r" +(?P<said>.+)"
)
# ESLint's rows, which stand beneath a line that holds the path.
_BENEATH_PATH = re.compile(
    r"\s+(?P<line>\d+):(?P<column>\d+)\s+(?P<level>error|warning)\s+"
    r"(?P<said>.+?)(?:\s{2,}(?P<rule>\S+))?$"
)
# The path of the finding that stands for a failure which names no file.
_NOWHERE = "."
_LINES_SHOWN = 4
_LEVEL = re.compile(r"(?i)(warning|error|note|-):?")
_COULD_NOT_START = (126, 127)
_NOT_INSTALLED = re.compile(
    r"no such command|is not installed for the toolchain|No module named mypy$"
    r"|npx canceled due to missing packages"
)
_NOT_FOUND = re.compile(r"([\w.-]+): (?:command )?not found")


def report_of(run: LinterRun, name: str, shown: str) -> LintReport:
    """What one run says about its tree. `shown` stands for the command in a sentence."""
    done = run.finished
    if done.timed_out:
        return LintReport(name, problem=f"`{shown}` did not end within `test_timeout`")
    if done.code in _COULD_NOT_START or (done.code and _NOT_INSTALLED.search(done.output)):
        missing = _NOT_FOUND.search(done.output)
        return LintReport(name, problem=f"`{missing[1] if missing else shown}` is not installed")
    if done.code and not run.findings:
        said = f"`{shown}` exits with {done.code}"
        lines = [line.strip() for line in inert(keys.mask(done.output)).splitlines()]
        last_lines = tuple(filter(None, lines))[-_LINES_SHOWN:]
        return LintReport(name, (Finding(_NOWHERE, 1, 1, "failed", said),), notes=last_lines)
    is_partial = any(each.build_error.search(done.output) for each in LANGUAGES if each.is_compiled)
    return LintReport(name, run.findings, has_passed=not done.code, is_partial=is_partial)


async def compared(
    check: Callable[[str], Awaitable[LintReport]], diffs: Sequence[FileDiff], base: str, tip: str
) -> LintReport:
    """The findings that `tip` has and `base` has not. A clean `tip` needs no run on `base`."""
    now = await check(tip)
    if now.problem or not now.findings:
        return now
    before = await check(base)
    old = before.findings
    if now.findings[0].path == _NOWHERE and now.findings == old:
        # It may be missing, or only hard to read. Either way it has not passed.
        return LintReport(now.tool, problem=f"{old[0].message}, with and without the change")
    found = introduced_by(diffs, old, now.findings)
    if before.is_partial:  # any other finding may have been there, unseen
        touched = {(diff.path, line) for diff in diffs for line in diff.touched}
        found = [each for each in found if (each.path, each.line) in touched]
    return _without_usual_warnings(dataclasses.replace(now, findings=tuple(found)), before)


def _without_usual_warnings(report: LintReport, before: LintReport) -> LintReport:
    """Leave out the warnings that the project puts up with, unless the command newly fails."""
    warnings = [each for each in before.findings if each.is_warning or before.has_passed]
    newly_fails = before.has_passed and not report.has_passed
    put_up_with = set() if newly_fails else set(map(_rule_of, warnings))
    unusual = tuple(each for each in report.findings if _rule_of(each) not in put_up_with)
    if unusual == report.findings:
        return report
    more = count(len(report.findings) - len(unusual), "more warning")
    note = f"{more} of a kind that the old code has too"
    return dataclasses.replace(report, findings=unusual, notes=(note,))


def _rule_of(finding: Finding) -> str:
    """Its code, or its message where the code is only a level such as `warning:`."""
    return finding.message if _LEVEL.fullmatch(finding.code) else finding.code


def excused(report: LintReport) -> LintReport:
    """The report of a tool that Kourai detected itself: that it cannot run bars nothing."""
    return LintReport(unavailable=report.problem) if report.problem else report


def parse(output: str, workspace: Workspace) -> tuple[Finding, ...]:
    """The findings in a linter's output that name a file of the workspace."""
    findings = []
    heading = ""
    for line in output.splitlines():
        row = _WITH_PATH.match(line)
        if row and (path := locate(row["path"], workspace)):
            code, _, message = row["said"].partition(" ")
            findings.append(Finding(path, int(row["line"]), int(row["column"] or 1), code, message))
        elif heading and (row := _BENEATH_PATH.match(line)):
            code = row["rule"] or "error"
            place = (heading, int(row["line"]), int(row["column"]))
            findings.append(Finding(*place, code, row["said"], row["level"] == "warning"))
        elif line.strip():
            heading = locate(line.strip(), workspace)
    # Clippy says a thing once for each target, perhaps as a warning and as an error.
    by_place = {(each.path, each.line, each.column, each.message): each for each in findings}
    return tuple(by_place.values())


def locate(name: str, workspace: Workspace) -> str:
    """The file's path from the top of the project; empty if there is no such file.

    Cargo names files from the top of its workspace, which may be above the package.
    """
    for folder in (workspace.cwd, *workspace.cwd.parents):
        if folder.is_relative_to(workspace.root) and os.path.isfile(folder / name):
            return os.path.relpath(folder / name, workspace.root)
    return ""
