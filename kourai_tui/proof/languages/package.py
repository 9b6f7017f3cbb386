"""Which package the user is in, and what it is written in."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

Language = Literal["python", "rust", "go", "node"]

_MARKERS: dict[Language, tuple[str, ...]] = {
    "python": ("pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini"),
    "rust": ("Cargo.toml",),
    "go": ("go.mod",),
    "node": ("package.json",),
}


@dataclass(frozen=True)
class Package:
    """A folder with a manifest. The scripts are those of its `package.json`, if it has one."""

    folder: Path
    language: Language
    test_script: str = ""
    lint_script: str = ""


def find_package(start: Path, root: Path) -> Package:
    """The nearest folder with a manifest, from `start` up to `root`.

    Without one, the project is taken for Python: at `start` if that has tests, or else at `root`.
    """
    for folder in (start, *start.parents):
        for language, names in _MARKERS.items():
            if any((folder / name).is_file() for name in names):
                return Package(
                    folder,
                    language,
                    test_script=_script(folder, "test"),
                    lint_script=_script(folder, "lint"),
                )
        if folder == root:
            break
    has_tests = (start / "tests").is_dir() or any(start.glob("test_*.py"))
    return Package(start if has_tests else root, "python")


def _script(folder: Path, name: str) -> str:
    """A script of the folder's `package.json`; empty if there is none."""
    try:
        manifest: Any = json.loads((folder / "package.json").read_bytes())
        return str(manifest["scripts"][name])
    except (OSError, ValueError, LookupError, TypeError):
        return ""
