"""A Django project whose tests are run by `manage.py test`, with the real Django."""

import sys

import pytest

from kourai_tui.proof.runners.detect import command_for_a_shell
from kourai_tui.proof.runners.pytest_runner import PytestRunner
from kourai_tui.state.settings import Settings
from tests.support.changes import line, prove_without_faults
from tests.support.repos import make_repo, write

pytestmark = pytest.mark.slow

WITH_DJANGO = Settings(python=sys.executable)
SITE = {
    "manage.py": 'import os\n\nos.environ.setdefault("DJANGO_SETTINGS_MODULE", "site_settings")\n',
    "site_settings.py": 'SECRET_KEY = "k"\nINSTALLED_APPS = ["shop"]\n'
    'DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "real.db"}}\n',
    "shop/__init__.py": "",
    "shop/models.py": """\
from django.db import models


class Item(models.Model):
    stock = models.IntegerField()


def in_stock():
    return Item.objects.filter(stock__gte=0).count()
""",
    "shop/tests.py": """\
from django.test import TestCase

from shop.models import Item, in_stock


class Stock(TestCase):
    def test_one(self):
        Item.objects.create(stock=1)
        self.assertEqual(in_stock(), 1)
""",
    "shop/test_plain.py": "def test_needs_no_database():\n    assert True\n",
}
SOLD_OUT = """\
    def test_sold_out(self):
        Item.objects.create(stock=0)
        self.assertEqual(in_stock(), 0)
        self.assertEqual(Item.objects.all().count(), 1)
"""


@pytest.mark.parametrize("folder", ["", pytest.param("web/", marks=pytest.mark.thorough)])
async def test_each_test_gets_a_clean_test_database(tmp_path, folder):
    root = make_repo(tmp_path / "p", {folder + path: text for path, text in SITE.items()})
    edits = [(f"{folder}shop/models.py", "gte", "gt"), (f"{folder}shop/tests.py", SOLD_OUT)]
    proof = await prove_without_faults(root, edits, "fix", WITH_DJANGO)
    assert proof.reasons == ()
    assert proof.witnesses == (f"{folder}shop/tests.py::Stock::test_sold_out",)
    assert line(proof, "Tests").summary == "3 passed (before: 2 passed)"


@pytest.mark.thorough
async def test_a_plain_test_that_runs_alone_gets_the_test_database_too(tmp_path):
    alone = {"shop/tests.py": "import django.test\n", "shop/test_plain.py": ""}
    test = "from shop.models import Item\n\n\ndef test_a():\n    assert Item.objects.count() == 0\n"
    root = make_repo(tmp_path / "p", SITE | alone)
    proof = await prove_without_faults(root, [("shop/test_plain.py", test)], "tests", WITH_DJANGO)
    assert line(proof, "Tests").summary.startswith("1 passed")


@pytest.mark.thorough
@pytest.mark.parametrize("place", ["conftest.py", "shop/test_first.py"])
async def test_a_project_that_sets_django_up_for_pytest_is_left_to_do_so(tmp_path, place):
    own = {
        place: "from django.conf import settings\n\nsettings.configure(MINE=1)\n",
        "shop/tests.py": "import django.test\n",
        "shop/test_plain.py": "from django.conf import settings\n\n\n"
        "def test_mine():\n    assert settings.MINE\n",
    }
    root = make_repo(tmp_path / "p", SITE | own)
    proof = await prove_without_faults(root, [("README.md", "Shop\n")], "docs", WITH_DJANGO)
    assert proof.reasons == ()


@pytest.mark.parametrize(
    ("more", "command"),
    [
        ({}, "python manage.py test"),
        ({"pytest.ini": "[pytest]\n"}, "python -m pytest"),
        ({"manage.py": "import flask\n"}, "python -m pytest"),
        ({"runtests.py": SITE["manage.py"]}, "python runtests.py"),
        (
            {"manage.py": "", "my site/manage.py": SITE["manage.py"]},
            "cd 'my site' && python manage.py test",
        ),
        (
            {"manage.py": "", "tests/settings.py": SITE["site_settings.py"]},
            "python -m django test --settings tests.settings",
        ),
    ],
)
def test_an_agent_is_told_a_command_that_works_in_its_shell(tmp_path, more, command):
    write(tmp_path, SITE | more)
    assert command_for_a_shell(PytestRunner(sys.executable), tmp_path) == command
