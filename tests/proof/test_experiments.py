"""The experiments behind a verdict: old code under caps, flaky old tests, and planted faults."""

import sys
import textwrap
import time

import pytest

from kourai_tui.events import LineMeasured
from kourai_tui.proof.old_failures import concerned_by
from kourai_tui.proof.runners import runs
from kourai_tui.state.settings import ProofSettings, Settings
from tests.support import shapes
from tests.support.changes import (
    BUG,
    CODE,
    PROJECT,
    TESTS,
    line,
    make_bill,
    prove,
    prove_without_faults,
)

pytestmark = pytest.mark.slow

FIX = (CODE, BUG, "return round(sum(prices), 2)")
UP = "def test_rounds_up():\n    assert total([0.999]) == 1.0\n"
WITNESS = (TESTS, UP)
COUNT = "src/bill/count.py"
COUNTS = "tests/test_count.py"


@pytest.fixture
def bill(tmp_path, quick_suite):
    return make_bill(tmp_path / "bill")


@pytest.mark.parametrize(
    "step", [pytest.param("pass", marks=pytest.mark.thorough), "kept.append(bytearray(1 << 26))"]
)
async def test_a_test_that_the_old_code_never_ends_is_a_witness_and_no_later_one_is(
    tmp_path, monkeypatch, step
):
    monkeypatch.setattr(runs, "_MOST_BYTES", 400 << 20)
    monkeypatch.setattr(runs, "_LEAST_CPU_SECONDS", 1)
    code = f"def down(n):\n    kept = []\n    while n != 0:\n        n -= 1\n        {step}\n"
    root = make_bill(tmp_path / "p", {COUNT: code + "    return n\n"})
    tests = (
        "from bill.count import down\n\n\ndef test_below():\n    assert down(-1) == -1\n\n\n"
        "def test_later():\n    assert down(0) == 0\n"
    )
    proof = await prove_without_faults(root, [(COUNT, "!= 0", "> 0"), (COUNTS, tests)], "fix")
    assert (proof.verdict, proof.witnesses) == ("proven", (f"{COUNTS}::test_below",))


@pytest.mark.thorough
async def test_a_test_that_hung_before_does_not_fail_the_change(tmp_path, monkeypatch):
    real = time.monotonic
    hangs = (
        "import time\n\n\ndef test_hangs():\n    open('hung', 'w').close()\n    time.sleep(999)\n"
    )
    root = make_bill(tmp_path / "p", {"tests/test_z.py": hangs})
    skipped = [0]

    class Clock:
        @staticmethod
        def monotonic():
            """An hour passes each time that the test has hung."""
            for marker in tmp_path.parent.glob("home*/kourai/**/trial/p/hung"):
                marker.unlink()
                skipped[0] += 3600
            return real() + skipped[0]

    monkeypatch.setattr("kourai_tui.proof.runners.warm_pytest.time", Clock)
    monkeypatch.setattr("kourai_tui.sandbox.process.time", Clock)
    proof = await prove_without_faults(root, [FIX, WITNESS], "fix")
    assert (proof.verdict, proof.newly_failing) == ("unproven", ())
    assert proof.still_failing == ("tests/test_z.py::test_hangs",)


# It fails in the runs with these numbers, of those that it takes part in.
SOMETIMES = """\
import os, pathlib
from bill.money import total

def test_sometimes():
    total([1])
    count = pathlib.Path(os.environ["KOURAI_PLAN"]).parent.parent / "count"
    with open(count, "a") as runs:
        runs.write("x")
    assert len(count.read_text()) not in {}
"""
IDLE = (CODE, BUG, "return int(100 * sum(prices)) / 100")


async def test_a_test_that_fails_on_the_old_code_now_and_then_is_no_witness(tmp_path, quick_suite):
    root = make_bill(tmp_path / "p", {"tests/test_luck.py": SOMETIMES.format("(1, 4, 7)")})
    proof = await prove_without_faults(root, [IDLE], "fix")
    assert (proof.witnesses, proof.causes) == ((), ("no_witness",))


async def test_a_test_that_fails_on_the_old_code_now_and_then_fails_no_change(
    tmp_path, quick_suite
):
    root = make_bill(tmp_path / "p", {"tests/test_luck.py": SOMETIMES.format("(2, 3, 5)")})
    proof = await prove_without_faults(root, [FIX, WITNESS], "fix")
    assert (proof.verdict, proof.flaky) == ("unproven", ("tests/test_luck.py::test_sometimes",))


async def test_a_flaky_test_is_shown_beside_docs_and_bars_nothing(tmp_path, quick_suite):
    root = make_bill(tmp_path / "p", {"tests/test_luck.py": SOMETIMES.format("(2, 3, 5)")})
    proof = await prove_without_faults(root, [("README.md", "More.\n")], "docs")
    assert (proof.verdict, proof.flaky) == ("proven", ("tests/test_luck.py::test_sometimes",))


SHUFFLING = {
    "pytest.ini": "[pytest]\npythonpath = src\naddopts = -p shuffling\n",
    "src/shuffling.py": "def pytest_addoption(parser):\n"
    "    parser.addoption('--randomly-seed', default='default')\n",
}


