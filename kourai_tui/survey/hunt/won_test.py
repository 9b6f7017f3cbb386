"""Writes a hit as a test, beside the tests that reach the monster and in their style."""

import ast
import contextlib
import itertools
import re
import textwrap
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from kourai_tui.core.syntax import parsed
from kourai_tui.proof.languages import pycode
from kourai_tui.proof.linters.ruff_program import Ruff, RuffFailed
from kourai_tui.state.surveys import Monster
from kourai_tui.survey.hunt.names import PythonFile, free_names
from kourai_tui.survey.hunt.strikes import Strike

_LONG_TEXT = "expected"
_OPPOSITES: dict[type, ast.cmpop] = {ast.Is: ast.IsNot(), ast.In: ast.NotIn(), ast.Eq: ast.NotEq()}
_ASSERTIONS: dict[type, str] = {ast.Is: "Is", ast.IsNot: "IsNot", ast.In: "In", ast.NotIn: "NotIn"}
_ASSERTIONS |= {ast.Eq: "Equal", ast.NotEq: "NotEqual"}
_EQUALITY = re.compile(r"(?i)assert_?equals?$|^eq_$")
_WORDS_IN_A_NAME = 4
_LONGEST_NAME = 50
_BETWEEN_WORDS = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_QUOTED_WORDS = re.compile(r"""(["'])(-*[a-zA-Z][\w -]+)\1""")
_LONGEST_PIECE = 60
_PIECE = re.compile(r".{0,56}\n|.{1,56}$|.{24,56} |.{1,56}")
_USUAL_WIDTHS = (88, 100, 120)
_KEEP_QUOTES = "--config=format.quote-style='preserve'"
# Expressions that need no brackets before `==` or a dot.
_PLAIN = (ast.Call, ast.Attribute, ast.Subscript, ast.Name)
_SPECIAL_IN_A_PATTERN = re.compile(r"[][\\.^$*+?{}()|]")
_SIMPLE_TEXT = re.compile(r"""("(?:[^"\\]|\\.)*")|'((?:[^'"\\]|\\[^'])*)'|('(?:[^'\\]|\\.)*')""")


@dataclass(frozen=True)
class WonTest:
    """A new test, by its id and its text, and all of the file that holds it."""

    id: str
    code: str
    data: bytes


@dataclass(frozen=True)
class _Habits:
    """How a test file writes its checks.

    Attributes:
        is_unittest: Whether it checks with unittest's assertions.
        raises_by_unittest: Whether it expects errors with them.
        helper: The function with which it compares two values; empty for a plain `assert`.
        expects_first: Whether that mostly gets the expected value first.
    """

    is_unittest: bool
    raises_by_unittest: bool
    helper: str
    expects_first: bool


def with_test(tests: PythonFile, monster: Monster, strike: Strike) -> WonTest:
    """The test file with the strike as a new test, after the first test that reaches the line."""
    text = tests.data.decode(errors="surrogateescape")
    lines = text.replace("\r\n", "\n").rstrip("\n").split("\n")
    functions = pycode.functions(tests.tree)
    owner = class_for_test(monster, tests.path)
    holder = _class_named(owner, tests.tree)
    if not holder:
        owner = ""
    neighbour = _neighbour(monster, tests.path, owner, functions)

    name = _name(monster, strike, taken=text)
    body, needs = _body(strike, _habits(tests, holder))
    returns = " -> None" if neighbour and neighbour.returns else ""
    indent = _indentation(text)
    body = textwrap.indent(body.replace("\n    ", f"\n{indent}"), indent)
    code = f"def {name}({'self' if owner else ''}){returns}:\n{body}"
    if text.count('"') > text.count("'"):
        code = _SIMPLE_TEXT.sub(lambda found: found[1] or found[3] or f'"{found[2]}"', code)

    if twin := _with_same_body(code, functions):  # one strike can fell several monsters
        return WonTest(f"{tests.path}::{twin}", code, tests.data)

    margin = indent * len(owner.split("::")) if owner else ""
    gap = [""] if owner else ["", ""]
    before = neighbour or holder
    at = before.end_lineno if before and before.end_lineno else len(lines)
    lines[at:at] = [*gap, *textwrap.indent(code, margin).split("\n")]
    for statement in dict.fromkeys((*strike.code.new_imports, *needs)):
        lines = _with_import(lines, statement)
    ending = "\r\n" if "\r\n" in text else "\n"
    data = (ending.join(lines) + ending).encode(errors="surrogateescape")
    test_id = "::".join(part for part in (tests.path, owner, name) if part)
    return WonTest(test_id, code, data)


