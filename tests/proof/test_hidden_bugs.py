"""Bugs beside a sound witness that no test meets: an outdated answer, work that nobody awaits."""

import pytest

from kourai_tui.proof.approval import approve
from kourai_tui.proof.mocked_fields import invented_fields
from kourai_tui.proof.shape import shape_of
from tests.support.changes import TESTS, line, make_bill, prove, written
from tests.support.programs import needs_cargo, needs_go, needs_npm
from tests.support.repos import RUSTUP, make_repo

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_suite", "go_cache")]
thorough = pytest.mark.thorough

PYTHON = {
    "pyproject.toml": "[tool.pytest.ini_options]\n",
    "shop.py": """\
class Shop:
    def __init__(self):
        self._prices = {"tea": 3}
        self.put("jam", 4)

    def price(self, item):
        return self._prices[item]

    def put(self, item, cents):
        self._prices[item] = cents

    def change(self, item, cents):
        self.put(item, cents)
""",
    "test_shop.py": """\
from shop import Shop


def test_put():
    shop = Shop()
    shop.change("tea", 5)
    assert shop.price("tea") == 5
""",
}
IN_A_FIELD = [
    ("shop.py", "3}\n", "3}\n        self._known = {}\n"),
    (
        "shop.py",
        "return self._prices[item]",
        "if item not in self._known:\n            self._known[item] = self._prices[item]\n"
        "        return self._known[item]",
    ),
]
FORGETS = ("shop.py", "[item] = cents", "[item] = cents\n        self._known.clear()")
DECORATED = [
    ("shop.py", "class Shop", "import functools\n\n\nclass Shop"),
    ("shop.py", "    def price", "    @functools.cache\n    def price"),
]
NODE = {
    "package.json": '{"scripts": {"test": "node --test"}}',
    "shop.js": """\
const prices = { tea: 3 };
function price(item) {
  return prices[item];
}
function put(item, cents) {
  prices[item] = cents;
}
async function putAll(items, store) {
  for (const item of items) await store(item);
}
module.exports = { price, put, putAll };
""",
    "shop.test.js": """\
const assert = require("node:assert");
const { price, put, putAll } = require("./shop.js");
const { test } = require("node:test");
test("put", () => { put("tea", 5); assert.equal(price("tea"), 5); });
test("all", () => putAll(["tea"], () => {}));
""",
}
NODE_CACHE = [
    ("shop.js", "function price", "const known = {};\nfunction price"),
    ("shop.js", "return prices[item];", "known[item] ??= prices[item];\n  return known[item];"),
]
GO = {
    "go.mod": "module shop\n\ngo 1.16\n",
    "shop.go": """\
package shop

type Shop struct {
	prices map[string]int
}

func New() *Shop { return &Shop{prices: map[string]int{"tea": 3}} }

func (s *Shop) Price(item string) int {
	return s.prices[item]
}

func (shop *Shop) Put(item string, cents int) {
	shop.prices[item] = cents
}
""",
    "shop_test.go": """\
package shop

import "testing"

func TestPut(t *testing.T) {
	shop := New()
	shop.Put("tea", 5)
	if shop.Price("tea") != 5 {
		t.Fail()
	}
}
""",
}
GO_CACHE = [
    ("shop.go", "\tprices map", "\tprices, known map"),
    ("shop.go", "{prices:", "{known: map[string]int{}, prices:"),
    (
        "shop.go",
        "return s.prices[item]",
        "if s.known[item] == 0 {\n\t\ts.known[item] = s.prices[item]\n\t}\n\treturn s.known[item]",
    ),
]
RUST = {
    "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n',
    "src/lib.rs": """\
use std::collections::HashMap;

#[derive(Default)]
pub struct Shop {
    prices: HashMap<String, u8>,
}

impl Shop {
    pub fn price(&mut self, item: &str) -> u8 {
        let cents = *self.prices.get(item).unwrap_or(&0);
        cents
    }

    pub fn put(&mut self, item: String, cents: u8) {
        self.prices.insert(item, cents);
    }
}

#[test]
fn put() {
    let mut shop = Shop::default();
    shop.put("tea".into(), 5);
    assert_eq!(shop.price("tea"), 5);
}
""",
}
RUST_CACHE = [
    ("src/lib.rs", "    prices: ", "    known: HashMap<String, u8>,\n    prices: "),
    ("src/lib.rs", "        cents\n", "        *self.known.entry(item.into()).or_insert(cents)\n"),
]


def findings(proof):
    """What the lines Names and Caches say, without the places."""
    lines = [each for each in proof.lines if each.name in ("Names", "Caches")]
    details = [detail for each in lines for detail in each.details]
    return [detail.partition(": ")[2] for detail in details]


