"""The Shield's screen: the picture, the chosen panel's facts, and the three labours."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from rich.text import Text
from textual import events

from kourai_tui.screens.game.modal import digit_index
from kourai_tui.screens.survey.base import KeyHints, SurveyScreen
from kourai_tui.survey.labours import Labour
from kourai_tui.survey.panels import ShieldPanel
from kourai_tui.widgets.game import speech
from kourai_tui.widgets.rows import BLANK, Row, line, name, padded, wrap
from kourai_tui.widgets.survey import panel_facts
from kourai_tui.widgets.survey.pixels import beside
from kourai_tui.widgets.survey.shield_art import ShieldArt

if TYPE_CHECKING:
    from kourai_tui.screens.survey.visit import Visit

_SIDE_COLUMNS = 34
_WIDEST_SIDE = 64
_GAP = 2
_DIAMETERS = range(16, 101)
_STEPS = {"left": -1, "right": 1, "pageup": -25, "pagedown": 25}
_RINGS = {"up": 1, "down": -1}
# From this height on, a panel's monsters and findings are listed, and every labour's detail.
_ROWS_FOR_DETAILS = 30
_MOST_DETAILS = 4
_ROWS_OF_AN_ORDER = 5


class ShieldScreen(SurveyScreen[str]):
    """It is dismissed with an order, if the player sends one."""

    heading = "The Shield"

    def __init__(self, visit: Visit) -> None:
        super().__init__(visit)
        panels = self.live.shield.panels
        self._path = max(panels, key=lambda each: (each.changes, each.size)).path if panels else ""
        self._labour_id = ""
        self._art: ShieldArt | None = None
        self._art_of: object = None
        self._picture: list[Text] = []
        self._picture_of: object = None

    @property
    def cue(self) -> str:
        return "measuring" if self.live.doing else "shield"

    @property
    def index(self) -> int:
        """That of the chosen panel. It is kept by path, since measuring drops empty modules."""
        paths = [panel.path for panel in self.live.shield.panels]
        return paths.index(self._path) if self._path in paths else 0

    @property
    def labour(self) -> Labour | None:
        """The chosen labour, if the keys are on one."""
        return next((each for each in self.live.shield.labours if each.id == self._labour_id), None)

    def key_hints(self) -> KeyHints:
        leave = ("esc", "stop and leave" if self.live.doing else "leave")
        if labour := self.labour:
            hunt = [("h", "hunt it")] if labour.kind == "faults" else []
            ways = [("r", "I did it"), ("o", "send as an order"), *hunt]
            return [("←→", "panels"), *ways, ("x", "wave away"), leave]
        walk = [("r", "measure"), ("w", "next weak panel"), ("←→", "around"), ("↑↓", "out, in")]
        return [*walk, ("1-3", "labour"), ("h", "hunt"), leave]

    def press(self, key: str) -> None:
        labours = self.live.shield.labours
        labour = self.labour
        number = digit_index(key, len(labours))
        if key == "tab" and labours:
            number = (labours.index(labour) + 1) % len(labours) if labour else 0
        if number is not None:
            self._choose_labour(labours[number])
        elif key == "r":
            self.visit.spawn(self.visit.measure)
        elif key == "h" or (key == "enter" and not labour):
            function = labour.subject if labour else ""
            self.visit.spawn(lambda: self._hunt(self._path, function))
        elif key in ("o", "enter") and labour and self.visit.may_order():
            self.finish(labour.order)
        elif key == "x" and labour:
            self.visit.spawn(lambda: self._wave_away(labour))
        elif self.live.shield.panels:
            self._walk(key)

    def on_click(self, event: events.Click) -> None:
        column = event.screen_x - self.panel.region.x
        index = self._art.index_at(column, event.screen_y - self.body_top) if self._art else None
        if index is not None:
            self._go_to(index)
            self.redraw()

    def _choose_labour(self, labour: Labour) -> None:
        self._labour_id = labour.id
        if any(panel.path == labour.path for panel in self.live.shield.panels):
            self._path = labour.path

    def _walk(self, key: str) -> None:
        panels = self.live.shield.panels
        index = self.index
        if key in _STEPS:
            self._go_to(index + _STEPS[key])
        elif key in _RINGS and self._art:
            self._go_to(self._art.layout.across(index, _RINGS[key]))
        elif key == "w":
            ahead = range(index + 1, index + 1 + len(panels))
            self._go_to(next((n for n in ahead if _is_weak(panels[n % len(panels)])), index))

    def _go_to(self, index: int) -> None:
        panels = self.live.shield.panels
        self._path = panels[index % len(panels)].path
        self._labour_id = ""

    async def _hunt(self, path: str, function: str) -> None:
        if not self.is_active:  # a second key came before the Hunt had opened
            return
        order = await self.visit.hunt(path, function)
        if order or self.visit.is_over:
            self.finish(order)

    async def _wave_away(self, labour: Labour) -> None:
        await asyncio.to_thread(self.live.surveyor.wave_away, labour.id)
        await self.live.look()

    def body(self, width: int, height: int) -> list[Row]:
        diameter = min(2 * height, width - _SIDE_COLUMNS - _GAP, _DIAMETERS[-1]) // 2 * 2
        if diameter not in _DIAMETERS:
            return self._side(width, height)
        side = self._side(min(width - diameter - _GAP, _WIDEST_SIDE), height)
        return beside(self._drawn(diameter), diameter + _GAP, side)

    def _drawn(self, diameter: int) -> list[Text]:
        """The picture, which is painted again only when something in it has changed."""
        panels = self.live.shield.panels
        sizes = [panel.size for panel in panels]
        if not self._art or self._art_of != (sizes, diameter):
            self._art = ShieldArt(sizes, diameter)
            self._art_of = (sizes, diameter)
        standing = self.visit.cast.standing
        chapter = standing.chapter.reached if standing else 0
        wanted = (self._art, panels, self.index, chapter)
        if self._picture_of != wanted:
            self._picture_of = wanted
            if self.app.no_color:
                self._picture = self._art.patterned(panels, self.index)
            else:
                self._picture = self._art.coloured(panels, self.index, chapter)
        return self._picture

    def _side(self, width: int, height: int) -> list[Row]:
        shield = self.live.shield
        no_colour = self.app.no_color
        is_tall = height >= _ROWS_FOR_DETAILS
        rows = [BLANK] if is_tall else []
        rows += panel_facts.legend(shield.panels, width, no_colour)
        if standing := self.visit.cast.standing:
            chapter = standing.chapter
            reached = f"Chapter {chapter.reached} of {chapter.total}"
            rows.append(Row(line((reached if chapter.reached else "Prologue", "gold"))))
            rows.append(Row(line((chapter.needs.capitalize(), "muted"))))
        if shield.panels:
            details = _MOST_DETAILS if is_tall else 0
            facts = panel_facts.facts(shield.panels[self.index], width, no_colour, details)
            rows += [BLANK, *padded(facts, max(len(facts), 5 + details))]
        rows += self._labours(width, is_tall)
        if shield.problem or not shield.panels or not shield.labours:
            rows += [BLANK, *wrap(speech.styled(shield.next_step), width)]
        said = self.visit.cast.rows(width)
        return [*rows, BLANK, *said] if len(rows) + len(said) < height else rows

    def _labours(self, width: int, is_tall: bool) -> list[Row]:
        labours = self.live.shield.labours
        rows = [BLANK, Row(line(("Labours", "bold gold")))] if labours else []
        for number, labour in enumerate(labours, 1):
            is_chosen = labour.id == self._labour_id
            mark = line(("❯" if is_chosen else " ", "gold"), (f"{number} ", "gold"))
            title = line(name(labour.maiden), " ", speech.styled(labour.title))
            if is_tall and labour.path not in labour.title:
                title += line((f"  {labour.path.rpartition('/')[2]}", "muted"))
            fill = "on raised" if is_chosen else ""
            if is_chosen or is_tall or not self._labour_id:
                rows += wrap(title, width, mark, fill=fill)[:2]
            else:
                rows.append(Row(title, mark))
            if is_chosen:
                rows += _order_rows(labour, width)
        return rows


def _order_rows(labour: Labour, width: int) -> list[Row]:
    """The start of the labour's order."""
    rows = wrap(speech.styled(labour.order, "muted"), width, "   ")
    if len(rows) <= _ROWS_OF_AN_ORDER:
        return rows
    return [*rows[: _ROWS_OF_AN_ORDER - 1], Row(line(("   …", "muted")))]


def _is_weak(panel: ShieldPanel) -> bool:
    return panel.metal in ("clay", "bronze", "silver")
