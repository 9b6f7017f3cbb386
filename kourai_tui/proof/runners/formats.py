"""Reads per-test results from what other languages' runners print or write."""

import json
import re
from collections.abc import Iterator
from typing import Any

from kourai_tui.proof.runners import tap
from kourai_tui.proof.runners.runs import Case, Status

_CARGO_STATUSES: dict[str, Status] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}
_CARGO_SOURCE = re.compile(r"\s+(?:Running(?: unittests)?|Doc-tests) (?P<source>\S+)")
_CARGO_RESULT = re.compile(r"test (?P<name>.+?) \.\.\. (?P<status>ok|FAILED|ignored)")
# Vitest reports a stack that it made beforehand, and none of the real message.
_VITEST_TIMEOUT = "Error: STACK_TRACE_ERROR"
_CARGO_FAILURE = re.compile(r"(?ms)^---- (.+?) stdout ----\n(.*?)(?=^---- |^failures:)")
# A doctest's line moves with any edit above it, so it is no part of the test's id.
_CARGO_NOT_IN_ID = re.compile(r" \(line \d+\)| - should panic")

_GO_STATUSES: dict[str, Status] = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_GO_DETAIL_CHARS = 4000
# A fuzz test's seed has only its place for a name, so it counts as part of that test.
_GO_SEED = re.compile(r"/seed#\d+$")
_GO_PACKAGE_END = re.compile(r'"Package":"([^"]+)","Elapsed":([\d.]+)')
# Most of what `go test -json` prints repeats its other rows, or tells whose turn it is.
NOISE = re.compile(
    rb"""(?x) (?<=\n) \{"Time":"[^"]*","Action":"(?:
        pause" | cont"
        | (?:run|pass|skip)","Package":"[^"]*","Test":"[^"/]*/seed\#\d+"
        | output","Package":"[^"]*","Test":"[^"]*","Output":"\ *(?:===\ [A-Z]+\ |---\ PASS:)
    ) .*\n"""
)


def from_report(data: bytes) -> list[Case]:
    """The results in JUnit XML, or in the JSON of Jest and Vitest; none if it is neither."""
    try:
        if data.lstrip().startswith(b"<"):
            return list(_junit(data))
        return list(_jest(json.loads(data)))
    except (ValueError, LookupError, TypeError, SyntaxError):
        return []


def from_output(text: str) -> list[Case]:
    """The results that cargo, `go test -json` or a runner that speaks TAP printed."""
    return [*_cargo(text), *_go(text), *tap.cases(text)]


def durations(text: str) -> dict[str, float]:
    """The seconds that each package's tests took, as `go test -json` printed them."""
    return {package: float(seconds) for package, seconds in _GO_PACKAGE_END.findall(text)}


def _junit(data: bytes) -> Iterator[Case]:
    from xml.etree import ElementTree

    for case in ElementTree.fromstring(data).iter("testcase"):
        file = case.get("file") or case.get("classname") or "tests"
        name = f"{file}::{case.get('name')}"
        failures = [child for child in case if child.tag in ("failure", "error")]
        if failures:
            first = failures[0]
            yield Case(name, "failed", f"{first.get('message', '')}\n{first.text or ''}")
        elif case.find("skipped") is not None:
            yield Case(name, "skipped")
        else:
            yield Case(name, "passed")


def _jest(report: dict[str, Any]) -> Iterator[Case]:
    for file in report["testResults"]:
        if not file["assertionResults"] and file["status"] == "failed":  # it did not load
            yield Case(file["name"], "failed", file.get("message", ""), "JavaScript")
        for test in file["assertionResults"]:
            status: Status = "skipped"
            if test["status"] in ("passed", "failed"):
                status = test["status"]
            detail = "\n".join(test.get("failureMessages") or ())
            detail = detail.replace(_VITEST_TIMEOUT, "Error: it timed out")
            # Jest counts the attempts. Vitest keeps the errors of the earlier ones.
            was_retried = test.get("invocations", 1) > 1 or (status == "passed" and bool(detail))
            name = f"{file['name']}::{test['fullName'].strip()}"
            yield Case(name, status, detail, "JavaScript", was_retried)


def _cargo(text: str) -> Iterator[Case]:
    failures = dict(_CARGO_FAILURE.findall(text))
    source = "tests"
    for line in text.splitlines():
        if heading := _CARGO_SOURCE.match(line):
            source = heading["source"]
        elif result := _CARGO_RESULT.match(line):
            name = _CARGO_NOT_IN_ID.sub("", result["name"])
            status = _CARGO_STATUSES[result["status"]]
            yield Case(f"{source}::{name}", status, failures.get(result["name"], ""), "Rust")


def _go(text: str) -> Iterator[Case]:
    printed: dict[str, str] = {}
    packages_that_ran = set()
    running: dict[str, None] = {}
    for row in _json_objects(text):
        package = row.get("Package") or row.get("ImportPath", "").split(" ")[0]
        test, is_a_seed = _GO_SEED.subn("", row.get("Test", ""))
        name = f"{package}::{test}" if test else package
        printed[name] = (printed.get(name, "") + row.get("Output", ""))[-_GO_DETAIL_CHARS:]
        status = _GO_STATUSES.get(row.get("Action", ""))
        if is_a_seed:
            continue
        if row.get("Action") == "run":
            packages_that_ran.add(package)
            running[name] = None
        elif status and test:
            running.pop(name, None)
            yield Case(name, status, printed[name], "Go")
        elif status == "failed" and package not in packages_that_ran:  # it did not compile
            # That may be down to a package that it imports, or to that of its outer tests.
            culprit = row.get("FailedBuild", package).split(" ")[0]
            said = (printed.get(each, "") for each in dict.fromkeys((culprit, package)))
            yield Case(package, status, "".join(said), "Go")
    for name in running:
        yield Case(name, "failed", f"The test run ended inside this test.\n{printed[name]}", "Go")


def _json_objects(text: str) -> Iterator[dict[str, Any]]:
    """The lines of the text that are JSON objects."""
    for line in text.splitlines():
        if line.startswith('{"'):
            try:
                yield json.loads(line)
            except ValueError:
                continue
