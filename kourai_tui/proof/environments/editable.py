"""Keeps a built environment from holding a stale copy of the project's own Python code."""

import csv
import json
import os
from pathlib import Path
from urllib.parse import unquote, urlparse


def make_local_packages_editable(venv: Path, source: Path) -> None:
    """Replace each package that was copied in from a folder of `source` by a path to that folder.

    `sitecustomize` then leads the path to the private copy, as for any editable install.
    """
    for origin_file in venv.glob("lib/*/site-packages/*.dist-info/direct_url.json"):
        folder = _copied_from(origin_file)
        metadata = origin_file.parent
        site = metadata.parent
        if not folder or not folder.is_relative_to(source) or site.resolve() != site:
            continue
        with (metadata / "RECORD").open(newline="") as record:
            installed = [(site / row[0]).resolve() for row in csv.reader(record) if row]
        for file in installed:
            if file.is_relative_to(site) and not file.is_relative_to(metadata):
                file.unlink(missing_ok=True)
                _remove_empty_folders(file.parent)
        code = folder / "src" if (folder / "src").is_dir() else folder
        path_file = site / f"{metadata.stem}.pth"
        path_file.unlink(missing_ok=True)
        path_file.write_text(f"{code}\n")


def _copied_from(origin_file: Path) -> Path | None:
    """The folder that a package was installed from, unless it is editable or from an archive."""
    try:
        origin = json.loads(origin_file.read_bytes())
        if origin["dir_info"].get("editable"):
            return None
        return Path(unquote(urlparse(origin["url"]).path))
    except (ValueError, LookupError, TypeError, AttributeError):
        return None


def _remove_empty_folders(folder: Path) -> None:
    """An empty one would be imported as a namespace package."""
    if folder.is_dir() and not any(folder.iterdir()):
        os.removedirs(folder)
