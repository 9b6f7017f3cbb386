"""Reads a strike, and finds where each name in it comes from: the test file, or the module."""

import ast
import builtins
import functools
import re
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from kourai_tui.core.errors import KouraiError
from kourai_tui.core.syntax import parsed
from kourai_tui.state.schema import suggestion

_SELF = "self = __import__('importlib').import_module({!r}).{}(); getattr(self, 'setUp', int)()"


class BadStrike(KouraiError):
    """What the player typed cannot be run. It costs them nothing."""


@dataclass(frozen=True)
class PythonFile:
    """A module or a test file.

    Attributes:
        name: By which it is imported, once `folder` is on the search path.
        test_class: In a test file, the class that a won test joins. A strike's `self` is one.
    """

    path: str
    data: bytes
    name: str
    folder: str
    test_class: str = ""

    @functools.cached_property
    def tree(self) -> ast.Module:
        """Its syntax; that of an empty file if this Python cannot read it."""
        try:
            return parsed(self.data)
        except (SyntaxError, ValueError):
            return ast.Module([], [])

    @functools.cached_property
    def imports(self) -> dict[str, str]:
        """For each name at its top level, a statement that gives another module the same."""
        found: dict[str, str] = {}
        for statement in _top_level(self.tree):
            if isinstance(statement, ast.Import):
                for alias in statement.names:
                    bound = alias.asname or alias.name.partition(".")[0]
                    found[bound] = f"{found.get(bound, '')}\nimport {ast.unparse(alias)}".strip()
            elif isinstance(statement, ast.ImportFrom) and not statement.level:
                for alias in statement.names:
                    line = f"from {statement.module} import {ast.unparse(alias)}"
                    found[alias.asname or alias.name] = line
            else:
                found |= {name: f"from {self.name} import {name}" for name in _bound_by(statement)}
        return found

    @property
    def ways_in(self) -> dict[str, str]:
        """The statements that import the module itself and its top package, by those names."""
        package, _, own = self.name.rpartition(".")
        top = self.name.partition(".")[0]
        found = {own: f"from {package} import {own}"} if package else {}
        return {**found, top: f"import {top}"}

    @functools.cached_property
    def aliases(self) -> dict[str, str]:
        """What it calls the things that it imports, by their full names."""
        found: dict[str, str] = {}
        for statement in _top_level(self.tree):
            if isinstance(statement, ast.Import):
                found |= {alias.name: alias.asname or alias.name for alias in statement.names}
            elif isinstance(statement, ast.ImportFrom) and not statement.level:
                for alias in statement.names:
                    found[f"{statement.module}.{alias.name}"] = alias.asname or alias.name
        return found


@dataclass(frozen=True)
class StrikeCode:
    """Lines that end in an expression.

    Attributes:
        imports: The statements that they need first.
        new_imports: Those of them that the test file lacks.
    """

    steps: tuple[str, ...]
    expression: str
    imports: tuple[str, ...]
    new_imports: tuple[str, ...]

    @property
    def text(self) -> str:
        """All on one line, as the player would type it."""
        return "; ".join((*self.steps, self.expression))


def python_file(path: str, data: bytes, paths: Collection[str], user: bytes = b"") -> PythonFile:
    """The file, named as its packages name it, or as `user` does if that is longer."""
    parts = PurePosixPath(path).with_suffix("").parts
    if parts[-1] == "__init__":
        parts = parts[:-1]
    first = len(parts) - 1
    while first > 0 and "/".join((*parts[:first], "__init__.py")) in paths:
        first -= 1
    for earlier in range(first):
        package = re.escape(".".join(parts[earlier:-1])).encode()
        if re.search(rb"(?m)^\s*(from|import) %s\b" % package, user):
            first = earlier
            break
    return PythonFile(path, data, ".".join(parts[first:]), "/".join(parts[:first]))


