"""Finds a change that the next run of a generator would undo."""

import codecs
import itertools
import re
from pathlib import PurePosixPath

from kourai_tui.events import Kind, Mark
from kourai_tui.forge.store import Store
from kourai_tui.proof.languages import roles
from kourai_tui.proof.shape import Shape

_COMMENT_OR_BLANK = re.compile(rb"\s*(//|#|/?\*|$)")
_SAYS_IT_IS_GENERATED = re.compile(rb"(?i)@generated\b|\bgenerated\b.*\bdo not edit\b")


def edited_by_hand(store: Store, tree: str, shape: Shape, kind: Kind) -> list[Mark]:
    """The generated files of a fix or feature that changes none of their sources. It blocks."""
    diffs = [diff for diff in shape.diffs if roles.role(diff.path) == "source"]
    generated = (_says_so(diff.old) or _is_a_build(store, tree, diff.path) for diff in diffs)
    if kind not in ("fix", "feature") or not all(generated):
        return []
    note = "this file is generated, and nothing that it is made from changed"
    return [Mark(diff.path, min(diff.touched, default=1), note) for diff in diffs]


def _is_a_build(store: Store, tree: str, path: str) -> bool:
    """Whether it is named as a build's output, and a program elsewhere has its name."""
    if not roles.is_built(path):
        return False
    programs = (each for each in store.paths(tree) if roles.language(each) == "JavaScript")
    sources = (each for each in programs if roles.role(each) == "source")
    made_by_hand = (
        each for each in sources if not (roles.is_built(each) or roles.is_tooling(each))
    )
    return _first_word(path) in map(_first_word, made_by_hand)


def _first_word(path: str) -> str:
    """`clock` for `dist/clock.min.js`."""
    return PurePosixPath(path).name.partition(".")[0]


def _says_so(file: bytes) -> bool:
    """Whether the comments at its top say that it is generated."""
    rows = file.removeprefix(codecs.BOM_UTF8).splitlines()
    comments = itertools.takewhile(_COMMENT_OR_BLANK.match, rows)
    return any(map(_SAYS_IT_IS_GENERATED.search, comments))
