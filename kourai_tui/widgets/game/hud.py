"""Draws the maidens' affinity and jealousy, and why they last moved."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from rich.text import Text

from kourai_tui.game.bonds import HURT_AT, MeterChange
from kourai_tui.game.journal import BondMeter
from kourai_tui.widgets.rows import Row, line, wrap

_NAME = 10
_LEVELS = "▁▂▃▄▅▆▇█"


def bar(value: float, width: int, colour: str, goal: float | None = None) -> Text:
    """Filled and empty differ in weight too, for a terminal without colours. `goal` is marked."""
    halves = max(value > 0, min(2 * width, round(value * width * 2)))
    full = "━" * (halves // 2) + "╸" * (halves % 2)
    rest = width - len(full)
    if goal is None or not rest:
        return line((full, colour), ("─" * rest, "rule"))
    gap = max(0, min(int(goal * width) - len(full), rest - 1))
    return line(
        (full, colour), ("─" * gap, "rule"), ("◇", "muted"), ("─" * (rest - gap - 1), "rule")
    )


def figure(affinity: float) -> str:
    """Rounded down, so that 0.30 is never shown before the scene at 0.3 is open."""
    return f"{int(affinity * 100 + 1e-6) / 100:.2f}"


def amount(change: MeterChange) -> str:
    size = abs(change.delta)
    digits = f"{size:.2f}" if size >= 0.0095 else f"{size:.3f}" if size >= 0.0005 else ""
    return ("+" if change.delta > 0 else "−") + digits.removeprefix("0")


def told(change: MeterChange, named: bool = True) -> Text:
    jealousy = change.meter == "jealousy"
    colour = "warn" if jealousy and change.delta > 0 else "good"
    who = (f"{change.who.title()} " * named, "gold" if change.meter == "virtue" else change.who)
    size = amount(change) + " jealousy:" * jealousy
    return line(who, (size, colour), (f" {change.reason}", "muted"))


@dataclass
class Hud:
    """`fresh` holds each maiden's latest change since the last order began, the newest last."""

    meters: Sequence[BondMeter] = ()
    fresh: dict[str, MeterChange] = field(default_factory=dict)
    _drawn: tuple[object, list[Row]] = field(default=(None, []), init=False)

    def note(self, changes: Iterable[MeterChange]) -> None:
        for change in changes:
            if change.meter != "virtue":
                self.fresh.pop(change.who, None)
                self.fresh[change.who] = change

    def rows(self, width: int, room: int) -> list[Row]:
        """As much as fits in `room`: a reason under each, the newest reasons, or one row."""
        # Every letter of a spoken line asks again.
        if (key := (width, room, self.meters, *self.fresh.values())) != self._drawn[0]:
            self._drawn = (key, self._rows(width, room))
        return self._drawn[1]

    def _rows(self, width: int, room: int) -> list[Row]:
        if not self.meters or room < 1:
            return []
        if room < len(self.meters):
            return [self._one_row(width)]
        head = [self._head(width)] * (room > len(self.meters) + 2 and width >= 26)
        if room > 2 * len(self.meters) and width >= 30:
            pairs = ((self._meter(m, width), self._reason(m, width)) for m in self.meters)
            return [*head, *(row for pair in pairs for row in pair)]
        rows = [*head, *(self._meter(meter, width) for meter in self.meters)]
        limit = min(room, len(rows) + 4)
        for number, change in enumerate(reversed(self.fresh.values())):
            reason = wrap(told(change), width)
            if number and len(rows) + len(reason) > limit:
                break
            rows += reason
        return rows[:limit]

    def _head(self, width: int) -> Row:
        return Row(line((f"{'':<{_NAME}}affinity{'jealousy':>{width - _NAME - 8}}", "muted")))

    def _meter(self, meter: BondMeter, width: int) -> Row:
        who, moved = meter.who, meter.who in self.fresh
        colour = "bad" if meter.jealousy >= HURT_AT else "warn"
        label = (f"{who.title():<{_NAME}}", f"bold {who}" if moved else who)
        if width < 26:
            gauge = bar(meter.affinity, width - _NAME - 5, who)
            level = _LEVELS[min(7, int(meter.jealousy * 8))] if meter.jealousy else " "
            shown = figure(meter.affinity).removeprefix("0")[:3]
            return Row(line(label, gauge, (f" {shown}", "bold" * moved), (level, colour)))
        envy = 4 if width < 36 else 8
        gauge = bar(meter.affinity, width - _NAME - 7 - envy, who, meter.next_at)
        figures = (f" {figure(meter.affinity)}", "bold" if moved else "muted")
        return Row(line(label, gauge, figures, "  ", bar(meter.jealousy, envy, colour)))

    def _reason(self, meter: BondMeter, width: int) -> Row:
        if change := self.fresh.get(meter.who):
            text = told(change, named=False)
            fits = width >= 40 and text.cell_len <= width
            stung = change.meter == "jealousy" and change.delta > 0
            mark = ("! ", "warn") if stung else ("+ ", "good")
            return Row(text if fits else line(mark, (change.reason, "muted")))
        likes = f"likes {meter.likes}"
        likes = likes if len(likes) <= width else re.split(", | and ", likes)[0]
        return Row(line((meter.reason or likes, "italic muted")))

    def _one_row(self, width: int) -> Row:
        cell = (width + 1) // len(self.meters) - 1
        cells = []
        for meter in self.meters:
            mark = "!" if meter.jealousy >= HURT_AT else ""
            gauge = bar(meter.affinity, max(1, cell - 3 - len(mark)), meter.who)
            style = f"bold {meter.who}" if meter.who in self.fresh else meter.who
            cells.append(line((meter.who[:3].title(), style), gauge, (mark, "bold bad")))
        return Row(Text(" ").join(cells))
