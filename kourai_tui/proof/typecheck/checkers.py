"""Finds the type checkers that a project has set up, and the command that runs each."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from kourai_tui.forge.folder import parents
from kourai_tui.forge.store import Store
from kourai_tui.proof.languages import roles
from kourai_tui.proof.runners.node_scripts import script_for_tests, scripts_in, steps_of

# For each checker, the files that can set it up and what they must hold for that.
_SETTINGS = {
    "mypy": {
        "mypy.ini": b"",
        ".mypy.ini": b"",
        "pyproject.toml": b"[tool.mypy",
        "setup.cfg": b"[mypy",
    },
    "pyright": {"pyrightconfig.json": b"", "pyproject.toml": b"[tool.pyright"},
    "basedpyright": {"pyproject.toml": b"[tool.basedpyright"},
    "tsc": {"tsconfig.json": b""},
}
_TYPESCRIPT = (".ts", ".tsx", ".mts", ".cts", ".vue")
_MYPY_SECTION = re.compile(r"(?ms)^\[(?:tool\.)?mypy\](.*?)(?=^\[|\Z)")
_NAMES_TARGETS = re.compile(r"(?m)^\s*(files|packages|modules)\s*[=:]")
_BUILD_SCRIPTS = ("setup.py", "noxfile.py")
_TYPE_SCRIPT = re.compile(r"type|tsc")
_USES_TSC = re.compile(rb'"typescript"\s*:|\bts(c|go)\b')
_PLAIN_TSC = re.compile(r"(vue-tsc|tsc|tsgo)( [\w./=-]+)*")


@dataclass(frozen=True)
class Checker:
    """One type checker, as set up in one folder.

    Attributes:
        folder: From the top of the project; "" for the top.
        settings: The text of the file that sets it up.
        changed: The changed files that it is for, from the top of the project.
    """

    name: str
    folder: str
    settings: str
    changed: tuple[str, ...]

    def command(self, store: Store, tree: str, caches: Path) -> str:
        """The shell command that checks `tree` from the folder; empty if there is nothing to do."""
        cache = shlex.quote(str(caches / self.name / self.folder / "cache"))
        if self.name == "mypy":
            return self._mypy_command(store, tree, cache)
        levels = len(Path(self.folder).parts) + 1
        node_programs = ":".join(f"{'../' * up}node_modules/.bin" for up in range(levels))
        if self.name != "tsc":
            return f'PATH="{node_programs}:$PATH" {self.name}'
        program, *options = self._tsc_script(store, tree).split()
        if not {"-b", "--build"}.intersection(options):
            options += ["--noEmit", "--incremental", "--tsBuildInfoFile", f"{cache}.tsbuildinfo"]
        # Only the project's own version will do, so the rest of PATH is not searched for it.
        found = (
            f'"$(PATH={node_programs} command -v {program} || echo node_modules/.bin/{program})"'
        )
        return " ".join([found, *options, "--pretty", "false"])

    def _mypy_command(self, store: Store, tree: str, cache: str) -> str:
        command = f"python -m mypy --no-pretty --no-color-output --cache-dir={cache}"
        section = _MYPY_SECTION.search(self.settings)
        if section and _NAMES_TARGETS.search(section[1]):
            return command
        targets = _mypy_targets(self.changed, set(store.paths(tree)))
        relative = [f"./{os.path.relpath(path, self.folder or '.')}" for path in targets]
        return f"{command} {shlex.join(relative)}" if relative else ""

    def _tsc_script(self, store: Store, tree: str) -> str:
        """The package's own script for checking types, where that is one call of tsc."""
        scripts = scripts_in(store.show(tree, os.path.join(self.folder, "package.json")))
        for step in steps_of(script_for_tests(scripts), scripts):
            if step.is_type_check:
                return step.command
        for name, script in scripts.items():
            is_plain = _PLAIN_TSC.fullmatch(script) and not re.search(r" (-w|--watch)", script)
            if is_plain and _TYPE_SCRIPT.search(name):
                return script
        return "tsc --build --noEmit" if '"references"' in self.settings else "tsc"


def checkers_for(store: Store, tree: str, changed: Sequence[str]) -> list[Checker]:
    """The checkers whose settings in `tree` lie nearest above the changed files. It blocks."""
    programs = [path for path in changed if roles.language(path) in ("Python", "JavaScript")]
    if not programs:
        return []
    present = set(store.paths(tree))
    found: dict[tuple[str, str, str], list[str]] = {}
    for path in programs:
        for place in _set_up_for(path, store, tree, present):
            found.setdefault(place, []).append(path)
    return [Checker(*place, changed=tuple(paths)) for place, paths in found.items()]


def _set_up_for(
    path: str, store: Store, tree: str, present: set[str]
) -> Iterator[tuple[str, str, str]]:
    """The name, folder and settings of each checker that is set up for one file."""
    is_python = roles.language(path) == "Python"
    folders = sorted({"", *parents(path)}, key=len, reverse=True)
    for name in ("mypy", "pyright", "basedpyright") if is_python else ("tsc",):
        candidates = [(folder, file) for folder in folders for file in _SETTINGS[name]]
        for folder, file in candidates:
            place = os.path.join(folder, file)
            if place not in present or _SETTINGS[name][file] not in store.show(tree, place):
                continue
            settings = store.show(tree, place).decode(errors="replace")
            if is_python or _tsc_checks(path, settings, store, tree):
                yield name, folder, settings
            break


def _tsc_checks(path: str, settings: str, store: Store, tree: str) -> bool:
    """Whether the project runs tsc on the file. In JavaScript, settings may be for an editor."""
    is_declaration = bool(re.search(r"\.d\.[cm]?ts$", path))
    if path.endswith(_TYPESCRIPT) and not is_declaration:
        return True
    if not (is_declaration or re.search("checkJs|allowJs", settings)):
        return False
    manifests = (os.path.join(folder, "package.json") for folder in ("", *parents(path)))
    return any(_USES_TSC.search(store.show(tree, manifest)) for manifest in manifests)


def _mypy_targets(changed: Sequence[str], present: set[str]) -> list[str]:
    """What to check where the settings do not say: the changed packages, callers included.

    Tests are left out, since many projects do not hold them to their settings.
    """
    targets = set()
    for path in changed:
        if not _is_product(path):
            continue
        packages = [each for each in parents(path) if f"{each}/__init__.py" in present]
        if packages:
            targets.add(min(packages, key=len))
        else:
            beside = (each for each in present if os.path.dirname(each) == os.path.dirname(path))
            targets.update(each for each in beside if each.endswith(".py") and _is_product(each))
    return sorted(targets)


def _is_product(path: str) -> bool:
    is_aside = os.path.basename(path) in _BUILD_SCRIPTS or path.startswith(("docs/", "doc/"))
    return roles.role(path) == "source" and not is_aside
