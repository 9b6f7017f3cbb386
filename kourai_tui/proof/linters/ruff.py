"""Checks and formats Python with ruff, under the project's own settings."""

import asyncio
import json
import os
import re
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from kourai_tui.forge.diff import FileDiff
from kourai_tui.forge.forge import Forge
from kourai_tui.forge.store import LINK
from kourai_tui.proof.linters.findings import Finding, LintReport, new_findings
from kourai_tui.state.files import write_atomic

# Where a project has not chosen ruff, only its real errors count, and nothing is restyled.
_ERRORS_ONLY = ("--select", "E9,F")
_FIX_PASSES = 5


class RuffFailed(Exception):
    pass


class Ruff:
    def __init__(self, forge: Forge, python: Path) -> None:
        self.forge = forge
        self.root = forge.folder.path
        own = python.with_name("ruff")
        self._program = str(own) if own.exists() and "shims" not in own.parts else ""
        self._checked: dict[tuple[str, bytes], list[dict[str, Any]]] = {}

    async def introduced(self, diffs: Sequence[FileDiff], base: str, tip: str) -> LintReport:
        return await self._report(self._introduced, _python(diffs))

    async def tidy(self) -> LintReport:
        return await self._report(self._tidy)

    async def sweep(self, paths: Sequence[str], *, fix: bool, restyle: bool | None) -> LintReport:
        return await self._report(self._sweep, paths, fix, restyle)

    async def _report(self, work: Callable[..., LintReport], *args: Any) -> LintReport:
        try:
            return await asyncio.to_thread(work, *args)
        except RuffFailed as error:
            return LintReport("ruff", problem=str(error))

    def _introduced(self, diffs: Sequence[FileDiff]) -> LintReport:
        found = [finding for diff in diffs for finding, _ in self._new_in(diff)]
        return LintReport("ruff" if diffs else "", tuple(found))

    def _tidy(self) -> LintReport:
        fixed = 0
        for _ in range(_FIX_PASSES):
            applied = sum(self._fix(diff) for diff in _python(self.forge.changes()))
            fixed += applied
            if not applied:
                break
        diffs = _python(self.forge.changes())
        formatted = tuple(diff.path for diff in diffs if self._format(diff))
        left = self._introduced(_python(self.forge.changes()) if formatted else diffs)
        return LintReport("ruff" if diffs or fixed else "", left.findings, fixed, formatted)

    def _sweep(self, paths: Sequence[str], fix: bool, restyle: bool | None) -> LintReport:
        paths = [p for p in paths if p.endswith((".py", ".pyi")) or (self.root / p).is_dir()]
        if not paths:
            return LintReport()
        # What was brought in from the user's ignored files is not the project's code.
        scope = [f"--config=extend-exclude={json.dumps(list(self.forge.ledger.furnished))}"]
        scope = [*scope * bool(self.forge.ledger.furnished), "--", *paths]
        check = ("check", "--output-format=json", *self._rules(paths[0]))
        found = self._rows(*check, "--no-fix", *scope)
        if fix and any(row["fix"] for row in found):
            self._run(*check, "--fix", "--no-unsafe-fixes", *scope)
        before = self.forge.snapshot()
        if restyle or (restyle is None and self.chosen_by_project(paths[0])):
            self._run("format", *scope, tolerate=True)
        formatted = tuple(c.path for c in self.forge.store.changes(before, self.forge.snapshot()))
        left = self._rows(*check, "--no-fix", *scope)
        findings = tuple(_finding(os.path.relpath(row["filename"], self.root), row) for row in left)
        return LintReport("ruff", findings, max(0, len(found) - len(left)), formatted)

    def chosen_by_project(self, path: str) -> bool:
        for folder in (self.root / path / "_").parents:
            if not folder.is_relative_to(self.root):
                break
            if (folder / "ruff.toml").is_file() or (folder / ".ruff.toml").is_file():
                return True
            for name, sign in (
                ("pyproject.toml", b"[tool.ruff"),
                (".pre-commit-config.yaml", b"ruff"),
            ):
                if (folder / name).is_file() and sign in (folder / name).read_bytes():
                    return True
        return False

    def _rules(self, path: str) -> tuple[str, ...]:
        return () if self.chosen_by_project(path) else ("--isolated", *_ERRORS_ONLY)

    def _new_in(self, diff: FileDiff) -> list[tuple[Finding, Any]]:
        """Each introduced finding, with ruff's fix for it."""
        now = {_finding(diff.path, row): row["fix"] for row in self._check(diff.path, diff.new)}
        old = self._check(diff.path, diff.old) if now and diff.change.old else []
        had = [_finding(diff.path, row) for row in old]
        return [(finding, now[finding]) for finding in new_findings(diff, had, list(now))]

    def _check(self, path: str, source: bytes) -> list[dict[str, Any]]:
        if (path, source) not in self._checked:
            options = ("--output-format=json", "--no-fix", f"--stdin-filename={path}")
            rows = self._rows("check", *options, *self._rules(path), stdin=_as_utf8(source))
            self._checked[path, source] = rows
        return self._checked[path, source]

    def _fix(self, diff: FileDiff) -> int:
        """Apply the safe fixes of introduced findings. `--fix` would also take the old ones."""
        fixes = [fix for _, fix in self._new_in(diff) if fix and fix["applicability"] == "safe"]
        if not fixes or _as_utf8(diff.new) != diff.new:
            return 0
        text = diff.new.decode()
        starts = [
            int(text.startswith("\ufeff")),
            *(m.end() for m in re.finditer(r"\r\n?|\n", text)),
        ]

        def offset(at: dict[str, int]) -> int:
            return (
                starts[at["row"] - 1] + at["column"] - 1 if at["row"] <= len(starts) else len(text)
            )

        taken: list[tuple[int, int, str]] = []
        applied = 0
        for fix in fixes:
            edits = [
                (offset(e["location"]), offset(e["end_location"]), e["content"])
                for e in fix["edits"]
            ]
            if all(end < a or start > b for start, end, _ in edits for a, b, _ in taken):
                taken += edits
                applied += 1
        for start, end, content in sorted(taken, reverse=True):
            text = text[:start] + content + text[end:]
        self._save(diff.path, text.encode())
        return applied

    def _format(self, diff: FileDiff) -> bool:
        if not self.chosen_by_project(diff.path) or _as_utf8(diff.new) != diff.new:
            return False
        source = self._formatted(diff.path, diff.new)
        if source != diff.new and self._formatted(diff.path, diff.old) != diff.old:
            source = diff.new
            for edit in reversed(diff.edits):
                if edit.new_end > edit.new_start:
                    width = len(diff.new_lines[edit.new_end - 1])
                    span = f"--range={edit.new_start + 1}-{edit.new_end}:{width + 1}"
                    source = self._formatted(diff.path, source, span)
        if source != diff.new:
            self._save(diff.path, source)
        return source != diff.new

    def _formatted(self, path: str, source: bytes, *options: str) -> bytes:
        name = f"--stdin-filename={path}"
        return self._run("format", name, *options, stdin=source, tolerate=True) or source

    def _save(self, path: str, source: bytes) -> None:
        write_atomic(self.root / path, source, (self.root / path).stat().st_mode & 0o7777)

    def _rows(self, *args: str, stdin: bytes = b"") -> list[dict[str, Any]]:
        try:
            rows: list[dict[str, Any]] = json.loads(self._run(*args, stdin=stdin) or b"[]")
        except ValueError:
            raise RuffFailed(f"{self._program} gave no report that can be read") from None
        return rows

    def _run(self, verb: str, *args: str, stdin: bytes = b"", tolerate: bool = False) -> bytes:
        try:
            if not self._program:
                from ruff import find_ruff_bin  # type: ignore[import-untyped]

                self._program = find_ruff_bin()
            command = [self._program, verb, "--no-cache", "--force-exclude", "--quiet", *args]
            env = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
            done = subprocess.run(
                command, cwd=self.root, env=env, input=stdin, capture_output=True, timeout=120
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise RuffFailed(f"ruff could not run ({error})") from error
        if done.returncode not in (0, 1) and not tolerate:
            said = " ".join(done.stderr.decode(errors="replace").split())
            raise RuffFailed(said.replace(f"{self.root}/", "")[:300])
        return done.stdout if done.returncode in (0, 1) else b""


def _python(diffs: Sequence[FileDiff]) -> list[FileDiff]:
    present = (diff for diff in diffs if diff.change.new and diff.change.new.mode != LINK)
    return [diff for diff in present if diff.path.endswith((".py", ".pyi"))]


def _as_utf8(source: bytes) -> bytes:
    return source.decode(errors="replace").encode()


def _finding(path: str, row: dict[str, Any]) -> Finding:
    at = row["location"]
    return Finding(path, at["row"], at["column"], row["code"] or "invalid-syntax", row["message"])
