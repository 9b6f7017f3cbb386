"""Says which functions of a change have their calls recorded and replayed."""

from collections.abc import Sequence

from kourai_tui.proof.examples.calls import Target
from kourai_tui.proof.languages.source import words_of
from kourai_tui.proof.parts import Part
from kourai_tui.proof.shape import Shape


def targets_in(shape: Shape, parts: Sequence[Part]) -> list[Target]:
    """The changed functions, and those of the same file that read a changed value."""
    found = {}
    for part in parts:
        if not part.source.language.has_examples:
            continue
        functions = [part.function] if part.function else []
        if part.name and not part.function:
            functions = [each for each in part.source.functions if part.name in words_of(each.code)]
        had = {function.name for function in shape.comparisons[part.path].old.functions}
        for function in functions:
            if not function.is_anonymous:
                is_new = function.name not in had
                found[function] = Target(part.path, function.name, function.lines, is_new)
    return list(found.values())
