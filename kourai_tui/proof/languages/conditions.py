"""Tells where Python or JavaScript only asks whether a value is true."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kourai_tui.proof.languages.language import text

if TYPE_CHECKING:
    from tree_sitter import Node

_LOGICAL_OPERATORS = ("and", "or", "&&", "||", "!")
_PASSES_TRUTH_ON = ("parenthesized_expression", "not_operator")
_LOOPS = ("while_statement", "do_statement", "for_statement")


def decides_a_branch(node: Node) -> bool:
    """Whether the expression is a condition or a logical part of one. A loop's does not count."""
    holder = node.parent
    if not holder or holder.type in _LOOPS:
        return False
    is_logical = text(holder.child_by_field_name("operator")) in _LOGICAL_OPERATORS
    if is_logical or holder.type in _PASSES_TRUTH_ON:
        return decides_a_branch(holder)
    if holder.type == "conditional_expression":  # Python's `a if condition else b`
        return node == holder.named_children[1]
    return holder.type == "if_clause" or node == holder.child_by_field_name("condition")
