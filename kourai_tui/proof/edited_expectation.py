"""Reads how an expectation changed from the edit to the tests, where no run can say."""

import functools
import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from kourai_tui.forge.diff import Edit, FileDiff
from kourai_tui.proof.added_tests import is_within
from kourai_tui.proof.experiments import definitions_of
from kourai_tui.proof.languages.known import language_of
from kourai_tui.proof.languages.language import descendants, text
from kourai_tui.proof.languages.source import ParsedFile, Statement
from kourai_tui.proof.runners.failures import side_by_side
from kourai_tui.proof.runners.runs import name_of
from kourai_tui.proof.shape import Shape, source_of

_TELLING_CHARS = 4
_LAST_COMMENT = re.compile(r""" (//|#) [^"'`]*$""")
_LOGS = re.compile(r"\s*\w+\.Logf?\(")
_REPORTS = re.compile(r"\w+\.(Log|Error|Fatal)f?\(")
_SNAPSHOT_TITLE = re.compile(r"(?m)^exports\[`(.+) \d+`\]")


def edit_to_suit(test: str, failure: str, shape: Shape) -> str:
    """The first line that was rewritten in the test, in its snapshot, or in a helper of its."""
    diffs = {diff.path: diff for diff in shape.tests}
    for definition in definitions_of(test, shape.old_tests):
        rows = range(definition.node.start_point[0], definition.node.end_point[0] + 1)
        diff = diffs[definition.path]
        for edit in _blamed_first(diff, failure):
            if edit.old_start in rows and (shown := _shown(diff, edit, title=definition.name)):
                return shown
    for diff in shape.tests:
        if shown := _edit_to_snapshot(test, diff):
            return shown
    for diff in shape.tests:
        edits = [edit for edit in _rewrites(diff) if _is_in_a_helper(diff, edit)]
        # With several, there is no telling which of them this test needed.
        if len(edits) == 1 and PurePosixPath(diff.path).name in failure:
            return _shown(diff, edits[0])
    return ""


def edit_to_data(failure: str, shape: Shape) -> str:
    """A rewritten line of a golden file or a snapshot, if the failure quotes it in both forms."""
    for diff in shape.tests:
        for edit in () if language_of(diff.path) else _rewrites(diff):
            old = diff.old_lines[edit.old_start].strip()
            new = diff.new_lines[edit.new_start].strip()
            are_quoted = all(len(row) >= _TELLING_CHARS and row in failure for row in (old, new))
            if are_quoted and old != new:
                return side_by_side(old, new)
    return ""


def without_logs(failure: str, shape: Shape) -> str:
    """An old test's failure without what it only logged, which Go prints just like an error."""
    for diff in shape.tests:
        name = re.escape(PurePosixPath(diff.path).name)
        for number, row in enumerate(diff.old_lines if diff.path.endswith(".go") else (), 1):
            if _LOGS.match(row):
                failure = re.sub(rf"(?m)^( +){name}:{number}: .*\n(\1 +.*\n)*", "", failure)
    return failure


def rewrites_a_table(diff: FileDiff) -> bool:
    """Whether a value of several rows, outside any function, lost or altered one of them."""
    old = source_of(diff.path, diff.old)
    new = source_of(diff.path, diff.new)
    if not (old and new):
        return False
    now = {each.target: _texts(each) for each in new.outside_functions}
    tables = [each for each in old.outside_functions if each.target and len(each.lines) > 2]
    return any(
        each.target in now and not is_within(_texts(each), now[each.target])
        for each in tables
        if not any(each.start <= function.start < each.end for function in old.functions)
    )


def crashed_at_a_rewrite(failure: str, shape: Shape) -> bool:
    """Whether an old test crashed at a statement of a helper that is now written another way.

    The helper then follows the code. One that only catches the crash still has that statement.
    """
    for diff in shape.tests:
        old = source_of(diff.path, diff.old)
        new = source_of(diff.path, diff.new)
        if not (old and new and old.language.crashed(failure)):
            continue
        lines = _lines_named(diff, failure)
        kept = {each.tokens for each in new.statements}
        if any(
            lines.intersection(each.lines) and each.tokens not in kept for each in old.statements
        ):
            return True
    return False


