"""Gives pytest what `manage.py test` would set up, in a Django project that has only that.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import glob
import os
import re
import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Iterator

import pytest

SETTINGS = "DJANGO_SETTINGS_MODULE"
NAMES_THE_SETTINGS = re.compile(SETTINGS + r"""["']\]?\s*[,=]\s*["']([\w.]+)["']""")
NOT_THE_PROJECT = re.compile(r"(?i)example|sample|demo|docs?\b")
USES_DJANGO = re.compile(r"(?m)^\s*(from|import) (django|rest_framework)\b")
NO_SOURCE = ("node_modules", "site-packages", "__pycache__")
TEST_FILES = "test*.py"


def plugin_for(config: Any) -> DjangoTests | None:
    """The plugin, unless the tests do not use Django or pytest is set up for it already."""
    if not find_spec("django") or "pytest_django" in sys.modules:
        return None
    folder, settings = _settings_module()
    if not settings or _any_uses_django("conftest.py") or not _any_uses_django(TEST_FILES):
        return None
    os.environ[SETTINGS] = settings
    sys.path.insert(0, os.path.abspath(folder))
    config.addinivalue_line("python_files", TEST_FILES)
    return DjangoTests()


def _settings_module() -> tuple[str, str]:
    """The folder that the settings are imported from, and their name; that is empty if unknown."""
    below = [path for path in sorted(glob.glob("*/manage.py")) if not NOT_THE_PROJECT.match(path)]
    for script in filter(os.path.isfile, ("runtests.py", "manage.py", *below)):
        named = NAMES_THE_SETTINGS.search(_text_of(script))
        if named:
            return os.path.dirname(script), os.environ.get(SETTINGS, named[1])
    of_an_app = "tests.settings" if os.path.isfile("tests/settings.py") else ""
    return "", os.environ.get(SETTINGS, of_an_app)


def _any_uses_django(pattern: str) -> bool:
    """Whether one of the project's files with such a name imports it."""
    for folder, inner, _ in os.walk("."):
        inner[:] = [name for name in inner if not name.startswith(".") and name not in NO_SOURCE]
        files = filter(os.path.isfile, glob.glob(os.path.join(glob.escape(folder), pattern)))
        if any(USES_DJANGO.search(_text_of(path)) for path in files):
            return True
    return False


def _text_of(path: str) -> str:
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return file.read()


class DjangoTests:
    """Has the project's own test runner prepare Django and the test databases."""

    def pytest_sessionstart(self) -> None:
        """Load the apps, which a test file may need as it is imported."""
        import_module("django").setup()
        settings = import_module("django.conf").settings
        runner_class = import_module("django.test.utils").get_runner(settings)
        self.runner = runner_class(verbosity=0, interactive=False)
        self.runner.setup_test_environment()

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        """Put first the tests that roll their changes back, since the others empty the tables."""
        rolls_back = import_module("django.test").TestCase
        items.sort(key=lambda item: not issubclass(_class_of(item), rolls_back))

    @pytest.fixture(scope="session", autouse=True)
    def kourai_test_databases(self, request: Any) -> Iterator[None]:
        """Make those that the chosen tests ask for, and remove them afterwards.

        A test that is not Django's says nothing, and gets all, so that it cannot reach a real one.
        """
        all_aliases = import_module("django.db").connections
        aliases: set[str] = set()
        for item in request.session.items:
            wanted = getattr(_class_of(item), "databases", "__all__")
            aliases.update(all_aliases if wanted == "__all__" else wanted)
        made = self.runner.setup_databases(aliases=aliases)
        yield
        self.runner.teardown_databases(made)


def _class_of(item: Any) -> type:
    return getattr(item, "cls", None) or object
