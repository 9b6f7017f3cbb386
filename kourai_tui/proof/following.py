"""Lets the old tests find what a change renamed or moved, going by how the new tests do."""

from __future__ import annotations

import difflib
import functools
import itertools
import os
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from kourai_tui.core.plaintext import alike
from kourai_tui.forge.diff import Edit, FileDiff
from kourai_tui.forge.store import Store
from kourai_tui.proof import reach
from kourai_tui.proof.languages.language import Splice, spliced
from kourai_tui.proof.languages.roles import role
from kourai_tui.proof.languages.source import (
    ParsedFile,
    Statement,
    TestDefinition,
    Tokens,
    literals_in,
    words_of,
)
from kourai_tui.proof.parts import Part
from kourai_tui.proof.retired_tests import (
    RetiredTest,
    retired_tests,
    without_imports_of,
    without_own_imports_of,
    without_tests,
)
from kourai_tui.proof.shape import Shape, module_name, source_of

if TYPE_CHECKING:
    from tree_sitter import Node

# Where the grammars put a name that is being given, and the nodes that only refer to one.
_NAMING_FIELDS = ("name", "left", "key", "pattern")
_HOLDS_NAMES = re.compile(r"parameter|pattern|enum_body|field_definition")
_ONLY_REFERS = re.compile(r"scoped|qualified|binary|boolean|generic")
_AROUND_A_NAME = ("attribute", "member_expression", "expression_list")
# What an import by path may leave out.
_MODULE_ENDING = re.compile(r"(/index|/)?(\.[cm]?[jt]sx?)?$")
_WORD = re.compile(rb"\w+")


