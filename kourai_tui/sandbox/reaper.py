"""A script that runs one command and sees to it that none of its descendants outlives it.

`process.py` starts it and sends the command on standard input. That pipe closes when Kourai
cancels the command or dies in any way, which is how even `kill -9` leaves nothing behind.
It imports nothing of Kourai's, because it starts once for every command.
"""

import _signal as signal  # type: ignore[import-not-found]  # `signal` takes 6 ms to load
import marshal
import os
import select
import sys
import time

GRACE = 1.0
PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> bool:
    """Have daemons that detach themselves handed to this process rather than to init."""
    if sys.platform != "linux":
        return False
    try:
        import ctypes

        return bool(ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0)
    except (ImportError, OSError, AttributeError):
        return False


def process_table() -> list[tuple[int, int, str]]:
    """The id, parent and name of every process."""
    table = []
    if not os.path.exists("/proc/self/stat"):
        import subprocess

        argv = ["/bin/ps", "-axo", "pid=,ppid="]
        with subprocess.Popen(argv, stdout=subprocess.PIPE) as ps:
            rows = [line.split() for line in ps.communicate()[0].splitlines()]
        return [(int(pid), int(parent), "") for pid, parent in rows if int(pid) != ps.pid]
    for entry in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{entry}/stat", errors="replace") as file:
                name, _, rest = file.read().partition("(")[2].rpartition(")")
            table.append((int(entry), int(rest.split()[1]), name))
        except (OSError, IndexError):
            continue
    return table


def signal_descendants(group: int, number: int) -> bool:
    """Signal everything below this process, and say whether there was anything."""
    table, family, found = process_table(), [os.getpid()], False
    for ancestor in family:
        for pid, parent, name in table:
            if parent == ancestor:
                family.append(pid)
                found = True
                # bubblewrap answers TERM by killing its contents, which deserve their grace too.
                if name != "bwrap" or number == signal.SIGKILL:
                    send(pid, number)
    # Without a subreaper, orphans can only be found through their process group.
    return (bool(group) and send(-group, number)) or found


def send(pid: int, number: int) -> bool:
    try:
        os.kill(pid, number)
    except OSError:
        return False
    return True


def reap(codes: dict[int, int]) -> bool:
    """Collect finished children, and say whether any is left."""
    try:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            codes[ended[0]] = os.waitstatus_to_exitcode(ended[1])
    except ChildProcessError:
        return False
    return True


def become(argv: list[str], env: dict[str, str]) -> None:
    os.setpgid(0, 0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(argv[0], argv, env)
    except (OSError, ValueError) as error:
        missing = isinstance(error, FileNotFoundError)
        cause = "command not found" if missing else getattr(error, "strerror", error)
        os.write(2, os.fsencode(f"{argv[0]}: {cause}\n"))
        os._exit(127 if missing else 126)


def main() -> int:
    try:
        argv, env = marshal.load(sys.stdin.buffer)
    except EOFError:
        return 1
    adopting = adopt_orphans()
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    child = os.fork()
    if child == 0:
        become(argv, env)
    signal.set_wakeup_fd(wake)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda *_: None)

    codes: dict[int, int] = {}
    while reap(codes) and child not in codes:
        ready = select.select([0, woken], [], [])[0]
        if 0 in ready or set(os.read(woken, 512)) != {signal.SIGCHLD}:
            break

    group, started = 0 if adopting else child, time.monotonic()
    if (reap(codes) or not adopting) and signal_descendants(group, signal.SIGTERM):
        while (reap(codes) or (group and send(-group, 0))) and time.monotonic() < started + GRACE:
            time.sleep(0.005)
        while signal_descendants(group, signal.SIGKILL) and time.monotonic() < started + 2 * GRACE:
            time.sleep(0.005)
            reap(codes)
    code = codes.get(child, -signal.SIGKILL)
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    os._exit(main())
