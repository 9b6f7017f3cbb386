"""What is shown of a failure: its error, and the old value beside the new."""

import json

import pytest

from kourai_tui.proof.edited_expectation import edit_to_data, edit_to_suit, without_logs
from kourai_tui.proof.runners import failures, formats
from kourai_tui.proof.runners.runs import name_of
from kourai_tui.proof.shape import shape_of
from tests.support.shapes import shape


@pytest.mark.parametrize(
    "failure",
    [
        "E   assert 5 == 3\nE    +  where 5 = total([2, 3])",
        "E   assert 3 == 5\nE    +  where 5 = total([2, 3])",
        "E   AssertionError: 5 != 3",
        "  expected: 3\n  actual: 5\n  operator: 'strictEqual'",
        "Expected: 3\nReceived: 5",
        "AssertionError: expected 5 to be 3 // Object.is equality",
        "assertion `left == right` failed\n  left: 5\n right: 3",
        "    a_test.go:9: Total() = 5, want 3",
        "    a_test.go:9: Total(2, 3) => 5 != 3",
        "    Error:  \tNot equal: \n    \texpected: 3\n    \tactual  : 5\n    Test:  \tTestA",
        "got:\n5\nwant:\n3\n",
        "- Expected  - 1\n+ Received  + 1\n\n  Array [\n-   3,\n+   5,\n  ]",
        "+ expected - actual\n\n [\n-  5\n+  3\n ]",
        "+ actual - expected\n\n  [\n+   5\n-   3\n  ]",
        "a_test.go:9: mismatch (-want +got):\n  []int{\n- \t3,\n+ \t5,\n  }",
    ],
)
def test_a_failed_expectation_is_shown_as_old_value_and_new(failure):
    assert failures.old_and_new(failure) == "3 → 5"


def test_an_expectation_that_the_failure_does_not_show_is_read_from_the_edit():
    old = "package p\nconst usage = `a\nb`\nfunc TestUsage(t *T) { check(t, usage) }\n"
    changed = shape("p_test.go", old, old.replace("b`", "c`"))
    assert edit_to_suit("p::TestUsage", "p_test.go:4: Expected", changed) == "b` → c`"
    assert edit_to_suit("p::TestOther", "other_test.go:4: Expected", changed) == ""


def test_a_test_that_was_written_anew_has_no_one_line_to_show():
    test = "package p\nfunc TestParse(t *T) {\n%s\n}\n"
    old = test % "defer guard()\nout := Parse()\ncheck(out)"
    changed = shape("p_test.go", old, test % "err := Parse()\nrefused(err)")
    assert edit_to_suit("p::TestParse", "p_test.go:5: unexpected error", changed) == ""


def test_an_error_names_a_file_without_the_way_to_the_copy():
    failure = "Error: Cannot find module '/data/kourai/projects/shop-1a/prove/trial/shop/a.js'"
    assert failures.last_error(failure) == "Error: Cannot find module 'shop/a.js'"


def test_a_compilers_error_is_shown_once():
    assert failures.assertion("./a.go:3: no\n./a.go:3: no\n") == "./a.go:3: no"


def test_a_changed_expectation_is_not_shown_as_its_tests_new_name_or_comment():
    old = "package a\nfunc TestOld(t *T) {\n\t// One.\n\tcheck(1)\n}\n"
    new = old.replace("Old", "New").replace("One", "Two").replace("1", "2")
    assert edit_to_suit("a::TestOld", "", shape("a_test.go", old, new)) == "check(1) → check(2)"


def test_a_changed_expectation_is_not_shown_as_its_reworded_message():
    old = 'package a\nfunc TestA(t *T) {\n\tt.Error("bad")\n\tgo()\n\tcheck(1)\n}\n'
    new = old.replace('Error("bad")', 'Errorf("bad %d", n)').replace("1", "2")
    shown = edit_to_suit("a::TestA", "a_test.go:3: bad", shape("a_test.go", old, new))
    assert shown == "check(1) → check(2)"


@pytest.mark.parametrize(
    ("test", "name"),
    [
        ("a.py::test_b[x [y]]", "test_b"),
        ("a.js::[Symbol.iterator] yields", "[Symbol.iterator] yields"),
        ("a.js::parses [1]", "parses [1]"),
        ("a.js::parses [1][2]", "parses [1]"),
    ],
)
def test_a_title_keeps_its_own_brackets(test, name):
    assert name_of(test) == name


