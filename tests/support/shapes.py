"""The shape of a change to one file, made without a repository."""

import difflib

from kourai_tui.forge.diff import Edit, FileDiff
from kourai_tui.forge.store import FILE, Change, Entry
from kourai_tui.proof.shape import shape_of


def diff(path, old, new):
    matcher = difflib.SequenceMatcher(None, old.splitlines(), new.splitlines())
    edits = tuple(Edit(*bounds) for tag, *bounds in matcher.get_opcodes() if tag != "equal")
    change = Change(path, Entry(FILE, "old"), Entry(FILE, "new"))
    return FileDiff(change, old.encode(), new.encode(), edits)


def shape(path, old, new):
    return shape_of([diff(path, old, new)])
