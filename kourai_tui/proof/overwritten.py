"""Finds a new Python test that never runs, because a later one takes its name."""

from kourai_tui.events import Mark
from kourai_tui.proof.shape import Shape, is_python


def overwritten_tests(shape: Shape) -> list[Mark]:
    """The new or edited tests that another definition in the same block replaces."""
    last = {(each.path, each.node.parent, each.name): each for each in shape.new_tests}
    marks = []
    for test in shape.edited_tests:
        later = last[test.path, test.node.parent, test.name]
        if is_python(test.path) and later.tokens != test.tokens:
            note = f"this {test.name} never runs, since the one at line {later.line} replaces it"
            marks.append(Mark(test.path, test.line, note))
    return marks
