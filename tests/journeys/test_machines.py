import asyncio
import dataclasses
import math
import os
import signal

import pytest
from a2a.types import a2a_pb2 as a2a

from kourai_tui import events
from kourai_tui.core.cast import SPECIALISTS
from kourai_tui.forge import transfer
from kourai_tui.orders import wire
from kourai_tui.state import paths
from tests.support.model_server import ModelServer, Reply, call
from tests.support.orders import (
    COMMIT,
    FIX,
    ORDER,
    TOTALS_PY,
    User,
    kourai,
    open_session,
    script_fix,
)
from tests.support.repos import BUGGY, FIXED, fingerprint, write
from tests.support.serving import TOKEN, attributes, client, collecting, free_port, serving

pytestmark = pytest.mark.slow

PRICES = '[prices."openai/test-model"]\ninput = 1000.0\noutput = 1000.0\n'


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with ModelServer() as model:
        config = f'[permissions]\ndeny = ["write_file(barred/*)"]\n{PRICES}'
        folder = tmp_path_factory.mktemp("far")
        with serving(folder, *SPECIALISTS, env=model.env(), config=config) as served:
            served.model = model
            yield served


@pytest.fixture
def far(shared, monkeypatch):
    monkeypatch.setenv("KOURAI_TOKEN", TOKEN)
    shared.model.requests.clear()
    shared.model._queues.clear()
    return shared


def away(shop, far, user=None, **flags):
    """A session that has no model of its own, and whose Techne is elsewhere."""
    flags = {"agents": {"techne": far.url("techne")}, "proof": {"fault_seconds": 0}, **flags}
    return open_session(shop, user=user, pipeline=("techne",), **flags)


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.02)


def note(name="NOTES.md"):
    return call("write_file", path=name, content="A note.\n")


@pytest.mark.thorough
async def test_attempts_spread_over_two_servers_and_are_judged_here(shop, far, tmp_path):
    test = "from shop.totals import total\n\n\ndef test_cents():\n    assert total([{}]) == {}\n"

    def attempt(code, price, total):
        calls = [
            call("read_file", path=TOTALS_PY),
            call("edit_file", path=TOTALS_PY, old_string=BUGGY, new_string=code),
            call("write_file", path="tests/test_cents.py", content=test.format(price, total)),
            call("finish", status="done", why="Done."),
        ]
        return Reply(calls=calls)

    far.model.script("techne", attempt(FIXED, 0.999, 1.0))
    with ModelServer() as model, serving(tmp_path / "b", "techne", env=model.env()) as second:
        model.script("techne", attempt("    return 0\n", 0.5, 0))
        places = [second.url("techne"), far.url("techne")]
        agents = {"techne": places[0], "dokimasia": far.url("dokimasia")}
        settings = {"agents": agents, "attempts": 2, "attempt_servers": places[1:]}
        async with away(shop, far, **settings) as session:
            result = await session.order(ORDER)
            await session.accept()
    ranks = [(each.attempt, each.verdict, each.model) for each in result.work]
    assert ranks == [(2, "proven", "openai/test-model"), (1, "failed", "openai/test-model")]
    assert result.work[1].others_failed == ("test_cents: 1.0 → 0",)
    where = result.proof.lines[-1]
    assert where.summary == "measured on this machine"
    assert where.details == (f"Techne ran on {places[1]}",)
    assert FIXED in (shop / TOTALS_PY).read_text()
    for served in (far, second):
        assert "test_cents.py" in (served.home / "data/served/audit.log").read_text()


