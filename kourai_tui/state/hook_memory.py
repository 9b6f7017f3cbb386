"""What the stop hook has judged in a project, so that it judges no unchanged tree twice."""

from pathlib import Path

from kourai_tui.state import files, paths

VERSION = 1
_MOST_REMEMBERED = 200


class HookMemory:
    """One stored file for each project.

    Attributes:
        blocks_in_a_row: How many of the last stops were blocked.
    """

    def __init__(self, root: Path) -> None:
        self._file = paths.project_dir(root) / "prove" / "hook.json"
        stored = files.read_json(self._file, VERSION)
        try:
            self._blocked = [str(tip) for tip in stored.get("blocked", ())]
            self._passed = [str(pair) for pair in stored.get("passed", ())]
            self.blocks_in_a_row = int(stored.get("blocks_in_a_row", 0))
        except (TypeError, ValueError):
            raise files.damaged(self._file) from None

    def is_new(self, base: str, tip: str) -> bool:
        """Whether this change has yet to be judged."""
        return not self.was_blocked(tip) and f"{base} {tip}" not in self._passed

    def was_blocked(self, tip: str) -> bool:
        """Whether an agent was sent back from these files, whatever they were compared with."""
        return tip in self._blocked

    def remember(self, base: str, tip: str, *, blocks_in_a_row: int) -> None:
        """Store that a change was judged. It was blocked unless `blocks_in_a_row` is 0."""
        if blocks_in_a_row:
            self._blocked.append(tip)
        else:
            self._passed.append(f"{base} {tip}")
        self.blocks_in_a_row = blocks_in_a_row
        stored = {
            "blocked": self._blocked[-_MOST_REMEMBERED:],
            "passed": self._passed[-_MOST_REMEMBERED:],
            "blocks_in_a_row": blocks_in_a_row,
        }
        files.write_json(self._file, VERSION, stored)
