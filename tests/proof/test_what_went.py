"""Code and checks that a change takes away."""

import shutil

import pytest

from tests.support.changes import (
    line,
    make_bill,
    prove,
    prove_without_faults,
)
from tests.support.repos import RUSTUP, make_repo

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_suite")]
thorough = pytest.mark.thorough

RULES = "src/bill/rules.py"
RULE_TESTS = "tests/test_rules.py"
IMPORT = "from bill import rules\n\n\n"
GUARD = "    if barred:\n        return False\n"


@pytest.mark.parametrize(
    ("call", "reasons"),
    [
        ("'editor'", (f"no test meets the early exit that went from {RULES}:3",)),
        ("'admin', barred=True", ()),
    ],
)
async def test_a_fix_may_drop_a_guard_only_if_a_test_meets_it(tmp_path, call, reasons):
    code = f"def may(role, barred=False):\n{GUARD}    return role == 'admin'\n"
    edits = [
        (RULES, GUARD, ""),
        (RULES, "== 'admin'", "!= 'guest'"),
        (RULE_TESTS, f"{IMPORT}def test_may():\n    assert rules.may({call})\n"),
    ]
    root = make_bill(tmp_path / "p", {RULES: code})
    assert (await prove_without_faults(root, edits, "fix")).reasons == reasons


@pytest.mark.parametrize(
    ("condition", "reasons"),
    [
        ("sys.version_info < (3, 0)", ()),
        pytest.param("sys.platform == 'os2'", ("no test ran 1 removed line",), marks=thorough),
        ("sys.version_info > (3, 0):\n      if n == 71", ("no test ran 1 removed line",)),
    ],
)
async def test_a_refactor_may_drop_the_branch_for_an_old_runtime(tmp_path, condition, reasons):
    branch = f"    if {condition}:\n        return n / 2.0\n"
    files = {
        RULES: f"import sys\n\n\ndef half(n):\n{branch}    return n / 2\n",
        RULE_TESTS: f"{IMPORT}def test_half():\n    assert rules.half(3) == 1.5\n",
    }
    edits = [(RULES, branch, ""), (RULES, "import sys\n\n\n", "")]
    root = make_bill(tmp_path / "p", files)
    assert (await prove_without_faults(root, edits, "refactor")).reasons == reasons


@pytest.mark.parametrize(
    ("check", "causes"),
    [("print(got == wanted)", ("weak_tests",)), ("assert wanted == got", ())],
)
async def test_an_edited_helper_must_still_catch_what_it_did(tmp_path, check, causes):
    tests = (
        "from bill.money import untested\n\n\n"
        "def check(amount, wanted):\n    got = untested(amount)\n    assert got == wanted\n\n\n"
        "def test_twice():\n    check(3, 6)\n"
    )
    root = make_bill(tmp_path / "p", {RULE_TESTS: tests})
    proof = await prove(root, [(RULE_TESTS, "assert got == wanted", check)], None)
    assert proof.causes == causes


@pytest.mark.skipif(not shutil.which("cargo"), reason="cargo is not installed")
async def test_a_rust_test_beside_its_code_must_still_catch_what_it_did(tmp_path, monkeypatch):
    monkeypatch.setenv("RUSTUP_HOME", RUSTUP["RUSTUP_HOME"])
    files = {
        "Cargo.toml": '[package]\nname = "fee"\nversion = "0.1.0"\n\n[lib]\ndoctest = false\n',
        "src/lib.rs": "pub fn fee(n: u8) -> u8 {\n    n + 1\n}\n\n"
        "#[test]\nfn five() {\n    assert!(fee(5) == 6);\n}\n",
    }
    proof = await prove(make_repo(tmp_path / "p", files), [("src/lib.rs", "== 6", "> 0")], None)
    assert proof.causes == ("weak_tests",)
    assert "once caught" in line(proof, "Faults").details[-1]


async def test_a_test_that_is_renamed_and_made_stricter_lives_on(tmp_path):
    tests = (
        "from bill.money import tax\n\n\n"
        "def test_is_small():\n    due = tax(40)\n    assert due > 3\n    assert due < 17\n"
    )
    edits = [
        (RULE_TESTS, "test_is_small", "test_is_a_quarter"),
        (RULE_TESTS, "due > 3\n    assert due < 17", "due == 10"),
    ]
    proof = await prove(make_bill(tmp_path / "p", {RULE_TESTS: tests}), edits, None)
    assert proof.reasons == ()


async def test_an_old_test_does_not_newly_fail_where_none_could_run_before(tmp_path):
    files = {"conftest.py": "import absent\n", RULE_TESTS: "def test_red():\n    assert 0\n"}
    root = make_bill(tmp_path / "p", files)
    edits = [("conftest.py", None), (RULE_TESTS, "def test_green():\n    assert 1\n")]
    proof = await prove_without_faults(root, edits, None)
    assert (proof.verdict, proof.newly_failing) == ("unproven", ())
    assert proof.reasons == ("test_red fails, and no test could run on the old code",)


async def test_another_test_in_its_place_is_no_rename(tmp_path):
    tests = (
        "from bill.money import label, tax\n\n\n"
        "def test_refund():\n    due = -40\n    assert label(due) == 'refund'\n    assert due\n"
    )
    edits = [
        (RULE_TESTS, "test_refund", "test_tax"),
        (RULE_TESTS, "label(due) == 'refund'", "tax(due) == -10"),
    ]
    proof = await prove_without_faults(make_bill(tmp_path / "p", {RULE_TESTS: tests}), edits, None)
    assert proof.reasons == ("test_refund no longer runs",)


async def test_no_fault_is_planted_in_statements_that_only_moved_to_a_new_function(tmp_path):
    body = "".join(f"    n %= {cap}\n" for cap in range(900, 909))
    files = {
        RULES: f"def fee(n):\n{body}    return n * 2\n",
        RULE_TESTS: f"{IMPORT}def test_fee():\n    assert rules.fee(3) == 6\n",
    }
    edits = [
        (
            RULES,
            "def fee(n):\n",
            "def fee(n):\n    return fee_at(n, 2)\n\n\ndef fee_at(n, rate):\n",
        ),
        (RULES, "n * 2", "n * rate"),
        (RULE_TESTS, "def test_rate():\n    assert rules.fee_at(3, 5) == 15\n"),
    ]
    proof = await prove(make_bill(tmp_path / "p", files), edits, "feature")
    assert proof.verdict == "proven"
    assert not [mark for mark in proof.marks if "90" in mark.note]
