"""Puts the engine's questions on the card, one at a time, without taking a draft's keys."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar, cast

from kourai_tui import events
from kourai_tui.screens.dialogs import Editor
from kourai_tui.screens.main import MainScreen
from kourai_tui.widgets.card import EDIT_SPEC, STOP, Card, form_for

T = TypeVar("T")
# An Enter this soon after a draft was sent is a double press, not a permission.
_DOUBLE_PRESS = 0.5


class Questions:
    """No letter ever answers. Enter and the arrows do, while the prompt is empty or after Tab.

    Words typed under a card answer it; a draft begun before the card came does not.
    """

    def __init__(
        self,
        main: MainScreen,
        *,
        on_change: Callable[[], None],
        stop: Callable[[], None],
        clock: Callable[[], float],
    ) -> None:
        self.main, self._changed, self._stop, self.clock = main, on_change, stop, clock
        self.card: Card | None = None
        self._question: events.Question[Any] | None = None
        self._turn = asyncio.Lock()
        self._older_draft = self._turned = False
        self._sent_at = -_DOUBLE_PRESS

    @property
    def placeholder(self) -> str:
        return self.card.form.placeholder if self.card else ""

    async def ask(self, question: events.Question[T], /) -> T:
        async with self._turn:
            card = Card(form_for(question), self.main.keys.shown)
            self.card, self._question = card, question
            self._older_draft, self._turned = bool(self.main.prompt.text), False
            self.main.query_one("#work").mount(card, before=self.main.menu)
            self.edited()
            self._changed()
            try:
                return cast(T, await card.form.answer)
            finally:
                self.card = None
                if self.main.is_running:
                    card.remove()
                    self._changed()

    def edited(self) -> None:
        if self.card:
            self._older_draft &= bool(self.main.prompt.text)
            self.card.listen(self._turned or not self._older_draft)

    def press(self, key: str, action: str) -> bool:
        """Whether the card took the key."""
        card, draft = self.card, self.main.prompt.words.strip()
        self.edited()
        sends_draft = action == "send" and draft and not (card and self._turned)
        if sends_draft:
            self._sent_at = self.clock()
        if not card:
            return False
        form = card.form
        if action == "stop":
            self._answer(form.escape)
        elif action in ("page_up", "page_down") and card.body.overflows:
            card.body.page(1 if action == "page_down" else -1)
        elif action == "complete":
            self._turned = bool(draft) and not self._turned
        elif sends_draft:
            if (
                self._older_draft
                or not form.say
                or draft.startswith(("/", "!"))
                or draft.endswith("\\")
            ):
                return False
            self.main.prompt.put("")
            self._answer(form.say(draft))
        elif action == "send":
            hasty = form.escape is STOP and self.clock() - self._sent_at < _DOUBLE_PRESS
            needs_words = isinstance(self._question, events.Choose) and not form.options
            if not hasty and not needs_words:
                self._answer(form.pick(form))
        elif (draft and not self._turned) or not card.press(key):
            self._turned = False
            self.edited()
            return False
        self.edited()
        return True

    def _answer(self, answer: object) -> None:
        if not self.card or self.card.form.answer.done():
            return
        if answer is STOP:
            self._stop()
        elif answer is EDIT_SPEC and isinstance(self._question, events.ApproveSpec):
            editor = Editor("Edit the spec", self._question.spec, "build this")
            self.main.app.push_screen(editor, lambda spec: self._answer(spec) if spec else None)
        else:
            self.card.form.answer.set_result(answer)
