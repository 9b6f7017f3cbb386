"""What Aidos and Aletheia are to read: the user's words, files, a change or the last answer."""

import functools
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from kourai_tui.agents.context import OrderContext
from kourai_tui.agents.validator_input import document
from kourai_tui.agents.validator_input.prose import Source
from kourai_tui.forge.diff import FileDiff
from kourai_tui.proof.languages.roles import role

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


def changed(diffs: Sequence[FileDiff], context: OrderContext) -> list[Subject]:
    """The docs and programs among them. A test's data and an agent's prompt are no docs."""
    subjects = []
    for diff in diffs:
        text = document.read(diff.new) if diff.touched and not diff.note else None
        if text and "prompts" not in diff.path.split("/"):
            source = Source(text.text, context.relative(diff.path))
            side = role(diff.path)
            is_data = side == "test" and re.search("fixtures|data|snapshots", diff.path)
            if side == "docs" or (source.is_program and not is_data):
                subjects.append(Subject(source, diff))
    return subjects


def asked(words: str, context: OrderContext) -> list[Subject]:
    """For `@aidos WORDS` and `@aletheia WORDS`. It blocks."""
    if words.strip():
        return _files(words, context) or [Subject(Source(document.Document(words, "utf-8").text))]
    forge, subjects = context.forge, []
    if waiting := forge.waiting:
        subjects += changed(forge.waiting_changes(), context)
        subjects += [Subject(Source(commit.text, "<commit>")) for commit in waiting.commits]
    for exchange in reversed(context.memory.exchanges):
        if exchange.answer:
            return [*subjects, Subject(Source(exchange.answer, "<answer>"))]
    return subjects


def _files(words: str, context: OrderContext) -> list[Subject]:
    """Empty unless the words are nothing but the names of the project's files or folders."""
    forge = context.forge
    known, paths = forge.project.store.paths(forge.state.tip), list[str]()
    for word in re.findall(r'"[^"]+"|\S+', words):
        name = word.lstrip("@").strip("\"'`,")
        path = os.path.relpath(forge.project.start / name, forge.project.root)
        inside = [p for p in known if path == "." or p.startswith(f"{path}/")] * bool(name)
        found = [path] if path in known else [p for p in inside if _has_prose(p)]
        if not found and not _FILLER.fullmatch(name):
            return []
        paths += found
    texts = (
        (p, document.read(forge.project.store.show(forge.state.tip, p)))
        for p in dict.fromkeys(paths)
    )
    return [Subject(Source(text.text, context.relative(path))) for path, text in texts if text]


def _has_prose(path: str) -> bool:
    return role(path) == "docs" or Source("", path).is_program
