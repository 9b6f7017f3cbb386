"""Draws a round of the Hunt: the function, and what each phase says under it."""

from collections.abc import Callable, Mapping, Sequence

from rich.text import Text

from kourai_tui.core.plaintext import alike
from kourai_tui.game.progress import MAIDENS
from kourai_tui.proof.runners.runs import name_of
from kourai_tui.screens.survey.round_state import RoundState
from kourai_tui.state.surveys import Monster
from kourai_tui.survey.hunt.clues import OFFERS, OFFERS_BY_HAND
from kourai_tui.survey.shield import Shield
from kourai_tui.widgets import code
from kourai_tui.widgets.game.speech import styled
from kourai_tui.widgets.rows import BLANK, Row, accent, line, name, wrap
from kourai_tui.widgets.survey.monster_art import species_of
from kourai_tui.widgets.survey.results import contrasted

_ROWS_OF_A_RESULT = 3
_NEIGHBOURS = 2
_FEWEST_DIGITS = 3


def function_rows(state: RoundState, width: int, height: int) -> list[Row]:
    """The true code around the marked line, or where the player has scrolled to."""
    monster = state.monster
    place = line((monster.function, "name"), (f"  {monster.path}:{monster.line}", "muted"))
    if not state.hunt:
        return [Row(place)]
    source = state.hunt.code
    own = code.highlight(source[monster.first_line - 1 : monster.last_line], monster.path)
    lit = dict(enumerate(own, monster.first_line))
    centre = monster.line + state.scrolled_by
    numbers = range(max(1, centre - height), min(len(source), centre + height) + 1)
    digits = _digits(source)
    blocks = {}
    for number in numbers:
        text = lit.get(number) or line((source[number - 1], "muted"))
        if number == monster.line:
            blocks[number] = _marked_rows(state, text, width, f"▶ {number:>{digits}} ")
        else:
            blocks[number] = _code_rows(text, width, (f"  {number:>{digits}} ", "muted"))
    return [Row(place), *_in_view(blocks, monster, centre, height - 1)]


def _in_view(
    blocks: Mapping[int, list[Row]], monster: Monster, centre: int, room: int
) -> list[Row]:
    """The rows of the lines nearest to `centre`, with those of the monster's function first."""
    own = range(monster.first_line, monster.last_line + 1)

    def remoteness(number: int) -> tuple[bool, int, int]:
        return centre in own and number not in own, abs(number - centre), number

    shown: list[int] = []
    used = 0
    for number in sorted(blocks, key=remoteness):
        if shown and number - 1 not in shown and number + 1 not in shown:
            continue  # a longer line before it did not fit
        if not shown or used + len(blocks[number]) <= room:
            shown.append(number)
            used += len(blocks[number])
    return [row for number in sorted(shown) for row in blocks[number]][:room]


def _marked_rows(state: RoundState, text: Text, width: int, gutter: str) -> list[Row]:
    monster = state.monster
    if state.clue.marks_token:
        _underline_fault(text, monster.before, monster.after)
    rows = _code_rows(text, width, (gutter, "bold bad"), fill="on raised")
    if state.shows_fault:
        faulty = line(" " * (len(text) - len(text.plain.lstrip())), monster.after)
        label = ("fault".ljust(len(gutter)), "bold bad")
        rows += _code_rows(faulty, width, label, fill="on removed")
    return rows


def columns_wanted(state: RoundState) -> int:
    """How wide the marked line and its neighbours in the function are, with their numbers."""
    if not state.hunt:
        return 0
    source = state.hunt.code
    monster = state.monster
    first = max(monster.first_line, monster.line - _NEIGHBOURS)
    last = min(monster.last_line, monster.line + _NEIGHBOURS)
    return len("▶  ") + _digits(source) + max(map(len, source[first - 1 : last]), default=0)


def _digits(source: Sequence[str]) -> int:
    """The columns for a line's number, which leave room for the word `fault` in its place."""
    return max(len(str(len(source))), _FEWEST_DIGITS)


