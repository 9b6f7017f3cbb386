"""Compares two versions of a source file, function by function."""

from __future__ import annotations

import difflib
import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kourai_tui.proof.languages.language import Splice, text
from kourai_tui.proof.languages.source import Function, ParsedFile, Statement, Token, words_of

if TYPE_CHECKING:
    from tree_sitter import Node

# Beyond this many pairs, an exact comparison takes seconds.
_MOST_PAIRS = 2_000_000
_VERSION_NUMBER = re.compile(
    r"""(?i)(\w+ )*[\w.]*version_*\b[^=\n]*= *["']v?\d[\w.+-]*["'];?"""
    r"""|_*version(_info|_tuple)?_* = \w*\(\d+, \d+[\w, "'=]*\)"""
)


@dataclass(frozen=True, eq=False)
class Part:
    """One piece of a change: a function, or a statement that stands outside any.

    Attributes:
        source: The new file.
        function: The function as it is now, if the part is one.
        statements: Those that a test must run to cover it.
        fresh: The names, literals and operators that are new in it, or beside something removed.
        undo: The edit that gives it its old behaviour; None if the old code had no such part.
    """

    source: ParsedFile
    name: str
    line: int
    function: Function | None
    statements: tuple[Statement, ...]
    fresh: tuple[Node, ...]
    undo: Splice | None

    @property
    def path(self) -> str:
        """From the top of the project."""
        return self.source.path

    @property
    def is_debugging_aid(self) -> bool:
        """Whether it only shows a value to programmers, so that no test is asked of it."""
        return bool(self.source.language.debugging_aid.search(self.name))

    @property
    def is_heading_alone(self) -> bool:
        """Whether only a function's decorators or parameters changed, and it has no new one."""
        if not (self.function and self.undo) or self.takes_more:
            return False
        return self.undo.text.endswith(self.function.body.text or b"")

    @property
    def takes_more(self) -> bool:
        """Whether it is an edited function that has new parameters."""
        return bool(self.function and self.undo and self.undo.start != self.function.start)


@dataclass(frozen=True)
class Removal:
    """A statement of the old code that went with nothing in its place.

    Attributes:
        line: Where that was, in the new file.
        owner: The deleted function that held it, if only its name could have reached it.
    """

    statement: Statement
    line: int
    owner: str = ""


class FileComparison:
    """What changed in one file.

    Attributes:
        lost_functions: Those that the new file lacks.
        lost_statements: Those outside functions that it lacks.
        changes_version: Whether a version number changed, which is no part.
    """

    def __init__(self, old: ParsedFile, new: ParsedFile) -> None:
        self.old = old
        self.new = new
        self.parts: list[Part] = []
        self.removals: list[Removal] = []
        self.lost_functions: list[Function] = []
        self.lost_statements: list[Statement] = []
        self.changes_version = False
        self._compare_functions()
        self._compare_the_rest()

    def __bool__(self) -> bool:
        return bool(self.parts or self.lost_functions or self.lost_statements)

    def _compare_functions(self) -> None:
        unmatched = list(self.old.functions)
        changed = []
        for function in self.new.functions:
            if twin := next((each for each in unmatched if _is_same(each, function)), None):
                unmatched.remove(twin)
            else:
                changed.append(function)
        for function in changed:
            if earlier := next((each for each in unmatched if each.name == function.name), None):
                unmatched.remove(earlier)
                self._add_edited(earlier, function)
            else:
                fresh = _leaves((*function.signature, *function.code))
                self._add_function(function, function.traceable, fresh, undo=None)
        self.lost_functions = unmatched
        for function in unmatched:
            is_named = self.old.language.is_called_by_name(function)
            owner = function.short_name if is_named else ""
            self.removals += (Removal(each, 1, owner) for each in function.traceable)

    def _add_edited(self, old: Function, new: Function) -> None:
        before: list[Statement] = []
        now: list[Statement] = []
        for gone, came in _differing(old.statements, new.statements):
            before += gone
            now += came
            if len(gone) > len([each for each in came if each.traceable]):
                line = _line_in_place_of(gone[0], old, new)
                self.removals += (Removal(each, line) for each in gone if each.traceable)
        has_other_signature = old.signature != new.signature
        if not (before or now or has_other_signature):
            return  # only a function inside it changed
        must_run = [statement for statement in now if statement.traceable]
        if (before or now) and not any(statement.traceable for statement in (*before, *now)):
            must_run = new.traceable  # no tracer sees a line such as `global`
        if not must_run:
            must_run = new.traceable[:1]  # this shows that the function was called
        fresh = _fresh(_tokens(before), _tokens(now)) + _fresh(old.signature, new.signature)
        self._add_function(new, must_run, fresh, self._undo(old, new))

    def _undo(self, old: Function, new: Function) -> Splice:
        """Put the old function back. New parameters stay, so that new callers still get in."""
        is_same_within = old.code == new.code and _parameter_count(old) == _parameter_count(new)
        if words_of(new.signature) > words_of(old.signature) and not is_same_within:
            old_body = self.old.data[old.body.start_byte : old.body.end_byte]
            return Splice(new.body.start_byte, new.body.end_byte, old_body)
        return Splice(new.start, new.end, self.old.data[old.start : old.end])

    def _add_function(
        self,
        function: Function,
        statements: Sequence[Statement],
        fresh: Sequence[Node],
        undo: Splice | None,
    ) -> None:
        line = fresh[0].start_point[0] + 1 if fresh else function.lines[0]
        part = Part(self.new, function.name, line, function, (*statements,), (*fresh,), undo)
        self.parts.append(part)

    def _compare_the_rest(self) -> None:
        before: list[Statement] = []
        now: list[Statement] = []
        old_statements = _without_functions(self.old)
        for gone, came in _differing(old_statements, _without_functions(self.new)):
            before += gone
            now += came
        declared = {_declared_by(each): each for each in before if not each.target}
        for statement in now:
            if _VERSION_NUMBER.fullmatch(text(statement.node)):
                self.changes_version = True
            earlier = next((each for each in before if _is_successor(each, statement)), None)
            if earlier:
                before.remove(earlier)
            if not _VERSION_NUMBER.fullmatch(text(statement.node)):
                self._add_statement(earlier, statement, declared.get(_declared_by(statement)))
        self.lost_statements = before
        # What stands at the top of a file runs on every import, so there is nothing to trace.
        in_branches = [
            each for each in before if each.traceable and "if_statement" in each.branches
        ]
        self.removals += (Removal(each, 1) for each in in_branches)

    def _add_statement(
        self, old: Statement | None, new: Statement, namesake: Statement | None
    ) -> None:
        undo = None
        # Importing a name, or listing it for `import *`, is no behaviour that a test must need.
        if old and not self.new.language.is_import(new) and "__all__" not in new.words:
            undo = Splice(new.start, new.end, self.old.data[old.start : old.end])
        naming = new.target or (new.tokens if undo else ())  # a type's alias assigns nothing
        names = [token.text for token in naming if token.text in new.words]
        former = old or (None if self.new.language.is_import(new) else namesake)
        self.parts.append(
            Part(
                self.new,
                names[0] if names else "",
                new.lines[0],
                function=None,
                statements=(new,) if new.traceable else (),
                fresh=(*_fresh(former.tokens if former else (), new.tokens),),
                undo=undo,
            )
        )


