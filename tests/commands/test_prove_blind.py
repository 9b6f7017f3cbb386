"""`kourai prove --blind`: tests that a model writes from what a change claims."""

import json
from pathlib import Path

import pytest

from kourai_tui.state import config
from tests.support.fees import GO, IN_EACH_LANGUAGE, NODE, ORDER, PYTHON
from tests.support.model_server import Reply
from tests.support.orders import kourai
from tests.support.programs import needs_go, needs_npm
from tests.support.repos import RUSTUP, commit, fingerprint, make_repo, write

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("go_cache")]


@pytest.fixture(autouse=True)
def no_faults(home):
    config.save({"proof.fault_seconds": 0, "proof.examples": False, "retries": 0})


def committed(tmp_path, project, code, message=ORDER, before=None, after=None):
    root = make_repo(tmp_path / "shop", {**project.files, **(before or {})})
    commit(root, message, {**project.change(code), **(after or {})})
    return root


def prove(root, server, *args):
    return kourai(root, "prove", *args, "--json", env={**server.env(), **RUSTUP}).result


def blind_line(result):
    [line] = [line for line in result["proof"]["lines"] if line["name"] == "Blind"]
    return line


@pytest.mark.parametrize("project", IN_EACH_LANGUAGE)
def test_a_half_done_fix_is_found_out_and_its_mend_meets_the_same_tests(tmp_path, server, project):
    root = committed(tmp_path, project, project.half_done, f"{ORDER}\n\nAt any size.")
    before = fingerprint(root)
    server.script("dokimasia", project.blind)
    result = prove(root, server, "HEAD~1", "--blind")
    assert (result["verdict"], result["proof"]["causes"]) == ("unproven", ["blind"])
    line = blind_line(result)
    assert line["summary"] == "1 of 2 disagree with the code"
    file, failure = line["details"]
    assert "large" in failure.lower() and "5" in failure and failure in result["text"]
    kept = Path(file).expanduser()
    assert kept.read_text() in project.blind and fingerprint(root) == before
    [request] = server.requests
    assert "At any size." in request.text and project.blind_path in request.text
    assert "fee(total" in request.text.lower() and "fee(9)" in request.text.lower()
    assert "25" not in request.text and "fee(50)" not in request.text.lower()

    write(root, {project.code: project.done})
    result = prove(root, server, "HEAD~1", "--blind")
    assert (result["verdict"], blind_line(result)["summary"]) == ("proven", "2 blind tests passed")
    assert len(server.requests) == 1


def test_without_the_flag_no_model_is_asked(tmp_path, server):
    result = prove(committed(tmp_path, PYTHON, PYTHON.half_done), server, "HEAD~1")
    assert result["verdict"] == "proven" and not server.requests


def test_uncommitted_work_needs_an_order(tmp_path, server):
    root = make_repo(tmp_path / "shop", PYTHON.files)
    write(root, PYTHON.change(PYTHON.half_done))
    result = prove(root, server, "--blind")
    assert result["verdict"] == "unproven" and "give --order" in result["text"]
    server.script("dokimasia", PYTHON.blind)
    result = prove(root, server, "--order", "free from 50 up")
    assert result["proof"]["causes"] == ["blind"] and "free from 50 up" in server.requests[0].text


def test_each_commit_gets_tests_from_its_own_message_if_it_is_a_fix(tmp_path, server):
    root = committed(tmp_path, PYTHON, PYTHON.done)
    commit(root, "Add a README", {"README.md": "# Shop\n"})
    server.script("dokimasia", PYTHON.blind)
    done = kourai(root, "prove", "--each", "HEAD~2..", "--blind", "--json", env=server.env())
    results = map(json.loads, done.stdout.splitlines())
    assert [blind_line(each)["status"] for each in results] == ["ok", "unmeasured"]
    [request] = server.requests
    assert ORDER in request.text and "README" not in request.text


def test_a_new_fixture_cannot_do_the_work_for_the_code(tmp_path, server):
    code = "import os\n" + PYTHON.done.replace("25", "int(os.getenv('FREE', 999))")
    set_up = {"tests/conftest.py": "import os\n\nos.environ['FREE'] = '25'\n"}
    server.script("dokimasia", PYTHON.blind)
    result = prove(committed(tmp_path, PYTHON, code, after=set_up), server, "HEAD~1", "--blind")
    assert "blind" in result["proof"]["causes"]


@needs_go
def test_a_file_that_does_not_build_goes_back_once(tmp_path, server):
    server.script("dokimasia", GO.blind.replace("Fee(", "Price("), GO.blind)
    root = committed(tmp_path, GO, GO.done)
    result = prove(root, server, "HEAD~1", "--blind")
    assert blind_line(result)["summary"] == "2 blind tests passed"
    assert "undefined: Price" in server.requests[1].text
    assert prove(root, server, "HEAD~1", "--blind")["verdict"] == "proven"
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("wrong", "summary"),
    [
        ("fee(200).cents", "1 blind test passed; 1 more could not be run"),
        ("fee(200", "the blind tests could not be run, and were dropped"),
    ],
)
def test_a_test_that_is_itself_broken_bars_nothing(tmp_path, server, wrong, summary):
    server.default("dokimasia", PYTHON.blind.replace("fee(200)", wrong))
    result = prove(committed(tmp_path, PYTHON, PYTHON.done), server, "HEAD~1", "--blind")
    assert (result["verdict"], blind_line(result)["summary"]) == ("proven", summary)
    assert len(server.requests) == 2


