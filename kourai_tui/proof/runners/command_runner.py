"""Runs any test command whole, and reads as much of its results as it can."""

import dataclasses
import re
import shlex
import shutil
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from kourai_tui.core.plaintext import inert
from kourai_tui.proof.runners import coverage_formats, formats, later_steps, tap
from kourai_tui.proof.runners.failures import NOT_STARTED, PROBLEM_CHARS, error_lines
from kourai_tui.proof.runners.pytest_runner import PytestRunner
from kourai_tui.proof.runners.runs import (
    KEPT_OUTPUT_CHARS,
    WHOLE_SUITE,
    Case,
    Invocation,
    Plan,
    Runner,
    Status,
    TestRun,
)
from kourai_tui.sandbox.process import Finished
from kourai_tui.sandbox.workspace import Workspace

MAX_OUTPUT = 100 << 20
OUTSIDE_ANY_TEST = " failed outside any test: "
_DETAIL_CHARS = 6000
_SAYS_IT_FAILED = re.compile(r"(?m)^FAILED\b|^[\s=]*(Tests: +)?[1-9]\d* fail(ed|ing)\b")
# How nyc, c8, Jest, Vitest and node's runner say that too little of the code ran.
_MISSED_COVERAGE = re.compile(r"(?mi)^.*\bcoverage\b.*(not meet .*threshold|threshold.* not met).*")
_COMPILER_SUMMARY = re.compile(r"(?m)^error\b.*")
_COULD_NOT_START = (126, 127)  # the shell's exit codes for "not executable" and "not found"


@dataclass(frozen=True)
class CommandRunner:
    """The runner for a shell command, such as `cargo test`, `npm test` or `make test`.

    Results come from a report file, from what the command prints, or else from its exit code.
    A command such as `make test` may start pytest, so the probe is offered to it too.

    Attributes:
        python: The project's interpreter.
        command: The command as the user sees it. Here and in `options`, `{report}` stands for a
            file to write JUnit XML or Jest's JSON to, and `{coverage}` for one to write LCOV or
            Go's cover profile to.
        language: That of the project's own runner; for the user's command it is not known.
        options: Arguments that make the command report each test.
        env: Variables that do the same.
    """

    python: Path
    command: str
    language: str = ""
    options: str = ""
    env: Mapping[str, str] = field(default_factory=dict)
    selects = False
    takes_test_files = False

    def invocation(self, plan: Plan, workspace: Workspace, out: Path) -> Invocation:
        """The shell that runs the command, with the probe's variables set."""
        if plan.may_be_abridged:
            command = self.experiment(plan, workspace)
        else:
            command = self.whole_suite(plan, workspace)
        for file in ("report", "coverage"):
            command = command.replace(f"{{{file}}}", shlex.quote(str(out / file)))
        probe_env = PytestRunner(self.python).invocation(plan, workspace, out).env
        env = {**probe_env, "CI": "1", **self.env}
        if plan.fault:
            env["KOURAI_FAULT"] = str(plan.fault)
        argv = (*_shell_for(self.command), command)
        return Invocation(argv, env, limit=MAX_OUTPUT, noise=formats.NOISE, builds=True)

    def whole_suite(self, plan: Plan, workspace: Workspace) -> str:
        """The command that runs every test, as the user would."""
        return f"{self.command} {self.options}"

    def experiment(self, plan: Plan, workspace: Workspace) -> str:
        """The cheapest command that runs at least the plan's tests."""
        return self.whole_suite(plan, workspace)

    def read(self, finished: Finished, workspace: Workspace, out: Path) -> TestRun:
        """The results of any pytest that the command started, with those of its other tests."""
        text = inert(finished.output)
        finished = dataclasses.replace(finished, output=text[-KEPT_OUTPUT_CHARS:])
        probed = PytestRunner(self.python, self.command).read(finished, workspace, out)
        started_pytest = probed.collected is not None
        run = probed if started_pytest else TestRun(self.command, output=finished.output)
        # A report that pytest wrote would hold its tests a second time.
        reports = [] if started_pytest else [*sorted(out.glob("report.*")), out / "report"]
        reported = [case for path in reports for case in formats.from_report(_read_report(path))]
        cases = reported or formats.from_output(text)

        problem = run.problem
        missed_coverage = ""
        failed_afterwards = None
        late = later_steps.failure_in(text) if cases and finished.code else None
        if finished.timed_out:
            problem = probed.problem
        elif finished.code in _COULD_NOT_START and not late:
            said = (NOT_STARTED.findall(text) or [text.strip()])[-1]
            problem = f"`{self.command}` could not start: {said[-PROBLEM_CHARS:]}"
        elif finished.cut and cases and not reported:
            problem = f"`{self.command}` printed over {MAX_OUTPUT >> 20} MiB, so results were lost"
            problem += "; name fewer tests in `test_command`"
            cases = []  # a test whose result was cut off would look as if it had ended the run
        elif not (cases or started_pytest or self._reports_each_test):
            cases = [Case(WHOLE_SUITE, _status_of(finished), finished.output)]
        elif finished.code and not problem and not _explains_failure(run, cases, started_pytest):
            came_to_an_end = cases and not tap.is_cut_short(text)
            if came_to_an_end and (missed := _MISSED_COVERAGE.search(text)):
                missed_coverage = self._failed_outside_tests(missed[0].strip("# "))
            elif late:
                failed_afterwards = late
            else:
                cause = next(iter(error_lines(text)), f"exit {finished.code}")
                problem = self._failed_outside_tests(cause)
        errors = "\n".join(_COMPILER_SUMMARY.findall(text))[-KEPT_OUTPUT_CHARS:]
        lines_run = coverage_formats.lines_run(_read_report(out / "coverage"), workspace)
        if not started_pytest:  # another runner of Python's is traced too, though not test by test
            lines_run.update(_lines_by_file(probed))
        run = dataclasses.replace(
            run,
            seconds=finished.seconds,
            problem=problem,
            missed_coverage=missed_coverage,
            has_later_steps=later_steps.any_in(text),
            failed_afterwards=failed_afterwards,
            errors=errors,
            lines_run=lines_run,
        )
        return self._with_cases(run, cases, workspace.root)

    def remedy(self, run: TestRun, workspace: Workspace) -> Runner | None:
        """None, since the command is taken to build what it needs."""
        return None

    def _failed_outside_tests(self, cause: str) -> str:
        return f"`{self.command}`{OUTSIDE_ANY_TEST}{cause[:PROBLEM_CHARS]}"

    @property
    def _reports_each_test(self) -> bool:
        """Whether the command is known to name its tests, so that naming none means it has none."""
        return bool(self.options or self.env) or self.command.startswith("cargo")

    def _with_cases(self, run: TestRun, cases: list[Case], root: Path) -> TestRun:
        outcomes = dict(run.outcomes)
        details = dict(run.details)
        collected = set(run.collected or ())
        by_id = _by_unique_id(cases, root)
        for name, case in by_id.items():
            outcomes[name] = case.status
            if case.status == "failed":
                details[name] = inert(case.detail)[:_DETAIL_CHARS]
            if "::" in name:  # any other id is a file or a package that did not load
                collected.add(name)
        return dataclasses.replace(
            run,
            outcomes=outcomes,
            details=details,
            collected=frozenset(collected),
            retried=run.retried.union(name for name in by_id if by_id[name].was_retried),
            languages=run.languages.union(case.language or self.language for case in cases),
        )


