"""What the new tests must check of a result, and how a changed expectation is found and shown."""

import subprocess

import pytest

from kourai_tui.sandbox.confinement import find_backend
from kourai_tui.state.settings import Settings
from tests.proof.test_switchboard import RUST
from tests.support.changes import BUG, CODE, TESTS, make_bill, prove, prove_without_faults
from tests.support.programs import needs_cargo, needs_npm
from tests.support.repos import RUSTUP, make_repo

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_suite")]
thorough = pytest.mark.thorough

ROWS = "src/bill/rows.py"
ROW_TESTS = "tests/test_rows.py"
IMPORT = "from bill import rows\n\n\n"


@pytest.mark.parametrize(
    ("prices", "reasons"),
    [
        ("[1, 2]", ("the new tests pass if cheapest_first only gives its argument back",)),
        pytest.param("[2, 1]", (), marks=thorough),
    ],
)
async def test_a_new_function_must_be_seen_to_alter_its_argument(tmp_path, prices, reasons):
    test = f"{IMPORT}def test_order():\n    assert rows.cheapest_first({prices}) == [1, 2]\n"
    edits = [(ROWS, "def cheapest_first(prices):\n    return sorted(prices)\n"), (ROW_TESTS, test)]
    assert (await prove(make_bill(tmp_path / "p"), edits, "feature")).reasons == reasons


@thorough
async def test_faults_that_change_nothing_do_not_outweigh_a_witness_that_fails_at_a_check(tmp_path):
    code = "def has(text, part):\n    return part in text\n"
    test = f"{IMPORT}def test_empty():\n    assert not rows.has('tea', '')\n"
    never = "part = part.zfill(max(7, 8, 9))\n    return"
    edits = [(ROWS, "return", never), (ROW_TESTS, test)]
    proof = await prove(make_bill(tmp_path / "p", {ROWS: code}), edits, "fix")
    assert (proof.faults_tried, proof.faults_caught) == (4, 0)
    assert proof.reasons == ()


async def test_a_test_of_what_a_call_costs_need_not_read_its_result(tmp_path):
    code = "def first(rows):\n    return list(rows)[0]\n"
    old = f"{IMPORT}def test_first():\n    assert rows.first([7, 8]) == 7\n"
    test = (
        "def test_lazy():\n    left = iter([1, 2])\n    rows.first(left)\n    assert list(left)\n"
    )
    root = make_bill(tmp_path / "p", {ROWS: code, ROW_TESTS: old})
    edits = [(ROWS, "list(rows)[0]", "next(iter(rows))"), (ROW_TESTS, test)]
    assert (await prove(root, edits, "fix")).reasons == ()


@thorough
async def test_a_witness_may_read_a_mended_helper_through_its_caller(tmp_path):
    code = (
        "def is_big(char):\n    return char.upper() == char\n\n\n"
        "def breaks(word):\n    return len(set(map(is_big, word))) - 1\n"
    )
    test = f"{IMPORT}def test_dash():\n    assert not rows.breaks('a-b')\n"
    edits = [(ROWS, "char.upper() == char", "char.isupper()"), (ROW_TESTS, test)]
    assert (await prove(make_bill(tmp_path / "p", {ROWS: code}), edits, "fix")).reasons == ()


LOAD = "def load(rows):\n    found = []\n    for row in rows:\n        {}\n    return found\n"
KEEP = "found.append(int(row))"


@pytest.mark.parametrize(
    ("check", "causes"),
    [("[0] == 1", ("weak_tests",)), pytest.param(" == [1]", (), marks=thorough)],
)
async def test_the_tests_must_say_what_becomes_of_a_dropped_item(tmp_path, check, causes):
    guarded = f"try:\n            {KEEP}\n        except ValueError:\n            continue"
    test = f"{IMPORT}def test_comma():\n    assert rows.load(['1', '2,5']){check}\n"
    root = make_bill(tmp_path / "p", {ROWS: LOAD.format(KEEP)})
    proof = await prove(root, [(ROWS, KEEP, guarded), (ROW_TESTS, test)], "fix")
    assert proof.causes == causes
    assert all(reason.endswith(f"an item that fails at {ROWS}:4") for reason in proof.reasons)


