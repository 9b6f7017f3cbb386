"""Runs the user's own `ssh` program: once for a command, or as a shell that stays open."""

import asyncio
import codecs
import contextlib
import os
import re
import secrets
import shlex
import shutil
import signal
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from kourai_tui.core.plaintext import inert
from kourai_tui.sandbox import process
from kourai_tui.state import keys
from kourai_tui.state.settings import Settings
from kourai_tui.tools.background import BackgroundJob
from kourai_tui.tools.base import ToolError

MAX_OUTPUT = 30_000
# The first value of an option wins, so neither the config nor the address can turn these off.
_OPTIONS = ("-T", "-oBatchMode=yes", "-oStrictHostKeyChecking=yes", "-oConnectTimeout=15")
_START_SHELL = "sh -c 'command -v bash >/dev/null && exec bash; exec sh'"
_READ_BYTES = 64 * 1024


def command_line(machine: str, settings: Settings) -> list[str]:
    """Return the `ssh` command line for a machine under `[machines]`, up to the remote command."""
    if machine not in settings.machines:
        raise ToolError(
            f"No machine is named {machine!r}. There are: {', '.join(settings.machines) or 'none'}."
        )
    program = shutil.which("ssh")
    if not program:
        raise ToolError("ssh is not on PATH. The user must install the OpenSSH client.")
    try:
        *options, destination = shlex.split(settings.machines[machine]) or [machine]
    except ValueError as error:
        raise ToolError(f"The user must mend `machines.{machine}`: {error}.") from None
    return [program, *_OPTIONS, *options, "--", destination]


async def run(
    argv: list[str], timeout: float, on_output: Callable[[str], None] | None = None
) -> process.Finished:
    """Run an `ssh` command line to its end, outside the sandbox."""
    # Not in the forge, whose files a relative ProxyCommand or IdentityFile would pick up.
    cwd = Path.home() if Path.home().is_dir() else Path("/")
    env = _environment_without_keys()
    return await process.run(argv, cwd=cwd, env=env, timeout=timeout, on_output=on_output)


def _environment_without_keys() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not keys.is_secret_name(name)}


@dataclass(frozen=True)
class ShellResult:
    """What a command did in a `RemoteShell`, and whether the shell can take another."""

    finished: process.Finished
    shell_alive: bool


class RemoteShell:
    """A shell on another machine that keeps its folder and variables between commands."""

    def __init__(self, ssh: list[str]) -> None:
        self._argv = [*ssh, _START_SHELL]
        self._child: asyncio.Future[asyncio.subprocess.Process] = asyncio.Future()
        self._one_at_a_time = asyncio.Lock()

    async def keep_open(self, job: BackgroundJob) -> str:
        """Start the shell and wait for its end. Run as a job, it ends with the session."""
        try:
            child = await asyncio.create_subprocess_exec(
                *self._argv,
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.STDOUT,
                env=_environment_without_keys(),
                start_new_session=True,
            )
        except OSError as error:
            self._child.set_exception(error)
            return "failed"
        self._child.set_result(child)
        try:
            return f"exit {await child.wait()}"
        finally:
            if child.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)
                # A shared connection may hold the pipes open for longer.
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(child.communicate(), timeout=1)

    async def run(
        self, command: str, timeout: float, on_output: Callable[[str], None]
    ) -> ShellResult:
        """Run one command, and read its output up to a random marker that follows it."""
        child = await asyncio.shield(self._child)
        assert child.stdin and child.stdout
        marker = secrets.token_hex(12)
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        output = ""
        try:
            async with self._one_at_a_time, asyncio.timeout(timeout):
                child.stdin.write(_shell_line(command, marker).encode(errors="replace"))
                while chunk := await child.stdout.read(_READ_BYTES):
                    text = decoder.decode(chunk)
                    output += text
                    before_marker = text.partition(marker)[0]
                    on_output(inert(before_marker[-process.LIVE_BYTES :]))
                    if end := re.search(rf"{marker} (?P<code>\d+)\n", output):
                        finished = process.Finished(int(end["code"]), output[: end.start()])
                        return ShellResult(finished, shell_alive=True)
                    # Of a flood, only the start and the end are kept.
                    output = output[:MAX_OUTPUT] + output[MAX_OUTPUT:][-MAX_OUTPUT:]
                finished = process.Finished(await child.wait(), output)
        except TimeoutError:
            finished = process.Finished(-1, output, timed_out=True)
        return ShellResult(finished, shell_alive=False)


def _shell_line(command: str, marker: str) -> str:
    """Return the line that runs the command and then prints the marker and the exit code."""
    # Split by empty quotes, so that `set -v`, which echoes this line, shows no marker.
    half = len(marker) // 2
    split_marker = f"{marker[:half]}''{marker[half:]}"
    # Under `command eval`, a syntax error does not end the shell or swallow the marker.
    return f"command eval {shlex.quote(command)} </dev/null 2>&1; echo {split_marker} $?\n"
