"""The Hunt's list of monsters, from which rounds, the bestiary and the review are opened."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kourai_tui.core.plaintext import count
from kourai_tui.screens.game.modal import scrolled
from kourai_tui.screens.survey.base import VERTICAL_MOVES, KeyHints, SurveyScreen
from kourai_tui.screens.survey.bestiary import Bestiary
from kourai_tui.screens.survey.round import RoundScreen
from kourai_tui.state.surveys import Monster
from kourai_tui.survey.panels import ShieldPanel
from kourai_tui.widgets.game import speech
from kourai_tui.widgets.rows import BLANK, Row, line, name, wrap
from kourai_tui.widgets.survey import monster_art
from kourai_tui.widgets.survey.monster_art import species_of

if TYPE_CHECKING:
    from kourai_tui.screens.survey.visit import Visit

_WAITING = (
    "Monsters are planted faults that your tests miss. The first shows here once it is found."
)
_COLUMNS_FOR_FOLDERS = 100


class MonsterList(SurveyScreen[str]):
    """It is dismissed with an order, if the player gives one in a round."""

    heading = "The Hunt"

    def __init__(self, visit: Visit, path: str, function: str) -> None:
        super().__init__(visit)
        there = [each for each in self.live.monsters if each.path == path]
        there.sort(key=lambda each: each.function != function)
        # Until the player chooses, the cursor stays on top, where the most promising comes.
        self._chosen_id = there[0].id if there else ""
        self._is_reviewing = False
        self._fought: set[str] = set()

    @property
    def cue(self) -> str:
        return "monsters"

    @property
    def _goal_panel(self) -> ShieldPanel | None:
        """The one nearest to gold, which is not known before every fault has been tried."""
        return self.live.shield.nearest_to_gold if self.live.shield.is_measured else None

    @property
    def _may_go_deeper(self) -> bool:
        """Whether there are further faults, and each monster is elusive or has been tried."""
        shield = self.live.shield
        if not (shield.is_measured and shield.further_faults):
            return False
        leads = (
            self.live.leads.of(each) for each in shield.monsters if each.id not in self._fought
        )
        return all(lead and not lead.hit for lead in leads)

    def key_hints(self) -> KeyHints:
        keys = [("b", "bestiary")]
        if self._goal_panel:
            keys.insert(0, ("g", "nearest to gold"))
        if self._may_go_deeper:
            keys.append(("r", "try more faults"))
        else:
            keys.insert(0, ("r", "measure"))
        if self.visit.won.summary:
            keys.append(("v", "review won tests"))
        if self.live.monsters:
            keys += [("↑↓", "choose"), ("enter", "hunt")]
        return [*keys, ("esc", "leave")]

    def press(self, key: str) -> None:
        monsters = self.live.monsters
        index = self._index(monsters)
        if key == "b":
            self.app.push_screen(Bestiary(self.visit))
        elif key == "r":
            deeper = self._may_go_deeper
            self.visit.spawn(lambda: self.visit.measure(deeper=deeper))
        elif key == "v" and not self._is_reviewing:
            self._is_reviewing = True
            self.visit.spawn(self._review)
        elif key == "g" and (panel := self._goal_panel):
            self._chosen_id = next((each.id for each in monsters if each.path == panel.path), "")
        elif key in VERTICAL_MOVES and monsters:
            index = min(max(index + VERTICAL_MOVES[key], 0), len(monsters) - 1)
            self._chosen_id = monsters[index].id
        elif key == "enter" and monsters:
            self.visit.cast.hush()
            self._fought.add(monsters[index].id)
            self.app.push_screen(RoundScreen(self.visit, monsters[index]), self._round_ended)

    def _round_ended(self, order: str | None) -> None:
        self.visit.cast.hush()
        if self.visit.coaching:
            self.visit.is_over = True
        if order or self.visit.is_over:
            self.call_later(self.finish, order)
        else:
            self.live.scout_ahead()

    async def _review(self) -> None:
        try:
            if await self.visit.won.review():
                await self.visit.measure()
        finally:
            self._is_reviewing = False

    def _index(self, monsters: list[Monster]) -> int:
        return next((n for n, each in enumerate(monsters) if each.id == self._chosen_id), 0)

    def body(self, width: int, height: int) -> list[Row]:
        monsters = self.live.monsters
        if not monsters:
            return [BLANK, *self._cleared(width)]
        index = self._index(monsters)
        species = species_of(monsters[index].kind)
        margin = monster_art.margin(width)
        said = self.visit.cast.rows(width - margin)
        failure = self.visit.won.failures.get(monsters[index].id, "")
        if failure not in self.visit.notice:  # which says it first, at the top
            said = wrap((failure, "warn"), width - margin)
        rows = [
            Row(line((f"{count(len(monsters), 'monster')} that your tests miss", "bold"))),
            self._goal(monsters, width),
            BLANK,
        ]
        room = height - len(rows) - len(said) - 2
        first = max(0, index - room)  # only those that may come into view are drawn
        nearby = monsters[first : index + room]
        blocks = [self._entry(each, each is monsters[index], width) for each in nearby]
        rows += [*scrolled(blocks, index - first, room).rows, BLANK, *said]
        caption = monster_art.caption(species)
        return [BLANK, *monster_art.left_of(rows, species, width, self.app.no_color, caption)]

    def _goal(self, monsters: list[Monster], width: int) -> Row:
        """Which panel is nearest to gold, and what that still takes."""
        panel = self._goal_panel
        if not panel:
            return BLANK
        left = sum(1 for each in monsters if each.path == panel.path)
        takes = f"{count(left, 'monster')} left" if left else "once you accept (v)"
        path = _fitted(panel.path, width)
        return Row(line(("Nearest to gold: ", "gold"), path, (f", {takes}", "muted")))

    def _cleared(self, width: int) -> list[Row]:
        """What to do next, beside the player's latest kill if there is one."""
        standing = self.visit.cast.standing
        if not standing or not standing.bestiary:
            return [*self._no_monsters(width), BLANK, *self.visit.cast.rows(width)]
        kill = standing.bestiary[0]
        species = species_of(kill.kind)
        room = width - monster_art.margin(width)
        tally = f"{count(sum(standing.slain.values()), 'monster')} slain"
        latest = (f"The latest: a {species.name}, with ", "muted")
        rows = [Row(line((tally, "bold gold"))), Row(line(latest, name(kill.maiden))), BLANK]
        rows += [*self._no_monsters(room), BLANK, *self.visit.cast.rows(room)]
        return monster_art.left_of(rows, species, width, self.app.no_color, [], True)

    def _no_monsters(self, width: int) -> list[Row]:
        if self.live.doing:
            return wrap((_WAITING, "muted"), width)
        if self.visit.won.summary:
            return wrap(
                "No monster is left. Press v to review and accept the tests you won.", width
            )
        step = self.live.shield.next_step or "Nothing has been measured yet. Press r."
        return wrap(speech.styled(step), width)

    def _among_its_line(self, monster: Monster) -> str:
        """Tells apart the monsters of one line, whose entries would look the same."""
        place = (monster.path, monster.line)
        ids = [each.id for each in self.live.shield.monsters if (each.path, each.line) == place]
        return f"  {ids.index(monster.id) + 1} of {len(ids)} on its line" if len(ids) > 1 else ""

    def _entry(self, monster: Monster, is_chosen: bool, width: int) -> list[Row]:
        lead = self.live.leads.of(monster)
        note = ("", "")
        if monster.id in self.visit.won.failures:
            note = (" ✗ test not kept ", "warn")
        elif lead and lead.hit:
            note = (" ◆ can be struck ", "good")
        elif lead:
            note = (" ◇ elusive ", "muted")
        elif monster.id == self.live.being_scouted:
            note = (" scouting… ", "muted")
        fill = "on raised" if is_chosen else ""
        title = line((f"{species_of(monster.kind).name:<9}", "bold"), (monster.function, "name"))
        title += line((self._among_its_line(monster), "muted"))
        place = line((f"{_fitted(monster.path, width)}:{monster.line}  ", "muted"), monster.before)
        mark = line(("❯ " if is_chosen else "  ", "gold"))
        edge = line((note[0], f"{note[1]} {fill}"))
        return [Row(title, mark, edge, fill), Row(place, line("  "), fill=fill)]


def _fitted(path: str, width: int) -> str:
    """On a narrow screen, the file's name alone."""
    return path if width >= _COLUMNS_FOR_FOLDERS else path.rpartition("/")[2]