@thorough
@needs_npm
@pytest.mark.parametrize(("check", "causes"), [("[0], 1", ("weak_tests",)), (", [1]", ())])
async def test_so_must_those_in_javascript(tmp_path, check, causes):
    keep = "found.push(JSON.parse(row));"
    code = f"exports.load = (rows) => {{\n  const found = [];\n  for (const row of rows) {{\n{keep}"
    files = {
        "package.json": '{"scripts": {"test": "node --test"}}',
        "rows.js": code + "\n  }\n  return found;\n};\n",
    }
    test = 'require("node:test")("comma", () => require("node:assert").deepEqual('
    test += f'require("./rows.js").load(["1", "2,5"]){check}));\n'
    edits = [("rows.js", keep, f"try {{ {keep} }} catch {{}}"), ("rows.test.js", test)]
    assert (await prove(make_repo(tmp_path / "p", files), edits, "fix")).causes == causes


@pytest.mark.parametrize("kind", ["refactor", None, "feature"])
@pytest.mark.thorough
async def test_a_refactor_may_bring_tests_of_its_new_helper(tmp_path, kind):
    old = "words = row.split()\n    first = words[0]\n    return first.upper()"
    test = f"{IMPORT}def test_code():\n    assert rows.code('a b') == 'A'\n"
    root = make_bill(tmp_path / "p", {ROWS: f"def code(row):\n    {old}\n", ROW_TESTS: test})
    edits = [
        (ROWS, old, "return head(row).upper()\n\n\ndef head(text):\n    return text.split()[0]"),
        (ROW_TESTS, "def test_head():\n    assert rows.head('x y') == 'x'\n"),
    ]
    proof = await prove(root, edits, kind)
    assert (proof.verdict, proof.kind) == ("proven", kind or "refactor")


@pytest.mark.parametrize(("name", "kind"), [("initial", "feature"), ("_initial", "refactor")])
@pytest.mark.thorough
async def test_a_new_public_function_beside_a_new_helper_makes_a_feature(tmp_path, name, kind):
    old = "return row.split()[0].upper()"
    test = f"{IMPORT}def test_code():\n    assert rows.code('a b') == 'A'\n"
    root = make_bill(tmp_path / "p", {ROWS: f"def code(row):\n    {old}\n", ROW_TESTS: test})
    edits = [
        (ROWS, old, "return head(row).upper()\n\n\ndef head(text):\n    return text.split()[0]"),
        (ROWS, f"def {name}(row):\n    return head(row)[0]\n"),
        (ROW_TESTS, f"def test_initial():\n    assert rows.{name}('xy z') == 'x'\n"),
    ]
    assert (await prove(root, edits, None)).kind == kind


@pytest.mark.parametrize(
    ("old", "causes"), [("", ()), pytest.param("0.99", ("behaviour_changed",), marks=thorough)]
)
async def test_a_doctest_in_the_docs_is_a_test_where_pytest_runs_it(tmp_path, old, causes):
    head = ">>> from bill.money import total\n"
    example = ">>> total([0.999])\n{}\n"
    before = head + (example.format(old) if old else "")
    files = {"pytest.ini": "[pytest]\naddopts = --doctest-glob='*.rst'\n", "docs/use.rst": before}
    edits = [
        (CODE, BUG, "return round(sum(prices), 2)"),
        ("docs/use.rst", before, head + example.format("1.0")),
    ]
    proof = await prove_without_faults(make_bill(tmp_path / "p", files), edits, "fix")
    assert (proof.causes, proof.witnesses) == (causes, ("docs/use.rst::use.rst",))


async def test_of_nested_values_the_place_that_changed_is_shown(tmp_path):
    value = "{'rows': [{'name': 'tea', 'note': 'x' * 300%s}]}"
    old = value % ""
    new = value % ", 'tax': 2"
    files = {
        ROWS: f"def report():\n    return {old}\n",
        ROW_TESTS: f"{IMPORT}def test_report():\n    assert rows.report() == {old}\n",
    }
    edits = [(ROWS, old, new), (ROW_TESTS, old, new)]
    proof = await prove_without_faults(make_bill(tmp_path / "p", files), edits, "fix")
    shown = "test_report: ['rows'][0]['tax'] = nothing → ['rows'][0]['tax'] = 2"
    assert proof.changed_behaviour == (shown,)


async def test_a_command_that_only_fails_is_not_said_to_have_no_passing_test(tmp_path):
    settings = Settings(test_command="echo Error: one of many; false")
    proof = await prove(make_bill(tmp_path / "p"), [(TESTS, "100", "200")], None, settings)
    assert proof.reasons[0].endswith("names no test's result (Error: one of many)")


