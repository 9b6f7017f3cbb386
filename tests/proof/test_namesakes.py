"""Tests of one file that share a name."""

import pytest

from kourai_tui.proof.experiments import definitions_of
from kourai_tui.proof.namesakes import with_rivals
from kourai_tui.proof.overwritten import overwritten_tests
from kourai_tui.proof.shape import shape_of, source_of
from tests.support import shapes
from tests.support.changes import make_bill, prove_without_faults

PYTHON = "class TestA:\n    def test_x(self): ...\nclass TestAB:\n    def test_x(self): ...\n"
JAVASCRIPT = 'describe("add", () => it("x", () => {}));\ndescribe("%s", () => it("x", () => {}));\n'
RUST = "mod a { #[test] fn x() {} }\nmod b { #[test] fn x() {} }\n"


@pytest.mark.parametrize(
    ("path", "code", "test", "lines"),
    [
        ("test_a.py", PYTHON, "TestA::test_x", [2]),
        ("test_a.py", PYTHON, "TestAB::test_x[TestA]", [4]),
        ("test_a.py", PYTHON, "TestHeir::test_x", [2, 4]),
        ("a.test.js", JAVASCRIPT % "sub", "sub x", [2]),
        ("a.test.js", JAVASCRIPT % "sub", "x", [1, 2]),
        ("a.test.js", JAVASCRIPT % "add %i", "add 3 x", [1, 2]),
        ("src/lib.rs", RUST, "b::x", [2]),
    ],
)
def test_an_id_leads_to_the_test_whose_group_it_names(path, code, test, lines):
    tests = with_rivals(source_of(path, code.encode()).tests, [])
    assert [each.line for each in definitions_of(f"{path}::{test}", tests)] == lines


FEE = "src/bill/fee.py"
FEE_TESTS = "tests/test_fee.py"
HELPER = "def _least(n):\n    return max(n, 2)\n\n\n"
OF_HELPER = "class TestLeast:\n    def test_small(self):\n        assert _least(-7) == 2\n\n\n"
FILES = {
    FEE: f"{HELPER}def fee(n):\n    return _least(n) + 1\n",
    FEE_TESTS: f"from bill.fee import _least, fee\n\n\n{OF_HELPER}"
    "class TestFee:\n    def test_small(self):\n        assert fee(0) == 3\n",
}
DELETION = [(FEE_TESTS, OF_HELPER, ""), (FEE_TESTS, "_least, ", "")]


@pytest.mark.slow
@pytest.mark.usefixtures("quick_suite")
async def test_a_deleted_test_does_not_live_on_in_its_namesake(tmp_path):
    edits = [*DELETION, (FEE_TESTS, "def test_big():\n    assert fee(5) == 6\n")]
    proof = await prove_without_faults(make_bill(tmp_path / "p", FILES), edits, "tests")
    assert proof.causes == ("weak_tests",)
    assert "test_small no longer runs" in proof.reasons[0]


@pytest.mark.slow
@pytest.mark.usefixtures("quick_suite")
async def test_a_helper_may_take_its_test_along_although_a_namesake_stays(tmp_path):
    edits = [*DELETION, (FEE, HELPER, ""), (FEE, "_least(n)", "max(n, 2)")]
    proof = await prove_without_faults(make_bill(tmp_path / "p", FILES), edits, "refactor")
    assert proof.reasons == ()


@pytest.mark.parametrize(
    ("code", "lines"),
    [
        ("def test_x():\n    assert 1\n\n\ndef test_x():\n    assert 2\n", [1]),
        ("def test_x():\n    assert 1\n\n\ndef test_x():\n    assert 1\n", []),
        ("if A:\n    def test_x(): assert 1\nelse:\n    def test_x(): assert 2\n", []),
        (PYTHON.replace("...", "assert 1", 1), []),
    ],
)
def test_a_new_test_that_a_later_one_replaces_is_marked(code, lines):
    shape = shape_of([shapes.diff("tests/test_a.py", "", code)])
    assert [mark.line for mark in overwritten_tests(shape)] == lines
    edited = shapes.diff("tests/test_a.py", code, code.replace("assert 1", "assert 3", 1))
    assert not overwritten_tests(shape_of([edited]))
