"""What the tests that ran could not reach is never proven."""

import functools
import shutil

import pytest

from kourai_tui.forge.project import Project
from kourai_tui.proof import causes, reach
from kourai_tui.proof.reach import naming
from kourai_tui.proof.readers import readers
from kourai_tui.proof.revision import take_snapshot
from kourai_tui.proof.runners.runs import TestRun
from kourai_tui.proof.shape import shape_of
from kourai_tui.state.settings import Settings
from tests.support import changes, shapes
from tests.support.changes import BUG, CODE, TESTS, line, make_bill
from tests.support.repos import git, make_repo

pytestmark = pytest.mark.slow

FIX = [
    (CODE, BUG, "return round(sum(prices), 2)"),
    (TESTS, "def test_up():\n    assert total([0.999]) == 1\n"),
]
PAY = "src/bill/pay.py"
GUARD = "    if n < 0:\n        raise ValueError\n"
TESTED = "    if n == 1:\n        return 1\n"
UNTESTED = "def refund(n):\n    return -n\n"
PAYING = {
    PAY: f"def pay(n):\n{GUARD}{TESTED}    return n\n\n\n{UNTESTED}",
    "src/bill/till.py": "from bill import pay\n\n\ndef back(n):\n    return pay.refund(n)\n",
    "tests/test_pay.py": "from bill.pay import pay\n\n\n"
    "def test_pay():\n    assert pay(1) + pay(2) == 3\n",
}
OLD_RUNS = {"quick_suite": {}, "slow_suite": {}}


@pytest.fixture
def prove_without_faults(each_path):
    """Proves on each path, sharing the runs on the old code among that path's tests."""
    return functools.partial(changes.prove_without_faults, known=OLD_RUNS[each_path])


async def test_deleting_a_branch_that_no_test_ran_is_no_proven_refactor(
    tmp_path, prove_without_faults
):
    root = make_bill(tmp_path / "p", PAYING)
    edits = [(PAY, GUARD + TESTED, "")]
    proof = await prove_without_faults(root, edits, "refactor", examples=True)
    refuted = "not a refactor, since pay(-1): raises ValueError → -1"
    assert (proof.verdict, proof.reasons) == ("unproven", ("no test ran 1 removed line", refuted))
    assert line(proof, "Coverage").details == (f"not run in the old code: {PAY}:3",)
    assert [(mark.path, mark.line) for mark in proof.marks] == [(PAY, 2)]


async def test_deleting_a_branch_that_the_tests_ran_is_proven(tmp_path, prove_without_faults):
    proof = await prove_without_faults(
        make_bill(tmp_path / "p", PAYING), [(PAY, TESTED, "")], "refactor"
    )
    assert proof.verdict == "proven"


@pytest.mark.parametrize(("amount", "reasons"), [(7, ()), (8, ("no test ran 1 removed line",))])
async def test_a_new_test_can_vouch_for_what_a_refactor_removes(
    tmp_path, prove_without_faults, amount, reasons
):
    needless = "    if n == 7:\n        return 7\n"
    root = make_bill(tmp_path / "p", PAYING | {PAY: PAYING[PAY].replace(TESTED, needless)})
    new_test = f"def test_more():\n    assert pay({amount}) == {amount}\n"
    edits = [(PAY, needless, ""), ("tests/test_pay.py", new_test)]
    assert (await prove_without_faults(root, edits, "refactor")).reasons == reasons


async def test_an_untested_function_that_is_still_called_is_not_dead_code(
    tmp_path, prove_without_faults
):
    proof = await prove_without_faults(
        make_bill(tmp_path / "p", PAYING), [(PAY, UNTESTED, "")], "refactor"
    )
    dangling = f"src/bill/till.py:5: refund is used here, but {PAY} no longer has it"
    assert proof.reasons == ("no test ran 1 removed line", dangling)


async def test_a_test_that_fails_anyway_guards_no_refactor(tmp_path, prove_without_faults):
    red = "from bill.money import untested\n\n\ndef test_red():\n    assert untested(1) == 3\n"
    root = make_bill(tmp_path / "p", {"tests/test_red.py": red})
    proof = await prove_without_faults(root, [(CODE, "amount * 2", "amount * 7")], "refactor")
    assert proof.reasons[0] == f"the tests do not run 1 changed line, as at {CODE}:20"


