"""A script that confines itself with Landlock and then becomes the command.

Its first argument is the JSON from `confinement.landlock_command`, and the rest is the command.
It starts with every command, so it imports nothing of Kourai's and little else.
"""

import ctypes
import fcntl
import json
import os
import socket
import struct
import sys

# System call numbers, which are the same on every architecture.
MOUNT_SETATTR = 442
CREATE_RULESET = 444
ADD_RULE = 445
RESTRICT_SELF = 446

# From linux/landlock.h.
CREATE_RULESET_VERSION = 1
RULE_PATH_BENEATH = 1
RULE_NET_PORT = 2
EXECUTE = 1 << 0
WRITE_FILE = 1 << 1
READ_FILE = 1 << 2
READ_DIR = 1 << 3
TRUNCATE = 1 << 14
EVERYTHING = (1 << 15) - 1
CONNECT_TCP = 2
SCOPE_SOCKETS_AND_SIGNALS = 3
# The first version of Landlock that can restrict each of these.
ABI_TRUNCATE = 3
ABI_TCP = 4
ABI_SCOPES = 6

# From the kernel's other headers.
CLONE_NEWNS = 0x20000
CLONE_NEWUSER = 0x10000000
CLONE_NEWNET = 0x40000000
MS_BIND = 4096
MS_REC = 16384
MOUNT_ATTR_RDONLY = 1
AT_FDCWD = -100
SIOCSIFFLAGS = 0x8914
IFF_UP = 1
PR_CAPBSET_DROP = 24
PR_SET_NO_NEW_PRIVS = 38
CAPABILITY_BITS = 64

# Each value is a superset of the next, so that a smaller number means less access.
RIGHTS = {"write": EVERYTHING, "read": EXECUTE | READ_FILE | READ_DIR, "hide": 0}
WRITABLE_DEVICES = ("null", "zero", "full", "tty", "ptmx", "pts", "shm")

libc = ctypes.CDLL(None, use_errno=True)


def checked(result: int) -> int:
    """Return the result of a C call, or raise its errno as an `OSError`."""
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def syscall(*arguments: int | bytes | None) -> int:
    """Make a system call for which libc has no function."""
    words = (ctypes.c_long(word) if isinstance(word, int) else word for word in arguments)
    return checked(libc.syscall(*words))


def enter_namespaces(rules: dict[str, str], network: bool) -> None:
    """Add what Landlock lacks: a private loopback, and read-only parts of writable folders."""
    user = os.getuid()
    group = os.getgid()
    flags = CLONE_NEWUSER | CLONE_NEWNS
    if not network:
        flags |= CLONE_NEWNET
    checked(libc.unshare(flags))
    maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, text in maps.items():
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)
    if not network:
        with socket.socket() as control:
            fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    for path, access in rules.items():
        bind_mount(path, writable=access == "write")
    # The working folder still refers to the mount that the new ones cover.
    os.chdir(os.getcwd())


def bind_mount(path: str, writable: bool) -> None:
    """Mount a path over itself, as writable or as read-only."""
    place = os.fsencode(path)
    checked(libc.mount(place, place, None, ctypes.c_ulong(MS_BIND | MS_REC), None))
    to_set = 0 if writable else MOUNT_ATTR_RDONLY
    to_clear = MOUNT_ATTR_RDONLY if writable else 0
    attributes = struct.pack("4Q", to_set, to_clear, 0, 0)
    syscall(MOUNT_SETATTR, AT_FDCWD, place, 0, attributes, len(attributes))


def allow(ruleset: int, path: str, rights: int) -> None:
    """Grant rights to a path and all below it. A path that cannot be opened is skipped."""
    if not os.path.isdir(path):
        rights &= EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE
    try:
        handle = os.open(path, os.O_PATH)
    except OSError:
        return
    if rights:
        syscall(ADD_RULE, ruleset, RULE_PATH_BENEATH, struct.pack("=Qi", rights, handle), 0)
    os.close(handle)


def allow_except(ruleset: int, path: str, rights: int, exceptions: list[str]) -> None:
    """Grant rights to all below a path but the exceptions.

    Landlock can only add rights, so a folder that holds an exception is granted entry by entry.
    """
    if path in exceptions or os.path.islink(path):
        return
    if not any(exception.startswith(path.rstrip("/") + "/") for exception in exceptions):
        allow(ruleset, path, rights)
        return
    allow(ruleset, path, READ_DIR)
    if os.access(path, os.R_OK):
        for name in os.listdir(path):
            allow_except(ruleset, os.path.join(path, name), rights, exceptions)


def allow_paths(ruleset: int, rules: dict[str, str], whole: list[str]) -> None:
    """Grant each path its access, but not over the paths inside it that have less.

    A folder in `whole` is granted in one piece all the same, so that it can take new entries.
    """
    for path, access in {"/": "read", **rules}.items():
        if access == "hide":
            continue
        exceptions = []
        if path not in whole:
            exceptions = [other for other in rules if RIGHTS[rules[other]] < RIGHTS[access]]
        allow_except(ruleset, path, RIGHTS[access], exceptions)
    for name in WRITABLE_DEVICES:
        allow(ruleset, f"/dev/{name}", EVERYTHING)


def allow_ephemeral_ports(ruleset: int) -> None:
    """Let a test reach the server that it starts. Landlock knows ports and not addresses."""
    with open("/proc/sys/net/ipv4/ip_local_port_range") as file:
        low, high = map(int, file.read().split())
    for port in range(low, high + 1):
        syscall(ADD_RULE, ruleset, RULE_NET_PORT, struct.pack("2Q", CONNECT_TCP, port), 0)


def confine(rules: dict[str, str], whole: list[str], network: bool, namespaces: bool) -> None:
    """Restrict this process and its descendants for good. `rules` maps paths to their access."""
    # Without a network namespace, closing TCP ports is all that can be done about the network.
    limit_ports = not network and not namespaces
    version = syscall(CREATE_RULESET, None, 0, CREATE_RULESET_VERSION)
    if version < (ABI_TCP if limit_ports else ABI_TRUNCATE):
        raise OSError(0, "this kernel's Landlock is too old")
    if namespaces:
        enter_namespaces(rules, network)
    network_rights = CONNECT_TCP if limit_ports else 0
    scopes = SCOPE_SOCKETS_AND_SIGNALS if version >= ABI_SCOPES else 0
    restricted = struct.pack("3Q", EVERYTHING, network_rights, scopes)
    ruleset = syscall(CREATE_RULESET, restricted, len(restricted), 0)
    allow_paths(ruleset, rules, whole)
    if limit_ports:
        allow_ephemeral_ports(ruleset)
    for capability in range(CAPABILITY_BITS):
        libc.prctl(PR_CAPBSET_DROP, capability, 0, 0, 0)
    checked(libc.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
    syscall(RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


if __name__ == "__main__":
    import signal

    try:
        confine(**json.loads(sys.argv[1]))
    except OSError as error:
        sys.exit(f"Landlock: {error.strerror}")
    # Python ignores SIGPIPE, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(sys.argv[2], sys.argv[2:])
