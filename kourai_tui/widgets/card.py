"""The card above the prompt on which a question is put."""

from collections.abc import Callable

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content

from kourai_tui.widgets import themes
from kourai_tui.widgets.pager import Drawn, Pager
from kourai_tui.widgets.panel import Panel
from kourai_tui.widgets.question_form import STOP, QuestionForm
from kourai_tui.widgets.rows import BLANK, BOX_COLUMNS, Row, accent, hints, line, wrap

# The card takes at most two thirds of the terminal, and leaves at least this many rows.
_ROWS_LEFT_FREE = 7
_BORDER_ROWS = 2
_SHORTEST_BODY = 2
# Smaller terminals go without the blank rows, and with narrower gaps between the stages.
_ROWS_FOR_GAPS = 24
_COLUMNS_FOR_WIDE_GAPS = 60


class Card(Vertical):
    """Shows a question with its options, its stages and the keys that answer it.

    It never has the focus: the prompt passes on the keys that no draft could want.

    Args:
        key: Gives the name of the key that is bound to an action.
    """

    def __init__(self, form: QuestionForm, key: Callable[[str], str]) -> None:
        super().__init__()
        self.form = form
        self.listening = True
        self.body = Pager([Drawn(lambda width: wrap(form.body, width))])
        self._key = key
        self._choices = Panel(self._draw_choices)

    def compose(self) -> ComposeResult:
        yield self.body
        yield self._choices

    def on_mount(self) -> None:
        self.border_title = Content(line(f"{self.form.agent.title()} {self.form.title}").plain)
        if not self.app.no_color:
            colour = themes.of(self.app).colours[accent(self.form.agent)]
            self.styles.border = ("round", colour)
            self.styles.border_title_color = colour
        self.fit()

    def on_resize(self) -> None:
        self.fit()

    def fit(self) -> None:
        """Size the body. The choices always show, and a long body scrolls in the room left."""
        terminal = self.app.size
        inner_width = self.size.width or terminal.width - BOX_COLUMNS  # 0 before the first layout
        width = inner_width - Pager.MARGIN_COLUMNS
        needed = len(self.body.entries[0].rows(width))
        tallest = min(terminal.height * 2 // 3, terminal.height - _ROWS_LEFT_FREE)
        inner_height = max(_SHORTEST_BODY, tallest - _BORDER_ROWS)
        room = max(_SHORTEST_BODY, inner_height - len(self._draw_choices(width)) + 1)
        self.body.styles.height = min(needed, room)
        scroll_hint = f"{needed} lines: {self._key('page_up')}/{self._key('page_down')} scroll"
        self.border_subtitle = Content(scroll_hint if needed > room else "")

    def listen(self, listening: bool) -> None:
        """Show whether keys go to the card, or to a draft that was begun before it opened."""
        if listening != self.listening:
            self.listening = listening
            self._choices.redraw()

    def press(self, key: str) -> bool:
        """Move among the options or stages, or toggle a stage. Return whether the key was used."""
        form = self.form
        if key in ("up", "down") and form.options:
            step = 1 if key == "down" else -1
            form.option = (form.option + step) % len(form.options)
        elif key in ("left", "right") and form.stages:
            self._move_among_stages(1 if key == "right" else -1)
        elif key == "space" and form.stage is not None:
            self._toggle(list(form.stages)[form.stage])
        else:
            return False
        self._choices.redraw()
        return True

    def _move_among_stages(self, step: int) -> None:
        form = self.form
        if form.stage is None:
            form.stage = 0 if step > 0 else len(form.stages) - 1
        else:
            form.stage = (form.stage + step) % len(form.stages)

    def _toggle(self, stage: str) -> None:
        stages = self.form.stages
        is_the_last_one_on = stages[stage] and sum(stages.values()) == 1
        if not is_the_last_one_on:
            stages[stage] = not stages[stage]

    def _draw_choices(self, width: int) -> list[Row]:
        form = self.form
        gap = [BLANK] if self.app.size.height >= _ROWS_FOR_GAPS else []
        rows = []
        if form.options:
            rows += gap
        for index, option in enumerate(form.options):
            rows += _option_rows(option, width, chosen=self.listening and index == form.option)
        rows += gap
        if form.stages:
            labels = [self._stage_label(index, stage) for index, stage in enumerate(form.stages)]
            between = "  " if width >= _COLUMNS_FOR_WIDE_GAPS else " "
            rows.append(Row(line(between).join(labels)))
        return rows + hints(self._key_hints(), width)

    def _stage_label(self, index: int, stage: str) -> Text:
        on = self.form.stages[stage]
        style = stage if on else "muted"
        if index == self.form.stage:
            style += " reverse"
        return line((f"{'●' if on else '○'} {stage.title()}", style))

    def _key_hints(self) -> list[tuple[str, str]]:
        if not self.listening:
            return [(self._key("complete"), "to answer; your draft is kept")]
        keys = [(self._key("send"), self.form.verb)]
        if self.form.options:
            keys.append(("↑↓", "pick"))
        if self.form.stages:
            keys.append(("←→ space", "stages"))
        keys.append((self._key("stop"), "stop" if self.form.escape is STOP else "cancel"))
        return keys


def _option_rows(option: str, width: int, chosen: bool) -> list[Row]:
    two_rows = 2 * width
    if len(option) >= two_rows:
        option = f"{option[: two_rows - 20]}…"  # wrapping between words wastes some columns
    if chosen:
        return wrap((option, "bold gold"), width, ("❯ ", "gold"))
    return wrap(option, width, ("  ", "gold"))
