"""The Shield and the Hunt, played by keys. The tutorial's journey wins a round."""

import asyncio
import shutil
from dataclasses import replace

import pytest

from kourai_tui.forge.project import Project
from kourai_tui.game import dialogue
from kourai_tui.proof.shape import source_of
from kourai_tui.screens.survey.round_rows import ending_rows, function_rows
from kourai_tui.screens.survey.round_state import RoundState
from kourai_tui.state import paths
from kourai_tui.state.board import Board
from kourai_tui.state.settings import Settings
from kourai_tui.state.surveys import Survey, Weakness
from kourai_tui.survey import quarry
from kourai_tui.survey.gains import slaying
from kourai_tui.survey.hunt import trophies
from kourai_tui.survey.hunt.round import HuntRound, open_round
from kourai_tui.survey.hunt.wins import Win, Wins
from kourai_tui.survey.surveyor import HUNT_FORGE, Surveyor
from kourai_tui.watch.survey_consent import allow_measuring, may_measure
from tests.support.playing import open_game
from tests.support.repos import fingerprint, make_repo, make_venv, write
from tests.support.surveys import made_up_monster, store_survey
from tests.support.tui import open_app

pytestmark = pytest.mark.slow

POST = "def is_free(total):\n    return total >= 50\n"
TESTS = "from post import is_free\n\n\ndef test_free():\n    assert is_free(70)\n"
MONSTER = made_up_monster(
    path="post.py",
    function="is_free",
    before="return total >= 50",
    after="return total > 50",
    start=POST.index(">="),
    end=POST.index(">=") + 2,
    replacement=">",
    tests=("test_post.py::test_free",),
)
MEASURED = {
    "post.py": {"monsters": (MONSTER,)},
    "idle.py": {"statements_run": 0, "weaknesses": (Weakness("untested", "idle.py", 1, "idle"),)},
}


@pytest.fixture
def root(tmp_path):
    files = {".gitignore": ".venv/\n", "post.py": POST, "idle.py": POST, "test_post.py": TESTS}
    root = make_repo(tmp_path / "shop", files)
    store_survey(Surveyor(root, Settings()), MEASURED.get)
    return root


async def test_without_consent_nothing_is_measured_and_a_changed_panel_says_so(root):
    write(root, {"post.py": POST + "X = 1\n"})
    async with open_app(root, size=(80, 24)) as seat:
        await seat.send("/shield")
        await seat.see("Run this project's tests?")
        await seat.press("escape")
        await seat.see("Not measured", "1 changed", "Clay no test runs it", "Test idle")
        await seat.press("right")
        await seat.see("Changed since it was measured")
        await seat.press("1", "x")
        await seat.until(lambda: not seat.shows("Test idle"))
    assert not may_measure(root)


async def test_another_process_that_is_measuring_is_waited_for_until_esc(root):
    allow_measuring(root)
    other = Surveyor(root, Settings()).project
    async with other.holding(), open_app(root) as seat:
        await seat.send("/shield")
        await seat.see("Another Kourai is measuring", "1 silver")
        await seat.press("escape")
        await seat.until(lambda: seat.app.screen is seat.app.main)


async def test_r_takes_over_from_a_measurement_of_the_files_as_they_were(root, monkeypatch):
    passes = []

    async def endless(*arguments):
        passes.append(asyncio.current_task())
        await asyncio.Event().wait()

    monkeypatch.setattr(Surveyor, "measure", endless)
    allow_measuring(root)
    async with open_app(root) as seat:
        await seat.send("/shield")
        await seat.see("Looking for changes")
        await seat.press("r")
        await seat.until(lambda: [each.done() for each in passes] == [True, False])


async def test_a_round_is_disputed_lost_and_dismissed(root):
    make_venv(root)
    allow_measuring(root)
    before = fingerprint(root)
    async with open_game(root, popups=False, size=(80, 24)) as seat:
        await seat.send("/hunt")
        await seat.see("scouting…")
        await seat.see("can be struck")
        await seat.press("enter")
        await seat.see("Who comes with you?")
        await seat.press("2")
        await seat.see("is_free(...)")
        await seat.send("50")  # in place of the gap, which is selected
        await seat.see("Which is right?")
        await seat.press("1" if seat.shows("1 False") else "2")
        await seat.see("That was the monster's.")
        await seat.press("b")
        await seat.see("on the board as #1")
        await seat.press("enter")

        await seat.see("1 monster that")
        await seat.press("enter")
        await seat.see("Who comes with you?")
        await seat.press("4")
        for marks in ("○○○", "✗○○", "✗✗○"):
            await seat.see(marks, "is_free(70)")
            assert not seat.shows("total > 50")
            await seat.press("enter")
        await seat.see("It escapes", "total > 50", "would have hit: is_free(50)")
        await seat.press("x", "y")
        await seat.see("Begin with idle.py")
    [issue] = Board(paths.project_dir(root)).issues()
    assert "is_free(50)" in issue.body
    assert fingerprint(root) == before


