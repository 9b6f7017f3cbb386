"""What the two linters read and print: files, folders or standard input."""

import argparse
import io
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kourai_tui.agents.validator_input import document
from kourai_tui.agents.validator_input.document import Document
from kourai_tui.agents.validator_input.prose import Source
from kourai_tui.core.errors import ConfigError
from kourai_tui.core.plaintext import inert


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="*", metavar="FILE", help="files or folders; - or none for standard input")
    add("--json", action="store_true", help="print the report as one JSON object")
    add("--stdin-name", default="<stdin>", metavar="NAME", help="read standard input as this file")


@dataclass
class Inputs:
    """Yields each text's name, its file and its content. One bad file does not stop the rest."""

    names: Sequence[str]
    stdin_name: str
    failed: bool = field(default=False, init=False)

    def __iter__(self) -> Iterator[tuple[str, Path | None, Document]]:
        if not self.names and (sys.stdin is None or sys.stdin.isatty()):
            raise ConfigError("Name the files to check, or pipe a text in.")
        for name in dict.fromkeys(self.names or ["-"]):
            if name == "-":
                yield from self._read(self.stdin_name, None)
            elif os.path.isdir(name):
                for path in _texts_in(Path(name)):
                    yield from self._read(str(path), path)
            else:
                yield from self._read(name, Path(name))

    def fail(self, message: str) -> None:
        self.failed = True
        say(f"kourai: {message}", error=True)

    def exit_code(self, findings: bool) -> int:
        return 2 if self.failed else int(findings)

    def _read(self, name: str, path: Path | None) -> Iterator[tuple[str, Path | None, Document]]:
        try:
            data = path.read_bytes() if path else sys.stdin.buffer.read()
        except OSError as error:
            self.fail(f"Could not read {name}: {error.strerror}.")
            return
        if found := document.read(data):
            yield name, path, found
        else:
            self.fail(f"{name} is not a text file. Leave it out, or save it as UTF-8.")


def say(text: str, error: bool = False) -> None:
    stream = sys.stderr if error else sys.stdout
    if isinstance(stream, io.TextIOWrapper):
        is_unset = stream.encoding.lower() in ("ascii", "us-ascii", "ansi_x3.4-1968")
        stream.reconfigure(encoding="utf-8" if is_unset else stream.encoding, errors="replace")
    print(inert(text), file=stream)


def _texts_in(folder: Path) -> Iterator[Path]:
    from kourai_tui.agents.claims.project import list_files

    for name in list_files(folder):
        known = Source("", name).syntax not in ("unknown", "data")
        named = "." in os.path.basename(name) or os.path.basename(name).startswith("README")
        if known and named and not (folder / name).is_symlink():
            yield folder / name
