"""The simulated players meet the figures that docs/game.md promises."""

import functools
import statistics

import pytest

from benchmarks import pacing

pytestmark = pytest.mark.slow

PLAYERS = {player.name: player for player in pacing.PLAYERS}


@functools.cache
def month(name):
    return pacing.simulate(PLAYERS[name], 35)


def test_a_careful_player_has_a_scene_on_day_one_cupid_in_a_week_and_a_confession_in_a_month():
    days = month("careful").days
    assert days["bond"] == 1
    assert 5 <= days["arrival"] <= 9
    assert 25 <= days["confession"] <= 35
    assert "jealousy" not in days


@pytest.mark.parametrize("other", ["hasty", "grinding"])
def test_the_careful_player_does_best(other):
    careful, rival = month("careful"), month(other)
    assert statistics.mean(careful.affinity.values()) > statistics.mean(rival.affinity.values())
    assert careful.days["confession"] < rival.days.get("confession", 99)


def test_a_hasty_player_meets_jealousy_and_mediation():
    assert {"jealousy", "jealous", "mediation"} <= set(month("hasty").days)


@pytest.mark.parametrize("name", ["careful", "hasty"])
@pytest.mark.parametrize("seed", [1, 2])
def test_in_a_hundred_orders_no_line_repeats_and_nearly_every_order_has_some(name, seed):
    run = pacing.simulate(PLAYERS[name], 10, seed)
    said = [text for lines in run.lines for text in lines]
    assert max(run.heard.values()) == 1
    assert len(said) == len(set(said))
    assert sum(map(bool, run.lines)) >= 97
    assert 2 <= len(said) / 100 <= 4


def test_the_cast_is_still_talking_after_a_month():
    assert sum(map(bool, month("careful").lines[-100:])) >= 97
