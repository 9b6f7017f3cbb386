import os
import shutil

import pytest

from kourai_tui.forge import folder, writeback
from kourai_tui.forge.errors import Conflict, ForgeError
from kourai_tui.forge.project import Project
from tests.support.changes import work
from tests.support.repos import contents, fingerprint, git, make_repo, write

LINES = "".join(f"line {n}\n" for n in range(1, 31))


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "repo", {"a.txt": LINES, "b.txt": "b\n", ".gitignore": "*.ign\n"})


def test_agents_see_uncommitted_work_and_the_checkout_stays_untouched(repo):
    write(repo, {"b.txt": "stashed\n"})
    git(repo, "stash")
    write(repo, {"a.txt": "staged\n"})
    git(repo, "add", "a.txt")
    write(repo, {"b.txt": "unstaged\n", "new.txt": "untracked\n"})
    before = fingerprint(repo)
    forge = work(repo, {"c.txt": "c\n"})
    seen = [(forge.cwd / name).read_text() for name in ("a.txt", "b.txt", "new.txt")]
    assert seen == ["staged\n", "unstaged\n", "untracked\n"]
    assert forge.waiting.files == ("c.txt",)
    assert fingerprint(repo) == before


def test_git_in_the_forge_shows_history_and_only_the_work(repo):
    write(repo, {"b.txt": "mine\n"})
    forge = work(repo, {"a.txt": "theirs\n"})
    assert git(forge.cwd, "log", "--format=%s").splitlines() == ["Uncommitted work", "Start"]
    assert git(forge.cwd, "status", "--short") == " M a.txt\n"
    before = fingerprint(repo / ".git" / "refs")
    git(forge.cwd, "commit", "-am", "By a model")
    assert git(forge.cwd, "stash", "list") == ""
    assert fingerprint(repo / ".git" / "refs") == before


def test_accept_keeps_edits_made_meanwhile(repo):
    forge = work(repo, {"a.txt": LINES.replace("line 2\n", "two\n")})
    write(repo, {"a.txt": LINES.replace("line 29\n", "mine\n")})
    dot_git = fingerprint(repo / ".git")
    forge.accept()
    text = (repo / "a.txt").read_text()
    assert "two\n" in text and "mine\n" in text
    assert fingerprint(repo / ".git") == dot_git
    assert forge.waiting is None


@pytest.mark.parametrize("commit", [False, True])
def test_a_conflict_writes_nothing_and_keeps_both_versions(repo, commit):
    forge = work(repo, {"a.txt": "theirs\n", "b.txt": "fine\n"})
    write(repo, {"a.txt": "mine\n"})
    if commit:
        git(repo, "commit", "-qam", "Mine")
    before = fingerprint(repo)
    with pytest.raises(Conflict, match=r"a\.txt") as caught:
        forge.accept()
    assert caught.value.files == ("a.txt",)
    assert fingerprint(repo) == before
    assert (forge.cwd / "a.txt").read_text() == "theirs\n"
    assert forge.waiting


def test_a_follow_up_brings_the_users_edits_beneath_the_waiting_work(repo):
    forge = work(repo, {"a.txt": "theirs\n"})
    write(repo, {"b.txt": "later\n"})
    assert forge.sync() == ()
    assert (forge.cwd / "b.txt").read_text() == "later\n"
    assert [file.path for file in forge.changes()] == ["a.txt"]


def test_a_result_that_the_user_made_by_hand_leaves_no_bar_for_the_next_order(repo):
    forge = work(repo, {"b.txt": "same\n"})
    forge.record(kind="fix", orders=("fix b",))
    write(repo, {"b.txt": "same\n"})
    forge.sync()
    assert (forge.waiting, forge.state.kind, forge.state.orders) == (None, None, ())


