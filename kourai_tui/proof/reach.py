"""Finds the parts of a change that the tests which ran could not have reached."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator

from kourai_tui.core.plaintext import stands_alone_in
from kourai_tui.events import Objection
from kourai_tui.forge.diff import FileDiff
from kourai_tui.forge.store import Store
from kourai_tui.proof.causes import objection
from kourai_tui.proof.languages.language import text
from kourai_tui.proof.languages.roles import is_test_file, language, role
from kourai_tui.proof.languages.source import literals_in
from kourai_tui.proof.runners.runs import TestRun, file_of, name_of
from kourai_tui.proof.shape import Shape, is_python, module_name, source_of

_SPECIAL = re.compile(r"[\\.\[(){*+?^$|]")
_WORD = re.compile(r"\w+")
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


def naming(store: Store, tree: str, names: Collection[str]) -> dict[str, set[str]]:
    """The files of the tree that mention any of the names, each with those it does. It blocks."""
    found: dict[str, set[str]] = defaultdict(set)
    if any(names):
        # Given hundreds of patterns, or `-o` and minified code, git takes minutes.
        pattern = os.fsencode("|".join(_SPECIAL.sub(r"\\\g<0>", name) for name in names if name))
        output = store.git("grep", "-z", "-w", "-I", "-E", "-f", "-", tree, stdin=pattern)
        words = frozenset(filter(_WORD.fullmatch, names))
        others = set(names) - words
        for path, row in re.findall(rf"{tree}:([^\0]*)\0(.*)", os.fsdecode(output)):
            found[path].update(words.intersection(_WORD.findall(row)))
            found[path].update(name for name in others if stands_alone_in(row, name))
    return found


def still_named(store: Store, tree: str, names: Collection[str]) -> set[str]:
    """Those of the names that some file of the tree mentions, the docs aside. It blocks."""
    found = naming(store, tree, names)
    return {name for path in found if role(path) != "docs" for name in found[path]}


def is_only_for_tests(store: Store, tree: str, path: str) -> bool:
    """Whether tests import the module, and no other source does or could. It blocks."""
    name = module_name(path)
    users = naming(store, tree, [name]).keys() - {path}
    importers = [user for user in users if _may_import(user, store.show(tree, user), name)]
    return set(map(role, importers)) - {"docs"} == {"test"}


def _may_import(path: str, data: bytes, name: str) -> bool:
    """Whether a file has the name in an import or a text, and not just as a variable."""
    source = source_of(path, data)
    if not source or source.language.is_compiled:
        return True
    imports = [text(each.node) for each in source.statements if source.language.is_import(each)]
    texts = literals_in(source.language, source.root)
    return any(stands_alone_in(each, name) for each in (*imports, *texts))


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
    names_run = {name_of(test) for test in run.outcomes if not is_test_file(file_of(test))}
    for diff in tests:
        if is_python(diff.path) and is_test_file(diff.path) and diff.path not in files_run:
            added = _test_names(diff.path, diff.new) - _test_names(diff.path, diff.old)
            # Another file may import the tests, and give them its own path.
            if not (added <= names_run or run.status(diff.path)):
                yield objection("new_file_not_run", path=diff.path)


def _test_names(path: str, data: bytes) -> set[str]:
    source = source_of(path, data)
    return {definition.name for definition in source.tests} if source else set()
