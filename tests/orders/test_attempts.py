"""Several attempts at one order, judged by the proof, and a stronger model in reserve."""

import argparse
import dataclasses
import shutil
import time

import pytest

from kourai_tui import events
from kourai_tui.agents.order import Order
from kourai_tui.commands import flags
from kourai_tui.conversation.stored import OrderMark, StoredConversation
from kourai_tui.core.errors import ConfigError
from kourai_tui.events import Contribution, Proof, Result, Usage
from kourai_tui.orders import escalation, inbox, outcome, placement, standing
from kourai_tui.orders.attempts.ranking import Entrant, announced, ranked
from kourai_tui.proof.rivals import CrossCheck
from kourai_tui.state import config, sessions
from kourai_tui.state.ledger import ForgeState
from kourai_tui.state.settings import Settings
from kourai_tui.widgets import proof_view
from tests.support.model_server import Reply, call
from tests.support.orders import ORDER, TOTALS_PY, open_session
from tests.support.repos import BUGGY, FIXED, make_repo, write

NO_FAULTS = {"fault_seconds": 0}
PRICES = {f"openai/{name}": {"input": 100.0, "output": 100.0} for name in ("wrong", "right")}
CEILING = "    return -(-sum(prices) * 100 // 1) / 100\n"
HEAD = "from shop.totals import total\n"
UP = "\n\ndef test_up():\n    assert total([0.999]) == 1.0\n"
DOWN = "\n\ndef test_down():\n    assert total([1.231]) == 1.23\n"
ORDER_OF_A_FIX = Order(ORDER, "change", ("metis", "techne"), "fix")


def work(old, new, tests, file="tests/test_cents.py"):
    return Reply(
        calls=[
            call("read_file", path=TOTALS_PY),
            call("edit_file", path=TOTALS_PY, old_string=old, new_string=new),
            call("write_file", path=file, content=HEAD + tests),
            call("finish", status="done", why="Done."),
        ]
    )


def wait_until_proven(user, attempt):
    deadline = time.monotonic() + 200
    while not any(f"{attempt}: proven" in each.text for each in user.of(events.Activity)):
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.slow
async def test_the_right_attempt_beats_one_that_passes_its_own_tests_and_ends_first(shop, server):
    def techne(request):
        if request.body["model"] == "wrong":
            return work(BUGGY, CEILING, UP)
        wait_until_proven(user, attempt=1)
        return work(BUGGY, FIXED, UP + DOWN)

    server.default("techne", techne)
    settings = {"attempts": 2, "attempt_models": list(PRICES), "prices": PRICES, "proof": NO_FAULTS}
    async with open_session(shop, server, pipeline=("techne",), **settings) as session:
        user = session.user
        result = await session.order(ORDER)

        assert [(each.attempt, each.verdict, each.forge) for each in result.work] == [
            (2, "proven", ""),
            (1, "proven", "attempt-1"),
        ], result.text
        assert result.work[1].others_failed == ("test_down: 1.23 → 1.24",)
        assert "(attempt 1 → 2)" in result.text and "total([" in result.text
        assert result.usage == result.work[0].usage + result.work[1].usage
        assert session.progress.meter.against_budget == pytest.approx(result.usage.cost)
        assert session.project.forge("attempt-1").waiting
        listed = [(item.name, item.caveat) for item in inbox.read(session.project)]
        assert listed == [("main", ""), ("attempt-1", "lost to the result in main")]
        assert [mark.order for mark in session.conversation.marks] == [ORDER]

        await session.accept()
        assert FIXED in (shop / TOTALS_PY).read_text()
        assert not [name for name, each in session.project.ledger.forges.items() if each.waiting]