def test_a_clash_gets_markers_only_when_someone_will_resolve_them(repo):
    forge = work(repo, {"b.txt": "theirs\n"})
    write(repo, {"b.txt": "mine\n"})
    assert forge.sync() == ("b.txt",)
    assert (forge.cwd / "b.txt").read_text() == "theirs\n"
    assert forge.sync(allow_conflicts=True) == ("b.txt",)
    merged = (forge.cwd / "b.txt").read_text()
    assert merged == "<<<<<<< yours\nmine\n=======\ntheirs\n>>>>>>> kourai\n"


@pytest.mark.parametrize("kind", ["plain", "no commits", "missing filter"])
def test_an_order_works_without_a_normal_repository(tmp_path, kind):
    root = tmp_path / "project"
    write(root, {"a.bin": "one\n", ".gitattributes": "*.bin filter=lfs\n"})
    if kind != "plain":
        git(root, "init", "-q")
    if kind == "missing filter":
        git(root, "config", "filter.lfs.process", "no-such-program")
        git(root, "config", "filter.lfs.required", "true")
    work(root, {"a.bin": "two\n"}).accept()
    assert (root / "a.bin").read_text() == "two\n"
    assert (root / ".git").exists() == (kind != "plain")


def test_a_plain_folder_may_become_a_repository_between_orders(tmp_path):
    write(tmp_path / "p", {"a.txt": "a\n"})
    forge = work(tmp_path / "p", {})
    make_repo(tmp_path / "p", {})
    write(tmp_path / "p", {".git/info/exclude": "mine.log\n", "mine.log": ""})
    forge.sync()
    assert git(forge.cwd, "log", "--format=%s") == "Start\n"
    assert not (forge.cwd / "mine.log").exists()


def test_a_forge_that_cannot_be_made_gives_one_plain_message(repo, tmp_path, monkeypatch):
    (tmp_path / "file").write_text("")
    monkeypatch.setenv("KOURAI_HOME", str(tmp_path / "file"))
    before = fingerprint(repo)
    with pytest.raises(ForgeError, match="Your files are as they were"):
        Project(repo).forge().sync()
    assert fingerprint(repo) == before


def test_the_home_folder_and_oversized_folders_are_refused(home, repo, monkeypatch):
    with pytest.raises(ForgeError, match="not a project"):
        Project(home).forge().sync()
    monkeypatch.setattr(folder, "MAX_FILES", 2)
    with pytest.raises(ForgeError, match=r"more than 2 files.*\.gitignore"):
        Project(repo).forge().sync()


def test_the_forge_holds_exact_bytes_whatever_the_attributes_say(tmp_path):
    root = make_repo(tmp_path / "r", {".gitattributes": "* text=auto eol=crlf ident\n"})
    files = {"mixed.txt": b"a\r\nb\n$Id$", "caf\u00e9 [x].txt": b"\xe9\r\n"}
    write(root, files)
    forge = work(root, {"new.txt": b"x\ny\r\n"})
    assert {name: (forge.cwd / name).read_bytes() for name in files} == files
    forge.accept()
    assert (root / "new.txt").read_bytes() == b"x\ny\r\n"


def test_submodules_and_nested_repositories_are_plain_files(repo, tmp_path):
    library = make_repo(tmp_path / "library", {"lib.py": "x = 1\n"})
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library), "sub")
    make_repo(repo / "nested", {"n.py": "n = 1\n"})
    forge = work(repo, {"sub/lib.py": "x = 2\n"})
    assert (forge.cwd / "nested/n.py").read_text() == "n = 1\n"
    assert forge.waiting.files == ("sub/lib.py",)
    forge.accept()
    assert (repo / "sub/lib.py").read_text() == "x = 2\n"


def test_a_tracked_file_counts_even_when_a_pattern_ignores_it(repo):
    write(repo, {"kept.ign": "1\n"})
    git(repo, "add", "-f", "kept.ign")
    assert work(repo, {"kept.ign": "2\n", "other.ign": "x"}).waiting.files == ("kept.ign",)


