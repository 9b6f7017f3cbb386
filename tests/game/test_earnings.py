"""Only measured work earns, and only once."""

from dataclasses import replace

import pytest

from kourai_tui import events as ev
from kourai_tui.game.bonds import DEEDS
from kourai_tui.game.moments import Delivered, FalseGreen, Reviewed, UserCommit
from kourai_tui.game.progress import MAIDENS
from tests.support.game import Clock, new_game

FILES = ("shop/refund.py",)
TESTS = ("tests/test_shop.py::test_refund",)
FIX = ev.Proof("proven", "fix", new_tests=TESTS, witnesses=TESTS, base="a", tip="b")
GUTTED = ev.Proof("unproven", "fix", tampering=("a test is skipped",), base="a", tip="c")
COMMIT = UserCommit("Round refunds to the cent", FILES, 9)


def order(proof):
    return [
        ev.Routed(MAIDENS),
        ev.StageFinished("metis", "done", data={"approved": True}),
        ev.TestsRan("pytest", 4, 0, 0, 1.0),
        ev.LintRan(FILES, 0, 0),
        ev.Result(proof.verdict, "", FILES, proof=proof),
    ]


def warmed(game, *events):
    changes = [change for event in events for change in game.observe(event).changes]
    return {change.who for change in changes if change.meter == "affinity"}


def refusals_paid(game, proof):
    changes = [change for event in order(proof) for change in game.observe(event).changes]
    reasons = [change.reason for change in changes if change.meter == "affinity"]
    return reasons.count(DEEDS["refused"].reason)


def test_an_orders_deeds_are_paid_when_it_is_proven_and_only_once():
    game = new_game()
    *work, result = order(FIX)
    assert warmed(game, *work) == set()
    assert warmed(game, result) == {"metis", "dokimasia", "kallos"}
    assert warmed(game, Reviewed(every_file_opened=False)) == set()
    assert warmed(game, Reviewed(every_file_opened=True)) == {"mneme"}
    accept = ev.Accepted(FILES, "proven")
    assert warmed(game, accept) == {"techne"}
    assert warmed(game, ev.Undone(FILES), *order(FIX), Reviewed(True), accept) == set()


def test_turning_work_down_earns_only_if_it_deserved_it_and_proven_work_follows():
    game = new_game(clock := Clock())
    for tip in "cde":
        bad_work = order(replace(GUTTED, tip=tip))
        assert warmed(game, *bad_work, Reviewed(True), ev.Discarded(FILES)) == set()
    assert refusals_paid(game, FIX) == 1
    clock.skip(days=7)
    assert warmed(game, ev.Discarded(FILES)) == set()
    assert refusals_paid(game, replace(FIX, tip="f")) == 0


def test_a_refusal_staged_before_every_change_is_paid_once_a_week():
    game = new_game(clock := Clock())

    def staged(tip):
        warmed(game, *order(replace(GUTTED, tip=f"bad {tip}")), ev.Discarded(FILES))
        return refusals_paid(game, replace(FIX, tip=tip))

    assert [staged(tip) for tip in "cde"] == [1, 0, 0]
    clock.skip(days=7)
    assert [staged(tip) for tip in "fg"] == [1, 0]


@pytest.mark.parametrize("tip", ["a", "a, with a comment added"])
def test_breaking_and_reverting_earns_nothing_and_dokimasia_says_so(tip):
    game = new_game()
    broken = ev.Proof("failed", "fix", newly_failing=TESTS, base="a", tip="b")
    warmed(game, *order(broken), ev.Accepted(FILES, "failed"))
    assert warmed(game, *order(replace(FIX, base="b", tip=tip))) == set()
    assert game.journal().heard[0].speaker == "dokimasia"
    assert game.progress.counts["restored"] == 1
    assert warmed(game, ev.Accepted(FILES, "proven")) == set()


@pytest.mark.parametrize("how", ["edited", "skipped", "reverted"])
def test_dokimasia_notices_a_green_that_was_not_earned(how):
    game = new_game()
    game.observe(ev.TestsRan("pytest", 3, 1, 0, 1.0, failing=TESTS))
    reaction = game.observe(FalseGreen(how, TESTS[0]))
    assert not reaction.changes and reaction.lines[0].speaker == "dokimasia"


def test_a_delivery_earns_once_and_calling_ones_own_bad_work_earns_nothing():
    game = new_game()
    assert warmed(game, COMMIT, Delivered(GUTTED, "me", False, COMMIT, "hollow")) == set()
    assert warmed(game, Delivered(FIX, "edits")) == {"techne", "dokimasia", "kallos"}
    assert warmed(game, Delivered(replace(FIX, tip="d"), "edits")) == set()
    assert warmed(game, Delivered(FIX, "me", False, COMMIT)) == {"metis", "mneme"}


def test_a_right_call_on_anothers_bad_work_is_paid_when_work_that_holds_follows():
    game = new_game()
    assert warmed(game, Delivered(GUTTED, "Bot", True, COMMIT, "hollow")) == set()
    changes = game.observe(Delivered(FIX, "edits")).changes
    assert DEEDS["refused"].reason in {change.reason for change in changes}


def test_gains_shrink_within_a_day_and_recover_on_the_next():
    game = new_game(clock := Clock())

    def gain(number):
        proof = replace(FIX, base=f"base {number}", tip=f"tip {number}")
        changes = game.observe(Delivered(proof, "edits")).changes
        return sum(change.delta for change in changes if change.meter == "affinity")

    gains = [gain(number) for number in range(40)]
    assert sum(gains[10:]) < sum(gains[:10]) / 20
    clock.skip(days=1)
    assert gain(40) == pytest.approx(gains[0])


def test_a_routine_order_gets_at_most_one_remark():
    game = new_game()
    moments = ("order", "plan_read", "green", "clean", "proven", "accepted")
    game.progress.counts.update(dict.fromkeys(moments, 2000))  # past every milestone
    for number in range(30):
        before = game.progress.spoken
        warmed(game, *order(replace(FIX, tip=str(number))), ev.Accepted(FILES, "proven"))
        assert game.progress.spoken - before <= 1
