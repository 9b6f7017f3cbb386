"""Records which of the watched lines each test runs, in child processes too.

coverage.py cannot do this job: it would have to be installed into the user's environment, and it
would fight with the project's own coverage run.
"""

from __future__ import annotations

import json
import os
import sys
import threading
from dis import findlinestarts
from json import dumps
from os import getpid, write
from typing import Any

# The JSON in the file that KOURAI_PLAN names. `root` is the top of the project, `out` the file
# for the records, and `watch` maps a path to the numbers of its watched lines.
plan: dict[str, Any] = {}
# For each file name that was met: its path in the project and its watched lines, or None.
_watched: dict[str, Any] = {}
# For each function of those files that was called, by id: its code, and whether it is watched.
_functions: dict[int, tuple[Any, bool]] = {}
# The watched lines that the current test has run.
_seen: set[tuple[str, int]] = set()
# Python 3.12 and later have this cheaper way to trace. Older ones use `sys.settrace`.
_monitoring: Any = getattr(sys, "monitoring", None)
_MONITORING_TOOL_ID = 4


class _TraceState:
    """What this process is doing. `buffering_pid` is the one that writes hits a test at a time."""

    def __init__(self) -> None:
        self.out = -1
        self.test = ""
        self.buffering_pid: int | None = None
        self.tracing = False


_state = _TraceState()


def start() -> None:
    """Read the plan and begin tracing. sitecustomize calls this in every Python process."""
    with open(os.environ["KOURAI_PLAN"], encoding="utf-8") as file:
        plan.update(json.load(file))
    _state.out = os.open(plan["out"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    _state.test = os.environ.get("KOURAI_TEST", "")
    # Tracing would slow pytest's own start by half, so there the probe begins it.
    has_probe = not _state.test and "kourai_probe" in os.environ.get("PYTEST_ADDOPTS", "")
    is_pytest = getattr(sys, "orig_argv", [])[1:3] == ["-m", "pytest"]
    if has_probe and is_pytest:
        sys.meta_path.insert(0, _TraceOnImport())
    else:
        start_tracing()


class _TraceOnImport:
    """An import hook that begins tracing when watched code may be about to load.

    A plugin in the project's `addopts` loads before the probe, and may import such code.
    """

    def __init__(self) -> None:
        self.names = {part for path in plan["watch"] for part in path[: -len(".py")].split("/")}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        """Find nothing, but begin tracing if the name is part of a watched path."""
        if name.rpartition(".")[2] in self.names:
            start_tracing()


def start_tracing() -> None:
    """Begin to trace, unless that has begun."""
    if _state.tracing or not plan["watch"]:
        return
    _state.tracing = True
    if _monitoring:
        _monitoring.use_tool_id(_MONITORING_TOOL_ID, "kourai")
        _monitoring.register_callback(_MONITORING_TOOL_ID, _monitoring.events.PY_START, _on_start)
        _monitoring.register_callback(_MONITORING_TOOL_ID, _monitoring.events.LINE, _on_line)
        _monitoring.set_events(_MONITORING_TOOL_ID, _monitoring.events.PY_START)
    else:
        threading.settrace(_trace_call)
        sys.settrace(_trace_call)
        _hide_tracer()


def _hide_tracer() -> None:
    """Show no tracer to code that asks, since some takes it for a debugger and acts otherwise."""
    real_gettrace = sys.gettrace
    real_settrace = sys.settrace

    def gettrace() -> Any:
        tracer = real_gettrace()
        return None if tracer is _trace_call else tracer

    def settrace(tracer: Any) -> None:
        real_settrace(tracer or _trace_call)

    vars(sys).update(gettrace=gettrace, settrace=settrace)


def record(**fields: Any) -> None:
    """Append one line of JSON to the plan's `out` file."""
    write(_state.out, (dumps(fields) + "\n").encode())


def switch(test: str) -> None:
    """Write out the last test's lines, and from now on count lines for this one."""
    if _seen:
        record(kind="hits", test=_state.test, lines=list(_seen))
        _seen.clear()
    _state.test = test
    _state.buffering_pid = getpid()
    os.environ["KOURAI_TEST"] = test
    if plan["watch"] and _monitoring:
        _monitoring.restart_events()
    elif plan["watch"] and sys.gettrace() is None:
        sys.settrace(_trace_call)


def _lookup(filename: str) -> Any:
    """Return the file's entry in `_watched`, making it if this is the first time."""
    if filename not in _watched:
        real = os.path.realpath(filename)
        path = real[len(plan["root"]) + 1 :]
        ours = real.startswith(plan["root"] + os.sep) and path in plan["watch"]
        _watched[filename] = (path, frozenset(plan["watch"][path])) if ours else None
    return _watched[filename]


def _hit(filename: str, line: int) -> None:
    """Note that a line ran, if it is a watched one."""
    path, lines = _watched[filename]
    if line in lines and (path, line) not in _seen:
        _seen.add((path, line))
        if _state.buffering_pid != getpid():  # a child process may end without warning
            record(kind="hits", test=_state.test, lines=[(path, line)])


def _on_start(code: Any, offset: int) -> Any:
    if _lookup(code.co_filename):
        _monitoring.set_local_events(_MONITORING_TOOL_ID, code, _monitoring.events.LINE)
    return _monitoring.DISABLE


def _on_line(code: Any, line: int) -> Any:
    _hit(code.co_filename, line)
    return _monitoring.DISABLE


def _trace_call(frame: Any, event: str, arg: Any) -> Any:
    try:
        # This runs for every call, so it does without `_lookup` where it can.
        watched = _watched[frame.f_code.co_filename]
    except KeyError:
        watched = _lookup(frame.f_code.co_filename)
    except TypeError:  # the interpreter is shutting down
        return None
    return _trace_line if watched and _has_watched_line(frame.f_code, watched[1]) else None


def _has_watched_line(code: Any, lines: frozenset[int]) -> bool:
    # Hashing code is slow. The entry keeps it alive, so that no other gets its id.
    entry = _functions.get(id(code))
    if entry is None:
        entry = (code, any(line in lines for _, line in findlinestarts(code)))
        _functions[id(code)] = entry
    return entry[1]


def _trace_line(frame: Any, event: str, arg: Any) -> Any:
    if event == "line" and _watched:
        _hit(frame.f_code.co_filename, frame.f_lineno)
    return _trace_line
