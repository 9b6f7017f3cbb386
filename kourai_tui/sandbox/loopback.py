"""Gives commands a private loopback on which chosen ports of the machine's own answer."""

import contextlib
import json
import os
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

NETNS = (sys.executable, "-I", "-S", str(Path(__file__).with_name("netns.py")))


def own_loopback_command(creator: Sequence[str], ports: Sequence[int]) -> list[str]:
    """Return the words that go before a command to give it a loopback with these ports open.

    `creator` is a command line that runs what follows it in a new network namespace.
    """
    plan = {"creator": list(creator), "ports": sorted(set(ports))}
    return [*NETNS, "open", json.dumps(plan)]


class SharedLoopback:
    """A private loopback that lasts from command to command. Making one blocks.

    A process holds it for as long as its channel to this one is open, so it ends with `close`
    and also when Kourai is killed.
    """

    def __init__(self, creator: Sequence[str], ports: Sequence[int]) -> None:
        from kourai_tui.sandbox.netns import NUMBER

        self._channel, holders_end = socket.socketpair()
        with holders_end:
            self._holder = subprocess.Popen(
                [*own_loopback_command(creator, ports), *NETNS, "hold"],
                stdin=holders_end.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env={name: value for name, value in os.environ.items() if name.startswith("LD_")},
                start_new_session=True,
            )
        greeting = self._channel.recv(NUMBER.size)
        if not greeting:
            self.close()
            raise OSError(0, "the sandbox's loopback could not be started")
        (self._pid,) = NUMBER.unpack(greeting)

    @property
    def alive(self) -> bool:
        """Whether commands can still join it."""
        return self._holder.poll() is None

    def join_command(self) -> list[str]:
        """Return the words that go before a command to run it on this loopback."""
        return [*NETNS, "join", str(self._pid)]

    @contextlib.contextmanager
    def forwarding(self, port: int) -> Iterator[int]:
        """Lead a free port of the machine's 127.0.0.1 to `port` in here, and yield its number.

        It never takes the same number, under which a command could pose as a server of the user's.
        """
        from kourai_tui.sandbox.netns import send_listener

        with socket.create_server(("127.0.0.1", 0), backlog=socket.SOMAXCONN) as listener:
            send_listener(self._channel, listener, port)
            try:
                yield listener.getsockname()[1]
            finally:
                # Closing would leave the holder's copy of the socket listening.
                listener.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        """End the holder and its relays. It blocks for a moment."""
        self._channel.close()
        self._holder.wait()