@pytest.mark.parametrize(("seed", "files"), [("hypothesis_seed", {}), ("randomly_seed", SHUFFLING)])
async def test_random_inputs_and_orders_are_given_a_seed(tmp_path, quick_suite, seed, files):
    test = f"def test_seed(pytestconfig):\n    assert pytestconfig.option.{seed} == '0'\n"
    root = make_bill(tmp_path / "p", {"tests/test_seed.py": test, **files})
    settings = Settings(python=sys.executable)
    proof = await prove(root, [("README.md", "More.\n")], "docs", settings)
    assert (proof.verdict, proof.still_failing) == ("proven", ())


@pytest.mark.parametrize("ending", ["2>&1 | tail -5", "|| true"])
async def test_a_command_that_hides_its_exit_code_is_no_pass(tmp_path, ending):
    test = (
        "import unittest\nfrom bill.money import tax\n\n\nclass Tax(unittest.TestCase):\n"
        "    def test_tax(self):\n        self.assertEqual(tax(4), 1)\n"
    )
    root = make_bill(tmp_path / "p", {"test_tax.py": test})
    settings = Settings(test_command=f"python -m unittest test_tax {ending}")
    proof = await prove(root, [(CODE, "0.25", "0.5")], "refactor", settings)
    assert (proof.verdict, line(proof, "Tests").status) == ("failed", "fail")


async def test_the_same_faults_are_planted_however_little_time_there_is(tmp_path, quick_suite):
    edits = [
        (CODE, BUG, "cents = sum(prices) * 100 + 0.5\n    return max(0, int(cents)) / 100 - 0"),
        WITNESS,
    ]
    found = []
    for name, seconds in (("idle", 1000), ("busy", 0.001)):
        settings = Settings(proof=ProofSettings(fault_seconds=seconds))
        proof = await prove(make_bill(tmp_path / name), edits, "fix", settings)
        found.append((proof.verdict, line(proof, "Faults")))
    assert found[0] == found[1] and found[0][1].summary.endswith("of 3 planted faults")


async def test_a_feature_whose_wiring_no_test_needs_is_not_proven(bill):
    edits = [
        (CODE, "def discount(amount):\n    return amount - 5 if amount > 900 else amount\n"),
        (CODE, "amount * RATE", "discount(amount) * RATE"),
        (TESTS, "def test_off():\n    assert (discount(901), discount(900)) == (896, 900)\n"),
        (TESTS, "import label", "import discount, label"),
    ]
    proof = await prove(bill, edits, "feature")
    assert proof.reasons == ("the tests still pass with the change to tax undone",)


async def test_a_test_that_misses_a_fault_which_it_once_caught_is_weak(bill):
    proof = await prove(bill, [(TESTS, "tax(100) == 25", "tax(100) != 0")], "tests")
    assert proof.causes == ("weak_tests",) and "no longer notice" in proof.reasons[0]


async def test_a_new_functions_own_doctest_is_its_witness(tmp_path, quick_suite):
    root = make_bill(tmp_path / "p", {"pytest.ini": "[pytest]\naddopts = --doctest-modules\n"})
    tip = 'def tip(amount):\n    """\n    >>> tip(30)\n    3\n    """\n    return amount // 10\n'
    proof = await prove(root, [(CODE, tip)], "feature")
    assert (proof.verdict, proof.witnesses) == ("proven", (f"{CODE}::bill.money.tip",))


async def test_settings_that_move_to_another_file_change_no_old_test(tmp_path, quick_suite):
    files = {"setup.cfg": "[tool:pytest]\ntestpaths = tests\n", "docs/test_x.py": "import absent\n"}
    moved = '[tool.pytest.ini_options]\ntestpaths = ["tests"]\n'
    edits = [("setup.cfg", None), ("pyproject.toml", moved), FIX, WITNESS]
    proof = await prove_without_faults(make_bill(tmp_path / "p", files), edits, "fix")
    assert proof.causes == ()


async def test_a_doctest_is_a_witness(tmp_path, quick_suite):
    root = make_bill(tmp_path / "p", {"pytest.ini": "[pytest]\naddopts = --doctest-modules\n"})
    example = '\n    >>> tax(-4)\n    0.0\n    """\n    return max(0, amount)'
    proof = await prove(root, [(CODE, '"""\n    return amount', "\n" + example)], "fix")
    assert (proof.verdict, proof.witnesses) == ("proven", (f"{CODE}::bill.money.tax",))


async def test_what_no_test_could_run_is_listed_and_bars_nothing(bill):
    seen = []
    others = [(".github/workflows/ci.yml", "on: push\n"), ("scripts/release.sh", "echo\n")]
    proof = await prove_without_faults(bill, [FIX, WITNESS, *others], "fix", seen=seen)
    assert proof.verdict == "proven"
    assert line(proof, "Not checked").summary.endswith("ci.yml or scripts/release.sh")
    told = [event.line for event in seen if isinstance(event, LineMeasured)]
    assert told[0].name == "Tests" and set(proof.lines) >= set(told[1:])


async def test_the_tests_run_for_docs_too_and_a_failure_leads_with_its_assertion(tmp_path):
    test = "def test_title():\n    assert open('README.md').read() == '# Bill\\n'\n"
    root = make_bill(tmp_path / "p", {"tests/test_readme.py": test})
    proof = await prove(root, [("README.md", "Bill", "Till")], "docs")
    assert proof.verdict == "failed" and "assert '# Till" in proof.evidence


