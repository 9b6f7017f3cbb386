"""Gives a private copy a `.git` of its own, so that `git log` and `git diff` work in it.

Kourai never runs git on this repository: a model's commands can reach it.
"""

import shutil

from kourai_tui.forge.checkout import Checkout
from kourai_tui.forge.folder import Folder, remove
from kourai_tui.forge.store import EXACT_BYTES

_AUTHOR = "Kourai <kourai@localhost> 0 +0000"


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
    files = {
        "config": _config(checkout.object_format),
        "HEAD": "ref: refs/heads/forge\n",
        "refs/heads/forge": f"{head}\n",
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


def _config(object_format: str) -> str:
    if object_format == "sha1":
        return "[core]\nrepositoryformatversion = 0\n[gc]\nauto = 0\n"
    return (
        "[core]\nrepositoryformatversion = 1\n[gc]\nauto = 0\n"
        f"[extensions]\nobjectFormat = {object_format}\n"
    )
