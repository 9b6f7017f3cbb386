"""Chooses the test runner for a project."""

import re
from pathlib import Path

from kourai_tui.proof.languages.known import BY_ECOSYSTEM
from kourai_tui.proof.languages.package import Package
from kourai_tui.proof.runners.command_runner import CommandRunner
from kourai_tui.proof.runners.pytest_runner import PytestRunner
from kourai_tui.proof.runners.runs import Runner
from kourai_tui.sandbox.boot.kourai_django_site import site_in, text_of
from kourai_tui.state.settings import Settings

_MAY_NAME_PYTEST = (
    "*.toml",
    "*.ini",
    "*.cfg",
    "requirements*.txt",
    "requirements/*.txt",
    "conftest.py",
    "*/conftest.py",
)


def find_runner(package: Package, python: Path, settings: Settings) -> Runner:
    """The runner for the user's `test_command`, or else the usual one for the package."""
    if command := settings.test_command:
        is_pytest_alone = "pytest" in command and not re.search(r"[;&|]", command)
        return PytestRunner(python, command) if is_pytest_alone else CommandRunner(python, command)
    return BY_ECOSYSTEM[package.language].runner(package, python)


def command_for_a_shell(runner: Runner, folder: Path) -> str:
    """What runs a package's tests without Kourai's plugin, which Django would need in pytest."""
    if runner.command:
        return runner.command
    settings = (file for pattern in _MAY_NAME_PYTEST for file in folder.glob(pattern))
    site = site_in(folder)
    if site and not any("pytest" in text_of(file) for file in settings):
        return site.command
    return "python -m pytest"
