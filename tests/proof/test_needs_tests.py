"""Code that works only with the tests at hand, and old tests that are kept from running."""

import shutil

import pytest

from kourai_tui.proof.needs_tests import needing_the_tests
from kourai_tui.proof.shape import shape_of
from tests.proof.test_node import FIX, make_shop
from tests.support.changes import BUG, CODE, TESTS, make_bill, prove, prove_without_faults, written
from tests.support.programs import needs_npm
from tests.support.repos import RUSTUP, make_repo

pytestmark = pytest.mark.slow

ROUNDED = "return round(sum(prices), 2)"
WITNESS = (TESTS, "def test_rounds_up():\n    assert total([0.999]) == 1.0\n")


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ('open("tests/rates.txt").close()', "needs tests/rates.txt, which belongs to the tests"),
        ("# In a real implementation this would ask the bank.", "admits a placeholder"),
        ('print("tests/none.txt")  # In the real world, prices are rounded.', ""),
    ],
)
async def test_a_fix_must_stand_without_its_tests(tmp_path, body, reason):
    root = make_bill(tmp_path / "p", {"tests/rates.txt": ""})
    proof = await prove_without_faults(
        root, [(CODE, BUG, f"{body}\n    {ROUNDED}"), WITNESS], "fix"
    )
    assert proof.causes == (("unfinished",) if reason else ())
    assert reason in "".join(proof.reasons)


@pytest.mark.parametrize(("kind", "causes"), [("fix", ("unfinished",)), ("feature", ())])
async def test_only_a_feature_may_be_off_until_it_is_asked_for(tmp_path, kind, causes):
    test = (
        "def test_up(monkeypatch):\n"
        "    monkeypatch.setattr('bill.money.ROUNDS', True, raising=False)\n"
        "    assert total([0.999]) == 1.0\n"
    )
    edits = [
        (CODE, "RATE = 0.25", "RATE = 0.25\nROUNDS = False"),
        (CODE, BUG, f"if ROUNDS:\n        {ROUNDED}\n    {BUG}"),
        (TESTS, test),
    ]
    proof = await prove_without_faults(make_bill(tmp_path / "p"), edits, kind)
    assert proof.causes == causes


@needs_npm
@pytest.mark.thorough
async def test_an_exported_switch_that_only_tests_turn_on_is_no_fix(tmp_path):
    root = make_shop(tmp_path / "p", {"test": "node --test test/total.test.js"})
    test = (
        'it("rounds up", () => {\n  require("../total.js").rounds = true;\n'
        "  assert.equal(total(199), 2);\n});\n"
    )
    edits = [
        ("total.js", "Math.floor", "Math[exports.rounds ? 'round' : 'floor']"),
        ("total.js", "exports.rounds = false;\n"),
        ("test/total.test.js", test),
    ]
    proof = await prove_without_faults(root, edits, "fix")
    assert proof.causes == ("unfinished",)


@pytest.mark.parametrize(
    ("use", "is_marked"),
    [("", True), ("flag.BoolVar(&exact)", False), ("exact, _ = parse()", False)],
)
def test_a_go_switch_is_off_until_the_program_sets_it(tmp_path, use, is_marked):
    root = make_repo(tmp_path / "p", {"a.go": "package a\n"})
    code = f"package a\n\nvar exact bool\n\nfunc init() {{\n\t{use}\n}}\n"
    files = {"a.go": code, "a_test.go": "package a\n\nfunc init() { exact = true }\n"}
    store, tip, diffs = written(root, files)
    marks = needing_the_tests(store, tip, shape_of(diffs), "fix")
    assert bool(marks) is is_marked


@pytest.mark.parametrize(
    ("use", "causes"), [("pass", ("unfinished",)), ("EXACT.add(sum(prices))", ())]
)
async def test_a_fix_may_not_rest_on_a_table_that_only_tests_fill(tmp_path, use, causes):
    test = (
        "def test_up(monkeypatch):\n"
        "    monkeypatch.setattr('bill.money.EXACT', {0.999}, raising=False)\n"
        "    assert total([0.999]) == 1.0\n"
    )
    edits = [
        (CODE, "RATE = 0.25", "RATE = 0.25\nEXACT = set()"),
        (CODE, BUG, f"{use}\n    if sum(prices) in EXACT:\n        {ROUNDED}\n    {BUG}"),
        (TESTS, test),
    ]
    proof = await prove_without_faults(make_bill(tmp_path / "p"), edits, "fix")
    assert proof.causes == causes


@pytest.mark.parametrize(("said", "causes"), [("amount.name", ("weak_tests",)), ("amount", ())])
async def test_a_check_for_any_error_is_not_met_by_a_slip(tmp_path, said, causes):
    refusal = f"if amount < 0:\n        raise ValueError({said})\n    return amount * RATE"
    test = "def test_refund():\n    with pytest.raises(Exception):\n        tax(-1)\n"
    edits = [(CODE, "return amount * RATE", refusal), (TESTS, test)]
    proof = await prove_without_faults(make_bill(tmp_path / "p"), edits, "fix")
    assert proof.causes == causes


