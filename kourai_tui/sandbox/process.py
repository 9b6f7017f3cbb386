"""Runs a child process with bounded output, a time limit and nothing left running afterwards."""

import asyncio
import codecs
import contextlib
import marshal
import os
import re
import sys
import termios
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from kourai_tui.core.plaintext import inert

REAPER = Path(__file__).with_name("reaper.py")
TICK = 0.1
LIVE_BYTES = 4096
SILENCE = 1.5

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
_PROMPT = re.compile(
    r"(?i)(?:(?:pass(?:word|phrase)|username)[^\n]{0,80}:|[\[(]y(?:es)?/no?[^\n]{0,20}[\])][?:]?"
    r"|press (?:any key|enter|return)[^\n]{0,40}) *\Z"
)
_NO_ANSWER = re.compile(
    r"EOF when reading a line|terminal prompts disabled|a terminal is required"
    r"|problem with the editor|getpass\.py|/dev/tty'?: No such device"
)


@dataclass(frozen=True)
class Finished:
    """`output` merges stdout and stderr; with `cut`, its middle is left out.

    A death by signal N has the code 128 + N.
    """

    code: int
    output: str
    timed_out: bool = False
    needs_input: bool = False
    seconds: float = 0.0
    cut: bool = False


class _Capture:
    """Keeps the start and the end of a stream, in constant memory."""

    def __init__(self, limit: int) -> None:
        self._head_size = limit // 3
        self._tail_size = limit - self._head_size
        self._head, self._tail, self._live = bytearray(), bytearray(), bytearray()
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._total = 0
        self.heard = time.monotonic()

    def read(self, fd: int) -> bool | None:
        """Take one chunk: True if there was one, None if there is none yet, False at the end."""
        try:
            data = os.read(fd, 1 << 16)
        except BlockingIOError:
            return None
        except OSError:
            return False
        self._total += len(data)
        self.heard = time.monotonic()
        room = self._head_size - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[: -self._tail_size]
        self._live += data
        del self._live[:-LIVE_BYTES]
        return bool(data)

    def news(self) -> str:
        text = self._decoder.decode(bytes(self._live))
        self._live.clear()
        return text

    def ending(self) -> str:
        return inert((self._head[-400:] + self._tail[-400:])[-400:].decode(errors="replace"))

    @property
    def missing(self) -> int:
        return self._total - len(self._head) - len(self._tail)

    def text(self) -> str:
        gap = f"\n[... {self.missing:,} bytes left out ...]\n".encode() if self.missing else b""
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
) -> Finished:
    """Run `argv` to its end. What it left running in the background ends with it.

    Standard input is empty and there is no controlling terminal, so the child can never read
    the user's keys. With `pty` it writes to a terminal, and its output is reduced to plain text.
    `on_output` gets the newest 4 KiB, ten times a second at most.
    """
    started, capture = time.monotonic(), _Capture(limit)
    loop = asyncio.get_running_loop()
    env = {**env, **UNATTENDED, **({"TERM": "dumb", "NO_COLOR": "1"} if pty else {})}
    reader, writer = _terminal() if pty else os.pipe()
    os.set_blocking(reader, False)

    def take() -> None:
        if capture.read(reader) is False:
            loop.remove_reader(reader)

    def report() -> None:
        if on_output and (news := capture.news()):
            on_output(_plain(news))

    with contextlib.ExitStack() as stack:
        stack.callback(os.close, reader)
        stack.callback(os.close, writer)
        try:
            reaper = await asyncio.create_subprocess_exec(
                *(sys.executable, "-I", "-S", REAPER),
                stdin=asyncio.subprocess.PIPE,
                stdout=writer,
                stderr=writer,
                cwd=cwd,
                env={k: v for k, v in os.environ.items() if k.startswith(("LC_", "LANG", "LD_"))},
                start_new_session=True,
            )
        except OSError as error:
            return Finished(127, f"Could not start {argv[0]} in {cwd}: {error.strerror}.")
        assert reaper.stdin
        reaper.stdin.write(marshal.dumps(([os.fspath(word) for word in argv], env)))
        loop.add_reader(reader, take)
        stack.callback(loop.remove_reader, reader)
        ended = asyncio.ensure_future(reaper.wait())
        timed_out = waiting = False
        try:
            while not (timed_out or waiting or (await asyncio.wait([ended], timeout=TICK))[0]):
                report()
                now = time.monotonic()
                timed_out = now - started > timeout
                waiting = pty and now - capture.heard > SILENCE and _awaits_keys(writer, capture)
        finally:
            reaper.stdin.close()
            await asyncio.wait([ended], timeout=3)
        # Bounded, in case something that escaped the reaper is still writing.
        for _ in range(256):
            if not capture.read(reader):
                break
        report()

    code = -1 if reaper.returncode is None else reaper.returncode
    ending = capture.ending()
    unanswered = code != 0 and bool(_PROMPT.search(ending) or _NO_ANSWER.search(ending))
    output = _plain(capture.text()) if pty else capture.text()
    seconds = time.monotonic() - started
    return Finished(code, output, timed_out, waiting or unanswered, seconds, bool(capture.missing))


def _terminal() -> tuple[int, int]:
    reader, writer = os.openpty()
    modes = termios.tcgetattr(writer)
    modes[1] &= ~termios.OPOST
    termios.tcsetattr(writer, termios.TCSANOW, modes)
    termios.tcsetwinsize(writer, (50, 160))
    return reader, writer


def _awaits_keys(terminal: int, capture: _Capture) -> bool:
    """Pagers, editors and password prompts turn off line editing or echo before they wait."""
    usual = termios.ICANON | termios.ECHO
    changed = termios.tcgetattr(terminal)[3] & usual != usual
    return bool(changed or _PROMPT.search(capture.ending()))


def _plain(text: str) -> str:
    """What a terminal would end up showing: no escapes, and a progress bar's last state only."""
    return inert("\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n")))
