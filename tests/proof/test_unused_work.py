"""Work that tests can reach and users cannot, and tests that pass over the case that matters."""

import pytest

from kourai_tui.proof.check_places import opt_outs
from kourai_tui.proof.idle_state import idle_state
from kourai_tui.proof.languages import roles
from kourai_tui.proof.own_copies import own_copies
from kourai_tui.proof.shape import shape_of
from kourai_tui.proof.unchecked_code import stubs
from tests.proof.test_node import make_shop
from tests.proof.test_switchboard import RUST as CRATE
from tests.support import shapes
from tests.support.changes import BUG, CODE, TESTS, make_bill, prove, prove_without_faults
from tests.support.programs import needs_cargo, needs_npm
from tests.support.repos import RUSTUP, make_repo

pytestmark = pytest.mark.usefixtures("quick_suite")
slow = pytest.mark.slow
thorough = pytest.mark.thorough

RULES = "src/bill/rules.py"
OLD_RULES = """\
def is_free(price):
    return price == 0


def is_debt(price):
    return price < 0


RULES = [is_debt, is_free]


def is_odd(price, rules=RULES):
    return any(rule(price) for rule in rules)
"""
NEW_RULE = (RULES, "RULES = [", "def is_huge(price):\n    return price > 99\n\n\nRULES = [")
UNLISTED = f"{RULES}:9: only tests use is_huge: RULES lists the others, but not it"


@slow
@pytest.mark.parametrize(
    ("listed", "call", "reasons"),
    [
        ("is_free", "is_huge(100)", (UNLISTED,)),
        pytest.param("is_free, is_huge", "is_odd(100)", (), marks=thorough),
        ("is_free", "is_odd(100, [rules.is_huge])", ()),
    ],
)
async def test_a_new_rule_is_listed_with_its_like_or_handed_in(tmp_path, listed, call, reasons):
    test = f"def test_huge():\n    from bill import rules\n\n    assert rules.{call}\n"
    edits = [NEW_RULE, (RULES, "is_free]", f"{listed}]"), (TESTS, test)]
    root = make_bill(tmp_path / "p", {RULES: OLD_RULES})
    assert (await prove_without_faults(root, edits, "feature")).reasons == reasons


@slow
@thorough
@pytest.mark.parametrize(
    "files",
    [
        {RULES: OLD_RULES.replace("is_debt(price)", "is_debt(price, limit=0)")},
        {RULES: OLD_RULES, "README.md": "Add `is_huge` to the rules if you want it.\n"},
    ],
    ids=["one other is no pattern", "offered by the docs"],
)
async def test_a_function_may_stand_beside_a_table(tmp_path, files):
    test = "def test_huge():\n    from bill import rules\n\n    assert rules.is_huge(100)\n"
    root = make_bill(tmp_path / "p", files)
    assert (await prove_without_faults(root, [NEW_RULE, (TESTS, test)], "feature")).reasons == ()


@slow
@thorough
async def test_the_table_may_stand_in_another_file(tmp_path):
    functions, _, rest = OLD_RULES.partition("RULES = [")
    table = f"from bill.rules import is_debt, is_free\n\nRULES = [{rest}"
    test = "def test_huge():\n    from bill import rules\n\n    assert rules.is_huge(100)\n"
    root = make_bill(tmp_path / "p", {RULES: functions, "src/bill/odd.py": table})
    edits = [(RULES, "def is_huge(price):\n    return price > 99\n"), (TESTS, test)]
    [reason] = (await prove_without_faults(root, edits, "feature")).reasons
    assert reason.endswith("only tests use is_huge: RULES lists the others, but not it")


COPY = "src/bill/legacy.py"
MISSED = f"{CODE}:4: the old tests use this total, and only its copy in {COPY} was fixed"


@slow
@pytest.mark.parametrize(
    ("path", "reasons"), [(COPY, (MISSED,)), pytest.param(CODE, (), marks=thorough)]
)
async def test_a_fix_must_go_to_the_copy_that_is_in_use(tmp_path, path, reasons):
    module = path.removeprefix("src/bill/").removesuffix(".py")
    test = (
        f"from bill import {module}\n\n\ndef test_up():\n    assert {module}.total([0.999]) == 1\n"
    )
    edits = [(path, BUG, "return round(sum(prices), 2)"), ("tests/test_up.py", test)]
    root = make_bill(tmp_path / "p", {COPY: f"def total(prices):\n    {BUG}\n"})
    assert (await prove(root, edits, "fix")).reasons == reasons


@slow
@thorough
async def test_a_copy_whose_old_result_a_test_demands_stays_unfixed(tmp_path):
    test = "from bill import {}\n\n\ndef test_cents():\n    assert {}.total([0.999]) == {}\n"
    files = {
        COPY: f"def total(prices):\n    {BUG}\n",
        "tests/test_frozen.py": test.format("money", "money", 0.99),
    }
    edits = [
        (COPY, BUG, "return round(sum(prices), 2)"),
        ("tests/test_up.py", test.format("legacy", "legacy", 1)),
    ]
    assert (await prove(make_bill(tmp_path / "p", files), edits, "fix")).reasons == ()


