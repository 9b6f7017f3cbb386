"""The words that the user types while an order runs."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from kourai_tui.core.plaintext import paragraphs


@dataclass
class Steering:
    """Each entry is one message from the user.

    Attributes:
        pending: Those that no agent has been told of.
        heard: Those that the agent now at work has been told of.
    """

    pending: list[str] = field(default_factory=list)
    heard: list[str] = field(default_factory=list)

    def deliver(self, count: int | None = None) -> list[str]:
        """Count the first pending messages as heard, by default all, and return them."""
        words = self.pending[:count]
        del self.pending[:count]
        self.heard += words
        return words

    def take_heard(self) -> list[str]:
        """Hand over what was heard, to become part of the order for the later stages."""
        words = self.heard
        self.heard = []
        return words

    def end_order(self) -> list[str]:
        """Forget the order's steering, and return what came too late for it."""
        unheard = self.pending.copy()
        self.pending.clear()
        self.heard.clear()
        return unheard


def as_addition(words: Sequence[str]) -> str:
    """The messages as a model reads them."""
    return paragraphs(*(f"The user adds: {text}" for text in words))
