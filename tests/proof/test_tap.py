"""Reading the dialects of TAP."""

import pytest

from kourai_tui.proof.runners import failures, formats

# As node-tap 16 and 21 print it, less most of the diagnostics.
HEADINGS = """\
TAP version 14
# Subtest: test/a.js
    # Subtest: sums
        ok 1 - should be equal
        # Subtest: inner
            not ok 1 - should be equal
              ---
              diff: |
                --- expected
                +++ actual
                @@ -1,1 +1,1 @@
                -3
                +5
              ...
            1..1
        not ok 2 - inner # time=44.24ms
    not ok 1 - sums # time=57.783ms
    ok 2 - later # SKIP
    # time=113.972ms
not ok 1 - test/a.js # time=113.972ms
  ---
  exitCode: 1
  ...

# Subtest: test/b.js
    ok 1 - should be equal
ok 2 - test/b.js # time=14.454ms

Error: Cannot find module './nope'
# Subtest: test/c.js
    1..0 # no tests found
not ok 3 - test/c.js # time=1955.479ms
"""
# Version 14 prints a file's result before its tests.
BRACES = (
    HEADINGS.replace("not ok 1 - test/a.js # time=113.972ms\n  ---\n  exitCode: 1\n  ...", "}")
    .replace("# Subtest: test/a.js", "not ok 1 - test/a.js # time=9ms\n  ---\n  ...\n{")
    .replace("ok 2 - test/b.js # time=14.454ms", "}")
    .replace("# Subtest: test/b.js", "ok 2 - test/b.js # time=14.454ms {")
)


@pytest.mark.parametrize("output", [HEADINGS, BRACES], ids=["headings", "braces"])
def test_node_taps_tests_have_ids_without_their_time_and_hold_their_assertions(output):
    cases = formats.from_output(output)
    assert [(case.id, case.status) for case in cases] == [
        ("tests::sums > inner", "failed"),
        ("tests::sums", "failed"),
        ("tests::later", "skipped"),
        ("tests::test/b.js", "passed"),
        ("test/c.js", "failed"),
    ]
    assert failures.old_and_new(cases[0].detail) == "3 → 5"
    assert failures.last_error(cases[-1].detail) == "Error: Cannot find module './nope'"


def test_tapes_assertions_are_counted_under_the_name_of_their_test():
    output = (
        "TAP version 13\n# adds\nok 1 equal\nok 2 equal\n# rounds\nok 3 a\nnot ok 4 b\n# tests 4"
    )
    cases = [(case.id, case.status) for case in formats.from_output(output)]
    assert cases == [("tests::adds", "passed"), ("tests::rounds", "failed")]


NODES_OWN = """\
TAP version 13
# Subtest: /p/empty.test.js
ok 1 - /p/empty.test.js
# Subtest: /users
ok 2 - /users
# Subtest: index.js
ok 3 - index.js
# Error: Cannot find module 'nope'
# Subtest: {folder}a b.js
not ok 4 - {folder}a b.js
  ---
  location: '/p/a b.js:1:1'
  failureType: 'testCodeFailure'
  exitCode: 1
  ...
"""


@pytest.mark.parametrize("folder", ["/p/", ""], ids=["node 20", "node 24"])
def test_node_names_a_file_that_did_not_load_and_a_test_may_be_named_like_a_path(folder):
    cases = formats.from_output(NODES_OWN.format(folder=folder))
    assert [case.id for case in cases] == ["tests::/users", "tests::index.js", "/p/a b.js"]
    assert failures.last_error(cases[-1].detail) == "Error: Cannot find module 'nope'"
