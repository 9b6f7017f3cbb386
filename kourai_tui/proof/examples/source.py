"""Reads a source file: where a function's body begins, and which literals the file holds."""

import ast
import functools
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kourai_tui.proof.examples.values import Plain
from kourai_tui.proof.languages.known import language_of

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

_FUNCTIONS = {
    *("function_definition", "function_declaration", "generator_function_declaration"),
    *("function_expression", "generator_function", "arrow_function", "method_definition"),
    *("method_declaration", "function_item"),
}
_LITERALS = {
    *("string", "integer", "float", "number", "template_string"),
    *("int_literal", "float_literal", "interpreted_string_literal", "rune_literal"),
    *("integer_literal", "string_literal", "char_literal"),
}
_TYPED_NUMBER = re.compile(r"^([\d_.]*\d)_?[iuf](\d+|size)$")
# Nodes that a literal may be wrapped in, on its way to being compared.
_WRAPPERS = {"list", "tuple", "set", "array", "parenthesized_expression", "unary_operator"}
_WRAPPERS |= {"expression_list", "or_pattern", "literal_element"}
_CASES = {"case_pattern", "union_pattern", "switch_case", "expression_case", "match_pattern"}
_EQUALITIES = {"==", "===", "!=", "!==", "in", "not in", "is"}
_LONGEST_LITERAL = 200


@dataclass(frozen=True)
class Literal:
    """A number or a text in the code. A number is without its sign.

    Attributes:
        is_matched: Whether it is a key or a case, or is tested for equality.
        is_top_level: Whether it is outside any function.
    """

    value: Plain
    line: int
    is_matched: bool
    is_top_level: bool


@dataclass(frozen=True)
class _Setting:
    """What the nodes around one say of it."""

    is_matched: bool = False
    is_top_level: bool = True
    is_key: bool = False
    is_docstring: bool = False


class TargetFile:
    """One version of a source file."""

    def __init__(self, path: str, text: bytes) -> None:
        self.path = path
        self.text = text
        self.root = _parser(path.rpartition(".")[2]).parse(text).root_node

    def function(self, name: str, lines: range) -> "Node | None":
        """The function within these lines: the one of that name, or else the outermost."""
        within = [
            node
            for node in walk(self.root)
            if node.type in _FUNCTIONS and node.child_by_field_name("body")
            if node.start_point.row + 1 in lines
        ]
        last_word = name.rpartition(".")[2]
        named = [node for node in within if text_of(node.child_by_field_name("name")) == last_word]
        return next(iter(named or within), None)

    def lines_of(self, name: str) -> set[int]:
        """The lines of all the functions that may go by this name."""
        last_word = name.rpartition(".")[2]
        lines: set[int] = set()
        for node in walk(self.root):
            if node.type in _FUNCTIONS and name_of(node).rpartition(".")[2] == last_word:
                lines.update(range(node.start_point.row + 1, node.end_point.row + 2))
        return lines

    @functools.cached_property
    def literals(self) -> list[Literal]:
        """The file's literals, without its docstrings."""
        found = []
        # To ask a node for its parent takes as long as its table is, so the walk hands that down.
        waiting = [(self.root, _Setting())]
        while waiting:
            node, setting = waiting.pop()
            if (value := _value_of(node, setting)) is not None:
                line = node.start_point.row + 1
                found.append(Literal(value, line, setting.is_matched, setting.is_top_level))
            waiting += reversed(_children_of(node, setting))
        return found


def with_insertions(text: bytes, insertions: list[tuple[int, str]]) -> bytes:
    """The text with each insertion made at its offset."""
    for offset, insertion in sorted(insertions, key=lambda each: each[0])[::-1]:
        text = text[:offset] + insertion.encode() + text[offset:]
    return text


def text_of(node: "Node | None") -> str:
    """The node's source text; empty for no node."""
    return (node.text or b"").decode(errors="replace") if node else ""


def name_of(function: "Node") -> str:
    """What a function is assigned to, or else its declared name."""
    for field in ("left", "key", "name"):
        holder = function.parent.child_by_field_name(field) if function.parent else None
        if holder:
            return text_of(holder)
    return text_of(function.child_by_field_name("name"))


def is_function(node: "Node") -> bool:
    """Whether the node defines a function or a method."""
    return node.type in _FUNCTIONS


@functools.cache
def _parser(suffix: str) -> "Parser":
    from tree_sitter import Language, Parser

    name = f"file.{suffix}"
    if suffix in ("py", "go", "rs") and (language := language_of(name)):
        return Parser(Language(language.grammar(name)))
    import tree_sitter_typescript

    # The grammar of TSX takes in JavaScript and JSX, but not TypeScript's `<T>value`.
    if suffix.endswith("ts"):
        return Parser(Language(tree_sitter_typescript.language_typescript()))
    return Parser(Language(tree_sitter_typescript.language_tsx()))


def walk(root: "Node") -> Iterator["Node"]:
    """The node and all within it, in the order of the text."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        yield node
        waiting += reversed(node.named_children)


def _children_of(node: "Node", setting: _Setting) -> list[tuple["Node", _Setting]]:
    """The named nodes directly within this one, each with its setting."""
    if not node.named_child_count:
        return []
    is_matched = setting.is_matched
    if node.type not in _WRAPPERS:
        is_matched = node.type in _CASES or any(each.type in _EQUALITIES for each in node.children)
    is_top_level = setting.is_top_level and node.type not in _FUNCTIONS
    usual = _Setting(is_matched, is_top_level, is_docstring=node.type == "expression_statement")
    key = node.child_by_field_name("key") if node.type in ("pair", "keyed_element") else None
    return [
        (child, _Setting(True, is_top_level, is_key=True) if child == key else usual)
        for child in node.named_children
    ]


def _value_of(node: "Node", setting: _Setting) -> Plain | None:
    if node.type == "property_identifier" and setting.is_key:
        return text_of(node)
    if node.type not in _LITERALS or setting.is_docstring:
        return None
    text = text_of(node)
    if len(text) > _LONGEST_LITERAL:
        return None
    if node.type == "template_string":
        return text[1:-1]
    try:
        with warnings.catch_warnings(action="ignore"):  # of escapes that Python does not know
            value = ast.literal_eval(_TYPED_NUMBER.sub(r"\1", text))
    except (ValueError, SyntaxError):
        return None
    if isinstance(value, bytes):
        return value.decode("latin-1")
    return value if isinstance(value, int | float | str) else None
