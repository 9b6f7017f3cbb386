"""Snapshots, held against what git itself would add."""

import os

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kourai_tui.forge import folder
from kourai_tui.forge.errors import ForgeError
from kourai_tui.forge.folder import Folder
from kourai_tui.forge.project import Project
from kourai_tui.forge.store import Store
from tests.support.changes import reshape
from tests.support.repos import contents, git, make_repo, write

RULES = "*.ign\n!keep.ign\nout/\ndata/*\n!data/in\n"
PATHS = st.sampled_from(
    ["a", "a/b", "a/b/c", "a/x.ign", "keep.ign", "out", "out/f", "data/in", "data/x", ":(top)*/f"]
)
HOWS = st.sampled_from([b"1", b"2", b"33", "link", "script", "gone"])
STEPS = st.lists(st.tuples(PATHS, HOWS), max_size=4)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("store"))
    store.create("sha1")
    return store


@pytest.mark.slow
@settings(max_examples=30, suppress_health_check=list(HealthCheck))
@given(rounds=st.lists(STEPS, min_size=3, max_size=3))
def test_a_snapshot_holds_what_git_would_add(tmp_path_factory, store, rounds):
    root = tmp_path_factory.mktemp("project")
    write(root, {".gitignore": RULES})
    ours, theirs = (Folder(store, root, f"{root.name}-{name}") for name in "ab")
    for steps in rounds:
        for step in steps:
            reshape(root, *step)
        theirs.git("add", "-A")
        assert ours.snapshot() == theirs.git("write-tree").decode().strip()
        left_out = set(contents(root)).difference(ours.list_files())
        ignored = ours.ignored()
        assert {path for path in contents(root) if folder.within(path, ignored)} == left_out


def test_many_new_folders_and_repositories_within_repositories_are_taken_in(tmp_path, store):
    files = {f"d{n}/f": "" for n in range(201)} | {"d0/x.ign": "", ".gitignore": RULES}
    write(tmp_path, {**files, "d1/outer/o": "", "d1/outer/inner/i": ""})
    for name in ("d1/outer", "d1/outer/inner"):
        git(tmp_path / name, "init", "-q", "--template=")
    ours = Folder(store, tmp_path, "many")
    assert set(store.paths(ours.snapshot())) == set(contents(tmp_path)) - {"d0/x.ign"}
    assert ours.ignored() == ["d0/x.ign"]


def test_a_reset_takes_away_whatever_a_test_run_left(tmp_path, store):
    root, outside = tmp_path / "copy", tmp_path / "outside"
    write(root, {"a": "1", "b": "1", "c/d": "1", ".gitignore": RULES})
    write(outside, {"d": "mine"})
    ours = Folder(store, root, "reset")
    tree, before = ours.snapshot(), contents(root)
    for step in (("a", b"2"), ("b/new", b"1"), ("c", "gone"), ("x.ign", b"1")):
        reshape(root, *step)
    (root / "c").symlink_to(outside)
    ours.reset(tree)
    assert contents(root) == before and (outside / "d").read_text() == "mine"


def test_a_checkout_never_writes_through_a_link_that_took_a_folders_place(tmp_path, store):
    root, outside = tmp_path / "copy", tmp_path / "outside"
    ours = Folder(store, root, "linked")
    write(root, {"data/f": "theirs"})
    tree = ours.snapshot()
    write(root, {"data/f": "mine"})
    ours.snapshot()
    (root / "data").rename(outside)
    (root / "data").symlink_to(outside)
    ours.foreign = {"data"}
    ours.checkout(tree)
    assert [(place / "f").read_text() for place in (outside, root / "data")] == ["mine", "theirs"]


def test_a_file_that_becomes_ignored_or_tracked_is_noticed(tmp_path):
    root = make_repo(tmp_path / "p", {".gitignore": "*.ign\n"})
    write(root, {"notes.txt": "", "kept.ign": ""})
    forge = Project(root).forge()
    forge.sync()
    write(root, {".gitignore": "*.ign\nnotes.txt\n"})
    git(root, "add", "-f", "kept.ign")
    forge.sync()
    assert forge.project.store.paths(forge.state.base) == [".gitignore", "kept.ign"]
    assert forge.state.linked == ("notes.txt",)


def test_an_ignored_folder_comes_along_even_when_it_is_empty(tmp_path):
    root = make_repo(tmp_path / "p", {".gitignore": "tmp/\n"})
    for name in ("tmp", "var/tmp/cache"):
        (root / name).mkdir(parents=True)
    forge = Project(root).forge()
    for _ in ("thorough", "quick"):
        forge.sync()
        assert (forge.cwd / "tmp").is_dir() and (forge.cwd / "var/tmp/cache").is_dir()


@pytest.mark.slow
@pytest.mark.parametrize("successor", ["link", "file"])
def test_ignored_files_are_safe_when_their_folder_moves_away(tmp_path, successor):
    root = make_repo(tmp_path / "p", {".gitignore": "*.ign\n", "data/notes": ""})
    write(root, {"data/db.ign": "mine", "data/runs.ign/first": "mine"})
    forge, moved = Project(root).forge(), tmp_path / "moved"
    forge.sync()
    before = contents((root / "data").rename(moved))
    if successor == "link":
        (root / "data").symlink_to(moved)
    else:
        (root / "data").write_text("")
    forge.sync()
    assert contents(moved) == before and forge.state.linked == ()


def test_a_project_over_the_size_limit_is_refused_before_anything_is_read(tmp_path):
    root = make_repo(tmp_path / "p", {"a.txt": "a"})
    write(root, {"data/huge.bin": ""})
    os.truncate(root / "data/huge.bin", folder.MAX_BYTES + 1)
    forge = Project(root).forge()
    with pytest.raises(ForgeError, match=r"more than 4 GiB.* is data\. List it in \.gitignore"):
        forge.sync()
    assert not forge.project.checkout.index.exists()
    write(root, {".gitignore": "data/\n"})
    forge.sync()
    assert (forge.cwd / "data").is_symlink()


def test_work_that_outgrows_the_limit_is_kept_and_the_message_shows_the_way_out(tmp_path):
    root = make_repo(tmp_path / "p", {"a.txt": "a", "dump.bin": ""})
    crashed = Project(root).forge()
    crashed.sync()
    crashed.begin()
    write(crashed.cwd, {"a.txt": "work"})
    os.truncate(crashed.cwd / "dump.bin", folder.MAX_BYTES + 1)
    with pytest.raises(ForgeError, match=rf"{crashed.cwd} holds more .* is dump\.bin"):
        Project(root).forge().accept()
    (crashed.cwd / "dump.bin").write_text("")
    assert Project(root).forge().accept().files == ("a.txt",)
