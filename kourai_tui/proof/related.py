"""Guesses which tests a change concerns, so that the inner loop need not run them all."""

import ast
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from kourai_tui.forge.diff import FileDiff
from kourai_tui.forge.store import Store
from kourai_tui.proof.languages import pycode
from kourai_tui.proof.languages.roles import is_test_file
from kourai_tui.proof.runners.runs import Plan
from kourai_tui.proof.shape import Shape, is_python


def related_tests(store: Store, tree: str, shape: Shape) -> Plan:
    """Changed tests and those that name a changed function; else files that name its module."""
    if shape.untraceable or any(not is_test_file(diff.path) for diff in shape.tests):
        return Plan()
    entries = {p: e for p, e in store.entries(tree).items() if is_test_file(p) and is_python(p)}
    blobs = store.read(entries.values())
    sources = {path: blobs[entry.sha] for path, entry in entries.items()}
    found = {test for diff in shape.tests if diff.path in sources for test in _changed(diff)}
    if names := _any_of({name for diff in shape.code for name in _affected(diff)}):
        for path, source in sources.items():
            if names.search(source):
                found.update(f"{path}::{test}" for test in _naming(source, names))
    stems = {PurePosixPath(diff.path.removesuffix("/__init__.py")).stem for diff in shape.code}
    if not found and (modules := _any_of(stems)):
        found = {path for path, source in sources.items() if modules.search(path.encode() + source)}
    return Plan.only(found) if found else Plan()


def _any_of(words: set[str]) -> re.Pattern[bytes] | None:
    choices = "|".join(map(re.escape, words))
    return re.compile(rf"(?<![A-Za-z0-9])({choices})\b".encode()) if words else None


def _touched(diff: FileDiff, node: ast.stmt) -> bool:
    first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
    return any(e.new_start <= (node.end_lineno or 0) and e.new_end + 1 >= first for e in diff.edits)


def _changed(diff: FileDiff) -> list[str]:
    functions = pycode.functions(pycode.parse(diff.new))
    touched = [name for name, node in functions.items() if _touched(diff, node)]
    if touched and all(functions[name].name.startswith("test") for name in touched):
        return [f"{diff.path}::{name}" for name in touched]
    return [diff.path]


def _affected(diff: FileDiff) -> set[str]:
    """The changed functions' names. Tests reach a private one through its callers or class."""
    functions = pycode.functions(pycode.parse(diff.new))
    found = {name for name, node in functions.items() if _touched(diff, node)}
    for _ in range(2):
        private = {functions[name].name for name in found if functions[name].name[0] == "_"}
        for name, node in functions.items() if private else ():
            used = {getattr(n, "id", None) or getattr(n, "attr", None) for n in ast.walk(node)}
            found |= {name} if used & private else set()
    return {part for name in found for part in name.split("::") if not part.startswith("__")}


def _naming(source: bytes, names: re.Pattern[bytes]) -> Iterator[str]:
    lines = source.splitlines()
    for name, node in pycode.functions(pycode.parse(source)).items():
        text = b"\n".join(lines[node.lineno - 1 : node.end_lineno])
        if node.name.startswith("test") and names.search(text):
            yield name
