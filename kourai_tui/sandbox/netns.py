"""A script that runs commands in a network namespace, and relays single ports in and out of it.

It is used in three ways:

    netns.py open PLAN COMMAND...   Runs the command in a new namespace. PLAN is JSON: `creator` is
                                    a sandbox's command line that makes one, and `ports` are the
                                    ports of the machine's loopback that answer inside it.
    netns.py hold                   As that command: keeps the namespace until standard input, a
                                    Unix socket, closes. Each listening socket that arrives there
                                    is relayed to a port inside.
    netns.py join PID COMMAND...    Runs the command in the namespace of the holder with that id.

A socket stays in the namespace in which it was made, so a process that is handed a listening
socket from the other side is all that a relay needs. It imports nothing of Kourai's.
"""

import contextlib
import ctypes
import fcntl
import json
import os
import resource
import signal
import socket
import struct
import sys
import threading
import time

NS_GET_USERNS = 0xB701
ANY_NAMESPACE = 0
STDIN = 0
SIGNAL_BASE = 128
LOOPBACKS = {socket.AF_INET: "127.0.0.1", socket.AF_INET6: "::1"}
# A message that carries a socket holds one number: a port, or a process id.
NUMBER = struct.Struct("I")
CHUNK_BYTES = 64 * 1024
# Small, since there are two threads for each connection.
STACK_BYTES = 256 * 1024
# How long what a command sent just before its end may take to arrive.
DRAIN_SECONDS = 0.5
RETRY_SECONDS = 0.05


def new_namespace(creator: list[str]) -> int:
    """Return a descriptor of a new network namespace whose loopback is up.

    The sandbox makes it, because some systems allow that to bubblewrap and to no other program.
    """
    import subprocess

    waiting = [*creator, "/bin/sh", "-c", "echo $$; read _"]
    with subprocess.Popen(waiting, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as shell:
        assert shell.stdout
        pid = shell.stdout.readline().strip()
        if not pid.isdigit():
            raise OSError(0, "no network namespace could be made")
        return namespace_of(int(pid))


def namespace_of(pid: int) -> int:
    """Return a descriptor of a process's network namespace."""
    return os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)


def enter(network: int) -> None:
    """Move this process into a network namespace, by way of the user namespace that owns it."""
    if os.path.samestat(os.fstat(network), os.stat("/proc/self/ns/net")):
        raise OSError(0, "the private network is gone")
    owner = fcntl.ioctl(network, NS_GET_USERNS)
    namespaces = [owner, network]
    if os.path.samestat(os.fstat(owner), os.stat("/proc/self/ns/user")):
        namespaces = [network]
    libc = ctypes.CDLL(None, use_errno=True)
    for namespace in namespaces:
        if libc.setns(namespace, ANY_NAMESPACE) != 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def become(command: list[str]) -> None:
    """Replace this process with the command."""
    # Python ignores these, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(command[0], command)


def send_listener(channel: socket.socket, listener: socket.socket, port: int) -> None:
    """Have the other end of the channel relay this socket's connections to its own `port`."""
    socket.send_fds(channel, [NUMBER.pack(port)], [listener.fileno()])


def relay_listeners(channel: socket.socket) -> None:
    """Start a relay for each socket that `send_listener` sends, until the channel closes."""
    threading.stack_size(STACK_BYTES)
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    while True:
        message, descriptors, _, _ = socket.recv_fds(channel, NUMBER.size, maxfds=1)
        if not descriptors:
            return
        listener = socket.socket(fileno=descriptors[0])
        (port,) = NUMBER.unpack(message)
        threading.Thread(target=accept_all, args=(listener, port), daemon=True).start()


def accept_all(listener: socket.socket, port: int) -> None:
    """Relay each connection to `port`, until the listener is shut down."""
    with listener:
        while listener.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
            try:
                client, _ = listener.accept()
                threading.Thread(target=relay, args=(client, port), name="relay").start()
            except (OSError, RuntimeError):  # out of descriptors or threads, for the moment
                time.sleep(RETRY_SECONDS)


def relay(client: socket.socket, port: int) -> None:
    """Pass bytes both ways between a client and the port, until both have finished."""
    with client, contextlib.suppress(OSError, RuntimeError), connect(port, client.family) as server:
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        replies = threading.Thread(target=copy, args=(server, client))
        replies.start()
        copy(client, server)
        replies.join()


def connect(port: int, family: socket.AddressFamily) -> socket.socket:
    """Connect to the port on the loopback of this family, or else on the other one."""
    try:
        return socket.create_connection((LOOPBACKS[family], port))
    except OSError:
        other = socket.AF_INET6 if family == socket.AF_INET else socket.AF_INET
        return socket.create_connection((LOOPBACKS[other], port))


def copy(source: socket.socket, target: socket.socket) -> None:
    """Copy one direction of a connection. Its end leaves the other direction open."""
    try:
        while data := source.recv(CHUNK_BYTES):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)
    except OSError:
        with contextlib.suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)


def offer_ports(channel: socket.socket, ports: list[int]) -> None:
    """Listen on each port of this namespace's loopbacks, and send the sockets over the channel."""
    for port in ports:
        for family, host in LOOPBACKS.items():
            try:
                listener = socket.create_server(
                    (host, port), family=family, backlog=socket.SOMAXCONN
                )
            except OSError:
                if family == socket.AF_INET6:  # this machine may have none
                    continue
                raise
            with listener:
                send_listener(channel, listener, port)


def run_with_ports(creator: list[str], ports: list[int], command: list[str]) -> int:
    """Run the command in a new namespace, relay its ports from here, and return its exit code."""
    network = new_namespace(creator)
    outside, inside = socket.socketpair()
    child = os.fork()
    if child == 0:
        enter(network)
        offer_ports(inside, ports)
        become(command)
    inside.close()
    # A command that is told to stop may need its database while it does.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    relay_listeners(outside)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    deadline = time.monotonic() + DRAIN_SECONDS
    for thread in threading.enumerate():
        if thread.name == "relay" and thread.is_alive():
            thread.join(max(0, deadline - time.monotonic()))
    return code if code >= 0 else SIGNAL_BASE - code


def hold() -> None:
    """Report this process's id on standard input's socket, and relay what arrives there."""
    channel = socket.socket(fileno=STDIN)
    channel.sendall(NUMBER.pack(os.getpid()))
    relay_listeners(channel)


def main(action: str, *words: str) -> int:
    """Do what the command line asks, and return the exit code."""
    if action == "open":
        return run_with_ports(**json.loads(words[0]), command=list(words[1:]))
    if action == "join":
        enter(namespace_of(int(words[0])))
        become(list(words[1:]))
    hold()
    return 0


if __name__ == "__main__":
    try:
        os._exit(main(*sys.argv[1:]))
    except OSError as error:
        print(f"The sandbox's network: {error.strerror}", file=sys.stderr, flush=True)
        os._exit(1)
