"""Puck nudges once, about something real, and takes a hint."""

import pytest

from kourai_tui.core.errors import ConfigError
from kourai_tui.game.nudges import LooseEnd, quiet
from tests.support.game import Clock, new_game

ENDS = [LooseEnd("issue", "Add coupons"), LooseEnd("uncommitted", files=3)]


def minutes_until_nudged(game, clock, ends=ENDS):
    for minute in range(1, 400):
        clock.skip(minutes=1)
        if game.nudge(ends).lines:
            return minute
    return None


def test_one_nudge_comes_after_the_idle_time_and_then_he_backs_off():
    game = new_game(clock := Clock())
    assert minutes_until_nudged(game, clock) == 15
    assert minutes_until_nudged(game, clock) is None


def test_the_nudge_is_about_the_most_pressing_loose_end():
    game = new_game(clock := Clock())
    minutes_until_nudged(game, clock, [*ENDS, LooseEnd("failing_test", "t.py::test_refund")])
    assert "test_refund" in game.journal().heard[0].text


def test_ignored_nudges_grow_rarer_until_one_is_taken():
    game = new_game(clock := Clock())
    waits = []
    for _ in range(6):
        waits.append(minutes_until_nudged(game, clock))
        game.touch()
    assert waits == [15, 30, 60, 120, 240, 240]
    assert [change.who for change in game.nudge_taken().changes] == ["kairos"]
    assert game.nudge_taken().changes == ()
    assert minutes_until_nudged(game, clock) == 15


def test_a_nudge_that_falls_due_while_busy_is_dropped():
    game = new_game(clock := Clock())
    clock.skip(minutes=20)
    assert game.nudge(ENDS, busy=True).lines == ()
    assert minutes_until_nudged(game, clock) is None


@pytest.mark.parametrize(("ends", "minutes"), [([], 15), (ENDS, 0)])
def test_no_loose_end_or_a_zero_setting_means_no_nudge(ends, minutes):
    game = new_game(clock := Clock(), nudge_minutes=minutes)
    assert minutes_until_nudged(game, clock, ends) is None


def test_a_snooze_and_quiet_hours_hold_him_off():
    game = new_game(clock := Clock())
    game.snooze(90)
    assert minutes_until_nudged(game, clock) == 90
    game = new_game(clock := Clock(), quiet_hours="22:00-10:45")
    assert minutes_until_nudged(game, clock) == 45


@pytest.mark.parametrize("hours", ["night", "25-3", "22:75-08:00"])
def test_miswritten_quiet_hours_name_the_setting(hours):
    with pytest.raises(ConfigError, match=r"game\.quiet_hours"):
        quiet(hours, Clock()())


def test_miswritten_quiet_hours_silence_him_and_are_reported():
    game = new_game(clock := Clock(), quiet_hours="night")
    assert minutes_until_nudged(game, clock) is None
    assert "game.quiet_hours" in game.greeting().notices[0]
