"""Finds the packages of a repository by their manifests."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from kourai_tui.forge.dependencies.manifests import NOT_OURS
from kourai_tui.forge.store import Store
from kourai_tui.proof.languages.package import MANIFESTS, Package, from_manifest

# `name = "x"` in TOML or setup.py, `"name": "x"` in JSON, and `module x` in go.mod.
_NAME = re.compile(r"""(?m)(?:\bname["']?\s*[:=]\s*["']|^module\s+"?)([@\w./-]+)""")
_MEMBERS = re.compile(r"(?m)^members *= *\[([^]]*)\]")


@dataclass(frozen=True)
class Member:
    """One package of the repository.

    Attributes:
        prefix: Its folder from the top of the project, with a slash; "" for the top.
        manifest: The text of its manifests.
    """

    package: Package
    prefix: str
    manifest: str

    @property
    def name(self) -> str:
        """What its manifest calls it; empty if nothing."""
        found = _NAME.search(self.manifest)
        return found[1] if found else ""

    def has_file(self, path: str) -> bool:
        """Whether the file lies in its folder."""
        return path.startswith(self.prefix)

    def holds(self, other: "Member") -> bool:
        """Whether the other lies inside it, and is in the same language."""
        same_language = other.package.language == self.package.language
        return other != self and same_language and other.prefix.startswith(self.prefix)

    def depends_on(self, other: "Member") -> bool:
        """Whether its manifest names the other. A namesake only makes more tests run."""
        if not other.name or other.package.language != self.package.language:
            return False
        pattern = re.sub(r"\\?[-_]", "[-_]", re.escape(other.name))
        return bool(re.search(rf"(?<![\w/@-]){pattern}(?![\w/-])", self.manifest))


def members_of(
    store: Store, tree: str, root: Path, paths: Sequence[str], *, apart: bool
) -> list[Member]:
    """The packages, outermost first. A Cargo workspace stands for its crates unless `apart`."""
    ours = set(filter(_is_ours, paths))
    members = _members(store, tree, root, ours)
    if not apart:
        return _crates_together(members)
    listed = [path for path in paths if _is_listed(path, members)]
    return _crates_apart(_members(store, tree, root, ours.union(listed)))


def _members(store: Store, tree: str, root: Path, paths: Collection[str]) -> list[Member]:
    """The packages of the manifests among these files, outermost first."""
    manifests: dict[tuple[str, str], bytes] = {}
    for path in sorted(paths):
        name = os.path.basename(path)
        if name in MANIFESTS:
            key = (path.removesuffix(name), MANIFESTS[name])
            manifests[key] = manifests.get(key, b"") + store.show(tree, path)
    if ("", "python") not in manifests and any(map(_is_loose_python_test, paths)):
        manifests["", "python"] = b""
    return [
        Member(from_manifest(root / prefix, language, text), prefix, text.decode(errors="replace"))
        for (prefix, language), text in sorted(manifests.items())
    ]


def _is_ours(path: str) -> bool:
    """Whether it is any file but the manifest of an example, a fixture or their like."""
    return not (os.path.basename(path) in MANIFESTS and NOT_OURS.search(path))


def _is_listed(path: str, members: Sequence[Member]) -> bool:
    """Whether it is the manifest of a crate that a workspace names, wherever that lies."""
    return path.endswith("/Cargo.toml") and any(
        PurePosixPath(f"/{path}").match(f"/{top.prefix}{folder}/Cargo.toml")
        for top in members
        if top.package.is_workspace
        for listed in _MEMBERS.findall(top.manifest)
        for folder in re.findall(r"""["']([^"']+)["']""", listed)
    )


def _crates_together(members: Sequence[Member]) -> list[Member]:
    workspaces = [member for member in members if member.package.is_workspace]
    return [member for member in members if not any(top.holds(member) for top in workspaces)]


def _crates_apart(members: Sequence[Member]) -> list[Member]:
    """The top of a workspace is then a crate like the others, or no package at all."""
    return [
        replace(member, package=replace(member.package, is_workspace=False))
        for member in members
        if not member.package.is_workspace or "[package]" in member.manifest
    ]


def _is_loose_python_test(path: str) -> bool:
    """Whether it is a test of Python code at the top of the project, which needs no manifest."""
    return path.endswith(".py") and path.startswith(("tests/", "test_"))
