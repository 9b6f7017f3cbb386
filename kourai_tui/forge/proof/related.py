"""Guesses which test files a change concerns, so that the inner loop need not run them all."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from kourai_tui.forge.proof import pycode
from kourai_tui.forge.proof.roles import is_test_file
from kourai_tui.forge.proof.shape import Shape
from kourai_tui.forge.store import Store


def related_tests(store: Store, tree: str, shape: Shape) -> frozenset[str] | None:
    """Changed test files, and those naming a changed module or function. None means all."""
    tests = {path: entry for path, entry in store.entries(tree).items() if is_test_file(path)}
    if shape.untraceable or any(not is_test_file(diff.path) for diff in shape.tests):
        return None
    found = {diff.path for diff in shape.tests if diff.path in tests}
    if words := set(_words(shape)):
        pattern = re.compile(rf"(?<![A-Za-z0-9])({'|'.join(map(re.escape, words))})\b".encode())
        blobs = store.read(tests.values())
        found |= {p for p, e in tests.items() if pattern.search(p.encode() + b" " + blobs[e.sha])}
    return frozenset(found) or None


def _words(shape: Shape) -> Iterable[str]:
    for diff in shape.code:
        yield PurePosixPath(diff.path.removesuffix("/__init__.py")).stem
        for name, node in pycode.functions(pycode.parse(diff.new)).items():
            if not diff.touched.isdisjoint(range(node.lineno, (node.end_lineno or 0) + 1)):
                yield name.partition("::")[0]
