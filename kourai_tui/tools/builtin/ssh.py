"""The tools that reach a named machine through the user's own OpenSSH."""

import asyncio
import codecs
import contextlib
import os
import re
import secrets
import shlex
import shutil
import signal
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from pydantic import Field, model_validator

from kourai_tui.core.plaintext import clip, count, inert
from kourai_tui.sandbox import process
from kourai_tui.state import keys
from kourai_tui.state.files import write_atomic
from kourai_tui.state.settings import Settings
from kourai_tui.tools.background import BackgroundJob
from kourai_tui.tools.base import AccessClaim, Args, Reply, ToolError, tool
from kourai_tui.tools.builtin.files import mode_for
from kourai_tui.tools.call import Call
from kourai_tui.tools.network.addressbook import unconfigured

SHARE_BYTES = 100 << 20
OUTPUT = 30_000
# The first value of an option wins, so neither the config nor the address can turn these off.
_OPTIONS = ("-T", "-oBatchMode=yes", "-oStrictHostKeyChecking=yes", "-oConnectTimeout=15")
_SSH_FAILED = 255
_WHOAMI = 'echo "$(id -un)@$(uname -n), $(uname -sm), in $(pwd)"'
_SHELL = "sh -c 'command -v bash >/dev/null && exec bash; exec sh'"


class Connect(Args):
    action: Literal["list", "whoami", "exec", "share"]
    machine: str = ""
    command: str = Field("", max_length=100_000, description="For exec")
    path: str = Field("", description="For share: the file in the project")
    remote_path: str = Field("", description="For share: the file on the machine")
    download: bool = Field(False, description="For share: copy from the machine, not to it")
    timeout: float = Field(0, ge=0, le=3600, description="Seconds")

    @model_validator(mode="after")
    def _complete(self) -> "Connect":
        needs = {"list": (), "exec": ("machine", "command"), "whoami": ("machine",)}
        for name in needs.get(self.action, ("machine", "path", "remote_path")):
            if not getattr(self, name).strip():
                raise ValueError(f"{self.action} needs {name}")
        return self

    def claim(self) -> AccessClaim:
        subject = f"{self.action}:{self.machine}"
        if self.action == "list":
            return AccessClaim("list")
        if self.action == "whoami":
            return AccessClaim(subject, outside=True, configured=True)
        if self.action == "exec":
            return AccessClaim(subject, outside=True, detail=self.command, elsewhere=self.command)
        if self.download:
            detail = f"Copy {self.remote_path} from there to {self.path}"
            return AccessClaim(
                subject, writes=self.path, outside=True, detail=detail, also_ruled_as="write_file"
            )
        detail = f"Copy {self.path} to {self.remote_path} there"
        return AccessClaim(
            subject, reads=self.path, outside=True, detail=detail, also_ruled_as="read_file"
        )


class SshSession(Args):
    machine: str
    command: str = Field("", max_length=100_000)
    close: bool = Field(False, description="End the shell, after the command if there is one")
    timeout: float = Field(0, ge=0, le=3600, description="Seconds")

    def claim(self) -> AccessClaim:
        if not self.command.strip():
            return AccessClaim(f"close:{self.machine}")
        subject, command = f"exec:{self.machine}", self.command
        return AccessClaim(
            subject, outside=True, detail=command, elsewhere=command, also_ruled_as="connect"
        )


@tool(
    "Remote",
    Connect,
    limits="`command_timeout` (120 s) unless given; 30,000 bytes of output; files of 100 MiB.",
    missing=unconfigured,
)
async def connect(call: Call, args: Connect) -> Reply:
    """List the user's machines and agents, or on one machine: see who you are, run a command in
    a new shell, or copy a file."""
    settings = call.shared.settings
    if args.action == "list":
        rows = [f"machine {name}: {address}" for name, address in settings.machines.items()]
        rows += [f"agent {n}: {url}" for n, url in {**settings.peers, **settings.agents}.items()]
        return Reply(keys.mask("\n".join(rows)), count(len(rows), "name"))
    ssh, timeout = _ssh(args.machine, settings), args.timeout or settings.command_timeout
    if args.action == "share":
        return await (_download if args.download else _upload)(call, args, ssh, timeout)
    command = _WHOAMI if args.action == "whoami" else args.command
    return _reply(await _run([*ssh, command], timeout, call.stream), timeout)


