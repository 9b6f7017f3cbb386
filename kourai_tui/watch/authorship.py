"""Tells the user's own saves from changes that an order wrote, which have had their credit."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from kourai_tui.core.errors import KouraiError
from kourai_tui.forge.diff import FileDiff
from kourai_tui.forge.store import Store
from kourai_tui.state import ledger, paths


class OrderWrites:
    """Compares changes in a checkout with what Kourai last wrote there, by an accept or an undo."""

    def __init__(self, root: Path) -> None:
        self._home = paths.project_dir(root)
        self._matched: ledger.Step | None = None

    def ignore_earlier(self) -> None:
        """Leave whatever Kourai has written so far out of later comparisons."""
        with contextlib.suppress(KouraiError):
            self._matched = ledger.load(self._home).wrote

    def account_for(self, diffs: Sequence[FileDiff]) -> bool:
        """Whether Kourai wrote every one of these changes."""
        try:
            state = ledger.load(self._home)
            if any(forge.working and forge.in_place for forge in state.forges.values()):
                return True
            step = state.wrote
            if step is None or step == self._matched:
                return False
            changes = Store(self._home / "store").changes(step.before, step.after)
        except KouraiError:
            return False
        written = {(change.path, change.new) for change in changes}
        matches = [(diff.path, diff.change.new) in written for diff in diffs]
        if any(matches):  # only once: to come back to the same text later is the user's own work
            self._matched = step
        return all(matches)
