"""Says which cases in Go and Rust are no fair test of a refactor, beyond the usual ones."""

import dataclasses
import re
from collections.abc import Iterator, Sequence

from kourai_tui.proof.examples.calls import ReplayCase, Replayed
from kourai_tui.proof.examples.values import Value
from kourai_tui.proof.languages.source import Function, words_of

_MAY_OVERFLOW = 2**31 - 2
_CHARACTER_TYPES = ("int32", "uint8", "u8")
_PRINTABLE = range(32, 127)


def weighed(replayed: Replayed, edited: Sequence[Function]) -> Replayed:
    """The case, marked as odd if no caller is likely to meet its difference."""
    case = replayed.case
    if not replayed.differs:
        return replayed
    panics = replayed.new.error == ("panic",)
    is_odd = case.is_odd
    # To take bytes for characters is a mistake that users do meet.
    if not any(map(case.arguments.holds, ("object", "tuple"))):
        is_odd = is_odd and all(str(each.plain).isascii() for each in case.edits)
    is_odd = is_odd or any(_is_unlikely(*pair, panics) for pair in _edited_numbers(case))
    is_odd = is_odd or _may_keep_state_otherwise(case.arguments, edited)
    return dataclasses.replace(replayed, case=dataclasses.replace(case, is_odd=is_odd))


def _edited_numbers(case: ReplayCase) -> Iterator[tuple[Value, float]]:
    """Each number that was varied, with what it became."""
    originals = dict(case.call.arguments.walk())
    for edit in case.edits:
        if edit.path in originals and isinstance(edit.plain, int | float):
            yield originals[edit.path], edit.plain


def _is_unlikely(original: Value, number: float, panics: bool) -> bool:
    was = original.plain
    if not isinstance(was, int | float):
        return False
    is_negative_size = panics and number < 0 <= was  # as for `make` or `strings.Repeat`
    is_character = original.name in _CHARACTER_TYPES and was in _PRINTABLE
    is_huge = abs(number) > max(abs(was), _MAY_OVERFLOW)
    return is_negative_size or is_huge or (is_character and number not in _PRINTABLE)


def _may_keep_state_otherwise(arguments: Value, edited: Sequence[Function]) -> bool:
    """Whether two edited functions share private fields, and so may have agreed on a new meaning.

    The arguments are as the new code built them, which the old code would then misread.
    """
    names = set(_private_names(arguments))
    sharing = [
        function
        for function in edited
        if names & {*words_of(function.signature), *words_of(function.code)}
        or names & set(re.findall(r"\w+", function.name))
    ]
    return len(sharing) > 1


def _private_names(value: Value) -> Iterator[str]:
    """The private fields within a value, and the types that have them."""
    for _, part in value.walk():
        if part.private:
            yield from (part.name, *part.private.keys)
            yield from _private_names(part.private)
