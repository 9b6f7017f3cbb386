"""The board, the task list, the parser generator and the tools that explain Kourai."""

import json
import logging
import re
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest
from lxml import html

from kourai_tui.events import Todo, Todos
from kourai_tui.providers.base import ToolCall
from kourai_tui.state import logs, paths, settings
from kourai_tui.state.board import Board
from kourai_tui.state.files import StorageError

HEPH = {"agent": "hephaestus"}
PUCK = {"agent": "puck"}


async def test_what_a_specialist_noticed_lands_on_the_board_once(rig):
    for agent in ("techne", "dokimasia", "kallos"):
        await rig.ok("issue_create", agent=agent, title="Tax is a float", body="cart.py:9")
    assert await rig.ok("issue_list", **HEPH) == "#1 [open] Tax is a float"
    await rig.ok("issue_update", **HEPH, id=1, title="Use Decimal", status="in_progress")
    await rig.ok("issue_close", **HEPH, id=1, note="Done.")
    assert await rig.ok("issue_get", **HEPH, id=1) == "#1 [closed] Use Decimal\ncart.py:9\n\nDone."
    assert await rig.ok("issue_list", **HEPH) == "No issues."
    assert "#1" in await rig.ok("issue_list", **HEPH, include_closed=True, query="CART")
    assert "no issue" in await rig.error("issue_get", **HEPH, id=10**30)
    assert "needs a title" in await rig.error("issue_create", title=" ")
    assert Board(rig.project_dir).get(1).author == "techne"


def test_a_board_is_shared_safely_and_a_bad_file_is_kept(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: Board(tmp_path).create(f"issue {n}"), range(12)))
    board = Board(tmp_path)
    assert len(board.issues()) == 12
    sqlite3.connect(board.path).execute("PRAGMA user_version = 99").connection.close()
    with pytest.raises(StorageError, match="newer"):
        board.issues()
    board.path.write_text("not a database, but somebody's")
    with pytest.raises(StorageError, match="move it away"):
        board.create("x")
    assert "somebody" in board.path.read_text()


@pytest.mark.parametrize("mirror", [False, True])
async def test_the_task_list_is_replaced_and_mirrored_on_request(make, mirror):
    rig = make(settings.Settings(board=settings.BoardSettings(mirror_todos=mirror, parent_issue=1)))
    todos = [{"text": "read"}, {"text": "fix"}]
    assert ("not mirrored" in await rig.ok("todo_write", todos=todos)) == mirror
    board = Board(rig.project_dir)
    board.create("Parent")
    await rig.ok("todo_write", todos=todos)
    await rig.ok("todo_write", todos=[{"text": "read", "status": "completed"}])
    assert rig.seen(Todos)[-1] == Todos((Todo("read", "completed"),))
    children = [(i.title, i.status) for i in board.issues(closed=True) if i.parent == 1]
    assert children == ([("read", "closed"), ("fix", "open")] if mirror else [])


SHOP = """<div class="item"><h2><a href="/tea">Thé</a></h2><b class="x price">3.50</b></div>
<div class="item"><h2><a href="/jam">Jam</a></h2><b class="x price">12.00</b></div>
<table><tr><td>a</td><td>kg</td></tr><tr><td>b</td><td>lb</td></tr></table>"""


@pytest.mark.parametrize("kind", ["css", "xpath"])
async def test_selectors_cover_every_record_and_really_work(rig, kind):
    fields = {"name": "Thé", "price": "3.50", "link": "/tea", "unit": "kg", "absent": "zzz"}
    found = json.loads(await rig.ok("generate_parser", sample=SHOP, fields=fields, kind=kind))
    assert "error" in found.pop("absent")
    expected = [["Thé", "Jam"], ["3.50", "12.00"], ["/tea", "/jam"], ["kg", "lb"]]
    assert [finding["matches"] for finding in found.values()] == expected
    page = html.document_fromstring(SHOP)
    select = page.cssselect if kind == "css" else page.xpath
    assert [node.text for node in select(found["unit"]["selector"])] == ["kg", "lb"]


async def test_regexes_generalise_from_one_example(rig):
    sample = '2026-01-02 WARN user=ann msg="disk full"\n2026-11-12 INFO user=bo2 msg="all is well"'
    fields = {"day": "2026-01-02", "level": "WARN", "user": "ann", "msg": "disk full"}
    found = json.loads(await rig.ok("generate_parser", sample=sample, fields=fields, kind="regex"))
    second = [re.findall(finding["selector"], sample)[1] for finding in found.values()]
    assert second == ["2026-11-12", "INFO", "bo2", "all is well"]
    assert "not HTML" in await rig.error("generate_parser", sample=" ", fields={"a": "b"})


async def test_help_answers_from_the_shipped_docs(rig):
    assert "[mcpServers." in await rig.ok("help", **PUCK, query="how do I add an MCP server?")
    assert (await rig.ok("help", **PUCK, query="security")).startswith("# Security")
    assert "tools: Tools" in await rig.ok("help", **PUCK, query="qqqq")


@pytest.fixture
def log(monkeypatch):
    monkeypatch.setattr(logging.getLogger(), "handlers", [])
    logs.start_logging()
    logs.start_logging()
    yield logging.getLogger("kourai_tui.test")
    logging.getLogger("kourai_tui").setLevel(logging.NOTSET)


async def test_the_log_is_filtered_and_holds_no_key(rig, log):
    key = "sk-ant-" + "a1B2" * 8
    paths.log_file().write_text('{"time": "2001-01-01", "level": "error", "message": "old"}\n{"t\n')
    log.info("routing", extra={"agent": "metis"})
    log.error("401 for %s", key, extra={"agent": "techne"})
    assert key not in paths.log_file().read_text()
    recent = await rig.ok("read_logs", **PUCK, level="error", minutes=5)
    assert re.fullmatch(r"\S+ error techne 401 for \[hidden\]", recent)
    assert await rig.ok("read_logs", **PUCK, pattern="^OLD") == "2001-01-01 error old"
    results = []
    call = ToolCall("c", "read_logs", '{"agent": "Metis"}')
    await rig.box.run("puck", [call], results)
    assert results[0].text.endswith("metis routing") and "\n" not in results[0].text
    assert "regular expression" in await rig.error("read_logs", **PUCK, pattern="(")


def test_the_log_rotates(log, monkeypatch):
    monkeypatch.setattr(logs, "MAX_BYTES", 1000)
    for n in range(100):
        log.info("line %d", n)
    kept = [record["message"] for record in logs.records(paths.log_file())]
    assert 5 < len(kept) < 25 and kept[-1] == "line 99"


async def test_the_permissions_helper_explains_without_running_anything(rig):
    rig.box.gate.add("deny", "write_file(*.lock)")
    assert "deny write_file(*.lock) (session)" in await rig.ok("permissions_helper", **PUCK)
    ask = {**PUCK, "tool": "write_file"}
    denied = await rig.ok("permissions_helper", **ask, arguments={"path": "uv.lock", "content": ""})
    assert denied == "deny: The session rule write_file(*.lock) denies this."
    allowed = await rig.ok("permissions_helper", **ask, arguments={"path": "a", "content": ""})
    assert allowed.startswith("allow") and not (rig.root / "a").exists()
    assert "No tool" in await rig.error("permissions_helper", **PUCK, tool="nope")
