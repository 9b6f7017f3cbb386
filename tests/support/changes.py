"""A small billing project, and a way to have any change to it proved."""

import dataclasses

from kourai_tui.forge import folder
from kourai_tui.forge.project import Project
from kourai_tui.proof.bar import Bar
from kourai_tui.proof.measurements import Measurements
from kourai_tui.proof.prove import prove as prove_trees
from kourai_tui.proof.revision import take_snapshot
from kourai_tui.proof.trial import Trial
from kourai_tui.state.settings import Settings
from tests.support.repos import make_repo, make_venv, write

CODE = "src/bill/money.py"
TESTS = "tests/test_money.py"
BUG = "return int(sum(prices) * 100) / 100"
PROJECT = {
    ".gitignore": ".venv/\nlocal_*.py\n",
    "pyproject.toml": '[project]\nname = "bill"\n\n[tool.ruff.lint]\nselect = ["F"]\n',
    "README.md": "# Bill\n",
    "src/bill/__init__.py": "",
    CODE: f'''\
RATE = 0.25


def total(prices):
    {BUG}


def tax(amount):
    """The tax on an amount."""
    return amount * RATE


def label(amount):
    if amount < 0:
        return "refund"
    return "charge"


def untested(amount):
    return amount * 2
''',
    TESTS: """\
import pytest

from bill.money import label, tax, total


def test_adds_up():
    assert total([1.0, 2.5]) == 3.5


def test_tax():
    assert tax(100) == 25


@pytest.mark.parametrize(("amount", "word"), [(-1, "refund"), (5, "charge")])
def test_label(amount, word):
    assert label(amount) == word
""",
}
DEFAULTS = Settings()


def written(root, files):
    """Write files into a project. Returns its store, the new tree and the diffs."""
    project = Project(root, Settings())
    base = take_snapshot(project)
    write(root, files)
    tip = take_snapshot(project)
    return project.store, tip, project.diff(base, tip)


def make_bill(root, extra=None):
    """Make the project, with `extra` files, as a repository with its own environment."""
    make_repo(root, {**PROJECT, **(extra or {})})
    make_venv(root, editable=root / "src")
    return root


def apply(root, edits):
    """Each edit is (path, old, new), (path, text to append or write), or (path, None)."""
    for path, *change in edits:
        text = (root / path).read_text() if (root / path).exists() else ""
        if len(change) == 2:
            assert change[0] in text, (path, change[0])
            (root / path).write_text(text.replace(*change))
        elif change[0] is None:
            (root / path).unlink()
        else:
            appended = f"{text}\n\n{change[0]}" if text else change[0]
            write(root, {path: appended.encode()})


def work(root, files, link=(), **options):
    """A forge in which an order has written these files."""
    forge = Project(root, Settings(link=tuple(link)), **options).forge()
    with forge.held():
        forge.sync()
        forge.begin()
        write(forge.folder.path, files)
        forge.finish(forge.snapshot(), None)
    return forge


def reshape(root, path, how):
    """Make `path` a link, a script, nothing or a file of these bytes, whatever was in the way."""
    for parent in folder.parents(path):
        if not folder.is_folder(root / parent):
            folder.remove(root / parent)
            (root / parent).mkdir()
    folder.remove(root / path)
    if how == "link":
        (root / path).symlink_to("elsewhere")
    elif how != "gone":
        (root / path).write_bytes(b"#!" if how == "script" else how)
        (root / path).chmod(0o755 if how == "script" else 0o644)


async def prove(root, edits, kind, settings=DEFAULTS, order="", seen=None, known=None):
    """Make the edits in a forge and prove them, as an order of this kind and these words would.

    Args:
        seen: A list that gets the events.
        known: A dict that carries the runs on the old code from one test to the next on an equal
            project. Each of the proof's paths needs its own.
    """
    project = Project(root, settings)
    forge = project.forge()
    forge.sync()
    base = forge.state.base
    trial = Trial(project)
    measurements = Measurements(trial, base, (seen if seen is not None else []).append)
    trial._cache.runs.update(known or {})
    try:
        measurements.baseline.start()
        apply(forge.folder.path, edits)
        bar = Bar(kind, order)
        return await prove_trees(project, base, forge.snapshot(), bar, measurements=measurements)
    finally:
        await measurements.close()
        if known is not None:
            known.update(_runs_to_share(trial, measurements.baseline))


async def prove_without_faults(root, edits, kind, settings=DEFAULTS, examples=False, **options):
    """`prove` without planted faults, and by default without examples. Both cost test runs."""
    no_faults = dataclasses.replace(settings.proof, fault_seconds=0, examples=examples)
    return await prove(root, edits, kind, dataclasses.replace(settings, proof=no_faults), **options)


def _runs_to_share(trial, baseline):
    """The runs on the old code, but no whole one that would keep a baseline from giving way."""
    return {
        (tree, plan): run
        for (tree, plan), run in trial._cache.runs.items()
        if tree == baseline.tree and (baseline.quick or not plan.whole)
    }


def line(proof, name):
    """The proof's line of that name."""
    return next(line for line in proof.lines if line.name == name)
