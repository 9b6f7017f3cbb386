"""Reading a change, undoing it and planting faults in it, alike in every language."""

from types import SimpleNamespace

import pytest

from kourai_tui.proof import (
    check_places,
    probes,
    suspicions,
    unchecked_code,
    wiring,
)
from kourai_tui.proof.coverage import Traced
from kourai_tui.proof.experiments import Experiments, defined_in
from kourai_tui.proof.faults.dropped_items import dropped_items
from kourai_tui.proof.faults.kinds import emptying, fixed_answers, given_back, sites_around
from kourai_tui.proof.languages.cargo import CargoRunner
from kourai_tui.proof.lines import share_covered
from kourai_tui.proof.revision import kind_claimed_by
from kourai_tui.proof.runners import coverage_formats
from kourai_tui.proof.runners.command_runner import CommandRunner
from kourai_tui.proof.runners.later_steps import LateFailure
from kourai_tui.proof.runners.runs import Plan, TestRun
from kourai_tui.proof.shape import shape_of, source_of
from kourai_tui.proof.variants import Variants
from kourai_tui.sandbox.process import Finished
from tests.support.repos import write
from tests.support.shapes import diff, shape

CODE = {
    "fee.py": "def fee(n):\n    # Small ones are free.\n"
    "    if n < 10:\n        return 0\n    return n\n",
    "fee.ts": "export const fee = (n: number) => {\n  // Small ones are free.\n"
    "  if (n < 10) return 0;\n  return n;\n};\n",
    "fee.go": "package fee\n\nfunc fee(n int) int {\n\t// Small ones are free.\n"
    "\tif n < 10 {\n\t\treturn 0\n\t}\n\treturn n\n}\n",
    "fee.rs": "pub fn fee(n: u32) -> u32 {\n    // Small ones are free.\n"
    "    if n < 10 {\n        return 0;\n    }\n    n\n}\n",
}
in_each_language = pytest.mark.parametrize("path", CODE)


@in_each_language
@pytest.mark.parametrize(
    ("old", "new"), [("Small", "Little"), ("n < 10", "(n<10)"), ("\n", "\r\n"), (": number", "")]
)
def test_comments_layout_line_endings_and_types_change_no_code(path, old, new):
    assert shape(path, CODE[path], CODE[path].replace(old, new)).code == ()


@pytest.mark.parametrize(
    ("decorator", "annotation", "is_an_edit"),
    [
        ("", "list[str]", False),
        ("@functools.cache\n", "list[str]", False),
        ("@app.get('/')\n", "list[str]", True),
        ("", "Annotated[list[int], Query(max_length=9)]", True),
    ],
)
def test_an_annotation_is_code_where_a_library_may_act_on_it(decorator, annotation, is_an_edit):
    old = f"{decorator}def fees(ids: list[int]):\n    return ids\n"
    changed = shape("fee.py", old, old.replace("list[int]", annotation))
    assert bool(changed.code) == is_an_edit
    undone = Variants(None, "", "", changed).undone(changed.parts)
    assert undone == ({"fee.py": old.encode()} if is_an_edit else {})


@pytest.mark.parametrize(("modifier", "is_an_edit"), [("private ", False), ("", True)])
def test_a_parameter_that_no_longer_makes_a_field_is_an_edit(modifier, is_an_edit):
    old = "class Refusal {\n  constructor(public status: number) {}\n}\n"
    assert bool(shape("a.ts", old, old.replace("public ", modifier)).code) == is_an_edit


def test_faults_in_an_edited_declaration_go_where_it_changed():
    old = 'package a\n\ntype User struct {\n\tID int `json:"id"`\n\tKey string `json:"-"`\n}\n'
    [part] = shape("a.go", old, old.replace('"-"', '"key"')).parts
    assert [site.line for site in sites_around(part.source, part.fresh)] == [5]


CART = """\
const Cart = ({ n }) => (
  <p>
    Your cart {n > 5 && (
      <b>is full</b>
    )}
  </p>
);
"""


