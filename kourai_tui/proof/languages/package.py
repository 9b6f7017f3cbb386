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
    """`folder` is in the user's checkout; `draft` is its copy, while only that has a manifest."""

    folder: Path
    language: Language
    draft: Path | None = None

    def npm_script(self, name: str) -> str:
        try:
            manifest: Any = json.loads(((self.draft or self.folder) / "package.json").read_bytes())
            return str(manifest["scripts"][name])
        except (OSError, ValueError, LookupError, TypeError):
            return ""


def find_package(start: Path, root: Path) -> Package:
    """The nearest folder with a manifest, from `start` up to `root`."""
    for folder in (start, *start.parents):
        for language, names in _MARKERS.items():
            if any((folder / name).is_file() for name in names):
                return Package(folder, language)
        if folder == root:
            break
    has_tests = (start / "tests").is_dir() or any(start.glob("test_*.py"))
    return Package(start if has_tests else root, "python")
