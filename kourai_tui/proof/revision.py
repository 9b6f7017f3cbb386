"""Proves the user's own changes since a revision, with no model."""

import asyncio
import os
import re
from pathlib import Path

from kourai_tui.events import Emit, Kind, Proof
from kourai_tui.forge import git
from kourai_tui.forge.diff import FileDiff
from kourai_tui.forge.forge import Forge
from kourai_tui.forge.store import EXECUTABLE, FILE, LINK, Entry
from kourai_tui.proof.prover import Prover
from kourai_tui.proof.trial import Trial
from kourai_tui.state import paths
from kourai_tui.state.settings import Settings


async def prove_since(
    start: Path, revision: str, settings: Settings, emit: Emit, kind: Kind | None = None
) -> tuple[tuple[FileDiff, ...], Proof | None]:
    """The changes and their proof. A forge of its own leaves any waiting result alone."""
    home = paths.project_dir(paths.project_root(start)) / "prove"
    forge = Forge(start, link=settings.link, home=home)
    commit = await asyncio.to_thread(_resolve, forge, revision)
    await asyncio.to_thread(forge.acquire)
    try:
        await asyncio.to_thread(forge.sync)
        base = await asyncio.to_thread(_tree_at, forge, commit)
        if base == forge.ledger.tip:
            return (), None
        prover = Prover(forge, await asyncio.to_thread(Trial, forge, settings), emit, base)
        try:
            log = forge.checkout.ask("log", "--no-show-signature", "--format=%s", f"{commit}..HEAD")
            subjects = log.decode(errors="replace")
            await prover.begin(kind or _claimed(subjects), subjects, needs_baseline=False)
            check, proof = await prover.prove()
            return check.shape.diffs, proof
        finally:
            await prover.close()
    finally:
        forge.release()


def _resolve(forge: Forge, revision: str) -> str:
    asked = ("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    if commit := forge.checkout.ask(*asked).decode().strip():
        return commit
    if not forge.checkout.head():
        raise git.ForgeError("There is no commit to compare with. Commit the old code first.")
    latest = ("--sort=-committerdate", "--count=3", "--format=%(refname:short)", "refs/heads")
    known = ", ".join(
        ["HEAD~1", *forge.checkout.ask("for-each-ref", *latest).decode(errors="replace").split()]
    )
    raise git.ForgeError(f"{revision} is not a revision of this repository. Try one of {known}.")


def _claimed(subjects: str) -> Kind | None:
    """A commit that calls itself a fix or a feature is held to that."""
    if re.search(r"(?m)^fix(\(.*\))?!?:", subjects):
        return "fix"
    return "feature" if re.search(r"(?m)^feat(\(.*\))?!?:", subjects) else None


def _tree_at(forge: Forge, commit: str) -> str:
    """Today's files with the changed ones put back, as git would check them out."""
    ask, entries = forge.checkout.ask, dict[str, Entry | None]()
    entries |= dict.fromkeys(git.split(ask("ls-files", "-z", "--others", "--exclude-standard")))
    fields = git.split(ask("diff-index", "-z", "--no-renames", "--ignore-submodules", commit))
    for header, path in zip(fields[::2], fields[1::2], strict=True):
        mode, _, sha, *_ = header[1:].split()
        entries[path] = None
        if mode in (FILE, EXECUTABLE, LINK):
            converted = mode != LINK and ask("cat-file", "--filters", f"--path={path}", sha)
            entries[path] = Entry(
                mode, forge.store.write(converted or ask("cat-file", "blob", sha))
            )
    files = {path: entry for path, entry in entries.items() if not path.endswith(os.sep)}
    return forge.store.tree_with(forge.ledger.tip, files)