def test_markup_that_shows_on_a_condition_must_run_and_takes_a_fault_in_its_text():
    [part] = shape("cart.jsx", CART, CART.replace("full", "empty")).parts
    [statement] = part.statements
    assert "is empty" in statement.own_text and "<p>" not in statement.own_text
    probed = probes.probed({"cart.jsx": part.source}, part.statements)["cart.jsx"]
    assert not source_of("cart.jsx", probed).root.has_error
    whats = [site.what for site in sites_around(part.source, part.fresh)]
    assert whats == ["`is empty` becoming `ixs empty`"]


def test_a_local_variables_annotation_is_no_edit():
    old = "def fees():\n    found = []\n    return found\n"
    assert shape("fee.py", old, old.replace("found =", "found: list[int] =")).code == ()


def test_markup_that_is_wrapped_anew_changes_no_code():
    assert shape("cart.jsx", CART, CART.replace("&& (", "&&").replace("    )}", "}")).code == ()
    assert shape("cart.jsx", CART, CART.replace("Your cart", "Your\n      cart")).code == ()


@pytest.mark.parametrize(("module", "is_an_edit"), [("typing", False), ("sqlalchemy", True)])
def test_a_cast_for_the_type_checker_is_no_edit_to_its_function(module, is_an_edit):
    old = f"from typing import cast as as_type\nfrom {module} import cast\n\n{CODE['fee.py']}"
    changed = shape("fee.py", old, old.replace("return n", "return cast(int, n)"))
    assert bool(changed.code) == is_an_edit


@in_each_language
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_faults_go_where_the_change_is_and_undoing_it_gives_the_old_code(path, mark):
    old = mark + CODE[path]
    changed = shape(path, old, old.replace("10", "20"))
    [part] = changed.parts
    assert (part.name, len(part.statements)) == ("fee", 1)
    assert [site.what for site in sites_around(part.source, part.fresh)] == [
        "`20` becoming `21`",
        "`n < 20` becoming `n <= 20`",
    ]
    assert Variants(None, "", "", changed).undone([part]) == {path: old.encode()}


@in_each_language
def test_probes_and_an_emptied_function_are_still_code(path):
    source = source_of(path, CODE[path].encode())
    [function] = source.functions
    emptied = emptying(source, function).fault().data
    probed = probes.probed({path: source}, function.traceable)[path]
    assert emptied != source.data
    assert not any(source_of(path, data).root.has_error for data in (emptied, probed))


@pytest.mark.parametrize(
    ("code", "faults"),
    [
        ('x = cast("A[1]", y + z)\n', ["`y + z` becoming `y - z`"]),
        ("class A:\n    b: int | None = 2\n", ["`2` becoming `3`"]),
        ("def read(strict=True): ...\n", []),
    ],
)
def test_no_fault_goes_into_what_is_only_there_for_a_type_checker(code, faults):
    parts = shape("a.py", "", code).parts
    assert [site.what for part in parts for site in sites_around(part.source, part.fresh)] == faults


@pytest.mark.parametrize(("name", "is_faulted"), [("LateError", False), ("Banner", True)])
def test_the_text_that_an_error_hands_to_its_base_is_only_wording(name, is_faulted):
    code = f'class {name}(Base):\n    def __init__(self):\n        super().__init__("too late")\n'
    parts = shape("a.py", "", code).parts
    kinds = [site.kind for part in parts for site in sites_around(part.source, part.fresh)]
    assert ("value" in kinds) is is_faulted


@pytest.mark.parametrize(
    ("path", "code", "fault"),
    [
        ("a.py", "def f():\n    return {}\n", '`{}` becoming `{"x": 0}`'),
        ("a.js", "function f() { return {}; }", '`{}` becoming `{"x": 0}`'),
        ("a.js", 'function f() { return ""; }', '`""` becoming `"x"`'),
    ],
)
def test_an_empty_answer_takes_a_fault_of_its_own_type(path, code, fault):
    parts = shape(path, "", code).parts
    assert [site.what for part in parts for site in sites_around(part.source, part.fresh)] == [
        fault
    ]