def class_for_test(monster: Monster, path: str) -> str:
    """The class of that file's first test that reaches the monster; empty if it has none."""
    first = next((test for test in monster.tests if test.startswith(f"{path}::")), "")
    return first.partition("::")[2].rpartition("::")[0]


def _class_named(owner: str, tree: ast.Module) -> ast.ClassDef | None:
    found = None
    for name in owner.split("::"):
        classes = (each for each in (found or tree).body if isinstance(each, ast.ClassDef))
        found = next((each for each in classes if each.name == name), None)
        if not found:
            break
    return found


def _is_unittest(holder: ast.ClassDef, tree: ast.Module) -> bool:
    """Whether the class has unittest's assertions. A file may hold plain classes too."""
    if "self.assert" in ast.unparse(holder):
        return True
    for base in map(ast.unparse, holder.bases):
        parent = _class_named(base, tree)
        if parent and parent.lineno < holder.lineno:
            if _is_unittest(parent, tree):
                return True
        elif "TestCase" in base or (base != "object" and "self.assert" in ast.unparse(tree)):
            return True
    return False


def _neighbour(
    monster: Monster, path: str, owner: str, functions: dict[str, pycode.Function]
) -> pycode.Function | None:
    """The first test that reaches the monster and is written in that class, not inherited."""
    names = (test.removeprefix(f"{path}::") for test in monster.tests)
    own = (name for name in names if name in functions and name.rpartition("::")[0] == owner)
    return functions.get(next(own, ""))


def _with_same_body(code: str, functions: dict[str, pycode.Function]) -> str:
    """The name of a test that already does just what this one does; empty if none does."""

    def steps(function: ast.AST) -> list[str]:
        return [ast.dump(statement) for statement in getattr(function, "body", ())]

    wanted = steps(parsed(code).body[0])
    tests = (name for name, each in functions.items() if each.name.startswith("test"))
    return next((name for name in tests if steps(functions[name]) == wanted), "")


def _indentation(text: str) -> str:
    found = re.search(r"(?m)^(?:def|class) .*:\r?\n(?:\s*\n)*([ \t]+)\S", text)
    return found[1] if found else "    "


def _name(monster: Monster, strike: Strike, taken: str) -> str:
    """Such as `test_clamp_with_5_5_9`, or after several steps `test_clear_then_pop`."""
    subject = _subject(monster.function)
    code = parsed(strike.code.text)
    *steps, read = (_last_word(each) for each in code.body)
    if strike.code.expression.isidentifier() and steps:
        is_the_subject = strike.code.steps[-1].startswith(strike.code.expression)
        read = "" if is_the_subject else _snake_case(strike.code.expression)
    words = _words_for_values(
        code, monster.before, room=_LONGEST_NAME - len(f"test_{subject}_with_")
    )
    ending = ["with", *words] if words else ["result"]
    if steps and read and read not in subject:
        ending = ["then", read]
    elif steps and steps[-1] and read:
        ending = ["twice"] if steps[-1] == read else ["after", steps[-1]]
    stem = "_".join(["test", subject, *ending])
    names = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
    return next(name for name in names if f"def {name}(" not in taken)


def _subject(function: str) -> str:
    """`Cart.add` as `add`, `PriceList.__init__` as `price_list`, `Cart.__len__` as `cart_len`."""
    *owners, name = re.sub(r"\.__(init|call|new)__$", "", function).split(".")
    parts = [*owners[-1:], name] if name.endswith("__") else [name]
    return "_".join(map(_snake_case, parts))


def _snake_case(name: str) -> str:
    return _BETWEEN_WORDS.sub("_", name.strip("_")).lower()


def _words_for_values(code: ast.Module, line: str, room: int) -> list[str]:
    """A few words from its texts that the monster's `line` has too, or its keywords, or values."""
    keywords = [node for node in ast.walk(code) if isinstance(node, ast.keyword)]
    named = [each for each in keywords if isinstance(each.value, ast.Constant)]
    constants = [node for node in ast.walk(code) if isinstance(node, ast.Constant)]
    quoted = {found[2] for found in _QUOTED_WORDS.finditer(line)}
    texts = {each.col_offset: str(each.value) for each in constants if each.value in quoted}
    texts = texts or {each.col_offset: f"{each.arg} {ast.unparse(each.value)}" for each in named}
    texts = texts or {each.col_offset: _keyword_words(each) for each in keywords if each.arg}
    texts = texts or {each.col_offset: str(each.value) for each in constants}
    texts = texts or _named_arguments(code)
    words: list[str] = []
    for _, text in sorted(texts.items(), reverse=True):
        more = re.findall(r"([a-z0-9]{1,20})[a-z0-9]*", text.lower())
        is_full = len(more + words) > _WORDS_IN_A_NAME or len("_".join(more + words)) > room
        if words and is_full:
            break
        words = more[:_WORDS_IN_A_NAME] + words
    return words


