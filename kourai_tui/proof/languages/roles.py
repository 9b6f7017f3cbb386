"""Tells tests, docs and source apart by their paths, and one language from another."""

import os
import re
from typing import Literal

from kourai_tui.proof.languages.known import LANGUAGES, language_of

Role = Literal["test", "docs", "source"]

_TEST_FOLDER = re.compile(
    r"(^|/)(_*tests?_*|__mocks__|__snapshots__|__fixtures__|test[-_]?data)/|^spec/|\.snap$"
)
_DOCS = re.compile(
    r"\.(md|rst|adoc)$|(^|/)(README|LICEN[CS]E|CHANGE(S|LOG)|AUTHORS|NOTICE|NEWS)(\.txt)?$"
    r"|(^|/)docs?/.*\.(txt|png|svg|jpe?g|gif)$",
    re.IGNORECASE,
)
# What builds, checks, shows or ships the program, and is no part of it.
_TOOLING = re.compile(
    r"(^|/)\.[^/]+(/|$)|^_?(docs?|examples?|demos?|playground|bench(es|marks?)?|scripts|tools|fuzz|ci)/"
    r"|(^|/)(setup|noxfile|[^/]+\.config)\.(py|[cm]?[jt]s)$|(^|/)(Make|Docker|[Jj]ust)file$"
    r"|^(packages|crates)/[^/]+/(docs?|examples?|bench(marks?)?)/"
    r"|^(?!.*\bsrc/).*/(examples|benches)/.*\.rs$"
    r"|^(example|demo)\.[cm]?[jt]sx?$|^bench(marks?)?\.\w+$"
    r"|^bin/.*\.py$|\.(sh|bash|zsh|ps1|pyi|d\.[cm]?ts|bench\.[cm]?[jt]sx?)$"
)
_PRIVATE = re.compile(r"(^|/)(internal/|_[a-z]\w*(/|\.\w+$))")
# A framework loads the files in such a folder by their paths.
_ROUTES = re.compile(r"(^|/)(app|pages|routes|api)/")
_BUILT = re.compile(r"^(packages/[^/]+/)?dist/.*\.([cm]?js|map)$|\.min\.js(\.map)?$")
# Programs that cannot be read as syntax, by the test runner that they share.
_SUFFIXES = {
    "JavaScript": "vue svelte",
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
}
_LANGUAGES = {f".{suffix}": name for name, row in _SUFFIXES.items() for suffix in row.split()}


def language(path: str) -> str:
    """The programming language of a file; empty for data, markup, settings and shell scripts."""
    if known := language_of(path):
        return known.name
    return _LANGUAGES.get(os.path.splitext(path)[1].lower(), "")


def ecosystem(path: str) -> str:
    """The kind of package that a program belongs to; empty where that is not known."""
    name = language(path)
    return next((each.ecosystem for each in LANGUAGES if each.name == name), "")


def is_test_file(path: str) -> bool:
    """Whether the file is named as one that holds tests."""
    return any(each.test_file.search(path) for each in LANGUAGES)


def is_tooling(path: str) -> bool:
    """Whether the file is of a kind that tests do not usually run, such as a CI workflow."""
    return bool(_TOOLING.search(path))


def is_private(path: str) -> bool:
    """Whether the file is imported by its name, and that says that no other project may."""
    known = language_of(path)
    is_imported = known is not None and not known.is_compiled and not _ROUTES.search(path)
    return is_imported and bool(_PRIVATE.search(path))


def is_declared_module(path: str) -> bool:
    """Whether the file is only built if the program declares it, as with Rust's `mod tests;`."""
    known = language_of(path)
    return known is not None and known.declares_its_files and "src" in path.split("/")


def is_built(path: str) -> bool:
    """Whether the file is named as a bundler's output."""
    return bool(_BUILT.search(path))


def role(path: str) -> Role:
    """Whether a file is a test, docs or source. Fixtures and test settings count as tests."""
    is_setting = any(each.test_settings.search(path) for each in LANGUAGES)
    if is_test_file(path) or is_setting or (_TEST_FOLDER.search(path) and "README" not in path):
        return "test"
    return "docs" if _DOCS.search(path) else "source"
