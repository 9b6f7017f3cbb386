"""Decides for each tree which environments serve it: the user's own, or ones that Kourai built."""

import functools
import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kourai_tui.forge.dependencies import manifests
from kourai_tui.forge.dependencies.manifests import Manifests
from kourai_tui.forge.folder import literal
from kourai_tui.forge.project import Project
from kourai_tui.forge.pruning import ENVIRONMENTS
from kourai_tui.proof.environments import built, downloads
from kourai_tui.proof.environments.built import BuiltEnvironment
from kourai_tui.sandbox import environment
from kourai_tui.state import paths

HOW_TO_ALLOW = "Allow the install with `--mode bypass`, or the rule install_dependencies(*)."
_NOT_ASKED = (
    "This command installs nothing. Install them yourself, or with `kourai prove --install`."
)
_MOST_NAMES = 30
_PROBE_SECONDS = 20
_HAS_ALL = "import sys, importlib.metadata as m; [m.distribution(name) for name in sys.argv[1:]]"


@dataclass(frozen=True)
class Need:
    """Manifests that the user's own environment does not serve.

    Attributes:
        is_changed: They differ from those that the user's environment is for.
        packages: The packages that are new, or all of them where none is.
        is_absent: The user has no environment for their folder at all.
    """

    manifests: Manifests
    is_changed: bool
    packages: tuple[str, ...]
    is_absent: bool = False

    def names(self, most: int = _MOST_NAMES) -> str:
        """The packages, for a sentence."""
        shown = ", ".join(self.packages[:most]) or "the changed dependencies"
        more = len(self.packages) - most
        return f"{shown} and {more} more" if more > 0 else shown


class Environments:
    """The environments of one project. The methods block.

    In place there are none of Kourai's, since the work is in the user's own folder.

    Attributes:
        home: The folder of the builds, which all of the project's forges share.
        problems: Why an environment was not built during this order, by its manifests' key.
        failed: The keys of those for which an install was tried.
        maybe_uninstalled: The keys of manifests that get a build even if they are the user's.
    """

    def __init__(self, project: Project) -> None:
        self.project = project
        self.home = paths.project_dir(project.root).resolve() / ENVIRONMENTS
        self.problems: dict[str, str] = {}
        self.failed: set[str] = set()
        self.maybe_uninstalled: set[str] = set()
        self._pythons: dict[str, Path] = {}

    def built_for(self, tree: str) -> list[BuiltEnvironment]:
        """The finished builds that serve `tree` in place of the user's environments."""
        if not self.home.is_dir():
            return []
        found = (built.find(self.home, need.manifests) for need in self._needs(tree))
        return [each for each in found if each]

    def missing(self, tree: str) -> list[Need]:
        """What `tree` needs and has not been built."""
        return [need for need in self._needs(tree) if not built.find(self.home, need.manifests)]

    def changed_keys(self, tree: str) -> set[str]:
        """The keys of the tree's manifests that differ from the user's."""
        return {need.manifests.key for need in self._needs(tree) if need.is_changed}

    def spoils_comparison(self, need: Need, tip: str) -> bool:
        """Whether the old code, which has this need, is at a loss beside the new code `tip`."""
        has_nothing = need.is_absent and bool(self.built_for(tip))
        return need.is_changed and (need.manifests.key in self.problems or has_nothing)

    def problem_of(self, need: Need) -> str:
        """Why it has not been built, and what to do about that."""
        return self.problems.get(need.manifests.key, _NOT_ASKED)

    def serves(self, wanted: Manifests, tree: str, folder: Path) -> bool:
        """Whether these are the nearest manifests of their ecosystem, at or above `folder`."""
        around = [
            each.prefix
            for each in manifests.in_tree(self.project.store, tree)
            if each.ecosystem == wanted.ecosystem
            and folder.is_relative_to(self.project.root / each.prefix)
            and (each.packages or each.prefix == wanted.prefix)
        ]
        return around[-1:] == [wanted.prefix]

    def users_python(self, prefix: str) -> Path:
        """The interpreter that the user has for the package in that folder."""
        project = self.project
        if prefix not in self._pythons:
            folder = project.root / prefix
            start = project.start if project.start.is_relative_to(folder) else folder
            found = environment.find_python(start, project.root, project.settings.python)
            self._pythons[prefix] = found
        return self._pythons[prefix]

    def _needs(self, tree: str) -> list[Need]:
        project = self.project
        if project.in_place or not project.tree:
            return []
        needs = []
        for wanted in manifests.in_tree(project.store, tree):
            users = wanted.counterpart(manifests.in_tree(project.store, project.tree))
            is_absent = self._is_absent(wanted)
            if is_absent and project.settings.setup_command:
                continue  # that command makes the environment
            is_changed = wanted.differ_from(users) or self._may_be_uninstalled(wanted)
            if (is_changed or is_absent) and not self._is_committed(wanted, tree):
                new = tuple(name for name in wanted.packages if name not in users.packages)
                needs.append(Need(wanted, is_changed, new or wanted.packages, is_absent))
        return needs

    def _may_be_uninstalled(self, wanted: Manifests) -> bool:
        # Working out the key parses the lock file, which an order has no need of.
        return bool(self.maybe_uninstalled) and wanted.key in self.maybe_uninstalled

    def _is_committed(self, wanted: Manifests, tree: str) -> bool:
        """Whether the tree holds the environment, so that links to a build would join the diff."""
        path = wanted.prefix + wanted.package_manager.target
        return bool(self.project.store.git("ls-tree", tree, "--", literal(path)))

    def _is_absent(self, wanted: Manifests) -> bool:
        """Whether these manifests ask for packages, and the user has no environment for them."""
        if wanted.ecosystem == "node":
            folder = self.project.root / wanted.prefix
            places = [each / "node_modules" for each in (folder, *folder.parents)]
            places = [each for each in places if each.is_relative_to(self.project.root)]
            is_installed = any(map(os.path.exists, (*places, folder / ".pnp.cjs")))
            return not is_installed and bool(wanted.packages)
        if wanted.ecosystem != "python":
            return downloads.are_lacking(wanted, self.project.root)
        if self.project.settings.python:
            return False
        python = self.users_python(wanted.prefix)
        if environment.prefix_of(python):
            return False
        # Kourai lends pytest, and has a ruff of its own.
        required = tuple(name for name in wanted.packages if name not in ("pytest", "ruff"))
        return bool(required) and not _has_installed(python, required)


@functools.cache
def _has_installed(python: Path, packages: Sequence[str]) -> bool:
    """Whether an interpreter outside any environment has them all, as it may in a container."""
    command = [str(python), "-E", "-B", "-c", _HAS_ALL, *packages]
    try:
        done = subprocess.run(command, cwd="/", capture_output=True, timeout=_PROBE_SECONDS)
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return False
    return done.returncode == 0