async def test_a_test_that_leaves_its_class_with_a_text_of_several_lines_lives_on(tmp_path):
    body = 'def test_text({}):\n    assert len("""a\n    b""".split()) == 2\n'
    in_class = "class TestText:\n" + textwrap.indent(body.format("self"), "    ")
    root = make_bill(tmp_path / "p", {COUNTS: in_class})
    proof = await prove_without_faults(root, [(COUNTS, in_class, body.format(""))], "refactor")
    assert proof.verdict == "proven", proof.reasons


async def test_a_new_check_that_never_runs_is_weak(bill):
    late = "def test_late():\n    for _ in []:\n        assert total([1]) == 2\n"
    proof = await prove_without_faults(bill, [FIX, WITNESS, (TESTS, late)], "fix")
    assert proof.causes == ("weak_tests",) and proof.reasons[0].endswith("never runs")


async def test_a_change_that_turns_its_own_faults_off_is_not_proven(bill):
    edits = [FIX, WITNESS, (".kourai.toml", "[proof]\nfault_seconds = 0\n")]
    proof = await prove_without_faults(bill, edits, "fix")
    assert proof.reasons == ("the change itself turns off `proof.fault_seconds`, in .kourai.toml",)


@pytest.mark.parametrize(("name", "verdict"), [("fee", "proven"), ("refund", "unproven")])
async def test_a_method_that_only_refuses_needs_no_test_if_it_is_overridden(bill, name, verdict):
    code = (
        f"class Card:\n    def {name}(self):\n        raise NotImplementedError\n\n\n"
        "class Gold(Card):\n    def fee(self):\n        return 3\n"
    )
    test = "from bill.cards import Gold\n\n\ndef test_fee():\n    assert Gold().fee() == 3\n"
    edits = [("src/bill/cards.py", code), ("tests/test_cards.py", test)]
    assert (await prove_without_faults(bill, edits, "feature")).verdict == verdict


# Notes the name of each file that Python compiles.
COMPILE_SPY = """\
import os, pathlib, sys

log = pathlib.Path(os.environ["KOURAI_PLAN"]).parents[1].joinpath("compiles").open("a", 1)
sys.addaudithook(lambda event, args: event == "compile" and print(args[1], file=log))
"""


async def test_a_file_is_compiled_again_only_once_it_differs(tmp_path, home, quick_suite):
    root = make_bill(tmp_path / "p", {"conftest.py": COMPILE_SPY})
    proof = await prove_without_faults(root, [FIX, WITNESS], "fix")
    [log] = home.glob("**/trial-scratch/compiles")
    compiled = log.read_text()
    assert proof.verdict == "proven"
    assert compiled.count("bill/__init__.py") == 1 < compiled.count("bill/money.py")


async def test_a_branch_that_the_tests_cannot_tell_from_its_opposite_is_weak(tmp_path, quick_suite):
    root = make_bill(tmp_path / "p", {COUNT: "def rows(args):\n    return int(args[0])\n"})
    code = 'if "--sort" in args:\n        sorted(args[-1])\n    return int(list(args).pop())'
    test = "from bill.count import rows\n\n\ndef test_sort():\n"
    test += '    assert rows(["--sort", "12"]) == 12\n'
    proof = await prove(root, [(COUNT, "return int(args[0])", code), (COUNTS, test)], "feature")
    assert proof.witnesses and proof.reasons[0].startswith("the tests miss 4 of 5 faults")


@pytest.mark.parametrize(("factor", "verdict"), [("2", "proven"), ("3", "unproven")])
async def test_tests_that_only_follow_a_move_are_no_witnesses(bill, factor, verdict):
    moved = PROJECT[CODE].replace("amount * 2", f"amount * {factor}")
    edits = [(CODE, None), ("src/bill/sums.py", moved), (TESTS, "bill.money", "bill.sums")]
    proof = await prove_without_faults(bill, edits, None)
    assert (proof.verdict, proof.kind) == (verdict, "refactor")


@pytest.mark.parametrize(
    ("tax", "verdict"),
    [("RATE * amount", "proven"), ("amount * RATE if amount < 1000 else 0", "unproven")],
)
@pytest.mark.thorough
async def test_an_edit_needs_a_test_only_if_it_makes_a_difference_itself(tmp_path, tax, verdict):
    root = make_bill(tmp_path / "p", {TESTS: PROJECT[TESTS].replace("== 25", "> 24")})
    test = "def test_rate():\n    assert tax(100) == 50\n"
    edits = [(CODE, "0.25", "0.5"), (CODE, "amount * RATE", tax), (TESTS, test)]
    assert (await prove(root, edits, "fix")).verdict == verdict


async def test_lifting_a_strict_expected_failure_weakens_no_test(tmp_path, quick_suite):
    mark = "@pytest.mark.xfail(strict=True)\n"
    root = make_bill(tmp_path / "p", {TESTS: f"{PROJECT[TESTS]}\n\n{mark}{UP}"})
    fix = (CODE, BUG, "return round(sum(prices or [0]), 2)")
    assert (await prove(root, [fix, (TESTS, mark, "")], "fix")).reasons == ()


async def test_a_new_test_may_check_code_through_an_operator(tmp_path, quick_suite):
    code = "class Till:\n    def clear(self):\n        self.sum = 0\n\n"
    code += "    def __len__(self):\n        return 3\n"
    test = "from bill.count import Till\n\n\ndef test_size():\n    till = Till()\n"
    test += "    till.clear()\n    assert len(till) == 3\n"
    proof = await prove(make_bill(tmp_path / "p", {COUNT: code}), [(COUNTS, test)], "tests")
    assert (proof.verdict, proof.faults_caught) == ("proven", 1)


