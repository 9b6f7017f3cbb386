"""Finds a change that the next run of a generator would undo."""

import re

from kourai_tui.events import Kind, Mark
from kourai_tui.proof.languages import roles
from kourai_tui.proof.shape import Shape

_HEAD_BYTES = 1000
_SAYS_IT_IS_GENERATED = re.compile(rb"(?mi)^\W*(@generated\b|.*\bgenerated\b.*\bdo not edit\b)")


def edited_by_hand(shape: Shape, kind: Kind) -> list[Mark]:
    """The generated files of a fix or feature that changes nothing which they could come from."""
    diffs = [diff for diff in shape.diffs if roles.role(diff.path) == "source"]
    are_all_generated = all(_SAYS_IT_IS_GENERATED.search(diff.old[:_HEAD_BYTES]) for diff in diffs)
    if kind not in ("fix", "feature") or not are_all_generated:
        return []
    note = "this file is generated, and nothing that it is made from changed"
    return [Mark(diff.path, min(diff.touched, default=1), note) for diff in diffs]
