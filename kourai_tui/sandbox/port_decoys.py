"""A script that runs a command, and notes which of some loopback ports it tries to reach.

Run inside the sandbox, it listens where the real services are on the host, and hangs up on
whoever calls. So it shows what a test needs, without letting it near the user's database.

    python port_decoys.py LOG PORT,PORT,... COMMAND...
"""

import contextlib
import selectors
import socket
import subprocess
import sys
import threading


def main(log: str, ports: str, *command: str) -> int:
    """Run the command, and write a line to the log for each connection to one of the ports."""
    listeners = selectors.DefaultSelector()
    for port in map(int, ports.split(",")):
        for family, address in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
            with contextlib.suppress(OSError):  # it is privileged, or there is no IPv6
                listener = socket.create_server((address, port), family=family)
                listeners.register(listener, selectors.EVENT_READ, (listener, port))
    threading.Thread(target=_note_callers, args=(listeners, log), daemon=True).start()
    return subprocess.call(command)


def _note_callers(listeners: selectors.BaseSelector, log: str) -> None:
    while True:
        for key, _ in listeners.select():
            listener, port = key.data
            with open(log, "a") as file:
                file.write(f"{port}\n")
            with contextlib.suppress(OSError):
                listener.accept()[0].close()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
