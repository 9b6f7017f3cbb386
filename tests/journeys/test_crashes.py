import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from kourai_tui.forge.project import Project
from tests.support.repos import make_repo, write

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("share", [0.4, pytest.param(1, marks=pytest.mark.thorough)])
@pytest.mark.parametrize(
    ("action", "most"), [("order", 40), ("accept", 60), ("undo", 50), ("save", 50)]
)
def test_kill_9_at_any_point_leaves_all_old_or_all_new(tmp_path, action, most, share):
    times = round(most * share)
    command = [sys.executable, "-m", "tests.support.crashes", action, str(times), tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    states = json.loads(done.stdout)
    assert len(states) == times and set(states) == {"old", "new"}


def in_own_mounts(script, cwd):
    """Root can write to any folder, so these tests use real mounts that only they can see."""
    if subprocess.run("unshare -rm true", shell=True, capture_output=True).returncode:
        pytest.skip("this system gives no private mount namespace")
    kourai = (
        f'kourai() {{ {shlex.quote(sys.executable)} -P -m kourai_tui "$@" 2>&1; echo "exit $?"; }}'
    )
    command = ["unshare", "-rm", "sh", "-c", f"{kourai}\n{script}"]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert "Traceback" not in done.stdout, done.stdout
    return done.stdout


@pytest.fixture
def repo(tmp_path):
    root = make_repo(tmp_path / "repo", {"a.py": "import os\n", "sub/b.txt": "old\n"})
    forge = Project(root).forge()
    forge.sync()
    write(forge.cwd, {"a.py": "import sys\n", "sub/b.txt": "new\n" * 50_000})
    forge.finish(forge.snapshot(), None)
    return root


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [
        ("mount -t tmpfs -o size=16k none sub; echo old >sub/b.txt", "No space left"),
        ("mount --bind sub sub; mount -o remount,ro,bind sub", "Read-only"),
    ],
)
def test_an_accept_that_cannot_be_written_changes_nothing_and_can_be_repeated(repo, trouble, cause):
    said = in_own_mounts(f"{trouble}; kourai accept; cat a.py sub/b.txt; git status --short", repo)
    assert cause in said and said.endswith("exit 2\nimport os\nold\n")
    assert Project(repo).forge().accept().files == ("a.py", "sub/b.txt")


@pytest.mark.parametrize(
    "trouble",
    [
        'cp -a "$H" ../copy; mount -t tmpfs -o size=2m none "$H"; '
        'cp -a ../copy/. "$H"; cat /dev/zero >"$H/fill"',
        'mount --bind "$H" "$H"; mount -o remount,ro,bind "$H"',
    ],
    ids=["full", "read-only"],
)
def test_a_data_folder_that_cannot_be_written_loses_nothing(repo, trouble):
    script = f'H="$KOURAI_HOME"; {trouble}; kourai -p lint; kourai accept; git status --short'
    said = in_own_mounts(f"{script}; echo ---; kourai diff | grep -c 'import sys'", repo)
    assert said.count("exit 2") == 2 and "fault of its own" not in said, said
    assert said.endswith("exit 2\n---\n1\n")
