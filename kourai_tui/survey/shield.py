"""A survey as it stands against the user's files now."""

import math
from collections import Counter
from dataclasses import dataclass

from kourai_tui.core.plaintext import count
from kourai_tui.proof.runners.runs import name_of
from kourai_tui.state.surveys import Dismissals, Gain, ModuleRecord, Monster, Survey
from kourai_tui.survey import labours
from kourai_tui.survey.deepening import further_faults
from kourai_tui.survey.gains import slaying
from kourai_tui.survey.labours import Labour
from kourai_tui.survey.modules import SurveyedTree
from kourai_tui.survey.panels import ShieldPanel, panel_of


@dataclass(frozen=True)
class Shield:
    """All that the Shield and the Hunt show.

    Attributes:
        monsters: Those to hunt, in the code that changes most often first.
        known_bugs: Faults that a test catches, and so are known to change behaviour.
        gains: Every improvement that was ever measured in the project, oldest first.
        is_measured: Whether these very files have been measured to the end.
        problem: Why the tests could not be measured.
        further_faults: How many more a deeper measurement would try.
        failing: The tests that fail on the true code.
    """

    panels: tuple[ShieldPanel, ...]
    labours: tuple[Labour, ...]
    monsters: tuple[Monster, ...]
    known_bugs: tuple[Monster, ...]
    gains: tuple[Gain, ...]
    is_measured: bool
    has_tests: bool
    problem: str
    further_faults: int = 0
    failing: tuple[str, ...] = ()

    @property
    def warning(self) -> str:
        """Says which tests cannot catch a fault because they fail anyway; empty if none does."""
        if not self.failing or self.problem:
            return ""
        if unloaded := next((each for each in self.failing if "::" not in each), ""):
            return f"The tests in {unloaded} fail to load or to compile, so they catch no fault."
        first = name_of(self.failing[0])
        if len(self.failing) == 1:
            return f"{first} fails on your code as it is, so it catches no fault."
        others = count(len(self.failing) - 1, "other test")
        return f"{first} and {others} fail on your code as it is, so they catch no fault."

    def has_slain(self, monster: Monster) -> bool:
        """Whether a measurement has seen the user's own tests catch the monster."""
        slain = slaying(monster).id
        return any(gain.id == slain for gain in self.gains)

    @property
    def nearest_to_gold(self) -> ShieldPanel | None:
        """The panel that only the fewest monsters keep from gold.

        One whose monsters have all been struck comes last, since it needs no more hunting.
        """
        standing = Counter(each.path for each in self.monsters)
        silver = [each for each in self.panels if each.metal == "silver" and not each.findings]
        return min(silver, key=lambda panel: standing[panel.path] or math.inf, default=None)

    @property
    def next_step(self) -> str:
        """What to do when there is nothing to hunt; empty otherwise."""
        if self.monsters or not self.is_measured:
            return ""
        if self.problem:
            return f"The tests could not be measured: {self.problem}. Try `kourai doctor --tests`."
        if not self.panels:
            return (
                "There is no Python, JavaScript, TypeScript, Go or Rust function here to measure. "
                "`kourai tutorial` has a project to hunt in."
            )
        if not self.further_faults:
            return self._work_to_do
        further = count(self.further_faults, "more fault")
        return f"{self._work_to_do} Press r in the Hunt to try {further}."

    @property
    def _work_to_do(self) -> str:
        weak = [panel for panel in self.panels if panel.metal in ("clay", "bronze")]
        if not weak:
            return "No sampled fault is left to hunt. New code will bring new monsters."
        path = max(weak, key=lambda panel: (panel.changes, panel.size)).path
        found = "No fault survives in the code that your tests run"
        if not self.has_tests:
            found = "Monsters hide from tests, and this project has none yet"
        return f'{found}. Begin with {path}: write a test, or order "add tests for {path}".'


def is_current(record: ModuleRecord, files: SurveyedTree) -> bool:
    """Whether the module and the tests that reach it are as they were measured."""
    entry = files.modules.get(record.path)
    is_same = entry is not None and entry.sha == record.blob
    return is_same and files.key(record.test_files) == record.tests_key


def shield_of(survey: Survey, dismissals: Dismissals, files: SurveyedTree) -> Shield:
    """What the survey says of these files. It blocks."""
    records = {record.path: record for record in survey.modules}
    changes = {each.path: each.changes for each in survey.histories}
    dismissed = frozenset(dismissals.monsters)
    panels = []
    known_bugs: list[Monster] = []
    for path in files.modules:
        record = records.get(path)
        if not record:
            panels.append(ShieldPanel(path, "unmeasured"))
        elif record.statements:
            holds = is_current(record, files)
            panels.append(panel_of(record, holds, dismissed, changes.get(path, 0)))
            if holds:
                known_bugs += record.known_bugs
    busiest_first = sorted(panels, key=lambda panel: -panel.changes)
    monsters = (monster for panel in busiest_first for monster in panel.monsters)
    return Shield(
        tuple(panels),
        tuple(map(labours.labour_of, labours.offered(survey, dismissals))),
        tuple(monster for monster in monsters if monster.id not in dismissals.struck),
        tuple(known_bugs),
        survey.gains,
        is_measured=survey.tree == files.tree,
        has_tests=survey.has_tests,
        problem=survey.problem,
        further_faults=sum(further_faults(survey, dismissed).values()),
        failing=survey.failing if survey.tests_key == files.key(files.tests) else (),
    )
