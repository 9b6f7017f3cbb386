"""Habits that make the source hard to read, and that no linter knows of."""

import ast
from collections import defaultdict
from pathlib import Path

import pytest

import kourai_tui

PACKAGE = Path(kourai_tui.__file__).parent


@pytest.fixture(scope="module")
def nodes():
    """Every node of the package's syntax, with its place."""
    return [
        (f"{path.relative_to(PACKAGE)}:{getattr(node, 'lineno', 0)}", node)
        for path in sorted(PACKAGE.rglob("*.py"))
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.ClassDef | ast.BinOp | ast.Assign)
    ]


def is_condition(node):
    match node:
        case ast.Compare() | ast.UnaryOp(op=ast.Not()) | ast.Call(func=ast.Name("bool")):
            return True
        case ast.BoolOp(values=values):
            return any(map(is_condition, values))
    return False


@pytest.mark.slow
def test_no_two_classes_share_a_name(nodes):
    places = defaultdict(list)
    for place, node in nodes:
        if isinstance(node, ast.ClassDef):
            places[node.name].append(place)
    assert {name: found for name, found in places.items() if len(found) > 1} == {}


def test_nothing_is_multiplied_by_a_condition(nodes):
    products = [(place, node) for place, node in nodes if isinstance(node, ast.BinOp)]
    assert [
        place
        for place, node in products
        if isinstance(node.op, ast.Mult) and (is_condition(node.left) or is_condition(node.right))
    ] == []


def test_each_value_is_assigned_on_a_line_of_its_own(nodes):
    def is_swap(node):
        names = [set(map(ast.unparse, side.elts)) for side in (node.targets[0], node.value)]
        return names[0] == names[1]

    assert [
        place
        for place, node in nodes
        if isinstance(node, ast.Assign)
        and isinstance(node.targets[0], ast.Tuple)
        and isinstance(node.value, ast.Tuple)
        and not is_swap(node)
    ] == []
