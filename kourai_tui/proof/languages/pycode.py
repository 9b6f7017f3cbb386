"""Reads Python source as syntax, so that layout, comments and docstrings do not count."""

import ast
import functools
import warnings
from collections.abc import Iterator

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef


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
    before, after = parse(old), parse(new)
    return bool(before and after and ast.dump(before) == ast.dump(after))


def members(tree: ast.AST | None, scope: str = "") -> Iterator[tuple[str, ast.stmt]]:
    """Each statement at module or class level, with the `Class::` that it stands in."""
    for node in ast.iter_child_nodes(tree) if tree else ():
        if isinstance(node, ast.stmt):
            yield scope, node
        if isinstance(node, ast.ClassDef):
            yield from members(node, f"{scope}{node.name}::")
        elif isinstance(node, ast.If | ast.Try | ast.With | ast.ExceptHandler):
            yield from members(node, scope)


def functions(tree: ast.AST | None) -> dict[str, Function]:
    """Functions and methods by `Class::name`. As at run time, the last of a name wins."""
    return {scope + n.name: n for scope, n in members(tree) if isinstance(n, Function)}


def defined_names(tree: ast.AST | None) -> set[str]:
    names = set()
    for _, node in members(tree):
        if isinstance(node, Definition):
            names.add(node.name)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            names.update(assigned(node))
    return names


def assigned(node: ast.AST) -> list[str]:
    return [n.id for n in ast.walk(node) if isinstance(n, ast.Name) and type(n.ctx) is ast.Store]


def asserts(node: ast.AST) -> bool:
    """Whether a test checks anything that could be false."""
    for child in ast.walk(node):
        if isinstance(child, ast.Assert) and not isinstance(child.test, ast.Constant):
            return True
        if isinstance(child, ast.Call):
            name = ast.unparse(child.func).rpartition(".")[2].lstrip("_").lower()
            if name.startswith(("assert", "raises", "warns", "check", "expect", "verify", "fail")):
                return True
    return False


def _is_text(statement: ast.stmt) -> bool:
    value = statement.value if isinstance(statement, ast.Expr) else None
    return isinstance(value, ast.Constant) and isinstance(value.value, str)
