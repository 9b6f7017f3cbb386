"""Recognises the user's keys where they lie inside a project, so that no copy gets them."""

from pathlib import Path

from kourai_tui.forge.folder import parents, within
from kourai_tui.sandbox import access


class KeyFolders:
    """The places in one project that hold credentials. All paths are from the project's top."""

    def __init__(self, root: Path) -> None:
        places = (*access.key_places(), *access.kourai_places())
        inside = [place for place in places if root in place.parents]
        self._known = {*access.KEY_FOLDERS, *(str(place.relative_to(root)) for place in inside)}
        self._starts = tuple(self._known)

    def surely_hold(self, path: str) -> bool:
        """Whether the path lies where this user keeps keys, or in a key folder at the top."""
        return path.startswith(self._starts) and within(path, self._known)

    def may_hold(self, path: str) -> bool:
        """Like `surely_hold`, but a folder such as `.ssh` counts at any depth."""
        return self.surely_hold(path) or not access.KEY_FOLDERS.isdisjoint(path.split("/"))

    def lie_beneath(self, path: str) -> bool:
        """Whether the path is a folder above one of the places."""
        return any(path in parents(place) for place in self._known)