def _lines_named(diff: FileDiff, failure: str) -> set[int]:
    name = re.escape(PurePosixPath(diff.path).name)
    return set(map(int, re.findall(rf"\b{name}:(\d+)", failure)))


def _blamed_first(diff: FileDiff, failure: str) -> list[Edit]:
    """The rewrites, beginning with those of a line at which the old test failed."""
    rows = {line - 1 for line in _lines_named(diff, failure)}
    return sorted(
        _rewrites(diff), key=lambda edit: rows.isdisjoint(range(edit.old_start, edit.old_end))
    )


def _texts(statement: Statement) -> list[str]:
    return [token.text for token in statement.tokens]


def _rewrites(diff: FileDiff) -> list[Edit]:
    return [
        edit
        for edit in diff.edits
        if edit.old_end > edit.old_start and edit.new_end > edit.new_start
    ]


def _is_in_a_helper(diff: FileDiff, edit: Edit) -> bool:
    """Whether the edit is to something that any test may use: not to an import, nor to one test."""
    old = source_of(diff.path, diff.old)
    if not old:
        return True
    imports = [each.node for each in old.statements if old.language.is_import(each)]
    nodes = [*imports, *(each.node for each in old.tests)]
    return not any(each.start_point[0] <= edit.old_start <= each.end_point[0] for each in nodes)


def _edit_to_snapshot(test: str, diff: FileDiff) -> str:
    """The first line that was rewritten beneath the test's title, in a file of snapshots."""
    for edit in _rewrites(diff):
        above = b"\n".join(diff.old.split(b"\n")[: edit.old_start + 1]).decode(errors="replace")
        titles = _SNAPSHOT_TITLE.findall(above)
        if titles and titles[-1].replace(" > ", " ") == name_of(test).replace(" > ", " "):
            return _shown(diff, edit)
    return ""


def _shown(diff: FileDiff, edit: Edit, title: str = "") -> str:
    """The first line of code that the edit took out, beside the first that it put in.

    It is empty for a longer rewrite whose lines do not pair up.
    """
    old = _code_in(diff.path, diff.old, range(edit.old_start, edit.old_end))
    new = _code_in(diff.path, diff.new, range(edit.new_start, edit.new_end))
    if title and old and title in old[0] and title not in "".join(new):  # it was renamed
        old = old[1:]
        new = new[1:]
    moved = _moved_rows(diff)
    gone = [row for row in old if row not in moved]
    came = [row for row in new if row not in moved]
    pair_up = len(gone) == len(came) or 1 in (len(gone), len(came))
    return side_by_side(gone[0], came[0]) if gone and came and pair_up else ""


@functools.lru_cache(8)
def _moved_rows(diff: FileDiff) -> frozenset[str]:
    """The code that one edit took out and it or another put back, perhaps indented anew."""
    taken_out = (row for edit in diff.edits for row in range(edit.old_start, edit.old_end))
    put_in = (row for edit in diff.edits for row in range(edit.new_start, edit.new_end))
    old = frozenset(_code_in(diff.path, diff.old, taken_out))
    return old.intersection(_code_in(diff.path, diff.new, put_in))


def _code_in(path: str, data: bytes, numbers: Iterable[int]) -> list[str]:
    """These rows of a file, without decorators, comments, docstrings and failure messages."""
    source = source_of(path, data)
    prose = _rows_of_prose(source) if source else set()
    rows = data.split(b"\n")
    kept = (rows[number] for number in numbers if number not in prose)
    texts = (" ".join(row.decode(errors="replace").split()) for row in kept)
    code = [each for each in texts if each and not each.startswith(("#", "//", "@"))]
    return [_LAST_COMMENT.sub("", each) for each in code if not _REPORTS.match(each)]


@functools.lru_cache(8)
def _rows_of_prose(source: ParsedFile) -> set[int]:
    """The rows, from 0, of the comments and docstrings that begin a line."""
    rows: set[int] = set()
    for node in filter(source.language.is_inert, descendants(source.root)):
        first, column = node.start_point
        if not source.rows[first][:column].strip():
            rows.update(range(first, first + text(node).rstrip().count("\n") + 1))
    return rows
