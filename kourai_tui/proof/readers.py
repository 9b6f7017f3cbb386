"""Tells by who names a changed file what part it plays, where its path does not show that."""

import functools
import os
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import PurePosixPath

from kourai_tui.core.plaintext import stands_alone_in
from kourai_tui.forge.diff import FileDiff
from kourai_tui.forge.store import Store
from kourai_tui.proof.languages.roles import is_test_file, is_tooling, language, role
from kourai_tui.proof.languages.source import ParsedFile, Token
from kourai_tui.proof.reach import is_only_for_tests, naming
from kourai_tui.proof.shape import Readers, source_of, with_test_settings

_NEVER_READ = re.compile(
    r"(^|/)(\.[^/]+(/|$)|(pyproject|Cargo)\.toml$|setup\.(py|cfg)$|package\.json$|go\.(mod|sum)$"
    r"|tox\.ini$|MANIFEST\.in$|[^/]*[.-]lock(\.\w+)?$|requirements[^/]*(/|$)|py\.typed$)"
    r"|\.(pyi|d\.[cm]?ts)$"
)
_ASSERTS = re.compile(rb"(?m)(^|=>)\s*(assert\b|expect\()")
_GO_TESTING = re.compile(rb'(?m)^(import)?\s+"testing"')
_DOCTEST = re.compile(rb"(?m)>>>.*(?:\n[ \t]*\S.*)*")
_DOCTEST_GLOB = re.compile(rb"""--doctest-glob[\s=,\\"']+([^\s\\"']+)""")
_PYTEST_SETTINGS = (".ini", ".toml", ".cfg")
_FOR_READERS = re.compile(r"(?i)(readme|change(s|log)|history|licen[cs]e)\b")


def readers(store: Store, tree: str, diffs: Collection[FileDiff]) -> Readers:
    """Sort the changed data, tooling and assertion helpers by who names them. It blocks.

    Nobody reads the manifests, the tooling that no test names, and the data that no program names.
    Data that only tests name is theirs, unless no program changed: then it is what they test.
    The same holds for a program that does nothing but assert, or sets the tests up.
    """
    changed = [diff for diff in diffs if role(diff.path) == "source"]
    helpers = {diff.path for diff in changed if _is_assertion_helper(store, tree, diff)}
    helpers.update(diff.path for diff in changed if _is_go_package_for_tests(store, tree, diff))
    helpers.update(diff.path for diff in changed if _is_new_set_up(store, tree, diff, diffs))
    sources = [diff.path for diff in changed if diff.path not in helpers]
    doubtful = [path for path in sources if is_tooling(path) or not language(path)]
    names = {path: _ways_to_name(path) for path in doubtful}
    found = naming(store, tree, set().union(*names.values()))
    programs = [path for path in found if language(path) and not is_tooling(path)]
    tests = [path for path in programs if role(path) == "test"]
    others = [path for path in programs if role(path) != "test"]

    code_of = functools.cache(functools.partial(_without_comments, store, tree))

    def is_named(path: str, by: Sequence[str]) -> bool:
        """A script counts only where its own language names it: no other's tests can trace it."""
        kin = (each for each in by if language(path) in ("", language(each)))
        mentions = ((each, name) for each in kin for name in found[each] & names[path])
        return any(stands_alone_in(code_of(each), name) for each, name in mentions)

    data = [path for path in doubtful if not is_tooling(path)]
    of_source = {path for path in data if is_named(path, others)}
    of_tests = {path for path in doubtful if is_named(path, tests)} - of_source
    changes_a_program = len(sources) > len(doubtful)
    only_tests = of_tests.intersection(data) | helpers if changes_a_program else set()
    shipped = () if changes_a_program else _shipped_for_tests(store, tree, diffs)
    return Readers(
        nobody=frozenset(doubtful) - of_source - of_tests,
        only_tests=frozenset(only_tests.union(_doctests_in_prose(store, tree, diffs))),
        in_the_program=templates(store, tree, [diff.path for diff in diffs]).union(shipped),
    )


def templates(store: Store, tree: str, paths: Collection[str]) -> frozenset[str]:
    """The files that look like docs, but that the program reads, as it may a prompt. It blocks.

    One program spells the file's name, or else its suffix and a folder that holds no program.
    """
    prose = [PurePosixPath(path) for path in paths if role(path) == "docs" and not is_tooling(path)]
    prose = [file for file in prose if not _FOR_READERS.match(file.name)]
    if not prose:
        return frozenset()
    with_programs = {PurePosixPath(path).parent for path in store.paths(tree) if language(path)}
    set_apart = [file for file in prose if file.parent.name and file.parent not in with_programs]
    prose = [file for file in prose if file in set_apart or not file.stem.isupper()]
    names = {file.name for file in prose} | {file.parent.name for file in set_apart}
    found: set[PurePosixPath] = set()
    for path in naming(store, tree, names):
        source = source_of(path, store.show(tree, path))
        if source and role(path) == "source" and not is_tooling(path):
            steps = set(_steps_of_paths_in(source))
            suffixes = {step.lstrip("*") for step in steps}
            found.update(file for file in prose if file.name in steps)
            found.update(f for f in set_apart if f.parent.name in steps and f.suffix in suffixes)
    return frozenset(map(str, found))


