import json
import os
import signal
import subprocess
import sys
import time

import pytest

from tests.support.model_server import Reply, call
from tests.support.orders import FIX, ORDER, TOTALS_PY, kourai, routing, script_fix
from tests.support.repos import BUGGY, FIXED, fingerprint, git, make_repo, write


@pytest.mark.parametrize("protocol", ["chat", "anthropic", "responses"])
def test_a_fix_is_proven_and_nothing_changes_before_accept(shop, server, protocol):
    write(shop, {"README.md": "# Staged\n"})
    git(shop, "add", "README.md")
    write(shop, {TOTALS_PY: (shop / TOTALS_PY).read_text() + "\n\nMINE = 1\n", "notes.txt": "x"})
    before = fingerprint(shop)
    script_fix(server)

    done = kourai(shop, "-p", ORDER, "--json", env=server.env(protocol))

    result = done.result
    assert (done.returncode, result["type"], result["verdict"]) == (0, "result", "proven"), result
    assert result["files"] == [TOTALS_PY, "tests/test_rounding.py"]
    assert result["applied"] is False
    assert result["usage"]["input_tokens"] == sum(request.tokens for request in server.requests)
    assert result["proof"]["witnesses"] == [
        "tests/test_rounding.py::test_rounds_to_the_nearest_cent"
    ]
    assert result["commits"][0]["text"].startswith("fix(totals): ")
    assert "MINE = 1" in server.requests_of("techne")[1].text
    assert not server.requests_of("kallos") and not server.rejected
    assert fingerprint(shop) == before

    if protocol == "chat":
        assert f"+{FIXED}" in kourai(shop, "diff").stdout
        assert kourai(shop, "accept").returncode == 0
        assert FIXED in (shop / TOTALS_PY).read_text() and "MINE" in (shop / TOTALS_PY).read_text()
        assert kourai(shop, "undo").returncode == 0
        assert BUGGY in (shop / TOTALS_PY).read_text()
        again = kourai(shop, "accept")
        assert (again.returncode, again.stderr) == (
            2,
            "kourai: No result is waiting in this project.\n",
        )


def test_apply_writes_a_proven_result_and_prints_the_proof(shop, server):
    script_fix(server)
    done = kourai(shop, "-p", "--apply", stdin=ORDER, env=server.env())
    assert done.stdout.startswith("Proven as a fix: ")
    assert "Tests      3 passed" in done.stdout
    assert FIXED in (shop / TOTALS_PY).read_text()


def test_apply_leaves_a_failed_result_in_the_forge(shop, server):
    server.script("techne", call("edit_file", path=TOTALS_PY, old_string="len(", new_string="sum("))
    server.script("techne", "All tests pass.")
    done = kourai(shop, "-p", ORDER, "--pipeline", "techne", "--apply", "--json", env=server.env())
    assert (done.returncode, done.result["verdict"], done.result["applied"]) == (1, "failed", False)
    assert "len(" in (shop / TOTALS_PY).read_text()
    assert kourai(shop, "discard").returncode == 0


def test_in_place_work_is_proven_and_can_be_undone(shop, server):
    script_fix(server)
    done = kourai(shop, "-p", ORDER, "--in-place", "--json", env=server.env())
    assert (done.result["verdict"], done.result["applied"]) == ("proven", True), done.result
    assert FIXED in (shop / TOTALS_PY).read_text()
    assert kourai(shop, "undo").returncode == 0
    assert git(shop, "status", "--short") == ""


def test_with_no_key_it_lints_and_tests_and_says_how_to_add_one(shop):
    write(shop, {"src/shop/extra.py": "import os\n\nprint(nothing)\n"})
    lint = kourai(shop, "-p", "lint", "--json")
    assert (lint.returncode, lint.result["files"]) == (1, ["src/shop/extra.py"])
    assert "F821" in lint.stdout
    tests = kourai(shop, "-p", "run the tests")
    assert tests.returncode == 0 and "2 passed" in tests.stdout
    order = kourai(shop, "-p", ORDER)
    assert order.returncode == 2 and "ANTHROPIC_API_KEY" in order.stderr


