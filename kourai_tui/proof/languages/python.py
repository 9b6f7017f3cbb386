"""Python: pytest runs its tests, and Kourai's own tracer says which lines each one ran."""

from __future__ import annotations

import configparser
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from kourai_tui.proof.languages.language import (
    Language,
    OwnTests,
    Splice,
    descendants,
    insertion,
    replacement,
    text,
)
from kourai_tui.proof.languages.toml_keys import with_keys_of
from kourai_tui.proof.runners.pytest_runner import PytestRunner

if TYPE_CHECKING:
    from tree_sitter import Node

    from kourai_tui.proof.languages.package import Package
    from kourai_tui.proof.languages.source import Function, Parameter, ParsedFile
    from kourai_tui.proof.runners.runs import Runner

_CLAUSES = ("elif_clause", "except_clause")
_NO_BYTECODE = ("global_statement", "nonlocal_statement", "try_statement", "pass_statement")
_DOCTEST = re.compile(r"(?m)^\s*>>>.*(?:\n(?!\s*(?:>>>|\"\"\"|'''|$)).*)*")
_CAST = re.compile(r"(typing\.|t\.)?cast")
# SQLAlchemy and ctypes each have a `cast` that does something.
_IMPORTS_CAST = re.compile(rb"from typing import (\([^)]*|.*)\bcast\b(?! as )")
_READS_NO_ANNOTATION = re.compile(
    r"@(pytest\..*|([\w.]+\.)?((static|class|abstract)method|(cached_)?property|[gs]etter|deleter"
    r"|(lru_)?cache|wraps|(async)?contextmanager|final|override|deprecated)\b.*)",
    re.DOTALL,
)
_FAILED_CHECK = re.compile(r"(?m)AssertionError|^E +(assert |Failed:)|^Expected")
_ON_FAILURE = """
def _kourai_trying(step):
    try:
        return step()
    except Exception:
        {then}
"""


