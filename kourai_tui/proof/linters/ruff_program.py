"""Runs the ruff program in one folder, and reads what it prints."""

import functools
import json
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kourai_tui.proof.linters.findings import Finding

# Where a project has not chosen ruff, a change answers only for code that cannot work: bad syntax,
# misplaced statements and undefined names. Whoever asks for lint also hears of unused names.
_PLAIN_ERRORS = ("E9", "F7", "F82")
_ERRORS_ONLY = ("--isolated", "--select", ",".join(_PLAIN_ERRORS))
_LIKELY_MISTAKES = ("--isolated", "--select", "E9,F")
_SYNTAX_ERROR = "invalid-syntax"
# Later versions turn on more by default, which a project that names no rules may never have met.
_DEFAULTS_OF_ANY_VERSION = ("E4", "E7", "E9", "F4", "F5", "F6", "F7", "F8", "F9", _SYNTAX_ERROR)
_CHOOSES_RULES = re.compile(rb"\b(select|extend)[\"']? *=")
# A pinned version in a requirement, in ruff's settings, in a lock file or in pre-commit's settings.
_PIN = re.compile(
    rb"""(?:\bruff ?== ?|(?<=\n)required-version ?= ?["']=*(?=0\.)|name = "ruff"\s+version = "|"""
    rb"""ruff-pre-commit\S*\s+(?:#.*\s+)*rev: *["']?(?:\w+["']? +# frozen: )?v?)(\d+\.\d+\.\d+)"""
)
_FILES_WITH_PINS = (
    *("ruff.toml", ".ruff.toml", "pyproject.toml", "uv.lock", "poetry.lock"),
    *("*requirements*.txt", "requirements/*.txt", ".pre-commit-config.yaml"),
)
_SETTINGS_FILES = ("ruff.toml", ".ruff.toml")
_SIGNS_OF_USE = {"pyproject.toml": b"[tool.ruff", ".pre-commit-config.yaml": b"ruff"}
_TIMEOUT_SECONDS = 120
# Ruff exits with 1 where it ran and found something.
_RAN = (0, 1)


class RuffFailed(Exception):
    """Ruff could not run, or its report could not be read."""


@dataclass(frozen=True)
class Flagged:
    """A finding, with ruff's JSON for its fix if there is one."""

    finding: Finding
    fix: dict[str, Any] | None