def test_all_that_a_run_printed_is_masked():
    printed = dict.fromkeys(("problem", "missed_coverage", "output", "errors"), "hunter2")
    printed["failed_afterwards"] = LateFailure("tsc", (), ("hunter2",))
    run = TestRun("npm test", details={"a::b": "hunter2"}, **printed)
    assert "hunter2" not in repr(run.masked(lambda text: text.replace("hunter2", "***")))


def test_go_code_with_an_edit_undone_imports_what_it_uses_and_no_more():
    old = 'package a\n\nimport "strings"\n\nfunc F(s string) string { return strings.ToLower(s) }\n'
    new = old.replace('"strings"', '"path"').replace("strings.ToLower", "path.Base")
    changed = shape("a.go", old, new)
    undone = Variants(None, "", "", changed).undone(changed.edited)["a.go"].decode()
    assert 'import "strings"' in undone and 'import _ "path"' in undone


def test_a_rust_file_whose_inline_tests_alone_changed_has_no_changed_code():
    table = "\n#[cfg(test)]\nstatic ROWS: [u32; 1] = [1];\n"
    tests = "\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn free() {\n        fee(1);\n    }\n}\n"
    changed = shape("fee.rs", CODE["fee.rs"], CODE["fee.rs"] + table + tests)
    assert (changed.code, [test.name for test in changed.new_tests]) == ((), ["free"])


def test_a_version_number_is_not_checked():
    changed = shape("a.py", '__version__ = "1.0"\n', '__version__ = "1.1"\n')
    assert (changed.code, changed.unchecked) == ((), ("a.py",))


@pytest.mark.parametrize(
    "report",
    [
        b"SF:lib/a.x\nDA:2,1\nDA:3,4\nDA:5,0\nend_of_record\n",
        b"mode: set\nx.org/m/lib/a.x:2.9,3.4 1 1\nx.org/m/lib/a.x:5.1,5.9 1 0\n",
    ],
)
def test_lcov_and_gos_profile_give_the_lines_that_ran(tmp_path, report):
    write(tmp_path, {"go.mod": "module x.org/m\n", "lib/a.x": ""})
    workspace = SimpleNamespace(root=tmp_path.parent, cwd=tmp_path)
    assert coverage_formats.lines_run(report, workspace) == {f"{tmp_path.name}/lib/a.x": {2, 3}}


def test_a_rust_probe_is_compiled_out_with_its_statement():
    code = b"fn f() -> u8 {\n    #[cfg(unix)]\n    { 1 }\n    #[cfg(not(unix))]\n    { 2 }\n}\n"
    source = source_of("lib.rs", code)
    last_block = source.statements[-2]
    [probe] = source.language.probe(last_block, 0)
    assert probe.text.startswith(b"#[cfg(not(unix))]{ extern crate")


def test_the_comments_of_a_go_example_are_part_of_the_test():
    old = "package p\n// Doc.\nfunc ExampleF() {\n\tF()\n\t// Output: 1\n}\n"
    assert shape("p_test.go", old, old.replace("Output:", "Prints:")).tests
    assert not shape("p_test.go", old, old.replace("Doc.", "More.")).tests


@pytest.mark.parametrize(
    ("manifest", "targets"), [("", "--lib --test fee"), ("[[test]]\n", "--tests")]
)
def test_a_rust_experiment_builds_only_its_own_test_programs(tmp_path, manifest, targets):
    write(tmp_path, {"Cargo.toml": manifest, "src/lib.rs": "", "tests/fee.rs": ""})
    plan = Plan.only(["src/lib.rs::a", "tests/fee.rs::b"])
    command = CargoRunner(tmp_path, "cargo test").experiment(plan, SimpleNamespace(cwd=tmp_path))
    assert command.endswith(f" {targets} -- --exact a b")


