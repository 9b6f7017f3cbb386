"""Makes recorded calls and their near misses, and writes down how each ends.

Run as `python -m kourai_replay JOB OUT`, and only ever in the sandbox. Work is limited by
counting steps, so that a busy machine gets the same results. The timers are a last resort.
"""

from __future__ import annotations

import contextlib
import dis
import inspect
import io
import itertools
import json
import os
import pickle
import resource
import signal
import sys
import time
from collections.abc import Iterator
from importlib import import_module
from typing import Any

record = import_module("kourai_record")
values = import_module("kourai_values")
_STEPS_IN_A_CALL = 20_000
_STEPS_IN_ALL = 120_000
# Describing large arguments and results can be more work than the call.
_CHARACTERS_IN_A_STEP = 15
# The tests' own calls come first, and may have modules to import and caches to fill.
_ALLOWANCE_OF_A_TESTED_CALL = 3
_CPU_SECONDS_IN_A_CALL = 0.5
_WAITING_SECONDS_IN_A_CALL = 10
_CPU_SECONDS_IN_ALL = 20
_MEMORY_BYTES = 1 << 30
_MOST_STOPS_OF_A_CALL = 2
_MOST_DRAINED = 50
_LONGEST_OUTPUT = 2000
_KNOWN_ENDINGS = ('{"ending": "returned"', '{"ending": "raised"')
_CONTAINERS = (list, dict, set)
_WRITING = os.O_WRONLY | os.O_RDWR
# The beginnings of the names of audit events.
_SIDE_EFFECTS = (
    *("socket.connect", "socket.bind", "socket.send", "socket.get", "subprocess.", "shutil."),
    *("os.system", "os.exec", "os.fork", "os.posix_spawn", "os.kill", "os.remove", "os.rename"),
    *("os.rmdir", "os.mkdir", "os.chdir", "os.chmod", "os.truncate", "os.link", "os.symlink"),
    *("sqlite3.connect", "_thread.start", "webbrowser.", "builtins.input"),
)
_UNSTEADY_FUNCTIONS = {"time", "time_ns", "now", "utcnow", "today", "urandom", "getpid"}
_UNSTEADY_FUNCTIONS |= {"random", "getrandbits", "monotonic", "perf_counter"}


class Stopped(BaseException):
    """Ends a call that takes too long or reaches outside the process."""


class Watch:
    """Counts the steps of the current call, and notes what makes its outcome useless."""

    def __init__(self) -> None:
        self.steps = 0
        self.allowance = 1
        self.is_on = False
        self.stopped_for = ""
        self.is_unsteady = False

    def __enter__(self) -> None:
        self.steps = 0
        self.stopped_for = ""
        self.is_unsteady = False
        self.is_on = True
        seconds = self.allowance * _CPU_SECONDS_IN_A_CALL
        signal.setitimer(signal.ITIMER_PROF, seconds, _CPU_SECONDS_IN_A_CALL)
        signal.setitimer(signal.ITIMER_REAL, _WAITING_SECONDS_IN_A_CALL)
        sys.setprofile(self._on_call)
        sys.settrace(self._on_step)

    def __exit__(self, *error: Any) -> None:
        self.is_on = False
        self.stop_counting()
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.setitimer(signal.ITIMER_REAL, 0)

    def stop_counting(self) -> None:
        """Leave the rest of the call to the timers, which cost less."""
        sys.settrace(None)
        sys.setprofile(None)

    def install(self) -> None:
        """Have the timers, sleeping and side effects stop the current call."""
        for timer in (signal.SIGPROF, signal.SIGALRM):
            signal.signal(timer, lambda *_: self._stop("slow"))
        time.sleep = lambda seconds: self._stop("slow")
        if hasattr(sys, "addaudithook"):
            sys.addaudithook(self._on_audit)

    def _stop(self, reason: str) -> None:
        if self.is_on:
            self.stopped_for = reason
            raise Stopped

    def _on_step(self, frame: Any, event: str, arg: Any) -> Any:
        if frame.f_globals is globals():
            return None
        self.steps += 1
        if self.steps > self.allowance * _STEPS_IN_A_CALL:
            self._stop("slow")
        return self._on_step if frame.f_code.co_filename.startswith(record.ROOT) else None

    def _on_call(self, frame: Any, event: str, function: Any) -> None:
        if event == "c_call" and function.__name__ in _UNSTEADY_FUNCTIONS:
            module = frame.f_globals.get("__name__", "")
            self.is_unsteady |= not module.startswith(("logging", "asyncio"))

    def _on_audit(self, event: str, args: Any) -> None:
        if not self.is_on:
            return
        is_writing = event == "open" and args[2] & _WRITING
        if is_writing or event.startswith(_SIDE_EFFECTS):
            self._stop("side_effects")


