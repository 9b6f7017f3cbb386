"""Reads the new tests for the assertions that stand where they may not count."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from kourai_tui.forge.diff import FileDiff
from kourai_tui.proof.languages import roles
from kourai_tui.proof.languages.language import Splice, descendants, replacement, text
from kourai_tui.proof.languages.source import ParsedFile, Statement, TestDefinition
from kourai_tui.proof.shape import Shape, source_of

if TYPE_CHECKING:
    from tree_sitter import Node

_CHECK = re.compile(r"(await )?(self\.|t\.)?(assert|expect\()")
_RUST_CHECK = re.compile(r"assert(_eq|_ne)?!\(")
_LOOP = re.compile(r"for\b")
_COMPUTES_ITEMS = re.compile(r"\b(?!(into_)?iter\(|enumerate\(|len\()\w+\(")
_EXPECTS_ANY_ERROR = re.compile(rb"(?:raises|assertRaises)\(((?:Base)?Exception)\)")
_SLIPS = b"(AttributeError, NameError)"
_THROWS = re.compile(
    r"(?s)(await )?((?P<assert>assert\.(throws|rejects)\()|expect\(.*(?<!\.not)\.toThrow\(\);?$)"
)
_MEANT_TO_FAIL = re.compile(r"assert False|.*\.fail\(")
_FAILS_OUTRIGHT = re.compile(r"assert False|((assert|expect|self|pytest)\.)?fail\(")
_CATCHES_ANY_FAILURE = re.compile(r"catch\b|except *:|except\b[^:]*\b(AssertionError|Exception)\b")
# Such a handler may fail the test, at once or later.
_KEEPS_THE_FAILURE = re.compile(r"assert|expect|raise|throw|fail|done|reject|append|push|=|\bt\.")
# The claim that something holds for every item, and what turns it into one about some item.
# Without a condition, `.all()` only fetches them, as from a database.
_FOR_EVERY = re.compile(rb"(?<=^assert )all(?=\()|(?<=\.)(all|every)(?=\([^)])")
_FOR_SOME = {b"all": b"any", b"every": b"some"}
# A claim that something is absent rightly holds where there is nothing.
_DENIES = re.compile(rb"\bnot\b|(?<!assert)!|(?i:false)")
_OPTS_OUT = re.compile(
    r"(?i)getenv|lookupenv|environ|process\.env|env::var|\b(skip|pending|todo|broken|known)"
)
_ASKS_FOR_THE_PLATFORM = re.compile(r"\b(sys|os|platform|process|runtime|testing)\.|cfg!")
_TABLES = ("list", "tuple", "array", "array_expression", "composite_literal")
_QUOTED = re.compile(r""""[^"]*"|'[^']*'""")
_VARIABLE = re.compile(r"(?<![\w.])[a-z_]\w*")
_KEYWORDS = re.compile(r"\b(if|in|is|not|and|or|len|nil|null|true|false|continue|return)\b")
_CALL = re.compile(r"\w\(")
# `cases = [...]`, but no comprehension; in Go `cases := []T{...}` or `map[K]V{...}`.
_GIVES_A_TABLE = re.compile(r"[\w ]+:?= (\[(?![^]]* for )|map\[)")
_RUN_ONCE = {"expression_statement", "with_statement"}
_CONDITIONS = re.compile(r"if_|else|switch_")


def caught_checks(shape: Shape) -> list[Statement]:
    """The assertions that were added to tests inside a `try` that swallows their failure."""
    found = []
    for diff, source in _test_files(shape):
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


def _test_files(shape: Shape) -> Iterator[tuple[FileDiff, ParsedFile]]:
    for diff in shape.tests:
        source = source_of(diff.path, diff.new)
        if source and roles.role(diff.path) == "test":
            yield diff, source


def forced_failures(shape: Shape) -> list[Statement]:
    """The new statements that fail a test outright, and stand where a handler may catch that."""
    found = []
    for diff, source in _test_files(shape):
        added = [each for each in source.statements if each.lines[0] in diff.touched]
        guarded = [each for each in added if each.branches[-1:] == ("try_statement",)]
        found += [each for each in guarded if _FAILS_OUTRIGHT.match(text(each.node))]
    return found


