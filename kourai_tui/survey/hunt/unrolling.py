"""Rewrites a test as plain statements, one after another, which need no test runner."""

import ast
import copy
import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from kourai_tui.core.syntax import parsed
from kourai_tui.proof.languages import pycode

_MOST_ROWS = 6
_LONGEST_CONSTANT = 60
_DEEPEST_FIXTURE = 3
# The code that each of some names, or calls without arguments, stands for.
_Values = Mapping[str, ast.expr]


def runs_of(test: pycode.Function, nearby: Mapping[str, ast.stmt]) -> Iterator[list[ast.stmt]]:
    """The test's statements, after those of its fixtures, once for each of a few parameter rows.

    Args:
        nearby: The functions and assignments of its class, its file and its conftest, by name.
    """
    for row in _rows(test, nearby):
        given = [name for name in _parameters(test) if name not in row]
        before = [each for name in given for each in _fixture(name, nearby, _DEEPEST_FIXTURE)]
        yield [*before, *_straight_through(_filled(test.body, row), nearby)]


def with_constants(code: str, file: ast.Module) -> str:
    """One line of code, with the file's short constants written out so that they can be varied.

    A name that the code has twice stays, since its value may be changed in between.
    """
    try:
        statements = parsed(code).body
    except (SyntaxError, ValueError):
        return code
    nodes = (node for each in statements for node in ast.walk(each))
    uses = Counter(node.id for node in nodes if isinstance(node, ast.Name))
    values = {}
    for statement in file.body:
        match statement:
            case ast.Assign([ast.Name(name)], value) if uses[name] == 1 and _is_short_data(value):
                values[name] = value
    return "; ".join(map(ast.unparse, _filled(statements, values))) if values else code


def _is_short_data(value: ast.expr) -> bool:
    try:
        ast.literal_eval(value)
    except (ValueError, TypeError):
        return False
    return len(ast.unparse(value)) <= _LONGEST_CONSTANT


def _parameters(function: pycode.Function) -> list[str]:
    return [each.arg for each in function.args.args]


def _rows(test: pycode.Function, nearby: Mapping[str, ast.stmt]) -> Iterator[_Values]:
    """The values that `pytest.mark.parametrize` gives it; one empty row if it has none."""
    tables = []
    for decorator in test.decorator_list:
        match decorator:
            case ast.Call(ast.Attribute(attr="parametrize"), [names, rows, *_]):
                tables.append(_bindings(_as_target(names), rows, nearby) or [{}])
    for parts in itertools.islice(itertools.product(*tables), _MOST_ROWS):
        yield {name: value for part in parts for name, value in part.items()}


def _as_target(names: ast.expr) -> ast.expr:
    """`"a, b"` or `["a", "b"]` as `a, b`."""
    texts = [str(each.value) for each in ast.walk(names) if isinstance(each, ast.Constant)]
    words = [ast.Name(word) for word in ",".join(texts).replace(",", " ").split()]
    is_single = isinstance(names, ast.Constant) and len(words) == 1
    return words[0] if is_single else ast.Tuple([*words])


