"""Proves the user's own changes since a revision, with no model."""

import asyncio
import os
import re
from dataclasses import dataclass
from pathlib import Path

from kourai_tui.events import Emit, Kind, Proof
from kourai_tui.forge import git
from kourai_tui.forge.checkout import Checkout
from kourai_tui.forge.diff import FileDiff
from kourai_tui.forge.errors import ForgeError
from kourai_tui.forge.project import Project
from kourai_tui.forge.store import EXECUTABLE, FILE, LINK, Entry
from kourai_tui.proof.bar import Bar
from kourai_tui.proof.prove import prove
from kourai_tui.state import paths
from kourai_tui.state.settings import Settings


@dataclass(frozen=True)
class ProvedChanges:
    """A diff and its proof."""

    diffs: tuple[FileDiff, ...]
    proof: Proof


def project_for_proving(start: Path, settings: Settings) -> Project:
    """The project with a home of its own, so that it can be used while an order holds the other."""
    return Project(start, settings, home=paths.project_dir(paths.project_root(start)) / "prove")


async def prove_since(
    start: Path, revision: str, settings: Settings, emit: Emit, kind: Kind | None = None
) -> ProvedChanges | None:
    """Prove the checkout's files against a revision. None if they do not differ."""
    project = project_for_proving(start, settings)
    commit = await asyncio.to_thread(_resolve, project.checkout, revision)
    async with project.holding():
        base = await asyncio.to_thread(_store_both_sides, project, commit)
        tip = project.tree
        if base == tip:
            return None
        subjects = await asyncio.to_thread(_subjects_since, project.checkout, commit)
        bar = Bar(kind or _kind_claimed_by(subjects), subjects)
        proof = await prove(project, base, tip, bar, emit=emit)
        return ProvedChanges(project.diff(base, tip), proof)


def _resolve(checkout: Checkout, revision: str) -> str:
    """The commit that the revision names."""
    found = checkout.ask("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    if found:
        return found.decode().strip()
    if not checkout.head():
        raise ForgeError("There is no commit to compare with. Commit the old code first.")
    latest = ("--sort=-committerdate", "--count=3", "--format=%(refname:short)", "refs/heads")
    branches = checkout.ask("for-each-ref", *latest).decode(errors="replace").split()
    known = ", ".join(["HEAD~1", *branches])
    raise ForgeError(f"{revision} is not a revision of this repository. Try one of {known}.")


def _subjects_since(checkout: Checkout, commit: str) -> str:
    log = checkout.ask("log", "--no-show-signature", "--format=%s", f"{commit}..HEAD")
    return log.decode(errors="replace")


def _kind_claimed_by(subjects: str) -> Kind | None:
    """A commit that calls itself a fix or a feature is held to that."""
    if re.search(r"(?m)^fix(\(.*\))?!?:", subjects):
        return "fix"
    if re.search(r"(?m)^feat(\(.*\))?!?:", subjects):
        return "feature"
    return None


def _store_both_sides(project: Project, commit: str) -> str:
    """Snapshot the user's files, and return that tree with the commit's versions put back."""
    with project.guarded():
        project.prepare_store()
        tip = project.snapshot()
        return project.store.tree_with(tip, _versions_at(project, commit))


def _versions_at(project: Project, commit: str) -> dict[str, Entry | None]:
    """Each file that has changed since the commit, as git would check it out there."""
    ask = project.checkout.ask
    untracked = git.split(ask("ls-files", "-z", "--others", "--exclude-standard"))
    nested_repositories = {path for path in untracked if path.endswith(os.sep)}
    entries: dict[str, Entry | None] = dict.fromkeys(set(untracked) - nested_repositories)
    fields = git.split(ask("diff-index", "-z", "--no-renames", "--ignore-submodules", commit))
    for header, path in zip(fields[::2], fields[1::2], strict=True):
        mode, _, sha, *_ = header.removeprefix(":").split()
        entries[path] = None
        if mode in (FILE, EXECUTABLE, LINK):
            # A filter, such as that for large files, may be missing. Then the stored bytes serve.
            filtered = b"" if mode == LINK else ask("cat-file", "--filters", f"--path={path}", sha)
            content = filtered or ask("cat-file", "blob", sha)
            entries[path] = Entry(mode, project.store.write(content))
    is_key = project.checkout.key_folders.surely_hold
    return {path: entry for path, entry in entries.items() if not is_key(path)}