@pytest.mark.slow
async def test_attempts_are_judged_on_the_same_files_though_the_user_edits_between_them(
    shop, server
):
    rate = "\n\ndef test_rate():\n    from shop.rates import RATE\n\n    assert RATE == 2\n"

    def techne(request):
        if request.body["model"] == "right":
            return work(BUGGY, FIXED, UP)
        wait_until_proven(user, attempt=2)
        write(shop, {"src/shop/rates.py": "RATE = 2\n"})
        return work(BUGGY, FIXED, UP + rate)

    server.default("techne", techne)
    settings = {"attempts": 2, "attempt_models": list(PRICES), "proof": NO_FAULTS}
    async with open_session(shop, server, pipeline=("techne",), **settings) as session:
        user = session.user
        result = await session.order(ORDER)
    assert [
        (each.attempt, each.verdict, each.others_passed, each.others_failed) for each in result.work
    ] == [(2, "proven", 2, ()), (1, "proven", 1, ())], result.text


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")
@pytest.mark.thorough
async def test_attempts_at_a_project_s_first_code_are_crossed_by_their_own_runner(tmp_path, server):
    def techne(request):
        value = 1 if request.body["model"] == "right" else 2
        files = {
            "package.json": '{"scripts": {"test": "node --test"}}\n',
            "one.js": f"exports.one = () => {value};\n",
            "one.test.js": 'const { one } = require("./one.js");\n'
            f'require("node:test")("one", () => require("node:assert").equal(one(), {value}));\n',
        }
        writes = [call("write_file", path=path, content=text) for path, text in files.items()]
        return Reply(calls=[*writes, call("finish", status="done", why="Done.")])

    server.default("techne", techne)
    root = make_repo(tmp_path / "new", {"README.md": "# New\n"})
    settings = {"attempts": 2, "attempt_models": list(PRICES), "proof": NO_FAULTS}
    async with open_session(root, server, pipeline=("techne",), **settings) as session:
        result = await session.order("create a library")
    assert [len(each.others_failed) for each in result.work] == [1, 1], result.text


def entrant(number, verdict="proven", failures=0, caught=2, added=5):
    proof = Proof(verdict, "fix", faults_tried=4, faults_caught=caught)
    result = Result(verdict, "", ("a.py",), proof=proof, added=added)
    return Entrant(number, "", "", result, CrossCheck(9 * failures, ("test",) * failures))


def test_rank_is_by_verdict_then_the_others_tests_then_faults_then_size():
    best_first = [
        entrant(6, added=1),
        entrant(5),
        entrant(4, caught=1, added=1),
        entrant(3, failures=1, caught=4, added=1),
        entrant(2, "unproven", caught=4, added=1),
        entrant(1, "failed", caught=4, added=1),
    ]
    assert ranked(best_first[::-1]) == ranked(best_first) == best_first


@pytest.mark.slow
async def test_the_strong_model_gets_the_findings_of_a_failed_result_and_no_proven_one(
    shop, server
):
    broken = "    return 0\n"
    server.script(
        "techne", work(BUGGY, broken, UP), work(broken, FIXED, DOWN, "tests/test_more.py")
    )
    settings = {"model": "openai/wrong", "escalate": "openai/right", "prices": PRICES}
    async with open_session(shop, server, pipeline=("techne",), proof=NO_FAULTS, **settings) as own:
        result = await own.order(ORDER)
        assert [(each.model, each.verdict) for each in result.work] == [
            ("openai/wrong", "failed"),
            ("openai/right", "proven"),
        ], result.text
        assert result.usage == result.work[0].usage + result.work[1].usage
        assert "Then openai/right left it proven ($" in result.text
        assert (own.waiting.text, own.waiting.work) == (result.text, result.work)
        assert "more order" not in standing.origin_of(own.forge).place_and_age
        assert "test_adds_up" in server.requests[-1].text

        await own.discard()
        server.requests.clear()
        server.script("techne", work(BUGGY, FIXED, UP))
        assert (await own.order(ORDER)).verdict == "proven"
        assert {request.body["model"] for request in server.requests} == {"wrong"}


@pytest.mark.parametrize(
    ("causes", "is_mendable"),
    [
        (("no_witness",), True),
        (("behaviour_changed", "weak_tests"), True),
        (("behaviour_changed",), False),
        (("flaky",), False),
        (("environment", "no_witness"), False),
    ],
)
def test_only_what_a_model_can_mend_is_escalated(causes, is_mendable):
    result = Result("unproven", "", ("a.py",), proof=Proof("unproven", "fix", causes=causes))
    assert bool(escalation.revision_for(ORDER_OF_A_FIX, result)) is is_mendable


