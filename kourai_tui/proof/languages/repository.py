"""Says which packages of a repository a change can reach."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from kourai_tui.forge.store import Store
from kourai_tui.proof.languages import roles
from kourai_tui.proof.languages.members import Member, members_of

_INLINE_TEST = re.compile(rb"#\[(\w+::)*\w*test\b|```")


class Repository:
    """The packages in one tree. Building it blocks.

    A Cargo workspace stands for its crates, unless they are wanted `apart`.
    """

    def __init__(self, store: Store, tree: str, root: Path, *, apart: bool = False) -> None:
        self._store = store
        self._tree = tree
        self._paths = store.paths(tree)
        self.members = members_of(store, tree, root, self._paths, apart=apart)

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
        if not member.name or member.package.language not in ("go", "node"):
            return set()
        patterns = [f"-e{quote}{member.name}{end}" for quote in "\"'" for end in (quote, "/")]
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
