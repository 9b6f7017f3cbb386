"""Diffs by file and by hunk."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kourai_tui.forge import diff
from kourai_tui.forge.project import Project
from kourai_tui.forge.store import FILE, Change, Entry, Store
from tests.support.repos import make_repo, write

TEXT = st.lists(st.sampled_from([b"a\n", b"b\n", b"c\r\n", b"\n", b"\xe9", b"x\n" * 70]))


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("store"))
    store.create("sha1")
    return store


@pytest.mark.slow
@settings(max_examples=40)
@given(old=TEXT.map(b"".join), new=TEXT.map(b"".join))
def test_all_hunks_give_the_new_bytes_and_none_the_old(store, old, new):
    change = Change("f", Entry(FILE, store.write(old)), Entry(FILE, store.write(new)))
    file = diff.FileDiff(change, old, new, diff._edits(store, change, old, new))
    assert (file.with_hunks(()), file.with_hunks(range(len(file.hunks)))) == (old, new)
    for line in (line for hunk in file.hunks for line in hunk.lines):
        assert not line.old_number or file.old_lines[line.old_number - 1] == line.text
        assert not line.new_number or file.new_lines[line.new_number - 1] == line.text


def test_a_file_over_the_limit_is_shown_by_size_and_accepted_whole(tmp_path):
    large = b"line\n" * (diff.MAX_TEXT_BYTES // 5 + 1)
    root = make_repo(tmp_path / "p", {"big.txt": "line\n"})
    forge = Project(root).forge()
    forge.sync()
    write(forge.cwd, {"big.txt": large})
    forge.finish(forge.snapshot(), None)
    [file] = forge.changes()
    assert (file.hunks, file.note) == ((), "binary or large: 5 to 4,194,305 bytes")
    forge.accept({"big.txt": None})
    assert (root / "big.txt").read_bytes() == large
