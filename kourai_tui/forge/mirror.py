"""Gives a private copy a `.git` of its own, so that `git log` and `git diff` work in it.

Kourai never runs git on this repository: a model's commands can reach it.
"""

import shutil
from pathlib import Path

from kourai_tui.forge.checkout import Checkout
from kourai_tui.forge.folder import Folder, remove
from kourai_tui.forge.store import EXACT_BYTES

_WHO = "Kourai <kourai@localhost> 0 +0000"


def head_for(checkout: Checkout, base: str) -> str:
    """The user's commit, or one on top of it that holds their uncommitted work."""
    head = checkout.head()
    if head and head[1] == base:
        return head[0]
    parent = f"parent {head[0]}\n" if head else ""
    text = f"tree {base}\n{parent}author {_WHO}\ncommitter {_WHO}\n\nUncommitted work\n"
    return checkout.store.write(text.encode(), "commit")


def mirror(folder: Folder, checkout: Checkout, head: str) -> None:
    dot = folder.path / ".git"
    remove(dot)
    for name in ("objects/info", "refs/heads", "info"):
        (dot / name).mkdir(parents=True)
    sha256 = checkout.object_format != "sha1"
    config = f"[core]\nrepositoryformatversion = {int(sha256)}\n[gc]\nauto = 0\n"
    config += f"[extensions]\nobjectFormat = {checkout.object_format}\n" * sha256
    lenders: list[Path] = [folder.store.path, *filter(None, [checkout.common_dir])]
    excludes = (folder.store.path / "info" / "exclude").read_text(errors="surrogateescape")
    for name, text in {
        "config": config,
        "HEAD": "ref: refs/heads/forge\n",
        "refs/heads/forge": f"{head}\n",
        "objects/info/alternates": "".join(f"{lender / 'objects'}\n" for lender in lenders),
        "info/attributes": EXACT_BYTES,
        "info/exclude": excludes + "".join(f"\n/{path}" for path in folder.foreign),
    }.items():
        (dot / name).write_text(text, errors="surrogateescape")
    if folder.index.exists():
        shutil.copy2(folder.index, dot / "index")
    if checkout.common_dir and (shallow := checkout.common_dir / "shallow").exists():
        shutil.copy(shallow, dot)
