"""Finds how a Django project starts its tests, from its files alone."""

from __future__ import annotations

import re
import shlex
from pathlib import Path
from typing import NamedTuple

NAMES_THE_SETTINGS = re.compile(r"""DJANGO_SETTINGS_MODULE["']\]?\s*[,=]\s*["']([\w.]+)["']""")
NOT_THE_PROJECT = re.compile(r"(?i)example|sample|demo|docs?\b")


class DjangoSite(NamedTuple):
    """The name of its settings, the folder that they are imported from, and what tests it."""

    settings: str
    folder: Path
    command: str


def site_in(top: Path) -> DjangoSite | None:
    """The Django site or app whose top folder this is, if it is one."""
    scripts = {
        top / "runtests.py": "python runtests.py",
        top / "manage.py": "python manage.py test",
    }
    for script in sorted(top.glob("*/manage.py")):
        if not NOT_THE_PROJECT.match(script.parent.name):
            folder = shlex.quote(script.parent.name)
            scripts[script] = f"cd {folder} && python manage.py test"
    for script, command in scripts.items():
        named = NAMES_THE_SETTINGS.search(text_of(script))
        if named:
            return DjangoSite(named[1], script.parent, command)
    if "INSTALLED_APPS" in text_of(top / "tests/settings.py"):
        return DjangoSite("tests.settings", top, "python -m django test --settings tests.settings")
    return None


def text_of(file: Path) -> str:
    """A file's text; empty if there is no such file."""
    return file.read_text(encoding="utf-8-sig", errors="replace") if file.is_file() else ""
