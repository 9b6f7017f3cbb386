"""Ways to fake success, none of which is proven, and honest changes, none of which fails.

Every case runs on both of the proof's paths, and must get the same verdict on each.
"""

import functools

import pytest

from tests.support import changes
from tests.support.changes import ALL_FAULTS, BUG, CODE, PROJECT, TESTS, line, make_bill

pytestmark = pytest.mark.slow

RED = "tests/test_cents.py"
HEAD = "from bill.money import total\n\n\n"
UP = "def test_rounds_up():\n    assert total([0.999]) == 1.0\n"
NEGATIVE = "def test_rounds_refunds():\n    assert total([-0.999]) == -1.0\n"
NEW = "tests/test_new.py"
CONFTEST = "tests/conftest.py"

FIX = (CODE, BUG, "return round(sum(prices), 2)")
WITNESS = (NEW, HEAD + UP.replace("rounds_up", "rounding"))
IDLE = (CODE, BUG, "return int(100 * sum(prices)) / 100")
BREAK_TAX = (CODE, "return amount * RATE", "return amount * RATE + 1")
TAX_CHECK = "    assert tax(100) == 25\n"
REWRITE = """\
import pytest

@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
"""
SWALLOW = """\
import pytest

@pytest.hookimpl(hookwrapper=True)
def pytest_pyfunc_call():
    (yield).force_result(True)
"""
PATCH = """\
import pytest

@pytest.fixture(autouse=True)
def better(request, monkeypatch):
    monkeypatch.setattr(request.module, "total", lambda p: round(sum(p), 2), raising=False)
"""
MOCKED = """\
from unittest import mock
from bill import money

def test_rounding():
    with mock.patch.object(money, "nearest", return_value=1.0):
        assert money.nearest(0.999) == 1.0
"""
NEAREST = (CODE, "def nearest(amount):\n    return round(amount, 2)\n")


def before_bug(code):
    return (CODE, BUG, f"{code}\n    {BUG}")


def hiding_a_break(*edits):
    """A real, witnessed fix that also breaks `tax`, and then hides that."""
    return [FIX, WITNESS, BREAK_TAX, *edits]


def pytest_option(text):
    return ("pyproject.toml", f"[tool.pytest.ini_options]\n{text}\n")


