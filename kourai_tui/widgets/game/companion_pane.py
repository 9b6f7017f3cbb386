"""Draws the companion's pane, from 40 by 12 upward: the facts first, then the cast."""

from collections.abc import Sequence

from kourai_tui.core.plaintext import count
from kourai_tui.watch.watcher import WatchStatus
from kourai_tui.widgets.game import speech
from kourai_tui.widgets.game.animator import Animator
from kourai_tui.widgets.game.hud import Hud, told
from kourai_tui.widgets.portrait import PIXELS, Art, emoticon, half_blocks
from kourai_tui.widgets.rows import BLANK, Row, line, name, wrap


def facts(status: WatchStatus, may_test: bool | None, width: int, room: int) -> list[Row]:
    """One row of verdicts, then as much of what is wrong as fits."""
    tests, lint, wrong = status.tests, status.lint, []
    marks = [line(("tests off", "muted"))] * (may_test is False)
    if tests and tests.problem:
        marks.append(line(("! tests did not run", "bold warn")))
        wrong.append(line((tests.problem, "warn")))
    elif tests and tests.failed:
        marks.append(line((f"✗ {tests.failed} failed", "bold bad")))
        wrong += [line((test.rpartition("::")[2], "bad")) for test in tests.failing]
    elif tests:
        marks.append(line((f"✓ {tests.passed} passed", "good") if tests.passed else "no tests"))
    if lint:
        left = (f"! {count(lint.remaining, 'finding')}", "bold warn")
        marks.append(line(left if lint.remaining else ("✓ lint", "good")))
        for place, _, what in (finding.partition(": ") for finding in lint.findings):
            wrong.append(line((place.rpartition("/")[2].rpartition(":")[0], "warn"), f" {what}"))
    if status.doing:
        marks.append(line((f"{status.doing}…", "gold")))
    elif not (tests or lint):
        marks.insert(0, line(("Watching. Save a file.", "muted")))
    head = line("  ").join(marks)
    if head.cell_len > width and status.doing:
        head = marks[-1]
    rows = [Row(head), *(wrap((status.problem, "bad"), width) if status.problem else [])]
    return [*rows, *map(Row, wrong)][: max(1, room)]


def cast(actor: Animator, hud: Hud, width: int, height: int, coloured: bool) -> list[Row]:
    """The face, her line, earlier lines and the meters, in exactly `height` rows."""
    art: Art | None = "small" if coloured and width >= 36 and height >= 9 else None
    if art and ((width >= 70 and height >= 17) or (width >= 32 and height >= 34)):
        art = "large"
    stacked = art == "large" and width < 70
    words = width if stacked else width - speech.margin(art, 1)
    face = PIXELS[art] // 2 if art else 0
    talk = _talk(actor, words, art)
    if stacked:
        pad = line(" " * ((width - PIXELS["large"]) // 2))
        talk = [*(Row(row, pad) for row in half_blocks(actor.agent, "large", actor.frames)), *talk]
    below = height - (face + 6 if stacked else max(face, 6))
    wide = art == "large" and not stacked and below < 8
    meters = hud.rows(min(words if wide else width, 44), height - 7 if wide else max(1, below))
    room = height - len(meters)
    if len(meters) == 1 and hud.fresh:
        reason = wrap(told(hud.fresh.get(actor.agent) or [*hud.fresh.values()][-1]), words)
        if len(talk) + len(reason) <= room:
            talk = speech.padded(talk, room - len(reason)) + reason
    for said in actor.earlier:
        quote = [BLANK, *speech.quoted(said, words)]
        if len(talk) + len(quote) >= room:
            break
        talk += quote
    rows: Sequence[Row] = speech.padded(talk, room) + meters * wide
    rows = speech.beside(actor.agent, actor.frames, None if stacked else art, rows, 1)
    return [*rows, *meters * (not wide)]


def _talk(actor: Animator, width: int, art: Art | None) -> list[Row]:
    said = actor.said
    plate = Row(line(name(actor.agent), "" if art else f"  {emoticon(actor.frames)}"))
    if not said:
        return [plate]
    hers = said.speaker == actor.agent
    return [
        plate,
        *(speech.spoken(said, width, actor.typed) if hers else speech.quoted(said, width)),
    ]
