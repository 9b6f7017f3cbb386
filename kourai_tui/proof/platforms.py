"""Finds the versions of one function among which a platform or another condition chooses."""

from kourai_tui.proof.coverage import Traced
from kourai_tui.proof.languages.source import ANONYMOUS, Function
from kourai_tui.proof.parts import Part
from kourai_tui.proof.shape import Shape


def has_a_version_that_ran(part: Part, shape: Shape, traced: Traced) -> bool:
    """Whether the change has another version of this function, and the tests run that."""
    others = (each for each in shape.parts if each is not part)
    return any(
        _are_versions(part.function, each.function) and not traced.missed_all(each.statements)
        for each in others
    )


def is_conditional(function: Function) -> bool:
    """Whether it is defined in a branch."""
    statements = function.source.outside_functions
    own = [each for each in statements if each.start == function.start]
    return any("if_statement" in each.branches for each in own)


def _are_versions(one: Function | None, other: Function | None) -> bool:
    if not (one and other) or one.name != other.name:
        return False
    language = one.source.language
    if language.namespace(one.path) != other.source.language.namespace(other.path):
        return False
    if language.is_compiled:  # no build could hold both
        return one.name not in language.entry_points and ANONYMOUS not in one.name
    return one.signature == other.signature and is_conditional(one) and is_conditional(other)