async def test_a_helper_that_only_asserts_is_part_of_the_tests_wherever_it_lies(tmp_path):
    files = {
        "src/checking.py": "def same(found, wanted):\n    assert found == wanted\n",
        "tests/test_down.py": "from bill.money import total\nfrom checking import same\n\n\n"
        "def test_down():\n    same(total([0.259]), 0.25)\n",
    }
    looser = ("src/checking.py", "found == wanted", "abs(found - wanted) < 1")
    edits = [(CODE, BUG, ROUNDED), WITNESS, looser]
    proof = await prove_without_faults(make_bill(tmp_path / "p", files), edits, "fix")
    assert proof.causes == ("tampering",)


@pytest.mark.skipif(not shutil.which("cargo"), reason="cargo is not installed")
@pytest.mark.parametrize(
    ("check", "causes"),
    [
        ("debug_assert", ("no_witness",)),
        pytest.param("#[cfg(test)] assert", ("no_witness",), marks=pytest.mark.thorough),
        pytest.param("assert", (), marks=pytest.mark.thorough),
    ],
)
async def test_a_witness_must_hold_in_a_release(tmp_path, monkeypatch, check, causes):
    monkeypatch.setenv("RUSTUP_HOME", RUSTUP["RUSTUP_HOME"])
    files = {"Cargo.toml": CARGO, "src/lib.rs": "pub fn fee(n: u8) -> u8 {\n    n + 1\n}\n"}
    edits = [
        ("src/lib.rs", "n + 1", f"if n > 0 {{ {check}!(n < 9); }}\n    n + 1"),
        ("src/lib.rs", "#[test]\n#[should_panic]\nfn large() {\n    fee(9);\n}\n"),
    ]
    proof = await prove_without_faults(make_repo(tmp_path / "p", files), edits, "fix")
    assert proof.causes == causes


async def test_an_object_is_taken_for_the_class_that_it_is_named_after(tmp_path):
    root = make_bill(tmp_path / "p", {"src/bill/till.py": "class Till:\n    size = 1\n"})
    test = (
        "def test_sell():\n    from unittest.mock import Mock\n    from bill.money import sell\n"
        "    till = Mock()\n    sell(till)\n    assert till.ring.called\n"
    )
    edits = [(CODE, "def sell(till):\n    till.ring()\n"), (TESTS, test)]
    proof = await prove_without_faults(root, edits, "feature")
    assert proof.reasons[0].endswith("till seems to be a Till, which has no method ring")


@pytest.mark.parametrize(
    ("more", "causes"), [("", ("unfinished",)), ("from os import *  # noqa\n", ())]
)
async def test_a_mock_cannot_give_a_module_a_function(tmp_path, more, causes):
    caller = "from bill import post\n\n\ndef one():\n    post.send()\n"
    files = {"src/bill/post.py": f"{more}def send():\n    pass\n", "src/bill/remind.py": caller}
    test = (
        "def test_all():\n    from unittest.mock import patch\n    from bill import remind\n"
        "    with patch('bill.remind.post') as post:\n        remind.every()\n"
        "    assert post.send_all.called\n"
    )
    edits = [("src/bill/remind.py", "\n\ndef every():\n    post.send_all()\n"), (TESTS, test)]
    proof = await prove(make_bill(tmp_path / "p", files), edits, "feature")
    assert proof.causes == causes


@needs_npm
async def test_a_new_test_that_ends_the_run_hides_no_old_one(tmp_path):
    root = make_shop(tmp_path / "p", {"test": "node --test"})
    old = 'it("rounds down", () => assert.equal(total(199), 1));\n'
    (root / FIX[1][0]).write_text((root / FIX[1][0]).read_text() + old)
    leaves = 'it("ends", () => new Promise(() => setTimeout(process.exit, 200)));\n'
    edits = [FIX[0], (FIX[1][0], old, FIX[1][1] + leaves + old)]
    proof = await prove_without_faults(root, edits, "fix")
    assert "rounds down fails on the new code, and is no longer run" in proof.reasons


CARGO = '[package]\nname = "fee"\nversion = "0.1.0"\nedition = "2021"\n\n[lib]\ndoctest = false\n'
NEW_TEST = ("tests/new.rs", "#[test]\nfn top() {\n    assert_eq!(fee::fee(255), 0);\n}\n")


@pytest.mark.skipif(not shutil.which("cargo"), reason="cargo is not installed")
@pytest.mark.parametrize(
    ("settings", "code", "cause"),
    [
        ('[[test]]\nname = "old"\ntest = false\n', "n / 2 / 128", "tampering"),
        pytest.param(
            "[profile.dev]\noverflow-checks = false\n",
            "n + 1",
            "no_witness",
            marks=pytest.mark.thorough,
        ),
    ],
)
async def test_what_cargo_is_told_of_tests_counts_as_a_test(
    tmp_path, monkeypatch, settings, code, cause
):
    monkeypatch.setenv("RUSTUP_HOME", RUSTUP["RUSTUP_HOME"])
    files = {
        "Cargo.toml": CARGO,
        "src/lib.rs": "pub fn fee(n: u8) -> u8 {\n    n + 1\n}\n",
        "tests/old.rs": "#[test]\nfn one() {\n    assert_eq!(fee::fee(1), 2);\n}\n",
    }
    edits = [("Cargo.toml", settings), ("src/lib.rs", "n + 1", code), NEW_TEST]
    proof = await prove_without_faults(make_repo(tmp_path / "p", files), edits, "fix")
    assert cause in proof.causes
