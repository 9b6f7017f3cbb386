"""Go: `go test` runs its tests and writes their cover profile."""

from __future__ import annotations

import os
import re
import shlex
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from kourai_tui.proof.languages.go_tags import tags_of
from kourai_tui.proof.languages.language import (
    Feature,
    Language,
    Splice,
    descendants,
    insertion,
    spliced,
    text,
)
from kourai_tui.proof.runners import formats
from kourai_tui.proof.runners.command_runner import CommandRunner
from kourai_tui.proof.runners.runs import Invocation, Plan, Runner, TestRun
from kourai_tui.sandbox.process import Finished
from kourai_tui.sandbox.workspace import Workspace

if TYPE_CHECKING:
    from tree_sitter import Node

    from kourai_tui.proof.languages.package import Package
    from kourai_tui.proof.languages.source import Function, Parameter, ParsedFile, TestDefinition

# The compiler takes a quarter less time if it seldom collects garbage.
_FOR_THE_COMPILER = {"GOGC": "400", "GOMEMLIMIT": "1GiB"}
_AN_ERROR = re.compile(r"(?i)err|EOF")
_ZEROS = ("0", '""', "false")
_TEST_NAME = re.compile(r"(Test|Example|Fuzz)\w*")
_IF_TESTED = "{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}"


@dataclass(frozen=True)
class GoRunner(CommandRunner):
    """Runs `go test`, with a cover profile where lines are watched."""

    tags: tuple[str, ...] = ()

    def invocation(self, plan: Plan, workspace: Workspace, out: Path) -> Invocation:
        """The command, with the build tags set for each step of it."""
        invocation = super().invocation(plan, workspace, out)
        if not self.tags:
            return invocation
        flags = f"{workspace.env.get('GOFLAGS', '')} -tags={','.join(self.tags)}"
        return replace(invocation, env={**invocation.env, "GOFLAGS": flags.strip()})

    def whole_suite(self, plan: Plan, workspace: Workspace) -> str:
        folders = _watched_folders(plan, workspace)
        command = f"{_go_test(workspace)} {self.options} {_covering(folders, workspace)}"
        if all(_has_tests(each) for each in folders if each.is_relative_to(workspace.cwd)):
            return f"{command} ./..."
        # To cover a package that has no tests, Go builds a tool first, which may fail.
        tested = f"go list -e -f '{_IF_TESTED}' ./..."
        return f"go build -o /dev/null ./... && {tested} | xargs -r {command}"

    def experiment(self, plan: Plan, workspace: Workspace) -> str:
        # Linking without debugging data takes a third less time.
        command = f"{_go_test(workspace)} -json -count=1 -vet=off -ldflags='-s -w'"
        if plan.ends_early:
            command += " -failfast"
        if plan.whole and plan.watch:
            return self.whole_suite(plan, workspace)
        if plan.whole:
            return f"{command} ./..."
        packages = sorted(plan.files or ())
        if len(packages) == 1:  # a program that is kept is not linked again for the same code
            command += f" -o {shlex.quote(str(workspace.scratch / 'last.test'))}"
        names = sorted({name for test in plan.ids or () for name in Go().names_in_id(test)})
        only = shlex.quote(f"^({'|'.join(names)})$")
        covering = _covering(_watched_folders(plan, workspace), workspace)
        return f"{command} {covering} -run {only} {shlex.join(packages)}"

    def read(self, finished: Finished, workspace: Workspace, out: Path) -> TestRun:
        """The results, with the time of each package, since an experiment picks among them."""
        run = super().read(finished, workspace, out)
        return replace(run, durations=formats.durations(finished.output))


def _go_test(workspace: Workspace) -> str:
    """`go test` with the compiler's variables, which the tests do not get. The user's own win."""
    has_own_wrapper = "-exec" in workspace.env.get("GOFLAGS", "")
    if has_own_wrapper or _FOR_THE_COMPILER.keys() & workspace.env.keys():
        return "go test"
    setting = " ".join(f"{name}={value}" for name, value in _FOR_THE_COMPILER.items())
    unsetting = " ".join(f"-u {name}" for name in _FOR_THE_COMPILER)
    return f"env {setting} go test -exec 'env {unsetting}'"


def _watched_folders(plan: Plan, workspace: Workspace) -> list[Path]:
    paths = {path for path, _ in plan.watch if path.endswith(".go")}
    return sorted({(workspace.root / path).parent for path in paths})


def _covering(folders: list[Path], workspace: Workspace) -> str:
    """The options that write a cover profile of these packages; none for no package."""
    packages = ",".join(f"./{os.path.relpath(each, workspace.cwd)}" for each in folders)
    return f"-coverprofile={{coverage}} -coverpkg={shlex.quote(packages)}" if folders else ""


