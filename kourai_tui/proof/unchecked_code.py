"""Finds the new code that a green suite says nothing about."""

import re
from collections.abc import Collection

from kourai_tui.proof.coverage import Traced
from kourai_tui.proof.languages.language import descendants, text
from kourai_tui.proof.languages.source import Function, Statement
from kourai_tui.proof.parts import Part
from kourai_tui.proof.platforms import has_a_version_that_ran, is_conditional
from kourai_tui.proof.shape import Shape
from kourai_tui.proof.witnesses.findings import Witnesses

_REFUSALS = ("raise_statement", "throw_statement")
_PLACEHOLDER = re.compile(
    r"(?is)(todo|unimplemented)!"
    r"|(raise|throw|panic|return .*err).*(\btodo\b|not.?(yet.)?implemented|unimplemented)"
)
_ADMISSION = re.compile(
    r"(?i)(#|//|\*).*\b(in (a|the) real (implementation|app|application|system)|hard-?coded for now"
    r"|in production,? \w+ would|(placeholder|stub|dummy) implementation)\b"
)
_CONSTANT = re.compile(
    r"""(?i)true|false|none|null|nil|\d+|"[^"]*"|'[^']*'|\[\]|\{\}|Ok\(\(\)\)|Vec::new\(\)"""
)
_MIGRATIONS = re.compile(r"(^|/)(migrations|alembic)/")
_WAY_BACK = re.compile(r"down(grade)?$|backward|reverse")
_FIELD = r"\w+(\.#?\w+)+"
_GETS_OR_SETS = re.compile(rf"((return )?&?{_FIELD}|{_FIELD} = [A-Za-z_][\w.]*);?")
_COPYING = re.compile(r"\.(clone|copy|slice|to_owned|to_vec)\(\)$")
_RECORD = re.compile(r"(?s)(?:\w+ ?)?\{(.*\w.*?),?\s*\}")
_ONLY_NAMES = re.compile(r"(?!.*\b(nil|None)\b)\w+(, \w+)+")
_KEY = re.compile(r"""["']?\w+["']?:""")
_NO_ERROR_CAME = re.compile(r"DID NOT RAISE|\w not raised|Missing expected (exception|rejection)")


def new_functions_not_run(shape: Shape, traced: Traced) -> list[str]:
    """The names of the new functions of which no statement ran.

    Abstract methods are left out. So are those that only read or set a field, the text that shows a
    value in a debugger, the way back of a migration, and another platform's version of a function
    that ran.
    """
    idle = [part for part in shape.new_functions if traced.missed_all(part.statements)]
    others = [part.function for part in shape.parts if part not in idle]
    entered = {function.short_name for function in others if function}
    idle = [part for part in idle if not (part.is_debugging_aid or _undoes_a_migration(part))]
    idle = [part for part in idle if not has_a_version_that_ran(part, shape, traced)]
    return [part.name for part in idle if not (_is_abstract(part, entered) or _is_accessor(part))]


def placeholders(traced: Traced) -> list[Statement]:
    """The branches that no test ran, and that only say that they are yet to be written."""
    return [each for each in traced.missed if each.branches and _PLACEHOLDER.match(text(each.node))]


def admissions(shape: Shape) -> list[str]:
    """The places in changed functions where a new comment says that the real work is left out."""
    functions = [part.function for part in shape.parts if part.function]
    within = {(each.path, line) for each in functions for line in each.lines}
    return [
        f"{diff.path}:{number}"
        for diff in shape.code
        for number, line in diff.added_lines
        if (diff.path, number) in within and _ADMISSION.search(line)
        if line.strip().encode() not in diff.old
    ]


def stubs(shape: Shape) -> list[Part]:
    """The new functions that the change calls, and that do nothing with what they are given.

    A method may have to take what it does not need, and so may a function that is only passed on,
    or one platform's version of a function.
    """
    found = []
    for part in shape.new_functions:
        function = part.function
        if not function or function.is_in_an_object:
            continue
        if part.source.language.is_called_by_name(function) and _is_stub(function):
            call = re.compile(rb"\b%s\(" % re.escape(function.name.encode()))
            texts = (diff.new.replace(function.data, b"") for diff in shape.diffs)
            if any(map(call.search, texts)) and not is_conditional(function):
                found.append(part)
    return found


def refusals_not_run(shape: Shape, traced: Traced, witnesses: Witnesses) -> list[Statement]:
    """The new `raise` statements, if a witness expects an error and none of them gave it."""
    failures = [witnesses.on_old_code.details.get(test, "") for test in witnesses.sound]
    refusals = [each for each in shape.statements if each.node.type in _REFUSALS]
    only_want_an_error = bool(failures) and all(map(_NO_ERROR_CAME.search, failures))
    return refusals if only_want_an_error and set(refusals) <= set(traced.missed) else []


def _undoes_a_migration(part: Part) -> bool:
    return bool(_MIGRATIONS.search(part.path) and _WAY_BACK.match(part.name.rpartition(".")[2]))


def only_raises(part: Part) -> bool:
    """Whether it is a function that does nothing but refuse."""
    body = part.function.body.named_children if part.function else []
    steps = [node for node in body if not part.source.language.is_inert(node)]
    return bool(steps) and all(node.type in _REFUSALS for node in steps)


def _is_abstract(part: Part, entered: Collection[str]) -> bool:
    """Whether the function does nothing but refuse, and a namesake that ran does the work."""
    return only_raises(part) and part.function is not None and part.function.short_name in entered


def _is_accessor(part: Part) -> bool:
    """Whether the function does nothing but give back a field or set one."""
    if len(part.statements) != 1:
        return False
    return bool(_GETS_OR_SETS.fullmatch(text(part.statements[0].node)))


def _is_stub(function: Function) -> bool:
    """Whether it takes arguments, and only gives back one of them, a copy or a constant.

    A record or tuple of such values counts if it leaves an argument out.
    """
    language = function.source.language
    parameters = function.node.child_by_field_name("parameters")
    names = {
        text(node)
        for node in (descendants(parameters) if parameters else ())
        if node.type == "identifier" and not language.is_inert(node.parent or node)
    }
    if len(function.statements) != 1 or all(name.startswith("_") for name in names):
        return False
    statement = function.statements[0].node
    answer = text(statement).removeprefix("return ").rstrip(";")
    record = _RECORD.fullmatch(answer)
    if record or _ONLY_NAMES.fullmatch(answer):
        unread = [name for name in names - function.statements[0].words if name[0] != "_"]
        if not unread:
            return False
    if record:
        answer = _KEY.sub("", record[1])
    values = [_COPYING.sub("", each.strip()) for each in answer.split(",")]
    return all(each in names or _CONSTANT.fullmatch(each) for each in values)
