"""An experiment gets time for the tests that it runs, and not for the whole suite."""

import pytest

from kourai_tui.proof.runners import formats
from kourai_tui.proof.runners.runs import Plan, TestRun
from kourai_tui.proof.trial import Trial
from tests.proof.test_reach import FIX
from tests.support.changes import make_bill, prove, prove_without_faults


@pytest.mark.parametrize(
    ("durations", "plan", "seconds"),
    [
        ({}, Plan.only(["a.py::one"]), 60),
        ({"a.py::one[1]": 1, "a.py::one[2]": 2, "b.py::two": 50}, Plan.only(["a.py::one"]), 10),
        ({"a.py::one": 1, "b.py::two": 50}, Plan(), 60),
        ({"shop": 2, "shop/db": 55, "shop/web": 40}, Plan.only(["shop::TestOne"]), 7),
        ({"shop": 2, "shop/db": 55, "shop/web": 40}, Plan(), 60),
    ],
    ids=["unknown", "one by one", "all", "side by side", "all side by side"],
)
def test_the_tests_that_are_left_out_do_not_count(durations, plan, seconds):
    assert TestRun("", seconds=60, durations=durations).seconds_for(plan) == seconds


def test_go_tells_how_long_each_package_took():
    printed = (
        '{"Action":"pass","Package":"shop","Test":"TestOne","Elapsed":0.5}\n'
        '{"Action":"pass","Package":"shop","Elapsed":1.25}\n'
    )
    assert formats.durations(printed) == {"shop": 1.25}


@pytest.mark.slow
async def test_pytest_tells_how_long_each_test_took(tmp_path, quick_suite, monkeypatch):
    runs = []
    run = Trial.run

    async def noting(self, tree, plan, **options):
        runs.append(await run(self, tree, plan, **options))
        return runs[-1]

    monkeypatch.setattr(Trial, "run", noting)
    await prove_without_faults(make_bill(tmp_path / "p"), FIX, "fix")
    assert runs[0].durations.keys() == runs[0].outcomes.keys()
    assert all(runs[0].durations.values())


@pytest.mark.slow
@pytest.mark.thorough
async def test_no_fault_is_caught_by_waiting_for_what_an_earlier_test_loads(tmp_path, quick_suite):
    rates = "import functools\nimport time\n\n\n@functools.cache\ndef rate():\n"
    rates += "    time.sleep(3.5)\n    return 10\n"
    files = {
        "src/bill/rates.py": rates,
        "tests/test_a.py": "from bill.rates import rate\n\n\ndef test_rate():\n    assert rate()\n",
    }
    edits = [
        ("src/bill/rates.py", "def fee(cents):\n    return cents // rate()\n"),
        ("tests/test_z.py", "from bill.rates import fee\n\n\ndef test_fee():\n    fee(2000)\n"),
    ]
    proof = await prove(make_bill(tmp_path / "p", files), edits, "feature")
    assert "weak_tests" in proof.causes