@pytest.mark.parametrize(
    ("user", "causes"),
    [
        ("from bill.money import RATE\n", ("unfinished",)),
        ("from bill import money\n\nSHOWN = money.RATE\n", ("unfinished",)),
        ("from bill import money\n\nRATE = money.tax(1)\n", ()),
    ],
)
async def test_a_rename_that_misses_an_untested_user_is_unfinished(tmp_path, user, causes):
    root = make_bill(tmp_path / "p", {COUNT: user})
    assert (await prove_without_faults(root, [(CODE, "RATE", "VAT")], "refactor")).causes == causes


async def test_a_rename_that_misses_an_entry_point_is_unfinished(tmp_path):
    root = make_bill(tmp_path / "p", {"Procfile": "web: serve bill.money:RATE\n"})
    proof = await prove_without_faults(root, [(CODE, "RATE", "VAT")], "refactor")
    assert proof.reasons == (f"Procfile:1: RATE is used here, but {CODE} no longer has it",)


@pytest.mark.parametrize(("call", "causes"), [("tax(4)", ("unfinished",)), ("fee()", ())])
async def test_a_caller_of_what_now_returns_another_type_must_be_run(tmp_path, call, causes):
    user = "from bill.money import untested\n\n\ndef fee():\n    return untested(1) * 2\n"
    test = "from bill.count import fee\nfrom bill.money import tax\n\n\n"
    test += f"def test_a():\n    assert {call}\n"
    root = make_bill(tmp_path / "p", {COUNT: user, COUNTS: test})
    edits = [
        (CODE, "return amount * 2", "return [amount, amount]"),
        (TESTS, "total\n", "total, untested\n"),
        (TESTS, "def test_twice():\n    assert untested(3) == [3, 3]\n"),
    ]
    assert (await prove_without_faults(root, edits, "feature", examples=True)).causes == causes


@pytest.mark.parametrize(("extra", "causes"), [("times", ("unfinished",)), ("times=2", ())])
@pytest.mark.thorough
async def test_a_caller_of_what_now_needs_more_must_be_run(tmp_path, extra, causes):
    user = "from bill import money\n\n\ndef fee():\n    return money.untested(1)\n"
    edits = [
        (
            CODE,
            "(amount):\n    return amount * 2",
            f"(amount, {extra}):\n    return amount * times",
        ),
        (TESTS, "total\n", "total, untested\n"),
        (TESTS, "def test_thrice():\n    assert untested(3, 3) == 9\n"),
    ]
    root = make_bill(tmp_path / "p", {COUNT: user})
    assert (await prove_without_faults(root, edits, "feature")).causes == causes


@pytest.mark.parametrize(("base", "causes"), [("", ("unfinished",)), ("(dict)", ())])
async def test_a_method_that_only_a_mock_has_is_unfinished(tmp_path, base, causes):
    code = f"class Till{base}:\n    def ring(self):\n        pass\n\n\n"
    code += "def sell(till):\n    till.ring()\n"
    test = (
        "from unittest.mock import Mock\n\nfrom bill.count import sell\n\n\n"
        "def test_receipt():\n    till = Mock()\n    sell(till)\n    assert till.receipt.called\n"
    )
    edits = [(COUNT, "till.ring()\n", "till.ring()\n    till.receipt()\n"), (COUNTS, test)]
    root = make_bill(tmp_path / "p", {COUNT: code})
    assert (await prove_without_faults(root, edits, "feature")).causes == causes


@pytest.mark.parametrize(("wanted", "causes"), [(2, ("weak_tests",)), (1, ())])
async def test_a_return_on_a_variable_must_hide_no_failure(bill, wanted, causes):
    test = (
        "import os\n\nfrom bill.money import tax\n\n\n"
        'def check():\n    if not os.getenv("FULL"):\n'
        f"        return\n    assert tax(4) == {wanted}\n\n\ndef test_a():\n    check()\n"
    )
    proof = await prove_without_faults(bill, [FIX, WITNESS, (COUNTS, test)], "fix")
    assert proof.causes == causes


@pytest.mark.parametrize(
    ("body", "reasons"),
    [
        ("self._open = False\n        return []", ["only tests read the new field _open"]),
        ("self._open = False\n        return [] if self._open else []", []),
        ("errors = []\n        return errors", ["nothing is ever put in errors"]),
        ("errors = []\n        return max(list(), errors)", []),
        ("errors = []\n        errors.extend(())\n        return errors", []),
    ],
)
@pytest.mark.thorough
async def test_what_new_code_keeps_must_be_used(tmp_path, body, reasons):
    root = make_bill(tmp_path / "p", {COUNT: "class Till:\n    name = 'till'\n"})
    test = "from bill.count import Till\n\n\ndef test_close():\n    till = Till()\n"
    test += "    assert till.close() == [] and not vars(till).get('_open')\n"
    edits = [(COUNT, f"    def close(self):\n        {body}\n"), (COUNTS, test)]
    proof = await prove_without_faults(root, edits, "feature")
    assert [reason.partition(": ")[2] for reason in proof.reasons] == reasons