@tool(
    "Remote",
    SshSession,
    limits="One shell a machine, counted among the 8 jobs. A timeout or Esc ends it.",
    missing=unconfigured,
)
async def ssh_session(call: Call, args: SshSession) -> Reply:
    """Run a command in a shell on a machine that keeps its folder and variables between calls."""
    jobs, title = call.shared.jobs, f"ssh_session {args.machine}"
    argv = [*_ssh(args.machine, call.shared.settings), _SHELL]
    job = next((job for job in jobs if job.title == title and not job.task.done()), None)
    if not args.command.strip():
        if not args.close:
            raise ToolError("Give a command, or set close.")
        if job:
            await job.stop()
        return Reply("The shell is closed.", "closed")
    if not job:
        job = jobs.start(title, shell := _Shell(argv))
        job.holder = shell
    assert isinstance(job.holder, _Shell)
    timeout, keep = args.timeout or call.shared.settings.command_timeout, False
    try:
        done, alive = await job.holder.run(args.command, timeout, call.stream)
        keep = alive and not args.close
    finally:
        if not keep:
            await job.stop()
    return _reply(done, timeout, " The shell has ended; the next call starts anew." * (not keep))


class _Shell:
    """Lives as a background job, so that it ends with the session."""

    def __init__(self, argv: list[str]) -> None:
        self._argv = argv
        self._child: asyncio.Future[asyncio.subprocess.Process] = asyncio.Future()
        self._turn = asyncio.Lock()

    async def __call__(self, job: BackgroundJob) -> str:
        try:
            child = await asyncio.create_subprocess_exec(
                *self._argv,
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.STDOUT,
                env=_environment(),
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
                    await asyncio.wait_for(child.communicate(), 1)

    async def run(
        self, command: str, timeout: float, hear: Callable[[str], None]
    ) -> tuple[process.Finished, bool]:
        """What the command did, and whether the shell can take another."""
        child, mark, output = await asyncio.shield(self._child), secrets.token_hex(12), ""
        assert child.stdin and child.stdout
        # Under `command eval`, a syntax error does not end the shell or swallow the mark.
        line = f"command eval {shlex.quote(command)} </dev/null 2>&1; "
        line += f"echo {mark[:12]}''{mark[12:]} $?\n"  # split, so that `set -v` shows no mark
        decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        try:
            async with self._turn, asyncio.timeout(timeout):
                child.stdin.write(line.encode(errors="replace"))
                while chunk := await child.stdout.read(1 << 16):
                    output += (news := decode(chunk))
                    hear(inert(news.partition(mark)[0][-process.LIVE_BYTES :]))
                    if end := re.search(rf"{mark} (\d+)\n", output):
                        return process.Finished(int(end[1]), output[: end.start()]), True
                    output = output[:OUTPUT] + output[OUTPUT:][-OUTPUT:]
                return process.Finished(await child.wait(), output), False
        except TimeoutError:
            return process.Finished(-1, output, timed_out=True), False


async def _upload(call: Call, args: Connect, ssh: list[str], timeout: float) -> Reply:
    if not call.path.is_file():
        raise ToolError(f"{call.shown} is not a file. Pack a folder with tar first.")
    if (size := call.path.stat().st_size) > SHARE_BYTES:
        raise ToolError(f"{call.shown} is over {SHARE_BYTES >> 20} MiB.")
    # The size shows a copy that was cut off, which then replaces nothing.
    script = (
        'f=$1; [ -d "$f" ] && f=$f/$2; t=$f.kourai-$$; '
        '{ [ ! -f "$f" ] || cp -p -- "$f" "$t"; } && cat >"$t" && [ $(wc -c <"$t") -eq $3 ] '
        '&& mv -f -- "$t" "$f" || { rm -f -- "$t"; exit 1; }'
    )
    words = ("sh", "-c", script, "sh", _from_home(args.remote_path), call.path.name, str(size))
    done = await _run(_redirected("<", call.path, [*ssh, shlex.join(words)]), timeout)
    if done.code or done.timed_out:
        return _reply(done, timeout)
    return Reply(f"Copied {call.shown} to {args.machine}:{args.remote_path}.", count(size, "byte"))


async def _download(call: Call, args: Connect, ssh: list[str], timeout: float) -> Reply:
    if os.path.lexists(call.path):
        raise ToolError(f"{call.shown} exists. Choose another path, or delete it first.")
    source = _from_home(args.remote_path)
    if call.floor.is_secret(call.shared.workspace.root / source.lstrip("/")):
        raise ToolError(f"{args.remote_path} may hold secrets, so it is off limits.")
    command = shlex.join(("head", "-c", str(SHARE_BYTES + 1), "--", source))
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, "file")
        done = await _run(_redirected(">", draft, [*ssh, command]), timeout)
        if done.code or done.timed_out:
            return _reply(done, timeout)
        if (size := draft.stat().st_size) > SHARE_BYTES:
            raise ToolError(f"{args.remote_path} is over {SHARE_BYTES >> 20} MiB.")
        mode = mode_for(call.path)
        await asyncio.to_thread(lambda: write_atomic(call.path, draft.read_bytes(), mode))
    return Reply(f"Copied {args.machine}:{args.remote_path} to {call.shown}.", count(size, "byte"))