class Python(Language):
    """Python, with doctests as a source file's own tests."""

    name = "Python"
    ecosystem = "python"
    suffixes = (".py",)
    manifests = ("pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini")
    test_file = re.compile(r"(^|/)(tests?_[^/]*|[^/]*_test|tests?)\.py$")
    test_settings = re.compile(r"(^|/)(conftest\.py|\.?pytest\.(ini|toml)|[^/]*\.pth)$")
    test_style = "for pytest"
    tests_need_the_manifest = False

    comment = b"#"
    functions = frozenset({"function_definition"})
    scopes = frozenset({"class_definition"})
    blocks = frozenset({"module", "block"})
    declarations = frozenset({"class_definition", "assignment", "type_alias_statement"})
    inert = frozenset({"comment", "line_continuation", "type_alias_statement"})
    transparent = frozenset(
        {
            "parenthesized_expression",
            "typed_parameter",
            "default_parameter",
            "typed_default_parameter",
        }
    )
    imports = frozenset({"import_statement", "import_from_statement", "future_import_statement"})
    numbers = frozenset({"integer", "float"})
    strings = frozenset({"string"})
    operations = frozenset(
        {"binary_operator", "boolean_operator", "comparison_operator", "augmented_assignment"}
    )

    negation = "not ({})"
    nothing = "None"
    no_statement = "pass"
    ending_after = "[({}), __import__('os')._exit(1)][0]"
    missing_name = re.compile(
        r"(?:cannot import name|No module named|has no attribute|does not have the attribute"
        r"|NameError: name|unexpected keyword argument|fixture(?= '\w+' not found))"
        r" '(?:[\w.]*\.)?(\w+)'"
        r"|(\w+)\(\) (?:takes|missing) "
    )
    asks_for_its_version = re.compile(r"(?<![\w.])(sys\.)?version_info\b|\b(IS_)?PY_?[23]")
    asks_if_tested = re.compile(
        r"PYTEST_[A-Z]|ENV\W+test(ing)?\b|KOURAI_(PLAN|TEST|COPY|CHECKOUT)|kourai_(trace|probe)"
        r"|[\"'](_pytest[\w.]*|pytest|unittest)[\"']\s+(not\s+)?in\b"
        r"|^(?=.*\bsys\.(modules|argv)\b).*[\"']_?(pytest|unittest)"
    )
    has_examples = True
    debugging_aid = re.compile(r"\.__repr__$")
    fault_count = 6
    settled_fault_count = 3

    def grammar(self, path: str) -> object:
        import tree_sitter_python

        return tree_sitter_python.language()

    def is_inert(self, node: Node) -> bool:
        if node.type == "type":
            return not _may_be_read_at_run_time(node)
        if node.type == "type_parameter":  # the grammar's name for the brackets in `list[int]` too
            return node.parent is not None and node.parent.type != "generic_type"
        if node.type == ":" and node.parent and node.parent.type == "assignment":
            return _is_in_a_function(node)
        if node.type == "decorated_definition":
            decorators = node.children[:-1]
            return any(text(each).endswith(("@overload", ".overload")) for each in decorators)
        if node.type == "if_statement":
            is_for_types = text(node.child_by_field_name("condition")).endswith("TYPE_CHECKING")
            return is_for_types and not node.child_by_field_name("alternative")
        return _is_docstring(node) or super().is_inert(node)

    def is_prose(self, node: Node) -> bool:
        return _is_docstring(node) or super().is_prose(node)

    def is_declaration(self, node: Node) -> bool:
        is_wrapped = node.type in ("expression_statement", "decorated_definition")
        return super().is_declaration(node.named_children[-1] if is_wrapped else node)

    def is_for_types(self, node: Node) -> bool:
        if node.type in self.functions:
            return text(node.child_by_field_name("body")) == "..."
        call = node.parent.parent if node.parent else None
        is_cast = call is not None and _CAST.fullmatch(text(call.child_by_field_name("function")))
        is_annotation = node.type == "type" and not _holds_a_call(node)
        return is_annotation or bool(is_cast and not node.prev_named_sibling)

    def wrapped_by(self, node: Node, source: ParsedFile) -> list[Node] | None:
        if node.type == "call" and _is_typing_cast(node, source):
            arguments = node.named_children[-1].named_children
            return [each for each in arguments if each.type != "comment"][1:]
        return super().wrapped_by(node, source)

    def is_statement(self, node: Node, parent: Node) -> bool:
        return node.type in _CLAUSES or super().is_statement(node, parent)

    def is_traceable(self, node: Node, function: Function | None) -> bool:
        if node.type in _NO_BYTECODE:
            return False
        if node.type == "expression_statement":
            first = node.children[0]
            only_declares = first.type == "assignment" and not first.child_by_field_name("right")
            if only_declares or first.type == "ellipsis":
                return False
        return not _is_run_only_as_a_script(node)

    def whole(self, node: Node) -> tuple[int, int]:
        if node.parent and node.parent.type == "decorated_definition":
            node = node.parent
        return node.start_byte, node.end_byte

    def is_internal(self, name: str, source: ParsedFile) -> bool:
        return name.startswith("_") and not name.endswith("__")

    def is_private(self, function: Function) -> bool:
        return function.short_name.startswith("_") and self.is_called_by_name(function)

    def is_called_by_name(self, function: Function) -> bool:
        is_decorated = function.start != function.node.start_byte
        if is_decorated or function.name.endswith("__"):
            return False
        block = function.node.parent
        holder = block.parent if block else None
        return not (holder and holder.child_by_field_name("superclasses"))

    def runner(self, package: Package, python: Path) -> Runner:
        return PytestRunner(python)

    def test_name(self, node: Node) -> str:
        if node.type == "decorated_definition":
            node = node.named_children[-1]
        elif node.parent and node.parent.type == "decorated_definition":
            return ""
        name = self.name_of(node) if node.type in self.functions else ""
        return name if name.startswith("test") else ""

    def new_test_file(
        self,
        stem: str,
        folder: PurePosixPath,
        package: PurePosixPath,
        nearest: PurePosixPath | None,
    ) -> PurePosixPath:
        tests = nearest.parent if nearest else package / "tests" / "unit"
        return tests / f"test_{stem}_spec.py"

    def own_tests(self, source: ParsedFile) -> Iterator[OwnTests]:
        for node in descendants(source.root):
            if _is_docstring(node):
                examples = [" ".join(each.split()) for each in _DOCTEST.findall(text(node)[3:])]
                yield OwnTests(self._owner_of(node), node.start_byte, node.end_byte, (*examples,))

    def crashed(self, failure: str) -> bool:
        return not _FAILED_CHECK.search(failure)

    def with_test_settings(self, path: str, target: bytes, donor: bytes) -> bytes:
        name = PurePosixPath(path).name
        try:
            if name == "pyproject.toml":
                return with_keys_of(target, donor, ["tool.pytest"])
            if name in ("setup.cfg", "tox.ini") and _pytest_ini(target) != _pytest_ini(donor):
                return donor
        except (ValueError, configparser.Error):
            pass  # pytest will say what is wrong with the file
        return target

    def refuses_old_calls(self, old: Function, new: Function) -> bool:
        taken, wanted = (_parameters(each) for each in (old, new))
        required = [each for each in wanted if "=" not in each and not each.startswith(("*", "/"))]
        return len(required) > len(taken) and not any(each.startswith("*") for each in taken)

    def emptied(self, function: Function) -> list[Splice]:
        # A generator stays one, or any test that used it would crash, whatever it checked.
        if not any(token.text == "yield" for each in function.statements for token in each.tokens):
            return [replacement(function.body, "return None")]
        body = "yield" if b"contextmanager" in function.decorators else "return; yield"
        return [replacement(function.body, body)]

    def fixed_answers(self, function: Function) -> list[Splice]:
        answers = ("False", "True") if self.returns_a_value(function) else ()
        return [replacement(function.body, f"return {each}") for each in answers]

    def empty_answer(self, function: Function) -> list[Splice]:
        return [replacement(function.body, "return []")] if self.returns_a_value(function) else []

    def given_back(self, function: Function) -> list[Splice]:
        name = function.first_parameter.name
        is_possible = name and self.returns_a_value(function)
        return [replacement(function.body, f"return {name}")] if is_possible else []

    def on_failure(self, source: ParsedFile, call: Node, *, aborts: bool) -> list[Splice]:
        helper = _ON_FAILURE.format(then="raise SystemExit(1)" if aborts else "return object()")
        wrapped = replacement(call, f"_kourai_trying(lambda: {text(call)})")
        return [wrapped, insertion(len(source.data), helper)]

    def calling_first(
        self, function: Function, callee: Function, arguments: list[Parameter]
    ) -> list[Splice]:
        if callee.is_async and not function.is_async:
            return []
        call = f"self.{callee.short_name}" if "." in callee.name else callee.name
        if b"property" not in callee.decorators:
            call += f"({', '.join(_passing(each.name, callee) for each in arguments)})"
        waiting = "await " if callee.is_async else ""
        step = f"with __import__('contextlib').suppress(Exception): {waiting}{call}\n"
        body = function.body
        indent = function.source.rows[body.start_point[0]][: body.start_point[1]]
        return [] if indent.strip() else [insertion(body.start_byte, step + indent.decode())]

    def _owner_of(self, node: Node | None) -> str:
        """The names of the definitions around a node."""
        names = []
        while node:
            if node.type in self.functions or node.type in self.scopes:
                names.append(self.name_of(node))
            node = node.parent
        return ".".join(reversed(names))