class Replayer:
    """Makes one recorded call, or near misses of it."""

    def __init__(self, call: dict[str, Any], watch: Watch) -> None:
        self._call = call
        self._watch = watch
        self._stops = 0
        self._function: Any = None
        self._form = ""
        self._is_cached = False
        with contextlib.suppress(BaseException):
            self._find()

    def outcome(self, case: dict[str, Any], is_again: bool) -> dict[str, Any]:
        """How the call ends with the case's edits to its arguments."""
        edits = case["edits"]
        if not self._function:
            return {"ending": "absent"}
        if self._stops >= _MOST_STOPS_OF_A_CALL and not is_again:
            return {"ending": "slow"}
        try:
            arguments = self._arguments()
            for edit in edits:
                arguments = values.edited(arguments, edit["path"], edit)
        except BaseException:
            return {"ending": "unstorable"}
        positional, keywords = self._passed(arguments, {edit["path"][0] for edit in edits})
        try:
            self._signature.bind(*positional, **keywords)
        except TypeError:
            return {"ending": "absent"}
        self._watch.allowance = 1 if edits else _ALLOWANCE_OF_A_TESTED_CALL
        if case["is_second"]:
            as_recorded = self._arguments()
            self._make(*self._passed(as_recorded, set()))
            positional[0] = as_recorded[0]
        outcome = self._make(positional, keywords)
        if self._watch.stopped_for:
            if self._watch.stopped_for == "slow":
                self._stops += 1
            return {"ending": self._watch.stopped_for}
        return {**outcome, "form": self._form, "is_unsteady": self._watch.is_unsteady}

    def _arguments(self) -> list[Any]:
        arguments: list[Any] = pickle.loads(bytes.fromhex(self._call["source"]["pickle"]))
        return arguments

    def _find(self) -> None:
        source = self._call["source"]
        sys.path[:0] = [entry for entry in source["search_path"] if entry not in sys.path]
        if source["module"] == "__main__":  # importing the script by its name does not run it
            sys.path.append(os.path.dirname(source["file"]))
            source["module"] = os.path.basename(source["file"])[: -len(".py")]
        found = import_module(source["module"])
        for word in self._call["name"].split("."):
            found = inspect.getattr_static(found, word)
        function = record.functions_named(found, word)[source["index"]]
        self._signature = inspect.signature(function, follow_wrapped=False)
        self._form = f"{len(record.layers(found))} {list(self._signature.parameters)}"
        self._is_cached = any(hasattr(layer, "cache_info") for layer in record.layers(found))
        self._function = function

    def _passed(self, arguments: list[Any], edited: set[int]) -> tuple[list[Any], dict[str, Any]]:
        positional = []
        keywords = {}
        for index, (name, how) in enumerate(zip(self._call["keys"], self._call["passing"])):
            if how in ("self", "position"):
                positional.append(arguments[index])
            elif how == "keyword" or index in edited:
                keywords[name] = arguments[index]
        return positional, keywords

    def _make(self, positional: list[Any], keywords: dict[str, Any]) -> dict[str, Any]:
        describer = values.Describer(is_result=True)
        printed = io.StringIO()
        given = [*positional, *keywords.values()]
        loop = _event_loop(self._function)
        after = {}
        try:
            with contextlib.redirect_stdout(printed), self._watch:
                try:
                    result = self._result(positional, keywords, loop)
                    is_iterator = isinstance(result, Iterator)
                    if is_iterator:
                        result = list(itertools.islice(result, _MOST_DRAINED))
                finally:
                    self._watch.stop_counting()
                    if not self._watch.stopped_for:
                        after = {"after": values.Describer(is_result=True).describe(given)}
                described = describer.describe(result)
        except (MemoryError, RecursionError):
            return {"ending": "slow"}
        except BaseException as error:
            families = [owner.__name__ for owner in type(error).__mro__]
            raised = {"ending": "raised", "error": families, "is_deliberate": _is_deliberate(error)}
            # After a refusal the caller still has its arguments, but no half-made object.
            goes_on = raised["is_deliberate"] and not self._call["name"].endswith("__init__")
            return {**raised, **after} if goes_on else raised
        finally:
            if loop:
                loop.close()
        return {
            "ending": "returned",
            "result": described,
            **after,
            "printed": printed.getvalue()[:_LONGEST_OUTPUT],
            "equals_anything": describer.equals_anything,
            "is_shared": self._is_shared(result, positional[:1]),
            "is_iterator": is_iterator,
        }

    def _is_shared(self, result: Any, receiver: list[Any]) -> bool:
        """Whether the next call would get the very container that this one returned or kept."""
        if self._is_cached and type(result) in _CONTAINERS:
            return True
        kept = [result]
        if self._call["passing"][:1] == ["self"]:
            kept += getattr(receiver[0], "__dict__", {}).values()
        defaults = [each.default for each in self._signature.parameters.values()]
        empty = [each for each in defaults if type(each) in _CONTAINERS and not each]
        return any(each is default for each in kept for default in empty)

    def _result(self, positional: list[Any], keywords: dict[str, Any], loop: Any) -> Any:
        result = self._function(*positional, **keywords)
        return loop.run_until_complete(_awaited(result)) if loop else result


