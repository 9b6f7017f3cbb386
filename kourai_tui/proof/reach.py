"""Finds the parts of a change that the tests which ran could not have reached."""

import functools
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import PurePosixPath

from kourai_tui.events import Objection
from kourai_tui.forge.diff import FileDiff
from kourai_tui.forge.store import Store
from kourai_tui.proof.causes import objection
from kourai_tui.proof.languages.language import text
from kourai_tui.proof.languages.roles import is_test_file, is_tooling, language, role
from kourai_tui.proof.languages.source import literals_in
from kourai_tui.proof.runners.runs import TestRun, file_of, name_of
from kourai_tui.proof.shape import Readers, Shape, is_python, module_name, source_of

_NEVER_READ = re.compile(
    r"(^|/)(\.[^/]+(/|$)|(pyproject|Cargo)\.toml$|setup\.(py|cfg)$|package\.json$|go\.(mod|sum)$"
    r"|tox\.ini$|MANIFEST\.in$|[^/]*[.-]lock(\.\w+)?$|requirements[^/]*(/|$)|py\.typed$)"
    r"|\.(pyi|d\.[cm]?ts)$"
)
_SPECIAL = re.compile(r"[\\.\[(){*+?^$|]")
_ASSERTS = re.compile(rb"(?m)(^|=>)\s*(assert\b|expect\()")
_DOCTEST = re.compile(rb"(?m)>>>.*(?:\n[ \t]*\S.*)*")
_DOCTEST_GLOB = re.compile(rb"""--doctest-glob[\s=,\\"']+([^\s\\"']+)""")
_PYTEST_SETTINGS = (".ini", ".toml", ".cfg")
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
            found[path].update(name for name in others if _stands_alone_in(row, name))
    return found


def _stands_alone_in(row: str, name: str) -> bool:
    return name in row and bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", row))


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
    return any(_stands_alone_in(each, name) for each in (*imports, *texts))


def readers(store: Store, tree: str, diffs: Collection[FileDiff]) -> Readers:
    """Sort the changed data, tooling and assertion helpers by who names them. It blocks.

    Nobody reads the manifests, the tooling that no test names, and the data that no program names.
    Data that only tests name is theirs, unless no program changed: then it is what they test.
    The same holds for a program that does nothing but assert.
    """
    changed = [diff for diff in diffs if role(diff.path) == "source"]
    helpers = {diff.path for diff in changed if _is_assertion_helper(store, tree, diff)}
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
        return any(_stands_alone_in(code_of(each), name) for each, name in mentions)

    data = [path for path in doubtful if not is_tooling(path)]
    of_source = {path for path in data if is_named(path, others)}
    of_tests = {path for path in doubtful if is_named(path, tests)} - of_source
    changes_a_program = len(sources) > len(doubtful)
    only_tests = of_tests.intersection(data) | helpers if changes_a_program else set()
    return Readers(
        nobody=frozenset(doubtful) - of_source - of_tests,
        only_tests=frozenset(only_tests.union(_doctests_in_prose(store, tree, diffs))),
    )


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


def _is_assertion_helper(store: Store, tree: str, diff: FileDiff) -> bool:
    """Whether it does nothing but assert, or did so until now, and only tests name it."""
    if not (_only_asserts(diff.path, diff.old) or _only_asserts(diff.path, diff.new)):
        return False
    return is_only_for_tests(store, tree, diff.path)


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
