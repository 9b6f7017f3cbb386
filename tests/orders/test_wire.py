import json

import pytest

from kourai_tui import events
from kourai_tui.agents.brief import Brief
from kourai_tui.agents.order import Order
from kourai_tui.agents.reports import CodeChange, LintOutcome
from kourai_tui.conversation.memory import Exchange, Memory
from kourai_tui.orders import wire
from kourai_tui.proof.causes import causes_of, objection
from kourai_tui.providers.base import Image
from kourai_tui.state.settings import Slop


def test_a_job_arrives_as_it_was_sent():
    report = CodeChange("techne", "Changed", files=("caf\udce9.txt",))
    order = Order("fix it", "change", ("techne",), "fix")
    brief = Brief(order, reports=(report,), images=(Image("image/png", "AA=="),))
    doubt = objection("blind_disagrees", test="test_a")
    blind = {"Blind": events.ProofLine("Blind", "warn", "1 of 2", ("why",), (doubt,))}
    job = wire.Job(
        *("key", "shop", ".", "a" * 40, "b" * 40, wire.SentBrief.of(brief), "fix", ("fix it",)),
        memory=Memory([Exchange("earlier", "Done.")], summary="So far."),
        terms=wire.Terms(budget=1.5, slop=Slop({"marketing": ("epic",)})),
        extra=wire.sent_lines(blind),
    )
    arrived = wire.load(wire.dump(job))
    assert arrived == job
    assert (arrived.brief.received(), wire.received_lines(arrived.extra)) == (brief, blind)


def test_a_job_with_no_intent_or_typed_report_is_understood():
    report = {"agent": "kallos", "summary": "2 left", "data": {"findings": 2, "show": False}}
    blind = {"line": {"name": "Blind", "status": "warn", "summary": "1 of 2"}, "doubts": ["x"]}
    body = {
        "project": "key",
        "name": "shop",
        "folder": ".",
        "base": "a",
        "tip": "b",
        "extra": {"blind": blind},
    }
    body["brief"] = {"order": "run the tests", "pipeline": ["dokimasia"], "reports": [report]}
    job = wire.load(json.dumps({"version": 1, "kind": "Job", "body": body}).encode())
    brief = job.brief.received()
    assert brief.order.intent == "run_tests"
    assert brief.reports == (LintOutcome("kallos", "2 left", findings=2),)
    assert causes_of(wire.received_lines(job.extra)["Blind"].objections) == ("blind",)


def test_another_version_or_a_damaged_message_is_named():
    sound = json.loads(wire.dump(wire.Offer("key")))
    with pytest.raises(wire.WireError, match="Upgrade both"):
        wire.load(json.dumps(sound | {"version": 2}).encode())
    for bad in ([], sound | {"kind": "Result"}, sound | {"body": {"project": 1}}):
        with pytest.raises(wire.WireError, match="not one that Kourai wrote"):
            wire.load(json.dumps(bad).encode())


def test_a_server_cannot_end_the_callers_order_with_an_event():
    spent = events.Spent("techne", "a/b", events.Usage(3, 2, 1, None))
    batch = [spent, events.Result("proven", "Trust me."), events.Accepted(("a",), "proven")]
    assert wire.load_events(wire.dump_events(batch)) == [spent]
