"""The screen of one round: bring a maiden, strike, and say which result is right."""

from __future__ import annotations

import asyncio
import random
from typing import TYPE_CHECKING

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal

from kourai_tui.core.errors import KouraiError
from kourai_tui.game.progress import MAIDENS
from kourai_tui.screens.game.modal import digit_index
from kourai_tui.screens.survey import round_rows
from kourai_tui.screens.survey.base import KeyHints, SurveyScreen
from kourai_tui.screens.survey.round_state import Phase, RoundState
from kourai_tui.state import paths
from kourai_tui.state.board import Board
from kourai_tui.state.surveys import Monster
from kourai_tui.survey.hunt import trophies
from kourai_tui.survey.hunt.bearings import bearings_of
from kourai_tui.survey.hunt.leads import Lead
from kourai_tui.survey.hunt.names import BadStrike
from kourai_tui.survey.hunt.round import open_round
from kourai_tui.survey.hunt.variations import GAP
from kourai_tui.survey.hunt.wins import Win
from kourai_tui.widgets.game import speech
from kourai_tui.widgets.panel import Panel
from kourai_tui.widgets.portrait import Art
from kourai_tui.widgets.prompt import Prompt
from kourai_tui.widgets.rows import BLANK, Row, line, padded
from kourai_tui.widgets.survey import monster_art

if TYPE_CHECKING:
    from kourai_tui.game.modes import RoundEvent
    from kourai_tui.screens.survey.visit import Visit

_MOVES = {"up": -1, "down": 1}
_SCROLLS = {"pageup": -1, "pagedown": 1}
_PAGES_IN_A_SCREEN = 4
_INPUT_ROWS = 2
_ROWS_UNDER_CODE = 9
_FEWEST_ROWS_OF_CODE = 6
_MOST_ROWS_OF_CODE = 30
_COLUMNS_FOR_FACE = 100
_NOTHING = "it changes nothing"
_KEY_HINTS: dict[Phase, KeyHints] = {
    "bring": (("↑↓", "choose"), ("enter", "bring her"), ("esc", "back")),
    "strike": (
        ("esc", "back"),
        ("pgup/dn", "scroll"),
        ("↑↓", "calls"),
        ("enter", "strike"),
        ("ctrl+x", _NOTHING),
    ),
    "choose": (("↑↓", "choose"), ("enter", "this one is right"), ("esc", "back")),
    "won": (("enter", "go on"),),
    "disputed": (("b", "put it on the board"), ("enter", "I misjudged (a miss)"), ("esc", "back")),
    "escaped": (("o", "order the test"), ("x", _NOTHING), ("enter", "go on")),
    "doubted": (("y", "dismiss it for good"), ("n", "no, it matters")),
    "by_hand": (
        ("esc", "back"),
        ("pgup/dn", "scroll"),
        ("c", "copy task"),
        ("x", _NOTHING),
        ("o", "order a test"),
        ("r", "try my test"),
    ),
}
_FACES: dict[Phase, str] = {"won": "happy", "escaped": "worried", "strike": "focused"}


