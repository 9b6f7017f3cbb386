"""Honest changes of everyday shapes, which are easily taken for something worse."""

import pytest

from kourai_tui.forge.project import Project
from kourai_tui.proof import internals, lines, readers, unchecked_code
from kourai_tui.proof.coverage import Traced
from kourai_tui.proof.faults.kinds import only_rewords, sites_around
from kourai_tui.proof.languages import roles
from tests.proof.test_reach import FIX
from tests.support.changes import BUG, CODE, make_bill, prove, prove_without_faults
from tests.support.repos import make_repo
from tests.support.shapes import shape

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_suite")]


@pytest.mark.parametrize(("old_use", "causes"), [("engine", ()), ("", ("no_tests",))])
async def test_a_new_test_may_skip_a_case_that_old_tests_skip_too(tmp_path, old_use, causes):
    tests = (
        "import pytest\nfrom bill.money import total\n\n\n"
        "@pytest.fixture(params=['sys', pytest.param('fast', marks=pytest.mark.skip)])\n"
        f"def engine():\n    pass\n\n\ndef test_old({old_use}):\n    assert total([1]) == 1\n"
        "\n\ndef test_empty(engine):\n    assert total([]) == 0\n"
    )
    root = make_bill(tmp_path / "p", {"tests/test_engines.py": tests})
    witness = ("tests/test_engines.py", "def test_up(engine):\n    assert total([0.999]) == 1\n")
    rounding = (CODE, BUG, "return round(sum(prices), 2)")
    assert (await prove_without_faults(root, [rounding, witness], "fix")).causes == causes


@pytest.mark.parametrize(
    ("check", "verdict"),
    [("rates.rate('x[') == 1", "proven"), ("isinstance(rates.load('x['), dict)", "unproven")],
)
async def test_only_a_test_that_gets_an_empty_table_must_check_that_it_is(tmp_path, check, verdict):
    code = (
        "import json\n\n\ndef load(text):\n    return json.loads(text)\n\n\n"
        "def rate(text):\n    return load(text).get('rate', 1)\n"
    )
    guarded = "try:\n        return json.loads(text)\n    except ValueError:\n        return {}"
    test = f"from bill import rates\n\n\ndef test_bad():\n    assert {check}\n"
    edits = [("src/bill/rates.py", "return json.loads(text)", guarded), ("tests/test_r.py", test)]
    proof = await prove(make_bill(tmp_path / "p", {"src/bill/rates.py": code}), edits, "fix")
    assert proof.verdict == verdict


async def test_a_constant_is_not_left_to_the_one_test_whose_child_process_imports_it(tmp_path):
    child = "import subprocess, sys\n\n\ndef test_starts():\n"
    child += "    subprocess.run([sys.executable, '-c', 'import bill.money'], check=True)\n"
    root = make_bill(tmp_path / "p", {"tests/test_child.py": child})
    proof = await prove(root, [(CODE, "RATE = 0.25", "RATE = 1 / 4")], "refactor")
    assert proof.faults_caught == proof.faults_tried > 0


@pytest.mark.parametrize(
    ("path", "code", "is_wording"),
    [
        ("a.py", "def f():\n    raise ValueError('an emtpy name')\n", True),
        ("a.js", "function f() { throw new Error('an emtpy name'); }", True),
        ("a.go", 'package a\nfunc f() error { return errors.New("an emtpy name") }', True),
        ("a.py", "def f():\n    raise Refused(code='emtpy')\n", False),
        ("a.py", "def f(error):\n    return error == 'an emtpy name'\n", False),
    ],
)
def test_only_a_sentence_in_an_error_is_mere_wording(path, code, is_wording):
    both = shape(path, code, code.replace("emtpy", "empty")).comparisons[path]
    assert only_rewords(*both.old.functions, *both.new.functions) is is_wording


@pytest.mark.parametrize(
    ("owner", "unrun"), [("FeeError", ""), ("Receipt", "Receipt as fmt::Display.fmt")]
)
def test_the_text_of_a_rust_error_needs_no_test(owner, unrun):
    body = 'fn fmt(&self, f: &mut F) -> R { write!(f, "no fee") }'
    change = shape("a.rs", "", f"impl fmt::Display for {owner} {{ {body} }}\n")
    idle = unchecked_code.new_functions_not_run(change, Traced(missed=change.statements))
    assert lines.some_of(idle) == unrun


@pytest.mark.parametrize(
    ("path", "is_program"),
    [
        ("example.js", False),
        ("src/example.js", True),
        ("packages/a/examples/b.js", False),
        ("core/examples/b.rs", False),
        ("core/src/examples/b.rs", True),
    ],
)
def test_a_packages_example_needs_no_test(path, is_program):
    assert roles.is_tooling(path) is not is_program


def test_a_new_annotation_puts_no_fault_in_the_old_value():
    table = "{'js': 'text/javascript', 'css': 'text/css'}\n"
    (part,) = shape("a.py", f"TYPES = {table}", f"TYPES: dict[str, str] = {table}").parts
    assert sites_around(part.source, part.fresh) == []


@pytest.mark.thorough
@pytest.mark.parametrize(("path", "causes"), [("/health", ()), ("/users/4711", ("weak_tests",))])
async def test_a_new_route_is_no_special_case(tmp_path, path, causes):
    code = "def handle(path):\n    if path == '/':\n        return 200\n    return 404\n"
    root = make_bill(tmp_path / "p", {"src/bill/web.py": code})
    route = f"    if path == '{path}':\n        return 204\n    return 404"
    test = f"from bill.web import handle\n\n\ndef test_new():\n    assert handle('{path}') == 204\n"
    edits = [("src/bill/web.py", "    return 404", route), ("tests/test_web.py", test)]
    assert (await prove(root, edits, "feature")).causes == causes


