"""Finds calls for the player to begin from: those that the tests make."""

import ast
import asyncio
import contextlib
import functools
import re
from collections.abc import Iterator, Mapping, Sequence

from kourai_tui.forge.folder import remove
from kourai_tui.proof.examples import python
from kourai_tui.proof.examples.calls import RecordedCall, ReplayCase, Target
from kourai_tui.proof.examples.experiment import Experiment
from kourai_tui.proof.examples.source import TargetFile
from kourai_tui.proof.experiments import plan_for
from kourai_tui.proof.languages import pycode
from kourai_tui.proof.runners.runs import file_of
from kourai_tui.survey.hunt import inheritance, signatures, unrolling
from kourai_tui.survey.hunt.names import BadStrike, StrikeCode, free_names, read_strike
from kourai_tui.survey.hunt.strikes import Arena, why_unfit

_Import = ast.Import | ast.ImportFrom
_MOST_TRIED = 80
_ENOUGH = 2
_LONGEST = 300
_OF_SELF = re.compile(r"\bself\.(\w+)")
# The assertions that take a function to call, and where it stands among their arguments.
_CALLED_ARGUMENT = {"assertRaises": 1, "assertRaisesRegex": 2, "raises": 1}


async def calls_to_edit(arena: Arena) -> list[StrikeCode]:
    """Calls that run the monster's line: as the tests write them, as recorded, or made up."""
    found = await _reaching(arena, await asyncio.to_thread(written_in_tests, arena))
    if len(found) < _ENOUGH:
        found += await recorded_calls(arena)
    found = found or await made_up_calls(arena)
    return list({each.text: each for each in found}.values())


async def made_up_calls(arena: Arena) -> list[StrikeCode]:
    """Calls that run the monster's line, with values guessed from its signature.

    One that raises was most likely a bad guess, unless raising is what the line does.
    """
    texts = signatures.made_up_calls(arena.monster, arena.module)
    return await _reaching(arena, texts, may_raise=arena.monster.before.startswith("raise "))


async def recorded_calls(arena: Arena) -> list[StrikeCode]:
    """Calls that run the monster's line, with the values that the tests brought that far."""
    return await _reaching(arena, await _recorded(arena))