def _event_loop(function: Any) -> Any:
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        return import_module("asyncio").new_event_loop()
    return None


async def _awaited(result: Any) -> Any:
    if not inspect.isasyncgen(result):
        return await result
    items = []
    async for item in result:
        items.append(item)
        if len(items) == _MOST_DRAINED:
            break
    return items


def _is_deliberate(error: BaseException) -> bool:
    """Whether a `raise` statement of the project's made the error."""
    last: Any = error.__traceback__
    while last.tb_next:
        last = last.tb_next
    code = last.tb_frame.f_code
    is_raise = dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    is_assertion = isinstance(error, AssertionError)
    return is_raise and not is_assertion and code.co_filename.startswith(record.ROOT)


def main(job_path: str, out_path: str) -> None:
    """Make the job's cases while each function's share of steps lasts, and then some again."""
    with open(job_path, encoding="utf-8") as file:
        job = json.load(file)
    limits = {resource.RLIMIT_DATA: _MEMORY_BYTES, resource.RLIMIT_CPU: _CPU_SECONDS_IN_ALL}
    for limit, most in limits.items():
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(limit, (most, most))
    sys.stdin = io.StringIO()
    watch = Watch()
    watch.install()
    replayers = [Replayer(call, watch) for call in job["calls"]]
    out = os.open(out_path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)

    def replay(case: dict[str, Any], is_again: bool = False) -> str:
        row = json.dumps(replayers[case["call"]].outcome(case, is_again))
        os.write(out, f"{case['id']} {row}\n".encode())
        return row

    to_repeat = []
    steps = dict.fromkeys((call["name"] for call in job["calls"]), 0)
    for case in job["cases"]:
        name = job["calls"][case["call"]]["name"]
        if steps[name] > _STEPS_IN_ALL / len(steps):
            continue
        watch.steps = 0
        row = replay(case)
        steps[name] += min(watch.steps, _STEPS_IN_A_CALL) + len(row) // _CHARACTERS_IN_A_STEP
        is_known = row.startswith(_KNOWN_ENDINGS)
        if is_known and (case["is_repeated"] or case["expected"] not in (None, row)):
            to_repeat.append(case)
    for case in reversed(to_repeat):
        replay(case, is_again=True)
    os._exit(0)  # without waiting for threads that the project started


if __name__ == "__main__":
    main(*sys.argv[1:])
