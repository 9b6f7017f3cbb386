"""What a project's files hold, learnt by reading them and never by running them."""

import functools
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kourai_tui.agents.validator_input.prose import Source
from kourai_tui.forge import git
from kourai_tui.forge.errors import ForgeError
from kourai_tui.state import textfile

_MAX_FILES = 50_000
_MAX_BYTES = 20 << 20
_NOT_OURS = ("node_modules", "__pycache__", "site-packages")
_DEFINES = (
    r"(?m)(?:\b(?:def|class|function|func|fn|struct|enum|interface|trait|type|const|let|var)\s+"
    r"(?:\([^()\n]*\)\s*)?{0}\b|^[ \t]*(?:self\.)?{0}[ \t]*(?::|=(?!=)))"
)


def list_files(root: Path) -> list[str]:
    """The files that git does not ignore; outside a repository, all but hidden folders' ones."""
    try:
        names = git.split(git.git(root, "ls-files", "-zco", "--exclude-standard"))
    except ForgeError:
        names = []
    if names:
        return sorted(name for name in set(names) if os.path.isfile(root / name))
    for folder, inner, files in os.walk(root):
        inner[:] = [name for name in inner if name[0] != "." and name not in _NOT_OURS]
        if "pyvenv.cfg" in files or len(names) > _MAX_FILES:
            inner.clear()
        else:
            paths = (os.path.join(folder, name) for name in files)
            names += [os.path.relpath(path, root) for path in paths if os.path.isfile(path)]
    return sorted(names)


@dataclass
class ProjectFiles:
    """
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
        return list_files(self.root) if self.listed is None else self.listed

    @functools.cached_property
    def folders(self) -> frozenset[str]:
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
        """Empty for what is too large, unreadable or a link that leads out of the project."""
        if path not in self._texts:
            try:
                file = (self.root / path).resolve()
                fit = file.is_relative_to(self.root.resolve()) and file.is_file()
                fit = fit and file.stat().st_size < _MAX_BYTES
                self._texts[path] = textfile.read_text(file) if fit else ""
            except (OSError, RuntimeError):
                self._texts[path] = ""
        return self._texts[path]

    def code(self, path: str) -> str:
        """The file without its comments, which are no evidence for one another."""
        if path not in self._codes:
            source = Source(self.text(path), path)
            self._codes[path] = source.text
            if source.is_program:
                spans = re.finditer("\0+|\n", source.prose)
                self._codes[path] = "".join(source.text[s.start() : s.end()] for s in spans)
        return self._codes[path]

    @functools.cached_property
    def programs(self) -> list[str]:
        return [path for path in self.files if Source("", path).is_program]

    def find(self, name: str, paths: Sequence[str], defined: bool) -> str:
        """`path:line` of the name's definition or, unless `defined`, of any use. Or empty."""
        holding = [path for path in paths if name in self.text(path)]
        word = re.escape(name)
        for pattern in (_DEFINES.format(word), rf"\b{word}\b")[: 2 - defined]:
            for path in holding:
                if found := re.search(pattern, code := self.code(path)):
                    line = code.count("\n", 0, found.end()) + 1
                    return f"{path}:{line}"
        return ""
