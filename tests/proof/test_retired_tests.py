"""A test may go along with the private function that it calls, if nothing goes unchecked."""

import pytest

from kourai_tui.proof.retired_tests import without_tests
from kourai_tui.proof.shape import source_of
from tests.support.changes import line, make_bill, prove_without_faults
from tests.support.programs import needs_cargo, needs_go
from tests.support.repos import RUSTUP, make_repo

pytestmark = pytest.mark.usefixtures("quick_suite", "go_cache")
slow = pytest.mark.slow

FEE = "src/bill/fee.py"
FEE_TESTS = "tests/test_fee.py"
HELPER = "def _least(n):\n    if n < 2:\n        return 2\n    return n\n\n\n"
ITS_TEST = "def test_floor():\n    assert _least(0) == 2\n\n\n"
PYTHON = {
    FEE: f"{HELPER}def fee(n):\n    return _least(n) + 1\n",
    FEE_TESTS: f"from bill.fee import _least, fee\n\n\n{ITS_TEST}"
    "def test_fee():\n    assert fee(5) == 6\n    assert fee(1) == 3\n",
}
INLINING = [
    (FEE, HELPER, ""),
    (FEE, "_least(n)", "max(n, 2)"),
    (FEE_TESTS, ITS_TEST, ""),
    (FEE_TESTS, "_least, ", ""),
]
UNREPLACED = ("`_least` went, and with it test_floor, which no test replaces",)


async def inlined(tmp_path, old, new):
    """The proof of the inlining, with one text replaced in the old files and in the edits."""
    files = {path: code.replace(old, new) for path, code in PYTHON.items()}
    edits = [tuple(each.replace(old, new) for each in edit) for edit in INLINING]
    return await prove_without_faults(make_bill(tmp_path / "p", files), edits, "refactor")


@slow
async def test_a_helper_that_other_tests_run_in_full_may_take_its_test_along(tmp_path):
    proof = await inlined(tmp_path, "", "")
    assert proof.verdict == "proven"
    assert "private _least" in line(proof, "Behaviour").summary


@slow
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("    assert fee(1) == 3\n", ""),
        ("(0) == 2\n", "(0) == 2\n    assert fee(0) == 3\n"),
        ("_least(0) == 2", "fee(_least(0)) == 3"),
    ],
    ids=["no other test meets a branch", "it checks the caller too", "it builds an argument"],
)
async def test_a_helpers_test_is_missed_if_it_checked_more_than_the_others(tmp_path, old, new):
    assert (await inlined(tmp_path, old, new)).reasons == UNREPLACED


@slow
async def test_a_fix_may_not_drop_the_test_of_a_helper_that_was_in_use(tmp_path):
    witness = (FEE_TESTS, "def test_cap():\n    assert fee(99) == 10\n")
    edits = [*INLINING, (FEE, "max(n, 2)", "min(max(n, 2), 9)"), witness]
    proof = await prove_without_faults(make_bill(tmp_path / "p", PYTHON), edits, "fix")
    assert proof.reasons == UNREPLACED


@slow
async def test_a_new_row_is_a_witness_although_its_test_follows_a_new_name(tmp_path):
    test = (
        "import pytest\nfrom bill.fee import _least, fee\n\nROWS = [(5, 6)]\n\n\n"
        "@pytest.mark.parametrize('n, due', ROWS)\n"
        "def test_floor(n, due):\n    assert fee(_least(n)) == due\n"
    )
    edits = [(FEE, "_least", "_floor"), (FEE, "+ 1", "+ (n < 9)")]
    edits += [(FEE_TESTS, "_least", "_floor"), (FEE_TESTS, "(5, 6)", "(5, 6), (9, 9)")]
    root = make_bill(tmp_path / "p", {**PYTHON, FEE_TESTS: test})
    assert (await prove_without_faults(root, edits, "fix")).reasons == ()


@slow
@pytest.mark.parametrize(("floor", "causes"), [(3, ()), (2, ("no_witness",))])
async def test_a_fix_may_rename_the_function_that_it_mends(tmp_path, floor, causes):
    edits = [(FEE, "_least", "_floor"), (FEE_TESTS, "_least", "_floor")]
    edits += [(FEE, "    if n < 2:", f"    if n < 0:\n        return {floor}\n    if n < 2:")]
    edits += [(FEE_TESTS, f"def test_debt():\n    assert _floor(-1) == {floor}\n")]
    proof = await prove_without_faults(make_bill(tmp_path / "p", PYTHON), edits, "fix")
    assert proof.causes == causes


@slow
async def test_an_old_body_that_does_not_fit_its_new_heading_makes_no_witness(tmp_path):
    edits = [(FEE, HELPER, "def _floor(m):\n    return max(m, 2)\n\n\n")]
    edits += [(FEE, "_least", "_floor"), (FEE_TESTS, "_least", "_floor")]
    edits += [(FEE_TESTS, "def test_debt():\n    assert _floor(-1) == 2\n")]
    proof = await prove_without_faults(make_bill(tmp_path / "p", PYTHON), edits, "fix")
    assert proof.causes == ("no_witness",)


