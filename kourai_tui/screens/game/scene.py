"""The modal in which characters talk: a scene, a nudge or a question."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from textual import events
from textual.message import Message
from textual.widget import Widget

from kourai_tui.core import bundled
from kourai_tui.game.progress import SpokenLine
from kourai_tui.game.scenes import ScenePlay, SceneStep, catalogue
from kourai_tui.screens.game.modal import GameModal, digit_index, scrolled
from kourai_tui.widgets.game import speech
from kourai_tui.widgets.portrait import Art, emoticon
from kourai_tui.widgets.rows import BLANK, BOX_COLUMNS, Row, line, padded, wrap

# Any key this many seconds after an unasked modal opens was meant for the prompt.
GRACE = 1.0
# The keys that cannot be the start of an order, and so are meant for the modal.
_OWN_KEYS = ("enter", "up", "down", "escape", "ctrl+c", "ctrl+q")
_MOVES = {"up": -1, "k": -1, "down": 1, "j": 1, "tab": 1}
# The least height inside the frame, beside the large portrait and otherwise.
_LARGE_HEIGHT = 16
_SMALL_HEIGHT = 10
# Beside the large portrait, the line starts this far down, so that it does not jump about.
_RECAP_ROWS = 4


class Playable(Protocol):
    """What the modal can play: show `step`, then call `advance`, until `step` is None."""

    step: SceneStep | None

    def advance(self, choice: int | None = None) -> SceneStep | None:
        """Go to the next step, given the index of the choice if there were any."""


@dataclass
class SingleQuestion:
    """A `Playable` of one step. `answer` is the index chosen, or None if the player left."""

    step: SceneStep | None
    answer: int | None = None

    def advance(self, choice: int | None = None) -> SceneStep | None:
        """Take the answer, and end."""
        self.step = None
        self.answer = choice
        return None


def standalone_scene(name: str, **facts: str | float) -> ScenePlay:
    """Begin a scene from `assets/tutorial`, which is outside the story and changes no save."""
    return ScenePlay(catalogue(bundled.ASSETS / "tutorial")[name], facts, replay=True)


class SceneScreen(GameModal[None]):
    """Plays `script`. Its `step` is None afterwards, unless the player left early.

    Args:
        role: Gives the words to show after a speaker's name.
        leave: What the hint says that Esc does.
        prompt: Given if the modal came unasked. Until the player turns to the modal with Enter,
            an arrow or a click, typing closes it and goes to this prompt.
        always_yields: Typing does so even after the player has turned to the modal.

    Attributes:
        stepped_aside: Whether typing closed it.
        chosen: The index of the choice under the cursor.
    """

    def __init__(
        self,
        title: str,
        script: Playable,
        role: Callable[[str], str],
        *,
        animated: bool,
        who: str = "puck",
        leave: str = "later",
        prompt: Widget | None = None,
        always_yields: bool = False,
    ) -> None:
        self._prompt = prompt  # set first, since Textual may post messages during `__init__`
        super().__init__(animated, who, awake=prompt is None)
        self.heading = title
        self.script = script
        self.role = role
        self.leave = leave
        self.stepped_aside = False
        self.chosen = 0
        self._always_yields = always_yields
        self._turned_to = False
        self._opened_at = time.monotonic()
        self._held_key: events.Key | None = None
        self._last_line: SpokenLine | None = None
        self._last_answer = ""
        self._click_targets: dict[int, int] = {}

    def on_mount(self) -> None:
        if self.script.step:
            self.animator.cut_to(self.script.step.line)

    def post_message(self, message: Message) -> bool:
        # Decided here and not in a handler: once queued, a key could be overtaken by the next.
        if self._prompt and isinstance(message, events.Key | events.Paste):
            return self._route_input(message, self._prompt)
        return super().post_message(message)

    def _route_input(self, event: events.Key | events.Paste, prompt: Widget) -> bool:
        """Decide whether input to an unasked modal is meant for it or for the prompt."""
        if isinstance(event, events.Key) and not self.stepped_aside:
            if self._is_meant_for_modal(event):
                self._turn_to()
                if not self._always_yields:
                    return super().post_message(event)
                self.on_key(event)  # at once, or the letters behind it would close the modal first
                return True
            if self._past_grace and self._hold_if_ambiguous(event):
                return True
        self.stepped_aside = True
        self.finish()
        if self._held_key:
            prompt.post_message(self._held_key)
            self._held_key = None
        prompt.post_message(event)
        return True

    def _is_meant_for_modal(self, event: events.Key) -> bool:
        if self._turned_to:
            is_answer = (
                event.key == "space" or digit_index(event.key, len(self._choices)) is not None
            )
            return is_answer or not event.is_printable
        return event.key == "escape" or (self._past_grace and event.key in _OWN_KEYS)

    def _turn_to(self) -> None:
        """Note that the player has answered the modal, or moved in it."""
        self._turned_to = True
        self._held_key = None
        if not self._always_yields:
            self._prompt = None

    def _hold_if_ambiguous(self, event: events.Key) -> bool:
        """Hold back a first number or space, and return whether this key was one.

        It may be an answer, or the start of "2 tests fail". The next key tells.
        """
        index = digit_index(event.key, len(self._choices))
        if self._held_key or (index is None and event.key != "space"):
            return False
        self._held_key = event
        if index is not None:
            self.chosen = index
        self.animator.complete()
        self.panel.redraw()
        return True

    @property
    def _past_grace(self) -> bool:
        return time.monotonic() - self._opened_at >= GRACE

    @property
    def _choices(self) -> tuple[str, ...]:
        return self.script.step.choices if self.script.step else ()

    def press(self, key: str) -> None:
        choices = self._choices
        index = digit_index(key, len(choices))
        if self.animator.typing:
            self.animator.complete()
        elif key in _MOVES and choices:
            self.chosen = (self.chosen + _MOVES[key]) % len(choices)
        elif index is not None:
            self._advance(index)
        elif key == "enter" or (key in ("space", "right") and not choices):
            self._advance(self.chosen)

    def click(self, x: int, y: int) -> None:
        if self._prompt and not self._past_grace:
            return
        self._turn_to()
        if self.animator.typing or not self._choices:
            self.press("enter")
        elif y in self._click_targets:
            self._advance(self._click_targets[y])

    def _advance(self, choice: int) -> None:
        step = self.script.step
        if not step:
            return
        self._last_line = step.line
        self._last_answer = step.choices[choice] if step.choices else ""
        self.chosen = 0
        following = self.script.advance(choice if step.choices else None)
        if following:
            self.animator.cut_to(following.line)
        else:
            self.finish()

    def draw(self, width: int) -> list[Row]:
        art = self.art(width)
        inner = width - BOX_COLUMNS - speech.margin(art)
        words = self._line_rows(inner, art)
        options = [
            self._option_rows(index, text, inner) for index, text in enumerate(self._choices)
        ]
        needed = len(words) + 1 + sum(len(option) for option in options)
        height = min(self.room, max(needed, _LARGE_HEIGHT if art == "large" else _SMALL_HEIGHT))
        spare = height - needed

        rows = self._rows_above_line(inner, art, spare) + words
        if spare >= 0:
            rows.append(BLANK)
        # On a short terminal the start of the line gives way, so that a choice can be read whole.
        tallest_option = max((len(option) for option in options), default=0)
        rows = rows[-max(1, height - tallest_option) :]

        self._click_targets = {}
        if not self.animator.typing:
            visible = scrolled(options, self.chosen, height - len(rows))
            self._click_targets = visible.click_targets(top=len(rows))
            rows += visible.rows
        rows = speech.beside(self.animator.agent, self.animator.frames, art, padded(rows, height))
        return self.frame(self.heading, rows, width, self._key_hints())

    def _line_rows(self, width: int, art: Art | None) -> list[Row]:
        """Draw the line as far as it is typed, under its speaker's name."""
        said = self.animator.said or SpokenLine("", "neutral", "")
        rows = speech.spoken(said, width, self.animator.typed)
        if not said.speaker:
            return rows
        role = self.role(said.speaker)
        if not art:
            role += f"  {emoticon(self.animator.frames)}"
        return [speech.nameplate(said.speaker, role), *rows]

    def _rows_above_line(self, width: int, art: Art | None, spare: int) -> list[Row]:
        """Recall the player's last answer or the last line, if it fits in the `spare` rows."""
        recap: list[Row] = []
        if self._last_answer:
            recap = wrap(line(("You: ", "gold"), (self._last_answer, "muted")), width)
        elif self._last_line:
            recap = speech.quoted(self._last_line, width)
        rows = [*recap, BLANK] if recap and len(recap) < spare else []
        if art == "large" and len(rows) < _RECAP_ROWS <= spare:
            return padded(rows, _RECAP_ROWS)
        return rows

    def _option_rows(self, index: int, text: str, width: int) -> list[Row]:
        if index == self.chosen:
            gutter = (f"❯ {index + 1} ", "gold")
            return wrap(speech.styled(text, "bold"), width, gutter, fill="on raised")
        return wrap(speech.styled(text), width, (f"  {index + 1} ", "gold"))

    def _key_hints(self) -> list[tuple[str, str]]:
        if self._choices:
            keys = [(f"↑↓ 1-{len(self._choices)}", "pick"), ("enter", "choose")]
        else:
            keys = [("enter", "go on")]
        keys.append(("esc", self.leave))
        if self._prompt:
            keys.append(("or", "just keep typing"))
        return keys
