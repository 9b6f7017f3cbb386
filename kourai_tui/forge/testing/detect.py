"""Chooses the test runner for a project."""

from pathlib import Path

from kourai_tui.forge.testing.pytest_runner import Pytest
from kourai_tui.forge.testing.runs import Runner
from kourai_tui.state.settings import Settings


def find_runner(start: Path, python: Path, settings: Settings) -> Runner:
    return Pytest(python, settings.test_command)