@dataclass(frozen=True)
class Following:
    """The names and imports that one change gave its tests. Each method may block."""

    store: Store
    tip: str
    shape: Shape

    @functools.cached_property
    def renames(self) -> dict[bytes, bytes]:
        """The names that the source lost, each with the new one that the tests use in its place."""
        if not self.shape.lost_names:
            return {}
        found: dict[bytes, bytes] = {}
        for old, new in self._moved_tests:
            found |= _replaced_words(old.node.text or b"", new.node.text or b"")
        for diff in self.shape.tests:
            for edit in diff.edits:
                found |= _replaced_words(*_sides(diff, edit))
        lost = set(map(os.fsencode, self._own_names))
        new_names = set(map(os.fsencode, self.shape.new_names))
        return {old: new for old, new in found.items() if old in lost and new in new_names}

    def renamed_functions(self) -> list[Part]:
        """The new functions that the tests call in place of one with another body, as its edits."""
        lost = {os.fsencode(each.short_name): each for each in self.shape.lost_functions}
        earlier = {os.fsdecode(new): lost[old] for old, new in self.renames.items() if old in lost}
        found = []
        for part in self.shape.new_functions:
            old = earlier.get(part.function.short_name) if part.function else None
            if part.function and old and old.code != part.function.code:
                body = part.function.body
                undo = Splice(body.start_byte, body.end_byte, old.body.text or b"")
                found.append(replace(part, undo=undo))
        return found

    @functools.cached_property
    def tests_only_follow_names(self) -> bool:
        """Whether the tests changed in nothing but their imports, and what the source renamed."""
        if not self.shape.lost_names:
            return False
        for diff in self.shape.tests:
            old = source_of(diff.path, self.with_new_names(diff))
            new = source_of(diff.path, diff.new)
            is_edited_test = self.shape.is_for_tests(diff) and diff.status == "modified"
            if not (is_edited_test and old and new) or _beyond_imports(old) != _beyond_imports(new):
                return False
        return True

    @functools.cached_property
    def only_renamed_tests(self) -> list[TestDefinition]:
        """The new tests that are old ones but for what the source renamed, and their own names."""
        renames = {os.fsdecode(old): os.fsdecode(new) for old, new in self.renames.items()}

        def followed(test: TestDefinition) -> tuple[str, ...]:
            return tuple(renames.get(word, word) for word in test.untitled)

        old_tests = self.shape.old_tests
        affected = [each for each in old_tests if not words_of(each.tokens).isdisjoint(renames)]
        as_followed = set(map(followed, affected))
        # One that kept its name and file has its old id. A new id is then a new case of it.
        kept = {(each.path, each.name) for each in old_tests}
        renamed = [each for each in self.shape.edited_tests if (each.path, each.name) not in kept]
        return [each for each in renamed if followed(each) in as_followed]

    @functools.cached_property
    def retired(self) -> list[RetiredTest]:
        """The old tests that went along with a function which they call."""
        if not (self.shape.lost_functions and self.shape.old_tests):
            return []
        deleted = self._deleted_functions.difference(map(os.fsdecode, self.renames))
        return list(retired_tests(self.shape, deleted))

    def without_retired_tests(self, diff: FileDiff, data: bytes, *, for_new_code: bool) -> bytes:
        """A version of an old file of tests without those; empty if nothing is left to run."""
        retired = [each for each in self.retired if each.definition.path == diff.path]
        whole = source_of(diff.path, data)
        if not (retired and whole):
            return data
        source = without_tests(whole, [each.definition for each in retired])
        gone = {function.short_name for each in retired for function in each.functions}
        if not self.shape.is_for_tests(diff):
            return without_own_imports_of(source, gone if for_new_code else ()).data
        if not (source.tests or source.functions or diff.new):
            return b""
        if for_new_code:
            source = without_imports_of(source, gone)
        donor = source_of(diff.path, diff.new) if for_new_code else None
        return source.language.with_imports(source, donor or source)

    @functools.cached_property
    def _moved_tests(self) -> list[tuple[TestDefinition, TestDefinition]]:
        """Each old test with one in another file that differs only in names that went or came."""
        arrived = {self._outline(test): test for test in self.shape.new_tests}
        pairs = [(test, arrived.get(self._outline(test))) for test in self.shape.old_tests]
        return [(old, new) for old, new in pairs if new and new.path != old.path]

    def _outline(self, test: TestDefinition) -> tuple[str, ...]:
        """A test's code without its own name, or any that the change took away or brought."""
        names = (self.shape.lost_names, self.shape.new_names)
        return tuple(word for word in test.untitled if not any(word in each for each in names))

    @property
    def _own_names(self) -> set[str]:
        """The names that the old code defined. To stop using another's is to rename nothing."""
        names = set()
        for path, comparison in self.shape.comparisons.items():
            old = comparison.old
            if not comparison.new.data:
                names.add(module_name(path))
            for statement in itertools.filterfalse(old.language.is_import, old.statements):
                lost = [each for each in statement.tokens if each.text in self.shape.lost_names]
                names.update(each.text for each in lost if each.node and _is_defined(each.node))
        return names

    def with_new_names(self, diff: FileDiff) -> bytes:
        """The old file with the new names and private arguments, where the change gave it those."""
        lines = diff.old.split(b"\n")
        for edit in reversed(diff.edits) if self.renames or self._taking_more else ():
            old, new = _sides(diff, edit)
            old = self._with_new_arguments(old, new)
            words = list(_WORD.finditer(old))
            matcher = difflib.SequenceMatcher(None, _WORD.findall(old), _WORD.findall(new), False)
            for start, _, size in reversed(matcher.get_matching_blocks()):
                del words[start : start + size]
            renamed = [Splice(*each.span(), self.renames.get(each[0], each[0])) for each in words]
            lines[edit.old_start : edit.old_end] = spliced(old, renamed).split(b"\n")[:-1]
        return b"\n".join(lines)

    @functools.cached_property
    def _taking_more(self) -> set[bytes]:
        """The names of the private functions whose old calls no longer compile."""
        parts = [part for part in self.shape.edited if part.takes_more]
        parts = [part for part in parts if part.source.language.is_compiled]
        named = [(part.name.rpartition(".")[2], part.source) for part in parts]
        private = [name for name, source in named if source.language.is_internal(name, source)]
        return set(map(os.fsencode, private))

    def _with_new_arguments(self, old: bytes, new: bytes) -> bytes:
        """An edit's old lines, with the arguments that its new ones add to calls of those."""
        rows = old.split(b"\n")
        new_rows = new.split(b"\n")
        if len(rows) != len(new_rows):
            return old
        for index, (row, new_row) in enumerate(zip(rows, new_rows, strict=True)):
            if any(_adds_arguments(name, row, new_row) for name in self._taking_more):
                rows[index] = new_row
        return b"\n".join(rows)

    def with_new_imports(self, diff: FileDiff) -> bytes:
        """An old test file that finds what the source renamed or moved."""
        data = self.with_new_names(diff)
        old = source_of(diff.path, data)
        new = source_of(diff.path, diff.new)
        if not (old and new):
            return diff.old
        new_imports = _imports_by_place(new)
        new_imports[""] += self._imports_where_tests_went(diff.path)
        splices = [
            splice
            for place, imports in _imports_by_place(old).items()
            for splice in self._mending(imports, new_imports[place])
        ]
        return spliced(data, splices)

    def _imports_where_tests_went(self, path: str) -> list[Statement]:
        """The imports of the files to which some of this file's tests have moved."""
        homes = {new.path for old, new in self._moved_tests if old.path == path}
        diffs = [diff for diff in self.shape.tests if diff.path in homes]
        sources = filter(None, (source_of(diff.path, diff.new) for diff in diffs))
        return [each for source in sources for each in _imports_by_place(source)[""]]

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
        imports = line_break.join(each.source.data[each.start : each.end] for each in mended)
        nothing = first.source.language.no_statement.encode() if first.function else b""
        splices = [Splice(each.start, each.end, nothing) for each in replaced[1:]]
        return [Splice(first.start, first.end, imports), *splices]

    @functools.cached_property
    def _deleted_functions(self) -> set[str]:
        """The names of the old functions that no source file mentions any more."""
        lost = {function.short_name for function in self.shape.lost_functions}
        naming = reach.naming(self.store, self.tip, lost)
        return lost.difference(*(naming[path] for path in naming if role(path) == "source"))

    def _imports_what_went(self, statement: Statement) -> bool:
        """Whether an import has a name that was lost or renamed, or the path of a deleted file."""
        renamed = map(os.fsdecode, self.renames.values())
        if not statement.words.isdisjoint(self.shape.lost_names.union(renamed)):
            return True
        deleted = [diff.path for diff in self.shape.code if not diff.change.new]
        modules = {_MODULE_ENDING.sub("", f"/{path}") for path in deleted}
        folder = os.path.dirname(f"/{statement.path}")
        texts = literals_in(statement.source.language, statement.node)
        paths = [os.path.normpath(os.path.join(folder, each)) for each in texts]
        return any(_MODULE_ENDING.sub("", path) in modules for path in paths)


