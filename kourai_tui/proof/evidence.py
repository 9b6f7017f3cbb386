"""All that running the tests showed about one change."""

from dataclasses import dataclass, field

from kourai_tui.events import Objection
from kourai_tui.proof import hollow_checks
from kourai_tui.proof.behaviour import Behaviour
from kourai_tui.proof.coverage import Traced
from kourai_tui.proof.parts import Removal
from kourai_tui.proof.preflight.blame import Blocked
from kourai_tui.proof.runners.runs import TestRun
from kourai_tui.proof.witnesses.findings import Witnesses


@dataclass(frozen=True)
class NotInstalled:
    """An environment that was not built: its packages, the reason, and whether that was tried."""

    packages: str
    why: str
    has_failed: bool = False


@dataclass(frozen=True)
class Evidence:
    """All that running the tests showed about one change.

    Attributes:
        before: The tests on the old code, as far as they were run.
        after: The tests on the new code.
        before_is_whole: Whether `before` covers the whole suite.
        traced_in_part: Line hits come from the related tests alone.
        broke_the_run: The tests could run before the change and cannot now.
        new_tests: Tests that the old code does not have.
        known_failures: Those of them that only pass because they are marked as failing.
        newly_failing: Tests that fail every time on the new code, and never on the old.
        still_failing: Tests that fail on both.
        uncompared: Old tests that fail now, where the old code's tests could not run at all.
        suspects: Old failures that the change may be about: the fix may be partial.
        flaky: Tests that both passed and failed on the same code.
        coverage: The changed statements that no passing test ran.
        hollow: The new assertions that could not have failed their test.
        unseen: What a refactor removed although no test ran it on the old code.
        unmet_guards: The early exits that a fix or feature removed, and that no test meets.
        out_of_reach: Why some changed files were beyond the tests that ran.
        blocked: Tests that do not pass because of the copy. They count as no other failure.
        not_installed: The dependencies for want of which the tests say nothing.
        passed_over: The folders of unchanged packages whose tests cannot run here.
        not_built: Why the tests could not be run with the features that the change lies behind.
    """

    before: TestRun
    after: TestRun
    before_is_whole: bool = False
    traced_in_part: bool = False
    broke_the_run: bool = False
    new_tests: tuple[str, ...] = ()
    known_failures: tuple[str, ...] = ()
    newly_failing: tuple[str, ...] = ()
    still_failing: tuple[str, ...] = ()
    uncompared: tuple[str, ...] = ()
    suspects: tuple[str, ...] = ()
    flaky: tuple[str, ...] = ()
    witnesses: Witnesses = field(default_factory=Witnesses)
    behaviour: Behaviour = field(default_factory=Behaviour)
    coverage: Traced = field(default_factory=Traced)
    hollow: tuple[hollow_checks.HollowCheck, ...] = ()
    unseen: tuple[Removal, ...] = ()
    unmet_guards: tuple[Removal, ...] = ()
    out_of_reach: tuple[Objection, ...] = ()
    blocked: Blocked = field(default_factory=Blocked)
    not_installed: tuple[NotInstalled, ...] = ()
    passed_over: tuple[str, ...] = ()
    not_built: tuple[str, ...] = ()

    @property
    def never_began(self) -> bool:
        """Whether the run on the new code broke before any test had a result."""
        return bool(self.after.problem) and not self.after.outcomes

    @property
    def is_green(self) -> bool:
        """Whether the tests ran well enough for further experiments to mean anything."""
        is_troubled = self.newly_failing or self.after.problem or self.not_installed
        return not is_troubled and bool(self.after.having("passed"))
