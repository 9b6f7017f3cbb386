"""The boards of the three minigames."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from rich.text import Text

from kourai_tui.game.bonds import MeterChange
from kourai_tui.game.minigames import BugRound, MatchRound, Round, SlopRound
from kourai_tui.game.progress import SpokenLine
from kourai_tui.game.reactions import Reaction
from kourai_tui.screens.game.sheet import Sheet, digit, window
from kourai_tui.widgets import code
from kourai_tui.widgets.game import speech
from kourai_tui.widgets.game.hud import describe_change
from kourai_tui.widgets.rows import BLANK, Part, Row, line, padded, wrap

TITLES = {"bug": "Spot the bug", "match": "Match the commit", "slop": "Strike the slop"}
_STEPS = {"up": -1, "k": -1, "down": 1, "j": 1}


class MinigameBoard(Sheet[bool]):
    """`judged` hears whether the round was won. Dismissed with True for another round."""

    rule = ""
    moves: Sequence[tuple[str, str]] = ()

    def __init__(
        self,
        round_: Round,
        opening: Sequence[SpokenLine],
        judged: Callable[[bool], None],
        animated: bool,
    ) -> None:
        super().__init__(animated)
        self.heading = TITLES[round_.game] + " · from your project" * round_.own
        self.round, self.opening, self.judged = round_, opening, judged
        self.won: bool | None = None
        self.cursor = 0
        self._changes: Sequence[MeterChange] = ()
        self._targets: dict[int, int] = {}
        self._left = 0

    def blocks(self, width: int) -> tuple[list[list[Row]], int]:
        """The board, and the block to keep in view."""
        raise NotImplementedError

    def move(self, key: str) -> None:
        raise NotImplementedError

    def point(self, block: int, x: int) -> None:
        raise NotImplementedError

    def on_mount(self) -> None:
        self.animator.say(self.opening)

    def end(self, won: bool) -> None:
        self.won = won
        self.judged(won)

    def react(self, reaction: Reaction) -> None:
        self._changes = [change for change in reaction.changes if change.meter != "virtue"]
        if self.is_attached:
            self.animator.cut_to(*reaction.lines)

    def press(self, key: str) -> None:
        self.animator.complete()
        if self.won is None:
            self.move(key)
        elif key == "enter":
            self.finish(True)

    def click(self, x: int, y: int) -> None:
        if self.won is None and y in self._targets:
            self.point(self._targets[y], x - self._left)

    def draw(self, width: int) -> list[Row]:
        animator, art = self.animator, self.art(width, "small") if width >= 96 else None
        art = art or (self.art(width, "small") if width >= 78 and self.fits_beside else None)
        self._left = speech.margin(art)
        inner = width - 4 - self._left
        talk: list[Row] = []
        if animator.said and self.room >= 16:
            plate = speech.nameplate(animator.agent, "")
            talk = padded([plate, *speech.spoken(animator.said, inner, animator.typed)], 4)
        if self.won is None:
            status = wrap((self.rule, "muted"), inner)
        else:
            verdict = (
                ("✓ You win.  ", "bold good") if self.won else ("✗ Not this time.", "bold warn")
            )
            status = wrap(line(verdict, *map(describe_change, self._changes[:1])), inner)
        blocks, focus = self.blocks(inner)
        shown = window(blocks, focus, self.room - len(talk) - len(status) - 1)
        self._targets = {y: number for y, (number, _) in enumerate(shown, len(talk))}
        rows = [*talk, *(row for _, row in shown), BLANK, *status]
        keys = [*(self.moves if self.won is None else [("enter", "another")]), ("esc", "leave")]
        rows = speech.beside(animator.agent, animator.frames, art, rows)
        return self.frame((self.heading, "bold gold"), rows, width, keys)

    @property
    def fits_beside(self) -> bool:
        """Whether the board can spare the columns for a face."""
        return True


class BugBoard(MinigameBoard):
    rule = "One line of this copy was changed. Which?"
    moves = (("↑↓", "move"), ("enter", "accuse"))
    round: BugRound

    @property
    def fits_beside(self) -> bool:
        return max(map(len, self.round.lines)) <= 52

    def blocks(self, width: int) -> tuple[list[list[Row]], int]:
        round_, blocks = self.round, []
        for index, text in enumerate(code.highlight(round_.lines, "python")):
            here = index == self.cursor
            if self.won is not None and index + 1 == round_.line:
                blocks.append(
                    _code(text, width, ("bug  ", "bold bad"), "on removed")
                    + _code(line(round_.original), width, ("was  ", "bold good"), "on added")
                )
            else:
                lead = line(("❯" if here else " ", "gold"), (f"{index + 1:>2}  ", "muted"))
                blocks.append(_code(text, width, lead, "on raised" * here))
        return blocks, self.cursor if self.won is None else round_.line - 1

    def move(self, key: str) -> None:
        count = len(self.round.lines)
        if key in _STEPS:
            self.cursor = (self.cursor + _STEPS[key]) % count
        elif (number := digit(key, count)) is not None:
            self.cursor = number
        elif key == "enter":
            self.end(self.round.won(self.cursor + 1))

    def point(self, block: int, x: int) -> None:
        if block == self.cursor:
            self.move("enter")
        self.cursor = block


class MatchBoard(MinigameBoard):
    """One diff at a time."""

    rule = "Which subject belongs to this diff?"
    moves = (("↑↓ 1-3", "pick"), ("enter", "choose"))
    round: MatchRound
    guesses: tuple[int, ...] = ()

    def blocks(self, width: int) -> tuple[list[list[Row]], int]:
        round_ = self.round
        if self.won is not None:
            return [self._outcome(index, width) for index in range(len(round_.diffs))], 0
        at = len(self.guesses)
        title = Row(line((f"Diff {at + 1} of {len(round_.diffs)}", "gold")))
        patch = [_patch_row(text) for text in round_.diffs[at].split("\n")]
        room = max(2, self.room - 7 - 4 * (self.room >= 16))
        blocks = [[title, *patch[:room], BLANK]]
        for number, subject in enumerate(round_.subjects):
            here = number == self.cursor
            lead = line((f"{'❯' if here else ' '} {number + 1} ", "gold"))
            style = "strike muted" if number in self.guesses else "bold" * here
            blocks.append([Row(line((subject, style)), lead, fill="on raised" * here)])
        return blocks, self.cursor + 1

    def _outcome(self, index: int, width: int) -> list[Row]:
        round_ = self.round
        right = self.guesses[index] == round_.answer[index]
        mark = (f"✓ {index + 1} ", "good") if right else (f"✗ {index + 1} ", "bad")
        start = [_patch_row(text) for text in round_.diffs[index].split("\n")[:2]]
        subject = wrap((round_.subjects[round_.answer[index]], "bold"), width, mark)
        return subject + [replace(row, gutter=line("    ")) for row in start]

    def move(self, key: str) -> None:
        count = len(self.round.subjects)
        if key in _STEPS:
            free = [n for n in range(count) if n not in self.guesses]
            self.cursor = free[(free.index(self.cursor) + _STEPS[key]) % len(free)]
        elif (number := self.cursor if key == "enter" else digit(key, count)) is not None:
            if number in self.guesses:
                return
            self.guesses += (number,)
            self.cursor = next((n for n in range(count) if n not in self.guesses), 0)
            if len(self.guesses) == len(self.round.diffs):
                self.end(self.round.won(self.guesses))

    def point(self, block: int, x: int) -> None:
        self.move(str(block))


class SlopBoard(MinigameBoard):
    rule = "Three phrases were planted. Space strikes a word; get one of each."
    moves = (("←→↑↓", "move"), ("space", "strike"), ("enter", "done"))
    round: SlopRound
    struck: frozenset[int] = frozenset()
    _places: Sequence[tuple[int, int]] = ()

    def blocks(self, width: int) -> tuple[list[list[Row]], int]:
        slop = {index for phrase in self.round.planted for index in phrase}
        texts, places = [line()], []
        for index, word in enumerate(self.round.words):
            if texts[-1] and texts[-1].cell_len + len(word) + 1 > width:
                texts.append(line())
            places.append((len(texts) - 1, texts[-1].cell_len))
            style = "strike bad" if index in self.struck else ""
            if self.won is None:
                style += " reverse" * (index == self.cursor)
            elif index in slop:
                style = f"{style or 'underline warn'} on removed"
            texts[-1] += line((word, style), " ")
        self._places = places
        return [[Row(text)] for text in texts], places[self.cursor][0]

    def move(self, key: str) -> None:
        if key in ("left", "right", "h", "l"):
            step = -1 if key in ("left", "h") else 1
            self.cursor = (self.cursor + step) % len(self.round.words)
        elif key in _STEPS and self._places:
            row, x = self._places[self.cursor]
            self.cursor = self._word_at(row + _STEPS[key], x)
        elif key in ("space", "x"):
            self.struck ^= {self.cursor}
        elif key == "enter" and self.struck:
            self.end(self.round.won(self.struck))

    def point(self, block: int, x: int) -> None:
        self.cursor = self._word_at(block, max(0, x))
        self.move("space")

    def _word_at(self, row: int, x: int) -> int:
        found = [i for i, place in enumerate(self._places) if place[0] == row and place[1] <= x]
        return found[-1] if found else self.cursor


def board(
    round_: Round, opening: Sequence[SpokenLine], judged: Callable[[bool], None], animated: bool
) -> MinigameBoard:
    kinds: dict[str, type[MinigameBoard]] = {
        "bug": BugBoard,
        "match": MatchBoard,
        "slop": SlopBoard,
    }
    return kinds[round_.game](round_, opening, judged, animated)


def _code(text: Text, width: int, lead: Part, fill: str) -> list[Row]:
    """A line that is too long goes on under its own indentation, so that the blocks still show."""
    depth = min(len(text) - len(text.plain.lstrip(" ")), width // 3)
    return wrap(text[depth:], width, line(lead, " " * depth), fill=fill)


def _patch_row(text: str) -> Row:
    colour, ground = code.SIGNS.get(text[:1], ("bold", ""))
    return Row(
        line((text[:1], colour), (text[1:], "" if ground else colour)),
        fill=ground and f"on {ground}",
    )
