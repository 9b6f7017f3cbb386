"""What a diff changed, in the terms that the proof reasons about."""

import functools
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from kourai_tui.forge.diff import MAX_TEXT_BYTES, FileDiff
from kourai_tui.proof.languages import roles
from kourai_tui.proof.languages.known import LANGUAGES, language_of
from kourai_tui.proof.languages.language import Language, text
from kourai_tui.proof.languages.source import (
    Function,
    ParsedFile,
    Statement,
    TestDefinition,
    Tokens,
    parse,
    words_of,
)
from kourai_tui.proof.namesakes import with_rivals
from kourai_tui.proof.parts import FileComparison, Part, Removal
from kourai_tui.proof.runners.runs import Place, TestRun

# A file with no word of these in it holds no tests of its own, and is not searched for any.
_MAY_HOLD_TESTS = re.compile(rb">>>|```|#\[")
_CHECK = re.compile(rb"(?!assert False)(self\.)?assert")


@dataclass(frozen=True)
class Readers:
    """The changed files whose part in a project does not show in their paths.

    Attributes:
        nobody: Those that no program or test reads.
        only_tests: Those that belong to the tests, although they lie among the source.
        in_the_program: Those that belong to the source, although they look like docs or tests.
    """

    nobody: frozenset[str] = frozenset()
    only_tests: frozenset[str] = frozenset()
    in_the_program: frozenset[str] = frozenset()


_NOT_LOOKED_UP = Readers()