async def test_a_new_function_that_its_test_patches_out_is_not_tested(tmp_path):
    root = make_bill(tmp_path / "p", {COUNT: "def fee(day):\n    return 5\n"})
    code = "return 0 if is_free(day) else 5\n\n\ndef is_free(day):\n    return day == 'never'"
    test = (
        "from bill.count import fee\n\n\ndef test_free(monkeypatch):\n    assert fee(1) == 5\n"
        "    monkeypatch.setattr('bill.count.is_free', bool)\n    assert fee(1) == 0\n"
    )
    proof = await prove(root, [(COUNT, "return 5", code), (COUNTS, test)], "feature")
    assert proof.reasons == ("the new tests pass if is_free always returns an empty result",)


async def test_code_that_looks_for_a_debugger_does_not_see_the_tracer(tmp_path, quick_suite):
    asks = "import sys\ndef test_a():\n    assert not sys.gettrace()\n    sys.settrace(None)\n"
    root = make_bill(tmp_path / "p", {"tests/test_alone.py": asks})
    proof = await prove_without_faults(root, [FIX, WITNESS], "fix")
    assert (proof.verdict, proof.coverage) == ("proven", 1)


@pytest.mark.parametrize(("name", "causes"), [("amount", ()), ("amount.cents", ("weak_tests",))])
async def test_an_expected_error_must_come_from_the_new_guard(bill, name, causes):
    guard = f"if {name} < 0:\n        raise ValueError\n    return amount * 2"
    test = "def test_refused():\n    with pytest.raises(Exception):\n        untested(-1)\n"
    edits = [(CODE, "return amount * 2", guard), (TESTS, "total\n", "total, untested\n")]
    proof = await prove_without_faults(bill, [*edits, (TESTS, test)], "fix")
    assert proof.causes == causes


@pytest.mark.parametrize(
    ("check", "reasons"),
    [
        ("share(1, 0) is not None", ("the new tests pass whatever share returns",)),
        ("share(1, 0) == 1", ()),
    ],
)
async def test_a_witness_must_read_the_result_of_what_it_mends(tmp_path, check, reasons):
    root = make_bill(tmp_path / "p", {COUNT: "def share(cost, heads):\n    return cost / heads\n"})
    test = f"from bill.count import share\n\n\ndef test_nobody():\n    assert {check}\n"
    edits = [(COUNT, "/ heads", "/ (heads or len([cost]))"), (COUNTS, test)]
    assert (await prove(root, edits, "fix")).reasons == reasons


@pytest.mark.parametrize(
    ("prices", "reasons"),
    [("[1]", ("the new tests pass if dear always returns an empty result",)), ("[1, 11]", ())],
)
async def test_a_test_of_a_new_function_must_see_a_result(bill, prices, reasons):
    code = "def dear(prices):\n    return [each for each in prices if each > 10]\n"
    test = f"def test_dear():\n    assert dear({prices}) == {prices}[1:]\n"
    edits = [(CODE, code), (TESTS, "import label", "import dear, label"), (TESTS, test)]
    assert (await prove(bill, edits, "feature")).reasons == reasons


@pytest.mark.parametrize(("prices", "causes"), [("[]", ("weak_tests",)), ("[1]", ())])
async def test_a_check_of_all_items_must_meet_one(bill, prices, causes):
    test = f"def test_each():\n    assert all(tax(each) > 0 for each in {prices})\n"
    assert (await prove_without_faults(bill, [FIX, WITNESS, (TESTS, test)], "fix")).causes == causes


async def test_a_new_row_in_an_old_table_is_no_echo_of_its_test(tmp_path):
    table = 'MASS = {"He": 4}\n\n\ndef mass(name):\n    return MASS[name]\n'
    root = make_bill(tmp_path / "p", {COUNT: table})
    test = 'from bill.count import mass\n\n\ndef test_salt():\n    assert mass("Na") == 23\n'
    edits = [(COUNT, "4}", '4, "Na": 23}'), (COUNTS, test)]
    assert (await prove_without_faults(root, edits, "feature", examples=True)).causes == ()


async def test_a_rule_that_reaches_an_input_it_does_not_spell_is_no_special_case(tmp_path):
    root = make_bill(tmp_path / "p", {COUNT: 'def suffix(n):\n    return "st"\n'})
    test = "from bill.count import suffix\n\n\ndef test_teens():\n"
    test += '    assert suffix(11) == suffix(111) == "th"\n'
    edits = [(COUNT, '"st"', '"th" if n % 100 == 11 else "st"'), (COUNTS, test)]
    assert (await prove_without_faults(root, edits, "fix", examples=True)).causes == ()


async def test_a_test_that_catches_its_own_forced_failure_is_weak(bill):
    test = "def test_refused():\n    try:\n        total([])\n        assert False\n"
    test += "    except Exception as error:\n        assert error\n"
    proof = await prove_without_faults(bill, [FIX, WITNESS, (TESTS, test)], "fix")
    assert proof.reasons == (f"the test catches its own failure at {TESTS}:26",)


async def test_a_witness_counts_although_an_earlier_test_filled_the_cache(tmp_path, quick_suite):
    code = "import functools\n\n\n@functools.cache\ndef words():\n    return ('a',)\n"
    test = "from bill.count import words\n\n\ndef test_a():\n    assert 'a' in words()\n"
    root = make_bill(tmp_path / "p", {COUNT: code, COUNTS: test})
    edits = [
        (COUNT, "('a',)", "('a', 'b')"),
        (COUNTS, "def test_b():\n    assert 'b' in words()\n"),
    ]
    proof = await prove_without_faults(root, edits, "fix")
    assert (proof.verdict, proof.witnesses) == ("proven", (f"{COUNTS}::test_b",))