def test_a_fix_is_proven_by_other_processes_in_one_trace(shop, server, tmp_path):
    script_fix(server)
    write(shop, {"AGENTS.md": "Prefer round().\n"})
    before = fingerprint(shop)
    with collecting() as (traced, spans):
        env = {**server.env(), **traced}
        with (
            serving(tmp_path / "a", "techne", env=env | {"OTEL_SERVICE_NAME": "coder"}) as coder,
            serving(tmp_path / "b", "doki", env=env | {"OTEL_SERVICE_NAME": "tester"}) as tester,
        ):
            techne, dokimasia = coder.url("techne"), tester.url("dokimasia")
            config = "proof.fault_seconds = 0\nproof.examples = false\n"
            config += f'[agents]\ntechne = "{techne}"\ndokimasia = "{dokimasia}"\n'
            write(paths.config_dir(), {"config.toml": config})
            done = kourai(shop, "-p", ORDER, "--json", env=env | {"KOURAI_TOKEN": TOKEN})

    result = done.result
    assert (result["verdict"], result["files"]) == ("proven", [TOTALS_PY, "tests/test_rounding.py"])
    assert result["proof"]["lines"][-1] == {
        "name": "Where",
        "status": "ok",
        "summary": f"measured on {dokimasia}",
        "details": [f"Techne ran on {techne}", f"Dokimasia ran on {dokimasia}"],
    }
    started = {e["agent"]: e["where"] for e in done.events if e["type"] == "stage_started"}
    assert started == {"techne": techne, "dokimasia": dokimasia, "kallos": "", "mneme": ""}
    assert any(e["type"] == "tool_finished" and FIXED.strip() in e["diff"] for e in done.events)
    assert result["usage"]["input_tokens"] == sum(request.tokens for request in server.requests)
    assert "Prefer round()." in server.requests_of("techne")[0].text
    assert not (paths.project_dir(shop) / "trial").exists(), "the tests ran here too"
    for home in (coder.home, tester.home):
        assert not [name for name, kept in fingerprint(home).items() if str(shop) in str(kept[0])]
    assert fingerprint(shop) == before
    assert kourai(shop, "accept").returncode == 0 and FIXED in (shop / TOTALS_PY).read_text()

    ids = {span.span_id for _, span in spans}
    assert len({span.trace_id for _, span in spans}) == 1
    assert [s.name for _, s in spans if s.parent_span_id not in ids] == ["invoke_workflow order"]
    assert {(service, span.name) for service, span in spans} >= {
        ("kourai", "invoke_agent techne"),
        ("kourai", "invoke_agent mneme"),
        ("coder", "invoke_agent techne"),
        ("coder", "chat test-model"),
        ("coder", "execute_tool edit_file"),
        ("tester", "execute_tool write_file"),
    }
    counted = sum(attributes(span).get("gen_ai.usage.input_tokens", 0) for _, span in spans)
    assert counted == result["usage"]["input_tokens"]
    assert "round" not in str([span for _, span in spans])


async def test_a_specialist_killed_mid_stage_leaves_the_earlier_work_and_no_half_patch(
    shop, server, tmp_path, monkeypatch
):
    monkeypatch.setenv("KOURAI_TOKEN", TOKEN)
    with serving(tmp_path / "far", "dokimasia", env=server.env()) as tester:

        def die(request):
            os.kill(tester.process.pid, signal.SIGKILL)
            return "Too late."

        server.script("techne", FIX, "Fixed.")
        server.script("dokimasia", call("write_file", path="tests/test_half.py", content="x"), die)
        agents = {"dokimasia": tester.url("dokimasia")}
        async with open_session(shop, server, agents=agents, proof={"fault_seconds": 0}) as session:
            result = await session.order(ORDER, ("techne", "dokimasia"))
            assert not (session.forge.folder.path / "tests/test_half.py").exists()
            await session.accept()

    assert (result.files, result.skipped) == ((TOTALS_PY,), ("dokimasia",))
    assert result.proof.lines[-1].summary == "measured on this machine"
    assert "2 passed" in result.proof.lines[0].summary
    skipped, measured = (notice.text for notice in session.user.of(events.Notice))
    assert skipped.startswith("Dokimasia is skipped.") and "was lost" in skipped
    assert measured.startswith("The proof is measured on this machine.")
    assert FIXED in (shop / TOTALS_PY).read_text()


async def test_a_specialist_out_of_reach_is_skipped_with_the_cause(shop, far, monkeypatch):
    async def skipped(url):
        async with away(shop, far, agents={"techne": url}) as session:
            result = await session.order("write a note")
        assert (result.skipped, result.exit_code) == (("techne",), 3)
        return result.text

    assert "cannot be reached" in await skipped(f"127.0.0.1:{free_port()}")
    assert "is Metis. Check `agents.techne`" in await skipped(far.url("metis"))
    assert "Is it an A2A agent?" in await skipped(far.model.url)
    monkeypatch.setenv("KOURAI_TECHNE_TOKEN", "another-token")
    assert "refused the token" in await skipped(far.url("techne"))


