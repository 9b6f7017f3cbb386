"""Finds what new code keeps and never acts on. Tests can read it back, and still nothing works."""

import re
from collections.abc import Iterator

from kourai_tui.events import Mark
from kourai_tui.forge.store import Store
from kourai_tui.proof import reach
from kourai_tui.proof.languages import roles
from kourai_tui.proof.languages.language import descendants, text
from kourai_tui.proof.languages.source import Function, Statement, words_of
from kourai_tui.proof.parts import Part
from kourai_tui.proof.shape import Shape
from kourai_tui.proof.unchecked_code import only_raises

_STORES = re.compile(r"\w+\.(?P<name>#?\w+)(\[[^]]*\])? = ")
_BEGINS_EMPTY = re.compile(r"(const |let )?(?P<name>\w+)(: [^=]+)? = (\[\]|\{\}|set\(\));?$")
_ALL_ARGUMENTS = ("locals", "vars", "arguments")
_BASES = ("argument_list", "class_heritage")


def idle_state(store: Store, tip: str, shape: Shape) -> list[Mark]:
    """The new fields and options that no code reads, and collections that none fills. It blocks."""
    return [
        *_unread_fields(store, tip, shape),
        *_unread_options(shape),
        *_unfilled_collections(shape),
    ]


def _unread_fields(store: Store, tip: str, shape: Shape) -> Iterator[Mark]:
    stores: dict[str, Statement] = {}
    for statement in shape.statements:
        source = statement.source
        if found := _STORES.match(text(statement.node)):
            name = found["name"]
            is_new = name.encode() not in shape.comparisons[source.path].old.data
            if is_new and source.language.is_internal(name, source):
                stores.setdefault(name, statement)
    mentions = reach.naming(store, tip, stores)
    for name, statement in stores.items():
        files = {path for path in mentions if name in mentions[path]}
        is_local = all(roles.role(path) != "source" for path in files - {statement.path})
        is_tested = any(name.encode() in diff.new for diff in shape.tests)
        if is_local and is_tested and not _is_read(name, statement):
            yield Mark(statement.path, statement.lines[0], f"only tests read the new field {name}")


def _is_read(name: str, store: Statement) -> bool:
    """Whether any code of the file does more with the field than assign to it."""
    use = re.compile(rf"[.\"']{re.escape(name)}\b(?!(\[[^]]*\])? = )")
    return any(use.search(text(each.node)) for each in store.source.outside_functions)


def _unread_options(shape: Shape) -> Iterator[Mark]:
    """The new options that a function picks out of an object, or tests pass, to no effect."""
    for part in shape.parts:
        function = part.function
        if not function or only_raises(part):
            continue
        if _may_follow_another(function) or _may_hand_all_on(function):
            continue
        old = shape.comparisons[part.path].old
        for name in _options_of(function, shape):
            is_read = re.search(rf"\b{re.escape(name)}\b", text(function.body))
            if name not in old.words and not is_read:
                yield Mark(part.path, part.line, f"{part.name} never reads its option {name}")


def _options_of(function: Function, shape: Shape) -> Iterator[str]:
    """The names in a pattern such as `{ limit }`, and the keywords that new tests call it with."""
    parameters = function.node.child_by_field_name("parameters")
    callee = re.escape(function.name.removesuffix(".__init__").rpartition(".")[2])
    for node in descendants(parameters) if parameters else ():
        if node.type == "shorthand_property_identifier_pattern":
            yield text(node)
        elif node.type.endswith("default_parameter"):
            name = text(node.child_by_field_name("name"))
            call = re.compile(rf"\b{callee}\(.*\b{re.escape(name)}=")
            if any(call.search(text(test.node)) for test in shape.edited_tests):
                yield name


def _may_hand_all_on(function: Function) -> bool:
    """Whether it uses its arguments without naming them, or names some to leave them out."""
    has_rest = "..." in text(function.node.child_by_field_name("parameters"))
    return has_rest or not words_of(function.code).isdisjoint(_ALL_ARGUMENTS)


def _may_follow_another(function: Function) -> bool:
    """Whether a base class or a decorator may be the reason for its parameters."""
    holder = function.node.parent.parent if function.node.parent else None
    has_base = holder and any(each.type in _BASES for each in holder.children)
    return bool(has_base) or function.start != function.node.start_byte


def _unfilled_collections(shape: Shape) -> Iterator[Mark]:
    for part in shape.new_functions:
        for statement in part.statements:
            found = _BEGINS_EMPTY.match(text(statement.node))
            if not found:
                continue
            name = found["name"]
            others = [each for each in part.statements if each != statement]
            users = [each for each in others if name in each.words]
            is_shared = any(_is_within(inner, part) for inner in part.source.functions)
            if len(users) == 1 and not is_shared and _only_reports(name, users[0]):
                yield Mark(part.path, statement.lines[0], f"nothing is ever put in {name}")


def _is_within(inner: Function, part: Part) -> bool:
    return inner.name.startswith(f"{part.name}.")


def _only_reports(name: str, statement: Statement) -> bool:
    """Whether it returns the collection or its length, with no function that could fill it."""
    code = text(statement.node)
    may_fill = re.search(rf"=>|\bfunction\b|\blambda\b|\b{name}\.\w+\(", code)
    lists = [each for each in descendants(statement.node) if each.type.startswith("argument")]
    calls = [text(each.parent) for each in lists if re.search(rf"\b{name}\b", text(each))]
    return code.startswith("return") and not may_fill and set(calls) <= {f"len({name})"}
