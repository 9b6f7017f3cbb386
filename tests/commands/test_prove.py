"""`kourai prove`: since a revision, commit by commit, and as another agent's stop hook."""

import json
import os

import pytest

from kourai_tui.commands import prove_hook
from kourai_tui.forge.dependencies import declarations
from kourai_tui.forge.errors import ForgeError
from kourai_tui.proof import revision
from kourai_tui.proof.commit_trees import CommitTrees
from kourai_tui.sandbox import process
from kourai_tui.state.settings import Settings
from tests.support.orders import kourai
from tests.support.repos import (
    BUGGY,
    FIXED,
    TOTALS,
    WITNESS,
    commit,
    fingerprint,
    git,
    make_repo,
    make_shop,
    write,
)

CODE = "src/shop/totals.py"
NOTES_ITS_TREE = """\
import os

def test_old():
    folder = os.path.dirname(os.environ["KOURAI_PLAN"])
    with open(folder + "/../trees", "a") as trees:
        trees.write(open("README.md").read())
    assert False
"""


async def changed_since(root, name):
    """The files that `kourai prove NAME` would prove."""
    store = revision.project_for_proving(root, Settings()).store
    paths = []

    def note(base, tip):
        paths.extend(change.path for change in store.changes(base, tip))
        return False

    await revision.prove_since(root, name, Settings(), print, is_wanted=note)
    return paths


@pytest.mark.slow
def test_each_commit_gets_its_own_verdict_and_the_checkout_is_left_alone(tmp_path):
    root = make_shop(tmp_path / "shop")
    fixed = TOTALS.replace(BUGGY, FIXED)
    commits = [
        commit(root, "fix: round", {CODE: fixed, "tests/test_round.py": WITNESS}),
        commit(root, "Nothing", {}),
        commit(root, "feat: count", {CODE: fixed.replace("len(prices)", "1 / 0")}),
    ]
    write(root, {CODE: "not even Python"})
    before = fingerprint(root)
    done = kourai(root, "prove", "--each", "HEAD~3..HEAD", "--json")
    results = [json.loads(row) for row in done.stdout.splitlines()]
    assert [(each["commit"], each["verdict"]) for each in results] == list(
        zip(commits, ("proven", "none", "failed"), strict=True)
    )
    assert [results[0]["proof"]["kind"], results[2]["proof"]["kind"]] == ["fix", "feature"]
    assert (done.returncode, fingerprint(root)) == (1, before)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "text", "another"),
    [
        ("requirements.txt", "pytest>=%d\n%s", "pluggy\n"),
        ("pyproject.toml", '[project]\ndependencies = ["pytest>=%d"%s]\n', ', "pluggy"'),
        ("uv.lock", '[[package]]\nname = "pytest"\nversion = "%d"\n%s', "[[package]]\n"),
    ],
)
def test_a_commit_that_ran_with_other_versions_than_it_asks_for_has_not_failed(
    tmp_path, path, text, another
):
    passing = "def test_a():\n    assert True\n"
    root = make_repo(tmp_path / "p", {path: text % (6, ""), "test_a.py": passing})
    for version, name in ((7, "test_b.py"), (8, "test_c.py")):
        failing = passing.replace("True", "False")
        commit(root, "Bump", {path: text % (version, ""), name: failing})
    commit(root, "Add another", {path: text % (8, another)})
    done = kourai(root, "prove", "--each", "HEAD~3..HEAD~1", "--json")
    proofs = [json.loads(row)["proof"] for row in done.stdout.splitlines()]
    verdicts = [(each["verdict"], each["causes"][0]) for each in proofs]
    assert verdicts == [("unproven", "environment"), ("failed", "tests_fail")]


@pytest.mark.slow
def test_commits_share_a_run_of_the_suite_although_a_test_fails(tmp_path, home):
    root = make_repo(tmp_path / "p", {"README.md": "a", "tests/test_old.py": NOTES_ITS_TREE})
    for text in "bcd":
        commit(root, "Reword", {"README.md": text})
    kourai(root, "prove", "--each", "HEAD~3..HEAD")
    [trees] = home.glob("**/trial-scratch/trees")
    assert trees.read_text().count("c") == trees.read_text().count("d") > 0


@pytest.mark.slow
def test_a_change_of_behaviour_can_be_approved_by_a_flag(tmp_path):
    files = {"fee.py": "def fee():\n    return 1\n", "pytest.ini": "[pytest]\npythonpath = .\n"}
    files["test_fee.py"] = "from fee import fee\n\n\ndef test_fee():\n    assert fee() == 1\n"
    root = make_repo(tmp_path / "p", files)
    write(root, {path: text.replace("1", "2") for path, text in files.items()})
    asked = kourai(root, "prove", "--require", "proven")
    assert asked.returncode == 1
    assert asked.stdout.splitlines()[:2] == [
        "Unproven: behaviour changed, for you to judge: test_fee: 1 → 2.",
        "Next step: Approve the new behaviour if you meant it, or restore the old. "
        "To approve, add --approve.",
    ]
    approved = kourai(root, "prove", "--require", "proven", "--approve")
    assert approved.returncode == 0
    assert "You approved the change of behaviour." in approved.stdout


@pytest.mark.slow
async def test_consecutive_commits_share_a_run_of_the_linter(tmp_path, monkeypatch):
    root = make_repo(tmp_path / "p", {"a.txt": "1\n"})
    for text in ("2\n", "3\n"):
        commit(root, "More", {"a.txt": text})
    started = []
    run = process.run

    def noting(argv, **options):
        started.append(argv[-1])
        return run(argv, **options)

    monkeypatch.setattr(process, "run", noting)
    settings = Settings(lint_command="echo a.txt:1: wordy; false", test_command="true")
    proofs = [each async for each in revision.prove_each(root, "HEAD~2..HEAD", settings, print)]
    assert len(proofs) == 2
    assert sum("wordy" in command for command in started) == 3


