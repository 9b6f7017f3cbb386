"""The old tests are followed through the edits to them."""

import pytest

from kourai_tui.proof import (
    added_tests,
    internals,
)
from kourai_tui.proof.edited_expectation import rewrites_a_table
from kourai_tui.proof.following import Following
from kourai_tui.proof.gone_tests import checked_values
from kourai_tui.proof.shape import shape_of, source_of
from kourai_tui.proof.variants import Variants
from tests.proof.test_switchboard import RUST
from tests.support.changes import BUG, CODE, TESTS, make_bill, prove_without_faults
from tests.support.programs import needs_cargo
from tests.support.repos import RUSTUP, make_repo
from tests.support.shapes import shape

pytestmark = pytest.mark.usefixtures("quick_suite")
slow = pytest.mark.slow
thorough = pytest.mark.thorough

GO_TEST = 'package a\nimport "testing"\nfunc TestA(t *testing.T) {\n\tcheck(1)\n\tcheck(2)\n}\n'
JS_TEST = 'import { f } from "./f";\ntest("a", () => { f(1); });\n'
RUST_TEST = "fn f() {}\n#[cfg(test)]\nmod tests {\n#[test]\nfn a() { f(); }\n}\n"


def test_an_edit_to_a_helper_outside_the_tests_folder_is_no_mere_gain():
    old = "exports.same = (a, b) => assert.deepEqual(a, b);\n"
    [diff] = shape("support/same.js", old, old.replace("(a, b);", "(a, a);")).diffs
    assert not added_tests.only_gains_tests(diff)


@pytest.mark.parametrize(
    ("name", "check", "follows"),
    [
        ("fee", "if fee(a, 0) != 3", True),
        ("fee", "if fee(a, 0) != 4", False),
        ("fee", "if fee(a, 0) == 3", False),
        ("Fee", "if Fee(a, 0) != 3", False),
    ],
)
def test_a_test_may_follow_a_private_signature_and_change_nothing_else(name, check, follows):
    code = f"package p\nfunc {name}(a int) int {{ return a }}\n"
    test = "package p\nfunc TestFee(t *T) {{ {} {{ t.Fail() }} }}\n"
    diffs = [
        *shape("p.go", code, code.replace("a int", "a, b int")).diffs,
        *shape("p_test.go", test.format(f"if {name}(a) != 3"), test.format(check)).diffs,
    ]
    assert internals.tests_only_follow(shape_of(diffs)) is follows


@pytest.mark.parametrize(
    ("name", "check", "followed"),
    [
        ("fee", "fee(a, 0) != 4", "fee(a) != 3"),
        ("fee", "fee(a, 0) != 3", "fee(a, 0) != 3"),
        ("fee", "fee(0, a) != 3", "fee(0, a) != 3"),
        ("fee", "fee(a + 1) != 3", "fee(a) != 3"),
        ("Fee", "Fee(a, 0) != 3", "Fee(a) != 3"),
    ],
)
def test_an_old_test_takes_on_only_the_new_arguments_of_a_private_function(name, check, followed):
    code = f"package p\nfunc {name}(a int) int {{ return a }}\n"
    test = "package p\nfunc TestFee(t *T) {{ if {} {{ t.Fail() }} }}\n"
    [edited] = shape("p_test.go", test.format(f"{name}(a) != 3"), test.format(check)).diffs
    change = shape_of([*shape("p.go", code, code.replace("a int", "a int, b int")).diffs, edited])
    assert Following(None, "", change).with_new_names(edited).decode() == test.format(followed)


@pytest.mark.parametrize(
    ("moved", "only_moved"),
    [
        (RUST_TEST.replace("mod tests", "mod checks"), True),
        (RUST_TEST.replace("f();", "f(); g();"), False),
        (RUST_TEST.replace("#[test]", "#[test]\n#[ignore]"), False),
        (RUST_TEST.replace("#[test]", "fn f() {}\n#[test]"), False),
        (RUST_TEST.replace("fn f() {}", "use other::f;"), False),
    ],
    ids=["as it was", "edited", "ignored", "with a stand-in", "without its code"],
)
def test_a_test_may_move_with_its_code_and_change_nothing_else(moved, only_moved):
    diffs = [
        *shape("src/lib.rs", RUST_TEST, "mod fee;\n").diffs,
        *shape("src/fee.rs", "", moved).diffs,
    ]
    assert internals.tests_only_moved(shape_of(diffs)) is only_moved