@pytest.mark.parametrize(
    ("files", "edits", "function", "test"),
    [
        (PYTHON, IN_A_FIELD, "Shop.price", "test_put"),
        pytest.param(PYTHON, DECORATED, "Shop.price", "test_put", marks=thorough),
        pytest.param(NODE, NODE_CACHE, "price", "put", marks=[needs_npm, thorough]),
        pytest.param(GO, GO_CACHE, "Shop.Price", "TestPut", marks=[needs_go, thorough]),
        pytest.param(RUST, RUST_CACHE, "Shop.price", "put", marks=[needs_cargo, thorough]),
    ],
)
async def test_a_cache_that_no_write_clears_is_found(
    tmp_path, monkeypatch, files, edits, function, test
):
    monkeypatch.setenv("RUSTUP_HOME", RUSTUP["RUSTUP_HOME"])
    proof = await prove(make_repo(tmp_path / "p", files), edits, "refactor")
    name = function.rpartition(".")[2]
    note = f"{function} keeps an outdated answer: {test} fails after an earlier call of {name}"
    assert findings(proof) == [note] and "behaviour_changed" in proof.causes
    assert "behaviour_changed" not in approve(proof).causes
    assert note in [mark.note for mark in proof.marks]


async def test_a_cache_that_a_write_clears_is_proven(tmp_path):
    proof = await prove(make_repo(tmp_path / "p", PYTHON), [*IN_A_FIELD, FORGETS], "refactor")
    assert proof.verdict == "proven"


@pytest.mark.parametrize(
    "body",
    [
        "cents = self._prices[item]\n        self._last = cents\n        return cents",
        "if self._last:\n            return 0\n        self._last = True\n"
        "        return self._prices[item]",
        "self._last = self._last + self._prices[item]\n        return self._last",
        "if not self._last or __import__('time').time() < 0:\n"
        "            self._last = self._prices[item]\n"
        "        return self._last",
    ],
    ids=["a record", "a flag", "a running sum", "one that expires"],
)
@thorough
async def test_state_that_is_meant_to_last_is_not_questioned(tmp_path, body):
    edits = [
        ("shop.py", "3}\n", "3}\n        self._last = 0\n"),
        ("shop.py", "return self._prices[item]", body),
    ]
    assert findings(await prove(make_repo(tmp_path / "p", PYTHON), edits, "feature")) == []


@needs_npm
@thorough
async def test_a_function_that_fills_a_table_at_import_is_no_cache(tmp_path):
    table = "const prices = (function () {\n  const all = {};\n  return all;\n})();"
    size = 'test("size", () => assert(require("fs").statSync("shop.js").size < 400));\n'
    files = {
        **NODE,
        "shop.js": NODE["shop.js"].replace("const prices = { tea: 3 };", table),
        "shop.test.js": NODE["shop.test.js"] + size,
    }
    filling = "const jar = {};\n  jar[1] = 3;\n  all.jam = jar[1];\n  return jar;"
    edits = [("shop.js", "return all;", filling), ("shop.js", "// A jar.\n")]
    assert findings(await prove(make_repo(tmp_path / "p", files), edits, "refactor")) == []


LOG = """\
class Log:
    async def note(self, text):
        self.last = text


async def close(log):
    other = log
    return "closed"
"""
CLOSES = """\
def test_notes():
    import asyncio
    from unittest.mock import {mock}
    from bill.log import close
    log = {mock}()
    asyncio.run(close(log))
    log.note.assert_called_once_with("close")
"""


@pytest.mark.parametrize(
    ("step", "mock", "found"),
    [
        ('log.note("close")', "AsyncMock", ["nothing awaits this call of note, so it never runs"]),
        pytest.param('await log.note("close")', "AsyncMock", [], marks=thorough),
        # Another object's method of that name may be a plain one.
        ('other.note("close")', "AsyncMock", []),
        pytest.param('log.note("close")', "Mock", [], marks=thorough),
    ],
)
async def test_a_coroutine_must_be_awaited(tmp_path, step, mock, found):
    root = make_bill(tmp_path / "p", {"src/bill/log.py": LOG})
    edits = [
        ("src/bill/log.py", '    return "closed"', f'    {step}\n    return "closed"'),
        (TESTS, CLOSES.format(mock=mock)),
    ]
    assert findings(await prove(root, edits, "feature")) == found