class RoundScreen(SurveyScreen[str]):
    """It is dismissed with an order, if the player orders the test."""

    DEFAULT_CSS = """
    RoundScreen #strike { height: 2; margin: 0 1; display: none; }
    RoundScreen #strike > #prompt { height: 2; }
    """
    heading = "The Hunt"

    def __init__(self, visit: Visit, monster: Monster) -> None:
        super().__init__(visit)
        self.state = RoundState(monster)
        self.prompt = Prompt(self._intercept)
        self.prompt.placeholder = "A call, or statements and a call: x = f(1); x.g(2)"
        caret = Panel(lambda _: [Row(line(("❯", "bold gold")))], id="caret")
        self._input = Horizontal(caret, self.prompt, id="strike")
        self._before_doubt: Phase = "strike"
        self._tasks: list[asyncio.Task[None]] = []
        # What was last put into the prompt for the player, which a better offer may replace.
        self._offered = ""

    @property
    def cue(self) -> str:
        return f"round_{self.state.phase}"

    @property
    def rows_below(self) -> int:
        return 1 + _INPUT_ROWS if self.state.phase == "strike" else 1

    def compose(self) -> ComposeResult:
        yield self.panel
        yield self._input
        yield self.foot

    def on_mount(self) -> None:
        self._tasks.append(self.visit.spawn(self._prepare))

    def on_unmount(self) -> None:
        for task in self._tasks:
            task.cancel()

    def redraw(self) -> None:
        state = self.state
        if state.phase == "by_hand" and self.live.shield.has_slain(state.monster):
            state.phase = "won"
        is_typing = state.phase == "strike"
        if self.is_attached and self._input.display != is_typing:
            self._input.display = is_typing
            self.set_focus(self.prompt if is_typing else None)
        super().redraw()

    async def _prepare(self) -> None:
        state = self.state
        live = self.live
        try:
            hunt = state.hunt = await open_round(live.start, live.settings, state.monster)
        except KouraiError:
            self.finish()  # the list shows why
            raise
        state.lead = live.leads.of(state.monster)
        if state.maiden:
            self._begin()
        self.redraw()
        state.commit = await hunt.commit()
        self.redraw()
        if hunt.arena:
            self._take_lead(await live.lead_for(state.monster, self._take_lead))
        else:
            state.bearings = await asyncio.to_thread(bearings_of, state.monster, hunt.files)

    def _take_lead(self, lead: Lead) -> None:
        if lead != self.state.lead:
            self.state.lead = lead
            self._offer_first_call()
            self.redraw()

    # Keys

    def key_hints(self) -> KeyHints:
        is_settled = self.state.phase == "disputed" and self.state.issue
        return [("enter", "go on")] if is_settled else _KEY_HINTS[self.state.phase]

    def _intercept(self, key: str) -> bool:
        """Take the keys that the prompt must not type."""
        if key in ("ctrl+c", "ctrl+u") and self.state.phase == "strike" and self.prompt.text:
            self.prompt.put("")  # an offered call may fill several rows
            return True
        is_command = key in ("enter", "up", "down", "tab", "escape", "ctrl+c", "ctrl+q", "ctrl+x")
        if is_command or key in _SCROLLS or self.state.phase != "strike":
            self.take_key(key)
            return True
        return False

    def press(self, key: str) -> None:
        state = self.state
        match state.phase:
            case _ if key in _SCROLLS:
                state.scroll(_SCROLLS[key] * self.app.size.height // _PAGES_IN_A_SCREEN)
            case "bring":
                if (index := self._picked(key, len(MAIDENS))) is not None:
                    self._bring(MAIDENS[index])
            case "strike":
                self._press_while_striking(key)
            case "choose":
                if (index := self._picked(key, 2)) is not None:
                    self._judge(index)
            case "disputed" if not state.issue:
                self._press_in_dispute(key)
            case "doubted":
                if key == "y":
                    self.visit.spawn(self._dismiss_monster)
                elif key == "n":
                    state.phase = self._before_doubt
            case "escaped" | "by_hand" if key != "enter":
                self._press_without_strikes(key)
            case _ if key == "enter":
                self.finish()

    def _picked(self, key: str, options: int) -> int | None:
        """Move the cursor, and return the option that the key picks, if it picks one."""
        self.state.cursor = (self.state.cursor + _MOVES.get(key, 0)) % options
        return self.state.cursor if key == "enter" else digit_index(key, options)

    def _press_while_striking(self, key: str) -> None:
        state = self.state
        if key in ("up", "down", "tab") and state.calls:
            self._offer((state.cursor + _MOVES.get(key, 1)) % len(state.calls))
        elif state.is_striking:
            return
        elif key == "ctrl+x":
            self._doubt()
        elif key == "enter" and self.prompt.text.strip():
            self._begin_strike(self.prompt.words)

    def _press_in_dispute(self, key: str) -> None:
        if key == "b":
            self.visit.spawn(self._put_on_board)
        elif key == "enter":
            self._miss()

    def _press_without_strikes(self, key: str) -> None:
        hunt = self.state.hunt
        assert hunt
        if key == "x":
            self._doubt()
        elif key == "c":
            self.visit.controller.copy(hunt.order)
            self.visit.notice = "Copied. Once the test is written, press r."
        elif key == "r" and self.state.phase == "by_hand":
            self.visit.spawn(self._try_own_test)
        elif key == "o" and self.visit.may_order():
            self.finish(hunt.order)

    # Steps

    def _tell(self, event: RoundEvent) -> None:
        state = self.state
        cast = self.visit.cast
        misses = len(state.misses)
        cast.hush()
        self.visit.spawn(lambda: cast.hunted(event, state.monster, state.maiden, misses))

    def _bring(self, maiden: str) -> None:
        self.state.maiden = maiden
        self.state.level = self.visit.cast.help_level(maiden)
        if self.state.hunt:
            self._begin()

    def _begin(self) -> None:
        state = self.state
        assert state.hunt
        state.phase = "strike" if state.hunt.arena else "by_hand"
        self._tell("begun")
        self._offer_first_call()

    def _offer_first_call(self) -> None:
        """Put the best call into the prompt, unless the player has typed there."""
        if self.state.phase == "strike" and self.state.calls and self.prompt.text == self._offered:
            self._offer(0)

    def _offer(self, index: int) -> None:
        call = self._offered = self.state.calls[index]
        self.state.cursor = index
        self.prompt.put(call)
        if self._has_gap(call):  # selected, so that typing fills it
            start = call.index(GAP)
            self.prompt.move_cursor((0, start))
            self.prompt.move_cursor((0, start + len(GAP)), select=True)

    def _has_gap(self, text: str) -> bool:
        lead = self.state.lead
        return lead is not None and text == lead.gapped != lead.hit

    def _begin_strike(self, text: str) -> None:
        state = self.state
        if self._has_gap(text):
            state.slip = f"Put a value in place of `{GAP}` first."
            return
        state.slip = ""
        state.is_striking = True
        self._tasks.append(self.visit.spawn(lambda: self._strike(text)))

    async def _strike(self, text: str) -> None:
        state = self.state
        assert state.hunt
        try:
            state.strike = await state.hunt.strike(text)
        except BadStrike as error:
            state.slip = str(error)
            return
        finally:
            state.is_striking = False
        if state.strike.is_hit:
            state.phase = "choose"
            state.true_side = random.randrange(2)
            state.cursor = 0
            self.visit.cast.hush()
        else:
            self._miss()

    def _miss(self) -> None:
        state = self.state
        assert state.strike
        state.miss(state.strike)
        if state.phase == "escaped":
            self._tell("lost")
        else:
            self._tell("graze" if state.strike.graze else "miss")

    def _judge(self, side: int) -> None:
        state = self.state
        assert state.hunt and state.hunt.arena and state.strike
        if side != state.true_side:
            state.phase = "disputed"
            self._tell("chose_monster")
            return
        try:
            state.test = trophies.draft(state.hunt, state.strike)
        except (SyntaxError, ValueError) as error:  # a test file that this Python cannot read
            state.phase = "strike"
            state.slip = f"That hit, but could not be written as a test: {error}."
            return
        state.phase = "won"
        state.scrolled_by = 0
        self.visit.won.keep(Win(state.monster, state.strike, state.hunt.arena.tests.path))
        self._tell("hit")

    async def _try_own_test(self) -> None:
        await self.visit.measure(first=self.state.monster.path)
        self.state.has_tried = bool(self.live.doing)

    def _doubt(self) -> None:
        self._before_doubt = self.state.phase
        self.state.phase = "doubted"
        self.state.scrolled_by = 0

    async def _dismiss_monster(self) -> None:
        self.finish()
        self._tell("dismissed")
        await asyncio.to_thread(self.live.surveyor.dismiss_monster, self.state.monster.id)
        await self.live.look()

    async def _put_on_board(self) -> None:
        monster = self.state.monster
        strike = self.state.strike
        assert strike
        title = f"{monster.function} may be wrong at {monster.path}:{monster.line}"
        body = (
            f"`{strike.code.text}`\n\n- The code as it is: `{strike.true}`\n"
            f"- Judged right in the Hunt: `{strike.faulty}`\n\n"
            f"That is the result with `{monster.after}` in place of `{monster.before}`."
        )
        board = Board(paths.project_dir(self.live.root))
        self.state.issue = (await asyncio.to_thread(board.create, title, body, author="you")).id

    # Drawing

    def body(self, width: int, height: int) -> list[Row]:
        state = self.state
        has_face = width >= _COLUMNS_FOR_FACE and not self.app.no_color
        face: Art | None = "small" if has_face else None
        maiden = MAIDENS[state.cursor] if state.phase == "bring" else state.maiden
        if state.phase != "bring" and (lines := self.visit.cast.reaction.lines):
            maiden = lines[0].speaker  # the face is the speaker's
        said = self.visit.cast.rows(width - speech.margin(face))
        lower = self._phase_rows(width - speech.margin(face))
        if said and state.phase != "bring":
            lower += [BLANK, *said] if len(lower) + len(said) < _ROWS_UNDER_CODE else said
        lower = speech.beside(maiden, (_FACES.get(state.phase, "neutral"),), face, lower)

        # The rule stays where it is when the input comes and goes.
        below = max(len(lower), _ROWS_UNDER_CODE + 1 + _INPUT_ROWS - self.rows_below)
        room = min(max(height - below - 1, _FEWEST_ROWS_OF_CODE), _MOST_ROWS_OF_CODE)
        upper = self._upper_rows(width, room)
        rule = line(("── ", "rule"), round_rows.misses_left(state), " ")
        rule += line(("─" * (width - rule.cell_len), "rule"))
        return [*padded(upper, room), Row(rule), *lower]

    def _upper_rows(self, width: int, room: int) -> list[Row]:
        """The function. The monster stands beside it, unless it is in the way of reading."""
        state = self.state
        beside = width - monster_art.margin(width)
        is_cramped = width < _COLUMNS_FOR_FACE and round_rows.columns_wanted(state) > beside
        if is_cramped and state.phase not in ("bring", "won"):
            return round_rows.function_rows(state, width, room)
        function = round_rows.function_rows(state, beside, room)
        species = monster_art.species_of(state.monster.kind)
        lore = monster_art.caption(species)
        under = lore if room >= 10 + len(lore) else []
        is_slain = state.phase == "won"
        return monster_art.left_of(function, species, width, self.app.no_color, under, is_slain)

    def _phase_rows(self, width: int) -> list[Row]:
        state = self.state
        match state.phase:
            case "bring":
                return round_rows.bring_rows(state, width, self.visit.cast.help_level)
            case "strike":
                return round_rows.strike_rows(state, width)
            case "choose":
                return round_rows.choose_rows(state, width)
            case "won":
                return round_rows.won_rows(state, width, self._keeping())
            case "disputed":
                return round_rows.disputed_rows(state, width)
            case "by_hand":
                return round_rows.by_hand_rows(
                    state, width, bool(self.live.doing), self.live.shield
                )
        return round_rows.ending_rows(state, width)

    def _keeping(self) -> Text:
        monster = self.state.monster
        if not self.state.test:
            return line("Your tests catch it now.")
        if monster.id in self.live.falling:
            return line(("Its test is being proven; you need not wait.", "muted"))
        if monster.id in self.visit.won.failures:
            return line(("But its test was not kept, so it is back for now.", "warn"))
        return line("Its test passes, catches the fault, and waits for your review.")