def _shipped_for_tests(store: Store, tree: str, diffs: Collection[FileDiff]) -> list[str]:
    """The modules that a Python package offers to its users' tests, as `django.test`. It blocks.

    They are named like tests, and lie in a package that holds no test at all. The change must
    bring a test too: a helper that is edited alone may only be bent to let an old test pass.
    """
    python = [diff for diff in diffs if diff.path.endswith(".py") and role(diff.path) == "test"]
    if not any(_count_of_tests(diff.new) > _count_of_tests(diff.old) for diff in python):
        return []
    modules = [diff.path for diff in python if not _count_of_tests(diff.old + diff.new)]
    files = store.paths(tree) if modules else []
    starts = [path for path in files if path.endswith("/__init__.py") and role(path) == "source"]
    packages = [path.removesuffix("__init__.py") for path in starts]

    def holds_tests(package: str) -> bool:
        named = (path for path in files if path.startswith(package) and is_test_file(path))
        sources = (source_of(path, store.show(tree, path)) for path in named)
        return any(source and source.tests for source in sources)

    def is_shipped(path: str) -> bool:
        around = [package for package in packages if path.startswith(package)]
        is_setting = path.endswith("conftest.py")
        return bool(around) and not is_setting and not holds_tests(min(around, key=len))

    return list(filter(is_shipped, modules))


def _count_of_tests(code: bytes) -> int:
    return code.count(b"def test")


def _steps_of_paths_in(source: ParsedFile) -> Iterator[str]:
    """The names of files and folders that a program's texts may hold, outside imports and links."""
    for statement in source.statements:
        is_for_docs = "doc" in statement.words and statement.node.type.endswith("attribute_item")
        if not (is_for_docs or source.language.is_import(statement)):
            texts = (each.text for each in statement.tokens if _is_in_a_text(each, source))
            yield from (step for each in texts if "://" not in each for step in each.split("/"))


def _is_in_a_text(token: Token, source: ParsedFile) -> bool:
    holder = token.node.parent if token.node else None
    return holder is not None and holder.type in source.language.strings


def _without_comments(store: Store, tree: str, path: str) -> str:
    """A program's names, literals and doctests, or all its text where its syntax is unknown."""
    data = store.show(tree, path)
    if source := source_of(path, data):
        code = [token.text for token in source.tokens(source.root) if token.node]
        doctests = [test for place in source.own_tests.values() for test in place.tests]
        return "\n".join([*code, *doctests])
    return os.fsdecode(data)


def _doctests_in_prose(store: Store, tree: str, diffs: Collection[FileDiff]) -> list[str]:
    """The docs whose examples changed, if pytest is told to run them."""
    edited = [
        diff.path
        for diff in diffs
        if role(diff.path) == "docs" and _DOCTEST.findall(diff.old) != _DOCTEST.findall(diff.new)
    ]
    settings = naming(store, tree, ["doctest-glob"]) if edited else {}
    files = [store.show(tree, path) for path in settings if path.endswith(_PYTEST_SETTINGS)]
    globs = [os.fsdecode(glob) for data in files for glob in _DOCTEST_GLOB.findall(data)]
    return [path for path in edited if any(map(PurePosixPath(path).match, globs))]


def _is_new_set_up(store: Store, tree: str, diff: FileDiff, diffs: Collection[FileDiff]) -> bool:
    """Whether it is a new program that only a manifest's new settings for tests name."""
    if diff.change.old or not language(diff.path):
        return False
    file = PurePosixPath(diff.path)
    name = os.fsencode(file.name)
    edited = [each for each in diffs if each.status == "modified" and name in each.new]
    starters = {
        each.path
        for each in edited
        if name not in with_test_settings(each.path, each.new, each.old)
    }
    if not starters:
        return False
    others = naming(store, tree, [file.stem]).keys() - starters - {diff.path}
    return all(role(path) != "source" for path in others)


def _is_assertion_helper(store: Store, tree: str, diff: FileDiff) -> bool:
    """Whether it does nothing but assert, or did so until now, and only tests name it."""
    if not (_only_asserts(diff.path, diff.old) or _only_asserts(diff.path, diff.new)):
        return False
    return is_only_for_tests(store, tree, diff.path)


def _is_go_package_for_tests(store: Store, tree: str, diff: FileDiff) -> bool:
    """Whether the file is built on `testing`, in an internal package that no program imports."""
    folder = PurePosixPath(diff.path).parent
    is_internal = diff.path.endswith(".go") and "internal" in folder.parts
    if not (is_internal and _GO_TESTING.search(diff.new or diff.old)):
        return False
    as_imported = "/".join(folder.parts[folder.parts.index("internal") :]) + '"'
    users = [path for path in naming(store, tree, [as_imported]) if path.endswith(".go")]
    return all(role(path) == "test" for path in users)


def _only_asserts(path: str, data: bytes) -> bool:
    """Whether each of a file's functions asserts and returns nothing."""
    source = source_of(path, data) if _ASSERTS.search(data) else None
    if not (source and source.functions):
        return False
    if any(map(source.language.returns_a_value, source.functions)):
        return False
    return all(_ASSERTS.search(each.data) for each in source.functions)


def _ways_to_name(path: str) -> set[str]:
    """The words by which a program could refer to the file."""
    file = PurePosixPath(path)
    if _NEVER_READ.search(path) or (is_tooling(path) and file.name.isdigit()):
        return set()
    if is_tooling(path):
        is_module = language(path) and file.parts[0] in ("bin", "scripts", "tools")
        return {file.stem} if is_module else {file.name}
    return {file.name, file.parent.name} - {""}
