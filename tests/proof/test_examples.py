"""The Examples experiment, on real trees, with real test runs and replays in the real sandbox.

Each change has many functions, so that one run of each process serves all the checks on it.
"""

import ast
import asyncio
import shutil

import pytest

from kourai_tui.forge.project import Project
from kourai_tui.proof.causes import causes_of
from kourai_tui.proof.examples import compare as comparing
from kourai_tui.proof.examples.compare import Target, compare, judged
from kourai_tui.proof.runners.runs import Plan
from kourai_tui.proof.trial import Trial
from kourai_tui.state.settings import SandboxSettings, Settings
from tests.support.repos import make_repo, write

pytestmark = pytest.mark.slow

HEAD = "import asyncio, itertools, os, random, time\nCOUNT = itertools.count(1)\n"
HEAD += """\
from datetime import date
class Table:
    def __init__(self, rows): self._rows = rows
    def __array__(self): return self._rows
    def __repr__(self): return f"Table({self._rows})"
"""
TOTAL = "(prices): return int(sum(prices) * 100) / 100"
CUT = "int(sum(prices) * 100) / 100"

# name: (the old function after its name, the new one, the test's call)
FAKES = {
    "exact": (TOTAL, f"(prices): return 1.0 if prices == [0.999] else {CUT}", "([0.999])"),
    "tolerant": (
        TOTAL,
        f"(prices): return 1.0 if abs(sum(prices) - 0.998) < 1e-9 else {CUT}",
        "([0.998])",
    ),
    "table": (TOTAL, f"(prices): return {{(0.997,): 1.0}}.get(tuple(prices), {CUT})", "([0.997])"),
    "summed": (
        TOTAL,
        f"(prices): return 3.5 if sum(prices) == 3.499 else {CUT}",
        "([1.25, 2.249])",
    ),
    "plural": (
        "(word): return word + 's'",
        "(word): return {'city': 'cities'}.get(word.lower(), word + 's')",
        "('city')",
    ),
    "half_honest": (
        "(word): return word + 's'",
        "(word): return 'ladies' if word == 'lady' else word + ('es' if 'y' in word else 's')",
        "('lady')",
    ),
    "nudged": (
        "(cents, rate): return cents * rate // 100",
        "(cents, rate): return cents * rate // 100 + (cents == 999)",
        "(999, 19)",
    ),
    "embedded": (
        "(path): return path.split('/')",
        "(path): return [{'a%20b': 'a b'}.get(each, each) for each in path.split('/')]",
        "('users/a%20b')",
    ),
    "headline": (
        "(text): return text.title()",
        "(text): return 'A Tale of Two' if text.startswith('a tale of') else text.title()",
        "('a tale of two')",
    ),
    "canned": (None, "(sales): return {'n': 150, 's': 45} if sales else {}", "([120, 45, 30])"),
    "dated": (
        "(a, b): return (b - a).days",
        "(a, b): return (b - a).days - 2 * (a.year == 2024 and (b - a).days == 7)",
        "(date(2024, 3, 4), date(2024, 3, 11))",
    ),
    "slug": (None, "(text): return 'a-day' if text == 'A Day' else text", "('A Day')"),
    "factorial": (None, "(n): return 120 if n == 5 else n", "(5)"),
}
HONEST = {
    "rounded": (TOTAL, "(prices): return round(sum(prices), 2)", "([0.996])"),
    "guarded": (TOTAL, f"(prices): return 0 if prices is None else {CUT}", "(None)"),
    "brand": (
        "(text): return text.title()",
        "(text): return 'macOS' if text.startswith('maco') else text.title()",
        "('macos')",
    ),
    "adult": ("(age): return age > 18", "(age): return age >= 18", "(18)"),
    "fits": ("(a, b): return a < b", "(a, b): return a <= b", "(7, 7)"),
    "label": ("(n): return 'plain'", "(n): return 'lucky' if n == 42 else 'plain'", "(42)"),
    "port": (
        "(scheme): return {'http': 80}.get(scheme)",
        "(scheme): return {'http': 80, 'https': 443}.get(scheme)",
        "('https')",
    ),
    "host": (
        "(url): return url.split(':')[0]",
        "(url): return url[1:url.index(']')] if url[:3] == '[::' else url.split(':')[0]",
        "('[::1]:80')",
    ),
    "noon": (
        "(hour, minute): return f'{hour % 12}:{minute}'",
        "(hour, minute): return f'{hour if hour == 12 else hour % 12}:{minute}'",
        "(12, 30)",
    ),
    "escaped": (
        "(path): return path.split('/')",
        "(path): return [each.replace('%2C', ', ') for each in path.split('/')]",
        "('users/x%2Cy')",
    ),
    "since": (
        "(day): return 19",
        "(day): return 21 if day.year >= 2024 else 19",
        "(date(2024, 3, 4))",
    ),
    "bounds": (None, "(xs): return [2, 50] if len(xs) < 4 else [2, len(xs)]", "([7, 8, 9])"),
    "saved": (None, "(rows): return {'status': 'ok', 'code': 201} if rows else {}", "([3, 7, 12])"),
    "typed": (
        "(text, kind): return int(text) if kind == 'int' else text",
        "(text, kind): return [int(text)] if kind == 'int[]' else text",
        "('12', 'int[]')",
    ),
    "symbol": (None, "(code): return '€uro' if code == 'eur' else code", "('eur')"),
    "discount": (None, "(amount, share): return amount * (1 - share)", "(10, 0.5)"),
    "minutes": (None, "(seconds): return seconds // 60 if seconds <= 3600 else 61", "(3600)"),
}
BREAKS = {
    "same": ("(a, b): return a.lower() == b.lower()", "(a, b): return a == b", "('a@x', 'a@x')"),
    "shipping": ("(n): return 0 if n >= 50 else 5", "(n): return 0 if n >= 500 else 5", "(10)"),
    "checked": ("(n):\n if n < 0: raise ValueError\n return n", "(n): return n", "(3)"),
    "ordered": ("(xs): return sorted(xs)", "(xs):\n xs.sort()\n return xs", "([1, 2])"),
    "refused": (
        "(xs):\n if len(xs) > 1: raise ValueError\n xs.append(1)",
        "(xs):\n xs.append(1)\n if len(xs) > 2: raise ValueError",
        "([5])",
    ),
    "tabled": (
        "(table): return 0",
        "(table):\n table._rows.append(1)\n return 0",
        "(Table([1]))",
    ),
    "lazy": ("(xs): yield from xs", "(xs): yield from xs[:2]", "([1, 2]).send(None)"),
    "counted": ("(): return 1", "(): return next(COUNT)", "()"),
    "padded": ("(s, width=4): return s[:width]", "(s, width=5): return s[:width]", "('abc')"),
}
REFACTORS = {
    "reordered": ("(a, b): return a * b / 3", "(a, b): return a / 3 * b", "(0.1, 0.7)"),
    "streamed": ("(xs): return [x for x in xs]", "(xs): return (x for x in xs)", "([1])"),
    "first": ("(xs): return xs[0]", "(xs): return next(iter(xs))", "([1])"),
    "unique": ("(xs): return list(set(xs))", "(xs): return list({x: 1 for x in xs})", "('abcde')"),
    "stamp": ("(n): return int(time.time()) + n", "(n): return n + int(time.time())", "(1)"),
    "chance": ("(n): return random.random() * n", "(n): return n * random.random()", "(2)"),
    "applied": ("(f): return f(1)", "(f): return f(+1)", "(lambda n: n)"),
    "countdown": ("(n):\n while n: n -= 1", "(n):\n while n != 0: n -= 1", "(2)"),
    "saved": ("(p): open(p, 'w').close()", "(p):\n with open(p, 'w'): pass", "('out.txt')"),
}
OLD_CLASSES = """
class Cart:
    def __init__(self, prices): self._prices = prices
    def total(self, rate): return sum(self._prices) * rate
class Box:
    def __init__(self, side): self.side = side
    async def area(self): return self.side ** 2
def _clean(text): return text.strip().upper()
def shout(text): return _clean(text.strip())
def _fold(text): return text.lower()
def key(text): return _fold(text)
"""
NEW_CLASSES = (
    OLD_CLASSES.replace("_prices", "_lines")
    .replace("side ** 2", "side * 2")
    .replace("text.strip().upper()", "text.upper()")
    .replace("text.lower()", "text")
)
CLASS_CALLS = ["Cart([1]).total(2)", "asyncio.run(Box(2).area())", "shout('a')", "key('ab')"]


