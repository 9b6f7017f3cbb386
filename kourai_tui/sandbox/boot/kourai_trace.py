"""Records which of the watched lines each test runs, in child processes too.

coverage.py cannot do this job: it would have to be installed into the user's environment, and it
would fight with the project's own coverage run.
"""

from __future__ import annotations

import json
import os
import sys
import threading
from json import dumps
from os import getpid, write
from typing import Any

plan: dict[str, Any] = {}
_watched: dict[str, Any] = {}
_seen: set[tuple[str, int]] = set()
_state: dict[str, Any] = {"test": "", "buffering_in": None, "following": False}
_monitoring: Any = getattr(sys, "monitoring", None)
_TOOL = 4
_PYTEST = ["-m", "pytest"]


def start() -> None:
    with open(os.environ["KOURAI_PLAN"], encoding="utf-8") as file:
        plan.update(json.load(file))
    _state["out"] = os.open(plan["out"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    _state["test"] = os.environ.get("KOURAI_TEST", "")
    # Tracing would slow pytest's own start by half, so there the probe begins it.
    own_pytest = not _state["test"] and "kourai_probe" in os.environ.get("PYTEST_ADDOPTS", "")
    if own_pytest and getattr(sys, "orig_argv", [])[1:3] == _PYTEST:
        sys.meta_path.insert(0, _Lookout())
    else:
        follow()


class _Lookout:
    """A plugin in the project's `addopts` loads before the probe, and may import watched code."""

    def __init__(self) -> None:
        self.names = {part for path in plan["watch"] for part in path[: -len(".py")].split("/")}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        if name.rpartition(".")[2] in self.names:
            follow()


def follow() -> None:
    """Begin to trace, unless that has begun."""
    if _state["following"] or not plan["watch"]:
        return
    _state["following"] = True
    if _monitoring:
        _monitoring.use_tool_id(_TOOL, "kourai")
        _monitoring.register_callback(_TOOL, _monitoring.events.PY_START, _on_start)
        _monitoring.register_callback(_TOOL, _monitoring.events.LINE, _on_line)
        _monitoring.set_events(_TOOL, _monitoring.events.PY_START)
    else:
        threading.settrace(_trace_call)
        sys.settrace(_trace_call)


def record(**fields: Any) -> None:
    write(_state["out"], (dumps(fields) + "\n").encode())


def switch(test: str) -> None:
    """From now on, lines count for this test."""
    if _seen:
        record(kind="hits", test=_state["test"], lines=list(_seen))
        _seen.clear()
    _state.update(test=test, buffering_in=getpid())
    os.environ["KOURAI_TEST"] = test
    if plan["watch"] and _monitoring:
        _monitoring.restart_events()
    elif plan["watch"] and sys.gettrace() is None:
        sys.settrace(_trace_call)


def _lookup(filename: str) -> Any:
    if filename not in _watched:
        real = os.path.realpath(filename)
        path = real[len(plan["root"]) + 1 :]
        ours = real.startswith(plan["root"] + os.sep) and path in plan["watch"]
        _watched[filename] = (path, frozenset(plan["watch"][path])) if ours else None
    return _watched[filename]


def _hit(filename: str, line: int) -> None:
    path, lines = _watched[filename]
    if line in lines and (path, line) not in _seen:
        _seen.add((path, line))
        if _state["buffering_in"] != getpid():  # a child process may end without warning
            record(kind="hits", test=_state["test"], lines=[(path, line)])


def _on_start(code: Any, offset: int) -> Any:
    if _lookup(code.co_filename):
        _monitoring.set_local_events(_TOOL, code, _monitoring.events.LINE)
    return _monitoring.DISABLE


def _on_line(code: Any, line: int) -> Any:
    _hit(code.co_filename, line)
    return _monitoring.DISABLE


def _trace_call(frame: Any, event: str, arg: Any) -> Any:
    try:
        return _watched[frame.f_code.co_filename] and _trace_line
    except KeyError:
        return _lookup(frame.f_code.co_filename) and _trace_line
    except TypeError:  # the interpreter is shutting down
        return None


def _trace_line(frame: Any, event: str, arg: Any) -> Any:
    if event == "line" and _watched:
        _hit(frame.f_code.co_filename, frame.f_lineno)
    return _trace_line