@dataclass(frozen=True)
class Shape:
    """What a change consists of, read from its diff alone.

    Attributes:
        diffs: Every changed file.
        code: Source and data files that changed in more than comments, types and layout.
        tests: Files whose tests, test data or test settings did.
        unchecked: Files that no test could run, such as a CI workflow or a version number.
        rebuilt: Those of them that a bundler made, where its sources changed too.
        test_data: Those of `tests` that lie outside the tests' folders, and only tests name.
        comparisons: For each file of `code` that can be read as syntax, what changed in it.
    """

    diffs: tuple[FileDiff, ...]
    code: tuple[FileDiff, ...]
    tests: tuple[FileDiff, ...]
    unchecked: tuple[str, ...]
    comparisons: Mapping[str, FileComparison]
    rebuilt: tuple[str, ...] = ()
    test_data: frozenset[str] = frozenset()

    def is_for_tests(self, diff: FileDiff) -> bool:
        """Whether the whole file is on the tests' side, unlike a program that holds some."""
        is_named_so = roles.role(diff.path) == "test" and diff not in self.code
        return is_named_so or diff.path in self.test_data

    @property
    def changes_more_than_tests(self) -> bool:
        """Whether anything changed that the same tests could tell from the old files."""
        return bool(self.code or self.unchecked)

    @functools.cached_property
    def parts(self) -> tuple[Part, ...]:
        """The changed functions, and the changed statements outside any."""
        return tuple(part for each in self.comparisons.values() for part in each.parts)

    @property
    def new_sources(self) -> dict[str, ParsedFile]:
        """The files of `comparisons` as they are now."""
        return {path: each.new for path, each in self.comparisons.items()}

    @functools.cached_property
    def languages(self) -> frozenset[Language]:
        """Those of the files of `comparisons`."""
        return frozenset(each.new.language for each in self.comparisons.values())

    @property
    def edited(self) -> tuple[Part, ...]:
        """The parts that the old code had too."""
        return tuple(part for part in self.parts if part.undo)

    @functools.cached_property
    def new_functions(self) -> tuple[Part, ...]:
        """The functions that the old code lacks, under any name and in any file."""
        lost = {function.code for function in self.lost_functions}
        return tuple(
            part
            for part in self.parts
            if part.function and not part.undo and part.function.code not in lost
        )

    @functools.cached_property
    def statements(self) -> tuple[Statement, ...]:
        """The statements of the new code that a test must run to cover the change."""
        return tuple(statement for part in self.parts for statement in part.statements)

    @functools.cached_property
    def moved_statements(self) -> frozenset[Statement]:
        """Those of `statements` in functions that only moved, or whose type was renamed."""
        lost = set(map(self._but_for_a_renamed_type, self.lost_functions))
        functions = [part.function for part in self.parts if part.function and not part.undo]
        moved = [each for each in functions if self._but_for_a_renamed_type(each) in lost]
        return frozenset(statement for function in moved for statement in function.statements)

    def _but_for_a_renamed_type(self, function: Function) -> tuple[str, Tokens, Tokens]:
        """What it is, without the name of its type if only one side has that in these files."""
        owner = re.match(r"\w+", function.owner)
        name = function.name
        if owner and owner[0] in self._names_of_one_side:
            name = name[owner.end() :]
        return name, function.signature, function.code

    @functools.cached_property
    def _names_of_one_side(self) -> frozenset[str]:
        old = frozenset[str]().union(*(each.old.words for each in self.comparisons.values()))
        new = frozenset[str]().union(*(each.new.words for each in self.comparisons.values()))
        return old ^ new

    @functools.cached_property
    def removals(self) -> tuple[Removal, ...]:
        """What went from functions and from branches, and so may never have run."""
        arrived = {part.function.code for part in self.parts if part.function and not part.undo}
        found = [removal for each in self.comparisons.values() for removal in each.removals]
        return tuple(
            removal
            for removal in found
            if not (removal.statement.function and removal.statement.function.code in arrived)
        )

    @functools.cached_property
    def functions(self) -> frozenset[Place]:
        """The lines within all the changed functions, edited or new."""
        functions = [part.function for part in self.parts if part.function]
        return frozenset(place for each in functions for place in places_in(each))

    @property
    def watch(self) -> frozenset[Place]:
        """The lines to trace while the tests run on the new code."""
        statements = (*self.statements, *self.new_checks, *map(_first_beside, self.new_checks))
        return self.functions.union(*(statement.places for statement in statements))

    @functools.cached_property
    def new_checks(self) -> tuple[Statement, ...]:
        """The assertions that were added to Python tests, and that no condition guards."""
        found: list[Statement] = []
        for diff in self.tests:
            source = source_of(diff.path, diff.new) if is_python(diff.path) else None
            if source and roles.is_test_file(diff.path):
                added = (each for each in source.statements if each.lines[0] in diff.touched)
                found += filter(_is_unguarded_check, added)
        return tuple(found)

    def checks_passed_over(self, run: TestRun) -> list[Statement]:
        """Those of `new_checks` that never ran, although their test began and passed."""
        ran = {place for test in run.having("passed") for place in run.ran(test)}
        began = [each for each in self.new_checks if ran & _first_beside(each).places]
        return [each for each in began if ran.isdisjoint(each.places)]

    @property
    def untraceable(self) -> list[str]:
        """The changed source and data files that cannot be read as syntax."""
        return [diff.path for diff in self.code if diff.path not in self.comparisons]

    @property
    def outside_functions(self) -> bool:
        """Whether something changed that acts on a test although no changed function is entered.

        That is a value outside any function, a function's heading alone, or a file that is not
        read as syntax.
        """
        values = [part for part in self.parts if not part.function and part.name != "__all__"]
        is_value = any(part.name for part in values)
        is_heading = any(part.is_heading_alone for part in self.parts)
        return is_value or is_heading or bool(self.untraceable) or not self.functions

    @functools.cached_property
    def new_names(self) -> frozenset[str]:
        """The names that some changed file has and did not have, and those of new modules."""
        names = {part.function.short_name for part in self.parts if part.function and not part.undo}
        for path, comparison in self.comparisons.items():
            names |= comparison.new.words - comparison.old.words
            if not comparison.old.data:
                names.update(re.findall(r"[\w-]+", path))
        for part in self.edited:
            if part.function and part.takes_more:
                names.add(part.function.short_name)
                names.update(token.text for token in part.function.signature)
        return frozenset(names)

    @property
    def adds_a_field(self) -> bool:
        """Whether a type gained a field, which does nothing until some code reads it."""
        leaves = [leaf for part in self.parts if not part.function for leaf in part.fresh]
        fields = {text(leaf) for leaf in leaves if leaf.type == "field_identifier"}
        return not fields.isdisjoint(self.new_names)

    @functools.cached_property
    def lost_names(self) -> frozenset[str]:
        """The names that some changed file had and has no more, and those of deleted modules."""
        names = {function.short_name for function in self.lost_functions}
        for path, comparison in self.comparisons.items():
            names |= comparison.old.words - comparison.new.words
            if not comparison.new.data:
                names.add(module_name(path))
        return frozenset(names)

    @functools.cached_property
    def old_tests(self) -> tuple[TestDefinition, ...]:
        """The tests in the changed test files, as they were."""
        return tuple(
            test for diff in self.tests for test in _tests_in(diff.path, diff.old, diff.new)
        )

    @functools.cached_property
    def new_tests(self) -> tuple[TestDefinition, ...]:
        """The tests in those files now."""
        return tuple(
            test for diff in self.tests for test in _tests_in(diff.path, diff.new, diff.old)
        )

    @functools.cached_property
    def old_test_code(self) -> frozenset[Tokens]:
        """The code of each of `old_tests`."""
        return frozenset(definition.tokens for definition in self.old_tests)

    @functools.cached_property
    def new_test_code(self) -> frozenset[Tokens]:
        """The code of each of `new_tests`."""
        return frozenset(definition.tokens for definition in self.new_tests)

    @functools.cached_property
    def edited_tests(self) -> tuple[TestDefinition, ...]:
        """Those of `new_tests` that are new, or are not as they were."""
        return tuple(each for each in self.new_tests if each.tokens not in self.old_test_code)

    @functools.cached_property
    def tests_with_new_code(self) -> tuple[TestDefinition, ...]:
        """Those of `edited_tests` that are more than an old test under another title."""
        gone = {each.untitled for each in self.old_tests if each.tokens not in self.new_test_code}
        return tuple(each for each in self.edited_tests if each.untitled not in gone)

    @functools.cached_property
    def words_of_edited_tests(self) -> frozenset[str]:
        """The names that the new or edited tests use."""
        return frozenset(word for test in self.edited_tests for word in words_of(test.tokens))

    @functools.cached_property
    def new_functions_under_test(self) -> tuple[Part, ...]:
        """The new functions that a new or edited test names, if only to patch them."""
        tokens = [token for test in self.edited_tests for token in test.tokens if token.node]
        named = {token.text.rpartition(".")[2] for token in tokens}
        parts = self.new_functions
        return tuple(part for part in parts if part.function and part.function.short_name in named)

    @functools.cached_property
    def changes_harness(self) -> bool:
        """Whether fixtures, data or settings changed, on which any test may depend."""
        # Mocha and its like run any file in the tests' folder, whatever its name.
        defining = {each.path for each in (*self.old_tests, *self.new_tests)}
        with_tests = {path for path in defining if roles.language(path) == "JavaScript"}
        others = [diff for diff in self.tests if diff.path not in with_tests]
        return any(
            not roles.is_test_file(diff.path) and not _holds_own_tests(diff) for diff in others
        )

    def changes_test_file(self, path: str) -> bool:
        """Whether the path is among the changed files that hold tests."""
        return any(diff.path == path for diff in self.tests)

    @property
    def lost_functions(self) -> list[Function]:
        """The old functions that their files no longer have."""
        return [function for each in self.comparisons.values() for function in each.lost_functions]