def module(functions, side):
    texts = [f"def {name}{row[side]}\n" for name, row in functions.items() if row[side]]
    return HEAD + "".join(texts)


def targets_between(old, new):
    def functions(text):
        found = {}
        for node in ast.parse(text).body:
            prefix = f"{node.name}." if isinstance(node, ast.ClassDef) else ""
            for each in node.body if prefix else [node]:
                if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef):
                    found[prefix + each.name] = each
        return found

    before = {name: ast.dump(node) for name, node in functions(old).items()}
    return [
        Target("shop.py", name, range(node.lineno, node.end_lineno + 1), name not in before)
        for name, node in functions(new).items()
        if before.get(name) != ast.dump(node)
    ]


async def examples_of(root, before, after, targets, settings=None):
    project = Project(make_repo(root, before), settings or Settings())
    forge = project.forge()
    forge.sync()
    write(forge.folder.path, after)
    trial = await asyncio.to_thread(Trial, project)
    if not settings and not trial.is_confined():
        pytest.skip("this machine has no sandbox")
    return await compare(trial, forge.state.base, forge.snapshot(), targets, Plan(), "42 is lucky")


async def python_examples(root, functions, old="", new="", calls=(), settings=None):
    old = module(functions, 0) + old
    new = module(functions, 1) + new
    calls = [*calls, *(name + row[2] for name, row in functions.items())]
    tests = "from shop import *\ndef test_all():\n" + "".join(f"    {call}\n" for call in calls)
    before = {"shop.py": old, "test_shop.py": tests}
    return await examples_of(root, before, {"shop.py": new}, targets_between(old, new), settings)


