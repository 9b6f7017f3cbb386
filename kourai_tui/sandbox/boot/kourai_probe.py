"""The pytest plugin that selects tests and records each one's real outcome.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import gc
import os
from importlib import import_module
from typing import Any, Generator

import pytest

trace = import_module("kourai_trace")
LIMIT = 6000

if trace.plan:
    trace.follow()
    if hasattr(gc, "freeze"):
        # pytest ends by collecting garbage, and would spend a fifth of a short run on its own.
        gc.freeze()


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: Any, args: list[str]) -> Generator[None, Any, None]:
    if _ours() and hasattr(early_config.known_args_namespace, "no_cov"):
        # pytest-cov would take over the tracer, and fail a partial run for its low total.
        early_config.known_args_namespace.no_cov = True
        args.append("--no-cov")
    yield


def pytest_configure(config: Any) -> None:
    if _ours():
        config.option.maxfail = 0
        config.option.continue_on_collection_errors = True
        config.pluginmanager.register(Probe(config), "kourai-probe")


def _ours() -> bool:
    """False in a pytest that one of the project's own tests started."""
    return bool(trace.plan) and not os.environ.get("KOURAI_TEST")


class Probe:
    def __init__(self, config: Any) -> None:
        self.worker = hasattr(config, "workerinput")
        rootdir = os.path.realpath(str(getattr(config, "rootpath", None) or config.rootdir))
        self.prefix = os.path.relpath(rootdir, trace.plan["root"])
        trace.switch("")
        trace.record(kind="start", worker=self.worker)
        if trace.plan["files"] is not None and int(pytest.__version__.split(".")[0]) >= 7:
            config.pluginmanager.register(OnlyFiles(), "kourai-files")

    def name(self, nodeid: str) -> str:
        """The test's id, with its path from the top of the project."""
        path, colons, rest = nodeid.partition("::")
        return os.path.normpath(os.path.join(self.prefix, path)) + colons + rest

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> Generator[None, Any, None]:
        yield
        names = [self.name(item.nodeid) for item in items]
        trace.record(kind="collected", tests=names)
        if trace.plan["ids"] is not None:
            wanted = set(trace.plan["ids"])
            items[:] = [
                item
                for item, name in zip(items, names)
                if not wanted.isdisjoint((name, name.partition("[")[0], name.partition("::")[0]))
            ]

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self.outcome(self.name(report.nodeid), "collect", report.outcome, report)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> Generator[None, Any, None]:
        trace.switch(self.name(item.nodeid))
        trace.record(kind="running", test=self.name(item.nodeid))
        yield
        trace.switch("")

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Generator[None, Any, None]:
        report = (yield).get_result()
        outcome = report.outcome
        # The exception is the evidence. A report is something that any conftest can rewrite.
        if outcome == "passed" and call.excinfo is not None:
            outcome = "failed"
        self.outcome(self.name(item.nodeid), call.when, outcome, report)

    def outcome(self, test: str, phase: str, outcome: str, report: Any) -> None:
        detail = str(report.longrepr or "")[-LIMIT:] if outcome == "failed" else ""
        trace.record(kind="outcome", test=test, phase=phase, outcome=outcome, detail=detail)

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        trace.switch("")
        trace.record(kind="finish", worker=self.worker, status=int(exitstatus))


class OnlyFiles:
    """Narrows the project's own collection, so that its settings still decide what is a test."""

    def pytest_ignore_collect(self, collection_path: Any) -> bool | None:
        if collection_path.is_dir() or collection_path.name in ("conftest.py", "__init__.py"):
            return None
        path = os.path.relpath(os.path.realpath(collection_path), trace.plan["root"])
        return None if path in trace.plan["files"] else True
