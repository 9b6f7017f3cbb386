"""Finds what a test class or file has, with all that it inherits from other test code."""

import ast
import posixpath
from collections.abc import Callable
from pathlib import PurePosixPath

from kourai_tui.survey.hunt.names import PythonFile, python_file

# Gives a file's content by its path; empty if there is none.
ReadFile = Callable[[str], bytes]
_DEEPEST = 4


def members(
    tests: PythonFile, name: str, read: ReadFile, depth: int = _DEEPEST
) -> dict[str, ast.stmt]:
    """The methods and the assignments of the class that the file knows by this name. It blocks."""
    found: dict[str, ast.stmt] = {}
    for statement in tests.tree.body if depth else ():
        if isinstance(statement, ast.ClassDef) and statement.name == name:
            for base in reversed(statement.bases):
                found |= members(tests, ast.unparse(base), read, depth - 1)
            found |= {key: each for each in statement.body if (key := _name_of(each))}
        elif isinstance(statement, ast.ImportFrom):
            for alias in statement.names:
                if (alias.asname or alias.name) == name:
                    found |= members(_imported(tests, statement, read), alias.name, read, depth - 1)
    return found


def shared(tests: PythonFile, read: ReadFile) -> dict[str, ast.stmt]:
    """The functions and assignments of the file, and of each conftest.py above it. It blocks."""
    folders = reversed(PurePosixPath(tests.path).parents)
    paths = [str(folder / "conftest.py") for folder in folders]
    files = [*(python_file(path, read(path), ()) for path in paths), tests]
    return {key: each for file in files for each in file.tree.body if (key := _name_of(each))}


def _name_of(member: ast.stmt) -> str:
    if isinstance(member, ast.Assign):
        return ast.unparse(member.targets[0])
    return member.name if isinstance(member, ast.FunctionDef) else ""


def _imported(tests: PythonFile, statement: ast.ImportFrom, read: ReadFile) -> PythonFile:
    """The file that the statement imports from; an empty one if it is not the project's."""
    folder = tests.folder
    if statement.level:
        folder = posixpath.join(tests.path, *[".."] * statement.level)
    stem = posixpath.join(folder, *(statement.module or "").split("."))
    for path in map(posixpath.normpath, (f"{stem}/__init__.py", f"{stem}.py")):
        if data := read(path):
            return python_file(path, data, ())
    return python_file("none.py", b"", ())
