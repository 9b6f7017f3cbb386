"""Finds new reads of a field that only the tests' own objects have."""

import re

from kourai_tui.events import Mark
from kourai_tui.forge.store import Store
from kourai_tui.proof import reach
from kourai_tui.proof.languages import roles
from kourai_tui.proof.languages.language import descendants, text
from kourai_tui.proof.languages.source import Statement
from kourai_tui.proof.shape import Shape, source_of

# `user.tier`, `(user as any).tier` and `getattr(user, "tier", None)`.
_READ = re.compile(
    r"""(?<![\w.])(?P<owner>\w+)(?:(?: as [^()]+\))?\??\.|, ["'])(?P<field>\w+)\b(?!\(| = )"""
)
_DECLARATIONS = (
    "class_definition",
    "class_declaration",
    "interface_declaration",
    "type_alias_declaration",
)
# With any of these, an object may have fields that the text of its type does not show.
_OPEN_ENDED = re.compile(
    r"^class \w+\(\w|^type \w+ = (?!\{[^&]*$)|\bextends\b|\[\w+(:| in) "
    r"|__getattr|setattr\(|__dict__|Object\.assign"
)
_MOST_FILES = 40


def invented_fields(store: Store, tip: str, shape: Shape) -> list[Mark]:
    """The new reads of a parameter's field that its declared type lacks. It blocks.

    A new test names the field, and nothing else in the project does, the docs included.
    """
    marks = []
    for statement in shape.statements:
        for field, type_name in _new_reads(statement, shape).items():
            users = reach.naming(store, tip, [field]).keys() - {statement.path}
            is_of_the_tests = all(roles.role(path) == "test" for path in users)
            if is_of_the_tests and _is_closed_type(type_name, store, tip):
                note = f"{type_name} has no field {field}, which only the tests give it"
                marks.append(Mark(statement.path, statement.lines[0], note))
    return marks


def _new_reads(statement: Statement, shape: Shape) -> dict[str, str]:
    """The fields that the file only ever reads, each with the type of the parameter."""
    source = statement.source
    if source.language.is_compiled or not statement.function:
        return {}
    types = {each.name: each.type.lstrip(": ") for each in statement.function.parameters}
    code = text(source.root)
    found = {}
    for owner, field in _READ.findall(statement.own_text):
        if types.get(owner, "").isidentifier() and field in shape.words_of_edited_tests:
            is_new = field.encode() not in shape.comparisons[source.path].old.data
            if is_new and not re.search(rf"\b{field}\b", _READ.sub("", code)):
                found[field] = types[owner]
    return found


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