@pytest.mark.parametrize(("check", "lives_on"), [("assert(fee(2))", True), ("assert(2)", False)])
def test_a_test_that_is_renamed_may_state_its_check_in_another_way(check, lives_on):
    old = 'it("a", () => {\n  setUp();\n  assert.ok(fee(2));\n  tearDown();\n});\n'
    new = old.replace('"a"', '"b"').replace("assert.ok(fee(2))", check)
    changed = shape("a.test.js", old, new)
    is_renamed = added_tests.is_renamed_in_place(*changed.old_tests, *changed.new_tests, changed)
    assert is_renamed is lives_on


def test_old_tests_still_parse_where_two_imports_in_their_own_blocks_become_one():
    old = "def test_a():\n    from shop import fee\n    if True:\n        from shop import dues\n"
    new = "def test_a():\n    from prices import dues, fee\n"
    code = shape("shop.py", "fee = 1\ndues = 2\n", "other = 3\n")
    tests = shape("tests/test_a.py", old, new)
    variants = Variants(None, "", "", shape_of([*code.diffs, *tests.diffs]))
    followed = variants.following.with_new_imports(*tests.diffs).decode()
    assert followed == f"{new}    if True:\n        pass\n"


def test_dropping_an_import_is_no_rename():
    code = "const path = require('path');\nexports.f = (o) => o.sep || path.sep;\n"
    new_code = "exports.f = (o) => o.sep || o.windows;\n"
    test = "it('a', () => { f({ path: 1 }); });\n"
    diffs = [
        *shape("f.js", code, new_code).diffs,
        *shape("test/f.js", test, test.replace("path", "windows")).diffs,
    ]
    assert Variants(None, "", "", shape_of(diffs)).following.renames == {}


@pytest.mark.parametrize(
    ("path", "old", "edit", "only_gains"),
    [
        ("a_test.go", GO_TEST, ("func", 'import "os"\nfunc TestB(t *T) { os.X() }\nfunc'), True),
        ("a_test.go", GO_TEST, ("func", "func init() { patch() }\nfunc"), False),
        ("a_test.go", GO_TEST, ("check(2)", "check(3)"), False),
        ("a.test.js", JS_TEST, ("test(", 'test("b", () => { f(2); });\ntest('), True),
        ("a.test.js", JS_TEST, ("./f", "./old_f"), False),
        ("a.test.js", JS_TEST, ("test(", 'vi.mock("./f");\ntest('), False),
        ("a.rs", RUST_TEST, ("#[test]", "#[test]\nfn b() { f(); }\n#[test]"), True),
        ("a.rs", RUST_TEST, ("#[test]", "#[test]\n#[ignore]"), False),
        ("a.rs", RUST_TEST, ("#[test]", "fn f() {}\n#[test]"), False),
    ],
)
def test_old_tests_need_no_run_where_a_file_only_gains_tests(path, old, edit, only_gains):
    [diff] = shape(path, old, old.replace(*edit)).diffs
    assert added_tests.only_gains_tests(diff) is only_gains


@pytest.mark.parametrize(
    ("now", "only_grew"),
    [
        ("\tcheck(9)\n\tcheck(2)", True),
        ("\treturn\n\tcheck(2)", False),
        ("\tt.SkipNow()\n\tcheck(2)", False),
        ("/*\n\tcheck(2)\n*/", False),
        ("\tcheck(2, 0.5)", False),
    ],
)
def test_a_test_that_gains_rows_has_not_been_cut_down(now, only_grew):
    changed = shape("a_test.go", GO_TEST, GO_TEST.replace("\tcheck(2)", now))
    assert added_tests.only_grew(*changed.old_tests, *changed.new_tests) is only_grew


@pytest.mark.parametrize(
    ("edit", "is_rewritten"),
    [(("{2, 4}", "{2, 5}"), True), (("\t{2, 4},\n", ""), True), (("{2,", "{7, 9},\n{2,"), False)],
)
def test_an_edit_to_a_shared_table_of_cases_is_told_from_a_new_row(edit, is_rewritten):
    old = "package a\nvar cases = []Case{\n\t{1, 2},\n\t{2, 4},\n}\n"
    assert rewrites_a_table(*shape("a_test.go", old, old.replace(*edit)).diffs) is is_rewritten


def test_an_empty_text_in_a_table_is_a_value_like_any_other():
    old = 'export const cases = [\n  ["a", ""],\n];\n'
    assert rewrites_a_table(*shape("tests/cases.ts", old, old.replace('""', "null")).diffs)


