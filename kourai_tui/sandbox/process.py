"""Runs a child process with bounded output, a time limit and nothing left running afterwards."""

import asyncio
import codecs
import contextlib
import enum
import marshal
import os
import re
import sys
import termios
import time
import tty
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from kourai_tui.core.plaintext import inert
from kourai_tui.sandbox.idleness import Idleness

REAPER = Path(__file__).with_name("reaper.py")
# How often output is reported and the time limit is checked.
TICK_SECONDS = 0.1
# The most output that one report holds.
LIVE_BYTES = 4096
# After this long without output, a command is checked for signs that it waits for keys.
SILENCE_SECONDS = 1.5
_REAPER_EXIT_SECONDS = 3
_READ_BYTES = 64 * 1024
_MAX_FINAL_READS = 256
# How much of the end of the output is searched for a prompt.
_ENDING_BYTES = 400
_TERMINAL_SIZE = (50, 160)
_COMMAND_NOT_FOUND = 127

# Nobody is at the keyboard, so pagers print, and editors and password prompts fail at once.
UNATTENDED = {
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "MANPAGER": "cat",
    "EDITOR": "false",
    "VISUAL": "false",
    "GIT_EDITOR": "false",
    "GIT_TERMINAL_PROMPT": "0",
    "SSH_ASKPASS_REQUIRE": "never",
    "DEBIAN_FRONTEND": "noninteractive",
    "PIP_NO_INPUT": "1",
}
# A question at the very end of the output.
_PROMPT = re.compile(
    r"(?i)(?:(?:pass(?:word|phrase)|username)[^\n]{0,80}:|[\[(]y(?:es)?/no?[^\n]{0,20}[\])][?:]?"
    r"|press (?:any key|enter|return)[^\n]{0,40}) *\Z"
)
# What programs print when they wanted to ask something and could not.
_NO_ANSWER = re.compile(
    r"EOF when reading a line|terminal prompts disabled|a terminal is required"
    r"|problem with the editor|getpass\.py|/dev/tty'?: No such device"
)


@dataclass(frozen=True)
class Finished:
    """How a command ended.

    Attributes:
        code: The exit code. A death by signal N has the code 128 + N.
        output: Its stdout and stderr, merged.
        needs_input: It was stopped, or it failed, because it wanted someone at the keyboard.
        cut: The middle of `output` was left out.
    """

    code: int
    output: str
    timed_out: bool = False
    needs_input: bool = False
    seconds: float = 0.0
    cut: bool = False


class _ReadOutcome(enum.Enum):
    """What one read from a non-blocking descriptor found."""

    DATA = enum.auto()
    NOTHING_YET = enum.auto()
    CLOSED = enum.auto()


class _Capture:
    """Keeps the start and the end of a stream, `limit` bytes in all, in constant memory."""

    def __init__(self, limit: int, noise: re.Pattern[bytes] | None) -> None:
        self._noise = noise
        self._last_byte = b"\n"
        self._head_size = limit // 3
        self._tail_size = limit - self._head_size
        self._head = bytearray()
        self._tail = bytearray()
        self._unreported = bytearray()
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._total = 0
        self.last_output_at = time.monotonic()

    def read(self, fd: int) -> _ReadOutcome:
        """Read one chunk from the descriptor, and keep what belongs to the start or the end."""
        try:
            data = os.read(fd, _READ_BYTES)
        except BlockingIOError:
            return _ReadOutcome.NOTHING_YET
        except OSError:
            return _ReadOutcome.CLOSED
        if not data:
            return _ReadOutcome.CLOSED
        self.last_output_at = time.monotonic()
        if self._noise:
            data = self._without(self._noise, data)
        self._total += len(data)
        room = self._head_size - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[: -self._tail_size]
        self._unreported += data
        del self._unreported[:-LIVE_BYTES]
        return _ReadOutcome.DATA

    def _without(self, noise: re.Pattern[bytes], chunk: bytes) -> bytes:
        """The chunk less its noise. The byte before it shows whether it begins a line."""
        with_context = self._last_byte + chunk
        self._last_byte = chunk[-1:]
        return noise.sub(b"", with_context)[1:]

    def read_rest(self, fd: int) -> None:
        """Read what is left. This is bounded, in case something escaped the reaper and writes."""
        for _ in range(_MAX_FINAL_READS):
            if self.read(fd) is not _ReadOutcome.DATA:
                return

    def take_unreported(self) -> str:
        """Return the newest of the text that has come since the last call."""
        text = self._decoder.decode(bytes(self._unreported))
        self._unreported.clear()
        return text

    def ending(self) -> str:
        """Return the last few lines, as plain text."""
        last = self._head[-_ENDING_BYTES:] + self._tail[-_ENDING_BYTES:]
        return inert(last[-_ENDING_BYTES:].decode(errors="replace"))

    @property
    def dropped(self) -> int:
        """How many bytes were left out of the middle."""
        return self._total - len(self._head) - len(self._tail)

    def text(self) -> str:
        """Return the start and the end, with a note between them if anything was left out."""
        gap = f"\n[... {self.dropped:,} bytes left out ...]\n".encode() if self.dropped else b""
        return (self._head + gap + self._tail).decode(errors="replace")


