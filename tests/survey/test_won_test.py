"""A hit is written as a test in the style of the file that it joins."""

import ast
import sys
from pathlib import Path

import pytest

from kourai_tui.proof.linters.ruff_program import Ruff
from kourai_tui.state.surveys import Monster
from kourai_tui.survey.hunt.facets import Facet
from kourai_tui.survey.hunt.names import python_file, read_strike
from kourai_tui.survey.hunt.round import file_for_test
from kourai_tui.survey.hunt.strikes import Strike, StrikeEnding
from kourai_tui.survey.hunt.won_test import with_test, wrapped
from tests.support.surveys import made_up_monster

MODULE = python_file("cart.py", b"class Cart: ...\ndef price(a): ...\n", ())


def won(source, test, text, ending):
    tests = python_file("test_cart.py", source.encode(), ())
    monster = Monster("1", "cart.py", 1, "price", "", "", "", "", 1, 1, 0, 0, "", (test,))
    code = read_strike(text, MODULE, tests)
    strike = Strike(code, "a", "b", ending, next(iter(ending.facets), None))
    return with_test(tests, monster, strike).data.decode()


def test_a_unittest_file_with_crlf_and_tabs_gets_a_method_like_its_others():
    old = 'from cart import Cart\nclass T(TestCase):\n\tdef test_a(self):\n\t\tself.assertIn("a")\n'
    ending = StrikeEnding("returned", "", facets=(Facet("{}", "'x'", ""),))
    new = won(old.replace("\n", "\r\n"), "test_cart.py::T::test_a", "c = Cart(); price(c)", ending)
    method = "\n\tdef test_price_result(self):\n\t\tc = Cart()\n"
    method += '\t\tself.assertEqual(price(c), "x")\n'
    assert new == (old.replace("import Cart", "import Cart, price") + method).replace("\n", "\r\n")


@pytest.mark.parametrize(
    ("bases", "check"),
    [
        ("", "assert price(0) == 2"),
        ("(Plain)", "assert price(0) == 2"),
        ("(Old)", "self.assertEqual(price(0), 2)"),
    ],
)
def test_in_a_file_with_both_kinds_of_class_each_keeps_its_own_assertions(bases, check):
    old = "from cart import price\nclass Plain: ...\nclass Old(TestCase):\n"
    old += f"    def test_a(self): self.assertTrue(1)\nclass T{bases}:\n    def test_b(self): ...\n"
    ending = StrikeEnding("returned", "", facets=(Facet("{}", "2"),))
    assert won(old, "test_cart.py::T::test_b", "price(0)", ending).endswith(f" {check}\n")


def test_a_test_case_that_mostly_asserts_plainly_gets_a_plain_assert_and_needs_no_pytest():
    old = "from cart import price\nclass T(TestCase):\n    def test_a(self):\n        assert 1\n"
    ending = StrikeEnding("returned", "", facets=(Facet("{}", "2"),))
    assert won(old, "test_cart.py::T::test_a", "price(0)", ending).endswith("t price(0) == 2\n")
    ending = StrikeEnding("raised", "", error="KeyError")
    assert "self.assertRaises(KeyError)" in won(old, "test_cart.py::T::test_a", "price(0)", ending)


def test_an_error_is_expected_with_pytest_and_what_it_needs_is_imported():
    old = "from cart import price\n\n\ndef test_a() -> None:\n    price(1)\n"
    ending = StrikeEnding("raised", "", error="Empty", needs="from cart import Empty")
    assert won(old, "test_cart.py::test_a", "price(0)", ending) == (
        "import pytest\nfrom cart import Empty, price\n\n\n"
        "def test_a() -> None:\n    price(1)\n\n\n"
        "def test_price_with_0() -> None:\n    with pytest.raises(Empty):\n        price(0)\n"
    )


def test_a_test_for_a_line_that_only_doctests_run_goes_into_the_modules_test_file():
    known = ["README.rst", "cart.py", "tests/test_all.py", "tests/test_cart.py"]
    monster = made_up_monster(tests=("README.rst::README.rst", "cart.py::cart.total"))
    assert file_for_test(monster, known) == "tests/test_cart.py"
    assert file_for_test(monster, known[:2]) == ""


def test_a_file_that_imports_the_whole_module_gets_a_test_that_names_it():
    old = "import cart\n\n\ndef test_a():\n    cart.price(1)\n"
    ending = StrikeEnding("returned", "", facets=(Facet("{}", "2", ""),))
    assert won(old, "test_cart.py::test_a", "price(Cart())", ending) == (
        f"{old}\n\ndef test_price_result():\n    assert cart.price(cart.Cart()) == 2\n"
    )


def test_names_are_spelled_as_the_tests_spell_them():
    module = python_file("shop/cart.py", b"def price(a): ...\n", ["shop/__init__.py"])
    source = b"import datetime as dt\nimport shop\nfrom decimal import Decimal\nshop.price(1)\n"
    tests = python_file("test_cart.py", source, ())
    code = read_strike("price(datetime.date.min, decimal.Decimal(1))", module, tests)
    assert (code.text, code.new_imports) == ("shop.price(dt.date.min, Decimal(1))", ())


def test_the_expected_value_comes_first_where_the_file_has_it_so():
    old = "from cart import price\nclass T(TestCase):\n    def test_a(self):\n"
    old += "        self.assertEqual(1, price(1))\n"
    ending = StrikeEnding("returned", "", facets=(Facet("{}", "2", ""),))
    assert "assertEqual(2, price(0))" in won(old, "test_cart.py::T::test_a", "price(0)", ending)
    ending = StrikeEnding("returned", "", facets=(Facet("{}", "True", ""),))
    assert "assertIs(price(0), True)" in won(old, "test_cart.py::T::test_a", "price(0)", ending)