def _keyword_words(keyword: ast.keyword) -> str:
    """`key=str.lower` as `key lower`, and `key=lambda a: a` as `key`."""
    match keyword.value:
        case ast.Name(name) | ast.Attribute(attr=name) if name != keyword.arg:
            return f"{keyword.arg} {name}"
    return str(keyword.arg)


def _named_arguments(code: ast.Module) -> dict[int, str]:
    """The arguments that are names from outside, such as `len` of `f(len)`, by their columns."""
    outside = free_names(code.body)
    calls = (node for node in ast.walk(code) if isinstance(node, ast.Call))
    names = (each for call in calls for each in call.args if isinstance(each, ast.Name))
    return {each.col_offset: each.id for each in names if each.id in outside}


def _last_word(statement: ast.stmt) -> str:
    """The name that a statement calls or reads, such as `pop` of `cart.pop(1)`; else empty."""
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(ast.Name("asyncio"), "run"), [awaited])):
            return _last_word(ast.Expr(awaited))
        case ast.Expr(ast.Call(named)) | ast.Expr(ast.Attribute() as named):
            word = _snake_case(ast.unparse(named).rpartition(".")[2])
            return word if word.isidentifier() else ""
    return ""


def _body(strike: Strike, habits: _Habits) -> tuple[str, Sequence[str]]:
    """The test's statements, and the imports that its check needs."""
    expression = strike.code.expression
    ending = strike.ending
    is_unittest = habits.raises_by_unittest
    steps = list(strike.code.steps)
    if strike.facet:
        is_plain = isinstance(_expression(expression), _PLAIN)
        actual = strike.facet.of(expression if is_plain else f"({expression})")
        expected = strike.facet.code
        if pieces := _in_pieces(expected):
            steps.append("\n    ".join((f"{_LONG_TEXT} = (", *pieces)) + "\n)")
            expected = _LONG_TEXT
        check = _equality(actual, expected, habits)
        needs = [strike.facet.needs]
    else:
        check = f"with {_raising(ending.error, strike.message, is_unittest)}:\n    {expression}"
        needs = [ending.needs, "" if is_unittest else "import pytest"]
    return "\n".join([*steps, check]), [each for each in needs if each]


def _in_pieces(code: str) -> list[str]:
    """A text that is too long for one line, as literals to write under each other; else none.

    No formatter breaks a text.
    """
    match _expression(code):
        case ast.Constant(str() as text) if len(code) > _LONGEST_PIECE:
            return [repr(piece) for piece in _PIECE.findall(text)]
    return []


def _raising(error: str, message: str, is_unittest: bool) -> str:
    """The context manager that expects the error, and its message if one is given."""
    if not message:
        return f"self.assertRaises({error})" if is_unittest else f"pytest.raises({error})"
    pattern = _SPECIAL_IN_A_PATTERN.sub(r"\\\g<0>", message)
    is_plain = pattern.isprintable() and "'" not in pattern
    written = f"r'{pattern}'" if is_plain and "\\" in pattern else repr(pattern)
    if is_unittest:
        return f"self.assertRaisesRegex({error}, {written})"
    return f"pytest.raises({error}, match={written})"


def _equality(actual: str, expected: str, habits: _Habits) -> str:
    if claim := _as_claim(actual, expected):
        return _unittest_claim(claim) if habits.is_unittest else f"assert {claim}"
    sides = f"{expected}, {actual}" if habits.expects_first else f"{actual}, {expected}"
    if not expected.isidentifier() or expected == _LONG_TEXT:  # None, True or a class needs `is`
        return f"{habits.helper}({sides})" if habits.helper else f"assert {actual} == {expected}"
    if not habits.is_unittest:
        return f"assert {actual} is {expected}"
    if expected == "None":
        return f"self.assertIsNone({actual})"
    return f"self.assertIs({actual}, {expected})"


def _unittest_claim(claim: str) -> str:
    """`a in b` as `self.assertIn(a, b)`, which says more when it fails."""
    match _expression(claim):
        case ast.Compare(left, [ast.Is() | ast.IsNot() as operator], [ast.Constant(None)]):
            return f"self.assert{_ASSERTIONS[type(operator)]}None({ast.unparse(left)})"
        case ast.Compare(left, [operator], [right]) if type(operator) in _ASSERTIONS:
            sides = f"{ast.unparse(left)}, {ast.unparse(right)}"
            return f"self.assert{_ASSERTIONS[type(operator)]}({sides})"
    return f"self.assertTrue({claim})"