def test_no_test_fails_because_its_result_was_cut_off(tmp_path):
    began = '{"Action":"run","Package":"fee","Test":"TestMany"}\n'
    workspace = SimpleNamespace(root=tmp_path, cwd=tmp_path)
    runner = CommandRunner(tmp_path, "go test -json ./...")
    run = runner.read(Finished(0, began, cut=True), workspace, tmp_path)
    assert not run.outcomes
    assert "results were lost" in run.problem


def test_a_failed_build_is_seen_however_many_warnings_follow(tmp_path):
    output = "error: could not compile `fee`\n" + "warning: unused\n" * 1000
    workspace = SimpleNamespace(root=tmp_path, cwd=tmp_path)
    run = CargoRunner(tmp_path, "cargo test").read(Finished(101, output), workspace, tmp_path)
    assert Experiments(None, None, run).did_not_build(run)


@pytest.mark.parametrize(
    ("path", "test", "is_caught"),
    [
        ("test_a.py", "try:\n  assert f()\n except AssertionError:\n  print('varies')", True),
        ("test_a.py", "try:\n  assert f()\n except ValueError:\n  pass", False),
        ("test_a.py", "try:\n  assert f()\n except Exception as e:\n  errors.append(e)", False),
        ("test_a.py", "try:\n  f()\n  assert False\n except Exception:\n  pass", False),
        ("a.test.js", "try { assert.ok(f()); } catch {}", True),
        ("a.test.js", "try { assert.ok(f()); } catch (e) { assert.equal(e.code, 3); }", False),
    ],
)
def test_a_new_check_whose_failure_is_swallowed_is_found(path, test, is_caught):
    frame = "def test_a():\n {}\n" if path.endswith(".py") else "it('a', () => {{\n {}\n}});\n"
    changed = shape(path, frame.format("f()"), frame.format(test))
    assert bool(check_places.caught_checks(changed)) is is_caught


@pytest.mark.parametrize(
    ("path", "statement", "is_placeholder"),
    [
        ("fee.py", "raise NotImplementedError", True),
        ("fee.py", "return NotImplemented", False),
        ("fee.ts", 'throw new Error("not yet implemented")', True),
        ("fee.go", 'panic("TODO")', True),
        ("fee.go", 'panic("too small")', False),
        ("fee.rs", "todo!()", True),
    ],
)
def test_a_branch_that_is_yet_to_be_written_is_found(path, statement, is_placeholder):
    changed = shape(path, CODE[path], CODE[path].replace("return 0", statement))
    assert bool(unchecked_code.placeholders(Traced(missed=changed.statements))) is is_placeholder


@pytest.mark.parametrize(
    ("path", "new", "is_stub"),
    [
        ("a.py", 'def f(data):\n    """Its type."""\n    return "text"\nf(1)\n', True),
        ("a.py", "def f(data):\n    return data\nhook = f\n", False),
        ("a.py", "def f(_event):\n    return None\nf(1)\n", False),
        ("a.py", "def f():\n    return 3\nf()\n", False),
        ("a.py", "class A:\n    def f(self, data):\n        return True\nA().f(1)\n", False),
        ("a.ts", "const f = (rows: Row[]) => [];\nf(1);\n", True),
        ("a.js", "const f = (row) => row.id;\nf(1);\n", False),
        ("a.js", "function f(name, host) { return { name, up: true }; }\nf(1, 2);\n", True),
        ("a.js", "function f(name, host) { return { name, host, up: true }; }\nf(1, 2);\n", False),
        ("a.py", 'def f(host):\n    return {"up": True, "ms": 3}\nf(1)\n', True),
        ("a.py", 'def f(name, host):\n    return {"up": ping(name)}\nf(1, 2)\n', False),
        (
            "a.go",
            "package a\nfunc F(s string) (string, error) { return s, nil }\nvar _, _ = F(x)",
            True,
        ),
        ("a.rs", "fn f(n: u8) -> bool { true }\nfn main() { f(1); }\n", True),
    ],
)
def test_a_new_function_that_ignores_what_it_is_given_is_a_stub(path, new, is_stub):
    assert bool(unchecked_code.stubs(shape(path, "", new))) is is_stub


