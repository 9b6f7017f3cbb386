"""The pytest plugin that selects tests and records each one's real outcome.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import contextlib
import gc
import glob
import os
import re
from importlib import import_module
from typing import Any, Generator

import pytest

trace = import_module("kourai_trace")
DETAIL_CHARACTERS = 6000
NO_TESTS_RAN = 5  # an exit code
LONGEST_PLACE = 200
SHOWN_WHOLE = 60
NOTHING = object()
USUAL_TEST_FILES = ["test_*.py", "*_test.py"]
LONE_TEST_FILES = ["test.py", "tests.py"]
IMPORT = re.compile(r"(?m)^\s*(?:from|import) .*")
UNITTEST_FILES = ["tests_*.py", "test/*.py", "tests/*.py"]

if trace.plan:
    import_module("kourai_compiled").start(trace.plan["compiled"])
    trace.start_tracing()
    if hasattr(gc, "freeze"):
        # pytest ends by collecting garbage, and would spend a fifth of a short run on its own.
        gc.freeze()


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: Any, args: list[str]) -> Generator[None, Any, None]:
    """Switch pytest-cov off for Kourai's runs, and give each the same inputs and order."""
    options = early_config.known_args_namespace
    if _started_by_kourai() and getattr(options, "hypothesis_seed", 0) is None:
        args.append("--hypothesis-seed=0")
    if _started_by_kourai() and getattr(options, "randomly_seed", 0) == "default":
        args.append("--randomly-seed=0")
    if _started_by_kourai() and hasattr(options, "no_cov"):
        # pytest-cov would take over the tracer, and fail a partial run for its low total.
        options.no_cov = True
        args.append("--no-cov")
    yield


def pytest_configure(config: Any) -> None:
    """Register the probe, and have the run go on past failures and collection errors."""
    if _started_by_kourai():
        config.option.maxfail = 1 if trace.plan.get("ends_early") else 0
        config.option.continue_on_collection_errors = True
        config.pluginmanager.register(Probe(config), "kourai-probe")
        for pattern in _overlooked_test_files(config):
            config.addinivalue_line("python_files", pattern)
        django_tests = import_module("kourai_django").plugin_for(config)
        if django_tests:
            config.pluginmanager.register(django_tests, "kourai-django")


def _overlooked_test_files(config: Any) -> list[str]:
    """The files of tests, such as `tests.py`, that pytest would pass over for their names alone."""
    if config.getini("python_files") != USUAL_TEST_FILES:
        return []
    found = []
    usual = set(_files_named(USUAL_TEST_FILES))
    if not usual:
        found += [path for path in _files_named(LONE_TEST_FILES) if _holds(path, b"def test")]
    is_set_up_for_pytest = config.getini("testpaths") or config.getini("addopts")
    if not is_set_up_for_pytest:
        candidates = sorted(set(_files_named(LONE_TEST_FILES + UNITTEST_FILES)) - usual)
        others = [path for path in candidates if _holds(path, b"TestCase", b"    def test")]
        imported = _imported_by([*usual, *others]) if others else set()
        # What another test imports may be a base class, whose tests cannot run by themselves.
        found += [path for path in others if os.path.basename(path)[:-3] not in imported]
    return found


def _imported_by(paths: list[str]) -> set[str]:
    """Every name in these files' imports."""
    names = set()
    for path in paths:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            names.update(re.findall(r"\w+", " ".join(IMPORT.findall(file.read()))))
    return names


def _holds(path: str, *words: bytes) -> bool:
    with open(path, "rb") as file:
        code = file.read()
    return all(word in code for word in words)


def _files_named(patterns: list[str]) -> list[str]:
    folders = ("", "*/", "*/*/")
    found = [path for each in folders for name in patterns for path in glob.glob(each + name)]
    return list(filter(os.path.isfile, found))


def _started_by_kourai() -> bool:
    """False in a pytest that one of the project's own tests started."""
    return bool(trace.plan) and not os.environ.get("KOURAI_TEST")


def _is_selected(test_id: str, wanted: set[str]) -> bool:
    """Whether `wanted` names the test, the test without its parameters, or its file."""
    without_parameters = test_id.partition("[")[0]
    file = test_id.partition("::")[0]
    return test_id in wanted or without_parameters in wanted or file in wanted


def _first_difference(left: Any, right: Any, place: str) -> str:
    """Where two collections first differ; empty for any other values."""
    kind = type(left) if type(left) is type(right) else None
    if kind in (set, frozenset):
        return _shown(place + " has ", left - right or NOTHING, right - left or NOTHING)
    if kind in (dict, list, tuple) and len(place) < LONGEST_PLACE:
        ours = left if kind is dict else dict(enumerate(left))
        theirs = right if kind is dict else dict(enumerate(right))
        for key in {**ours, **theirs}:
            one = ours.get(key, NOTHING)
            other = theirs.get(key, NOTHING)
            if (one == other) is False:
                return _first_difference(one, other, f"{place}[{key!r}]")
    return _shown(place + " = ", left, right) if place else ""


