"""Writes the Rust that records the calls of one function, and the test that makes them again."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kourai_tui.proof.examples.compiled import rust_items
from kourai_tui.proof.examples.compiled.rust_items import HELPER, attributes, field, marked
from kourai_tui.proof.examples.compiled.rust_types import RustTypes, name_of_type, type_arguments
from kourai_tui.proof.languages.language import Splice, insertion, text
from kourai_tui.proof.languages.source import Function

if TYPE_CHECKING:
    from tree_sitter import Node

TEST_PREFIX = "kourai_replay_"
_LIFETIME = re.compile(r"'(?!static\b)\w+")
_LENT = re.compile(r"&\s*('\w+\s*)?mut\b")
# Tests reach these through the standard library, as with `parse` and `to_string`.
_PUBLIC_TRAITS = ("FromStr", "Display")


@dataclass(frozen=True)
class RustCall:
    """How a function is called.

    Attributes:
        parameters: The type of each by its name, as it can be written outside the function.
        path: What calls it.
        result: An expression for the description of `kourai_result`, or for None if it is an error.
    """

    function: Function
    parameters: dict[str, str]
    path: str
    result: str
    is_public: bool

    def splices(self, number: int) -> list[Splice]:
        """The edits that make the function record its calls, and add the test that replays them."""
        node = self.function.node
        shown = ", ".join(f"{HELPER}::show(&{name})" for name in self.parameters)
        arguments = f'|| {HELPER}::Value::new("call", "", &[{shown}])'
        note = (
            f"let _kourai = {HELPER}::note({number}, {str(self.is_public).lower()}, {arguments});"
        )
        block = _impl_of(node)
        conditions = attributes(node) + (attributes(block) if block else "")
        return [
            insertion(node.start_byte, "#[track_caller] "),
            insertion(self.function.body.start_byte + 1, note),
            insertion((block or node).end_byte, f" {conditions}{self._test(number)} "),
        ]

    def _test(self, number: int) -> str:
        built = ""
        passed = []
        after = []
        for at, kind in enumerate(self.parameters.values()):
            name = f"kourai_{at}"
            built += f"let {name}: {kind} = kourai.item({at})?; "
            passed.append(f"&mut *{name}" if _LENT.match(kind) else name)
            after.append(f"{HELPER}::show(&{name})" if _LENT.match(kind) else f"{HELPER}::cut()")
        call = f"let kourai_result = {self.path}({', '.join(passed)});"
        return (
            f'#[test] fn {TEST_PREFIX}{number}() {{ {HELPER}::replay("{number}", |kourai| {{ '
            f"{built}let kourai_shown = {{ {call} let kourai = {self.result}; kourai }}; "
            f"{HELPER}::ended(kourai_shown, &[{', '.join(after)}]) }}) }}"
        )


def call_of(function: Function, types: RustTypes) -> RustCall | None:
    """How to call the function; None unless its arguments can be stored and an outcome seen."""
    node = function.node
    scope = rust_items.scope_of(node)
    block = _impl_of(node)
    is_generic = any(rust_items.has_type_parameters(each) for each in (node, block) if each)
    is_special = marked(node, "function_modifiers") or (scope and scope.type == "trait_item")
    if is_generic or is_special or function.name == "main":
        return None
    owner = block.child_by_field_name("type") if block else None
    trait = block.child_by_field_name("trait") if block else None
    trait_name = name_of_type(trait) if trait else ""
    if trait_name == "Drop" or (trait_name == "Display" and "Err" in text(owner)):
        return None  # the one cannot be called, and the wording of errors is left alone
    if trait_name == "Display" and types.is_plain(owner):
        receiver = {"self": _written("&Self", owner)}
        result = f"{HELPER}::Maybe::Some({HELPER}::show(&kourai_result))"
        return RustCall(function, receiver, f"{HELPER}::displayed", result, is_public=True)
    parameters = _parameters(node, owner, types)
    result = _result(node.child_by_field_name("return_type"), owner, types)
    if parameters is None or ("::cut()" in result and not _shows_more(parameters, result)):
        return None
    path = function.short_name
    if owner:
        path = _written(f"<Self as {text(trait)}>::{path}" if trait else f"<Self>::{path}", owner)
    is_exported = marked(node, "visibility_modifier") == "pub" and _is_exported(function, block)
    return RustCall(function, parameters, path, result, is_exported or trait_name in _PUBLIC_TRAITS)


def _impl_of(function: "Node") -> "Node | None":
    scope = rust_items.scope_of(function)
    return scope if scope and scope.type == "impl_item" else None


def _is_exported(function: Function, block: "Node | None") -> bool:
    """Whether `pub` is sure to mean that other crates can call it."""
    is_free = not block and not rust_items.scope_of(function.node)
    return is_free and function.path.endswith("src/lib.rs")


def _shows_more(parameters: dict[str, str], result: str) -> bool:
    """Whether a call whose result cannot be described may still fail or change an argument."""
    return ".ok()" in result or any(map(_LENT.match, parameters.values()))


def _written(kind: str, owner: "Node | None") -> str:
    return _LIFETIME.sub("'_", re.sub(r"\bSelf\b", lambda _: text(owner), kind))


def _parameters(function: "Node", owner: "Node | None", types: RustTypes) -> dict[str, str] | None:
    found = {}
    for each in rust_items.children(function, "parameters"):
        name = field(each, "pattern")
        if each.type == "self_parameter" and types.is_plain(owner):
            borrowed = text(each).removesuffix("self") if text(each).startswith("&") else ""
            found["self"] = _written(f"{borrowed} Self".strip(), owner)
        elif name.isidentifier() and name != "_" and each.type == "parameter":
            if not types.is_plain(each.child_by_field_name("type"), owner):
                return None
            found[name] = _written(field(each, "type"), owner)
        else:
            return None
    return found


def _result(kind: "Node | None", owner: "Node | None", types: RustTypes) -> str:
    if kind and name_of_type(kind) == "Result":
        inner = next(iter(type_arguments(kind)), None)
        shown = _shown(inner, owner, types) if inner else f"{HELPER}::cut()"
        return f"kourai_result.ok().map(|kourai_result| {shown})"
    return f"{HELPER}::Maybe::Some({_shown(kind, owner, types)})"


def _shown(kind: "Node | None", owner: "Node | None", types: RustTypes) -> str:
    if not kind or types.is_plain(kind, owner):
        return f"{HELPER}::show(&kourai_result)"
    if name_of_type(kind) == "Option":
        return f"{HELPER}::presence(&kourai_result)"
    return f"{HELPER}::cut()"