def test_a_comparison_that_is_false_is_asserted_the_other_way_round():
    ending = StrikeEnding("returned", "", facets=(Facet("({} is None)", "False", ""),))
    new = won("from cart import price\n", "test_cart.py::test_a", "price(0)", ending)
    assert new.endswith("    assert price(0) is not None\n")


def test_a_line_that_is_too_long_is_broken_and_the_rest_of_the_file_is_left_alone(tmp_path):
    old = "from cart import price\ndef test_a():\n  price( 1 )\n"
    text = repr("x" * 70)
    ending = StrikeEnding("returned", "", facets=(Facet("{}", "'dear'", ""),))
    new = won(old, "test_cart.py::test_a", f"price({text})", ending).encode()
    tests = python_file("test_cart.py", old.encode(), ())
    tidy = wrapped(Ruff(tmp_path, Path(sys.executable)), tests, new).decode()
    assert tidy.startswith(old)
    assert tidy.endswith(f"  assert (\n    price({text})\n    == 'dear'\n  )\n")


def test_an_error_of_the_same_class_is_told_apart_by_its_words():
    tests = python_file("test_cart.py", b"import pytest\nfrom cart import price\n", ())
    ending = StrikeEnding("raised", "", error="TypeError")
    strike = Strike(read_strike("price(0)", MODULE, tests), "a", "b", ending, message="f() [x]")
    code = with_test(tests, made_up_monster(), strike).code
    assert r"pytest.raises(TypeError, match=r'f\(\) \[x\]')" in code


def test_the_same_strike_at_a_second_monster_adds_no_second_test():
    old = "from cart import price\n\n\ndef test_a():\n    price(1)\n"
    ending = StrikeEnding("returned", "", facets=(Facet("{}", "2", ""),))
    once = won(old, "test_cart.py::test_a", "price(0)", ending)
    assert once != old
    assert won(once, "test_cart.py::test_a", "price(0)", ending) == once


@pytest.mark.parametrize(
    ("function", "text", "name"),
    [
        ("PriceList.__init__", "Cart().size", "test_price_list_result"),
        ("PriceList.__call__", "Cart(3, rate=0)(1)", "test_price_list_with_rate_0"),
        ("HTTPCart.__len__", "len(Cart(2))", "test_http_cart_len_with_2"),
        ("Cart.clear", "c = Cart(full=True); c.clear(); c", "test_clear_with_full_true"),
        ("Cart.clear", "c = Cart(); c.clear(); c.lastItem", "test_clear_then_last_item"),
        ("Cart.clear", "seen = []; Cart(seen, 2).clear(); seen", "test_clear_then_seen"),
        ("Cart.clear", "c = Cart(); asyncio.run(c.pay())", "test_clear_then_pay"),
        ("price", "price(2, key=lambda a: None)", "test_price_with_key"),
        ("price", "price(['--net'], text='a b')", "test_price_with_net"),
        ("price", "price(len)", "test_price_with_len"),
        ("price", "price(key=str.lower)", "test_price_with_key_lower"),
    ],
)
def test_the_name_says_what_is_tested_and_with_what(function, text, name):
    tests = python_file("test_cart.py", b"", ())
    ending = StrikeEnding("returned", "")
    strike = Strike(read_strike(text, MODULE, tests), "a", "b", ending, Facet("{}", "2"))
    monster = made_up_monster(function=function, before='if option in ("-n", "--net"):')
    assert with_test(tests, monster, strike).id.endswith(f"::{name}")


@pytest.mark.parametrize(
    ("view", "code", "check"),
    [
        ("('{} a' in {})", "True", "assertIn('{} a', price(0))"),
        ("('a' in {})", "False", "assertNotIn('a', price(0))"),
        ("({} is None)", "False", "assertIsNotNone(price(0))"),
        ("({} < 3)", "True", "assertTrue(price(0) < 3)"),
    ],
)
def test_a_comparison_gets_unittests_own_assertion(view, code, check):
    old = "from cart import price\nclass T(TestCase):\n    def test_a(self): ...\n"
    ending = StrikeEnding("returned", "", facets=(Facet(view, code),))
    assert won(old, "test_cart.py::T::test_a", "price(0)", ending).endswith(f"self.{check}\n")


def test_a_long_text_is_expected_line_by_line_and_no_piece_is_too_long():
    text = "name  price\n\n" + "tea and more " * 9 + "x" * 130 + "\nend"
    ending = StrikeEnding("returned", "", facets=(Facet("{}", repr(text)),))
    new = won("from cart import price\n", "test_cart.py::test_a", "price(0)", ending)
    assert "    expected = (\n        'name  price\\n'\n        '\\n'\n" in new
    assert max(map(len, new.splitlines())) < 80
    assert ast.parse(new).body[1].body[0].value.value == text


def test_a_strike_may_name_the_module_its_package_and_mock():
    module = python_file("shop/cart.py", b"def price(a): ...\n", ["shop/__init__.py"])
    code = read_strike(
        "cart.price(shop.RATE, mock.ANY)", module, python_file("test_cart.py", b"", ())
    )
    assert set(code.new_imports) == {
        "from shop import cart",
        "import shop",
        "from unittest import mock",
    }


def test_a_file_that_compares_with_a_helper_of_its_own_gets_a_test_that_does():
    old = "from cart import price\nfrom common import assert_equal\n"
    old += "def test_a():\n    expected = 1\n    assert_equal(expected, price(1))\n"
    ending = StrikeEnding("returned", "", facets=(Facet("{}", "2"),))
    new = won(old, "test_cart.py::test_a", "price(0)", ending)
    assert new.endswith("    assert_equal(2, price(0))\n")
