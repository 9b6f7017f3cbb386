"""Finds new reads of a field that only the tests' own objects have."""

from __future__ import annotations

import re
from collections import Counter
from typing import TYPE_CHECKING

from kourai_tui.events import Mark
from kourai_tui.forge.store import Store
from kourai_tui.proof import reach
from kourai_tui.proof.languages import roles
from kourai_tui.proof.languages.language import descendants, text
from kourai_tui.proof.parts import Part
from kourai_tui.proof.shape import Shape, source_of

if TYPE_CHECKING:
    from tree_sitter import Node

# `user.tier`, `(user as any).tier` and `getattr(user, "tier", None)`.
_READS = (
    re.compile(r"\(?(?P<owner>\w+)(?: as [^()]+\))?\??\.(?P<field>\w+)"),
    re.compile(r"""getattr\((?P<owner>\w+), ["'](?P<field>\w+)["'].*"""),
)
_MAY_READ = ("attribute", "member_expression", "call")
_TYPE_NAME = re.compile(r"""[: "']*(?:Optional\[)?(\w+)(?: \| (?:None|null|undefined))*[]"']*""")
_DECLARATIONS = (
    "class_definition",
    "class_declaration",
    "interface_declaration",
    "type_alias_declaration",
)
# With any of these, an object may have fields that the text of its type does not show.
_OPEN_ENDED = re.compile(
    r"^class \w+\(\s*\w|^type \w+ = (?!\{[^&]*$)|\bextends\b|\[\w+(:| in) "
    r"|__getattr|setattr\(|__dict__|Object\.assign"
)
_MOST_FILES = 40


def invented_fields(store: Store, tip: str, shape: Shape) -> list[Mark]:
    """The new reads of a parameter's field that its declared type lacks. It blocks.

    A new test names the field, and nothing else in the project does, the docs included.
    """
    marks = []
    for part in shape.parts:
        for field, type_name in _new_reads(part, shape).items():
            users = reach.naming(store, tip, [field]).keys() - {part.path}
            is_of_the_tests = all(roles.role(path) == "test" for path in users)
            if is_of_the_tests and _is_closed_type(type_name, store, tip):
                note = f"{type_name} has no field {field}, which only the tests give it"
                marks.append(Mark(part.path, part.line, note))
    return marks


def _new_reads(part: Part, shape: Shape) -> dict[str, str]:
    """The new fields that a test names and the file only reads, with the parameters' types."""
    function = part.function
    if part.source.language.is_compiled or not function:
        return {}
    types = {each.name: _TYPE_NAME.fullmatch(each.type) for each in function.parameters}
    if not any(types.values()):
        return {}
    old_file = shape.comparisons[part.path].old.data
    reads = list(filter(None, map(_as_a_read, descendants(function.node))))
    times_read = Counter(read["field"] for read in reads)
    found = {}
    for read in reads:
        field = read["field"]
        declared = types.get(read["owner"])
        if declared and field in shape.words_of_edited_tests and field.encode() not in old_file:
            mentions = re.findall(rf"\b{field}\b", text(part.source.root))
            if len(mentions) == times_read[field]:
                found[field] = declared[1]
    return found


def _as_a_read(node: Node) -> re.Match[str] | None:
    """The owner and the field, if the node reads one, and does not call or assign it."""
    if node.type not in _MAY_READ or not node.parent:
        return None
    use = "left" if "assignment" in node.parent.type else "function"
    if node == node.parent.child_by_field_name(use):
        return None
    return next(filter(None, (each.fullmatch(text(node)) for each in _READS)), None)


def _is_closed_type(name: str, store: Store, tip: str) -> bool:
    """Whether the project declares one type of that name, whose text shows all its fields."""
    paths = [path for path in reach.naming(store, tip, [name]) if roles.role(path) == "source"]
    if len(paths) > _MOST_FILES:
        return False
    sources = filter(None, (source_of(path, store.show(tip, path)) for path in paths))
    declarations = [
        text(node)
        for source in sources
        for node in descendants(source.root)
        if node.type in _DECLARATIONS and text(node.child_by_field_name("name")) == name
    ]
    return len(declarations) == 1 and not _OPEN_ENDED.search(declarations[0])