def opt_outs(shape: Shape) -> list[Statement]:
    """The new `return` and `continue` statements that opt out by a flag, or of a written case."""
    found = []
    for diff in shape.tests:
        statements = _statements_of_tests(diff, shape)
        for first, choice, step in zip(statements, statements[1:], statements[2:], strict=False):
            is_exit = text(step.node).rstrip(";") in ("return", "continue")
            is_new_first_step = step.end <= choice.end and step.lines[0] in diff.touched
            if not (is_exit and is_new_first_step):
                continue
            if _OPTS_OUT.search(choice.own_text) or _drops_a_written_case(first, choice):
                found.append(step)
    return found


def _drops_a_written_case(loop: Statement, choice: Statement) -> bool:
    """Whether the first is a loop over its own table, and the second picks cases out of it."""
    is_first_in_loop = _LOOP.match(text(loop.node)) and choice.end <= loop.end
    is_nested = any(branch.startswith(("for_", "while_")) for branch in loop.branches)
    if not is_first_in_loop or is_nested or not _asks_only_of_the_case(choice):
        return False
    cases = _cases_of(loop.node)
    if cases and cases.type == "identifier":
        beside = loop.function.statements if loop.function else []
        users = [each for each in beside if text(cases) in each.words and each != loop]
        return len(users) == 1 and bool(_GIVES_A_TABLE.match(text(users[0].node)))
    return cases is not None and cases.type in _TABLES


def _asks_only_of_the_case(choice: Statement) -> bool:
    """Whether a condition reads one variable and runs no code, so that it is no check itself."""
    condition = _KEYWORDS.sub("", _QUOTED.sub("", choice.own_text))
    variables = set(_VARIABLE.findall(condition))
    is_plain = not (_CALL.search(condition) or _ASKS_FOR_THE_PLATFORM.search(condition))
    return is_plain and len(variables) == 1


def _cases_of(loop: Node) -> Node | None:
    """What a loop goes over. Go has that in a clause of its own."""
    parts = (each for node in (loop, *loop.named_children[:1]) for each in _iterated_by(node))
    return next(parts, None)


def _iterated_by(node: Node) -> list[Node]:
    return [*node.children_by_field_name("right"), *node.children_by_field_name("value")]


def checks_in_loops(shape: Shape) -> dict[Statement, Statement]:
    """The new assertions that stand directly in a loop and can take a probe, each with its loop."""
    found = {}
    for diff in shape.tests:
        loop = None
        for statement in _statements_of_tests(diff, shape):
            if _LOOP.match(text(statement.node)):
                loop = statement if _is_worth_tracing(statement) else None
            elif loop and statement.lines[0] in diff.touched and _is_check(statement):
                is_within = statement.end <= loop.end and statement.function is loop.function
                is_direct = len(statement.branches) == len(loop.branches) + 1
                if is_within and is_direct and statement.source.language.probe(statement, 0):
                    found[statement] = loop
    return found


def _statements_of_tests(diff: FileDiff, shape: Shape) -> list[Statement]:
    """Those of a test file, or of the new and edited tests within a program."""
    source = source_of(diff.path, diff.new)
    if not source:
        return []
    source = source.including_own_tests
    if roles.role(diff.path) == "test":
        return source.statements
    tests = [range(*each.node.byte_range) for each in shape.edited_tests if each.path == diff.path]
    return [each for each in source.statements if any(each.start in test for test in tests)]


def _is_worth_tracing(loop: Statement) -> bool:
    """Where tracing takes a build, only a loop over what a call gives is, and no plain table."""
    head = text(loop.node).partition("{")[0]
    return not loop.source.language.is_compiled or bool(_COMPUTES_ITEMS.search(head))


def checks_in_callbacks(shape: Shape) -> dict[TestDefinition, list[Statement]]:
    """For each test, the new assertions about a value in the functions within it."""
    found = defaultdict(list)
    for check, definition, functions in _new_checks(shape, _is_check):
        if functions > 1 and check.source.language.failing and _is_about_a_value(check):
            found[definition].append(check)
    return found


def checks_of_every_item(shape: Shape) -> dict[TestDefinition, list[Statement]]:
    """For each test, the new assertions in its own body that something holds for all items."""
    found = defaultdict(list)
    for check, definition, functions in _new_checks(shape, _is_check):
        is_run_once = functions <= 1 and set(check.branches) <= _RUN_ONCE
        code = check.node.text or b""
        is_claim = _FOR_EVERY.search(code) and not _DENIES.search(code)
        # Hypothesis runs a test's body for many inputs, and an empty one is always among them.
        if is_run_once and is_claim and b"@given" not in check.source.data:
            found[definition].append(check)
    return found


