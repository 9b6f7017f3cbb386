"""Proves the user's own changes, since a revision or commit by commit."""

import asyncio
import functools
import re
from collections.abc import AsyncGenerator, Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from kourai_tui.events import Emit, Kind, Proof, ProofLine
from kourai_tui.forge.checkout import Checkout
from kourai_tui.forge.diff import FileDiff
from kourai_tui.forge.errors import ForgeError
from kourai_tui.forge.project import Project
from kourai_tui.proof.bar import Bar
from kourai_tui.proof.causes import with_other_versions
from kourai_tui.proof.commit_trees import CommitTrees
from kourai_tui.proof.environments.lacking import needs_other_versions
from kourai_tui.proof.environments.unasked import install_for
from kourai_tui.proof.measurements import Measurements
from kourai_tui.proof.prove import BlindExperiment, prove
from kourai_tui.proof.trial import Trial
from kourai_tui.proof.verdict import Check
from kourai_tui.state import paths
from kourai_tui.state.settings import Settings

# Measures the Blind line, from the messages of the commits that make up the change.
Audit = Callable[[str, Measurements, Check], Awaitable[ProofLine]]


@dataclass(frozen=True)
class ProvedChanges:
    """A diff and its proof."""

    diffs: tuple[FileDiff, ...]
    proof: Proof


@dataclass(frozen=True)
class Commit:
    """One of the user's commits. `parent` is its first, and empty for a root commit."""

    sha: str
    parent: str
    subject: str


@dataclass(frozen=True)
class ProvedCommit:
    """A commit and its proof. Without one, it changed no file, or `error` says what went wrong."""

    commit: Commit
    proved: ProvedChanges | None = None
    error: ForgeError | None = None


def project_for_proving(start: Path, settings: Settings) -> Project:
    """The project with a home of its own, so that it can be used while an order holds the other."""
    return Project(start, settings, home=paths.project_dir(paths.project_root(start)) / "prove")


async def prove_since(
    start: Path,
    revision: str,
    settings: Settings,
    emit: Emit,
    kind: Kind | None = None,
    *,
    installs: bool = False,
    audit: Audit | None = None,
    is_wanted: Callable[[str, str], bool] = lambda base, tip: True,
) -> ProvedChanges | None:
    """Prove the checkout's files against the commit where they parted from a revision.

    Returns None if they do not differ, or if `is_wanted` declines the two trees. If it `installs`,
    each side that the user's environment does not serve gets one of its own.
    """
    project = project_for_proving(start, settings)
    commit = await asyncio.to_thread(_merge_base, project.checkout, revision)
    async with project.holding():
        base = await asyncio.to_thread(store_both_sides, project, commit)
        tip = project.tree
        if base == tip or not is_wanted(base, tip):
            return None
        subjects = await asyncio.to_thread(_subjects_since, project.checkout, commit)
        bar = Bar(kind or kind_claimed_by(subjects), subjects)
        trial = await asyncio.to_thread(Trial, project)
        if installs:
            await install_for(trial.copy.environments, base, tip, emit)
        blind = await _blind_experiment(audit, project.checkout, f"{commit}..HEAD")
        proof = await prove(project, base, tip, bar, blind=blind, emit=emit, trial=trial)
        return ProvedChanges(project.diff(base, tip), proof)


async def prove_each(
    start: Path,
    span: str,
    settings: Settings,
    emit: Emit,
    kind: Kind | None = None,
    *,
    installs: bool = False,
    audit: Audit | None = None,
) -> AsyncGenerator[ProvedCommit, None]:
    """Prove each commit of `A..B` against its first parent, oldest first.

    All run in one trial, so that the tests on one commit serve as the baseline of the next. Unless
    it `installs` their own dependencies, they run in the environment that the user has now.
    """
    project = project_for_proving(start, settings)
    commits = await asyncio.to_thread(_commits_in, project.checkout, span)
    if not commits:
        return
    async with project.holding():
        installed = await asyncio.to_thread(take_snapshot, project)
        trial = await asyncio.to_thread(Trial, project)
        trial.copy.is_unattended = True
        replay = _Replay(trial, CommitTrees(project), installed, emit, kind, installs, audit)
        for commit in commits:
            try:
                proved = await replay.prove(commit)
            except ForgeError as error:
                yield ProvedCommit(commit, error=error)
            else:
                yield ProvedCommit(commit, proved)