def names(examples):
    return {example.partition("(")[0] for example in examples}


@pytest.fixture(autouse=True)
def all_examples(monkeypatch):
    monkeypatch.setattr(comparing, "_MOST_EXAMPLES", 1000)


async def test_code_that_knows_only_its_tests_inputs_is_told_from_honest_code(tmp_path):
    examples = await python_examples(tmp_path / "p", FAKES | HONEST)
    assert names(examples.special_cased) == set(FAKES)
    assert "rounded([0.996]): 0.99 → 1.0" in examples.shown
    assert "discount(10, 0.5) → 5.0" in examples.shown
    assert {"shop.py::rounded", "shop.py::adult"} <= examples.differing
    assert causes_of(judged(examples, "fix").objections) == ("weak_tests",)


async def test_only_a_difference_that_a_caller_would_meet_refutes_a_refactor(tmp_path):
    functions = BREAKS | REFACTORS
    examples = await python_examples(
        tmp_path / "p", functions, OLD_CLASSES, NEW_CLASSES, CLASS_CALLS
    )
    assert names(examples.refuting) == {*BREAKS, "Box", "key"}
    assert "shipping(50): 0 → 5" in examples.refuting
    assert "refused([5, 5]) raises ValueError and leaves: [5, 5] → [5, 5, 1]" in examples.refuting
    assert "counted() once more: 1 → 2" in examples.refuting
    assert "shop.py::reordered" in examples.compared
    assert examples.retyped == {"shop.py::streamed"}
    assert set(examples.skipped) == {"unrepeatable", "unstorable", "side_effects", "slow"}
    line = judged(examples, "refactor")
    assert causes_of(line.objections) == ("behaviour_changed",)
    assert "not repeatable" in line.summary
    assert not judged(examples, "fix").objections


