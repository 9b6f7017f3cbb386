"""Finds the new code that a green suite says nothing about."""

import re
from collections.abc import Collection

from kourai_tui.proof.coverage import Traced
from kourai_tui.proof.languages import roles
from kourai_tui.proof.languages.language import text
from kourai_tui.proof.languages.source import Statement
from kourai_tui.proof.parts import Part
from kourai_tui.proof.shape import Shape, source_of
from kourai_tui.proof.witness import Witnesses

_REFUSALS = ("raise_statement", "throw_statement")
_PLACEHOLDER = re.compile(
    r"(?is)(todo|unimplemented)!"
    r"|(raise|throw|panic|return .*err).*(\btodo\b|not.?(yet.)?implemented|unimplemented)"
)
_CHECK = re.compile(r"(await )?(self\.|t\.)?(assert|expect\()")
_LOOP = re.compile(r"for\b")
_NO_ERROR_CAME = re.compile(r"DID NOT RAISE|\w not raised|Missing expected (exception|rejection)")
_MEANT_TO_FAIL = re.compile(r"assert False|.*\.fail\(")
_FAILS_OUTRIGHT = re.compile(r"assert False|((assert|expect|self|pytest)\.)?fail\(")
_CATCHES_ANY_FAILURE = re.compile(r"catch\b|except *:|except\b[^:]*\b(AssertionError|Exception)\b")
# Such a handler may fail the test, at once or later.
_KEEPS_THE_FAILURE = re.compile(r"assert|expect|raise|throw|fail|done|reject|append|push|=|\bt\.")


def new_functions_not_run(shape: Shape, traced: Traced) -> list[str]:
    """The names of the new functions of which no statement ran, abstract methods aside."""
    missed = set(traced.missed)
    idle = [p for p in shape.new_functions if p.statements and missed.issuperset(p.statements)]
    others = [part.function for part in shape.parts if part not in idle]
    entered = {function.short_name for function in others if function}
    return [part.name for part in idle if not _is_abstract(part, entered)]


def placeholders(traced: Traced) -> list[Statement]:
    """The branches that no test ran, and that only say that they are yet to be written."""
    return [each for each in traced.missed if each.branches and _PLACEHOLDER.match(text(each.node))]


def caught_checks(shape: Shape) -> list[Statement]:
    """The assertions that were added to tests inside a `try` that swallows their failure."""
    found = []
    for diff in shape.tests:
        source = source_of(diff.path, diff.new)
        if source and roles.role(diff.path) == "test":
            tries = [each for each in source.statements if _swallows_failures(each)]
            checks = list(filter(_is_check, source.statements)) if tries else []
            for attempt in tries:
                body = attempt.node.child_by_field_name("body") or attempt.node
                inside = [each for each in checks if body.start_byte <= each.start < body.end_byte]
                if attempt.lines[0] in diff.touched:
                    found += inside
                else:
                    found += [each for each in inside if each.lines[0] in diff.touched]
    return found


def forced_failures(shape: Shape) -> list[Statement]:
    """The new statements that fail a test outright, and stand where a handler may catch that."""
    found = []
    for diff in shape.tests:
        source = source_of(diff.path, diff.new)
        if source and roles.role(diff.path) == "test":
            added = [each for each in source.statements if each.lines[0] in diff.touched]
            guarded = [each for each in added if each.branches[-1:] == ("try_statement",)]
            found += [each for each in guarded if _FAILS_OUTRIGHT.match(text(each.node))]
    return found


def checks_in_loops(shape: Shape) -> dict[Statement, Statement]:
    """The new assertions that stand directly in a loop and can take a probe, each with its loop."""
    found = {}
    for diff in shape.tests:
        source = source_of(diff.path, diff.new)
        if not source or roles.role(diff.path) != "test":
            continue
        loop = None
        for statement in source.statements:
            if _LOOP.match(text(statement.node)):
                loop = statement
            elif loop and statement.lines[0] in diff.touched and _is_check(statement):
                is_within = statement.end <= loop.end and statement.function is loop.function
                is_direct = len(statement.branches) == len(loop.branches) + 1
                if is_within and is_direct and source.language.probe(statement, 0):
                    found[statement] = loop
    return found


def refusals_not_run(shape: Shape, traced: Traced, witnesses: Witnesses) -> list[Statement]:
    """The new `raise` statements, if a witness expects an error and none of them gave it."""
    failures = [witnesses.on_old_code.details.get(test, "") for test in witnesses.sound]
    refusals = [each for each in shape.statements if each.node.type in _REFUSALS]
    only_want_an_error = bool(failures) and all(map(_NO_ERROR_CAME.search, failures))
    return refusals if only_want_an_error and set(refusals) <= set(traced.missed) else []


def _is_abstract(part: Part, entered: Collection[str]) -> bool:
    """Whether the function does nothing but refuse, and a namesake that ran does the work."""
    only_refuses = all(each.node.type in _REFUSALS for each in part.statements)
    return only_refuses and part.function is not None and part.function.short_name in entered


def _is_check(statement: Statement) -> bool:
    code = text(statement.node)
    return bool(_CHECK.match(code)) and not _MEANT_TO_FAIL.match(code)


def _swallows_failures(statement: Statement) -> bool:
    if statement.node.type != "try_statement" or "while_statement" in statement.branches:
        return False  # in a loop, it waits for the check to hold
    clauses = statement.node.named_children
    handlers = [each.children[-1] for each in clauses if _CATCHES_ANY_FAILURE.match(text(each))]
    return any(not _KEEPS_THE_FAILURE.search(text(each)) for each in handlers)