def _code_rows(text: Text, width: int, gutter: tuple[str, str], fill: str = "") -> list[Row]:
    """A line of code. One that is too long goes on at its own indentation."""
    indent = min(len(text) - len(text.plain.lstrip()), width // 3)
    rows = wrap(text[indent:], width - indent, gutter, fill=fill)
    return [Row(line(" " * indent, row.text), row.gutter, fill=fill) for row in rows]


def _underline_fault(text: Text, before: str, after: str) -> None:
    """Underline the words in which the true line differs from the faulty one."""
    start = alike(before, after)
    end = len(before) - alike(before[start:][::-1], after[start:][::-1])
    if end <= start:  # the fault only adds something
        start = max(0, start - 1)
        end = start + 1
    indent = len(text) - len(text.plain.lstrip())
    text.stylize("bold underline kallos", indent + start, indent + end)


def misses_left(state: RoundState) -> Text:
    """The monster's name, with a mark for each miss that is allowed."""
    title = line((species_of(state.monster.kind).name, "bold gold"))
    if state.phase == "bring" or not (state.hunt and state.hunt.arena):
        return title
    left = state.clue.misses_allowed - len(state.misses)
    return line(title, "  ", ("✗" * len(state.misses), "bad"), ("○" * left, "muted"))


def bring_rows(state: RoundState, width: int, help_level: Callable[[str], int]) -> list[Row]:
    """The five maidens, with the help that each would give."""
    species = species_of(state.monster.kind)
    rows = wrap(f"The marked line hides {species.fault}. Who comes with you?", width)
    if state.maiden:
        rows = [Row(line((f"{state.maiden.title()} is on her way…", "gold")))]
    takes_strikes = state.hunt.arena if state.hunt else state.monster.path.endswith(".py")
    for index, maiden in enumerate(MAIDENS):
        level = help_level(maiden)
        who = (f"{maiden.title():<10}", f"bold {accent(maiden)}")
        offer = OFFERS[maiden][level - 1] if takes_strikes else OFFERS_BY_HAND[maiden]
        words = line(who, (f"{'★' * level:<4}", "gold"), offer)
        rows.append(Row(words, _mark(index, state.cursor), fill=_fill(index, state.cursor)))
    return rows


def strike_rows(state: RoundState, width: int) -> list[Row]:
    """How the last strike went, the maiden's help, and the calls to edit."""
    rows = _last_strike(state, width) + _help_rows(state, width)
    if not state.lead:
        rows.append(Row(line(("Gathering the tests' calls…", "muted"))))
    elif not state.lead.calls:
        reached_by = "".join(
            f" `{name_of(test)}` runs the line." for test in state.monster.tests[:1]
        )
        rows += wrap(styled(f"No call in the tests stands alone.{reached_by}", "muted"), width)
    for index, call in enumerate(state.calls):
        mark = line(("❯ " if index == state.cursor else "  ", "gold"))
        text = code.highlight([call], "python")[0]
        room = width - mark.cell_len
        if len(text) > room:  # long ones begin alike, and differ in how they end
            text = line(("…", "muted"), text[1 - room :])
        rows.append(Row(text, mark))
    return rows


def _help_rows(state: RoundState, width: int) -> list[Row]:
    gutter = line(name(state.maiden), (" ▸ ", "muted"))
    return [row for note in state.clue.notes for row in wrap(styled(note), width, gutter)[:3]]


def _last_strike(state: RoundState, width: int) -> list[Row]:
    if state.is_striking:
        return [Row(line(("Striking…", "gold")))]
    if state.slip:
        return wrap(styled(f"{state.slip} (No miss.)", "warn"), width)[:3]
    if not state.misses or state.misses[-1].is_hit:
        advice = species_of(state.monster.kind).advice
        return wrap(f"Type a call that the fault would get wrong. {advice}", width)
    miss = state.misses[-1]
    if miss.graze:
        inside = styled(f"Inside, {miss.graze}. But both end in: ")
        return wrap(line(("A graze. ", "bold warn"), inside, (miss.true, "name")), width)[:3]
    how = "It ran the line" if miss.ending.reaches else "It never reached the line"
    return wrap(line(("Miss. ", "bold bad"), f"{how}. Both: ", (miss.true, "name")), width)[:2]


def choose_rows(state: RoundState, width: int) -> list[Row]:
    """The two results of a hit, with nothing to tell which is the monster's."""
    assert state.strike
    rows = [Row(line(("A hit! ", "bold good"), "The two versions disagree. Which is right?"))]
    rows += wrap(code.highlight([state.strike.code.text], "python")[0], width, "  ")[:3]
    rows.append(BLANK)
    for index, result in enumerate(state.results):
        mark = _mark(index, state.cursor)
        drawn: list[Row] = []
        for text in contrasted(result, state.results[1 - index], width - mark.cell_len):
            gutter = line(" " * mark.cell_len) if drawn else mark
            drawn += wrap(text, width, gutter, fill=_fill(index, state.cursor))
        rows += drawn[:_ROWS_OF_A_RESULT]
    return rows


def won_rows(state: RoundState, width: int, outcome: Text) -> list[Row]:
    """The test that was won, and how far keeping it has come."""
    species = species_of(state.monster.kind)
    rows = wrap(line((f"The {species.name} falls. ", "bold good"), outcome), width)
    for text in code.highlight(state.test.split("\n"), "python") if state.test else ():
        rows += wrap(text, width, ("+ ", "good"), fill="on added")
    return rows


def disputed_rows(state: RoundState, width: int) -> list[Row]:
    """Says that the player chose the monster's result, which may mean a real bug."""
    assert state.strike
    rows = wrap(line(("That was the monster's. ", "bold warn"), "Your code gives:"), width)
    rows += wrap((state.strike.true, "name"), width, "  ")[:_ROWS_OF_A_RESULT]
    if state.issue:
        return rows + wrap((f"It is on the board as #{state.issue}.", "good"), width)
    return rows + wrap("If you still think that is wrong, you have found a real bug.", width)


def by_hand_rows(state: RoundState, width: int, is_measuring: bool, shield: Shield) -> list[Row]:
    """What to do about a monster that takes no strikes, and how the last try went."""
    rows = ending_rows(state, width) + _help_rows(state, width)
    if not state.has_tried:
        return rows
    if is_measuring:
        return rows + wrap(("Running your tests against it…", "gold"), width)
    if any(each.id == state.monster.id for each in shield.monsters):
        why = "No test passes on the true code and fails on the faulty."
        return rows + wrap(line(("It still stands. ", "bold bad"), why), width)
    if shield.failing or shield.problem:
        why = shield.problem or "Mend the tests that fail, and press r again"
        return rows + wrap((f"It could not be tried. {why}.", "warn"), width)
    return rows + wrap(("It is gone unslain: its line changed, or no test ran it.", "warn"), width)


def ending_rows(state: RoundState, width: int) -> list[Row]:
    """What is said while the fault is on show and no strike is being made."""
    what = state.monster.what
    if "…" in what or "``" in what:  # cut short or hard to quote, and the code above has it all
        what = f"the change to line {state.monster.line}"
    if state.phase == "doubted":
        words = f"The fault is {what}. If no caller could ever tell, dismiss it for good."
    elif state.phase == "by_hand":
        why = state.hunt.why_no_strikes if state.hunt else ""
        words = f"No test notices {what}. {why}"
    else:
        words = f"It escapes, for now. The fault is {what}."
        if state.lead and state.lead.hit:
            words += f" This would have hit: `{state.lead.hit}`"
    return wrap(styled(words), width)


def _mark(index: int, cursor: int) -> Text:
    return line((f"{'❯' if index == cursor else ' '}{index + 1} ", "gold"))


def _fill(index: int, cursor: int) -> str:
    return "on raised" if index == cursor else ""
