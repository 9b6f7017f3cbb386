"""Who is on stage: her face, her line as it is typed out, and the timers that move them."""

import time
from collections import deque
from collections.abc import Callable, Sequence

from textual.timer import Timer
from textual.widget import Widget

from kourai_tui.game.progress import SpokenLine

TICK = 0.05
LETTERS_A_TICK = 3
# Seconds for which a line holds the stage: a base, and so much a letter.
HOLD = (1.2, 0.03)
# Seconds without a key or a line after which nobody blinks.
AWAKE = 12.0
_BLINK, _BETWEEN_BLINKS = 0.13, (2.9, 4.7, 3.4, 0.25, 5.3)
_BACKLOG = 4


class Animator:
    """At rest she has no timer. Out of sight or out of focus, a line appears whole.

    So it does before the first `stir`: a window that was opened and left alone draws no frames.

    Attributes:
        said: The line on show, of which `typed` letters have appeared.
        earlier: The lines before it, newest first.
    """

    def __init__(
        self,
        host: Widget,
        changed: Callable[[], None],
        animated: bool,
        agent: str = "hephaestus",
        awake: bool = False,
    ) -> None:
        self.host, self.changed, self.animated = host, changed, animated
        self.agent, self.expression = agent, "neutral"
        self.said: SpokenLine | None = None
        self.typed = 0
        self.earlier: deque[SpokenLine] = deque(maxlen=12)
        self._queue: deque[SpokenLine] = deque()
        self._wanted: tuple[str, str] | None = None
        self._speech: Timer | None = None
        self._eyes: Timer | None = None
        self._shut = False
        self._blinks = 0
        self._stirred = time.monotonic() if awake else 0.0

    @property
    def typing(self) -> bool:
        return self.said is not None and self.typed < len(self.said.text)

    @property
    def speaking(self) -> bool:
        return self._speech is not None

    @property
    def frames(self) -> tuple[str, ...]:
        aloud = self.typing and self.said is not None and self.said.speaker == self.agent
        mouth = aloud and self.typed // (3 * LETTERS_A_TICK) % 2 == 0
        return (self.expression, *["blink"] * self._shut, *["talk"] * mouth)

    def say(self, lines: Sequence[SpokenLine]) -> None:
        """Speak these in turn, after whoever is speaking."""
        if lines:
            self._wanted = None  # the last speaker stays, until something new happens
        self._queue.extend(lines)
        self.skip_waiting(keep=_BACKLOG)
        if self._queue and not self._speech:
            self._next()

    def skip_waiting(self, keep: int = 0) -> None:
        """Pass over the lines that wait their turn, but for the newest `keep`."""
        while len(self._queue) > keep:
            self.earlier.appendleft(self._queue.popleft())

    def cut_to(self, *lines: SpokenLine) -> None:
        """Drop what was being said. With no lines, fall silent."""
        self._stop_speech()
        self.earlier.extendleft(filter(None, (self.said, *self._queue)))
        self.said, self._queue, self._wanted = None, deque(lines), None
        self._next()

    def hush(self, agent: str, expression: str) -> None:
        """Clear the stage of every line, earlier ones too. The journal keeps them."""
        self.cut_to()
        self.earlier.clear()
        self.agent, self.expression = agent, expression
        self.changed()

    def pose(self, agent: str, expression: str) -> None:
        """A speaker keeps the stage until her line has been read."""
        if self._speech:
            self._wanted = (agent, expression)
        elif (agent, expression) != (self.agent, self.expression):
            self.agent, self.expression = agent, expression
            self._stay_awake()
            self.changed()

    def complete(self) -> None:
        if self.said and self.typing:
            self.typed = len(self.said.text)
            self.changed()

    def stir(self) -> None:
        """Something happened, so she is awake for a while."""
        self._stirred = time.monotonic()
        if not self._eyes and self._moves:
            self._wait_to_blink()

    def _stay_awake(self) -> None:
        if self._stirred:
            self.stir()

    @property
    def _moves(self) -> bool:
        host = self.host
        if not (self.animated and self._stirred and host.is_attached and host.app.app_focus):
            return False
        return host.screen.is_active and all(node.display for node in host.ancestors_with_self)

    def _next(self) -> None:
        self._speech = None
        if self._queue:
            self.earlier.extendleft(filter(None, [self.said]))
            self.said, self.typed = self._queue.popleft(), 0
            if self.said.speaker:
                self.agent, self.expression = self.said.speaker, self.said.expression
            self._stay_awake()
            self._type()
            return
        if self._wanted:
            (self.agent, self.expression), self._wanted = self._wanted, None
        self.changed()

    def _type(self) -> None:
        length = len(self.said.text) if self.said else 0
        self.typed = min(length, self.typed + LETTERS_A_TICK) if self._moves else length
        if self.typing:
            self._speech = self.host.set_timer(TICK, self._guarded(self._type))
        else:
            self._speech = self.host.set_timer(
                HOLD[0] + HOLD[1] * length, self._guarded(self._next)
            )
        self.changed()

    def _guarded(self, step: Callable[[], None]) -> Callable[[], None]:
        """A timer that has fired cannot be stopped, so its call checks that it is still wanted."""
        said = self.said
        return lambda: step() if self.said is said and self._speech else None

    def _stop_speech(self) -> None:
        if self._speech:
            self._speech.stop()
        self._speech = None

    def _wait_to_blink(self) -> None:
        self._blinks += 1
        wait = _BETWEEN_BLINKS[self._blinks % len(_BETWEEN_BLINKS)]
        self._eyes = self.host.set_timer(wait, self._blink)

    def _blink(self) -> None:
        was_shut, self._eyes = self._shut, None
        awake = self._moves and time.monotonic() - self._stirred < AWAKE
        self._shut = awake and not was_shut
        if self._shut:
            self._eyes = self.host.set_timer(_BLINK, self._blink)
        elif awake:
            self._wait_to_blink()
        if self._shut != was_shut:
            self.changed()
