"""Chooses the linter for a project."""

from kourai_tui.proof.linters.command_linter import CommandLinter
from kourai_tui.proof.linters.findings import Linter
from kourai_tui.proof.linters.ruff import RuffLinter
from kourai_tui.proof.trial import Trial


def find_linter(trial: Trial) -> Linter:
    """The configured linter, or else the usual one for the package's language."""
    package = trial.package
    if command := trial.settings.lint_command:
        return CommandLinter(trial, command, command.split()[0])
    if package.language == "rust":
        return CommandLinter(trial, "cargo clippy --all-targets --message-format=short", "clippy")
    if package.language == "go":
        return CommandLinter(trial, "go vet ./...", "go vet")
    if package.language == "node" and package.lint_script:
        return CommandLinter(trial, "npm run --silent lint", "npm run lint")
    if package.language == "node" and any(package.folder.glob("eslint.config.*")):
        return CommandLinter(trial, "npx --no-install eslint .", "eslint")
    return RuffLinter(trial)
