"""Runs a few lines of the player's on a module as it is, and with a fault in it.

Run as `python -m kourai_strike JOB OUT`, and only ever in the sandbox. Attempts are made in forks,
so none sees what another did, unless the job has several share one for speed.
"""

from __future__ import annotations

import ast
import builtins
import collections
import contextlib
import dis
import functools
import inspect
import io
import itertools
import json
import os
import random
import re
import resource
import signal
import sys
import time
from collections.abc import Iterator
from importlib import machinery
from typing import Any

_CPU_SECONDS_TO_IMPORT = 20
_CPU_SECONDS_IN_A_CALL = 0.6
_WAITING_SECONDS_IN_A_CALL = 5
_MEMORY_BYTES = 1 << 30
_MOST_DRAINED = 50
# Where attempts share a child there are hundreds, and some near misses never end.
_CPU_SECONDS_IN_A_SHARED_CALL = 0.15
_CPU_SECONDS_IN_A_SHARED_CHILD = 8
_WAITING_SECONDS_IN_A_SHARED_CALL = 1
_LONGEST_SHARED_SLEEP = 0.01
_NICENESS_OF_SHARED_CALLS = 5
_MOST_INNER_STEPS = 400
_MOST_ITEMS_WATCHED = 20
_DEEPEST_WATCHED = 2
_LONGEST_TEXT = 400
_LONGEST_IN_AN_OUTLINE = 8000
_MOST_PARTS = 300
_DEEPEST_PART = 6
_SMALL_SIZES = range(2, 480, 16)
_BALLAST_OF_A_SIZE = 50
_PLAIN = (type(None), bool, int, float, str, bytes)
_COPY = os.environ.get("KOURAI_COPY", "\0")
_ADDRESS = re.compile(r" at 0x[0-9a-f]+| id='\d+'")  # the second is a mock's


class TooSlow(BaseException):
    """Ends a call that takes too long."""


def plant(file: str, source: bytes) -> None:
    """Have the module at `file` load from this source."""
    usual = machinery.SourceFileLoader.get_code

    def get_code(loader: Any, name: str) -> Any:
        if os.path.realpath(loader.path) == file:
            return compile(source, loader.path, "exec", dont_inherit=True)
        return usual(loader, name)

    machinery.SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]


def import_line(owner: type, whole_module: bool = False) -> str:
    """The statement that brings in a class, or its module; empty for a built-in one."""
    if getattr(builtins, owner.__name__, None) is owner:
        return ""
    if whole_module:
        return f"import {owner.__module__}"
    return f"from {owner.__module__} import {owner.__qualname__.partition('.')[0]}"


def written_out(value: Any, names: dict[str, Any]) -> dict[str, str] | None:
    """Code that makes an equal value, and the import that it needs; None if there is none."""
    if inspect.isclass(value) or inspect.isroutine(value):
        name = getattr(value, "__name__", "")
        if names.get(name, getattr(builtins, name, None)) is value:
            return {"code": name, "needs": ""}
    code = repr(value)
    # A test will run in another folder, and with its objects at other addresses.
    if len(code) > _LONGEST_TEXT or _COPY in code or _ADDRESS.search(code):
        return None
    if isinstance(value, set) and value:
        code = "{" + ", ".join(sorted(map(repr, value))) + "}"
    for needed in ("", import_line(type(value)), import_line(type(value), whole_module=True)):
        with contextlib.suppress(Exception):
            scope = dict(names)
            exec(needed, scope)
            if (eval(code, scope) == value) is True:
                return {"code": code, "needs": needed}
    return None


def facets(value: Any, names: dict[str, Any]) -> Iterator[dict[str, str]]:
    """What a test could check of a value: each is a `view` of it, and the `code` of its result."""
    views = [("{}", value)]
    if isinstance(value, Iterator):
        value = list(itertools.islice(value, _MOST_DRAINED + 1))
        views = [("list({})", value)] if len(value) <= _MOST_DRAINED else []
    if isinstance(value, os.PathLike) and hasattr(value, "name"):
        views.append(("{}.name", value.name))
    attributes = getattr(value, "__dict__", {})
    views += [("{}." + name, part) for name, part in attributes.items() if name[0] != "_"]
    if not _ADDRESS.search(repr(value)):
        views.append(("repr({})", repr(value)))
    if hasattr(type(value), "__len__") and not isinstance(value, (str, bytes)):
        views.append(("len({})", len(value)))
    views.append(("({} is None)", value is None))
    for view, part in views:
        written = written_out(part, names)
        if written:
            yield {"view": view, **written}


