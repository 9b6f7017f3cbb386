"""Moves trees between stores as git packs, and checks those that come from another machine."""

import posixpath
import re
from collections.abc import Iterable, Sequence

from kourai_tui.forge.errors import ForgeError, GitError
from kourai_tui.forge.store import EXECUTABLE, FILE, LINK, Change, Store

_SHA = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
# macOS ignores these characters in a name, and Windows the dots and spaces at its end.
_IGNORED = re.compile(r"[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]|[. ]+$")
_LOOSE_OBJECTS = 200


class BadTransfer(ForgeError):
    """What arrived is damaged, or would write where nothing may."""


def held(store: Store, trees: Iterable[str]) -> list[str]:
    """Those of the trees that the store has."""
    asked = "".join(f"{tree}\n" for tree in dict.fromkeys(trees) if _SHA.fullmatch(tree))
    rows = store.git("cat-file", "--batch-check", stdin=asked.encode()).decode().splitlines()
    return [row.split()[0] for row in rows if row.split()[1] == "tree"]


def pack(store: Store, wanted: Iterable[str], known: Iterable[str] = ()) -> bytes:
    """The objects of `wanted`, less those of the trees that the other side has."""
    rows = [*wanted, *(f"^{tree}" for tree in held(store, known))]
    revisions = "".join(f"{row}\n" for row in rows).encode()
    return store.git("pack-objects", "-q", "--revs", "--stdout", stdin=revisions)


def unpack(store: Store, data: bytes) -> None:
    objects = int.from_bytes(data[8:12], "big")
    command = ("unpack-objects", "-q") if objects < _LOOSE_OBJECTS else ("index-pack", "--stdin")
    try:
        store.git(*command, stdin=data)
    except GitError as error:
        raise BadTransfer(f"The files arrived damaged ({error}).") from error


def checked(store: Store, old: str | None, new: str) -> list[Change]:
    """How an unpacked tree differs from a sound one, if it is whole and writes nowhere else."""
    if not held(store, [new]):
        raise BadTransfer("The files did not all arrive.")
    try:
        old = old or store.tree_with(None, {})
        changes = store.changes(old, new)
        for change in changes:
            _check(change)
        # Built again by git, a tree has no doubled name, no file beneath a link and no lost blob.
        rebuilt = store.tree_with(old, {change.path: change.new for change in changes})
    except GitError as error:
        raise BadTransfer(f"The files did not all arrive ({error}).") from error
    if rebuilt != new:
        raise BadTransfer("The files arrived as a tree that git would not have written.")
    return changes


def escaping_links(store: Store, changes: Sequence[Change]) -> list[str]:
    """The new links that point out of the project, or into `.git`."""
    links = {c.path: c.new for c in changes if c.new and c.new.mode == LINK}
    targets = store.read(links.values())
    return [
        path
        for path, entry in links.items()
        if _forbidden(_followed(path, targets[entry.sha].decode(errors="replace")))
    ]


def _followed(link: str, target: str) -> str:
    place = posixpath.normpath(posixpath.join(posixpath.dirname(link), target))
    return "top" if place == "." else place


def _check(change: Change) -> None:
    if _forbidden(change.path):
        raise BadTransfer(f"{change.path!r} lies in .git or outside the forge.")
    if change.new and change.new.mode not in (FILE, EXECUTABLE, LINK):
        raise BadTransfer(f"{change.path!r} is neither a file nor a link.")


def _forbidden(path: str) -> bool:
    return any(
        part in ("", ".", "..") or _IGNORED.sub("", part).lower() in (".git", "git~1")
        for part in path.split("/")
    )
