"""Holds each screen's layout. `UPDATE_SNAPSHOTS=1 pytest` writes them anew.

Portraits are blanked and the words are the test's own, so that new art or lines change nothing.
"""

import os
import re
from dataclasses import replace
from pathlib import Path

import pytest

from kourai_tui import events
from kourai_tui.core.plaintext import inert
from kourai_tui.game.bonds import MeterChange
from kourai_tui.game.journal import BondMeter, Journal, Virtue
from kourai_tui.game.minigames import BugRound, MatchRound, SlopRound
from kourai_tui.game.progress import MAIDENS, CastMemory, SpokenLine
from kourai_tui.game.scenes import Scene, SceneStep
from kourai_tui.screens.game.companion import CompanionApp
from kourai_tui.screens.game.journal import JournalScreen
from kourai_tui.screens.game.rounds import board_for
from kourai_tui.screens.game.scene import SceneScreen, SingleQuestion
from kourai_tui.state import config
from kourai_tui.watch.reports import WatchStatus
from tests.support.playing import open_game
from tests.support.terminal import Terminal
from tests.support.tui import Seat

pytestmark = pytest.mark.slow

FOLDER = Path(__file__).with_name("snapshots")
UPDATE = os.environ.get("UPDATE_SNAPSHOTS")
EARLIER = SpokenLine("techne", "happy", "Built it. Mostly on purpose.")
LINE = SpokenLine(
    "dokimasia",
    "jealous",
    "`test_refund` again. That is the third time this week, and I was not consulted for two.",
)
CHOICES = ("Show me.", "I thought that it was flaky, and then I thought about lunch.", "Later.")
METERS = tuple(
    BondMeter(who, affinity, jealousy, "ally", "you spoke to her", "neutral", 0.75, "clean passes")
    for who, affinity, jealousy in zip(
        MAIDENS, (0.1, 0.93, 0.47, 0.62, 1.0), (0, 0, 0.65, 0.2, 0), strict=True
    )
)
CHANGES = (
    MeterChange("techne", "affinity", 0.021, 0.93, "you accepted her change"),
    MeterChange("dokimasia", "jealousy", 0.07, 0.65, "her stage was dropped 3 times"),
)
JOURNAL = Journal(
    METERS,
    (Virtue("arete", "dokimasia", "tests written", 1.25), Virtue("mneia", "mneme", "care", 0.4)),
    (CastMemory("mneme", "The first test you saw turn green: `test_refund`.", 1_800_014_400),),
    (LINE, EARLIER),
    (Scene("a", "The Harbour", "dokimasia", "bond", "", ""),),
    (Scene("b", "The Vase", "kallos", "bond", "She moved it an inch.", ""),),
)
ROUNDS = (
    BugRound("", True, "fare", ("def fare(age):", "    if age <= 12:", "        return 0"), 2, ""),
    MatchRound("", True, ("Add a bell", "Fix the gate", "Drop the oar"), ("a.py\n-x\n+y",) * 3, ()),
    SlopRound("", False, tuple(("The seamless ferry leaves at noon. " * 5).split()), ((1,),)),
)


def drawn(seat, widget):
    left, top, width, height = widget.region
    rows = [row[left : left + width] for row in seat.lines[top : top + height]]
    return "\n".join(re.sub("[▀▄]", " ", row).rstrip() for row in rows), "▀" in "".join(rows)


class SnapshotPages:
    """Takes each page once the screen has come to match the stored one."""

    def __init__(self, seat, name):
        self.seat, self.path, self.pages = seat, FOLDER / f"{name}.txt", []

    async def take(self, widget):
        def so_far():
            return "\n\n".join([*self.pages, drawn(self.seat, widget)[0]]) + "\n"

        if UPDATE:
            await self.seat.pilot.pause(0.5)
            self.path.write_text(so_far(), "utf-8")
        stored, what = self.path.read_text("utf-8"), f"page {len(self.pages) + 1} of {self.path}"
        await self.seat.until(lambda: stored.startswith(so_far()), what)
        self.pages.append(drawn(self.seat, widget)[0])

    def is_whole(self):
        return "\n\n".join(self.pages) + "\n" == self.path.read_text("utf-8")


