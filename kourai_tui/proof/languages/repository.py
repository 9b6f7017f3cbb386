"""All the packages of a repository, and which of them a change can reach."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from kourai_tui.forge.dependencies.manifests import NOT_OURS
from kourai_tui.forge.store import Store
from kourai_tui.proof.languages import roles
from kourai_tui.proof.languages.package import MANIFESTS, Package, from_manifest

# `name = "x"` in TOML or setup.py, `"name": "x"` in JSON, and `module x` in go.mod.
_NAME = re.compile(r"""(?m)(?:\bname["']?\s*[:=]\s*["']|^module\s+"?)([@\w./-]+)""")
_MEMBERS = re.compile(r"(?m)^members *= *\[([^]]*)\]")
_INLINE_TEST = re.compile(rb"#\[(\w+::)*\w*test\b|```")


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

    def has_file(self, path: str) -> bool:
        """Whether the file lies in its folder."""
        return path.startswith(self.prefix)

    def holds(self, other: "Member") -> bool:
        """Whether the other lies inside it, and is in the same language."""
        same_language = other.package.language == self.package.language
        return other != self and same_language and other.prefix.startswith(self.prefix)

    def depends_on(self, other: "Member") -> bool:
        """Whether its manifest names the other. A namesake only makes more tests run."""
        name = _NAME.search(other.manifest)
        if not name or other.package.language != self.package.language:
            return False
        pattern = re.sub(r"\\?[-_]", "[-_]", re.escape(name[1]))
        return bool(re.search(rf"(?<![\w/@-]){pattern}(?![\w/-])", self.manifest))


class Repository:
    """The packages in one tree. Building it blocks.

    A Cargo workspace stands for its crates, unless they are wanted `apart`.
    """

    def __init__(self, store: Store, tree: str, root: Path, *, apart: bool = False) -> None:
        self._store = store
        self._tree = tree
        self._paths = store.paths(tree)
        ours = set(filter(_is_ours, self._paths))
        members = _members(store, tree, root, ours)
        if apart:
            listed = [path for path in self._paths if _is_listed(path, members)]
            members = _members(store, tree, root, ours.union(listed))
        self.members = _crates_apart(members) if apart else _crates_together(members)

    def touched_by(self, changed: Iterable[str]) -> set[Member]:
        """The packages that hold these files, or that may share them as settings or data."""
        return {member for path in changed for member in self._concerned_by(path)}

    def reached_by(self, changed: Iterable[str]) -> list[Member]:
        """The packages that hold these files or depend on one that does, directly or not."""
        reached = self.touched_by(changed)
        pending = list(reached)
        while pending and (others := set(self.members) - reached):
            used = pending.pop()
            users = {each for each in others if each.holds(used) or each.depends_on(used)}
            users |= others & self._importing(used)
            reached |= users
            pending += users
        return [member for member in self.members if member in reached]

    def with_tests(self, members: Collection[Member]) -> list[Member]:
        """Those of the members that have a suite of their own to run."""
        return [member for member in members if self._has_suite(member)]

    def is_only_built(self, member: Member) -> bool:
        """Whether its suite would do no more than compile it, as with a fuzzer's driver."""
        if member.package.language not in ("rust", "go"):
            return False
        own = [path for path in self._paths if roles.language(path) and self._owner(path) == member]
        texts = (self._store.show(self._tree, path) for path in own)
        return not any(map(roles.is_test_file, own)) and not any(map(_INLINE_TEST.search, texts))

    def _importing(self, member: Member) -> set[Member | None]:
        """The packages whose code imports it. A workspace of Go or Node needs no more than that."""
        name = _NAME.search(member.manifest)
        if not name or member.package.language not in ("go", "node"):
            return set()
        patterns = [f"-e{quote}{name[1]}{end}" for quote in "\"'" for end in (quote, "/")]
        found = self._store.git("grep", "-zlIF", *patterns, self._tree)
        paths = (row.partition(":")[2] for row in os.fsdecode(found).split("\0"))
        return {
            self._owner(path) for path in paths if roles.ecosystem(path) == member.package.language
        }

    def _concerned_by(self, path: str) -> Sequence[Member]:
        """The packages that a change to this file concerns directly."""
        owner = self._owner(path)
        if owner and roles.language(path):
            return [owner]
        # Settings and data may be shared by any package at or below their folder's.
        around = [member for member in self.members if member.has_file(path)]
        prefix = max((member.prefix for member in around), key=len, default="")
        if roles.role(path) == "docs":
            return [member for member in around if member.prefix == prefix]
        return [member for member in self.members if member.prefix.startswith(prefix)]

    def _owner(self, path: str) -> Member | None:
        """The innermost package around a program that is in its language."""
        language = roles.ecosystem(path)
        around = [
            member
            for member in self.members
            if member.package.language == language and member.has_file(path)
        ]
        return max(around, key=lambda member: len(member.prefix), default=None)

    def _has_suite(self, member: Member) -> bool:
        package = member.package
        if package.language in ("rust", "go"):
            return True
        inner = [each for each in self.members if member.holds(each)]
        if package.may_delegate and any(map(self._has_suite, inner)):
            return False
        if package.test_script and "no test specified" not in package.test_script:
            return True
        inside = filter(member.has_file, self._paths)
        return any(roles.is_test_file(path) and self._owner(path) == member for path in inside)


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
