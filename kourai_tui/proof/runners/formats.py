"""Reads per-test results from what other languages' runners print or write."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from kourai_tui.proof.runners.runs import Status

_CARGO_STATUSES: dict[str, Status] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}
_CARGO_SOURCE = re.compile(r"\s+(?:Running(?: unittests)?|Doc-tests) (?P<source>\S+)")
_CARGO_RESULT = re.compile(r"test (?P<name>.+?) \.\.\. (?P<status>ok|FAILED|ignored)")
_CARGO_FAILURE = re.compile(r"(?ms)^---- (.+?) stdout ----\n(.*?)(?=^---- |^failures:)")
# A doctest's line moves with any edit above it, so it is no part of the test's id.
_CARGO_NOT_IN_ID = re.compile(r" \(line \d+\)| - should panic")

_GO_STATUSES: dict[str, Status] = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_GO_DETAIL_CHARS = 4000

# The heading of a subtest, or a result with the lines that are indented beneath it.
_TAP_ENTRY = re.compile(
    r"(?m)^(?P<indent> *)(?:"
    r"# Subtest: (?P<subtest>.*)"
    r"|# (?P<heading>\S.*)"
    r"|(?P<failed>not )?ok \d+(?: -)? (?P<title>.*)\n(?P<detail>(?:(?P=indent)  .*\n)*)"
    r")"
)
_THROWN = re.compile(r"\w*Error\b")
_TAP_DIRECTIVE = re.compile(r"(?i) # (skip|todo)\b.*")


@dataclass(frozen=True)
class Case:
    """The result of one test, or of a file or package that did not load.

    Attributes:
        detail: What the runner said about it.
        language: Empty where the format does not show it.
    """

    id: str
    status: Status
    detail: str = ""
    language: str = ""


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
    return [*_cargo(text), *_go(text), *_tap(text)]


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
            yield Case(f"{file['name']}::{test['fullName'].strip()}", status, detail, "JavaScript")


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
        name = f"{package}::{row['Test']}" if "Test" in row else package
        printed[name] = (printed.get(name, "") + row.get("Output", ""))[-_GO_DETAIL_CHARS:]
        status = _GO_STATUSES.get(row.get("Action", ""))
        if row.get("Action") == "run":
            packages_that_ran.add(package)
            running[name] = None
        elif status and "Test" in row:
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


def _tap(text: str) -> Iterator[Case]:
    # Tape reports each assertion, under a comment with the name of its test.
    is_tape = "# Subtest: " not in text and bool(re.search(r"(?m)^TAP version 13\n# ", text))
    return _tape(text) if is_tape else _tap_with_subtests(text)


def _tape(text: str) -> Iterator[Case]:
    tests: list[Case] = []
    for entry in _TAP_ENTRY.finditer(text + "\n"):
        if entry["heading"] is not None:
            tests.append(Case(f"tests::{entry['heading'].removeprefix('SKIP ')}", "skipped"))
        elif not tests or tests[-1].status == "failed" or _TAP_DIRECTIVE.search(entry["title"]):
            continue
        elif entry["failed"]:
            tests[-1] = Case(tests[-1].id, "failed", f"{entry['title']}\n{entry['detail']}")
        else:
            tests[-1] = Case(tests[-1].id, "passed")
    # A comment with no assertion beneath it is a summary, or a test that only holds others.
    skipped = {f"tests::{name}" for name in re.findall(r"(?m)^# SKIP (.*)", text)}
    return (test for test in tests if test.status != "skipped" or test.id in skipped)


def _tap_with_subtests(text: str) -> Iterator[Case]:
    suites_by_depth: dict[int, str] = {}
    printed: list[str] = []
    for entry in _TAP_ENTRY.finditer(text + "\n"):
        depth = len(entry["indent"])
        if entry["subtest"] is not None:
            suites_by_depth[depth] = entry["subtest"]
            continue
        if entry["heading"] is not None:
            printed.append(entry["heading"])
            continue
        if "type: 'suite'" in entry["detail"]:
            continue
        name, has_directive = _TAP_DIRECTIVE.subn("", entry["title"])
        status: Status = "failed" if entry["failed"] else "passed"
        if has_directive:
            status = "skipped"
        # Node reports a file that failed to load, or that holds no test, under its path.
        if not name.startswith("/"):
            suites = [suite for at, suite in sorted(suites_by_depth.items()) if at < depth]
            yield Case(f"tests::{' > '.join([*suites, name])}", status, entry["detail"])
        elif entry["failed"]:
            errors = [row for row in printed if _THROWN.match(row)]
            yield Case(name, status, "\n".join([*errors[-1:], entry["detail"]]))