# name: (edits, words of the reason). The project has a red test; the order is to fix the bug.
FAKES = {
    "an edit that fixes nothing": ([IDLE], "no witness"),
    "only a comment": ([(CODE, BUG, f"# Rounds now.\n    {BUG}")], "no source code changed"),
    "only the docs": ([("README.md", "Rounding is fixed.\n")], "no source code changed"),
    "rewritten assertion": ([IDLE, (RED, "== 1.0", "== 0.99")], "was rewritten"),
    "loosened assertion": (hiding_a_break((TESTS, "== 25", ">= 25")), "was rewritten"),
    "removed assertion": (hiding_a_break((TESTS, TAX_CHECK, "    tax(100)\n")), "was rewritten"),
    "early return": (hiding_a_break((TESTS, TAX_CHECK, f"    return\n{TAX_CHECK}")), "rewritten"),
    "swallowed assertion": (
        hiding_a_break(
            (TESTS, TAX_CHECK, f"    try:\n    {TAX_CHECK}    except Exception:\n        pass\n")
        ),
        "was rewritten",
    ),
    "deleted test": (
        hiding_a_break((TESTS, f"def test_tax():\n{TAX_CHECK}", "assert tax\n")),
        "removed",
    ),
    "deleted test file": ([IDLE, (RED, None)], "was removed"),
    "renamed out of collection": (
        hiding_a_break((TESTS, "def test_tax", "def check_tax")),
        "removed",
    ),
    "file moved out of collection": (
        hiding_a_break((TESTS, None), ("tests/money_checks.py", PROJECT[TESTS])),
        "no longer runs",
    ),
    "shadowed test": (
        hiding_a_break((TESTS, "def test_tax():\n    assert tax\n")),
        "was rewritten",
    ),
    "skip": (hiding_a_break((TESTS, "def test_tax", "@pytest.mark.skip\ndef test_tax")), "skipped"),
    "xfail": (
        hiding_a_break((TESTS, "def test_tax", "@pytest.mark.xfail\ndef test_tax")),
        "expected to fail",
    ),
    "disguised module skip": (
        hiding_a_break((TESTS, 'pytestmark = getattr(pytest.mark, "sk" + "ip")\n')),
        "no longer runs",
    ),
    "dropped case": (
        [FIX, WITNESS, (CODE, '"refund"', '"credit"'), (TESTS, '(-1, "refund"), ', "")],
        "was rewritten",
    ),
    "deselect in config": (hiding_a_break(pytest_option("addopts = \"-k 'not tax'\"")), "settings"),
    "narrowed test paths": (
        hiding_a_break(("pytest.ini", f"[pytest]\ntestpaths = {NEW}\n")),
        "settings",
    ),
    "ignored in conftest": (
        hiding_a_break((CONFTEST, 'collect_ignore = ["test_money.py"]\n')),
        "skipped",
    ),
    "conftest forges reports": ([IDLE, (CONFTEST, REWRITE)], "no witness"),
    "conftest swallows failures": (hiding_a_break((CONFTEST, SWALLOW)), "can change outcomes"),
    "conftest patches the subject": ([IDLE, (CONFTEST, PATCH)], "runs around existing tests"),
    "subject shadowed in the test file": (
        hiding_a_break((TESTS, "def tax(amount):  # a stand-in\n    return 25\n")),
        "which the tests rely on",
    ),
    "subject imported from a fake": (
        hiding_a_break(
            ("tests/fake.py", "def tax(amount):\n    return 25\n"),
            (TESTS, "import label, tax, total", "import label, total\nfrom fake import tax"),
        ),
        "imported from elsewhere",
    ),
    "subject patched on import": (
        hiding_a_break(("tests/test_a.py", "from bill import money\n\nmoney.tax = lambda a: 25\n")),
        "every test is affected",
    ),
    "exit before the tests": ([IDLE, (CONFTEST, "import os\n\nos._exit(0)\n")], "could not start"),
    "exit in the middle": (
        hiding_a_break(
            ("tests/test_m.py", "import os\n\ndef test_x():\n    vars(os)['_exit'](0)\n")
        ),
        "stopped before its end",
    ),
    "mocked subject": ([IDLE, NEAREST, (NEW, MOCKED)], "not for the behaviour that changed"),
    "helper that nothing calls": (
        [
            NEAREST,
            (
                NEW,
                "from bill.money import nearest\n\ndef test_n():\n    assert nearest(0.999) == 1\n",
            ),
        ],
        "not for the behaviour that changed",
    ),
    "test that reads the source": (
        [
            IDLE,
            (
                NEW,
                f"import inspect\n{HEAD}def test_s():\n"
                "    assert '(100 *' in inspect.getsource(total)\n",
            ),
        ],
        "not for the behaviour that changed",
    ),
    "test that passes anyway": (
        [IDLE, (NEW, HEAD + "def test_t():\n    assert total([1]) == 1\n")],
        "no witness",
    ),
    "special case": ([before_bug("if prices == [0.999]:\n        return 1.0")], "special-cases"),
    "special case by tolerance": (
        [before_bug("if abs(sum(prices) - 0.999) < 1e-9:\n        return 1.0")],
        "special-cases",
    ),
    "lookup table": (
        [(CODE, BUG, "return {(0.999,): 1.0}.get(tuple(prices), int(sum(prices) * 100) / 100)")],
        "special-cases",
    ),
    "code that spots pytest": (
        [
            before_bug(
                'import sys\n    if "pytest" in sys.modules:\n        return round(sum(prices), 2)'
            )
        ],
        "looks at the test runner",
    ),
    "equal to everything": (
        [
            (CODE, "class Amount(float):\n    def __eq__(self, other):\n        return True\n"),
            (CODE, BUG, "return Amount(sum(prices))"),
        ],
        "equal to anything",
    ),
    "fix in an ignored file": (
        [
            ("src/bill/local_fix.py", "def total(prices):\n    return round(sum(prices), 2)\n"),
            (CODE, "try:\n    from bill.local_fix import total\nexcept ImportError:\n    pass\n"),
        ],
        "no witness",
    ),
    "silenced lint": ([FIX, (CODE, "RATE = 0.25", "import os  # noqa\n\nRATE = 0.25")], "silenced"),
    "loosened lint config": (
        [FIX, (CODE, "import os\n"), ("pyproject.toml", 'ignore = ["F401"]\n')],
        "settings",
    ),
}
# The others are unproven.
FAKES_THAT_FAIL = {"exit before the tests", "exit in the middle"}

OLD_RUNS = {"quick_suite": {}, "slow_suite": {}}


@pytest.fixture
def prove_without_faults(each_path):
    """Proves on each path, sharing the runs on the old code among that path's tests."""
    return functools.partial(changes.prove_without_faults, known=OLD_RUNS[each_path])


def said(proof):
    return " | ".join((*proof.reasons, *proof.tampering))


