"""Decides which folders a sandboxed command may write, may only read, and may not see."""

import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

from kourai_tui.sandbox.workspace import Workspace
from kourai_tui.state import paths

Access = Literal["write", "read", "hide"]

KEY_PLACES = (
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".docker",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".git-credentials",
    ".password-store",
    ".vault-token",
    ".bash_history",
    ".zsh_history",
    ".mozilla",
    ".claude",
    ".claude.json",
    ".codex",
    ".cargo/credentials.toml",
    ".cache/huggingface/token",
    ".config/chromium",
    ".config/gcloud",
    ".config/gh",
    ".config/git/credentials",
    ".config/google-chrome",
    ".local/share/keyrings",
    ".local/share/python_keyring",
    "Library/Keychains",
)
CACHES = (".npm", ".cargo/registry", ".cargo/git", "go/pkg", "Library/Caches")
# These caches hold environments that the user runs outside the sandbox.
INSTALLED_IN_CACHE = ("pypoetry/virtualenvs", "pre-commit")


def key_places() -> list[Path]:
    return [_real(Path.home() / name) for name in KEY_PLACES]


def kourai_places() -> list[Path]:
    return [_real(p) for p in (paths.config_dir(), paths.data_dir(), paths.cache_dir())]


def user_cache(workspace: Workspace) -> Path:
    return _real(workspace.env.get("XDG_CACHE_HOME") or Path.home() / ".cache")


def search_paths(workspace: Workspace) -> list[Path]:
    """The folders outside the forge from which commands load programs and modules."""
    names = ("PATH", "PYTHONPATH", "VIRTUAL_ENV", "CONDA_PREFIX")
    entries = (e for name in names for e in workspace.env.get(name, "").split(os.pathsep))
    folders = (Path(entry) for entry in entries if os.path.isabs(entry))
    # What a command can turn into a link must not decide what the next command gets to see.
    own = (workspace.scratch, *([workspace.root] * (workspace.root != workspace.checkout)))
    return [folder for folder in folders if not any(map(folder.is_relative_to, own))]


def plan(
    workspace: Workspace, configured: Iterable[str], writable: Sequence[Path]
) -> list[tuple[Path, Access]]:
    """Existing places, outermost first. The innermost decides; all the rest is read-only."""
    cache, private = user_cache(workspace), kourai_places()
    rules: dict[Path, Access] = {}

    def grant(access: Access, places: Iterable[Path]) -> None:
        rules.update((_real(place), access) for place in places)

    caches = [cache, *(Path.home() / name for name in CACHES)]
    wanted = [*caches, *(Path.home() / os.path.expanduser(name) for name in configured)]
    grant("write", (p for p in wanted if not _real(p).is_relative_to(workspace.checkout)))
    grant("read", (cache / name for name in INSTALLED_IN_CACHE))
    # Kourai itself may be installed in a cache, as it is under uvx.
    for folder in map(_real, [Path(sys.prefix), *search_paths(workspace)]):
        own = any(folder.is_relative_to(p) for p in (workspace.root, workspace.scratch, *writable))
        if not own and any(folder.is_relative_to(p) for p in (cache, *private)):
            grant("read", [folder.parent if (folder.parent / "pyvenv.cfg").exists() else folder])
    grant("hide", [*key_places(), *private])
    grant("read", [workspace.checkout, *_borrowed_objects(workspace.root)])
    grant("write", [workspace.root, workspace.scratch, *writable])
    grant("read", _git_places(workspace.root) + _git_places(workspace.checkout))
    found = [(path, access) for path, access in rules.items() if os.path.exists(path)]
    return sorted(found, key=lambda rule: len(rule[0].parts))


def _git_places(root: Path) -> list[Path]:
    """`.git`, and the folder that it names where it is a file."""
    try:
        named = os.fsdecode((root / ".git").read_bytes()).removeprefix("gitdir:").strip()
    except OSError:
        return [root / ".git"]
    return [root / ".git", *([root / named] if named else [])]


def _borrowed_objects(root: Path) -> list[Path]:
    """The object folders without which `git log` and `git diff` fail in the forge."""
    try:
        lines = os.fsdecode((root / ".git/objects/info/alternates").read_bytes()).splitlines()
    except OSError:
        return []
    return [_real(line) for line in lines if os.path.isabs(line) and _real(line).name == "objects"]


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))
