"""Chooses the linter for a project."""

from pathlib import Path

from kourai_tui.forge.forge import Forge
from kourai_tui.forge.lint.findings import Linter
from kourai_tui.forge.lint.ruff import Ruff
from kourai_tui.state.settings import Settings


def find_linter(forge: Forge, python: Path, settings: Settings) -> Linter:
    return Ruff(forge, python)