def is_python(path: str) -> bool:
    """Whether the path is that of a Python source file."""
    return path.endswith(".py")


def module_name(path: str) -> str:
    """The last part of a module's name: `a/b.py` and `a/b/__init__.py` both give `b`."""
    return PurePosixPath(path.removesuffix("/__init__.py")).stem


def places_in(function: Function) -> frozenset[Place]:
    """The lines of a function's statements."""
    return frozenset(place for statement in function.statements for place in statement.places)


def source_of(path: str, data: bytes) -> ParsedFile | None:
    """The file as syntax; None if it is in no known language, or is not plain text."""
    language = language_of(path)
    if not language or len(data) > MAX_TEXT_BYTES or b"\0" in data:
        return None
    return parse(language, path, data)


def with_test_settings(path: str, target: bytes, donor: bytes) -> bytes:
    """A manifest with what another version of it says on running tests."""
    for language in LANGUAGES:
        target = language.with_test_settings(path, target, donor)
    return target


def shape_of(diffs: Sequence[FileDiff], readers: Readers = _NOT_LOOKED_UP) -> Shape:
    """Sort the changed files into code and tests, and read what changed in the code."""
    code: list[FileDiff] = []
    unchecked = []
    comparisons = {}
    rebuilt = []
    sources = [diff for diff in diffs if roles.role(diff.path) == "source"]
    sources += [diff for diff in diffs if diff.path in readers.in_the_program]
    sources = [diff for diff in sources if diff.path not in readers.only_tests]
    for diff in sorted(sources, key=lambda diff: roles.is_built(diff.path)):
        if roles.is_built(diff.path) and any(map(_may_be_bundled, code)):
            rebuilt.append(diff.path)
        if diff.path in readers.nobody or diff.path in rebuilt:
            unchecked.append(diff.path)
            continue
        comparison = _compare(diff)
        if comparison is None or _hides_a_change(diff, comparison):
            code.append(diff)
        elif comparison:
            code.append(diff)
            comparisons[diff.path] = comparison
        elif comparison.changes_version:
            unchecked.append(diff.path)
    tests = [each for each in diffs if each.path in readers.only_tests or _changes_tests(each)]
    return Shape(
        diffs=tuple(diffs),
        code=tuple(code),
        tests=tuple(each for each in tests if each.path not in readers.in_the_program),
        unchecked=tuple(unchecked),
        comparisons=comparisons,
        rebuilt=tuple(rebuilt),
        test_data=readers.only_tests,
    )


