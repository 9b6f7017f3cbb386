"""Finds existing Python tests that a change removed or altered, as opposed to moved or extended."""

import ast
import copy
from collections.abc import Iterator, Mapping

from kourai_tui.events import Mark
from kourai_tui.forge.diff import FileDiff
from kourai_tui.proof.languages import pycode
from kourai_tui.proof.languages.pycode import Function
from kourai_tui.proof.shape import Shape, is_python


class Rewrites:
    """What became of the Python tests that were there before the change.

    Attributes:
        marks: One for each test that was removed or rewritten.
        moved: For each test that lives on under another name or in another file, its new id.
        removed: The ids of the tests that are simply gone.
    """

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self._renames: dict[str, str] = {}
        self.moved: dict[str, str] = {}
        self.removed: set[str] = set()
        files = [diff for diff in shape.tests if is_python(diff.path)]
        self._arrivals = {
            f"{diff.path}::{name}": node
            for diff in files
            for name, node in pycode.functions(pycode.parse(diff.new)).items()
            if name not in pycode.functions(pycode.parse(diff.old))
        }
        self.marks = [mark for diff in files for mark in self._compare(diff)]

    def _compare(self, diff: FileDiff) -> Iterator[Mark]:
        old = pycode.parse(diff.old)
        new = pycode.parse(diff.new)
        if old is None or new is None:
            if any(map(str.strip, diff.removed_lines)):
                yield Mark(diff.path, diff.edits[0].new_start + 1, "test lines were rewritten")
            return
        now = pycode.functions(new)
        for name, before in pycode.functions(old).items():
            is_test = before.name.startswith("test")
            if after := now.get(name):
                if not self._keeps(before, after, may_grow=is_test):
                    what = "test" if is_test else "test support"
                    yield Mark(diff.path, after.lineno, f"{what} {name} was rewritten")
            elif is_test and not self._find_moved(f"{diff.path}::{name}", before):
                self.removed.add(f"{diff.path}::{name}")
                yield Mark(diff.path, 1, f"test {name} was removed")
        if diff.change.old:
            yield from self._rebound(diff.path, old, new)

    def _find_moved(self, test: str, before: Function) -> bool:
        for name, after in self._arrivals.items():
            free = name not in self.moved.values() and after.name.startswith("test")
            if free and self._keeps(before, after, may_grow=True):
                self.moved[test] = name
                return True
        return False

    def _keeps(self, before: Function, after: Function, may_grow: bool) -> bool:
        """Whether `after` still does and checks all that `before` did."""
        marks = (before.decorator_list, after.decorator_list)
        if not self._same(before.args, after.args) or not self._same(*marks, grow=True):
            return False
        if type(before) is not type(after):
            return False
        pending = [node for node in before.body if not _is_import(node)]
        for node in after.body:
            if pending and self._same(pending[0], node):
                del pending[0]
            # A statement before the old checks could return early or replace what they check.
            elif not _is_import(node) and not (may_grow and (not pending or _only_checks(node))):
                return False
        return not pending and not (_yields(after) and not _yields(before))

    def _rebound(self, path: str, old: ast.Module, new: ast.Module) -> Iterator[Mark]:
        """Names at the top of a test file that now mean something else."""
        before = _bindings(old)
        after = _bindings(new)
        for name in before.keys() & after.keys():
            was = before[name]
            now = after[name]
            if isinstance(was, pycode.Definition) and type(was) is type(now):
                if isinstance(was, ast.ClassDef) and not self._same(_head(was), _head(now)):
                    yield Mark(path, now.lineno, f"class {name} has other bases or marks")
            elif _is_import(was) and _is_import(now):
                if not self._same_import(name, was, now):
                    yield Mark(path, now.lineno, f"{name} is now imported from elsewhere")
            elif not self._same(was, now, grow=True):
                yield Mark(path, now.lineno, f"{name}, which the tests rely on, was changed")

    def _same_import(self, name: str, was: ast.stmt, now: ast.stmt) -> bool:
        """An import may follow its subject to another source module of this change."""
        old_module, old_name = _origin(was, name)
        module, real_name = _origin(now, name)
        followed = any(
            diff.path.removesuffix(".py")
            .removesuffix("/__init__")
            .endswith(module.replace(".", "/"))
            for diff in self._shape.code
        )
        return self._same_name(old_name, real_name) and (module == old_module or followed)

    def _same(self, old: object, new: object, grow: bool = False) -> bool:
        """Equal but for annotations and for names that the source renamed.

        With `grow`, a literal list of cases may have gained some.
        """
        if isinstance(old, list) and isinstance(new, list):
            pairs = zip(old, new, strict=False)
            return len(old) == len(new) and all(self._same(a, b, grow) for a, b in pairs)
        if type(old) is not type(new):
            return False
        if grow and isinstance(old, ast.List | ast.Tuple) and isinstance(new, ast.List | ast.Tuple):
            rest = iter(new.elts)
            return all(any(self._same(item, other) for other in rest) for item in old.elts)
        if isinstance(old, ast.Constant) and isinstance(new, ast.Constant):
            return repr(old.value) == repr(new.value)
        if isinstance(old, ast.AST):
            fields = set(old._fields) - {"annotation", "type_comment"}
            return all(self._same(getattr(old, f), getattr(new, f), grow) for f in fields)
        return self._same_name(old, new) if isinstance(old, str) else old == new

    def _same_name(self, old: str, new: object) -> bool:
        if old in self._shape.lost_names and new in self._shape.new_names:
            return self._renames.setdefault(old, str(new)) == new
        return old == new


def _is_import(node: ast.AST) -> bool:
    return isinstance(node, ast.Import | ast.ImportFrom)


def _only_checks(node: ast.stmt) -> bool:
    return isinstance(node, ast.Assert) and not pycode.assigned(node)


def _yields(node: Function) -> bool:
    return any(isinstance(child, ast.Yield) for child in ast.walk(node))


def _head(node: ast.stmt) -> ast.stmt:
    head = copy.copy(node)
    setattr(head, "body", [])  # noqa: B010
    return head


def _origin(node: ast.stmt, name: str) -> tuple[str, str]:
    assert isinstance(node, ast.Import | ast.ImportFrom)
    alias = next(a for a in node.names if (a.asname or a.name) == name.rpartition("::")[2])
    return getattr(node, "module", None) or "", alias.name


def _bindings(tree: ast.Module) -> Mapping[str, ast.stmt]:
    found: dict[str, ast.stmt] = {}
    for scope, node in pycode.members(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = [alias.asname or alias.name for alias in node.names]
        elif isinstance(node, pycode.Definition):
            names = [node.name]
        else:
            names = pycode.assigned(node) if not hasattr(node, "body") else []
        found |= {scope + name: node for name in names}
    return found