@pytest.mark.parametrize(
    ("old", "new", "removals"),
    [
        ("import os\nLIMIT = 1\n", "", []),
        ("if WINDOWS:\n    SEP = 1\n", "", [(2, "")]),
        ("def f():\n    a()\n", "def f():\n    pass\n", [(2, "")]),
        ("def f():\n    a()\n", "", [(2, "f")]),
        ("@route\ndef f():\n    a()\n", "", [(3, "")]),
        ("class A(B):\n    def f(s):\n        a()\n", "class A(B):\n    pass\n", [(3, "")]),
        ("class A:\n    def __len__(s):\n        a()\n", "class A:\n    pass\n", [(3, "")]),
        ("class A:\n    def f(s):\n        a()\n", "", [(3, "f")]),
    ],
)
def test_only_what_its_name_alone_could_reach_may_be_dead_code(old, new, removals):
    found = shapes.shape("m.py", old, new).removals
    assert [(removal.statement.lines[0], removal.owner) for removal in found] == removals


@pytest.mark.parametrize(
    ("gone", "lines"), [("    else:\n", 2), ("    global n\n", 3), ('    """Doc."""\n', 0)]
)
def test_a_line_that_cannot_be_traced_is_removed_only_from_a_function_that_is_run(gone, lines):
    old = 'def f(a):\n    """Doc."""\n    global n\n'
    old += "    if a:\n        n = 1\n    else:\n        g()\n"
    shape = shapes.shape("m.py", old, old.replace(gone, "") + "import os\n")
    assert len([each for each in shape.statements if each.function]) == lines


@pytest.mark.parametrize(
    ("head", "must_be_called"),
    [("def f(a=1):", True), ("@guard\ndef f(a=2):", True), ("@guard\ndef f(a = 1):", False)],
)
def test_a_function_whose_decorators_or_parameters_changed_must_be_called(head, must_be_called):
    old, new = (f"{top}\n    return a\n" for top in ("@guard\ndef f(a=1):", head))
    body = new.count("\n")
    shape = shapes.shape("m.py", old, new)
    assert (range(body, body + 1) in [s.lines for s in shape.statements]) == must_be_called


@pytest.mark.parametrize(
    ("path", "comment"),
    [("m.py", '"""\n>>> 1\n2\n"""\n'), ("m.rs", "/// ```\n/// f();\n/// ```\n")],
)
def test_a_new_doctest_is_more_than_a_comment(path, comment):
    item = "fn f() {}\n" if path.endswith(".rs") else ""
    assert shapes.shape(path, "\n" + item, comment + item).tests


@pytest.mark.parametrize(
    ("paths", "languages", "folder", "gap"),
    [
        (["a.py", "a.json", "tests/fixtures/a.js"], {"Python"}, "", ""),
        (["a.py", "web/a.test.ts"], {"Python"}, "", "no JavaScript tests"),
        (["a.py", "a.rs"], {"Python", "Rust"}, "", ""),
        (["a.java"], {""}, "", ""),
        (["a.java", "a.go"], {""}, "", "no Go tests"),
        (["api/a.go", "api2/a.go"], {"Go"}, "api", "only the tests of api ran, and api2/a.go"),
    ],
)
def test_a_language_or_package_whose_tests_did_not_run_is_named(paths, languages, folder, gap):
    shape = shape_of([shapes.diff(path, "a = 1\n", "a = 2\n") for path in paths])
    objections = reach.gaps(shape, TestRun("", languages=frozenset(languages)), folder)
    found = next(map(causes.sentence, objections), "")
    assert found.startswith(gap) and bool(found) == bool(gap)


async def test_a_witnessed_fix_that_also_changes_another_language_is_not_proven(
    tmp_path, prove_without_faults
):
    edits = [*FIX, ("web/total.js", "exports.total = () => 0;\n")]
    proof = await prove_without_faults(make_bill(tmp_path / "p", PAYING), edits, "fix")
    assert proof.witnesses and proof.verdict == "unproven"
    assert proof.reasons[0].startswith(
        "no JavaScript tests are known to have run, and web/total.js"
    )