async def test_a_branch_is_proved_from_its_merge_base_and_a_merge_from_its_first_parent(tmp_path):
    root = make_repo(tmp_path / "p", {"a.txt": "1\n"})
    git(root, "branch", "topic")
    commit(root, "Main moves on", {"a.txt": "2\n"})
    git(root, "checkout", "-q", "topic")
    own = commit(root, "Topic", {"b.txt": "1\n"})
    assert await changed_since(root, "main") == ["b.txt"]
    git(root, "merge", "-q", "--no-commit", "main")
    assert await changed_since(root, "main") == ["b.txt"]
    commit(root, "Merge", {})
    checkout = revision.project_for_proving(root, Settings()).checkout
    assert revision._commits_in(checkout, "main..")[-1].parent == own


async def test_a_changed_submodule_commit_is_a_change(tmp_path):
    root = make_repo(tmp_path / "p", {".gitattributes": "*.bat eol=crlf\n", "a.bat": b"1\r\n"})
    library = make_repo(tmp_path / "library", {"lib.py": "X = 1\n"})
    git(root, "-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library), "vendor")
    old = commit(root, "Add the library", {})
    commit(root / "vendor", "Move on", {"lib.py": "X = 2\n", "new.py": ""})
    assert await changed_since(root, "HEAD") == ["vendor/lib.py", "vendor/new.py"]
    new = commit(root, "Follow the library", {})
    project = revision.project_for_proving(root, Settings())
    trees = CommitTrees(project)
    assert project.store.show(trees.of(old), "vendor/lib.py") == b"X = 1\n"
    assert trees.of(new) == project.snapshot()
    git(root, "submodule", "deinit", "-q", "-f", "vendor")
    with pytest.raises(ForgeError, match="submodule vendor changed"):
        await changed_since(root, "HEAD~1")


@pytest.mark.slow
def test_the_hook_sends_an_agent_back_once_for_each_broken_tree(tmp_path):
    root = make_shop(tmp_path / "shop")
    write(root, {CODE: TOTALS.replace("len(prices)", "1 / 0")})
    stop = json.dumps({"cwd": str(root), "hook_event_name": "Stop", "stop_hook_active": False})
    first = kourai(tmp_path, "prove", "--hook", stdin=stop)
    assert (first.returncode, first.stdout) == (2, "") and "test_counts" in first.stderr
    again = kourai(tmp_path, "prove", "--hook", stdin=stop)
    assert again.returncode == 0 and "break a test" in json.loads(again.stdout)["systemMessage"]

    write(root, {CODE: TOTALS.replace("len(prices)", "2 / 0")})
    stop = json.dumps({"workspace_roots": [str(root)], "hook_event_name": "stop", "loop_count": 1})
    cursor = kourai(tmp_path, "prove", "--hook", stdin=stop)
    assert cursor.returncode == 0 and "test_counts" in json.loads(cursor.stdout)["followup_message"]


@pytest.mark.slow
def test_gemini_is_let_go_after_a_row_of_blocks_although_it_never_says_it_was_sent_back(tmp_path):
    root = make_shop(tmp_path / "shop")
    stop = json.dumps({"hook_event_name": "AfterAgent", "stop_hook_active": False})

    def stop_with(code):
        write(root, {CODE: TOTALS.replace("len(prices)", code)})
        return kourai(root, "prove", "--hook", stdin=stop)

    assert "test_counts" in stop_with("1 / 0").stderr
    assert stop_with("len(prices)").stdout == "{}\n"  # taking the change back ends the row
    replies = [stop_with(f"{number} / 0") for number in (2, 3, 4, 5)]
    assert [reply.returncode for reply in replies] == [2, 2, 2, 0]
    assert "Failed" in json.loads(replies[-1].stdout)["systemMessage"]


@pytest.mark.slow
def test_the_hooks_own_settings_are_no_change_to_prove(tmp_path):
    root = make_shop(tmp_path / "shop")
    write(root, {".claude/settings.json": "{}", "src/.gemini/settings.json": "{}"})
    assert kourai(root, "prove", "--hook", stdin="{}").stdout == "{}\n"
    write(root, {CODE: TOTALS.replace("len(prices)", "1 / 0")})
    assert kourai(root, "prove", "--hook", stdin="{}").returncode == 2


@pytest.mark.slow
def test_the_hooks_own_errors_and_a_silent_input_block_nothing(tmp_path, monkeypatch, capsys):
    root = make_repo(tmp_path / "p", {".kourai.toml": "not toml"})
    assert kourai(root, "prove", "--hook", "--misspelt").returncode == 1
    monkeypatch.chdir(root)
    monkeypatch.setattr(prove_hook, "_INPUT_SECONDS", 0.05)
    reading, writing = os.pipe()
    with open(reading) as silent, open(writing, "w"):
        monkeypatch.setattr("sys.stdin", silent)
        assert prove_hook.run("HEAD", None) == 0
    assert ".kourai.toml" in json.loads(capsys.readouterr().out)["systemMessage"]


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        (
            "setup.py",
            'setup(install_requires=["a>=1", "b>=2"])',
            'setup(install_requires=["b>=2"])',
        ),
        ("poetry.lock", 'content-hash = "3fa9"\n', 'content-hash = "7bc1"\n'),
    ],
)
def test_to_drop_a_package_is_to_ask_for_no_other_version(path, old, new):
    assert declarations.read(path, new).versions <= declarations.read(path, old).versions