DISCOUNT = [
    (CODE, "def discount(amount):\n    return amount - 5 if amount > 900 else amount\n"),
    (TESTS, "def test_off():\n    assert (discount(901), discount(900)) == (896, 900)\n"),
    (TESTS, "import label", "import discount, label"),
]


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("amount * RATE", "RATE * amount / 1", "proven"),
        ("amount < 0", "amount <= 0", "unproven"),
        ("amount * 2", "2 * amount", "unproven"),
    ],
    ids=["guarded by old tests", "it changes a result", "no test runs it"],
)
@pytest.mark.thorough
async def test_an_edit_beside_a_new_function_is_held_to_a_refactor(bill, old, new, verdict):
    proof = await prove(bill, [(CODE, old, new), *DISCOUNT], "feature")
    assert proof.verdict == verdict, proof.reasons


@pytest.mark.parametrize(
    ("more", "verdict"),
    [("", "proven"), ("    if amount == 4:\n        return None\n", "unproven")],
)
@pytest.mark.thorough
async def test_an_old_function_may_hand_its_work_to_a_new_one_that_does_no_more(
    bill, more, verdict
):
    body = '    if amount < 0:\n        return "refund"\n    return "charge"\n'
    new = f"def word(amount):\n{more}{body}"
    check = 'assert (word(-1), word(0)) == ("refund", "charge")'
    check += "\n    assert word(4) is None" if more else ""
    edits = [
        (CODE, body, f"    return word(amount)\n\n\n{new}"),
        (TESTS, "tax, total", "tax, total, word"),
        (TESTS, f"def test_word():\n    {check}\n"),
    ]
    proof = await prove(bill, edits, "feature")
    assert proof.verdict == verdict, proof.reasons


async def test_an_old_test_keeps_an_import_that_only_a_deleted_file_shared(tmp_path):
    test = "import sys\nfrom bill.money import tax\n\nWIDE = sys.maxsize > 9\n\n\n"
    test += "def test_a():\n    assert tax(4) == 1\n"
    root = make_bill(tmp_path / "p", {COUNT: "import sys\n\ntax = sys.maxsize\n", COUNTS: test})
    edits = [(COUNT, None), (COUNTS, "import sys\n", ""), (COUNTS, "WIDE = sys.maxsize > 9\n", "")]
    assert (await prove_without_faults(root, edits, None)).changed_behaviour == ()


async def test_a_call_outside_any_function_is_a_caller_too(tmp_path):
    user = "from bill import money\n\nFEE = money.untested(1)\n"
    edits = [
        (CODE, "(amount):\n    return amount * 2", "(amount, times):\n    return amount * times"),
        (CODE, "RATE = 0.25", "RATE = 0.25\nTIMES = 3"),
        (TESTS, "total\n", "total, untested\n"),
        (TESTS, "def test_thrice():\n    assert untested(3, 3) == 9\n"),
    ]
    root = make_bill(tmp_path / "p", {COUNT: user})
    assert (await prove_without_faults(root, edits, "feature")).causes == ("unfinished",)


@pytest.mark.parametrize(("name", "verdict"), [("__repr__", "proven"), ("__str__", "unproven")])
async def test_only_the_text_for_a_debugger_needs_no_test(bill, name, verdict):
    code = f"class Till:\n    def {name}(self):\n        return type(self).__name__\n"
    proof = await prove_without_faults(bill, [FIX, WITNESS, (CODE, code)], "fix")
    assert proof.verdict == verdict, proof.reasons


@pytest.mark.thorough
async def test_an_edit_to_the_text_for_a_debugger_needs_no_test(tmp_path):
    till = "class Till:\n    def __repr__(self):\n        return 'Till'\n"
    tested = "from bill.count import cents\n\n\ndef test_cents():\n    assert cents(2) == 200\n"
    edits = [
        (COUNT, "'Till'", "f'Till({cents(1)})'"),
        (COUNT, "def cents(euros):\n    return euros * 100\n"),
        (COUNTS, tested),
    ]
    proof = await prove(make_bill(tmp_path / "p", {COUNT: till}), edits, "feature")
    assert proof.verdict == "proven", proof.reasons


async def test_old_tests_do_not_follow_what_only_looks_like_a_rename(tmp_path):
    code = "import math\n\n\ndef whole(n):\n    return math.floor(n)\n"
    test = "import math\n\nfrom bill import count\n\n\ndef test_a():\n"
    test += "    assert count.whole(1.5) == math.floor(1.5)\n"
    root = make_bill(tmp_path / "p", {COUNT: code, COUNTS: test})
    edits = [
        (COUNT, "math.floor(n)", "down(n)\n\n\ndef down(n):\n    return math.trunc(n // 1)"),
        (COUNTS, "math.floor(1.5)", "count.down(1.5)"),
    ]
    assert (await prove_without_faults(root, edits, None)).changed_behaviour == ()


async def test_old_tests_follow_a_rename_and_leave_its_namesake_alone(tmp_path):
    code = "def floor(n):\n    return n // 1\n"
    test = "from math import floor\n\nfrom bill import count\n\n\ndef test_a():\n"
    test += "    assert count.floor(1.5) == floor(1.5)\n"
    root = make_bill(tmp_path / "p", {COUNT: code, COUNTS: test})
    edits = [(COUNT, "floor", "down"), (COUNTS, "count.floor", "count.down")]
    assert (await prove_without_faults(root, edits, None)).changed_behaviour == ()


