"""Remembers what one agent has read, so that she never overwrites what she has not seen."""

from dataclasses import dataclass, field
from pathlib import Path

from kourai_tui.tools.base import ToolError


@dataclass
class _Seen:
    digest: int
    lines: set[int] = field(default_factory=set)
    whole: bool = False


class ReadHistory:
    def __init__(self) -> None:
        self._seen: dict[Path, _Seen] = {}

    def saw(self, path: Path, data: bytes, lines: set[int], total: int) -> None:
        seen = self._seen.get(path)
        if seen is None or seen.digest != hash(data):
            seen = self._seen[path] = _Seen(hash(data))
        seen.lines |= lines
        seen.whole |= len(seen.lines) >= total

    def wrote(self, path: Path, data: bytes) -> None:
        self._seen[path] = _Seen(hash(data), whole=True)

    def edited(self, path: Path, data: bytes) -> None:
        if seen := self._seen.get(path):
            self._seen[path] = _Seen(hash(data), whole=seen.whole)

    def check_fresh(self, path: Path, data: bytes, shown: str) -> None:
        if path in self._seen and self._seen[path].digest != hash(data):
            raise ToolError(
                f"{shown} has changed since you read it, so it was left alone. Read it again first."
            )

    def check_whole(self, path: Path, shown: str) -> None:
        if path not in self._seen or not self._seen[path].whole:
            raise ToolError(
                f"{shown} exists and you have not read all of it, so a rewrite could lose code. "
                "Use edit_file for the parts that change, or read the whole file first."
            )