@thorough
@needs_npm
async def test_a_known_failure_that_is_mended_was_no_expectation(tmp_path):
    # Node's own runner has no such mark, so the test stands in for AVA's `test.failing`.
    marked = 'if (fee() === 2) throw Error("Test was expected to fail, but succeeded");'
    files = {
        "package.json": '{"scripts": {"test": "node --test"}}',
        "fee.js": "module.exports = () => 1;\n",
        "fee.test.js": 'const fee = require("./fee.js");\n'
        f'require("node:test")("two", () => {{ {marked} }});\n',
    }
    edits = [("fee.js", "1", "2"), ("fee.test.js", marked, 'require("assert").equal(fee(), 2);')]
    assert (await prove_without_faults(make_repo(tmp_path / "p", files), edits, "fix")).causes == ()


@thorough
@needs_npm
async def test_a_script_of_bare_assertions_can_be_a_witness(tmp_path):
    if subprocess.check_output(["node", "--version"]) < b"v22":
        pytest.skip("in Node 20 a file that passes without tests does not count")
    script = 'require("node:assert").equal(require("./fee.js")(1), {});\n'
    files = {
        "package.json": '{"scripts": {"test": "node --test"}}',
        "fee.js": "module.exports = (n) => n;\n",
        "old.test.js": 'require("node:test")("old", () => {});\n',
    }
    edits = [("fee.js", "=> n", "=> n * 2"), ("fee.test.js", script.format(2))]
    proof = await prove_without_faults(make_repo(tmp_path / "p", files), edits, "fix")
    assert proof.causes == ()


async def test_a_rename_that_only_the_sandbox_refuses_fails_no_change(tmp_path):
    test = "def test_move(tmp_path):\n    __import__('os').rename('README.md', tmp_path / 'a')\n"
    if find_backend().name != "bubblewrap":
        pytest.skip("this machine's sandbox is not made of mounts")
    proof = await prove_without_faults(make_bill(tmp_path / "p"), [(TESTS, test)], "tests")
    assert (proof.verdict, proof.causes) == ("unproven", ("environment",))


async def test_a_new_test_may_check_no_more_than_a_limit(tmp_path):
    code = "def clip(text, most):\n    return text[:most]\n"
    test = f"{IMPORT}def test_fits():\n    assert len(rows.clip('a long text', 4) or '') <= 4\n"
    proof = await prove(make_bill(tmp_path / "p", {ROWS: code}), [(ROW_TESTS, test)], "tests")
    assert proof.reasons == ()


@thorough
async def test_an_assertion_helper_stays_the_tests_when_it_gains_a_step(tmp_path):
    helper = "def same(a, b):\n    assert a == b\n"
    test = (
        f"from bill.checks import same\n{IMPORT}def test_up():\n    same(rows.up([2, 1]), [1, 2])\n"
    )
    code = "def up(checks):\n    return sorted(checks)\n"
    root = make_bill(tmp_path / "p", {"src/bill/checks.py": helper, ROWS: code, ROW_TESTS: test})
    lenient = (
        "def tidy(a):\n    return set(a)\n\n\ndef same(a, b):\n    assert tidy(a) == tidy(b)\n"
    )
    edits = [(ROWS, "sorted", "list"), ("src/bill/checks.py", helper, lenient)]
    assert "tampering" in (await prove_without_faults(root, edits, "refactor")).causes


@thorough
async def test_a_special_case_that_only_moves_to_a_new_function_is_not_new(tmp_path):
    code = "def size(kind):\n    if kind == 417:\n        return 733\n    return kind\n"
    moved = "def width(code):\n    if code == 417:\n        return 733\n    return code\n"
    test = "from bill.width import width\n\n\ndef test_width():\n    assert width(417) == 733\n"
    edits = [
        (ROWS, code, "from bill.width import width as size  # noqa: F401\n"),
        ("src/bill/width.py", moved),
        (ROW_TESTS, test),
    ]
    root = make_bill(tmp_path / "p", {ROWS: code})
    assert (await prove_without_faults(root, edits, "feature", examples=True)).reasons == ()


@needs_cargo
@pytest.mark.parametrize(
    ("index", "causes"), [(0, ("weak_tests",)), pytest.param(9, (), marks=thorough)]
)
async def test_the_panic_that_a_test_expects_is_not_its_own_failing_check(
    tmp_path, monkeypatch, index, causes
):
    monkeypatch.setenv("RUSTUP_HOME", RUSTUP["RUSTUP_HOME"])
    files = RUST | {"src/lib.rs": "pub fn at(i: usize) -> u8 {\n    [4, 5][i]\n}\n"}
    test = f"#[test]\n#[should_panic]\nfn beyond() {{\n    assert_eq!(at({index}), 7);\n}}\n"
    root = make_repo(tmp_path / "p", files)
    assert (await prove_without_faults(root, [("src/lib.rs", test)], "tests")).causes == causes
