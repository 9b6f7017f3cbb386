"""A change to two packages of one language: each suite answers for its own part."""

import sys

import pytest

from kourai_tui.state.settings import Settings
from tests.support.changes import prove
from tests.support.repos import make_repo

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_suite")]

LOOP = "    found = 0\n    for price in prices:\n        found += price\n    return found\n"
SETTINGS = Settings(python=sys.executable)


def two_packages(root):
    files = {}
    for name in ("a", "b"):
        files[f"{name}/pyproject.toml"] = (
            f'[project]\nname = "shop-{name}"\n[tool.pytest.ini_options]\npythonpath = ["."]\n'
        )
        files[f"{name}/{name}.py"] = f"def total(prices):\n{LOOP}"
        files[f"{name}/tests/test_{name}.py"] = (
            f"import {name}\n\n\ndef test_total():\n    assert {name}.total([1, 2]) == 3\n"
        )
    return make_repo(root, files)


def rounding(name):
    test = f"def test_rounds():\n    assert {name}.total([0.9]) == 1\n"
    return [
        (f"{name}/{name}.py", "return found", "return round(found)"),
        (f"{name}/tests/test_{name}.py", test),
    ]


async def test_a_fix_with_a_witness_in_each_is_proven(tmp_path):
    edits = [*rounding("a"), *rounding("b")]
    proof = await prove(two_packages(tmp_path / "p"), edits, "fix", SETTINGS)
    assert (proof.verdict, len(proof.witnesses)) == ("proven", 2)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("in_b", "reasons"),
    [
        ("sum(prices)", ()),
        ("sum(map(abs, prices))", ("the tests still pass with the change to total undone",)),
    ],
)
async def test_an_edit_beside_a_fix_is_judged_by_its_own_suite(tmp_path, in_b, reasons):
    edits = [*rounding("a"), ("b/b.py", LOOP, f"    return {in_b}\n")]
    assert (await prove(two_packages(tmp_path / "p"), edits, "fix", SETTINGS)).reasons == reasons


@pytest.mark.thorough
async def test_a_sound_test_in_one_does_not_excuse_a_weak_one_in_the_other(tmp_path):
    edits = [
        *rounding("a"),
        ("b/b.py", "def tax(amount):\n    return amount * 0.2\n"),
        ("b/tests/test_b.py", "def test_tax():\n    assert b.tax(5) is not None\n"),
    ]
    proof = await prove(two_packages(tmp_path / "p"), edits, "feature", SETTINGS)
    assert proof.reasons == ("the new tests pass whatever tax returns",)


@pytest.mark.parametrize(
    ("in_b", "causes"),
    [
        ("sum(prices)", ()),
        pytest.param("sum(map(abs, prices))", ("behaviour_changed",), marks=pytest.mark.thorough),
    ],
)
async def test_each_suite_vouches_for_its_own_half_of_a_refactor(tmp_path, in_b, causes):
    edits = [
        ("a/a.py", LOOP, "    return sum(prices)\n"),
        ("b/b.py", LOOP, f"    return {in_b}\n"),
    ]
    assert (await prove(two_packages(tmp_path / "p"), edits, "refactor", SETTINGS)).causes == causes
