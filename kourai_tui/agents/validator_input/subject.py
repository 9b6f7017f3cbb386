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

# The words that may stand among the names, as in "please check the file README.md".
_FILLER = re.compile(r"(?i)please|check|screen|verify|review|read|look|at|in|the|and|files?")


@dataclass(frozen=True)
class Subject:
    """A text to validate. With a `diff`, only what that change added counts."""

    source: Source
    diff: FileDiff | None = None

    def is_new(self, line: int, words: str) -> bool:
        """Whether the change wrote these words on this line.

        Words that were only moved, or whose line was edited, are the user's own.
        """
        if not self.diff:
            return True
        pattern = rf"(?<!\w){re.escape(words.lower())}(?!\w)"
        return line in self.diff.touched and not re.search(pattern, self._removed_words)

    @functools.cached_property
    def _removed_words(self) -> str:
        lines = self.diff.removed_lines if self.diff else ()
        return " ".join(" ".join(lines).replace("`", "").lower().split())


def changed(diffs: Sequence[FileDiff], context: OrderContext) -> list[Subject]:
    """The docs and programs that a change added lines to, each limited to what is new."""
    subjects = []
    for diff in diffs:
        if not diff.touched or diff.note:
            continue
        if decoded := document.read(diff.new):
            source = Source(decoded.text, context.relative(diff.path))
            if _is_for_people(diff.path, source):
                subjects.append(Subject(source, diff))
    return subjects


def asked(words: str, context: OrderContext) -> list[Subject]:
    """What `@aidos WORDS` or `@aletheia WORDS` is about. It blocks.

    That is the files that the words name, or else the words themselves. With no words, it is the
    waiting result and the last answer.
    """
    if words.strip():
        return _named_files(words, context) or [Subject(Source(document.Document(words).text))]
    subjects = []
    if waiting := context.forge.waiting:
        subjects += changed(context.forge.waiting_changes(), context)
        subjects += [Subject(Source(commit.text, "<commit>")) for commit in waiting.commits]
    for exchange in reversed(context.memory.exchanges):
        if exchange.answer:
            subjects.append(Subject(Source(exchange.answer, "<answer>")))
            break
    return subjects


def _is_for_people(path: str, source: Source) -> bool:
    """Whether the file is a doc or a program, and neither an agent's prompt nor a test's data."""
    if "prompts" in path.split("/"):
        return False
    file_role = role(path)
    is_test_data = file_role == "test" and re.search("fixtures|data|snapshots", path)
    return file_role == "docs" or (source.is_program and not is_test_data)


def _named_files(words: str, context: OrderContext) -> list[Subject]:
    """The files that the words name. Empty unless they are only names of files or folders."""
    project = context.forge.project
    tip = context.forge.state.tip
    known = project.store.paths(tip)
    paths: list[str] = []
    for word in re.findall(r'"[^"]+"|\S+', words):
        name = word.lstrip("@").strip("\"'`,")
        if not name:
            continue
        found = _files_at(os.path.relpath(project.start / name, project.root), known)
        if not found and not _FILLER.fullmatch(name):
            return []
        paths += found
    subjects = []
    for path in dict.fromkeys(paths):
        if decoded := document.read(project.store.show(tip, path)):
            subjects.append(Subject(Source(decoded.text, context.relative(path))))
    return subjects


def _files_at(path: str, known: Sequence[str]) -> list[str]:
    """The file itself, or the docs and programs in the folder."""
    if path in known:
        return [path]
    prefix = "" if path == "." else f"{path}/"
    return [other for other in known if other.startswith(prefix) and _has_prose(other)]


def _has_prose(path: str) -> bool:
    return role(path) == "docs" or Source("", path).is_program