def test_a_start_in_a_subfolder_works_in_the_matching_one(repo):
    write(repo, {"packages/api/app.py": "x = 1\n"})
    git(repo, "checkout", "-qb", "feature")
    forge = work(repo / "packages/api", {})
    assert forge.cwd == forge.folder.path / "packages/api"
    assert (forge.cwd / "app.py").read_text() == "x = 1\n"


def test_no_hook_or_signing_program_runs(repo, home, tmp_path):
    trap = tmp_path / "trap"
    write(tmp_path, {"trap": f"#!/bin/sh\ntouch {tmp_path}/ran\n"})
    trap.chmod(0o755)
    for hook in ("post-index-change", "post-checkout", "reference-transaction", "pre-commit"):
        (repo / ".git/hooks").mkdir(exist_ok=True)
        shutil.copy(trap, repo / ".git/hooks" / hook)
    config = f"[commit]\ngpgsign = true\n[gpg]\nprogram = {trap}\n[core]\nfsmonitor = {trap}\n"
    (home / ".gitconfig").write_text(config)
    work(repo, {"b.txt": "new\n"}).accept()
    assert (repo / "b.txt").read_text() == "new\n"
    assert not (tmp_path / "ran").exists()
    assert (home / ".gitconfig").read_text() == config


@pytest.mark.slow
def test_undo_reverses_exactly_one_accept_and_keeps_later_edits(repo):
    work(repo, {"first.txt": "1\n"}).accept()
    edited = LINES.replace("line 2\n", "two\n")
    forge = work(repo, {"a.txt": edited, "new/deep/c.txt": "c\n", "b.txt": None})
    forge.accept()
    write(repo, {"a.txt": edited + "by hand\n"})
    assert forge.project.undo().files == ("a.txt", "b.txt", "new/deep/c.txt")
    assert (repo / "a.txt").read_text() == LINES + "by hand\n"
    assert (repo / "b.txt").exists() and (repo / "first.txt").exists()
    assert not (repo / "new").exists()
    assert forge.project.undo().files == ("first.txt",)
    with pytest.raises(ForgeError, match="no accepted change"):
        forge.project.undo()


def test_a_private_file_is_still_private_when_undo_brings_it_back(repo):
    (repo / "b.txt").chmod(0o600)
    work(repo, {"b.txt": None}).accept()
    Project(repo).undo()
    assert (repo / "b.txt").stat().st_mode & 0o777 == 0o600


def test_a_start_in_an_ignored_folder_is_noticed_unless_it_holds_tracked_files(repo):
    write(repo, {"scratch.ign/a.txt": "a\n"})
    assert Project(repo / "scratch.ign").starts_in_ignored()
    git(repo, "add", "-f", "scratch.ign")
    assert not Project(repo / "scratch.ign").starts_in_ignored()


@pytest.mark.parametrize("in_place", [False, True])
def test_an_order_that_changed_nothing_leaves_nothing_to_undo(repo, in_place):
    forge = work(repo, {}, in_place=in_place)
    write(repo, {"b.txt": "by hand\n"})
    with pytest.raises(ForgeError, match="no accepted change"):
        forge.project.undo()
    assert (repo / "b.txt").read_text() == "by hand\n"


def test_undo_says_so_when_later_edits_are_in_the_way(repo):
    forge = work(repo, {"b.txt": "theirs\n"})
    forge.accept()
    write(repo, {"b.txt": "mine\n"})
    with pytest.raises(Conflict, match="undo again"):
        forge.project.undo()
    assert (repo / "b.txt").read_text() == "mine\n"


def test_caches_and_linked_secrets_never_reach_the_diff(repo):
    write(repo, {".gitignore": ".env\n_version.py\n", ".env": "KEY=1\n", "_version.py": "v = 1\n"})
    write(repo, {"node_modules/x/index.js": "1"})
    plain = work(repo, {})
    assert not (plain.cwd / ".env").exists()
    assert (plain.cwd / "_version.py").exists() and (plain.cwd / "node_modules/x").is_symlink()
    junk = {"__pycache__/a.pyc": "x", ".pytest_cache/v": "x", ".coverage": "x", ".gitignore": ""}
    forge = work(repo, junk, link=[".env"])
    assert (forge.cwd / ".env").read_text() == "KEY=1\n"
    assert forge.accept().files == (".gitignore",)


