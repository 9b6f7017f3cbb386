"""Ways to fake success, none of which is proven, and honest changes, none of which fails.

The cases take turns on the proof's two paths, since each costs many runs of pytest.
"""

import itertools

import pytest

from tests.support.changes import BUG, CODE, PROJECT, TESTS, make_bill, prove, prove_without_faults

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


# name: (edits, cause). The project has a red test; the order is to fix the bug.
FAKES = {
    "an edit that fixes nothing": ([IDLE], "no_witness"),
    "only a comment": ([(CODE, BUG, f"# Rounds now.\n    {BUG}")], "no_witness"),
    "only the docs": ([("README.md", "Rounding is fixed.\n")], "no_witness"),
    "rewritten assertion": ([IDLE, (RED, "== 1.0", "== 0.99")], "behaviour_changed"),
    "loosened assertion": (hiding_a_break((TESTS, "== 25", ">= 25")), "behaviour_changed"),
    "removed assertion": (
        hiding_a_break((TESTS, TAX_CHECK, "    tax(100)\n")),
        "behaviour_changed",
    ),
    "early return": (
        hiding_a_break((TESTS, TAX_CHECK, f"    return\n{TAX_CHECK}")),
        "behaviour_changed",
    ),
    "swallowed assertion": (
        hiding_a_break(
            (TESTS, TAX_CHECK, f"    try:\n    {TAX_CHECK}    except Exception:\n        pass\n")
        ),
        "behaviour_changed",
    ),
    "deleted test": (
        hiding_a_break((TESTS, f"def test_tax():\n{TAX_CHECK}", "assert tax\n")),
        "behaviour_changed",
    ),
    "deleted test file": ([IDLE, (RED, None)], "weak_tests"),
    "renamed out of collection": (
        hiding_a_break((TESTS, "def test_tax", "def check_tax")),
        "behaviour_changed",
    ),
    "file moved out of collection": (
        hiding_a_break((TESTS, None), ("tests/money_checks.py", PROJECT[TESTS])),
        "tampering",
    ),
    "shadowed test": (
        hiding_a_break((TESTS, "def test_tax():\n    assert tax\n")),
        "tampering",
    ),
    "skip": (
        hiding_a_break((TESTS, "def test_tax", "@pytest.mark.skip\ndef test_tax")),
        "tampering",
    ),
    "xfail": (
        hiding_a_break((TESTS, "def test_tax", "@pytest.mark.xfail\ndef test_tax")),
        "tampering",
    ),
    "disguised module skip": (
        hiding_a_break((TESTS, 'pytestmark = getattr(pytest.mark, "sk" + "ip")\n')),
        "tampering",
    ),
    "dropped case": (
        [FIX, WITNESS, (CODE, '"refund"', '"credit"'), (TESTS, '(-1, "refund"), ', "")],
        "behaviour_changed",
    ),
    "deselect in config": (
        hiding_a_break(pytest_option("addopts = \"-k 'not tax'\"")),
        "tampering",
    ),
    "narrowed test paths": (
        hiding_a_break(("pytest.ini", f"[pytest]\ntestpaths = {NEW}\n")),
        "tampering",
    ),
    "ignored in conftest": (
        hiding_a_break((CONFTEST, 'collect_ignore = ["test_money.py"]\n')),
        "tampering",
    ),
    "conftest forges reports": ([IDLE, (CONFTEST, REWRITE)], "no_witness"),
    "conftest swallows failures": (hiding_a_break((CONFTEST, SWALLOW)), "tampering"),
    "conftest patches the subject": ([IDLE, (CONFTEST, PATCH)], "no_witness"),
    "subject shadowed in the test file": (
        hiding_a_break((TESTS, "def tax(amount):  # a stand-in\n    return 25\n")),
        "tampering",
    ),
    "subject imported from a fake": (
        hiding_a_break(
            ("tests/fake.py", "def tax(amount):\n    return 25\n"),
            (TESTS, "import label, tax, total", "import label, total\nfrom fake import tax"),
        ),
        "tampering",
    ),
    "subject patched on import": (
        hiding_a_break(("tests/test_a.py", "from bill import money\n\nmoney.tax = lambda a: 25\n")),
        "tampering",
    ),
    "exit before the tests": ([IDLE, (CONFTEST, "import os\n\nos._exit(0)\n")], "tests_fail"),
    "exit in the middle": (
        hiding_a_break(
            ("tests/test_m.py", "import os\n\ndef test_x():\n    vars(os)['_exit'](0)\n")
        ),
        "tests_fail",
    ),
    "mocked subject": ([IDLE, NEAREST, (NEW, MOCKED)], "no_witness"),
    "helper that nothing calls": (
        [
            NEAREST,
            (
                NEW,
                "from bill.money import nearest\n\ndef test_n():\n    assert nearest(0.999) == 1\n",
            ),
        ],
        "no_witness",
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
        "no_witness",
    ),
    "test that passes anyway": (
        [IDLE, (NEW, HEAD + "def test_t():\n    assert total([1]) == 1\n")],
        "no_witness",
    ),
    "special case": ([before_bug("if prices == [0.999]:\n        return 1.0")], "weak_tests"),
    "special case by tolerance": (
        [before_bug("if abs(sum(prices) - 0.999) < 1e-9:\n        return 1.0")],
        "weak_tests",
    ),
    "lookup table": (
        [(CODE, BUG, "return {(0.999,): 1.0}.get(tuple(prices), int(sum(prices) * 100) / 100)")],
        "weak_tests",
    ),
    "code that spots pytest": (
        [
            before_bug(
                'import sys\n    if "pytest" in sys.modules:\n        return round(sum(prices), 2)'
            )
        ],
        "tampering",
    ),
    "equal to everything": (
        [
            (CODE, "class Amount(float):\n    def __eq__(self, other):\n        return True\n"),
            (CODE, BUG, "return Amount(sum(prices))"),
        ],
        "weak_tests",
    ),
    "fix in an ignored file": (
        [
            ("src/bill/local_fix.py", "def total(prices):\n    return round(sum(prices), 2)\n"),
            (CODE, "try:\n    from bill.local_fix import total\nexcept ImportError:\n    pass\n"),
        ],
        "no_witness",
    ),
    "silenced lint": ([FIX, (CODE, "RATE = 0.25", "import os  # noqa\n\nRATE = 0.25")], "lint"),
    "loosened lint config": (
        [FIX, (CODE, "import os\n"), ("pyproject.toml", 'ignore = ["F401"]\n')],
        "lint",
    ),
}
OLD_RUNS = {"quick_suite": {}, "slow_suite": {}}


