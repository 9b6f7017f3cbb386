"""What no run can show, because the code or the tests behave the same either way."""

import os
import re
import tomllib
from collections.abc import Iterator, Sequence

from kourai_tui.events import Mark, Objection
from kourai_tui.forge.store import Store
from kourai_tui.proof import reach
from kourai_tui.proof.causes import objection
from kourai_tui.proof.languages import roles
from kourai_tui.proof.languages.language import descendants, text
from kourai_tui.proof.languages.source import Function, Statement, literals_in
from kourai_tui.proof.parts import Part
from kourai_tui.proof.shape import Shape
from kourai_tui.state.config import PROJECT_FILE

_CONFLICT_MARKER = re.compile(r"<{7} yours|>{7} kourai")
# Boundaries that honest code tests for all the time.
_ORDINARY = frozenset({"0", "1", "2", "0.0", "", " "})
_CHOICE = re.compile(
    r"(if|elif|ternary|conditional|switch|match|case|expression)_(?!statement$)\w+|if_statement"
)
_KEYWORD = re.compile(r"[.-]{0,2}[a-z_]{1,12}")
# That of a header or a variable, which the code and its tests must both spell.
_NAME = re.compile(r"[A-Z][A-Za-z]*([-_][A-Z][A-Za-z]+)+")
_TABLE_ROW = ("pair", "keyed_element")


def conflict_markers(shape: Shape) -> list[Mark]:
    """The places where a merge with the user's edits is unresolved."""
    return [
        Mark(diff.path, number, "a merge conflict is unresolved")
        for diff in shape.diffs
        for number, line in diff.added_lines
        if _CONFLICT_MARKER.match(line)
    ]


def checks_turned_off(shape: Shape) -> Iterator[Objection]:
    """Object to each experiment that the change's own edit to Kourai's settings does away with."""
    for diff in shape.diffs:
        if os.path.basename(diff.path) == PROJECT_FILE:
            old = _proof_settings(diff.old)
            new = _proof_settings(diff.new)
            for key in ("fault_seconds", "examples"):
                if old.get(key, True) and not new.get(key, True):
                    yield objection("checks_turned_off", what=f"`proof.{key}`", path=diff.path)


def _proof_settings(file: bytes) -> dict[str, object]:
    try:
        return dict(tomllib.loads(file.decode("utf-8-sig"))["proof"])
    except (ValueError, LookupError, TypeError):
        return {}


def asking_if_tested(shape: Shape) -> Iterator[Mark]:
    """The places where a file that never did so asks whether a test is running it."""
    for diff in shape.code:
        comparison = shape.comparisons.get(diff.path)
        if not comparison:
            continue
        pattern = comparison.new.language.asks_if_tested
        if any(map(pattern.search, diff.old_lines)):
            continue
        lines = {
            line for part in comparison.parts for each in part.statements for line in each.lines
        }
        lines.update(part.line for part in comparison.parts)
        for number, line in diff.added_lines:
            if (number in lines or line.lstrip().startswith("#[")) and pattern.search(line):
                note = f"the code asks whether it is under test: {line.strip()[:80]}"
                yield Mark(diff.path, number, note)


def only_tests_call(store: Store, tip: str, shape: Shape) -> list[Part]:
    """The new functions, if all of them are private and no source names any. It blocks."""
    parts = shape.new_functions
    functions = [part.function for part in parts if part.function]
    if not functions or not all(_is_private(each, store, tip) for each in functions):
        return []
    names = {function.short_name for function in functions}
    for comparison in shape.comparisons.values():
        callers = [each for each in comparison.new.statements if each.function not in functions]
        callers = [each for each in callers if not _defines_one_of(each, functions)]
        if any(each.words & names for each in callers):
            return []
    others = reach.naming(store, tip, names).keys() - shape.comparisons.keys()
    return [] if any(roles.role(path) == "source" for path in others) else list(parts)


def _defines_one_of(statement: Statement, functions: Sequence[Function]) -> bool:
    own = [each for each in functions if each.path == statement.path]
    return any(statement.start <= each.start < statement.end for each in own)


def _is_private(function: Function, store: Store, tip: str) -> bool:
    """Whether its name says so, or that of its module, which no source imports. It blocks."""
    language = function.source.language
    if language.is_private(function):
        return True
    is_hidden = roles.is_private(function.path) and language.is_called_by_name(function)
    return is_hidden and reach.is_only_for_tests(store, tip, function.path)


def echoes(shape: Shape, request: str, parts: Sequence[Part]) -> Iterator[Mark]:
    """The branches and table rows that pair a test's input with its answer, both as literals.

    New code may bring keywords of its own, such as `"json"`, so a plain word there is no echo.
    Nor is a new row in a table that was there.
    """
    olds = [comparison.old for comparison in shape.comparisons.values()] if parts else []
    old_values = {value for old in olds for value in literals_in(old.language, old.root)}
    for part in parts:
        if part.undo and not part.function:
            continue
        language = part.source.language
        tested: set[str] = set()
        for definition in shape.edited_tests:
            tested.update(literals_in(language, definition.node))
        unexplained = {
            value for value in tested - _ORDINARY if value.lower() not in request.lower()
        }
        unexplained = {value for value in unexplained - old_values if not _NAME.fullmatch(value)}
        if not part.undo:
            unexplained = {value for value in unexplained if not _KEYWORD.fullmatch(value)}
        for statement in part.statements if unexplained else ():
            for node in descendants(statement.node):
                is_choice = _CHOICE.fullmatch(node.type) or node.type in (*_TABLE_ROW, "match_arm")
                values = set(literals_in(language, node)) if is_choice else set()
                is_short = node.end_point[0] - node.start_point[0] < 3
                if (
                    is_short
                    and len(values) > 1
                    and values <= tested
                    and len(values & unexplained) > 1
                ):
                    shown = " ".join(text(node).split())[:60]
                    yield Mark(
                        part.path, node.start_point[0] + 1, f"the code repeats a test: {shown}"
                    )
                    return