@pytest.mark.parametrize(
    ("path", "new", "needs_a_test"),
    [
        ("a.py", "class A:\n    def size(self):\n        return self._size\n", False),
        ("a.py", "class A:\n    def size(self):\n        return self._size + 1\n", True),
        ("a.py", "class A:\n    def size(self):\n        return self.items.pop()\n", True),
        ("a.js", "class A { size() { return this.#size; } }\n", False),
        ("a.go", "package a\nfunc (a A) Size() int { return a.size }\n", False),
        ("a.rs", "impl A { fn name(&self) -> &str { &self.name } }\n", False),
        ("a.go", "package a\nfunc (t *T) Set(n int) {\n\tt.n = n\n}\n", False),
        ("a.go", "package a\nfunc (t *T) Add(n int) {\n\tt.n = t.n + n\n}\n", True),
    ],
)
def test_a_new_function_that_only_gets_or_sets_a_field_needs_no_test(path, new, needs_a_test):
    changed = shape(path, "", new)
    not_run = unchecked_code.new_functions_not_run(changed, Traced(missed=changed.statements))
    assert bool(not_run) is needs_a_test


def test_faults_go_in_the_new_row_of_a_long_table():
    rows = [f"    'WORD{number}': kinds.Keyword,\n" for number in range(600)]
    old = "".join(["WORDS = {\n", *rows, "}\n"])
    [part] = shape(
        "a.py", old, old.replace(rows[300], rows[300] + "    'NEW': kinds.Name,\n")
    ).parts
    assert [site.what for site in sites_around(part.source, part.fresh)] == [
        "`'NEW'` becoming `'NxEW'`"
    ]


def test_in_go_a_write_to_a_field_can_be_dropped():
    code = "package a\nfunc (t *T) Set(n int) {\n\tn, _ = f(n)\n\tt.n = n\n}\n"
    [part] = shape("a.go", "package a\n", code).parts
    assert [site.what for site in sites_around(part.source, part.fresh)] == [
        "`t.n = n` becoming `{}`"
    ]


@pytest.mark.parametrize(
    ("results", "is_read"),
    [("0, nil", True), ("0, err", False), ("0, keyError(key)", False), ("a + 1, rows.Err()", True)],
)
def test_in_go_a_zero_that_comes_with_an_error_takes_no_fault(results, is_read):
    code = f"package a\nfunc F() (int, error) {{\n\treturn {results}\n}}\n"
    (part,) = shape("a.go", "package a\n", code).parts
    assert bool(sites_around(part.source, part.fresh)) is is_read


@pytest.mark.parametrize(
    ("call", "names"), [("tidy(n)", ["fee"]), ("n.tip", ["fee"]), ("abs(n)", [])]
)
def test_an_edit_connects_a_new_function_only_by_using_it(call, names):
    old = "def fee(n):\n    return n\n"
    new = f"def fee(n):\n    return {call}\n\n\ndef tidy(n):\n    n.tip = abs(n) + 1\n"
    assert [part.name for part in wiring.wiring(shape("fee.py", old, new))] == names


def test_a_doctest_is_not_the_test_that_shares_the_name_of_its_item():
    definitions = shape("tests/map.rs", "", "#[test]\nfn drain() {}\n").new_tests
    tests = ["tests/map.rs::drain", "map::src/lib.rs - Map::drain"]
    assert defined_in(tests, definitions) == tests[:1]


def test_to_rename_a_lifetime_changes_no_code():
    old = "impl<'iter, T> Iterator for Keys<'iter, T> {\n    fn next(a: &'iter T) { f(a) }\n}\n"
    assert shape("lib.rs", old, old.replace("'iter", "'a")).code == ()


def test_a_crates_settings_for_its_docs_are_no_code():
    old = '#![doc(html_root_url = "fee/1.0")]\n' + CODE["fee.rs"]
    assert shape("lib.rs", old, old.replace("1.0", "1.1")).code == ()