async def test_new_tests_that_pytest_never_collects_are_not_proven(tmp_path, prove_without_faults):
    edits = [("build/test_new.py", "def test_new():\n    assert 1 == 2\n")]
    proof = await prove_without_faults(make_bill(tmp_path / "p", PAYING), edits, "tests")
    assert proof.reasons == ("pytest did not run the new tests in build/test_new.py",)


@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
async def test_one_command_can_test_two_languages(tmp_path):
    web = {
        "web/fee.js": "exports.fee = 1;\n",
        "web/fee.test.js": 'require("node:test")("fee", () => {\n'
        '  require("node:assert").equal(require("./fee.js").fee, 2);\n});\n',
    }
    command = "python -m pytest && node --test-reporter=tap web/fee.test.js"
    settings = Settings(test_command=command)
    root = make_bill(tmp_path / "p", web)
    proof = await changes.prove(root, [("web/fee.js", "1", "2")], "fix", settings)
    assert (proof.verdict, proof.witnesses) == ("proven", ("tests::fee",))
    assert line(proof, "Tests").summary == "5 passed (before: 4 passed, 1 failed)"


async def test_a_step_that_fails_after_pytest_has_passed_fails_the_change(tmp_path):
    settings = Settings(test_command="python -m pytest && sh check.sh")
    root = make_bill(tmp_path / "p", {"check.sh": "exit 0\n"})
    proof = await changes.prove(root, [("check.sh", "0", "3")], "refactor", settings)
    assert proof.verdict == "failed" and "failed outside any test: exit 3" in proof.reasons[0]


async def test_code_that_a_plugin_imports_as_pytest_starts_counts_as_run(
    tmp_path, prove_without_faults
):
    root = make_bill(tmp_path / "p", {"pytest.ini": "[pytest]\naddopts = -p bill.money\n"})
    proof = await prove_without_faults(root, [(CODE, "0.25", "1 / 4")], "refactor")
    assert (proof.verdict, proof.coverage) == ("proven", 1)


def test_names_are_found_as_whole_words_whatever_characters_they_have(tmp_path):
    files = {"a.js": "load('r(1)+[x].json'); total()", "b.js": "subtotal(); r1x.json"}
    project = Project(make_repo(tmp_path / "p", files), Settings())
    found = naming(project.store, take_snapshot(project), {"total", "r(1)+[x].json", "$x", "a|b"})
    assert found == {"a.js": {"total", "r(1)+[x].json"}}


def readers_of_new(root, path):
    return readers(*changes.written(root, {path: "x"}))


@pytest.mark.parametrize(
    ("test", "text", "is_read"),
    [
        ("tests/test_a.py", "import tables", True),
        ("tests/test_a.py", "run('scripts/tables.py')", True),
        ("tests/a.rs", "use crate::tables; // made by scripts/tables.py", False),
    ],
)
def test_a_script_is_tested_only_from_its_own_language(tmp_path, test, text, is_read):
    found = readers_of_new(make_repo(tmp_path / "p", {test: text}), "scripts/tables.py")
    assert bool(found.nobody) is not is_read


@pytest.mark.parametrize(("user", "is_theirs"), [("a_test.go", True), ("b.go", False)])
def test_a_go_package_of_checks_belongs_to_the_tests_that_alone_import_it(
    tmp_path, user, is_theirs
):
    helper = "internal/check/check.go"
    root = make_repo(tmp_path / "p", {user: 'package a\nimport "shop/internal/check"\n'})
    files = {helper: 'package check\nimport "testing"\n', "a.go": "package a\n"}
    assert (helper in readers(*changes.written(root, files)).only_tests) is is_theirs


@pytest.mark.parametrize(
    ("other", "is_shipped"),
    [("tests/test_a.py", True), ("tick/test/unit/test_a.py", False), ("README.md", False)],
)
def test_a_package_without_tests_ships_what_lies_in_its_test_folder(tmp_path, other, is_shipped):
    root = make_repo(tmp_path / "p", {"tick/__init__.py": ""})
    files = {"tick/test/clock.py": "NOW = 0\n", other: "def test_a(): pass\n"}
    assert bool(readers(*changes.written(root, files)).in_the_program) is is_shipped


