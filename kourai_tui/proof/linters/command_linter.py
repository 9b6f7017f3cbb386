"""Runs a linter that checks the whole project: clippy, go vet, ESLint or the user's own."""

import asyncio
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from kourai_tui.forge.diff import FileDiff
from kourai_tui.forge.folder import within
from kourai_tui.proof.languages.roles import role
from kourai_tui.proof.linters.findings import Finding, LintReport, new_findings
from kourai_tui.proof.trial import Trial
from kourai_tui.state.files import write_atomic

_LOCATED = re.compile(r"(?:vet: )?([^\s:()]+\.\w+)[:(](\d+)(?:[:,](\d+))?\)?:? +(.+)")
_UNDER_FILE = re.compile(r"\s+(\d+):(\d+)\s+(?:error|warning)\s+(.+?)(?:\s{2,}(\S+))?$")
_NOWHERE = "."
# These read standard input and run none of the project's code.
_FORMATTERS = {".rs": ("rustfmt", "--edition", "2021"), ".go": ("gofmt",)}
FORMAT_SECONDS = 60


class CommandLinter:
    """Such linters build or load the project, so they run in the trial copy's sandbox."""

    def __init__(self, trial: Trial, command: str, name: str) -> None:
        self.trial = trial
        self.forge = trial.forge
        self.command = command
        self.name = name
        self._reports: dict[str, LintReport] = {}

    async def introduced(self, diffs: Sequence[FileDiff], base: str, tip: str) -> LintReport:
        if all(role(diff.path) == "docs" for diff in diffs):
            return LintReport()
        now = await self._findings(tip)
        if now.problem or not now.findings:
            return now
        old = (await self._findings(base)).findings
        if now.findings[0].path == _NOWHERE and now.findings == old:
            # It may be missing, or only hard to read. Either way it has not passed.
            said = f"{old[0].message}, with and without the change"
            return LintReport(self.name, problem=said)
        changed = {diff.path: diff for diff in diffs}
        fresh = [f for f in now.findings if f.path not in changed and f not in old]
        for path, diff in changed.items():
            had, has = ([f for f in found if f.path == path] for found in (old, now.findings))
            fresh += new_findings(diff, had, has)
        return LintReport(self.name, tuple(fresh))

    async def tidy(self) -> LintReport:
        diffs = await asyncio.to_thread(self.forge.changes)
        formatted = [d.path for d in diffs if await asyncio.to_thread(self._format, d.path, d.old)]
        base, tip = self.forge.ledger.base, await asyncio.to_thread(self.forge.snapshot)
        left = await self.introduced(await asyncio.to_thread(self.forge.diff, base, tip), base, tip)
        return LintReport(left.tool, left.findings, 0, tuple(formatted), left.problem)

    async def sweep(self, paths: Sequence[str], *, fix: bool, restyle: bool | None) -> LintReport:
        def chosen(path: str) -> bool:
            return "." in paths or within(path, paths)

        formatted = []
        if restyle is not False:
            files = filter(
                chosen, await asyncio.to_thread(self.forge.store.paths, self.forge.ledger.tip)
            )
            formatted = await asyncio.to_thread(lambda: [f for f in files if self._format(f, b"")])
        found = await self._findings(await asyncio.to_thread(self.forge.snapshot))
        findings = tuple(finding for finding in found.findings if chosen(finding.path))
        return LintReport(self.name, findings, 0, tuple(formatted), found.problem)

    async def _findings(self, tree: str) -> LintReport:
        if tree not in self._reports:
            done, workspace = await self.trial.shell(tree, self.command)
            found = tuple(dict.fromkeys(_parse(done.output, workspace.root, workspace.cwd)))
            last = done.output.strip()[-200:]
            if done.timed_out or done.code in (126, 127) or "no such command" in done.output:
                self._reports[tree] = LintReport(self.name, problem=f"`{self.command}`: {last}")
            else:
                if done.code and not found:
                    said = f"`{self.command}` exits with {done.code}"
                    found = (Finding(_NOWHERE, 1, 1, "failed", said),)
                self._reports[tree] = LintReport(self.name, found)
        return self._reports[tree]

    def _format(self, path: str, old: bytes) -> bool:
        """Format a file whose old version was already in the formatter's style."""
        file, command = self.forge.folder.path / path, _FORMATTERS.get(Path(path).suffix)
        if not command or not shutil.which(command[0]) or file.is_symlink() or not file.is_file():
            return False

        def formatted(source: bytes) -> bytes:
            kept = ("PATH", "HOME", "RUSTUP_HOME", "CARGO_HOME")
            env = {name: os.environ[name] for name in kept if name in os.environ}
            try:
                return subprocess.check_output(
                    command,
                    cwd=file.parent,
                    env=env,
                    input=source,
                    stderr=subprocess.DEVNULL,
                    timeout=FORMAT_SECONDS,
                )
            except (OSError, subprocess.SubprocessError):
                return source  # the tests and the linter report what cannot be parsed

        source = file.read_bytes()
        if (old and formatted(old) != old) or (new := formatted(source)) == source:
            return False
        write_atomic(file, new, file.stat().st_mode & 0o7777)
        return True


def _parse(output: str, root: Path, cwd: Path) -> list[Finding]:
    def place(name: str) -> str:
        # Cargo names files from the top of its workspace, which may be above the package.
        found = (folder / name for folder in (cwd, *cwd.parents) if folder.is_relative_to(root))
        return next((os.path.relpath(path, root) for path in found if os.path.isfile(path)), "")

    findings, file = [], ""
    for line in output.splitlines():
        if (row := _LOCATED.match(line)) and (path := place(row[1])):
            code, _, message = row[4].partition(" ")
            findings.append(Finding(path, int(row[2]), int(row[3] or 1), code, message))
        elif (row := _UNDER_FILE.match(line)) and file:
            findings.append(Finding(file, int(row[1]), int(row[2]), row[4] or "error", row[3]))
        elif line.strip():
            file = place(line.strip())
    return findings
