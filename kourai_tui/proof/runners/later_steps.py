"""Tells which step of a test script failed after the tests had passed, and whether that is new."""

import re
import shlex
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from kourai_tui.core.plaintext import without_volatile
from kourai_tui.proof.runners.failures import PROBLEM_CHARS, error_lines
from kourai_tui.sandbox.confinement import TMPDIR_NAME

_HEADING = "After the tests: "
# A temporary file, a hash or any figure, such as the number of a line.
_INCIDENTAL = re.compile(rf"\S*/{TMPDIR_NAME}/\S+|\b[0-9a-f]{{7,}}\b|\d+")
_WORDS = re.compile(r"""[^\s"'=]+""")


@dataclass(frozen=True)
class LateFailure:
    """A step that failed after the tests.

    Attributes:
        step: Its command.
        passed: The commands between the tests and it.
        errors: The lines in which it spoke of an error, or else all that it printed.
    """

    step: str
    passed: tuple[str, ...]
    errors: tuple[str, ...]

    def __str__(self) -> str:
        first_error = [line[:PROBLEM_CHARS] for line in self.errors[:1]]
        return ": ".join((f"`{self.step}` failed after the tests", *first_error))

    def masked(self, hide: Callable[[str], str]) -> "LateFailure":
        """The same, with what the step printed passed through `hide`."""
        return replace(self, errors=tuple(map(hide, self.errors)))

    def repeats(self, old: "LateFailure | None") -> bool:
        """Whether the same step failed before, with all of these errors, on whatever lines."""
        if not old or old.step != self.step:
            return False
        fell_silent = bool(old.errors) and not self.errors
        return not fell_silent and _gist_of(self.errors) <= _gist_of(old.errors)

    def runs_one_of(self, paths: Collection[str]) -> bool:
        """Whether its command names one of these files."""
        words = [word.removeprefix("./") for word in _WORDS.findall(self.step)]
        return any(f"/{path}".endswith(f"/{word}") for path in paths for word in words)


def announced(command: str) -> str:
    """A shell command that names a later step, and then runs it."""
    return f"printf '\\n%s\\n' {shlex.quote(_HEADING + command)} && {command}"


def any_in(output: str) -> bool:
    """Whether a script that printed this began a later step."""
    return f"\n{_HEADING}" in output


def failure_in(output: str) -> LateFailure | None:
    """The step at which a failed script ended; None if it never got past its tests."""
    _, *sections = output.split(f"\n{_HEADING}")
    if not sections:
        return None
    *passed, step = (section.partition("\n")[0] for section in sections)
    said = sections[-1].partition("\n")[2]
    last_first = [row.strip() for row in reversed(said.splitlines()) if row.strip()]
    errors = error_lines(said) or last_first
    return LateFailure(step, tuple(passed), tuple(errors))


def _gist_of(lines: Collection[str]) -> set[str]:
    return {_INCIDENTAL.sub("", without_volatile(line)) for line in lines}