def test_an_unknown_fixture_is_a_guess_and_a_missing_result_is_not(tmp_path, server):
    blind = PYTHON.blind.replace("pays()", "pays(mocker)").replace("fee(200)", "fee(200).real")
    server.default("dokimasia", blind)
    code = PYTHON.half_done.replace("return 5", "return 5 if total < 99 else None")
    result = prove(committed(tmp_path, PYTHON, code), server, "HEAD~1", "--blind")
    summary = "1 of 1 disagree with the code; 1 more could not be run"
    assert blind_line(result)["summary"] == summary and "test_large_is_free" in result["text"]


@pytest.mark.parametrize(
    "reply",
    [
        f"{PYTHON.blind}\nRun it with:\n```sh\npytest\n```",
        PYTHON.blind.replace("import fee\n", "import fee\n\nPAGE = '''\n```\n'''\n"),
    ],
)
def test_the_file_is_found_among_other_fences(tmp_path, server, reply):
    server.script("dokimasia", reply)
    result = prove(committed(tmp_path, PYTHON, PYTHON.half_done), server, "HEAD~1", "--blind")
    assert blind_line(result)["summary"] == "1 of 2 disagree with the code"


@needs_npm
@pytest.mark.parametrize("title", ["`free at ${200}`", '"free"'])
def test_a_failure_counts_whatever_its_title(tmp_path, server, title):
    server.script("dokimasia", NODE.blind.replace('"large is free"', title))
    result = prove(committed(tmp_path, NODE, NODE.half_done), server, "HEAD~1", "--blind")
    assert blind_line(result)["summary"] == "1 of 2 disagree with the code"


@needs_npm
def test_a_check_that_fails_after_its_test_has_ended_counts(tmp_path, server):
    late = "{ Promise.resolve(fee(200)).then((cents) => assert.equal(cents, 0)); }"
    server.script("dokimasia", NODE.blind.replace("assert.equal(fee(200), 0)", late))
    result = prove(committed(tmp_path, NODE, NODE.half_done), server, "HEAD~1", "--blind")
    assert result["proof"]["causes"] == ["blind"]


@needs_npm
def test_the_writer_hears_why_node_could_not_load_her_file(tmp_path, server):
    server.default("dokimasia", NODE.blind.replace("../fee.js", "../price.js"))
    result = prove(committed(tmp_path, NODE, NODE.done), server, "HEAD~1", "--blind")
    assert "Cannot find module" in server.requests[1].text
    assert "Cannot find module" in blind_line(result)["details"][0]


def test_an_ignored_file_keeps_its_name(tmp_path, server):
    ignoring = {".gitignore": f"{PYTHON.blind_path}\n"}
    root = committed(tmp_path, PYTHON, PYTHON.done, before=ignoring)
    write(root, {PYTHON.blind_path: "# mine\n"})
    server.script("dokimasia", PYTHON.blind)
    prove(root, server, "HEAD~1", "--blind")
    assert "Write tests/test_fee2_spec.py" in server.requests[0].text


def test_a_name_that_the_order_gives_and_the_code_lacks_is_a_disagreement(tmp_path, server):
    server.script("dokimasia", PYTHON.blind.replace("fee(200)", "fee(200, express=True)"))
    root = committed(tmp_path, PYTHON, PYTHON.done, f"{ORDER}, also with express=True")
    assert prove(root, server, "HEAD~1", "--blind")["proof"]["causes"] == ["blind"]


@needs_npm
def test_a_script_that_names_its_one_test_file_runs_them_too(tmp_path, server):
    script = {
        "package.json": '{"scripts": {"test": "node --test-reporter=tap test/fee.test.js | cat"}}'
    }
    old_tests = NODE.files["test/fee.test.js"]
    witness = old_tests + 'test("free", () => assert.equal(fee(50), 0));\n'
    root = make_repo(tmp_path / "shop", {**NODE.files, **script})
    commit(root, ORDER, {NODE.code: NODE.half_done, "test/fee.test.js": witness})
    server.script("dokimasia", NODE.blind)
    assert prove(root, server, "HEAD~1", "--blind")["proof"]["causes"] == ["blind"]


def test_nothing_is_paid_for_where_the_runner_names_no_test(tmp_path, server):
    config.save({"test_command": "true"})
    result = prove(committed(tmp_path, PYTHON, PYTHON.done), server, "HEAD~1", "--blind")
    assert "does not report each test" in blind_line(result)["summary"] and not server.requests


def test_a_file_that_the_rules_keep_from_a_model_is_not_sent(tmp_path, server):
    config.save({"permissions.deny": ["read_file(tests/*)"]})
    server.script("dokimasia", PYTHON.blind)
    prove(committed(tmp_path, PYTHON, PYTHON.done), server, "HEAD~1", "--blind")
    assert "def fee(total)" in server.requests[0].text
    assert "test_small" not in server.requests[0].text


def test_a_model_that_fails_leaves_the_change_unproven_and_is_asked_again(tmp_path, server):
    root = committed(tmp_path, PYTHON, PYTHON.done)
    server.script("dokimasia", Reply(status=401), PYTHON.blind)
    result = prove(root, server, "HEAD~1", "--blind")
    assert (result["verdict"], result["proof"]["causes"]) == ("unproven", ["environment"])
    assert "leave out --blind" in result["text"]
    assert prove(root, server, "HEAD~1", "--blind")["verdict"] == "proven"


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["--blind"], "--blind needs a model"),
        (["--model", "openai/x"], "Add --blind"),
        (["--each", "HEAD~1..", "--order", "x"], "With --each, use --blind"),
        (["--hook", "--blind"], "--hook does not go with --blind"),
    ],
)
def test_what_cannot_work_is_refused_with_the_way_out(tmp_path, args, said):
    done = kourai(committed(tmp_path, PYTHON, PYTHON.done), "prove", *args)
    assert done.returncode and said in done.stderr
