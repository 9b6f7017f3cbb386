"""Wraps a command so that the operating system confines it to the forge."""

import functools
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kourai_tui.sandbox import access
from kourai_tui.sandbox.access import Access
from kourai_tui.sandbox.workspace import Workspace
from kourai_tui.state.settings import SandboxSettings

Rules = list[tuple[Path, Access]]

LANDLOCK = (sys.executable, "-I", "-S", str(Path(__file__).with_name("landlock.py")))
SEATBELT = "/usr/bin/sandbox-exec"
BUBBLEWRAP = (
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--cap-drop", "ALL"),
    *("--unshare-pid", "--unshare-ipc", "--die-with-parent", "--new-session"),
)
# /run is emptied for its sockets (Docker, D-Bus, agents); these parts of it are plain files.
KEPT_IN_RUN = ("current-system", "opengl-driver", "systemd/resolve/stub-resolv.conf")


@dataclass(frozen=True)
class Backend:
    """A way to confine commands. `reason` says what it lacks, or why there is none."""

    name: str = ""
    reason: str = ""
    program: str = ""
    namespaces: bool = True


class Sandbox:
    """The confinement of one workspace. The first use probes the machine, once per process."""

    def __init__(
        self, workspace: Workspace, settings: SandboxSettings, backend: Backend | None = None
    ) -> None:
        self._workspace, self._settings, self._given = workspace, settings, backend

    @functools.cached_property
    def _backend(self) -> Backend:
        if not self._settings.enabled:
            return Backend(reason="it is switched off by sandbox.enabled = false")
        backend = self._given or find_backend()
        root = self._workspace.root
        if not backend.namespaces and root == self._workspace.checkout and (root / ".git").exists():
            return Backend(reason="Landlock cannot protect .git in place; install bubblewrap")
        return backend

    @property
    def available(self) -> bool:
        return bool(self._backend.name)

    @property
    def name(self) -> str:
        """`bubblewrap`, `landlock`, `seatbelt` or `none`."""
        return self._backend.name or "none"

    @property
    def reason(self) -> str:
        """Why there is no sandbox, or what this one lacks. Empty when it is whole."""
        return self._backend.reason

    def wrap(self, argv: Sequence[str], *, cwd: Path, writable: Sequence[Path] = ()) -> list[str]:
        """The command line that runs `argv` confined. The folders in `writable` must exist."""
        if not self.available:
            return list(argv)
        workspace, network = self._workspace, self._settings.network
        temporary = workspace.scratch / "tmp"
        for folder in (temporary, temporary / "kourai-tmp"):
            # A link left here by one command would open its target to the next.
            if folder.is_symlink() or folder.is_file():
                folder.unlink(missing_ok=True)
            folder.mkdir(parents=True, exist_ok=True)
        rules = access.plan(workspace, self._settings.writable, writable)
        env = {"TMPDIR": str(temporary / "kourai-tmp")}
        if not access.user_cache(workspace).is_dir():
            env["XDG_CACHE_HOME"] = str(workspace.scratch / "cache")
        if self.name == "bubblewrap":
            # A short name, because the path of a Unix socket may have only 107 bytes.
            env["TMPDIR"] = "/tmp/kourai-tmp"
            needed = [cwd, *(path for path, _ in rules), *self._programs(argv)]
            prefix = [self._backend.program, *_mounts(rules, temporary, needed)]
            prefix += [*([] if network else ["--unshare-net"]), "--chdir", str(cwd), "--"]
        elif self.name == "landlock":
            whole = [workspace.root, workspace.scratch, *writable]
            prefix = _landlock(rules, whole, network, self._backend.namespaces)
        else:
            prefix = [SEATBELT, "-p", seatbelt_profile(rules, network)]
        # The shell gives a missing program its usual message and the code 127.
        start = ["/usr/bin/env", *(f"{k}={v}" for k, v in env.items()), "/bin/sh", "-c"]
        return [*prefix, *start, 'exec "$@"', "sh", *argv]

    def _programs(self, argv: Sequence[str]) -> list[Path]:
        """Places that the command is loaded from, with the targets of their links."""
        folders = access.search_paths(self._workspace)
        places = [Path.home(), Path(sys.prefix), Path(__file__), *folders]
        places += [folder / "python" for folder in folders]
        places += [Path(word) for word in argv if os.path.isabs(word) and os.path.exists(word)]
        return places + [Path(os.path.realpath(place)) for place in places]


