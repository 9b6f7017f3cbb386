"""What a project's files hold, learnt by reading them and never by running them."""

import functools
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kourai_tui.agents.validator_input.masks import CODE
from kourai_tui.agents.validator_input.prose import Source
from kourai_tui.forge import git
from kourai_tui.forge.errors import ForgeError
from kourai_tui.state import textfile

_MAX_FILES = 50_000
_MAX_BYTES = 20 << 20
_SKIPPED_FOLDERS = ("node_modules", "__pycache__", "site-packages")
# The name `{0}` after a keyword, as in `def total` or `func (c Cart) total`, or being assigned to.
_DEFINITION = (
    r"(?m)(?:\b(?:def|class|function|func|fn|struct|enum|interface|trait|type|const|let|var)\s+"
    r"(?:\([^()\n]*\)\s*)?{0}\b|^[ \t]*(?:self\.)?{0}[ \t]*(?::|=(?!=)))"
)


def list_files(root: Path) -> list[str]:
    """List the files that git does not ignore, sorted and relative to `root`.

    Outside a repository, list all but those of hidden folders and installed packages.
    """
    try:
        names = git.split(git.git(root, "ls-files", "-zco", "--exclude-standard"))
    except ForgeError:
        names = []
    if not names:
        return sorted(_walk(root))
    return sorted(name for name in set(names) if os.path.isfile(root / name))


def _walk(root: Path) -> list[str]:
    names: list[str] = []
    for folder, subfolders, files in os.walk(root):
        if "pyvenv.cfg" in files or len(names) > _MAX_FILES:
            subfolders.clear()
            continue
        subfolders[:] = [
            name for name in subfolders if not name.startswith(".") and name not in _SKIPPED_FOLDERS
        ]
        paths = (os.path.join(folder, name) for name in files)
        names += [os.path.relpath(path, root) for path in paths if os.path.isfile(path)]
    return names


@dataclass
class ProjectFiles:
    """The project that claims are checked against. Each file is read once.

    Attributes:
        start: The folder that relative paths start in; by default, the root.
        python: The project's interpreter, or the setting that names it.
        before: The old text of each file that the change in question edited or deleted.
        listed: The project's files, where the caller already knows them.
    """

    root: Path
    start: Path | None = None
    python: Path | str = ""
    before: Mapping[str, str] = field(default_factory=dict)
    listed: Sequence[str] | None = None
    _texts: dict[str, str] = field(default_factory=dict)
    _codes: dict[str, str] = field(default_factory=dict)

    @functools.cached_property
    def files(self) -> Sequence[str]:
        """Every file's path, relative to the root."""
        return list_files(self.root) if self.listed is None else self.listed

    @functools.cached_property
    def folders(self) -> frozenset[str]:
        """The bare names of all the folders, at any depth."""
        return frozenset(part for path in self.files for part in path.split("/")[:-1])

    @functools.cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in self.files:
            found.setdefault(os.path.basename(path), []).append(path)
        return found

    def locate(self, name: str, beside: str = "") -> list[str]:
        """The files that `name` may mean, in a text that lies at `beside`."""
        start = self.start or self.root
        for folder in (start / os.path.dirname(beside), start, self.root):
            path = os.path.relpath(folder / name, self.root)
            if not path.startswith("../") and os.path.exists(self.root / path):
                return [path]
        alike = self._by_name.get(os.path.basename(name), ())
        return [path for path in alike if path.endswith(f"/{name}")]

    def text(self, path: str) -> str:
        """A file's text. Empty if it is too large, unreadable or a link out of the project."""
        if path not in self._texts:
            self._texts[path] = self._read(path)
        return self._texts[path]

    def _read(self, path: str) -> str:
        try:
            file = (self.root / path).resolve()
            is_ours = file.is_relative_to(self.root.resolve()) and file.is_file()
            if is_ours and file.stat().st_size < _MAX_BYTES:
                return textfile.read_text(file)
        except (OSError, RuntimeError):  # a loop of links raises the latter
            pass
        return ""

    def code(self, path: str) -> str:
        """A file's text without its comments, which are no evidence for one another."""
        if path not in self._codes:
            self._codes[path] = _without_comments(Source(self.text(path), path))
        return self._codes[path]

    @functools.cached_property
    def programs(self) -> list[str]:
        """The paths of the files that hold code."""
        return [path for path in self.files if Source("", path).is_program]

    def find(self, name: str, paths: Sequence[str], defined: bool) -> str:
        """Return `path:line` of the name's definition or, unless `defined`, of any use of it.

        Empty if none of the files has it.
        """
        holding = [path for path in paths if name in self.text(path)]
        word = re.escape(name)
        patterns = [_DEFINITION.format(word)]
        if not defined:
            patterns.append(rf"\b{word}\b")
        for pattern in patterns:
            for path in holding:
                code = self.code(path)
                if found := re.search(pattern, code):
                    line = code.count("\n", 0, found.end()) + 1
                    return f"{path}:{line}"
        return ""


def _without_comments(source: Source) -> str:
    """Keep what the prose masks, which is the code, and every line break."""
    if not source.is_program:
        return source.text
    spans = re.finditer(f"{CODE}+|\n", source.prose)
    return "".join(source.text[span.start() : span.end()] for span in spans)
