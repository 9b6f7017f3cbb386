"""The multi-line prompt, which folds large pastes."""

import re
from collections.abc import Callable

from textual import events
from textual.widgets import TextArea

from kourai_tui.core.plaintext import count, inert

_FOLD_LINES, _FOLD_CHARACTERS = 10, 1500
_FOLDED = re.compile(r"\[paste \d+: [\d,]+ \w+\]")


class Prompt(TextArea):
    """It keeps the focus. `intercept` sees each key first, and returns True to take it."""

    def __init__(self, intercept: Callable[[str], bool]) -> None:
        super().__init__(compact=True, highlight_cursor_line=False, id="prompt")
        self.cursor_blink = False
        self._intercept = intercept
        self._pastes: dict[str, str] = {}

    @property
    def words(self) -> str:
        """The draft with its pastes unfolded."""
        return _FOLDED.sub(lambda found: self._pastes.get(found[0], found[0]), self.text)

    @property
    def before_cursor(self) -> str:
        return self.get_text_range((0, 0), self.cursor_location)

    def put(self, text: str) -> None:
        """Replace the draft, in a way that ctrl+z takes back."""
        self.history.checkpoint()
        self.replace(inert(text), (0, 0), self.document.end)
        self.move_cursor(self.document.end)

    def replace_last(self, characters: int, text: str) -> None:
        """Replace the characters before the cursor."""
        row, column = self.cursor_location
        start = (row, column - characters)
        self.replace(inert(text), start, (row, column), maintain_selection_offset=False)

    async def _on_key(self, event: events.Key) -> None:
        if not self._intercept(event.key):
            if event.is_printable:
                return
            folded = re.search(_FOLDED.pattern + "$", self.before_cursor[-60:])
            if event.key == "backspace" and folded and self.selection.is_empty:
                self.replace_last(len(folded[0]), "")
            elif bindings := self._bindings.key_to_bindings.get(event.key):
                # Left to bubble, an editing key would act after the letters typed behind it.
                await self.run_action(bindings[0].action)
        event.stop()
        event.prevent_default()

    async def _on_paste(self, event: events.Paste) -> None:
        event.stop()
        event.prevent_default()
        self._intercept("paste")
        text = inert(event.text.replace("\r\n", "\n").replace("\r", "\n"))
        lines = len(text.splitlines())
        if lines > _FOLD_LINES or len(text) > _FOLD_CHARACTERS:
            size = count(lines, "line") if lines > 1 else count(len(text), "character")
            label = f"[paste {len(self._pastes) + 1}: {size}]"
            self._pastes[label], text = text, label
        self.replace(text, *self.selection, maintain_selection_offset=False)
