"""What passes in the user's terminal passes in the copy, or Kourai says why before it pays."""

import http.server
import os
import shutil
import tempfile
import threading
from pathlib import Path

import pytest

from kourai_tui import events
from kourai_tui.orders import preflight
from kourai_tui.proof.preflight import first_seconds, signs
from kourai_tui.proof.preflight.lacks import Lack
from kourai_tui.proof.preflight.memory import PreflightMemory
from kourai_tui.sandbox.confinement import find_backend
from kourai_tui.state import config, trust
from tests.support.model_server import Reply, call
from tests.support.orders import FIX, ORDER, TOTALS_PY, WRITE_WITNESS, User, kourai, open_session
from tests.support.repos import make_shop, write

pytestmark = pytest.mark.slow

SECRET = "a-value-for-the-tests-alone"
READS_DOT_ENV = """
import pathlib

def test_currency():
    assert "CURRENCY=EUR" in pathlib.Path(".env").read_text()
"""
READS_VARIABLE = f"""
import os

def test_signing():
    assert len(os.environ["APP_SECRET_KEY"]) == {len(SECRET)}
"""
# The port is known only from the ignored file, and the failure does not name it.
CALLS_SERVICE = """
import pathlib, urllib.request

def test_stock():
    port = pathlib.Path(".env").read_text().split("PORT=")[1].strip()
    assert urllib.request.urlopen(f"http://127.0.0.1:{port}").status == 200
"""
STAGES = ("techne", "dokimasia")

needs_sandbox = pytest.mark.skipif(
    find_backend().name != "bubblewrap", reason="bubblewrap is not available"
)


@pytest.fixture(autouse=True)
def users_secrets(monkeypatch):
    """One that a test may need, and others that none does."""
    monkeypatch.setenv("APP_SECRET_KEY", SECRET)
    monkeypatch.setenv("DEPLOY_TOKEN", "not-for-any-test-at-all")
    config.save(
        {"proof.fault_seconds": 0, "proof.examples": False}
    )  # planted faults have no part here


