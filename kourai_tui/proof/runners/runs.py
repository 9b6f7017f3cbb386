"""What a test run is asked for and what it gives back, whichever runner made it.

A test's id is pytest's: `path::name`, or `path::Class::name[case]`.
"""

import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Protocol

from kourai_tui.proof.runners.later_steps import LateFailure
from kourai_tui.sandbox.process import Finished
from kourai_tui.sandbox.workspace import Workspace

Status = Literal["passed", "failed", "skipped"]
# A file's path and a line's number.
Place = tuple[str, int]
# The one id of a runner that gives nothing but an exit code.
WHOLE_SUITE = "the test command"
# The id under which the lines that ran outside any test, such as on import, are recorded.
OUTSIDE_TESTS = ""
KEPT_OUTPUT_CHARS = 3000
# The name of a Go subtest follows a slash, and may hold `::` itself.
_SUBTEST = re.compile(r"(Test|Fuzz)\w*/")
# A title may have brackets of its own, which stand first or after a space.
_CASE = re.compile(r"(?s)(?<![: ])\[.*")
_MOST_BYTES = 2 << 30
_LEAST_CPU_SECONDS = 3


@dataclass(frozen=True)
class Caps:
    """The limits of a run, from the seconds that the same tests take on sound code.

    An endless loop meets the limit on processor time, which does not depend on the machine's load.
    """

    sound_seconds: float = field(compare=False)

    @property
    def wall_seconds(self) -> float:
        """When a run that only waits is stopped."""
        return 20 + 6 * self.sound_seconds

    @property
    def idle_seconds(self) -> float:
        """How long a run may sleep in all before it counts as stuck."""
        return 2 + self.sound_seconds

    @property
    def limits(self) -> dict[str, int]:
        """Those of each process, by their names in the module `resource`."""
        cpu_seconds = math.ceil(_LEAST_CPU_SECONDS + 4 * self.sound_seconds)
        return {"RLIMIT_CORE": 0, "RLIMIT_CPU": cpu_seconds, "RLIMIT_DATA": _MOST_BYTES}

    def around(self, argv: Sequence[str], *, builds: bool = False) -> tuple[str, ...]:
        """The command, under those limits. One that `builds` the code gets twice the memory."""
        most_bytes = 2 * _MOST_BYTES if builds else _MOST_BYTES
        limits = f"ulimit -c 0; ulimit -t {self.limits['RLIMIT_CPU']}; ulimit -d {most_bytes >> 10}"
        return ("sh", "-c", f'{{ {limits}; }} 2>/dev/null; exec "$@"', "sh", *argv)


@dataclass(frozen=True)
class Plan:
    """Which tests to run, and which lines to trace. `Plan()` runs everything and traces nothing.

    A runner that cannot select tests runs more than it was asked for.

    Attributes:
        files: Test files, from the top of the project; None for all.
        ids: Tests, test functions or files within them; None for all. An empty set only collects.
        test_files: Files that hold those tests, for a runner whose ids do not show their file.
        watch: The lines whose execution is recorded.
        caps: Set for an experiment, whose code may loop for ever or eat all memory. Any runner
            may then pick tests, and leave out steps such as a linter.
        is_unabridged: Whether it must not do that after all.
        probed: The languages whose probes are in the tree.
        fault: The number of the fault to switch on, in a tree that holds many.
        is_brief: Only which tests fail matters. Explaining why can take longer than running them.
            With `caps`, a run that sleeps for longer than its tests take has failed.
        ends_early: Only whether a test fails matters, so the runner may stop there.
        docstrings_of: Python files whose `>>>` examples are run in place of the tests. Such a run
            must be fresh.
    """

    files: frozenset[str] | None = None
    ids: frozenset[str] | None = None
    test_files: frozenset[str] = frozenset()
    watch: frozenset[Place] = frozenset()
    caps: Caps | None = None
    is_unabridged: bool = False
    probed: frozenset[str] = frozenset()
    fault: int = 0
    is_brief: bool = False
    ends_early: bool = False
    docstrings_of: frozenset[str] = frozenset()

    @staticmethod
    def only(tests: Collection[str]) -> "Plan":
        """The plan that runs these tests, test functions or files, and no others."""
        return Plan(files=frozenset(map(file_of, tests)), ids=frozenset(tests))

    def with_files_of(self, tests: Collection[str]) -> "Plan":
        """A plan of picked tests, with all the others in the files of these."""
        files = frozenset(map(file_of, tests))
        return replace(self, files=files.union(self.files or ()), ids=files.union(self.ids or ()))

    def watching(self, places: frozenset[Place]) -> "Plan":
        """The same tests, with these lines traced."""
        return replace(self, watch=places)

    def capped(self, sound_run: "TestRun") -> "Plan":
        """The same tests as an experiment, with time in proportion to a run that went well."""
        return replace(self, caps=Caps(sound_run.seconds))

    def takes(self, test: str) -> bool:
        """Whether the plan selects this test."""
        if self.files is not None and file_of(test) not in self.files:
            return False
        return self.ids is None or not self.ids.isdisjoint((test, function_of(test), file_of(test)))

    @property
    def may_be_abridged(self) -> bool:
        """Whether a runner may shorten the project's own command."""
        return bool(self.caps) and not self.is_unabridged

    @property
    def selection(self) -> tuple[frozenset[str] | None, ...]:
        """All that says which tests run."""
        return self.files, self.ids, self.test_files

    @property
    def whole(self) -> bool:
        """Whether the plan selects the whole suite."""
        return self.files is None and self.ids is None and not self.test_files


