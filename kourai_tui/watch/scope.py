"""Lists the folders of a checkout that have to be watched."""

import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from kourai_tui.forge.checkout import Checkout

# How many folders are looked at inside each untracked one.
_MAX_NEW_FOLDERS = 500


def folders_to_watch(root: Path, checkout: Checkout, files: Iterable[str]) -> set[Path]:
    """Return the folders that hold the project's `files`, the empty ones, and git's reflog."""
    folders = {root}
    for name in {os.path.dirname(path) for path in files}:
        while name and root / name not in folders:
            folders.add(root / name)
            name = os.path.dirname(name)
    folders.update(_folders_without_files(root, checkout))
    if reflog := _reflog_folder(checkout):
        folders.add(reflog)
    return folders


def _folders_without_files(root: Path, checkout: Checkout) -> Iterator[Path]:
    """Yield the folders that hold no file yet, and so are in no snapshot."""
    for name in checkout.list_files("--others", "--exclude-standard", "--directory"):
        if not name.endswith("/"):
            continue
        for folder, _, files in itertools.islice(os.walk(root / name), _MAX_NEW_FOLDERS):
            if not files:
                yield Path(folder)


def _reflog_folder(checkout: Checkout) -> Path | None:
    git_dir = os.fsdecode(checkout.ask("rev-parse", "--absolute-git-dir")).strip()
    if not git_dir:
        return None
    # Editors touch the rest of .git all day. It has no logs before the first commit.
    logs = Path(git_dir, "logs")
    return logs if logs.is_dir() else Path(git_dir)
