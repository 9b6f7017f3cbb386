"""Reads the packages of a Go module in one tree, and makes copies of them under other paths."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from kourai_tui.forge.store import Entry, Store
from kourai_tui.proof.examples.compiled.callers import Definition
from kourai_tui.proof.examples.compiled.harness import CannotCompareError
from kourai_tui.proof.languages.known import BY_ECOSYSTEM
from kourai_tui.proof.languages.language import (
    Splice,
    descendants,
    insertion,
    replacement,
    spliced,
    text,
)
from kourai_tui.proof.languages.source import ParsedFile, parse

if TYPE_CHECKING:
    from tree_sitter import Node

HELPER = "kourai_examples"
_MODULE = re.compile(rb'(?m)^module\s+"?([^\s"]+)')
_IGNORED = re.compile(rb"(?m)^//(go:build| \+build) ignore\b")
_PACKAGE = re.compile(rb"(?m)^package\s+(\w+)")


class GoModule:
    """One version of a module. Its methods block, and name a package by its folder.

    Attributes:
        folder: That of `go.mod`, from the top of the project.
        name: Its import path.
    """

    def __init__(self, store: Store, tree: str, folder: str, name: str) -> None:
        self.folder = folder
        self.name = name
        self._store = store
        self._files: dict[str, dict[str, Entry]] = defaultdict(dict)
        self._texts: dict[str, dict[str, bytes]] = {}
        self._sources: dict[str, list[ParsedFile]] = {}
        for path, entry in store.entries(tree).items():
            self._files[posixpath.dirname(path)][path] = entry

    @classmethod
    def around(cls, store: Store, tree: str, path: str) -> "GoModule":
        """The innermost module that holds the file."""
        folder = path
        while folder:
            folder = posixpath.dirname(folder)
            if found := _MODULE.search(store.show(tree, posixpath.join(folder, "go.mod"))):
                return cls(store, tree, folder, found[1].decode(errors="replace"))
        raise CannotCompareError("the changed code is in no Go module")

    def import_path(self, folder: str) -> str:
        """What the package is imported by."""
        within = posixpath.relpath(f"/{folder}", f"/{self.folder}")
        return posixpath.normpath(f"{self.name}/{within}")

    def package_name(self, folder: str) -> str:
        """The name in the package's clause."""
        return text(_clause(self.sources(folder)[0]).named_children[0])

    def has_tests(self, folder: str) -> bool:
        """Whether the folder is a package of this module, with tests."""
        is_within = f"/{folder}/".startswith(posixpath.join("/", self.folder, ""))
        has_tests = any(path.endswith("_test.go") for path in self._files[folder])
        return is_within and has_tests and bool(self.sources(folder))

    def sources(self, folder: str) -> list[ParsedFile]:
        """The package's files, without its tests."""
        if folder not in self._sources:
            go = BY_ECOSYSTEM["go"]
            found = [parse(go, path, data) for path, data in self._texts_of(folder).items()]
            self._sources[folder] = found
        return self._sources[folder]

    def declarations(self, folders: Iterable[str]) -> list[Definition]:
        """All that these packages declare."""
        sources = [source for folder in sorted(folders) for source in self.sources(folder)]
        return [each for source in sources for each in _declarations(source)]

    def leading_to_changes(self, folder: str, old: "GoModule", new: "GoModule") -> set[str]:
        """The package, those that it needs and that differ, and those on the way to them."""
        imports = {}
        waiting = [folder]
        while waiting:
            each = waiting.pop()
            if each not in imports:
                imports[each] = self._imported_folders(each)
                waiting += imports[each]
        found = {folder, *(each for each in imports if old._code(each) != new._code(each))}
        while more := {each for each in imports if imports[each] & found} - found:
            found |= more
        return found

    def copies(
        self, folders: Collection[str], version: str, offering: str, functions: Sequence[str]
    ) -> dict[str, bytes | Entry]:
        """The files of a copy of each package, in a folder within it. Copies import each other.

        That of the package `offering` hands its types and `functions` to the helper's `version`.
        """
        subfolder = f"kourai_{version.lower()}"
        moved = set(map(self.import_path, folders))
        files: dict[str, bytes | Entry] = {}
        for folder in filter(self.sources, folders):
            copy = posixpath.join(folder, subfolder)
            for path, entry in self._other_files(folder):
                files[posixpath.join(copy, posixpath.relpath(f"/{path}", f"/{folder}"))] = entry
            package = self.package_name(folder)
            package = "kourai_main" if package == "main" else package  # which cannot be imported
            for source in self.sources(folder):
                splices = [replacement(_clause(source).named_children[0], package)]
                for node in _import_paths(source):
                    if text(node)[1:-1] in moved:
                        splices.append(replacement(node, f'"{text(node)[1:-1]}/{subfolder}"'))
                offers = list(_offers(source, functions)) if folder == offering else []
                if offers:
                    lines = "".join(f"{HELPER}.{version}.{offer}\n" for offer in offers)
                    splices.append(importing_helper(source, self))
                    splices.append(insertion(len(source.data), f"\nfunc init() {{\n{lines}}}\n"))
                data = spliced(source.data, splices)
                content = self._files[folder][source.path] if data == source.data else data
                files[f"{copy}/{posixpath.basename(source.path)}"] = content
            files[f"{copy}/zzkourai.go"] = (
                f'package {package}\nimport "{self.name}/{HELPER}"\n'
                f"func init() {{ {HELPER}.ForgetFlags() }}\n"
            ).encode()
        return files

    def _code(self, folder: str) -> dict[str, Entry]:
        files = self._files[folder].items()
        return {path: entry for path, entry in files if re.search(r"(?<!_test)\.go$", path)}

    def _texts_of(self, folder: str) -> dict[str, bytes]:
        if folder not in self._texts:
            entries = self._code(folder)
            blobs = self._store.read(entries.values())
            texts = {path: blobs.get(entry.sha, b"") for path, entry in entries.items()}
            self._texts[folder] = {
                path: data
                for path, data in texts.items()
                if _PACKAGE.search(data) and not _IGNORED.search(data)
            }
        return self._texts[folder]

    def _imported_folders(self, folder: str) -> set[str]:
        """Those of the module's packages whose paths are in the package's text."""
        quoted = re.compile(rf'"{re.escape(self.name)}(/[^"\s]*)?"'.encode())
        texts = self._texts_of(folder).values()
        tails = {tail.decode(errors="replace") for data in texts for tail in quoted.findall(data)}
        return {f"{self.folder}{tail}".strip("/") for tail in tails}

    def _other_files(self, folder: str) -> Iterator[tuple[str, Entry]]:
        """What the package may build in besides Go: C, assembly and embedded files."""
        embeds = any(b"//go:embed" in source.data for source in self.sources(folder))
        below = posixpath.join(folder, "")
        for each, files in self._files.items():
            if each == folder or (embeds and each.startswith(below)):
                for path, entry in files.items():
                    if not path.endswith((".go", "go.mod", "go.work")):
                        yield path, entry


