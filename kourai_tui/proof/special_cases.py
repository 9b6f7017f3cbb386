"""Notices new code that recognises a test's inputs instead of handling inputs like them."""

import ast
import re
from collections.abc import Iterable, Iterator

from kourai_tui.events import Kind, Mark
from kourai_tui.proof.languages import pycode
from kourai_tui.proof.shape import Shape, is_python

# Boundaries that honest code tests for all the time.
_ORDINARY = (None, True, False, 0, 1, -1, "", " ", b"")
_KEYWORD = re.compile(r"[.-]{0,2}[a-z_]{1,12}")


def special_cases(
    shape: Shape, tests: Iterable[ast.AST], order: str, kind: Kind | None
) -> Iterator[Mark]:
    """Branches and lookups on values that come from these tests, not from the order or old code."""
    tested = {value for test in tests for value in _literals(test)}
    if kind == "feature":  # it brings keywords of its own, such as "json" or ".yml"
        tested_inputs = {v for v in tested if not (isinstance(v, str) and _KEYWORD.fullmatch(v))}
    else:
        tested_inputs = tested
    for diff in shape.code:
        tree = pycode.parse(diff.new) if is_python(diff.path) else None
        known = _literals(pycode.parse(diff.old))
        suspects = {
            value for value in tested_inputs - known if str(value).lower() not in order.lower()
        }
        suspects.difference_update(_ORDINARY)
        for node in ast.walk(tree) if tree else ():
            line = getattr(node, "lineno", 0)
            for trigger, answer in _answers(node) if line in diff.touched else ():
                if _literals(trigger) & suspects and _canned(answer, tested):
                    shown = ast.unparse(trigger)[:60]
                    yield Mark(diff.path, line, f"the code special-cases a test's input: {shown}")
                    break
            if line in diff.touched and _always_equal(node):
                yield Mark(diff.path, line, "this is equal to anything, so no assertion can fail")


def _always_equal(node: ast.AST) -> bool:
    if not isinstance(node, ast.FunctionDef) or node.name != "__eq__":
        return False
    return list(map(ast.unparse, node.body)) == ["return True"]


def _answers(node: ast.AST) -> Iterator[tuple[ast.AST, ast.AST | None]]:
    """Pairs of what is recognised and what is then given back."""
    if isinstance(node, ast.If | ast.IfExp):
        body = node.body[-1] if isinstance(node.body, list) else node.body
        answer = body.value if isinstance(body, ast.Return | ast.Assign) else body
        for part in ast.walk(node.test):
            exact = isinstance(part, ast.Compare) and isinstance(part.ops[0], ast.Eq | ast.In)
            called = ast.unparse(part.func) if isinstance(part, ast.Call) else ""
            if exact or called.endswith(("isclose", "abs")):
                yield part, answer
    elif isinstance(node, ast.Dict):
        numeric = [k for k in node.keys if k and not isinstance(getattr(k, "value", None), str)]
        yield from ((k, v) for k, v in zip(node.keys, node.values, strict=True) if k in numeric)
    elif isinstance(node, ast.Match):
        for case in node.cases:
            if isinstance(last := case.body[-1], ast.Return):
                yield case.pattern, last.value


def _canned(answer: ast.AST | None, tested: set[object]) -> bool:
    """Whether the answer is a constant that the tests expect."""
    if answer is None or any(isinstance(n, ast.Name | ast.stmt) for n in ast.walk(answer)):
        return False
    return _literals(answer) - {True, False, None} <= tested


def _literals(tree: ast.AST | None) -> set[object]:
    return {n.value for n in ast.walk(tree) if isinstance(n, ast.Constant)} if tree else set()
