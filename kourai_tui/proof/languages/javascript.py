"""JavaScript and TypeScript: the package's own test script runs, and probes trace it.

Probes work under any runner and any transpiler. The runners' own coverage needs a package that
most projects lack, and counts a one-line function as run once its file is imported.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from kourai_tui.proof.languages.language import (
    Language,
    Splice,
    descendants,
    insertion,
    replacement,
    text,
)
from kourai_tui.proof.runners.node_runner import WITHOUT_SCRIPT, NodeRunner, reporter_options
from kourai_tui.proof.runners.runs import Runner

if TYPE_CHECKING:
    from tree_sitter import Node

    from kourai_tui.proof.languages.package import Package
    from kourai_tui.proof.languages.source import Function, Parameter, ParsedFile, Statement

_TEST_KEYS = ("jest", "mocha", "ava", "tap")
_TEST_CALL = re.compile(r"(\w+\.)?[xf]?(it|test|specify)\b")
_EXPORTS = re.compile(r"(module\.)?exports\b")
_TEST_ENDING = re.compile(r"[._-](tests?|spec)\.\w+$")
_HOLDS_ONE_STATEMENT = ("consequence", "body")
_MAKES_A_FIELD = ("accessibility_modifier", "readonly")
_BRANCHING = re.compile(r"(if|for|for_in|while|do)_statement")
# `appendFileSync` would go through whatever a test puts on `fs` or on `Object.prototype`.
_RECORDER = """\
const { openSync, writeSync, closeSync } = require("fs");
const file = process.env.KOURAI_HITS;
const seen = new Set();
process.kouraiHit = (number) => {
  if (seen.has(number)) return;
  seen.add(number);
  const hits = openSync(file, "a");
  writeSync(hits, number + "\\n");
  closeSync(hits);
};
"""


class JavaScript(Language):
    """JavaScript and TypeScript, which share their test runners."""

    name = "JavaScript"
    ecosystem = "node"
    suffixes = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts")
    manifests = ("package.json",)
    test_file = re.compile(r"(^|/|[._-])(tests?|spec|test-d)\.[cm]?[jt]sx?$|^test-[^/]*\.[cm]?js$")
    test_settings = re.compile(
        r"(^|/)((jest|vitest|ava)\.(config|setup)\.\w+|\.(mocha|tap)rc[^/]*)$"
    )
    test_style = "for the project's test runner, with a plain title for each test"

    functions = frozenset(
        {
            "function_declaration",
            "function_expression",
            "generator_function",
            "generator_function_declaration",
            "arrow_function",
            "method_definition",
        }
    )
    scopes = frozenset({"class_declaration", "abstract_class_declaration"})
    blocks = frozenset({"program", "statement_block"})
    declarations = frozenset(
        {
            *scopes,
            "export_statement",
            "lexical_declaration",
            "variable_declaration",
            "interface_declaration",
            "type_alias_declaration",
            "enum_declaration",
            "function_signature",
        }
    )
    inert = frozenset(
        {
            "comment",
            "hash_bang_line",
            "empty_statement",
            "type_annotation",
            "type_predicate_annotation",
            "type_arguments",
            "type_parameters",
            "interface_declaration",
            "type_alias_declaration",
            "ambient_declaration",
            "function_signature",
            "method_signature",
            "implements_clause",
            "accessibility_modifier",
            "readonly",
        }
    )
    transparent = frozenset(
        {
            "parenthesized_expression",
            "as_expression",
            "satisfies_expression",
            "non_null_expression",
            "required_parameter",
            "optional_parameter",
            "formal_parameters",
        }
    )
    imports = frozenset({"import_statement"})
    numbers = frozenset({"number"})
    strings = frozenset({"string", "template_string"})
    shown_texts = frozenset({"jsx_text"})
    operations = frozenset({"binary_expression", "augmented_assignment_expression"})

    nothing = "undefined"
    ending_after = "[({}), eval('process.reallyExit(1)')][0]"
    known_failure = re.compile(r"[\w.]+\.(fails|failing)\b|.*, \{ fails: true")
    failing = """{ eval("throw new Error('a check fails')"); }"""
    missing_name = re.compile(
        r"([\w$]+)\)? is not (?:a function|a constructor|defined)"
        r"|(?:export named|Named export|exported member) '([\w$]+)'"
        r"|(?:Cannot find module|Failed to load url|resolve import) \S*?([\w-]+)(?:\.\w+)?['\" ]"
    )
    build_error = re.compile(r"error TS\d+")
    asks_for_its_version = re.compile(r"\bprocess\.versions?\b")
    asks_if_tested = re.compile(
        r"ENV\W+test(ing)?\b|JEST_WORKER_ID|\benv\.VITEST|NODE_TEST_CONTEXT|KOURAI_[A-Z]"
        r"|typeof (global\w*\.)?(it|jest|describe)\b"
    )
    has_examples = True
    debugging_aid = re.compile(r"\binspect\.custom\b")
    settled_fault_count = 2

    def grammar(self, path: str) -> object:
        if not re.search(r"\.[cm]?tsx?$", path):
            import tree_sitter_javascript

            return tree_sitter_javascript.language()
        import tree_sitter_typescript

        if path.endswith("x"):
            return tree_sitter_typescript.language_tsx()
        return tree_sitter_typescript.language_typescript()

    def is_inert(self, node: Node) -> bool:
        if node.type in ("import_statement", "export_statement"):
            return any(child.type == "type" or child.type in _DECLARES for child in node.children)
        if node.type.endswith(("_type", "type_identifier", "type_query")) and node.parent:
            return node.parent.type in ("as_expression", "satisfies_expression")
        return super().is_inert(node)

    def is_declaration(self, node: Node) -> bool:
        is_assigned = any(each.type == "assignment_expression" for each in node.children)
        return bool(is_assigned and _EXPORTS.match(text(node))) or super().is_declaration(node)

    def wrapped_by(self, node: Node, source: ParsedFile) -> list[Node] | None:
        is_parameter = node.type.endswith("_parameter")
        if is_parameter and any(child.type in _MAKES_A_FIELD for child in node.children):
            return None
        return super().wrapped_by(node, source)

    def synonym_of(self, node: Node) -> str:
        if node.type != "jsx_text":
            return ""
        return " ".join(filter(None, re.split(r"\s*\n\s*", text(node))))  # as JSX joins its lines

    def is_statement(self, node: Node, parent: Node) -> bool:
        if node.type in self.blocks:
            return False
        if parent.type in ("switch_case", "switch_default"):
            return node != parent.child_by_field_name("value")
        if parent.type in self.blocks or _stands_without_braces(node, parent):
            return True
        return _is_conditional_markup(node, parent)

    def is_traceable(self, node: Node, function: Function | None) -> bool:
        is_directive = node.type == "expression_statement" and node.children[0].type == "string"
        earlier = node.prev_named_sibling
        follows_overload = earlier is not None and "(function_signature" in str(earlier)[:60]
        return not is_directive and not follows_overload

    def name_of(self, node: Node) -> str:
        if name := super().name_of(node):
            return name
        holder = node.parent
        for field in ("name", "left", "key", "property"):
            if holder and (named := holder.child_by_field_name(field)) and named != node:
                return text(named).rpartition(".")[2].strip("'\"")
        return ""

    def is_import(self, statement: Statement) -> bool:
        is_require = re.fullmatch(r"(?s)[^=]*= *require\([^)]*\)[\w.]*;?", text(statement.node))
        return bool(is_require) or super().is_import(statement)

    def runner(self, package: Package, python: Path) -> Runner:
        script = package.test_script
        command = "npm test" if package.script_name == "test" else f"npm run {package.script_name}"
        if options := reporter_options(script.split("&&")):
            return NodeRunner(python, command, language=self.name, options=options)
        print_tap = {"NODE_OPTIONS": f"{os.environ.get('NODE_OPTIONS', '')} --test-reporter=tap"}
        if not script or "no test specified" in script:
            return NodeRunner(python, WITHOUT_SCRIPT, language=self.name, env=print_tap)
        if re.search(r"--test\b", script) and "--test-reporter" not in script:
            return NodeRunner(python, command, language=self.name, env=print_tap)
        return NodeRunner(python, command, language=self.name)

    def test_name(self, node: Node) -> str:
        if node.type != "call_expression" or not _TEST_CALL.match(text(node.children[0])[:40]):
            return ""
        has_body = any(each.type in self.functions for each in descendants(node.children[-1]))
        return self._title_of(node) if has_body else ""

    def group_name(self, node: Node) -> str:
        title = self._title_of(node) if node.type == "call_expression" else ""
        has_placeholder = "%" in title or "$" in title
        return "" if has_placeholder else title

    def _title_of(self, call: Node) -> str:
        arguments = call.children[-1].named_children
        if not arguments or arguments[0].type not in self.strings:
            return ""
        return text(arguments[0])[1:-1].replace("\\", "").strip()

    def names_in_id(self, test: str) -> Iterator[str]:
        # An id has the titles of the suites before the test's own.
        words = re.sub(r"\[\d+\]$", "", test.partition("::")[2]).replace("\\", "").split(" ")
        for first in range(len(words)):
            yield " ".join(words[first:])

    def new_test_file(
        self,
        stem: str,
        folder: PurePosixPath,
        package: PurePosixPath,
        nearest: PurePosixPath | None,
    ) -> PurePosixPath:
        if not nearest:
            return folder / f"{stem}-behaviour.test.js"
        ending = _TEST_ENDING.search(nearest.name)
        return nearest.with_name(
            f"{stem}-behaviour{ending[0] if ending else '.test' + nearest.suffix}"
        )

    def with_test_settings(self, path: str, target: bytes, donor: bytes) -> bytes:
        if PurePosixPath(path).name != "package.json":
            return target
        try:
            manifest = json.loads(target)
            other = json.loads(donor)
            scripts = {**manifest.get("scripts", {}), **_test_scripts(other)}
        except (ValueError, AttributeError, TypeError):
            return target
        merged = {key: value for key, value in manifest.items() if key not in _TEST_KEYS}
        merged.update({key: other[key] for key in _TEST_KEYS if key in other})
        if scripts:
            merged["scripts"] = scripts
        return target if merged == manifest else json.dumps(merged, indent=2).encode()

    def probe(self, statement: Statement, number: int) -> list[Splice]:
        # `eval` keeps the probe out of sight of the type checker.
        call = f'eval("globalThis.process.kouraiHit({number})")'
        parent = statement.node.parent
        assert parent
        if parent.type == "arrow_function" or _is_conditional_markup(statement.node, parent):
            return [insertion(statement.start, f"({call}, "), insertion(statement.end, ")")]
        if _stands_without_braces(statement.node, parent):
            return [insertion(statement.start, f"{{{call}; "), insertion(statement.end, "}")]
        return [insertion(statement.start, f"{call}; ")]

    def probe_variables(self, scratch: Path, env: Mapping[str, str]) -> dict[str, str]:
        recorder = scratch / "recorder.cjs"
        recorder.write_text(_RECORDER)
        return {"NODE_OPTIONS": f'{env.get("NODE_OPTIONS", "")} --require "{recorder}"'}

    def emptied(self, function: Function) -> list[Splice]:
        return [replacement(function.body, '{ return eval("undefined"); }')]

    def fixed_answers(self, function: Function) -> list[Splice]:
        return self._returning(function, "false", "true")

    def empty_answer(self, function: Function) -> list[Splice]:
        return self._returning(function, "[]")

    def given_back(self, function: Function) -> list[Splice]:
        name = function.first_parameter.name
        return self._returning(function, name) if name else []

    def on_failure(self, source: ParsedFile, call: Node, *, aborts: bool) -> list[Splice]:
        # The guard around the call would catch anything that was thrown.
        then = "globalThis.process.exit(1)" if aborts else "({})"
        attempt = '(() => {{ try {{ return {}; }} catch {{ return eval("{}"); }} }})()'
        return [replacement(call, attempt.format(text(call), then))]

    def calling_first(
        self, function: Function, callee: Function, arguments: list[Parameter]
    ) -> list[Splice]:
        if function.body.type != "statement_block" or (callee.is_async and not function.is_async):
            return []
        is_method = callee.node.type == "method_definition"
        call = f"this.{callee.short_name}" if is_method else callee.short_name
        if not any(each.type == "get" for each in callee.node.children):
            call += f"({', '.join(each.name for each in arguments)})"
        waiting = "await " if callee.is_async else ""
        return [insertion(function.body.start_byte + 1, f" try {{ {waiting}{call}; }} catch {{}}")]

    def _returning(self, function: Function, *answers: str) -> list[Splice]:
        is_expression = function.body.type != "statement_block"
        if not (is_expression or self.returns_a_value(function)):
            return []
        return [replacement(function.body, f'{{ return eval("{each}"); }}') for each in answers]


_DECLARES = JavaScript.inert - {"comment"}


def _stands_without_braces(node: Node, parent: Node) -> bool:
    """Whether the node is the whole of a branch, a loop's body or an arrow function's."""
    if parent.type == "else_clause":
        return True
    if parent.type != "arrow_function" and not _BRANCHING.fullmatch(parent.type):
        return False
    return any(node == parent.child_by_field_name(field) for field in _HOLDS_ONE_STATEMENT)


def _is_conditional_markup(node: Node, parent: Node) -> bool:
    """Whether the node is JSX that shows only on a condition, as in `isNew && <Badge />`."""
    if node.type not in ("jsx_element", "jsx_self_closing_element"):
        return False
    while parent.type == "parenthesized_expression" and parent.parent:
        parent = parent.parent
    return parent.type in ("binary_expression", "ternary_expression")


def _test_scripts(manifest: dict[str, dict[str, str]]) -> dict[str, str]:
    return {name: script for name, script in manifest.get("scripts", {}).items() if "test" in name}