async def test_r_on_an_empty_hunt_tries_further_faults_and_finds_new_monsters(root, monkeypatch):
    monkeypatch.setattr(quarry, "sample_size", lambda *sizes: 1)
    write(root, {"idle.py": "", "test_post.py": TESTS + "\n"})
    make_venv(root)
    allow_measuring(root)
    surveyor = Surveyor(root, Settings())
    surveyor.stored.save(Survey())
    for monster in (await surveyor.measure()).monsters:
        surveyor.dismiss_monster(monster.id)
    async with open_game(root, popups=False, size=(80, 24)) as seat:
        await seat.send("/hunt")
        await seat.see("to try 2 more faults", "r try more faults")
        await seat.press("r")
        await seat.see("that your tests miss", "Cyclops", "Nearest to gold: post.py")
        assert not seat.shows("try more faults")


async def test_further_faults_are_offered_once_the_last_monster_has_been_tried(root):
    store_survey(Surveyor(root, Settings()), lambda path: {**MEASURED[path], "unsampled": 5})
    make_venv(root)
    allow_measuring(root)
    async with open_game(root, popups=False, size=(80, 24)) as seat:
        await seat.send("/hunt")
        await seat.see("can be struck", "r measure")
        await seat.press("enter")
        await seat.see("Who comes with you?")
        await seat.press("escape")
        await seat.see("1 monster that", "r try more faults")


async def test_a_reward_shows_even_when_the_cast_has_no_line_left(root, monkeypatch):
    monkeypatch.setattr(dialogue, "comment", lambda *arguments: ())
    stored = Surveyor(root, Settings()).stored
    stored.save(replace(stored.survey(), gains=(slaying(MONSTER),)))
    allow_measuring(root)
    async with open_game(root, popups=False) as seat:
        await seat.send("/shield")
        await seat.see("The Shield", "Dokimasia + you slew a monster")
        Surveyor(root, Settings()).dismiss_monster(MONSTER.id)
        await seat.press("r", "h")
        await seat.see("1 monster slain", "The latest: a Cyclops, with Dokimasia", "Begin with")


async def test_the_farewell_knows_of_won_tests_that_were_kept_and_discarded_meanwhile(root):
    make_venv(root)
    faults = quarry.faults_in(source_of("post.py", POST.encode()), "is_free").values()
    monster = replace(MONSTER, id=next(each.id for each in faults if each.after == MONSTER.after))
    strike = await (await open_round(root, Settings(), monster)).strike("is_free(50)")
    async with open_app(root) as seat:
        Wins(root).add(Win(monster, strike, "test_post.py"))
        await trophies.keep(Project(root))
        assert "Results wait in hunt" in seat.app.controller.farewell()
        Project(root).forge(HUNT_FORGE).discard()
        assert "Results wait" not in seat.app.controller.farewell()


@pytest.mark.parametrize(
    ("what", "said"),
    [
        ("`1` becoming `2`", "1 becoming 2"),
        ("`a > b - c…` becoming `a >= b - …`", "the change to line 2"),
        ("``a`` becoming ``xa``", "the change to line 2"),
    ],
)
def test_a_fault_that_cannot_be_quoted_whole_is_named_by_its_line(what, said):
    [row] = ending_rows(RoundState(made_up_monster(what=what), "escaped"), 200)
    assert row.text.plain.endswith(f"The fault is {said}.")


@pytest.mark.parametrize("height", [5, 8, 12])
def test_a_round_shows_the_marked_line_and_its_own_function_before_the_next(height):
    code = ("def f():", *["    a = [" + "1, " * 20 + "]"] * 3, "    return a", *["other = 1"] * 20)
    monster = made_up_monster(line=5, last_line=5, after="return None")
    state = RoundState(monster, "doubted", HuntRound(monster, None, code, None, None))
    rows = [row.text.plain.strip() for row in function_rows(state, 50, height)]
    assert len(rows) <= height and {"return a", "return None"} <= set(rows)
    assert ("def f():" in rows) == (height == 12)


@pytest.mark.skipif(not shutil.which("npm"), reason="needs Node")
async def test_a_javascript_monster_falls_to_a_test_that_never_names_its_function(tmp_path):
    checks = "const { test } = require('node:test');\nconst { ok } = require('node:assert');\n"
    checks += "const shop = require('..');\ntest('free', () => ok(shop.post(70)));\n"
    files = {
        "package.json": '{"scripts": {"test": "node --test"}}',
        "index.js": "exports.post = require('./lib/free');\n",
        "lib/free.js": "module.exports = function isFree(total) {\n  return total >= 50;\n};\n",
        "test/shop.test.js": checks,
    }
    root = make_repo(tmp_path / "shop", files)
    allow_measuring(root)
    await Surveyor(root, Settings()).measure()
    async with open_game(root, popups=False) as seat:
        await seat.send("/hunt")
        await seat.see("2 monsters", "2 of 2 on its line", "Nearest to gold: lib/free.js")
        await seat.press("enter")
        await seat.see("Who comes with you?", "finds the test to add a case to")
        await seat.press("3")
        await seat.see("try my test", "No test names a function that leads here")
        await seat.press("o")
        await seat.see("An order needs a model")
        write(root, {"test/shop.test.js": checks + "test('edge', () => {\n"})
        await seat.press("r")
        await seat.see("It could not be tried.")
        write(root, {"test/shop.test.js": checks + "test('edge', () => ok(shop.post(50)));\n"})
        await seat.press("r")
        await seat.see("The Cyclops falls.", "you slew a monster")
