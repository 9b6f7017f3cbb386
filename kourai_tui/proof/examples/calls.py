"""A recorded call, the cases that are made of it, and how a case ends."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from kourai_tui.proof.examples.values import Value, ValueEdit

_NOTHING = Value("cut")
_MOST_BYTES_READ = 32 << 20


@dataclass(frozen=True)
class Target:
    """A function that the change edits or adds, or that reads a changed module-level value.

    Attributes:
        path: From the top of the project, in the new tree.
        name: Dotted, as in `Cart.total`. In JavaScript the declared, assigned or property name.
        lines: Its lines in the new file, from 1.
        is_new: Whether the old code lacks it.
    """

    path: str
    name: str
    lines: range
    is_new: bool

    @property
    def id(self) -> str:
        """`path::name`."""
        return f"{self.path}::{self.name}"


@dataclass(frozen=True, eq=False)
class RecordedCall:
    """A call that the tests made, of the target or of the public function that led to it.

    Attributes:
        passing: For each argument: `self`, `position`, `keyword`, or `default` if it was left out.
        is_entry: Whether the function is public, or the tests call it themselves.
        is_own: Whether the function is the target itself.
        source: What the replaying program needs to find the function and rebuild the arguments.
    """

    target: Target
    name: str
    arguments: Value
    passing: tuple[str, ...]
    is_entry: bool
    is_own: bool
    source: Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class ReplayCase:
    """A recorded call as it was, or with edits that make it a near miss.

    Attributes:
        is_odd: Whether the edits may have made an input that no real caller would pass.
        is_second: Whether the call is first made as it was, on the same object (Python).
    """

    call: RecordedCall
    edits: tuple[ValueEdit, ...] = ()
    is_odd: bool = False
    is_second: bool = False

    @cached_property
    def arguments(self) -> Value:
        """The arguments, after the edits."""
        arguments = self.call.arguments
        for edit in self.edits:
            arguments = arguments.edited(edit)
        return arguments

    @property
    def passed(self) -> list[tuple[str, str, Value]]:
        """The name, the way of passing and the value of each argument that is not left out."""
        edited = {edit.path[0] for edit in self.edits}
        rows = zip(self.arguments.keys, self.call.passing, self.arguments.items, strict=True)
        return [row for index, row in enumerate(rows) if row[1] != "default" or index in edited]


@dataclass(frozen=True)
class CallOutcome:
    """How a case ended on one version of the code.

    Attributes:
        ending: `returned` or `raised`; `absent` if no function there takes such a call; or why it
            is of no use: `slow`, `side_effects`, `unstorable` or `unrepeatable`.
        after: The arguments after the call.
        error: The name of the error's class, and those of its bases.
        is_deliberate: Whether the project's own code raised the error.
        form: The function's parameters and how many decorators it has.
        is_unsteady: Whether it read the clock or a source of chance.
        is_shared: Whether it returned or kept a list, dict or set that other calls get too.
        is_iterator: Whether the result can be gone through only once. It is shown as a list.
    """

    ending: str
    result: Value = _NOTHING
    after: Value = _NOTHING
    printed: str = ""
    error: tuple[str, ...] = ()
    is_deliberate: bool = False
    form: str = ""
    is_unsteady: bool = False
    equals_anything: bool = False
    is_shared: bool = False
    is_iterator: bool = False

    @staticmethod
    def from_json(row: dict[str, Any]) -> "CallOutcome":
        """Read what a replaying program wrote."""
        parts = {name: Value.from_json(row[name]) for name in ("result", "after") if name in row}
        fields: dict[str, Any] = row | parts | {"error": tuple(row.get("error", ()))}
        return CallOutcome(**fields)

    @property
    def is_known(self) -> bool:
        """Whether the call ran to its end."""
        return self.ending in ("returned", "raised")

    def is_like(self, other: "CallOutcome") -> bool:
        """Whether a caller would take the two for the same."""
        return self is other or (
            (self.ending, self.error[:1], self.printed)
            == (other.ending, other.error[:1], other.printed)
            and self.result.is_like(other.result)
            and self.after.is_like(other.after)
        )


@dataclass(frozen=True)
class Replayed:
    """A case, with how it ended on the old and the new code.

    Attributes:
        is_repeat: Whether that was the second time. The first ended alike on both.
    """

    case: ReplayCase
    old: CallOutcome
    new: CallOutcome
    is_repeat: bool = False

    @property
    def is_new(self) -> bool:
        """Whether only the new code takes such a call."""
        return self.old.ending == "absent"

    @cached_property
    def differs(self) -> bool:
        """Whether both versions ran it, and it ended in two ways."""
        return self.old.is_known and self.new.is_known and not self.old.is_like(self.new)

    @property
    def is_returned_alike(self) -> bool:
        """Whether both versions gave the same result."""
        return self.old.ending == "returned" and self.old.is_like(self.new)

    @property
    def skipped_for(self) -> str:
        """Why it shows nothing; empty if it shows something."""
        if not self.new.is_known:
            return "unstorable" if self.new.ending == "absent" else self.new.ending
        if not self.old.is_known and not self.is_new:
            return self.old.ending
        is_unsteady = self.old.is_unsteady or self.new.is_unsteady
        return "unrepeatable" if is_unsteady and (self.differs or self.is_new) else ""


def lines_of(path: Path) -> Iterator[bytes]:
    """The lines of a file that the project's process wrote, up to a limit."""
    if path.is_file() and not path.is_symlink():
        with path.open("rb") as file:
            yield from file.readlines(_MOST_BYTES_READ)
