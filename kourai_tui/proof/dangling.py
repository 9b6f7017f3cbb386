"""Finds code and settings that still use a name which is gone, where no compiler would."""

import re
from collections.abc import Iterator

from kourai_tui.events import Mark
from kourai_tui.forge.store import Store
from kourai_tui.proof import reach
from kourai_tui.proof.languages import roles
from kourai_tui.proof.languages.language import text
from kourai_tui.proof.languages.source import ParsedFile
from kourai_tui.proof.parts import FileComparison
from kourai_tui.proof.shape import Shape, module_name, source_of

# With any of these, a module may offer names that its text does not show.
_OPEN_ENDED = re.compile(
    rb"import \*|export \*|def __getattr__|globals\(\)|\.\.\.require|Object\.assign"
)
_MOST_FILES = 40


def dangling_uses(store: Store, tip: str, shape: Shape) -> list[Mark]:
    """The statements that take from a changed module what it no longer has. It blocks."""
    marks: list[Mark] = []
    for path, comparison in shape.comparisons.items():
        lost = _lost_names(comparison)
        users = sorted(reach.naming(store, tip, lost).keys() - {path})
        users = [each for each in users if roles.language(each) in ("", roles.language(path))]
        for user in [each for each in users if roles.role(each) == "source"][:_MOST_FILES]:
            data = store.show(tip, user)
            places = [*_as_entry_point(data, path, lost)]
            if source := source_of(user, data):
                places += _uses(source, path, lost)
            marks += [
                Mark(user, line, f"{name} is used here, but {path} no longer has it")
                for line, name in places
            ]
    return marks


def _lost_names(comparison: FileComparison) -> set[str]:
    """The names that the old file defined at its top, and of which the new one has no word."""
    new = comparison.new
    if new.language.is_compiled or not new.data or _OPEN_ENDED.search(new.data):
        return set()
    defined = {each.name for each in comparison.lost_functions}
    for statement in comparison.lost_statements:
        if statement.is_top_level and not new.language.is_import(statement):
            defined.add(new.language.name_of(statement.node))
            defined.update(token.text for token in statement.target)
    return (defined & comparison.old.words) - new.words


def _as_entry_point(data: bytes, path: str, lost: set[str]) -> Iterator[tuple[int, str]]:
    """Each line and name written as `module:name`, as for a console script or a web server."""
    reference = re.compile(rf"\b{re.escape(module_name(path))}:(\w+)")
    for line, row in enumerate(data.decode(errors="replace").split("\n"), start=1):
        yield from ((line, name) for name in reference.findall(row) if name in lost)


def _uses(source: ParsedFile, path: str, lost: set[str]) -> Iterator[tuple[int, str]]:
    """Each line and name that a program takes from the module."""
    module = re.escape(module_name(path))
    imports = [each for each in source.statements if source.language.is_import(each)]
    from_it = re.compile(rf"from [\w.]*\b{module} import\b|/{module}(\.\w+)?['\"]")
    has_module = any(module_name(path) in each.words for each in imports)
    for statement in source.statements:
        for name in sorted(lost & statement.words):
            is_imported = statement in imports and from_it.search(text(statement.node))
            through_module = rf"(?<![\w.]){module}\.{name}\b"
            is_reached = has_module and re.search(through_module, statement.own_text)
            if (is_imported or is_reached) and "try_statement" not in statement.branches:
                yield statement.lines[0], name
