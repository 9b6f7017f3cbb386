"""A test that fails for another reason than an experiment's is not taken for its result."""

import pytest

from tests.proof.test_reach import FIX
from tests.support.changes import (
    BUG,
    CODE,
    PROJECT,
    TESTS,
    make_bill,
    prove,
    prove_without_faults,
)

pytestmark = pytest.mark.slow

SHELF = "src/bill/shelf.py"
SHELF_TESTS = "tests/test_shelf.py"


def stocked(root, second_test):
    """A project whose second test of the shelf needs what the first one puts on it."""
    code = "ITEMS = {}\n\n\ndef stock(name, price):\n    ITEMS[name] = price\n\n\n"
    code += "def gross(name):\n    return ITEMS[name] + ITEMS[name] // 5\n"
    tests = "from bill import shelf\n\n\ndef test_first():\n    shelf.stock('tea', 30)\n\n\n"
    tests += f"def test_second():\n    {second_test}\n"
    return make_bill(root, {SHELF: code, SHELF_TESTS: tests})


@pytest.mark.parametrize(
    ("tip", "verdict", "failing"),
    [(0, "proven", ()), (1, "failed", (f"{SHELF_TESTS}::test_second",))],
)
async def test_a_test_that_needs_the_one_before_it_is_neither_flaky_nor_an_old_failure(
    tmp_path, each_path, tip, verdict, failing
):
    root = stocked(tmp_path / "p", "assert shelf.gross('tea') == 36")
    new_test = "from bill import shelf\n\n\ndef test_tip():\n    shelf.stock('pie', 5)\n"
    edits = [
        (SHELF, "gross(name):\n    return", f"gross(name, tip={tip}):\n    return tip +"),
        ("tests/test_tip.py", new_test + "    assert shelf.gross('pie', 2) == 8\n"),
    ]
    proof = await prove_without_faults(root, edits, "feature")
    assert (proof.verdict, proof.newly_failing) == (verdict, failing)
    assert proof.flaky == proof.still_failing == ()


@pytest.mark.parametrize(
    ("second_test", "causes"),
    [
        ("shelf.gross('tea')", ("weak_tests",)),
        pytest.param("assert shelf.gross('tea') == 36", (), marks=pytest.mark.thorough),
    ],
)
async def test_a_test_catches_no_fault_by_failing_alone(tmp_path, quick_suite, second_test, causes):
    root = stocked(tmp_path / "p", second_test)
    edits = [(SHELF, "ITEMS[name] + ITEMS[name] // 5", "ITEMS[name] * 6 // 5")]
    assert (await prove(root, edits, "refactor")).causes == causes


@pytest.mark.thorough
async def test_a_check_of_all_items_may_find_those_that_an_earlier_test_left(tmp_path, quick_suite):
    root = stocked(tmp_path / "p", "assert shelf.ITEMS")
    of_all = "def test_all():\n    assert all(price > 0 for price in shelf.ITEMS.values())\n"
    proof = await prove_without_faults(root, [*FIX, (SHELF_TESTS, of_all)], "fix")
    assert proof.reasons == ()


@pytest.mark.parametrize("body", ["assert False", "pytest.skip('on another system')"])
async def test_an_old_failure_or_skip_stays_old_in_a_renamed_file(tmp_path, each_path, body):
    tests = f"{PROJECT[TESTS]}\n\ndef test_other():\n    {body}\n"
    root = make_bill(tmp_path / "p", {TESTS: tests})
    proof = await prove_without_faults(root, [(TESTS, None), ("tests/test_sum.py", tests)], "tests")
    assert (proof.verdict, proof.reasons) == ("proven", ())


@pytest.mark.thorough
async def test_a_file_that_never_loaded_hides_no_dropped_guard(tmp_path, quick_suite):
    guard = "    if not prices:\n        raise ValueError\n"
    files = {
        CODE: PROJECT[CODE].replace(f"    {BUG}", f"{guard}    {BUG}"),
        "tests/test_old.py": "from bill.money import gone\n",
    }
    root = make_bill(tmp_path / "p", files)
    proof = await prove_without_faults(root, [(CODE, guard, ""), *FIX], "fix")
    assert proof.reasons == (f"no test meets the early exit that went from {CODE}:6",)


@pytest.mark.parametrize(
    ("call", "causes"),
    [
        ("size(Box())", ()),
        pytest.param("Box().count()", ("no_witness",), marks=pytest.mark.thorough),
    ],
)
async def test_a_name_that_the_old_program_itself_lacks_is_a_crash(
    tmp_path, quick_suite, call, causes
):
    code = "def size(box):\n    return box.count()\n\n\nclass Box:\n    items = [1]\n"
    root = make_bill(tmp_path / "p", {"src/bill/box.py": code})
    test = f"from bill.box import Box, size\n\n\ndef test_size():\n    assert {call} == 1\n"
    edits = [
        ("src/bill/box.py", "    def count(self):\n        return len(self.items)\n"),
        ("tests/test_box.py", test + "    assert size\n"),
    ]
    assert (await prove_without_faults(root, edits, "fix")).causes == causes


@pytest.mark.parametrize(
    ("step", "causes"), [("assert find([1], 2) is None", ()), ("find([1], 2)", ("weak_tests",))]
)
async def test_a_new_test_may_expect_nothing_and_share_the_name_of_an_old_one(
    tmp_path, quick_suite, step, causes
):
    code = "def find(items, wanted):\n    return wanted if wanted in items else None\n"
    tests = "from bill.find import find\n\n\nclass TestFound:\n"
    tests += "    def test_one(self):\n        assert find([1], 1) == 1\n"
    root = make_bill(tmp_path / "p", {"src/bill/find.py": code, "tests/test_find.py": tests})
    new_test = f"class TestMissing:\n    def test_one(self):\n        {step}\n"
    assert (await prove(root, [("tests/test_find.py", new_test)], "tests")).causes == causes


RERUNS = """\
from _pytest.runner import runtestprotocol


def pytest_runtest_protocol(item, nextitem):
    if any(each.failed for each in runtestprotocol(item, log=False, nextitem=nextitem)):
        runtestprotocol(item, nextitem=nextitem)
    return True
"""


async def test_a_new_test_that_passes_only_on_a_retry_is_flaky(tmp_path):
    root = make_bill(tmp_path / "p", {"conftest.py": RERUNS})
    second_time = "TRIES = []\n\n\ndef test_warm():\n    TRIES.append(1)\n    assert TRIES[1:]\n"
    proof = await prove_without_faults(root, [*FIX, (TESTS, second_time)], "fix")
    assert proof.flaky == (f"{TESTS}::test_warm",) and "flaky" in proof.causes