async def test_only_the_difference_travels_again_and_the_session_is_remembered(
    shop, far, monkeypatch
):
    odd = os.fsdecode(b"caf\xe9.txt")
    write(shop, {"large.bin": os.urandom(300_000), odd: b"a\r\nb", "gone.md": "x"})
    sizes, pack = [], transfer.pack
    monkeypatch.setattr(transfer, "pack", lambda *a: sizes.append(len(p := pack(*a))) or p)
    command = call(
        "execute_command", command="rm ../gone.md; echo more >> ../caf*; git log --oneline"
    )
    far.model.script("techne", note(), "Noted.", command, "Done.")
    async with away(shop / "src", far) as session:
        await session.order("write a note, and never use tabs")
        write(shop, {"README.md": "# Mine\n"})
        result = await session.order("tidy the notes")
        await session.accept()

    assert sizes[0] > 300_000 and sizes[1] < 2000
    assert set(result.files) == {odd, "gone.md", "src/NOTES.md"}
    assert (shop / odd).read_bytes() == b"a\r\nbmore\n" and not (shop / "gone.md").exists()
    assert "never use tabs" in far.model.requests[2].text
    assert "The caller's files" in far.model.requests[3].results[0]


async def test_both_machines_rules_hold_and_a_question_reaches_the_caller(shop, far):
    leave = call("execute_command", command="echo outside", unsandboxed=True)
    calls = [
        note("barred/a.md"),
        note("mine/a.md"),
        note("../a.md"),
        note("asked.md"),
        leave,
        note(),
    ]
    far.model.script("techne", Reply(calls=calls), "Done.")
    rules = {"deny": ["write_file(mine/*)"], "ask": ["write_file(asked.md)"]}
    async with away(shop, far, User("once", "no"), permissions=rules) as session:
        result = await session.order("write some notes")

    refused = ["Refused" in text for text in far.model.requests[-1].results]
    assert refused == [True, True, True, False, True, False]
    assert result.files == ("NOTES.md", "asked.md")
    assert [question.subject for question in session.user.questions] == ["asked.md", "echo outside"]
    assert session.user.questions[0].reason.startswith(f"On {far.url('techne')}")


async def test_a_strict_caller_lets_only_its_allowed_commands_run_there(shop, far):
    calls = [call("execute_command", command=command) for command in ("echo hi", "date")]
    far.model.script("techne", Reply(calls=[*calls, note()]), "Done.")
    rules = {"allow": ["execute_command(echo *)"]}
    async with away(shop, far, mode="strict", permissions=rules) as session:
        await session.order("write a note")
    assert ["Refused" in text for text in far.model.requests[-1].results] == [False, True, False]
    assert not session.user.questions


async def test_a_patch_with_a_link_out_of_the_forge_is_refused_whole(shop, far):
    link = call("execute_command", command="ln -s /nowhere out")
    far.model.script("techne", Reply(calls=[note(), link]), "Done.")
    async with away(shop, far) as session:
        result = await session.order("write a note")
        assert not (session.forge.folder.path / "NOTES.md").exists()
    assert not result.files and "'out' is a secret, or leads out of the forge" in result.text


async def test_remote_spending_counts_against_the_budget_and_the_work_is_kept(shop, far):
    far.model.script("techne", note(), "Never asked for.")
    async with away(shop, far, budget=0.01) as session:
        result = await session.order("write a note")
    assert (result.exit_code, result.files) == (3, ("NOTES.md",))
    assert "budget of $0.0100 is spent" in result.text and len(far.model.requests) == 1
    assert session.progress.meter.priced == result.usage.cost > 0.01


async def test_steering_reaches_her_and_esc_stops_her(shop, far):
    far.model.script("techne", Reply(calls=[note()], delay=1.5), Reply("Slow.", fault="stall"))
    async with away(shop, far) as session:
        order = asyncio.create_task(session.order("write a note"))
        await until(lambda: far.model.requests)
        session.steer("keep it short")
        await until(lambda: session.user.of(events.Delta))
        session.interrupt()
        result = await order
    assert "The user adds: keep it short" in far.model.requests[1].text
    assert (result.status, result.files) == ("interrupted", ())
    async with client(far.url("techne")) as agent:
        tasks = (await agent.list_tasks(a2a.ListTasksRequest())).tasks
    assert tasks[0].status.state == a2a.TASK_STATE_CANCELED


