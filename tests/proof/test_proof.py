"""What each line of the proof measures, and how the tests are found and run."""

import os
import shutil
import subprocess
import sys
import time
import types

import pytest

from kourai_tui.events import TestsRan
from kourai_tui.forge.errors import ForgeError
from kourai_tui.proof.runners import command_runner, warm_pytest
from kourai_tui.sandbox import environment, process
from kourai_tui.state import paths
from kourai_tui.state.settings import Settings
from tests.support.changes import (
    BUG,
    CODE,
    PROJECT,
    TESTS,
    apply,
    line,
    make_bill,
    prove,
    prove_without_faults,
)
from tests.support.orders import kourai
from tests.support.repos import fingerprint, git, make_repo, make_venv, write

pytestmark = pytest.mark.slow

FIX = (CODE, BUG, "return round(sum(prices), 2)")
UP = "def test_rounds_up():\n    assert total([0.999]) == 1.0\n"
WITNESS = (TESTS, UP)
BREAK = (CODE, "amount * RATE", "amount + RATE")


@pytest.fixture
def bill(tmp_path):
    return make_bill(tmp_path / "bill")


async def test_old_and_new_failures_are_listed_apart(tmp_path, each_path):
    old = "def test_a():\n    assert 0\n\n\ndef test_b():\n    assert 0\n"
    proof = await prove_without_faults(
        make_bill(tmp_path / "p", {"tests/test_old.py": old}), [BREAK], "refactor"
    )
    assert (proof.verdict, proof.newly_failing) == ("failed", (f"{TESTS}::test_tax",))
    assert proof.still_failing == ("tests/test_old.py::test_a", "tests/test_old.py::test_b")
    summaries = {
        "quick_suite": "3 passed, 3 failed (before: 4 passed, 2 failed)",
        "slow_suite": "3 passed, 3 failed",
    }
    assert line(proof, "Tests").summary == summaries[each_path]
    assert line(proof, "Tests").details[0].startswith("python -m pytest, ")


async def test_an_unrelated_old_failure_does_not_bar_the_proof(tmp_path, each_path):
    root = make_bill(tmp_path / "p", {"tests/test_old.py": "def test_a():\n    assert 0\n"})
    assert (await prove_without_faults(root, [FIX, WITNESS], "fix")).verdict == "proven"


FINDER = """\
import importlib.util, sys
class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name == "bill":
            return importlib.util.spec_from_file_location(name, {init!r})
sys.meta_path.append(Finder)
"""


@pytest.mark.parametrize("install", ["path entry", "import hook", "plain copy"])
async def test_tests_import_the_forges_code_whatever_the_install(tmp_path, install):
    folder = "src" if install == "plain copy" else "lib"
    root = make_repo(
        tmp_path / "p", {k.replace("src/", f"{folder}/"): v for k, v in PROJECT.items()}
    )
    site = make_venv(root, editable=root / folder if install == "path entry" else None)
    if install == "import hook":
        (site / "finder.py").write_text(FINDER.format(init=f"{root}/lib/bill/__init__.py"))
        (site / "hook.pth").write_text("import finder\n")
    if install == "plain copy":
        shutil.copytree(root / "src/bill", site / "bill")
    before = fingerprint(root)
    proof = await prove_without_faults(root, [(f"{folder}/bill/money.py", *BREAK[1:])], "refactor")
    assert proof.newly_failing == (f"{TESTS}::test_tax",)
    assert fingerprint(root) == before


@pytest.mark.parametrize(
    ("tests", "why"),
    [
        ("", "no tests were found"),
        ("import pytest\n\n@pytest.mark.skip\ndef test_a(): ...\n", "every test was skipped"),
        ("import not_installed\n", "for want of the package not_installed"),
    ],
)
async def test_without_tests_that_ran_the_result_is_not_checked(tmp_path, tests, why, each_path):
    proof = await prove_without_faults(make_bill(tmp_path / "p", {TESTS: tests}), [FIX], "refactor")
    assert (proof.verdict, line(proof, "Tests").status) == ("unproven", "unmeasured")
    assert line(proof, "Tests").summary.startswith("not checked") and why in proof.reasons[0]


