"""What the search for witnesses found."""

from dataclasses import dataclass, field

from kourai_tui.proof.parts import Part
from kourai_tui.proof.runners.runs import TestRun


@dataclass(frozen=True)
class Witnesses:
    """The tests that pass on the new code and not on the old.

    Attributes:
        sound: Those that fail there every time, at a check or by a crash.
        by_name: Those that only lack a new name there. They count once they catch a fault.
        hollow: Those that fail there for some other reason, and so prove nothing.
        flaky: Those that did not pass a second time on the new code.
        at_a_check: Whether one of the sound ones fails at a check, and not by a crash.
        unneeded_wiring: The edits that connect new code to the old, if the tests also pass with
            every edit to existing code undone.
        only_tests_call: New private functions that are all the change has, and nothing uses.
        on_old_code: The new tests' run there.
    """

    sound: tuple[str, ...] = ()
    by_name: tuple[str, ...] = ()
    hollow: tuple[str, ...] = ()
    flaky: tuple[str, ...] = ()
    at_a_check: bool = False
    unneeded_wiring: tuple[Part, ...] = ()
    only_tests_call: tuple[str, ...] = ()
    on_old_code: TestRun = field(default_factory=lambda: TestRun(""))

    @property
    def tests(self) -> tuple[str, ...]:
        """All that stand as witnesses so far."""
        return (*self.sound, *self.by_name)