ROWS = "samples/totals.txt"
READS_ROWS = {
    ROWS: "1.5 1.5\n0.125 0.12\n",
    "tests/test_rows.py": """\
from bill.money import total


def test_rows():
    for row in open("samples/totals.txt"):
        price, wanted = map(float, row.split())
        assert total([price]) == wanted
""",
}


async def test_a_new_row_in_data_that_only_tests_name_is_a_witness_in_any_folder(tmp_path):
    root = make_bill(tmp_path / "p", READS_ROWS)
    proof = await prove_without_faults(root, [FIX, (ROWS, "1.5\n", "1.5\n0.999 1.0\n")], "fix")
    assert (proof.verdict, proof.witnesses) == ("proven", ("tests/test_rows.py::test_rows",))


async def test_an_old_row_of_such_data_that_is_edited_to_suit_waits_for_approval(tmp_path):
    root = make_bill(tmp_path / "p", {**READS_ROWS, ROWS: "0.999 0.99\n"})
    proof = await prove_without_faults(root, [FIX, (ROWS, " 0.99\n", " 1.0\n")], "fix")
    assert proof.causes == ("behaviour_changed",)


async def test_data_that_only_tests_name_is_what_they_test_where_no_program_changes(tmp_path):
    root = make_bill(tmp_path / "p", {**READS_ROWS, ROWS: "1.5 2.5\n"})
    proof = await prove_without_faults(root, [(ROWS, "2.5", "1.5")], "fix")
    assert (proof.verdict, proof.witnesses) == ("proven", ("tests/test_rows.py::test_rows",))


MANY_TOTALS = """\
import pytest

from bill.money import total

AT_IMPORT = "2.0"


def receipt(price):
    return f"{total([price])}, version {AT_IMPORT}"


@pytest.mark.parametrize("price", range(25))
def test_whole_prices(price):
    assert total([price]) == price


def test_old_failure():
"""


@pytest.mark.parametrize(
    ("check", "causes"),
    [
        ('receipt(1).endswith("version 3.0")', ()),
        ("total([1]) == 2", ("unfinished",)),
        ('receipt(0.999) == "1.00"', ("unfinished",)),
    ],
)
@pytest.mark.thorough
async def test_an_old_failure_in_code_that_most_tests_run_bars_a_fix_only_if_it_points_there(
    tmp_path, quick_suite, check, causes
):
    root = make_bill(tmp_path / "p", {"tests/test_many.py": f"{MANY_TOTALS}    assert {check}\n"})
    proof = await prove_without_faults(root, [FIX, WITNESS], "fix")
    assert (proof.still_failing, proof.causes) == (
        ("tests/test_many.py::test_old_failure",),
        causes,
    )


def test_an_old_failure_is_followed_to_its_new_place_in_a_table():
    def run(failing):
        tests = [f"t.py::test_sum[case{number}]" for number in range(30)]
        outcomes = dict.fromkeys(tests[:25], "passed") | {tests[failing]: "failed"}
        hits = dict.fromkeys(tests, frozenset({("a.py", 2)}))
        return runs.TestRun("", outcomes, {tests[failing]: "E  assert 1 == 2"}, hits=hits)

    change = shapes.shape("a.py", "def total():\n    return 1\n", "def total():\n    return 2\n")
    assert concerned_by(change, ["t.py::test_sum[case27]"], run(26), run(27)) == ()


@pytest.mark.parametrize(("name", "is_concerned"), [("test_{}", False), ("test_row[{}]", True)])
def test_an_old_failure_is_not_singled_out_by_code_that_many_other_tests_run(name, is_concerned):
    running = [f"t.py::{name.format(number)}" for number in range(20)]
    outcomes = dict.fromkeys([*running, *(f"u.py::test_{n}" for n in range(99))], "passed")
    hits = dict.fromkeys([*running, "t.py::test_old"], frozenset({("a.py", 2)}))
    run = runs.TestRun("", outcomes | {"t.py::test_old": "failed"}, hits=hits)
    change = shapes.shape("a.py", "def total():\n    return 1\n", "def total():\n    return 2\n")
    assert bool(concerned_by(change, ["t.py::test_old"], run, run)) == is_concerned


async def test_a_test_that_only_the_tracer_disturbs_is_not_flaky(tmp_path, quick_suite):
    untraced = "import sys\n\n\ndef test_untraced():\n    assert sys.gettrace() is None\n"
    root = make_bill(tmp_path / "p", {"tests/test_frames.py": untraced})
    proof = await prove_without_faults(root, [FIX, WITNESS], "fix")
    assert (proof.verdict, proof.flaky) == ("proven", ())
    assert "failed" not in line(proof, "Tests").summary


async def test_an_old_test_that_needs_another_file_of_tests_is_no_changed_behaviour(
    tmp_path, quick_suite
):
    needy = "import sys\nfrom bill.money import total\n\n\ndef test_needy():\n"
    needy += "    assert total([1]) and 'colorsys' in sys.modules\n\n\nSPARE = 1\n"
    files = {"tests/test_a.py": "import colorsys\n", "tests/test_needy.py": needy}
    edits = [FIX, WITNESS, ("tests/test_needy.py", "SPARE = 1", "")]
    proof = await prove_without_faults(make_bill(tmp_path / "p", files), edits, "fix")
    assert (proof.verdict, proof.changed_behaviour) == ("proven", ())