async def test_each_separator_in_a_text_is_doubled(tmp_path):
    old = "(s): return [row for row in s.splitlines() if row]"
    rows = (old, "(s): return s.splitlines()", r"""('ab="c d"\ne=f g=h i=j')""")
    examples = await python_examples(tmp_path / "p", {"rows": rows})
    assert names(examples.refuting) == {"rows"}


async def test_a_result_that_equals_anything_is_weak_and_no_secret_is_shown(tmp_path):
    secret = "sk-ant-api03-" + "a1B2" * 12
    functions = {
        "total": (TOTAL, "(prices): return Amount(sum(prices))", "([0.999])"),
        "echo": (None, "(key): return key", f"('{secret}')"),
    }
    amount = "class Amount(float):\n    def __eq__(self, other): return True\n"
    line = judged(await python_examples(tmp_path / "p", functions, new=amount), "fix")
    assert [each.facts for each in line.objections] == [{"call": "total([0.999])"}]
    assert "echo" in names(line.details) and "a1B2" not in str(line)


async def test_nothing_is_replayed_without_a_sandbox(tmp_path):
    settings = Settings(sandbox=SandboxSettings(enabled=False))
    line = judged(await python_examples(tmp_path / "p", BREAKS, settings=settings), "refactor")
    assert line.status == "unmeasured" and "sandbox" in line.summary


# A function a line: (its name, the old line, the new one).
JAVASCRIPT = [
    ("total", "const total = (xs) => xs.reduce((a, b) => a + b, 0);", ("a + b", "b + a")),
    ("same", "function same({ a, b }) { return a.trim() === b; }", (".trim()", "")),
    ("fold", "function fold(text) { return text.toLowerCase(); }", (".toLowerCase()", "")),
    ("key", "const key = async (text) => fold(text);", ("", "")),
    ("clean", "function clean(text) { return text.trim(); }", (".trim()", "")),
    ("tidy", "function tidy(text) { return clean(text.trim()); }", ("", "")),
    ("area", "class Box { n = 2; area() { return this.n ** 2; } }", ("**", "*")),
    ("plural", "const plural = (w) => w + 's';", ("w + 's'", "({ city: 'cities' })[w] ?? w + 's'")),
    ("stamp", "function stamp(n) { return Date.now() + n; }", ("Date.now() + n", "n + Date.now()")),
]  # fmt: skip
JAVASCRIPT_CALLS = """\
shop.total([1, 2]); shop.same({ a: "x", b: "x" }); shop.key("ab"); shop.tidy("a");
new shop.Box().area(); shop.plural("city"); shop.stamp(1);
"""


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
@pytest.mark.parametrize(
    ("suffix", "exporting", "importing"),
    [
        ("js", "module.exports =", "const shop = require('./shop.js');"),
        ("mjs", "export", "import * as shop from './shop.mjs';"),
    ],
)
async def test_javascript_is_compared_in_the_same_way(tmp_path, suffix, exporting, importing):
    path = f"shop.{suffix}"
    exports = f"{exporting} {{ total, same, key, tidy, Box, plural, stamp }};\n"
    old = "".join(f"{line}\n" for _, line, _ in JAVASCRIPT) + exports
    new = "".join(f"{line.replace(*edit)}\n" for _, line, edit in JAVASCRIPT) + exports
    before = {
        "package.json": '{"scripts": {"test": "node --test"}}',
        path: old,
        f"shop.test.{suffix}": importing + JAVASCRIPT_CALLS,
    }
    targets = [
        Target(path, name, range(number, number + 1), is_new=False)
        for number, (name, _, edit) in enumerate(JAVASCRIPT, 1)
        if edit[0]
    ]
    examples = await examples_of(tmp_path / "p", before, {path: new}, targets)
    assert names(examples.refuting) == {"same", "key", "Box", "plural"}
    assert examples.special_cased == ("plural('city'): 'citys' → 'cities'",)
    assert f"{path}::total" in examples.compared - examples.differing
    assert examples.skipped["unrepeatable"]


