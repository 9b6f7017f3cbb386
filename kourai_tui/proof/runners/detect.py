"""Chooses the test runner for a project."""

import os
import re
from pathlib import Path

from kourai_tui.proof.languages.package import Package
from kourai_tui.proof.runners.command_runner import CommandRunner
from kourai_tui.proof.runners.pytest_runner import PytestRunner
from kourai_tui.proof.runners.runs import Runner
from kourai_tui.state.settings import Settings

# What makes the runner at the end of an npm script report each test.
_NPM_REPORTERS = {
    r"\bvitest\b": "-- --run --reporter=json --outputFile={report}",
    r"\bjest\b|react-scripts test": "-- --json --outputFile={report}",
    r"\bmocha\b": "-- --reporter tap",
}


def find_runner(package: Package, python: Path, settings: Settings) -> Runner:
    """The runner for the user's `test_command`, or else the usual one for the package."""
    if command := settings.test_command:
        is_pytest_alone = "pytest" in command and not re.search(r"[;&|]", command)
        return PytestRunner(python, command) if is_pytest_alone else CommandRunner(python, command)
    match package.language:
        case "rust":
            command = "cargo test --workspace" if package.is_workspace else "cargo test"
            return CommandRunner(python, command, language="Rust", options="--no-fail-fast")
        case "go":
            return CommandRunner(python, "go test ./...", language="Go", options="-json -count=1")
        case "node":
            return _node_runner(python, package)
    return PytestRunner(python)


def _node_runner(python: Path, package: Package) -> Runner:
    """The runner for what the package's `npm test` runs."""
    script = package.test_script
    last_command = re.split(r"&&|;", script)[-1]
    for pattern, options in _NPM_REPORTERS.items():
        if re.search(pattern, last_command):
            options = "-- " * package.test_hops + options  # each npm takes one `--` away
            return CommandRunner(python, "npm test", language="JavaScript", options=options)
    print_tap = {"NODE_OPTIONS": f"{os.environ.get('NODE_OPTIONS', '')} --test-reporter=tap"}
    if not script or "no test specified" in script:
        return CommandRunner(python, "node --test", language="JavaScript", env=print_tap)
    if re.search(r"--test\b", script) and "--test-reporter" not in script:
        return CommandRunner(python, "npm test", language="JavaScript", env=print_tap)
    return CommandRunner(python, "npm test", language="JavaScript")
