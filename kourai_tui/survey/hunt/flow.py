"""Says where the values on a line come from, where they go, and what uses its function."""

import ast
from collections.abc import Iterator

from kourai_tui.proof.languages import pycode

_MOST_FACTS = 2
_Variable = ast.Name | ast.Attribute


def flow_of(module: ast.Module, line: int) -> str:
    """Such as "`total` is read on line 9."; empty if the module tells nothing."""
    functions = [each for each in ast.walk(module) if isinstance(each, pycode.Function)]
    around = [each for each in functions if each.lineno <= line <= (each.end_lineno or 0)]
    if not around:
        return ""
    own = list(_variables(around[-1]))
    everywhere = list(_variables(module))
    facts = []
    for variable in sorted((each for each in own if each.lineno == line), key=_is_read):
        name = ast.unparse(variable)
        is_local = isinstance(variable, ast.Name)
        lines = [
            each.lineno
            for each in (own if is_local else everywhere)
            if _is_read(each) != _is_read(variable) and each.lineno != line
            if ast.unparse(each).rpartition(".")[2] == name.rpartition(".")[2]
            if isinstance(each, ast.Name) == is_local
        ]
        if lines and _is_read(variable):
            latest = min(lines, key=lambda each: (each > line, abs(each - line)))
            facts.append(f"`{name}` is set on line {latest}.")
        elif lines:
            following = min(lines, key=lambda each: (each < line, abs(each - line)))
            facts.append(f"`{name}` is read on line {following}.")
    name = around[-1].name
    uses = [each.lineno for each in everywhere if ast.unparse(each).rpartition(".")[2] == name]
    if uses and not name.endswith("__"):
        facts.append(f"`{name}` is used on line {min(uses)}.")
    return " ".join(list(dict.fromkeys(facts))[:_MOST_FACTS])


def _variables(code: ast.AST) -> Iterator[_Variable]:
    return (node for node in ast.walk(code) if isinstance(node, _Variable))


def _is_read(variable: _Variable) -> bool:
    return isinstance(variable.ctx, ast.Load)