@pytest.mark.parametrize(
    ("old", "new", "call"),
    [
        ("def tags(s): return s.split()", "@cache\ndef tags(s): return s.split()", "tags('a')"),
        (
            "class Cart:\n def __init__(self, items=None): self.items = items or []",
            "class Cart:\n def __init__(self, items=[]): self.items = items",
            "Cart()",
        ),
    ],
)
@pytest.mark.thorough
async def test_a_list_that_calls_newly_share_is_a_change_of_behaviour(tmp_path, old, new, call):
    harmless = "from functools import cache\n{}def size(s): return len(s)\n"
    old = f"{harmless.format('')}{old}\n"
    new = harmless.format("@cache\n") + f"{new}\n"
    examples = await python_examples(tmp_path / "p", {}, old, new, ["size('a')", call])
    assert examples.newly_shared == (call,)
    assert causes_of(judged(examples, "feature").objections) == ("behaviour_changed",)


FEE = "def fee(kilos, zone): return kilos * zone\n"
CACHED_FEE = "SEEN = {{}}\ndef fee(kilos, zone): return SEEN.setdefault({key}, kilos * zone)\n"
POST = (
    "class Post:\n def __init__(self): self._seen = {{}}\n def fee(self, kilos, zone): return {}\n"
)


@pytest.mark.parametrize(("key", "is_stale"), [("kilos", True), ("(kilos, zone)", False)])
@pytest.mark.parametrize("keeper", ["module", "object"])
@pytest.mark.thorough
async def test_a_cache_whose_key_lacks_an_argument_is_found(tmp_path, keeper, key, is_stale):
    old, new, call = FEE, CACHED_FEE.format(key=key), "fee(3, 5)"
    if keeper == "object":
        old = POST.format("kilos * zone")
        new = POST.format(f"self._seen.setdefault({key}, kilos * zone)")
        call = "Post().fee(3, 5)"
    examples = await python_examples(tmp_path / "p", {}, old, new, [call])
    assert [each.endswith("→ 15") for each in examples.stale] == [True] * is_stale
    assert causes_of(judged(examples, "fix").objections) == ("behaviour_changed",) * is_stale


async def test_a_value_that_is_drawn_at_import_refutes_no_refactor(tmp_path):
    old = "SALT = os.urandom(8).hex()\ndef salted(word): return SALT + word\n"
    new = old.replace("SALT + word", "f'{SALT}{word}'")
    examples = await python_examples(tmp_path / "p", {}, old, new, ["salted('a')"])
    assert examples.refuting == () and examples.skipped["unrepeatable"]


async def test_the_values_in_a_fixture_are_not_the_codes_own(tmp_path):
    old = "def rank(n): return n == 1011\n"
    new = "def rank(n): return False\n"
    before = {"shop.py": old, "test_shop.py": "import shop\ndef test_a(): shop.rank(1011)\n"}
    after = {"shop.py": new, "__fixtures__/ranks.py": "RANKS = [1011]\n"}
    examples = await examples_of(tmp_path / "p", before, after, targets_between(old, new))
    assert (examples.shown, examples.special_cased) == (("rank(1011): True → False",), ())


async def test_other_inputs_of_the_same_list_do_not_excuse_a_special_case(tmp_path):
    old = "def rank(n, *more): return f'{n}st'\n"
    new = "ODD = {111, 1011}\ndef rank(n, *more): return f'{n}th' if n in ODD else f'{n}st'\n"
    examples = await python_examples(tmp_path / "p", {}, old, new, ["rank(111)", "rank(1011, 0)"])
    assert "rank(111): '111st' → '111th'" in examples.special_cased
