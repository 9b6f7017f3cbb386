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

# The time between TERM and KILL, and again the time for KILL to work.
GRACE_SECONDS = 1.0
POLL_SECONDS = 0.005
PR_SET_CHILD_SUBREAPER = 36
STDIN = 0
STDERR = 2
# The exit codes that a shell would give.
CANNOT_EXECUTE = 126
NOT_FOUND = 127
SIGNAL_BASE = 128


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
    """Return the id, parent and name of every process. Without /proc the names are empty."""
    if not os.path.exists("/proc/self/stat"):
        import subprocess

        argv = ["/bin/ps", "-axo", "pid=,ppid="]
        with subprocess.Popen(argv, stdout=subprocess.PIPE) as ps:
            rows = [line.split() for line in ps.communicate()[0].splitlines()]
        return [(int(pid), int(parent), "") for pid, parent in rows if int(pid) != ps.pid]
    table = []
    for entry in filter(str.isdigit, os.listdir("/proc")):
        try:
            # The file reads "PID (NAME) STATE PARENT ...", and a name may hold brackets.
            with open(f"/proc/{entry}/stat", errors="replace") as file:
                name, _, rest = file.read().partition("(")[2].rpartition(")")
            table.append((int(entry), int(rest.split()[1]), name))
        except (OSError, IndexError):
            continue
    return table


def signal_descendants(group: int, number: int) -> bool:
    """Signal everything below this process and in `group`, and say whether there was anything."""
    table = process_table()
    # The list grows while it is walked, a generation at a time.
    family = [os.getpid()]
    for ancestor in family:
        for pid, parent, name in table:
            if parent == ancestor:
                family.append(pid)
                # bubblewrap answers TERM by killing its contents, which deserve their grace too.
                if name != "bwrap" or number == signal.SIGKILL:
                    send(pid, number)
    found_in_group = signal_group(group, number)
    return found_in_group or len(family) > 1


def signal_group(group: int, number: int) -> bool:
    """Signal a process group, and say whether it has members. The group 0 stands for none."""
    return group != 0 and send(-group, number)


def send(pid: int, number: int) -> bool:
    """Send a signal, and say whether it was delivered. The signal 0 only tests for that."""
    try:
        os.kill(pid, number)
    except OSError:
        return False
    return True


def reap(codes: dict[int, int]) -> bool:
    """Put the exit codes of finished children in `codes`, and say whether any child is left."""
    while True:
        try:
            pid, status = os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            return False
        if pid == 0:
            return True
        codes[pid] = os.waitstatus_to_exitcode(status)


def exec_command(argv: list[str], env: dict[str, str]) -> None:
    """Replace this process with the command, in a group of its own and with empty input."""
    os.setpgid(0, 0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), STDIN)
    for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(argv[0], argv, env)
    except (OSError, ValueError) as error:
        missing = isinstance(error, FileNotFoundError)
        cause = "command not found" if missing else getattr(error, "strerror", error)
        os.write(STDERR, os.fsencode(f"{argv[0]}: {cause}\n"))
        os._exit(NOT_FOUND if missing else CANNOT_EXECUTE)


def wait_for_command(child: int, codes: dict[int, int], signals: int) -> None:
    """Wait until the command ends, Kourai closes the input, or this process is told to stop."""
    while reap(codes) and child not in codes:
        ready = select.select([STDIN, signals], [], [])[0]
        if STDIN in ready:
            return
        received = set(os.read(signals, 512))
        if received != {signal.SIGCHLD}:
            return


def end_descendants(group: int, codes: dict[int, int]) -> None:
    """Send TERM to whatever is left, and after the grace period KILL."""
    kill_at = time.monotonic() + GRACE_SECONDS
    give_up_at = kill_at + GRACE_SECONDS
    if not reap(codes) and not group:
        return
    if not signal_descendants(group, signal.SIGTERM):
        return
    while (reap(codes) or signal_group(group, 0)) and time.monotonic() < kill_at:
        time.sleep(POLL_SECONDS)
    while signal_descendants(group, signal.SIGKILL) and time.monotonic() < give_up_at:
        time.sleep(POLL_SECONDS)
        reap(codes)


def main() -> int:
    """Run the command that arrives on standard input, and return its exit code."""
    try:
        argv, env = marshal.load(sys.stdin.buffer)
    except EOFError:
        return 1
    adopting = adopt_orphans()
    signal_reader, signal_writer = os.pipe()
    os.set_blocking(signal_writer, False)
    child = os.fork()
    if child == 0:
        exec_command(argv, env)
    # The handlers do nothing: Python writes each signal's number to the pipe.
    signal.set_wakeup_fd(signal_writer)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda *_: None)

    codes: dict[int, int] = {}
    wait_for_command(child, codes, signal_reader)
    # Without a subreaper, orphans can only be found through their process group.
    end_descendants(0 if adopting else child, codes)
    code = codes.get(child, -signal.SIGKILL)
    return code if code >= 0 else SIGNAL_BASE - code


if __name__ == "__main__":
    os._exit(main())
