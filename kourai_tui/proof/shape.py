"""What a diff changed, in the terms that the proof reasons about."""

import ast
import copy
import functools
import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from kourai_tui.forge.diff import FileDiff
from kourai_tui.proof.languages import pycode
from kourai_tui.proof.languages.roles import role, split_inline_tests
from kourai_tui.proof.runners.runs import Place

_NEVER_RUN_BY_TESTS = re.compile(r"(\w+\.)?TYPE_CHECKING|__name__ == '__main__'")
_NOT_A_STATEMENT = re.compile(r"\s*(#|$|[\])}]|else:|finally:|try:|[\"'])")
_RUST_DOCTEST = re.compile(r"\s*//[/!]\s*(```|assert)")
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
class Removal:
    """A statement of the old code that was deleted or rewritten.

    Attributes:
        line: Where that was, in the new file.
        owner: The deleted definition that held it, if only its name could have reached it.
    """

    statement: Statement
    line: int
    owner: str


@dataclass(frozen=True)
class Shape:
    """
    Attributes:
        code: Source files that changed in more than comments and layout.
        tests: Files on the tests' side that did.
        removals: What went from functions and from branches, and so may never have run.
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
    removals: tuple[Removal, ...]
    edited_functions: frozenset[Place]
    new_functions: frozenset[Place]
    outside_functions: bool
    new_names: frozenset[str]
    lost_names: frozenset[str]

    @functools.cached_property
    def functions(self) -> frozenset[Place]:
        return self.edited_functions | self.new_functions

    @property
    def watch(self) -> frozenset[Place]:
        return self.functions.union(*(statement.places for statement in self.statements))

    @property
    def untraceable(self) -> list[str]:
        return [diff.path for diff in self.code if not is_python(diff.path)]


def is_python(path: str) -> bool:
    return path.endswith(".py")


def shape_of(diffs: Sequence[FileDiff]) -> Shape:
    real = [diff for diff in diffs if role(diff.path) != "docs" and not _only_comments(diff)]
    code = [diff for diff in real if role(diff.path) == "source" and _differs(diff, 0)]
    statements: list[Statement] = []
    removals: list[Removal] = []
    edited: set[Place] = set()
    fresh: set[Place] = set()
    had: set[str] = set()
    has: set[str] = set()
    outside = False
    for diff in code:
        old, new = (pycode.parse(s) if is_python(diff.path) else None for s in (diff.old, diff.new))
        if old is None or new is None:
            outside = True
            if is_python(diff.path):
                statements += _guessed(diff)
                removals += _guessed_removals(diff)
            continue
        module = PurePosixPath(diff.path.removesuffix("/__init__.py")).stem
        had |= pycode.defined_names(old) | ({module} if diff.change.old else set())
        has |= pycode.defined_names(new) | ({module} if diff.change.new else set())
        outside |= not _settings(old) <= _settings(new)
        existed, settled = pycode.functions(old), _settled(new, old)
        for scope, node in pycode.members(new):
            if isinstance(node, pycode.Function) and node.body and node not in settled:
                body = range(node.body[0].lineno, (node.end_lineno or 0) + 1)
                bodies = edited if scope + node.name in existed else fresh
                bodies.update((diff.path, line) for line in body)
                if before := existed.get(scope + node.name):
                    statements += [Statement(diff.path, s) for s in _implied(diff, before, node)]
        spans = (span for span in _spans(new, settled) if not diff.touched.isdisjoint(span))
        statements += [Statement(diff.path, span) for span in spans]
        removals += _removals(diff, old, new)
    return Shape(
        tuple(diffs),
        tuple(code),
        tuple(diff for diff in real if role(diff.path) == "test" or _differs(diff, 1)),
        tuple(dict.fromkeys(statements)),
        tuple(removals),
        frozenset(edited),
        frozenset(fresh),
        outside,
        frozenset(has - had),
        frozenset(had - has),
    )


def _settled(tree: ast.Module, other: ast.Module) -> set[ast.AST]:
    """The members of `tree` that `other` has too."""
    there = {(scope, ast.dump(node)) for scope, node in pycode.members(other)}
    return {
        node
        for scope, node in pycode.members(tree)
        if (scope or node in tree.body) and (scope, ast.dump(node)) in there
    }


def _implied(diff: FileDiff, old: pycode.Function, new: pycode.Function) -> list[range]:
    """The statements that must run for a change in lines that run only on import, or never."""
    spans = list(_spans(new, set()))
    if _rewired(diff, old, new):
        return spans
    return spans[:1] if _calling(old) != _calling(new) else []


def _calling(function: pycode.Function) -> list[str]:
    """What decides how it is called: its decorators and parameters, without their types."""
    parameters = copy.deepcopy(function.args)
    for node in ast.walk(parameters):
        if isinstance(node, ast.arg):
            node.annotation = None
    return [type(function).__name__, *map(ast.dump, (parameters, *function.decorator_list))]


def _rewired(diff: FileDiff, old: pycode.Function, new: pycode.Function) -> bool:
    """Whether its body changed only in lines that no tracer sees, such as `else:` or `global`."""
    for node, changed in ((new, diff.touched), (old, _removed_at(diff))):
        if any(line in changed for span in _spans(node, set()) for line in span):
            return False
    return not pycode.same_code(*(ast.unparse(ast.Module(f.body, [])).encode() for f in (old, new)))


def _removals(diff: FileDiff, old: ast.Module, new: ast.Module) -> Iterator[Removal]:
    places = _removed_at(diff)
    on_import = {node.lineno for node in _unconditional(old)}
    owners = {
        line: node.name
        for node in reversed(list(_deleted_definitions(old, new)))
        for line in range(node.lineno, (node.end_lineno or 0) + 1)
    }
    for span in dict.fromkeys(_spans(old, _settled(old, new))) if places else ():
        line = next((places[number] for number in span if number in places), 0)
        if line and on_import.isdisjoint(span):
            yield Removal(Statement(diff.path, span), line, owners.get(span[-1], ""))


def _removed_at(diff: FileDiff) -> dict[int, int]:
    """For each old line that went, the number of the new line that stands in its place."""
    return {
        index + 1: max(1, min(edit.new_start + 1, len(diff.new_lines)))
        for edit in diff.edits
        for index in range(edit.old_start, edit.old_end)
    }


def _unconditional(holder: ast.Module | ast.ClassDef) -> Iterator[ast.stmt]:
    for node in holder.body:
        yield node
        if isinstance(node, ast.ClassDef):
            yield from _unconditional(node)


def _deleted_definitions(old: ast.Module, new: ast.Module) -> Iterator[pycode.Definition]:
    """Not those that a decorator, a base class or Python itself may call."""
    kept = {scope + n.name for scope, n in pycode.members(new) if isinstance(n, pycode.Definition)}
    plain_scopes = {""}
    for scope, node in pycode.members(old):
        if isinstance(node, ast.ClassDef) and not node.bases:
            plain_scopes.add(f"{scope}{node.name}::")
        if isinstance(node, pycode.Definition) and scope + node.name not in kept:
            registered = isinstance(node, pycode.Function) and node.decorator_list
            if scope in plain_scopes and not registered and not node.name.endswith("__"):
                yield node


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
    lines = [*diff.removed_lines, *(text for _, text in diff.added_lines)]
    if is_python(diff.path):
        rewritten = b">>>" in diff.old and any(map(str.strip, diff.removed_lines))
        doctests = rewritten or any(">>>" in line for line in lines)
        return pycode.same_code(diff.old, diff.new) and not doctests
    if any(_RUST_DOCTEST.match(line) for line in lines) and diff.path.endswith(".rs"):
        return False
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
    code = (n for n, text in diff.added_lines if not _NOT_A_STATEMENT.match(text))
    return [Statement(diff.path, range(n, n + 1)) for n in code]


def _guessed_removals(diff: FileDiff) -> Iterator[Removal]:
    for number, line in _removed_at(diff).items():
        text = diff.old_lines[number - 1]
        if text[:1].isspace() and not _NOT_A_STATEMENT.match(text):
            yield Removal(Statement(diff.path, range(number, number + 1)), line, "")
