"""A compact map of a project's files and symbols, ranked for one order."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import PurePosixPath

from kourai_tui.forge.store import Store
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


@dataclass(frozen=True)
class _Outline:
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
        named = {path: words(path) & wanted for path in files}
        code = sorted(filter(_CODE.search, files), key=lambda p: (-len(named[p]), p.count("/")))
        unread = (
            files[path] for path in code[:_FILES_READ] if files[path].sha not in self._outlines
        )
        self._outlines |= {sha: _outline(data) for sha, data in self._store.read(unread).items()}
        outlines = {
            path: self._outlines.get(entry.sha, _Outline()) for path, entry in files.items()
        }
        spread = Counter(w for p, o in outlines.items() for w in named[p] | (o.words & wanted))
        imported = Counter(name for outline in outlines.values() for name in outline.imports)

        def score(path: str) -> float:
            hits = [*named[path], *named[path], *outlines[path].words & wanted]
            match = sum(math.log(1 + len(files) / spread[word]) for word in hits)
            central = math.log1p(imported[PurePosixPath(path).stem]) * bool(outlines[path].symbols)
            prior = (
                central / 2 + bool(outlines[path].symbols) + ("/" not in path) - (path[0] == ".")
            )
            return (match + prior) * (1 if role(path) == "source" else 0.6)

        rows, used = [], 80
        for path in sorted(files, key=lambda path: (-score(path), path)):
            symbols = sorted(
                outlines[path].symbols, key=lambda s: (not words(s) & wanted, s[0] == "_")
            )
            row = f"{path}: {', '.join(symbols[:_SYMBOLS_SHOWN])}" if symbols else path
            if (used := used + len(row) + 1) > limit:
                break
            rows.append(row)
        rest = [f"({len(files) - len(rows):,} more files)"] * (len(rows) < len(files))
        return "\n".join(["# Files and symbols, most relevant first", *rows, *rest]) if rows else ""


def words(text: str) -> frozenset[str]:
    """The parts of names, without their endings: `roundTotals` matches `rounding total`."""
    parts = re.findall(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}(?![a-z])", text[:4000])
    found = (re.sub(r"(?<=...)(ing|ed|es|s|e)$", "", part.lower()) for part in parts)
    return frozenset(found) - {"the", "and", "for", "fix", "add", "bug", "that", "with", "when"}


def _outline(data: bytes) -> _Outline:
    text = data[:_BYTES_READ].decode(errors="replace")
    symbols = tuple(dict.fromkeys(a or b for a, b in _SYMBOL.findall(text) if a[:2] != "__"))
    imports = frozenset(re.findall(r"\w+", " ".join(_IMPORT.findall(text))))
    return _Outline(symbols, words(" ".join(symbols)), imports)
