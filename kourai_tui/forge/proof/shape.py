"""What a diff changed, in the terms that the proof reasons about."""

import ast
import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from kourai_tui.forge.diff import FileDiff
from kourai_tui.forge.proof import pycode
from kourai_tui.forge.proof.roles import role, split_inline_tests
from kourai_tui.forge.testing.runs import Place

_NEVER_RUN_BY_TESTS = re.compile(r"(\w+\.)?TYPE_CHECKING|__name__ == '__main__'")
_NOT_A_STATEMENT = re.compile(r"\s*(#|$|[\])}]|else:|finally:|try:|[\"'])")
_SLASH_COMMENTS = {".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".rs", ".go", ".java", ".c", ".h"}


@dataclass(frozen=True)
class Statement:
    """A changed statement. It ran if any of its lines did."""

    path: str
    lines: range

    @property
    def places(self) -> frozenset[Place]:
        return frozenset((self.path, line) for line in self.lines)


@dataclass(frozen=True)
class Shape:
    """
    Attributes:
        code: Source files that changed in more than comments and layout.
        tests: Files on the tests' side that did.
        edited_functions: The bodies of changed functions that existed before.
        new_functions: The bodies of the others.
        outside_functions: A constant, a table or a file that is not Python was altered.
        new_names: Definitions and modules that the old code lacks.
        lost_names: Those that the new code lacks.
    """

    diffs: tuple[FileDiff, ...]
    code: tuple[FileDiff, ...]
    tests: tuple[FileDiff, ...]
    statements: tuple[Statement, ...]
    edited_functions: frozenset[Place]
    new_functions: frozenset[Place]
    outside_functions: bool
    new_names: frozenset[str]
    lost_names: frozenset[str]

    @property
    def watch(self) -> frozenset[Place]:
        functions = self.edited_functions | self.new_functions
        return functions.union(*(statement.places for statement in self.statements))

    @property
    def untraceable(self) -> list[str]:
        return [diff.path for diff in self.code if not is_python(diff.path)]


def is_python(path: str) -> bool:
    return path.endswith(".py")


def shape_of(diffs: Sequence[FileDiff]) -> Shape:
    real = [diff for diff in diffs if role(diff.path) != "docs" and not _only_comments(diff)]
    code = [diff for diff in real if role(diff.path) == "source" and _differs(diff, 0)]
    statements: list[Statement] = []
    edited: set[Place] = set()
    fresh: set[Place] = set()
    had: set[str] = set()
    has: set[str] = set()
    outside = False
    for diff in code:
        old, new = (pycode.parse(s) if is_python(diff.path) else None for s in (diff.old, diff.new))
        if old is None or new is None:
            outside = True
            statements += _guessed(diff)
            continue
        module = PurePosixPath(diff.path.removesuffix("/__init__.py")).stem
        had |= pycode.defined_names(old) | ({module} if diff.change.old else set())
        has |= pycode.defined_names(new) | ({module} if diff.change.new else set())
        outside |= not _settings(old) <= _settings(new)
        unchanged = {(scope, ast.dump(node)) for scope, node in pycode.members(old)}
        existed = pycode.functions(old)
        settled: set[ast.AST] = set()
        for scope, node in pycode.members(new):
            if (scope, ast.dump(node)) in unchanged and (scope or node in new.body):
                settled.add(node)
            elif isinstance(node, pycode.Function) and node.body:
                body = range(node.body[0].lineno, (node.end_lineno or 0) + 1)
                bodies = edited if scope + node.name in existed else fresh
                bodies.update((diff.path, line) for line in body)
                # A deletion leaves no line to run, so the function's first stands in for it.
                left, before = list(_spans(node, set())), existed.get(scope + node.name)
                if before and diff.touched.isdisjoint(body):
                    shrank = len(left) < len(list(_spans(before, set())))
                    statements += [Statement(diff.path, span) for span in left[:1] if shrank]
        spans = (span for span in _spans(new, settled) if not diff.touched.isdisjoint(span))
        statements += [Statement(diff.path, span) for span in dict.fromkeys(spans)]
    return Shape(
        tuple(diffs),
        tuple(code),
        tuple(diff for diff in real if role(diff.path) == "test" or _differs(diff, 1)),
        tuple(statements),
        frozenset(edited),
        frozenset(fresh),
        outside,
        frozenset(has - had),
        frozenset(had - has),
    )


def _differs(diff: FileDiff, part: int) -> bool:
    """In its code (0), or in the tests that a source file holds (1)."""
    if _only_pytest_settings(diff):
        return part == 1
    old, new = (split_inline_tests(diff.path, source) for source in (diff.old, diff.new))
    return old[part].strip() != new[part].strip() if old[1] or new[1] else part == 0


def _only_pytest_settings(diff: FileDiff) -> bool:
    name = PurePosixPath(diff.path).name
    if name != "pyproject.toml":
        return name == "pytest.ini"
    try:
        old, new = (tomllib.loads(source.decode()) for source in (diff.old, diff.new))
        for document in (old, new):
            document.setdefault("tool", {}).pop("pytest", None)
    except (ValueError, AttributeError, TypeError):
        return False
    return old == new


def _only_comments(diff: FileDiff) -> bool:
    old, new = diff.change.old, diff.change.new
    if not (old and new) or old.mode != new.mode or not diff.edits:
        return False
    if is_python(diff.path):
        doctests = b">>>" in diff.old and any(map(str.strip, diff.removed_lines))
        return pycode.same_code(diff.old, diff.new) and not doctests
    lines = [*diff.removed_lines, *(text for _, text in diff.added_lines)]
    comments = all(re.match(r"\s*(//(?!go:)|$)", line) for line in lines)
    return comments and PurePosixPath(diff.path).suffix in _SLASH_COMMENTS


def _settings(tree: ast.Module) -> set[str]:
    """What a module does outside its functions, imports aside."""
    found = set()
    for scope, node in pycode.members(tree):
        if isinstance(node, ast.ClassDef):
            found.add(ast.dump(ast.Tuple([*node.bases, *node.decorator_list])) + node.name)
        elif isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Expr):
            found |= set() if "__all__" in pycode.assigned(node) else {scope + ast.dump(node)}
    return found


def _spans(node: ast.AST, settled: set[ast.AST]) -> Iterator[range]:
    """The lines of each statement that makes bytecode; of a compound one, its header."""
    for child in ast.iter_child_nodes(node):
        if child in settled or not isinstance(child, ast.stmt | ast.ExceptHandler | ast.match_case):
            continue
        if isinstance(child, ast.If) and _NEVER_RUN_BY_TESTS.fullmatch(ast.unparse(child.test)):
            continue
        if not isinstance(child, ast.match_case) and not _silent(child):
            first = min(n.lineno for n in (child, *getattr(child, "decorator_list", ())))
            inner = getattr(child, "body", None) or [c.pattern for c in getattr(child, "cases", ())]
            last = inner[0].lineno - 1 if inner else child.end_lineno or first
            yield range(first, max(child.lineno, last) + 1)
        yield from _spans(child, settled)


def _silent(node: ast.AST) -> bool:
    return (
        isinstance(node, ast.Global | ast.Nonlocal | ast.Try | ast.Pass)
        or (isinstance(node, ast.AnnAssign) and node.value is None)
        or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
    )


def _guessed(diff: FileDiff) -> list[Statement]:
    """For syntax newer than Kourai's own Python: every added line that looks like code."""
    lines = diff.added_lines if is_python(diff.path) else []
    return [
        Statement(diff.path, range(n, n + 1)) for n, s in lines if not _NOT_A_STATEMENT.match(s)
    ]
