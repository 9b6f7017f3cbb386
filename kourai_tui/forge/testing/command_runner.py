"""Runs any test command whole, and reads as much of its results as it can."""

import dataclasses
import shlex
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from kourai_tui.forge.process import Finished
from kourai_tui.forge.testing import formats
from kourai_tui.forge.testing.formats import Case
from kourai_tui.forge.testing.pytest_runner import Pytest
from kourai_tui.forge.testing.runs import WHOLE_SUITE, Launch, Plan, TestRun
from kourai_tui.forge.workspace import Workspace
from kourai_tui.plaintext import inert

_MAX_OUTPUT = 50 << 20


@dataclass(frozen=True)
class Command:
    """`{report}` in the command or `options` stands for a file for JUnit XML or Jest's JSON.

    A command such as `make test` may start pytest, so the probe is offered to it too.
    """

    python: Path
    command: str
    options: str = ""
    env: Mapping[str, str] = field(default_factory=dict)
    selects = False

    def launch(self, plan: Plan, workspace: Workspace, out: Path) -> Launch:
        command = f"{self.command} {self.options}".replace("{report}", shlex.quote(f"{out}/report"))
        script = f"exec >{shlex.quote(f'{out}/output')} 2>&1\n{command}"
        probe = Pytest(self.python).launch(plan, workspace, out).env
        return Launch(("sh", "-c", script), {**probe, "CI": "1", "NO_COLOR": "1", **self.env})

    def read(self, finished: Finished, workspace: Workspace, out: Path) -> TestRun:
        text = inert(_tail(out / "output").decode(errors="replace")) + finished.output
        finished = dataclasses.replace(finished, output=text[-3000:])
        probed = Pytest(self.python, self.command).read(finished, workspace, out)
        if probed.collected is not None:
            return probed
        cases = formats.from_report(_tail(out / "report")) or formats.from_output(text)
        counted = bool(cases) or bool(self.options or self.env) or self.command.startswith("cargo")
        problem = ""
        if finished.timed_out:
            problem = probed.problem
        elif finished.code in (126, 127):
            problem = f"`{self.command}` could not start: {text.strip()[-200:]}"
        elif not counted:
            cases = [Case(WHOLE_SUITE, "failed" if finished.code else "passed", text[-3000:])]
        elif finished.code and not any(case.status == "failed" for case in cases):
            rows = [row for row in text.splitlines() if "error" in row.lower()]
            cause = min(rows, key=lambda row: ":" not in row, default="")  # not a bare banner
            problem = f"`{self.command}` failed outside any test: {cause.strip()[:200]}"
        named, seen = {}, Counter[str]()
        for case in cases:
            name = case.id.replace(f"{workspace.root}/", "")
            seen[name] += 1
            named[name + f"[{seen[name]}]" * (seen[name] > 1)] = case
        return TestRun(
            self.command,
            {name: case.status for name, case in named.items()},
            {name: case.detail[:6000] for name, case in named.items() if case.status == "failed"},
            frozenset(name for name in named if "::" in name),
            seconds=finished.seconds,
            problem=problem,
            output=finished.output,
        )


def _tail(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _MAX_OUTPUT))
        return file.read()
