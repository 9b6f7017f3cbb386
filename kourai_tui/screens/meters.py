"""Keeps the strip, the status line and the prompt's hint true to the session."""

from collections.abc import Callable, Sequence

from rich.text import Text
from textual.timer import Timer

from kourai_tui.conversation.meter import dollars
from kourai_tui.orders.session import Session
from kourai_tui.screens.main import PLACEHOLDER, MainScreen
from kourai_tui.widgets import entries
from kourai_tui.widgets.order_status import TICK_SECONDS, OrderStatus
from kourai_tui.widgets.rows import BLANK, Row, line


class Meters:
    """Its one timer runs only while work is under way and nobody is being asked anything."""

    def __init__(
        self, main: MainScreen, session: Session, queue: Sequence[str], clock: Callable[[], float]
    ) -> None:
        self.main, self.session, self.queue = main, session, queue
        self.gauges = OrderStatus(clock)
        self.model = self.key_source = ""
        self.sandboxed = True
        self.hint = ""  # outranks every other hint in the prompt
        self._busy = self._asking = False
        self._flash = ""
        self._ticker: Timer | None = None
        self._fading: Timer | None = None

    def update(self, busy: bool, question_hint: str) -> None:
        main = self.main
        self._busy, self._asking = busy, bool(question_hint)
        if busy and not self._asking:
            self._ticker = self._ticker or main.set_interval(TICK_SECONDS, main.strip.redraw)
        elif self._ticker:
            self._ticker.stop()
            self._ticker = None
        steer = f"Type to steer, or {main.keys.shown('complete')} to queue the next order"
        idle = "Give a follow-up order" if self.session.waiting else PLACEHOLDER
        main.prompt.placeholder = self.hint or question_hint or (steer if busy else idle)
        main.strip.show(self._strip)
        main.status.show(self._status)

    def flash(self, text: str) -> None:
        """Show a few words in the status line for a moment."""
        self._flash = text
        if self._fading:
            self._fading.stop()
        self._fading = self.main.set_timer(2.5, lambda: self.flash("")) if text else None
        self.main.status.redraw()

    def _strip(self, width: int) -> list[Row]:
        keys, tall = self.main.keys, self.main.app.size.height >= 24
        if self._asking and not (tall and self.gauges.stages):
            return []
        todos = self.gauges.todo_rows(5 if self._busy and tall else 1)
        rows = [BLANK] * (tall and bool(self._busy or todos or self.session.waiting)) + todos
        rows += [Row(line(("queued  ", "gold"), (text[:200], "muted"))) for text in self.queue[:3]]
        if self._busy:
            return [*rows, self.gauges.strip(width, keys.shown("stop"), self._asking)]
        if waiting := self.session.waiting:
            label, colour = entries.VERDICTS[waiting.verdict]
            offer = line((keys.shown("send"), "bold gold"), " to review  ", (label, colour), "  ")
            size = entries.size(len(waiting.files), waiting.added, waiting.removed)
            return [*rows, Row(offer + size)]
        return rows or [BLANK]

    def _status(self, width: int) -> list[Row]:
        settings, meter = self.session.settings, self.session.progress.meter
        total, context = meter.total, self.gauges.context
        tokens = f"{total.input_tokens + total.output_tokens:,} tokens"
        cost = tokens if total.cost is None else dollars(total.cost)
        if settings.budget is not None:
            cost = f"{dollars(meter.priced)} of {dollars(settings.budget)}"
        facts = [line((cost, "muted"))]
        if context is not None:
            facts.append(line((f"context {context:.0%}", "warn" if context > 0.8 else "muted")))
        warnings = {
            "no sandbox": not self.sandboxed,
            "yolo": settings.yolo,
            "in place": settings.in_place,
            settings.mode: settings.mode != "default",
        }
        facts += [line((text, "warn")) for text, holds in warnings.items() if holds]
        right = Text(" ") + line((" · ", "rule")).join(facts)
        left = line((self.model, "muted") if self.model else ("no model: /model", "warn"))
        key = line((" · ", "rule"), (f"key from {self.key_source}", "muted"))
        if self.key_source and left.cell_len + key.cell_len + right.cell_len < width:
            left += key
        return [Row(line((self._flash, "gold")) if self._flash else left, edge=right)]
