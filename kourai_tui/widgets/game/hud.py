"""Draws the maidens' affinity and jealousy, and why they last moved."""

import re
from collections.abc import Iterable, Sequence

from rich.text import Text

from kourai_tui.game.bonds import HURT_AT, MeterChange
from kourai_tui.game.journal import BondMeter
from kourai_tui.widgets.rows import Row, line, wrap

# From these widths on there is room for: a bar for jealousy, a reason under each maiden,
# a longer bar for jealousy, and the amount beside each reason.
WIDE_COLUMNS = 26
_COLUMNS_FOR_REASONS = 30
_COLUMNS_FOR_LONG_BAR = 36
_COLUMNS_FOR_AMOUNTS = 40
_NAME_COLUMNS = 10
_MAX_REASON_ROWS = 4
_LEVELS = "▁▂▃▄▅▆▇█"


def bar(value: float, width: int, colour: str, goal: float | None = None) -> Text:
    """Draw a value from 0 to 1 as a bar, with a mark at `goal`.

    Filled and empty differ in weight too, for a terminal without colours.
    """
    halves = min(2 * width, round(value * width * 2))
    halves = max(halves, 1 if value > 0 else 0)
    filled = "━" * (halves // 2)
    if halves % 2:
        filled += "╸"
    empty = width - len(filled)
    if goal is None or not empty:
        return line((filled, colour), ("─" * empty, "rule"))
    before = max(0, min(int(goal * width) - len(filled), empty - 1))
    after = empty - before - 1
    return line((filled, colour), ("─" * before, "rule"), ("◇", "muted"), ("─" * after, "rule"))


def format_affinity(affinity: float) -> str:
    """Round down to two places, so that 0.30 is never shown before the scene at 0.3 is open."""
    # The millionth keeps 0.29, which is stored a hair lower, from giving 0.28.
    return f"{int(affinity * 100 + 1e-6) / 100:.2f}"


def _format_delta(delta: float) -> str:
    """Return `+.02` or `−.004`, or only the sign for a change too small to show."""
    sign = "+" if delta > 0 else "−"
    size = abs(delta)
    if size < 0.0005:
        return sign
    digits = f"{size:.2f}" if size >= 0.0095 else f"{size:.3f}"
    return sign + digits.removeprefix("0")


def _is_bad_news(change: MeterChange) -> bool:
    return change.meter == "jealousy" and change.delta > 0


def describe_change(change: MeterChange, named: bool = True) -> Text:
    """Return a change in words, as in `Techne +.02 you accepted her change`."""
    who = f"{change.who.title()} " if named else ""
    amount = _format_delta(change.delta)
    if change.meter == "jealousy":
        amount += " jealousy:"
    return line(
        (who, "gold" if change.meter == "virtue" else change.who),
        (amount, "warn" if _is_bad_news(change) else "good"),
        (f" {change.reason}", "muted"),
    )


class Hud:
    """The maidens' meters, drawn in as much detail as there is room for.

    Attributes:
        recent: Each maiden's latest change since the last order began, the newest last.
    """

    def __init__(self) -> None:
        self.meters: Sequence[BondMeter] = ()
        self.recent: dict[str, MeterChange] = {}
        self._drawn_for: object = None
        self._drawn: list[Row] = []

    def note(self, changes: Iterable[MeterChange]) -> None:
        """Remember changes of affinity and jealousy, to show their reasons."""
        for change in changes:
            if change.meter != "virtue":
                self.recent.pop(change.who, None)
                self.recent[change.who] = change

    def rows(self, width: int, room: int) -> list[Row]:
        """Draw as much as fits in `room`: a reason under each, the newest reasons, or one row."""
        # Cached, since every letter of a spoken line asks again.
        key = (width, room, self.meters, *self.recent.values())
        if key != self._drawn_for:
            self._drawn = self._draw(width, room)
            self._drawn_for = key
        return self._drawn

    def _draw(self, width: int, room: int) -> list[Row]:
        maidens = len(self.meters)
        if not maidens or room < 1:
            return []
        if room < maidens:
            return [self._all_in_one_row(width)]
        rows = []
        if room > maidens + 2 and width >= WIDE_COLUMNS:
            rows.append(_column_titles(width))
        if room > 2 * maidens and width >= _COLUMNS_FOR_REASONS:
            for meter in self.meters:
                rows += [self._meter_row(meter, width), self._reason_row(meter, width)]
            return rows
        rows += [self._meter_row(meter, width) for meter in self.meters]
        return rows + self._newest_reasons(width, min(room - len(rows), _MAX_REASON_ROWS))

    def _newest_reasons(self, width: int, room: int) -> list[Row]:
        """Draw the reasons that fit whole. The newest always shows, even if it is cut short."""
        rows: list[Row] = []
        for change in reversed(self.recent.values()):
            reason = wrap(describe_change(change), width)
            if rows and len(rows) + len(reason) > room:
                break
            rows += reason
        return rows[:room]

    def _meter_row(self, meter: BondMeter, width: int) -> Row:
        who = meter.who
        moved = who in self.recent
        label = (who.title().ljust(_NAME_COLUMNS), f"bold {who}" if moved else who)
        jealousy_colour = "bad" if meter.jealousy >= HURT_AT else "warn"
        figure = format_affinity(meter.affinity)
        if width < WIDE_COLUMNS:
            affinity = bar(meter.affinity, width - _NAME_COLUMNS - len(" .00▁"), who)
            short_figure = (f" {figure.removeprefix('0')[:3]}", "bold" if moved else "")
            return Row(
                line(label, affinity, short_figure, (_level(meter.jealousy), jealousy_colour))
            )
        jealousy_width = 8 if width >= _COLUMNS_FOR_LONG_BAR else 4
        affinity_width = width - _NAME_COLUMNS - len(" 0.00  ") - jealousy_width
        affinity = bar(meter.affinity, affinity_width, who, goal=meter.next_at)
        jealousy = bar(meter.jealousy, jealousy_width, jealousy_colour)
        return Row(
            line(label, affinity, (f" {figure}", "bold" if moved else "muted"), "  ", jealousy)
        )

    def _reason_row(self, meter: BondMeter, width: int) -> Row:
        """Say why her meter last moved, or what she likes if it never has."""
        if change := self.recent.get(meter.who):
            in_full = describe_change(change, named=False)
            if width >= _COLUMNS_FOR_AMOUNTS and in_full.cell_len <= width:
                return Row(in_full)
            mark = ("! ", "warn") if _is_bad_news(change) else ("+ ", "good")
            return Row(line(mark, (change.reason, "muted")))
        likes = f"likes {meter.likes}"
        if len(likes) > width:
            likes = re.split(", | and ", likes)[0]
        return Row(line((meter.reason or likes, "italic muted")))

    def _all_in_one_row(self, width: int) -> Row:
        cell_width = (width + 1) // len(self.meters) - 1
        cells = []
        for meter in self.meters:
            short_name = meter.who[:3].title()
            style = f"bold {meter.who}" if meter.who in self.recent else meter.who
            mark = "!" if meter.jealousy >= HURT_AT else ""
            bar_width = max(1, cell_width - len(short_name) - len(mark))
            affinity = bar(meter.affinity, bar_width, meter.who)
            cells.append(line((short_name, style), affinity, (mark, "bold bad")))
        return Row(Text(" ").join(cells))


def _column_titles(width: int) -> Row:
    left = " " * _NAME_COLUMNS + "affinity"
    return Row(line((left + "jealousy".rjust(width - len(left)), "muted")))


def _level(value: float) -> str:
    """Draw a value from 0 to 1 as one block of that height."""
    if not value:
        return " "
    return _LEVELS[min(len(_LEVELS) - 1, int(value * len(_LEVELS)))]