async def test_a_fix_to_what_a_package_ships_for_tests_is_proven(tmp_path, prove_without_faults):
    clock = "src/bill/test/clock.py"
    root = make_bill(tmp_path / "p", {clock: "def later(now):\n    return now\n"})
    test = "from bill.test.clock import later\n\n\ndef test_later():\n    assert later(1) == 2\n"
    edits = [(clock, "return now", "return now + 1"), ("tests/test_clock.py", test)]
    assert (await prove_without_faults(root, edits, "fix")).verdict == "proven"


def test_a_number_in_a_test_does_not_name_a_fuzzers_sample(tmp_path):
    root = make_repo(tmp_path / "p", {"tests/test_a.py": "assert 0"})
    assert readers_of_new(root, "fuzz/corpus/0").nobody


@pytest.mark.parametrize(
    ("program", "text", "is_read"),
    [
        ("a.py", '"""Such projects have a rates.ini."""', False),
        ("a.py", "load('data/rates.ini')", True),
        ("a.py", 'def a():\n    """\n    >>> load("rates.ini")\n    """\n', True),
        ("a.js", "// as in rates.ini\nload();", False),
        ("a.js", "load(`${folder}/rates.ini`);", True),
        ("a.go", "package a\n//go:embed rates.ini\nvar rates string", True),
        ("a.rs", 'const RATES: &str = include_str!("rates.ini");', True),
    ],
)
def test_a_comment_that_speaks_of_a_file_does_not_read_it(tmp_path, program, text, is_read):
    root = make_repo(tmp_path / "p", {program: text})
    assert bool(readers_of_new(root, "rates.ini").nobody) is not is_read


def test_a_python_script_in_bin_that_no_test_names_is_not_checked(tmp_path):
    root = make_repo(tmp_path / "p", {"tests/test_a.py": "import a"})
    assert readers_of_new(root, "bin/update_tables.py").nobody


LONE = (
    "from unittest import TestCase\n\n\nclass A(TestCase):\n    def test_a(self):\n        pass\n"
)


@pytest.mark.parametrize(
    ("files", "usual_too", "tally"),
    [
        ({"tests.py": "def test_a():\n    pass\n"}, False, "1 passed"),
        ({"tests/models.py": LONE, "tests/data/sample.py": LONE}, True, "5 passed"),
        ({"tests/base.py": LONE, "tests/test_b.py": "import base\n"}, True, "4 passed"),
        ({"tests/models.py": LONE, "pytest.ini": "[pytest]\naddopts = -q\n"}, True, "4 passed"),
    ],
)
async def test_tests_are_run_whose_files_pytest_would_overlook(tmp_path, files, usual_too, tally):
    root = make_bill(tmp_path / "p", files)
    if not usual_too:
        git(root, "rm", "-q", TESTS)
    proof = await changes.prove_without_faults(root, [("README.md", "More.\n")], "docs")
    assert proof.lines[0].summary.startswith(tally)


async def test_tests_that_never_began_give_one_reason(tmp_path):
    root = make_bill(tmp_path / "p", {"conftest.py": "raise ValueError('broken')\n"})
    proof = await changes.prove_without_faults(root, [(CODE, "0.25", "0.5")], "fix")
    assert proof.causes == ("environment",)


async def test_a_program_that_is_missing_is_named_though_more_output_follows(tmp_path):
    settings = Settings(test_command="absent-checker; code=$?; seq 3000; exit $code")
    proof = await changes.prove(make_bill(tmp_path / "p"), [("README.md", "A\n")], "docs", settings)
    assert "absent-checker" in proof.reasons[0]


def test_a_new_program_that_only_the_test_script_starts_belongs_to_the_tests(tmp_path):
    manifest = '{"scripts": {"test": "node %s--test"}}\n'
    root = make_repo(tmp_path / "p", {"package.json": manifest % ""})
    files = {"package.json": manifest % "-r ./setup.js ", "setup.js": "a = 1", "b.js": "b = 1"}
    assert readers(*changes.written(root, files)).only_tests == {"setup.js"}
