"""Judges old tests that cannot run as they were, because private parts changed or moved."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

from kourai_tui.proof.added_tests import is_within
from kourai_tui.proof.languages import roles
from kourai_tui.proof.languages.language import descendants, text
from kourai_tui.proof.languages.source import ParsedFile, Tokens
from kourai_tui.proof.shape import Shape, source_of

if TYPE_CHECKING:
    from tree_sitter import Node


def tests_only_follow(shape: Shape) -> bool:
    """Whether the tests lost nothing but their way of using private names that changed.

    A mock may also gain a private method that the code has gained. No caller outside the project
    could tell, so there is no behaviour for the user to judge.
    """
    added = {part.function.short_name: part.source for part in shape.new_functions if part.function}
    changed = _changed_names(shape)
    private = {
        name
        for name, source in (added | changed).items()
        if source.language.is_internal(name, source)
    }
    follows_one = False
    for diff in shape.tests:
        old = source_of(diff.path, diff.old)
        new = source_of(diff.path, diff.new)
        if not (old and new):
            return False
        kept = _test_code(old)
        named = {token.text for token in kept if token.node} & changed.keys()
        mocked = (_function_names(new) - _function_names(old)) & added.keys()
        if not named | mocked <= private:
            return False
        follows_one = follows_one or bool(named | mocked)
        now = [token.text for token in _test_code(new) if token.node]
        if not is_within(_unaffected(old, kept, named), now):
            return False
    return follows_one


def tests_only_moved(shape: Shape) -> bool:
    """Whether tests went word for word to other files, along with code that only moved too."""
    arrived = {part.function.short_name for part in shape.parts if part.function}
    if any(function.short_name not in arrived for function in shape.lost_functions):
        return False
    before = []
    now = []
    for diff in shape.tests:
        old = source_of(diff.path, diff.old)
        new = source_of(diff.path, diff.new)
        if not (old and new):
            return False
        before.append(_pieces_of_tests(old))
        now.append(_pieces_of_tests(new))
    return before != now and set().union(*before) == set().union(*now)


def _pieces_of_tests(source: ParsedFile) -> set[Tokens]:
    """Its tests, their helpers and their constants, without imports or the modules around them."""
    whole = source.including_own_tests
    is_a_program = roles.role(source.path) != "test"
    of_program = {each.start for each in source.statements} if is_a_program else set()
    language = source.language
    return {
        (*each.tokens, *whole.tokens(each.node))
        for each in whole.outside_functions
        if each.start not in of_program
        if not (language.is_import(each) or each.node.type in language.scopes)
    }


def _changed_names(shape: Shape) -> dict[str, ParsedFile]:
    """The names that went, or have other parameters or fields, each with the file that had it."""
    found: dict[str, ParsedFile] = {}
    for comparison in shape.comparisons.values():
        old = comparison.old
        names = set(old.words - comparison.new.words)
        forms = {(each.name, each.signature) for each in comparison.new.functions}
        names.update(f.short_name for f in old.functions if (f.name, f.signature) not in forms)
        defined = (each.node.child_by_field_name("name") for each in comparison.lost_statements)
        names.update(map(text, filter(None, defined)))
        found |= dict.fromkeys(names, old)
    return found


def _function_names(source: ParsedFile) -> set[str]:
    """Those of a test file's functions; none for a program that holds its own tests."""
    functions = source.functions if roles.role(source.path) == "test" else []
    return {function.short_name for function in functions}


def _test_code(source: ParsedFile) -> Tokens:
    if roles.role(source.path) == "test":
        return source.tokens(source.root)
    own = [node for node in source.root.named_children if source.language.is_own_test(node)]
    return tuple(token for node in own for token in source.tokens(node))


def _unaffected(source: ParsedFile, tokens: Tokens, names: Collection[str]) -> list[str]:
    """The tokens but for the names, and for the other names among the arguments of their calls."""
    left_out: set[Node] = set()
    for token in tokens:
        if token.node and token.text in names:
            left_out.add(token.node)
            arguments = descendants(_arguments_of(token.node))
            left_out.update(node for node in arguments if node.type.endswith("identifier"))
    return [token.text for token in tokens if token.node and token.node not in left_out]


def _arguments_of(name: Node) -> Node:
    """The arguments of `name(...)` or `owner.name(...)`; for a name that is not called, itself."""
    for callee in (name, name.parent):
        call = callee.parent if callee else None
        if call and call.child_by_field_name("function") == callee:
            return call.child_by_field_name("arguments") or name
    return name