def importing_helper(source: ParsedFile, module: GoModule) -> Splice:
    """The edit that makes a file import the package that records and replays."""
    return insertion(_clause(source).end_byte, f'; import "{module.name}/{HELPER}"')


def _clause(source: ParsedFile) -> "Node":
    for node in source.root.children:
        if node.type == "package_clause" and node.named_children:
            return node
    raise CannotCompareError(f"{source.path} could not be read")


def _import_paths(source: ParsedFile) -> Iterator["Node"]:
    for declaration in source.root.children:
        if declaration.type == "import_declaration":
            for node in descendants(declaration):
                if path := node.child_by_field_name("path"):
                    yield path


def _declarations(source: ParsedFile) -> Iterator[Definition]:
    for function in source.functions:
        if function.node.parent == source.root:
            yield Definition(frozenset({function.short_name}), function.node, source, function)
    for node in source.root.children:
        if node.type == "type_declaration":
            for each in node.named_children:
                if name := text(each.child_by_field_name("name")):
                    yield Definition(frozenset({name}), each, source)
        elif node.type in ("const_declaration", "var_declaration"):
            specs = [each for each in descendants(node) if each.type in ("const_spec", "var_spec")]
            names = {text(name) for each in specs for name in each.children_by_field_name("name")}
            yield Definition(frozenset(names - {"_", ","}), node, source)


def _offers(source: ParsedFile, functions: Sequence[str]) -> Iterator[str]:
    """The calls that make a file's types, and these of its functions, known to the helper."""
    for each in _declarations(source):
        node = each.node
        name = text(node.child_by_field_name("name"))
        if each.function and each.function.name in functions:
            receiver = node.child_by_field_name("receiver")
            parts = receiver.children if receiver else []
            owners = [part.child_by_field_name("type") for part in parts]
            owner = "".join(f"({text(part)})." for part in owners if part)
            # Files for two systems may each have the function.
            numbers = [at for at, other in enumerate(functions) if other == each.function.name]
            yield from (f"Function({number}, {owner}{name})" for number in numbers)
        elif node.type == "type_spec" and not node.child_by_field_name("type_parameters"):
            kind = node.child_by_field_name("type")
            if kind and kind.type != "interface_type" and name != "_":
                yield f"Type((*{name})(nil))"
