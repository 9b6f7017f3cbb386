"""Finds new calls of a method that only the tests' mocks have."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath

from kourai_tui.events import Mark
from kourai_tui.forge.store import Store
from kourai_tui.proof import reach
from kourai_tui.proof.languages import roles
from kourai_tui.proof.languages.language import descendants, text
from kourai_tui.proof.languages.source import ParsedFile
from kourai_tui.proof.shape import Shape, module_name, source_of

_METHOD_CALL = re.compile(r"(?<![\w.)\]])([A-Za-z_][\w.#]*)\.(\w+)\(")
# Built-in types have these, so they do not tell what an object is.
_COMMON = frozenset(
    [*dir(dict), *dir(list), *dir(set), *dir(str), "has", "push", "set", "read", "write", "close"]
)
# With any of these, a class may have methods that its text does not show.
_OPEN_ENDED = re.compile(r"class \w+ ?(\(\w|extends)|__getattr__|setattr\(|Object\.assign")
_OPEN_MODULE = re.compile(r"(import|export) \*|__getattr__|globals\(|Object\.assign|\.\.\.\w")
_RELATIVE = re.compile(r"""from ["']?\.""")
_MOST_FILES = 40


def invented_methods(store: Store, tip: str, shape: Shape) -> list[Mark]:
    """The new calls that a new test names too, of a method that the object's class lacks.

    Its class is taken to be the one that has all else that it is asked for, or where that says
    nothing the one that it is named after. It blocks.
    """
    marks = []
    for statement in shape.statements:
        source = statement.source
        if source.language.is_compiled:
            continue
        for receiver, method in _METHOD_CALL.findall(statement.own_text):
            is_new = method not in shape.comparisons[source.path].old.words
            if is_new and method in shape.words_of_edited_tests and method not in _COMMON:
                others = _methods_called(source)[receiver] - {method}
                sources = _programs_to_search(method, others, receiver, store, tip)
                if name := _class_without(method, others, receiver, sources):
                    note = f"{receiver} seems to be a {name}, which has no method {method}"
                    marks.append(Mark(source.path, statement.lines[0], note))
                elif _is_module_without(method, others, receiver, source, sources):
                    note = f"the module {receiver} has no {method}"
                    marks.append(Mark(source.path, statement.lines[0], note))
    return marks


def _methods_called(source: ParsedFile) -> dict[str, set[str]]:
    found = defaultdict(set)
    for receiver, method in _METHOD_CALL.findall(text(source.root)):
        found[receiver].add(method)
    return found


def _namesake(receiver: str) -> str:
    """The name that a class would have, if the object were named after it."""
    return receiver.rpartition(".")[2].strip("#").title().replace("_", "")


def _programs_to_search(
    method: str, others: set[str], receiver: str, store: Store, tip: str
) -> list[ParsedFile]:
    """Those that may define the object; none if they are too many, or one defines the method."""
    paths = reach.naming(store, tip, (others - _COMMON or {_namesake(receiver)}) | {method})
    programs = sorted(path for path in paths if roles.role(path) == "source")
    if len(programs) > _MOST_FILES:
        return []
    sources = [each for path in programs if (each := source_of(path, store.show(tip, path)))]
    if any(each.short_name == method for source in sources for each in source.functions):
        return []
    return sources


def _is_module_without(
    method: str, others: set[str], receiver: str, caller: ParsedFile, sources: list[ParsedFile]
) -> bool:
    """Whether the caller imports a module of that name, which has the other functions only."""
    imports = filter(caller.language.is_import, caller.statements)
    lines = [each.own_text for each in imports if receiver in each.words]
    for source in (each for each in sources if others and module_name(each.path) == receiver):
        code = text(source.root)
        is_imported = any(_may_import(line, source.path) for line in lines)
        if is_imported and others <= {function.name for function in source.functions}:
            return not (method in code or _OPEN_MODULE.search(code))
    return False


def _may_import(line: str, path: str) -> bool:
    """Whether the import is relative or names the file's folder, unlike one of a namesake."""
    folder = PurePosixPath(path).parent.name
    return bool(_RELATIVE.search(line)) or folder in re.findall(r"\w+", line)


def _class_without(method: str, others: set[str], receiver: str, sources: list[ParsedFile]) -> str:
    """The class that has the other methods, and not this one."""
    fitting = [name for source in sources for name in _classes_with(source, others, method)]
    if others <= _COMMON:
        fitting = [name for name in fitting if name == _namesake(receiver)]
    return fitting[0] if len(fitting) == 1 else ""


def _classes_with(source: ParsedFile, methods: Collection[str], lacking: str) -> Iterator[str]:
    language = source.language
    defined = {function.name for function in source.functions}
    for node in descendants(source.root):
        if node.type in language.scopes and (name := language.name_of(node)):
            code = text(node)
            is_closed = not _OPEN_ENDED.search(code) and not re.search(rf"\b{lacking}\b", code)
            if is_closed and all(f"{name}.{method}" in defined for method in methods):
                yield name