def _from_home(path: str) -> str:
    """A login starts in the home folder, and a quoted `~` would not be expanded."""
    return "." if path == "~" else path.removeprefix("~/") or "."


def _redirected(sign: str, file: Path, argv: list[str]) -> list[str]:
    return ["/bin/sh", "-c", f'f=$1; shift; exec "$@" {sign}"$f"', "sh", str(file), *argv]


def _ssh(machine: str, settings: Settings) -> list[str]:
    if machine not in settings.machines:
        raise ToolError(
            f"No machine is named {machine!r}. There are: {', '.join(settings.machines) or 'none'}."
        )
    if not (program := shutil.which("ssh")):
        raise ToolError("ssh is not on PATH. The user must install the OpenSSH client.")
    try:
        *options, destination = shlex.split(settings.machines[machine]) or [machine]
    except ValueError as error:
        raise ToolError(f"The user must mend `machines.{machine}`: {error}.") from None
    return [program, *_OPTIONS, *options, "--", destination]


def _environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not keys.is_secret_name(name)}


async def _run(
    argv: list[str], timeout: float, hear: Callable[[str], None] | None = None
) -> process.Finished:
    # Not in the forge, whose files a relative ProxyCommand or IdentityFile would pick up.
    place = Path.home() if Path.home().is_dir() else Path("/")
    return await process.run(argv, cwd=place, env=_environment(), timeout=timeout, on_output=hear)


def _reply(done: process.Finished, timeout: float, more: str = "") -> Reply:
    summary, advice = f"exit {done.code}", ""
    if done.timed_out:
        summary, advice = f"timed out after {timeout:g} s", " It may still be running there."
    elif done.code == _SSH_FAILED and "Host key verification failed" in done.output:
        summary = "host key not verified"
        advice = " The user must check the key, by running ssh to this machine themselves."
    elif done.code == _SSH_FAILED and "Permission denied (" in done.output:
        summary, advice = "login refused", " No password can be typed here: the user needs a key."
    output = keys.mask(inert(clip(done.output, OUTPUT))).rstrip()
    ok = not (done.code or done.timed_out)
    return Reply(f"{output}\n[{summary}.{advice}{more}]".lstrip("\n"), summary, ok)
