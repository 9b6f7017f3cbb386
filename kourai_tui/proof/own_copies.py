"""Finds a test that checks its own copy of a changed function, and so says nothing of the code."""

import re
from collections.abc import Iterator

from kourai_tui.events import Mark
from kourai_tui.forge.diff import FileDiff
from kourai_tui.proof.languages.language import text
from kourai_tui.proof.languages.source import Function, words_of
from kourai_tui.proof.shape import Shape, source_of


def own_copies(shape: Shape) -> list[Mark]:
    """The new functions beside the tests that stand in for a changed one of their name. It blocks.

    One that calls the changed files' code is a helper. One that no test calls may be a fixture.
    """
    changed = {part.name: part for part in shape.parts if part.function and "." not in part.name}
    if not changed:
        return []
    sources = [comparison.new for comparison in shape.comparisons.values()]
    of_the_code = {function.short_name for source in sources for function in source.functions}
    marks = []
    for diff in filter(shape.is_for_tests, shape.tests):
        for copy in _new_functions(diff):
            is_a_copy = copy.name in changed and words_of(copy.code).isdisjoint(of_the_code)
            if is_a_copy and not copy.is_in_an_object and _only_it_is_called(copy, shape):
                note = f"a test checks this {copy.name}, not the one in {changed[copy.name].path}"
                marks.append(Mark(copy.path, copy.lines[0], note))
    return marks


def _new_functions(diff: FileDiff) -> Iterator[Function]:
    old = source_of(diff.path, diff.old)
    new = source_of(diff.path, diff.new)
    if old and new:
        had = {function.name for function in old.functions}
        yield from (function for function in new.functions if function.name not in had)


def _only_it_is_called(copy: Function, shape: Shape) -> bool:
    """Whether a test in its file calls it, and never the real one as `module.name`."""
    tests = [each for each in shape.edited_tests if each.path == copy.path]
    call = re.compile(rf"(\.?)(?<![\w$]){re.escape(copy.name)}\(")
    return any(set(call.findall(text(each.node))) == {""} for each in tests)
