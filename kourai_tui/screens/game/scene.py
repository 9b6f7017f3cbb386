"""The modal in which characters talk: a scene, a nudge or a question."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from textual import events
from textual.message import Message
from textual.widget import Widget

from kourai_tui.game.progress import SpokenLine
from kourai_tui.game.scenes import SceneStep
from kourai_tui.screens.game.sheet import Sheet, digit, window
from kourai_tui.widgets.game import speech
from kourai_tui.widgets.portrait import emoticon
from kourai_tui.widgets.rows import BLANK, Row, line, padded, wrap

# Any key this soon after an unasked modal opens was meant for the prompt.
GRACE = 1.0
_OWN_KEYS = ("enter", "up", "down", "escape", "ctrl+c", "ctrl+q")


class Playable(Protocol):
    step: SceneStep | None

    def advance(self, choice: int | None = None) -> SceneStep | None: ...


@dataclass
class SingleQuestion:
    """A script of one step."""

    step: SceneStep | None
    answer: int | None = None

    def advance(self, choice: int | None = None) -> SceneStep | None:
        self.step, self.answer = None, choice
        return None


class SceneScreen(Sheet[None]):
    """Plays `script`; its `step` is None afterwards unless the player left early.

    Given a `prompt`, the modal came unasked. Until the player turns to it with Enter, an arrow or
    a click, typing closes it and goes to the prompt, and `stepped_aside` is set.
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
    ) -> None:
        self._prompt = prompt
        super().__init__(animated, who, awake=prompt is None)
        self.heading, self.script, self.role, self.leave = title, script, role, leave
        self.stepped_aside = False
        self.chosen = 0
        self._opened = time.monotonic()
        self._held: list[events.Key] = []
        self._before: SpokenLine | None = None
        self._answer = ""
        self._targets: dict[int, int] = {}

    def on_mount(self) -> None:
        if self.script.step:
            self.animator.cut_to(self.script.step.line)

    def post_message(self, message: Message) -> bool:
        # Decided here and not in a handler: once queued, a key could be overtaken by the next.
        if self._prompt and isinstance(message, events.Key | events.Paste):
            return self._sort(message, self._prompt)
        return super().post_message(message)

    def _sort(self, event: events.Key | events.Paste, prompt: Widget) -> bool:
        if isinstance(event, events.Key) and not self.stepped_aside:
            settled = time.monotonic() - self._opened >= GRACE
            if event.key == "escape" or (settled and event.key in _OWN_KEYS):
                self._prompt = None
                return super().post_message(event)
            number = digit(event.key, len(self._choices))
            if settled and not self._held and (number is not None or event.key == "space"):
                # It may be an answer, or the start of "2 tests fail". The next key tells.
                self._held.append(event)
                self.chosen = self.chosen if number is None else number
                self.animator.complete()
                self.panel.redraw()
                return True
        self.stepped_aside = True
        self.finish()
        for held in (*self._held, event):
            prompt.post_message(held)
        self._held.clear()
        return True

    @property
    def _choices(self) -> tuple[str, ...]:
        return self.script.step.choices if self.script.step else ()

    def press(self, key: str) -> None:
        choices = self._choices
        if self.animator.typing:
            self.animator.complete()
        elif key in ("up", "down", "k", "j", "tab") and choices:
            self.chosen = (self.chosen + (-1 if key in ("up", "k") else 1)) % len(choices)
        elif (number := digit(key, len(choices))) is not None:
            self._advance(number)
        elif key == "enter" or (key in ("space", "right") and not choices):
            self._advance(self.chosen)

    def click(self, x: int, y: int) -> None:
        if self._prompt and time.monotonic() - self._opened < GRACE:
            return
        self._prompt = None
        if self.animator.typing or not self._choices:
            self.press("enter")
        elif y in self._targets:
            self._advance(self._targets[y])

    def _advance(self, choice: int) -> None:
        if not (step := self.script.step):
            return
        self._before, self._answer = step.line, step.choices[choice] if step.choices else ""
        self.chosen = 0
        if following := self.script.advance(choice if step.choices else None):
            self.animator.cut_to(following.line)
        else:
            self.finish()

    def draw(self, width: int) -> list[Row]:
        animator, art = self.animator, self.art(width)
        inner = width - 4 - speech.margin(art)
        said = animator.said or SpokenLine("", "neutral", "")
        words = speech.spoken(said, inner, animator.typed)
        if said.speaker:
            face = "" if art else f"  {emoticon(animator.frames)}"
            words.insert(0, speech.nameplate(said.speaker, self.role(said.speaker) + face))
        options = [self._option(number, text, inner) for number, text in enumerate(self._choices)]
        needed = len(words) + 1 + sum(map(len, options))
        height = min(self.room, max(needed, 16 if art == "large" else 10))
        before = self._recap(inner)
        top = [*before, BLANK] if before and needed + len(before) < height else []
        if art == "large" and len(top) < 4 and needed + 4 <= height:
            top = padded(top, 4)
        top = [*top, *words, *[BLANK] * (needed <= height)]
        top = top[-max(1, height - max(map(len, options), default=0)) :]
        shown = [] if animator.typing else window(options, self.chosen, height - len(top))
        self._targets = {y: number for y, (number, _) in enumerate(shown, len(top))}
        rows = padded([*top, *(row for _, row in shown)], height)
        rows = speech.beside(animator.agent, animator.frames, art, rows)
        return self.frame((self.heading, "bold gold"), rows, width, self._keys())

    def _recap(self, width: int) -> list[Row]:
        if self._answer:
            return wrap(line(("You ", "gold"), (self._answer, "muted")), width)
        return speech.quoted(self._before, width) if self._before else []

    def _option(self, number: int, text: str, width: int) -> list[Row]:
        chosen = number == self.chosen
        lead = line(("❯ " if chosen else "  ", "gold"), (f"{number + 1} ", "gold"))
        return wrap(speech.styled(text, "bold" * chosen), width, lead, fill="on raised" * chosen)

    def _keys(self) -> list[tuple[str, str]]:
        keys = [("enter", "choose" if self._choices else "go on"), ("esc", self.leave)]
        if self._choices:
            keys.insert(0, (f"↑↓ 1-{len(self._choices)}", "pick"))
        return [*keys, ("or", "just keep typing")] if self._prompt else keys