@dataclass(frozen=True)
class Case:
    """The result of one test, or of a file or package that did not load.

    Attributes:
        detail: What the runner said about it.
        language: Empty where the format does not show it.
        was_retried: Whether the runner tried it again after a failure.
    """

    id: str
    status: Status
    detail: str = ""
    language: str = ""
    was_retried: bool = False


@dataclass(frozen=True)
class TestRun:
    """The results of one run of the tests.

    Attributes:
        command: The command, as it is shown to the user.
        outcomes: How each test ended. A file that could not be loaded has its path as an id.
        details: Why each failed test failed.
        collected: The tests that exist, run or not; None where that is unknown.
        hits: The watched lines that each test ran, with `OUTSIDE_TESTS` for those that ran outside
            any; None where the runner cannot measure it.
        durations: The seconds that each test or package took by itself, where that is known.
        retried: The tests that the runner itself tried again after a failure.
        problem: Why the run as a whole cannot be trusted.
        missed_coverage: What a run said that failed only at the project's bar for coverage.
        has_later_steps: Whether the script went on to other steps after its tests.
        failed_afterwards: The step of the script that failed, where the tests before it passed.
        output: The end of what the runner printed.
        errors: The lines that begin with "error". Warnings may push them out of `output`.
        languages: Those whose tests ran, with "" for results that do not show theirs.
        ports_tried: The ports with a decoy to which a test connected.
        lines_run: For each file that the runner's own coverage reports on, its lines that ran.
        probes_hit: The numbers of the probes that ran.
        calls: The rows that a recorder among the probes wrote, one for each call.
    """

    __test__ = False
    command: str
    outcomes: Mapping[str, Status] = field(default_factory=dict)
    details: Mapping[str, str] = field(default_factory=dict)
    collected: frozenset[str] | None = None
    hits: Mapping[str, frozenset[Place]] | None = None
    seconds: float = 0.0
    durations: Mapping[str, float] = field(default_factory=dict)
    retried: frozenset[str] = frozenset()
    problem: str = ""
    missed_coverage: str = ""
    has_later_steps: bool = False
    failed_afterwards: LateFailure | None = None
    output: str = ""
    errors: str = ""
    languages: frozenset[str] = frozenset()
    ports_tried: frozenset[int] = frozenset()
    lines_run: Mapping[str, frozenset[int]] = field(default_factory=dict)
    probes_hit: frozenset[int] = frozenset()
    calls: tuple[bytes, ...] = ()

    @property
    def known_tests(self) -> Collection[str]:
        """The tests that were collected, or, where that is unknown, those that ran."""
        return self.collected or self.outcomes

    @property
    def shows_a_test(self) -> bool:
        """Whether any test is seen to have run: one has a result by its name, or all passed."""
        return any("::" in test or status == "passed" for test, status in self.outcomes.items())

    def seconds_for(self, plan: Plan) -> float:
        """How long the run would have taken with the plan's tests alone, if those need no more."""
        total = sum(self.durations.values())
        ran_side_by_side = total > self.seconds
        testing = max(self.durations.values()) if ran_side_by_side else total
        picked = [name for name in self.durations if name in (plan.files or ()) or plan.takes(name)]
        needed = sum(self.durations[name] for name in picked)
        return self.seconds - max(0, testing - needed)

    def masked(self, hide: Callable[[str], str]) -> "TestRun":
        """The same results, with what the tests printed passed through `hide`."""
        details = {test: hide(text) for test, text in self.details.items()}
        return replace(
            self,
            details=details,
            problem=hide(self.problem),
            missed_coverage=hide(self.missed_coverage),
            failed_afterwards=self.failed_afterwards and self.failed_afterwards.masked(hide),
            output=hide(self.output),
            errors=hide(self.errors),
        )

    def with_passed(self, tests: Collection[str]) -> "TestRun":
        """The same results, but that these tests passed."""
        if not tests:
            return self
        outcomes: dict[str, Status] = {**self.outcomes, **dict.fromkeys(tests, "passed")}
        details = {test: text for test, text in self.details.items() if test not in tests}
        return replace(self, outcomes=outcomes, details=details)

    def having(self, status: Status) -> list[str]:
        """The tests that ended this way."""
        return [test for test, outcome in self.outcomes.items() if outcome == status]

    def failed_unlike(self, other: "TestRun") -> list[str]:
        """The tests and files that failed here, and not in the other run."""
        return [test for test in self.having("failed") if other.status(test) != "failed"]

    def got_past(self, step: str) -> bool:
        """Whether a step that follows the tests was reached, and passed."""
        if self.failed_afterwards:
            return step in self.failed_afterwards.passed
        return not (self.problem or self.having("failed"))

    def ran(self, test: str) -> frozenset[Place]:
        """The watched lines that a test ran."""
        return (self.hits or {}).get(test, frozenset())

    def holder(self, test: str) -> str | None:
        """The id under which a test's outcome is recorded: its own, its class, file or folder."""
        while test and test not in self.outcomes:
            separator = "::" if "::" in test else "/"
            test = test.rpartition(separator)[0]
        return test or None

    def status(self, test: str) -> Status | None:
        """How a test ended; None if it did not run. A file that failed to load fails its tests."""
        return self.outcomes.get(self.holder(test) or "")


