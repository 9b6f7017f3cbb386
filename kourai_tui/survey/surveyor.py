"""The one way in to a project's survey: look at it, measure it, and dismiss what it offers."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from kourai_tui.forge.errors import ProjectBusy
from kourai_tui.forge.project import Project
from kourai_tui.state import ledger, paths
from kourai_tui.state.settings import Settings
from kourai_tui.state.surveys import Dismissals, Survey, SurveyFiles
from kourai_tui.survey.deepening import deepened
from kourai_tui.survey.modules import SurveyedTree
from kourai_tui.survey.shield import Shield, shield_of

HUNT_FORGE = "hunt"
# Storing and showing a large survey takes a while, so it is not done after every module.
_SECONDS_BETWEEN_SAVES = 3
OnProgress = Callable[[str, Shield], None]


class Surveyor:
    """It works in a copy of its own, so an order can run meanwhile.

    Attributes:
        project: The user's project, with a home apart from that of the orders.
    """

    def __init__(self, start: Path, settings: Settings) -> None:
        self.stored = SurveyFiles(paths.project_root(start))
        self.project = Project(start, settings, home=self.stored.folder)

    def look(self) -> Shield:
        """What is known of the user's files as they are now. It runs no test, and blocks."""
        project = self.project
        with project.guarded():
            if not project.store.path.exists():
                project.home.mkdir(parents=True, exist_ok=True, mode=0o700)
                project.prepare_store()
            project.look()
        return self._shield(self.stored.survey(), SurveyedTree(project.store, project.tree))

    async def measure(
        self,
        on_progress: OnProgress = lambda doing, shield: None,
        first: str = "",
        deeper: bool = False,
    ) -> Shield:
        """Measure what has changed, at a low priority. This runs the project's tests.

        Cancelling it keeps the modules that are done. While another process is measuring, this
        reports what that one finds, and then measures whatever is left. The module `first` has its
        faults tried before the others. If nothing has changed, `deeper` tries further faults.
        """
        while True:
            try:
                return await self._measure_alone(on_progress, first, deeper)
            except ProjectBusy:
                shield = await asyncio.to_thread(self.look)
                on_progress("Another Kourai is measuring this project", shield)
                await asyncio.sleep(_SECONDS_BETWEEN_SAVES)

    async def _measure_alone(self, on_progress: OnProgress, first: str, deeper: bool) -> Shield:
        async with self.project.holding():
            files = SurveyedTree(self.project.store, await asyncio.to_thread(self._snapshot))
            survey = await asyncio.to_thread(self.stored.survey)
            if deeper and survey.tree == files.tree:
                survey = deepened(survey, self._dismissals().monsters)
            if survey.tree != files.tree or survey.problem:
                survey = await self._measured(files, survey, on_progress, first)
            return await asyncio.to_thread(self._shield, survey, files)

    def dismiss_monster(self, monster_id: str) -> None:
        """Take the player's word that a fault changes nothing, for good."""
        self.stored.change_dismissals(
            lambda old: replace(old, monsters=(*old.monsters, monster_id))
        )

    def wave_away(self, labour_id: str) -> None:
        """Never offer this labour again."""
        self.stored.change_dismissals(lambda old: replace(old, labours=(*old.labours, labour_id)))

    def _snapshot(self) -> str:
        with self.project.guarded():
            self.project.prepare_store()
            return self.project.snapshot()

    async def _measured(
        self, files: SurveyedTree, earlier: Survey, on_progress: OnProgress, first: str
    ) -> Survey:
        # These imports are slow, and looking at a survey needs none of them.
        from kourai_tui.proof.measurements import Measurements
        from kourai_tui.proof.trial import Trial
        from kourai_tui.survey.measuring import Measuring

        shield = await asyncio.to_thread(self._shield, earlier, files)
        saved_at = time.monotonic()

        async def tell(doing: str, is_news: bool) -> None:
            nonlocal shield, saved_at
            if is_news or time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
                await asyncio.to_thread(self.stored.save, measuring.survey)
                shield = await asyncio.to_thread(self._shield, measuring.survey, files)
                saved_at = time.monotonic()
            on_progress(doing, shield)

        trial = await asyncio.to_thread(Trial, self.project)
        trial.copy.gives_way = True
        measurements = Measurements(trial, files.tree, lambda event: None)
        measuring = Measuring(measurements, files, earlier, self._dismissals(), tell)
        try:
            await measuring.run(first)
        finally:
            await measurements.close()
            self.stored.save(measuring.survey)
        return measuring.survey

    def _shield(self, survey: Survey, files: SurveyedTree) -> Shield:
        return shield_of(survey, self._dismissals(), files)

    def _dismissals(self) -> Dismissals:
        """A struck monster is back once the result that holds its test no longer waits."""
        dismissals = self.stored.dismissals()
        hunt = ledger.load(paths.project_dir(self.project.root)).forges.get(HUNT_FORGE)
        return dismissals if hunt and hunt.waiting else replace(dismissals, struck=())
