"""An environment that Kourai has built: a copy of one tree, with its dependencies installed."""

import contextlib
import os
from dataclasses import dataclass
from pathlib import Path

from kourai_tui.forge.dependencies.manifests import Manifests
from kourai_tui.forge.pruning import BUILT_FILE
from kourai_tui.state import files

VERSION = 1


@dataclass(frozen=True)
class BuiltEnvironment:
    """A finished build.

    Attributes:
        folder: Holds all of it.
        source: The copy of the project in which the package manager ran.
        installed: The `.venv` or the `node_modules` folders and any module that the install
            generated, from the top of that copy.
        locks: The lock files that the package manager rewrote, from the same place.
    """

    manifests: Manifests
    folder: Path
    source: Path
    installed: tuple[str, ...] = ()
    locks: tuple[str, ...] = ()

    @property
    def target(self) -> Path:
        """The environment itself."""
        return self.source / self.manifests.prefix / self.manifests.package_manager.target

    @property
    def variables(self) -> dict[str, str]:
        """What commands need in order to use it."""
        templates = self.manifests.package_manager.run_env
        return {name: value.format(target=self.target) for name, value in templates.items()}

    def save(self) -> None:
        """Mark the build as finished."""
        name = str(self.source.relative_to(self.folder / "tree"))
        record = {"name": name, "installed": self.installed, "locks": self.locks}
        files.write_json(self.folder / BUILT_FILE, VERSION, record)


def find(home: Path, manifests: Manifests) -> BuiltEnvironment | None:
    """The finished build for these manifests among those in `home`. It is noted as used."""
    folder = (home / manifests.key).resolve()
    try:
        record = files.read_json(folder / BUILT_FILE, VERSION)
        source = folder / "tree" / record["name"]
        installed = tuple(record["installed"])
        # Under the key of its updated lock files, a build has no update left to give.
        locks = tuple(record["locks"]) if folder.name == manifests.key else ()
    except (KeyError, files.StorageError):
        return None
    # The interpreter that it was made from may have been removed.
    built = BuiltEnvironment(manifests, folder, source, installed, locks)
    if manifests.ecosystem == "python" and not (built.target / "bin" / "python").exists():
        return None
    with contextlib.suppress(OSError):
        os.utime(folder / BUILT_FILE)
    return built
