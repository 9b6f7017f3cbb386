"""Finds the parts of a change that the tests which ran could not have reached."""

import os
import re
from collections.abc import Collection, Iterator

from kourai_tui.events import Objection
from kourai_tui.forge.diff import FileDiff
from kourai_tui.forge.store import Store
from kourai_tui.proof.causes import objection
from kourai_tui.proof.languages import pycode
from kourai_tui.proof.languages.roles import is_test_file, language, role
from kourai_tui.proof.runners.runs import TestRun, file_of
from kourai_tui.proof.shape import Shape, is_python

# A program in such a folder of the tests is their input, in whatever language.
_SAMPLES = re.compile(r"(^|/)_*(fixtures?|(test)?data|samples?|snapshots?|resources)_*/")


def gaps(shape: Shape, run: TestRun, *folders: str) -> Iterator[Objection]:
    """Object to each part of the change that lay beyond the run.

    `folders` are the packages whose tests ran, from the top of the project; "" for all of it.
    """
    tests = [diff for diff in shape.tests if not _SAMPLES.search(diff.path)]
    programs = [diff.path for diff in (*shape.code, *tests) if language(diff.path)]
    yield from _untested_languages(programs, run)
    prefixes = tuple(f"{folder}/" if folder else "" for folder in folders)
    outside = [path for path in programs if not path.startswith(prefixes)]
    if outside:
        yield objection("outside_package", folder=", ".join(folders), path=outside[0])
    elif run.hits is not None:  # pytest ran
        yield from _new_tests_not_run(tests, run)


def still_named(store: Store, tree: str, names: Collection[str]) -> set[str]:
    """Those of the names that some file of the tree mentions, the docs aside."""
    if not names:
        return set()
    patterns = "".join(f"{name}\n" for name in names).encode()
    found = store.git("grep", "-z", "-o", "-w", "-I", "-F", "-f", "-", tree, stdin=patterns)
    rows = re.findall(rf"{tree}:([^\0]*)\0(.*)", os.fsdecode(found))
    return {name for path, name in rows if role(path) != "docs"}


def _untested_languages(programs: list[str], run: TestRun) -> Iterator[Objection]:
    first_path_by_language: dict[str, str] = {}
    for path in programs:
        if language(path) not in run.languages:
            first_path_by_language.setdefault(language(path), path)
    # Results that do not show their language stand for one language, and no more.
    if "" in run.languages and len(first_path_by_language) == 1:
        return
    for name, path in sorted(first_path_by_language.items()):
        yield objection("language_untested", language=name, path=path)


def _new_tests_not_run(tests: list[FileDiff], run: TestRun) -> Iterator[Objection]:
    """Object to each Python file that gained tests although pytest ran nothing in it."""
    files_run = set(map(file_of, run.outcomes))
    for diff in tests:
        if is_python(diff.path) and is_test_file(diff.path) and diff.path not in files_run:
            added = _test_names(diff.new) - _test_names(diff.old)
            if added and not run.status(diff.path):
                yield objection("new_file_not_run", path=diff.path)


def _test_names(source: bytes) -> set[str]:
    functions = pycode.functions(pycode.parse(source))
    return {name for name, node in functions.items() if node.name.startswith("test")}
