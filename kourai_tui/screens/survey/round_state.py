"""Where a round of the Hunt stands. It draws nothing and runs nothing."""

from dataclasses import dataclass, field
from typing import Literal

from kourai_tui.state.surveys import Monster
from kourai_tui.survey.hunt.bearings import Bearings
from kourai_tui.survey.hunt.clues import Clue, clue_by_hand, clue_from
from kourai_tui.survey.hunt.leads import Lead
from kourai_tui.survey.hunt.round import HuntRound
from kourai_tui.survey.hunt.signatures import outline_of_call
from kourai_tui.survey.hunt.strikes import Strike

# `disputed`: the player took the monster's result for the right one. `doubted`: they are asked
# whether the fault changes nothing. `by_hand`: no strike can be made at this monster.
Phase = Literal["bring", "strike", "choose", "won", "disputed", "escaped", "doubted", "by_hand"]


@dataclass
class RoundState:
    """One round.

    Attributes:
        hunt, lead, commit, bearings: None until they have been prepared in the background.
        cursor: The maiden, the call or the result that the arrows are on; -1 for none.
        scrolled_by: How many lines below the marked one the code is shown.
        strike: The last one that ran.
        true_side: Which of its two results, 0 or 1, is shown for the true code.
        slip: Why the last strike could not be run.
        test: The text of the test that was won.
        has_tried: Whether the player has asked to try a test that they wrote themselves.
        issue: The number under which a dispute went on the board.
    """

    monster: Monster
    phase: Phase = "bring"
    hunt: HuntRound | None = None
    lead: Lead | None = None
    commit: str | None = None
    bearings: Bearings | None = None
    maiden: str = ""
    level: int = 1
    cursor: int = 0
    scrolled_by: int = 0
    misses: list[Strike] = field(default_factory=list)
    strike: Strike | None = None
    is_striking: bool = False
    true_side: int = 0
    slip: str = ""
    test: str = ""
    has_tried: bool = False
    issue: int = 0

    @property
    def clue(self) -> Clue:
        """The help of the maiden who was brought."""
        if not self.hunt or not self.maiden:
            return Clue()
        if not self.hunt.arena:
            return clue_by_hand(self.maiden, self.hunt, bearings=self.bearings, commit=self.commit)
        misses = len(self.misses)
        return clue_from(
            self.maiden, self.level, self.hunt, lead=self.lead, commit=self.commit, misses=misses
        )

    @property
    def calls(self) -> list[str]:
        """The calls that are offered to edit, after any draft."""
        draft = self.clue.draft
        recorded = self.lead.calls if self.lead else ()
        return list(dict.fromkeys([draft, *recorded] if draft else recorded or self._outlines))

    @property
    def _outlines(self) -> list[str]:
        """A call with its parameters' names to replace, once scouting has found no whole one."""
        if not (self.lead and self.hunt and self.hunt.arena):
            return []
        outline = outline_of_call(self.monster, self.hunt.arena.module)
        return [outline] if outline else []

    @property
    def results(self) -> list[str]:
        """The two results of a hit, in the order in which they are shown."""
        assert self.strike
        pair = [self.strike.true, self.strike.faulty]
        return pair[::-1] if self.true_side else pair

    @property
    def shows_fault(self) -> bool:
        """Whether the faulty line is on show."""
        return self.phase in ("won", "escaped", "doubted", "by_hand") or self.clue.shows_fault

    def scroll(self, lines: int) -> None:
        """Move through the file, as far as it goes."""
        last = len(self.hunt.code) if self.hunt else self.monster.line
        centre = min(max(self.monster.line + self.scrolled_by + lines, 1), last)
        self.scrolled_by = centre - self.monster.line

    def miss(self, strike: Strike) -> None:
        """Count a miss. The last one that is allowed lets the monster escape."""
        self.misses.append(strike)
        self.phase = "strike"
        if len(self.misses) >= self.clue.misses_allowed:
            self.phase = "escaped"
            self.scrolled_by = 0