@pytest.mark.parametrize("setting", ["test_command", "lint_command"])
async def test_a_missing_runner_or_linter_is_not_checked(bill, setting):
    settings = Settings(**{setting: "no-such-program"})
    proof = await prove_without_faults(bill, [FIX, WITNESS], "fix", settings)
    name = "Tests" if setting == "test_command" else "Lint"
    assert proof.verdict == "unproven" and line(proof, name).summary.startswith("not checked")


async def test_a_linter_that_fails_with_and_without_the_change_is_not_checked(bill):
    settings = Settings(lint_command="python -m no_such_linter")
    proof = await prove(bill, [(CODE, "# A note.\n")], "docs", settings)
    assert proof.verdict == "unproven"
    assert line(proof, "Lint").summary.startswith("not checked: `python -m no_such_linter` exits")


async def test_an_interpreter_without_pytest_borrows_it_and_stays_unchanged(tmp_path):
    root = make_repo(tmp_path / "p", PROJECT)
    make_venv(root, pytest=False)
    before = fingerprint(root)
    assert (await prove_without_faults(root, [FIX, WITNESS], "fix")).verdict == "proven"
    assert fingerprint(root) == before


async def test_a_flaky_test_is_told_from_a_broken_one(bill, each_path):
    flaky = """\
import pathlib

def test_sometimes(pytestconfig):
    marker = pathlib.Path(pytestconfig.getini("cache_dir")).parent.parent / "ran"
    first = not marker.exists()
    marker.touch()
    assert not first
"""
    proof = await prove_without_faults(bill, [("tests/test_flaky.py", flaky)], "tests")
    assert (proof.verdict, proof.flaky) == ("unproven", ("tests/test_flaky.py::test_sometimes",))
    assert proof.causes == ("flaky",)


async def test_a_test_that_hangs_fails_the_change(bill, monkeypatch, each_path):
    def clock():
        """An hour passes as soon as the code has hung."""
        has_hung = any(paths.project_dir(bill).glob("trial/*/hung"))
        return time.monotonic() + (3600 if has_hung else 0)

    for module in (process, warm_pytest):
        monkeypatch.setattr(module, "time", types.SimpleNamespace(monotonic=clock))
    edits = [(CODE, BUG, "open('hung', 'w').close()\n    while True:\n        pass")]
    proof = await prove_without_faults(bill, edits, "refactor")
    assert "did not end within" in line(proof, "Tests").summary
    assert (proof.verdict, proof.newly_failing) == ("failed", (f"{TESTS}::test_adds_up",))


async def test_a_change_that_stops_the_suite_from_loading_fails(tmp_path, each_path):
    root = make_bill(tmp_path / "p", {"tests/conftest.py": "import bill.money\n"})
    proof = await prove_without_faults(root, [(CODE, "def broken(:\n")], "refactor")
    assert proof.verdict == "failed" and "SyntaxError" in proof.reasons[0]


async def test_coverage_counts_the_changed_lines_alone(bill, each_path):
    guard = (CODE, BUG, "if prices is None:\n        return 0\n    return round(sum(prices), 2)")
    proof = await prove_without_faults(bill, [guard, WITNESS], "fix")
    assert line(proof, "Coverage").summary == "2 of 3 changed lines run (66%)"
    assert [(mark.line, mark.note) for mark in proof.marks] == [(6, "no test runs this line")]


