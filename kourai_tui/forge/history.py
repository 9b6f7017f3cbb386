"""The user's own commits and uncommitted work, read with GitPython and never changed."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from kourai_tui.core.plaintext import clip
from kourai_tui.forge.folder import literal
from kourai_tui.state import keys


@dataclass(frozen=True)
class Uncommitted:
    """`status` maps each path to git's two-letter code."""

    status: dict[str, str]
    patch: str


def recent_commits(root: Path, limit: int = 20) -> list[str]:
    return _read(root, "log", f"-{limit}", "--no-show-signature", "--format=%h %s").splitlines()


def status(root: Path) -> dict[str, str]:
    rows = _read(root, "status", "--porcelain", "-z", "-uall", "--no-renames").split("\0")
    return {row[3:]: row[:2] for row in rows if row}


def uncommitted(root: Path, readable: Callable[[str], bool]) -> Uncommitted:
    """The patch holds only the files that are `readable`."""
    changed, patch = status(root), ""
    shown = {path: code for path, code in changed.items() if readable(path)}
    if tracked := [literal(path) for path, code in shown.items() if code != "??"][:1000]:
        # Plumbing, because `git diff` refreshes the index as it goes.
        options = ("-p", "--no-ext-diff", "--no-textconv")
        patch = _read(root, "diff-index", *options, "HEAD", "--", *tracked)
    for path, code in list(shown.items())[:200]:
        new = code == "??" or (code[0] == "A" and f"b/{path}" not in patch)
        if new and (file := root / path).is_file() and not file.is_symlink():
            with file.open("rb") as stream:
                start = stream.read(4000)
            hidden = b"\0" in start or file.name.startswith(".env")
            patch += f"\nnew file {path}\n" + ("" if hidden else start.decode(errors="replace"))
    return Uncommitted(changed, clip(keys.mask(patch), 60_000))


def _read(root: Path, *args: str) -> str:
    if not (root / ".git").exists():
        return ""
    from git import Git

    # GitPython always passes the environment on, so keys are blanked.
    env = {name: "" for name in os.environ if keys.is_secret_name(name)}
    env |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1"}
    quiet = ("core.fsmonitor=false", "filter.lfs.process=", "filter.lfs.required=false")
    command = ["git", *(part for option in quiet for part in ("-c", option)), *args]
    output = Git(root).execute(command, env=env, with_exceptions=False)
    return str(output)