def test_attempts_take_techne_s_servers_in_turn():
    settings = Settings(agents={"techne": "http://a"}, attempt_servers=("http://b",))
    orders = [Order(ORDER, "change", ("techne",), attempt=number) for number in range(4)]
    places = [placement.where("techne", order, settings) for order in orders]
    assert places == ["http://a", "http://a", "http://b", "http://a"]


def test_a_list_of_models_asks_for_an_attempt_with_each():
    launch = flags.launch(argparse.Namespace(model="a/x, b/y"))
    assert launch.flags == {"attempts": 2, "model": "a/x", "attempt_models": ["a/x", "b/y"]}


def test_an_attempt_that_was_cut_short_does_not_win_by_its_smaller_diff():
    small = entrant(1, "unproven", added=1)
    cut_short = dataclasses.replace(small, result=outcome.interrupted(small.result))
    assert ranked([cut_short, entrant(2, "unproven")])[0].number == 2


def test_the_table_keeps_its_rows_at_80_columns_and_is_never_shown_in_part():
    both = [entrant(1, added=120), entrant(2, "unproven", failures=2)]
    both = [dataclasses.replace(each, model="a/a-long-name-" * 2 + "x" * 30) for each in both]
    result = announced(Result("proven", "Proven."), both, [])
    for width in (72, 52):  # the game's pane takes the difference
        rows = [row.text.plain for row in proof_view.whole(result, width)]
        assert [row.split()[0] for row in rows[3:6]] == ["Try", "1", "2"]
        assert rows[3].endswith("Model") and not rows[6]
    folded = [row.text.plain for row in proof_view.folded(result, 72, row_each=False)]
    assert [row.split()[0] for row in folded] == ["Proven.", "Attempt", "Until"]


def test_a_stop_during_escalation_is_a_stop_and_work_taken_back_is_not_reported():
    first = entrant(1, "unproven").result
    work = [Contribution(model, "unproven", Usage()) for model in ("cheap", "strong")]
    stopped = escalation._credited(first, outcome.INTERRUPTED, *work, is_waiting=True)
    assert (stopped.status, stopped.exit_code, stopped.files) == ("interrupted", 130, first.files)
    assert not escalation._credited(first, Result("none", ""), *work, is_waiting=False).files


def test_the_table_outlives_an_escalation_and_is_fenced_in_markdown():
    both = [entrant(2, "failed"), entrant(1, "failed", failures=1)]
    first = announced(dataclasses.replace(both[0].result, text="Failed."), both, ["f(2 * 3)"])
    work = [Contribution(model, "failed", Usage()) for model in ("cheap", "strong")]
    table = "\n".join(first.text.splitlines()[3:6])
    for last in (entrant(3).result, Result("none", "No file changed.")):
        result = escalation._credited(first, last, *work, is_waiting=True)
        assert result.text.count(f"Attempt 2 of 2 ranks first.\n{table}") == 1
        assert result.text.index("Then strong") < result.text.index("Attempt 2")
        exported = sessions.to_markdown([result])
        assert f"first.\n```\n{table}\n```\n" in exported and "```\n  f(2 * 3)\n```" in exported


def test_an_escalated_order_is_one_step_of_a_rewind(tmp_path):
    stored = StoredConversation(tmp_path / "conversation", pytest.fail)
    stored.mark(OrderMark(0, ForgeState(), "fix it"))
    stored.mark(OrderMark(0, ForgeState("base", "tip"), "mend it"))
    again = StoredConversation(stored.path, pytest.fail)
    again.load()
    whole = OrderMark(0, ForgeState(), "fix it", follow_ups=("mend it",))
    assert stored.marks == again.marks == [whole]


def test_the_flag_has_the_bounds_of_the_setting(tmp_path):
    with pytest.raises(ConfigError, match="must be from 1 to"):
        config.load(tmp_path, {"attempts": 500})
