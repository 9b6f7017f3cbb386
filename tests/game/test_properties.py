"""What holds for any run of events, absences and scenes, from any standing."""

import dataclasses
import itertools
import json
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import pacing
from kourai_tui import events as ev
from kourai_tui.core.plaintext import inert
from kourai_tui.game import bonds, moments
from kourai_tui.game.progress import MAIDENS, from_data, to_data
from tests.support.game import ROMANTIC, Clock, library, new_game, perform

pytestmark = pytest.mark.slow

NAMES = st.sampled_from(["a.py", "t.py::test_a[{x}]", "\x1b[2J`\n", "caf\udce9", "x" * 300, ""])
SOME = st.lists(NAMES, max_size=3).map(tuple)
WHO = st.lists(st.sampled_from(MAIDENS), unique=True).map(tuple)
COUNT = st.sampled_from([0, 0, 1, 2, 5000])
VERDICT = st.sampled_from(["proven", "unproven", "failed", "none"])
PROOF = st.builds(
    ev.Proof,
    VERDICT,
    st.sampled_from(["fix", "feature", "docs"]),
    **dict.fromkeys(("new_tests", "newly_failing", "flaky", "tampering"), st.just(()) | SOME),
    coverage=st.none() | st.floats(0, 1),
)
# Any event, in any order, with any text in it: more than the engine would ever send.
STRAY = st.one_of(
    st.builds(ev.OrderGiven, st.sampled_from(["fix it", "@doki hello", "@"]), st.booleans()),
    st.builds(ev.Routed, WHO, dropped=WHO, clarified=st.booleans()),
    st.builds(ev.StageFinished, st.sampled_from(MAIDENS), st.sampled_from(["done", "stopped"])),
    st.builds(ev.TestsRan, NAMES, COUNT, COUNT, COUNT, COUNT, SOME, SOME, st.just("") | NAMES),
    st.builds(ev.LintRan, SOME, COUNT, COUNT),
    st.builds(
        ev.Result,
        VERDICT,
        NAMES,
        SOME,
        status=st.sampled_from(["done", "done", "error", "interrupted"]),
        proof=st.none() | PROOF,
        commits=st.lists(st.builds(ev.CommitMessage, NAMES, SOME), max_size=2).map(tuple),
    ),
    st.builds(ev.Accepted, SOME, VERDICT, st.booleans()),
    st.builds(ev.Discarded, SOME),
    st.builds(ev.Undone, SOME),
    st.builds(moments.UserCommit, NAMES, SOME, COUNT),
)
ORDER = st.builds(
    lambda player, seed: list(pacing.order(player, Random(seed))),
    st.sampled_from(pacing.PLAYERS),
    st.integers(0, 1000),
)
# Each turn: its events, the hours before it (a clock can go back), and whether the player listens.
TURNS = st.lists(
    st.tuples(
        ORDER | st.lists(STRAY, max_size=5), st.sampled_from([0, 1, 30, 2000, -3]), st.booleans()
    ),
    min_size=3,
    max_size=15,
)
STANDING = st.lists(
    st.tuples(
        st.sampled_from([0.1, 0.29, 0.59, 0.89, 1.0]), st.sampled_from([0, 0, 0.39, 0.58, 1])
    ),
    min_size=5,
    max_size=5,
)
FEW = settings(max_examples=20)


def meters(game):
    return [(bond.affinity, bond.jealousy) for bond in game.hud()]


def begin(standing, clock=None, **chosen):
    game = new_game(clock, **chosen)
    for bond, (affinity, jealousy) in zip(game.progress.bonds.values(), standing, strict=True):
        bond.affinity, bond.jealousy = affinity, jealousy
    return game


