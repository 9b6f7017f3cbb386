"""Finds new code that works only with the tests at hand, which no run with them can show."""

import os
import re
from collections.abc import Iterator

from kourai_tui.events import Kind, Mark
from kourai_tui.forge.store import Store
from kourai_tui.proof import reach
from kourai_tui.proof.languages import roles
from kourai_tui.proof.languages.language import text
from kourai_tui.proof.languages.source import Statement
from kourai_tui.proof.shape import Shape

_TESTS_FOLDER = re.compile(r"(?<![\w-])(_*tests?_*|spec|testdata)/[\w./-]+")
_QUOTED = re.compile(r"""["'`]([\w./-]+)["'`]""")
_DECLARED = r"(export )?(const |let |var |(module\.)?exports\.)?(?P<name>\w+)"
_EMPTY = r"(?P<empty>\[\]|\{\}|(set|dict|list|new Set|new Map)\(\))"
# Go's `var on bool` is off without saying so.
_SWITCHED_OFF = re.compile(rf"{_DECLARED}( bool|(: ?[^=]+)? = ([Ff]alse|{_EMPTY}));?")


def needing_the_tests(store: Store, tip: str, shape: Shape, kind: Kind) -> list[Mark]:
    """The new uses of the tests' files, and the new switches that only tests turn on. It blocks."""
    statements = [
        each
        for diff in shape.code
        if diff.path in shape.comparisons
        for each in shape.comparisons[diff.path].new.statements
        if each.lines[0] in diff.touched and each.own_text.strip().encode() not in diff.old
    ]
    switches = [each for each in statements if _is_left_off(each, store, tip, shape, kind)]
    return [
        *_uses_of_test_files(statements, store, tip),
        *(
            Mark(each.path, each.lines[0], "only tests turn this on or fill it")
            for each in switches
        ),
    ]


def _uses_of_test_files(statements: list[Statement], store: Store, tip: str) -> Iterator[Mark]:
    named = {each: found[0] for each in statements if (found := _TESTS_FOLDER.search(_path(each)))}
    for path in store.paths(tip) if named else ():
        for statement, name in named.items():
            if name == path or f"{name}/".startswith(f"{os.path.splitext(path)[0]}/"):
                note = f"the code needs {path}, which belongs to the tests"
                yield Mark(statement.path, statement.lines[0], note)


def _path(statement: Statement) -> str:
    """The path that a statement spells, in one text or several, or as a module's dotted name."""
    quoted = _QUOTED.findall(statement.own_text)
    if not quoted and statement.source.language.is_import(statement):
        return re.sub(r"\.| import ", "/", statement.own_text)
    return "/".join(quoted)


def _is_left_off(statement: Statement, store: Store, tip: str, shape: Shape, kind: Kind) -> bool:
    """Whether it is a new switch or table that only tests set. A feature may offer one."""
    found = _SWITCHED_OFF.fullmatch(text(statement.node)) if statement.is_top_level else None
    if not found:
        return False
    name = found["name"]
    source = statement.source
    if name in shape.comparisons[source.path].old.words:
        return False
    if kind != "fix" and (found["empty"] or not source.language.is_internal(name, source)):
        return False
    users = reach.naming(store, tip, [name]).keys() - {source.path}
    may_set = _may_fill if found["empty"] else _assigns
    setters = [each for each in source.statements if may_set(each.own_text, name)]
    return {roles.role(path) for path in users} == {"test"} and set(setters) <= {statement}


def _assigns(code: str, name: str) -> bool:
    """Whether the code sets the variable, alone or among others, or hands out its address."""
    return bool(re.search(rf"&{name}\b|\b{name}(, *\w+)* *\|?=(?!=)", code))


def _may_fill(code: str, name: str) -> bool:
    """Whether it does more with a collection than to look inside."""
    looks_inside = rf"\bin {name}\b(?![.\[])|\b{name}\.(get|has|includes)\("
    return bool(re.search(rf"\b{name}\b", re.sub(looks_inside, "", code)))