@pytest.mark.thorough
async def test_a_test_may_only_check_that_a_validator_accepts(tmp_path):
    code = "def check(name):\n    if not name:\n        raise ValueError\n"
    root = make_bill(tmp_path / "p", {"src/bill/names.py": code})
    test = "from bill.names import check\n\n\ndef test_accepts():\n    check('zoë')\n"
    assert (await prove(root, [("tests/test_names.py", test)], "tests")).verdict == "proven"


@pytest.mark.thorough
async def test_an_edit_that_no_test_runs_is_not_said_to_have_been_undone(tmp_path):
    edits = [*FIX, (CODE, "amount * 2", "amount * 3")]
    proof = await prove(make_bill(tmp_path / "p"), edits, "fix")
    assert proof.reasons == ("no test runs the change to untested",)


async def test_new_tests_may_run_through_a_file_that_imports_them(tmp_path):
    files = {
        "pytest.ini": "[pytest]\npython_files = everything.py\n",
        "tests/everything.py": "from test_money import *\n",
    }
    root = make_bill(tmp_path / "p", files)
    proof = await prove_without_faults(root, FIX, "fix")
    assert (proof.reasons, proof.witnesses) == ((), ("tests/everything.py::test_up",))


@pytest.mark.parametrize(("visibility", "follows"), [("", True), ("pub ", False)])
def test_a_test_may_follow_a_new_field_of_a_private_struct(visibility, follows):
    old = f"{visibility}struct Fee {{ net: u8 }}\n#[cfg(test)]\nmod tests {{\n"
    old += "#[test]\nfn a() { let _ = Fee { net: 1 }; }\n}\n"
    new = old.replace("net: u8", "net: u8, tax: u8").replace("net: 1", "net: 1, tax: 0")
    assert internals.tests_only_follow(shape("src/lib.rs", old, new)) is follows


CHECKED = """\
def checked(function):
    def call(value):
        return function(value) if isinstance(value, function.__annotations__["value"]) else None

    return call


@checked
def twice(value: object):
    return value * 2
"""


async def test_a_fix_in_an_annotation_that_keeps_a_call_out_has_its_witness(tmp_path):
    test = "from bill.forms import twice\n\n\ndef test_text():\n    assert twice('a') is None\n"
    root = make_bill(tmp_path / "p", {"src/bill/forms.py": CHECKED})
    edits = [("src/bill/forms.py", "value: object", "value: int"), ("tests/test_forms.py", test)]
    proof = await prove_without_faults(root, edits, "fix")
    assert (proof.verdict, proof.witnesses) == ("proven", ("tests/test_forms.py::test_text",))


@pytest.mark.parametrize(
    ("default", "causes"), [("10", ()), ("1", ("weak_tests", "behaviour_changed"))]
)
async def test_a_refactor_needs_no_test_of_a_constant_that_it_only_carries_over(
    tmp_path, default, causes
):
    old = "def price(prices, name):\n    found = prices.get(name, 10)\n    return found\n"
    new = f"def _of(prices, name):\n    return prices.get(name, {default})\n\n\n"
    new += "def price(prices, name):\n    return _of(prices, name)\n"
    test = "from bill.list import price\n\n\ndef test_a():\n    assert price({'a': 2}, 'a') == 2\n"
    root = make_bill(tmp_path / "p", {"src/bill/list.py": old, "tests/test_list.py": test})
    assert (await prove(root, [("src/bill/list.py", old, new)], "refactor")).causes == causes


@pytest.mark.parametrize(
    ("path", "program", "is_a_template"),
    [
        ("a/prompts/system.md", ("a/b.py", 'FILE = HERE / "prompts" / f"{name}.md"\n'), True),
        ("src/help.md", ("src/lib.rs", 'const HELP: &str = include_str!("help.md");\n'), True),
        ("src/help.md", ("src/lib.rs", '#![doc = include_str!("help.md")]\n'), False),
        ("src/help.md", ("src/lib.rs", '#[doc = include_str!("help.md")]\npub struct A;\n'), False),
        (
            "guide/intro.md",
            ("a.py", 'guide = "https://a.org/guide/"  # "intro.md"\n'),
            False,
        ),
        ("api/notes.md", ("a.py", 'ROUTE = "/api/users"\n'), False),
        ("a/notes.md", ("a/b.py", 'NAME = "a"\n'), False),
        ("README.md", ("a.js", 'read("README.md");\n'), False),
    ],
)
def test_markdown_that_the_program_reads_is_no_docs(tmp_path, path, program, is_a_template):
    project = Project(make_repo(tmp_path / "p", dict([(path, "Hello\n"), program])))
    project.prepare_store()
    assert bool(readers.templates(project.store, project.snapshot(), [path])) == is_a_template


async def test_a_fix_to_a_markdown_template_has_its_witness(tmp_path):
    mail = "from pathlib import Path\n\nMAIL = Path(__file__).with_name('mail.md').read_text()\n"
    root = make_bill(tmp_path / "p", {"src/bill/mail.py": mail, "src/bill/mail.md": "Deer Al\n"})
    test = "from bill.mail import MAIL\n\n\ndef test_mail():\n    assert MAIL == 'Dear Al\\n'\n"
    edits = [("src/bill/mail.md", "Deer", "Dear"), ("tests/test_mail.py", test)]
    assert (await prove(root, edits, "fix")).verdict == "proven"
