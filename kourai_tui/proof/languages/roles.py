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
_RUST_TEST_MODULE = re.compile(rb"(?m)^#\[cfg\(test\)\]\s*mod \w+ \{")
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
    """The programming language of a file; empty for data, markup and settings."""
    return _LANGUAGES.get(os.path.splitext(path)[1].lower(), "")


def is_test_file(path: str) -> bool:
    """Whether the file is named as one that holds tests."""
    return bool(_TEST_FILE.search(path))


def split_inline_tests(path: str, source: bytes) -> tuple[bytes, bytes]:
    """A file's code, and the test module at its end, which only a Rust file can have."""
    if path.endswith(".rs") and (module := _RUST_TEST_MODULE.search(source)):
        return source[: module.start()], source[module.start() :]
    return source, b""


def role(path: str) -> Role:
    """Whether a file is a test, docs or source. Fixtures and `conftest.py` count as tests."""
    if is_test_file(path) or (_TEST_SIDE.search(path) and "README" not in path):
        return "test"
    return "docs" if _DOCS.search(path) else "source"
