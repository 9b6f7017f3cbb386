"""Throwaway repositories and projects."""

import os
import subprocess
import sys
import sysconfig
import textwrap
import venv
from pathlib import Path

# Read before a test moves HOME: rustup finds its toolchains through it.
RUSTUP = {"RUSTUP_HOME": os.environ.get("RUSTUP_HOME") or str(Path.home() / ".rustup")}


def git(root, *args):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    done = subprocess.run(["git", *identity, *args], cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def write(root, files):
    """Write text (dedented) or bytes; None deletes."""
    for name, content in files.items():
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.unlink()
        elif isinstance(content, bytes):
            path.write_bytes(content)
        else:
            path.write_text(textwrap.dedent(content).lstrip("\n"))


def make_repo(root, files):
    root.mkdir(parents=True, exist_ok=True)
    write(root, files)
    git(root, "init", "-q", "-b", "main", "--template=")
    git(root, "add", "-A")
    git(root, "-c", "maintenance.auto=false", "commit", "-q", "--allow-empty", "-m", "Start")
    return root


def commit(root, subject, files):
    """Write and commit the files, and return the commit's hash."""
    write(root, files)
    git(root, "add", "-A")
    git(root, "-c", "maintenance.auto=false", "commit", "-q", "--allow-empty", "-m", subject)
    return git(root, "rev-parse", "HEAD").strip()


def fingerprint(root):
    """Every byte, mode and modification time beneath `root`, `.git` included."""
    found = {}
    for folder, _, names in os.walk(root):
        for path in (Path(folder, name) for name in names):
            info = path.lstat()
            content = os.readlink(path) if path.is_symlink() else path.read_bytes()
            found[str(path.relative_to(root))] = (content, info.st_mode, info.st_mtime_ns)
    return found


def contents(root):
    """The bytes and modes of the working files."""
    return {k: v[:2] for k, v in fingerprint(root).items() if ".git" not in Path(k).parts}


def make_venv(root, *, editable=None, pytest=True):
    """A real virtual environment. `editable` is the folder that its `.pth` file points at."""
    venv.create(root / ".venv", symlinks=True)
    site = root / ".venv/lib" / f"python{sys.version_info[0]}.{sys.version_info[1]}/site-packages"
    if editable:
        (site / "__editable__.project.pth").write_text(f"{editable}\n")
    if pytest:
        ours = Path(sysconfig.get_path("purelib"))
        for name in ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments", "py.py"):
            for part in (ours / name, *ours.glob(f"{name}-*.dist-info")):
                (site / part.name).symlink_to(part)
    return site


BUGGY = "    return int(sum(prices) * 100) / 100\n"
FIXED = "    return round(sum(prices), 2)\n"
TOTALS = f'''\
"""Adds up a basket."""


def total(prices):
{BUGGY}

def count(prices):
    return len(prices)
'''
TESTS = """\
from shop.totals import count, total


def test_adds_up():
    assert total([1.0, 2.5]) == 3.5


def test_counts():
    assert count([1.0, 2.5]) == 2
"""
WITNESS = """\
from shop.totals import total


def test_rounds_to_the_nearest_cent():
    assert total([0.999]) == 1.0
    assert total([1.234]) == 1.23
"""
SHOP = {
    ".gitignore": ".venv/\n.env\n",
    "pyproject.toml": '[project]\nname = "shop"\nversion = "1"\nrequires-python = ">=3.11"\n\n'
    '[tool.ruff.lint]\nselect = ["E", "F"]\n',
    "README.md": "# Shop\n",
    "src/shop/__init__.py": "",
    "src/shop/totals.py": TOTALS,
    "tests/test_totals.py": TESTS,
}


def make_shop(root, extra=None):
    """A src-layout project with a rounding bug, installed in editable mode in its own `.venv`."""
    make_repo(root, {**SHOP, **(extra or {})})
    make_venv(root, editable=root / "src")
    return root