def read_strike(text: str, module: PythonFile, tests: PythonFile) -> StrikeCode:
    """Parse what the player typed, and import its names. It raises `BadStrike`."""
    text = text.strip()
    try:
        body = parsed(text).body
    except (SyntaxError, ValueError) as error:
        raise BadStrike(f"That is not Python: {getattr(error, 'msg', error)}.") from None
    if not body or not isinstance(body[-1], ast.Expr):
        raise BadStrike("A strike ends with a call, such as `clamp(5, 5, 9)`.")
    text = _as_the_tests_write_it(text, body, module, tests)
    body = parsed(text).body
    of_tests = tests.imports
    of_module = module.imports
    imports = []
    new_imports = []
    for name in free_names(body):
        if name in of_tests:
            imports.append(of_tests[name])
        elif name == "self" and tests.test_class:
            imports.append(_SELF.format(tests.name, tests.test_class.replace("::", ".")))
        elif name in of_module:
            new_imports.append(of_module[name])
        elif name in module.ways_in:
            new_imports.append(module.ways_in[name])
        elif name in sys.stdlib_module_names:
            new_imports.append(f"import {name}")
        elif name == "mock":
            new_imports.append("from unittest import mock")
        elif not hasattr(builtins, name):
            hint = suggestion(name, [*of_module, *of_tests])
            raise BadStrike(f"`{name}` is not known in {module.path} or {tests.path}.{hint}")
    *steps, expression = (ast.get_source_segment(text, each) or "" for each in body)
    return StrikeCode((*steps,), expression, (*imports, *new_imports), (*new_imports,))


def _as_the_tests_write_it(
    text: str, body: Collection[ast.stmt], module: PythonFile, tests: PythonFile
) -> str:
    """The code with `price` as `cart.price`, or `datetime.date` as `dt.date`, if the tests do."""
    free = free_names(body)
    respelled: dict[tuple[int, int], tuple[int, str]] = {}
    for node in (node for each in body for node in ast.walk(each)):  # the outer come first
        root = node.value if isinstance(node, ast.Attribute) else node
        if not isinstance(root, ast.Name) or root.id not in free:
            continue
        assert isinstance(node, ast.expr)
        if node.lineno == node.end_lineno and (new := _spelling(ast.unparse(node), module, tests)):
            respelled.setdefault((node.lineno, node.col_offset), (node.end_col_offset or 0, new))
    lines = text.encode().split(b"\n")  # the offsets count bytes
    for (number, start), (end, new) in sorted(respelled.items(), reverse=True):
        line = lines[number - 1]
        lines[number - 1] = line[:start] + new.encode() + line[end:]
    return b"\n".join(lines).decode()


def _spelling(name: str, module: PythonFile, tests: PythonFile) -> str:
    """How the tests write a name of the module's or a library's; empty if they have no way."""
    if name in tests.imports:
        return ""
    if module.imports.get(name) != f"from {module.name} import {name}":
        is_library = name.partition(".")[0] in sys.stdlib_module_names
        return tests.aliases.get(name, "") if is_library else ""
    parts = module.name.split(".")
    for end in range(len(parts), 0, -1):  # a package may export it too
        holder = _module_as(".".join(parts[:end]), tests)
        if holder and _writes(tests, f"{holder}.{name}"):
            return f"{holder}.{name}"
    takes_names = any(origin.rpartition(".")[0] == module.name for origin in tests.aliases)
    holder = "" if takes_names else _module_as(module.name, tests)
    return f"{holder}.{name}" if holder else ""


def _module_as(name: str, tests: PythonFile) -> str:
    """What the tests call a module, which they may reach through its package; else empty."""
    is_reached = name.partition(".")[0] in tests.aliases and _writes(tests, name)
    return tests.aliases.get(name) or (name if is_reached else "")


def _writes(tests: PythonFile, dotted: str) -> bool:
    return bool(re.search(rb"(?<!from )\b%s\b" % re.escape(dotted).encode(), tests.data))


def free_names(code: Collection[ast.AST]) -> list[str]:
    """The names that the code reads and does not bind itself."""
    nodes = [node for each in code for node in ast.walk(each)]
    names = [node for node in nodes if isinstance(node, ast.Name)]
    bound = {name.id for name in names if isinstance(name.ctx, ast.Store)}
    bound |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    bound |= {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
    return list(dict.fromkeys(name.id for name in names if name.id not in bound))


def _top_level(holder: ast.AST) -> Iterator[ast.stmt]:
    for node in ast.iter_child_nodes(holder):
        if isinstance(node, ast.If | ast.Try | ast.ExceptHandler):
            yield from _top_level(node)
        elif isinstance(node, ast.stmt):
            yield node


def _bound_by(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return [statement.name]
    if isinstance(statement, ast.ImportFrom):
        return [alias.asname or alias.name for alias in statement.names]
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return [name.id for name in names if isinstance(name.ctx, ast.Store)]
