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
    if command := settings.test_command:
        only_pytest = "pytest" in command and not re.search(r"[;&|]", command)
        return PytestRunner(python, command) if only_pytest else CommandRunner(python, command)
    match package.language:
        case "rust":
            return CommandRunner(python, "cargo test", "Rust", "--no-fail-fast")
        case "go":
            return CommandRunner(python, "go test ./...", "Go", "-json -count=1")
        case "node":
            return _npm(python, package.test_script)
    return PytestRunner(python)


def _npm(python: Path, script: str) -> Runner:
    last = re.split(r"&&|;", script)[-1]
    for pattern, options in _NPM_REPORTERS.items():
        if re.search(pattern, last):
            return CommandRunner(python, "npm test", "JavaScript", options)
    tap = {"NODE_OPTIONS": f"{os.environ.get('NODE_OPTIONS', '')} --test-reporter=tap"}
    if not script or "no test specified" in script:
        return CommandRunner(python, "node --test", "JavaScript", env=tap)
    built_in = re.search(r"--test\b", script) and "--test-reporter" not in script
    return CommandRunner(python, "npm test", "JavaScript", env=tap if built_in else {})
