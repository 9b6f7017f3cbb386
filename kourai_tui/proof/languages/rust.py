"""Rust: `cargo test` runs its tests, and probes trace them.

The compiler's own coverage needs LLVM's tools in its exact version, which few people install.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from kourai_tui.proof.languages.cargo import CargoRunner
from kourai_tui.proof.languages.cargo_features import (
    BEFORE_AN_ITEM,
    Crate,
    features_around,
)
from kourai_tui.proof.languages.language import (
    Feature,
    Language,
    OwnTests,
    Splice,
    ancestors,
    descendants,
    insertion,
    text,
)
from kourai_tui.proof.languages.toml_keys import with_keys_of
from kourai_tui.proof.runners.runs import Plan, Runner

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

_TEST_ATTRIBUTE = re.compile(r"#\[(\w+::)*(test|rstest)\b")
_MAY_BE_FOR_TESTS = ("mod_item", "use_declaration", "function_item", "const_item", "static_item")
_ONLY_FOR_TESTS = re.compile(r"#\[cfg\((all\()?test\b")
_IS_PROCEDURAL_MACRO = re.compile(rb"(?m)^proc[-_]macro *= *true")
# What a manifest says on which tests are built, and how.
_TEST_KEYS = ("test", "package.autotests", "lib.test", "lib.doctest", "profile.dev", "profile.test")
_LIFETIME = re.compile(r"<'\w+>|'\w+,? *")
_FENCED = re.compile(r"(?s)```(.*?)```")
_PLAIN_RESULT = re.compile(
    r"((?P<option>Option<)|(?P<result>[\w:]*Result<))?"
    r"(bool|(?P<number>[iuf](\d+|size))|(?P<text>String|&('\w+ )?str))([,>].*)?"
)
_DEBUG_ASSERTION = re.compile(rb"\bdebug_assert(_eq|_ne)?!")
_STEP_FOR_TESTS = re.compile(rb"#\[cfg\(test\)\](?=\s*(\{|(if|match|for|return)\b|\w+[(.!]))")
_COLLECTION = re.compile(r"[\w:]*(Vec|Map|Set|VecDeque)<")
# `extern crate` makes it work in a crate that does without the standard library. It has no `use`,
# which in the edition of 2015 would not find that name.
_PROBE = (
    "{{ extern crate std as kourai; "
    "static SEEN: kourai::sync::atomic::AtomicBool = kourai::sync::atomic::AtomicBool::new(false); "
    "if !SEEN.swap(true, kourai::sync::atomic::Ordering::Relaxed) {{ "
    'if let kourai::result::Result::Ok(path) = kourai::env::var("KOURAI_HITS") {{ '
    "let file = kourai::fs::OpenOptions::new().append(true).open(path); "
    'let _ = file.map(|mut f| kourai::io::Write::write_all(&mut f, b"{number}\\n")); }} }} }}; '
)
# The variable is read once, since the function may be called very often.
_FAULT = (
    "let kourai_fault = { extern crate std as kourai; "
    "static KNOWN: kourai::sync::atomic::AtomicU32 = kourai::sync::atomic::AtomicU32::new(0); "
    "let relaxed = kourai::sync::atomic::Ordering::Relaxed; "
    "if KNOWN.load(relaxed) == 0 { "
    'let number = kourai::env::var("KOURAI_FAULT").unwrap_or_default(); '
    "KNOWN.store(number.parse().unwrap_or(0), relaxed); } "
    "KNOWN.load(relaxed) }; "
)
_JUMPS = ("return_expression", "break_expression", "continue_expression")


class Rust(Language):
    """Rust, with test modules and doctests as a source file's own tests."""

    name = "Rust"
    ecosystem = "rust"
    suffixes = (".rs",)
    manifests = ("Cargo.toml",)
    test_file = re.compile(r"(^|/|_)tests?\.rs$|(^|/)tests/[^/]*\.rs$")
    test_style = "an integration test, which can use only what the crate exports"
    front_file = "src/lib.rs"

    functions = frozenset({"function_item"})
    scopes = frozenset({"impl_item", "trait_item", "mod_item"})
    blocks = frozenset({"source_file", "block", "declaration_list"})
    attributes = frozenset({"attribute_item"})
    declarations = frozenset(
        {
            *scopes,
            "struct_item",
            "enum_item",
            "type_item",
            "const_item",
            "static_item",
            "function_signature_item",
        }
    )
    inert = frozenset({"line_comment", "block_comment", "empty_statement", "lifetime"})
    imports = frozenset({"use_declaration"})
    numbers = frozenset({"integer_literal", "float_literal"})
    strings = frozenset({"string_literal"})
    booleans = frozenset({"boolean_literal"})
    operations = frozenset({"binary_expression", "compound_assignment_expr"})

    is_compiled = True
    declares_its_files = True
    has_features = True
    debugging_aid = re.compile(r"(\bDebug|Error\b.* as [\w:]*Display)\.fmt$")
    entry_points = ("main",)
    build_error = re.compile(r"could not compile|Couldn't compile the test")
    asks_if_tested = re.compile(r"cfg!\((not\()?test\b|cfg\(not\(test\b|KOURAI_[A-Z]")
    fault_count = 3
    settled_fault_count = 2
    # Nobody opens the copy in a debugger, and writing for one takes a third of each build.
    quick_builds = (("CARGO_PROFILE_DEV_DEBUG", "0"), ("CARGO_PROFILE_TEST_DEBUG", "0"))

    def grammar(self, path: str) -> object:
        import tree_sitter_rust

        return tree_sitter_rust.language()

    def is_inert(self, node: Node) -> bool:
        is_for_docs = node.type == "inner_attribute_item" and text(node).startswith("#![doc(")
        return is_for_docs or super().is_inert(node)

    def is_declaration(self, node: Node) -> bool:
        is_an_export = node.type in self.imports and text(node).startswith("pub ")
        return is_an_export or super().is_declaration(node)

    def is_statement(self, node: Node, parent: Node) -> bool:
        if parent.type == "match_arm":
            return node == parent.child_by_field_name("value") and node.type != "block"
        return node.type not in ("attribute_item", "label") and super().is_statement(node, parent)

    def is_traceable(self, node: Node, function: Function | None) -> bool:
        if not function or node.type.endswith(("_item", "use_declaration")):
            return False
        while node.parent and node != function.node:
            if node.type in ("const_item", "static_item", "const_block"):
                return False
            node = node.parent
        return not any(token.text == "const" for token in function.signature[:8])

    def whole(self, node: Node) -> tuple[int, int]:
        attributes = [each for each in _preamble(node) if each.type == "attribute_item"]
        start = attributes[0].start_byte if attributes else node.start_byte
        return start, node.end_byte

    def name_of(self, node: Node) -> str:
        if node.type != "impl_item":
            return super().name_of(node)
        parts = (node.child_by_field_name("type"), node.child_by_field_name("trait"))
        return " as ".join(_LIFETIME.sub("", text(part)) for part in parts if part)

    def is_private(self, function: Function) -> bool:
        is_public = any(child.type == "visibility_modifier" for child in function.node.children)
        is_of_a_trait = any(each.type == "trait_item" for each in ancestors(function.node))
        return self.is_called_by_name(function) and not (is_public or is_of_a_trait)

    def wrapped_by(self, node: Node, source: ParsedFile) -> list[Node] | None:
        # The semicolon that rustfmt puts after a jump discards no value.
        if node.type == "expression_statement" and node.children[0].type in _JUMPS:
            return node.named_children
        if node.type == "use_list":  # rustfmt sorts it
            return sorted(node.named_children, key=text)
        return super().wrapped_by(node, source)

    def is_internal(self, name: str, source: ParsedFile) -> bool:
        # A variant, and a method of a trait, are public without saying so.
        owners = (each.name for each in source.functions if each.short_name == name)
        is_a_struct = f"struct {name}".encode() in source.data
        if not (name[:1].islower() or is_a_struct) or any(" as " in owner for owner in owners):
            return False
        return not re.search(rf"\bpub (\w+ )*{name}\b".encode(), source.data)

    def is_called_by_name(self, function: Function) -> bool:
        has_attributes = function.start != function.node.start_byte
        is_in_a_trait = " as " in function.name
        return not (is_in_a_trait or has_attributes or function.name in self.entry_points)

    def runner(self, package: Package, python: Path) -> Runner:
        command = "cargo test --workspace" if package.is_workspace else "cargo test"
        if package.features:
            command += f" --features {','.join(each.name for each in package.features)}"
        return CargoRunner(python, command, self.name, "--no-fail-fast", features=package.features)

    def test_name(self, node: Node) -> str:
        is_test = node.type in self.functions and _has_attribute(node, _TEST_ATTRIBUTE)
        return self.name_of(node) if is_test else ""

    def names_in_id(self, test: str) -> Iterator[str]:
        if " - " not in test:  # a doctest is named after the item that it documents
            yield from super().names_in_id(test)

    def new_test_file(
        self,
        stem: str,
        folder: PurePosixPath,
        package: PurePosixPath,
        nearest: PurePosixPath | None,
    ) -> PurePosixPath:
        return package / "tests" / f"{stem}_spec.rs"

    def plan_for_file(
        self, path: PurePosixPath, package: PurePosixPath, tests: Sequence[TestDefinition]
    ) -> Plan:
        file = path.relative_to(package)
        return Plan.only(["::".join((str(file), *each.full_name)) for each in tests])

    def is_own_test(self, node: Node) -> bool:
        if node.type not in _MAY_BE_FOR_TESTS:
            return False
        if node.type == "function_item" and _has_attribute(node, _TEST_ATTRIBUTE):
            return True
        return _has_attribute(node, _ONLY_FOR_TESTS)

    def own_tests(self, source: ParsedFile) -> Iterator[OwnTests]:
        end_of_last_test = 0
        for node in descendants(source.root):
            if node.start_byte < end_of_last_test:
                continue
            if self.is_own_test(node):
                start, end_of_last_test = self.whole(node)
                tokens = [token.text for token in source.tokens(node)]
                attributes = source.data[start : node.start_byte].decode(errors="replace").split()
                key = self.name_of(node) or text(node)
                is_outermost = node.parent == source.root
                yield OwnTests(key, start, end_of_last_test, (*attributes, *tokens), is_outermost)
            elif node.type.endswith("_item") and self.name_of(node):
                yield self._documentation(source, node)
        yield from _module_documentation(source)

    def crashed(self, failure: str) -> bool:
        return not re.search(r"assertion|did not panic", failure)

    def with_test_settings(self, path: str, target: bytes, donor: bytes) -> bytes:
        if PurePosixPath(path).name != "Cargo.toml":
            return target
        try:
            return with_keys_of(target, donor, _TEST_KEYS)
        except ValueError:
            return target  # cargo will say what is wrong with the file

    def probe(self, statement: Statement, number: int) -> list[Splice]:
        probe = _PROBE.format(number=number)
        # Where the statement is compiled out, a probe left behind could end its block for it.
        attributes = map(text, _preamble(statement.node))
        probe = "".join(each for each in attributes if each.startswith("#[cfg(")) + probe
        if statement.node.parent and statement.node.parent.type == "match_arm":
            return [insertion(statement.start, "{ " + probe), insertion(statement.end, " }")]
        return [insertion(statement.start, probe)]

    def emptied(self, function: Function) -> list[Splice]:
        result = text(function.node.child_by_field_name("return_type"))
        value = "Default::default()"
        if re.match(r"[\w:]*Result\b", result):
            value = f"Ok({value})"
        return [_returning(function, value)]

    def fixed_answers(self, function: Function) -> list[Splice]:
        result = _PLAIN_RESULT.fullmatch(text(function.node.child_by_field_name("return_type")))
        if not result:
            return []
        values = ['"x".into()', '"y".into()'] if result["text"] else ["false", "true"]
        if result["number"]:
            values = [f"{digit} as {result['number']}" for digit in (1, 2)]
        wrapper = "Some" if result["option"] else "Ok" if result["result"] else ""
        return [_returning(function, f"{wrapper}({v})" if wrapper else v) for v in values]

    def empty_answer(self, function: Function) -> list[Splice]:
        result = text(function.node.child_by_field_name("return_type"))
        return [_returning(function, "Default::default()")] if _COLLECTION.match(result) else []

    def given_back(self, function: Function) -> list[Splice]:
        first = function.first_parameter
        result = text(function.node.child_by_field_name("return_type"))
        is_possible = first.type and (
            first.type == result or (first.type, result) == ("&str", "String")
        )
        return [_returning(function, f"{first.name}.into()")] if is_possible else []

    def calling_first(
        self, function: Function, callee: Function, arguments: list[Parameter]
    ) -> list[Splice]:
        may_write = "&mut self" in text(function.node.child_by_field_name("parameters"))
        if callee.is_async or not may_write:
            return []
        given = [
            f"&{each.name}" if each.type.startswith("&") else f"{each.name}.clone()"
            for each in arguments
        ]
        step = f" let _ = self.{callee.short_name}({', '.join(given)});"
        return [insertion(function.body.start_byte + 1, step)]

    def as_released(self, data: bytes) -> bytes:
        data = _DEBUG_ASSERTION.sub(b"_ = stringify!", data)  # this takes any code, and runs none
        data = _STEP_FOR_TESTS.sub(b"#[cfg(any())]", data)
        return data.replace(b"cfg!(debug_assertions)", b"false")

    def switched(self, function: Function, number: int, body: str) -> str:
        return f"if kourai_fault == {number} {{ return {body}; }}"

    def reading_the_switch(self, source: ParsedFile, functions: list[Function]) -> list[Splice]:
        quiet = [insertion(each.node.start_byte, "#[allow(warnings)] ") for each in functions]
        return [*quiet, *(insertion(each.body.start_byte + 1, _FAULT) for each in functions)]

    def compiler_plugin(self, path: str, read: Callable[[str], bytes]) -> str:
        place = self.manifest_above(path, read)
        manifest = read(str(place)) if place else b""
        is_its_build_script = place is not None and path == str(place.with_name("build.rs"))
        runs_in_the_build = is_its_build_script or _IS_PROCEDURAL_MACRO.search(manifest)
        return Crate.read(manifest).name if runs_in_the_build else ""

    def declares(self, manifest: bytes, feature: str) -> bool:
        return feature in Crate.read(manifest).features

    def features_around(
        self, source: ParsedFile, lines: Collection[int], read: Callable[[str], bytes]
    ) -> Iterator[Feature]:
        return features_around(source, lines, read)

    def _documentation(self, source: ParsedFile, item: Node) -> OwnTests:
        """The doc comment of an item, or the place where it would begin."""
        holder = item.parent.parent if item.parent else None
        key = f"doc {self.name_of(holder) if holder else ''} {item.type} {self.name_of(item)}"
        comments = [each for each in _preamble(item) if text(each).startswith("///")]
        if not comments:
            start, _ = self.whole(item)
            return OwnTests(key, start, start, ())
        return _doctests(key, source, comments)


def _returning(function: Function, value: str) -> Splice:
    return insertion(function.body.start_byte + 1, f" if true {{ return {value}; }}")


def _module_documentation(source: ParsedFile) -> Iterator[OwnTests]:
    comments = [each for each in source.root.children if text(each)[:3] in ("//!", "/*!")]
    if comments:
        yield _doctests("doc", source, comments)


def _doctests(key: str, source: ParsedFile, comments: list[Node]) -> OwnTests:
    start = comments[0].start_byte
    end = comments[-1].end_byte
    examples = _FENCED.findall(source.data[start:end].decode(errors="replace"))
    return OwnTests(key, start, end, tuple(" ".join(each.split()) for each in examples))


def _preamble(node: Node) -> list[Node]:
    """The attributes and comments that stand directly before a node."""
    found: list[Node] = []
    earlier = node.prev_named_sibling
    while earlier and earlier.type in BEFORE_AN_ITEM:
        found.insert(0, earlier)
        earlier = earlier.prev_named_sibling
    return found


def _has_attribute(node: Node, pattern: re.Pattern[str]) -> bool:
    return any(pattern.match(text(each)) for each in _preamble(node))