@dataclass(frozen=True)
class _Replay:
    """What the proofs of a range of commits share.

    Attributes:
        installed: The tree that the user's own environment is for.
        installs: Whether a commit with other dependencies gets an environment of its own.
    """

    trial: Trial
    trees: CommitTrees
    installed: str
    emit: Emit
    kind: Kind | None
    installs: bool
    audit: Audit | None

    async def prove(self, commit: Commit) -> ProvedChanges | None:
        """The commit's proof; None if it changes no file."""
        project = self.trial.project
        base, tip = await asyncio.to_thread(trees_of, project, self.trees, commit)
        if base == tip:
            return None
        project.head = commit.sha
        if self.installs:
            await install_for(self.trial.copy.environments, base, tip, self.emit)
        else:  # the commit stands in for the user's files, so that their environment serves it
            project.tree = tip
        bar = Bar(self.kind or kind_claimed_by(commit.subject), commit.subject)
        span = f"{commit.parent}..{commit.sha}" if commit.parent else commit.sha
        blind = await _blind_experiment(self.audit, project.checkout, span)
        proof = await prove(project, base, tip, bar, blind=blind, emit=self.emit, trial=self.trial)
        self.trial.forget(base)
        if not self.installs and await asyncio.to_thread(self._may_lack_versions, proof):
            proof = with_other_versions(proof)
        return ProvedChanges(project.diff(base, tip), proof)

    def _may_lack_versions(self, proof: Proof) -> bool:
        """Whether the user's versions of packages may be what went wrong. It blocks.

        A failure stands unless the commit itself brings a version that the user does not have.
        """
        store = self.trial.project.store
        if proof.verdict == "failed":
            return needs_other_versions(store, proof.tip, proof.base, self.installed)
        is_blocked = "environment" in proof.causes
        return is_blocked and needs_other_versions(store, proof.tip, self.installed)


async def _blind_experiment(
    audit: Audit | None, checkout: Checkout, span: str
) -> BlindExperiment | None:
    """The audit, with the whole messages of these commits, oldest first."""
    if not audit:
        return None
    options = ("--no-show-signature", "--reverse", "--format=%B")
    log = await asyncio.to_thread(checkout.ask, "log", *options, span, "--")
    return functools.partial(audit, log.decode(errors="replace"))


def trees_of(project: Project, trees: CommitTrees, commit: Commit) -> tuple[str, str]:
    """Store the trees before and after a commit, and return them. It blocks."""
    with project.guarded():
        if not commit.parent:
            return project.store.tree_with(None, {}), trees.of(commit.sha)
        trees.require_submodules(commit.parent, commit.sha)
        return trees.of(commit.parent), trees.of(commit.sha)


def _commits_in(checkout: Checkout, span: str) -> list[Commit]:
    """The commits of `A..B`, parents first. An end that is left out is HEAD."""
    first, _, last = span.partition("..")
    if last.startswith("."):
        raise ForgeError(f"--each takes a range with two dots, such as {first}.{last}.")
    old = _resolve(checkout, first or "HEAD")
    new = _resolve(checkout, last or "HEAD")
    options = ("-z", "--no-show-signature", "--topo-order", "--reverse", "--format=%H %P%n%s")
    commits = []
    for entry in checkout.ask("log", *options, f"{old}..{new}", "--").split(b"\0")[:-1]:
        hashes, _, subject = entry.decode(errors="replace").partition("\n")
        sha, *parents = hashes.split()
        commits.append(Commit(sha, parents[0] if parents else "", subject))
    return commits


def _merge_base(checkout: Checkout, revision: str) -> str:
    """The commit where HEAD parted from the revision, or that itself if they share no history."""
    commit = _resolve(checkout, revision)
    # During a merge, the files hold what the other side brought too.
    merging = checkout.ask("rev-parse", "--quiet", "--verify", "MERGE_HEAD").decode().split()
    return checkout.ask("merge-base", commit, "HEAD", *merging).decode().strip() or commit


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


def kind_claimed_by(subjects: str) -> Kind | None:
    """A commit that calls itself a fix or a feature is held to that, unless it is of no program."""
    subjects = re.sub(r"(?mi)^\w+\((docs?|readme|tests?|ci|lint|deps(-dev)?)\).*", "", subjects)
    subjects = re.sub(r"(?mi)^fix\w* (an? |the )?(docs?|documentation|tests?)\b.*", "", subjects)
    subjects = re.sub(r"(?mi)^fix.*\btypos? in (readme|docs|\S+\.(md|rst))\b.*", "", subjects)
    if re.search(r"(?m)^fix(\(.*\))?!?:|^(?i:fix\w* .*\b(bug|crash|panic|regression)\b)", subjects):
        return "fix"
    if re.search(r"(?m)^feat(\(.*\))?!?:", subjects):
        return "feature"
    return None


def take_snapshot(project: Project) -> str:
    """Store the user's files as they are, and return their tree. It blocks."""
    with project.guarded():
        project.prepare_store()
        return project.snapshot()


def store_both_sides(project: Project, commit: str) -> str:
    """Snapshot the user's files, and return that tree with the commit's versions put back."""
    tip = take_snapshot(project)
    with project.guarded():
        trees = CommitTrees(project)
        trees.require_submodules(commit)
        return trees.put_back(tip, commit)
