"""What `kourai slop` and `kourai claims` share: reading their input, and printing."""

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
    """Add the arguments that both linters have."""
    add = parser.add_argument
    add("files", nargs="*", metavar="FILE", help="files or folders; - or none for standard input")
    add("--json", action="store_true", help="print the report as one JSON object")
    add("--stdin-name", default="<stdin>", metavar="NAME", help="read standard input as this file")


@dataclass(frozen=True)
class InputText:
    """One text to lint. `path` is None for standard input."""

    name: str
    path: Path | None
    document: Document


@dataclass
class Inputs:
    """The texts that the arguments name. A bad file is reported, and does not stop the rest."""

    names: Sequence[str]
    stdin_name: str
    failed: bool = field(default=False, init=False)

    def __iter__(self) -> Iterator[InputText]:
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
        """Report a file that could not be read or written."""
        self.failed = True
        say(f"kourai: {message}", error=True)

    def exit_code(self, has_findings: bool) -> int:
        """2 if a file could not be read or written, 1 if there are findings, and otherwise 0."""
        if self.failed:
            return 2
        return 1 if has_findings else 0

    def _read(self, name: str, path: Path | None) -> Iterator[InputText]:
        """Yield the one text, or report why there is none."""
        try:
            data = path.read_bytes() if path else sys.stdin.buffer.read()
        except OSError as error:
            self.fail(f"Could not read {name}: {error.strerror}.")
            return
        if decoded := document.read(data):
            yield InputText(name, path, decoded)
        else:
            self.fail(f"{name} is not a text file. Leave it out, or save it as UTF-8.")


def say(text: str, error: bool = False) -> None:
    """Print a text safely, whatever characters it holds. `error` sends it to standard error."""
    stream = sys.stderr if error else sys.stdout
    if isinstance(stream, io.TextIOWrapper):
        # ASCII is what Python reports where no locale is set.
        is_unset = stream.encoding.lower() in ("ascii", "us-ascii", "ansi_x3.4-1968")
        stream.reconfigure(encoding="utf-8" if is_unset else stream.encoding, errors="replace")
    print(inert(text), file=stream)


def _texts_in(folder: Path) -> Iterator[Path]:
    """The docs and programs in a folder, without ignored files and symbolic links."""
    from kourai_tui.agents.claims.project import list_files

    for name in list_files(folder):
        has_prose = Source("", name).syntax not in ("unknown", "data")
        file_name = os.path.basename(name)
        name_tells_type = "." in file_name or file_name.startswith("README")
        if has_prose and name_tells_type and not (folder / name).is_symlink():
            yield folder / name