def test_what_the_set_up_made_stays_out_of_a_result_that_another_process_accepts(repo):
    forge = Project(repo).forge()
    with forge.held():
        forge.sync()
        write(forge.cwd, {"secrets.toml": "key = 1\n", "b.txt": "by the set-up\n"})
        forge.disown_since(forge.state.tip)
        forge.begin()
        write(forge.cwd, {"a.txt": "work\n"})
        assert forge.folder.ignored_among(["a.txt", "secrets.toml"]) == ["secrets.toml"]
        forge.finish(forge.snapshot(), None)
    later = Project(repo).forge()
    assert later.accept().files == ("a.txt",)
    assert git(repo, "status", "--short") == " M a.txt\n"
    later.sync()
    assert not (later.cwd / "secrets.toml").exists()


def test_only_the_reviewed_files_are_accepted(repo):
    forge = work(repo, {"b.txt": "reviewed\n"})
    write(forge.cwd, {"b.txt": "slipped in\n"})
    with pytest.raises(ForgeError, match="changed after the proof"):
        forge.accept()
    assert (repo / "b.txt").read_text() == "b\n"
    assert forge.waiting.verdict == "unproven"


def test_accept_never_overwrites_an_ignored_file_or_writes_through_a_link(repo, tmp_path):
    forge = work(repo, {"out/x.txt": "theirs\n", "c.txt": "theirs\n"})
    (tmp_path / "elsewhere").mkdir()
    (repo / "out").symlink_to(tmp_path / "elsewhere")
    write(repo, {"c.txt": "mine\n", ".git/info/exclude": "c.txt\n"})
    with pytest.raises(Conflict) as caught:
        forge.accept()
    assert caught.value.files == ("c.txt", "out/x.txt")
    assert not any((tmp_path / "elsewhere").iterdir())


def test_accept_keeps_permissions(repo):
    (repo / "a.txt").chmod(0o750)
    (repo / "b.txt").chmod(0o600)
    work(repo, {"a.txt": "1\n", "b.txt": "2\n"}).accept()
    assert [(repo / name).stat().st_mode & 0o777 for name in ("a.txt", "b.txt")] == [0o750, 0o600]


def test_a_write_that_fails_halfway_is_rolled_back(repo, monkeypatch):
    forge = work(repo, {"a.txt": "1\n", "b.txt": "2\n"})
    before, replace = contents(repo), writeback._replace

    def refuse_the_second(target, draft):
        if draft.read_bytes() == b"2\n":
            raise OSError(1, os.strerror(1), str(target))
        replace(target, draft)

    monkeypatch.setattr(writeback, "_replace", refuse_the_second)
    with pytest.raises(ForgeError, match="not permitted"):
        forge.accept()
    assert contents(repo) == before
    assert forge.waiting


def test_some_hunks_can_be_accepted(repo):
    edited = LINES.replace("line 2\n", "two\n").replace("line 28\n", "late\n")
    forge = work(repo, {"a.txt": edited, "b.txt": "no\n"})
    assert forge.accept({"a.txt": [1]}).partial
    assert (repo / "a.txt").read_text() == LINES.replace("line 28\n", "late\n")
    assert (repo / "b.txt").read_text() == "b\n"


def test_work_survives_a_crash_and_only_discard_deletes_it(repo):
    crashed = Project(repo).forge()
    crashed.sync()
    crashed.begin()
    write(crashed.cwd, {"b.txt": "half done\n"})
    forge = Project(repo).forge()
    forge.project.refresh()
    assert forge.waiting.files == ("b.txt",)
    shutil.rmtree(forge.cwd)
    forge.sync()
    assert (forge.cwd / "b.txt").read_text() == "half done\n"
    forge.discard()
    forge.sync()
    assert (forge.cwd / "b.txt").read_text() == "b\n"


