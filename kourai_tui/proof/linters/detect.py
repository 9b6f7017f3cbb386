"""Chooses the linter for a package, and runs those of several as one."""

from collections.abc import Sequence
from dataclasses import dataclass

from kourai_tui.forge.forge import Forge
from kourai_tui.proof.linters.command_linter import CommandLinter
from kourai_tui.proof.linters.findings import Linter, LintReport, SweepJob
from kourai_tui.proof.linters.ruff import RuffLinter
from kourai_tui.proof.trial import Trial


def find_linter(trial: Trial) -> Linter:
    """The configured linter, or else the usual one for the package's language."""
    package = trial.package
    if command := trial.settings.lint_command:
        return CommandLinter(trial, command, command.split()[0])
    if package.language == "rust":
        scope = "--workspace --all-targets" if package.is_workspace else "--all-targets"
        return CommandLinter(trial, f"cargo clippy {scope} --message-format=short", "clippy")
    if package.language == "go":
        return CommandLinter(trial, "go vet ./...", "go vet")
    if package.language == "node" and package.lint_script:
        return CommandLinter(trial, "npm run --silent lint", "npm run lint")
    if package.language == "node" and any(package.folder.glob("eslint.config.*")):
        return CommandLinter(trial, "npx --no-install eslint .", "eslint")
    return RuffLinter(trial)


def linter_for_all(trials: Sequence[Trial]) -> Linter:
    """The linters of these packages as one. Ruff runs once, as it finds each file's settings."""
    python_first = sorted(trials, key=lambda trial: trial.package.language != "python")
    linters = [find_linter(trial) for trial in python_first]
    ruffs = [linter for linter in linters if isinstance(linter, RuffLinter)]
    distinct = [linter for linter in linters if linter not in ruffs[1:]]
    return distinct[0] if len(distinct) == 1 else _SeveralLinters(distinct)


@dataclass(frozen=True)
class _SeveralLinters:
    """A `Linter` that asks each of some others in turn."""

    linters: Sequence[Linter]

    async def introduced(self, base: str, tip: str) -> LintReport:
        return _as_one([await linter.introduced(base, tip) for linter in self.linters])

    async def tidy(self, forge: Forge) -> LintReport:
        return _as_one([await linter.tidy(forge) for linter in self.linters])

    async def sweep(self, forge: Forge, paths: Sequence[str], job: SweepJob) -> LintReport:
        return _as_one([await linter.sweep(forge, paths, job) for linter in self.linters])


def _as_one(reports: Sequence[LintReport]) -> LintReport:
    return LintReport(
        tool=", ".join(dict.fromkeys(report.tool for report in reports if report.tool)),
        findings=tuple(dict.fromkeys(each for report in reports for each in report.findings)),
        fixed=sum(report.fixed for report in reports),
        formatted=tuple(path for report in reports for path in report.formatted),
        problem="; ".join(report.problem for report in reports if report.problem),
    )