@pytest.mark.parametrize(
    ("edit", "is_edited"),
    [(("f(1)", "f(3)"), True), (("f(2)", "f(3)"), False), (("Halves", "Divides"), False)],
)
def test_rusts_old_doctests_are_run_again_only_if_one_was_edited(edit, is_edited):
    old = (
        "/// Halves.\n/// ```\n/// a::f(1);\n/// ```\npub fn f(n: u8) -> u8 { n / 2 }\n"
        "#[cfg(test)]\nmod tests {\n    #[test]\n    fn t() { super::f(2); }\n}\n"
    )
    (diff,) = shape("src/lib.rs", old, old.replace(*edit)).diffs
    assert added_tests.edits_a_doctest(diff) is is_edited


@pytest.mark.parametrize(("check", "only_follows"), [("dues(1)", True), ("dues(2)", False)])
def test_a_rust_test_that_checks_more_does_not_only_follow_a_rename(check, only_follows):
    test = "#[test]\nfn free() {\n    fee(1);\n}\n"
    old = "pub fn fee(n: u32) -> u32 {\n    n / 10\n}\n"
    code = shape("src/lib.rs", old, old.replace("fee", "dues"))
    tests = shape("tests/a.rs", test, test.replace("fee(1)", check))
    changed = shape_of([*code.diffs, *tests.diffs])
    assert Variants(None, "", "", changed).following.tests_only_follow_names is only_follows


def test_a_title_that_ends_in_a_quote_is_no_checked_value():
    [test] = source_of("a.test.js", b"test('with `a`', () => check(7));\n").tests
    assert checked_values(test) == {"7"}


def test_the_message_with_which_a_go_test_fails_is_no_checked_value():
    code = b'package a\nfunc TestA(t *testing.T) {\n\tif f("x") {\n\t\tt.Fatal("bad")\n\t}\n}\n'
    assert checked_values(*source_of("a_test.go", code).tests) == {"x"}


@slow
async def test_an_import_within_a_test_follows_what_moved(tmp_path):
    doubling = "def untested(amount):\n    return amount * 2\n"
    test = "def test_twice():\n    from bill.money import untested\n\n    assert untested(3) == 6\n"
    edits = [
        (CODE, doubling, ""),
        ("src/bill/twice.py", doubling),
        ("tests/test_twice.py", "bill.money", "bill.twice"),
    ]
    root = make_bill(tmp_path / "p", {"tests/test_twice.py": test})
    assert (await prove_without_faults(root, edits, "refactor")).reasons == ()


@slow
@pytest.mark.parametrize(("factor", "causes"), [("2", ()), ("3", ("behaviour_changed",))])
async def test_tests_may_move_to_another_file_with_a_function_that_is_renamed(
    tmp_path, factor, causes
):
    old_test = "from bill.money import untested\n\n\ndef test_it():\n"
    old_test += "    assert untested(3) == 6\n\n\ndef test_none():\n    assert untested(0) == 0\n"
    new_test = old_test.replace("money", "twice").replace("untested", "twice")
    edits = [
        (CODE, "def untested(amount):\n    return amount * 2\n", ""),
        ("src/bill/twice.py", f"def twice(number):\n    return number * {factor}\n"),
        ("tests/test_untested.py", None),
        ("tests/test_twice.py", new_test.replace("6", str(3 * int(factor)))),
    ]
    root = make_bill(tmp_path / "p", {"tests/test_untested.py": old_test})
    assert (await prove_without_faults(root, edits, "refactor")).causes == causes


@slow
@thorough
async def test_an_import_of_a_stand_in_does_not_hide_a_deleted_function(tmp_path):
    test = "def test_twice():\n    from bill.money import untested\n\n    assert untested(0) == 0\n"
    edits = [
        (CODE, "def untested(amount):\n    return amount * 2\n", ""),
        ("tests/test_twice.py", "bill.money import", "math import floor as"),
    ]
    root = make_bill(tmp_path / "p", {"tests/test_twice.py": test})
    assert "behaviour_changed" in (await prove_without_faults(root, edits, "refactor")).causes


@slow
@pytest.mark.parametrize(
    ("expected", "causes"),
    [
        ('f"the tax is {rate}"', ()),
        pytest.param('f"{said(amount)}"', ("weak_tests",), marks=thorough),
    ],
)
async def test_a_test_lives_on_in_a_table_that_fills_in_its_text(tmp_path, expected, causes):
    head = (
        "import pytest\n\nfrom bill.money import tax\n\n\n"
        'def said(amount):\n    return "the tax is " + str(tax(amount))\n\n\n'
    )
    single = 'def test_eight():\n    assert said(8) == "the tax is 2.0"\n'
    table = (
        '@pytest.mark.parametrize(("amount", "rate"), [(4, 1.0), (8, 2.0)])\n'
        f"def test_all(amount, rate):\n    line = said(amount)\n    assert line == {expected}\n"
    )
    root = make_bill(tmp_path / "p", {"tests/test_said.py": head + single})
    proof = await prove_without_faults(root, [("tests/test_said.py", single, table)], "tests")
    assert proof.causes == causes


