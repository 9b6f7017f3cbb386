"""Finds a new function that is missing from the table through which all its like are reached."""

from kourai_tui.events import Mark
from kourai_tui.forge.store import Store
from kourai_tui.proof import reach
from kourai_tui.proof.languages import roles
from kourai_tui.proof.languages.language import descendants, text
from kourai_tui.proof.languages.source import Function, Statement
from kourai_tui.proof.shape import Shape, source_of

_FEWEST_ALIKE = 2
_EXPORTS = frozenset({"exports", "__all__"})
_COLLECTIONS = frozenset(
    {"list", "tuple", "set", "dictionary", "array", "array_expression", "object", "literal_value"}
)


def unlisted_functions(store: Store, tip: str, shape: Shape) -> list[Mark]:
    """The new functions that only tests use, while a table lists their like. It blocks."""
    marks = []
    for part in shape.new_functions:
        function = part.function
        table = _table_of_its_like(function, store, tip, shape) if function else None
        if not (function and table):
            continue
        name = _name_of(table)
        if not (_is_used(function, store, tip) or _is_handed_in(function, name, shape)):
            note = f"only tests use {function.name}: {name} lists the others, but not it"
            marks.append(Mark(part.path, part.line, note))
    return marks


def _table_of_its_like(
    function: Function, store: Store, tip: str, shape: Shape
) -> Statement | None:
    """The collection that holds every old function of the file with the same parameters."""
    old = shape.comparisons[function.path].old
    alike = {each.name for each in old.functions if _form_of(each) == _form_of(function)}
    if len(alike) < _FEWEST_ALIKE or not function.first_parameter.name:
        return None
    mentions = reach.naming(store, tip, alike)
    users = [path for path in mentions if mentions[path] == alike and roles.role(path) == "source"]
    sources = filter(None, (source_of(path, store.show(tip, path)) for path in sorted(users)))
    for statement in (each for source in sources for each in source.statements):
        is_table = statement.is_top_level and statement.words.isdisjoint(_EXPORTS)
        if is_table and statement.target and alike <= _listed_in(statement):
            return statement
    return None


def _name_of(table: Statement) -> str:
    """The last name on the left of its `=`."""
    return next(token.text for token in table.target[::-1] if token.text in table.words)


def _form_of(function: Function) -> tuple[str, ...]:
    fields = ("parameters", "result", "return_type")
    return tuple(text(function.node.child_by_field_name(field)) for field in fields)


def _listed_in(statement: Statement) -> set[str]:
    """The names that a statement's collection holds, and does not call."""
    if not any(node.type in _COLLECTIONS for node in descendants(statement.node)):
        return set()
    code = text(statement.node)
    return {name for name in statement.words if f"{name}(" not in code}


def _is_used(function: Function, store: Store, tip: str) -> bool:
    """Whether the program does more with it than to define and export it, or docs offer it."""
    name = function.name
    if not function.source.language.is_called_by_name(function):
        return True
    for statement in function.source.statements:
        is_own = statement.start <= function.start < statement.end
        is_export = not statement.words.isdisjoint(_EXPORTS) or _only_exports(statement)
        if name in statement.words and not (is_own or is_export):
            return True
    others = reach.naming(store, tip, [name]).keys() - {function.path}
    return any(roles.role(path) in ("source", "docs") for path in others)


def _only_exports(statement: Statement) -> bool:
    return text(statement.node).startswith("export {")


def _is_handed_in(function: Function, table: str, shape: Shape) -> bool:
    """Whether a test passes it on as a value, as the user of an optional one would."""
    for diff in shape.tests:
        source = source_of(diff.path, diff.new)
        for statement in source.including_own_tests.statements if source else ():
            is_value = f"{function.name}(" not in text(statement.node)
            is_step = statement.function and not statement.source.language.is_import(statement)
            words = statement.words
            if is_step and is_value and function.name in words and table not in words:
                return True
    return False
