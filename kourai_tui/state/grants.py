"""What the user has granted one project at the preflight's card. It adds to their settings."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from kourai_tui.state import files, paths

VERSION = 1
FILE_NAME = "grants.json"
# The dotted name of a setting that is a list, and the values that it gains.
Grants = Mapping[str, Sequence[str | int]]


def load(root: Path) -> Grants:
    """What the project at `root` has been granted."""
    # Finding the project's folder loads a hash library, which most starts can do without.
    if not any(paths.data_dir().glob(f"projects/*/{FILE_NAME}")):
        return {}
    granted: Grants = files.read_json(_file(root), VERSION).get("granted", {})
    return granted


def add(root: Path, more: Grants) -> None:
    """Grant the project these values too."""
    with files.locked(_file(root)):
        granted = dict(load(root))
        for name, values in more.items():
            granted[name] = list(dict.fromkeys([*granted.get(name, ()), *values]))
        files.write_json(_file(root), VERSION, {"granted": granted})


def revoke(root: Path) -> None:
    """Take back all that the project was granted."""
    _file(root).unlink(missing_ok=True)


def _file(root: Path) -> Path:
    return paths.project_dir(root) / FILE_NAME
