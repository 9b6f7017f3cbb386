"""Finds the processes below one, and the TCP ports on which they listen."""

import contextlib
import os
from pathlib import Path

from kourai_tui.sandbox.reaper import process_table

# In /proc/net/tcp: the state of a listening socket, and the columns that are read.
_LISTENING = "0A"
_ADDRESS_COLUMN = 1
_STATE_COLUMN = 3
_INODE_COLUMN = 9


def descendants(ancestor: int) -> list[int]:
    """Return the ids of a process's children, of their children, and so on."""
    table = process_table()
    # The list grows while it is walked, a generation at a time.
    family = [ancestor]
    for member in family:
        family += [pid for pid, parent, _ in table if parent == member]
    return family[1:]


def listening_ports(ancestor: int) -> set[int]:
    """Return the ports on which a process's descendants listen. Without /proc it finds none."""
    ports: set[int] = set()
    if not os.path.exists("/proc/self/fd"):
        return ports
    for pid in descendants(ancestor):
        with contextlib.suppress(OSError):  # it has just ended
            if files := _open_sockets(pid):
                ports.update(port for name, port in _listeners(pid).items() if name in files)
    return ports


def _open_sockets(pid: int) -> set[str]:
    """Return the names of a process's sockets, such as `socket:[4711]`."""
    names = set()
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(OSError):
            names.add(os.readlink(descriptor))
    return {name for name in names if name.startswith("socket:")}


def _listeners(pid: int) -> dict[str, int]:
    """Return the port of each listening socket in a process's network, by the socket's name."""
    ports = {}
    for table in Path(f"/proc/{pid}/net").glob("tcp*"):
        for row in table.read_text().splitlines()[1:]:
            columns = row.split()
            if columns[_STATE_COLUMN] == _LISTENING:
                port = columns[_ADDRESS_COLUMN].rpartition(":")[2]
                ports[f"socket:[{columns[_INODE_COLUMN]}]"] = int(port, 16)
    return ports
