"""The one tree that is built for the examples of a compiled language, and what it can replay."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from kourai_tui.forge.store import Entry
from kourai_tui.proof.examples.calls import Target
from kourai_tui.proof.examples.values import Value
from kourai_tui.proof.languages.source import Function

NOTHING_TO_CALL = "no changed function, or caller of one, can be replayed"


class CannotCompareError(Exception):
    """The change is of a kind that cannot be replayed. The message says why, for the user."""


@dataclass(frozen=True)
class Replayable:
    """A function that both versions have, and that may run changed code.

    Attributes:
        function: As it is in the new code.
        parameters: Their names, with the receiver's first if it `has_receiver`.
        reaches: The new and edited functions that it may run.
    """

    function: Function
    parameters: tuple[str, ...]
    has_receiver: bool
    reaches: Sequence[Function]

    @property
    def name(self) -> str:
        """What an example calls it: without the lifetimes and the trait of Rust's `impl`."""
        name = self.function.name.replace("Display.fmt", "Display.to_string")
        return re.sub(r"<[^.]*>| as [^.]*", "", name)

    @property
    def target(self) -> Target:
        """The function, as the examples name it."""
        return target_of(self.function)


@dataclass(frozen=True)
class Harness:
    """The new code with a recorder, the old code and a replaying program added.

    Both commands are for a shell at the top of the project. `record` builds all that, and runs
    tests. Each call adds a line to `$KOURAI_CALLS`: the function's number, a tab and the arguments.

    `replay` builds nothing. Each line of `$KOURAI_JOB` has a case's id, a function's number and
    the `encoded` arguments. It begins a line in `$KOURAI_OUTCOMES` with the id, makes the call,
    and adds the old and the new outcome, each after a tab.

    Attributes:
        files: What to put into the new tree.
        functions: By their numbers, those nearest to the change first.
        edited: The functions whose code differs, as they are now.
    """

    files: Mapping[str, bytes | Entry]
    functions: Sequence[Replayable]
    edited: Sequence[Function]
    record: str
    replay: str
    encoded: Callable[[Value], str]


def target_of(function: Function) -> Target:
    """The function, as the examples name it."""
    return Target(function.path, function.name, function.lines, is_new=False)
