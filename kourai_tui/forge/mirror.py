"""Gives a private copy a `.git` of its own, so that `git log` and `git diff` work in it.

Kourai never runs git on this repository: a model's commands can reach it.

Its HEAD and index are the copy's own, so that `git status` shows only the agents' work. The user's
are copied to `.git/user`, which `git user status` or `git user diff --cached` reads.
"""

import contextlib
import shutil
from pathlib import Path

from kourai_tui.forge.branches import INCOMING_HEADS
from kourai_tui.forge.checkout import Checkout
from kourai_tui.forge.folder import Folder, remove
from kourai_tui.forge.store import EXACT_BYTES

_AUTHOR = "Kourai <kourai@localhost> 0 +0000"
_USERS_STATE = ("HEAD", "index", "ORIG_HEAD", "MERGE_MSG", *INCOMING_HEADS)
_USERS_STATE_FOLDERS = ("rebase-merge", "rebase-apply")
_ALIAS = '[alias]\nuser = "!git --git-dir=.git/user --work-tree=."\n'


def head_for(checkout: Checkout, base: str) -> str:
    """The commit whose tree is `base`: the user's, or a new one with their uncommitted work."""
    head = checkout.head()
    if head and head.tree == base:
        return head.commit
    parent = f"parent {head.commit}\n" if head else ""
    text = f"tree {base}\n{parent}author {_AUTHOR}\ncommitter {_AUTHOR}\n\nUncommitted work\n"
    return checkout.store.write(text.encode(), "commit")


def mirror(folder: Folder, checkout: Checkout, head: str) -> None:
    """Write the folder's `.git` anew, with the commit `head` checked out.

    It holds no objects itself: it borrows those of the store and of the user's repository.
    """
    git_dir = folder.path / ".git"
    remove(git_dir)
    for name in ("objects/info", "refs/heads", "info"):
        (git_dir / name).mkdir(parents=True)
    users_git_dir = checkout.common_dir
    repositories = [folder.store.path]
    if users_git_dir:
        repositories.append(users_git_dir)
    excludes = (folder.store.path / "info" / "exclude").read_text(errors="surrogateescape")
    refs = checkout.refs()
    branch = "forge"
    while any(f" refs/heads/{branch}{end}".encode() in refs for end in "\n/"):
        branch += "-copy"
    (git_dir / "packed-refs").write_bytes(refs)
    files = {
        "config": _config(checkout.object_format) + _ALIAS,
        "HEAD": f"ref: refs/heads/{branch}\n",
        f"refs/heads/{branch}": f"{head}\n",
        "objects/info/alternates": "".join(f"{path / 'objects'}\n" for path in repositories),
        "info/attributes": EXACT_BYTES,
        "info/exclude": excludes + "".join(f"\n/{path}" for path in folder.foreign),
    }
    for name, text in files.items():
        (git_dir / name).write_text(text, errors="surrogateescape")
    if folder.index.exists():
        shutil.copy2(folder.index, git_dir / "index")
    if users_git_dir and (users_git_dir / "shallow").exists():
        shutil.copy(users_git_dir / "shallow", git_dir)
    if checkout.git_dir:
        _copy_users_state(checkout.git_dir, git_dir / "user")


def _copy_users_state(source: Path, target: Path) -> None:
    """Make `target` a second git folder, as of a linked worktree, with the user's own state."""
    target.mkdir()
    (target / "commondir").write_text("..\n")
    shared_indexes = [path.name for path in source.glob("sharedindex.*")]
    # Most of these are absent, and the user's git may remove any of them meanwhile.
    for name in (*_USERS_STATE, *shared_indexes):
        with contextlib.suppress(OSError):
            shutil.copyfile(source / name, target / name)
    for name in _USERS_STATE_FOLDERS:
        with contextlib.suppress(OSError):
            shutil.copytree(source / name, target / name)


def _config(object_format: str) -> str:
    if object_format == "sha1":
        return "[core]\nrepositoryformatversion = 0\n[gc]\nauto = 0\n"
    return (
        "[core]\nrepositoryformatversion = 1\n[gc]\nauto = 0\n"
        f"[extensions]\nobjectFormat = {object_format}\n"
    )