def _mounts(rules: Rules, temporary: Path, needed: list[Path]) -> list[str]:
    words = [*BUBBLEWRAP, "--bind", str(temporary), "/tmp"]
    tops = {Path(*p.parts[:3]) for p in needed if p.parts[1:2] == ("tmp",) and len(p.parts) > 2}
    if os.path.isdir("/run"):
        words += ["--tmpfs", "/run"]
        kept = [*(f"/run/{name}" for name in KEPT_IN_RUN), os.path.realpath("/etc/resolv.conf")]
        tops |= {Path(place) for place in kept if place.startswith("/run/")}
    for top in sorted(filter(os.path.exists, tops)):
        words += ["--ro-bind", str(top), str(top)]
    sealed = []
    for path, right in rules:
        if right != "hide":
            words += ["--bind" if right == "write" else "--ro-bind", str(path), str(path)]
        elif path.is_dir():
            words += ["--tmpfs", str(path)]
            sealed += ["--remount-ro", str(path)]
        else:
            words += ["--ro-bind", os.devnull, str(path)]
    # As a mount point, the temporary folder cannot be swapped while another command starts.
    return [*words, "--bind", str(temporary), str(temporary), *sealed]


def _landlock(rules: Rules, whole: list[Path], network: bool, namespaces: bool) -> list[str]:
    policy = {
        "rules": {str(path): right for path, right in rules},
        "whole": [str(path) for path in whole],
        "network": network,
        "namespaces": namespaces,
    }
    return [*LANDLOCK, json.dumps(policy)]


def seatbelt_profile(rules: Rules, network: bool) -> str:
    """The policy in Apple's profile language, where the last matching line decides."""
    lines = [
        "(version 1) (allow default) (deny file-write*) (deny appleevent-send) (deny lsopen)",
        '(allow file-write* (subpath "/dev"))',
    ]
    forms = {
        "write": "(allow file-read-data file-write* {0})",
        "read": "(allow file-read-data {0}) (deny file-write* {0})",
        "hide": "(deny file-read-data file-write* {0})",
    }
    for path, right in rules:
        lines.append(forms[right].format(f"(subpath {json.dumps(str(path), ensure_ascii=False)})"))
    if not network:
        lines.append('(deny network-outbound) (allow network-outbound (remote ip "localhost:*"))')
    return "\n".join(lines)


@functools.cache
def find_backend() -> Backend:
    """The best confinement that works on this machine."""
    if sys.platform == "darwin":
        problem = _try([SEATBELT, "-p", seatbelt_profile([], network=False)])
        return Backend(reason=f"Seatbelt failed: {problem}") if problem else Backend("seatbelt")
    if sys.platform != "linux":
        return Backend(reason=f"Kourai has no sandbox for {sys.platform}")
    program = shutil.which("bwrap")
    problem = _try([program, *BUBBLEWRAP, "--unshare-net"]) if program else "it is not installed"
    if program and not problem:
        return Backend("bubblewrap", program=program)
    if not _try(_landlock([(Path("/usr"), "read")], [], network=False, namespaces=True)):
        return Backend("landlock")
    if not (refusal := _try(_landlock([], [], network=False, namespaces=False))):
        lack = "without bubblewrap, only TCP is limited and the forge's own .git is writable"
        return Backend("landlock", lack, namespaces=False)
    return Backend(reason=f"bubblewrap: {problem}; {refusal}. Install bubblewrap")


def _try(prefix: list[str]) -> str:
    """What went wrong when `prefix` ran a command that does nothing, if anything did."""
    try:
        done = subprocess.run(
            [*prefix, "/bin/sh", "-c", ":"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env={},
            timeout=10,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return "" if done.returncode == 0 else done.stderr.decode(errors="replace").strip() or "failed"
