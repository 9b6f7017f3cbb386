"""`kourai doctor`: names each problem and its fix. It runs none of the project's code."""

import argparse
import asyncio
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from kourai_tui.commands import flags
from kourai_tui.core.errors import KouraiError, explain
from kourai_tui.core.plaintext import inert
from kourai_tui.forge import git
from kourai_tui.proof.languages.package import find_package
from kourai_tui.proof.runners.detect import find_runner
from kourai_tui.providers import models
from kourai_tui.sandbox import environment
from kourai_tui.sandbox.confinement import Sandbox
from kourai_tui.sandbox.workspace import Workspace
from kourai_tui.state import config, paths
from kourai_tui.state.settings import Settings

Finding = tuple[Literal["ok", "note", "PROBLEM"], str]
OLDEST_GIT = (2, 29)


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", metavar="PROVIDER/ID", help="check this model instead")


def run(args: argparse.Namespace) -> int:
    launch, settings = flags.launch(args), Settings()
    try:
        loaded = config.load(launch.start, launch.flags)
        settings, file = loaded.settings, paths.config_file()
        findings: list[Finding] = [("ok", f"{file}{'' if file.exists() else ' (not made yet)'}")]
        findings += [("note", notice) for notice in loaded.notices]
    except KouraiError as error:
        findings = [("PROBLEM", str(error)), ("note", "The checks below use the defaults.")]
    trouble = _print("config", findings)
    for check in (_storage, _model, _git, _tests, _sandbox, _terminal):
        try:
            findings = list(check(launch.start, settings))
        except KouraiError as error:
            findings = [("PROBLEM", str(error))]
        except OSError as error:
            findings = [("PROBLEM", explain(error))]
        trouble |= _print(check.__name__.removeprefix("_"), findings)
    return int(trouble)


def _print(name: str, findings: list[Finding]) -> bool:
    """Whether one of them is a problem."""
    for level, text in findings:
        print(f"{level:<8}{name:<10}{inert(text)}", flush=True)
    return any(level == "PROBLEM" for level, _ in findings)


def _storage(start: Path, settings: Settings) -> Iterator[Finding]:
    folder = paths.data_dir()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        yield "PROBLEM", f"{folder}: {error.strerror}. Set KOURAI_HOME to a folder you can write."
        return
    free = shutil.disk_usage(folder).free
    if free > 500 << 20:
        yield "ok", str(folder)
    else:
        yield "note", f"{folder} has {free >> 20} MB free."


def _model(start: Path, settings: Settings) -> Iterator[Finding]:
    chosen = models.Models(settings)
    if chosen.hint:
        yield "PROBLEM", chosen.hint
        return
    name = chosen.name("techne")
    found = asyncio.run(models.check(name, base_url=settings.base_url, settings=settings))
    key = f", key from {chosen.key_source}" * bool(chosen.key_source)
    yield "ok" if found.ok else "PROBLEM", f"{name}{key}: {found.message}"
    if found.ok and 0 < found.context_window < 8000:
        yield (
            "note",
            f"A context of {found.context_window:,} tokens is tight. Give it 16,000 or more.",
        )


def _git(start: Path, settings: Settings) -> Iterator[Finding]:
    version = git.git(start, "--version").decode().strip()
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_GIT:
        yield "PROBLEM", f"{version} is too old. Install {'.'.join(map(str, OLDEST_GIT))} or newer."
    else:
        yield "ok", version
    if not (paths.project_root(start) / ".git").exists():
        yield "note", "This folder is not a repository. Orders work, but Metis sees no history."


def _tests(start: Path, settings: Settings) -> Iterator[Finding]:
    python = environment.find_python(start, paths.project_root(start), settings.python)
    runner = find_runner(find_package(start, paths.project_root(start)), python, settings)
    if runner.command:
        program = runner.command.split()[0]
        found = shutil.which(program, path=environment.project_env(python, settings)["PATH"])
        missing = f"`{program}` is not on PATH. Install it, or set `test_command`."
        yield ("ok", runner.command) if found or "=" in program else ("PROBLEM", missing)
    elif python.is_relative_to(paths.project_root(start)):  # the project's own: look, do not run
        has = any(python.parent.parent.glob("[lL]ib/**/site-packages/pytest"))
        yield _pytest(python, has)
    else:
        probe = [str(python), "-c", "import pytest"]
        done = subprocess.run(probe, cwd=paths.data_dir().anchor, capture_output=True)
        yield _pytest(python, done.returncode == 0)


def _pytest(python: Path, installed: bool) -> Finding:
    if installed:
        return "ok", f"pytest with {python}"
    return "note", (
        f"{python} has no pytest, so Kourai lends its own (on Python 3.11 or newer). "
        "If that is not the project's interpreter, activate its environment or set `python`."
    )


def _sandbox(start: Path, settings: Settings) -> Iterator[Finding]:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve()
        place = Workspace(root, root, paths.project_root(start), root, dict(os.environ))
        sandbox = Sandbox(place, settings.sandbox)
        if sandbox.available:
            yield "ok", sandbox.name + f" ({sandbox.reason})" * bool(sandbox.reason)
        else:
            yield "note", f"None: {sandbox.reason.rstrip('.')}. Commands are put to you first."


def _terminal(start: Path, settings: Settings) -> Iterator[Finding]:
    columns, rows = shutil.get_terminal_size()
    if not sys.stdout.isatty() or os.environ.get("TERM", "dumb") == "dumb":
        yield "note", "This is not a full terminal. Use -p ORDER or --plain here."
    elif columns < 80 or rows < 24:
        yield "note", f"{columns}x{rows} is small. Portraits need 80x24 or more."
    else:
        full = os.environ.get("COLORTERM") in ("truecolor", "24bit")
        yield "ok", f"{columns}x{rows}, " + ("true colour" if full else "256 colours or fewer")
    if os.environ.get("TMUX"):
        yield "note", "To copy from inside tmux, put `set -g set-clipboard on` in ~/.tmux.conf."