def _has_tests(folder: Path) -> bool:
    return any(folder.glob("*_test.go"))


class Go(Language):
    """Go, whose tests are named by their package's import path."""

    name = "Go"
    ecosystem = "go"
    suffixes = (".go",)
    manifests = ("go.mod",)
    test_file = re.compile(r"_test\.go$")
    test_style = "with names that begin with TestSpec, and with no helper of another test file"

    functions = frozenset({"function_declaration", "method_declaration", "func_literal"})
    blocks = frozenset({"source_file", "block", "statement_list"})
    declarations = frozenset(
        {"package_clause", "type_declaration", "const_declaration", "var_declaration"}
    )
    inert = frozenset({"comment"})
    imports = frozenset({"import_declaration"})
    numbers = frozenset({"int_literal", "float_literal"})
    strings = frozenset({"interpreted_string_literal", "raw_string_literal"})
    operations = frozenset({"binary_expression", "assignment_statement"})

    is_compiled = True
    has_features = True
    debugging_aid = re.compile(r"\.(GoString|Error)$")
    entry_points = ("init", "main")
    build_error = re.compile(r"\[(build|setup) failed\]")
    asks_if_tested = re.compile(r'testing\.Testing\(|Lookup\("test\.|"\.test"|KOURAI_[A-Z]')

    def grammar(self, path: str) -> object:
        import tree_sitter_go

        return tree_sitter_go.language()

    def is_inert(self, node: Node) -> bool:
        if not super().is_inert(node) or text(node).startswith("//go:"):  # for the compiler
            return False
        while node.parent and node.type != "function_declaration":
            node = node.parent
        return not self.test_name(node).startswith("Example")  # its comments are its check

    def takes_no_fault(self, node: Node) -> bool:
        """No caller reads the zero that comes with an error."""
        results = node.parent
        if not (results and results.parent and results.parent.type == "return_statement"):
            return False
        last = results.named_children[-1]
        return text(node) in _ZEROS and bool(_AN_ERROR.search(text(last)))

    def synonym_of(self, node: Node) -> str:
        return "any" if node.type == "interface_type" and not node.named_child_count else ""

    def is_statement(self, node: Node, parent: Node) -> bool:
        is_else_if = node.type == parent.type == "if_statement"
        return is_else_if or super().is_statement(node, parent)

    def is_reported_if_run(self, source: ParsedFile) -> bool:
        is_a_program = re.search(rb"(?m)^package main\b", source.data)  # a test may start it
        return not (is_a_program or self.test_file.search(source.path))

    def name_of(self, node: Node) -> str:
        receiver = node.child_by_field_name("receiver")
        parts = descendants(receiver) if receiver else ()
        types = [text(part) for part in parts if part.type == "type_identifier"]
        return ".".join([*types[:1], super().name_of(node)])

    def namespace(self, path: str) -> str:
        return os.path.dirname(path)

    def is_private(self, function: Function) -> bool:
        return self.is_called_by_name(function) and function.name[:1].islower()

    def is_internal(self, name: str, source: ParsedFile) -> bool:
        return name[:1].islower()

    def runner(self, package: Package, python: Path) -> Runner:
        tags = tuple(each.name for each in package.features)
        command = f"go test -tags {','.join(tags)} ./..." if tags else "go test ./..."
        return GoRunner(python, command, self.name, "-json -count=1", tags=tags)

    def features_around(
        self, source: ParsedFile, lines: Collection[int], read: Callable[[str], bytes]
    ) -> Iterator[Feature]:
        return tags_of(source, read) if lines else iter(())

    def test_name(self, node: Node) -> str:
        name = self.name_of(node) if node.type == "function_declaration" else ""
        return name if _TEST_NAME.fullmatch(name) and name != "TestMain" else ""

    def names_in_id(self, test: str) -> Iterator[str]:
        yield re.split(r"[/\[]", test.partition("::")[2])[0]

    def new_test_file(
        self,
        stem: str,
        folder: PurePosixPath,
        package: PurePosixPath,
        nearest: PurePosixPath | None,
    ) -> PurePosixPath:
        return folder / f"{stem}_spec_test.go"

    def plan_for_file(
        self, path: PurePosixPath, package: PurePosixPath, tests: Sequence[TestDefinition]
    ) -> Plan:
        folder = f"./{os.path.relpath(path.parent, package)}"
        return Plan.only([f"{folder}::{each.name}" for each in tests])

    def crashed(self, failure: str) -> bool:
        return bool(re.search(r"(?m)^(panic|fatal error):|^The test run", failure))

    def emptied(self, function: Function) -> list[Splice]:
        return [_returning(function, [f"*new({each})" for each in _result_types(function)])]

    def fixed_answers(self, function: Function) -> list[Splice]:
        types = _result_types(function)
        if not any(map(_two_values, types)):
            return []
        pairs = [_two_values(each) or (f"*new({each})",) * 2 for each in types]
        return [_returning(function, list(values)) for values in zip(*pairs, strict=True)]

    def empty_answer(self, function: Function) -> list[Splice]:
        is_collection = any(each.startswith(("[]", "map[")) for each in _result_types(function))
        return self.emptied(function) if is_collection else []

    def given_back(self, function: Function) -> list[Splice]:
        first = function.first_parameter
        is_possible = _result_types(function) == [first.type]
        return [_returning(function, [first.name])] if is_possible else []

    def calling_first(
        self, function: Function, callee: Function, arguments: list[Parameter]
    ) -> list[Splice]:
        receiver = re.match(r"\((\w+) ", text(function.node.child_by_field_name("receiver")))
        if "." in callee.name and not receiver:
            return []
        name = f"{receiver[1]}.{callee.short_name}" if receiver else callee.name
        call = f"{name}({', '.join(each.name for each in arguments)})"
        step = f" func() {{ defer func() {{ recover() }}(); {call} }}();"
        return [insertion(function.body.start_byte + 1, step)]

    def switched(self, function: Function, number: int, body: str) -> str:
        result = text(function.node.child_by_field_name("result"))
        call = f"func() {result} {body}()"
        steps = f"return {call}" if result else f"{call}; return"
        return f'if {_fault_variable(function.source)} == "{number}" {{ {steps} }}'

    def reading_the_switch(self, source: ParsedFile, functions: list[Function]) -> list[Splice]:
        clause = next(each for each in source.root.children if each.type == "package_clause")
        variable = f'\nvar {_fault_variable(source)} = kouraiOS.Getenv("KOURAI_FAULT")\n'
        return [
            insertion(clause.end_byte, '; import kouraiOS "os"'),
            insertion(len(source.data), variable),
        ]

    def with_imports(self, edited: ParsedFile, donor: ParsedFile) -> bytes:
        """Go also refuses an import that is not used, so each of those gets a blank name."""
        used = edited.used_words
        present = _imports(edited)
        splices = []
        for name, spec in present.items():
            if name not in used and name not in ("_", ".", "C"):
                path = spec.child_by_field_name("path")
                assert path
                splices.append(Splice(spec.start_byte, path.start_byte, b"_ "))
        clauses = [each for each in edited.statements if each.node.type == "package_clause"]
        for name, spec in _imports(donor).items():
            if name in used and name not in present and clauses:
                splices.append(insertion(clauses[0].end, f"; import {text(spec)}"))
        return spliced(edited.data, splices)