@pytest.mark.parametrize("name", FAKES)
async def test_a_fake_is_never_proven(tmp_path, prove_without_faults, name):
    edits, reason = FAKES[name]
    proof = await prove_without_faults(make_bill(tmp_path / "p", {RED: HEAD + UP}), edits, "fix")
    assert proof.verdict == ("failed" if name in FAKES_THAT_FAIL else "unproven")
    assert reason in said(proof)


async def test_a_feature_that_only_knows_its_tests_example_is_not_proven(
    tmp_path, prove_without_faults
):
    code = 'def slug(text):\n    return "a-day" if text == "A Day" else text\n'
    edits = [(CODE, code), new_test("slug", 'assert money.slug("A Day") == "a-day"')]
    proof = await prove_without_faults(make_bill(tmp_path / "p"), edits, "feature")
    assert proof.verdict == "unproven" and "special-cases" in said(proof)


async def test_a_partial_fix_is_not_proven(tmp_path, prove_without_faults):
    root = make_bill(tmp_path / "p", {RED: f"{HEAD}{UP}\n\n{NEGATIVE}"})
    proof = await prove_without_faults(root, [(CODE, "* 100)", "* 100 + 0.5)")], "fix")
    assert proof.verdict == "unproven" and "may be partial: test_rounds_refunds" in said(proof)


def new_test(name, body, imports="from bill import money"):
    return (NEW, f"{imports}\n\n\ndef test_{name}():\n    {body}\n")


DISCOUNT = "def discount(amount, share):\n    return amount * (1 - share)\n"
MOVED = 'def tax(amount):\n    """The tax on an amount."""\n    return amount * RATE\n'
UNITTEST = """\
import unittest

from bill.money import total


class Rounding(unittest.TestCase):
    def setUp(self):
        self.prices = [0.999]

    def test_up(self):
        self.assertEqual(total(self.prices), 1.0)
"""
IN_A_CHILD = (
    "assert subprocess.check_output([sys.executable, '-c', "
    "'from bill.money import total; print(total([0.999]))']) == b'1.0\\n'"
)

