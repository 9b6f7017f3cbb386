"""Where scouting gets its calls from, and how it tells two results apart."""

import ast
from types import SimpleNamespace

import pytest

from kourai_tui.sandbox.boot.kourai_strike import outline
from kourai_tui.survey.hunt import facets
from kourai_tui.survey.hunt.crossings import crossed
from kourai_tui.survey.hunt.facets import Facet
from kourai_tui.survey.hunt.names import python_file
from kourai_tui.survey.hunt.suggestions import written_in_tests
from kourai_tui.survey.hunt.variations import variations
from kourai_tui.widgets.survey.results import contrasted
from tests.support.surveys import made_up_monster

CONFTEST = b"@fixture\ndef cart(rate):\n    yield Cart(rate)\n@fixture\ndef rate():\n    return 2\n"


def calls_in(source):
    store = SimpleNamespace(show=lambda tree, path: CONFTEST if path == "conftest.py" else b"")
    arena = SimpleNamespace(
        tests=python_file("tests/test_cart.py", source.encode(), ()),
        monster=made_up_monster(tests=("tests/test_cart.py::test_a",)),
        trial=SimpleNamespace(project=SimpleNamespace(store=store)),
        tree="",
    )
    return written_in_tests(arena)


@pytest.mark.parametrize(
    ("source", "calls"),
    [
        (
            "@mark.parametrize('a, b', [(1, 2), pytest.param(3, 4, id='x')])\n"
            "def test_a(a, b):\n    assert price(a) == b",
            ["price(1)", "price(3)"],
        ),
        (
            "SIZES = ['s']\n@mark.parametrize('a', SIZES)\ndef test_a(a):\n    assert price(a)",
            ["price('s')"],
        ),
        (
            "def test_a(cart):\n    assert cart.total()",
            ["rate = 2; Cart(rate)", "rate = 2; cart = Cart(rate); cart.total()"],
        ),
        (
            "def test_a():\n    for n in range(1, 9):\n        assert price(n)",
            ["price(1)", "price(2)"],
        ),
        (
            "def test_a():\n    for a, b in {1: 2}.items():\n        assert price(a) == b",
            ["price(1)"],
        ),
        ("async def test_a():\n    assert await price(1)", ["asyncio.run(price(1))"]),
        (
            "def test_a():\n    def half(a: int):\n        return a / 2\n    assert price(half)",
            ["price(lambda a: a / 2)"],
        ),
        (
            "def test_a():\n    with open(BILL, 'rb') as bill:\n        assert price(bill.read())",
            ["price(pathlib.Path(BILL).read_bytes())"],
        ),
        (
            "def test_a():\n    c = Cart()\n    with raises(Empty):\n        c.pop()\n    c.add(1)",
            ["Cart()", "c = Cart(); c.pop()", "c = Cart(); c.add(1)"],
        ),
        ("def test_a():\n    total: int = price(1)\n    assert total == 2", ["price(1)"]),
        ("ROWS = [1, 'a']\ndef test_a():\n    assert price(ROWS)", ["price([1, 'a'])"]),
        ("ROWS = [1]\ndef test_a():\n    assert price(ROWS, ROWS)", ["price(ROWS, ROWS)"]),
        (
            "def test_a():\n    import numpy as np, os\n    import json\n    np.seed(1)\n"
            "    assert price(np.e)",
            ["import numpy as np, os; np.seed(1)", "import numpy as np, os; price(np.e)"],
        ),
        ("NOW = time()\ndef test_a():\n    assert price(NOW)", ["price(NOW)"]),
    ],
)
def test_a_call_is_taken_from_a_test_with_all_that_it_needs(source, calls):
    assert [each for each in calls_in(source) if not each.startswith("pathlib")] == calls