def test_an_item_that_came_or_went_is_shown_among_its_neighbours():
    failure = "+ actual - expected\n\n  [\n-   9,\n    1,\n    2,\n+   9\n  ]\n\n  at sort.js:3"
    assert failures.old_and_new(failure) == "[ 9, 1, 2 ] → [ 1, 2, 9 ]"


def test_of_two_long_dicts_the_item_that_differs_is_shown():
    failure = "E   assert {'a': 1, ...} == {'a': 1, ...}\nE     Differing items:\n"
    assert failures.old_and_new(failure + "E     {'z': 5} != {'z': 3}") == "{'z': 3} → {'z': 5}"


def test_both_values_of_a_loose_comparison_are_shown():
    failure = "to be loosely deep-equal:\n\n[]\n\nshould loosely deep-equal\n\n[\n  1\n]\n  at a.js"
    assert failures.old_and_new(failure) == "[ 1 ] → []"


def test_a_value_of_several_rows_is_shown_whole():
    failure = "Difference (- actual, + expected):\n{\n- id: 'a',\n+ id: [\n+  1,\n+ ],\n}\n- z: 1"
    assert failures.old_and_new(failure) == "id: [ 1 ] → id: 'a'"


def test_what_a_go_test_only_logs_is_no_expectation():
    old = 'package a\nfunc TestA(t *T) {\n\tt.Logf("got 1, want 2")\n\tt.Error(1)\n}\n'
    failure = "    a_test.go:3: got 1, want 2\n        more\n    a_test.go:4: got 5, want 3\n"
    kept = without_logs(failure, shape("p/a_test.go", old, old.replace("(1)", "(2)")))
    assert kept == "    a_test.go:4: got 5, want 3\n"


def test_a_file_that_is_named_for_errors_is_no_error():
    output = 'error.test.js\n• •   (2 / 2)\n\n   FAIL  "uses a file"\n    ENOENT: no such file\n'
    assert failures.last_error(output) == 'FAIL  "uses a file"'


def test_the_heading_of_gos_output_is_no_error():
    failure = "# ./...\npattern ./...: no main module\nFAIL\t./... [setup failed]\n"
    assert failures.last_error(failure) == "pattern ./...: no main module"


def test_values_that_look_alike_are_not_shown_as_a_change():
    failure = "Difference (- actual, + expected):\n- '\x1b[31muni'\n+ '\x1b[32muni'\n"
    assert failures.old_and_new(failure) == ""
    assert failures.old_and_new(failure.replace("32muni", "32mone")) == "'one' → 'uni'"


def test_a_failure_that_is_only_a_title_gives_that_as_its_error():
    (case,) = formats.from_output("TAP version 13\nnot ok 1 - Error: no such module\n1..0\n")
    assert failures.last_error(case.detail) == "Error: no such module"


def test_an_error_that_is_thrown_in_other_words_is_shown_beside_the_old():
    failure = "expected [Function parse] to throw error matching /at 20/ but got 'at 21'"
    assert failures.old_and_new(failure) == "/at 20/ → 'at 21'"


def test_a_compilers_error_comes_before_the_code_that_a_warning_quotes():
    output = "686 |  fn cause() -> &std::error::Error {\nerror: use of deprecated `try` macro\n"
    assert failures.error_lines(output)[0] == "error: use of deprecated `try` macro"


def test_the_value_that_the_tests_now_spell_is_the_new_one():
    failure = "First difference: [9] = 'old_name' != [9] = 'new_name'"
    assert failures.old_and_new(failure, '"new_name",') == "[9] = 'old_name' → [9] = 'new_name'"


def test_of_a_tests_edits_the_one_where_it_failed_is_shown():
    old = "package a\nfunc TestA(t *T) {\n\tfirst(1)\n\tsame()\n\tcheck(1)\n}\n"
    changed = shape("a_test.go", old, old.replace("(1)", "(2)"))
    assert edit_to_suit("a::TestA", "a_test.go:5: no", changed) == "check(1) → check(2)"


def test_an_edited_import_is_no_changed_expectation():
    test = "from fee import fee, tip\n\n\ndef test_tip():\n    assert tip(1)\n"
    changed = shape("test_fee.py", test, "from fee import fee\n")
    assert edit_to_suit("test_fee.py::test_tip", "test_fee.py:5: TypeError", changed) == ""


