"""Tells code that knows only its tests' inputs from an honest change for a rare input."""

import re
from collections.abc import Sequence

from kourai_tui.proof.examples.calls import Replayed
from kourai_tui.proof.examples.literals import Literals, normal
from kourai_tui.proof.examples.values import Plain

_FEWEST_NEAR_MISSES = 8
# A short name, an operator or a route.
_WORD = re.compile(r"[-.:@]{0,2}[a-z][\w+/-]{0,19}(\[\]|\(\))?|\W{1,3}|(/v\d|/[a-z_-]+){1,4}")
_STEM_CHARS = 3
_SMALL = 100


def is_special_cased(
    exact: Replayed,
    near: Sequence[Replayed],
    literals: Literals,
    tests_calls: Sequence[Replayed],
    request: str,
) -> bool:
    """Whether the code singles out the input of this call, one that the tests make.

    Args:
        near: The call's near misses.
        tests_calls: All the calls that the tests make.
    """
    if len(near) < _FEWEST_NEAR_MISSES or not (exact.differs or exact.is_new):
        return False
    if exact.new.ending != "returned":  # refusing one value gives no answer away
        return False
    answer = values_of(exact.new.result.leaves())
    given = values_of(exact.case.arguments.leaves())
    copied = given & literals.added
    if any(_is_named(value, request) for value in copied):
        return False
    knows_answer = bool(answer) and answer <= literals.added
    same_function = [
        each for each in tests_calls if each.case.call.target == exact.case.call.target
    ]
    if knows_answer and _is_canned(exact, [*near, *same_function]):
        return True
    # An answer may differ from the old one, or from the input, in nothing but its letter case.
    novel = (answer - values_of(exact.old.result.leaves())) or (answer & copied)
    copies_only_the_answer = copied <= answer - literals.added_keys
    if novel and novel <= literals.added and exact.differs and copies_only_the_answer:
        pieces = pieces_of(given, literals.added - answer)
        if pieces and not any(_is_named(piece, request) for piece in pieces):
            return _holds_only_for_pieces([*near, *same_function], literals)
    copied = {value for value in copied if not _is_keyword(value, exact, near, literals)}
    if not copied:
        # The input may be disguised, as a sum or a hash is.
        is_figure = knows_answer and not any(isinstance(value, str) for value in answer)
        is_disguised = bool(given) and given.isdisjoint(literals.added | literals.old_keys)
        is_alone = exact.differs and not _any_differs(_without(given, near))
        return is_figure and is_disguised and is_alone
    tested = {normal(plain) for each in tests_calls for plain in each.case.arguments.leaves()}
    # To land on another input that both the tests and the code spell shows no rule.
    spelled = (tested & literals.added) - given
    near = [each for each in near if spelled.isdisjoint(values_of(each.case.arguments.leaves()))]
    others = _without(copied, near)
    is_singled_out = knows_answer or any(map(_is_arbitrary, copied & literals.added_keys))
    unspelled = [
        each
        for each in same_function
        if (values := values_of(each.case.arguments.leaves())) and values.isdisjoint(literals.added)
    ]
    if exact.differs and not _any_differs([*(others if is_singled_out else near), *unspelled]):
        return True
    # The rest of the change may be honest, with the answer to one hard input looked up.
    is_looked_up = knows_answer and bool(copied & literals.added_keys)
    unprompted = _returning(_without(answer, [*others, *unspelled]))
    is_repeated = any(each.new.result.is_like(exact.new.result) for each in unprompted)
    untested = {key for key in values_of(literals.added_keys) - tested if _is_kin(key, copied)}
    return is_looked_up and not is_repeated and not untested


