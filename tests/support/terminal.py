"""Runs the real command in a pseudo-terminal."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import sys
import termios
import time

KOURAI = (sys.executable, "-P", "-m", "kourai_tui")
# Makes the terminal the child's own, so that closing it hangs the child up.
_ADOPT = (
    "import fcntl, os, sys, termios; fcntl.ioctl(0, termios.TIOCSCTTY, 0); "
    "os.execv(sys.argv[1], sys.argv[1:])"
)


class Terminal:
    """`output` is every byte that the program wrote."""

    def __init__(self, cwd, *args, env=None, program=KOURAI, size=(100, 30)):
        self.master, self.slave = pty.openpty()
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", size[1], size[0], 0, 0))
        self.modes = termios.tcgetattr(self.slave)
        self.output = b""
        outside = ("TMUX", "DISPLAY", "WAYLAND_DISPLAY", "TERM_PROGRAM", "COLUMNS", "LINES")
        base = {name: value for name, value in os.environ.items() if name not in outside}
        self.process = subprocess.Popen(
            [sys.executable, "-S", "-c", _ADOPT, *program, *args],
            cwd=cwd,
            env={**base, "TERM": "xterm-256color", "COLORTERM": "truecolor", **(env or {})},
            stdin=self.slave,
            stdout=self.slave,
            stderr=self.slave,
            start_new_session=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.slave)
        self.hang_up()

    def hang_up(self):
        if self.master is not None:
            os.close(self.master)
        self.master = None

    def type(self, text):
        os.write(self.master, text.encode())

    def read(self, seconds=0.05):
        ready = self.master is not None and select.select([self.master], [], [], seconds)[0]
        if ready:
            self.output += os.read(self.master, 1 << 16)
        return bool(ready)

    def see(self, text, since=0, patience=40):
        deadline = time.monotonic() + patience
        while text.encode() not in self.output[since:]:
            assert time.monotonic() < deadline, f"No {text!r} in {self.output[-2000:]!r}"
            since = max(since, len(self.output) - len(text.encode()))
            self.read()

    def end(self, patience=20):
        """Wait for the exit code."""
        deadline = time.monotonic() + patience
        while self.read() or self.process.poll() is None:
            assert time.monotonic() < deadline, f"Still running: {self.output[-2000:]!r}"
            time.sleep(0.01)
        return self.process.returncode