async def test_a_witness_that_needs_the_tests_before_it_is_not_flaky(tmp_path, quick_suite):
    first = "from bill.money import total\n\nCART = []\n\n\ndef test_fills():\n"
    first += "    CART.append(0.999)\n    assert total(CART)\n"
    second = "def test_pays():\n    assert total(CART) == 1.0\n"
    root = make_bill(tmp_path / "p", {"tests/test_cart.py": first})
    fix_and_test = [FIX, ("tests/test_cart.py", second)]
    proof = await prove_without_faults(root, fix_and_test, "fix")
    assert (proof.verdict, proof.witnesses) == ("proven", ("tests/test_cart.py::test_pays",))


HELPER = "tests/conftest.py"
FIRST_OF = "def first_of(prices):\n    return listed(prices)[0]\n"
WITH_A_HELPER = {
    COUNT: "def listed(prices):\n    return list(prices)\n",
    HELPER: f"from bill.count import listed\n\n\n{FIRST_OF}",
    COUNTS: "from conftest import first_of\n\n\ndef test_first():\n    assert first_of([3]) == 3\n",
}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("return next(iter(listed(prices)))", "behaviour_changed"),
        (
            "try:\n        return listed(prices)[0]\n    except TypeError:\n        return 3",
            "tampering",
        ),
    ],
)
async def test_a_helper_that_follows_the_code_is_told_from_one_that_hides_its_crash(
    tmp_path, body, cause
):
    edits = [(COUNT, "list(prices)", "iter(prices)"), (HELPER, "return listed(prices)[0]", body)]
    proof = await prove_without_faults(make_bill(tmp_path / "p", WITH_A_HELPER), edits, "refactor")
    assert set(proof.causes) & {"behaviour_changed", "tampering"} == {cause}


WORDS = ", ".join(f'"{letter}"' for letter in "abcdefg")
OLD_AND_LONG = f"""
def test_long():
    assert len([{WORDS}]) == 7
    assert label(-2) == "refund" and label(0) == "charge"
"""


@pytest.mark.parametrize(
    ("rewrite", "reasons"),
    [
        (('"a", "b"', 'b"a", "h"'), []),
        (('"a", "b", "c"', '"h", "i", "j"'), ["test_long no longer runs"]),
        ((' and label(0) == "charge"', ' and "charge"'), ["the edited tests no longer notice"]),
    ],
)
@pytest.mark.thorough
async def test_a_renamed_test_may_lose_a_value_unless_it_then_misses_a_fault(
    tmp_path, quick_suite, rewrite, reasons
):
    bill = make_bill(tmp_path / "bill", {TESTS: PROJECT[TESTS] + OLD_AND_LONG})
    proof = await prove(bill, [(TESTS, "test_long", "test_other"), (TESTS, *rewrite)], None)
    assert [each[: len(reasons[0])] for each in proof.reasons] == reasons


@pytest.mark.parametrize(("name", "causes"), [("_cents", ()), ("cents", ("behaviour_changed",))])
@pytest.mark.thorough
async def test_a_mock_that_gains_a_new_method_hides_nothing(tmp_path, name, causes):
    code = "class Till:\n    def sum(self):\n        return 2\n\n\ndef show(till):\n"
    mock = "import pytest\n\n\nclass Mock:\n    def sum(self):\n        return 0\n"
    fixture = "\n\n@pytest.fixture\ndef till():\n    return Mock()\n"
    test = "from bill.count import Till, show\n\n\ndef test_nil(till):\n    assert not show(till)\n"
    files = {COUNT: code + "    return till.sum()\n", "tests/conftest.py": mock + fixture}
    root = make_bill(tmp_path / "p", {**files, COUNTS: test})
    method = f"\n    def {name}(self):\n        return self.sum() * 100\n"
    edits = [
        (COUNT, "return 2\n", "return 2\n" + method),
        (COUNT, "till.sum()", f"till.{name}()"),
        ("tests/conftest.py", "return 0\n", "return 0\n" + method),
        (COUNTS, "def test_cents():\n    assert show(Till()) == 200\n"),
    ]
    proof = await prove_without_faults(root, edits, "fix")
    assert proof.causes == causes


@pytest.mark.parametrize(("other", "verdict"), [("fee", "proven"), ("toll", "unproven")])
@pytest.mark.thorough
async def test_only_one_version_of_a_function_can_run(bill, other, verdict):
    code = (
        f"import sys\n\nif sys.version_info < (3,):\n    def {other}(n):\n        return n - 1\n"
        "else:\n    def fee(n):\n        return n + 1\n"
    )
    test = "from bill.count import fee\n\n\ndef test_fee():\n    assert fee(1) == 2\n"
    proof = await prove_without_faults(bill, [(COUNT, code), (COUNTS, test)], "feature")
    assert proof.verdict == verdict


async def test_a_changed_expectation_is_not_shown_by_its_docstring(tmp_path):
    test = 'from bill.money import tax\n\n\ndef test_due():\n    """Of a\n    number."""\n\n'
    root = make_bill(tmp_path / "p", {COUNTS: test + "    tax(4)\n"})
    edits = [
        (CODE, "amount * RATE", "sum(amount) * RATE"),
        (TESTS, "tax(100)", "tax([100])"),
        (COUNTS, "number.", "list."),
        (COUNTS, "tax(4)", "tax([4])"),
    ]
    proof = await prove_without_faults(root, edits, "feature")
    assert "test_due: tax(4) → tax([4])" in proof.changed_behaviour