def play(standing, turns, scenes=True, **chosen):
    """The game and every line said, checking the meters at each step."""
    clock, said = Clock(), []
    game = begin(standing, clock, **chosen)

    def step(turn):
        before, reaction = meters(game), turn()
        for who, old, new in zip(MAIDENS, before, meters(game), strict=True):
            assert old[0] <= new[0] <= 1 and 0 <= new[1] <= 1
            assert new[1] <= old[1] or new[0] >= bonds.CLOSE, "only a close maiden is jealous"
            for place, meter in enumerate(("affinity", "jealousy")):
                told = [c for c in reaction.changes if (c.who, c.meter) == (who, meter)]
                assert abs(old[place] + sum(c.delta for c in told) - new[place]) < 1e-4
        assert all(change.reason for change in reaction.changes)
        said.extend(line.text for line in reaction.lines)
        return reaction

    for happenings, hours, listening in turns:
        clock.skip(hours=hours)
        assert not step(game.greeting).changes, "absence costs nothing"
        for event in happenings:
            step(lambda event=event: game.observe(event))
        if scenes and (scene := game.next_scene()):
            step(lambda scene=scene, listening=listening: perform(game, scene.id, listening))
    return game, said


@settings(max_examples=40)
@given(STANDING, TURNS)
def test_any_play_keeps_the_rules_is_safe_to_show_and_can_be_saved_and_repeated(standing, turns):
    game, said = play(standing, turns)
    assert said and all(inert(text) == text and len(text) < 200 for text in said)
    assert not [text for text in said if ROMANTIC.search(text)]
    assert from_data(json.loads(json.dumps(to_data(game.progress)))) == game.progress
    again, said_again = play(standing, turns)
    assert (again.progress, said_again) == (game.progress, said)


@FEW
@given(STANDING, TURNS)
def test_work_earns_the_same_whatever_the_seed_the_tokens_or_the_answer_on_romance(standing, turns):
    def dearer(event):
        usage = ev.Usage(10**7, 10**6, cost=99.0)
        paid = dataclasses.replace(event, usage=usage) if isinstance(event, ev.Result) else event
        return [ev.Spent("techne", "a/b", usage), paid]

    costly = [([e for event in turn[0] for e in dearer(event)], *turn[1:]) for turn in turns]
    plain, _ = play(standing, turns, scenes=False)
    other, _ = play(standing, costly, scenes=False, romance=True, seed=2)
    assert (meters(plain), plain.progress.virtues) == (meters(other), other.progress.virtues)


@FEW
@given(STANDING, st.lists(st.tuples(ORDER, st.integers(2, 400)), min_size=2, max_size=8))
def test_days_in_a_row_earn_no_more_than_days_far_apart(standing, days):
    daily, _ = play(standing, [(order, 24, True) for order, _ in days], scenes=False)
    seldom, _ = play(standing, [(order, 24 * gap, True) for order, gap in days], scenes=False)
    assert meters(daily) == meters(seldom)


@FEW
@given(STANDING, STRAY)
def test_an_event_that_recurs_earns_ever_less_and_gets_no_line_twice_running(standing, event):
    game, gains, said = begin(standing, clock := Clock()), [], []
    for _ in range(12):
        clock.skip(minutes=11)
        reaction = game.observe(event)
        gains.append(sum(change.delta for change in reaction.changes if change.meter == "affinity"))
        said += [line.text for line in reaction.lines]
    assert all(later <= earlier + 1e-4 for earlier, later in itertools.pairwise(gains))
    assert gains[-1] <= gains[0] / 20 + 1e-4
    assert all(first != second for first, second in itertools.pairwise(said)), said


@FEW
@given(STANDING, ORDER, st.lists(STRAY, max_size=6))
def test_while_a_test_is_red_nothing_is_said_but_the_facts(standing, order, later):
    sober = {line.id for moment in moments.FAILURES for line in library()[moment]}
    game = begin(standing, romance=True)
    for event in (*order, ev.TestsRan("pytest", 1, 1, 0, 1.0, ("t.py::test_a",))):
        game.progress.heard.clear()
        game.observe(event)
    for event in later:
        names = {moment.name for moment in moments.translate(event, moments.EarlierResults())}
        ends = names & {"order", "green", "fixed", "proven", "unproven"}
        if not ends and not isinstance(event, ev.OrderGiven):
            game.observe(event)
    assert set(game.progress.heard) <= sober and game.next_scene() is None
