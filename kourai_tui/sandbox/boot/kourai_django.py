"""Gives pytest what `manage.py test` would set up, in a Django project that has only that.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import os
import re
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Iterator

import pytest

sites = import_module("kourai_django_site")

__tracebackhide__ = True
USES_ITS_TESTS = re.compile(r"\b(django|rest_framework)(\.| import )test\b")
SETS_IT_UP = re.compile(r"\b(settings\.configure|django\.setup)\(")
NO_SOURCE = ("node_modules", "site-packages", "__pycache__")
TEST_FILES = "test*.py"
OF_TESTS = re.compile(r"/(test.*|conftest)\.py$")
SETTINGS = "DJANGO_SETTINGS_MODULE"


def plugin_for(config: Any) -> DjangoTests | None:
    """The plugin, unless the tests are not of Django's kind, or set it up by themselves."""
    if not find_spec("django") or "pytest_django" in sys.modules:
        return None
    site = sites.site_in(Path.cwd())
    settings = os.environ.get(SETTINGS, site.settings if site else "")
    texts = list(map(sites.text_of, _files_of_tests())) if settings else []
    if any(map(SETS_IT_UP.search, texts)) or not any(map(USES_ITS_TESTS.search, texts)):
        return None
    os.environ[SETTINGS] = settings
    sys.path.insert(0, str(site.folder if site else Path.cwd()))
    config.addinivalue_line("python_files", TEST_FILES)
    return DjangoTests()


def _files_of_tests() -> Iterator[Path]:
    """The project's tests, with their helpers and hooks."""
    for folder, inner, names in os.walk("."):
        inner[:] = [name for name in inner if not name.startswith(".") and name not in NO_SOURCE]
        paths = (os.path.join(folder, name) for name in names)
        yield from map(Path, filter(OF_TESTS.search, paths))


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