async def test_in_place_a_remote_patch_lands_in_the_users_folder_and_can_be_undone(shop, far):
    far.model.script("techne", FIX, "Fixed.")
    async with away(shop, far, in_place=True) as session:
        result = await session.order(ORDER)
        assert result.applied and FIXED in (shop / TOTALS_PY).read_text()
        await session.undo()
    assert BUGGY in (shop / TOTALS_PY).read_text()


async def test_a_remote_spec_is_approved_by_the_caller(shop, server, far):
    far.model.script("metis", "# Plan\nWrite a note.")
    server.script("techne", "Nothing to do.")
    user, agents = User("# Plan\nWrite two notes."), {"metis": far.url("metis")}
    async with open_session(shop, server, user, agents=agents) as session:
        await session.order("write notes", ("metis", "techne"))
    assert user.questions == [events.ApproveSpec("# Plan\nWrite a note.")]
    assert "Write two notes." in server.requests_of("techne")[0].text


async def test_a_stage_whose_caller_falls_silent_is_cancelled(shop, server, tmp_path, monkeypatch):
    monkeypatch.setenv("KOURAI_TOKEN", TOKEN)
    monkeypatch.setattr(wire, "PULSE", math.inf)
    brief = "from kourai_tui.orders import wire\nwire.PULSE = wire.LEASE = 0.5\n"
    write(tmp_path, {"sitecustomize.py": brief})
    server.script("techne", Reply("Slow.", fault="stall"))
    env = {**server.env(), "PYTHONPATH": str(tmp_path)}
    with serving(tmp_path / "far", "techne", env=env) as coder:
        async with away(shop, coder) as session:
            result = await session.order("write a note")
    assert result.skipped == ("techne",) and "The task was canceled" in result.text


@pytest.mark.thorough
async def test_a_doubt_about_the_waiting_work_stands_when_it_is_proved_again_elsewhere(shop, far):
    far.model.script("techne", note(), "Noted.", "Nothing more.")
    agents = {name: far.url(name) for name in ("techne", "dokimasia")}
    async with away(shop, far, agents=agents) as session:
        first = await session.order("write a note")
        line, doubt = events.ProofLine("Blind", "warn", "1 of 2"), "the blind test_a disagrees"
        proof = dataclasses.replace(
            first.proof, verdict="unproven", reasons=(doubt,), lines=(line,)
        )
        session.forge.record(result=dataclasses.replace(first, verdict="unproven", proof=proof))
        again = await session.order("write the note better")
    assert again.proof.lines[-1].summary == f"measured on {far.url('dokimasia')}"
    assert again.proof.reasons == (*first.proof.reasons, doubt)


MEAN = "def mean(prices):\n    return sum(prices) / len(prices)\n\n\ndef count"
BLIND = """```python
from shop.totals import mean


def test_mean_of_two():
    assert mean([1, 3]) == 2
```"""


@pytest.mark.thorough
async def test_blind_tests_lint_fixes_and_the_commit_message_come_back_from_there(shop, far):
    edits = [
        call("edit_file", path=TOTALS_PY, old_string=old, new_string=new)
        for old, new in (("def count", MEAN), ("\ndef total", "import os\n\n\ndef total"))
    ]
    far.model.script("techne", Reply(calls=edits), "Done.")
    far.model.script("dokimasia", BLIND)
    far.model.script("mneme", COMMIT.replace("test_rounding", "test_totals_spec"))
    stages = ("techne", "dokimasia", "kallos", "mneme")
    async with away(shop, far, agents={name: far.url(name) for name in stages}) as session:
        result = await session.order("implement mean", stages)
        await session.accept()

    started = {event.agent: event.where for event in session.user.of(events.StageStarted)}
    assert started == {name: far.url(name) for name in stages}
    blind = far.model.requests_of("dokimasia")[0].text
    assert "def mean(prices)" in blind and "sum(prices)" not in blind
    lines = {line.name: line.summary for line in result.proof.lines}
    assert (result.verdict, lines["Blind"]) == ("proven", "1 blind test passed")
    assert [lint.fixed for lint in session.user.of(events.LintRan)] == [1]
    assert "import os" not in (shop / TOTALS_PY).read_text()
    assert "mean([1, 3])" in (shop / "tests/test_totals_spec.py").read_text()
    assert result.commits[0].text.startswith("fix(totals): round to the nearest cent")
    assert "def mean(prices)" in far.model.requests_of("mneme")[0].text
