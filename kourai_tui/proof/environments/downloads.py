"""Tells whether Cargo or Go has yet to download what a project needs, as in a fresh clone.

Only what every build needs is looked for: the user's cache rightly lacks a package that is
optional, or is for another system.
"""

import functools
import glob
import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from kourai_tui.forge.dependencies.declarations import go_requirements, toml_table
from kourai_tui.forge.dependencies.manifests import Manifests

_GO_ENV_SECONDS = 20
_LOCAL_SOURCE = re.compile(rb"(?m)^\s*(directory|local-registry)\s*=")
_LOCKED_CRATE = re.compile(r'name = "(.+)"\s+version = "(.+)"\s+source = "(?:registry|sparse)\+')


def are_lacking(wanted: Manifests, root: Path) -> bool:
    """Whether the user's cache lacks a package that these manifests name. It blocks."""
    if (root / wanted.prefix / "vendor").is_dir():
        return False
    if wanted.ecosystem == "go":
        folders = list(_go_folders(wanted))
        cache = _go_cache(os.environ.get("HOME", "")) if folders else None
        return cache is not None and not all((cache / folder).is_dir() for folder in folders)
    if _takes_crates_from_a_folder(root / wanted.prefix):
        return False
    caches = list((cargo_home() / "registry" / "cache").glob("*"))
    return not all(_is_in(caches, files) for files in _crate_files(wanted))


def cargo_home() -> Path:
    """The user's folder for Cargo's settings and downloads."""
    return Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")


def _takes_crates_from_a_folder(package: Path) -> bool:
    """Whether Cargo's settings name a local source of crates, as on Debian or Nix."""
    folders = [cargo_home(), *(each / ".cargo" for each in (package, *package.parents))]
    files = [folder / name for folder in folders for name in ("config.toml", "config")]
    texts = (file.read_bytes() for file in files if os.access(file, os.R_OK) and file.is_file())
    return any(map(_LOCAL_SOURCE.search, texts))


def _go_folders(wanted: Manifests) -> Iterator[str]:
    """The folder of each direct requirement in Go's cache, which writes `A` as `!a`."""
    for each in go_requirements(wanted.files.get("go.mod", "")):
        if each.is_direct and not each.is_replaced:
            name = f"{each.module}@{each.version}"
            yield re.sub("[A-Z]", lambda capital: f"!{capital[0].lower()}", name)


@functools.cache
def _go_cache(home: str) -> Path | None:
    """Go's module cache, which depends on the user's `home`; None where Go does not answer."""
    command = ["go", "env", "GOMODCACHE"]
    try:
        done = subprocess.run(command, cwd="/", capture_output=True, timeout=_GO_ENV_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return Path(os.fsdecode(done.stdout.strip())) if done.stdout.strip() else None


@functools.lru_cache(16)
def _crate_files(wanted: Manifests) -> list[list[str]]:
    """For each crate that is always needed from a registry, patterns for the files that serve."""
    locked = _LOCKED_CRATE.findall(wanted.files.get("Cargo.lock", ""))
    found = []
    for name, is_from_registry in _always_needed(wanted):
        if locked:
            found.append(
                [glob.escape(f"{name}-{at}.crate") for crate, at in locked if crate == name]
            )
        elif is_from_registry:
            found.append([f"{glob.escape(name)}-[0-9]*.crate"])
    return [patterns for patterns in found if patterns]


def _always_needed(wanted: Manifests) -> Iterator[tuple[str, bool]]:
    """Each crate that is not optional, and whether its own line says that a registry has it."""
    for text in wanted.without_locks.values():
        manifest = toml_table(text)
        for table in (manifest.get("dependencies"), manifest.get("dev-dependencies")):
            for name, source in table.items() if isinstance(table, dict) else ():
                if not isinstance(source, dict):
                    yield name, True
                elif not source.get("optional"):
                    is_elsewhere = {"path", "git", "workspace"} & source.keys()
                    yield str(source.get("package", name)), not is_elsewhere


def _is_in(caches: list[Path], patterns: list[str]) -> bool:
    return any(glob.glob(pattern, root_dir=cache) for cache in caches for pattern in patterns)