def _bindings(target: ast.expr, rows: ast.expr, nearby: Mapping[str, ast.stmt]) -> list[_Values]:
    """What the names in `target` are for a few of the rows, from the first to the last."""
    items = _items(rows, nearby)
    return [_unpacked(target, item) for item in items[:: len(items) // _MOST_ROWS + 1]]


def _items(rows: ast.expr, nearby: Mapping[str, ast.stmt]) -> Sequence[ast.expr]:
    match rows:
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            return items
        case ast.Name(name) if isinstance(held := nearby.get(name), ast.Assign):
            return _items(held.value, {})
        case ast.Call(ast.Attribute(ast.expr() as table, "items")):
            held = nearby.get(ast.unparse(table))
            pairs = held.value if isinstance(held, ast.Assign) else table
            if isinstance(pairs, ast.Dict):
                rows_of_two = zip(pairs.keys, pairs.values, strict=True)
                return [ast.Tuple([key, value]) for key, value in rows_of_two if key]
        case ast.Call(ast.Name("range"), [first, *limits]):
            start = first if limits else ast.Constant(0)
            if isinstance(start, ast.Constant) and isinstance(start.value, int):
                return [ast.Constant(start.value + step) for step in range(2)]
    return ()


def _unpacked(target: ast.expr, item: ast.expr) -> _Values:
    match target, item:
        case ast.Name(name), ast.Call(ast.Attribute(attr="param"), [value]):
            return {name: value}
        case ast.Name(name), _:
            return {name: item}
        case ast.Tuple(names), (
            ast.Tuple(values) | ast.List(values) | ast.Call(ast.Attribute(attr="param"), values)
        ):
            parts = map(_unpacked, names, values)
            return {name: value for part in parts for name, value in part.items()}
    return {}


def _fixture(name: str, nearby: Mapping[str, ast.stmt], depth: int) -> Iterator[ast.stmt]:
    """The statements that make a fixture's value, and bind it to the fixture's name."""
    function = nearby.get(name)
    if not depth or not isinstance(function, ast.FunctionDef):
        return
    for other in _parameters(function):
        yield from _fixture(other, nearby, depth - 1)
    for statement in _straight_through(_filled(function.body, {}), nearby):
        match statement:
            case ast.Return(ast.expr() as value) | ast.Expr(ast.Yield(ast.expr() as value)):
                if ast.unparse(value) != name:
                    yield _assignment(name, value)
                return
        yield statement


def _straight_through(
    body: Sequence[ast.stmt], nearby: Mapping[str, ast.stmt]
) -> Iterator[ast.stmt]:
    """Without blocks: a loop's body once for each of a few items, and the body of any other."""
    for number, statement in enumerate(body, 1):
        match statement:
            case ast.FunctionDef(name) if value := _as_expression(statement):
                if statement.decorator_list:
                    yield _assignment(name, value)
                else:
                    yield from _straight_through(_filled(body[number:], {name: value}), nearby)
                    return
            case ast.For(target, rows, inner):
                for row in _bindings(target, rows, nearby) or [{}]:
                    yield from _straight_through(_filled(inner, row), nearby)
            case ast.With([ast.withitem(ast.Call(opener)), *_]) if _expects_an_error(opener):
                *steps, last = statement.body
                yield from _straight_through(steps, nearby)
                if isinstance(last, ast.Expr | ast.Assign):  # a check, and no step for later ones
                    yield ast.Assert(last.value)
            case ast.With([ast.withitem(ast.Call(ast.Name("open")) as opened, ast.Name(name))]):
                inner = _filled(statement.body, {f"{name}.read()": _content_of(opened)})
                yield from _straight_through(inner, nearby)
            case ast.With() | ast.AsyncWith() | ast.Try() | ast.If():
                yield from _straight_through(statement.body, nearby)
            case ast.AnnAssign(target, _, ast.expr() as value):
                yield from _straight_through([ast.Assign([target], value, lineno=0)], nearby)
            case ast.Assign([ast.Name(name)]):
                nearby = {**nearby, name: statement}
                yield statement
            case _:
                yield statement


def _expects_an_error(opener: ast.expr) -> bool:
    return "raises" in ast.unparse(opener).lower()


def _content_of(opened: ast.Call) -> ast.expr:
    """What reading all of `open(path)` gives, in a form that leaves no file open."""
    path, *modes = map(ast.unparse, opened.args or [opened])
    kind = "bytes" if modes and "b" in modes[0] else "text"
    return ast.parse(f"pathlib.Path({path}).read_{kind}()", mode="eval").body


def _as_expression(function: ast.FunctionDef) -> ast.expr | None:
    """A function that only returns, as a lambda within its decorators."""
    match function.body:
        case [ast.Return(ast.expr() as result)]:
            pass
        case [ast.Pass()] | [ast.Expr(ast.Constant())]:
            result = ast.Constant(None)
        case _:
            return None
    parameters = copy.deepcopy(function.args)
    for each in ast.walk(parameters):
        if isinstance(each, ast.arg):
            each.annotation = None
    value: ast.expr = ast.Lambda(parameters, result)
    for decorator in reversed(function.decorator_list):
        value = ast.Call(decorator, [value], [])
    return value


def _assignment(name: str, value: ast.expr) -> ast.Assign:
    return ast.Assign([ast.Name(name, ast.Store())], value, lineno=0)


def _filled(body: Sequence[ast.stmt], values: _Values) -> list[ast.stmt]:
    return [_Filling(values).visit(copy.deepcopy(each)) for each in body]


class _Filling(ast.NodeTransformer):
    """Puts values in place of what they stand for, and runs what is awaited."""

    def __init__(self, values: _Values) -> None:
        self._values = values

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self._values.get(node.id, node) if isinstance(node.ctx, ast.Load) else node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        value = None if node.args or not self._values else self._values.get(ast.unparse(node))
        return value or self.generic_visit(node)

    def visit_Await(self, node: ast.Await) -> ast.expr:
        run = ast.Attribute(ast.Name("asyncio", ast.Load()), "run")
        return ast.Call(run, [self.visit(node.value)], [])
