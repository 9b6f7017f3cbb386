"""What the strip above the prompt and the status line below it show, kept from events."""

import math
from collections.abc import Callable, Sequence

from rich.text import Text

from kourai_tui import events
from kourai_tui.widgets.rows import Row, accent, line

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_ENDS = {"done": "✓", "skipped": "–", "stopped": "!", "interrupted": "■"}
_TODOS = {"pending": ("☐", "muted"), "in_progress": ("▶", "gold"), "completed": ("☑", "muted")}
TICK_SECONDS = 0.125


class OrderStatus:
    """`stages` maps each stage of the order to its outcome, `running`, or nothing yet.

    Each agent has a history of her own; `context` is how full the fullest is.
    """

    def __init__(self, clock: Callable[[], float]) -> None:
        self.clock = clock
        self.started = clock()
        self.stages: dict[str, str] = {}
        self.activity = ""
        self.todos: Sequence[events.Todo] = ()
        self.context: float | None = None
        self._filled: dict[str, float] = {}
        self._retry: tuple[events.Retrying, float] | None = None

    def begin(self) -> None:
        self.started, self.stages, self.activity = self.clock(), {}, "Working"

    def forget(self) -> None:
        """The agents start afresh."""
        self.context, self.todos, self._filled = None, (), {}

    def observe(self, event: events.Event) -> None:
        match event:
            case events.Delta(agent, _, channel):
                doing = "thinking" if channel == "reasoning" else "writing"
                self.activity, self._retry = f"{agent.title()} is {doing}", None
            case events.OrderGiven(steering=False):
                self.begin()
                self.todos = ()
            case events.Routed(pipeline):
                self.started, self.stages = self.clock(), dict.fromkeys(pipeline, "")
            case events.StageStarted(agent):
                self.stages[agent] = "running"
            case events.StageFinished(agent, outcome):
                self.stages[agent] = outcome
            case events.Activity(text):
                self.activity, self._retry = text, None
            case events.Retrying():
                self._retry = (event, self.clock() + event.seconds)
            case events.Todos(items):
                self.todos = items
            case events.Spent(agent, _, usage, window) if window and agent in self.stages:
                self._filled[agent] = (usage.input_tokens + usage.output_tokens) / window
                self.context = max(self._filled.values())
            case events.Compacted() | events.Accepted() | events.Discarded():
                self.forget()
            case events.Result():
                self._retry = None

    def strip(self, width: int, stop_key: str, asking: bool) -> Row:
        """The stages, and what is happening now. Names give way on a narrow screen."""
        seconds = self.clock() - self.started
        spinner = _SPINNER[int(seconds / TICK_SECONDS) % len(_SPINNER)]
        doing = line((f"{spinner} ", "gold"), (self.activity, "muted"))
        if self._retry:
            retry, due = self._retry
            wait = max(0, math.ceil(due - self.clock()))
            words = f"Attempt {retry.attempt} of {retry.attempts} in {wait}s: {retry.reason}"
            doing = line((f"{spinner} {words}", "warn"))
        clock = (
            f"{seconds // 60:.0f}m {int(seconds % 60):02}s" if seconds >= 60 else f"{int(seconds)}s"
        )
        edge = line((f" {clock}  ", "muted"), (stop_key, "gold"), (" stop", "muted"))
        if asking:
            doing, edge = line(("Waiting for you", "muted")), Text()
        chips = self._chips(named=True)
        if chips.cell_len + edge.cell_len + 24 > width:
            chips = self._chips(named=False)
        return Row(line(chips, "   " if chips else "", doing), edge=edge)

    def todo_rows(self, limit: int) -> list[Row]:
        """The list around the first item that is not done."""
        todos = self.todos
        left = [number for number, todo in enumerate(todos) if todo.status != "completed"]
        if not left:
            return []
        first = max(0, min(left[0] - (limit > 2), len(todos) - limit))
        rows: list[Row] = []
        for todo in todos[first : first + limit]:
            mark, style = _TODOS[todo.status]
            tally = line((f" {len(todos) - len(left)}/{len(todos)} done" * (not rows), "muted"))
            words = (todo.text, "strike muted" if todo.status == "completed" else "")
            rows.append(Row(line((f"{mark} ", style), words), edge=tally))
        return rows

    def _chips(self, named: bool) -> Text:
        chips = []
        for stage, state in self.stages.items():
            running = state == "running"
            mark = "●" if running else _ENDS.get(state, "○")
            style = f"{'bold ' * running}{accent(stage)}" if state else "muted"
            chips.append(line((mark + f" {stage.title()}" * (named or running), style)))
        return line((" ─ " if named else " ", "rule")).join(chips)
