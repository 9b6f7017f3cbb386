"""A script that confines itself with Landlock and then becomes the command.

Its first argument is JSON from `sandbox.py`. It imports nothing of Kourai's, to start quickly.
"""

import ctypes
import fcntl
import json
import os
import socket
import struct
import sys

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
EXECUTE, WRITE_FILE, READ_FILE, READ_DIR, TRUNCATE = 1, 2, 4, 8, 1 << 14
EVERYTHING = (1 << 15) - 1
RIGHTS = {"write": EVERYTHING, "read": EXECUTE | READ_FILE | READ_DIR, "hide": 0}
CONNECT_TCP, SCOPE_SOCKETS_AND_SIGNALS = 2, 3
NEW_MOUNTS, NEW_USERS, NEW_NETWORK = 0x20000, 0x10000000, 0x40000000
MS_BIND, MS_REC, MOUNT_SETATTR, AT_FDCWD, AT_RECURSIVE = 4096, 16384, 442, -100, 0x8000
SIOCSIFFLAGS, PR_CAPBSET_DROP, PR_SET_NO_NEW_PRIVS = 0x8914, 24, 38
DEVICES = ("null", "zero", "full", "tty", "ptmx", "pts", "shm")

libc = ctypes.CDLL(None, use_errno=True)


def checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def syscall(*arguments: int | bytes | None) -> int:
    words = (ctypes.c_long(a) if isinstance(a, int) else a for a in arguments)
    return checked(libc.syscall(*words))


def enter_namespaces(rules: dict[str, str], network: bool) -> None:
    """Add what Landlock lacks: a private loopback, and read-only parts of writable folders."""
    user, group = os.getuid(), os.getgid()
    checked(libc.unshare(NEW_USERS | NEW_MOUNTS | (0 if network else NEW_NETWORK)))
    maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, text in maps.items():
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)
    if not network:
        with socket.socket() as control:
            fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", 1))
    for path, access in rules.items():
        place = os.fsencode(path)
        checked(libc.mount(place, place, None, ctypes.c_ulong(MS_BIND | MS_REC), None))
        change = (0, 1) if access == "write" else (1, 0)
        syscall(MOUNT_SETATTR, AT_FDCWD, place, 0, struct.pack("4Q", *change, 0, 0), 32)
    os.chdir(os.getcwd())


def allow(ruleset: int, path: str, rights: int) -> None:
    if not os.path.isdir(path):
        rights &= EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE
    try:
        handle = os.open(path, os.O_PATH)
    except OSError:
        return
    if rights:
        syscall(ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, handle), 0)
    os.close(handle)


def allow_around(ruleset: int, path: str, rights: int, holes: list[str]) -> None:
    """Landlock only adds rights, so a folder with a hole in it is granted entry by entry."""
    if path in holes or os.path.islink(path):
        return
    if not any(hole.startswith(path.rstrip("/") + "/") for hole in holes):
        allow(ruleset, path, rights)
        return
    allow(ruleset, path, READ_DIR)
    for name in os.listdir(path) if os.access(path, os.R_OK) else ():
        allow_around(ruleset, os.path.join(path, name), rights, holes)


def confine(rules: dict[str, str], whole: list[str], network: bool, namespaces: bool) -> None:
    version = syscall(CREATE_RULESET, None, 0, 1)
    if version < (3 if network or namespaces else 4):
        raise OSError(0, "this kernel's Landlock is too old")
    if namespaces:
        enter_namespaces(rules, network)
    ports = 0 if network or namespaces else CONNECT_TCP
    handled = struct.pack("3Q", EVERYTHING, ports, SCOPE_SOCKETS_AND_SIGNALS * (version >= 6))
    ruleset = syscall(CREATE_RULESET, handled, len(handled), 0)
    for path, access in {"/": "read", **rules}.items():
        holes = [p for p, other in rules.items() if RIGHTS[other] < RIGHTS[access]]
        if access != "hide":
            allow_around(ruleset, path, RIGHTS[access], [] if path in whole else holes)
    for name in DEVICES:
        allow(ruleset, f"/dev/{name}", EVERYTHING)
    if ports:
        # Landlock knows ports and not addresses. A test's own server listens on one of these.
        with open("/proc/sys/net/ipv4/ip_local_port_range") as file:
            low, high = map(int, file.read().split())
        for port in range(low, high + 1):
            syscall(ADD_RULE, ruleset, 2, struct.pack("2Q", CONNECT_TCP, port), 0)
    for capability in range(64):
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
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(sys.argv[2], sys.argv[2:])
