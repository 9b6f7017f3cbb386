"""One visit to the Shield and the Hunt, from the command that opens them to the last Esc."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping

from kourai_tui.core.errors import KouraiError
from kourai_tui.frontends.slash.frontend import AreYouSure, Step
from kourai_tui.screens.controller import Controller
from kourai_tui.screens.survey.base import SurveyScreen
from kourai_tui.screens.survey.cast import SurveyCast
from kourai_tui.screens.survey.live import LiveSurvey
from kourai_tui.screens.survey.monsters import MonsterList
from kourai_tui.screens.survey.shield import ShieldScreen
from kourai_tui.screens.survey.won_tests import WonTests
from kourai_tui.survey.shield import Shield
from kourai_tui.watch import survey_consent

_MAY_RUN_TESTS = AreYouSure(
    "Run this project's tests?",
    "The Shield and the Hunt run them many times, with faults planted. That runs the project's "
    "code, in a private copy and at a low priority. Your files are never written.",
    "run them",
)


class Visit:
    """Joins the screens to the measurements, the game and the tests that are won.

    Args:
        coaching: What Puck says on each screen. With it, the visit is the tutorial's: it takes no
            order, and ends after one round.

    Attributes:
        notice: A message that stays on the screen until the next key.
        is_over: Whether the screens that are still open should close.
    """

    def __init__(self, controller: Controller, coaching: Mapping[str, str] | None = None) -> None:
        self.controller = controller
        self.coaching = coaching or {}
        self.notice = ""
        self.is_over = False
        session = controller.session
        self.live = LiveSurvey(session.start, session.settings, self._survey_changed)
        main_game = controller.game.main_game
        self.cast = SurveyCast(main_game.driver if main_game else None, self.redraw)
        self.won = WonTests(self)
        self._told_of: Shield | None = None
        self._of_order = ""

    @property
    def status(self) -> str:
        """What goes on in the background, for the title."""
        parts = [self._of_order, self.won.summary, self.live.doing]
        if not self.live.doing and not self.live.shield.is_measured:
            parts.append("Not measured; r does that")
        return " · ".join(part for part in parts if part)

    async def run(self, mode: str) -> bool:
        """Open `shield` or `hunt` until the player leaves. Return whether they gave an order."""
        await self.live.look()
        self._follow_order()
        self.controller.on_update.append(self._follow_order)
        try:
            await self.measure()
            may_run_tests = bool(self.live.doing)
            self.spawn(self.won.resume if may_run_tests else self.won.look)
            if mode == "shield":
                order = await self.controller.show(ShieldScreen(self))
            else:
                order = await self.hunt()
        finally:
            self.is_over = True
            self.controller.on_update.remove(self._follow_order)
            await self.live.stop()
        if order:
            self.controller.enqueue(order)
        if self.coaching:  # the tutorial goes on, and its test is only for practice
            return False
        if self.live.falling:
            self.controller.say(f"{self.won.summary}. If you quit, the next hunt finishes that.")
        await self.won.settled()
        if self.won.waiting:
            self.controller.say(f"{self.won.summary}. In /hunt, v opens the review.")
        return bool(order)

    async def hunt(self, path: str = "", function: str = "") -> str | None:
        """List the monsters, starting at one in that place. Return an order, if one is given."""
        self.live.scout_ahead()
        return await self.controller.show(MonsterList(self, path, function))

    async def measure(self, first: str = "", deeper: bool = False) -> None:
        """Measure in the background, once the user has agreed to have the tests run."""
        root = self.live.root
        if not await asyncio.to_thread(survey_consent.may_measure, root):
            if not await self.controller.confirm(_MAY_RUN_TESTS):
                return
            await asyncio.to_thread(survey_consent.allow_measuring, root)
        await self.live.measure(first, deeper)

    def may_order(self) -> bool:
        """Whether an order can be given from here. If not, the screen says why."""
        if self.coaching:
            self.notice = "The script knows no such order. In your own project, this sends it."
        elif self.controller.session.models.hint:
            self.notice = "An order needs a model, which /model adds. Doing it by hand counts too."
        else:
            return True
        return False

    def spawn(self, step: Step) -> asyncio.Task[None]:
        """Run something in the background. An error shows on the screen that is open."""

        async def reporting() -> None:
            try:
                await step()
            except KouraiError as error:
                if self.is_over:
                    raise
                self.notice = str(error)
            except Exception as error:
                self.notice = f"Kourai hit a fault of its own ({error!r})."
                raise
            finally:
                self.redraw()

        return self.controller.spawn(reporting)

    def redraw(self) -> None:
        """Draw the open screen again, if it is one of this visit's."""
        screens = self.controller.app.screen_stack
        if screens and isinstance(screens[-1], SurveyScreen):
            screens[-1].redraw()

    def _follow_order(self) -> None:
        """Keep the title's word on an order that runs behind these screens."""
        before = self._of_order
        if self.controller.questions.card:
            self._of_order = "Your order has a question"
        elif self.controller.busy:
            self._of_order = "Your order is running"
        elif before:
            self._of_order = "Your order has ended"
        if self._of_order != before:
            self.redraw()

    def _survey_changed(self) -> None:
        shield = self.live.shield
        if shield is not self._told_of:
            self._told_of = shield
            self.spawn(lambda: self.cast.measured(shield))
        self.redraw()