def test_go_says_why_a_packages_outer_tests_did_not_build():
    built = "shop_test [shop.test]"
    rows = [
        {"ImportPath": built, "Action": "build-output", "Output": "a_test.go:3:1: undefined: x"},
        {"Package": "shop", "Action": "fail", "FailedBuild": built},
    ]
    [case] = formats.from_output("\n".join(map(json.dumps, rows)))
    assert (case.id, case.detail) == ("shop", "a_test.go:3:1: undefined: x")


def test_an_edit_to_a_comment_after_code_is_not_shown_as_the_changed_expectation():
    old = "package a\nfunc TestA(t *T) {\n\tadd(3) // [3]\n\tgo on()\n\tcheck(1)\n}\n"
    new = old.replace(" // [3]", "").replace("1", "2")
    assert edit_to_suit("a::TestA", "", shape("a_test.go", old, new)) == "check(1) → check(2)"


def test_a_golden_files_line_is_shown_if_the_failure_quotes_it_both_ways():
    changed = shape("testdata/a.golden", "<h1>\n  Hello world\n", "<h1>\n  Bye world\n")
    failure = "got:\n<h1>\n  Bye world\nwanted:\n<h1>\n  Hello world\n"
    assert edit_to_data(failure, changed) == "Hello world → Bye world"
    assert edit_to_data("Hello world is too long", changed) == ""


def test_a_changed_snapshot_is_shown_for_its_own_test():
    inline = "test('f', () => {\n  expect(f()).toBe(6);\n});\ntest('g', () => snap(g()));\n"
    stored = "exports[`all > e 1`] = `\n5\n`;\n\nexports[`all > g 1`] = `\n3\n`;\n"
    diffs = [
        *shape("a.test.js", inline, inline.replace("6", "4")).diffs,
        *shape("a.test.js.snap", stored, stored.replace("5", "7").replace("3", "2")).diffs,
    ]
    assert edit_to_suit("a.test.js::all g", "at a.test.js:4", shape_of(diffs)) == "3 → 2"
    assert edit_to_suit("a.test.js::all g", "at a.test.js:4", shape_of(diffs[:1])) == ""


def test_a_value_that_is_cut_short_says_so():
    assert failures.side_by_side("a" * 70, "b") == "a" * 59 + "… → b"


@pytest.mark.parametrize(
    ("test", "name"),
    [
        ("a.py::Cart::test_b[x::y]", "test_b"),
        ("fee::src/lib.rs - Fee::new", "new"),
        ("example.com/a::TestParse/%::z", "TestParse/%::z"),
        ("the test command", "the test command"),
    ],
)
def test_a_tests_name_is_read_from_its_id(test, name):
    assert name_of(test) == name


def test_a_line_that_a_checker_marks_with_a_cross_is_its_error():
    assert (
        failures.error_lines("ok 1 a\n  ✖  10:5  Cannot find name b.\n")[0]
        == "✖  10:5  Cannot find name b."
    )


def test_what_a_rust_test_said_counts_for_more_than_where():
    failure = "thread 'a' (7) panicked at tests/a.rs:14:5:\nassertion failed: !is_known('x')\n"
    assert failures.last_error(failure) == "assertion failed: !is_known('x')"


def test_rows_that_changed_places_are_not_shown_as_a_changed_expectation():
    old = "def test_a():\n    one()\n    check(1)\n    check(2)\n    two()\n"
    new = "def test_a():\n    two()\n    check(1)\n    check(2)\n    one()\n"
    assert edit_to_suit("test_a.py::test_a", "", shape("test_a.py", old, new)) == ""


def test_vitests_stand_in_for_a_timeout_is_named():
    said = ["Error: STACK_TRACE_ERROR\n    at task (chunk-hooks.js:638:27)"]
    test = {"fullName": "waits", "status": "failed", "failureMessages": said}
    report = {"testResults": [{"name": "a.test.js", "assertionResults": [test]}]}
    cases = formats.from_report(json.dumps(report).encode())
    assert [failures.last_error(case.detail) for case in cases] == ["Error: it timed out"]


@pytest.mark.parametrize(
    ("more", "was_retried"),
    [({"invocations": 2}, True), ({"failureMessages": ["no"]}, True), ({"invocations": 1}, False)],
)
def test_a_pass_after_a_retry_is_known_as_one(more, was_retried):
    test = {"fullName": "loads", "status": "passed", **more}
    report = {"testResults": [{"name": "a.test.js", "assertionResults": [test]}]}
    assert formats.from_report(json.dumps(report).encode())[0].was_retried == was_retried
