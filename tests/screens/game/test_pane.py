"""The side pane, talk with the cast, and turning the game off."""

import subprocess
import sys

from textual import events as ui

from kourai_tui import events
from kourai_tui.game.progress import Said
from kourai_tui.state import paths
from kourai_tui.state.saves import SaveFile
from kourai_tui.widgets.game import actor
from tests.support.game import ROMANTIC
from tests.support.orders import kourai
from tests.support.playing import open_game, saved, set_bonds

JOKE = Said("techne", "happy", "Small fire, boss. Decorative.")


def timers(seat):
    nodes = seat.app.main.walk_children(with_self=True)
    running = (t for node in nodes for t in node._timers if t._task and not t._task.done())
    return [t for t in running if t._active.is_set() and t.name != "screen_update"]


async def test_she_talks_and_blinks_and_then_every_timer_stops(repo, monkeypatch):
    monkeypatch.setattr(actor, "_BETWEEN_BLINKS", (0.02,))
    async with open_game(repo, game={"play": True}, visits=False) as seat:
        portrait, seen = seat.app.main.side.portrait, set()
        pose = portrait.pose
        monkeypatch.setattr(portrait, "pose", lambda *a: (seen.update(a), pose(*a)))
        seat.host.actor.say([JOKE])
        await seat.until(lambda: {"techne", "happy", "talk", "blink"} <= seen)
        monkeypatch.setattr(actor, "AWAKE", 0.0)
        await seat.until(lambda: not seat.host.actor.speaking and portrait.frames == ("happy",))
        await seat.pilot.pause(0.3)
        assert not timers(seat) and portrait.frames == ("happy",)


async def test_nothing_moves_without_focus_or_with_animation_off(repo):
    for animation in (True, False):
        game = {"play": True, "animation": animation}
        async with open_game(repo, game=game, visits=False) as seat:
            if animation:
                seat.app.post_message(ui.AppBlur())
                await seat.until(lambda: not seat.app.app_focus)
            seat.host.actor.say([JOKE])
            assert not seat.host.actor.typing
            await seat.until(lambda: not timers(seat), "the timers to stop")


async def test_a_failure_silences_the_joke_and_is_stated(repo, monkeypatch):
    monkeypatch.setattr(actor, "HOLD", (60.0, 0.0))
    async with open_game(repo, visits=False) as seat:
        seat.host.actor.say([JOKE, JOKE])
        await seat.see("Decorative.")
        seat.desk.session.emit(events.TestsRan("pytest", 3, 1, 0, 1.0, ("t.py::test_refund",)))
        await seat.until(lambda: not seat.shows("Decorative."))
        portrait = seat.app.main.side.portrait
        assert portrait.agent == "dokimasia" and portrait.frames != ("happy",)
        assert seat.host.actor.said == saved().recent[-1]


async def test_without_a_model_she_answers_from_her_lines_and_the_journal_keeps_them(repo):
    async with open_game(repo, visits=False) as seat:
        for who in ("kallos", "puck", "cupid"):
            await seat.send(f"@{who} how are you?")
            await seat.until(lambda who=who: who in [said.speaker for said in saved().recent])
            await seat.idle()
            assert seat.app.main.side.portrait.agent != "hephaestus"
        assert saved().bonds["kallos"].reason == "you spoke to her"
        await seat.send("/journal")
        await seat.see("Virtues")
        await seat.press("5")
        await seat.see(saved().recent[-1].text[:20])


async def test_with_a_model_she_is_told_who_she_is_and_where_you_stand(repo, server):
    set_bonds(kallos=0.62)
    server.script("kallos", "Radiant, as the margins are even.")
    server.script("cupid", "Not yet.")
    async with open_game(repo, server, visits=False) as seat:
        await seat.send("@kallos how are you?")
        await seat.see("Radiant, as the margins are even.")
        await seat.idle()
        assert seat.app.main.side.portrait.agent == "kallos"
        await seat.send("@cupid is it time?")
        await seat.see("Not yet.")
    kallos, cupid = (request.raw.decode() for request in server.requests)
    assert "You are Kallos" in kallos and "affinity 0.62" in kallos
    assert "Advice on Kallos" in cupid


async def test_the_closest_bonds_show_no_romantic_word_until_it_is_asked_for(repo):
    set_bonds(metis=1, techne=1, dokimasia=1, kallos=1, mneme=1)
    write_romance = repo / ".kourai.toml"
    write_romance.write_text("[game]\nromance = true\n")
    async with open_game(repo, visits=False) as seat:
        await seat.type("@cu")
        shown = [seat.screen]
        await seat.send("pid hello")
        await seat.idle()
        shown.append(seat.screen)
        await seat.send("/journal")
        await seat.see("Virtues")
        for page in "12345":
            await seat.press(page)
            shown.append(seat.screen)
    assert "Philia" in shown[4] and not ROMANTIC.findall(" ".join(shown))


async def test_focus_leaves_no_timer_or_listener_and_play_restores_everything(repo):
    set_bonds(mneme=0.27)
    async with open_game(repo) as seat:
        await seat.see("0.27")
        await seat.send("/focus")
        await seat.see("The game is off")
        before = SaveFile().path.read_bytes()
        await seat.send("@mneme hello")
        await seat.idle()
        assert not timers(seat) and not seat.desk.key_listeners and not seat.shows("0.27")
        assert SaveFile().path.read_bytes() == before
    async with open_game(repo, game={}) as seat:
        assert seat.host is None
        await seat.send("/journal")
        await seat.see("/play turns it on")
        await seat.send("/play")
        await seat.see("0.27")


def test_the_game_is_not_imported_until_it_is_on(tmp_path):
    script = "import sys, kourai_tui.app, kourai_tui.screens.wiring; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    game = [name for name in loaded if name.startswith("kourai_tui") and ".game" in name]
    assert sorted(game) == ["kourai_tui.screens.game", "kourai_tui.screens.game.switch"]


async def test_a_damaged_save_is_restored_with_a_message(repo):
    set_bonds(mneme=0.27)
    SaveFile().path.write_text("{oops")
    async with open_game(repo) as seat:
        await seat.see("Your save was damaged.", "0.27")


def test_the_save_is_exported_reset_and_imported(tmp_path):
    set_bonds(mneme=0.5)
    assert kourai(tmp_path, "save", "export", "mine.json").returncode == 0
    assert "--yes" in kourai(tmp_path, "save", "reset").stderr
    assert "old save is kept" in kourai(tmp_path, "save", "reset", "--yes").stdout
    assert saved().bonds["mneme"].affinity == 0.1
    assert "no file at" in kourai(tmp_path, "save", "import", "other.json").stderr
    assert kourai(tmp_path, "save", "import", "mine.json").returncode == 0
    assert saved().bonds["mneme"].affinity == 0.5
    assert list(paths.data_dir().glob("save.old-*.json"))
