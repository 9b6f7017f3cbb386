"""Stores the trees that experiments run on, each a mixture of the old files and the new."""

import difflib
import functools
import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kourai_tui.forge.diff import Edit, FileDiff
from kourai_tui.forge.store import FILE, Entry, Store
from kourai_tui.proof import reach
from kourai_tui.proof.languages.language import Splice, spliced
from kourai_tui.proof.languages.roles import role
from kourai_tui.proof.languages.source import ParsedFile, Statement, Tokens, literals_in, parse
from kourai_tui.proof.parts import FileComparison, Part
from kourai_tui.proof.shape import Shape, source_of, with_test_settings

# A definition without `=`, such as a class, has its name among this many first tokens.
_HEAD_TOKENS = 5
# What an import by path may leave out.
_MODULE_ENDING = re.compile(r"(/index|/)?(\.[cm]?[jt]sx?)?$")
_WORD = re.compile(rb"\w+")


@dataclass(frozen=True)
class Variants:
    """The mixtures of one change. Each method returns a tree of the store, and blocks."""

    store: Store
    base: str
    tip: str
    shape: Shape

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
            if self.shape.is_for_tests(diff) and not (following and diff.status == "modified"):
                entries[diff.path] = diff.change.old
            elif self.shape.is_for_tests(diff):
                entries[diff.path] = self._entry(diff.path, self._following_names(diff))
            elif diff.status == "modified":
                donor = self._following_renames(diff) if following else diff.old
                entries[diff.path] = self._entry(
                    diff.path, _with_tests_of(diff.path, diff.new, donor)
                )
            elif not source_of(diff.path, diff.old):  # a file of settings that is gone
                entries[diff.path] = diff.change.old
        return self._tree(self.tip, entries)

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
                return _with_tests_of(path, data, self._following_renames(diff))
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

    @functools.cached_property
    def renames(self) -> dict[bytes, bytes]:
        """The names that the source lost, each with the new one that the tests use in its place."""
        found: dict[bytes, bytes] = {}
        for diff in self.shape.tests if self.shape.lost_names else ():
            for edit in diff.edits:
                old, new = (_WORD.findall(b"".join(lines)) for lines in _sides(diff, edit))
                matcher = difflib.SequenceMatcher(None, old, new)
                for tag, start, end, new_start, new_end in matcher.get_opcodes():
                    if tag == "replace" and end - start == new_end - new_start:
                        found.update(zip(old[start:end], new[new_start:new_end], strict=True))
        lost = set(map(os.fsencode, self.shape.lost_names - self._once_imported))
        new_names = set(map(os.fsencode, self.shape.new_names))
        return {old: new for old, new in found.items() if old in lost and new in new_names}

    @functools.cached_property
    def tests_only_follow_names(self) -> bool:
        """Whether the tests changed in nothing but their imports, and what the source renamed."""
        if not self.shape.lost_names:
            return False
        for diff in self.shape.tests:
            old = source_of(diff.path, self._following_renames(diff))
            new = source_of(diff.path, diff.new)
            is_edited_test = self.shape.is_for_tests(diff) and diff.status == "modified"
            if not (is_edited_test and old and new) or _beyond_imports(old) != _beyond_imports(new):
                return False
        return True

    @property
    def _once_imported(self) -> set[str]:
        """The names that changed files only borrowed. To drop an import is to rename nothing."""
        olds = [comparison.old for comparison in self.shape.comparisons.values()]
        defined = {function.short_name for old in olds for function in old.functions}
        imports = [each for old in olds for each in old.statements if old.language.is_import(each)]
        defined.update(
            token.text
            for old in olds
            for statement in old.outside_functions
            if statement not in imports
            for token in statement.target or statement.tokens[:_HEAD_TOKENS]
        )
        return {word for each in imports for word in each.words} - defined

    def _following_renames(self, diff: FileDiff) -> bytes:
        """The old file with the new names, but for the places where the change kept the old."""
        lines = diff.old.split(b"\n")
        for edit in reversed(diff.edits) if self.renames else ():
            old, new = (b"".join(side) for side in _sides(diff, edit))
            words = list(_WORD.finditer(old))
            matcher = difflib.SequenceMatcher(None, _WORD.findall(old), _WORD.findall(new), False)
            for start, _, size in reversed(matcher.get_matching_blocks()):
                del words[start : start + size]
            renamed = [Splice(*each.span(), self.renames.get(each[0], each[0])) for each in words]
            lines[edit.old_start : edit.old_end] = spliced(old, renamed).split(b"\n")[:-1]
        return b"\n".join(lines)

    def _following_names(self, diff: FileDiff) -> bytes:
        """An old test file that finds what the source renamed or moved."""
        data = self._following_renames(diff)
        old = source_of(diff.path, data)
        new = source_of(diff.path, diff.new)
        if not (old and new):
            return diff.old
        new_imports = _imports_by_place(new)
        splices = [
            splice
            for place, imports in _imports_by_place(old).items()
            for splice in self._mending(imports, new_imports[place])
        ]
        return spliced(data, splices)

    def _mending(self, old_imports: list[Statement], new_imports: list[Statement]) -> list[Splice]:
        """The edits that put the new imports of one place where old ones ask for what went."""
        broken = list(filter(self._imports_what_went, old_imports))
        wanted = {word for each in broken for word in each.words}
        kept = {each.tokens for each in old_imports if each not in broken}
        mended = [each for each in new_imports if each.tokens not in kept and each.words & wanted]
        # What the source no longer has cannot have moved, so such an import brings a stand-in.
        mended = [each for each in mended if each.words.isdisjoint(self._deleted_functions)]
        # An import that nothing replaces may only share a word with the source, as `sys` does.
        replaced = [each for each in broken if any(each.words & other.words for other in mended)]
        if not replaced:
            return []
        first = replaced[0]
        line_break = b"\n" + b" " * first.node.start_point[1]
        text = line_break.join(each.source.data[each.start : each.end] for each in mended)
        nothing = first.source.language.no_statement.encode() if first.function else b""
        splices = [Splice(each.start, each.end, nothing) for each in replaced[1:]]
        return [Splice(first.start, first.end, text), *splices]

    @functools.cached_property
    def _deleted_functions(self) -> set[str]:
        """The names of the old functions that no source file mentions any more."""
        lost = {function.short_name for function in self.shape.lost_functions}
        naming = reach.naming(self.store, self.tip, lost)
        return lost.difference(*(naming[path] for path in naming if role(path) == "source"))

    def _imports_what_went(self, statement: Statement) -> bool:
        """Whether an import has a name that the source lost, or the path of a deleted file."""
        if not statement.words.isdisjoint(self.shape.lost_names):
            return True
        deleted = [diff.path for diff in self.shape.code if not diff.change.new]
        modules = {_MODULE_ENDING.sub("", f"/{path}") for path in deleted}
        folder = os.path.dirname(f"/{statement.path}")
        texts = literals_in(statement.source.language, statement.node)
        paths = [os.path.normpath(os.path.join(folder, text)) for text in texts]
        return any(_MODULE_ENDING.sub("", path) in modules for path in paths)

    def _entry(self, path: str, data: bytes) -> Entry:
        changes = [diff.change for diff in self.shape.diffs if diff.path == path]
        known = changes[0].new or changes[0].old if changes else None
        return Entry(known.mode if known else FILE, self.store.write(data))

    def _tree(self, tree: str, entries: Mapping[str, Entry | None]) -> str:
        return self.store.tree_with(tree, entries) if entries else tree


def _imports_by_place(source: ParsedFile) -> dict[str, list[Statement]]:
    """The imports of each function by its name, and under "" those at the top of the file."""
    found = defaultdict(list)
    for each in filter(source.language.is_import, source.statements):
        if each.function or each.is_top_level:
            found[each.function.name if each.function else ""].append(each)
    return found


def _beyond_imports(source: ParsedFile) -> list[Tokens]:
    statements = source.including_own_tests.statements
    return [each.tokens for each in statements if not source.language.is_import(each)]


def _sides(diff: FileDiff, edit: Edit) -> tuple[list[bytes], list[bytes]]:
    """The old and the new lines of an edit."""
    old = diff.old.split(b"\n")[edit.old_start : edit.old_end]
    new = diff.new.split(b"\n")[edit.new_start : edit.new_end]
    return [line + b"\n" for line in old], [line + b"\n" for line in new]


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
    for key, other in theirs.own_tests.items():
        if key not in ours.own_tests and other.stands_alone:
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
            _, added = _sides(diff, edit)
            lines[at:at] = [indent + new.language.comment + b" " + row.strip() for row in added]
    return b"\n".join(lines)