class Ruff:
    """The ruff beside the project's `python`, or else Kourai's own. Every method blocks.

    Paths are from `root`, whose files give ruff its settings.
    """

    def __init__(self, root: Path, python: Path) -> None:
        self.root = root
        beside_python = python.with_name("ruff")
        is_usable = beside_python.exists() and "shims" not in beside_python.parts
        self._program = str(beside_python) if is_usable else ""
        self._is_projects_own = is_usable
        self._checked: dict[tuple[str, bytes], list[Flagged]] = {}

    @functools.cached_property
    def missing_version(self) -> str:
        """The version that the project pins, if only Kourai's own ruff is here and is another.

        That one may know rules, and a style, that the project never chose.
        """
        if self._is_projects_own:
            return ""
        files = (file for pattern in _FILES_WITH_PINS for file in sorted(self.root.glob(pattern)))
        for file in files:
            if file.is_file() and (pin := _PIN.search(b"\n" + file.read_bytes())):
                is_the_same = pin[1] in self._call("--version").stdout.split()
                return "" if is_the_same else pin[1].decode()
        return ""

    def chosen_by_project(self, path: str) -> bool:
        """Whether the project has set ruff up for this file or folder."""
        return self._settings_for(path) is not None

    def _settings_for(self, path: str) -> bytes | None:
        """The nearest file that sets ruff up for this file or folder."""
        target = self.root / path
        signs = dict.fromkeys(_SETTINGS_FILES, b"") | _SIGNS_OF_USE
        for folder in (target, *target.parents):
            if not folder.is_relative_to(self.root):
                break
            for name, sign in signs.items():
                if (folder / name).is_file() and sign in (content := (folder / name).read_bytes()):
                    return content
        return None

    def check_source(self, path: str, source: bytes) -> list[Flagged]:
        """The findings in `source`, as if it were the file at `path`."""
        if (path, source) not in self._checked:
            self._checked[path, source] = self._check_source(path, as_utf8(source))
        return self._checked[path, source]

    def _check_source(self, path: str, source: bytes) -> list[Flagged]:
        def check(*rules: str) -> list[Flagged]:
            rows = self._check("--no-fix", f"--stdin-filename={path}", *rules, stdin=source)
            return [_flagged(path, row) for row in rows]

        settings = self._settings_for(path)
        if settings is None:
            return check(*_ERRORS_ONLY)
        if not self.missing_version:
            found = check()
            if self._is_projects_own or _CHOOSES_RULES.search(settings):
                return found
            return [
                each for each in found if each.finding.code.startswith(_DEFAULTS_OF_ANY_VERSION)
            ]
        try:
            found = check()
        except RuffFailed:  # the settings are for the other version
            return check(*_ERRORS_ONLY)
        return [each for each in found if is_a_plain_error(each.finding)]

    def check_files(self, paths: list[str], excluded: tuple[str, ...]) -> list[Flagged]:
        """The findings in these files and folders."""
        rows = self._check(*self._rules(paths[0]), "--no-fix", *_scope(paths, excluded))
        return [_flagged(os.path.relpath(row["filename"], self.root), row) for row in rows]

    def fix_files(self, paths: list[str], excluded: tuple[str, ...]) -> None:
        """Apply every safe fix in these files and folders."""
        self._check(*self._rules(paths[0]), "--fix", "--no-unsafe-fixes", *_scope(paths, excluded))

    def format_files(self, paths: list[str], excluded: tuple[str, ...]) -> None:
        """Format these files and folders, passing over what cannot be parsed."""
        self._run("format", *_scope(paths, excluded))

    def format_source(self, path: str, source: bytes, *options: str) -> bytes:
        """`source` formatted, or as it is if it cannot be parsed."""
        done = self._run("format", f"--stdin-filename={path}", *options, stdin=source)
        return done.stdout if done.returncode in _RAN and done.stdout else source

    def _rules(self, path: str) -> tuple[str, ...]:
        return () if self.chosen_by_project(path) else _LIKELY_MISTAKES

    def _check(self, *args: str, stdin: bytes = b"") -> list[dict[str, Any]]:
        done = self._run("check", "--output-format=json", *args, stdin=stdin)
        if done.returncode not in _RAN:
            said = " ".join(done.stderr.decode(errors="replace").split())
            raise RuffFailed(said.replace(f"{self.root}/", "")[:300])
        try:
            rows: list[dict[str, Any]] = json.loads(done.stdout or b"[]")
        except ValueError:
            raise RuffFailed(f"{self._program} gave no report that can be read") from None
        return rows

    def _run(self, verb: str, *args: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        return self._call(verb, "--no-cache", "--force-exclude", "--quiet", *args, stdin=stdin)

    def _call(self, *args: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        try:
            if not self._program:
                from ruff import find_ruff_bin  # type: ignore[import-untyped]

                self._program = find_ruff_bin()
            return subprocess.run(
                [self._program, *args],
                cwd=self.root,
                env={name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ},
                input=stdin,
                capture_output=True,
                timeout=_TIMEOUT_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise RuffFailed(f"ruff could not run ({error})") from error


def is_a_plain_error(finding: Finding) -> bool:
    """Whether it is a syntax error or an undefined name, which no project would allow."""
    return finding.code.startswith((*_PLAIN_ERRORS, _SYNTAX_ERROR))


def as_utf8(source: bytes) -> bytes:
    """The source with a replacement mark for each byte that is not UTF-8, which ruff refuses."""
    return source.decode(errors="replace").encode()


def _scope(paths: list[str], excluded: tuple[str, ...]) -> list[str]:
    if not excluded:
        return ["--", *paths]
    return [f"--config=extend-exclude={json.dumps(excluded)}", "--", *paths]


def _flagged(path: str, row: dict[str, Any]) -> Flagged:
    at = row["location"]
    code = row["code"] or _SYNTAX_ERROR
    return Flagged(Finding(path, at["row"], at["column"], code, row["message"]), row["fix"])
