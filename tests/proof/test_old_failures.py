"""A test that failed before a change switches no part of its proof off, in any language."""

import shutil

import pytest

from tests.proof import test_node
from tests.proof.test_switchboard import GO, GO_EDITS, RUST
from tests.support.changes import BUG, CODE, line, make_bill, prove, prove_without_faults
from tests.support.programs import needs_go, needs_npm
from tests.support.repos import RUSTUP, make_repo, write

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("go_cache")]


@needs_go
async def test_a_package_that_never_built_stops_no_planted_fault(tmp_path):
    files = {
        "fee_test.go": GO["fee_test.go"].replace("{}", '{ Fee("a", "b") }'),
        "tools/t_test.go": "package tools\n\nvar broken = gone()\n",
    }
    root = make_repo(tmp_path / "p", GO | files)
    proof = await prove(root, [("fee.go", "return 5", "return 2 + 3")], "refactor")
    assert proof.causes == ("weak_tests",)
    assert proof.faults_tried > proof.faults_caught == 0


@needs_go
@pytest.mark.thorough
async def test_a_new_package_without_tests_is_still_seen_not_to_run(tmp_path):
    failing = {"fee_test.go": GO["fee_test.go"].replace("{}", "{ t.Fail() }")}
    untested = ("half/half.go", "package half\n\nfunc Half(n int) int {\n\treturn n / 3\n}\n")
    root = make_repo(tmp_path / "p", GO | failing)
    proof = await prove_without_faults(root, [*GO_EDITS, untested], "feature")
    assert proof.reasons == ("no test runs the new Half",)


@pytest.mark.skipif(not shutil.which("cargo"), reason="cargo is not installed")
@pytest.mark.thorough
async def test_a_test_of_a_new_rust_module_is_still_a_witness(tmp_path, monkeypatch):
    monkeypatch.setenv("RUSTUP_HOME", RUSTUP["RUSTUP_HOME"])
    root = make_repo(tmp_path / "p", RUST | {"tests/old.rs": "#[test]\nfn old() { panic!() }\n"})
    module = "pub fn tax(n: u8) -> u8 {\n    n / 4\n}\n"
    module += "#[test]\nfn quarter() {\n    assert_eq!(tax(8), 2);\n}\n"
    proof = await prove(root, [("src/lib.rs", "pub mod tax;\n"), ("src/tax.rs", module)], "feature")
    assert (proof.verdict, proof.witnesses) == ("proven", ("src/lib.rs::tax::quarter",))


CAUGHT = """\
it("refuses", () => {
  try {
    total(-1);
    assert.fail("no error");
  } catch (error) {
    assert.ok(error instanceof Error);
  }
});
"""
TESTS = test_node.TEST_FILE


@needs_npm
@pytest.mark.parametrize(
    ("edits", "said"),
    [
        pytest.param(
            [("total.js", "/ 100", "/ 50"), (TESTS, 'it("adds', 'it.skip("adds')],
            "adds up fails on the new code, and is now skipped",
            id="skipped",
        ),
        pytest.param(
            [*test_node.FIX, (TESTS, test_node.TEST.splitlines()[-1], "")],
            "adds up no longer runs",
            id="gone",
            marks=pytest.mark.thorough,
        ),
        pytest.param(
            [*test_node.FIX, (TESTS, CAUGHT)],
            "the test catches its own failure",
            id="hollow",
            marks=pytest.mark.thorough,
        ),
    ],
)
async def test_the_edits_to_other_tests_are_still_judged(tmp_path, edits, said):
    root = test_node.make_shop(tmp_path / "p", {"test": "node --test"})
    write(root, {"test/other.test.js": 'require("node:test").it("is broken", () => null.x);\n'})
    assert said in "; ".join((await prove_without_faults(root, edits, "fix")).reasons)


@pytest.mark.parametrize(
    ("step", "verdict"),
    [("connect()", "unproven"), pytest.param("assert 0", "failed", marks=pytest.mark.thorough)],
)
async def test_a_new_test_that_meets_the_error_of_all_the_old_is_no_new_failure(
    tmp_path, step, verdict
):
    path = "tests/test_money.py"
    old = "def connect():\n    raise OSError('not set up')\n\n\ndef test_old():\n    connect()\n"
    root = make_bill(tmp_path / "p", {path: old})
    proof = await prove_without_faults(root, [(path, f"def test_new():\n    {step}\n")], "tests")
    assert proof.verdict == verdict
    assert "unfinished" in proof.causes or verdict == "failed"  # which no other suite outweighs


OTHER_FILES = {
    f"tests/test_{name}.py": f"def test_{name}():\n    assert 1\n" for name in ("one", "two")
}
ROUNDS_UP = [
    (CODE, BUG, "return round(sum(prices), 2)"),
    ("tests/test_money.py", "def test_rounds_up():\n    assert total([0.999]) == 1.0\n"),
]


@pytest.mark.parametrize(
    ("others", "called", "causes"),
    [
        pytest.param(OTHER_FILES, "tax", (), id="beside the change"),
        pytest.param(OTHER_FILES, "total", ("environment",), id="it calls the fixed function"),
        pytest.param({}, "tax", ("environment",), id="half of the files lack a package"),
    ],
)
async def test_a_test_file_for_an_optional_package_bars_only_what_it_may_test(
    tmp_path, others, called, causes
):
    optional = "import absent_pdf\n\nfrom bill import money\n\n"
    optional += f"def test_pdf():\n    assert absent_pdf.page(money.{called})\n"
    root = make_bill(tmp_path / "p", others | {"tests/test_pdf.py": optional})
    proof = await prove_without_faults(root, ROUNDS_UP, "fix")
    assert proof.causes == causes
    assert "cannot run in the copy: tests/test_pdf.py" in line(proof, "Tests").details
