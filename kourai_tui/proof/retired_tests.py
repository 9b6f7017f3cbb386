"""Finds the old tests that went along with a function which they call, and cuts them out.

They cannot run on the new code, and left in they would keep their whole file from loading.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kourai_tui.proof.languages import roles
from kourai_tui.proof.languages.language import Splice, spliced, text
from kourai_tui.proof.languages.source import Function, ParsedFile, TestDefinition, parse
from kourai_tui.proof.shape import Shape, module_name

if TYPE_CHECKING:
    from tree_sitter import Node


@dataclass(frozen=True)
class RetiredTest:
    """An old test that is gone, and the deleted functions that it called.

    Attributes:
        public: The names of those that another project could have called.
    """

    definition: TestDefinition
    functions: tuple[Function, ...]
    public: tuple[str, ...]

    def calls_any(self, functions: Collection[Function]) -> bool:
        """Whether its own code calls one of these."""
        return bool(_calling(functions, text(self.definition.node)))


def retired_tests(shape: Shape, deleted: Collection[str]) -> Iterator[RetiredTest]:
    """The tests that are gone, and that call a function with one of the `deleted` names."""
    functions = [each for each in shape.lost_functions if each.short_name in deleted]
    old_files = {diff.path: diff.old for diff in shape.tests}
    for test in shape.old_tests if functions else ():
        kin = [each for each in functions if roles.language(each.path) == roles.language(test.path)]
        called = _calling(kin, text(test.node))
        if called and not _remains(test, shape):
            public = [each for each in called if not _is_private(each, old_files[test.path])]
            yield RetiredTest(test, tuple(called), tuple(each.short_name for each in public))


def _remains(test: TestDefinition, shape: Shape) -> bool:
    """Whether a test has its name still, other than one that only ever shared it."""
    rivals = {(each.path, each.full_name) for each in shape.old_tests}
    rivals.remove((test.path, test.full_name))
    namesakes = (each for each in shape.new_tests if each.name == test.name)
    return any((each.path, each.full_name) not in rivals for each in namesakes)


def without_tests(source: ParsedFile, tests: Collection[TestDefinition]) -> ParsedFile:
    """A version of the tests' file without them, or any group that holds no others."""
    names = {each.full_name for each in tests}
    kept = [each.node for each in source.tests if each.full_name not in names]
    cut = {_outermost_around(each.node, kept) for each in source.tests if each.full_name in names}
    return _without(source, [source.language.whole(node) for node in cut])


def without_imports_of(source: ParsedFile, names: Collection[str]) -> ParsedFile:
    """The file without the imports that ask for one of the names."""
    imports = [each for each in source.statements if source.language.is_import(each)]
    broken = [each for each in imports if each.is_top_level and not each.words.isdisjoint(names)]
    return _without(source, [(each.start, each.end) for each in broken])


def without_own_imports_of(source: ParsedFile, names: Collection[str]) -> ParsedFile:
    """A program whose own tests no longer import these names, as in `use super::{a, b}`."""
    whole = source.including_own_tests
    spans = []
    for statement in filter(source.language.is_import, whole.statements):
        for name in (each.node for each in statement.tokens if each.node and each.text in names):
            follower = name.next_sibling
            if not follower or text(follower) not in (",", "}"):
                spans.append((statement.start, statement.end))
            else:
                spans.append((name.start_byte, follower.start_byte + (text(follower) == ",")))
    return _without(source, spans)


def _without(source: ParsedFile, spans: Collection[tuple[int, int]]) -> ParsedFile:
    data = spliced(source.data, [Splice(start, end, b"") for start, end in spans])
    return parse(source.language, source.path, data)


def _calling(functions: Collection[Function], code: str) -> list[Function]:
    """Those of the functions that the code calls."""
    called = set(re.findall(r"([\w$]+)\(", code))
    return [each for each in functions if each.short_name in called]


def _is_private(function: Function, test_file: bytes) -> bool:
    """Whether its name says so, or that of the module from which the test file took it."""
    name = function.short_name
    if function.source.language.is_internal(name, function.source) or re.match(r"_[^_]", name):
        return True
    return roles.is_private(function.path) and module_name(function.path).encode() in test_file


def _outermost_around(node: Node, others: Collection[Node]) -> Node:
    """The largest part of the file that holds the node and none of the others."""
    while (holder := node.parent) and holder.parent:
        if any(holder.start_byte <= each.start_byte < holder.end_byte for each in others):
            break
        node = holder
    return node
