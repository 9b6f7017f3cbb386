"""Finds a change that the next run of a generator would undo."""

import codecs
import itertools
import re

from kourai_tui.events import Kind, Mark
from kourai_tui.proof.languages import roles
from kourai_tui.proof.shape import Shape

_COMMENT_OR_BLANK = re.compile(rb"\s*(//|#|/?\*|$)")
_SAYS_IT_IS_GENERATED = re.compile(rb"(?i)@generated\b|\bgenerated\b.*\bdo not edit\b")


def edited_by_hand(shape: Shape, kind: Kind) -> list[Mark]:
    """The generated files of a fix or feature that changes nothing which they could come from."""
    diffs = [diff for diff in shape.diffs if roles.role(diff.path) == "source"]
    if kind not in ("fix", "feature") or not all(_is_generated(diff.old) for diff in diffs):
        return []
    note = "this file is generated, and nothing that it is made from changed"
    return [Mark(diff.path, min(diff.touched, default=1), note) for diff in diffs]


def _is_generated(file: bytes) -> bool:
    """Whether the comments at its top say so."""
    rows = file.removeprefix(codecs.BOM_UTF8).splitlines()
    comments = itertools.takewhile(_COMMENT_OR_BLANK.match, rows)
    return any(map(_SAYS_IT_IS_GENERATED.search, comments))
