"""Runs a linter that checks the whole project: clippy, go vet, ESLint or the user's own."""

import asyncio
import dataclasses
import functools
import os
import re
import shutil
import subprocess
import tomllib
from collections.abc import Sequence
from pathlib import Path

from kourai_tui.forge.folder import within
from kourai_tui.forge.forge import Forge
from kourai_tui.proof.languages.roles import language, role
from kourai_tui.proof.linters import command_output, eslint_scope
from kourai_tui.proof.linters.findings import LintReport, SweepJob
from kourai_tui.proof.linters.silencing import with_hidden_findings
from kourai_tui.proof.trial import Trial
from kourai_tui.state.files import rewrite

# These read standard input and run none of the project's code.
_FORMATTERS: dict[str, tuple[str, ...]] = {".rs": ("rustfmt",), ".go": ("gofmt",)}
_FORMATTER_VARIABLES = ("PATH", "HOME", "RUSTUP_HOME", "CARGO_HOME")
FORMAT_SECONDS = 60
_FIRST_EDITION = "2015"
_EDITION_WITHOUT_CARGO = "2021"


@dataclasses.dataclass(frozen=True)
class CommandLinter:
    """The `Linter` for a shell command. It may build the project, so it runs in the sandbox.

    Attributes:
        language: That of the files that it checks. Empty for the user's own command.
        signs: Words of which the project must hold one, for a tool that comes with the language.
        for_tests: The options with which it checks tests too. It gets the first if the project
            writes any of them after the tool's name.
    """

    trial: Trial
    command: str
    name: str
    language: str = ""
    signs: tuple[str, ...] = ()
    for_tests: tuple[str, ...] = ()

    async def introduced(self, base: str, tip: str) -> LintReport:
        """The findings that `tip` has and `base` has not, and those that the change hides."""
        project = self.trial.project
        diffs = await asyncio.to_thread(project.diff, base, tip)
        if not any(self._checks(diff.path) for diff in diffs):
            return LintReport()
        if self.signs and not await asyncio.to_thread(self._mentions, self.signs, base, tip):
            return LintReport(unavailable=f"the project shows no sign of using {self.name}")

        command = self.command
        if self.language == "JavaScript":
            async with self.trial.copy.turn:
                command = await asyncio.to_thread(eslint_scope.confined, command, self.trial, diffs)
        on_tests = [f"{self.name}.* {option}" for option in self.for_tests]
        if await asyncio.to_thread(self._mentions, on_tests, base, tip):
            command += f" {self.for_tests[0]}"
        lint = functools.partial(self._lint, command)

        async def since_base(tree: str) -> LintReport:
            changes = await asyncio.to_thread(project.diff, base, tree)
            return await command_output.compared(lint, changes, base, tree)

        report = await with_hidden_findings(project, base, tip, since_base)
        return command_output.excused(report) if self.language else report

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
        command = " ".join((self.command, *self.for_tests[:1]))
        found = await self._lint(command, await asyncio.to_thread(forge.snapshot))
        findings = tuple(finding for finding in found.findings if is_chosen(finding.path))
        return dataclasses.replace(found, findings=findings, formatted=formatted)

    async def _lint(self, command: str, tree: str) -> LintReport:
        run = await self.trial.run_linter(tree, command, command_output.parse)
        return command_output.report_of(run, self.name, shown=self.command)

    def _checks(self, path: str) -> bool:
        """Whether a change to this file can change what the linter says."""
        if not self.language:
            return role(path) != "docs"
        is_inside = (self.trial.project.root / path).is_relative_to(self.trial.package.folder)
        return is_inside and language(path) == self.language

    def _mentions(self, signs: Sequence[str], *trees: str) -> bool:
        """Whether a file's name or text, as in a CI workflow, matches one of the patterns."""
        if not signs:
            return False
        store = self.trial.project.store
        names = "\n".join(path for tree in trees for path in store.paths(tree))
        if any(re.search(sign, names) for sign in signs):
            return True
        patterns = [f"-e{sign}" for sign in signs]
        own_files = ("--", ":!vendor", ":!*CHANGELOG*")
        return bool(store.git("grep", "-lIE", *patterns, *trees, *own_files))


def _format(file: Path, old: bytes = b"") -> bool:
    """Format a file, unless its `old` version was out of style. Returns whether it changed."""
    command = _FORMATTERS.get(file.suffix)
    if not command or not shutil.which(command[0]) or file.is_symlink() or not file.is_file():
        return False
    if file.suffix == ".rs":
        command = (*command, "--edition", rust_edition(file))
    if old and _formatted(command, old, file.parent) != old:
        return False
    source = file.read_bytes()
    formatted = _formatted(command, source, file.parent)
    if formatted == source:
        return False
    rewrite(file, formatted)
    return True


def rust_edition(file: Path) -> str:
    """The edition of the crate that holds a file, which may be that of its workspace."""
    inherits = False
    for manifest in (folder / "Cargo.toml" for folder in file.parents):
        try:
            table = tomllib.loads(manifest.read_text())
        except (OSError, ValueError):
            continue
        if not inherits and "package" in table:
            edition = table["package"].get("edition", _FIRST_EDITION)
            if isinstance(edition, str):
                return edition
            inherits = True
        if edition := table.get("workspace", {}).get("package", {}).get("edition"):
            return str(edition)
    return _FIRST_EDITION if inherits else _EDITION_WITHOUT_CARGO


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
