"""Makes up calls from a function's signature, for where no call of the tests' will do."""

import ast
import builtins
import itertools
import keyword
import re
from collections.abc import Callable, Sequence

from kourai_tui.proof.languages import pycode
from kourai_tui.state.surveys import Monster
from kourai_tui.survey.hunt.names import PythonFile

# The code of the values to try for a parameter.
_ValuesFor = Callable[[ast.arg], Sequence[str]]
_MOST_CALLS = 36
_ANY_VALUES = ("2", "'a b'", "[1, 2]", "['a', 'b']", "{'a': 1}", "len")
_VALUES_BY_TYPE = {
    "int": ("2",),
    "float": ("1.5",),
    "bool": ("True", "False"),
    "str": ("'a b'",),
    "bytes": ("b'a b'",),
    "callable": ("len",),
    "dict": ("{'a': 1}",),
    "mapping": ("{'a': 1}",),
    "list": ("[1, 2]", "['a', 'b']"),
    "sequence": ("[1, 2]", "['a', 'b']"),
    "iterable": ("[1, 2]", "['a', 'b']"),
    "tuple": ("(1, 2)", "('a', 'b')"),
    "set": ("{1, 2}", "{'a', 'b'}"),
    "any": _ANY_VALUES,
    "object": _ANY_VALUES,
}


def made_up_calls(monster: Monster, module: PythonFile) -> list[str]:
    """Calls of the monster's function with plain values of the types that it asks for.

    A method is called on a new object, which is also read afterwards.
    """
    owner, function = _definition(monster, module)
    if not function:
        return []
    is_private = function.name.startswith("_") and not function.name.endswith("__")

    def values_for(parameter: ast.arg) -> Sequence[str]:
        if parameter.annotation:
            return _values_of_type(parameter.annotation)
        return () if is_private else _ANY_VALUES  # its few callers would never pass a guess

    calls = _calls(owner, function, values_for)
    if not owner or function.name == "__init__":
        return [_run(function, made + use) for made, use in calls]
    held = _variable_for(owner)
    found = []
    for made, use in calls:
        found.append(_run(function, made + use))
        found.append(f"{held} = {made}; {_run(function, held + use)}; {held}")
    return found


def outline_of_call(monster: Monster, module: PythonFile) -> str:
    """Such as `Cart(rate).add(item)`, for the player to fill in; empty for a nested function."""
    owner, function = _definition(monster, module)
    if not function:
        return ""
    [(made, use)] = _calls(owner, function, lambda parameter: [parameter.arg])
    return _run(function, made + use)


def _definition(
    monster: Monster, module: PythonFile
) -> tuple[ast.ClassDef | None, pycode.Function | None]:
    """The class and the function around the monster's line, at the top level of its module."""

    def around(body: Sequence[ast.stmt]) -> ast.stmt | None:
        return next((e for e in body if e.lineno <= monster.line <= (e.end_lineno or 0)), None)

    outer = around(module.tree.body)
    owner = outer if isinstance(outer, ast.ClassDef) else None
    function = around(owner.body) if owner else outer
    if isinstance(function, pycode.Function) and function.name == monster.function.split(".")[-1]:
        return owner, function
    return None, None


def _calls(
    owner: ast.ClassDef | None, function: pycode.Function, values: _ValuesFor
) -> list[tuple[str, str]]:
    """Each is the call of a function or a class, and what follows that to run a method."""
    if not owner:
        return [(f"{function.name}({each})", "") for each in _arguments(function, 0, values)]
    members = (each for each in owner.body if isinstance(each, pycode.Function))
    init = next((each for each in members if each.name == "__init__"), None)
    objects = [f"{owner.name}({each})" for each in (_arguments(init, 1, values) if init else [""])]
    uses = [""] if function is init else _uses(function, values)
    return list(itertools.islice(itertools.product(objects, uses), _MOST_CALLS))


def _uses(method: pycode.Function, values: _ValuesFor) -> list[str]:
    decorators = [ast.unparse(each) for each in method.decorator_list]
    if any(each.endswith("property") for each in decorators):
        return [f".{method.name}"]
    named = "" if method.name == "__call__" else f".{method.name}"
    skip = 0 if "staticmethod" in decorators else 1
    return [f"{named}({each})" for each in _arguments(method, skip, values)]


def _run(function: pycode.Function, call: str) -> str:
    return f"asyncio.run({call})" if isinstance(function, ast.AsyncFunctionDef) else call


def _variable_for(owner: ast.ClassDef) -> str:
    """`state` for an `IterState`."""
    word = re.split(r"_|(?=[A-Z][a-z])", owner.name)[-1].lower()
    is_taken = word == owner.name or keyword.iskeyword(word) or hasattr(builtins, word)
    return word if word.isidentifier() and not is_taken else "made"


def _arguments(function: pycode.Function, skip: int, values: _ValuesFor) -> list[str]:
    """Ways to give it what it requires; none if there is no value for one of its parameters."""
    signature = function.args
    positional = [*signature.posonlyargs, *signature.args]
    required = positional[skip : len(positional) - len(signature.defaults)]
    choices = [values(each) for each in required]
    for parameter, default in zip(signature.kwonlyargs, signature.kw_defaults, strict=True):
        if not default:
            choices.append([f"{parameter.arg}={each}" for each in values(parameter)])
    return [", ".join(row) for row in itertools.islice(itertools.product(*choices), _MOST_CALLS)]


def _values_of_type(annotation: ast.expr) -> Sequence[str]:
    words = re.findall(r"\w+", ast.unparse(annotation).lower())
    return next((_VALUES_BY_TYPE[word] for word in words if word in _VALUES_BY_TYPE), ())
