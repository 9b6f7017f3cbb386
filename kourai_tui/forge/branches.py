"""Compares the user's branches, and explains a merge that has stopped. It only reads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from kourai_tui.core.plaintext import paragraphs
from kourai_tui.forge import git
from kourai_tui.forge.checkout import Checkout
from kourai_tui.forge.errors import ForgeError
from kourai_tui.forge.folder import literal
from kourai_tui.forge.history import operation_under_way

_USUAL_MAIN_BRANCHES = ("main", "master", "trunk", "develop")
# What git calls the commit that is being brought in, in each kind of operation.
INCOMING_HEADS = ("MERGE_HEAD", "REBASE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD")
_MOST_COMMITS = 30
_MOST_FILES = 500
_MOST_CONFLICTS = 20
_PATCH = ("-p", "--no-ext-diff", "--no-textconv", "--no-color")


@dataclass(frozen=True)
class Fork:
    """A branch, the revision that it is compared with, and the commit where they parted."""

    branch: str
    other: str
    merge_base: str


def fork(checkout: Checkout, other: str = "", branch: str = "HEAD") -> Fork:
    """Where `branch` parted from `other`, by default the repository's main branch."""
    if not checkout.head():
        raise ForgeError("There is no branch to review: this folder has no commit.")
    other = other or main_branch(checkout)
    if not other:
        raise ForgeError("No branch is called main or master. Name one, as in /review release.")
    if not is_revision(checkout, other):
        known = ", ".join(["HEAD~1", *latest(checkout, 3)])
        raise ForgeError(f"{other} is not a revision of this repository. Try one of {known}.")
    merge_base = _text(checkout, "merge-base", other, branch)
    if not merge_base:
        raise ForgeError(
            f"This branch shares no history with {other}. "
            "In a shallow clone, run `git fetch --unshallow` first."
        )
    return Fork(branch, other, merge_base)


def main_branch(checkout: Checkout) -> str:
    """The main branch, or its copy on origin if HEAD parted from that later. Empty if unknown."""
    default = _text(checkout, "symbolic-ref", "--short", "refs/remotes/origin/HEAD")
    current = _text(checkout, "symbolic-ref", "--short", "HEAD")
    for name in (default.removeprefix("origin/"), *_USUAL_MAIN_BRANCHES):
        found = [ref for ref in (name, f"origin/{name}") if name and is_revision(checkout, ref)]
        if name == current and found:
            return found[-1]  # on the main branch itself, what is not pushed yet
        if found:
            return min(found, key=lambda ref: _commits_ahead(checkout, ref))
    return ""


def is_revision(checkout: Checkout, name: str) -> bool:
    """Whether the name stands for a commit."""
    if name.startswith(("-", "^")) or "\0" in name:
        return False
    return bool(checkout.ask("rev-parse", "--verify", f"{name}^{{commit}}"))


def latest(checkout: Checkout, limit: int) -> list[str]:
    """The local branches with the newest commits."""
    options = ("--sort=-committerdate", f"--count={limit}", "--format=%(refname:short)")
    return _text(checkout, "for-each-ref", *options, "refs/heads").split()


def describe(checkout: Checkout, parted: Fork, readable: Callable[[str], bool]) -> str:
    """Both sides' commits, the branch's diff, and the other side's in files that both changed."""
    start = parted.merge_base
    ours = _changed_files(checkout, start, parted.branch)
    theirs = set(_changed_files(checkout, start, parted.other))
    shown = [path for path in ours if readable(path)]
    both = [path for path in shown if path in theirs]
    sections = {
        f"Commits only on {parted.branch}": _log(checkout, f"{parted.other}..{parted.branch}"),
        f"Commits only on {parted.other}": _log(checkout, f"{parted.branch}..{parted.other}"),
        f"Files changed on {parted.branch}": "\n".join(ours[:_MOST_FILES]),
        f"The diff of {parted.branch}": _patch(checkout, start, parted.branch, shown),
        f"What {parted.other} did to the same files": _patch(checkout, start, parted.other, both),
    }
    return _titled(sections) or "They do not differ."


def describe_conflicts(checkout: Checkout, readable: Callable[[str], bool]) -> str:
    """The operation that has stopped, and what each side did to the files in conflict, if any."""
    operation = operation_under_way(checkout.git_dir) if checkout.git_dir else ""
    # For each path, its blobs by stage: 1 is the common ancestor, 2 is ours and 3 is theirs.
    stages: dict[str, dict[str, str]] = {}
    for row in git.split(checkout.ask("ls-files", "-z", "--unmerged")):
        header, path = row.split("\t", 1)
        _, sha, stage = header.split()
        stages.setdefault(path, {})[stage] = sha
    if not operation and not stages:
        return ""
    shown = [path for path in stages if readable(path)][:_MOST_CONFLICTS]
    sections = {"Files in conflict": "\n".join(stages) or "none"}
    if incoming := next((name for name in INCOMING_HEADS if is_revision(checkout, name)), ""):
        name = _text(checkout, "name-rev", "--name-only", "--always", incoming)
        sections[f"Theirs, {name}: its commits"] = _log(checkout, f"HEAD..{incoming}", shown)
        sections["Ours, HEAD: its commits"] = _log(checkout, f"{incoming}..HEAD", shown)
    for path in shown:
        for side, stage in (("ours", "2"), ("theirs", "3")):
            change = _blob_change(checkout, stages[path].get("1"), stages[path].get(stage))
            sections[f"What {side} did to {path}"] = change
    opening = f"A {operation} is under way." if operation else ""
    return paragraphs(opening, _titled(sections))


def _blob_change(checkout: Checkout, ancestor: str | None, version: str | None) -> str:
    if not version:
        return "It has no such file."
    if not ancestor:
        return f"It added the file:\n{_text(checkout, 'cat-file', 'blob', version)}"
    return _text(checkout, "diff", *_PATCH, ancestor, version) or "Nothing."


def _commits_ahead(checkout: Checkout, other: str) -> int:
    return int(_text(checkout, "rev-list", "--count", f"{other}..HEAD", "--") or 0)


def _changed_files(checkout: Checkout, old: str, new: str) -> list[str]:
    return git.split(checkout.ask("diff-tree", "-r", "-z", "--name-only", old, new, "--"))


def _patch(checkout: Checkout, old: str, new: str, paths: Sequence[str]) -> str:
    if not paths:
        return ""
    named = map(literal, paths[:_MOST_FILES])
    return _text(checkout, "diff-tree", "-r", "-M", *_PATCH, old, new, "--", *named)


def _log(checkout: Checkout, span: str, paths: Sequence[str] = ()) -> str:
    options = (f"-{_MOST_COMMITS}", "--no-show-signature", "--format=%h %s")
    return _text(checkout, "log", *options, span, "--", *map(literal, paths))


def _titled(sections: dict[str, str]) -> str:
    return paragraphs(*(f"## {title}\n{text}" for title, text in sections.items() if text))


def _text(checkout: Checkout, *args: str) -> str:
    return checkout.ask(*args).decode(errors="replace").strip()
