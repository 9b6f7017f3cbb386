"""A source file as its callers see it: declarations and signatures, and no code of the change."""

from __future__ import annotations

import bisect
import enum
import functools
import operator
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kourai_tui.proof.languages.language import Splice, descendants, spliced, text
from kourai_tui.proof.languages.source import Function, ParsedFile

if TYPE_CHECKING:
    from tree_sitter import Node

_LEFT_OUT = "..."
_LONGEST_VALUE = 200
_CONSTRUCTOR = re.compile(r"__init__|constructor|new|New\w*")
# A value of this kind only gathers names, as `module.exports = { total }` does.
_GATHERS_NAMES = re.compile(r"object|\w*identifier")
_HAS_MEMBERS = ("object", "class")


class Detail(enum.IntEnum):
    """How much of a file is shown. Each level adds to the one before it."""

    CHANGED = enum.auto()
    EVERY_NAME = enum.auto()
    DOCS_OF_CHANGED = enum.auto()
    ALL_DOCS = enum.auto()


def outline(new: ParsedFile, old: bytes, touched: Collection[int], detail: Detail) -> str:
    """The file's public declarations, without bodies and without any new value or comment.

    Args:
        old: The file before the change. A value or a comment is shown only if this holds it.
        touched: The numbers of the lines that the change touched.
    """
    functions = {each.node: each for each in new.functions}
    writer = _Writer(new, old, frozenset(touched), detail, functions)
    rows = writer.shown(new.root).splitlines()
    return "\n".join(row.rstrip() for row in rows if row.strip())


