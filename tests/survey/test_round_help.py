"""What a round tells the player: calls made from a signature, a line's flow, and grazes."""

import ast

import pytest

from kourai_tui.state.settings import Settings
from kourai_tui.survey.hunt.bearings import bearings_of
from kourai_tui.survey.hunt.clues import clue_by_hand
from kourai_tui.survey.hunt.flow import flow_of
from kourai_tui.survey.hunt.grazes import InnerStep, Variable, graze
from kourai_tui.survey.hunt.names import python_file
from kourai_tui.survey.hunt.round import open_round
from kourai_tui.survey.hunt.signatures import made_up_calls, outline_of_call
from tests.support.repos import make_repo
from tests.support.surveys import made_up_monster

SOURCE = b"""\
class ShoppingCart:
    def __init__(self, rate: float, note=""):
        self.rate = rate
    def add(self, name: "str | None", *, is_gift: bool):
        price = len(name)
        return price * self.rate
    @property
    def size(self): return 1
async def pay(cart: ShoppingCart):
    def inner(): return 2
    return cart.size
def net(a): ...
def _net(a): ...
"""
MODULE = python_file("cart.py", SOURCE, ())


@pytest.mark.parametrize(
    ("function", "line", "outline", "first_calls"),
    [
        ("ShoppingCart.__init__", 3, "ShoppingCart(rate)", ["ShoppingCart(1.5)"]),
        (
            "ShoppingCart.add",
            5,
            "ShoppingCart(rate).add(name, is_gift=is_gift)",
            [
                "ShoppingCart(1.5).add('a b', is_gift=True)",
                "cart = ShoppingCart(1.5); cart.add('a b', is_gift=True); cart",
            ],
        ),
        (
            "ShoppingCart.size",
            8,
            "ShoppingCart(rate).size",
            ["ShoppingCart(1.5).size", "cart = ShoppingCart(1.5); cart.size; cart"],
        ),
        ("pay", 10, "asyncio.run(pay(cart))", []),
        ("pay.inner", 10, "", []),
        ("net", 12, "net(a)", ["net(2)", "net('a b')"]),
        ("_net", 13, "_net(a)", []),
    ],
)
def test_calls_are_made_up_only_from_plain_values(function, line, outline, first_calls):
    monster = made_up_monster(function=function, line=line)
    assert outline_of_call(monster, MODULE) == outline
    assert made_up_calls(monster, MODULE)[:2] == first_calls


@pytest.mark.parametrize(
    ("line", "said"),
    [
        (3, "`self.rate` is read on line 6."),
        (5, "`price` is read on line 6."),
        (6, "`price` is set on line 5. `self.rate` is set on line 3."),
        (8, "`size` is used on line 11."),
        (10, ""),
    ],
)
def test_the_flow_of_a_line_names_where_its_values_are_set_and_read(line, said):
    assert flow_of(ast.parse(SOURCE), line) == said


GO = """\
package cart

func round(n int) int {
	for n > 9 {
		if n > 99 {
			n = 0
		} else {
			n--
		}
	}
	return n
}

func Total(n int) int { return round(n) }
"""
GO_TESTS = """\
package cart

func TestOther(t *testing.T) { rounded() }

func TestTotal(t *testing.T) { Total(1) }
"""


async def test_outside_python_each_maiden_helps_with_writing_the_test(tmp_path):
    root = make_repo(tmp_path / "cart", {"cart.go": GO, "cart_test.go": GO_TESTS})
    at = GO.index("--")
    place = {"path": "cart.go", "function": "round", "line": 8, "first_line": 3, "last_line": 12}
    monster = made_up_monster(
        **place, before="n--", after="n++", start=at, end=at + 2, replacement="++"
    )
    hunt = await open_round(root, Settings(), monster)
    bearings = bearings_of(monster, hunt.files)
    notes = {
        maiden: clue_by_hand(maiden, hunt, bearings=bearings, commit="abc").notes[0]
        for maiden in ("metis", "techne", "dokimasia", "mneme")
    }
    assert notes == {
        "metis": "The line is within `for n > 9`, then `else`.",
        "techne": "`TestTotal` → `Total` → `round`",
        "dokimasia": "`TestTotal`, at cart_test.go:5, uses `Total`.",
        "mneme": "Written in abc",
    }


def test_a_dropped_statement_of_several_lines_is_no_graze_by_moving_the_lines_below():
    source = b"def f():\n    log(\n        1)\n    return 2\n"
    monster = made_up_monster(start=source.index(b"log"), end=source.index(b"\n    return"))
    true = [InnerStep(line) for line in (2, 3, 2, 4, 0)]
    assert graze(monster, source, true, true, [InnerStep(line) for line in (2, 3, 0)]) == ""


def test_a_graze_shows_long_values_where_they_differ_and_skips_those_that_never_repeat():
    def run(clock, text):
        return [InnerStep(0, (Variable("now", clock), Variable("return", "x" * 40 + text)))]

    said = graze(made_up_monster(), b"", run("1", "b"), run("2", "b"), run("3", "a"))
    assert said == "a result was `…xxxxxxxxa` in one and `…xxxxxxxxb` in the other"