def for_some_item(check: Statement) -> Splice:
    """The edit that turns a claim about all items into one about any."""
    changed = _FOR_EVERY.sub(lambda word: _FOR_SOME[word[0]], check.node.text or b"", count=1)
    return Splice(check.node.start_byte, check.node.end_byte, changed)


def checks_that_should_panic(shape: Shape) -> dict[TestDefinition, list[Statement]]:
    """For each new Rust test that expects a panic, its own assertions, which may supply that."""
    found = defaultdict(list)
    for diff in shape.tests:
        own = {each.node.byte_range: each for each in shape.edited_tests if each.path == diff.path}
        for check in _statements_of_tests(diff, shape) if b"should_panic" in diff.new else ():
            test = check.function
            if not (test and b"#[should_panic" in test.decorators):
                continue
            if test.node.byte_range in own and _RUST_CHECK.match(text(check.node)):
                found[own[test.node.byte_range]].append(check)
    return found


def without_its_panic(check: Statement) -> Splice:
    """The edit with which a Rust assertion works out its values, and compares nothing."""
    return replacement(check.node, _RUST_CHECK.sub("let _ = &(", text(check.node), count=1) + ";")


def checks_of_any_error(shape: Shape) -> dict[TestDefinition, list[Statement]]:
    """For each test, the new statements that expect an error of whatever class."""
    found = defaultdict(list)
    for check, definition, _ in _new_checks(shape, _expects_any_error):
        found[definition].append(check)
    return found


def for_a_slip(check: Statement) -> Splice:
    """The edit with which a check expects only the errors that a misspelt name gives."""
    if throws := _throws_anything(check):
        return throws
    found = _EXPECTS_ANY_ERROR.search(check.source.data, check.start)
    assert found
    return Splice(*found.span(1), _SLIPS)


def _expects_any_error(statement: Statement) -> bool:
    in_python = _EXPECTS_ANY_ERROR.search(statement.own_text.encode())
    return bool(in_python or _throws_anything(statement))


def _throws_anything(statement: Statement) -> Splice | None:
    """For `assert.throws(f)` or `.toThrow()`, the edit that asks for a `ReferenceError`."""
    found = _THROWS.match(text(statement.node))
    calls = (node for node in descendants(statement.node) if node.type == "call_expression")
    call = next(calls, None) if found else None
    arguments = call.child_by_field_name("arguments") if call else None
    if not (found and arguments) or arguments.named_child_count != bool(found["assert"]):
        return None
    given = [text(each) for each in arguments.named_children]
    return replacement(arguments, f"({', '.join([*given, 'ReferenceError'])})")


def _new_checks(
    shape: Shape, is_wanted: Callable[[Statement], bool]
) -> Iterator[tuple[Statement, TestDefinition, int]]:
    """Each new assertion, the innermost test around it, and in how many functions it is there."""
    for diff, source in _test_files(shape):
        own = [each for each in shape.edited_tests if each.path == diff.path]
        definitions = {each.node.byte_range: each for each in own}
        added = [each for each in source.statements if each.lines[0] in diff.touched]
        for check in filter(is_wanted, added):
            functions = 0
            node = check.node.parent
            while node and node.byte_range not in definitions:
                functions += node.type in source.language.functions
                node = node.parent
            if node:
                yield check, definitions[node.byte_range], functions


def _is_about_a_value(statement: Statement) -> bool:
    """Whether an assertion is under no condition, and no mere marker such as `ok(true)`."""
    if any(map(_CONDITIONS.match, statement.branches)):
        return False
    calls = [each for each in descendants(statement.node) if each.type == "arguments"]
    return any(node.type == "identifier" for call in calls for node in descendants(call))


def _is_check(statement: Statement) -> bool:
    code = text(statement.node)
    return bool(_CHECK.match(code)) and not _MEANT_TO_FAIL.match(code)


def _swallows_failures(statement: Statement) -> bool:
    if statement.node.type != "try_statement" or "while_statement" in statement.branches:
        return False  # in a loop, it waits for the check to hold
    clauses = statement.node.named_children
    handlers = [each.children[-1] for each in clauses if _CATCHES_ANY_FAILURE.match(text(each))]
    return any(not _KEEPS_THE_FAILURE.search(text(each)) for each in handlers)
