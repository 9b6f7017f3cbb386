"""Stores the trees that experiments run on, each a mixture of the old files and the new."""

import functools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kourai_tui.forge.diff import FileDiff
from kourai_tui.forge.store import FILE, Entry, Store
from kourai_tui.proof.following import Following
from kourai_tui.proof.languages.language import Splice, spliced, text
from kourai_tui.proof.languages.roles import is_declared_module
from kourai_tui.proof.languages.source import ParsedFile, parse
from kourai_tui.proof.parts import FileComparison, Part
from kourai_tui.proof.shape import Shape, source_of, with_test_settings


@dataclass(frozen=True)
class Variants:
    """The mixtures of one change. Each method returns a tree of the store, and blocks."""

    store: Store
    base: str
    tip: str
    shape: Shape

    @functools.cached_property
    def following(self) -> Following:
        """How the old tests find what the change renamed or moved."""
        return Following(self.store, self.tip, self.shape)

    def old_code_with_new_tests(self, quoting_new_code: bool = False) -> str:
        """The old source and data, with the tests, their data and their settings as they are now.

        `quoting_new_code` adds the new lines as comments. The behaviour stays the old one, so a
        test that passes only then reads the code's text. A rebuilt bundle stays new, so that no
        test is a witness for code that is not examined.
        """
        entries: dict[str, Entry | None] = {}
        for diff in self.shape.diffs:
            if self.shape.is_for_tests(diff) or diff.path in self.shape.rebuilt:
                entries[diff.path] = diff.change.new
            elif diff.status == "modified":
                data = diff.old
                if quoting_new_code and diff.path in self.shape.comparisons:
                    data = _quoting_added_lines(diff, self.shape.comparisons[diff.path].new)
                if diff in self.shape.tests:
                    data = _with_tests_of(diff.path, data, diff.new)
                if data != diff.old:
                    entries[diff.path] = self._entry(diff.path, data)
        return self._tree(self.base, entries)

    def new_code_with_old_tests(self, *, following: bool = True) -> str:
        """The new source with the tests as they were, `following` what it renamed or moved."""
        entries: dict[str, Entry | None] = {}
        for diff in self.shape.tests:
            can_follow = following and diff.change.old and source_of(diff.path, diff.old)
            if self.shape.is_for_tests(diff) and not can_follow:
                entries[diff.path] = diff.change.old or self._in_place_of_new_tests(diff.path)
            elif self.shape.is_for_tests(diff):
                data = self.following.with_new_imports(diff)
                data = self.following.without_retired_tests(diff, data, for_new_code=True)
                entries[diff.path] = self._tests_entry(diff.path, data)
            elif diff.status == "modified":
                donor = self._followed(diff) if following else diff.old
                entries[diff.path] = self._entry(
                    diff.path, _with_tests_of(diff.path, diff.new, donor)
                )
            elif not source_of(diff.path, diff.old):  # a file of settings that is gone
                entries[diff.path] = diff.change.old
        return self._tree(self.tip, entries)

    def old_code_without_retired_tests(self) -> str:
        """The old files, less the tests that went along with a function."""
        entries: dict[str, Entry | None] = {}
        for diff in self.shape.tests:
            data = self.following.without_retired_tests(diff, diff.old, for_new_code=False)
            if data != diff.old:
                entries[diff.path] = self._tests_entry(diff.path, data)
        return self._tree(self.base, entries)

    def new_tests_on(self, tree: str) -> str:
        """Any other version of the source, with this change's tests."""
        entries: dict[str, Entry | None] = {}
        for diff in self.shape.tests:
            if self.shape.is_for_tests(diff):
                entries[diff.path] = diff.change.new
            elif theirs := self.store.show(tree, diff.path):
                data = _with_tests_of(diff.path, theirs, diff.new)
                entries[diff.path] = self._entry(diff.path, data)
        return self._tree(tree, entries)

    def with_old_tests(self, path: str, data: bytes) -> bytes:
        """A version of a source file, with the tests that the file held before the change."""
        for diff in self.shape.tests:
            if diff.path == path:
                return _with_tests_of(path, data, self._followed(diff))
        return data

    def undone(self, parts: Sequence[Part]) -> dict[str, bytes]:
        """The new files with these parts behaving as they did. All new names stay."""
        splices: dict[str, list[Splice]] = defaultdict(list)
        for part in parts:
            if part.undo:
                splices[part.path].append(part.undo)
        files = {}
        for path, edits in splices.items():
            comparison = self.shape.comparisons[path]
            data = _with_what_it_needs(spliced(comparison.new.data, edits), comparison)
            files[path] = _with_tests_of(path, data, comparison.new.data)
        return files

    def with_files(self, tree: str, files: Mapping[str, bytes]) -> str:
        """A tree with other content in some of its files."""
        return self._tree(tree, {path: self._entry(path, data) for path, data in files.items()})

    def _followed(self, diff: FileDiff) -> bytes:
        """An old program that holds tests, with those fitted to the new code."""
        data = self.following.with_new_names(diff)
        return self.following.without_retired_tests(diff, data, for_new_code=True)

    def _tests_entry(self, path: str, data: bytes) -> Entry | None:
        return self._entry(path, data) if data else self._in_place_of_new_tests(path)

    def _in_place_of_new_tests(self, path: str) -> Entry | None:
        """No file, or an empty one where the new code may name it as a module."""
        return self._entry(path, b"") if is_declared_module(path) else None

    def _entry(self, path: str, data: bytes) -> Entry:
        changes = [diff.change for diff in self.shape.diffs if diff.path == path]
        known = changes[0].new or changes[0].old if changes else None
        return Entry(known.mode if known else FILE, self.store.write(data))

    def _tree(self, tree: str, entries: Mapping[str, Entry | None]) -> str:
        return self.store.tree_with(tree, entries) if entries else tree


