"""Reads Python source as syntax, so that layout, comments and docstrings do not count."""

import ast
import functools
import warnings
from collections.abc import Iterator

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef

# How the names of functions that check something begin.
_CHECKING_CALLS = ("assert", "raises", "warns", "check", "expect", "verify", "fail")


@functools.lru_cache(256)
def parse(source: bytes) -> ast.Module | None:
    """The tree without docstrings; None where this Python cannot parse it. Do not change it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return None
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | Definition):
            node.body = [statement for statement in node.body if not _is_text(statement)]
    return tree


def same_code(old: bytes, new: bytes) -> bool:
    """Whether two sources parse, and differ only in layout, comments and docstrings."""
    before = parse(old)
    after = parse(new)
    return bool(before and after and ast.dump(before) == ast.dump(after))


def members(tree: ast.AST | None, scope: str = "") -> Iterator[tuple[str, ast.stmt]]:
    """Each statement at module or class level, with the `Class::` that it stands in."""
    if tree is None:
        return
    for node in ast.iter_child_nodes(tree):
        if isinstance(node, ast.stmt):
            yield scope, node
        if isinstance(node, ast.ClassDef):
            yield from members(node, f"{scope}{node.name}::")
        elif isinstance(node, ast.If | ast.Try | ast.With | ast.ExceptHandler):
            yield from members(node, scope)


def functions(tree: ast.AST | None) -> dict[str, Function]:
    """Functions and methods by `Class::name`. As at run time, the last of a name wins."""
    return {scope + node.name: node for scope, node in members(tree) if isinstance(node, Function)}


def defined_names(tree: ast.AST | None) -> set[str]:
    """The functions, classes and variables that are defined at module or class level."""
    names = set()
    for _, node in members(tree):
        if isinstance(node, Definition):
            names.add(node.name)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            names.update(assigned(node))
    return names


def assigned(node: ast.AST) -> list[str]:
    """The variables that are assigned anywhere within a node."""
    return [
        child.id
        for child in ast.walk(node)
        if isinstance(child, ast.Name) and isinstance(child.ctx, ast.Store)
    ]


def first_line(node: ast.stmt | ast.ExceptHandler) -> int:
    """The number of a statement's first line, which may be that of a decorator."""
    decorators = getattr(node, "decorator_list", ())
    return min(part.lineno for part in (node, *decorators))


def asserts(node: ast.AST) -> bool:
    """Whether a test checks anything that could be false."""
    for child in ast.walk(node):
        if isinstance(child, ast.Assert) and not isinstance(child.test, ast.Constant):
            return True
        if isinstance(child, ast.Call):
            name = ast.unparse(child.func).rpartition(".")[2].lstrip("_").lower()
            if name.startswith(_CHECKING_CALLS):
                return True
    return False


def _is_text(statement: ast.stmt) -> bool:
    """Whether the statement is a bare string, as a docstring is."""
    value = statement.value if isinstance(statement, ast.Expr) else None
    return isinstance(value, ast.Constant) and isinstance(value.value, str)
