"""Reads TAP, in the dialects of node's runner, tape and node-tap."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from kourai_tui.proof.runners.runs import Case, Status

# The heading of a subtest, or a result with the lines that are indented beneath it.
_TAP_ENTRY = re.compile(
    r"(?m)^(?P<indent> *)(?:"
    r"# Subtest: (?P<subtest>.*)"
    r"|# (?P<heading>\S.*)"
    r"|(?P<failed>not )?ok \d+(?: -)? (?P<title>.*)\n(?P<detail>(?:(?P=indent)  .*\n)*)"
    r")"
)
_BEGINNING = re.compile(r"(?m)^TAP version \d+$")
_COUNT = re.compile(r"(?m)^1\.\.\d+")
_THROWN = re.compile(r"\w*Error\b")
_TAP_DIRECTIVE = re.compile(r"(?i) # (skip|todo)\b.*")
# Node-tap ends the title of a test, but not that of an assertion, with its duration.
_DURATION = re.compile(r"(?m) # time=[\d.]+m?s$")
# Its older versions give a result first, and then what belongs to it within braces.
_BRACED = re.compile(
    r"(?m)^(?P<indent> *)(?P<result>(?:not )?ok \d+ - (?P<title>.*) # time=\S+)"
    r"(?: |\n(?P<detail>(?:(?P=indent)  .*\n)*)(?P=indent))\{\n"
    r"(?P<body>(?:.*\n)*?)(?P=indent)\}\n"
)
_DIED = re.compile(r"location: '(?P<path>/.+):1:1'\n.*failureType: .*\n *exitCode: ")
_WHOLE_PATH = re.compile(r"/.+\.[cm]?[jt]sx?")
_TEST_FILE = re.compile(r"\S+\.[cm]?[jt]sx?")


@dataclass
class _Subtest:
    """A test of node-tap whose own result is yet to come."""

    title: str
    depth: int
    failures: list[str] = field(default_factory=list)
    has_assertions: bool = False
    has_tests: bool = False
    has_failing_test: bool = False


def cases(text: str) -> Iterator[Case]:
    """The result of each test that the text reports."""
    if _DURATION.search(text):
        return _node_tap(_without_braces(text + "\n"))
    # Tape reports each assertion, under a comment with the name of its test.
    is_tape = "# Subtest: " not in text and bool(re.search(r"(?m)^TAP version 13\n# ", text))
    return _tape(text) if is_tape else _with_subtests(text)


def is_cut_short(text: str) -> bool:
    """Whether a run began to report and never gave its count of tests, as when a throw ends it."""
    return len(_BEGINNING.findall(text)) > len(_COUNT.findall(text))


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


def _with_subtests(text: str) -> Iterator[Case]:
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
        name = _TAP_DIRECTIVE.sub("", entry["title"])
        status = _status_of(entry)
        file = _file_reported_by(entry, name)
        if not file:
            suites = [suite for at, suite in sorted(suites_by_depth.items()) if at < depth]
            yield Case(f"tests::{' > '.join([*suites, name])}", status, entry["detail"] or name)
        elif entry["failed"]:
            errors = [row for row in printed if _THROWN.match(row)]
            yield Case(file, status, "\n".join([*errors[-1:], entry["detail"]]))


def _file_reported_by(result: re.Match[str], name: str) -> str:
    """The file that failed to load or holds no test, if node's result is for one and not a test.

    Its name is the whole path in Node 20, and a relative one in later versions. There one that
    passes cannot be told from a test, and counts as one.
    """
    if died := _DIED.search(result["detail"]):
        return died["path"]
    return name if _WHOLE_PATH.fullmatch(name) else ""


def _status_of(result: re.Match[str]) -> Status:
    if _TAP_DIRECTIVE.search(result["title"]):
        return "skipped"
    return "failed" if result["failed"] else "passed"


def _without_braces(text: str) -> str:
    """The same results, each after a heading and all that belongs to it."""

    def in_order(found: re.Match[str]) -> str:
        heading = f"{found['indent']}# Subtest: {found['title']}\n"
        result = f"{found['indent']}{found['result']}\n{found['detail'] or ''}"
        return heading + _without_braces(found["body"]) + result

    return _BRACED.sub(in_order, text)


def _node_tap(text: str) -> Iterator[Case]:
    """Its tests, each with its failed assertions. Those have no names that tell them apart."""
    around: list[_Subtest] = []
    end_of_last_test = 0
    for entry in _TAP_ENTRY.finditer(text):
        depth = len(entry["indent"])
        if entry["subtest"] is not None:
            around = [each for each in around if each.depth < depth]
            around.append(_Subtest(entry["subtest"], depth))
        if entry["title"] is None:
            continue
        own = next((each for each in around if each.depth == depth), None)
        around = [each for each in around if each.depth < depth]
        parent = around[-1] if around else _Subtest("", 0)
        title = _TAP_DIRECTIVE.sub("", _DURATION.sub("", entry["title"]))
        status = _status_of(entry)
        failure = f"{title}\n{entry['detail']}"
        is_a_test = own or status == "skipped" or _DURATION.search(entry["title"])
        if around and not is_a_test:
            parent.has_assertions = True
            parent.failures += [failure] if entry["failed"] else []
            continue

        parent.has_tests = True
        parent.has_failing_test |= status == "failed"
        own = own or _Subtest(title, depth)
        is_file = not around and _TEST_FILE.fullmatch(title)
        suites = [each.title for each in around if not _TEST_FILE.fullmatch(each.title)]
        fails_by_itself = status == "failed" and not own.has_failing_test
        if is_file and fails_by_itself and not (own.has_tests or own.has_assertions):
            printed = text[end_of_last_test : entry.start()].splitlines()
            yield Case(title, status, "\n".join([*filter(_THROWN.match, printed), failure]))
        elif not is_file or own.has_assertions or fails_by_itself:
            detail = "\n".join(own.failures) or failure
            yield Case(f"tests::{' > '.join([*suites, title])}", status, detail)
        end_of_last_test = entry.end()