@pytest.mark.slow
def test_a_second_process_is_told_that_the_project_is_busy(repo):
    with Project(repo).forge().held(), pytest.raises(ForgeError, match="Another Kourai"):
        Project(repo).forge().sync()


@pytest.mark.slow
def test_two_forges_of_one_project_hold_their_own_results(repo):
    project = Project(repo)
    for name, file in (("main", "a.txt"), ("other", "b.txt")):
        forge = project.forge(name)
        forge.sync()
        forge.begin(orders=(f"change {file}",))
        write(forge.cwd, {file: f"by {name}\n"})
        forge.finish(forge.snapshot(), None)
    reopened = Project(repo)
    assert reopened.forge("other").accept().files == ("b.txt",)
    assert reopened.forge().accept().files == ("a.txt",)
    assert [step.order for step in reopened.ledger.undo] == ["change b.txt", "change a.txt"]
    assert [(repo / file).read_text() for file in ("a.txt", "b.txt")] == ["by main\n", "by other\n"]


@pytest.mark.slow
def test_undo_on_a_branch_without_the_change_says_so_and_keeps_the_step(repo):
    git(repo, "switch", "-qc", "fix\N{NO-BREAK SPACE}it")
    work(repo, {"b.txt": "accepted\n"}).accept()
    git(repo, "commit", "-qam", "Keep it")
    git(repo, "switch", "-q", "main")
    with pytest.raises(ForgeError, match="was made on fix\N{NO-BREAK SPACE}it"):
        Project(repo).undo()
    git(repo, "switch", "-q", "-")
    assert Project(repo).undo().files == ("b.txt",) and (repo / "b.txt").read_text() == "b\n"


def test_work_in_place_can_be_undone(repo):
    forge = work(repo, {"b.txt": "in place\n"}, in_place=True)
    assert (repo / "b.txt").read_text() == "in place\n"
    assert forge.waiting is None
    forge.project.undo()
    assert (repo / "b.txt").read_text() == "b\n"


def test_node_modules_takes_caches_and_a_workspaces_packages_lead_to_the_copy(repo):
    write(repo, {"packages/lib/index.js": "old", "node_modules/x/index.js": "1"})
    write(repo, {"node_modules/.vite-temp/config.mjs": ""})
    (repo / "node_modules/@shop").mkdir()
    (repo / "node_modules/@shop/lib").symlink_to("../../packages/lib")
    modules = work(repo, {"packages/lib/index.js": "new"}).cwd / "node_modules"
    assert (modules / "@shop/lib/index.js").read_text() == "new"
    assert (modules / "x/index.js").read_text() == "1"
    write(modules, {".vite-temp/other.mjs": ""})
    assert not (repo / "node_modules/.vite-temp/other.mjs").exists()


def test_a_folder_that_a_test_left_empty_in_node_modules_can_be_written_in_the_copy(repo):
    write(repo, {"node_modules/x/index.js": "1"})
    (repo / "node_modules/made-up/inner").mkdir(parents=True)
    modules = work(repo, {}).cwd / "node_modules"
    write(modules, {"made-up/inner/index.js": ""})
    assert not (repo / "node_modules/made-up/inner/index.js").exists()
    assert (modules / "x").is_symlink()


def test_after_a_crash_in_place_undo_leaves_the_users_later_edits(repo):
    forge = Project(repo, in_place=True).forge()
    forge.sync()
    forge.begin()
    write(repo, {"b.txt": "the agent's\n"})
    forge.checkpoint()
    write(repo, {"mine.txt": "a day of work\n"})
    assert Project(repo).undo().files == ("b.txt",)
    assert (repo / "mine.txt").read_text() == "a day of work\n"
