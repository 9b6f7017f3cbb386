"""Runs pytest with Kourai's plugin, the probe, and reads what the probe recorded."""

import json
import shlex
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kourai_tui.proof.runners.failures import PROBLEM_CHARS
from kourai_tui.proof.runners.runs import (
    KEPT_OUTPUT_CHARS,
    Invocation,
    Place,
    Plan,
    Status,
    TestRun,
)
from kourai_tui.sandbox.process import Finished
from kourai_tui.sandbox.workspace import Workspace

_USABLE_EXITS = (0, 1, 5)  # all passed, some failed, none collected
_RECORD_FILE = "probe.jsonl"
_LAST_OUTPUT_CHARS = 1500


@dataclass(frozen=True)
class PytestRunner:
    """The runner for pytest, which can select tests and trace the lines that each one runs.

    Attributes:
        python: The project's interpreter.
        command: A shell command of the user's that starts pytest, directly or not.
    """

    python: Path
    command: str = ""
    selects = True
    takes_test_files = False

    def invocation(self, plan: Plan, workspace: Workspace, out: Path) -> Invocation:
        """Write the plan where the probe will read it, and say how to start pytest."""
        plan_file = out / "plan.json"
        plan_file.write_text(_plan_as_json(plan, workspace, out))
        cache = shlex.quote(f"cache_dir={out / 'cache'}")
        options = f"{workspace.env.get('PYTEST_ADDOPTS', '')} -p kourai_probe -o {cache}"
        env = {"KOURAI_PLAN": str(plan_file), "PYTEST_ADDOPTS": options}
        if self.command:
            return Invocation(("sh", "-c", self.command), env)
        detail = ["--tb=line" if plan.is_brief else "--tb=short"]
        if plan.ends_early:  # nobody reads why an assertion failed
            detail.append("--assert=plain")
        files = [str(workspace.root / path) for path in sorted(plan.docstrings_of)]
        docstrings = ["--doctest-modules", *files] if files else []
        return Invocation((str(self.python), "-m", "pytest", "-q", *detail, *docstrings), env)

    def remedy(self, run: TestRun, workspace: Workspace) -> None:
        """None, since Python needs no build."""
        return

    def read(self, finished: Finished, workspace: Workspace, out: Path) -> TestRun:
        """The results that the probe recorded, also of a run that was cut short."""
        record = _ProbeRecord()
        for row in _rows(out / _RECORD_FILE):
            record.add(row)
        stopped_by_kourai = finished.code < 0 and not finished.timed_out
        if not stopped_by_kourai:
            record.fail_unfinished_tests(finished)
        prefix = f"{workspace.root}/"
        return TestRun(
            self.command or "python -m pytest",
            outcomes=record.outcomes,
            details={test: text.replace(prefix, "") for test, text in record.details.items()},
            collected=record.collected,
            hits={test: frozenset(lines) for test, lines in record.hits.items()},
            seconds=finished.seconds,
            durations=record.durations,
            retried=frozenset(record.retried),
            problem=self._problem(finished, record),
            output=finished.output[-KEPT_OUTPUT_CHARS:],
            languages=frozenset({"Python"}),
        )

    def _problem(self, finished: Finished, record: "_ProbeRecord") -> str:
        """Why the run cannot be trusted; empty if it can."""
        if finished.timed_out:
            return f"the tests did not end within {finished.seconds:.0f} s (see `test_timeout`)"
        if "No module named pytest" in finished.output and not record.started:
            return f"pytest is not installed for {self.python}"
        if record.exit_status in _USABLE_EXITS:
            return ""
        problem = "pytest stopped before its end" if record.started else "pytest could not start"
        if cause := _last_error(finished.output):
            problem += f": {cause.removeprefix('E ').strip()[:PROBLEM_CHARS]}"
        return problem


def nothing_found() -> TestRun:
    """What pytest reports of a project without tests."""
    languages = frozenset({"Python"})
    return TestRun("python -m pytest", collected=frozenset(), hits={}, languages=languages)


@dataclass
class _ProbeRecord:
    """The rows that the probe wrote during one run, added up."""

    started: bool = False
    exit_status: int | None = None
    collected: frozenset[str] | None = None
    running: set[str] = field(default_factory=set)
    retried: set[str] = field(default_factory=set)
    outcomes: dict[str, Status] = field(default_factory=dict)
    details: dict[str, str] = field(default_factory=dict)
    durations: dict[str, float] = field(default_factory=dict)
    hits: dict[str, set[Place]] = field(default_factory=lambda: defaultdict(set))

    def add(self, row: dict[str, Any]) -> None:
        """Take in the next row."""
        test = row.get("test", "")
        match row["kind"]:
            case "start":
                self.started = True
            case "collected":
                self.collected = frozenset(row["tests"]).union(self.collected or ())
            case "hits":
                self.hits[test].update((path, line) for path, line in row["lines"])
            case "running":
                self.running.add(test)
            case "outcome":
                self._add_phase(test, row)
            case "finish" if not row["worker"]:
                self.exit_status = row["status"]

    def fail_unfinished_tests(self, finished: Finished) -> None:
        """Count each test that was still running when the process ended as failed."""
        ending = "timed out" if finished.timed_out else "ended"
        last_output = finished.output[-_LAST_OUTPUT_CHARS:]
        for test in self.running:
            self.outcomes[test] = "failed"
            self.details[test] = f"The test run {ending} inside this test.\n{last_output}"

    def _add_phase(self, test: str, row: dict[str, Any]) -> None:
        """Take in how a test's setup, call or teardown ended. A failure in any one stands."""
        phase = row["phase"]
        outcome = row["outcome"]
        if phase == "setup" and self.outcomes.pop(test, None) == "failed":  # a plugin reruns it
            self.retried.add(test)
        if phase == "call":
            self.durations[test] = row["seconds"]
        if phase == "teardown":
            self.running.discard(test)
        says_nothing = outcome == "passed" and phase != "call"
        if says_nothing or self.outcomes.get(test) == "failed":
            return
        self.outcomes[test] = outcome
        if outcome == "failed":
            self.details[test] = row["detail"]


def _plan_as_json(plan: Plan, workspace: Workspace, out: Path) -> str:
    lines_by_path = defaultdict(list)
    for path, line in plan.watch:
        lines_by_path[path].append(line)
    return json.dumps(
        {
            "root": str(workspace.root),
            "out": str(out / _RECORD_FILE),
            "compiled": str(workspace.scratch / "compiled"),
            "files": None if plan.files is None else sorted(plan.files),
            "ids": None if plan.ids is None else sorted(plan.ids),
            "watch": lines_by_path,
            "ends_early": plan.ends_early,
        }
    )


def _last_error(output: str) -> str:
    """The last line that speaks of an error, or else the last line."""
    rows = [row.strip() for row in output.strip().splitlines()] or [""]
    errors = [row for row in rows if "error" in row.lower()]
    return (errors or rows)[-1]


def _rows(path: Path) -> Iterator[dict[str, Any]]:
    if not path.is_file():
        return
    with path.open("rb") as file:
        for line in file:
            try:
                yield json.loads(line)
            except ValueError:
                continue  # the last line of a run that was killed
