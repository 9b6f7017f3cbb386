"""Varies which arguments a strike passes, for faults that only show when two options meet."""

import ast
import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from kourai_tui.core.syntax import parsed
from kourai_tui.state.surveys import Monster
from kourai_tui.survey.hunt.names import PythonFile, free_names
from kourai_tui.survey.hunt.variations import Variation, spread

_LONGEST_BORROWED = 80
# An argument's keyword, or its position.
_Slot = str | int
_Values = Mapping[_Slot, Sequence[ast.expr]]


def crossed(
    calls: Sequence[str], monster: Monster, module: PythonFile, tests: PythonFile, most: int
) -> list[Variation]:
    """The calls with one argument left out, or put in from another call of the same function.

    The flags of the monster's own function are tried too, and the words on its line as flags.
    """
    flags = _flags(monster, module)
    passed = _passed_in(tests)
    streams = []
    for text in calls:
        for number, call in enumerate(_calls_in(parsed(text))):
            values = {**flags, **passed.get(_callee(call), {})}
            streams.append(_without_a_keyword(text, number, call))
            streams += [_with_each(text, number, slot, values[slot]) for slot in values]
    return spread(streams, most)


def _calls_in(code: ast.AST) -> list[ast.Call]:
    return [node for node in ast.walk(code) if isinstance(node, ast.Call)]


def _callee(call: ast.Call) -> str:
    return ast.unparse(call.func).rpartition(".")[2]


def _passed_in(tests: PythonFile) -> dict[str, _Values]:
    """For each function that the tests call, its arguments that need no local name."""
    found: dict[str, dict[_Slot, dict[str, ast.expr]]] = defaultdict(lambda: defaultdict(dict))
    for call in _calls_in(tests.tree):
        slots: list[tuple[_Slot, ast.expr]] = [*enumerate(call.args)]
        slots += [(each.arg, each.value) for each in call.keywords if each.arg]
        for slot, value in slots:
            text = ast.unparse(value)
            if len(text) <= _LONGEST_BORROWED and tests.imports.keys() >= set(free_names([value])):
                found[_callee(call)][slot][text] = value
    return {
        name: {slot: list(values.values()) for slot, values in by_slot.items()}
        for name, by_slot in found.items()
    }


def _flags(monster: Monster, module: PythonFile) -> _Values:
    found: dict[_Slot, list[ast.expr]] = {}
    for node in ast.walk(module.tree):
        match node:
            case ast.Constant(str() as word) if node.lineno == monster.line and word.isidentifier():
                found[word] = [ast.Constant(True)]  # it may be an option, among `**keywords`
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            continue
        if node.lineno <= monster.line <= (node.end_lineno or 0):
            named = zip(node.args.args[::-1], node.args.defaults[::-1], strict=False)
            keyword_only = zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True)
            for parameter, default in itertools.chain(named, keyword_only):
                if isinstance(default, ast.Constant) and isinstance(default.value, bool):
                    found[parameter.arg] = [ast.Constant(not default.value)]
    return found


def _without_a_keyword(text: str, number: int, call: ast.Call) -> Iterator[Variation]:
    for index in range(len(call.keywords)):
        code = parsed(text)
        del _calls_in(code)[number].keywords[index]
        yield Variation(_one_line(code), _one_line(code))


def _with_each(
    text: str, number: int, slot: _Slot, values: Sequence[ast.expr]
) -> Iterator[Variation]:
    for value in values:
        gapped = _with(text, number, slot, ast.Constant(...))
        yield Variation(_with(text, number, slot, value), gapped)


def _with(text: str, number: int, slot: _Slot, value: ast.expr) -> str:
    """The strike, with this value in that slot of one of its calls."""
    code = parsed(text)
    call = _calls_in(code)[number]
    if isinstance(slot, str):
        call.keywords = [each for each in call.keywords if each.arg != slot]
        call.keywords.append(ast.keyword(slot, value))
    elif slot <= len(call.args):
        call.args[slot : slot + 1] = [value]
    return _one_line(code)


def _one_line(code: ast.Module) -> str:
    return "; ".join(map(ast.unparse, code.body))
