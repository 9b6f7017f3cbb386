"""Runs any test command whole, and reads as much of its results as it can."""

import dataclasses
import shlex
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from kourai_tui.core.plaintext import inert
from kourai_tui.proof.runners import formats
from kourai_tui.proof.runners.formats import Case
from kourai_tui.proof.runners.pytest_runner import PytestRunner
from kourai_tui.proof.runners.runs import WHOLE_SUITE, Invocation, Plan, TestRun
from kourai_tui.sandbox.process import Finished
from kourai_tui.sandbox.workspace import Workspace

MAX_OUTPUT = 50 << 20


@dataclass(frozen=True)
class CommandRunner:
    """`{report}` in the command or `options` stands for a file for JUnit XML or Jest's JSON.

    A command such as `make test` may start pytest, so the probe is offered to it too.
    `language` is that of the project's own runner; for the user's command it is not known.
    """

    python: Path
    command: str
    language: str = ""
    options: str = ""
    env: Mapping[str, str] = field(default_factory=dict)
    selects = False

    def invocation(self, plan: Plan, workspace: Workspace, out: Path) -> Invocation:
        command = f"{self.command} {self.options}".replace("{report}", shlex.quote(f"{out}/report"))
        probe = PytestRunner(self.python).invocation(plan, workspace, out).env
        env = {**probe, "CI": "1", "NO_COLOR": "1", **self.env}
        return Invocation(("sh", "-c", command), env, MAX_OUTPUT)

    def read(self, finished: Finished, workspace: Workspace, out: Path) -> TestRun:
        text = inert(finished.output)
        finished = dataclasses.replace(finished, output=text[-3000:])
        probed = PytestRunner(self.python, self.command).read(finished, workspace, out)
        started = probed.collected is not None
        run = probed if started else TestRun(self.command, output=finished.output)
        # A report that pytest wrote would hold its tests a second time.
        reported = [] if started else formats.from_report(_report(out / "report"))
        cases = reported or formats.from_output(text)
        counts_tests = self.options or self.env or self.command.startswith("cargo")
        problem = run.problem
        if finished.timed_out:
            problem = probed.problem
        elif finished.code in (126, 127):
            problem = f"`{self.command}` could not start: {text.strip()[-200:]}"
        elif finished.cut and cases and not reported:
            problem = f"`{self.command}` printed over {MAX_OUTPUT >> 20} MiB, so results were lost"
        elif not (cases or started or counts_tests):
            cases = [Case(WHOLE_SUITE, "failed" if finished.code else "passed", text[-3000:])]
        elif finished.code and not (problem or _explains_failure(run, cases, started)):
            rows = [row for row in text.splitlines() if "error" in row.lower()]
            cause = min(rows, key=lambda row: ":" not in row, default=f"exit {finished.code}")
            problem = f"`{self.command}` failed outside any test: {cause.strip()[:200]}"
        named = _by_name(cases, workspace.root)
        failures = {name: c.detail[:6000] for name, c in named.items() if c.status == "failed"}
        return dataclasses.replace(
            run,
            outcomes={**run.outcomes, **{name: case.status for name, case in named.items()}},
            details={**run.details, **failures},
            collected=frozenset(name for name in named if "::" in name).union(run.collected or ()),
            seconds=finished.seconds,
            problem=problem,
            languages=run.languages.union(case.language or self.language for case in cases),
        )


def _explains_failure(run: TestRun, cases: list[Case], started: bool) -> bool:
    """Whether the tests account for an exit code: one failed, or pytest found none."""
    failed = run.having("failed") or any(case.status == "failed" for case in cases)
    return bool(failed) or (started and not run.outcomes and not cases)


def _by_name(cases: list[Case], root: Path) -> dict[str, Case]:
    """Tests that share a name are numbered."""
    named, seen = {}, Counter[str]()
    for case in cases:
        name = case.id.replace(f"{root}/", "")
        seen[name] += 1
        named[name + f"[{seen[name]}]" * (seen[name] > 1)] = case
    return named


def _report(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() and path.stat().st_size <= MAX_OUTPUT else b""