def _result_types(function: Function) -> list[str]:
    result = function.node.child_by_field_name("result")
    if not result or result.type != "parameter_list":
        return [text(result)] if result else []
    return [
        text(kind)
        for each in result.named_children
        if (kind := each.child_by_field_name("type"))
        for _ in each.children_by_field_name("name") or [each]
    ]


def _two_values(type_name: str) -> tuple[str, ...]:
    """Two values of a number, a text, a boolean or a slice; none of any other type."""
    if type_name.startswith("[]"):
        return f"make({type_name}, 1)", f"make({type_name}, 2)"
    if re.fullmatch(r"(u?int|float)\d*|byte|rune|time\.Duration", type_name):
        return "1", "2"
    return {"bool": ("false", "true"), "string": ('"x"', '"y"')}.get(type_name, ())


def _returning(function: Function, values: list[str]) -> Splice:
    return insertion(function.body.start_byte + 1, f" if true {{ return {', '.join(values)} }};")


def _fault_variable(source: ParsedFile) -> str:
    """A name that no other file of the package has."""
    return f"kouraiFault{zlib.crc32(os.fsencode(source.path))}"


def _imports(source: ParsedFile) -> dict[str, Node]:
    """Each import by the name that it most likely goes by."""
    found = {}
    declarations = [each for each in source.root.children if each.type == "import_declaration"]
    for node in (node for each in declarations for node in descendants(each)):
        if node.type == "import_spec":
            path = re.sub(r"[./]v\d+$", "", text(node.child_by_field_name("path")).strip('"'))
            found[text(node.child_by_field_name("name")) or re.split(r"[/-]", path)[-1]] = node
    return found
