"""Reads the user's own working copy and repository, and never writes to either."""

import functools
import os
from pathlib import Path

from kourai_tui.forge import git
from kourai_tui.forge.folder import Folder, holds_file, stamp
from kourai_tui.forge.store import Store
from kourai_tui.state import paths
from kourai_tui.state.ledger import Head

# Left behind by tools, so never part of a result, even where no .gitignore lists them.
CACHES = (
    "__pycache__",
    "*.pyc",
    ".pytest_cache",
    ".ruff_cache",
    ".mypy_cache",
    ".hypothesis",
    ".coverage",
    ".coverage.*",
    "htmlcov",
    ".tox",
    ".nox",
    ".DS_Store",
    ".kourai-*.tmp",
)
_INSTALLED = (".venv", "node_modules", "*.egg-info")


class Checkout(Folder):
    def __init__(self, store: Store, path: Path) -> None:
        super().__init__(store, path, "checkout")
        self._reconciled: object = None
        self._ignore_files: list[str] = []
        self._learnt: list[str] = []

    def ask(self, *args: str) -> bytes:
        """The output of a read-only command in the user's repository, empty where it fails."""
        if not (self.path / ".git").exists():
            return b""
        done = git.call(self.path, *args)
        return b"" if done.returncode else done.stdout

    @property
    def _facts(self) -> list[str]:
        """Asked again while there are none, since a plain folder may become a repository."""
        if not self._learnt:
            options = ("--show-object-format", "--absolute-git-dir", "--git-common-dir")
            self._learnt = os.fsdecode(self.ask("rev-parse", *options)).splitlines()
        return self._learnt

    @property
    def object_format(self) -> str:
        return self._facts[0] if self._facts else "sha1"

    @property
    def common_dir(self) -> Path | None:
        return self.path / self._facts[2] if self._facts else None

    def head(self) -> tuple[str, str] | None:
        """The commit that is checked out and its tree; None before the first commit."""
        found = self.ask("rev-parse", "HEAD", "HEAD^{tree}").decode().split()
        return (found[0], found[1]) if found else None

    def position(self) -> Head | None:
        """The branch and the commit that are checked out; None before the first commit."""
        found = os.fsdecode(self.ask("rev-parse", "HEAD", "--symbolic-full-name", "HEAD")).split()
        if not found:
            return None
        commit, ref = found
        return Head("" if ref == "HEAD" else ref.removeprefix("refs/heads/"), commit)

    def snapshot(self) -> str:
        with self.lock:
            # The user's own git commands touch many files without changing them.
            self._thorough = stale = self._reconciled != self._rules_stamp()
            tree = super().snapshot()
            return super().snapshot() if stale and self._reconcile() else tree

    def write_excludes(self) -> None:
        """Give the store the ignore rules that live outside the project's own files."""
        rules = [*CACHES, *_INSTALLED]
        rules += [f"/{marker.parent.name}" for marker in self.path.glob("*/pyvenv.cfg")]
        rules += ["/target"] * (self.path / "Cargo.toml").exists()
        for own in (paths.data_dir(), paths.cache_dir(), paths.config_dir()):
            if (own := own.resolve()) != self.path and own.is_relative_to(self.path):
                rules.append(f"/{own.relative_to(self.path)}")
        text = os.fsencode("\n".join(rules))
        local = [self.common_dir / "info" / "exclude"] if self.common_dir else []
        for source in (self._global_excludes, *local):
            if source.is_file():
                text += b"\n" + source.read_bytes()
        target = self.store.path / "info" / "exclude"
        if not target.exists() or target.read_bytes() != text:
            target.write_bytes(text)

    @functools.cached_property
    def _global_excludes(self) -> Path:
        configured = os.fsdecode(self.ask("config", "--path", "core.excludesFile")).strip()
        default = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "git/ignore"
        return self.path / configured if configured else default

    def _rules_stamp(self) -> object:
        watched = [self.store.path / "info" / "exclude", self.path / ".gitignore"]
        watched += [Path(self._facts[1]) / "index"] if self._facts else []
        return [stamp(path) for path in (*watched, *(self.path / p for p in self._ignore_files))]

    def _reconcile(self) -> bool:
        """Take in files that are tracked though ignored, and drop those that became ignored.

        Returns whether there were any.
        """
        tracked = set(git.split(self.ask("ls-files", "-z", "--recurse-submodules")))
        held = self.list_files()
        self._ignore_files = [path for path in held if path.endswith("/.gitignore")]
        rules, dropped = self._rules_stamp(), set[str]()
        if not tracked.issuperset(held):
            dropped = set(self.list_files("-c", "--ignored", "--exclude-standard")) - tracked
        taken = [path for path in tracked.difference(held) if holds_file(self.path, path)]
        self.forget(dropped)
        self.update(taken)
        self._reconciled = rules
        return bool(dropped or taken)