@dataclass(frozen=True)
class Invocation:
    """The process that a runner wants started.

    Attributes:
        env: Variables to set on top of the workspace's.
        limit: How many bytes of the output the runner needs to see.
        noise: The lines that it has no use for, which do not count towards that.
        builds: Whether it may start a compiler or a bundler, which reserves much memory.
    """

    argv: tuple[str, ...]
    env: Mapping[str, str]
    limit: int = 30_000
    noise: re.Pattern[bytes] | None = None
    builds: bool = False


class Runner(Protocol):
    """Knows how to start one kind of test command and how to read its results.

    In both methods, `out` is a folder for the run's reports, empty before it starts.
    """

    @property
    def command(self) -> str:
        """The shell command that it runs, where that is not Kourai's own call of pytest."""

    @property
    def selects(self) -> bool:
        """Whether it honours a plan's files and ids."""

    @property
    def takes_test_files(self) -> bool:
        """Whether an experiment may be quicker for being given a plan's `test_files`."""

    def invocation(self, plan: Plan, workspace: Workspace, out: Path) -> Invocation:
        """The process that carries out the plan."""

    def read(self, finished: Finished, workspace: Workspace, out: Path) -> TestRun:
        """The results so far, also of a run that was cut short."""

    def remedy(self, run: TestRun, workspace: Workspace) -> "Runner | None":
        """The runner with a step that the run's failures suggest it lacks, if any. It blocks."""


def file_of(test: str) -> str:
    """The path of the test's file."""
    return test.partition("::")[0]


def function_of(test: str) -> str:
    """The id of the test's function: `a.py::test_b[1]` gives `a.py::test_b`."""
    if ".py::" in test:
        return test.partition("[")[0]
    return _CASE.sub("", test) if test.endswith("]") else test


def name_of(test: str) -> str:
    """The test function's own name, without its file, class or parameters."""
    function = function_of(test)
    within_file = function.partition("::")[2]
    return within_file if _SUBTEST.match(within_file) else function.rpartition("::")[2]
