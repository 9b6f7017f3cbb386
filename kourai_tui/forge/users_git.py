"""Runs git as the user would: with their settings, identity, hooks, filters and signing."""

import contextlib
import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from kourai_tui.core.plaintext import clip
from kourai_tui.forge.errors import GitError

# These would point git at another repository or index than the project's.
_OTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
_MOST_CHARACTERS_QUOTED = 4000


class UsersGit:
    """Git in the user's repository. The methods block.

    Attributes:
        has_terminal: Whether git may ask for a passphrase. Without, it cannot reach the terminal.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self.has_terminal = False
        self._running: subprocess.Popen[bytes] | None = None

    def run(self, *args: str, stdin: bytes = b"", index: Path | None = None) -> bytes:
        """Return git's output. A failure raises `GitError` with the words of git and its hooks."""
        # Files and not pipes, which something that a hook leaves running would keep open.
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            with subprocess.Popen(
                ["git", *args],
                cwd=self.root,
                env=self._environment(index),
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=errors,
                start_new_session=not self.has_terminal,
            ) as process:
                self._running = process
                try:
                    process.communicate(stdin)
                finally:
                    self._running = None
            output.seek(0)
            errors.seek(0)
            if not process.returncode:
                return output.read()
            words = (errors.read() + output.read()).decode(errors="replace").strip()
        if process.returncode < 0:
            words += "\nIt was stopped."
        raise GitError(clip(words.strip(), _MOST_CHARACTERS_QUOTED) or "It gave no reason.")

    def ask(self, *args: str) -> str:
        """The output as a line of text; empty where git fails."""
        try:
            return os.fsdecode(self.run(*args)).strip()
        except GitError:
            return ""

    def stop_commit(self) -> None:
        """From another thread: end a `git commit` that has no terminal, with its hooks."""
        process = self._running
        if process and isinstance(process.args, list) and process.args[1] == "commit":
            with contextlib.suppress(OSError):
                os.killpg(process.pid, signal.SIGTERM)

    def _environment(self, index: Path | None) -> Mapping[str, str]:
        env = {name: value for name, value in os.environ.items() if name not in _OTHER_REPOSITORY}
        if not self.has_terminal:
            env.pop("GPG_TTY", None)  # gpg's agent would draw its prompt there
        if index:
            env["GIT_INDEX_FILE"] = str(index)
        return env
