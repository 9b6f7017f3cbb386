"""Runs a linter that checks the whole project: clippy, go vet, ESLint or the user's own."""

import asyncio
import dataclasses
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from kourai_tui.forge.folder import within
from kourai_tui.forge.forge import Forge
from kourai_tui.proof.languages.roles import role
from kourai_tui.proof.linters.findings import Finding, LintReport, SweepJob, new_findings
from kourai_tui.proof.trial import Trial
from kourai_tui.sandbox.workspace import Workspace
from kourai_tui.state.files import rewrite

# `path:line:column: message`, or `path(line,column): message`.
_WITH_PATH = re.compile(
    r"(?:vet: )?(?P<path>[^\s:()]+\.\w+)[:(](?P<line>\d+)(?:[:,](?P<column>\d+))?\)?:?"
    r" +(?P<said>.+)"
)
# ESLint's rows, which stand beneath a line that holds the path.
_BENEATH_PATH = re.compile(
    r"\s+(?P<line>\d+):(?P<column>\d+)\s+(?:error|warning)\s+(?P<said>.+?)(?:\s{2,}(?P<rule>\S+))?$"
)
# The path of the finding that stands for a failure which names no file.
_NOWHERE = "."
_COULD_NOT_START = (126, 127)
# These read standard input and run none of the project's code.
_FORMATTERS = {".rs": ("rustfmt", "--edition", "2021"), ".go": ("gofmt",)}
_FORMATTER_VARIABLES = ("PATH", "HOME", "RUSTUP_HOME", "CARGO_HOME")
FORMAT_SECONDS = 60


class CommandLinter:
    """The `Linter` for a shell command. It may build the project, so it runs in the sandbox."""

    def __init__(self, trial: Trial, command: str, name: str) -> None:
        self.trial = trial
        self.command = command
        self.name = name

    async def introduced(self, base: str, tip: str) -> LintReport:
        """The findings that `tip` has and `base` has not."""
        diffs = await asyncio.to_thread(self.trial.project.diff, base, tip)
        if all(role(diff.path) == "docs" for diff in diffs):
            return LintReport()
        now = await self._lint(tip)
        if now.problem or not now.findings:
            return now
        old = (await self._lint(base)).findings
        if now.findings[0].path == _NOWHERE and now.findings == old:
            # It may be missing, or only hard to read. Either way it has not passed.
            return LintReport(self.name, problem=f"{old[0].message}, with and without the change")
        changed = {diff.path for diff in diffs}
        elsewhere = [finding for finding in now.findings if finding.path not in changed]
        fresh = [finding for finding in elsewhere if finding not in old]
        for diff in diffs:
            fresh += new_findings(diff, _in_file(old, diff.path), _in_file(now.findings, diff.path))
        return LintReport(self.name, tuple(fresh))

    async def tidy(self, forge: Forge) -> LintReport:
        """Format the changed files that were in style before; report what the work introduced."""

        def format_changed() -> tuple[str, ...]:
            root = forge.folder.path
            return tuple(
                diff.path for diff in forge.changes() if _format(root / diff.path, diff.old)
            )

        formatted = await asyncio.to_thread(format_changed)
        left = await self.introduced(forge.state.base, await asyncio.to_thread(forge.snapshot))
        return dataclasses.replace(left, formatted=formatted)

    async def sweep(self, forge: Forge, paths: Sequence[str], job: SweepJob) -> LintReport:
        """Report on whole files or folders, formatting them first if the job says so."""

        def is_chosen(path: str) -> bool:
            return "." in paths or within(path, paths)

        def format_chosen() -> tuple[str, ...]:
            chosen = filter(is_chosen, forge.project.store.paths(forge.state.tip))
            return tuple(path for path in chosen if _format(forge.folder.path / path))

        formatted = await asyncio.to_thread(format_chosen) if job in ("format", "clean_up") else ()
        found = await self._lint(await asyncio.to_thread(forge.snapshot))
        findings = tuple(finding for finding in found.findings if is_chosen(finding.path))
        return dataclasses.replace(found, findings=findings, formatted=formatted)

    async def _lint(self, tree: str) -> LintReport:
        run = await self.trial.run_linter(tree, self.command, _parse)
        done = run.finished
        if done.timed_out or done.code in _COULD_NOT_START or "no such command" in done.output:
            return LintReport(self.name, problem=f"`{self.command}`: {done.output.strip()[-200:]}")
        if done.code and not run.findings:
            said = f"`{self.command}` exits with {done.code}"
            return LintReport(self.name, (Finding(_NOWHERE, 1, 1, "failed", said),))
        return LintReport(self.name, run.findings)


def _in_file(findings: Sequence[Finding], path: str) -> list[Finding]:
    return [finding for finding in findings if finding.path == path]


def _format(file: Path, old: bytes = b"") -> bool:
    """Format a file, unless its `old` version was out of style. Returns whether it changed."""
    command = _FORMATTERS.get(file.suffix)
    if not command or not shutil.which(command[0]) or file.is_symlink() or not file.is_file():
        return False
    if old and _formatted(command, old, file.parent) != old:
        return False
    source = file.read_bytes()
    formatted = _formatted(command, source, file.parent)
    if formatted == source:
        return False
    rewrite(file, formatted)
    return True


def _formatted(command: Sequence[str], source: bytes, folder: Path) -> bytes:
    try:
        return subprocess.check_output(
            command,
            cwd=folder,
            env={name: os.environ[name] for name in _FORMATTER_VARIABLES if name in os.environ},
            input=source,
            stderr=subprocess.DEVNULL,
            timeout=FORMAT_SECONDS,
        )
    except (OSError, subprocess.SubprocessError):
        return source  # the tests and the linter report what cannot be parsed


def _parse(output: str, workspace: Workspace) -> tuple[Finding, ...]:
    """The findings in a linter's output that name a file of the workspace."""
    findings = []
    heading = ""
    for line in output.splitlines():
        row = _WITH_PATH.match(line)
        if row and (path := _locate(row["path"], workspace)):
            code, _, message = row["said"].partition(" ")
            findings.append(Finding(path, int(row["line"]), int(row["column"] or 1), code, message))
        elif heading and (row := _BENEATH_PATH.match(line)):
            code = row["rule"] or "error"
            findings.append(
                Finding(heading, int(row["line"]), int(row["column"]), code, row["said"])
            )
        elif line.strip():
            heading = _locate(line.strip(), workspace)
    return tuple(dict.fromkeys(findings))


def _locate(name: str, workspace: Workspace) -> str:
    """The file's path from the top of the project; empty if there is no such file.

    Cargo names files from the top of its workspace, which may be above the package.
    """
    for folder in (workspace.cwd, *workspace.cwd.parents):
        if folder.is_relative_to(workspace.root) and os.path.isfile(folder / name):
            return os.path.relpath(folder / name, workspace.root)
    return ""