def fill_pane(animator, hud):
    hud.meters = METERS
    hud.note(CHANGES)
    animator.cut_to()
    animator.earlier.clear()
    animator.cut_to(EARLIER)
    animator.cut_to(LINE)


async def modals(seat, snapshot):
    scene = SceneScreen(
        "Her Scene", SingleQuestion(SceneStep(LINE, CHOICES)), lambda _: "tester", animated=False
    )
    screens = [scene, *(JournalScreen(JOURNAL, False, page) for page in ("Bonds", "Scenes"))]
    screens += [JournalScreen(JOURNAL, False, page) for page in ("Virtues", "Memories", "Heard")]
    screens += [board_for(round_, [EARLIER], print, False) for round_ in ROUNDS]
    for screen in screens:
        await seat.app.push_screen(screen)
        await seat.pilot.pause()
        await snapshot.take(screen.panel)
        assert screen.panel.region in seat.app.size.region
        await seat.app.pop_screen()


@pytest.mark.parametrize(
    ("name", "size", "theme"),
    [
        ("80x24", (80, 24), "forge"),
        ("120x36", (120, 36), "marble"),
        ("240x70", (240, 70), "forge"),
        ("80x24-no-colour", (80, 24), "NO_COLOR"),
    ],
)
async def test_the_pane_and_the_modals(repo, monkeypatch, name, size, theme):
    monkeypatch.setenv("TZ", "UTC")
    if theme == "NO_COLOR":
        monkeypatch.setenv(theme, "1")
    else:
        config.save({"ui.theme": theme})
    async with open_game(repo, size=size, popups=False) as seat:
        seat.main_game.comms.waiting = 1
        fill_pane(seat.main_game.animator, seat.main_game.comms.hud)
        snapshot = SnapshotPages(seat, name)
        await snapshot.take(seat.app.main.side)
        _, has_face = drawn(seat, seat.app.main.side)
        assert has_face == (theme != "NO_COLOR")
        await modals(seat, snapshot)
        assert snapshot.is_whole()


async def test_the_companion(repo, monkeypatch):
    # A look at the save would replace the meters that are set below.
    monkeypatch.setattr("kourai_tui.screens.game.companion.POLL_SECONDS", 3600)
    config.save({"game.animation": False})
    app = CompanionApp(repo)
    async with app.run_test(size=(40, 12)) as pilot:
        seat, pane = Seat(app, pilot), app.pane
        await seat.until(lambda: not pane.watcher.status.doing)
        await pane.driver.refresh()
        snapshot = SnapshotPages(seat, "companion")
        await snapshot.take(pane.panel)
        await pane.watcher.allow(True)
        tests = events.TestsRan("pytest", 3, 1, 0, 1.0, ("t.py::test_refund",))
        lint = events.LintRan(("a.py",), 0, 1, ("src/a.py:1:8: F401 `os` is unused",))
        pane.watcher.status = replace(WatchStatus(), doing="", tests=tests, lint=lint)
        fill_pane(pane.animator, pane.hud)
        for size in ((80, 24), (44, 44), (40, 12)):
            await pilot.resize_terminal(*size)
            await snapshot.take(pane.panel)
        await modals(seat, snapshot)
        assert snapshot.is_whole()


def test_with_no_color_the_game_sends_none_and_quitting_draws_no_plea(repo):
    config.save({"game.play": True})
    with Terminal(repo, env={"NO_COLOR": "1"}, size=(120, 36)) as terminal:
        terminal.see("mortal")
        terminal.type("/journal\r")
        terminal.see("Virtues")
        terminal.type("\x11")
        assert terminal.end() == 0
    assert not re.search(rb"\x1b\[(\d+;)*([349][0-8]|10[0-7])(;\d+)*m", terminal.output)
    last_words = terminal.output.rpartition(b"\x1b[?1049l")[2]
    assert not inert(last_words.decode()).strip("\ufffd\n")


def test_a_terminal_with_256_colours_gets_no_others(repo):
    with Terminal(repo, env={"COLORTERM": ""}, size=(120, 36)) as terminal:
        terminal.see("opinions?")
        assert b"38;5;" in terminal.output and b"8;2;" not in terminal.output
        assert "▀".encode() in terminal.output
