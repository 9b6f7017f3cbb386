"""How calls of JavaScript and TypeScript functions are recorded and replayed.

The recorder travels inside the changed file, so it works under any test runner.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from kourai_tui.proof.examples.calls import Target
from kourai_tui.proof.examples.source import (
    TargetFile,
    is_function,
    name_of,
    text_of,
    walk,
    with_insertions,
)
from kourai_tui.proof.languages.language import ancestors

if TYPE_CHECKING:
    from tree_sitter import Node

SUFFIXES: tuple[str, ...] = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts")
_SCRIPTS = Path(__file__).with_name("node")
_DOTTED = re.compile(r"[A-Za-z_$][\w$]*(\.[A-Za-z_$][\w$]*)*")
_EXPORTING = re.compile(r"export\b|module\.exports\b|exports\.")
# A test script may check types or lint first, which the recorder's code would not pass.
_UNCHECKED = "/* eslint-disable */ // @ts-nocheck\n"


@dataclass(frozen=True)
class NamedFunction:
    """A function that an expression can reach, once `statement` has run."""

    node: "Node"
    expression: str
    statement: "Node"

    @property
    def words(self) -> list[str]:
        """The parts of the expression."""
        return self.expression.split(".")


def recording(source: TargetFile, targets: Mapping[int, Target], out: Path) -> bytes:
    """The file, with each target beginning by appending its number and arguments to `out`.

    For a target that the file does not export, the exported function that led to it does too.
    """
    functions = _named_functions(source)
    numbers = {source.function(each.name, each.lines): number for number, each in targets.items()}
    exported = _exported_words(source)
    public = [each for each in functions if _is_public(each, exported)]
    wanted = [each for each in functions if each.node in numbers]
    if not wanted:
        return source.text
    if any(each not in public for each in wanted):
        wanted += [each for each in public if each not in wanted]
    insertions = [(_after_hashbang(source), _UNCHECKED)]
    for function in wanted:
        facts = {
            "target": numbers.get(function.node),
            "name": function.expression,
            "is_entry": function in public,
        }
        insertions += _noting(function.node, json.dumps(facts))
    is_module = any(node.type.endswith("port_statement") for node in source.root.children)
    files = 'import * as __kouraiFs from "fs";' if is_module else ""
    recorder = (_SCRIPTS / "record.js").read_text()
    recorder = recorder.replace("FILES", "__kouraiFs" if is_module else 'require("fs")')
    recorder = recorder.replace("OUT", json.dumps(str(out)))
    recorder = recorder.replace("SOURCE", json.dumps(source.path))
    describer = (_SCRIPTS / "describe.js").read_text()
    return with_insertions(source.text, insertions) + f"\n;{files}{describer}{recorder}".encode()


def replayable(source: TargetFile) -> bytes:
    """The file, changed to hand each of its functions to the replaying program as it loads."""
    insertions = []
    for function in _named_functions(source):
        key = json.dumps(f"{source.path}::{function.expression}")
        owner = ".".join(function.words[:-1]) or "undefined"
        # Without types and defaults, the parameters tell whether the function is called as before.
        form = len(_parameters(function.node)) if function.words[-1].startswith("_") else 0
        offer = (
            f";globalThis.__kouraiOffer?.({key}, () => [{function.expression}, {owner}], {form});"
        )
        is_hoisted = function.statement == function.node
        place = function.statement.start_byte if is_hoisted else function.statement.end_byte
        insertions.append((place, offer))
    return with_insertions(source.text, insertions)


def command(python: Path) -> list[str]:
    """The replaying program. It is passed as text, since the sandbox may hide Kourai's files."""
    script = "".join((_SCRIPTS / name).read_text() for name in ("describe.js", "replay.js"))
    return ["node", "--max-old-space-size=512", "--no-warnings", "-e", script]


def _named_functions(source: TargetFile) -> list[NamedFunction]:
    """The functions that exist once the file has loaded, each with an expression for it."""
    found = []
    for node in walk(source.root):
        if not is_function(node) or not node.child_by_field_name("body"):
            continue
        expression = _expression(node)
        if _DOTTED.fullmatch(expression) and not expression.startswith("this."):
            holders = (node, *ancestors(node))
            statement = next(each for each in holders if _is_statement(each))
            if not any(is_function(each) and name_of(each) for each in ancestors(statement)):
                found.append(NamedFunction(node, expression, statement))
    return found


def _is_statement(node: "Node") -> bool:
    return node.parent is not None and node.parent.type in ("program", "statement_block")


def _expression(node: "Node") -> str:
    """How the code around a function, a class or an object would refer to it."""
    holder = node.parent
    name = text_of(node.child_by_field_name("name"))
    if holder is None or node.type.endswith("_declaration"):
        return name
    if node.type == "method_definition":
        words = {child.type for child in node.children}
        if name == "constructor" or words & {"get", "set"}:
            return ""
        if holder.type == "object":
            return f"{_expression(holder)}.{name}"
        owner = _expression(holder.parent) if holder.parent else ""
        return f"{owner}.{name}" if "static" in words else f"{owner}.prototype.{name}"
    if holder.type == "pair" and holder.parent:
        return f"{_expression(holder.parent)}.{text_of(holder.child_by_field_name('key'))}"
    if holder.type in ("variable_declarator", "assignment_expression"):
        return text_of(holder.child_by_field_name("name") or holder.child_by_field_name("left"))
    return ""


def _exported_words(source: TargetFile) -> set[str]:
    """The names that the file's exports mention, outside any function's body."""
    words = set()
    for node in walk(source.root):
        if _is_statement(node) and _EXPORTING.match(text_of(node)):
            waiting = [node]
            while waiting:
                part = waiting.pop()
                if "identifier" in part.type:
                    words.add(text_of(part))
                waiting += [
                    child for child in part.named_children if child.type != "statement_block"
                ]
    return words


def _is_public(function: NamedFunction, exported: set[str]) -> bool:
    words = function.words
    return words[0] in exported and not words[-1].startswith("_")


def _parameters(function: "Node") -> list["Node"]:
    listed = function.child_by_field_name("parameters")
    return listed.named_children if listed else [function]


def _noting(function: "Node", facts: str) -> list[tuple[int, str]]:
    """The insertions that make a function report its call."""
    if function.type == "arrow_function":  # it has no `arguments`
        opening = f"(...__given) => (__kouraiNote({facts}, __given), ("
        return [(function.start_byte, opening), (function.end_byte, ")(...__given))")]
    body = function.child_by_field_name("body") or function
    this = ", [this]" if any(node.type == "this" for node in walk(body)) else ""
    return [(body.start_byte + 1, f"__kouraiNote({facts}, arguments{this});")]


def _after_hashbang(source: TargetFile) -> int:
    return source.text.find(b"\n") + 1 if source.text.startswith(b"#!") else 0
