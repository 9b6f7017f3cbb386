"""Reads what one manifest or lock file says about dependencies, and leaves the rest out."""

import configparser
import json
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

_NAME = re.compile(r"[A-Za-z0-9][\w.-]*(?=\s*($|[\[<>=!~;@(]))")
_NUMBER = re.compile(r"\b\d+\b")
_PYPROJECT_KEYS = (
    "project.dependencies",
    "project.optional-dependencies",
    "dependency-groups",
    *(f"tool.uv.{key}" for key in ("sources", "index", "workspace", "dev-dependencies")),
    *(f"tool.uv.{kind}-dependencies" for kind in ("override", "constraint")),
    *(f"tool.poetry.{key}" for key in ("dependencies", "dev-dependencies", "group", "source")),
)
_HATCH_FOR_TESTS = re.compile(r"default|dev|(hatch-)?tests?")
_NODE_LISTS = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
_NODE_KEYS = (*_NODE_LISTS, "overrides", "resolutions", "workspaces", "pnpm")
_GO_REQUIRE = re.compile(r"(?m)^require\s*\(((?s:.*?))^\)|^require\s+(.*)")
_GO_MODULE = re.compile(r"(?m)^\s*(\w\S*)[ \t]+(v\d\S*)(.*)")
_GO_REPLACEMENT = re.compile(r"(?m)^\s*(?:replace\s+)?(\w\S*)(?: v\S+)? +=> +(\S+)")
_SETUP_LISTS = re.compile(
    r"(?ms)\b(?:install_requires|tests_require|extras_require)\s*=\s*(.*?)(?=^\s*\w+\s*=|^\)|\Z)"
)


@dataclass(frozen=True)
class Declaration:
    """What one file declares.

    Attributes:
        gist: JSON that changes only when the dependencies do; empty where it declares none.
        packages: The names of the packages that it asks for.
    """

    gist: Any = None
    packages: tuple[str, ...] = ()

    @property
    def versions(self) -> set[str]:
        """Each thing that it says with a number in it, such as a bound or a locked version."""
        return set(filter(_NUMBER.search, _leaves(self.gist or [])))


@dataclass(frozen=True)
class GoRequirement:
    """A module that a go.mod requires."""

    module: str
    version: str
    is_direct: bool
    is_replaced: bool


def go_requirements(text: str) -> list[GoRequirement]:
    """The modules that a go.mod requires, but for those that it takes from a folder."""
    replacements = dict(_GO_REPLACEMENT.findall(text))
    found = []
    for block, line in _GO_REQUIRE.findall(text):
        for module, version, rest in _GO_MODULE.findall(block or line):
            if not replacements.get(module, "").startswith((".", "/")):
                is_direct = "indirect" not in rest
                found.append(GoRequirement(module, version, is_direct, module in replacements))
    return found


def read(path: str, text: str) -> Declaration:
    """The declaration in a file. One that cannot be parsed counts with all of its text."""
    name = os.path.basename(path)
    reader = _requirements if name.endswith(".txt") else _READERS.get(name, Declaration)
    try:
        return reader(text)
    except (ValueError, TypeError, AttributeError, LookupError, configparser.Error):
        return Declaration(text)


def toml_table(text: str) -> dict[str, Any]:
    """The content of a TOML file; empty where it is malformed."""
    try:
        return tomllib.loads(text)
    except ValueError:
        return {}


def lookup(table: Any, dotted: str) -> Any:
    """The value at a dotted key; None where there is none."""
    for key in dotted.split("."):
        table = table.get(key) if isinstance(table, dict) else None
    return table


def strings_in(value: Any) -> Iterator[str]:
    """The strings of a list, or of a table of lists."""
    if isinstance(value, dict):
        for inner in value.values():
            yield from strings_in(inner)
    elif isinstance(value, list):
        yield from (item for item in value if isinstance(item, str))


def hatch_requirements(pyproject: dict[str, Any]) -> list[str]:
    """What Hatch's environments for tests and development require, but for its templates."""
    environments = lookup(pyproject, "tool.hatch.envs")
    names = environments if isinstance(environments, dict) else ()
    return [
        line
        for name in filter(_HATCH_FOR_TESTS.fullmatch, names)
        for key in ("dependencies", "extra-dependencies")
        for line in strings_in(lookup(environments[name], key))
        if "{" not in line
    ]


