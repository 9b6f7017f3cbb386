"""Chooses the linter for a package, and runs those of several as one."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from kourai_tui.forge.forge import Forge
from kourai_tui.proof.linters.command_linter import CommandLinter
from kourai_tui.proof.linters.findings import Linter, LintReport, SweepJob, as_one
from kourai_tui.proof.linters.ruff import RuffLinter
from kourai_tui.proof.trial import Trial

_SIGNS_OF_VET = ("go vet", "govet", "golangci")


def find_linter(trial: Trial) -> Linter:
    """The configured linter, or else the usual one for the package's language."""
    package = trial.package
    if command := trial.settings.lint_command:
        return CommandLinter(trial, command, command.split()[0])
    if package.language == "rust":
        scope = " --workspace" if package.is_workspace else ""
        return CommandLinter(
            trial,
            f"cargo clippy{scope} --message-format=short",
            "clippy",
            "Rust",
            signs=("clippy",),
            for_tests=("--all-targets", "--tests"),
        )
    if package.language == "go":
        return CommandLinter(trial, "go vet ./...", "go vet", "Go", signs=_SIGNS_OF_VET)
    if package.language == "node" and (linters := _node_linters(trial)):
        return _together(linters)
    return RuffLinter(trial)


def linter_for_all(trials: Sequence[Trial]) -> Linter:
    """The linters of these packages as one. Ruff runs once, as it finds each file's settings."""
    python_first = sorted(trials, key=lambda trial: trial.package.language != "python")
    linters = [find_linter(trial) for trial in python_first]
    ruffs = [linter for linter in linters if isinstance(linter, RuffLinter)]
    return _together([linter for linter in linters if linter not in ruffs[1:]])


def _node_linters(trial: Trial) -> list[Linter]:
    """The script `lint` and the linters within `npm test`, or else ESLint if it is set up."""
    package = trial.package
    names = {f"npx --no-install -c {shlex.quote(each)}": each for each in package.other_linters}
    if package.lint_script:
        names["npm run --silent lint"] = "npm run lint"
    if not names and any(package.folder.glob("eslint.config.*")):
        names["npx --no-install eslint ."] = "eslint"
    return [CommandLinter(trial, command, name, "JavaScript") for command, name in names.items()]


def _together(linters: Sequence[Linter]) -> Linter:
    return linters[0] if len(linters) == 1 else _SeveralLinters(linters)


@dataclass(frozen=True)
class _SeveralLinters:
    """A `Linter` that asks each of some others in turn."""

    linters: Sequence[Linter]

    async def introduced(self, base: str, tip: str) -> LintReport:
        return as_one([await linter.introduced(base, tip) for linter in self.linters])

    async def tidy(self, forge: Forge) -> LintReport:
        return as_one([await linter.tidy(forge) for linter in self.linters])

    async def sweep(self, forge: Forge, paths: Sequence[str], job: SweepJob) -> LintReport:
        return as_one([await linter.sweep(forge, paths, job) for linter in self.linters])