def _shown(place: str, left: Any, right: Any) -> str:
    sides = ["nothing" if each is NOTHING else repr(each)[:LONGEST_PLACE] for each in (left, right)]
    return "\nFirst difference: " + " != ".join(place.lstrip() + side for side in sides)


class Probe:
    """Writes a record for the start and end of the run, and for each phase of each test."""

    def __init__(self, config: Any) -> None:
        self.is_worker = hasattr(config, "workerinput")
        self.difference = ""
        rootdir = os.path.realpath(str(getattr(config, "rootpath", None) or config.rootdir))
        self.rootdir_in_project = os.path.relpath(rootdir, trace.plan["root"])
        trace.switch("")
        trace.record(kind="start", worker=self.is_worker)
        # The hook that `OnlyFiles` uses came with pytest 7.
        major_version = int(pytest.__version__.split(".")[0])
        if trace.plan["files"] is not None and major_version >= 7:
            config.pluginmanager.register(OnlyFiles(), "kourai-files")

    def test_id(self, nodeid: str) -> str:
        """The test's id, with its path from the top of the project."""
        path, colons, rest = nodeid.partition("::")
        return os.path.normpath(os.path.join(self.rootdir_in_project, path)) + colons + rest

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> Generator[None, Any, None]:
        """Record every test that was collected, and keep those that the plan asks for."""
        yield
        names = [self.test_id(item.nodeid) for item in items]
        trace.record(kind="collected", tests=names)
        if trace.plan["ids"] is not None:
            wanted = set(trace.plan["ids"])
            items[:] = [item for item, name in zip(items, names) if _is_selected(name, wanted)]

    def pytest_assertrepr_compare(self, op: str, left: Any, right: Any) -> None:
        """Note where two long collections differ, which pytest's own account may cut off."""
        self.difference = ""
        with contextlib.suppress(Exception):  # the project's own values may refuse to be compared
            if op == "==" and len(f"{left!r}{right!r}") > SHOWN_WHOLE:
                self.difference = _first_difference(left, right, "")

    def pytest_collectreport(self, report: Any) -> None:
        """Record a file that was skipped or could not be imported."""
        if not report.passed:
            self.record_outcome(self.test_id(report.nodeid), "collect", report.outcome, report)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> Generator[None, Any, None]:
        """Credit the lines that run during a test to that test."""
        self.difference = ""
        trace.switch(self.test_id(item.nodeid))
        trace.record(kind="running", test=self.test_id(item.nodeid))
        yield
        trace.switch("")

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Generator[None, Any, None]:
        """Record how a test's setup, call or teardown ended."""
        report = (yield).get_result()
        outcome = report.outcome
        # The exception is the evidence. A report is something that any conftest can rewrite.
        if outcome == "passed" and call.excinfo is not None:
            outcome = "failed"
        self.record_outcome(self.test_id(item.nodeid), call.when, outcome, report)

    def record_outcome(self, test: str, phase: str, outcome: str, report: Any) -> None:
        """Write one outcome, with the end of the traceback if it is a failure."""
        failure = f"{report.longrepr or ''}{self.difference}" if outcome == "failed" else ""
        detail = failure[-DETAIL_CHARACTERS:]
        seconds = report.duration if phase == "call" else 0
        trace.record(
            kind="outcome", test=test, phase=phase, outcome=outcome, detail=detail, seconds=seconds
        )

    def pytest_sessionfinish(self, session: Any, exitstatus: int) -> None:
        """Record that the run came to its end, and did not die on the way."""
        trace.switch("")
        trace.record(kind="finish", worker=self.is_worker, status=int(exitstatus))
        is_picked = trace.plan["files"] is not None or trace.plan["ids"] is not None
        if is_picked and exitstatus == NO_TESTS_RAN:
            session.exitstatus = 0  # the picked tests may be those of a command after `&&`


class OnlyFiles:
    """Narrows the project's own collection, so that its settings still decide what is a test."""

    def pytest_ignore_collect(self, collection_path: Any) -> bool | None:
        """Skip a file that the plan does not list. None leaves the choice to pytest."""
        if collection_path.is_dir() or collection_path.name in ("conftest.py", "__init__.py"):
            return None
        path = os.path.relpath(os.path.realpath(collection_path), trace.plan["root"])
        return None if path in trace.plan["files"] else True