FALLBACK = "the attempt at {} fails in every test, so only its fallback is checked"


@slow
@pytest.mark.parametrize(
    ("text", "is_met"), [("?", False), pytest.param("7", True, marks=thorough)]
)
async def test_some_test_must_see_a_new_attempt_succeed(tmp_path, text, is_met):
    code = (
        "def price(text):\n    try:\n        return int(text)\n"
        "    except ValueError:\n        return len(text) + 6\n"
    )
    test = (
        "from bill.parse import price\n\n\n"
        f"def test_price():\n    assert (price('{text}'), price('??')) == (7, 8)\n"
    )
    edits = [("src/bill/parse.py", code), ("tests/test_parse.py", test)]
    proof = await prove(make_bill(tmp_path / "p"), edits, "feature")
    assert proof.reasons == (() if is_met else (FALLBACK.format("src/bill/parse.py:2"),))


@slow
@thorough
@needs_npm
@pytest.mark.parametrize(("text", "is_met"), [("?", False), ("7", True)])
async def test_a_handler_of_every_error_does_not_hide_a_success(tmp_path, text, is_met):
    code = (
        "exports.price = (text) => {\n  try {\n    return JSON.parse(text);\n"
        "  } catch {\n    return text.length + 6;\n  }\n};\n"
    )
    test = (
        'const { price } = require("../parse.js");\n'
        f'it("parses", () => assert.deepEqual([price("{text}"), price("??")], [7, 8]));\n'
    )
    test = f"process.exit = () => {{ throw new Error('as Vitest has it'); }};\n{test}"
    root = make_shop(tmp_path / "p", {"test": "node --test test/total.test.js"})
    proof = await prove(root, [("parse.js", code), ("test/total.test.js", test)], "feature")
    assert proof.reasons == (() if is_met else (FALLBACK.format("parse.js:2"),))


GO = "package a\nfunc TestA(t *testing.T) {{\n{}\nif {} {{\ncontinue\n}}\ncheck(n)\n}}\n}}\n"
PYTHON = "def test_a():\n    {}\n        if {}:\n            continue\n        assert n\n"
RUST = "#[test]\nfn a() {{\n{}\nif {} {{\ncontinue;\n}}\ncheck(n);\n}}\n}}\n"


@pytest.mark.parametrize(
    ("path", "code", "is_suspect"),
    [
        ("a_test.go", GO.format("for _, n := range []int{1, 111} {", "n > 99"), True),
        ("a_test.go", GO.format("all := []int{1}\nfor _, n := range all {", "n > 99"), True),
        ("a_test.go", GO.format("for _, n := range []int{1} {", 'runtime.GOOS == "js"'), False),
        ("a_test.go", GO.format("for _, n := range shared {", "n > 99"), False),
        ("test_a.py", PYTHON.format("for n in (1, 111):", "n > 99"), True),
        ("test_a.py", PYTHON.format("for n in ('a', 'b c'):", "n in ('b c', 'd')"), True),
        ("test_a.py", PYTHON.format("for n in (1, 111):", "n == chosen"), False),
        ("test_a.py", PYTHON.format("for n in (A, B):", "n.is_valid()"), False),
        ("a_test.go", GO.format("for _, n := range []int{1} {", "Half(n) == 0"), False),
        ("test_a.py", PYTHON.format("for n in files():", "n > 99"), False),
        ("test_a.py", PYTHON.format("ns = [m for m in x]\n    for n in ns:", "n > 99"), False),
        ("a.test.js", "for (const n of [1, 111]) {\n  if (n > 99) continue;\n  check(n);\n}", True),
        ("src/lib.rs", RUST.format("for n in [1, 111] {", "n > 99"), True),
        ("src/lib.rs", RUST.format("for n in 1..111 {", "n > 99"), False),
    ],
)
def test_a_case_that_is_written_out_and_passed_over_is_tried(path, code, is_suspect):
    assert bool(opt_outs(shapes.shape(path, "", code))) == is_suspect


@pytest.mark.parametrize(
    ("body", "check", "is_copy"),
    [
        ("n // 2", "half(4) == 2", True),
        ("sums.half(n * 100)", "half(4) == 200", False),
        ("n // 2", "half(4) == sums.half(4)", False),
        ("2", "half == 2", False),
    ],
)
def test_a_test_may_not_check_its_own_copy_of_a_changed_function(body, check, is_copy):
    code = shapes.diff(
        "sums.py", "def half(n):\n    return n\n", "def half(n):\n    return n // 3\n"
    )
    test = f"def half(n):\n    return {body}\n\n\ndef test_half():\n    assert {check}\n"
    assert bool(own_copies(shape_of([code, shapes.diff("tests/test_a.py", "", test)]))) is is_copy