def _may_be_bundled(diff: FileDiff) -> bool:
    return roles.language(diff.path) == "JavaScript" and not roles.is_built(diff.path)


def _is_unguarded_check(statement: Statement) -> bool:
    function = statement.function
    if not function or not function.short_name.startswith("test"):
        return False
    is_check = _CHECK.match(statement.node.text or b"")
    return bool(is_check) and set(statement.branches) <= {"with_statement", "for_statement"}


def _first_beside(check: Statement) -> Statement:
    """The first statement of the check's test."""
    assert check.function
    return check.function.traceable[0]


def _compare(diff: FileDiff) -> FileComparison | None:
    old = source_of(diff.path, diff.old)
    new = source_of(diff.path, diff.new)
    return FileComparison(old, new) if old and new else None


def _hides_a_change(diff: FileDiff, comparison: FileComparison) -> bool:
    """Whether a file in which no change was found may still behave otherwise."""
    if comparison:
        return False
    modes = {entry.mode for entry in (diff.change.old, diff.change.new) if entry}
    return len(modes) > 1 or (comparison.new.root.has_error and not comparison.old.root.has_error)


def _changes_tests(diff: FileDiff) -> bool:
    if roles.role(diff.path) == "test":
        old = source_of(diff.path, diff.old)
        new = source_of(diff.path, diff.new)
        if not (old and new and diff.status == "modified"):
            return True
        return old.tokens(old.root) != new.tokens(new.root) or _holds_own_tests(diff)
    is_manifest = any(os.path.basename(diff.path) in each.manifests for each in LANGUAGES)
    if is_manifest and diff.status == "modified":
        return with_test_settings(diff.path, diff.new, diff.old) != diff.new
    if is_manifest and not diff.change.new:  # its settings may have moved to another
        return bool(diff.old) and with_test_settings(diff.path, b"", diff.old) == diff.old
    return _holds_own_tests(diff)


def _holds_own_tests(diff: FileDiff) -> bool:
    """Whether a program's inline tests or doctests changed."""
    return [*_own_tests(diff.path, diff.old)] != [*_own_tests(diff.path, diff.new)]


def _own_tests(path: str, data: bytes) -> Iterator[tuple[str, ...]]:
    if _MAY_HOLD_TESTS.search(data) and (source := source_of(path, data)):
        yield from (place.tests for place in source.own_tests.values() if place.tests)


def _tests_in(path: str, data: bytes, other_version: bytes) -> list[TestDefinition]:
    source = source_of(path, data)
    other = source_of(path, other_version)
    return with_rivals(source.tests if source else [], other.tests if other else [])
