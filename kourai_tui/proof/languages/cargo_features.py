"""Finds the Cargo features without which some lines of a crate are not compiled."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any

from kourai_tui.proof.languages.language import Feature, descendants, text
from kourai_tui.proof.languages.source import ParsedFile, parse

if TYPE_CHECKING:
    from tree_sitter import Node

Read = Callable[[str], bytes]
BEFORE_AN_ITEM = ("attribute_item", "line_comment", "block_comment")
_CONDITION = re.compile(r"#!?\[cfg\(")
_NEGATED = re.compile(r"\bnot\s*\((?:[^()]|\([^()]*\))*\)")
_FEATURE = re.compile(r'\bfeature\s*=\s*"([^"]+)"')


@dataclass(frozen=True)
class Crate:
    """What a `Cargo.toml` says of features.

    Attributes:
        features: Those that it declares, and its optional dependencies that serve as one.
        default_features: Those that are on unless they are turned off.
        required: For a file of tests, those without which it is not built.
    """

    name: str = ""
    features: frozenset[str] = frozenset()
    default_features: frozenset[str] = frozenset()
    required: Mapping[str, list[str]] = field(default_factory=dict)

    @staticmethod
    def read(manifest: bytes) -> Crate:
        """The crate. A faulty manifest has no features, and cargo will say what is wrong."""
        try:
            table = tomllib.loads(manifest.decode("utf-8-sig"))
            declared = table.get("features", {})
            return Crate(
                str(table.get("package", {}).get("name", "")),
                frozenset({*declared, *_optional_dependencies(table)}),
                _turned_on_by("default", declared),
                dict(map(_required_by, table.get("test", ()))),
            )
        except (ValueError, TypeError, AttributeError):
            return Crate()


def _optional_dependencies(table: Mapping[str, Any]) -> Iterator[str]:
    """Those that serve as a feature, which one does not if a feature names it with `dep:`."""
    named = {each for turned_on in table.get("features", {}).values() for each in turned_on}
    for section in (table, *table.get("target", {}).values()):
        for name, wanted in section.get("dependencies", {}).items():
            if isinstance(wanted, dict) and wanted.get("optional") and f"dep:{name}" not in named:
                yield name


def _turned_on_by(feature: str, declared: Mapping[str, list[str]]) -> frozenset[str]:
    found: set[str] = set()
    pending = [feature]
    while pending:
        name = pending.pop().partition("/")[0]
        if name not in found:
            found.add(name)
            pending += declared.get(name, ())
    return frozenset(found)


def _required_by(test: Mapping[str, Any]) -> tuple[str, list[str]]:
    file = test.get("path", f"tests/{test.get('name')}.rs")
    return file, list(map(str, test.get("required-features", ())))


def features_around(source: ParsedFile, lines: Collection[int], read: Read) -> Iterator[Feature]:
    """The features that are off by default, and that these lines of a file need. It blocks."""
    manifest = source.language.manifest_above(source.path, read) if lines else None
    if not manifest:
        return
    folder = manifest.parent
    crate = Crate.read(read(str(manifest)))
    names = list(crate.required.get(str(PurePosixPath(source.path).relative_to(folder)), ()))
    for condition in (*_conditions_on(source, lines), *_conditions_on_module(source, read)):
        named = _FEATURE.findall(_NEGATED.sub("", condition))
        if "cfg(any(" not in condition:
            names += named
        elif crate.default_features.isdisjoint(named):
            names += named[:1]
    for name in crate.features.intersection(names) - crate.default_features:
        yield Feature(name, str(folder))


def _conditions_on(source: ParsedFile, lines: Collection[int]) -> Iterator[str]:
    """The `cfg` attributes of all that holds one of the lines."""
    for node in descendants(source.root):
        if node.type.endswith("attribute_item") and _CONDITION.match(text(node)):
            first = node.start_point[0] + 1
            last = _governed_by(node).end_point[0] + 1
            if any(first <= line <= last for line in lines):
                yield "".join(text(node).split())


def _governed_by(attribute: Node) -> Node:
    if attribute.type == "inner_attribute_item":
        return attribute.parent or attribute
    node = attribute
    while node.type in BEFORE_AN_ITEM and node.next_named_sibling:
        node = node.next_named_sibling
    return node


def _conditions_on_module(source: ParsedFile, read: Read) -> Iterator[str]:
    """The `cfg` attributes of the `mod` lines that bring the file in."""
    path = PurePosixPath(source.path)
    module = path.parent if path.name == "mod.rs" else path.with_suffix("")
    folder = module.parent
    for candidate in (folder / "mod.rs", folder / "lib.rs", folder / "main.rs", f"{folder}.rs"):
        if str(candidate) == source.path:
            continue
        parent = parse(source.language, str(candidate), read(str(candidate)))
        lines = [
            node.start_point[0] + 1
            for node in descendants(parent.root)
            if node.type == "mod_item" and source.language.name_of(node) == module.name
        ]
        if lines:
            yield from _conditions_on(parent, lines)
            if PurePosixPath(candidate).name not in ("lib.rs", "main.rs"):
                yield from _conditions_on_module(parent, read)
            return