def outline(value: Any) -> str:
    """The plain values within a value, the shallow first: each on a line, after its view."""
    rows: list[str] = []
    seen = set()
    waiting = collections.deque([("{}", value, 0)])
    while waiting and len(rows) < _MOST_PARTS:
        view, part, depth = waiting.popleft()
        if type(part) in _PLAIN:
            if isinstance(part, (str, bytes)):
                part = part[:_LONGEST_IN_AN_OUTLINE]
            rows.append(f"{view}\t{part!r}")
        elif depth < _DEEPEST_PART and id(part) not in seen:
            seen.add(id(part))
            inner = itertools.islice(parts(part), _MOST_PARTS)
            waiting += [(way.replace("{}", view, 1), each, depth + 1) for way, each in inner]
    return "\n".join(_ADDRESS.sub(r"\\x00", row) for row in rows if _COPY not in row)


def parts(value: Any) -> Iterator[tuple[str, Any]]:
    """What a caller can read directly from a value, each with the view that reads it."""
    if inspect.isroutine(value) or inspect.isclass(value) or inspect.ismodule(value):
        yield "{}.__name__", getattr(value, "__name__", None)
        return
    if type(value) not in (list, tuple, dict):
        yield "type({}).__name__", type(value).__name__
    if isinstance(value, (list, tuple)):
        yield "len({})", len(value)
        yield from ((f"{{}}[{index}]", item) for index, item in enumerate(value))
    if isinstance(value, dict):
        yield "len({})", len(value)
        keys = (key for key in value if type(key) in _PLAIN and "{}" not in repr(key))
        yield from ((f"{{}}[{key!r}]", value[key]) for key in keys)
    slots = [name for owner in type(value).__mro__ for name in vars(owner).get("__slots__", ())]
    for name in (*getattr(value, "__dict__", ()), *slots):
        if str(name).isidentifier() and name[0] != "_" and hasattr(value, name):
            yield f"{{}}.{name}", getattr(value, name)


@functools.lru_cache(maxsize=None)
def has_line(code: Any, line: int) -> bool:
    """Whether a function's compiled code has that line in it."""
    return any(number == line for _, number in dis.findlinestarts(code))


def is_small_and_plain(value: Any, depth: int = _DEEPEST_WATCHED) -> bool:
    """Whether its `repr` is short work, and runs none of the project's code."""
    if type(value) in _PLAIN:
        return sys.getsizeof(value) <= 2 * _LONGEST_TEXT
    if type(value) not in (list, tuple, dict) or not depth or len(value) > _MOST_ITEMS_WATCHED:
        return False
    items = [*value, *value.values()] if type(value) is dict else value
    return all(is_small_and_plain(each, depth - 1) for each in items)


def glimpse(value: Any) -> str:
    """A small plain value as it is written, and any other by its type and size."""
    if is_small_and_plain(value):
        return repr(value)
    size = f" of {len(value)}" if type(value) in (str, bytes, list, tuple, set, dict) else ""
    return f"<{type(value).__name__}{size}>"


class StepRecorder:
    """Sees whether a line is run. If `is_watched`, it notes its function's steps from then on."""

    def __init__(self, file: str, line: int, is_watched: bool) -> None:
        self.has_reached = False
        self.steps: list[dict[str, Any]] = []
        self._name = os.path.basename(file)
        self._line = line
        self._most_steps = _MOST_INNER_STEPS if is_watched else 0
        self._values: dict[str, str] = {}

    def __call__(self, frame: Any, event: str, arg: Any) -> Any:
        code = frame.f_code
        if not code.co_filename.endswith(self._name) or not has_line(code, self._line):
            return None
        if frame.f_lineno == self._line:
            self.has_reached = True
        if not self.has_reached:
            return self
        if len(self.steps) >= self._most_steps:
            sys.settrace(None)  # tracing makes a call several times slower
        elif event == "line":
            self._note(frame.f_lineno, dict(frame.f_locals))
        elif event == "return":
            self._note(0, {"return": arg, **frame.f_locals})
        return self

    def _note(self, line: int, variables: dict[str, Any]) -> None:
        with contextlib.suppress(AttributeError):  # `vars` could run the object's own code
            attributes = object.__getattribute__(variables.get("self"), "__dict__")
            variables.update({f"self.{name}": each for name, each in attributes.items()})
        values = dict.fromkeys(self._values, "")
        values.update({name: glimpse(value) for name, value in variables.items()})
        changed = [name for name in values if values[name] != self._values.get(name)]
        rows = [{"name": name, "shown": _ADDRESS.sub("", values[name])} for name in changed]
        self.steps.append({"line": line, "changed": rows})
        self._values = values


def forbid_long_sleeps() -> None:
    """End a call that would sleep at once. Hundreds of others wait behind it."""
    usual = time.sleep

    def sleep(seconds: float) -> None:
        if seconds > _LONGEST_SHARED_SLEEP:
            raise TooSlow
        usual(seconds)

    time.sleep = sleep  # type: ignore[assignment]


