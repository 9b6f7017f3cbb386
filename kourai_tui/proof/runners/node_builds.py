"""Finds the builds that a Node package's tests need: its own, or those of its workspace.

What a build makes is ignored by git, so the copy lacks it. The user's would be of the old code.
"""

import enum
import json
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kourai_tui.proof.runners.node_scripts import script_for_tests, scripts_in, steps_of
from kourai_tui.proof.runners.runs import TestRun

_BUILD_SCRIPTS = ("build", "compile", "prepare")
_DEPENDENCIES = ("dependencies", "devDependencies", "peerDependencies")
_MOST_DEPTH = 3
_NOT_FOUND = re.compile(
    r"(?:find (?:module|package)|resolve import|resolve entry for package|load url) "
    r"""\\?['"]?([^\s'"\\]+)"""
)


class Builds(enum.IntEnum):
    """What is built before a package's tests: nothing, what it depends on, or itself too."""

    NONE = 0
    OF_OTHERS = 1
    ALL = 2


@dataclass(frozen=True)
class _Manifest:
    """What a `package.json` says of building."""

    folder: Path
    name: str
    needs: frozenset[str]
    scripts: dict[str, str]

    @property
    def build_script(self) -> str:
        """The name of the script that builds it, if it has one."""
        return next((name for name in _BUILD_SCRIPTS if name in self.scripts), "")

    @property
    def is_built_by_its_tests(self) -> bool:
        """Whether the script for its tests starts that one."""
        steps = steps_of(script_for_tests(self.scripts), self.scripts)
        return any(self.build_script in step.scripts for step in steps)


def builds_lacking(run: TestRun, package: Path, root: Path) -> Builds:
    """Those that may make what the tests could not import. It blocks."""
    said = [*run.details.values(), run.output if run.problem or run.details else ""]
    missing = {name for text in said for name in _NOT_FOUND.findall(text)}
    own = _read(package) if missing else None
    if not own:
        return Builds.NONE
    needed = _in_build_order(own, root)
    of_others = {name for name in missing if any(_is_of(each, name) for each in needed)}
    if any(name[0] in "./" or _is_of(own, name) for name in missing - of_others):
        return Builds.ALL
    return Builds.OF_OTHERS if of_others else Builds.NONE


def commands_for(builds: Builds, package: Path, root: Path) -> list[str]:
    """What makes these builds in one version of the code, in its order. It blocks."""
    own = _read(package) if builds else None
    if not own:
        return []
    needed = _in_build_order(own, root)
    if builds is Builds.ALL and not own.is_built_by_its_tests:
        needed.append(own)
    return [_command(each, package) for each in needed if each.build_script]


def _is_of(manifest: _Manifest, imported: str) -> bool:
    """Whether what is imported is that package, or lies in it."""
    is_named = f"/node_modules/{manifest.name}/" in f"/node_modules/{imported}/"
    return is_named or imported.startswith(f"{manifest.folder}/")


def _command(manifest: _Manifest, start: Path) -> str:
    folder = os.path.relpath(manifest.folder, start)
    return shlex.join(["npm", "--prefix", folder, "run", manifest.build_script])


def _in_build_order(own: _Manifest, root: Path) -> list[_Manifest]:
    """The project's packages that it depends on, directly or not, each after what it needs."""
    by_name = {each.name: each for each in _manifests_in(root) if each.folder != own.folder}
    seen = set()

    def after_their_needs(names: frozenset[str]) -> Iterator[_Manifest]:
        for name in sorted(names.intersection(by_name)):
            if name not in seen:
                seen.add(name)
                yield from after_their_needs(by_name[name].needs)
                yield by_name[name]

    return list(after_their_needs(own.needs))


def _manifests_in(folder: Path, depth: int = _MOST_DEPTH) -> Iterator[_Manifest]:
    if manifest := _read(folder):
        yield manifest
    for child in sorted(folder.iterdir()) if depth else ():
        is_ours = child.name != "node_modules" and not child.name.startswith(".")
        if is_ours and child.is_dir() and not child.is_symlink():
            yield from _manifests_in(child, depth - 1)


def _read(folder: Path) -> _Manifest | None:
    """The folder's manifest. A faulty one counts as none, and npm will say what is wrong."""
    try:
        content = (folder / "package.json").read_bytes()
        table = json.loads(content)
        needs = frozenset(name for key in _DEPENDENCIES for name in table.get(key, ()))
        return _Manifest(folder, str(table.get("name")), needs, scripts_in(content))
    except (OSError, ValueError, TypeError, AttributeError):
        return None