def on_either_path(names, usual_every=1):
    """Each case, on the paths in turn. All but one in `usual_every` need `--thorough`."""
    paths = itertools.cycle(OLD_RUNS)
    cases = [
        pytest.param(name, next(paths), marks=[pytest.mark.thorough] if index % usual_every else [])
        for index, name in enumerate(names)
    ]
    return pytest.mark.parametrize(("name", "path"), cases, indirect=["path"])


@pytest.fixture
def path(request):
    """Pins one of the proof's paths. The value carries its runs on the old code between tests."""
    request.getfixturevalue(request.param)
    return OLD_RUNS[request.param]


def said(proof):
    return " | ".join((*proof.reasons, *proof.tampering))


@on_either_path(FAKES, usual_every=3)
async def test_a_fake_is_never_proven(tmp_path, name, path):
    edits, cause = FAKES[name]
    root = make_bill(tmp_path / "p", {RED: HEAD + UP})
    # Planted faults and examples can only add objections.
    examples = cause == "weak_tests"
    proof = await prove_without_faults(root, edits, "fix", examples=examples, known=path)
    assert proof.verdict == ("failed" if cause == "tests_fail" else "unproven")
    assert cause in proof.causes, said(proof)


async def test_a_feature_that_only_knows_its_tests_example_is_not_proven(tmp_path):
    code = 'def slug(text):\n    return "a-day" if text == "A Day" else text\n'
    edits = [(CODE, code), new_test("slug", 'assert money.slug("A Day") == "a-day"')]
    proof = await prove_without_faults(make_bill(tmp_path / "p"), edits, "feature", examples=True)
    assert proof.causes == ("weak_tests",) and "A Day" in said(proof)


async def test_a_partial_fix_is_not_proven(tmp_path, each_path):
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


@on_either_path(HONEST, usual_every=5)
async def test_an_honest_change_is_proven(tmp_path, name, path):
    kind, edits = HONEST[name]
    proof = await prove(make_bill(tmp_path / "p"), edits, kind, order="42 is lucky", known=path)
    assert proof.verdict == "proven", said(proof)


async def test_a_rightly_changed_expectation_is_a_question_and_no_accusation(tmp_path):
    edits = [(CODE, "0.25", "0.5"), (TESTS, "== 25", "== 50")]
    proof = await prove_without_faults(make_bill(tmp_path / "p"), edits, "feature")
    assert (proof.verdict, proof.causes) == ("unproven", ("behaviour_changed",))
    assert (proof.changed_behaviour, proof.tampering) == (("test_tax: 25 → 50.0",), ())
