"""Where tools and test runs work: the folders and the environment."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Workspace:
    """The folders and the variables that a project's commands and file tools work with.

    All paths are absolute and resolved. With `--in-place`, `root` is the checkout.

    Attributes:
        root: The top of the forge. Nothing outside it may be read or written by a file tool.
        cwd: Where commands and relative paths start: `root`, or the subfolder the user is in.
        checkout: The top of the user's own working copy.
        scratch: A folder of Kourai's that commands may write to; it is never part of a result.
        env: The whole environment of a project command: the project's interpreter comes first
            on PATH, and neither Kourai's virtual environment nor any secret is in it, but for
            those that `pass_env` grants.
        installs: Whether a package manager runs here. It may read the user's logins to
            registries, and may not write to their caches.
    """

    root: Path
    cwd: Path
    checkout: Path
    scratch: Path
    env: Mapping[str, str]
    installs: bool = False
