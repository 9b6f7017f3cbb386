"""What a test run is asked for and what it gives back, whichever runner made it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from kourai_tui.sandbox.process import Finished
from kourai_tui.sandbox.workspace import Workspace

Status = Literal["passed", "failed", "skipped"]
Place = tuple[str, int]
# The one id of a runner that gives nothing but an exit code.
WHOLE_SUITE = "the test command"


@dataclass(frozen=True)
class Plan:
    """None selects everything. A runner that cannot select runs more than it was asked for.

    Attributes:
        files: Test files, from the top of the project.
        ids: Tests, test functions or files within them; an empty set only collects.
        watch: The lines whose execution is recorded.
    """

    files: frozenset[str] | None = None
    ids: frozenset[str] | None = None
    watch: frozenset[Place] = frozenset()

    @staticmethod
    def only(tests: Collection[str]) -> "Plan":
        return Plan(frozenset(map(file_of, tests)), frozenset(tests))

    def watching(self, places: frozenset[Place]) -> "Plan":
        return Plan(self.files, self.ids, places)

    def takes(self, test: str) -> bool:
        names = (test, test.partition("[")[0], file_of(test))
        in_files = self.files is None or file_of(test) in self.files
        return in_files and (self.ids is None or not self.ids.isdisjoint(names))

    @property
    def whole(self) -> bool:
        return self.files is None and self.ids is None


@dataclass(frozen=True)
class TestRun:
    """A test's id is `path::name`. A file that could not be loaded has its path as an id.

    Attributes:
        details: Why each failed test failed.
        collected: The tests that exist, run or not; None where that is unknown.
        hits: The watched lines that each test ran, with "" for those run outside any test;
            None where the runner cannot measure it.
        problem: Why the run as a whole cannot be trusted.
        output: The end of what the runner printed.
        languages: Those whose tests ran, with "" for results that do not show theirs.
    """

    __test__ = False
    command: str
    outcomes: Mapping[str, Status] = field(default_factory=dict)
    details: Mapping[str, str] = field(default_factory=dict)
    collected: frozenset[str] | None = None
    hits: Mapping[str, frozenset[Place]] | None = None
    seconds: float = 0.0
    problem: str = ""
    output: str = ""
    languages: frozenset[str] = frozenset()

    def having(self, status: Status) -> list[str]:
        return [test for test, outcome in self.outcomes.items() if outcome == status]

    def ran(self, test: str) -> frozenset[Place]:
        return (self.hits or {}).get(test, frozenset())

    def holder(self, test: str) -> str | None:
        """The id under which a test's outcome stands: its own, or its class, file or folder's."""
        while test and test not in self.outcomes:
            test = test.rpartition("::" if "::" in test else "/")[0]
        return test or None

    def status(self, test: str) -> Status | None:
        return self.outcomes.get(self.holder(test) or "")


@dataclass(frozen=True)
class Invocation:
    """`limit` is how many bytes of its output the runner needs to see."""

    argv: tuple[str, ...]
    env: Mapping[str, str]
    limit: int = 30_000


class Runner(Protocol):
    """Knows one kind of test command. `out` is an empty folder for its reports."""

    @property
    def command(self) -> str:
        """The shell command that it runs, where that is not Kourai's own call of pytest."""

    @property
    def selects(self) -> bool:
        """Whether it honours a plan's files and ids."""

    def invocation(self, plan: Plan, workspace: Workspace, out: Path) -> Invocation: ...

    def read(self, finished: Finished, workspace: Workspace, out: Path) -> TestRun:
        """The results so far, also of a run that was cut short."""


def file_of(test: str) -> str:
    return test.partition("::")[0]


def name_of(test: str) -> str:
    """The test function's own name, without its file, class or parameters."""
    return test.partition("[")[0].rpartition("::")[2]