async def run(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    timeout: float,
    pty: bool = False,
    on_output: Callable[[str], None] | None = None,
    limit: int = 30_000,
    on_start: Callable[[int], None] | None = None,
    idle_seconds: float | None = None,
    noise: re.Pattern[bytes] | None = None,
) -> Finished:
    """Run `argv` to its end. What it left running in the background ends with it.

    Standard input is empty and there is no controlling terminal, so the child can never read
    the user's keys. With `pty` it writes to a terminal, and its output is reduced to plain text.
    `on_output` gets the newest 4 KiB, ten times a second at most. Of the whole output, `limit`
    bytes are kept. Lines that match `noise` need not be; it must look behind for their line break.
    `on_start` gets the id of the process from which all the others descend.
    A command whose processes all sleep for `idle_seconds` has timed out.
    """
    started = time.monotonic()
    capture = _Capture(limit, noise)
    reader, writer = _open_terminal() if pty else os.pipe()
    os.set_blocking(reader, False)
    timed_out = False
    awaits_keys = False

    def report() -> None:
        if on_output and (text := capture.take_unreported()):
            on_output(_as_displayed(text))

    with contextlib.ExitStack() as stack:
        stack.callback(os.close, reader)
        stack.callback(os.close, writer)
        try:
            reaper = await _start_reaper(cwd, output=writer)
        except OSError as error:
            message = f"Could not start {argv[0]} in {cwd}: {error.strerror}."
            return Finished(_COMMAND_NOT_FOUND, message)
        if on_start:
            on_start(reaper.pid)
        assert reaper.stdin
        reaper.stdin.write(_encode_command(argv, env, pty))
        stack.enter_context(_capturing(reader, capture))
        ended = asyncio.ensure_future(reaper.wait())
        idleness = Idleness(reaper.pid)
        try:
            while not timed_out and not awaits_keys:
                done, _ = await asyncio.wait([ended], timeout=TICK_SECONDS)
                if done:
                    break
                report()
                is_stuck = idle_seconds is not None and idleness.seconds() > idle_seconds
                timed_out = is_stuck or time.monotonic() - started > timeout
                awaits_keys = pty and _awaits_keys(writer, capture)
        finally:
            # This tells the reaper to end whatever is still running.
            reaper.stdin.close()
            await asyncio.wait([ended], timeout=_REAPER_EXIT_SECONDS)
        capture.read_rest(reader)
        report()

    code = -1 if reaper.returncode is None else reaper.returncode
    return Finished(
        code=code,
        output=_as_displayed(capture.text()) if pty else capture.text(),
        timed_out=timed_out,
        needs_input=awaits_keys or (code != 0 and _ends_unanswered(capture)),
        seconds=time.monotonic() - started,
        cut=capture.dropped > 0,
    )


async def _start_reaper(cwd: Path, output: int) -> asyncio.subprocess.Process:
    """Start reaper.py, with only the variables that Python needs to load and to decode names."""
    needed = ("LC_", "LANG", "LD_")
    return await asyncio.create_subprocess_exec(
        sys.executable,
        "-I",
        "-S",
        REAPER,
        stdin=asyncio.subprocess.PIPE,
        stdout=output,
        stderr=output,
        cwd=cwd,
        env={name: value for name, value in os.environ.items() if name.startswith(needed)},
        start_new_session=True,
    )


def _encode_command(argv: Sequence[str], env: Mapping[str, str], pty: bool) -> bytes:
    """Return the command and its environment as reaper.py reads them."""
    full_env = {**env, **UNATTENDED}
    if pty:
        full_env |= {"TERM": "dumb", "NO_COLOR": "1"}
    words = [os.fspath(word) for word in argv]
    return marshal.dumps((words, full_env))


@contextlib.contextmanager
def _capturing(fd: int, capture: _Capture) -> Iterator[None]:
    """Have the event loop feed the descriptor's output to `capture`."""
    loop = asyncio.get_running_loop()

    def on_readable() -> None:
        if capture.read(fd) is _ReadOutcome.CLOSED:
            loop.remove_reader(fd)

    loop.add_reader(fd, on_readable)
    try:
        yield
    finally:
        loop.remove_reader(fd)


def _open_terminal() -> tuple[int, int]:
    """Open a pseudo-terminal that does not turn LF into CRLF. Return its two ends, as a pipe's."""
    reader, writer = os.openpty()
    modes = termios.tcgetattr(writer)
    modes[tty.OFLAG] &= ~termios.OPOST
    termios.tcsetattr(writer, termios.TCSANOW, modes)
    termios.tcsetwinsize(writer, _TERMINAL_SIZE)
    return reader, writer


def _awaits_keys(terminal: int, capture: _Capture) -> bool:
    """Whether the command has fallen silent and seems to wait for someone to type."""
    if time.monotonic() - capture.last_output_at <= SILENCE_SECONDS:
        return False
    # Pagers, editors and password prompts turn off line editing or echo before they wait.
    usual = termios.ICANON | termios.ECHO
    local_modes = termios.tcgetattr(terminal)[tty.LFLAG]
    return local_modes & usual != usual or bool(_PROMPT.search(capture.ending()))


def _ends_unanswered(capture: _Capture) -> bool:
    """Whether the output ends in a question, or in a complaint that none could be asked."""
    ending = capture.ending()
    return bool(_PROMPT.search(ending) or _NO_ANSWER.search(ending))


def _as_displayed(text: str) -> str:
    """Return what a terminal would end up showing: no escapes, and a progress bar's last state."""
    return inert("\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n")))
