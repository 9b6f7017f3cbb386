"""What a diff changed, in the terms that the proof reasons about."""

import ast
import functools
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from kourai_tui.forge.diff import FileDiff
from kourai_tui.proof import statements
from kourai_tui.proof.languages import pycode
from kourai_tui.proof.languages.roles import role, split_inline_tests
from kourai_tui.proof.runners.runs import Place
from kourai_tui.proof.statements import Removal, Statement

_RUST_DOCTEST = re.compile(r"\s*//[/!]\s*(```|assert)")
# `//go:` begins an instruction to the compiler.
_SLASH_COMMENT_OR_BLANK = re.compile(r"\s*(//(?!go:)|$)")
_SLASH_COMMENTS = {".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".rs", ".go", ".java", ".c", ".h"}


@dataclass(frozen=True)
class Shape:
    """What a change consists of, read from its diff alone. Only Python is read as syntax.

    Attributes:
        diffs: Every changed file.
        code: Source files that changed in more than comments and layout.
        tests: Files on the tests' side that did.
        statements: The statements of the new code that a test must run to cover the change.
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
        """The bodies of all the changed functions, edited or new."""
        return self.edited_functions | self.new_functions

    @property
    def watch(self) -> frozenset[Place]:
        """The lines to trace while the tests run on the new code."""
        return self.functions.union(*(statement.places for statement in self.statements))

    @property
    def untraceable(self) -> list[str]:
        """The changed source files whose lines cannot be traced."""
        return [diff.path for diff in self.code if not is_python(diff.path)]


def is_python(path: str) -> bool:
    """Whether the path is that of a Python source file."""
    return path.endswith(".py")


def module_name(path: str) -> str:
    """The last part of a module's name: `a/b.py` and `a/b/__init__.py` both give `b`."""
    return PurePosixPath(path.removesuffix("/__init__.py")).stem


def shape_of(diffs: Sequence[FileDiff]) -> Shape:
    """Sort the changed files into code and tests, and read what changed in the code."""
    relevant = [diff for diff in diffs if role(diff.path) != "docs" and not _only_comments(diff)]
    code = [diff for diff in relevant if role(diff.path) == "source" and _changes_code(diff)]
    tests = [diff for diff in relevant if role(diff.path) == "test" or _changes_own_tests(diff)]
    found = _CodeChanges()
    for diff in code:
        found.add(diff)
    return Shape(
        diffs=tuple(diffs),
        code=tuple(code),
        tests=tuple(tests),
        statements=tuple(dict.fromkeys(found.statements)),
        removals=tuple(found.removals),
        edited_functions=frozenset(found.edited_functions),
        new_functions=frozenset(found.new_functions),
        outside_functions=found.outside_functions,
        new_names=frozenset(found.names_after - found.names_before),
        lost_names=frozenset(found.names_before - found.names_after),
    )


@dataclass
class _CodeChanges:
    """Collects the parts of a `Shape` from one source file after another."""

    statements: list[Statement] = field(default_factory=list)
    removals: list[Removal] = field(default_factory=list)
    edited_functions: set[Place] = field(default_factory=set)
    new_functions: set[Place] = field(default_factory=set)
    outside_functions: bool = False
    names_before: set[str] = field(default_factory=set)
    names_after: set[str] = field(default_factory=set)

    def add(self, diff: FileDiff) -> None:
        """Take in what changed in one source file."""
        if not is_python(diff.path):
            self.outside_functions = True
            return
        old = pycode.parse(diff.old)
        new = pycode.parse(diff.new)
        if old is None or new is None:
            self.outside_functions = True
            self.statements += statements.guess_changed(diff)
            self.removals += statements.guess_removed(diff)
            return
        self._add_names(diff, old, new)
        if not _module_level_code(old) <= _module_level_code(new):
            self.outside_functions = True
        unchanged = statements.unchanged_members(new, old)
        self._add_functions(diff, old, new, unchanged)
        self.statements += statements.changed(diff, new, unchanged)
        self.removals += statements.removed(diff, old, new)

    def _add_names(self, diff: FileDiff, old: ast.Module, new: ast.Module) -> None:
        self.names_before |= pycode.defined_names(old)
        self.names_after |= pycode.defined_names(new)
        if diff.change.old:
            self.names_before.add(module_name(diff.path))
        if diff.change.new:
            self.names_after.add(module_name(diff.path))

    def _add_functions(
        self, diff: FileDiff, old: ast.Module, new: ast.Module, unchanged: set[ast.AST]
    ) -> None:
        old_functions = pycode.functions(old)
        for scope, node in pycode.members(new):
            if not isinstance(node, pycode.Function) or not node.body or node in unchanged:
                continue
            lines = range(node.body[0].lineno, (node.end_lineno or 0) + 1)
            body = Statement(diff.path, lines).places
            if before := old_functions.get(scope + node.name):
                self.edited_functions |= body
                self.statements += statements.implied(diff, before, node)
            else:
                self.new_functions |= body


def _module_level_code(tree: ast.Module) -> set[str]:
    """What a module does outside its functions, imports and `__all__` aside, as text to compare."""
    found = set()
    for scope, node in pycode.members(tree):
        if isinstance(node, ast.ClassDef):
            found.add(ast.dump(ast.Tuple([*node.bases, *node.decorator_list])) + node.name)
        elif isinstance(
            node, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Expr
        ) and "__all__" not in pycode.assigned(node):
            found.add(scope + ast.dump(node))
    return found


def _changes_code(diff: FileDiff) -> bool:
    """Whether a source file changed in more than its inline tests or its pytest settings."""
    if _only_pytest_settings(diff):
        return False
    old_code, old_tests = split_inline_tests(diff.path, diff.old)
    new_code, new_tests = split_inline_tests(diff.path, diff.new)
    if not (old_tests or new_tests):
        return True
    return old_code.strip() != new_code.strip()


def _changes_own_tests(diff: FileDiff) -> bool:
    """Whether a source file changed in its inline tests, or in nothing but pytest's settings."""
    if _only_pytest_settings(diff):
        return True
    _, old_tests = split_inline_tests(diff.path, diff.old)
    _, new_tests = split_inline_tests(diff.path, diff.new)
    return old_tests.strip() != new_tests.strip()


def _only_pytest_settings(diff: FileDiff) -> bool:
    name = PurePosixPath(diff.path).name
    if name != "pyproject.toml":
        return name == "pytest.ini"
    try:
        old = tomllib.loads(diff.old.decode())
        new = tomllib.loads(diff.new.decode())
        for document in (old, new):
            document.setdefault("tool", {}).pop("pytest", None)
    except (ValueError, AttributeError, TypeError):
        return False
    return old == new


def _only_comments(diff: FileDiff) -> bool:
    """Whether only comments or layout changed. A doctest is more than a comment."""
    old = diff.change.old
    new = diff.change.new
    if not (old and new) or old.mode != new.mode or not diff.edits:
        return False
    lines = [*diff.removed_lines, *(text for _, text in diff.added_lines)]
    if is_python(diff.path):
        # A removed line may have been a doctest's expected output, which has no prompt.
        may_alter_doctest = b">>>" in diff.old and any(line.strip() for line in diff.removed_lines)
        has_doctest = may_alter_doctest or any(">>>" in line for line in lines)
        return pycode.same_code(diff.old, diff.new) and not has_doctest
    if diff.path.endswith(".rs") and any(_RUST_DOCTEST.match(line) for line in lines):
        return False
    if PurePosixPath(diff.path).suffix not in _SLASH_COMMENTS:
        return False
    return all(_SLASH_COMMENT_OR_BLANK.match(line) for line in lines)