def test_a_bad_key_exits_with_3_and_still_ends_in_a_result_line(shop, server):
    server.default("*", Reply("Incorrect API key", status=401))
    done = kourai(shop, "-p", ORDER, "--json", env=server.env("anthropic"))
    assert (done.returncode, done.result["type"]) == (3, "result")
    assert "key" in done.result["text"]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["-p"], "needs an order"),
        (["--json"], "go with -p"),
        (["-p", "x", "--pipeline", "tecne"], "is no stage"),
        (["-p", "x", "--budget", "lots"], "no amount of dollars"),
        (["--continue"], "no earlier session"),
        (["hello"], "needs a terminal"),
    ],
)
def test_bad_usage_exits_with_2_and_names_the_way_out(tmp_path, args, message):
    done = kourai(tmp_path, *args)
    assert done.returncode == 2 and message in done.stderr


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_order_keeps_its_work_and_resumes_without_paying_again(shop, server, how):
    server.script("hephaestus", routing())
    server.script("techne", FIX, "Fixed.")
    server.script("dokimasia", Reply("Thinking", fault="stall"))
    command = [sys.executable, "-m", "kourai_tui", "-p", ORDER, "--json"]
    env = {**os.environ, **server.env()}
    process = subprocess.Popen(command, cwd=shop, env=env, stdout=subprocess.PIPE, text=True)
    while not server.requests_of("dokimasia") and process.poll() is None:
        time.sleep(0.02)
    process.send_signal(how)
    output = process.communicate()[0]
    if how == signal.SIGINT:
        assert (process.returncode, json.loads(output.splitlines()[-1])["files"]) == (
            130,
            [TOTALS_PY],
        )

    paid = len(server.requests)
    script_fix(server)
    done = kourai(shop, "-p", "/retry", "--continue", "--json", env=server.env())
    assert done.result["verdict"] == "proven", done.result
    assert {request.agent for request in server.requests[paid:]} == {"dokimasia", "mneme"}


def test_plain_mode_does_the_whole_job_in_lines(shop, server):
    script_fix(server)
    done = kourai(shop, "--plain", stdin=f"{ORDER}\n\n/diff\n/cost\n/accept\n", env=server.env())
    for expected in ("Hephaestus: Fix the rounding", "Proven as a fix", f"+{FIXED}", "Techne: $0"):
        assert expected in done.stdout
    assert "\x1b" not in done.stdout and FIXED in (shop / TOTALS_PY).read_text()


def test_doctor_names_each_problem_and_its_fix(shop, server):
    without = kourai(shop, "doctor")
    assert without.returncode == 1 and "PROBLEM model     No model yet" in without.stdout
    assert f"pytest with {shop}/.venv/bin/python" in without.stdout
    server.default("*", lambda request: call(request.tools[0]) if request.tools else "ok")
    assert kourai(shop, "doctor", env=server.env()).returncode == 0


def test_trust_shows_what_it_grants(shop):
    write(shop, {".kourai.toml": 'test_command = "make test"\n'})
    assert kourai(shop, "trust").returncode == 2
    assert 'test_command = "make test"' in kourai(shop, "trust", "--yes").stdout
    assert "Nothing" in kourai(shop, "trust").stdout


def test_tools_are_listed_as_json(tmp_path):
    tools = {tool["name"]: tool for tool in json.loads(kourai(tmp_path, "tools", "--json").stdout)}
    assert tools["read_file"]["available"] and "path" in tools["read_file"]["schema"]["properties"]
    assert not tools["web_search"]["available"] and tools["web_search"]["reason"]


def test_bash_completes_commands_and_choices(tmp_path):
    script = kourai(tmp_path, "completion", "bash").stdout
    ask = 'COMP_WORDS=(kourai {}); COMP_CWORD={}; _kourai; echo "${{COMPREPLY[@]}}"'
    asked = "\n".join((script, ask.format("doc", 1), ask.format("--tier sm", 2)))
    assert subprocess.check_output(["bash", "-c", asked], text=True) == "doctor\nsmart\n"


def test_an_ascii_locale_breaks_no_command(shop):
    write(shop, {"src/shop/extra.py": "import os\n\nprint('café')\n"})
    ascii_only = {"PYTHONIOENCODING": "ascii"}
    assert kourai(shop, "-p", "lint src/shop/extra.py", env=ascii_only).returncode == 0
    assert "print('caf?')" in kourai(shop, "diff", env=ascii_only).stdout


def test_apply_leaves_work_that_the_coder_did_not_finish(tmp_path, server):
    root = make_repo(tmp_path / "p", {"a.md": "A\n"})
    server.script("techne", call("write_file", path="b.md", content="Half\n"))
    server.default("techne", call("read_file", path="a.md"))
    done = kourai(root, "-p", "@techne write the docs", "--apply", "--json", env=server.env())
    assert (done.result["files"], done.result["applied"]) == (["b.md"], False)