async def _reaching(arena: Arena, texts: Sequence[str], may_raise: bool = True) -> list[StrikeCode]:
    codes = []
    for text in sorted(dict.fromkeys(texts), key=len):
        with contextlib.suppress(BadStrike):
            if len(text) <= _LONGEST:
                codes.append(read_strike(text, arena.module, arena.tests))
    codes = codes[:: max(1, len(codes) // _MOST_TRIED)]
    endings = await arena.run([(code, False) for code in codes], in_one_child=len(codes))
    return [
        code
        for code, end in zip(codes, endings, strict=True)
        if end.reaches and not why_unfit(end) and (may_raise or end.ending == "returned")
    ]


async def _recorded(arena: Arena) -> list[str]:
    """The calls of the function, and of the public ones that lead to it, that the tests make."""
    monster = arena.monster
    lines = range(monster.first_line, monster.last_line + 1)
    target = Target(monster.path, monster.function, lines, is_new=False)
    source = await asyncio.to_thread(TargetFile, monster.path, arena.module.data)
    folder = arena.trial.copy.scratch / "recorded"
    remove(folder)
    folder.mkdir(parents=True)
    experiment = Experiment(arena.trial, python, {arena.tree: {monster.path: source}}, folder)
    calls = await experiment.record(arena.tree, [target], plan_for(monster.tests))
    return [_as_code(call) for call in calls]


def _as_code(call: RecordedCall) -> str:
    name = call.name.removesuffix(".__init__")
    arguments = []
    for parameter, passing, value in ReplayCase(call).passed:
        if passing == "keyword":
            arguments.append(f"{parameter}={value}")
        elif passing == "position":
            arguments.append(str(value))
        elif value.kind == "object" and name == call.name:
            name = f"{value}.{name.rpartition('.')[2]}"
    return f"{name}({', '.join(arguments)})"


def written_in_tests(arena: Arena, with_classmates: bool = False) -> list[str]:
    """Each call in the tests that reach the line, after the statements that it needs. It blocks.

    `with_classmates` adds the other tests of the class that a won test would join.
    """
    tests = arena.tests
    read = functools.cache(functools.partial(arena.trial.project.store.show, arena.tree))
    functions = pycode.functions(tests.tree)
    own = [test for test in arena.monster.tests if file_of(test) == tests.path]
    names = [test.partition("::")[2] for test in own]
    if with_classmates:
        methods = inheritance.members(tests, tests.test_class, read)
        names += [f"{tests.test_class}::{name}" for name in methods if name.startswith("test")]
    in_files = inheritance.shared(tests, read)
    found: list[str] = []
    for name in dict.fromkeys(names):
        owner, _, method = name.rpartition("::")
        members = inheritance.members(tests, owner, read)
        function = functions.get(name) or members.get(method)
        if isinstance(function, pycode.Function):
            for statements in unrolling.runs_of(function, {**in_files, **members}):
                found += _written_in(statements, members)
    return list(dict.fromkeys(unrolling.with_constants(text, tests.tree) for text in found))


def _written_in(statements: Sequence[ast.stmt], members: Mapping[str, ast.stmt]) -> Iterator[str]:
    def plainly(found: re.Match[str]) -> str:
        """`self.cart` as `cart`, and `self.Cache` as what the class says that it is."""
        match members.get(found[1]):
            case ast.Assign(value=ast.Name(name)):
                return name
            case ast.stmt() as member if "assert" not in ast.unparse(member):
                return found[0]
        return found[1]  # a helper that checks is then unknown, and no call to offer

    set_up = members.get("setUp") or members.get("setup_method")
    earlier: list[ast.stmt] = [
        each for each in getattr(set_up, "body", ()) if isinstance(each, ast.Assign)
    ]
    for statement in statements:
        checked = _checked_in(statement)
        for expression in (part for each in checked for part in _with_inner_calls(each)):
            code = _shortest(_needed_by(expression, earlier), expression)
            yield _OF_SELF.sub(plainly, "; ".join(map(ast.unparse, code)))
        if _is_step(statement):
            earlier.append(statement)


def _shortest(steps: Sequence[ast.stmt], expression: ast.expr) -> list[ast.AST]:
    """`x = f(); x` as `f()`."""
    match steps, expression:
        case [*earlier, ast.Assign([ast.Name(bound)], value)], ast.Name(read) if bound == read:
            return [*earlier, value]
    return [*steps, expression]


def _with_inner_calls(expression: ast.expr) -> Iterator[ast.expr]:
    """`f(x).g().y`, then `f(x).g()` and `f(x)`: a fault often shows in what a test never reads."""
    yield expression
    while isinstance(expression, ast.Call | ast.Attribute | ast.Subscript):
        expression = expression.func if isinstance(expression, ast.Call) else expression.value
        if isinstance(expression, ast.Call):
            yield expression


def _is_step(statement: ast.stmt) -> bool:
    """Whether it fits on a strike's line, and checks nothing."""
    if not isinstance(statement, ast.Assign | ast.AugAssign | ast.Expr):
        return isinstance(statement, ast.Delete | _Import)
    return not _is_assertion(statement.value)


def _is_assertion(expression: ast.expr) -> bool:
    return isinstance(expression, ast.Call) and "assert" in ast.unparse(expression.func).lower()


def _checked_in(statement: ast.stmt) -> list[ast.expr]:
    """The expressions whose values a statement checks, or the call that it is."""
    if isinstance(statement, ast.Assert):
        test = statement.test
        if isinstance(test, ast.UnaryOp):
            test = test.operand
        sides = [test.left, *test.comparators] if isinstance(test, ast.Compare) else [test]
    elif isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        sides = _checked_by(statement.value)
    elif isinstance(statement, ast.Expr | ast.Assign):
        is_worth_trying = isinstance(statement, ast.Expr) or isinstance(statement.value, ast.Call)
        sides = [statement.value] if is_worth_trying else []
    else:
        return []
    return [side for side in sides if free_names([side])]


def _checked_by(call: ast.Call) -> list[ast.expr]:
    """An assertion's arguments, the call that it is told to make, or else the call itself."""
    name = ast.unparse(call.func).rpartition(".")[2]
    if name in _CALLED_ARGUMENT and len(call.args) > _CALLED_ARGUMENT[name]:
        function, *arguments = call.args[_CALLED_ARGUMENT[name] :]
        return [ast.Call(function, arguments, call.keywords)]
    if name in ("assertIn", "assertNotIn") and len(call.args) > 1:
        return [ast.Compare(call.args[0], [ast.In()], call.args[1:2])]
    return call.args if _is_assertion(call) else [call]


def _needed_by(expression: ast.expr, earlier: Sequence[ast.stmt]) -> list[ast.stmt]:
    """The earlier statements that bind or use one of the local names that it needs."""
    local = {
        name
        for each in earlier
        if isinstance(each, ast.Assign | _Import)
        for name in _subjects(each)
    }
    wanted = _names_in(expression) & local
    imported = {name for each in earlier if isinstance(each, _Import) for name in _subjects(each)}
    needed: list[ast.stmt] = []
    for statement in reversed(earlier):
        subjects = _subjects(statement)
        if not isinstance(statement, ast.Assign | _Import):
            subjects -= imported  # using a library does not change it
        if subjects & wanted:
            needed.insert(0, statement)
            if isinstance(statement, ast.Assign) and _binds_anew(statement):
                wanted -= subjects
                wanted |= _names_in(statement.value) & local
            else:
                wanted |= _names_in(statement) & local
    return needed


def _subjects(statement: ast.stmt) -> set[str]:
    """The names whose values a statement may change."""
    if isinstance(statement, _Import):
        return {alias.asname or alias.name.partition(".")[0] for alias in statement.names}
    if isinstance(statement, ast.Assign):
        return {name for target in statement.targets for name in _names_in(target)}
    return _names_in(statement)


def _binds_anew(statement: ast.Assign) -> bool:
    return all(ast.unparse(each).removeprefix("self.").isidentifier() for each in statement.targets)


def _names_in(code: ast.AST) -> set[str]:
    """Its names, with `self.cart` counted as `cart`."""
    nodes = list(ast.walk(code))
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    names |= {each.attr for each in attributes if ast.unparse(each.value) == "self"}
    return names - {"self"}