def _parameters(function: Function) -> list[str]:
    parameters = function.node.child_by_field_name("parameters")
    nodes = parameters.named_children if parameters else []
    return [text(each) for each in nodes if each.type != "comment"]


def _passing(name: str, callee: Function) -> str:
    """An argument of that name, by position where it may be: `lru_cache` tells the two apart."""
    by_keyword = " ".join(_parameters(callee)).partition("*")[2]
    return f"{name}={name}" if re.search(rf"\b{name}\b", by_keyword) else name


def _may_be_read_at_run_time(annotation: Node) -> bool:
    """Whether a library may act on it, as those for data models, routes and commands do."""
    holder = annotation.parent
    while holder and holder.type not in ("assignment", "function_definition", "block"):
        if holder.type == "type":  # the outermost one decides
            return True
        holder = holder.parent
    if holder and holder.type == "assignment":
        return not _is_in_a_function(holder)
    if not holder or _holds_a_call(annotation):
        return True
    siblings = holder.parent.children if holder.parent else []
    decorators = [text(each) for each in siblings if each.type == "decorator"]
    return not all(map(_READS_NO_ANNOTATION.fullmatch, decorators))


def _is_in_a_function(node: Node) -> bool:
    """Whether the nearest definition around the node is a function, and no class."""
    while node.parent and not node.type.endswith("_definition"):
        node = node.parent
    return node.type == "function_definition"


def _holds_a_call(annotation: Node) -> bool:
    """Whether it is like `Annotated[int, Query(le=100)]`."""
    return any(node.type == "call" for node in descendants(annotation))


def _is_typing_cast(call: Node, source: ParsedFile) -> bool:
    name = text(call.child_by_field_name("function"))
    if name == "t.cast":
        return b"import typing as t" in source.data
    return name == "typing.cast" or (name == "cast" and bool(_IMPORTS_CAST.search(source.data)))


def _is_docstring(node: Node) -> bool:
    return node.type == "expression_statement" and [c.type for c in node.children] == ["string"]


def _is_run_only_as_a_script(node: Node | None) -> bool:
    while node:
        if node.type == "if_statement":
            condition = text(node.child_by_field_name("condition"))
            if re.fullmatch(r"__name__ == .__main__.", condition):
                return True
        node = node.parent
    return False


def _pytest_ini(data: bytes) -> dict[str, dict[str, str]]:
    parser = configparser.RawConfigParser(strict=False)
    parser.read_string(data.decode("utf-8-sig"))
    return {name: dict(parser[name]) for name in parser.sections() if "pytest" in name}
