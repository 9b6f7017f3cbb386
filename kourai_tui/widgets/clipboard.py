"""Copies text by every way that may reach the user's clipboard."""

import contextlib
import os
import shutil
import subprocess
import threading
from typing import Any

from textual.app import App

# Each clipboard program, after the environment variable that says it has somewhere to copy to.
_PROGRAMS = (
    ("TMUX", ("tmux", "load-buffer", "-w", "-")),
    ("WAYLAND_DISPLAY", ("wl-copy",)),
    ("DISPLAY", ("xclip", "-selection", "clipboard")),
    ("TERM_PROGRAM", ("pbcopy",)),
    ("WSL_DISTRO_NAME", ("clip.exe",)),
)


def copy(app: App[Any], text: str) -> None:
    """Put text on the clipboard, without waiting.

    The terminal code OSC 52 crosses SSH, but tmux and some terminals drop it, so the system's own
    clipboard programs are run too.
    """
    data = text.encode(errors="replace")
    app.copy_to_clipboard(data.decode())
    if not app.is_headless:
        threading.Thread(target=_run_programs, args=(data,), daemon=True).start()


def _run_programs(data: bytes) -> None:
    for variable, argv in _PROGRAMS:
        if os.environ.get(variable) and shutil.which(argv[0]):
            with contextlib.suppress(OSError, subprocess.SubprocessError):
                quiet = subprocess.DEVNULL
                subprocess.run(argv, input=data, stdout=quiet, stderr=quiet, timeout=5)
