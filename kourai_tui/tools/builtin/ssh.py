"""The tools that reach a named machine through the user's own OpenSSH."""

import asyncio
import os
import shlex
import tempfile
from pathlib import Path
from typing import Literal

from pydantic import Field, model_validator

from kourai_tui.core.plaintext import clip, count, inert
from kourai_tui.sandbox import process
from kourai_tui.state import keys
from kourai_tui.state.files import write_atomic
from kourai_tui.state.settings import Settings
from kourai_tui.tools.agent_groups import REMOTE_USERS
from kourai_tui.tools.base import AccessClaim, Args, Reply, ToolError, tool
from kourai_tui.tools.call import Call
from kourai_tui.tools.filesystem.textfile import mode_for
from kourai_tui.tools.network import openssh
from kourai_tui.tools.network.addressbook import unconfigured

SHARE_MIB = 100
SHARE_BYTES = SHARE_MIB * 1024 * 1024
# The exit code of ssh itself when it cannot connect or log in.
_SSH_FAILED = 255
_WHOAMI = 'echo "$(id -un)@$(uname -n), $(uname -sm), in $(pwd)"'
# Saves its input as $1, or as $1/$2 where $1 is a folder. The size in $3 shows a copy that was
# cut off, which then replaces nothing.
_RECEIVE_FILE = (
    'f=$1; [ -d "$f" ] && f=$f/$2; t=$f.kourai-$$; '
    '{ [ ! -f "$f" ] || cp -p -- "$f" "$t"; } && cat >"$t" && [ $(wc -c <"$t") -eq $3 ] '
    '&& mv -f -- "$t" "$f" || { rm -f -- "$t"; exit 1; }'
)
_REQUIRED_FOR_ACTION = {
    "list": (),
    "whoami": ("machine",),
    "exec": ("machine", "command"),
    "share": ("machine", "path", "remote_path"),
}


class Connect(Args):
    """The arguments of `connect`."""

    action: Literal["list", "whoami", "exec", "share"]
    machine: str = ""
    command: str = Field("", max_length=100_000, description="For exec")
    path: str = Field("", description="For share: the file in the project")
    remote_path: str = Field("", description="For share: the file on the machine")
    download: bool = Field(False, description="For share: copy from the machine, not to it")
    timeout: float = Field(0, ge=0, le=3600, description="Seconds")

    @model_validator(mode="after")
    def _check_required(self) -> "Connect":
        for name in _REQUIRED_FOR_ACTION[self.action]:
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
            return AccessClaim(
                subject, outside=True, detail=self.command, remote_command=self.command
            )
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
    """The arguments of `ssh_session`."""

    machine: str
    command: str = Field("", max_length=100_000)
    close: bool = Field(False, description="End the shell, after the command if there is one")
    timeout: float = Field(0, ge=0, le=3600, description="Seconds")

    def claim(self) -> AccessClaim:
        if not self.command.strip():
            return AccessClaim(f"close:{self.machine}")
        return AccessClaim(
            f"exec:{self.machine}",
            outside=True,
            detail=self.command,
            remote_command=self.command,
            also_ruled_as="connect",
        )


@tool(
    "Remote",
    Connect,
    agents=REMOTE_USERS,
    limits="`command_timeout` (120 s) unless given; 30,000 bytes of output; files of 100 MiB.",
    missing=unconfigured,
)
async def connect(call: Call, args: Connect) -> Reply:
    """List the user's machines and agents, or on one machine: see who you are, run a command in
    a new shell, or copy a file."""
    settings = call.shared.settings
    if args.action == "list":
        return _list_machines_and_agents(settings)
    ssh = openssh.command_line(args.machine, settings)
    timeout = args.timeout or settings.command_timeout
    if args.action == "share" and args.download:
        return await _download(call, args, ssh, timeout)
    if args.action == "share":
        return await _upload(call, args, ssh, timeout)
    command = _WHOAMI if args.action == "whoami" else args.command
    done = await openssh.run([*ssh, command], timeout, on_output=call.stream)
    return _reply(done, timeout)


