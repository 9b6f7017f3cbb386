"""Runs pytest with Kourai's probe, and reads what the probe recorded."""

import json
import shlex
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kourai_tui.proof.runners.runs import Invocation, Place, Plan, Status, TestRun
from kourai_tui.sandbox.process import Finished
from kourai_tui.sandbox.workspace import Workspace

_USABLE_EXITS = (0, 1, 5)  # all passed, some failed, none collected


@dataclass(frozen=True)
class PytestRunner:
    """`command` is a shell command of the user's that starts pytest, directly or not."""

    python: Path
    command: str = ""
    selects = True

    def invocation(self, plan: Plan, workspace: Workspace, out: Path) -> Invocation:
        watch = defaultdict(list)
        for path, line in plan.watch:
            watch[path].append(line)
        orders = {
            "root": str(workspace.root),
            "out": str(out / "probe.jsonl"),
            "files": None if plan.files is None else sorted(plan.files),
            "ids": None if plan.ids is None else sorted(plan.ids),
            "watch": watch,
        }
        (out / "plan.json").write_text(json.dumps(orders))
        cache = shlex.quote(f"cache_dir={out / 'cache'}")
        options = f"{workspace.env.get('PYTEST_ADDOPTS', '')} -p kourai_probe -o {cache}"
        env = {"KOURAI_PLAN": str(out / "plan.json"), "PYTEST_ADDOPTS": options}
        own = (str(self.python), "-m", "pytest", "-q", "--tb=short")
        return Invocation(("sh", "-c", self.command) if self.command else own, env)

    def read(self, finished: Finished, workspace: Workspace, out: Path) -> TestRun:
        outcomes: dict[str, Status] = {}
        details: dict[str, str] = {}
        hits: dict[str, set[Place]] = defaultdict(set)
        collected: set[str] | None = None
        running: set[str] = set()
        started, status = False, None
        for row in _rows(out / "probe.jsonl"):
            test = row.get("test", "")
            match row["kind"]:
                case "start":
                    started = True
                case "collected":
                    collected = {*(collected or ()), *row["tests"]}
                case "hits":
                    hits[test].update((path, line) for path, line in row["lines"])
                case "running":
                    running.add(test)
                case "outcome":
                    _settle(row, outcomes, details)
                    if row["phase"] == "teardown":
                        running.discard(test)
                case "finish" if not row["worker"]:
                    status = row["status"]
        if finished.code >= 0 or finished.timed_out:  # below 0, Kourai itself cut the run short
            for test in running:
                outcomes[test] = "failed"
                ending = "timed out" if finished.timed_out else "ended"
                details[test] = (
                    f"The test run {ending} inside this test.\n{finished.output[-1500:]}"
                )
        command = self.command or "python -m pytest"
        return TestRun(
            command,
            outcomes,
            {test: text.replace(f"{workspace.root}/", "") for test, text in details.items()},
            None if collected is None else frozenset(collected),
            {test: frozenset(lines) for test, lines in hits.items()},
            finished.seconds,
            self._problem(finished, started, status),
            finished.output[-3000:],
            frozenset({"Python"}),
        )

    def _problem(self, finished: Finished, started: bool, status: int | None) -> str:
        if finished.timed_out:
            return f"the tests did not end within {finished.seconds:.0f} s (see `test_timeout`)"
        if "No module named pytest" in finished.output and not started:
            return f"pytest is not installed for {self.python}"
        if status in _USABLE_EXITS:
            return ""
        rows = [row.strip() for row in finished.output.strip().splitlines()]
        cause = next((r for r in reversed(rows) if "error" in r.lower()), rows[-1] if rows else "")
        stage = "stopped before its end" if started else "could not start"
        return f"pytest {stage}" + f": {cause.removeprefix('E ').strip()[:200]}" * bool(cause)


def _settle(row: dict[str, Any], outcomes: dict[str, Status], details: dict[str, str]) -> None:
    test, outcome = row["test"], row["outcome"]
    if row["phase"] == "setup":  # a rerun plugin starts the test again
        outcomes.pop(test, None)
    if outcomes.get(test) != "failed" and (outcome != "passed" or row["phase"] == "call"):
        outcomes[test] = outcome
        if outcome == "failed":
            details[test] = row["detail"]


def _rows(path: Path) -> Iterator[dict[str, Any]]:
    if path.is_file():
        with path.open("rb") as file:
            for line in file:
                try:
                    yield json.loads(line)
                except ValueError:
                    continue  # the last line of a run that was killed
