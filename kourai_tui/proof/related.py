"""Guesses which tests a change concerns, so that the inner loop need not run them all."""

import ast
import os
import re
from collections.abc import Iterator

from kourai_tui.forge.diff import FileDiff
from kourai_tui.forge.store import Store
from kourai_tui.proof.languages import pycode
from kourai_tui.proof.languages.roles import is_test_file
from kourai_tui.proof.runners.runs import Plan
from kourai_tui.proof.shape import Shape, is_python, module_name

# How many calls away from a changed private function a test may be found.
_CALLER_DEPTH = 2


def related_tests(store: Store, tree: str, shape: Shape) -> Plan:
    """The changed tests, and those that name a changed function.

    Failing those, it is the test files that name a changed module. It is the whole suite where
    there are none either, or where the change touches a fixture, data or another language.
    """
    if shape.changes_harness or not all(is_python(diff.path) for diff in shape.code):
        return Plan()
    sources = _python_test_files(store, tree)
    found = set()
    for diff in shape.tests:
        if diff.path in sources:
            found.update(_changed_tests(diff))
    if names := _any_word_of({name for diff in shape.code for name in _affected_names(diff)}):
        for path, source in sources.items():
            if names.search(source):
                found.update(f"{path}::{test}" for test in _tests_that_name(source, names))
    if not found and (modules := _any_word_of({module_name(diff.path) for diff in shape.code})):
        found = {
            path for path, source in sources.items() if modules.search(os.fsencode(path) + source)
        }
    return Plan.only(found) if found else Plan()


def may_concern(shape: Shape, test_file: bytes) -> bool:
    """Whether a file of tests names something that changed, or that cannot be told."""
    if not all(is_python(diff.path) for diff in shape.code):
        return True
    words = {name for diff in shape.code for name in _affected_names(diff)}
    words.update(part.name for part in shape.parts if part.name and not part.function)
    words.update(function.short_name for function in shape.lost_functions)
    names = _any_word_of(words or {module_name(diff.path) for diff in shape.code})
    return bool(names and names.search(test_file))


def _python_test_files(store: Store, tree: str) -> dict[str, bytes]:
    entries = {
        path: entry
        for path, entry in store.entries(tree).items()
        if is_test_file(path) and is_python(path)
    }
    blobs = store.read(entries.values())
    return {path: blobs[entry.sha] for path, entry in entries.items()}


def _any_word_of(words: set[str]) -> re.Pattern[bytes] | None:
    """A pattern for any of the words, also after an underscore, as in `test_total`."""
    if not words:
        return None
    choices = "|".join(map(re.escape, words))
    return re.compile(os.fsencode(rf"(?<![A-Za-z0-9])({choices})\b"))


def _is_edited(diff: FileDiff, node: ast.stmt) -> bool:
    """Whether an edit lies in the node or borders on it."""
    first = pycode.first_line(node)
    last = node.end_lineno or 0
    return any(edit.new_start <= last and edit.new_end + 1 >= first for edit in diff.edits)


def _changed_tests(diff: FileDiff) -> list[str]:
    """The edited tests of a file; the whole file, unless tests are the only functions edited."""
    functions = pycode.functions(pycode.parse(diff.new))
    edited = [name for name, node in functions.items() if _is_edited(diff, node)]
    if edited and all(functions[name].name.startswith("test") for name in edited):
        return [f"{diff.path}::{name}" for name in edited]
    return [diff.path]


def _affected_names(diff: FileDiff) -> set[str]:
    """The names of the changed functions and their classes.

    Tests reach a private function through its callers, so those count too.
    """
    functions = pycode.functions(pycode.parse(diff.new))
    found = {name for name, node in functions.items() if _is_edited(diff, node)}
    for _ in range(_CALLER_DEPTH):
        private = {functions[name].name for name in found if functions[name].name.startswith("_")}
        if not private:
            break
        found.update(name for name, node in functions.items() if _names_used(node) & private)
    return {part for name in found for part in name.split("::") if not part.startswith("__")}


def _names_used(function: ast.AST) -> set[str]:
    names = set()
    for node in ast.walk(function):
        if isinstance(node, ast.Name):
            names.add(node.id)
        elif isinstance(node, ast.Attribute):
            names.add(node.attr)
    return names


def _tests_that_name(source: bytes, names: re.Pattern[bytes]) -> Iterator[str]:
    lines = source.splitlines()
    for name, node in pycode.functions(pycode.parse(source)).items():
        text = b"\n".join(lines[node.lineno - 1 : node.end_lineno])
        if node.name.startswith("test") and names.search(text):
            yield name