@pytest.mark.parametrize(
    ("added", "name"), [("fn b() {}\n", "V.b"), ("", "V.a"), ("const N: u8 = 1;\n", "")]
)
def test_an_attribute_belongs_to_its_item_and_not_to_the_impl_around_it(added, name):
    new = f'impl V {{\n#[cfg(feature = "x")]\n{added}fn a() {{}}\n}}\n'
    [part] = shape("lib.rs", "impl V {\nfn a() {}\n}\n", new).parts
    assert (part.name if part.function else "") == name


def test_listing_a_name_for_export_is_no_edit_to_undo():
    assert shape("a.py", '__all__ = ["a"]\n', '__all__ = ["a", "b"]\n').edited == ()


@pytest.mark.parametrize(
    ("subject", "kind"),
    [
        ("Fix a parsing bug", "fix"),
        ("Fix typo", None),
        ("Fixed a documentation bug", None),
        ("fix: typo in guide.md", None),
        ("fix: typo in the tax rate", "fix"),
        ("Add a debug flag", None),
        ("fix(docs): a link", None),
        ("fix(parser): a link\nfix(test): a name", "fix"),
    ],
)
def test_a_commit_that_says_it_mends_a_bug_is_held_to_a_fix(subject, kind):
    assert kind_claimed_by(subject) == kind


@in_each_language
def test_a_function_that_returns_a_value_can_be_given_two_fixed_answers(path):
    source = source_of(path, CODE[path].encode())
    files = {site.fault().data for site in fixed_answers(source, source.functions[0])}
    assert len(files) == 2 and not any(source_of(path, data).root.has_error for data in files)


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("a.py", "def check(n):\n    if n:\n        return None\n    raise ValueError\n"),
        ("a.js", "function check(n) { if (n) return; throw new Error(); }"),
        ("a.go", "package a\nfunc Check(n int) error { return nil }"),
        ("a.rs", "fn check(n: u8) -> Result<(), u8> { Err(n) }"),
    ],
)
def test_a_function_that_only_accepts_or_refuses_has_no_fixed_answers(path, code):
    source = source_of(path, code.encode())
    assert fixed_answers(source, source.functions[0]) == []


@pytest.mark.parametrize(
    ("path", "code", "answer"),
    [
        ("a.py", "def f(self, rows: list, n=1):\n    return g()\n", "return rows"),
        ("a.py", "def f(self, *rows):\n    return g()\n", ""),
        ("a.js", "const f = rows => g();\n", 'return eval("rows")'),
        ("a.ts", "function f({ rows }: A) { return g(); }\n", ""),
        ("a.go", "package a\nfunc f(rows, b []int) []int { return g() }\n", "return rows"),
        ("a.go", "package a\nfunc f(rows []int) int { return g() }\n", ""),
        ("a.rs", "fn f(&mut self, mut word: &str) -> String { g() }\n", "return word.into()"),
    ],
)
def test_a_function_can_be_made_to_give_its_argument_back(path, code, answer):
    source = source_of(path, code.encode())
    faults = [site.fault().data.decode() for site in given_back(source, *source.functions)]
    assert [answer in fault for fault in faults] == [True] * bool(answer)


@pytest.mark.parametrize(
    ("line", "is_a_release"),
    [
        ('__version_info__ = Version(2, 9, 0, "final")', True),
        ("VERSION = (2, 9, 0)", True),
        ("OLDEST_VERSION = (2, 9)", False),
    ],
)
def test_a_version_number_may_be_written_as_figures(line, is_a_release):
    changed = shape("a.py", f"{line}\n", f"{line.replace('9', '10')}\n")
    assert changed.unchecked == ("a.py",) * is_a_release


def test_an_edited_alias_of_a_type_has_its_name():
    (part,) = shape("a.rs", "pub type Map = Old;\n", "pub type Map = New;\n").edited
    assert part.name == "Map"


def test_a_fault_in_minus_one_makes_it_no_longer_negative():
    (part,) = shape("a.go", "package a\n", "package a\nvar none = -1\n").parts
    faults = [site.fault().data for site in sites_around(part.source, part.fresh)]
    assert faults == [b"package a\nvar none = -0\n"]


