"""The save survives other processes, damage and a disk that will not take it."""

import errno
import json
import os
import subprocess
import sys

import pytest

from kourai_tui import events as ev
from kourai_tui.game.progress import from_data
from kourai_tui.state.files import StorageError
from kourai_tui.state.saves import SaveFile
from tests.support.game import new_game

CLEAN = ev.LintRan(("a.py",), 0, 0)
PLAYER = """
from kourai_tui import events
from kourai_tui.game.play import Game
from kourai_tui.state.settings import GameSettings as Settings
game = Game(Settings(play=True))
game.hud()
print(flush=True)
input()
for _ in range(25):
    assert not game.observe(events.LintRan(("a.py",), 0, 0)).notices
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "save.json"


def passes(path):
    return SaveFile(path).read()["counts"]["clean"]


@pytest.mark.slow
def test_two_processes_playing_at_once_lose_nothing():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    players = [subprocess.Popen([sys.executable, "-c", PLAYER], **pipes) for _ in range(2)]
    for player in players:
        player.stdout.readline()
    for player in players:
        player.stdin.write(b"\n")
        player.stdin.flush()
    for player in players:
        player.communicate(timeout=60)
        assert player.returncode == 0
    assert passes(None) == 50


def test_looking_at_a_new_game_writes_nothing(path):
    game = new_game(path=path)
    assert len(game.hud()) == 5
    game.observe(ev.Delta("techne", "x"))
    assert list(path.parent.iterdir()) == []


@pytest.mark.parametrize(
    "damage",
    [
        b"",
        b'{"version": 1, "pla',
        b"\xff\xfe\x00",
        b"[]",
        b'{"version": 1}',
        b'{"version": 1, "player": {"bonds": {"metis": {"affinity": "high"}}}}',
        b'{"version": 1, "player": {"bonds": {"metis": {"affinity": 7}}}}',
        b'{"version": 1, "player": {"last_seen": NaN}}',
        b'{"version": 1, "player": {"memories": [{}]}}',
    ],
)
def test_a_damaged_save_is_set_aside_and_the_last_good_one_restored(path, damage):
    new_game(path=path).observe(CLEAN)
    path.write_bytes(damage)
    game = new_game(path=path)
    game.hud()
    (notice,) = game.observe(CLEAN).notices
    assert "last good one is restored" in notice
    assert passes(path) == 2
    assert path.with_name("save.damaged-1.json").read_bytes() == damage


def test_with_no_good_copy_the_player_is_told_that_it_is_a_new_game(path):
    path.write_text("{")
    assert "new game" in new_game(path=path).greeting().notices[0]


def test_a_save_from_a_newer_version_is_left_alone(path):
    path.write_text(newer := json.dumps({"version": 99, "player": {}}))
    assert "Upgrade" in new_game(path=path).observe(CLEAN).notices[0]
    assert path.read_text() == newer


def test_a_full_disk_is_reported_once_and_the_progress_is_saved_later(path, monkeypatch):
    def full(handle):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    game = new_game(path=path)
    game.observe(CLEAN)
    with monkeypatch.context() as disk:
        disk.setattr(os, "fsync", full)
        assert "No space left" in game.observe(CLEAN).notices[0]
        assert game.observe(CLEAN).notices == ()
    assert (passes(path), game.refresh().counts["clean"]) == (1, 3)
    new_game(path=path).observe(CLEAN)
    game.observe(CLEAN)
    assert passes(path) == 5


def test_export_reset_and_import_bring_everything_back(path, tmp_path):
    game = new_game(path=path)
    game.observe(CLEAN)
    before = game.journal()
    save = SaveFile(path, from_data)
    save.export(tmp_path / "out.json")
    assert passes(save.reset()) == 1
    assert game.journal() == new_game().journal()
    save.import_from(tmp_path / "out.json")
    assert game.journal() == before


def test_a_bad_import_or_export_target_changes_nothing(path, tmp_path):
    game = new_game(path=path)
    game.observe(CLEAN)
    (notes := tmp_path / "notes.txt").write_text("mine")
    for source in (notes, tmp_path / "absent.json", tmp_path):
        with pytest.raises(StorageError, match=source.name):
            SaveFile(path, from_data).import_from(source)
    with pytest.raises(StorageError, match="another name"):
        SaveFile(path, from_data).export(notes)
    assert (passes(path), notes.read_text()) == (1, "mine")
