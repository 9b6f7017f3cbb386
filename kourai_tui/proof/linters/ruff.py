"""Lints and formats Python with ruff, under the project's own settings."""

import asyncio
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kourai_tui.forge.diff import FileDiff
from kourai_tui.forge.forge import Forge
from kourai_tui.forge.store import LINK
from kourai_tui.proof.languages.roles import is_test_file, role
from kourai_tui.proof.linters.findings import (
    Finding,
    LintReport,
    SweepJob,
    introduced_by,
    new_findings,
)
from kourai_tui.proof.linters.ruff_program import (
    Flagged,
    Ruff,
    RuffFailed,
    as_utf8,
    is_a_plain_error,
)
from kourai_tui.proof.linters.silencing import with_hidden_findings
from kourai_tui.proof.trial import Trial
from kourai_tui.state.files import rewrite

PYTHON_SUFFIXES = (".py", ".pyi")
_MANY_FINDINGS = 20
_FIX_PASSES = 5


class RuffLinter:
    """The `Linter` for Python. A project that has not chosen ruff is never restyled unasked."""

    def __init__(self, trial: Trial) -> None:
        self.trial = trial

    async def introduced(self, base: str, tip: str) -> LintReport:
        """The findings that the change brought in, and those that it hides."""
        project = self.trial.project

        async def since_base(tree: str) -> LintReport:
            diffs = await asyncio.to_thread(project.diff, base, tree)
            if not _python_files(diffs):
                return LintReport()
            async with self.trial.files_of(tree) as workspace:
                ruff = Ruff(workspace.root, self.trial.python)
                return await _reported(lambda: _introduced(ruff, diffs))

        return await with_hidden_findings(project, base, tip, since_base)

    async def tidy(self, forge: Forge) -> LintReport:
        """Fix and format the lines that the forge's work touched; report what is left."""
        return await tidy(forge, self.trial.python)

    async def sweep(self, forge: Forge, paths: Sequence[str], job: SweepJob) -> LintReport:
        """Work on whole files or folders of the forge."""
        return await sweep(forge, self.trial.python, paths, job)


async def tidy(forge: Forge, python: Path) -> LintReport:
    """`RuffLinter.tidy` with the ruff that belongs to `python`."""
    return await _reported(lambda: _tidy(Ruff(forge.folder.path, python), forge))


async def sweep(forge: Forge, python: Path, paths: Sequence[str], job: SweepJob) -> LintReport:
    """`RuffLinter.sweep` with the ruff that belongs to `python`."""
    return await _reported(lambda: _sweep(Ruff(forge.folder.path, python), forge, paths, job))


async def _reported(work: Callable[[], LintReport]) -> LintReport:
    """Do blocking work in a thread. A ruff that fails is a problem in the report."""
    try:
        return await asyncio.to_thread(work)
    except RuffFailed as error:
        return LintReport("ruff", problem=str(error))


def _introduced(ruff: Ruff, diffs: Sequence[FileDiff]) -> LintReport:
    """The new findings under the settings in ruff's folder. `diffs` is the whole change."""
    new = [
        each.finding
        for diff in _python_files(diffs)
        if not _may_be_a_sample(ruff.root, diff.path) or ruff.chosen_by_project(diff.path)
        for each in ruff.check_source(diff.path, diff.new)
    ]
    # A file without findings matters only if code has left it, and taken its old findings along.
    flagged_paths = {finding.path for finding in new}
    old = [
        each.finding
        for diff in diffs
        if new and diff.old and diff.path.endswith(PYTHON_SUFFIXES)
        if diff.path in flagged_paths or diff.removed
        for each in ruff.check_source(diff.path, diff.old)
    ]
    notes: tuple[str, ...] = ()
    if ruff.missing_version:
        notes = (f"only plain errors: the project's ruff {ruff.missing_version} is not installed",)
    unlinted = _tests_never_linted(old)
    notes += tuple(
        f"only plain errors in {path}, which is full of old findings" for path in unlinted
    )
    found = introduced_by(diffs, old, new)
    found = [each for each in found if each.path not in unlinted or is_a_plain_error(each)]
    return LintReport("ruff", tuple(found), notes=notes)


def _may_be_a_sample(root: Path, path: str) -> bool:
    """Whether it is the tests' data, like the broken code that a parser is given.

    Its folder is then no package, and holds no test that could import it.
    """
    if role(path) != "test":
        return False
    names = {Path(path).name, *(each.name for each in (root / path).parent.glob("*.py"))}
    return not any(is_test_file(name) or name in ("conftest.py", "__init__.py") for name in names)


def _tests_never_linted(old: Sequence[Finding]) -> list[str]:
    """The test files with so many findings that the project cannot be running ruff on them."""
    counts = Counter(finding.path for finding in old)
    return [path for path in counts if counts[path] >= _MANY_FINDINGS and role(path) == "test"]


