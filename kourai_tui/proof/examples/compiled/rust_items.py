"""Reads the items of a Rust file, and the parts of a function's signature."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from kourai_tui.proof.examples.compiled.callers import Definition
from kourai_tui.proof.languages.language import text
from kourai_tui.proof.languages.source import ParsedFile

if TYPE_CHECKING:
    from tree_sitter import Node

HELPER = "crate::kourai_examples"
_NO_DEFINITIONS = ("attribute_item", "inner_attribute_item", "extern_crate_declaration")


def definitions(source: ParsedFile) -> Iterator[Definition]:
    """The file's items and imports, also within modules, `impl` blocks and traits. No tests."""
    language = source.language
    functions = {function.node: function for function in source.functions}
    waiting = source.root.named_children[::-1]
    while waiting:
        node = waiting.pop()
        if language.is_own_test(node) or language.is_inert(node) or node.type in _NO_DEFINITIONS:
            continue
        if node.type in language.scopes:
            waiting += children(node, "body")[::-1]
        else:
            names = frozenset({field(node, "name")} - {""})
            yield Definition(names, node, source, functions.get(node))


def field(node: "Node", name: str) -> str:
    """The text of one part of a node; empty if it has none."""
    return text(node.child_by_field_name(name))


def children(node: "Node", name: str) -> list["Node"]:
    """The members of one part of a node, without comments."""
    holder = node.child_by_field_name(name)
    return [each for each in holder.named_children if not each.is_extra] if holder else []


def marked(node: "Node", kind: str) -> str:
    """The text of the node's children of one type, such as its visibility."""
    return "".join(text(each) for each in node.children if each.type == kind)


def scope_of(item: "Node") -> "Node | None":
    """The module, `impl` block or trait that an item stands in; None at the top of its file."""
    return item.parent.parent if item.parent else None


def attributes(item: "Node", beginning: str = "#[cfg(") -> str:
    """Those of an item's attributes that begin so: by default, the conditions of its being."""
    found = ""
    earlier = item.prev_named_sibling
    while earlier and (earlier.is_extra or earlier.type == "attribute_item"):
        if text(earlier).startswith(beginning):
            found += text(earlier)
        earlier = earlier.prev_named_sibling
    return found


def patterns(function: "Node") -> list[str]:
    """What stands before the type of each parameter but `self`, such as `mut count`."""
    typed = [each for each in children(function, "parameters") if each.type == "parameter"]
    return [
        f"{marked(each, 'mutable_specifier')} {field(each, 'pattern')}".strip() for each in typed
    ]


def parameter_names(function: "Node") -> list[str]:
    """The patterns, which are names unless they take a value apart."""
    return [pattern.removeprefix("mut ") for pattern in patterns(function)]


def form(function: "Node") -> str:
    """All of the signature that a caller depends on."""
    parts = [field(each, "type") or text(each) for each in children(function, "parameters")]
    parts += [field(function, "type_parameters"), field(function, "return_type")]
    parts += [marked(function, "where_clause"), marked(function, "function_modifiers")]
    return "".join(";".join(parts).split())


def has_type_parameters(item: "Node") -> bool:
    """Whether the item is generic over more than lifetimes."""
    return any(not text(each).startswith("'") for each in children(item, "type_parameters"))
