"""A compact map of a project's files and symbols, ranked for one order."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from kourai_tui.forge.store import Entry, Store
from kourai_tui.proof.languages.roles import role

_CODE = re.compile(r"\.(py|[cm]?[jt]sx?|rs|go|java|kt|rb|php|cs|swift|c|h|cc|cpp|hpp|sh)$")
_SYMBOL = re.compile(
    r"(?m)^[ \t]{0,4}(?:(?:export|default|pub(?:\(\w+\))?|public|async|static|abstract) )*"
    r"(?:def|class|function|fn|func(?: \([^)\n]*\))?|struct|enum|trait|interface|type) (\w+)"
    r"|^export const (\w+)"
)
_IMPORT = re.compile(r"(?m)^(?:from|import|use|#include|const .*require)\b.*")
_FILES_READ = 1500
_BYTES_READ = 200_000
_SYMBOLS_SHOWN = 12
_HEADING_CHARACTERS = 80
_WEIGHT_OF_TESTS_AND_DOCS = 0.6
_COMMON_WORDS = {"the", "and", "for", "fix", "add", "bug", "that", "with", "when"}


@dataclass(frozen=True)
class _Outline:
    """What one file defines, the words in those names, and the names that it imports."""

    symbols: tuple[str, ...] = ()
    words: frozenset[str] = frozenset()
    imports: frozenset[str] = frozenset()


class RepoMap:
    """Keeps each file's outline by its content, so that later orders read only what changed."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._outlines: dict[str, _Outline] = {}

    def render(self, tree: str, order: str, folder: str, limit: int) -> str:
        """At most `limit` characters on the files under `folder`, with paths relative to it."""
        prefix = "" if folder == "." else f"{folder}/"
        files = {
            path.removeprefix(prefix): entry
            for path, entry in self._store.entries(tree).items()
            if path.startswith(prefix)
        }
        wanted = words(order)
        in_path = {path: words(path) & wanted for path in files}
        outlines = self._outlines_of(files, in_path)
        scores = _scores(outlines, in_path, wanted)
        rows = []
        used = _HEADING_CHARACTERS
        for path in sorted(files, key=lambda path: (-scores[path], path)):
            row = _row(path, outlines[path], wanted)
            used += len(row) + 1
            if used > limit:
                break
            rows.append(row)
        if not rows:
            return ""
        if len(rows) < len(files):
            rows.append(f"({len(files) - len(rows):,} more files)")
        return "\n".join(["# Files and symbols, most relevant first", *rows])

    def _outlines_of(
        self, files: Mapping[str, Entry], in_path: Mapping[str, frozenset[str]]
    ) -> dict[str, _Outline]:
        """Each file's outline. Of a large project, only the likeliest programs are read."""
        programs = [path for path in files if _CODE.search(path)]
        programs.sort(key=lambda path: (-len(in_path[path]), path.count("/")))
        likeliest = [files[path] for path in programs[:_FILES_READ]]
        unread = [entry for entry in likeliest if entry.sha not in self._outlines]
        for sha, content in self._store.read(unread).items():
            self._outlines[sha] = _outline(content)
        return {path: self._outlines.get(entry.sha, _Outline()) for path, entry in files.items()}


def words(text: str) -> frozenset[str]:
    """The parts of names, without their endings: `roundTotals` matches `rounding total`."""
    parts = re.findall(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}(?![a-z])", text[:4000])
    stems = (re.sub(r"(?<=...)(ing|ed|es|s|e)$", "", part.lower()) for part in parts)
    return frozenset(stems) - _COMMON_WORDS


def _scores(
    outlines: Mapping[str, _Outline], in_path: Mapping[str, frozenset[str]], wanted: frozenset[str]
) -> dict[str, float]:
    """How likely each file is to matter. `in_path` holds the order's words that its path has."""
    files_with_word = Counter[str]()
    importers = Counter[str]()
    for path, outline in outlines.items():
        files_with_word.update(in_path[path] | (outline.words & wanted))
        importers.update(outline.imports)

    def rarity(word: str) -> float:
        return math.log(1 + len(outlines) / files_with_word[word])

    scores = {}
    for path, outline in outlines.items():
        score = 2 * sum(map(rarity, in_path[path])) + sum(map(rarity, outline.words & wanted))
        if outline.symbols:
            score += 1 + math.log1p(importers[PurePosixPath(path).stem]) / 2
        if "/" not in path:
            score += 1
        if path.startswith("."):
            score -= 1
        scores[path] = score if role(path) == "source" else score * _WEIGHT_OF_TESTS_AND_DOCS
    return scores


def _row(path: str, outline: _Outline, wanted: frozenset[str]) -> str:
    """The file and its symbols: first those that the order speaks of, and private ones last."""
    symbols = sorted(outline.symbols, key=lambda name: (not words(name) & wanted, name[0] == "_"))
    return f"{path}: {', '.join(symbols[:_SYMBOLS_SHOWN])}" if symbols else path


def _outline(content: bytes) -> _Outline:
    text = content[:_BYTES_READ].decode(errors="replace")
    names = [defined or exported for defined, exported in _SYMBOL.findall(text)]
    symbols = tuple(dict.fromkeys(name for name in names if not name.startswith("__")))
    imports = frozenset(re.findall(r"\w+", " ".join(_IMPORT.findall(text))))
    return _Outline(symbols, words(" ".join(symbols)), imports)
