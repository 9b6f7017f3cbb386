"""The card above the prompt on which a question is put."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content

from kourai_tui import events
from kourai_tui.core.cast import SPECIALISTS
from kourai_tui.widgets import themes
from kourai_tui.widgets.markdown import inline
from kourai_tui.widgets.pager import Drawn, Pager
from kourai_tui.widgets.panel import Panel
from kourai_tui.widgets.rows import BLANK, Row, accent, hints, line, wrap

EDIT_SPEC = object()
STOP = object()


@dataclass
class Form:
    """One question as the card shows it.

    Attributes:
        pick: Gives the answer for the chosen option.
        say: Gives the answer for the user's own words, where words can answer.
        escape: The answer that Esc gives.
        stages: Whether each stage is on, where they can be toggled.
    """

    agent: str
    title: str
    body: Text
    options: Sequence[str]
    pick: Callable[["Form"], Any]
    escape: Any
    say: Callable[[str], Any] | None = None
    placeholder: str = "Words typed here steer the run; they do not answer"
    verb: str = "choose"
    stages: dict[str, bool] = field(default_factory=dict)
    option: int = 0
    stage: int | None = None
    answer: asyncio.Future[Any] = field(default_factory=asyncio.Future)


def form_for(question: events.Question[Any]) -> Form:
    match question:
        case events.Confirm():
            return _readback(question)
        case events.Permit():
            return _permit(question)
        case events.Choose(agent, text, options):
            return Form(
                agent,
                "asks",
                inline(text),
                _lettered(options),
                lambda form: options[form.option],
                None,
                str,
                "Or answer in your own words" if options else "Your answer",
                "answer",
            )
        case events.ApproveSpec(spec):
            return Form(
                "metis",
                "has a spec",
                line("Shall Techne build the spec above?"),
                ("Build it", "Edit it first", "Stop here"),
                lambda form: (spec, EDIT_SPEC, None)[form.option],
                None,
                lambda words: f"{spec}\n\n## Amendment\n{words}",
                "Or type an amendment, to build it with that",
            )
    raise TypeError(f"No card can put {question!r}")


def _readback(question: events.Confirm) -> Form:
    def pick(form: Form) -> events.Confirmation:
        stages = tuple(stage for stage, on in form.stages.items() if on)
        return events.Confirmation("confirm", stages, form.option if question.options else None)

    asks = question.tier == "clarify"
    return Form(
        "hephaestus",
        "asks" if asks else "reads it back",
        line(inline(question.readback), (f"\n{question.note}" * bool(question.note), "warn")),
        _lettered(question.options),
        pick,
        events.Confirmation("cancel"),
        lambda words: events.Confirmation("redirect", text=words),
        "Your answer" if asks else "Or say what to change",
        "go on without answering" if asks and not question.options else "confirm",
        {stage: stage in question.pipeline for stage in SPECIALISTS}
        if set(question.pipeline) <= set(SPECIALISTS)
        else {},
    )


def _permit(question: events.Permit) -> Form:
    answers = {"Allow once": "once", f"Always allow {question.rule}": "always", "No": "no"}
    options = [label for label, answer in answers.items() if question.rule or answer != "always"]
    body = line(
        (question.subject, "bold"), (f"\n{question.reason}" * bool(question.reason), "muted")
    )
    title = f"asks to use {question.tool}"
    return Form(question.agent, title, body, options, lambda f: answers[options[f.option]], STOP)


def _lettered(options: Sequence[str]) -> list[str]:
    return [f"{chr(ord('A') + number)}) {option}" for number, option in enumerate(options)]


class Card(Vertical):
    """It never has the focus: the prompt passes on the keys that no draft could want."""

    def __init__(self, form: Form, key: Callable[[str], str]) -> None:
        super().__init__()
        self.form, self._key = form, key
        self.listening = True
        self.body = Pager([Drawn(lambda width: wrap(form.body, width))])
        self._choices = Panel(self._draw)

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
        """The choices always show; a long request scrolls in what room is left."""
        width = (self.size.width or self.app.size.width - 4) - 2
        needed = len(self.body.entries[0].rows(width))
        room = max(2, min(self.app.size.height * 2 // 3, self.app.size.height - 7) - 2)
        room = max(2, room - len(self._draw(width)) + 1)
        self.body.styles.height = min(needed, room)
        more = f"{needed} lines: {self._key('page_up')}/{self._key('page_down')} scroll"
        self.border_subtitle = Content(more if needed > room else "")

    def listen(self, listening: bool) -> None:
        if listening != self.listening:
            self.listening = listening
            self._choices.redraw()

    def press(self, key: str) -> bool:
        form, stages = self.form, list(self.form.stages)
        if key in ("up", "down") and form.options:
            form.option = (form.option + (1 if key == "down" else -1)) % len(form.options)
        elif key in ("left", "right") and stages:
            start = form.stage if form.stage is not None else -1 if key == "right" else 0
            form.stage = (start + (1 if key == "right" else -1)) % len(stages)
        elif key == "space" and form.stage is not None:
            stage = stages[form.stage]
            form.stages[stage] = not form.stages[stage] or sum(form.stages.values()) == 1
        else:
            return False
        self._choices.redraw()
        return True

    def _draw(self, width: int) -> list[Row]:
        form, gap = self.form, [BLANK] * (self.app.size.height >= 24)
        rows = gap * bool(form.options)
        for index, option in enumerate(form.options):
            chosen = index == form.option and self.listening
            words = option if len(option) < 2 * width else f"{option[: 2 * width - 20]}…"
            rows += wrap((words, "bold gold" * chosen), width, ("❯ " if chosen else "  ", "gold"))
        if form.stages:
            chips = [self._chip(index, stage) for index, stage in enumerate(form.stages)]
            rows += [*gap, Row(line(" " if width < 60 else "  ").join(chips))]
        else:
            rows += gap
        if not self.listening:
            return rows + hints([(self._key("complete"), "to answer; your draft is kept")], width)
        keys = [(self._key("send"), form.verb)]
        keys += [("↑↓", "pick")] * bool(form.options)
        keys += [("←→ space", "stages")] * bool(form.stages)
        keys.append((self._key("stop"), "stop" if form.escape is STOP else "cancel"))
        return rows + hints(keys, width)

    def _chip(self, index: int, stage: str) -> Text:
        on = self.form.stages[stage]
        style = (stage if on else "muted") + " reverse" * (index == self.form.stage)
        return line((f"{'●' if on else '○'} {stage.title()}", style))