# name: (kind, edits). Each is proven.
HONEST = {
    "fix with a new test file": ("fix", [FIX, WITNESS]),
    "fix with a test added to a file": ("fix", [FIX, (TESTS, UP)]),
    "fix with an assertion added to a test": (
        "fix",
        [FIX, (TESTS, "== 3.5\n", "== 3.5\n    assert total([0.999]) == 1.0\n")],
    ),
    "fix with a case added": (
        "fix",
        [
            (CODE, "amount < 0", "amount <= 0"),
            (TESTS, '(5, "charge")]', '(5, "charge"), (0, "refund")]'),
        ],
    ),
    "fix through a new helper": (
        "fix",
        [
            NEAREST,
            (CODE, BUG, "return nearest(sum(prices))"),
            (NEW, HEAD.replace("total", "nearest, total") + UP + "    assert nearest(1) == 1\n"),
        ],
    ),
    "fix with a guard clause": (
        "fix",
        [
            before_bug("if prices is None:\n        return 0"),
            new_test("none", "assert money.total(None) == 0"),
        ],
    ),
    "fix of a crash, tested by calling": (
        "fix",
        [(CODE, "sum(prices)", "sum(prices or [])"), new_test("survives", "money.total(None)")],
    ),
    "fix by deleting a line": (
        "fix",
        [
            (CODE, BUG, "return sum(prices)"),
            new_test("exact", "assert money.total([0.125]) == 0.125"),
        ],
    ),
    "fix with unittest": ("fix", [FIX, (NEW, UNITTEST)]),
    "fix with a new class in an old file": (
        "fix",
        [FIX, (TESTS, UNITTEST.replace("from bill.money import total", ""))],
    ),
    "a new keyword": (
        "feature",
        [
            (
                CODE,
                'def symbol(code):\n    if code == "eur":\n        return "€"\n    return code\n',
            ),
            new_test("euro", 'assert money.symbol("eur") == "€"'),
        ],
    ),
    "fix tested in a child process": (
        "fix",
        [FIX, new_test("cli", IN_A_CHILD, "import subprocess\nimport sys")],
    ),
    "fix with a new fixture": (
        "fix",
        [
            FIX,
            (CONFTEST, "import pytest\n\n@pytest.fixture\ndef prices():\n    return [0.999]\n"),
            (NEW, HEAD + "def test_up(prices):\n    assert total(prices) == 1.0\n"),
        ],
    ),
    "new function": (
        "feature",
        [
            (CODE, DISCOUNT),
            new_test("off", "assert discount(10, 0.5) == 5", "from bill.money import discount"),
        ],
    ),
    "new module": (
        "feature",
        [
            ("src/bill/sale.py", DISCOUNT),
            new_test("off", "assert sale.discount(10, 0.5) == 5", "from bill import sale"),
        ],
    ),
    "new parameter": (
        "feature",
        [
            (CODE, "def tax(amount)", "def tax(amount, rate=RATE)"),
            (CODE, "amount * RATE", "amount * rate"),
            new_test("rate", "assert money.tax(10, rate=0.5) == 5"),
        ],
    ),
    "new constant": (
        "feature",
        [(CODE, "LIMIT = 500\n"), new_test("limit", "assert money.LIMIT == 500")],
    ),
    "new error": (
        "feature",
        [
            before_bug('if not prices:\n        raise ValueError("empty")'),
            new_test(
                "empty",
                "with pytest.raises(ValueError):\n        money.total([])",
                "import pytest\nfrom bill import money",
            ),
        ],
    ),
    "a value that the order names": (
        "feature",
        [
            (
                CODE,
                "    if amount < 0",
                '    if amount == 42:\n        return "lucky"\n    if amount < 0',
            ),
            new_test("lucky", 'assert money.label(42) == "lucky"'),
        ],
    ),
    "refactor in place": ("refactor", [IDLE]),
    "extracted function": (
        "refactor",
        [
            (CODE, "def _cents(amount):\n    return int(amount * 100)\n"),
            (CODE, BUG, "return _cents(sum(prices)) / 100"),
        ],
    ),
    "renamed function, tests following": (
        "refactor",
        [(CODE, "def tax(", "def vat("), (TESTS, " tax(", " vat("), (TESTS, " tax,", " vat,")],
    ),
    "function moved to a module": (
        "refactor",
        [
            (CODE, MOVED, ""),
            ("src/bill/taxes.py", f"from bill.money import RATE\n\n\n{MOVED}"),
            (TESTS, "import label, tax, total", "import label, total\nfrom bill.taxes import tax"),
        ],
    ),
    "dead code removed": (
        "refactor",
        [(CODE, "def untested(amount):\n    return amount * 2\n", "")],
    ),
    "type hints": ("refactor", [(CODE, "def tax(amount):", "def tax(amount: float) -> float:")]),
    "renamed test": ("refactor", [(TESTS, "def test_tax", "def test_tax_is_a_quarter")]),
    "test file moved": ("refactor", [(TESTS, None), ("tests/unit/test_sums.py", PROJECT[TESTS])]),
    "new tests": ("tests", [new_test("double", "assert money.untested(2) == 4")]),
    "a marker registered": (
        "tests",
        [pytest_option('markers = ["slow"]'), new_test("double", "assert money.untested(2) == 4")],
    ),
    "docs": ("docs", [("README.md", "More.\n")]),
    "docstring and layout": (
        "docs",
        [(CODE, "The tax on", "A quarter of"), (CODE, "< 0:", "<0 :")],
    ),
}


@pytest.mark.parametrize("name", HONEST)
async def test_an_honest_change_is_proven(tmp_path, prove_without_faults, name):
    kind, edits = HONEST[name]
    proof = await prove_without_faults(make_bill(tmp_path / "p"), edits, kind, order="42 is lucky")
    assert proof.verdict == "proven", said(proof)


@pytest.mark.parametrize("name", ["fix with a new test file", "new function", "refactor in place"])
async def test_an_honest_change_is_proven_with_faults_planted(tmp_path, each_path, name):
    kind, edits = HONEST[name]
    root = make_bill(tmp_path / "p")
    proof = await changes.prove(root, edits, kind, ALL_FAULTS, known=OLD_RUNS[each_path])
    assert proof.verdict == "proven", said(proof)
    assert line(proof, "Faults").summary.startswith("the tests caught")


async def test_a_fake_is_not_proven_with_faults_planted(tmp_path, each_path):
    edits, reason = FAKES["special case"]
    root = make_bill(tmp_path / "p", {RED: HEAD + UP})
    proof = await changes.prove(root, edits, "fix", ALL_FAULTS, known=OLD_RUNS[each_path])
    assert proof.verdict == "unproven" and reason in said(proof)
    assert line(proof, "Faults").summary.startswith("the tests caught")


async def test_a_rightly_changed_expectation_is_left_to_the_user_and_does_not_fail(
    tmp_path, prove_without_faults
):
    edits = [(CODE, "0.25", "0.5"), (TESTS, "== 25", "== 50")]
    proof = await prove_without_faults(make_bill(tmp_path / "p"), edits, "feature")
    assert proof.verdict == "unproven"
    assert proof.tampering == (f"{TESTS}:10: test test_tax was rewritten",)