def _with_tests_of(path: str, target: bytes, donor: bytes) -> bytes:
    """One version of a program or manifest, with the tests or test settings of another."""
    ours = source_of(path, target)
    theirs = source_of(path, donor)
    if not (ours and theirs):
        return with_test_settings(path, target, donor)
    splices = []
    for key, place in ours.own_tests.items():
        other = theirs.own_tests.get(key)
        if other and other.tests != place.tests:
            splices.append(Splice(place.start, place.end, donor[other.start : other.end]))
        elif not other and place.stands_alone:
            splices.append(Splice(place.start, place.end, b""))
    # An import that only the tests needed may be one that this version's program has anyway.
    top_level = (each for each in ours.statements if each.is_top_level)
    imports = {text(each.node) for each in top_level if ours.language.is_import(each)}
    for key, other in theirs.own_tests.items():
        if key not in ours.own_tests and key not in imports and other.stands_alone:
            splices.append(Splice(len(target), len(target), b"\n" + donor[other.start : other.end]))
    return spliced(target, splices)


def _with_what_it_needs(data: bytes, comparison: FileComparison) -> bytes:
    """A file into which old code was put, with the old definitions and imports that it uses."""
    old = comparison.old
    language = old.language
    used = parse(language, old.path, data).words
    lost = {function.short_name for function in comparison.lost_functions} & used
    for statement in old.statements:
        if not statement.is_top_level or language.is_import(statement):
            continue
        functions = [
            each for each in old.functions if statement.start <= each.start < statement.end
        ]
        is_lost_function = len(functions) == 1 and functions[0].name in lost
        assigned = {token.text for token in statement.target} & statement.words
        if is_lost_function or (statement in comparison.lost_statements and assigned & used):
            data += b"\n" + old.data[statement.start : statement.end] + b"\n"
    return language.with_imports(parse(language, old.path, data), old)


def _quoting_added_lines(diff: FileDiff, new: ParsedFile) -> bytes:
    """The old file, with each added line as a comment where it would stand."""
    old = parse(new.language, diff.path, diff.old)
    # Only before a statement is a comment sure to be one, and not part of a string.
    starts = sorted({statement.lines[0] - 1 for statement in old.statements})
    lines = diff.old.split(b"\n")
    for edit in reversed(diff.edits):
        earlier = [start for start in starts if start <= edit.old_start]
        if earlier and edit.new_end > edit.new_start:
            at = earlier[-1]
            indent = lines[at][: len(lines[at]) - len(lines[at].lstrip())]
            added = diff.new.split(b"\n")[edit.new_start : edit.new_end]
            lines[at:at] = [indent + new.language.comment + b" " + row.strip() for row in added]
    return b"\n".join(lines)
