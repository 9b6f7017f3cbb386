"""Keeps a project's Shield up to date in the background, while its screens are open."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable
from pathlib import Path

from kourai_tui.core.errors import KouraiError
from kourai_tui.forge.errors import ProjectBusy
from kourai_tui.state.settings import Settings
from kourai_tui.state.surveys import Monster
from kourai_tui.survey.hunt.leads import Lead, Leads, scout
from kourai_tui.survey.hunt.round import MonsterGone, open_round
from kourai_tui.survey.shield import Shield
from kourai_tui.survey.surveyor import Surveyor

# Scouting rests while this many monsters have a known hit.
_ENOUGH_OPENINGS = 8
log = logging.getLogger(__name__)


class LiveSurvey:
    """Measures and scouts until `stop`. Call `look` before reading `shield`.

    Args:
        changed: Is called when there is something new to draw.

    Attributes:
        doing: What the measurement is at; empty while none runs.
        problem: Why the last one ended early.
        falling: The ids of the monsters whose tests are being kept.
        being_scouted: The id of the monster that is being scouted; empty while none is.
    """

    shield: Shield

    def __init__(self, start: Path, settings: Settings, changed: Callable[[], None]) -> None:
        self.start = start
        self.settings = settings
        self.surveyor = Surveyor(start, settings)
        self.root = self.surveyor.project.root
        self.leads = Leads(self.root)
        self.doing = ""
        self.problem = ""
        self.falling: set[str] = set()
        self.being_scouted = ""
        self._changed = changed
        self._measuring: asyncio.Task[None] | None = None
        self._scouting: asyncio.Task[None] | None = None
        self._scouting_turn = asyncio.Lock()
        self._reported: Shield | None = None
        self._wants_leads = False

    @property
    def monsters(self) -> list[Monster]:
        """Those to hunt, the most promising first."""
        standing = [each for each in self.shield.monsters if each.id not in self.falling]
        return self.leads.best_first(standing)

    async def look(self) -> None:
        """Read what is known of the files as they are now."""
        await asyncio.to_thread(self.leads.load)
        self._show(await asyncio.to_thread(self.surveyor.look))

    async def measure(self, first: str = "", deeper: bool = False) -> None:
        """Begin to measure what has changed, from the module `first`.

        A pass that is under way is of the files as they were, so this one takes over from it.
        """
        if self._measuring and not self._measuring.done():
            self._measuring.cancel()
            await asyncio.wait([self._measuring])
        if not self._measuring or self._measuring.done():  # another key may have begun one
            self.problem = ""
            self.doing = "Looking for changes"
            measuring = self._reporting(lambda: self._measure(first, deeper))
            self._measuring = asyncio.create_task(measuring)

    def scout_ahead(self) -> None:
        """From here on, look for a known hit at each monster that is found."""
        self._wants_leads = True
        if not self._scouting or self._scouting.done():
            self._scouting = asyncio.create_task(self._reporting(self._scout_in_turn))

    async def lead_for(self, monster: Monster, on_calls: Callable[[Lead], None]) -> Lead:
        """The lead of a monster that is being fought. If it must be found, other scouting rests."""
        if lead := self.leads.of(monster):
            return lead
        self._wants_leads = False
        if self._scouting:
            self._scouting.cancel()
        try:
            lead = await self._scout(monster, on_calls)
        except ProjectBusy:
            return Lead()
        self.scout_ahead()  # the next round's monster is scouted while the player thinks
        return lead

    async def stop(self) -> None:
        """End the background work. The modules that are done stay measured."""
        self._wants_leads = False
        tasks = [task for task in (self._measuring, self._scouting) if task]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _show(self, shield: Shield) -> None:
        self.shield = shield
        if self._wants_leads:
            self.scout_ahead()
        self._changed()

    async def _measure(self, first: str, deeper: bool) -> None:
        try:
            self._show(await self.surveyor.measure(self._on_progress, first, deeper))
        finally:
            self.doing = ""
            self._changed()

    def _on_progress(self, doing: str, shield: Shield) -> None:
        self.doing = doing
        if shield is self._reported:  # `look` may have shown a newer one since
            self._changed()
        else:
            self._reported = shield
            self._show(shield)

    async def _scout_in_turn(self) -> None:
        with contextlib.suppress(ProjectBusy):  # another Kourai is scouting
            while monster := self._next_to_scout():
                await self._scout(monster, lambda lead: None)
                self._changed()

    async def _scout(self, monster: Monster, on_calls: Callable[[Lead], None]) -> Lead:
        """Scout in a copy apart from the round's, so that no strike waits for it."""
        async with self._scouting_turn:
            self.being_scouted = monster.id
            self._changed()
            try:
                hunt = await open_round(self.start, self.settings, monster, copy="scout")
                async with hunt.project.holding():
                    lead = await scout(hunt, on_calls)
            except MonsterGone:  # a round against it says so
                lead = Lead()
            finally:
                self.being_scouted = ""
            await asyncio.to_thread(self.leads.add, monster, lead)
        return lead

    def _next_to_scout(self) -> Monster | None:
        monsters = [each for each in self.monsters if each.path.endswith(".py")]
        leads = [self.leads.of(monster) for monster in monsters]
        if sum(1 for lead in leads if lead and lead.hit) >= _ENOUGH_OPENINGS:
            return None
        return monsters[leads.index(None)] if None in leads else None

    async def _reporting(self, work: Callable[[], Awaitable[None]]) -> None:
        try:
            await work()
        except KouraiError as error:
            self.problem = str(error)
        except Exception as error:
            log.exception("The survey crashed")
            self.problem = f"Kourai hit a fault of its own ({error!r})."
        self._changed()
