"""Accept and undo over any files, and any edits that the user makes meanwhile."""

import os

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kourai_tui.forge.errors import Conflict
from kourai_tui.forge.project import Project
from tests.support.changes import reshape
from tests.support.repos import contents

pytestmark = pytest.mark.slow

NAMES = st.sampled_from(["a", "a/b", "c/d/e", "c", "sp ace", "-dash"])
BODIES = st.lists(st.sampled_from([b"x\n", b"y\r\n", b"\xe9", b"\0", b"z"]), max_size=6)
HOWS = BODIES.map(b"".join) | st.sampled_from(["link", "script", "gone"])
STEPS = st.lists(st.tuples(NAMES, HOWS), max_size=4)


def files(root):
    """As git sees them: the bytes, and whether each is a link or a script."""
    found = contents(root).items()
    return {path: (data, os.path.islink(root / path), mode & 0o100) for path, (data, mode) in found}


def reshaped(root, steps):
    for step in steps:
        reshape(root, *step)
    return files(root)


@settings(max_examples=30, suppress_health_check=list(HealthCheck))
@given(start=STEPS, order=STEPS.filter(bool), meanwhile=st.just([]) | STEPS)
def test_accept_is_all_or_nothing_and_undo_gives_the_users_files_back(
    tmp_path_factory, start, order, meanwhile
):
    root = tmp_path_factory.mktemp("project")
    old, forge = reshaped(root, start), Project(root).forge()
    forge.sync()
    new = reshaped(forge.cwd, order)
    forge.finish(forge.snapshot(), None)
    mine = reshaped(root, meanwhile)
    assert bool(forge.waiting) == (old != new)
    if not forge.waiting:
        return
    try:
        forge.accept()
    except Conflict:
        assert mine != old and forge.waiting and files(forge.cwd) == new
    else:
        now = files(root)
        for path in {*old, *new, *mine, *now}:
            if mine.get(path) == old.get(path):
                assert now.get(path) == new.get(path)
            elif new.get(path) == old.get(path):
                assert now.get(path) == mine.get(path)
        forge.project.undo()
    assert files(root) == mine
