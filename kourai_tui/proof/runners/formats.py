"""Reads per-test results from what other languages' runners print or write."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from kourai_tui.proof.runners.runs import Status


@dataclass(frozen=True)
class Case:
    id: str
    status: Status
    detail: str = ""
    language: str = ""


def from_report(data: bytes) -> list[Case]:
    """JUnit XML, or the JSON of Jest and Vitest."""
    try:
        return list(_junit(data) if data.lstrip().startswith(b"<") else _jest(json.loads(data)))
    except (ValueError, LookupError, TypeError, SyntaxError):
        return []


def from_output(text: str) -> list[Case]:
    return [*_cargo(text), *_go(text), *_tap(text)]


def _junit(data: bytes) -> Iterator[Case]:
    from xml.etree import ElementTree

    for case in ElementTree.fromstring(data).iter("testcase"):
        name = f"{case.get('file') or case.get('classname') or 'tests'}::{case.get('name')}"
        faults = [child for child in case if child.tag in ("failure", "error")]
        if faults:
            yield Case(name, "failed", f"{faults[0].get('message', '')}\n{faults[0].text or ''}")
        else:
            yield Case(name, "passed" if case.find("skipped") is None else "skipped")


def _jest(report: dict[str, Any]) -> Iterator[Case]:
    for file in report["testResults"]:
        if not file["assertionResults"] and file["status"] == "failed":
            yield Case(file["name"], "failed", file.get("message", ""), "JavaScript")
        for test in file["assertionResults"]:
            status: Status = "skipped"
            if test["status"] in ("passed", "failed"):
                status = test["status"]
            detail = "\n".join(test.get("failureMessages") or ())
            yield Case(f"{file['name']}::{test['fullName'].strip()}", status, detail, "JavaScript")


def _cargo(text: str) -> Iterator[Case]:
    details = dict(re.findall(r"(?ms)^---- (.+?) stdout ----\n(.*?)(?=^---- |^failures:)", text))
    statuses: dict[str, Status] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}
    source = "tests"
    for line in text.splitlines():
        if running := re.match(r"\s+(?:Running(?: unittests)?|Doc-tests) (\S+)", line):
            source = running[1]
        elif test := re.match(r"test (.+?) \.\.\. (ok|FAILED|ignored)", line):
            name = re.sub(r" \(line \d+\)| - should panic", "", test[1])  # a doctest's line moves
            yield Case(f"{source}::{name}", statuses[test[2]], details.get(test[1], ""), "Rust")


def _go(text: str) -> Iterator[Case]:
    statuses: dict[str, Status] = {"pass": "passed", "fail": "failed", "skip": "skipped"}
    printed: dict[str, str] = {}
    ran = set()
    for line in text.splitlines():
        try:
            row = json.loads(line) if line.startswith('{"') else {}
        except ValueError:
            continue
        package = row.get("Package") or row.get("ImportPath", "").split(" ")[0]
        name = f"{package}::{row['Test']}" if "Test" in row else package
        printed[name] = (printed.get(name, "") + row.get("Output", ""))[-4000:]
        if (status := statuses.get(row.get("Action", ""))) and "Test" in row:
            ran.add(package)
            yield Case(name, status, printed[name], "Go")
        elif status == "failed" and package not in ran:  # it did not compile
            yield Case(package, status, printed[name], "Go")


def _tap(text: str) -> Iterator[Case]:
    suites: dict[int, str] = {}
    pattern = r"(?m)^( *)(?:# Subtest: (.*)|(not )?ok \d+(?: -)? (.*)\n((?:\1  .*\n)*))"
    for found in re.finditer(pattern, text + "\n"):
        depth, (subtest, failed, title, detail) = len(found[1]), found.groups()[1:]
        if subtest is not None:
            suites[depth] = subtest
        elif "type: 'suite'" not in detail:
            name, directive = re.subn(r"(?i) # (skip|todo)\b.*", "", title)
            path = " > ".join([*(suites[d] for d in sorted(suites) if d < depth), name])
            status: Status = "skipped" if directive else "failed" if failed else "passed"
            # Node reports a file that failed to load, or that holds no test, under its path.
            if not name.startswith("/"):
                yield Case(f"tests::{path}", status, detail)
            elif failed:
                yield Case(name, status, detail)