@slow
async def test_an_old_test_cannot_opt_out_of_a_new_default_unseen(tmp_path):
    edits = [
        (
            FEE,
            "def _least(n):\n    if n < 2:",
            "def _least(n, off=True):\n    if n < 2 and not off:",
        ),
        (FEE, "_least(n) + 1", "_least(n, off=False) + 1"),
        (FEE_TESTS, "_least(0)", "_least(0, off=False)"),
    ]
    proof = await prove_without_faults(make_bill(tmp_path / "p", PYTHON), edits, "feature")
    assert "behaviour_changed" in proof.causes


@slow
async def test_a_public_function_that_goes_with_its_test_is_a_change_of_behaviour(tmp_path):
    proof = await inlined(tmp_path, "_least", "at_least")
    assert proof.causes == ("behaviour_changed",)
    assert proof.changed_behaviour == ("`at_least` went, and with it test_floor",)


GO_HELPER = "func double(n int) int { return n + n }\n"
GO_TEST = (
    "func TestDouble(t *testing.T) {\n\tif double(3) != 6 {\n\t\tt.Fatal(fmt.Sprint())\n\t}\n}\n"
)
GO = {
    "go.mod": "module shop\n\ngo 1.16\n",
    "shop.go": f"package shop\n\n{GO_HELPER}\nfunc Price(n int) int {{ return double(n) + 1 }}\n",
    "shop_test.go": f'package shop\n\nimport "fmt"\nimport "testing"\n\n{GO_TEST}\n'
    "func TestPrice(t *testing.T) {\n\tif got := Price(3); got != 7 {\n"
    '\t\tt.Errorf("got %d, want %d", got, 7)\n\t}\n}\n',
}


@slow
@needs_go
async def test_a_helpers_test_that_no_longer_compiles_hides_no_other_old_test(tmp_path):
    edits = [
        ("shop.go", GO_HELPER + "\n", ""),
        ("shop.go", "double(n) + 1", "2*n + 5"),
        ("shop_test.go", GO_TEST + "\n", ""),
        ("shop_test.go", 'import "fmt"\n', ""),
        ("shop_test.go", "7", "11"),
    ]
    proof = await prove_without_faults(make_repo(tmp_path / "p", GO), edits, "fix")
    assert proof.changed_behaviour == ("TestPrice: 7 → 11",)


@slow
@needs_go
async def test_a_test_that_is_renamed_with_its_function_is_no_witness(tmp_path):
    edits = [("shop.go", "double", "twice"), ("shop_test.go", "double", "twice")]
    edits += [("shop_test.go", "TestDouble", "TestTimesTwo"), ("price.go", "package shop\n")]
    edits += [("price.go", "func Price(n int) int { return twice(n) + 1 }\n")]
    edits += [("shop.go", "\nfunc Price(n int) int { return twice(n) + 1 }\n", "")]
    proof = await prove_without_faults(make_repo(tmp_path / "p", GO), edits, None)
    assert (proof.verdict, proof.kind) == ("proven", "refactor")


DOUBLE = "fn double(n: u8) -> u8 {\n    n + n\n}\n"
DOUBLES = "#[test]\nfn doubles() {\n    assert_eq!(double(4), 8);\n}\n"
PRICE = "pub fn price(n: u8) -> u8 {\n    double(n) + 1\n}\n"
PRICES = "#[test]\nfn prices() {\n    assert_eq!(price(3), 7);\n}\n"


async def double_inlined(tmp_path, monkeypatch, code, *more):
    """The proof of a crate's code losing `double` and its test, with more texts replaced."""
    monkeypatch.setenv("RUSTUP_HOME", RUSTUP["RUSTUP_HOME"])
    files = {
        "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\n\n[lib]\ndoctest = false\n',
        "src/lib.rs": code,
    }
    replaced = [(DOUBLES, ""), (DOUBLE, ""), ("double(n)", "2 * n"), *more]
    edits = [("src/lib.rs", *each) for each in replaced]
    return await prove_without_faults(make_repo(tmp_path / "p", files), edits, "refactor")


@slow
@needs_cargo
async def test_a_rust_helper_may_take_its_inline_test_along(tmp_path, monkeypatch):
    proof = await double_inlined(tmp_path, monkeypatch, DOUBLES + DOUBLE + PRICE + PRICES)
    assert proof.reasons == ()


@slow
@needs_cargo
@pytest.mark.thorough
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("use super::{double, price};", "use super::price;"),
        ("use super::{price, double};", "use super::price;"),
        ("use super::double; use super::price;", "use super::price;"),
    ],
)
async def test_a_rust_test_that_goes_may_have_imported_its_helper(tmp_path, monkeypatch, old, new):
    code = f"{DOUBLE}{PRICE}#[cfg(test)]\nmod tests {{\n{old}\n{DOUBLES}{PRICES}}}\n"
    proof = await double_inlined(tmp_path, monkeypatch, code, (old, new))
    assert proof.reasons == ()


def test_a_group_goes_with_its_last_test():
    kept = 'describe("a", () => {\n  it("stays", () => {});\n  %s\n});\n'
    code = kept % 'it("one", () => {});' + 'describe("b", () => {\n  it("two", () => {});\n});'
    source = source_of("a.test.js", code.encode())
    assert without_tests(source, source.tests[1:]).data.decode() == kept % ""