def _parameter_count(function: Function) -> int:
    parameters = function.node.child_by_field_name("parameters")
    return parameters.named_child_count if parameters else 1


def _is_same(old: Function, new: Function) -> bool:
    if old.name != new.name:
        return False
    if old.data == new.data:
        return True
    is_alike = (old.signature, old.code) == (new.signature, new.code)
    return is_alike and list(map(_meaning, old.statements)) == list(map(_meaning, new.statements))


def _is_successor(old: Statement, new: Statement) -> bool:
    """Whether both give a value to the same thing."""
    return bool(new.target) and (old.target, old.branches) == (new.target, new.branches)


def _declared_by(statement: Statement) -> tuple[str, ...]:
    """What tells the versions of one declaration from others: its kind, place and first name."""
    words = statement.words
    name = next((token.text for token in statement.tokens if token.text in words), "")
    return (statement.node.type, *statement.branches, name)


def _without_functions(source: ParsedFile) -> list[Statement]:
    """The statements outside functions, but not those that only define one."""
    # `const f = () => {};` ends one byte after its function.
    ends = {function.end + extra for function in source.functions for extra in (0, 1)}
    named = {function.short_name for function in source.functions}
    return [
        statement
        for statement in source.outside_functions
        if not (statement.end in ends and _defines_one_of(statement, named, source))
    ]


def _defines_one_of(statement: Statement, names: set[str], source: ParsedFile) -> bool:
    kinds = {token.text.removeprefix("<") for token in statement.tokens}
    holds_function = not kinds.isdisjoint(source.language.functions)
    is_scope = not kinds.isdisjoint(source.language.scopes)
    return holds_function and not is_scope and not names.isdisjoint(statement.words)


def _meaning(statement: Statement) -> Hashable:
    return statement.branches, statement.tokens


def _differing(
    old: Sequence[Statement], new: Sequence[Statement]
) -> Iterator[tuple[Sequence[Statement], Sequence[Statement]]]:
    """Each run of old statements that differs, with the run that stands in its place."""
    before = list(map(_meaning, old))
    now = list(map(_meaning, new))
    matcher = difflib.SequenceMatcher(None, before, now, autojunk=False)
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if tag != "equal":
            yield old[old_start:old_end], new[new_start:new_end]


def _line_in_place_of(gone: Statement, old: Function, new: Function) -> int:
    return min(new.lines[0] + gone.lines[0] - old.lines[0], new.lines[-1])


def _tokens(statements: Sequence[Statement]) -> list[Token]:
    return [token for statement in statements for token in statement.tokens]


def _leaves(tokens: Sequence[Token]) -> list[Node]:
    return [token.node for token in tokens if token.node]


def _fresh(old: Sequence[Token], new: Sequence[Token]) -> list[Node]:
    """The leaves of `new` that `old` lacks, and those on either side of where something went."""
    before = [token.text for token in old if token.node]
    now = [token.text for token in new if token.node]
    leaves = _leaves(new)
    found = []
    for tag, start, end in _edits(before, now):
        if tag == "delete":
            found += leaves[max(0, start - 1) : start + 1]
        elif tag != "equal":
            found += leaves[start:end]
    # One opening quote is like another, so that of the next row may be taken for the new one.
    return [leaf for leaf in found if not _opens_a_text(leaf)]


def _opens_a_text(leaf: Node) -> bool:
    follower = leaf.next_sibling
    return text(leaf) in ("'", '"') and follower is not None and follower.type == "string_content"


def _edits(before: list[str], now: list[str]) -> list[tuple[str, int, int]]:
    """How each stretch of `now` compares, with its bounds. A long table may gain just one row."""
    is_long = len(before) * len(now) > _MOST_PAIRS
    # With `autojunk`, the punctuation and the values that recur in every row anchor no match.
    matcher = difflib.SequenceMatcher(None, before, now, autojunk=is_long)
    return [(tag, start, end) for tag, _, _, start, end in matcher.get_opcodes()]
