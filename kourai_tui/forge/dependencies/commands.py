"""The arguments that choose what to install, and the command for the user after an accept."""

import re
import shlex
from collections.abc import Collection
from typing import Any

from kourai_tui.forge.dependencies import declarations, manifests
from kourai_tui.forge.dependencies.declarations import (
    go_requirements,
    lookup,
    strings_in,
    toml_table,
)
from kourai_tui.forge.dependencies.manifests import Manifests
from kourai_tui.forge.store import Store

_FOR_DOCS = re.compile(r"(?i)(^|[\W_])doc(s|umentation)?($|[\W_])")
_FOR_TESTS = re.compile(r"(?i)test|dev")
_LOCKED_NAME = re.compile(r'(?m)^name = "(.*)"')
_PACKAGE_NAME = re.compile(r"\w[\w.-]*")
_EXTRAS = ("project.optional-dependencies", "tool.poetry.extras")
_GROUPS = ("dependency-groups", "tool.poetry.group")


def selection(wanted: Manifests) -> list[str]:
    """The arguments that ask for a Python project's extras and groups, or a Go module's imports."""
    if wanted.ecosystem == "go":
        required = go_requirements(wanted.files.get("go.mod", ""))
        return [each.module for each in required if each.is_direct]
    if wanted.ecosystem != "python":
        return []
    table = toml_table(wanted.files.get("pyproject.toml", ""))
    extras = _chosen(table, *_EXTRAS)
    groups = _chosen(table, *_GROUPS)
    installer = wanted.package_manager
    if not installer.extra_option:
        return _pip_selection(wanted, table, extras, groups)
    words = [f"{installer.extra_option}={name}" for name in extras]
    return words + [f"{installer.group_option}={name}" for name in groups]


def unlocked_requirements(wanted: Manifests) -> list[str]:
    """The requirements files that name a package which the project's own list and lock do not.

    A project may keep its test tools in one. A file that is exported from the lock adds nothing.
    """
    pyproject = wanted.files.get("pyproject.toml", "")
    listed = list(declarations.read("pyproject.toml", pyproject).packages)
    for lock in wanted.package_manager.locks:
        listed += _LOCKED_NAME.findall(wanted.files.get(lock, ""))
    known = set(map(_normalised, listed))
    files = []
    for path, text in wanted.files.items():
        if not path.endswith(".txt") or "constraints" in path or _FOR_DOCS.search(path):
            continue
        names = filter(_PACKAGE_NAME.fullmatch, declarations.read(path, text).packages)
        if not known.issuperset(map(_normalised, names)):
            files.append(path)
    return files


def for_user(store: Store, base: str, tip: str, accepted: Collection[str]) -> tuple[str, ...]:
    """The commands that give the user's own environments what the accepted files ask for."""
    commands = []
    for new in manifests.in_tree(store, tip):
        is_touched = any(new.prefix + path in accepted for path in new.files)
        old = new.counterpart(manifests.in_tree(store, base))
        if is_touched and new.differ_from(old):
            command = _command_for_user(new, old)
            if new.prefix:
                command = f"(cd {shlex.quote(new.prefix.rstrip('/'))} && {command.strip()})"
            commands.append(command.strip())
    return tuple(commands)


def _command_for_user(new: Manifests, old: Manifests) -> str:
    installer = new.package_manager
    command = installer.for_user.format(selection=shlex.join(selection(new)))
    if not installer.extra_option:
        return command
    table = toml_table(new.files.get("pyproject.toml", ""))
    old_table = toml_table(old.files.get("pyproject.toml", ""))
    extras = _changed(table, old_table, _EXTRAS)
    groups = [name for name in _changed(table, old_table, _GROUPS) if name != "dev"]
    options = [f"{installer.extra_option}={name}" for name in extras]
    options += [f"{installer.group_option}={name}" for name in groups]
    if installer.name != "uv":
        return shlex.join([*command.split(), *options])
    files = unlocked_requirements(new)
    # A bare `uv sync` uninstalls all but the default dependencies, which may be the user's pytest.
    if files or set(selection(new)) - {"--group=dev"}:
        options.insert(0, "--inexact")
    steps = [[*command.split(), *options]]
    for path in files:
        if new.files[path] != old.files.get(path):
            steps.append(["uv", "pip", "install", "-r", path])
    return " && ".join(map(shlex.join, steps))


def _changed(table: dict[str, Any], old_table: dict[str, Any], keys: tuple[str, ...]) -> list[str]:
    """The extras or groups whose lists are new or differ."""
    names = []
    for key in keys:
        lists = lookup(table, key)
        old_lists = lookup(old_table, key)
        if not isinstance(old_lists, dict):
            old_lists = {}
        if isinstance(lists, dict):
            names += [name for name in lists if lists[name] != old_lists.get(name)]
    return names


def _normalised(package: str) -> str:
    return re.sub(r"[-_.]+", "-", package.lower())


def _packages_in(requirements: str) -> set[str]:
    return set(map(_normalised, declarations.read("requirements.txt", requirements).packages))


def _chosen(table: dict[str, Any], *keys: str) -> list[str]:
    """The extras or groups to install: all but the docs', unless some exclude each other."""
    tables = [lookup(table, key) for key in keys]
    names = [name for each in tables if isinstance(each, dict) for name in each]
    if lookup(table, "tool.uv.conflicts"):
        return [name for name in names if _FOR_TESTS.search(name)]
    return [name for name in names if not _FOR_DOCS.search(name)]


def _pip_selection(
    wanted: Manifests, table: dict[str, Any], extras: list[str], groups: list[str]
) -> list[str]:
    files = [path for path in wanted.files if path.endswith(".txt") and not _FOR_DOCS.search(path)]
    words = [word for path in files for word in ("-c" if "constraints" in path else "-r", path)]
    tools = declarations.hatch_requirements(table)
    for name in groups:
        tools += strings_in(table["dependency-groups"][name])
    listed = "\n".join(wanted.files[path] for path in files if "constraints" not in path)
    # Nobody installs two lists of tools at once, so the versions that they ask for may clash.
    in_a_file = _packages_in(listed)
    requirements = [line for line in tools if in_a_file.isdisjoint(_packages_in(line))]
    if "setup.py" in wanted.files or "build-system" in table:
        if "project" not in table:  # pip passes over those that setup.py does not have
            extras = ["dev", "test", "tests", "testing"]
        words += ["-e", f".[{','.join(extras)}]" if extras else "."]
    else:
        requirements += strings_in(lookup(table, "project.dependencies"))
        for name in extras:
            requirements += strings_in(table["project"]["optional-dependencies"][name])
    # An extra may name the project itself, which must not come from a registry.
    itself = re.compile(rf"(?i){re.escape(str(lookup(table, 'project.name')))}\s*(\[|$)")
    return words + [line for line in requirements if not (itself.match(line) or line[:1] == "-")]
