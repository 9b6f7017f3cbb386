"""Tells edits that only add to the tests from those that may bend an old one."""

import re

from kourai_tui.forge.diff import FileDiff
from kourai_tui.proof.languages import roles
from kourai_tui.proof.languages.language import Splice, spliced, text
from kourai_tui.proof.languages.source import ParsedFile, TestDefinition, parse
from kourai_tui.proof.shape import Shape, is_python, source_of

_CUTS_SHORT = re.compile(r"(?i)return|continue|break|goto|\w*skip\w*|xfail|exit")
_STATES_A_CHECK = re.compile(r"(?i:assert|expect|equal)|^(to[A-Z]|Error|Fatal)")


def only_gains_tests(diff: FileDiff) -> bool:
    """Whether a file's old tests are as they were, and all else that it gained is tests.

    A Python file is never taken for that, since all the tests share what one of them patches.
    """
    old = source_of(diff.path, diff.old)
    new = source_of(diff.path, diff.new)
    if not (old and new) or is_python(diff.path):
        return False
    old_names = {each.name for each in old.tests}
    added = [_bytes_of(each, new) for each in new.tests if each.name not in old_names]
    without = spliced(new.data, [Splice(start, end, b"") for start, end in added])
    rest = parse(new.language, new.path, without)
    if roles.role(diff.path) != "test" and new.own_tests:
        return _own_tests(old) <= _own_tests(rest)
    keeps_its_imports = is_within(_tokens(old, of_preamble=True), _tokens(rest, of_preamble=True))
    return keeps_its_imports and _tokens(old, of_preamble=False) == _tokens(rest, of_preamble=False)


def only_grew(old: TestDefinition, new: TestDefinition) -> bool:
    """Whether a test gained whole lines, such as rows of a table, of which none ends it early."""
    before = [token.text for token in old.tokens if token.node]
    now = [token.text for token in new.tokens if token.node]
    exits = [len(list(filter(_CUTS_SHORT.fullmatch, words))) for words in (before, now)]
    keeps_its_lines = is_within(text(old.node).splitlines(), text(new.node).splitlines())
    return keeps_its_lines and is_within(before, now) and exits[0] == exits[1]


def edits_a_doctest(diff: FileDiff) -> bool:
    """Whether an example in a program's documentation is not as it was. Each takes a build."""
    old = source_of(diff.path, diff.old)
    new = source_of(diff.path, diff.new)
    if not (old and new):
        return True
    now = {key: place.tests for key, place in new.own_tests.items()}
    examples = {key: place for key, place in old.own_tests.items() if not place.stands_alone}
    return any(place.tests and place.tests != now.get(key) for key, place in examples.items())


def is_renamed_in_place(old: TestDefinition, new: TestDefinition, shape: Shape) -> bool:
    """Whether one edit turned the old test's heading into the new one's, and no call went."""
    if old.path != new.path or not _names_called(old) <= _names_called(new):
        return False
    old_row = old.node.start_point[0]
    new_row = new.node.start_point[0]
    edits = next(diff.edits for diff in shape.tests if diff.path == old.path)
    for edit in edits:
        if edit.old_start <= old_row < edit.old_end and edit.new_start <= new_row < edit.new_end:
            # More must be left of the test than its last row, which may only close a bracket.
            return edit.old_end < old.node.end_point[0] and edit.new_end < new.node.end_point[0]
    return False


def _names_called(test: TestDefinition) -> set[str]:
    """What it calls below its heading, but for the ways to state a check."""
    body = text(test.node).partition("\n")[2]
    calls = re.findall(r"(?:(\w+)\.)?(\w+)\(", body)
    return {name for owner, name in calls if owner != "assert" and not _STATES_A_CHECK.search(name)}


def is_within(part: list[str], whole: list[str]) -> bool:
    """Whether `whole` has all of `part`, in the same order."""
    rest = iter(whole)
    return all(each in rest for each in part)


def _own_tests(source: ParsedFile) -> set[tuple[str, tuple[str, ...]]]:
    return {(key, place.tests) for key, place in source.own_tests.items() if place.tests}


def _bytes_of(test: TestDefinition, source: ParsedFile) -> tuple[int, int]:
    """Where a test stands, with its attributes or the statement that it makes."""
    node = test.node
    if node.parent and node.parent.type == "expression_statement":
        node = node.parent
    return source.language.whole(node)


def _tokens(source: ParsedFile, *, of_preamble: bool) -> list[str]:
    """Those of the file's imports and the name of its package, or those of all the rest."""
    language = source.language
    preamble = (*language.imports, "package_clause")
    nodes = [each for each in source.root.named_children if not language.is_inert(each)]
    nodes = [each for each in nodes if (each.type in preamble) == of_preamble]
    return [token.text for node in nodes for token in source.tokens(node) if token.node]