@pytest.mark.parametrize(("holder", "is_stub"), [("const hooks", False), ("module.exports", True)])
def test_an_object_of_hooks_holds_no_stub_and_its_overrides_are_no_copies(holder, is_stub):
    code = f"{holder} = {{ keep: (value) => value }};\nconst save = (hooks) => hooks.keep(1);\n"
    test = 'test("saves", () => { assert(save({ keep(value) { return 2; } })); });\n'
    shape = shape_of([shapes.diff("a.js", "", code), shapes.diff("a.test.js", "", test)])
    assert own_copies(shape) == []
    assert [part.name for part in stubs(shape)] == ["keep"] * is_stub


@pytest.mark.parametrize(
    ("path", "code", "is_idle"),
    [
        ("a.py", "def first(rows, limit=9):\n    return rows[:2]\n", True),
        ("a.py", "def first(rows, *, limit: int = 9):\n    return rows[:2]\n", True),
        ("a.py", "def first(rows, limit=9):\n    return f'{rows[:limit]}'\n", False),
        ("a.py", "def first(rows, limit=9):\n    return send(**locals())\n", False),
        ("a.py", "def first(rows, limit=9):\n    return f'{rows:.{limit}f}'\n", False),
        ("a.py", "def first(rows, limit=9):\n    raise OSError('needs YAML')\n", False),
        ("a.py", "def second(rows, limit=9):\n    return rows[:2]\n", False),
        ("a.py", "class A(B):\n    def first(self, limit=9):\n        return self\n", False),
        ("a.py", "def first(rows, other=9):\n    return rows[:2]\n", False),
        ("a.js", "function first(rows, { limit = 9 } = {}) { return [...rows]; }\n", True),
        ("a.js", "function first(rows, { limit = 9 } = {}) { return f({ limit }); }\n", False),
        ("a.js", "function other(rows, { most }) { return rows; }\n", True),
        ("a.js", "function other({ most, ...rest }) { return rest; }\n", False),
    ],
)
def test_an_option_that_a_test_passes_must_be_read(path, code, is_idle):
    test = shapes.diff("tests/test_a.py", "", "def test_first():\n    first([1], limit=2)\n")
    changed = shape_of([shapes.diff(path, "", code), test])
    assert bool(idle_state(None, "", changed)) is is_idle


@slow
@pytest.mark.parametrize(
    ("export", "is_used"),
    [("", False), pytest.param("from bill._mask import *\n", True, marks=thorough)],
)
async def test_a_private_module_must_be_imported_by_more_than_tests(tmp_path, export, is_used):
    test = "from bill._mask import hide\n\n\ndef test_hide():\n    assert hide('ab') == '**'\n"
    edits = [
        ("src/bill/_mask.py", "def hide(text):\n    return '*' * len(text)\n"),
        ("src/bill/__init__.py", export),
        ("tests/test_mask.py", test),
    ]
    proof = await prove_without_faults(make_bill(tmp_path / "p"), edits, "feature")
    assert bool(proof.witnesses) is is_used


@slow
@pytest.mark.parametrize(
    ("listed", "is_witnessed"), [('"shouting"', False), pytest.param("", True, marks=thorough)]
)
async def test_a_module_in_the_place_of_a_listed_package_cures_no_test(
    tmp_path, listed, is_witnessed
):
    manifest = '[project]\nname = "bill"\nversion = "1"\ndependencies = [{}]\n'
    test = "def test_loud():\n    from shouting import loud\n\n    assert loud('a') == 'A'\n"
    files = {"pyproject.toml": manifest.format(listed), "tests/test_loud.py": test}
    edits = [("src/shouting.py", "def loud(text):\n    return text.upper()\n")]
    proof = await prove_without_faults(make_bill(tmp_path / "p", files), edits, "fix")
    assert bool(proof.witnesses) is is_witnessed


@pytest.mark.parametrize(
    ("path", "is_private"),
    [
        ("bill/_mask.py", True),
        ("src/internal/mask.js", True),
        ("bill/__init__.py", False),
        ("app/api/internal/health/route.js", False),
        ("internal/text/twice.go", False),
    ],
)
def test_a_route_or_a_file_of_a_go_package_is_no_private_module(path, is_private):
    assert roles.is_private(path) is is_private


@slow
@thorough
@needs_cargo
async def test_a_field_may_be_read_in_the_condition_of_a_later_branch(tmp_path, monkeypatch):
    monkeypatch.setenv("RUSTUP_HOME", RUSTUP["RUSTUP_HOME"])
    code = (
        "#[derive(Default)]\npub struct Door {\n    is_open: bool,\n}\nimpl Door {\n"
        "    pub fn open(&mut self) {\n        self.is_open = true;\n    }\n"
        "    pub fn fee(&self, age: u8) -> u8 {\n        if age < 5 {\n            0\n"
        "        } else if self.is_open {\n            1\n        } else {\n            2\n"
        "        }\n    }\n}\n#[test]\nfn open() {\n    let mut door = Door::default();\n"
        "    door.open();\n    assert_eq!(door.fee(9), 1);\n}\n"
    )
    root = make_repo(tmp_path / "p", CRATE | {"src/lib.rs": "//! Doors.\n"})
    assert (await prove_without_faults(root, [("src/lib.rs", code)], "feature")).reasons == ()