def _leaves(value: Any) -> Iterator[str]:
    """Each line or item of text at any depth of a JSON value, after the keys that lead to it."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from (f"{key} {leaf}" for leaf in _leaves(inner))
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item)
    else:
        yield from map(str.strip, re.split(r"[][,\n]", str(value)))


def _names(requirements: list[str]) -> tuple[str, ...]:
    """The package of each requirement. A path or an address stands for itself."""
    matches = ((_NAME.match(line), line) for line in requirements)
    return tuple(match[0] if match else line for match, line in matches)


def _pyproject(text: str) -> Declaration:
    table = tomllib.loads(text)
    gist = {key: value for key in _PYPROJECT_KEYS if (value := lookup(table, key))}
    lists = (*_PYPROJECT_KEYS[:3], "tool.uv.dev-dependencies")
    names = list(_names([line for key in lists for line in strings_in(gist.get(key))]))
    if for_hatch := hatch_requirements(table):
        gist["tool.hatch.envs"] = for_hatch
        names += _names(for_hatch)
    names += gist.get("tool.poetry.dependencies", ())
    names += gist.get("tool.poetry.dev-dependencies", ())
    for group in gist.get("tool.poetry.group", {}).values():
        names += group.get("dependencies", ())
    return Declaration(gist, tuple(name for name in names if name != "python"))


def _requirements(text: str) -> Declaration:
    stripped = (re.sub(r"(^|\s)#.*", "", line).strip() for line in text.splitlines())
    lines = [line for line in stripped if line]
    wanted = [re.sub(r"^(-e|--editable)\s+", "", line) for line in lines]
    return Declaration(sorted(lines), _names([line for line in wanted if line[0] != "-"]))


def _setup_cfg(text: str) -> Declaration:
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(text)
    lists = [parser.get("options", "install_requires", fallback="")]
    if parser.has_section("options.extras_require"):
        lists += parser["options.extras_require"].values()
    return _requirements("\n".join(lists))


def _setup_py(text: str) -> Declaration:
    """Only what is written out in the call is seen, since the file is not run."""
    lists = " ".join(" ".join(_SETUP_LISTS.findall(text)).split())
    quoted = re.findall(r"""["']([^"']+)["'](\s*:)?""", lists)
    return Declaration(lists, _names([string for string, is_key in quoted if not is_key]))


def _package_json(text: str) -> Declaration:
    table = json.loads(text)
    gist = {key: table[key] for key in _NODE_KEYS if table.get(key)}
    return Declaration(gist, tuple(name for key in _NODE_LISTS for name in gist.get(key, ())))


def _cargo_toml(text: str) -> Declaration:
    crates = list(_fetched_crates(tomllib.loads(text)))
    return Declaration(crates, tuple(name for name, _ in crates))


def _fetched_crates(table: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """The dependencies at any depth, but for those by path, which need no download."""
    for key, value in table.items():
        if not isinstance(value, dict):
            continue
        if not key.endswith("dependencies"):
            yield from _fetched_crates(value)
            continue
        for name, source in value.items():
            if isinstance(source, str) or not {"path", "workspace"} & source.keys():
                yield name, source


def _go_mod(text: str) -> Declaration:
    """Every line counts, since the install may give back a go.mod with lines added."""
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    return Declaration(lines, tuple(each.module for each in go_requirements(text)))


def _uv_lock(text: str) -> Declaration:
    own_version = r'version = ".*"\n(?=source = \{ (editable|virtual) )'
    return Declaration(re.sub(own_version, "", text))


def _npm_lock(text: str) -> Declaration:
    table = json.loads(text)
    packages = table.get("packages") or {}
    installed = {path: entry for path, entry in packages.items() if "node_modules/" in path}
    return Declaration(installed or table.get("dependencies"))


def _cargo_lock(text: str) -> Declaration:
    return Declaration(re.findall(r"(?m)^(?:source|checksum) = .*", text))


_READERS = {
    "pyproject.toml": _pyproject,
    "setup.cfg": _setup_cfg,
    "setup.py": _setup_py,
    "package.json": _package_json,
    "Cargo.toml": _cargo_toml,
    "go.mod": _go_mod,
    "uv.lock": _uv_lock,
    "package-lock.json": _npm_lock,
    "npm-shrinkwrap.json": _npm_lock,
    "Cargo.lock": _cargo_lock,
}