def attempt(strike: dict[str, Any], file: str, line: int, is_shared: bool) -> dict[str, Any]:
    """How the player's lines end, and whether they ran that line of the file."""
    names: dict[str, Any] = {"__name__": "strike"}
    try:
        exec("\n".join(strike["imports"]), names)
    except BaseException as error:
        return {"ending": "unloadable", "shown": f"{type(error).__name__}: {error}"}
    *steps, last = ast.parse(strike["code"]).body
    for step in steps:
        if isinstance(step, (ast.Import, ast.ImportFrom)):  # loading is no part of the call's time
            with contextlib.suppress(Exception):  # it is tried again, and reported, below
                exec(compile(ast.Module([step], []), "<strike>", "exec"), {})
    tracer = StepRecorder(file, line, strike.get("is_watched", False))
    found: dict[str, Any] = {}
    seconds = _CPU_SECONDS_IN_A_SHARED_CALL if is_shared else _CPU_SECONDS_IN_A_CALL
    waiting = _WAITING_SECONDS_IN_A_SHARED_CALL if is_shared else _WAITING_SECONDS_IN_A_CALL
    signal.setitimer(signal.ITIMER_PROF, seconds, seconds)
    signal.setitimer(signal.ITIMER_REAL, waiting)
    dice = random.getstate()
    sys.settrace(tracer)
    try:
        exec(compile(ast.Module(steps, []), "<strike>", "exec"), names)
        found["is_prepared"] = True
        assert isinstance(last, ast.Expr)
        value = eval(compile(ast.Expression(last.value), "<strike>", "eval"), names)
        found["facets"] = list(facets(value, names))
        sys.settrace(None)
        if not found["facets"] or found["facets"][0]["view"] != "{}":
            with contextlib.suppress(Exception):
                found["outline"] = outline(value)
        found.update(ending="returned", shown=_ADDRESS.sub("", repr(value))[:_LONGEST_TEXT])
    except (TooSlow, MemoryError):
        found.update(ending="endless", shown="never ends")
    except BaseException as error:
        kind = type(error)
        found.update(ending="raised", shown=f"raises {kind.__name__}", error=kind.__qualname__)
        message = _ADDRESS.split(str(error).partition(_COPY)[0])[0][:_LONGEST_TEXT]
        found.update(needs=import_line(kind), message=message)
        traceback: Any = error.__traceback__
        found["is_own_slip"] = not (traceback.tb_next and traceback.tb_next.tb_next)
    finally:
        sys.settrace(None)
        for timer in (signal.ITIMER_PROF, signal.ITIMER_REAL):
            signal.setitimer(timer, 0)
    found.update(reaches=tracer.has_reached, inner_steps=tracer.steps)
    return {**found, "used_chance": random.getstate() != dice}


def _stop(*_: Any) -> None:
    raise TooSlow


def main(job_path: str, out_path: str) -> None:
    """Make each of the job's attempts in a child, which appends its number and its outcome."""
    with open(job_path, encoding="utf-8") as stream:
        job = json.load(stream)
    limits = {resource.RLIMIT_DATA: _MEMORY_BYTES, resource.RLIMIT_CPU: _CPU_SECONDS_TO_IMPORT}
    for limit, most in limits.items():
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(limit, (most, most))
    for timer in (signal.SIGPROF, signal.SIGALRM):
        signal.signal(timer, _stop)
    file = os.path.realpath(os.path.join(_COPY, job["path"]))
    sys.path += [os.path.join(_COPY, folder) for folder in job["folders"]]
    sys.stdin = io.StringIO()
    out = os.open(out_path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    children = []
    ballast: list[bytes] = []
    attempts = job["attempts"]
    is_shared = job["in_one_child"] > 1
    if is_shared:
        os.nice(_NICENESS_OF_SHARED_CALLS)  # the player's own strike goes first
        forbid_long_sleeps()
    for first in range(0, len(attempts), job["in_one_child"]):
        # Forks would put their objects at the same addresses, and make an `id` look steady.
        ballast += [bytes(size) for size in _SMALL_SIZES for _ in range(_BALLAST_OF_A_SIZE)]
        child = os.fork()
        if not child:
            if attempts[first]["is_faulty"]:
                plant(file, bytes.fromhex(job["faulty"]))
            for number in range(first, first + job["in_one_child"]):
                outcome = attempt(attempts[number], file, job["line"], is_shared)
                os.write(out, f"{number} {json.dumps(outcome)}\n".encode())
                if time.process_time() > _CPU_SECONDS_IN_A_SHARED_CHILD:
                    break
            os._exit(0)
        children.append(child)
    for child in children:
        os.waitpid(child, 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