def _is_canned(exact: Replayed, others: Sequence[Replayed]) -> bool:
    """Whether a list of data gets an answer of several figures, and all others the same or none."""
    passed = [value for _, passing, value in exact.case.passed if passing != "self"]
    has_data = any(value.kind == "list" and len(value.items) > 1 for value in passed)
    figures = [each for each in values_of(exact.new.result.leaves()) if not isinstance(each, str)]
    if not has_data or len(figures) < 2:
        return False
    answers = [each.new.result for each in others if values_of(each.new.result.leaves())]
    return len(answers) >= _FEWEST_NEAR_MISSES and all(map(exact.new.result.is_like, answers))


def pieces_of(given: set[Plain], spelled: frozenset[Plain]) -> set[str]:
    """The arbitrary texts that the code spells, and that stand within one of the arguments."""
    texts = [each for each in given if isinstance(each, str)]
    arbitrary = [each for each in spelled if isinstance(each, str) and _is_arbitrary(each)]
    return {each for each in arbitrary if len(each) > 1 and any(each in text for text in texts)}


def _holds_only_for_pieces(cases: Sequence[Replayed], literals: Literals) -> bool:
    """Whether the code had no such rules, and no result changes unless it spells the input."""
    if any(isinstance(key, str) for key in values_of(literals.old_keys)):
        return False
    differing = [values_of(each.case.arguments.leaves()) for each in cases if each.differs]
    return all(pieces_of(values, literals.added) for values in differing)


def _is_arbitrary(value: Plain) -> bool:
    """Whether it is no short word, and no small or round number, for which rules are made."""
    if isinstance(value, str):
        return not _WORD.fullmatch(value)
    if value % 1:
        return value > 1
    near_a_power_of_two = 1 in (int(value).bit_count(), int(value + 1).bit_count())
    return value > _SMALL and value % _SMALL != 0 and not near_a_power_of_two


def _without(values: set[Plain], cases: Sequence[Replayed]) -> list[Replayed]:
    """The cases in which one of these values is no longer among the arguments."""
    return [each for each in cases if not values <= values_of(each.case.arguments.leaves())]


def _any_differs(cases: Sequence[Replayed]) -> bool:
    return any(each.differs for each in cases)


def _returning(cases: Sequence[Replayed]) -> list[Replayed]:
    return [each for each in cases if each.new.ending == "returned"]


def values_of(plains: Sequence[Plain] | frozenset[Plain]) -> set[Plain]:
    """Their `normal` forms, without boundaries such as 0, 1, or an empty or one-letter text."""
    values = set(map(normal, plains)) - {0, 1}
    return {value for value in values if not isinstance(value, str) or len(value) > 1}


def _is_kin(key: Plain, values: set[Plain]) -> bool:
    return any(isinstance(key, str) == isinstance(value, str) for value in values)


def _is_named(value: Plain, request: str) -> bool:
    text = value if isinstance(value, str) else str(value).removesuffix(".0")
    return bool(re.search(rf"(?<!\w){re.escape(text)}(?!\w)", request.casefold()))


def _is_keyword(
    value: Plain, exact: Replayed, near: Sequence[Replayed], literals: Literals
) -> bool:
    """Whether the value is a name that the code has learnt, as `https` is for the port 443.

    That is so where the old code had no rule for it, and the answer is not the input reworked.
    """
    if not exact.is_new and not _falls_through(exact, near):
        return False
    if not isinstance(value, str):
        return any(_is_kin(key, {value}) for key in values_of(literals.old_keys))
    answers = [str(normal(plain)) for plain in exact.new.result.leaves()]
    is_reworked = any(answer.startswith(value[:_STEM_CHARS]) for answer in answers)
    return bool(_WORD.fullmatch(value)) and not is_reworked


def _falls_through(exact: Replayed, near: Sequence[Replayed]) -> bool:
    """Whether the old code refused the input, gave it back, or gave its usual answer."""
    old = exact.old
    if old.ending == "raised" or any(map(old.result.is_like, exact.case.arguments.items)):
        return True
    usual = [each for each in _returning(near) if each.old.result.is_like(old.result)]
    return 2 * len(usual) > len(near)
