"""Hands the terminal to the user's own editor."""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from textual.app import App, SuspendNotSupported

from kourai_tui.core.errors import KouraiError


async def edit(app: App[Any], text: str) -> str:
    """Open the text in `$VISUAL` or `$EDITOR`, and return it as the user saved it."""
    command = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    with tempfile.TemporaryDirectory(prefix="kourai-") as folder:
        path = Path(folder, "draft.md")
        path.write_text(text, encoding="utf-8", errors="replace")
        try:
            with app.suspend():
                problem = _run(command, path)
        except SuspendNotSupported:
            problem = _run(command, path)
        app.refresh(layout=True)
        if problem:
            raise KouraiError(f"The editor `{command}` {problem}. Your text is unchanged.")
        return path.read_text(encoding="utf-8", errors="replace").rstrip("\n")


def _run(command: str, path: Path) -> str:
    """Run the editor on the file. Return what went wrong, or an empty text.

    This blocks on purpose: nothing else may write to the terminal meanwhile.
    """
    try:
        code = subprocess.run([*shlex.split(command), str(path)]).returncode
    except (OSError, ValueError):
        return "could not start; set $EDITOR"
    return f"ended with code {code}" if code else ""