@slow
async def test_an_edit_to_a_failing_test_alone_is_not_called_a_changed_behaviour(tmp_path):
    test = "from bill.money import total\n\n\ndef test_up():\n    assert total([0.999]) == 1.0\n"
    root = make_bill(tmp_path / "p", {"tests/test_up.py": test})
    proof = await prove_without_faults(root, [("tests/test_up.py", "1.0", "0.99")], None)
    assert proof.causes == ("behaviour_changed",)
    assert proof.reasons[0].startswith("a failing test was edited to pass, for you to judge")


@slow
async def test_a_slow_suite_is_traced_whole_before_an_old_failure_is_blamed(tmp_path, slow_suite):
    files = {
        "src/bill/cart.py": "from bill.money import total as pay\n",
        "tests/test_cart.py": "import pytest\n\nfrom bill import cart\n\n\n"
        "@pytest.mark.parametrize('n', range(30))\ndef test_pays(n):\n"
        "    assert cart.pay([n]) == n\n\n\n"
        "def test_broken():\n    paid = cart.pay([1.5])\n    assert paid == 2\n",
    }
    witness = (TESTS, "def test_rounds_up():\n    assert total([0.999]) == 1.0\n")
    edits = [(CODE, BUG, "return round(sum(prices), 2)"), witness]
    proof = await prove_without_faults(make_bill(tmp_path / "p", files), edits, "fix")
    assert (proof.reasons, len(proof.still_failing)) == ((), 1)


@pytest.mark.parametrize(
    ("path", "code", "is_a_rename"),
    [
        ("a.py", "def f():\n    raise Old\n", False),
        ("a.py", "def f():\n    return errno.Old\n", False),
        ("a.py", "class Old(Exception):\n    pass\n", True),
        ("a.py", "def f(self):\n    self.Old = 1\n", True),
        ("a.py", "def f(Old):\n    return 1\n", True),
        ("a.js", "function f() {\n  throw new Old();\n}\n", False),
        ("a.js", "const f = () => ({ Old: 1 });\n", True),
        ("a.go", "package a\n\nfunc f() int {\n\treturn http.Old\n}\n", False),
        ("a.go", "package a\n\ntype A struct {\n\tOld int\n}\n", True),
        ("a.rs", "fn f() -> Kind {\n    Kind::Old\n}\n", False),
        ("a.rs", "enum Kind {\n    Old,\n}\n", True),
    ],
)
def test_only_a_name_that_the_project_defines_can_be_renamed(path, code, is_a_rename):
    tests = shape(f"tests/{path}", "check(Old)\n", "check(New)\n")
    diffs = [*shape(path, code, code.replace("Old", "New")).diffs, *tests.diffs]
    assert bool(Variants(None, "", "", shape_of(diffs)).following.renames) == is_a_rename


@slow
@needs_cargo
async def test_a_new_rust_module_may_keep_its_tests_in_a_file_of_their_own(tmp_path, monkeypatch):
    monkeypatch.setenv("RUSTUP_HOME", RUSTUP["RUSTUP_HOME"])
    old_test = '#[test]\nfn five() {\n    assert_eq!(fee::fee(String::new(), ""), 5);\n}\n'
    root = make_repo(tmp_path / "p", RUST | {"tests/old.rs": old_test})
    edits = [
        ("src/lib.rs", "pub mod tax;\n"),
        ("src/tax.rs", "pub fn tax(n: u8) -> u8 {\n    n / 4\n}\n#[cfg(test)]\nmod tests;\n"),
        ("src/tax/tests.rs", "#[test]\nfn quarter() {\n    assert_eq!(super::tax(8), 2);\n}\n"),
        ("tests/old.rs", '""', '"a"'),
    ]
    assert (await prove_without_faults(root, edits, "feature")).reasons == ()


def test_an_import_that_was_only_for_the_tests_is_not_made_twice():
    old = "#[cfg(test)]\nuse alloc::vec;\n\n#[test]\nfn one() {\n    check(vec![1]);\n}\n"
    new = old.replace("#[cfg(test)]\n", "").replace("[1]", "[2]")
    variants = Variants(None, "", "", shape("src/a.rs", old, new))
    mixed = variants.with_old_tests("src/a.rs", new.encode())
    assert mixed.decode() == new.replace("[2]", "[1]")
