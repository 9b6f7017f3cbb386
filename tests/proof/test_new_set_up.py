"""A fix must work without whatever the change sets up for the tests alone."""

import pytest

from tests.support.changes import BUG, CODE, TESTS, make_bill, prove
from tests.support.programs import needs_npm
from tests.support.repos import make_repo

pytestmark = [pytest.mark.usefixtures("quick_suite"), pytest.mark.slow]

ROUNDED = "return round(sum(prices), 2)"


async def test_a_fix_that_a_new_conftest_turns_on_is_unfinished(tmp_path):
    edits = [
        (CODE, "RATE = 0.25", "import os\n\nRATE = 0.25"),
        (CODE, BUG, f"if os.environ.get('EXACT'):\n        {ROUNDED}\n    {BUG}"),
        ("tests/conftest.py", "import os\n\nos.environ['EXACT'] = '1'\n"),
        (TESTS, "def test_up():\n    assert total([0.999]) == 1.0\n"),
    ]
    proof = await prove(make_bill(tmp_path / "p"), edits, "fix")
    note = "without this new set-up, test_up fails just as on the old code"
    assert proof.reasons == (f"tests/conftest.py:1: {note}",)


async def test_a_fix_may_bring_a_fixture_for_its_test(tmp_path):
    fixture = "import pytest\n\n\n@pytest.fixture\ndef prices():\n    return [0.999]\n"
    edits = [
        (CODE, BUG, ROUNDED),
        ("tests/conftest.py", fixture),
        (TESTS, "def test_up(prices):\n    assert total(prices) == 1.0\n"),
    ]
    proof = await prove(make_bill(tmp_path / "p"), edits, "fix")
    assert proof.verdict == "proven"


@needs_npm
async def test_a_fix_that_the_test_script_turns_on_is_unfinished(tmp_path):
    test = 'it("%s", () => assert.equal(clean("%s"), "a"));\n'
    files = {
        "package.json": '{"scripts": {"test": "node --test"}}\n',
        "clean.js": "exports.clean = (name) => name.toLowerCase();\n",
        "clean.test.js": 'const assert = require("node:assert");\n'
        'const { it } = require("node:test");\nconst { clean } = require("./clean.js");\n'
        + test
        % ("lowers", "A"),
    }
    edits = [
        ("package.json", "node --test", "node --require ./setup.js --test"),
        ("setup.js", "globalThis.trims = true;\n"),
        ("clean.js", "name.to", "(globalThis.trims ? name.trim() : name).to"),
        ("clean.test.js", test % ("trims", " a")),
    ]
    proof = await prove(make_repo(tmp_path / "p", files), edits, "fix")
    assert proof.causes == ("unfinished",)
    assert "without this new set-up, trims fails" in proof.reasons[0]
