"""What Aidos and Aletheia are to read: the user's words, files, a change or the last answer."""

import functools
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from kourai_tui.agents import document
from kourai_tui.agents.bench import Bench
from kourai_tui.agents.prose import Source
from kourai_tui.core import cast
from kourai_tui.forge.diff import FileDiff
from kourai_tui.proof.languages.roles import role

VALIDATORS = ("aidos", "aletheia")
_FILLER = re.compile(r"(?i)(please|check|screen|verify|review|read|look|at|in|the|and|files?)?")


@dataclass(frozen=True)
class Subject:
    """`diff` limits it to what a change added."""

    source: Source
    diff: FileDiff | None = None

    def is_new(self, line: int, words: str) -> bool:
        """Words that were only moved, or whose line was edited, are the user's own."""
        if not self.diff:
            return True
        pattern = rf"(?<!\w){re.escape(words.lower())}(?!\w)"
        return line in self.diff.touched and not re.search(pattern, self._removed)

    @functools.cached_property
    def _removed(self) -> str:
        lines = self.diff.removed_lines if self.diff else ()
        return " ".join(" ".join(lines).replace("`", "").lower().split())


def changed(diffs: Sequence[FileDiff], bench: Bench) -> list[Subject]:
    """The docs and programs among them. A test's data and an agent's prompt are no docs."""
    subjects = []
    for diff in diffs:
        text = document.read(diff.new) if diff.touched and not diff.note else None
        if text and "prompts" not in diff.path.split("/"):
            source = Source(text.text, bench.relative(diff.path))
            side = role(diff.path)
            is_data = side == "test" and re.search("fixtures|data|snapshots", diff.path)
            if side == "docs" or (source.is_program and not is_data):
                subjects.append(Subject(source, diff))
    return subjects


def asked(words: str, bench: Bench) -> list[Subject]:
    """For `@aidos WORDS` and `@aletheia WORDS`. It blocks."""
    if words.strip():
        return _files(words, bench) or [Subject(Source(document.Document(words, "utf-8").text))]
    forge, subjects = bench.forge, []
    if waiting := forge.waiting:
        subjects += changed(forge.diff(forge.ledger.base, forge.ledger.tip), bench)
        subjects += [Subject(Source(commit.text, "<commit>")) for commit in waiting.commits]
    for exchange in reversed(bench.memory.exchanges):
        is_hers = cast.addressee(exchange.order)[0] in VALIDATORS
        if exchange.outcome and not is_hers and not exchange.order.startswith("!"):
            answer = exchange.outcome.removesuffix(waiting.text if waiting else "")
            return [*subjects, Subject(Source(answer.partition("\nAletheia: ")[0], "<answer>"))]
    return subjects


def _files(words: str, bench: Bench) -> list[Subject]:
    """Empty unless the words are nothing but the names of the project's files or folders."""
    forge = bench.forge
    known, paths = forge.store.paths(forge.ledger.tip), list[str]()
    for word in re.findall(r'"[^"]+"|\S+', words):
        name = word.lstrip("@").strip("\"'`,")
        path = os.path.relpath(forge.start / name, forge.checkout.path)
        inside = [p for p in known if path == "." or p.startswith(f"{path}/")] * bool(name)
        found = [path] if path in known else [p for p in inside if _has_prose(p)]
        if not found and not _FILLER.fullmatch(name):
            return []
        paths += found
    texts = (
        (p, document.read(forge.store.show(forge.ledger.tip, p))) for p in dict.fromkeys(paths)
    )
    return [Subject(Source(text.text, bench.relative(path))) for path, text in texts if text]


def _has_prose(path: str) -> bool:
    return role(path) == "docs" or Source("", path).is_program
