import json

import pytest

from kourai_tui import events
from kourai_tui.agents.brief import Brief, Report
from kourai_tui.conversation.memory import Exchange, Memory
from kourai_tui.orders import wire
from kourai_tui.proof.verdict import Judged
from kourai_tui.providers.base import Image
from kourai_tui.state.settings import Slop


def test_a_job_arrives_as_it_was_sent():
    report = Report("techne", "Changed", data={"files": ["caf\udce9.txt"], "findings": 2})
    brief = Brief("fix it", ("techne",), reports=(report,), images=(Image("image/png", "AA=="),))
    blind = Judged(events.ProofLine("Blind", "warn", "1 of 2", ("why",)), ("a doubt",))
    job = wire.Job(
        *("key", "shop", ".", "a" * 40, "b" * 40, brief, "fix", ("fix it",)),
        memory=Memory([Exchange("earlier", "Done.")], summary="So far."),
        terms=wire.Terms(budget=1.5, slop=Slop({"marketing": ("epic",)})),
        extra={"blind": blind},
    )
    assert wire.load(wire.dump(job)) == job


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