@dataclass(frozen=True)
class _Writer:
    source: ParsedFile
    old: bytes
    touched: frozenset[int]
    detail: Detail
    functions: dict[Node, Function]

    def shown(self, node: Node) -> str:
        """What the outline has in the node's place."""
        language = self.source.language
        if language.is_own_test(node):
            return ""
        if language.is_prose(node):
            return self._prose(node)
        if node.type in language.attributes:
            return self._attribute(node)
        if node in self.functions:
            function = self.functions[node]
            is_wanted = self._is_wanted(function) or (function.is_anonymous and _is_a_value(node))
            return self._signature(function) if is_wanted else ""
        if node.parent and node.parent.type in language.blocks and node.is_named:
            return self._statement(node)
        return self._value(node) if _is_a_value(node) else self._with_children(node)

    def _with_children(self, node: Node) -> str:
        """The node's text, with each part of it as the outline shows that."""
        parts = []
        position = node.start_byte
        for child in node.named_children:
            parts += [self._text_between(position, child.start_byte), self.shown(child)]
            position = child.end_byte
        return "".join([*parts, self._text_between(position, node.end_byte)])

    def _prose(self, node: Node) -> str:
        if self.detail < Detail.DOCS_OF_CHANGED or not self._is_old(node):
            return ""
        subject = self._subject_of(node)
        if not subject:
            return text(node) if self.detail >= Detail.ALL_DOCS else ""
        is_wanted = self.detail >= Detail.ALL_DOCS or self._is_touched(subject)
        return text(node) if is_wanted and self.shown(subject) else ""

    def _subject_of(self, prose: Node) -> Node | None:
        """What a comment stands before; None for a docstring, which its owner shows."""
        language = self.source.language
        node = prose.next_named_sibling if "comment" in prose.type else None
        while node and (language.is_prose(node) or node.type in language.attributes):
            node = node.next_named_sibling
        return node

    def _attribute(self, node: Node) -> str:
        """An attribute, if what it belongs to is shown."""
        owner = node.next_named_sibling
        return text(node) if owner and self.shown(owner) else ""

    def _signature(self, function: Function) -> str:
        """The function up to its body, without comments, and with its old docstring."""
        start = function.node.start_byte
        comments = [
            Splice(each.start_byte - start, each.end_byte - start, b"")
            for each in descendants(function.node)
            if "comment" in each.type and each.end_byte <= function.body.start_byte
        ]
        head = spliced(self.source.data[start : function.body.start_byte], comments)
        ending = self._docstring_of(function) or _LEFT_OUT
        return f"{head.decode(errors='replace').rstrip()} {ending}"

    def _signatures_in(self, code: Node) -> list[str]:
        """All that is shown of code that runs: the functions that it defines, each by its name."""
        rows = []
        for function in filter(self._is_wanted, self._functions_in(code)):
            says_its_name = function.node.child_by_field_name("name") and not function.owner
            name = "" if says_its_name else f"{function.name}: "
            rows.append(name + self._signature(function))
        return rows

    def _docstring_of(self, function: Function) -> str:
        least = Detail.DOCS_OF_CHANGED if self._is_touched(function.node) else Detail.ALL_DOCS
        first = next(iter(function.body.children), None)
        if self.detail < least or not first or not self.source.language.is_prose(first):
            return ""
        return text(first) if self._is_old(first) else ""

    def _statement(self, node: Node) -> str:
        language = self.source.language
        if node.type in language.blocks:
            return self._with_children(node)
        functions = self._functions_in(node)
        is_a_function = any(each.start == node.start_byte for each in functions)
        if node.has_error or not (is_a_function or language.is_declaration(node)):
            return "\n".join(self._signatures_in(node))
        if any(map(self._is_wanted, functions)):
            return self._with_children(node)
        named = [each for each in functions if not each.is_anonymous]
        if (named and node.type not in language.scopes) or self._is_private_value(node):
            return ""
        is_wanted = self.detail >= Detail.EVERY_NAME or self._is_touched(node)
        # A field is wanted whenever its class is.
        is_in_a_class = node.parent != self.source.root
        return self._with_children(node) if is_wanted or is_in_a_class else ""

    def _value(self, node: Node) -> str:
        if self._functions_in(node):
            if node.type in _HAS_MEMBERS:
                return self._with_children(node)
            return "\n  ".join([_LEFT_OUT, *self._signatures_in(node)])
        gathers_names = all(_GATHERS_NAMES.fullmatch(each.type) for each in descendants(node))
        is_known = self._is_old(node) and not self._is_touched(node)
        is_short = node.end_byte - node.start_byte <= _LONGEST_VALUE
        return text(node) if gathers_names or (is_known and is_short) else _LEFT_OUT

    def _is_wanted(self, function: Function) -> bool:
        is_unusable = function.is_anonymous or function.node.has_error
        if is_unusable or self.source.language.is_private(function):
            return False
        if self.detail >= Detail.EVERY_NAME or self._is_touched(function.node):
            return True
        return self._has_a_changed_method and bool(_CONSTRUCTOR.fullmatch(function.short_name))

    def _is_private_value(self, statement: Node) -> bool:
        """Whether the statement only sets names that are out of a caller's reach."""
        if statement.type in self.source.language.scopes:
            return False
        holders = [each.parent for each in descendants(statement) if _is_a_value(each)]
        named = [
            each.child_by_field_name(at) for each in holders if each for at in ("name", "left")
        ]
        names = [text(each) for each in named if each]
        is_internal = self.source.language.is_internal
        return bool(names) and all(is_internal(name, self.source) for name in names)

    @functools.cached_property
    def _has_a_changed_method(self) -> bool:
        return any(each.owner and self._is_touched(each.node) for each in self.source.functions)

    def _functions_in(self, node: Node) -> list[Function]:
        """The functions within the node, but for those that another with a name holds."""
        functions = self.source.functions
        start_of = operator.attrgetter("node.start_byte")
        first = bisect.bisect_left(functions, node.start_byte, key=start_of)
        end = bisect.bisect_left(functions, node.end_byte, key=start_of)
        found = []
        position = node.start_byte
        for function in functions[first:end]:
            if position <= function.node.start_byte and function.node.end_byte <= node.end_byte:
                found.append(function)
                position = position if function.is_anonymous else function.node.end_byte
        return found

    def _is_touched(self, node: Node) -> bool:
        return not self.touched.isdisjoint(range(node.start_point[0] + 1, node.end_point[0] + 2))

    def _is_old(self, node: Node) -> bool:
        return (node.text or b"").strip() in self.old

    def _text_between(self, start: int, end: int) -> str:
        return self.source.data[start:end].decode(errors="replace")


def _is_a_value(node: Node) -> bool:
    """Whether the node is what a name is set to."""
    parent = node.parent
    return parent is not None and node in map(parent.child_by_field_name, ("value", "right"))
