"""Tells for how long a process and all its descendants have done nothing but wait."""

import contextlib
import time
from pathlib import Path

from kourai_tui.sandbox.reaper import process_table

_SECONDS_BETWEEN_LOOKS = 0.5
# Timers and a garbage collector take this many ticks of the clock, even in a program that waits.
_IDLE_TICKS = 1


class Idleness:
    """Watches the processes below one. Without `/proc`, they never count as idle."""

    def __init__(self, top: int) -> None:
        self._top = top
        self._ticks = 0
        self._looked_at = self._busy_at = time.monotonic()

    def seconds(self) -> float:
        """How long it is since any of them was last seen to work, or to wait for its turn."""
        now = time.monotonic()
        if now - self._looked_at >= _SECONDS_BETWEEN_LOOKS:
            self._looked_at = now
            rows = self._rows()
            ticks = sum(int(number) for row in rows for number in row[11:15])
            is_asleep = bool(rows) and all(row[0] in "SZ" for row in rows)
            if not is_asleep or abs(ticks - self._ticks) > _IDLE_TICKS:
                self._busy_at = now
            self._ticks = ticks
        return self._looked_at - self._busy_at

    def _rows(self) -> list[list[str]]:
        """The fields of each one's `stat` file, from its state on."""
        if not Path("/proc/self/stat").exists():
            return []
        table = process_table()
        family = [self._top]
        rows = []
        for pid in family:
            family += (child for child, parent, _ in table if parent == pid)
            with contextlib.suppress(OSError):
                stat = Path(f"/proc/{pid}/stat").read_text(errors="replace")
                rows.append(stat.rpartition(")")[2].split())
        return rows
