"""Loads pytest once, and forks a fresh copy of itself for each test run that Kourai asks for.

Loading pytest is most of a short run, and a proof makes a dozen. Nothing of the project's is loaded
before the fork, so each run starts as clean as a new process.
"""

from __future__ import annotations

import contextlib
import gc
import glob
import importlib
import json
import os
import resource
import runpy
import select
import signal
import sys
from typing import Any

IDLE_SECONDS = 10
KEPT_BYTES = 20_000
POLL_SECONDS = 0.05
PR_SET_CHILD_SUBREAPER = 36
SIGNAL_BASE = 128


def load_pytest() -> None:
    """Import pytest and the plugins that come with it."""
    config = importlib.import_module("_pytest.config")
    for name in config.default_plugins:
        importlib.import_module("_pytest." + name)
    importlib.import_module("kourai_trace")
    # The first failure of each run would look up every module's file.
    importlib.import_module("inspect").getmodule(load_pytest.__code__)


def has_loaded_project_code() -> bool:
    """Whether pytest needs a module of the project, which may differ from one run to the next."""
    copy = os.path.join(os.path.realpath(os.environ["KOURAI_COPY"]), "")
    files = [getattr(module, "__file__", None) for module in list(sys.modules.values())]
    suspects = [file for file in files if file and not file.startswith(sys.prefix)]
    return any(os.path.realpath(file).startswith(copy) for file in suspects)


def adopt_orphans() -> None:
    """Have the daemons that a test leaves behind handed to this process, so that it sees them."""
    import ctypes

    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def serve(folder: str) -> dict[str, Any] | None:
    """Answer requests until none comes. Only the child that is to run one gets it returned."""
    requests = os.fdopen(os.open(os.path.join(folder, "requests"), os.O_RDWR))
    replies = os.fdopen(os.open(os.path.join(folder, "replies"), os.O_RDWR), "w", 1)
    while select.select([requests], [], [], IDLE_SECONDS)[0]:
        request: dict[str, Any] | None = json.loads(requests.readline())
        if request is None:
            os._exit(0)  # unloading pytest would keep Kourai waiting
        reader, writer = os.pipe()
        child = os.fork()
        if not child:
            os.setsid()
            os.dup2(writer, 1)
            os.dup2(writer, 2)
            for fd in (reader, writer):
                os.close(fd)
            requests.close()
            replies.close()
            return request
        os.close(writer)
        code, output = wait_for(child, reader, request["idle_seconds"])
        is_clean = not has_children()
        replies.write(json.dumps({"code": code, "output": output, "is_clean": is_clean}) + "\n")
    return None


def is_awake(pid: str) -> bool:
    """Whether a thread of the process or of its descendants runs, or only waits for its turn."""
    for thread in glob.glob(f"/proc/{pid}/task/*"):
        try:
            with open(f"{thread}/stat", "rb") as stat, open(f"{thread}/children") as children:
                state = stat.read().rpartition(b")")[2].split()[0]
                if state not in b"SZ" or any(map(is_awake, children.read().split())):
                    return True
        except (OSError, IndexError):  # it has just ended, or this system does not tell
            return True
    return False


def is_asleep() -> bool:
    """Whether all that the run started is asleep. A busy machine never makes it look so."""
    with contextlib.suppress(OSError), open("/proc/thread-self/children") as children:
        return not any(map(is_awake, children.read().split()))
    return False


def wait_for(child: int, reader: int, idle_seconds: float | None) -> tuple[int, str]:
    """The child's exit code, and the end of its output. It is killed once it has idled so long."""
    idle = 0.0
    output = b""
    is_open = True
    ended = 0
    while not ended:
        if is_open and select.select([reader], [], [], POLL_SECONDS)[0]:
            chunk = os.read(reader, 1 << 16)
            output = (output + chunk)[-KEPT_BYTES:]
            is_open = bool(chunk)
        else:
            if idle_seconds and is_open and is_asleep():
                idle += POLL_SECONDS
                if idle > idle_seconds:
                    os.kill(child, signal.SIGKILL)
            ended, status = os.waitpid(child, os.WNOHANG if is_open else 0)
    os.close(reader)
    code = SIGNAL_BASE + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
    return code, output.decode(errors="replace")


def has_children() -> bool:
    """Whether a process that the last run started is still alive."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def run_pytest(request: dict[str, Any]) -> None:
    """Become what `python -m pytest` would be."""
    for name, value in request["limits"].items():
        limit = getattr(resource, name)
        _, most = resource.getrlimit(limit)
        if most == resource.RLIM_INFINITY or value < most:
            resource.setrlimit(limit, (value, value))
    os.chdir(request["cwd"])
    os.environ.update(request["env"])
    sys.path_importer_cache.clear()
    importlib.invalidate_caches()
    sys.argv = ["pytest", *request["arguments"]]
    vars(sys)["orig_argv"] = [sys.executable, "-m", *sys.argv]
    importlib.import_module("kourai_trace").start()
    runpy.run_module("pytest", run_name="__main__", alter_sys=True)


def main() -> None:
    """Serve, unless a forked pytest would differ from a new one."""
    load_pytest()
    if has_loaded_project_code():
        return
    adopt_orphans()
    gc.freeze()
    request = serve(sys.argv[1])
    if request:
        run_pytest(request)


if __name__ == "__main__":
    main()
