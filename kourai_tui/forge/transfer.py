"""Moves trees between stores as git packs, and checks those that come from another machine."""

import posixpath
import re
from collections.abc import Iterable, Sequence

from kourai_tui.forge.errors import ForgeError, GitError
from kourai_tui.forge.store import EXECUTABLE, FILE, LINK, Change, Store

_SHA = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
# macOS ignores these characters in a name, and Windows the dots and spaces at its end.
_IGNORED_IN_NAMES = re.compile(r"[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]|[. ]+$")
# A pack with fewer objects is taken apart; a larger one is kept as it is.
_LOOSE_OBJECTS = 200
_PACK_OBJECT_COUNT = slice(8, 12)


class BadTransfer(ForgeError):
    """What arrived is damaged, or would write where nothing may."""


def held(store: Store, trees: Iterable[str]) -> list[str]:
    """Those of the trees that the store has."""
    asked = "".join(f"{tree}\n" for tree in dict.fromkeys(trees) if _SHA.fullmatch(tree))
    rows = store.git("cat-file", "--batch-check", stdin=asked.encode()).decode().splitlines()
    return [sha for sha, kind, *_ in map(str.split, rows) if kind == "tree"]


def pack(store: Store, wanted: Iterable[str], known: Iterable[str] = ()) -> bytes:
    """A git pack of the `wanted` trees, less what the other side has in its `known` ones."""
    rows = [*wanted, *(f"^{tree}" for tree in held(store, known))]
    revisions = "".join(f"{row}\n" for row in rows).encode()
    return store.git("pack-objects", "-q", "--revs", "--stdout", stdin=revisions)


def unpack(store: Store, data: bytes) -> None:
    """Add a pack's objects to the store. See `checked` before using any of its trees."""
    objects = int.from_bytes(data[_PACK_OBJECT_COUNT], "big")
    command = ("unpack-objects", "-q") if objects < _LOOSE_OBJECTS else ("index-pack", "--stdin")
    try:
        store.git(*command, stdin=data)
    except GitError as error:
        raise BadTransfer(f"The files arrived damaged ({error}).") from error


def checked(store: Store, old: str | None, new: str) -> list[Change]:
    """The changes from a trusted tree, or from nothing, to one that has just been unpacked.

    Raises `BadTransfer` if the new tree is incomplete or malformed, or has a file outside the
    project or in `.git`.
    """
    if not held(store, [new]):
        raise BadTransfer("The files did not all arrive.")
    try:
        old = old or store.tree_with(None, {})
        changes = store.changes(old, new)
        for change in changes:
            _require_safe(change)
        # Built again by git, a tree has no doubled name, no file beneath a link and no lost blob.
        rebuilt = store.tree_with(old, {change.path: change.new for change in changes})
    except GitError as error:
        raise BadTransfer(f"The files did not all arrive ({error}).") from error
    if rebuilt != new:
        raise BadTransfer("The files arrived as a tree that git would not have written.")
    return changes


def escaping_links(store: Store, changes: Sequence[Change]) -> list[str]:
    """The new links that point out of the project, or into `.git`."""
    links = {
        change.path: change.new for change in changes if change.new and change.new.mode == LINK
    }
    targets = store.read(links.values())
    return [
        path
        for path, entry in links.items()
        if _is_forbidden(_link_destination(path, targets[entry.sha].decode(errors="replace")))
    ]


def _link_destination(link: str, target: str) -> str:
    """Where a link leads, from the top of the project. The top itself gets a harmless name."""
    place = posixpath.normpath(posixpath.join(posixpath.dirname(link), target))
    return "top" if place == "." else place


def _require_safe(change: Change) -> None:
    if _is_forbidden(change.path):
        raise BadTransfer(f"{change.path!r} lies in .git or outside the forge.")
    if change.new and change.new.mode not in (FILE, EXECUTABLE, LINK):
        raise BadTransfer(f"{change.path!r} is neither a file nor a link.")


def _is_forbidden(path: str) -> bool:
    """Whether a path leaves the project or enters `.git`, under any spelling of that name."""
    return any(
        part in ("", ".", "..") or _IGNORED_IN_NAMES.sub("", part).lower() in (".git", "git~1")
        for part in path.split("/")
    )