def _tidy(ruff: Ruff, forge: Forge) -> LintReport:
    fixed = 0
    for _ in range(_FIX_PASSES):  # one fix can bring another finding to light
        applied = sum(_fix_new_findings(ruff, diff) for diff in _python_files(forge.changes()))
        if not applied:
            break
        fixed += applied
    diffs = _python_files(forge.changes())
    if not diffs and not fixed:
        return LintReport()
    formatted = tuple(diff.path for diff in diffs if _format_touched_lines(ruff, diff))
    return LintReport("ruff", _introduced(ruff, forge.changes()).findings, fixed, formatted)


def _sweep(ruff: Ruff, forge: Forge, asked: Sequence[str], job: SweepJob) -> LintReport:
    paths = [
        path for path in asked if path.endswith(PYTHON_SUFFIXES) or (ruff.root / path).is_dir()
    ]
    if not paths:
        return LintReport()
    # What was brought in from the user's ignored files is not the project's code.
    excluded = forge.state.linked
    found = ruff.check_files(paths, excluded)
    if job in ("lint", "clean_up") and any(each.fix for each in found):
        ruff.fix_files(paths, excluded)
    before = forge.snapshot()
    if job == "format" or (job == "clean_up" and ruff.chosen_by_project(paths[0])):
        ruff.format_files(paths, excluded)
    formatted = forge.project.store.changes(before, forge.snapshot())
    left = ruff.check_files(paths, excluded)
    return LintReport(
        "ruff",
        findings=tuple(each.finding for each in left),
        fixed=max(0, len(found) - len(left)),
        formatted=tuple(change.path for change in formatted),
    )


def _flagged_anew(ruff: Ruff, diff: FileDiff) -> list[Flagged]:
    """The findings that the new version of a file has and the old one had not."""
    now = {each.finding: each for each in ruff.check_source(diff.path, diff.new)}
    had = []
    if now and diff.change.old:
        had = [each.finding for each in ruff.check_source(diff.path, diff.old)]
    return [now[finding] for finding in new_findings(diff, had, list(now))]


@dataclass(frozen=True, order=True)
class _Replacement:
    """New content for the characters from `start` to `end` of a text."""

    start: int
    end: int
    content: str

    def touches(self, other: "_Replacement") -> bool:
        return self.start <= other.end and other.start <= self.end


def _fix_new_findings(ruff: Ruff, diff: FileDiff) -> int:
    """Apply the safe fixes of the introduced findings, and return how many.

    Ruff's own `--fix` would take the file's old findings too.
    """
    fixes = [each.fix for each in _flagged_anew(ruff, diff) if each.fix]
    safe = [fix for fix in fixes if fix["applicability"] == "safe"]
    if not safe or as_utf8(diff.new) != diff.new:
        return 0
    text = diff.new.decode()
    taken: list[_Replacement] = []
    applied = 0
    for replacements in _replacements(text, safe):
        # A fix that meets another is left for the next pass.
        if not any(new.touches(old) for new in replacements for old in taken):
            taken += replacements
            applied += 1
    for replacement in sorted(taken, reverse=True):
        text = text[: replacement.start] + replacement.content + text[replacement.end :]
    rewrite(ruff.root / diff.path, text.encode())
    return applied


def _replacements(text: str, fixes: Sequence[dict[str, Any]]) -> list[list[_Replacement]]:
    """The edits of each fix, with rows and columns turned into offsets in the text."""
    first_start = 1 if text.startswith("\ufeff") else 0
    line_starts = [first_start, *(found.end() for found in re.finditer(r"\r\n?|\n", text))]

    def offset(at: dict[str, int]) -> int:
        if at["row"] > len(line_starts):
            return len(text)
        return line_starts[at["row"] - 1] + at["column"] - 1

    def replacement(edit: dict[str, Any]) -> _Replacement:
        return _Replacement(offset(edit["location"]), offset(edit["end_location"]), edit["content"])

    return [list(map(replacement, fix["edits"])) for fix in fixes]


def _format_touched_lines(ruff: Ruff, diff: FileDiff) -> bool:
    """Format what the change wrote and leave the rest. Returns whether the file changed."""
    if (
        not ruff.chosen_by_project(diff.path)
        or ruff.missing_version
        or as_utf8(diff.new) != diff.new
    ):
        return False
    source = ruff.format_source(diff.path, diff.new)
    if source != diff.new and ruff.format_source(diff.path, diff.old) != diff.old:
        # The file was out of style before, so formatting it whole would touch other lines.
        source = diff.new
        for edit in reversed(diff.edits):
            if edit.new_end > edit.new_start:
                last_column = len(diff.new_lines[edit.new_end - 1]) + 1
                span = f"--range={edit.new_start + 1}-{edit.new_end}:{last_column}"
                source = ruff.format_source(diff.path, source, span)
    if source == diff.new:
        return False
    rewrite(ruff.root / diff.path, source)
    return True


def _python_files(diffs: Sequence[FileDiff]) -> list[FileDiff]:
    """The diffs of Python files that still exist, and are not links."""
    present = (diff for diff in diffs if diff.change.new and diff.change.new.mode != LINK)
    return [diff for diff in present if diff.path.endswith(PYTHON_SUFFIXES)]