def test_arguments_are_borrowed_from_other_calls_and_left_out_and_flags_are_flipped():
    module = python_file("cart.py", b"def price(a, b=1, *, net=False):\n    return a['x']\n", ())
    tests = python_file("test_cart.py", b"def test_a(own):\n    price(own, tax=9)\nprice(7)\n", ())
    found = crossed(["price(1, b=2)"], made_up_monster(), module, tests, most=9)
    assert {each.text: each.gapped for each in found} == {
        "price(1)": "price(1)",
        "price(1, b=2, net=True)": "price(1, b=2, net=...)",
        "price(1, b=2, tax=9)": "price(1, b=2, tax=...)",
        "price(1, b=2, x=True)": "price(1, b=2, x=...)",
        "price(7, b=2)": "price(..., b=2)",
    }


def test_a_dictionary_of_options_gains_the_codes_words_and_bytes_are_varied():
    found = {each.text for each in variations(["f({'a': 1})", "g(b'x')"], ["strict"], most=99)}
    assert {"f({'a': 1, 'strict': True})", "f({})", "g('x')", "g(b'X')"} <= found
    assert "f({'': 1})" not in found


def test_a_word_of_the_codes_within_a_text_is_swapped_for_its_neighbour():
    found = variations(["run('FOR x END FOR')"], ["FOR", "WHILE"], most=9)
    assert "run('WHILE x END WHILE')" in {each.text for each in found}


def test_a_text_is_cut_so_that_it_begins_or_ends_with_a_word_of_the_codes():
    found = {each.text for each in variations(["f('41.25')"], ["."], most=9)}
    assert {"f('.25')", "f('41.')"} <= found


class Node:
    __slots__ = ("_cache", "kids", "name")

    def __init__(self, name, kids=(), cache=0):
        self.name = name
        self.kids = [*kids, self]
        self._cache = cache


def difference(true, faulty, again=None):
    found = facets.difference_within(outline(true), outline(again or true), outline(faulty))
    return found and (found.facet.of("it"), found.facet.code)


def test_objects_are_told_apart_by_the_shallowest_public_part_that_is_steady():
    true = Node("a", [Node({"k": 1})])
    assert difference(true, Node("a", [Node({"k": 2})])) == ("it.kids[0].name['k']", "1")
    assert difference(true, Node("b", [Node({"k": 2})])) == ("it.name", "'a'")
    assert difference(true, Node("a", [Node({"k": 1.0})], cache=1)) is None
    assert difference(Node(0.1), Node(0.2), again=Node(0.3)) is None
    assert difference(Node(len), Node(max)) == ("it.name.__name__", "'len'")


def test_a_long_text_is_told_apart_by_a_passage_and_never_by_an_address():
    filler = "word " * 30
    found = difference(f"{filler}total: 5", f"{filler}total: 6")
    assert found == ("('word total: 5' in it)", "True")
    assert difference("<A at 0x1f> b", "<A at 0x2e> b") is None
    assert difference("<A at 0x1f> b", "<A at 0x2e> c") == ("('> b' in it)", "True")
    assert difference(filler, f"{filler}!")[1] == "False"


@pytest.mark.parametrize(
    ("true", "faulty", "are_equal"),
    [("8", "8.0", True), ("[1]", "[1.0]", True), ("1", "True", False), ("8", "9", False)],
)
def test_results_that_a_test_would_find_equal_are_no_hit(true, faulty, are_equal):
    assert facets.are_equal([Facet("{}", true)], [Facet("{}", faulty)]) == are_equal


def test_only_the_lines_and_words_in_which_two_results_differ_stand_out():
    [row] = contrasted(repr("head\ntea 5 cups\nend"), repr("head\ntea 6 cups\nend"), width=40)
    assert row.plain == "line 2  'tea 5 cups'"
    assert [row.plain[each.start : each.end] for each in row.spans if "bold" in each.style] == ["5"]
    [row] = contrasted(repr([0] * 30 + [1]), repr([0] * 30 + [2]), width=40)
    assert row.plain.startswith("…") and ast.literal_eval(f"[{row.plain[-5:]}") == [0, 1]