@pytest.fixture
def service():
    """A server on this machine's loopback. `calls` counts the requests that reached it."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.calls += 1
            self.send_response(200)
            self.end_headers()

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.calls = 0
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield server
        server.shutdown()


def shop_with(tmp_path, files, dot_env="CURRENCY=EUR\n"):
    root = make_shop(tmp_path / "shop", {".gitignore": ".venv/\n.env\n*.pem\n", **files})
    write(root, {".env": dot_env, "unused.pem": "key\n"})
    return root


def script_fix(server):
    read = call("read_file", path=TOTALS_PY)
    server.script("techne", read, Reply(calls=[FIX, WRITE_WITNESS]), "Fixed.")


@needs_sandbox
async def test_one_card_grants_a_file_a_variable_and_a_port_for_good(tmp_path, server, service):
    tests = {"tests/test_stock.py": CALLS_SERVICE, "tests/test_signing.py": READS_VARIABLE}
    root = shop_with(tmp_path, tests, f"PORT={service.server_port}\n")

    async def grant(card):
        assert not server.requests and not service.calls
        return preflight.GRANT

    script_fix(server)
    async with open_session(root, server, User(grant)) as session:
        result = await session.order(ORDER, STAGES)
    [card] = session.user.questions
    assert all(name in card.text for name in (".env", "APP_SECRET_KEY", str(service.server_port)))
    assert (result.verdict, result.proof.still_failing) == ("proven", ()) and service.calls
    assert len(session.user.of(events.Routed)) == 1
    assert not any(SECRET in request.text for request in server.requests)
    granted = config.load(root).settings
    assert (granted.link, granted.pass_env) == ((".env",), ("APP_SECRET_KEY",))
    assert granted.sandbox.ports == (service.server_port,)
    trust.revoke(root)
    assert config.load(root).settings.link == ()


@needs_sandbox
@pytest.mark.thorough
async def test_the_card_grants_a_folder_to_write_to(tmp_path, server):
    # The sandbox has a /tmp of its own, which every test may write to.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as uploads:
        writes = f"def test_upload():\n    open({uploads!r} + '/receipt', 'w').close()\n"
        root = shop_with(tmp_path, {"tests/test_upload.py": writes})

        async def grant(card):
            assert f"to write to {uploads}," in card.text and not os.listdir(uploads)
            return preflight.GRANT

        script_fix(server)
        async with open_session(root, server, User(grant)) as session:
            result = await session.order(ORDER, STAGES)
        assert (result.verdict, result.proof.still_failing) == ("proven", ())
        assert Path(uploads, "receipt").exists()
    assert config.load(root).settings.sandbox.writable == (uploads,)


@pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")
@pytest.mark.thorough
async def test_the_first_failure_of_another_packages_slow_suite_is_on_the_card(
    tmp_path, server, monkeypatch
):
    monkeypatch.setattr(first_seconds, "SECONDS", 4.0)
    monkeypatch.delenv("DEPLOY_TOKEN")
    suite = """
        [ -n "$APP_SECRET_KEY" ] || printf 'not '
        echo 'ok 1 - signs'
        sleep 600
    """
    web = {"web/package.json": '{"scripts": {"test": "sh suite.sh"}}', "web/suite.sh": suite}
    root = make_shop(tmp_path / "shop", web)
    server.default("techne", "Nothing to do.")
    async with open_session(root, server, User(preflight.GRANT)) as session:
        await session.order(ORDER, STAGES)
        [card] = session.user.questions
        assert card.text.startswith("Some tests in web/") and "APP_SECRET_KEY" in card.text
        session.user.events.clear()
        await session.order(ORDER, STAGES)
    assert not [each for each in session.user.of(events.Activity) if "in web/" in each.text]


def test_headless_the_cause_is_the_environment_and_nobody_is_sent_to_fix_it(tmp_path, server):
    root = shop_with(tmp_path, {"tests/test_currency.py": READS_DOT_ENV})
    script_fix(server)
    done = kourai(root, "-p", ORDER, "--pipeline", ",".join(STAGES), "--json", env=server.env())
    proof = done.result["proof"]
    assert (proof["verdict"], proof["causes"]) == ("unproven", ["environment"])
    assert proof["still_failing"] == [] and not server.requests_of("dokimasia")
    kinds = [event["type"] for event in done.events]
    notice = done.events[kinds.index("notice")]
    assert kinds.index("notice") < kinds.index("usage")

    write(root, {".kourai.toml": notice["text"].splitlines()[-1] + "\n"})
    assert kourai(root, "trust", "--yes").returncode == 0
    assert kourai(root, "-p", "/prove", "--json").result["verdict"] == "proven"


@pytest.mark.thorough
async def test_declined_a_suite_that_cannot_load_is_unproven_and_asked_about_once(tmp_path, server):
    root = shop_with(tmp_path, {"conftest.py": 'import os\n\nos.environ["APP_SECRET_KEY"]\n'})
    script_fix(server)
    server.default("techne", "Nothing more.")
    async with open_session(root, server, User(preflight.GO_WITHOUT)) as session:
        result = await session.order(ORDER, STAGES)
        await session.order("fix it better", STAGES)
    assert len(session.user.questions) == 1 and not server.requests_of("dokimasia")
    assert result.verdict == "unproven" and "environment" in result.proof.causes
    assert "for want of APP_SECRET_KEY" in result.text


async def test_a_test_that_is_skipped_for_want_of_a_variable_bars_proven(tmp_path, server):
    skips = "import pytest\n" + READS_VARIABLE.replace(
        "def test", '@pytest.mark.skipif("APP_SECRET_KEY" not in os.environ, reason="")\ndef test'
    )
    root = shop_with(tmp_path, {"tests/test_signing.py": skips})
    script_fix(server)
    async with open_session(root, server, User(preflight.GO_WITHOUT)) as session:
        result = await session.order(ORDER, STAGES)
    assert (result.verdict, result.proof.causes) == ("unproven", ("environment",))


@needs_sandbox
def test_tests_that_skip_without_their_service_are_found_out(tmp_path, service):
    skips = f"""
        import urllib.request, pytest

        def test_stock():
            try:
                urllib.request.urlopen("http://127.0.0.1:{service.server_port}")
            except OSError:
                pytest.skip("no stock server")
    """
    said = kourai(shop_with(tmp_path, {"tests/test_stock.py": skips}), "doctor", "--tests").stdout
    assert f"`kourai trust`:\nsandbox.ports = [{service.server_port}]\n" in said


async def test_a_new_test_that_needs_the_ignored_file_does_not_fail_the_change(tmp_path, server):
    root = shop_with(tmp_path, {})
    script_fix(server)
    new_test = call("write_file", path="tests/test_currency.py", content=READS_DOT_ENV)
    server.script("techne", new_test, "Added.")
    async with open_session(root, server) as session:
        await session.order(ORDER, STAGES)
        result = await session.order("fix the currency too", STAGES)
    assert (result.verdict, result.proof.newly_failing) == ("unproven", ())
    assert result.proof.causes == ("environment",) and not server.requests_of("dokimasia")


async def test_a_failure_of_the_projects_own_stays_an_old_failure_and_is_examined_once(
    tmp_path, server
):
    noisy = "import secrets\n\ndef test_broken():\n    assert secrets.token_urlsafe() == ''\n"
    plain = "def test_also_broken():\n    assert 1 == 2\n"
    root = shop_with(tmp_path, {"tests/test_noisy.py": noisy, "tests/test_plain.py": plain})
    script_fix(server)
    async with open_session(root, server) as session:
        result = await session.order(ORDER, STAGES)
        assert (result.verdict, len(result.proof.still_failing)) == ("proven", 2)
        await session.discard()
    server.script("techne", "Nothing to do.")
    async with open_session(root, server) as later:
        await later.order(ORDER, ("techne",))
    assert not session.user.questions
    assert not [each for each in later.user.of(events.Activity) if "the copy" in each.text]


@needs_sandbox
def test_a_closed_port_does_not_hide_what_another_test_lacks(tmp_path, service):
    tests = {
        "tests/test_stock.py": CALLS_SERVICE,
        "tests/test_pdf.py": "def test_pdf():\n    import absent_pdf\n",
    }
    root = shop_with(tmp_path, tests, f"PORT={service.server_port}\n")
    report = kourai(root, "doctor", "--tests").stdout
    assert f"port {service.server_port}" in report and "the package absent_pdf" in report


@needs_sandbox
def test_doctor_finds_the_same_only_when_asked_to_run_the_tests(tmp_path, service):
    root = shop_with(
        tmp_path, {"tests/test_stock.py": CALLS_SERVICE}, f"PORT={service.server_port}"
    )
    assert "Not checked: whether the tests" in kourai(root, "doctor").stdout
    said = kourai(root, "doctor", "--tests").stdout
    assert f'\nlink = [".env"]\nsandbox.ports = [{service.server_port}]\n' in said
    assert "unused.pem" not in said and "DEPLOY_TOKEN" not in said and not service.calls


@pytest.mark.parametrize(
    ("error", "lack"),
    [
        ("ModuleNotFoundError: No module named 'httpx'", ("package", "httpx")),
        ("Error: Cannot find module 'left-pad'", ("package", "left-pad")),
        ("Error: Cannot find module './mine'", None),
        ("sh: 1: vitest: not found", ("package", "vitest")),
        ("socket.gaierror: [Errno -3] Temporary failure in name resolution", ("network", "")),
        ('server at "127.0.0.1", port 5432 failed: Connection refused', ("port", "5432")),
        ("Error: connect ECONNREFUSED 127.0.0.1:6379", ("service", " on port 6379")),
        ("OSError: [Errno 30] Read-only file system: 'TMP/data/new.db'", ("writable", "TMP/data")),
        ("OSError: [Errno 30] Read-only file system: 'TMP/app/x'", ("read_only", "TMP/app/x")),
        ("OSError: [Errno 30] Read-only file system: '/nowhere/x'", ("read_only", "/nowhere/x")),
        ("FileNotFoundError: No such file or directory: '../data'", ("hidden", "TMP/data")),
        ("FileNotFoundError: No such file or directory: '../nowhere'", None),
        ("assert 1 == 2", None),
        ("ConnectionRefusedError: [Errno 111] Connection refused", ("service", "")),
        ("assert 'no match' in 'Connection refused by the mock'", None),
    ],
)
def test_a_failures_own_words_name_what_no_experiment_may_supply(tmp_path, error, lack):
    for name in ("app", "data"):
        (tmp_path / name).mkdir()
    app = tmp_path / "app"
    output = "E   " + error.replace("TMP", os.fspath(tmp_path))
    found = signs.lacks_in(output, cwd=app, checkout=app, listening=(5432,), closed_network=True)
    expected = [Lack(lack[0], lack[1].replace("TMP", os.fspath(tmp_path)))] if lack else []
    assert list(found) == expected


def test_what_was_learnt_is_void_once_a_new_service_listens(tmp_path):
    def remembered(*ports):
        return PreflightMemory(tmp_path, "python in ", "the same settings", ports)

    remembered(22, 5432).set_ready(True)
    assert remembered(22).ready and remembered(22, 5432, 41_000).ready
    assert not remembered(22, 6379).ready


def test_what_a_proof_found_lacking_is_kept_for_the_next_card(tmp_path):
    def remembered():
        return PreflightMemory(tmp_path, "node in web", "the same settings", ())

    remembered().set_ready(False, [Lack("file", ".env"), Lack("network")])
    assert remembered().lacks == (Lack("file", ".env"),)


def test_the_ways_in_which_a_decoy_hangs_up_count_as_one():
    reset = "E   ConnectionResetError: [Errno 104] Connection reset by peer"
    closed = "E   RemoteDisconnected: Remote end closed connection without response"
    assert signs.gist(reset) == signs.gist(closed) != signs.gist("E   Connection refused")


def test_errors_in_another_order_are_the_same_failure():
    rows = ["error: could not compile `a` (lib)", "error: could not compile `a` (lib test)"]
    assert signs.gist("\n".join(rows)) == signs.gist("\n".join(rows[::-1])) != signs.gist(rows[0])