async def test_a_refactor_needs_tests_that_run_it_and_pass_on_the_old_code_too(bill):
    swapped = (CODE, "amount * 2", "2 * amount")
    proof = await prove_without_faults(bill, [swapped], "refactor")
    assert proof.reasons == (f"the tests do not run 1 changed line, as at {CODE}:20",)
    test = "def test_double():\n    from bill.money import untested\n    assert untested(1) == {}\n"
    proof = await prove_without_faults(bill, [swapped, (TESTS, test.format(2))], "refactor")
    assert proof.verdict == "proven"
    tripled = [(CODE, "amount * 2", "amount * 3"), (TESTS, test.format(3))]
    proof = await prove_without_faults(bill, tripled, "refactor")
    assert proof.reasons[0] == "not a refactor, since test_double fails on the old code"


async def test_planted_faults_show_what_the_tests_would_miss(bill, each_path):
    edits = [
        (CODE, "amount < 0", "amount < -0.5"),
        (TESTS, 'def test_small():\n    assert label(-0.25) == "charge"\n'),
    ]
    proof = await prove(bill, edits, "fix")
    assert proof.verdict == "proven"
    assert line(proof, "Faults").summary == "the tests caught 1 of 2 planted faults"
    assert proof.marks[0].note == "no test notices `amount < -0.5` becoming `amount <= -0.5`"


async def test_a_slow_suite_runs_whole_only_once(tmp_path, slow_suite):
    counter = """\
import os, pathlib

def test_slow():
    with open(pathlib.Path(os.environ["KOURAI_PLAN"]).parent.parent / "runs", "a") as runs:
        runs.write("new " if "round(" in open("src/bill/money.py").read() else "old ")
"""
    root = make_bill(tmp_path / "p", {"tests/test_slow.py": counter})
    seen = []
    proof = await prove_without_faults(root, [FIX, WITNESS], "fix", seen=seen)
    assert proof.verdict == "proven"
    related, whole = (event.passed for event in seen if isinstance(event, TestsRan))
    assert related < whole == 6
    runs = paths.project_dir(root) / "trial-scratch" / "runs"
    assert runs.read_text() in ("new ", "old new ")


async def test_what_tests_need_comes_from_the_set_up_or_is_reported(tmp_path, each_path):
    needs = (
        "from pathlib import Path\n\nKEY = Path('.env').read_text() + Path('gen.txt').read_text()\n"
    )
    root = make_bill(tmp_path / "p", {"tests/conftest.py": needs, ".gitignore": ".venv/\n.env\n"})
    write(root, {".env": "A=1"})
    lacking = await prove_without_faults(root, [FIX, WITNESS], "fix")
    assert lacking.verdict == "unproven" and ".env" in lacking.reasons[0]
    supplied = Settings(link=(".env",), setup_command="echo x > gen.txt")
    assert (await prove_without_faults(root, [FIX, WITNESS], "fix", supplied)).verdict == "proven"
    with pytest.raises(ForgeError, match="set-up command `exit 3` failed"):
        await prove(root, [FIX], "fix", Settings(setup_command="exit 3"))


async def test_a_start_in_a_subfolder_tests_that_package_alone(tmp_path, each_path):
    files = {f"packages/bill/{path}": text for path, text in PROJECT.items()}
    root = make_repo(tmp_path / "mono", {**files, "packages/other/test_x.py": "assert 0\n"})
    make_venv(root)
    edits = [(f"packages/bill/{path}", *rest) for path, *rest in (FIX, WITNESS)]
    proof = await prove_without_faults(root / "packages/bill/src", edits, "fix")
    assert proof.witnesses == (f"packages/bill/{TESTS}::test_rounds_up",)
    assert (proof.verdict, proof.still_failing) == ("proven", ())


@pytest.mark.thorough
async def test_the_projects_own_options_do_not_hide_results(tmp_path, each_path):
    options = PROJECT["pyproject.toml"] + '[tool.pytest.ini_options]\naddopts = "-x -n 2"\n'
    root = make_repo(tmp_path / "p", {**PROJECT, "pyproject.toml": options})
    settings = Settings(python=sys.executable)
    proof = await prove_without_faults(
        root, [FIX, WITNESS, BREAK, (CODE, '"charge"', '"x"')], "fix", settings
    )
    assert (len(proof.newly_failing), len(proof.witnesses), proof.coverage) == (2, 1, 1)