def _shell_for(command: str) -> tuple[str, ...]:
    """A shell in which a pipe, as in `| tail`, does not hide the tests' exit code."""
    has_pipe = re.search(r"(?<!\|)\|(?!\|)", command)
    if has_pipe and shutil.which("bash") and not re.search(r"\|\s*(head|grep)\b", command):
        return ("bash", "-o", "pipefail", "-c")
    return ("sh", "-c")


def _status_of(finished: Finished) -> Status:
    """How a command ended that names no test. Its summary may show what its exit code hides."""
    return "failed" if finished.code or _SAYS_IT_FAILED.search(finished.output) else "passed"


def _lines_by_file(run: TestRun) -> dict[str, frozenset[int]]:
    places = {place for ran in (run.hits or {}).values() for place in ran}
    return {file: frozenset(n for path, n in places if path == file) for file, _ in places}


def _explains_failure(run: TestRun, cases: list[Case], started_pytest: bool) -> bool:
    """Whether the tests account for an exit code: one failed, or pytest found none."""
    if run.having("failed") or any(case.status == "failed" for case in cases):
        return True
    return started_pytest and not run.outcomes and not cases


def _by_unique_id(cases: list[Case], root: Path) -> dict[str, Case]:
    """The cases by their id from the top of the project. Tests that share one are numbered."""
    found = {}
    seen = Counter[str]()
    for case in cases:
        name = case.id.replace(f"{root}/", "")
        seen[name] += 1
        if seen[name] > 1:
            name += f"[{seen[name]}]"
        found[name] = case
    return found


def _read_report(path: Path) -> bytes:
    """The report's content; empty if it is missing or too large."""
    if path.is_file() and path.stat().st_size <= MAX_OUTPUT:
        return path.read_bytes()
    return b""