def _adds_arguments(name: bytes, old: bytes, new: bytes) -> bool:
    """Whether a line has only gained one stretch of arguments, within a call of that name."""
    start = alike(old, new)
    before = old[:start]
    after = old[start:]
    call = before.rpartition(name + b"(")
    is_in_the_call = bool(call[1]) and call[2].count(b"(") == call[2].count(b")")
    is_whole_argument = after.startswith(b")") and new[start:].startswith(b",")
    is_whole_argument |= before.endswith((b"(", b", ")) and new.endswith(b", " + after)
    return is_in_the_call and is_whole_argument and new.endswith(after)


def _is_defined(name: Node) -> bool:
    """Whether the name is declared or assigned at this place, and not just used."""
    if name.parent and name.parent.type in _AROUND_A_NAME:  # as in `self.total = 0`
        name = name.parent
    holder = name.parent
    if not holder or _ONLY_REFERS.search(holder.type):
        return False
    is_named = any(name in holder.children_by_field_name(each) for each in _NAMING_FIELDS)
    return is_named or name.type.startswith("shorthand") or bool(_HOLDS_NAMES.search(holder.type))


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


def _sides(diff: FileDiff, edit: Edit) -> tuple[bytes, bytes]:
    """The old and the new lines of an edit."""
    old = diff.old.split(b"\n")[edit.old_start : edit.old_end]
    new = diff.new.split(b"\n")[edit.new_start : edit.new_end]
    return b"\n".join([*old, b""]), b"\n".join([*new, b""])


def _replaced_words(before: bytes, now: bytes) -> dict[bytes, bytes]:
    """Each word of a text that gave way to another, with that."""
    old = _WORD.findall(before)
    new = _WORD.findall(now)
    found: dict[bytes, bytes] = {}
    matcher = difflib.SequenceMatcher(None, old, new)
    for tag, start, end, new_start, new_end in matcher.get_opcodes():
        if tag == "replace" and end - start == new_end - new_start:
            found.update(zip(old[start:end], new[new_start:new_end], strict=True))
    return found
