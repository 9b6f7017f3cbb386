"""The help that each maiden gives in a round, at each of its three levels."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from kourai_tui.proof.runners.runs import name_of
from kourai_tui.survey.hunt.bearings import Bearings, blocks_around
from kourai_tui.survey.hunt.flow import flow_of
from kourai_tui.survey.hunt.leads import Lead
from kourai_tui.survey.hunt.round import HuntRound

MISSES = 3
OFFERS = {
    "metis": (
        "shows the conditions on the way to the line",
        "shows the way to the line, and the exits before it",
        "shows the way, the exits, and the tests that get there",
    ),
    "techne": (
        "drafts a call, with a gap for the value that matters",
        "drafts a call, and fills its gap after a miss",
        "drafts a call that is known to hit",
    ),
    "dokimasia": ("allows one more miss", "allows two more misses", "allows three more misses"),
    "kallos": (
        "marks the faulty token",
        "marks the token, and shows the fault after a miss",
        "shows the faulty line",
    ),
    "mneme": (
        "recalls the commit that wrote the line",
        "recalls the commit, and the tests that run the line",
        "recalls the commit, the tests, and the faulty line",
    ),
}
# Where no strike can be made, the fault is on show, and the help is with writing a test.
OFFERS_BY_HAND = {
    "metis": "shows the branches and loops around the line",
    "techne": "finds the calls that lead from a test to the line",
    "dokimasia": "finds the test to add a case to",
    "kallos": "marks the faulty token",
    "mneme": "recalls the commit that wrote the line",
}
_EXITS = (ast.Return, ast.Raise, ast.Continue, ast.Break)
_MOST_EXITS = 3
_MOST_TESTS = 3


@dataclass(frozen=True)
class Clue:
    """A maiden's help as it stands.

    Attributes:
        notes: Facts, with code in backticks.
        draft: A strike to begin from.
    """

    notes: tuple[str, ...] = ()
    draft: str = ""
    misses_allowed: int = MISSES
    marks_token: bool = False
    shows_fault: bool = False


def clue_from(
    maiden: str, level: int, hunt: HuntRound, *, lead: Lead | None, commit: str | None, misses: int
) -> Clue:
    """The maiden's help at a level from 1 to 3. `lead` is None until the calls are known."""
    gives_it_away = level == 3 or (level == 2 and misses > 0)
    tests = ", ".join(f"`{name_of(test)}`" for test in hunt.monster.tests[:_MOST_TESTS])
    reached_by = (f"Reached by {tests}.",) if tests else ()
    if maiden == "dokimasia":
        return Clue((f"Allows {MISSES + level} misses.",), misses_allowed=MISSES + level)
    if maiden == "kallos":
        note = "The fault is in the underlined part of the line."
        return Clue((note,), marks_token=True, shows_fault=gives_it_away)
    if maiden == "techne":
        return _draft(lead, gives_it_away)
    if maiden == "mneme" and commit is None:
        return Clue(("Reading the history…",), shows_fault=level == 3)
    if maiden == "mneme":
        written = f"Written in {commit}" if commit else "No commit has this line yet."
        return Clue((written, *reached_by) if level > 1 else (written,), shows_fault=level == 3)
    way = _way_to_line(hunt, with_exits=level > 1)
    return Clue((way, *reached_by) if level == 3 else (way,))


def clue_by_hand(
    maiden: str, hunt: HuntRound, *, bearings: Bearings | None, commit: str | None
) -> Clue:
    """Her help with a test that the player writes. `bearings` is None until they are found."""
    if maiden in ("kallos", "mneme"):
        return clue_from(maiden, 1, hunt, lead=None, commit=commit, misses=0)
    if maiden == "metis":
        blocks = ", then ".join(f"`{each}`" for each in blocks_around(hunt.code, hunt.monster))
        return Clue((f"The line is within {blocks}." if blocks else "The line is in no branch.",))
    if not bearings:
        return Clue(("Reading the tests…",))
    if not bearings.test:
        return Clue(("No test names a function that leads here, so begin a new one.",))
    if maiden == "techne":
        return Clue((" → ".join(f"`{each}`" for each in (bearings.test, *bearings.chain)),))
    return Clue((f"`{bearings.test}`, at {bearings.place}, uses `{bearings.chain[0]}`.",))


def _draft(lead: Lead | None, is_whole: bool) -> Clue:
    if not lead or not lead.is_finished:
        return Clue(("Trying calls of her own…",))
    if not lead.hit:
        return Clue(("None of her near misses hits. It needs another idea, or changes nothing.",))
    if is_whole or lead.gapped == lead.hit:
        return Clue(("Her draft is known to hit.",), lead.hit)
    return Clue(("Her draft hits, with the right value in its gap.",), lead.gapped)


def _way_to_line(hunt: HuntRound, with_exits: bool) -> str:
    name = hunt.monster.function
    assert hunt.arena
    tree = hunt.arena.module.tree
    line = hunt.monster.line
    if steps := list(_steps(tree, line, with_exits)) or list(_steps(tree, line, with_exits=True)):
        return f"In `{name}`: {', then '.join(steps)}."
    return f"The line is in no branch. {flow_of(tree, line)}".strip()


def _condition(test: ast.expr, holds: bool) -> str:
    """Such as "`ready` is true", also where `not ready` must be false."""
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return _condition(test.operand, not holds)
    return f"`{ast.unparse(test)}` is {'true' if holds else 'false'}"


def _steps(holder: ast.AST, line: int, with_exits: bool) -> Iterator[str]:
    """What must hold, from the outside in, for the statement on `line` to run."""
    for field in ("body", "orelse", "handlers", "finalbody"):
        block = getattr(holder, field, [])
        inside = next((each for each in block if each.lineno <= line <= each.end_lineno), None)
        if not inside:
            continue
        if isinstance(holder, ast.If | ast.While):
            yield _condition(holder.test, holds=field == "body")
        elif isinstance(holder, ast.For | ast.AsyncFor) and field == "body":
            yield f"`{ast.unparse(holder.iter)}` is not empty"
        elif isinstance(holder, ast.ExceptHandler):
            yield f"`{ast.unparse(holder.type) if holder.type else 'an error'}` is raised"
        if with_exits:
            earlier = block[: block.index(inside)]
            exits = [e for e in earlier if isinstance(e, ast.If) and isinstance(e.body[-1], _EXITS)]
            yield from (_condition(each.test, holds=False) for each in exits[-_MOST_EXITS:])
        yield from _steps(inside, line, with_exits)