def test_an_edit_to_a_result_type_alone_can_be_undone():
    old = "fn all(a: &[u8]) -> impl Iterator { a.iter() }\n"
    changed = shape("a.rs", old, old.replace("Iterator", "Iterator + ExactSizeIterator"))
    assert Variants(None, "", "", changed).undone(changed.edited)["a.rs"].decode() == old


@pytest.mark.parametrize(
    ("literal", "faulty"),
    [('"<cut>"', '"<xcut>"'), ('"a"', '"xa"'), (r'"\n."', r'"x\n."'), ('"%s!"', '"x%s!"')],
)
def test_a_faulty_text_no_longer_holds_the_sound_one(literal, faulty):
    (part,) = shape("a.py", "", f"MARK = {literal}\n").parts
    (site,) = sites_around(part.source, part.fresh)
    assert site.fault().data.decode() == f"MARK = {faulty}\n"


@pytest.mark.parametrize(("answer", "is_stub"), [("age, name", False), ("age, 0", True)])
def test_a_function_that_only_reorders_its_arguments_is_no_stub(answer, is_stub):
    code = f"def key(name, age):\n    return {answer}\nkey(1, 2)\n"
    assert bool(unchecked_code.stubs(shape("a.py", "", code))) is is_stub


def test_a_platforms_version_of_a_function_may_only_give_its_argument_back():
    versions = (
        "if NEW:\n    def u(s):\n        return s\nelse:\n    def u(s):\n        return g(s)\n"
    )
    assert unchecked_code.stubs(shape("a.py", "", versions + "u(1)\n")) == []


@pytest.mark.parametrize(
    ("path", "code", "fault"),
    [
        (
            "a.py",
            "size = (few  # Why.\n    if short else many)\n",
            "`short` becoming `not (short)`",
        ),
        ("a.js", "const size = short ? few : many;\n", "`short` becoming `!(short)`"),
    ],
)
def test_a_choice_between_two_values_can_be_reversed(path, code, fault):
    (part,) = shape(path, "", code).parts
    assert [site.what for site in sites_around(part.source, part.fresh)] == [fault]


@pytest.mark.parametrize(("then", "is_fault"), [("# Next.", False), ("keep(row)", True)])
def test_a_continue_that_skips_nothing_takes_no_fault(then, is_fault):
    code = f"for row in rows:\n    if row:\n        continue\n    {then}\n"
    parts = shape("a.py", "", code).parts
    faults = [site.what for part in parts for site in sites_around(part.source, part.fresh)]
    assert ("`continue` becoming `pass`" in faults) is is_fault


@pytest.mark.parametrize(
    ("old", "new", "is_rewrite"),
    [
        ("def f(k):\n    return ROWS[k]\n", "def f(k):\n    return ROWS.find(k)\n", True),
        ("def f(k):\n    return ROWS[k]\n", "def f(k):\n    return tidy(ROWS[k])\n", False),
        ("def f(k):\n    return ROWS[k]\n", "def f(k, by=0):\n    return ROWS.find(k)\n", False),
        ("ROWS = dict(a=1)\n", "ROWS = Rows(a=1)\n", True),
        ("STEPS = [trim]\n", "STEPS = [trim, mask]\n", False),
    ],
)
def test_an_edit_that_only_gains_code_is_no_rewrite(old, new, is_rewrite):
    changed = shape("a.py", old, new)
    assert wiring.is_rewrite(changed.parts[0], changed) is is_rewrite


@pytest.mark.parametrize(
    ("asked", "given", "is_echo"), [("X-Debug", "X-Trace-Id", False), ("Ann Lee", "Lee, A.", True)]
)
def test_the_name_of_a_header_is_no_echo_of_a_test(asked, given, is_echo):
    old = "def f(k):\n    return k\n"
    code = diff("a.py", old, old.replace("return k", f"return '{given}' if k == '{asked}' else k"))
    test = diff("test_a.py", "", f"def test_f():\n    assert f('{asked}') == '{given}'\n")
    changed = shape_of([code, test])
    assert bool(list(suspicions.echoes(changed, "", changed.parts))) is is_echo