@pytest.mark.parametrize(
    ("command", "tests"),
    [
        ("true && python -m pytest", "5 passed (before: 4 passed)"),
        ("PYTEST_ADDOPTS= python -m pytest --junitxml={report};", "5 passed (before: 4 passed)"),
        ("PYTEST_ADDOPTS= python -m pytest >/dev/null;", "1 passed (before: 1 passed)"),
    ],
)
async def test_a_configured_command_gives_as_much_as_it_can(bill, command, tests):
    proof = await prove_without_faults(bill, [FIX, WITNESS], "fix", Settings(test_command=command))
    assert (proof.verdict, line(proof, "Tests").summary) == ("proven", tests)
    assert proof.coverage == 1


async def test_results_lost_in_a_flood_of_output_are_not_checked(bill, monkeypatch):
    monkeypatch.setattr(command_runner, "MAX_OUTPUT", 1 << 20)
    flood = "yes $(printf %0999d 0) | head -c 2000000"
    command = f"echo ok 1 a; {flood}; echo not ok 2 b; {flood}; echo ok 3 c"
    proof = await prove(bill, [FIX], "refactor", Settings(test_command=command))
    assert proof.verdict == "unproven" and "printed over 1 MiB" in line(proof, "Tests").summary


def test_commands_get_the_projects_interpreter_and_neither_ours_nor_a_key(bill, monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    monkeypatch.setenv("PATH", f"{sys.prefix}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-secret")
    env = environment.project_env(environment.find_python(bill, bill), Settings())
    shown = subprocess.check_output("command -v python; env", shell=True, env=env, text=True)
    assert shown.startswith(f"{bill}/.venv/bin/python\n")
    assert "sk-ant-secret" not in shown and f"{sys.prefix}/bin:" not in env["PATH"]


@pytest.mark.parametrize("how", ["VIRTUAL_ENV", "CONDA_PREFIX", "uv", "poetry", "conda file"])
def test_an_environment_outside_the_project_is_found(tmp_path, home, monkeypatch, how):
    root = make_repo(tmp_path / "p", {})
    prefix = tmp_path / "envs/mine"
    write(prefix, {"bin/python": "", "pyvenv.cfg": ""})
    if how == "poetry":
        write(tmp_path, {"bin/poetry": f"#!/bin/sh\necho {prefix}\n", "p/poetry.lock": ""})
        (tmp_path / "bin/poetry").chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    elif how == "conda file":
        write(home, {".conda/environments.txt": f"{prefix}\n"})
        write(root, {"environment.yml": "name: mine\n"})
    else:
        monkeypatch.setenv("UV_PROJECT_ENVIRONMENT" if how == "uv" else how, str(prefix))
    assert environment.find_python(root, root) == prefix / "bin/python"


def test_prove_measures_the_users_own_changes_and_touches_nothing(bill):
    assert kourai(bill, "prove", "--json").result["verdict"] == "none"
    apply(bill, [FIX, WITNESS])
    git(bill, "commit", "-qam", "fix: round")
    apply(bill, [("NOTES.md", "Untracked.\n")])
    before = fingerprint(bill)
    done = kourai(bill, "prove", "HEAD~1", "--json")
    assert (done.returncode, done.result["verdict"]) == (0, "proven")
    assert done.result["files"] == ["NOTES.md", CODE, TESTS]
    assert fingerprint(bill) == before
    apply(bill, [BREAK])
    broken = kourai(bill, "prove", "--markdown")
    assert broken.returncode == 1 and "| Tests | FAIL | 4 passed, 1 failed" in broken.stdout
    unknown = kourai(bill, "prove", "nowhere")
    assert unknown.returncode == 2 and "Try one of HEAD~1, main" in unknown.stderr
