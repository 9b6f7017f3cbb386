"""Reads a failure's output for what no experiment may safely supply."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from kourai_tui.core.plaintext import without_volatile
from kourai_tui.proof.preflight.lacks import Lack
from kourai_tui.sandbox.confinement import TMPDIR_NAME
from kourai_tui.state import paths

_ERROR_LINE = re.compile(r"(?i)error|exception|panic|fail|refused|denied|not found")
_REFUSED = re.compile(r"(?i)connection refused|ECONNREFUSED|Connect call failed|error 111\b")
_FAILED_CHECK = re.compile(r"(E +)?(assert |AssertionError)")
_HUNG_UP = re.compile(
    r"(?i)reset by peer|ECONNRESET|broken pipe|EPIPE|socket hang up|disconnected"
    r"|closed (the )?connection|connection (was )?closed|other side closed"
)
_PORT = re.compile(r"(?:\bport[ =]|(?:localhost|127\.0\.0\.1|::1\]?)(?::|', ))(\d{2,5})\b")
_NO_NETWORK = re.compile(
    r"(?i)network is unreachable|ENETUNREACH|failure in name resolution|EAI_AGAIN"
    r"|could not resolve host|failed to lookup address|dial tcp: lookup"
)
_READ_ONLY = re.compile(r"(?i)read-only file system|EROFS")
_OTHER_MOUNT = re.compile(rf"(?i)(?=.*cross-device link).*{TMPDIR_NAME}")
_NOT_FOUND = re.compile(r"(?i)no such file or directory|ENOENT")
_PATH = re.compile(r"""['"`]((?:/|\.\./)[^'"`\n]+)['"`]|(?<=\s)((?:/|\.\./)[^\s'"`:]+)""")
_NOT_INSTALLED = re.compile(
    r"No module named '(\w+)'|Cannot find (?:module|package) '([^'./][^']*)'"
    r"|: ([\w.-]+): (?:command )?not found"
)


def error_lines(output: str) -> list[str]:
    """The lines of a failure that say what went wrong, without the source that is quoted there."""
    rows = output.strip().splitlines()
    marked_by_pytest = [row for row in rows if row.startswith("E ")]
    return marked_by_pytest or [row for row in rows if _ERROR_LINE.search(row)] or rows


def gist(output: str) -> str:
    """What went wrong, in a form that two runs of the same failure share.

    Its lines are sorted, since steps that run side by side report in any order.
    """
    errors = "\n".join(sorted(without_volatile(row.strip()) for row in error_lines(output)))
    # Which error a client gets from a decoy depends on how far it had come with sending.
    return "the other end hung up" if _HUNG_UP.search(errors) else errors


def is_refusal(output: str) -> bool:
    """Whether it failed to connect to something."""
    return bool(_REFUSED.search(output))


def crosses_mounts(output: str) -> bool:
    """Whether it failed to rename or link a file to or from the sandbox's temporary folder."""
    return any(map(_OTHER_MOUNT.match, error_lines(output)))


def lacks_in(
    output: str, *, cwd: Path, checkout: Path, listening: tuple[int, ...], closed_network: bool
) -> Iterator[Lack]:
    """What the failure's own words say is lacking.

    Args:
        cwd: The folder of the checkout that corresponds to where the tests ran.
        listening: The closed ports on which something on this machine answers.
    """
    for row in error_lines(output):
        if found := _NOT_INSTALLED.search(row):
            yield Lack("package", found[1] or found[2] or found[3])
        if closed_network and _NO_NETWORK.search(row):
            yield Lack("network")
        if _READ_ONLY.search(row):
            yield from (_to_write(path, checkout) for path in _paths(row, cwd))
        elif _NOT_FOUND.search(row):
            yield from (Lack("hidden", str(path)) for path in _paths(row, cwd) if _is_hidden(path))
    errors = "\n".join(error_lines(output))
    if closed_network and is_refusal(errors):
        ports = _PORT.findall(errors)
        answering = [port for port in ports if int(port) in listening]
        if answering:
            yield Lack("port", answering[0])
        elif ports:
            yield Lack("service", f" on port {ports[0]}")
        elif not _FAILED_CHECK.match(errors):  # which may only compare a text with those words
            yield Lack("service", "")


def _paths(row: str, cwd: Path) -> list[Path]:
    """The first absolute path in a line, or one that leads out of the folder, if it has one."""
    found = _PATH.search(row)
    return [Path(os.path.normpath(cwd / (found[1] or found[2])))] if found else []


def _is_hidden(path: Path) -> bool:
    """Whether a path that the tests did not find is there for the user."""
    return os.path.exists(path) and not path.is_relative_to(paths.data_dir().resolve())


def _to_write(path: Path, checkout: Path) -> Lack:
    """The lack for a write that was refused. It names the nearest place that exists."""
    real = Path(os.path.realpath(path))
    existing = next(place for place in (real, *real.parents) if place.exists())
    # Granting one of these would open the user's work, or all of their files, to any command.
    protected = (checkout, Path.home().resolve(), paths.data_dir().resolve())
    if existing.is_relative_to(checkout) or any(p.is_relative_to(existing) for p in protected):
        return Lack("read_only", str(path))
    return Lack("writable", str(existing))