@tool(
    "Remote",
    SshSession,
    agents=REMOTE_USERS,
    limits="One shell a machine, counted among the 8 jobs. A timeout or Esc ends it.",
    missing=unconfigured,
)
async def ssh_session(call: Call, args: SshSession) -> Reply:
    """Run a command in a shell on a machine that keeps its folder and variables between calls."""
    ssh = openssh.command_line(args.machine, call.shared.settings)
    jobs = call.shared.jobs
    title = f"ssh_session {args.machine}"
    job = next((job for job in jobs if job.title == title and not job.task.done()), None)
    if not args.command.strip():
        if not args.close:
            raise ToolError("Give a command, or set close.")
        if job:
            await job.stop()
        return Reply("The shell is closed.", "closed")
    if not job:
        shell = openssh.RemoteShell(ssh)
        job = jobs.start(title, shell.keep_open)
        job.handle = shell
    assert isinstance(job.handle, openssh.RemoteShell)
    timeout = args.timeout or call.shared.settings.command_timeout
    stays_open = False
    try:
        result = await job.handle.run(args.command, timeout, on_output=call.stream)
        stays_open = result.shell_alive and not args.close
    finally:
        if not stays_open:
            await job.stop()
    note = "" if stays_open else " The shell has ended; the next call starts anew."
    return _reply(result.finished, timeout, note)


def _list_machines_and_agents(settings: Settings) -> Reply:
    agents = {**settings.peers, **settings.agents}
    rows = [f"machine {name}: {address}" for name, address in settings.machines.items()]
    rows += [f"agent {name}: {url}" for name, url in agents.items()]
    return Reply(keys.mask("\n".join(rows)), count(len(rows), "name"))


async def _upload(call: Call, args: Connect, ssh: list[str], timeout: float) -> Reply:
    if not call.path.is_file():
        raise ToolError(f"{call.shown_path} is not a file. Pack a folder with tar first.")
    size = call.path.stat().st_size
    if size > SHARE_BYTES:
        raise ToolError(f"{call.shown_path} is over {SHARE_MIB} MiB.")
    target = _relative_to_home(args.remote_path)
    command = shlex.join(("sh", "-c", _RECEIVE_FILE, "sh", target, call.path.name, str(size)))
    done = await openssh.run(_redirected([*ssh, command], "<", call.path), timeout)
    if done.code or done.timed_out:
        return _reply(done, timeout)
    text = f"Copied {call.shown_path} to {args.machine}:{args.remote_path}."
    return Reply(text, count(size, "byte"))


async def _download(call: Call, args: Connect, ssh: list[str], timeout: float) -> Reply:
    if os.path.lexists(call.path):
        raise ToolError(f"{call.shown_path} exists. Choose another path, or delete it first.")
    source = _relative_to_home(args.remote_path)
    # The remote name is judged as if it were in the forge, so `.env` and `.ssh/` are refused.
    if call.floor.is_secret(call.shared.workspace.root / source.lstrip("/")):
        raise ToolError(f"{args.remote_path} may hold secrets, so it is off limits.")
    command = shlex.join(("head", "-c", str(SHARE_BYTES + 1), "--", source))
    with tempfile.TemporaryDirectory() as folder:
        received = Path(folder, "file")
        done = await openssh.run(_redirected([*ssh, command], ">", received), timeout)
        if done.code or done.timed_out:
            return _reply(done, timeout)
        size = received.stat().st_size
        if size > SHARE_BYTES:
            raise ToolError(f"{args.remote_path} is over {SHARE_MIB} MiB.")
        mode = mode_for(call.path)
        await asyncio.to_thread(lambda: write_atomic(call.path, received.read_bytes(), mode))
    text = f"Copied {args.machine}:{args.remote_path} to {call.shown_path}."
    return Reply(text, count(size, "byte"))


def _relative_to_home(path: str) -> str:
    """Drop a leading `~`. Quoted, it would not be expanded, and a login starts there anyway."""
    if path in ("~", "~/"):
        return "."
    return path.removeprefix("~/")


def _redirected(argv: list[str], operator: Literal["<", ">"], file: Path) -> list[str]:
    """Return a command line that runs `argv` with its input or output connected to `file`."""
    return ["/bin/sh", "-c", f'f=$1; shift; exec "$@" {operator}"$f"', "sh", str(file), *argv]


def _reply(done: process.Finished, timeout: float, note: str = "") -> Reply:
    """Return the output and how the command ended, with advice where ssh itself failed."""
    summary = f"exit {done.code}"
    advice = ""
    if done.timed_out:
        summary = f"timed out after {timeout:g} s"
        advice = " It may still be running there."
    elif done.code == _SSH_FAILED and "Host key verification failed" in done.output:
        summary = "host key not verified"
        advice = " The user must check the key, by running ssh to this machine themselves."
    elif done.code == _SSH_FAILED and "Permission denied (" in done.output:
        summary = "login refused"
        advice = " No password can be typed here: the user needs a key."
    output = keys.mask(inert(clip(done.output, openssh.MAX_OUTPUT))).rstrip()
    ok = done.code == 0 and not done.timed_out
    return Reply(f"{output}\n[{summary}.{advice}{note}]".lstrip("\n"), summary, ok)