def _expression(code: str) -> ast.expr:
    [statement] = parsed(code).body
    assert isinstance(statement, ast.Expr)
    return statement.value


def _as_claim(actual: str, expected: str) -> str:
    """`(a in b)` being `False` as `a not in b`; empty for what is no such comparison."""
    match _expression(actual), expected:
        case ast.Compare() as comparison, "True":
            return ast.unparse(comparison)
        case ast.Compare(left, [operator], right), "False" if type(operator) in _OPPOSITES:
            return ast.unparse(ast.Compare(left, [_OPPOSITES[type(operator)]], right))
    return ""


def _habits(tests: PythonFile, holder: ast.ClassDef | None) -> _Habits:
    """How the file, and the class that the test joins, mostly write their checks."""
    may_use_unittest = is_unittest = False
    if holder and _is_unittest(holder, tests.tree):
        may_use_unittest = True
        bare = sum(1 for node in ast.walk(holder) if isinstance(node, ast.Assert))
        is_unittest = bare <= ast.unparse(holder).count("self.assert")
    raises_by_unittest = is_unittest or (may_use_unittest and b"pytest.raises" not in tests.data)
    nodes = list(ast.walk(tests.tree))
    helpers = Counter[str]()
    votes = 0
    for node in nodes:
        match node:
            case ast.Call(called, [first, second, *_]) if _EQUALITY.search(ast.unparse(called)):
                helpers[ast.unparse(called)] += 1
                votes += _is_expectation(first) - _is_expectation(second)
    helper = "self.assertEqual" if is_unittest else ""
    plain = sum(1 for node in nodes if isinstance(node, ast.Assert))
    for name, uses in helpers.most_common(1):
        if name in tests.imports and uses > plain:
            helper = name
    return _Habits(is_unittest, raises_by_unittest, helper, expects_first=votes > 0)


def _is_expectation(value: ast.expr) -> bool:
    return isinstance(value, ast.Constant) or ast.unparse(value).startswith("expected")


def _with_import(lines: list[str], statement: str) -> list[str]:
    """The lines with this import: within one from the same module, or else among the others."""
    tree = parsed("\n".join(lines).encode(errors="surrogateescape"))
    wanted = parsed(statement).body[0]
    assert isinstance(wanted, ast.Import | ast.ImportFrom)
    imports = [each for each in tree.body if isinstance(each, ast.Import | ast.ImportFrom)]
    name = wanted.names[0].asname or wanted.names[0].name
    if any((alias.asname or alias.name) == name for each in imports for alias in each.names):
        return lines
    for each in imports:
        is_same = isinstance(each, ast.ImportFrom) and _source(each) == _source(wanted)
        if is_same and isinstance(wanted, ast.ImportFrom) and each.lineno == each.end_lineno:
            each.names = sorted([*each.names, *wanted.names], key=lambda alias: alias.name)
            _, sign, comment = lines[each.lineno - 1].partition("  #")
            joined = f"{ast.unparse(each)}{sign}{comment}"
            return [*lines[: each.lineno - 1], joined, *lines[each.lineno :]]
    at = (imports[-1].end_lineno or 0) if imports else 0
    if isinstance(wanted, ast.Import):  # a library's, which goes before the project's own
        later = (each.lineno - 1 for each in imports if "__future__" not in _source(each))
        at = next(later, at)
    return [*lines[:at], *statement.split("\n"), *lines[at:]]


def _source(statement: ast.Import | ast.ImportFrom) -> str:
    return ast.unparse(statement).partition(" import ")[0]


def wrapped(ruff: Ruff, tests: PythonFile, data: bytes) -> bytes:
    """The file's new content, with each added line broken if it is longer than its own. It blocks.

    A project may have a formatter that Kourai cannot run, or only a habit.
    """
    old = tests.data.splitlines()
    longest = max((len(line.decode(errors="replace")) for line in old), default=0)
    width = next((each for each in _USUAL_WIDTHS if longest <= each), _USUAL_WIDTHS[-1])
    indent = _indentation(tests.data.decode(errors="replace"))
    style = "format.indent-style='tab'" if "\t" in indent else f"indent-width={len(indent)}"
    options = ("--isolated", f"--line-length={width}", f"--config={style}", _KEEP_QUOTES)
    for number, line in reversed(list(enumerate(data.splitlines(), 1))):
        if len(line.decode(errors="replace")) > width and line not in old:
            with contextlib.suppress(RuffFailed):
                data = ruff.format_source(
                    tests.path, data, *options, f"--range={number}-{number + 1}"
                )
    return data
