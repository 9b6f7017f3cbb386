"""What the proof must know of a programming language. Each language is one subclass."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, ClassVar

from kourai_tui.proof.runners.runs import Plan

if TYPE_CHECKING:
    from tree_sitter import Node

    from kourai_tui.proof.languages.package import Package
    from kourai_tui.proof.languages.source import (
        Function,
        Parameter,
        ParsedFile,
        Statement,
        TestDefinition,
    )
    from kourai_tui.proof.runners.runs import Runner

NEVER = re.compile(r"(?!)")


@dataclass(frozen=True)
class Splice:
    """Bytes `[start:end]` of a file, and the text to put in their place."""

    start: int
    end: int
    text: bytes


@dataclass(frozen=True)
class OwnTests:
    """A place in a source file that holds tests or could: a docstring, or a test module.

    Attributes:
        key: What it belongs to, by which it is found in another version of the file.
        tests: Its tests without layout or prose; empty if it has none.
        stands_alone: Whether it may be added at the end of a file that lacks it.
    """

    key: str
    start: int
    end: int
    tests: tuple[str, ...]
    stands_alone: bool = False


@dataclass(frozen=True, order=True)
class Feature:
    """A switch that a build leaves off unless it is asked for, and the folder of its package."""

    name: str
    folder: str


class Language:
    """How to read a language's syntax, run its tests, trace them and plant a fault.

    The sets of strings hold node types of its tree-sitter grammar.

    Attributes:
        name: As the user reads it.
        ecosystem: The name of its packages' kind.
        manifests: The files that make a folder a package.
        test_file: Matches the path of a file that holds tests.
        test_settings: Matches the path of a file that only says how tests are run.
        test_style: Tells the writer of blind tests what kind of file is wanted.
        front_file: The file of a package through which its tests reach all else, if it has one.
        tests_need_the_manifest: Whether that must be read to write a package's first test.
        comment: What begins a comment that runs to the end of the line.
        functions, scopes: Functions, and what gives them a prefix, such as a class.
        blocks: Nodes whose children are statements.
        attributes: Nodes in a block that belong to the statement after them.
        declarations: Statements that give callers a type or a name.
        inert: Nodes that change no behaviour, such as comments and types.
        transparent: Nodes that only wrap another, such as brackets.
        imports, numbers, strings, booleans: Nodes of those kinds.
        shown_texts: Nodes of text that stands in markup, without quotes.
        operations: Nodes with an operator between two operands.
        negation: Turns the condition in `{}` into its opposite.
        nothing: What a function returns that returns nothing; empty where types forbid that.
        no_statement: A statement that does nothing.
        failing: A statement that fails a test; empty where tests keep no checks in callbacks.
        ending_after: Works out the expression in `{}` and then ends the process, past any `try`.
        missing_name: Matches the error for a name that does not exist, and captures the name.
        build_error: Matches the output of a build that failed.
        known_failure: Matches the start of a test that its runner says passed when it fails.
        asks_if_tested: Matches code that finds out whether a test is running it.
        asks_for_its_version: Matches a condition on the version of the runtime.
        is_compiled: Whether a compiler checks every name, and the source is gone at run time.
        declares_its_files: Whether code names each file of its build, so that none may just go.
        has_features: Whether its builds have switches that may leave code out.
        has_examples: Whether `proof.examples` replays the calls of any change. In a compiled
            language it replays only those of some changes.
        debugging_aid: Matches the name of a function that only shows a value to programmers.
        entry_points: The functions that the program's start calls, and no code does.
        fault_count: How many faults are planted. Each costs a run, and some runs need a build.
        settled_fault_count: If set, the fewer that suffice once the rest cannot alter the verdict.
        quick_builds: Variables that spare the builds in the test copy some needless work.
    """

    name: ClassVar[str]
    ecosystem: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]]
    manifests: ClassVar[tuple[str, ...]]
    test_file: ClassVar[re.Pattern[str]]
    test_settings: ClassVar[re.Pattern[str]] = NEVER
    test_style: ClassVar[str]
    front_file: ClassVar[str] = ""
    tests_need_the_manifest: ClassVar[bool] = True

    comment: ClassVar[bytes] = b"//"
    functions: ClassVar[frozenset[str]]
    scopes: ClassVar[frozenset[str]] = frozenset()
    blocks: ClassVar[frozenset[str]]
    attributes: ClassVar[frozenset[str]] = frozenset()
    declarations: ClassVar[frozenset[str]]
    inert: ClassVar[frozenset[str]]
    transparent: ClassVar[frozenset[str]] = frozenset({"parenthesized_expression"})
    imports: ClassVar[frozenset[str]]
    numbers: ClassVar[frozenset[str]]
    strings: ClassVar[frozenset[str]]
    booleans: ClassVar[frozenset[str]] = frozenset({"true", "false"})
    shown_texts: ClassVar[frozenset[str]] = frozenset()
    operations: ClassVar[frozenset[str]]

    negation: ClassVar[str] = "!({})"
    nothing: ClassVar[str] = ""
    no_statement: ClassVar[str] = "{}"
    failing: ClassVar[str] = ""
    ending_after: ClassVar[str] = ""
    missing_name: ClassVar[re.Pattern[str]] = NEVER
    build_error: ClassVar[re.Pattern[str]] = NEVER
    known_failure: ClassVar[re.Pattern[str]] = NEVER
    asks_if_tested: ClassVar[re.Pattern[str]]
    asks_for_its_version: ClassVar[re.Pattern[str]] = NEVER
    is_compiled: ClassVar[bool] = False
    declares_its_files: ClassVar[bool] = False
    has_examples: ClassVar[bool] = False
    has_features: ClassVar[bool] = False
    debugging_aid: ClassVar[re.Pattern[str]] = NEVER
    entry_points: ClassVar[tuple[str, ...]] = ()
    fault_count: ClassVar[int] = 4
    settled_fault_count: ClassVar[int] = 0
    quick_builds: ClassVar[tuple[tuple[str, str], ...]] = ()

    # Reading

    def grammar(self, path: str) -> object:
        """The tree-sitter grammar for this file."""
        raise NotImplementedError

    def is_inert(self, node: Node) -> bool:
        """Whether no test could tell that the node changed."""
        return node.type in self.inert

    def is_prose(self, node: Node) -> bool:
        """Whether the node is a comment or a docstring."""
        return "comment" in node.type

    def is_declaration(self, node: Node) -> bool:
        """Whether the statement gives callers a type or a name."""
        return node.type in self.declarations

    def is_for_types(self, node: Node) -> bool:
        """Whether the node runs, but is there for a type checker."""
        return False

    def takes_no_fault(self, node: Node) -> bool:
        """Whether the program needs the node, but never looks at what it gives."""
        return self.is_for_types(node)

    def synonym_of(self, node: Node) -> str:
        """The one word that means exactly what the node does; empty if there is none."""
        return ""

    def wrapped_by(self, node: Node, source: ParsedFile) -> list[Node] | None:
        """What the node holds, if it adds no meaning to that; otherwise None."""
        is_wrapper = node.type in self.transparent or node.type in self.blocks
        return node.named_children if is_wrapper else None

    def is_statement(self, node: Node, parent: Node) -> bool:
        """Whether the node is a statement or a declaration."""
        return parent.type in self.blocks and node.type not in self.blocks

    def is_traceable(self, node: Node, function: Function | None) -> bool:
        """Whether coverage can show that this statement ran."""
        return function is not None

    def is_reported_if_run(self, source: ParsedFile) -> bool:
        """Whether its own runner's coverage report can lack this file only if no test runs it."""
        return False

    def whole(self, node: Node) -> tuple[int, int]:
        """The bytes of a statement or function, with its decorators or attributes."""
        return node.start_byte, node.end_byte

    def name_of(self, node: Node) -> str:
        """The name of a function or scope; empty if it has none."""
        return text(node.child_by_field_name("name"))

    def namespace(self, path: str) -> str:
        """What a file shares with all the others in which its names cannot be defined again."""
        return path

    def is_private(self, function: Function) -> bool:
        """Whether only the project's own code can call the function."""
        return False

    def is_internal(self, name: str, source: ParsedFile) -> bool:
        """Whether a name of any kind in this file is out of reach for other projects."""
        return False

    def is_called_by_name(self, function: Function) -> bool:
        """Whether a caller has to spell the function's name, so that a search would find it."""
        return "." not in function.name and function.name not in self.entry_points

    def refuses_old_calls(self, old: Function, new: Function) -> bool:
        """Whether a function requires more arguments than it took, which only a run would show."""
        return False

    # Tests

    def runner(self, package: Package, python: Path) -> Runner:
        """What runs the package's tests."""
        raise NotImplementedError

    def test_name(self, node: Node) -> str:
        """The name of the test that the node defines; empty if it defines none."""
        raise NotImplementedError

    def group_name(self, node: Node) -> str:
        """What the node adds to the ids of the tests within it, as a class does; else empty."""
        return self.name_of(node) if node.type in self.scopes else ""

    def names_in_id(self, test: str) -> Iterator[str]:
        """The names of the definitions that a test with this id may come from."""
        yield test.partition("[")[0].rpartition("::")[2]

    def new_test_file(
        self,
        stem: str,
        folder: PurePosixPath,
        package: PurePosixPath,
        nearest: PurePosixPath | None,
    ) -> PurePosixPath:
        """Where more tests go for the module `stem` in `folder`. `nearest` holds tests already."""
        raise NotImplementedError

    def plan_for_file(
        self, path: PurePosixPath, package: PurePosixPath, tests: Sequence[TestDefinition]
    ) -> Plan:
        """The plan that runs the tests of one file, although no run has shown their ids yet."""
        files = frozenset({str(path)})
        return Plan(files, files, test_files=files)

    def is_own_test(self, node: Node) -> bool:
        """Whether the node, in a source file, is there only for its tests."""
        return False

    def own_tests(self, source: ParsedFile) -> Iterator[OwnTests]:
        """The places in a source file that hold tests or could."""
        yield from ()

    def crashed(self, failure: str) -> bool:
        """Whether a test that failed with this message ended before any check of its failed."""
        return not re.search(r"(?i)assert|\bexpect|\boperator:", failure)

    def with_test_settings(self, path: str, target: bytes, donor: bytes) -> bytes:
        """The manifest `target` with what `donor` says on running tests. Any other file stays."""
        return target

    # Changing code

    def probe(self, statement: Statement, number: int) -> list[Splice]:
        """The edits that make a statement write its number to the file `$KOURAI_HITS`.

        There are none where the runner reports coverage itself.
        """
        return []

    def probe_variables(self, scratch: Path, env: Mapping[str, str]) -> dict[str, str]:
        """The variables that the probes need on top of `env`. It may write to `scratch`."""
        return {}

    def emptied(self, function: Function) -> list[Splice]:
        """The edits that make a function return at once; none where that cannot be written."""
        raise NotImplementedError

    def fixed_answers(self, function: Function) -> list[Splice]:
        """Two edits that each make the function return a constant, the one unlike the other.

        There are none for a function that returns nothing, or where they cannot be written.
        """
        return []

    def empty_answer(self, function: Function) -> list[Splice]:
        """The edit that makes the function return an empty collection; none if it cannot."""
        return []

    def given_back(self, function: Function) -> list[Splice]:
        """The edit that makes the function return its first argument; none if it cannot."""
        return []

    def on_failure(self, source: ParsedFile, call: Node, *, aborts: bool) -> list[Splice]:
        """The edits that make a call that fails end the test, or else give a made-up value."""
        return []

    def calling_first(
        self, function: Function, callee: Function, arguments: list[Parameter]
    ) -> list[Splice]:
        """The edit that makes a function begin with a call of its neighbour; none if it cannot.

        `arguments` are parameters that both have. The call's result or error is dropped.
        """
        return []

    def as_released(self, data: bytes) -> bytes:
        """A file without the checks that only a build for debugging or testing has."""
        return data

    def returns_a_value(self, function: Function) -> bool:
        """Whether a `return` statement of the function gives anything back."""
        returns = [each.node for each in function.statements if "return" in each.node.type]
        empty = ("return", f"return {self.nothing}")
        return any(text(each).strip("; ") not in empty for each in returns)

    def switched(self, function: Function, number: int, body: str) -> str:
        """A statement that runs `body` in the function's place if `$KOURAI_FAULT` is the number.

        Only a compiled language needs it, and `reading_the_switch`.
        """
        raise NotImplementedError

    def reading_the_switch(self, source: ParsedFile, functions: list[Function]) -> list[Splice]:
        """The edits that let those statements stand first in these functions."""
        raise NotImplementedError

    def compiler_plugin(self, path: str, read: Callable[[str], bytes]) -> str:
        """The name of the file's package, if its code runs during a build, as a macro does.

        `read` gives the content of any file of the project.
        """
        return ""

    def manifest_above(self, path: str, read: Callable[[str], bytes]) -> PurePosixPath | None:
        """The main manifest of the package that holds a file, if one does. It blocks."""
        manifests = (folder / self.manifests[0] for folder in PurePosixPath(path).parents)
        return next((each for each in manifests if read(str(each))), None)

    def declares(self, manifest: bytes, feature: str) -> bool:
        """Whether a package may be built with the feature."""
        return True

    def features_around(
        self, source: ParsedFile, lines: Collection[int], read: Callable[[str], bytes]
    ) -> Iterator[Feature]:
        """The features without which these lines of a file are not compiled."""
        return iter(())

    def with_imports(self, edited: ParsedFile, donor: ParsedFile) -> bytes:
        """The edited file, with those of the donor's imports that it has come to need."""
        present = [each for each in edited.statements if self.is_import(each)]
        imported = {word for statement in present for word in statement.words}
        needed = edited.words - imported
        lacking = [
            donor.data[each.start : each.end] + b"\n"
            for each in donor.statements
            if self.is_import(each) and each.is_top_level and not needed.isdisjoint(each.words)
        ]
        later = (each.start for each in edited.statements if "__future__" not in each.words)
        at = next(later, 0)
        return edited.data[:at] + b"".join(lacking) + edited.data[at:]

    def is_import(self, statement: Statement) -> bool:
        """Whether the statement only brings in names from elsewhere."""
        return statement.node.type in self.imports


def text(node: Node | None) -> str:
    """A node's source; empty for no node."""
    return (node.text or b"").decode(errors="replace") if node else ""


def ancestors(node: Node) -> Iterator[Node]:
    """The nodes around this one, from the nearest."""
    while node.parent:
        node = node.parent
        yield node


def descendants(node: Node) -> Iterator[Node]:
    """The node and all the named nodes within it, in the order of the file."""
    pending = [node]
    while pending:
        node = pending.pop()
        yield node
        pending += reversed(node.named_children)


def spliced(data: bytes, splices: list[Splice]) -> bytes:
    """The bytes with these edits made. One that begins inside another is left out."""
    parts = []
    position = 0
    for splice in sorted(splices, key=lambda each: each.start):
        if splice.start >= position:
            parts += [data[position : splice.start], splice.text]
            position = splice.end
    return b"".join([*parts, data[position:]])


def insertion(at: int, inserted: str) -> Splice:
    """The edit that adds text at one place."""
    return Splice(at, at, inserted.encode())


def replacement(node: Node, new: str) -> Splice:
    """The edit that puts other text in a node's place."""
    return Splice(node.start_byte, node.end_byte, new.encode())
