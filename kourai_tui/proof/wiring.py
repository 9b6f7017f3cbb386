"""Tells an edit that connects new code to the old from one that only rearranges the old."""

import re
from collections.abc import Iterable, Sequence

from kourai_tui.proof.added_tests import is_within
from kourai_tui.proof.languages.language import text
from kourai_tui.proof.languages.source import Function, Statement, Tokens, words_of
from kourai_tui.proof.parts import Part
from kourai_tui.proof.shape import Shape

_SHARE_HANDED_OVER = 2 / 3


def wiring(shape: Shape) -> list[Part]:
    """The edits that take new parameters or use what the change adds."""
    added = [part for part in shape.parts if not part.undo]
    offered = shape.new_names.intersection(word for part in added for word in _offered_by(part))
    return [
        part
        for part in shape.edited
        if part.takes_more or not offered.isdisjoint(map(text, part.fresh))
        if not part.is_debugging_aid
    ]


def _offered_by(added: Part) -> Iterable[str]:
    """The words by which other code could use a new part. What a function calls is not its own."""
    if not added.function:
        return map(text, added.fresh)
    assigned = [word for each in added.function.statements for word in words_of(each.target)]
    return [*re.findall(r"[\w$]+", added.name), *assigned]


def replaces_code(part: Part, shape: Shape) -> bool:
    """Whether an edited function no longer uses some name, and so did not only gain a step."""
    now = words_of(part.function.code) if part.function else frozenset()
    return any(not words_of(old.code) <= now for old in _as_it_was(part, shape))


def offers_more(shape: Shape) -> bool:
    """Whether tests call a new public function which the old code does not come to use."""
    functions = [part.function for part in shape.new_functions if part.function]
    used = _reached_by((text(leaf) for part in shape.edited for leaf in part.fresh), functions)
    return any(
        not part.source.language.is_internal(part.function.short_name, part.source)
        for part in shape.new_functions_under_test
        if part.function and part.function not in used
    )


def _reached_by(words: Iterable[str], functions: Sequence[Function]) -> list[Function]:
    """Those of the functions that code with these names may call, directly or through others."""
    named = set(words)
    reached: list[Function] = []
    while found := [each for each in functions if each.short_name in named and each not in reached]:
        reached += found
        named.update(word for each in found for word in words_of(each.code))
    return reached


def taken_over(part: Part, shape: Shape) -> list[Statement]:
    """The statements that a new function has from edited ones, if they make up most of it."""
    if part.undo or not part.function:
        return []
    lost = {tokens for each in shape.edited for tokens in _statements_lost(each, shape)}
    moved = [each for each in part.statements if each.tokens in lost]
    return moved if len(moved) > _SHARE_HANDED_OVER * len(part.statements) else []


def is_rewrite(part: Part, shape: Shape) -> bool:
    """Whether an edit gave up some of its old code, so that it may only do the same another way."""
    if part.takes_more or not part.undo:
        return False
    old = shape.comparisons[part.path].old
    if part.function:
        was = _as_it_was(part, shape)[0].code
        now = part.function.code
    else:
        by_text = {old.data[each.start : each.end]: each for each in old.outside_functions}
        was = by_text[part.undo.text].tokens
        now = next(each.tokens for each in part.source.statements if each.start == part.undo.start)
    return not is_within(_leaves(was), _leaves(now))


def _leaves(tokens: Tokens) -> list[str]:
    return [token.text for token in tokens if token.node]


def _statements_lost(part: Part, shape: Shape) -> set[Tokens]:
    had = {statement.tokens for old in _as_it_was(part, shape) for statement in old.statements}
    return had - {each.tokens for each in part.function.statements} if part.function else set()


def _as_it_was(part: Part, shape: Shape) -> list[Function]:
    return [each for each in shape.comparisons[part.path].old.functions if each.name == part.name]
