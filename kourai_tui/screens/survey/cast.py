"""Tells the game what happens in the Shield and the Hunt, and holds what the cast last said."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from kourai_tui.game.reactions import Reaction
from kourai_tui.widgets.game import speech
from kourai_tui.widgets.game.hud import describe_change
from kourai_tui.widgets.rows import Row, wrap

if TYPE_CHECKING:
    from kourai_tui.game.modes import PlayerStanding, RoundEvent
    from kourai_tui.screens.game.driver import GameDriver
    from kourai_tui.state.surveys import Monster
    from kourai_tui.survey.shield import Shield


class SurveyCast:
    """With the game off there is no `driver`: nobody speaks, and nothing is earned.

    Attributes:
        standing: None with the game off.
    """

    def __init__(self, driver: GameDriver | None, changed: Callable[[], None]) -> None:
        self.standing: PlayerStanding | None = None
        self.reaction = Reaction()
        self._driver = driver
        self._changed = changed

    def help_level(self, maiden: str) -> int:
        """How much she helps in a round, from 1 to 3."""
        return self.standing.help.get(maiden, 1) if self.standing else 1

    async def measured(self, shield: Shield) -> None:
        """Reward the new gains. If there are none, someone may remark on a finished Shield."""
        if driver := self._driver:
            reaction = await driver.measured(shield.gains, aloud=False)
            has_news = bool(reaction.lines or reaction.changes)
            if shield.is_measured and not shield.problem and not has_news:
                metals = [panel.metal for panel in shield.panels]
                reaction = await driver.run(lambda: driver.game.shield_seen(metals), aloud=False)
                has_news = bool(reaction.lines)
            await self._show(driver, reaction if has_news else self.reaction)

    async def hunted(self, event: RoundEvent, monster: Monster, maiden: str, misses: int) -> None:
        """React to an event of a round."""
        if driver := self._driver:
            await self._show(driver, await driver.hunted(event, monster, maiden, misses))

    def hush(self) -> None:
        """Clear what was said."""
        self.reaction = Reaction()

    def rows(self, width: int) -> list[Row]:
        """The last lines, and what was earned with them."""
        rows = [row for said in self.reaction.lines for row in speech.quoted(said, width, "italic")]
        earned = [change for change in self.reaction.changes if change.meter == "affinity"]
        return rows + (wrap(describe_change(earned[0]), width) if earned else [])

    async def _show(self, driver: GameDriver, reaction: Reaction) -> None:
        self.reaction = reaction
        self.standing = await driver.standing()
        self._changed()