@needs_npm
@pytest.mark.parametrize(
    ("loop", "found"),
    [
        (
            "items.forEach(async (item) => { await store(item); });",
            ["nothing waits for the steps of this loop, or hears of their errors"],
        ),
        pytest.param(
            "items.forEach(async (item) => { try { await store(item); } catch {} });",
            [],
            marks=thorough,
        ),
        pytest.param(
            "await Promise.all(items.map(async (item) => { await store(item); }));",
            [],
            marks=thorough,
        ),
    ],
)
async def test_a_loop_must_wait_for_its_steps(tmp_path, loop, found):
    edits = [("shop.js", "for (const item of items) await store(item);", loop)]
    assert findings(await prove(make_repo(tmp_path / "p", NODE), edits, "refactor")) == found


CHECKS = """\
def is_due(amount):
    return amount > 0


def remind(amount):
    return "pay" if is_due(amount) else "fine"


def due(amounts):
    return [each for each in amounts if is_due(each)]
"""


@pytest.mark.parametrize(
    ("amounts", "found"),
    [
        ([1], ["no test checks this call of is_due, which now returns another type"]),
        pytest.param([1, 0], [], marks=thorough),
    ],
)
async def test_a_condition_on_another_type_must_be_seen_to_fail(tmp_path, amounts, found):
    old_test = f"from bill.due import *\n\n\ndef test_due():\n    assert due({amounts}) == [1]\n"
    root = make_bill(tmp_path / "p", {"src/bill/due.py": CHECKS, "tests/test_due.py": old_test})
    edits = [
        ("src/bill/due.py", "amount > 0", 'f"pay {amount}" if amount > 0 else ""'),
        ("src/bill/due.py", '"pay" if is_due(amount) else "fine"', 'is_due(amount) or "fine"'),
        ("tests/test_due.py", 'def test_sum():\n    assert remind(2) == "pay 2"\n'),
    ]
    assert findings(await prove(root, edits, "feature")) == found


BUYER = "export interface Buyer {\n  plan: string;\n}\n"
FEE = "export function fee(buyer: Buyer) {{\n  return {};\n}}\n"
PYTHON_FEE = "class Buyer{}:\n    plan: str\n\n\ndef fee(buyer: Buyer):\n    return {}\n"


@pytest.mark.parametrize(
    ("files", "is_found"),
    [
        ({"fee.ts": FEE.format("(buyer as any).tier ? 0 : 5")}, True),
        ({"fee.py": PYTHON_FEE.format("", 'getattr(buyer, "tier", 5)'), "buyer.ts": ""}, True),
        ({"fee.py": PYTHON_FEE.format("", 'has_role(buyer, "tier")'), "buyer.ts": ""}, False),
        ({"fee.ts": FEE.format("buyer.tier") + "type Vip = Buyer & { tier: 1 };"}, False),
        ({"fee.py": PYTHON_FEE.format("(\n    Base,\n)", "buyer.tier"), "buyer.ts": ""}, False),
        ({"fee.ts": FEE.format("buyer.tier"), "buyer.ts": BUYER.replace("plan", "tier")}, False),
        ({"fee.ts": FEE.format("buyer.tier"), "README.md": "Pass a `tier`."}, False),
        (
            {"fee.ts": FEE.format("buyer.tier"), "buyer.ts": BUYER.replace("plan", "[k: string]")},
            False,
        ),
    ],
)
def test_a_field_must_be_more_than_the_tests_invention(tmp_path, files, is_found):
    root = make_repo(tmp_path / "p", {"buyer.ts": BUYER, "fee.ts": FEE.format(5)})
    test = {"fee.test.ts": 'test("free", () => expect(fee({ tier: 1 } as any)).toBe(0));\n'}
    store, tip, diffs = written(root, files | test)
    notes = [mark.note for mark in invented_fields(store, tip, shape_of(diffs))]
    assert notes == ["Buyer has no field tier, which only the tests give it"] * is_found


@needs_go
async def test_an_edited_test_that_is_no_witness_still_meets_the_faults(tmp_path):
    files = {
        "go.mod": GO["go.mod"],
        "fee.go": "package shop\n\nfunc Fee(n int) int {\n\treturn 5\n}\n",
        "fee_test.go": 'package shop\n\nimport "testing"\n\nfunc TestOld(t *testing.T) {\n}\n',
    }
    check = "\tif Fee({}) != {} {{\n\t\tt.Fail()\n\t}}\n"
    edits = [
        ("fee.go", "\treturn 5", "\tif n > 9 {\n\t\treturn 0\n\t}\n\treturn 5"),
        ("fee_test.go", "T) {\n", "T) {\n" + check.format(9, 5)),
        ("fee_test.go", "func TestFree(t *testing.T) {\n" + check.format(10, 0) + "}\n"),
    ]
    proof = await prove(make_repo(tmp_path / "p", files), edits, "fix")
    assert line(proof, "Faults").details == () and proof.faults_tried > 2
