"""Separates the reasoning that some servers leave in <think> tags at the start of a reply."""

import enum
from collections.abc import Iterator

from kourai_tui.providers.base import Reasoning, Text

_OPEN = "<think>"
_CLOSE = "</think>"


class _TagState(enum.Enum):
    """Where in the reply the splitter is."""

    UNDECIDED = enum.auto()  # too little has come to tell whether it opens with the tag
    THINKING = enum.auto()
    JUST_CLOSED = enum.auto()  # the blank space after the closing tag is skipped
    TEXT = enum.auto()


class ThinkTagSplitter:
    """Splits one streamed reply into reasoning and text, wherever its pieces cut the tags."""

    def __init__(self) -> None:
        self._held = ""
        self._state = _TagState.UNDECIDED

    def feed(self, piece: str, last: bool = False) -> Iterator[Text | Reasoning]:
        """Take a piece, and yield what is certain by now. With `last`, nothing is held back."""
        self._held += piece
        if self._state is _TagState.UNDECIDED:
            self._look_for_opening(last)
        if self._state is _TagState.THINKING and (thought := self._take_thought(last)):
            yield Reasoning(thought)
        if self._state is _TagState.JUST_CLOSED:
            self._held = self._held.lstrip()
            if self._held:
                self._state = _TagState.TEXT
        if self._state is _TagState.TEXT and self._held:
            text = self._held
            self._held = ""
            yield Text(text)

    def _look_for_opening(self, last: bool) -> None:
        start = self._held.lstrip()
        if start.startswith(_OPEN):
            self._state = _TagState.THINKING
            self._held = start.removeprefix(_OPEN)
        elif last or not _OPEN.startswith(start):
            self._state = _TagState.TEXT

    def _take_thought(self, last: bool) -> str:
        thought, closed, self._held = self._held.partition(_CLOSE)
        if closed:
            self._state = _TagState.JUST_CLOSED
        elif not last:
            # The end of it may be the start of the closing tag.
            self._held = thought[-len(_CLOSE) :]
            thought = thought[: -len(_CLOSE)]
        return thought