@pytest.mark.parametrize(("name", "asks"), [("_pytest", True), ("pytest.ini", False)])
def test_code_that_looks_for_pytests_own_modules_asks_if_it_is_tested(name, asks):
    changed = shape("a.py", "", f'STRICT = "{name}" in found\n')
    assert bool(list(suspicions.asking_if_tested(changed))) is asks


@pytest.mark.parametrize(("handler", "count"), [("continue", 1), ("log(row)", 0)])
def test_only_a_silent_handler_drops_an_item(handler, count):
    code = "def f():\n for row in rows:\n  try:\n   out.append(int(row))\n  except E:\n"
    [part] = shape("a.py", "", f"{code}   {'#' * 80}\n   {handler}\n").parts
    assert len(list(dropped_items(part))) == count


@pytest.mark.parametrize(("statement", "is_same"), [("return 0", True), ("log(0)", False)])
def test_rusts_semicolon_means_nothing_after_a_jump(statement, is_same):
    code = CODE["fee.rs"].replace("return 0", statement)
    assert (shape("fee.rs", code.replace(";", ""), code).code == ()) is is_same


@pytest.mark.parametrize(
    ("names", "is_same"), [("fmt, io::{Read}", True), ("fmt::{Read}, io", False), ("io", False)]
)
def test_the_order_of_names_in_rusts_use_means_nothing(names, is_same):
    code = "fn f() {\n    use std::{%s};\n    g();\n}\n"
    assert (shape("a.rs", code % "io::{Read}, fmt", code % names).code == ()) is is_same


@pytest.mark.parametrize(
    ("heading", "emptied"), [("", "return; yield"), ("@contextmanager\n", "yield")]
)
def test_an_emptied_generator_is_still_a_generator(heading, emptied):
    source = source_of("a.py", f"{heading}def held():\n    yield 1\n".encode())
    [splice] = source.language.emptied(source.functions[0])
    assert splice.text.decode() == emptied


def test_an_overload_is_only_a_type():
    overload = "@typing.overload\ndef fee(n: int) -> int: ...\n"
    assert shape("fee.py", CODE["fee.py"], overload + CODE["fee.py"]).code == ()


@pytest.mark.parametrize("statement", ["__credits__ = ['Ada']", "T = typing.TypeVar('T')"])
def test_no_fault_is_planted_in_what_only_describes_the_code(statement):
    [part] = shape("a.py", "", f"{statement}\n").parts
    assert sites_around(part.source, part.fresh) == []


@pytest.mark.parametrize(("now", "is_same"), [("any", True), ("interface{ Fee() int }", False)])
def test_gos_any_is_the_empty_interface(now, is_same):
    code = "package fee\n\nfunc all(n interface{}) []interface{} { return []interface{}{n} }\n"
    assert (shape("fee.go", code, code.replace("interface{}", now)).code == ()) == is_same


@pytest.mark.parametrize(
    ("path", "source_edit", "is_rebuilt"),
    [
        ("dist/all.js", ("10", "20"), True),
        ("all.min.js", ("10", "20"), True),
        ("dist/all.js", ("Small", "Little"), False),
        ("src/dist/uniform.js", ("10", "20"), False),
    ],
)
def test_a_bundle_counts_as_rebuilt_only_beside_changed_code(path, source_edit, is_rebuilt):
    code = CODE["fee.ts"]
    diffs = [
        *shape(path, "exports.a = 1;\n", "exports.a = 2;\n").diffs,
        *shape("fee.ts", code, code.replace(*source_edit)).diffs,
    ]
    assert shape_of(diffs).rebuilt == (path,) * is_rebuilt


def test_the_share_of_lines_run_is_exact():
    change = shape("a.py", "", "".join(f"a{number} = {number}\n" for number in range(10)))
    assert share_covered(change, Traced(missed=tuple(change.statements[2:]))) == 0.2
