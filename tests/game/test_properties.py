"""What holds for any run of orders, absences and scenes."""

from random import Random

from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import pacing
from tests.support.game import ROMANTIC, Clock, new_game, perform

TURNS = st.lists(
    st.tuples(
        st.sampled_from(list(pacing.PLAYERS)),
        st.integers(0, 1000),
        st.sampled_from([0, 1, 30, 2000]),
        st.booleans(),
    ),
    min_size=3,
    max_size=25,
)


def meters(game):
    return [(bond.affinity, bond.jealousy) for bond in game.hud()]


def play(turns):
    """Everything that was said, checking the meters at each step."""
    clock, said = Clock(), []
    game = new_game(clock)
    for player, seed, hours, listening in turns:
        before = meters(game)
        clock.skip(hours=hours)
        said += game.greeting().lines
        assert meters(game) == before, "absence costs nothing"
        for event in pacing.order(player, Random(seed)):
            before, reaction = meters(game), game.observe(event)
            assert reaction.changes or meters(game) == before
            assert all(change.reason for change in reaction.changes)
            assert all(new[0] >= old[0] for old, new in zip(before, meters(game), strict=True))
            said += reaction.lines
        if scene := game.next_scene():
            said += perform(game, scene.id, listening).lines
        assert all(0 <= value <= 1 for pair in meters(game) for value in pair)
    return [line.text for line in said], meters(game)


@settings(max_examples=15)
@given(TURNS)
def test_meters_stay_in_range_give_reasons_and_follow_from_events_clock_and_seed(turns):
    lines, end = play(turns)
    assert lines and not [line for line in lines if ROMANTIC.search(line)]
    assert play(turns) == (lines, end)
