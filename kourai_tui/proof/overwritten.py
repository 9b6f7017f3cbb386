"""Finds a new Python test that never runs, because a later one takes its name."""

from collections import Counter

from kourai_tui.events import Mark
from kourai_tui.proof.shape import Shape, is_python


def overwritten_tests(shape: Shape) -> list[Mark]:
    """The tests that another definition in the same block newly replaces."""
    had = Counter((each.path, each.full_name) for each in shape.old_tests)
    last = {(each.path, each.node.parent, each.name): each for each in shape.new_tests}
    marks = []
    for test in shape.edited_tests:
        later = last[test.path, test.node.parent, test.name]
        was_replaced_before = had[test.path, test.full_name] > 1
        if is_python(test.path) and later.tokens != test.tokens and not was_replaced_before:
            note = f"{test.name} never runs until it, or the one at line {later.line}, is renamed"
            marks.append(Mark(test.path, test.line, note))
    return marks
