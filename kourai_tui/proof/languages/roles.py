"""Tells tests, docs and source apart by their paths, and one language from another."""

import os
import re
from typing import Literal

Role = Literal["test", "docs", "source"]

_TEST_FILE = re.compile(
    r"(^|/)(test_[^/]*\.py|[^/]*_test\.(py|go)|tests?\.py|[^/]*\.(test|spec)\.[cm]?[jt]sx?)$"
)
_TEST_SIDE = re.compile(
    r"(^|/)(tests?|__tests__|__snapshots__|testdata)/|^testing/|(^|/)conftest\.py$"
)
_DOCS = re.compile(
    r"\.(md|rst|adoc)$|(^|/)(README|LICEN[CS]E|CHANGE(S|LOG)|AUTHORS|NOTICE|NEWS)(\.txt)?$"
    r"|(^|/)docs?/.*\.(txt|png|svg|jpe?g|gif)$",
    re.IGNORECASE,
)
# By the test runner that they share, so TypeScript counts as JavaScript.
_SUFFIXES = {
    "Python": "py pyi",
    "JavaScript": "js jsx mjs cjs ts tsx mts cts vue svelte",
    "Rust": "rs",
    "Go": "go",
    "C or C++": "c h cc cpp cxx hh hpp cu pyx m mm",
    "JVM": "java kt scala groovy clj",
    ".NET": "cs fs",
    "Ruby": "rb",
    "PHP": "php",
    "Swift": "swift",
    "Dart": "dart",
    "Elixir": "ex exs",
    "Haskell": "hs",
    "Julia": "jl",
    "Lua": "lua",
    "Perl": "pl pm",
    "R": "r",
    "Zig": "zig",
    "shell": "sh bash zsh ps1",
}
_LANGUAGES = {f".{suffix}": name for name, row in _SUFFIXES.items() for suffix in row.split()}


def language(path: str) -> str:
    """Empty for data, markup and settings."""
    return _LANGUAGES.get(os.path.splitext(path)[1].lower(), "")


def is_test_file(path: str) -> bool:
    return bool(_TEST_FILE.search(path))


def split_inline_tests(path: str, source: bytes) -> tuple[bytes, bytes]:
    """A Rust file's code, and the test module at its end."""
    found = (
        re.search(rb"(?m)^#\[cfg\(test\)\]\s*mod \w+ \{", source) if path.endswith(".rs") else None
    )
    return (source[: found.start()], source[found.start() :]) if found else (source, b"")


def role(path: str) -> Role:
    """Fixtures, data and `conftest.py` stand on the tests' side."""
    if is_test_file(path) or (_TEST_SIDE.search(path) and "README" not in path):
        return "test"
    return "docs" if _DOCS.search(path) else "source"
