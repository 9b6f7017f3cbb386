"""Finds the statements of a Python file that a change added, altered or removed."""

import ast
import copy
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from kourai_tui.forge.diff import FileDiff
from kourai_tui.proof.languages import pycode
from kourai_tui.proof.runners.runs import Place

_NEVER_RUN_BY_TESTS = re.compile(r"(\w+\.)?TYPE_CHECKING|__name__ == '__main__'")
_NOT_A_STATEMENT = re.compile(r"\s*(#|$|[\])}]|else:|finally:|try:|[\"'])")


@dataclass(frozen=True)
class Statement:
    """A changed statement. It ran if any of its lines did."""

    path: str
    lines: range

    @property
    def places(self) -> frozenset[Place]:
        """Its lines, in the form in which a test run reports them."""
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
    owner: str = ""


def unchanged_members(tree: ast.Module, other: ast.Module) -> set[ast.AST]:
    """The statements at module or class level in `tree` that `other` has too."""
    in_other = {(scope, ast.dump(node)) for scope, node in pycode.members(other)}
    return {
        node
        for scope, node in pycode.members(tree)
        if (scope or node in tree.body) and (scope, ast.dump(node)) in in_other
    }


def changed(diff: FileDiff, new: ast.Module, unchanged: Collection[ast.AST]) -> list[Statement]:
    """The statements on added lines, but not in `unchanged` members, which at most moved."""
    spans = _spans(new, skipping=unchanged)
    return [Statement(diff.path, span) for span in spans if not diff.touched.isdisjoint(span)]


def implied(diff: FileDiff, old: pycode.Function, new: pycode.Function) -> list[Statement]:
    """The statements of a function that must run for a change that tracing cannot see.

    After a change in a line such as `else:`, that is all of them. A signature runs on import
    alone, so after a change there it is the first, which shows that the function was called.
    """
    body = [Statement(diff.path, span) for span in _spans(new)]
    if _changed_only_in_untraced_lines(diff, old, new):
        return body
    if _signature(old) != _signature(new):
        return body[:1]
    return []


def removed(diff: FileDiff, old: ast.Module, new: ast.Module) -> Iterator[Removal]:
    """The old statements that lost a line, except those that run on every import."""
    positions = _positions_of_removed_lines(diff)
    if not positions:
        return
    on_import = {node.lineno for node in _run_on_import(old)}
    owners: dict[int, str] = {}
    for definition in _deleted_definitions(old, new):
        for line in range(definition.lineno, (definition.end_lineno or 0) + 1):
            owners.setdefault(line, definition.name)  # a class comes before its methods
    for span in dict.fromkeys(_spans(old, skipping=unchanged_members(old, new))):
        gone = [line for line in span if line in positions]
        if gone and on_import.isdisjoint(span):
            yield Removal(Statement(diff.path, span), positions[gone[0]], owners.get(span[-1], ""))


def guess_changed(diff: FileDiff) -> list[Statement]:
    """For syntax newer than Kourai's own Python: every added line that looks like code."""
    return [
        Statement(diff.path, range(number, number + 1))
        for number, text in diff.added_lines
        if not _NOT_A_STATEMENT.match(text)
    ]


def guess_removed(diff: FileDiff) -> Iterator[Removal]:
    """For syntax newer than Kourai's own Python: every removed line of indented code."""
    for number, position in _positions_of_removed_lines(diff).items():
        text = diff.old_lines[number - 1]
        if text[:1].isspace() and not _NOT_A_STATEMENT.match(text):
            yield Removal(Statement(diff.path, range(number, number + 1)), position)


def _signature(function: pycode.Function) -> list[str]:
    """What decides how it is called: its decorators and parameters, without their types."""
    parameters = copy.deepcopy(function.args)
    for node in ast.walk(parameters):
        if isinstance(node, ast.arg):
            node.annotation = None
    return [type(function).__name__, *map(ast.dump, (parameters, *function.decorator_list))]


def _changed_only_in_untraced_lines(
    diff: FileDiff, old: pycode.Function, new: pycode.Function
) -> bool:
    """Whether its body changed only in lines that no tracer sees, such as `else:` or `global`."""
    if _has_statement_on(new, diff.touched):
        return False
    if _has_statement_on(old, _positions_of_removed_lines(diff)):
        return False
    return not pycode.same_code(_body_source(old), _body_source(new))


def _has_statement_on(function: pycode.Function, lines: Collection[int]) -> bool:
    return any(line in lines for span in _spans(function) for line in span)


def _body_source(function: pycode.Function) -> bytes:
    return ast.unparse(ast.Module(function.body, [])).encode()


def _positions_of_removed_lines(diff: FileDiff) -> dict[int, int]:
    """For each old line that went, the number of the new line that stands in its place."""
    return {
        index + 1: max(1, min(edit.new_start + 1, len(diff.new_lines)))
        for edit in diff.edits
        for index in range(edit.old_start, edit.old_end)
    }


def _run_on_import(holder: ast.Module | ast.ClassDef) -> Iterator[ast.stmt]:
    for node in holder.body:
        yield node
        if isinstance(node, ast.ClassDef):
            yield from _run_on_import(node)


def _deleted_definitions(old: ast.Module, new: ast.Module) -> Iterator[pycode.Definition]:
    """The definitions that went, but none that a decorator, a base class or Python may call."""
    kept = {
        scope + node.name
        for scope, node in pycode.members(new)
        if isinstance(node, pycode.Definition)
    }
    scopes_without_bases = {""}
    for scope, node in pycode.members(old):
        if isinstance(node, ast.ClassDef) and not node.bases:
            scopes_without_bases.add(f"{scope}{node.name}::")
        if not isinstance(node, pycode.Definition) or scope + node.name in kept:
            continue
        is_decorated = isinstance(node, pycode.Function) and node.decorator_list
        if scope in scopes_without_bases and not is_decorated and not node.name.endswith("__"):
            yield node


def _spans(node: ast.AST, skipping: Collection[ast.AST] = ()) -> Iterator[range]:
    """The lines of each statement within `node` that a test could be seen to run."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.stmt | ast.ExceptHandler | ast.match_case):
            continue
        if child in skipping or _is_never_run_by_tests(child):
            continue
        if not isinstance(child, ast.match_case) and not _makes_no_bytecode(child):
            yield _own_lines(child)
        yield from _spans(child, skipping)


def _own_lines(node: ast.stmt | ast.ExceptHandler) -> range:
    """A simple statement's lines, or a compound one's decorators and header."""
    first = pycode.first_line(node)
    if isinstance(node, ast.Match):
        last = node.cases[0].pattern.lineno - 1
    elif body := getattr(node, "body", None):
        last = body[0].lineno - 1
    else:
        last = node.end_lineno or first
    return range(first, max(node.lineno, last) + 1)


def _is_never_run_by_tests(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and bool(_NEVER_RUN_BY_TESTS.fullmatch(ast.unparse(node.test)))


def _makes_no_bytecode(node: ast.AST) -> bool:
    return (
        isinstance(node, ast.Global | ast.Nonlocal | ast.Try | ast.Pass)
        or (isinstance(node, ast.AnnAssign) and node.value is None)
        or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
    )
