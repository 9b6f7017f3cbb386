"""A package: a folder with a manifest, whose tests one runner runs."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from kourai_tui.forge.dependencies.manifests import NOT_OURS
from kourai_tui.proof.languages.known import LANGUAGES
from kourai_tui.proof.languages.language import Feature
from kourai_tui.proof.runners.node_scripts import script_for_tests, scripts_in, steps_of

# The ecosystem that each manifest stands for.
MANIFESTS = {name: language.ecosystem for language in LANGUAGES for name in language.manifests}
_RUNS_TESTS_ITSELF = re.compile(r"\b(vitest|jest|mocha|ava|tap|react-scripts)\b|--test\b")


@dataclass(frozen=True)
class Package:
    """`folder` is in the user's checkout.

    Attributes:
        language: Its ecosystem, such as `node`.
        test_script: All that `npm test` runs but for the script `lint`, if it has a `package.json`.
        lint_script: That script.
        other_linters: The linters that `npm test` starts, and that script does not.
        script_name: That of the script which runs the tests.
        is_workspace: Whether it is the top of a Cargo workspace, whose members it tests too.
        features: Those that its tests are built with. Their folders are given from its own.
    """

    folder: Path
    language: str
    test_script: str = ""
    lint_script: str = ""
    other_linters: tuple[str, ...] = ()
    script_name: str = "test"
    is_workspace: bool = False
    features: tuple[Feature, ...] = ()

    @property
    def may_delegate(self) -> bool:
        """Whether it is a Node package whose test script may only start its members' scripts."""
        return self.language == "node" and not _RUNS_TESTS_ITSELF.search(self.test_script)


def from_manifest(folder: Path, language: str, manifest: bytes) -> Package:
    """The package that a manifest with this content stands for."""
    if language == "node":
        return _node_package(folder, manifest)
    is_workspace = language == "rust" and bool(re.search(rb"(?m)^\[workspace\b", manifest))
    return Package(folder, language, is_workspace=is_workspace)


def find_package(start: Path, root: Path) -> Package:
    """The nearest folder with a manifest, from `start` up to `root`.

    Without one, the project is taken for Python: at `start` if that has tests, or else at `root`.
    """
    for folder in (start, *start.parents):
        if packages := _packages_at(folder):
            return packages[0]
        if folder == root:
            break
    return Package(start if _has_python_tests(start) else root, "python")


def main_package(start: Path, root: Path) -> Package:
    """The package whose interpreter the agents get, and whose tests the preflight runs.

    It is the nearest one. In a folder that only holds other packages, it is one of those, and by
    preference one in Python.
    """
    nearest = find_package(start, root)
    has_manifest = bool(_packages_at(nearest.folder))
    if nearest.language == "rust":
        above = [folder for folder in nearest.folder.parents if folder.is_relative_to(root)]
        tops = [each for folder in above for each in _packages_at(folder) if each.is_workspace]
        return nearest if nearest.is_workspace or not tops else tops[0]
    if (has_manifest and not nearest.may_delegate) or _has_python_tests(start):
        return nearest
    below = _packages_below(start)
    in_python = [package for package in below if package.language == "python"]
    with_own_tests = [package for package in below if not package.may_delegate]
    return next(iter(in_python or with_own_tests), nearest)


def _node_package(folder: Path, manifest: bytes) -> Package:
    scripts = scripts_in(manifest)
    name = script_for_tests(scripts)
    steps = [step for step in steps_of(name, scripts) if "lint" not in step.scripts]
    test_script = " && ".join(step.command for step in steps) or scripts.get("test", "")
    in_lint = {step.command for step in steps_of("lint", scripts)}
    linters = [step for step in steps if step.is_lint and step.command not in in_lint]
    others = tuple(step.variables + step.command for step in linters)
    return Package(folder, "node", test_script, scripts.get("lint", ""), others, script_name=name)


def _packages_at(folder: Path) -> list[Package]:
    return [
        from_manifest(folder, language, (folder / name).read_bytes())
        for name, language in MANIFESTS.items()
        if os.path.isfile(folder / name)
    ]


def _packages_below(start: Path) -> list[Package]:
    """The packages one and two folders down, as in `api/` and `packages/ui/`."""
    children = _own_folders(start)
    grandchildren = [folder for child in children for folder in _own_folders(child)]
    return [package for folder in (*children, *grandchildren) for package in _packages_at(folder)]


def _own_folders(parent: Path) -> list[Path]:
    try:
        names = [entry.name for entry in os.scandir(parent) if entry.is_dir(follow_symlinks=False)]
    except OSError:
        return []
    return [parent / name for name in sorted(names) if not NOT_OURS.search(f"{name}/")]


def _has_python_tests(folder: Path) -> bool:
    return (folder / "tests").is_dir() or any(folder.glob("test_*.py"))
